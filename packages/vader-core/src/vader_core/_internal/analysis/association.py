"""Each patch's DARTH scores against labels, with the same statistics under permutations of each label."""

import logging
import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from hashlib import blake2b
from itertools import islice

import numpy as np
import polars as pl
from scipy.special import betainc

from ..base.progress import progress
from ..base.tables.files import rounded
from .darth_table import DarthTable
from .groups import FALSE_DISCOVERY_RATE, benjamini_hochberg, show_q
from .labels import Label
from .scrutiny import Scrutiny

log = logging.getLogger(__name__)

_TINY = 10  # people in a class
_BATCH = 256  # permutations
_TIE = 1 - 1e-5  # a permutation's statistic reaches the observed one if they differ only by rounding


def associate_labels(
    darth: DarthTable, labels: Sequence[Label], scrutiny: Scrutiny, *, permutations: int, seed: int
) -> pl.DataFrame:
    """A row per label and patch, with each label's strongest patch first."""
    tables, prepared_for = [], np.empty(0, bool)
    with progress("Permuting", total=len(labels), unit="labels") as bar:
        for label in labels:
            known = ~np.isnan(label.values)
            if not np.array_equal(known, prepared_for):
                prepared, prepared_for = _PreparedScores(darth.scores[known]), known
            tables.append(_test_label(label, prepared, darth.patches, permutations, seed, scrutiny.withholds))
            bar.update()
    return scrutiny.noted(rounded(pl.concat(tables)))


def _test_label(
    label: Label, scores: "_PreparedScores", patches: list[str], permutations: int, seed: int, withhold: bool
) -> pl.DataFrame:
    values = label.values[~np.isnan(label.values)]
    members = int(values.sum()) if label.binary else None
    smallest = len(values) if members is None else min(members, len(values) - members)
    count = count_permutations(values, permutations)
    found = scores.test(values, binary=label.binary, permutations=count, rng=np.random.default_rng(seed))
    found = (
        found.with_columns(pl.col("significant") & (not withhold))
        .select(
            pl.lit(label.name).alias("label"),
            pl.lit("binary" if label.binary else "continuous").alias("kind"),
            pl.Series("patch", patches),
            pl.lit(len(values), pl.Int64).alias("people"),
            pl.lit(members, pl.Int64).alias("members"),
            pl.all(),
            tiny=smallest < _TINY,
        )
        .sort(pl.col("r").abs().fill_nan(-1), descending=True, maintain_order=True)
    )

    size = f"{len(values):,} people" if members is None else f"{members:,} of {len(values):,} people"
    hits = found.filter("significant")["patch", "r", "q"].rows()
    best = "".join(f", led by {patch} (r {r:.2f}, {show_q(q)})" for patch, r, q in hits[:1])
    log.info("%s, %s: %s patches associated%s.", label.name, size, f"{len(hits):,} of {len(found):,}", best)
    if smallest < _TINY:
        log.warning(
            "%s rests on a group of %s. One person can decide a result, and p and q are too small: go by "
            "`significant`, and seek a larger cohort.", label.name, smallest,
        )  # fmt: skip
    if count < permutations:
        log.warning("%s has only %s other orders, so all were used.", label.name, f"{count:,}")
    return found


def count_permutations(values: np.ndarray, most: int) -> int:
    """How many other orders of `values` there are, up to `most`."""
    sizes = np.unique(values, return_counts=True)[1]
    orders = math.lgamma(len(values) + 1) - sum(math.lgamma(size + 1) for size in sizes)
    return most if orders > math.log(most + 2) else min(most, round(math.exp(orders)) - 1)


def distinct_permutations(values: np.ndarray, count: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """`count` orders of `values` that differ from it and from each other."""
    seen = {blake2b(values.tobytes()).digest()}
    while len(seen) <= count:
        order = rng.permutation(values)
        if (key := blake2b(order.tobytes()).digest()) not in seen:
            seen.add(key)
            yield order


class _PreparedScores:
    """The scores of those people whose labels are known, prepared once for all their labels."""

    def __init__(self, scores: np.ndarray) -> None:
        self.varies = np.ptp(scores, axis=0) > 0
        self.scores = scores.T[self.varies]  # patches × people
        self.units = np.array([_unit(row) for row in self.scores], np.float32).reshape(self.scores.shape)

    @cached_property
    def rankings(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """For each patch, its people from the highest score down, and where each run of ties ends."""
        orders = (np.argsort(-row).astype(np.int32) for row in self.scores)
        return [
            (order, np.flatnonzero(np.diff(row[order], append=-np.inf)).astype(np.int32) + 1)
            for row, order in zip(self.scores, orders, strict=True)
        ]

    def test(
        self, values: np.ndarray, *, binary: bool, permutations: int, rng: np.random.Generator
    ) -> pl.DataFrame:
        """A row for each patch. `permutations` is at most what `count_permutations` gives."""
        unit = _unit(values)
        r = np.array([_unit(row) @ unit for row in self.scores]).clip(-1, 1)
        p = betainc(len(values) / 2 - 1, 0.5, 1 - r**2)
        auc, ap = np.full((2, len(r)), np.nan)
        if binary:
            both = [_auc_and_ap(values[order], ends) for order, ends in self.rankings]
            auc, ap = np.reshape(both, (-1, 2)).T
            runs = [ends for _, ends in self.rankings]
        reach_r, reach_ap, reach_any = np.zeros((3, len(r)))
        orders = distinct_permutations(unit.astype(np.float32), permutations, rng)
        while batch := list(islice(orders, _BATCH)):
            shuffled = np.ascontiguousarray(np.transpose(batch))  # people × permutations
            null = np.abs(self.units @ shuffled)
            reach_r += (null >= _TIE * np.abs(r)[:, None]).sum(axis=1)
            reach_any += null.size - np.searchsorted(np.sort(null, axis=None), _TIE * np.abs(r))
            if binary:
                reach_ap += (_average_precisions(shuffled > 0, runs) >= _TIE * ap[:, None]).sum(axis=1)
        if binary and count_permutations(values, permutations + 1) == permutations:
            # Read as ranks, all the other orders include each patch's own, and lack that of `values`.
            reach_ap -= _average_precisions(values[:, None], runs)[:, 0] < _TIE * ap
        found = {"r": r, "p": p, "q": benjamini_hochberg(p), "auc": auc, "ap": ap}
        found |= {
            "p_r": (reach_r + 1) / (permutations + 1),
            "p_ap": (reach_ap + 1) / (permutations + 1) if binary else ap,
            # Pooled over patches, the permutations give p-values small enough to survive the correction.
            "q_permutation": benjamini_hochberg((reach_any + 1) / (permutations * len(r) + 1)),
        }
        table = pl.DataFrame({name: self._for_every_patch(column) for name, column in found.items()})
        worst = np.maximum(table["q"].to_numpy(), table["q_permutation"].to_numpy())
        return table.with_columns(significant=worst <= FALSE_DISCOVERY_RATE)

    def _for_every_patch(self, values: np.ndarray) -> np.ndarray:
        column = np.full(len(self.varies), np.nan)
        column[self.varies] = values
        return column


def _unit(values: np.ndarray) -> np.ndarray:
    """Centred and of length 1, so that the product of two is their correlation."""
    centred = values - values.mean(dtype=np.float64)
    return centred / np.linalg.norm(centred)


def _auc_and_ap(ranked: np.ndarray, ends: np.ndarray) -> tuple[float, float]:
    hits = ranked.cumsum()[ends - 1]
    misses = ends - hits
    new_hits, new_misses = np.diff(hits, prepend=0), np.diff(misses, prepend=0)
    return new_misses @ (hits - new_hits / 2) / (hits[-1] * misses[-1]), new_hits @ (hits / ends) / hits[-1]


def _average_precisions(members: np.ndarray, runs: list[np.ndarray]) -> np.ndarray:
    """AP (patches, columns) with the rows of `members` as ranks. `runs` says where each patch's ties end.

    A shuffled label is as random in one patch's order as in any other, so patches differ only by their ties.
    """
    hits, untied = np.zeros((2, len(members) + 1, members.shape[1]))
    np.cumsum(members, axis=0, out=hits[1:])
    np.cumsum(members * hits[1:] / np.arange(1, len(hits))[:, None], axis=0, out=untied[1:])
    totals = np.tile(untied[-1], (len(runs), 1))
    for total, ends in zip(totals, runs, strict=True):
        sizes = np.diff(ends, prepend=0)
        last, first = ends[sizes > 1], (ends - sizes)[sizes > 1]
        total += (1 / last) @ ((hits[last] - hits[first]) * hits[last])
        total -= (untied[last] - untied[first]).sum(axis=0)
    return totals / hits[-1]
