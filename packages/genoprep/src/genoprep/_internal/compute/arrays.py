"""Arrays written row by row, with plain writes: through a memory map, a full disk would kill the process."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import numpy as np


class RowWriter:
    """Appends to an `.npy` file."""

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

    @contextmanager
    def flushing(self) -> Iterator[Callable[[], None]]:
        """A function that has a thread put the rows so far on disk. They stay in the page cache."""
        with ThreadPoolExecutor(1) as thread:
            flushed: Future[object] = thread.submit(bool)

            def flush() -> None:
                nonlocal flushed
                if flushed.done():
                    flushed.result()
                    flushed = thread.submit(os.fsync, self._handle.fileno())

            yield flush
            flushed.result()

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


class ScratchRows:
    """Rows that are written to a file in `scratch` as they come, and mapped when they are read."""

    def __init__(self, scratch: Path, width: int, dtype: type) -> None:
        self._path = scratch / f"{os.urandom(8).hex()}.rows"
        self._array: np.ndarray = np.empty((0, width), dtype)
        self.count = 0

    def append(self, rows: np.ndarray) -> None:
        if not len(rows):
            return
        with self._path.open("ab") as file:
            file.write(np.ascontiguousarray(rows, self._array.dtype).data)
        self.count += len(rows)

    def array(self) -> np.ndarray:
        if len(old := self._array) < self.count:
            self._array = np.asarray(np.memmap(self._path, old.dtype, "r", shape=(self.count, old.shape[1])))
        return self._array
