"""Variants that were read from a cohort, with their dosages on scratch."""

from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import polars as pl

from ..compute.arrays import ScratchRows
from .dosages import STORED_CALLS, as_stored, gather, gather_calls

if TYPE_CHECKING:
    from ..compute.calls import Calls


class ScratchDosages:
    """Variants × people, which are read as stored. Those that come as `Calls` stay at two bits each."""

    def __init__(self, n_people: int, scratch: Path) -> None:
        self._n_people, self._scratch = n_people, scratch
        self._bytes, self._words = (
            ScratchRows(scratch, n_people, np.uint8),
            ScratchRows(scratch, -(-n_people // 32), np.int64),
        )
        self._runs = [np.empty((2, 0), np.int64)]

    def __len__(self) -> int:
        return self._bytes.count + self._words.count

    def append(self, packed: "np.ndarray | Calls") -> None:
        if not len(packed):
            return
        file, rows = (self._bytes, packed) if isinstance(packed, np.ndarray) else (self._words, packed.words)
        places = np.full((2, len(rows)), -1)
        places[int(file is self._words)] = np.arange(file.count, file.count + len(rows))
        file.append(rows)
        self._runs.append(places)

    def __getitem__(self, rows: np.ndarray | int) -> np.ndarray:
        in_bytes, in_words = self._places()[:, np.atleast_1d(rows)]
        stored = np.empty((len(in_bytes), self._n_people), np.uint8)
        stored[in_bytes >= 0] = self._bytes.array()[in_bytes[in_bytes >= 0]]
        stored[in_words >= 0] = self._calls()[in_words[in_words >= 0]].unpack(STORED_CALLS)
        return stored if np.ndim(rows) else stored[0]

    def mapped(self) -> np.ndarray:
        """All rows as one array, for which calls are unpacked to a further file."""
        if not self._words.count:
            return self._bytes.array()
        whole, is_call = ScratchRows(self._scratch, self._n_people, np.uint8), self._places()[1] >= 0
        for run in np.split(self._places(), np.flatnonzero(np.diff(is_call)) + 1, axis=1):
            own = slice(run[:, 0].max(), run[:, -1].max() + 1)
            for rows in as_stored(self._bytes.array()[own] if run[0, 0] >= 0 else self._calls()[own]):
                whole.append(rows)
        return whole.array()

    def gather(self, rows: np.ndarray, swap: np.ndarray, people: slice) -> np.ndarray:
        """As `dosages.gather`."""
        if not self._words.count:
            return gather(self._bytes.array(), rows, swap, people)
        in_bytes, in_words = np.where(rows >= 0, self._places()[:, rows], -1)
        stored = gather_calls(self._calls(), in_words, swap, people)
        if (in_bytes >= 0).any():  # what either lacks is missing there, which is the largest byte
            np.minimum(stored, gather(self._bytes.array(), in_bytes, swap, people), out=stored)
        return stored

    def _places(self) -> np.ndarray:
        """Each row's place among the bytes and among the words; one of them is -1."""
        if len(runs := self._runs) > 1:
            self._runs = runs = [np.concatenate(runs, axis=1)]
        return runs[0]

    def _calls(self) -> "Calls":
        from ..compute.calls import Calls

        return Calls(self._words.array(), self._n_people)


class Extract(NamedTuple):
    variants: pl.DataFrame
    dosages: ScratchDosages
