"""Rows set aside in a scratch file, for work that must see a whole table and cannot hold it."""

import io
from collections import defaultdict
from collections.abc import Iterator
from typing import IO

import numpy as np
import polars as pl


class Spool:
    """Numbered heaps of rows. To sort a table, heap it by ranges of its key and then sort each heap."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._heaps: defaultdict[int, list[tuple[int, int]]] = defaultdict(list)  # offsets and sizes

    def append(self, rows: pl.DataFrame) -> None:
        """As a heap of their own, after the others."""
        self._put(len(self._heaps), rows)

    def deal(self, rows: pl.DataFrame, heap: pl.Expr) -> None:
        """Each row onto the `heap` that it belongs to."""
        numbers = rows.select(heap).to_series().to_numpy()
        if (np.diff(numbers.astype(np.int64)) < 0).any():
            rows = rows[numbers.argsort(kind="stable")]
        start = 0
        for number, count in enumerate(np.bincount(numbers).tolist()):
            if count:
                self._put(number, rows.slice(start, count))
                start += count

    def heaps(self, columns: list[str] | None = None) -> Iterator[pl.DataFrame]:
        """By rising number, each with its rows in the order that they came."""
        for number in sorted(self._heaps):
            pieces = []
            for offset, size in self._heaps[number]:
                self._file.seek(offset)
                pieces.append(pl.read_ipc_stream(self._file.read(size), columns=columns))
            yield pl.concat(pieces, rechunk=True)

    def drain(self) -> Iterator[pl.DataFrame]:
        """`heaps` for the last time, after which their space is free."""
        yield from self.heaps()
        self._file.close()

    def _put(self, number: int, rows: pl.DataFrame) -> None:
        rows.write_ipc_stream(packed := io.BytesIO(), compression="lz4")
        self._heaps[number].append((self._file.seek(0, io.SEEK_END), packed.tell()))
        self._file.write(packed.getbuffer())
