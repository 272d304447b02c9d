"""How far the DARTH scores of several runs agree on the same people."""

from collections.abc import Mapping
from itertools import combinations

import numpy as np
import polars as pl
from scipy.stats import rankdata

TOP = 10


def agreement_tables(
    scores: Mapping[str, np.ndarray], patches: list[str]
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """A row per pair of runs, and one per patch and run. Each run's `scores` are people × `patches`."""
    means = {name: values.mean(axis=0, dtype=np.float64) for name, values in scores.items()}
    shares = {name: mean / (mean.sum() or 1) for name, mean in means.items()}
    top = max(1, min(TOP, len(patches) // 4))
    pairs, across = [], {name: list[np.ndarray]() for name in scores}
    for one, other in combinations(scores, 2):
        first, second = scores[one], scores[other]
        by_patch = _correlation(first, second)
        across[one].append(by_patch)
        across[other].append(by_patch)
        weights = shares[one] + shares[other]
        leading = [
            {*np.argsort(-m, kind="stable")[: min(top, (m > 0).sum())]} for m in (means[one], means[other])
        ]
        pairs.append(
            {
                "first": one,
                "second": other,
                "n": len(first),
                "pearson_means": float(_correlation(means[one], means[other])),
                "spearman_means": float(_correlation(rankdata(means[one]), rankdata(means[other]))),
                "top": top,
                "top_shared": len(leading[0] & leading[1]),
                # A patch that varies in one run alone counts as a disagreement.
                "across_people": float(np.nan_to_num(by_patch) @ weights / (weights.sum() or np.nan)),
                **_same_leader(first, second),
            }
        )
    by_run = pl.concat(
        pl.DataFrame({"patch": patches, "run": name, "share": share}).with_columns(
            rank=pl.col("share").rank("min", descending=True),
            across_people=pl.DataFrame(np.stack(across[name], axis=1), orient="row")
            .fill_nan(None)
            .mean_horizontal(),
        )
        for name, share in shares.items()
    )
    return pl.DataFrame(pairs).fill_nan(None), by_run


def _correlation(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Pearson's r of each column; NaN where either is constant."""
    x, y = (v - v.mean(axis=0, dtype=np.float64, keepdims=True) for v in (first, second))
    varies = (np.ptp(first, axis=0) > 0) & (np.ptp(second, axis=0) > 0)
    spread = np.sqrt(np.vecdot(x.T, x.T) * np.vecdot(y.T, y.T))
    return (np.vecdot(x.T, y.T) / np.where(varies, spread, np.nan)).clip(-1, 1)


def _same_leader(first: np.ndarray, second: np.ndarray) -> dict[str, float]:
    """The share of people with the same top patch in both runs, and what two strangers would have.

    Those whose scores are all 0 in both runs have no top patch, and are left out.
    """
    none = first.shape[1]
    leaders = np.stack([np.where(s.any(axis=1), s.argmax(axis=1), none) for s in (first, second)])
    one, other = leaders[:, (leaders != none).any(axis=0)]
    if not len(one):
        return {"same_leader": np.nan, "same_leader_chance": np.nan}
    usual = [np.bincount(leader, minlength=none + 1)[:none] / len(one) for leader in (one, other)]
    return {"same_leader": float((one == other).mean()), "same_leader_chance": float(usual[0] @ usual[1])}
