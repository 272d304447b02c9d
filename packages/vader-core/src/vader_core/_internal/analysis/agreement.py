"""How far the DARTH scores of several runs agree on the same people."""

import logging
from collections.abc import Mapping
from itertools import combinations

import numpy as np
import polars as pl
from scipy.stats import rankdata

from ..base.errors import InputError, examples
from ..data.results import Result
from .darth_table import DarthTable

log = logging.getLogger(__name__)

TOP = 10
_CACHED = 1 << 17  # scores


def measure_agreement(runs: Mapping[str, DarthTable]) -> Result:
    """`agreement_tables` on the people whom all `runs` have."""
    first, *others = runs.values()
    ids = first.ids
    for table in others:
        theirs = set(table.ids)
        if len(ids := [name for name in ids if name in theirs]) < 3:
            raise InputError(
                table.path,
                f"has {len(ids)} people in common with the tables before it, and 3 are needed. It has "
                f"{examples(table.ids)}; {first.path} has {examples(first.ids)}. Score one cohort with each "
                "run.",
            )
        if odd := sorted(set(table.patches) ^ set(first.patches)):
            problem = f"has other patches than {first.path}: only one of the two has {examples(odd)}."
            raise InputError(table.path, f"{problem} Train each run on the same patch set.")
    if len(ids) < len(first.ids):
        log.warning("Only %s people are in every table, and are compared.", f"{len(ids):,}")

    def arranged(table: DarthTable) -> np.ndarray:
        row, column = ({name: i for i, name in enumerate(names)} for names in (table.ids, table.patches))
        return table.scores[np.ix_([row[name] for name in ids], [column[name] for name in first.patches])]

    return agreement_tables({name: arranged(table) for name, table in runs.items()}, first.patches)


def agreement_tables(scores: Mapping[str, np.ndarray], patches: list[str]) -> Result:
    """`pairs` of runs, and `patches`, with a row per patch and run. `scores` are people × `patches`."""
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
        both = means[one], means[other]
        leading = [{*np.argsort(-mean, kind="stable")[: min(top, (mean > 0).sum())]} for mean in both]
        row = {
            "first": one,
            "second": other,
            "n": len(first),
            "pearson_means": float(_correlation(*both)),
            "spearman_means": float(_correlation(*map(rankdata, both))),
            "top": top,
            "top_shared": len(leading[0] & leading[1]),
            # A patch that varies in one run alone counts as a disagreement.
            "across_people": float(np.nan_to_num(by_patch) @ weights / (weights.sum() or np.nan)),
        }
        pairs.append(row | _same_leader(first, second))
    by_run = pl.concat(
        pl.DataFrame({"patch": patches, "run": name, "share": share}).with_columns(
            rank=pl.col("share").rank("min", descending=True),
            across_people=pl.DataFrame(across[name], orient="col").fill_nan(None).mean_horizontal(),
        )
        for name, share in shares.items()
    )
    return Result.of("pairs", pairs=pl.DataFrame(pairs).fill_nan(None), patches=by_run)


def _correlation(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Pearson's r of each column; NaN where either is constant."""
    means = [values.mean(axis=0, dtype=np.float64) for values in (first, second)]
    sums, step = np.zeros((3, *first.shape[1:])), _CACHED // first[:1].size + 1
    for start in range(0, len(first), step):
        x, y = first[start : start + step] - means[0], second[start : start + step] - means[1]
        sums += [np.einsum("p...,p...->...", *pair) for pair in ((x, y), (x, x), (y, y))]
    varies = (np.ptp(first, axis=0) > 0) & (np.ptp(second, axis=0) > 0)
    return (sums[0] / np.where(varies, np.sqrt(sums[1] * sums[2]), np.nan)).clip(-1, 1)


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
