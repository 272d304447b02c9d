"""Room for what is known of each term, on disk once it adds up: many scores need the memory of a few."""

from itertools import count
from pathlib import Path

import numpy as np
import polars as pl

_BYTES_IN_MEMORY = 2**28


class Shelf:
    def __init__(self, scratch: Path) -> None:
        self._scratch, self._numbers = scratch, count()
        self._room = float(_BYTES_IN_MEMORY)

    def put(self, table: pl.DataFrame) -> pl.LazyFrame:
        empty = {own.name: pl.lit(None, own.dtype) for own in table[:, 1:] if not own.count()}
        filled = table.drop(empty)
        if self._has_room(filled.estimated_size()):
            return filled.lazy().with_columns(**empty)
        filled.write_ipc(path := self._new_path())
        return pl.scan_ipc(path, glob=False).with_columns(**empty)

    def add(self, table: pl.LazyFrame, columns: pl.DataFrame) -> pl.LazyFrame:
        """`table` with more `columns`, or with new values in some."""
        return pl.concat([table.drop(columns.columns, strict=False), self.put(columns)], how="horizontal")

    def put_array(self, array: np.ndarray) -> np.ndarray:
        if self._has_room(array.nbytes) or not array.size:
            return array
        array.tofile(path := self._new_path())
        return np.asarray(np.memmap(path, array.dtype, "r", shape=array.shape))

    def _new_path(self) -> Path:
        return self._scratch / f"shelved{next(self._numbers)}"

    def _has_room(self, n_bytes: float) -> bool:
        self._room -= n_bytes
        return self._room > 0
