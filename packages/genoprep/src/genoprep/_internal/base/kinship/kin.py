"""The copies and relatives among some people, and what follows from them."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from .copies import find_copies
from .king import SECOND_DEGREE
from .measure import Measure
from .relatives import find_relatives


@dataclass(frozen=True)
class Kin:
    n_people: int
    pairs: pl.DataFrame  # `first` and `second`, which are rows of the calls; `kinship`; whether a `copy`
    threshold: float | None  # the kinship that relatives are above, or None if the variants cannot tell
    tells_copies: bool
    is_king: bool  # else the people are inbred or of one cross, and kinship is relative to a typical pair
    doubtful: pl.DataFrame  # if asked for: pairs below the threshold, of which half may be unrelated

    def renumbered(self, rows: np.ndarray, n_people: int) -> "Kin":
        """For people who are at `rows` among `n_people`."""
        pairs, doubtful = (
            table.with_columns(first=rows[table["first"].to_numpy()], second=rows[table["second"].to_numpy()])
            for table in (self.pairs, self.doubtful)
        )
        return replace(self, n_people=n_people, pairs=pairs, doubtful=doubtful)

    def groups(self, *, copies_only: bool = False) -> np.ndarray:
        """For each person, the lowest row that a chain of pairs leads to."""
        pairs = self.pairs.filter("copy") if copies_only else self.pairs
        return connect(self.n_people, pairs["first"].to_numpy(), pairs["second"].to_numpy())

    def unrelated(self) -> np.ndarray:
        """Marks people of whom no two are a pair, and to whom nobody can be added."""
        ends = self.pairs.select("first", "second").to_numpy()
        partners: dict[int, list[int]] = {}
        for one, other in ends.tolist():
            partners.setdefault(one, []).append(other)
            partners.setdefault(other, []).append(one)
        kept, original, taken = np.ones(self.n_people, bool), self.groups(copies_only=True), set()
        for person in sorted(partners, key=lambda person: (len(partners[person]), person)):
            kept[person] &= original[person] not in taken
            if kept[person]:
                kept[partners[person]] = False
                taken.add(original[person])
        return kept


def find_kin(
    calls: np.ndarray,
    people: np.ndarray | None = None,
    others: np.ndarray | None = None,
    *,
    least: float = SECOND_DEGREE,
    doubtful: bool = False,
    threads: int = 1,
) -> Kin:
    """All copies in `pack_informative`'s `calls`, and the relatives among `people` or of them with `others`.

    For a reference's unrelated people: `find_kin(pack_informative(dosages)).unrelated()`.
    """
    measure = Measure(calls)
    people = np.arange(measure.n_people) if people is None else people
    relatives, threshold = find_relatives(
        measure, people, others, least=least, doubtful=doubtful, threads=threads
    )
    copies = find_copies(measure)
    found = [] if copies is None else [copies.with_columns(copy=True)]
    ends = pl.col("first", "second")
    pairs = pl.concat([*found, relatives.filter("sure").drop("sure").with_columns(copy=False)])
    pairs = pairs.with_columns(first=pl.max_horizontal(ends), second=pl.min_horizontal(ends))
    pairs = pairs.unique(["first", "second"], keep="first").sort("first", "second")
    unsure = (
        relatives.filter(~pl.col("sure"))
        .drop("sure")
        .join(pairs, on=["first", "second"], how="anti", maintain_order="left")
    )
    return Kin(measure.n_people, pairs, threshold, copies is not None, measure.is_king, unsure)


def connect(n_people: int, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """For each person, the lowest row that a chain of these pairs leads to."""
    lowest = np.arange(n_people)
    while (apart := lowest[first] != lowest[second]).any():
        one, other = lowest[first[apart]], lowest[second[apart]]
        np.minimum.at(lowest, np.maximum(one, other), np.minimum(one, other))
        while ((further := lowest[lowest]) != lowest).any():
            lowest = further
    return lowest
