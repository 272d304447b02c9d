"""Deletion curves: how a person's score falls as their patches are deleted, in one order or another.

A deleted patch gets a stranger's genotypes. The mean dosage is no neutral stand-in: nobody has it, and a
model with dominance takes it for a heterozygote.
"""

from collections.abc import Callable, Mapping

import numpy as np
import polars as pl
from scipy import stats

DARTH, AVERAGE, ATTENTION, RANDOM = "darth", "mean_darth", "attention", "random"


def deletion_steps(n_patches: int) -> list[int]:
    """1, 2, 4, … up to half the patches."""
    return [2**power for power in range(max(1, n_patches // 2).bit_length())]


def places(relevance: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Each patch's place in each person's order of deletion, from 0. Ties fall at random."""
    return np.lexsort((rng.random(relevance.shape), -relevance)).argsort(axis=1)


def score_drops(
    score: Callable[[np.ndarray], np.ndarray],
    dosages: np.ndarray,
    strangers: np.ndarray,
    sizes: np.ndarray,
    orders: Mapping[str, np.ndarray],
) -> dict[str, np.ndarray]:
    """For each of `orders`, from `places`, the fall of each person's score at each step: people × steps.

    `strangers` has a row of dosages for each person. `sizes` is the number of variants in each patch.
    """
    whole = score(dosages)
    steps = deletion_steps(len(sizes))
    return {
        name: np.stack(
            [whole - score(np.where((place < n).repeat(sizes, axis=1), strangers, dosages)) for n in steps],
            axis=1,
        ).astype(np.float64)
        for name, place in orders.items()
    }


def deletion_tables(drops: Mapping[str, np.ndarray], n_patches: int) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The curves, with a row per order and step; and a row per order that sets it against DARTH's."""
    steps = deletion_steps(n_patches)
    curves = [
        {"order": name, "n_deleted": n, "n_patches": n_patches, "n": len(drop)}
        | _estimate("drop", drop[:, step])
        | _estimate("change", np.abs(drop[:, step]))
        for name, drop in drops.items()
        for step, n in enumerate(steps)
    ]
    areas = {name: drop.mean(axis=1) for name, drop in drops.items()}
    summary = []
    for name, area in areas.items():
        row = (
            {"order": name} | _estimate("area", area) | _estimate("change", np.abs(drops[name]).mean(axis=1))
        )
        if name != DARTH:
            lead = areas[DARTH] - area
            row |= _estimate("darth_lead", lead) | {
                "p": float(stats.wilcoxon(lead).pvalue) if lead.any() else 1.0
            }
        summary.append(row)
    return pl.DataFrame(curves), pl.DataFrame(summary)


def _estimate(name: str, values: np.ndarray) -> dict[str, float]:
    """A mean over people with its 95% t interval."""
    mean = float(values.mean())
    margin = float(stats.t.ppf(0.975, len(values) - 1) * values.std(ddof=1) / np.sqrt(len(values)))
    return {name: mean, f"{name}_low": mean - margin, f"{name}_high": mean + margin}
