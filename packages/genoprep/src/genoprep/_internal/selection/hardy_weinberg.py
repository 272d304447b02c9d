"""The exact test of Hardy-Weinberg equilibrium (Wigginton, Cutler and Abecasis 2005)."""

import math
from collections.abc import Callable
from functools import cache

import numpy as np
import polars as pl

_FEW_STEPS = 2**18  # they take less time in Python than numba needs to start


def hardy_weinberg_p(counts: pl.DataFrame) -> pl.Series:
    """The two-sided p-value for each row's `n_diploid`, `n_het` and `n_minor`; null where nobody counts."""
    counts = counts.select("n_diploid", "n_het", "n_minor")
    distinct = counts.filter(pl.col("n_diploid") > 0).unique()
    people, het, minor = (np.array(column, np.int64) for column in distinct)
    steps = np.minimum(minor / 2, 5 * np.sqrt(people)).sum()
    p = (exact_p if steps < _FEW_STEPS else _compiled())(people, het, minor)
    tested = distinct.with_columns(hwe_p=pl.Series(p))
    return counts.join(tested, on=counts.columns, how="left", maintain_order="left")["hwe_p"]


def exact_p(people: np.ndarray, heterozygotes: np.ndarray, minor: np.ndarray) -> np.ndarray:
    """The chance of a count of heterozygotes that is no likelier than the one seen, given the alleles."""
    p = np.empty(len(people))
    for i in range(len(people)):
        rare, common, seen = int(minor[i]), int(2 * people[i] - minor[i]), int(heterozygotes[i])
        middle = rare * common // (rare + common)
        middle += (rare - middle) % 2
        # Chances are relative to that of the middle, so none overflows.
        log_seen = (seen - middle) * math.log(2)
        for het, sign in (middle, 1), (seen, -1):
            homozygous = math.lgamma((rare - het) / 2 + 1) + math.lgamma((common - het) / 2 + 1)
            log_seen += sign * (homozygous + math.lgamma(het + 1))
        limit = math.exp(log_seen) * (1 + 1e-7)
        total, tail = 1.0, 1.0 if limit >= 1 else 0.0
        for step in 2, -2:
            het, chance = middle, 1.0
            while 0 <= het + step <= rare and chance > max(limit * 1e-12, 1e-305):
                lower = min(het, het + step)
                ratio = (rare - lower) * (common - lower) / ((lower + 2) * (lower + 1))
                het, chance = het + step, chance * ratio if step > 0 else chance / ratio
                total += chance
                tail += chance if chance <= limit else 0.0
        p[i] = tail / total
    return p


@cache
def _compiled() -> Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]:
    from ..base.jit import kernel

    return kernel(exact_p)
