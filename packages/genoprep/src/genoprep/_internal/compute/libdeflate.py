"""The C library inside the `deflate` package, so that a kernel inflates many blocks without the GIL."""

import ctypes
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any, Literal

import deflate


@contextmanager
def inflater(wrapper: Literal["gzip", "zlib"]) -> Iterator[tuple[Any, int] | None]:
    """`inflate` and `state`, or None for a build that hides the library.

    `inflate(state, source, n_source, target, n_target, 0)` is 0 if the data are sound and fill the target.
    """
    library = _library()
    if not (library and (state := library.libdeflate_alloc_decompressor())):
        yield None
        return
    try:
        yield getattr(library, f"libdeflate_{wrapper}_decompress"), state
    finally:
        library.libdeflate_free_decompressor(state)


@cache
def _library() -> ctypes.CDLL | None:
    library = ctypes.CDLL(deflate._deflate.__file__)
    address = size = ctypes.c_size_t
    try:
        library.libdeflate_alloc_decompressor.restype = address
        library.libdeflate_free_decompressor.argtypes = [address]
        for inflate in (library.libdeflate_gzip_decompress, library.libdeflate_zlib_decompress):
            inflate.argtypes = [address, address, size, address, size, address]
    except AttributeError:
        return None
    return library
