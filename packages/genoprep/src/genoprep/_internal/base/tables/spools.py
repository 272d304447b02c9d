"""Rows set aside in a scratch file, for work that must see a whole table and cannot hold it."""

import io
from collections.abc import Iterator
from typing import IO

import polars as pl

PART_ROWS = 2**17
PIECE_ROWS = 2**11  # a piece of each `add` may be in memory at once, if the rows came in no order


class Spool:
    """Takes rows in any order, and gives them back sorted by the integer column `key`."""

    def __init__(self, file: IO[bytes], key: str) -> None:
        self._file, self._key = file, key
        self._pieces: list[tuple[int, int, int]] = []  # the least key, the offset and the size of each

    def add(self, rows: pl.DataFrame) -> None:
        rows = self._sorted(rows)
        keys = rows[self._key].gather_every(PIECE_ROWS)
        for key, piece in zip(keys, rows.iter_slices(PIECE_ROWS), strict=True):
            piece.write_ipc_stream(packed := io.BytesIO(), compression="lz4")
            self._pieces.append((key, self._file.tell(), packed.tell()))
            self._file.write(packed.getbuffer())

    def drain(self) -> Iterator[pl.DataFrame]:
        """The rows, once, in parts that are not empty and never part equal keys."""
        held: list[pl.DataFrame] = []
        n_new = 0
        for key, offset, size in sorted(self._pieces):
            if n_new >= PART_ROWS:
                rows = self._sorted(pl.concat(held, rechunk=True))
                if n_done := rows[self._key].search_sorted(key, "left"):  # no piece to come has a lesser key
                    yield rows[:n_done]
                held, n_new = [_alone(rows[n_done:])], 0
            self._file.seek(offset)
            held.append(pl.read_ipc_stream(self._file.read(size)))
            n_new += len(held[-1])
        self._file.close()
        if held:
            yield self._sorted(pl.concat(held, rechunk=True))

    def _sorted(self, rows: pl.DataFrame) -> pl.DataFrame:
        return rows if rows[self._key].is_sorted() else rows.sort(self._key)


def _alone(rows: pl.DataFrame) -> pl.DataFrame:
    """A copy whose text no longer keeps that of other rows in memory."""
    return pl.read_ipc_stream(rows.write_ipc_stream(None).getvalue())
