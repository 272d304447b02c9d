"""`.npy` files written row by row."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import numpy as np


class RowWriter:
    """Appends rows with plain writes: through a memory map, a full disk would kill the process."""

    def __init__(self, handle: IO[bytes], width: int, dtype: np.dtype | type) -> None:
        self._handle = handle
        self._width = width
        self._dtype = np.dtype(dtype)
        self.n_rows = 0

    def append(self, rows: np.ndarray) -> None:
        if rows.size:
            self._handle.write(np.ascontiguousarray(rows, self._dtype).data)
        self.n_rows += len(rows)

    def release(self) -> None:
        """Start writing to disk, and free the page cache of what is there: the last flush is then short."""
        if hasattr(os, "posix_fadvise"):
            os.posix_fadvise(self._handle.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)

    def write_header(self) -> None:
        """numpy pads the header so that the number of rows can grow in place."""
        header = {"descr": self._dtype.str, "fortran_order": False, "shape": (self.n_rows, self._width)}
        self._handle.seek(0)
        np.lib.format.write_array_header_1_0(self._handle, header)


@contextmanager
def write_rows(path: Path, width: int, dtype: np.dtype | type = np.uint8) -> Iterator[RowWriter]:
    with path.open("wb") as handle:
        writer = RowWriter(handle, width, dtype)
        writer.write_header()
        yield writer
        writer.write_header()


@contextmanager
def append_rows(path: Path) -> Iterator[RowWriter]:
    """Go on writing a file that `write_rows` made."""
    with path.open("r+b") as handle:
        np.lib.format.read_magic(handle)
        (n_rows, width), _, dtype = np.lib.format.read_array_header_1_0(handle)
        handle.seek(0, os.SEEK_END)
        writer = RowWriter(handle, width, dtype)
        writer.n_rows = n_rows
        yield writer
        writer.write_header()
