"""The chromosomes on which each person has a call."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from .records import HAS_SLOT, Rows


class Calls:
    """At the slots of some scores' `terms`."""

    def __init__(self, terms: Sequence[pl.LazyFrame], n_slots: int, n_people: int) -> None:
        names = pl.concat(each.select("chrom").unique() for each in terms).unique().drop_nulls().collect()
        self._names, self._of_slot = pl.Enum(names["chrom"]), np.zeros(n_slots, np.intp)
        for each in terms:
            code = pl.col("chrom").cast(self._names).to_physical()
            slots, codes = each.filter(HAS_SLOT).select("slot", code).collect()
            self._of_slot[slots.to_numpy()] = codes.to_numpy()
        self._uncalled = np.ones((len(names), n_people), bool)

    def add(self, rows: Rows) -> None:
        codes = self._of_slot[rows.slots]
        for code in np.unique(codes):
            if len(people := np.flatnonzero(self._uncalled[code])):
                dosages = rows.dosages[np.ix_(codes == code, people)]
                self._uncalled[code, people] = np.isnan(dosages).all(axis=0)

    def uncalled(self, names: np.ndarray) -> np.ndarray:
        """People × the chromosomes `names`."""
        return self._uncalled[pl.Series(names.tolist(), dtype=self._names).to_physical().to_numpy()].T
