"""Sharing people out between sets, and matching controls to cases."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np


def assign_sets(
    rng: np.random.Generator, shares: Sequence[float], strata: np.ndarray, families: np.ndarray
) -> np.ndarray:
    """For each person an index into `shares`, the same for a whole family.

    `strata` is people × columns of codes. Families come in random order, large ones mostly first, and each
    goes to the set that is most short of people like its own: in all, by each column and by all together.
    """
    groups = np.column_stack([np.zeros(len(strata), np.int64), strata, combine(strata)])
    groups -= groups.min(axis=0)
    groups += np.r_[0, np.cumsum(groups.max(axis=0) + 1)[:-1]]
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


def combine(strata: np.ndarray) -> np.ndarray:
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
