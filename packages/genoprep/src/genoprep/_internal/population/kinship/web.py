"""The ties between the people of a split, and what becomes of them."""

import logging
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
from scipy import sparse

from ...base.kinship.kin import Kin, connect, find_kin
from ...base.kinship.king import FIRST_DEGREE, THIRD_DEGREE
from ...base.people.joining import People, join_people
from ...genotypes.cohort import Cohort
from .cutting import bridges, cut
from .reading import read_informative

log = logging.getLogger(__name__)

_MOST_VARIANTS = 1 << 15
_SMALL_FAMILY = 20  # people: never cut, however few the others are
_CLOSE_WEIGHT = 10  # against a doubtful tie


@dataclass(frozen=True)
class Web:
    kin: Kin  # with `pairs` and `doubtful` as rows of the people to split

    @classmethod
    def find(cls, cohort: Cohort, id_column: str | None, scratch: Path, people: People) -> "Web":
        """Among the rows of the table of `people`, in their order."""
        table = people.table
        joined = join_people(people.whole or table, cohort.ids, id_column=id_column)
        column_of = dict(
            zip(np.asarray(joined.table.lines).tolist(), np.flatnonzero(joined.listed), strict=True)
        )
        columns = np.array([column_of.get(line, -1) for line in np.asarray(table.lines).tolist()])
        rows = np.flatnonzero(columns >= 0)
        if lacking := len(columns) - len(rows):
            log.warning("%s people have no genotypes, so their relatives are not known.", f"{lacking:,}")
        calls = read_informative(cohort, columns[rows], scratch, _MOST_VARIANTS)
        kin = find_kin(calls, least=THIRD_DEGREE, doubtful=True, threads=cohort.threads)
        _report(kin, cohort.name)
        return cls(kin.renumbered(rows, len(columns)))

    @property
    def close(self) -> pl.DataFrame:
        """The pairs that must not be parted. Where KING holds, those that it calls the first degree too."""
        likely = self.kin.doubtful.filter(self.kin.is_king, pl.col("kinship") > FIRST_DEGREE)
        return pl.concat([self.kin.pairs.drop("copy"), likely])

    def families(self, named: np.ndarray, shares: np.ndarray) -> np.ndarray | None:
        """The `named` families joined through every tie, or None if one is then too large for the sets."""
        largest = max(_SMALL_FAMILY, shares[shares > 0].min() * len(named) / 4, _largest(named))
        for pairs in pl.concat([self.close, self.kin.doubtful]), self.close:
            joined = _join(named, pairs)
            if _largest(joined) <= largest:
                return joined
            if not self.kin.is_king:  # among inbred lines, the doubtful ties are the families
                break
        return None

    def cut(
        self, rng: np.random.Generator, named: np.ndarray, shares: np.ndarray, groups: np.ndarray
    ) -> np.ndarray:
        """Each person's set, or -1 for one who bridges two. `groups` is people × their strata."""
        close = self.close
        _, unit = np.unique(_join(named, self.kin.pairs.filter("copy")), return_inverse=True)
        pairs = pl.concat([close.with_columns(pl.col("kinship") * _CLOSE_WEIGHT), self.kin.doubtful])
        pairs = pairs.filter(unit[pairs["first"]] != unit[pairs["second"]])
        ends = unit[pairs["first"]], unit[pairs["second"]]
        ties = sparse.csr_array((pairs["kinship"].to_numpy(), ends), shape=(unit.max() + 1,) * 2)
        loads = sparse.csr_array((np.ones(groups.size), (unit.repeat(groups.shape[1]), groups.ravel())))
        sets = cut(rng, ties + ties.T, loads, shares)[unit]

        parted = _parted(close, sets)
        sets[bridges(parted["first"].to_numpy(), parted["second"].to_numpy(), sets, rng)] = -1
        log.info(
            "Chains of relatives link too many people to keep them all together, so the sets part them where "
            "ties are fewest. %s people who have close relatives in two sets are in none.",
            f"{(sets < 0).sum():,}",
        )  # fmt: skip
        return sets

    def report(self, sets: np.ndarray) -> None:
        """Say which ties the final sets part."""
        if len(parted := _parted(self.close, sets)):
            log.warning(
                "%s pairs of close relatives still lie in different sets, which inflates the results. The "
                "people are too closely related for sets of these sizes: ask for smaller ones.",
                f"{len(parted):,}",
            )  # fmt: skip
        elif self.kin.threshold is not None:
            log.info("No pair with a kinship above %.3f is parted.", self.kin.threshold)
        if doubtful := len(_parted(self.kin.doubtful, sets)):
            log.info(
                "Of %s pairs that are less close, and may be relatives or alike by chance, %s are parted.",
                f"{len(self.kin.doubtful):,}", f"{doubtful:,}",
            )  # fmt: skip


def _report(kin: Kin, name: str) -> None:
    if not kin.is_king and kin.threshold is not None:
        log.info("%s holds inbred lines or one cross, so kinship is relative to its typical pair.", name)
    n_copies = kin.pairs["copy"].sum()
    if kin.tells_copies:
        log.info("Copies: %s pairs.", f"{n_copies:,}")
    if kin.threshold is not None:
        log.info(
            "Relatives: %s pairs, above a kinship of %.3f.", f"{len(kin.pairs) - n_copies:,}", kin.threshold
        )
    else:
        log.warning(
            "%s has too few variants to tell %s from unrelated people, so the split may part them. Give "
            "genotypes from across the genome, or --family-column.",
            name, "relatives" if kin.tells_copies else "copies or relatives",
        )  # fmt: skip


def _join(families: np.ndarray, pairs: pl.DataFrame) -> np.ndarray:
    _, leaders, family = np.unique(families, return_index=True, return_inverse=True)
    first, second = np.r_[leaders[family], pairs["first"]], np.r_[np.arange(len(family)), pairs["second"]]
    return connect(len(family), first, second)


def _largest(families: np.ndarray) -> int:
    return int(np.unique(families, return_counts=True)[1].max())


def _parted(pairs: pl.DataFrame, sets: np.ndarray) -> pl.DataFrame:
    one, other = sets[pairs["first"]], sets[pairs["second"]]
    return pairs.filter((one != other) & (one >= 0) & (other >= 0))
