"""The chromosomes on which each person has a call."""

import numpy as np
import polars as pl

from ..genome.sites import by_chromosome
from .records import Rows

_FIRST_ROWS = 4  # of a block, which mostly settle everyone


class CalledChromosomes:
    """At the slots that come. `slots` has each one's `chrom`."""

    def __init__(self, slots: pl.DataFrame, n_people: int) -> None:
        self._of_slot, self._codes = np.zeros(len(slots), np.intp), dict[str, int]()
        for code, (name, rows) in enumerate(by_chromosome(slots)):
            self._of_slot[rows] = self._codes[name] = code
        self._uncalled = np.ones((len(self._codes) + 1, n_people), bool)  # the last for any other name

    def note(self, rows: Rows) -> Rows:
        codes = self._of_slot[rows.slots]
        for code in np.flatnonzero(np.bincount(codes)):
            own, start = np.flatnonzero(codes == code), 0
            while start < len(own) and len(people := np.flatnonzero(self._uncalled[code])):
                stop = 2 * start + _FIRST_ROWS
                self._uncalled[code, people], start = rows.missing(own[start:stop], people).all(axis=0), stop
        return rows

    def uncalled(self, names: np.ndarray) -> np.ndarray:
        """People × the chromosomes `names`."""
        return self._uncalled[[self._codes.get(name, -1) for name in names]].T
