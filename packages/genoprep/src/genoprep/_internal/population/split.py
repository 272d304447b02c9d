"""Splitting a table's people into training, validation and test sets."""

import logging
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from ..base.errors import InputError, UserError
from ..base.people.columns import categories, find_columns, is_numeric, only
from ..base.people.joining import People
from ..base.people.quantities import read_quantities
from ..base.people.traits import IF_QUANTITIES, QUANTITATIVE, SPLIT

if TYPE_CHECKING:
    from .kinship.web import Web

log = logging.getLogger(__name__)

_SETS = ("train", "validation", "test")
_TEST = _SETS.index("test")
_MOST_VALUES = 10  # a column with more numbers than this is cut into quintiles


@dataclass(frozen=True, kw_only=True)
class Splitter:
    """The arguments of `genoprep.split`."""

    shares: tuple[float, float, float]  # of `_SETS`
    trait: str | None
    coding: str | None
    stratify: Sequence[str]
    family_column: str | None
    match_age: str | None
    caliper: float

    def __post_init__(self) -> None:
        if self.shares[0] < 0:
            raise UserError("--validation and --test are shares of the people, and must add up to 1 or less.")
        if self.match_age and (not (self.trait and self.shares[_TEST]) or self.coding == QUANTITATIVE):
            raise UserError(
                "--match-age pairs the test set's cases and controls: give such a --trait, and --test."
            )

    @property
    def columns(self) -> list[str]:
        return [name for name in (self.trait, *self.stratify, self.family_column, self.match_age) if name]

    def draw(
        self,
        tables: Sequence[People],
        chosen: np.ndarray,
        seed: int,
        find_web: "Callable[[People], Web] | None" = None,
    ) -> tuple[pl.Series, pl.DataFrame]:
        """Each person's set, null unless they are `chosen` and have the trait; and the size of each set."""
        values, binary = self._read_trait(tables) if self.trait else (np.zeros(len(chosen)), False)
        chosen = chosen & ~np.isnan(values)
        if not chosen.any():
            raise InputError(tables[0].table.path, f"nobody to be split has a value of {self.trait!r}.")
        tables, values = [only(table, chosen) for table in tables], values[chosen]

        rng = np.random.default_rng(seed)
        strata = np.column_stack(
            [_bins(values), *(_strata(*each) for each in find_columns(tables, self.stratify))]
        )
        web = find_web(tables[0]) if find_web else None
        families = _families(tables, self.family_column, warn=web is None)
        if web is None:
            sets = assign_sets(rng, self.shares, strata, families)
        elif (joined := web.families(families, np.array(self.shares))) is not None:
            sets = assign_sets(rng, self.shares, strata, joined)
        else:
            sets = web.cut(rng, families, np.array(self.shares), _groups(strata))
        if self.match_age:
            age = np.where(
                sets == _TEST, read_quantities(_table_with(tables, self.match_age), self.match_age), np.nan
            )
            _drop_unmatched(
                sets, match_controls(rng, values, age, _combine(strata[:, 1:]), caliper=self.caliper), age
            )
        if web:
            web.report(sets)
        sizes = _count(sets, self.shares, values if binary else None, n_people=len(chosen))
        names = np.full(len(chosen), None)
        names[chosen] = np.array([*_SETS, None])[sets]
        return pl.Series(SPLIT, names.tolist(), pl.String), sizes

    def _read_trait(self, tables: Sequence[People]) -> tuple[np.ndarray, bool]:
        """Each person's value, and whether it tells cases from controls."""
        trait, coding = str(self.trait), self.coding
        people = _table_with(tables, trait)
        if coding == QUANTITATIVE:
            return people.numbers(trait), False
        if coding or self.match_age or people.is_binary(trait):
            return people.status(trait, coding=coding, if_counts=IF_QUANTITIES), True
        return read_quantities(people, trait), False


def assign_sets(
    rng: np.random.Generator, shares: Sequence[float], strata: np.ndarray, families: np.ndarray
) -> np.ndarray:
    """For each person an index into `shares`, the same for a whole family.

    `strata` is people × columns of codes. Families come in random order, large ones mostly first, and each
    goes to the set that is most short of people like its own: in all, by each column and by all together.
    """
    groups = _groups(strata)
    _, family_of, sizes = np.unique(families, return_inverse=True, return_counts=True)
    members: list[list[int]] = [[] for _ in sizes]
    for family, own in zip(family_of.tolist(), groups.tolist(), strict=True):
        members[family] += own
    shortfall = {i: [0.0] * (int(groups.max()) + 1) for i, share in enumerate(shares) if share > 0}
    sets = np.empty(len(sizes), np.int64)
    for family in np.argsort(-(sizes - 1 + rng.random(len(sizes))) * rng.random(len(sizes))).tolist():
        counts, need = Counter(members[family]).items(), {}
        for i, short in shortfall.items():
            for group, count in counts:
                short[group] += shares[i] * count
            need[i] = sum(short[group] * count for group, count in counts)
        sets[family] = neediest = max(need, key=need.__getitem__)
        for group, count in counts:
            shortfall[neediest][group] -= count
    return sets[family_of]


def _groups(strata: np.ndarray) -> np.ndarray:
    """People × the numbers of their groups: everyone, one for each column, and one for all together."""
    groups = np.column_stack([np.zeros(len(strata), np.int64), strata, _combine(strata)])
    groups -= groups.min(axis=0)
    return groups + np.r_[0, np.cumsum(groups.max(axis=0) + 1)[:-1]]


def _combine(strata: np.ndarray) -> np.ndarray:
    """One code for each combination of the columns' codes."""
    combined = np.zeros(len(strata), np.int64)
    for column in strata.T:
        _, combined = np.unique(combined * (np.ptp(column) + 1) + column - column.min(), return_inverse=True)
    return combined


def match_controls(
    rng: np.random.Generator, status: np.ndarray, age: np.ndarray, strata: np.ndarray, *, caliper: float
) -> np.ndarray:
    """Rows of (case, control): of one stratum, and as near in age as is left, at most `caliper` apart.

    Exact matches are made first. Nobody is used twice, and nobody whose status or age is NaN.
    """
    shuffled = rng.permutation(np.flatnonzero(~np.isnan(age)))
    controls: defaultdict[int, list[int]] = defaultdict(list)
    ages = age.tolist()
    for person in sorted(shuffled[status[shuffled] == 0].tolist(), key=ages.__getitem__):
        controls[strata[person]].append(person)
    cases = shuffled[status[shuffled] == 1].tolist()
    pairs: dict[int, int] = {}
    for allowed in (0, caliper):
        for case in cases:
            if case in pairs or not (free := controls[strata[case]]):
                continue
            place = bisect_left(free, ages[case], key=ages.__getitem__)
            gaps = {i: abs(ages[free[i]] - ages[case]) for i in (place - 1, place) if 0 <= i < len(free)}
            # Equally near controls are taken from each side in turn, so that neither age is favoured.
            nearest = min(sorted(gaps, reverse=len(pairs) % 2 == 0), key=gaps.__getitem__)
            if gaps[nearest] <= allowed:
                pairs[case] = free.pop(nearest)
    return np.array(list(pairs.items()), np.int64).reshape(-1, 2)


def _table_with(tables: Sequence[People], column: str) -> People:
    [(people, _)] = find_columns(tables, [column])
    return people


def _strata(people: People, column: str) -> np.ndarray:
    if not is_numeric(people, column):
        return categories(people, column)
    values = people.numbers(column)
    is_cut = len(np.unique(values[~np.isnan(values)])) > _MOST_VALUES  # else a code is a stratum of its own
    return _bins(read_quantities(people, column) if is_cut else values)


def _bins(values: np.ndarray) -> np.ndarray:
    known = values[~np.isnan(values)]
    edges = np.unique(known)
    if len(edges) > _MOST_VALUES:
        edges = np.quantile(known, [0.2, 0.4, 0.6, 0.8])
    return np.where(np.isnan(values), -1, np.searchsorted(edges, values))


def _families(tables: Sequence[People], column: str | None, *, warn: bool) -> np.ndarray:
    """A code per person. As in PLINK, a family ID of 0 means none."""
    alone = -1 - np.arange(len(tables[0].listed))
    if column is None:
        fid = tables[0].table.find("FID")
        sizes = Counter(() if fid is None or not warn else tables[0].table.text(fid))
        if len(sizes) > 1 and (related := sum(n for name, n in sizes.items() if n > 1 and name != "0")):
            log.warning(
                "%s people share an FID and may be parted from their relatives, which inflates test results. "
                "--family-column FID keeps families whole, and --genotypes finds them.", f"{related:,}",
            )  # fmt: skip
        return alone
    people = _table_with(tables, column)
    people = People(people.table, people.listed)  # 999 may be a family, whatever --missing says
    return np.where(
        [name in (None, "0", "-9") for name in people.text(column)], alone, categories(people, column)
    )


def _drop_unmatched(sets: np.ndarray, pairs: np.ndarray, age: np.ndarray) -> None:
    """Take unmatched people out of the test set. In another set they could meet their relatives."""
    if not len(pairs):
        raise UserError("No test case has a control of its age. Raise --caliper or --test, or stratify less.")
    unmatched = np.setdiff1d(np.flatnonzero(sets == _TEST), pairs)
    sets[unmatched] = -1
    log.info(
        "Matched %s pairs, with a mean age of %.1f in cases and %.1f in controls; %s people have no match.",
        f"{len(pairs):,}", *age[pairs].mean(axis=0), f"{len(unmatched):,}",
    )  # fmt: skip


def _count(
    sets: np.ndarray, shares: Sequence[float], status: np.ndarray | None, *, n_people: int
) -> pl.DataFrame:
    """Log and return the size of each set."""
    rows = []
    for i, name in enumerate(_SETS):
        if not shares[i]:
            continue
        members = sets == i
        size, cases = int(members.sum()), None if status is None else int(status[members].sum())
        if not size:
            raise UserError(f"The {name} set is empty: there are too few people or families for its share.")
        log.info(
            "%s: %s people%s.", name.capitalize(), f"{size:,}", "" if cases is None else f", {cases:,} cases"
        )
        if cases in (0, size):
            log.warning("The %s set lacks cases or controls.", name)
        rows.append((name, size, cases))
    if left := n_people - int((sets >= 0).sum()):
        log.info("In no set: %s people.", f"{left:,}")
    return pl.DataFrame(rows, {SPLIT: pl.String, "people": pl.Int64, "cases": pl.Int64}, orient="row")
