"""The evaluation of a trait of age at onset. docs/methods.md defines its measures."""

from collections.abc import Mapping, Sequence
from itertools import combinations, pairwise
from typing import Any

import numpy as np
import polars as pl
from scipy.special import expit, logit
from scipy.stats import norm

from ..data.checks import Check
from ..data.incidence import OLDEST
from ..data.nuisance import residuals, varies_beside
from ..data.onset import Onset
from ..data.regression import regress
from .checks import checks_table
from .delong import p_value
from .kaplan_meier import KaplanMeier
from .measures import Estimate
from .predictions import PARTS, RISKS
from .strata import MIDDLE, PERCENTILES, TOPS, band_of, percentile_ranks
from .tables import DECILE, Evaluation, adjusted_for, as_columns, as_table, genetic_part, groups, has_parts

Row = dict[str, Any]

_CURVE_BANDS = (0, 10, 40, 60, 90, 100)
_CURVE = ["model", "group", "from_percentile", "to_percentile", "age", "at_risk", *Estimate().columns("risk")]
_LEAST_AT_RISK = 10  # people of a band, for its curve to go on
_RIDGE, _UNBOUNDED = 1e-8, 30.0  # the first keeps a fit finite; the second is an error that it then has


def evaluate_onset(
    predictions: Mapping[str, pl.DataFrame],
    outcomes: pl.DataFrame,
    *,
    covariates: Sequence[str],
    checks: Mapping[str, Sequence[Check]],
) -> Evaluation:
    """As `evaluate_models`, for `outcomes` with the ages `entry` and `exit`."""
    measures, pairs, percentiles, calibration, curves = [], [], [], [], []
    gains = any(map(has_parts, predictions.values()))
    for group, members in groups(outcomes):
        tables = {name: members.join(table, on="IID").sort("IID") for name, table in predictions.items()}
        for name, table in tables.items():
            key, onset = {"model": name, "group": group}, _onset(table)
            labels, *genetic = genetic_part(table)
            row: Row = key | {"n": len(table), "cases": int(labels.sum())}
            row |= {"unscored": len(members) - len(table), "adjusted_for": adjusted_for(table, covariates)}
            row |= _adjusted(onset, *genetic) | _whole(onset, table["score"].to_numpy())
            measures.append(row | (_gain(onset, table) if gains else {}))
            percentiles += [key | band for band in _by_percentile(onset, *genetic)]
            calibration += [key | decile for decile in _by_decile(table)]
            curves += [key | point for point in _curves(onset, genetic[0])]
        for first, second in combinations(tables, 2):
            key = {"model": first, "versus": second, "group": group}
            pairs.append(key | _test(tables[first], tables[second]))
    nobody = next(iter(tables.values())).clear()
    table = as_table(measures).with_columns(
        pl.col("adjusted_for").cast(pl.String), note=pl.lit(None, pl.String)
    )
    return Evaluation(
        False,
        table,
        as_table(pairs, ["model", "versus", "group", *_test(nobody, nobody)]),
        as_table(percentiles),
        as_table(calibration, DECILE),
        checks_table(table, checks),
        as_table(curves, _CURVE),
    )


def c_index(onset: Onset, scores: np.ndarray) -> Estimate:
    """The interval is on the logit scale, which keeps it between 0 and 1."""
    concordance = onset.concordance(scores)
    if not 0 < (index := concordance.index) < 1 or len(onset.cases) < 2:
        return Estimate(index)
    error = float(np.linalg.norm(concordance.influence)) / (index * (1 - index))
    _, low, high = expit(Estimate.normal(logit(index), error))
    return Estimate(index, low, high)


def _onset(table: pl.DataFrame) -> Onset:
    entry, exit, labels = table["entry", "exit", "label"].to_numpy().T
    return Onset(entry=entry, exit=exit, labels=labels)


def _cox(onset: Onset, columns: np.ndarray, covariates: np.ndarray) -> tuple[list[Estimate], float]:
    """The log hazard ratio of each of `columns`, NaN where it has no finite estimate; and the deviance."""
    design = np.column_stack([columns, covariates])
    point, covariance = regress(design, onset.labels, onset, ridge=_RIDGE)
    effects = [
        Estimate.normal(value, np.sqrt(variance)) if 0 < variance < _UNBOUNDED**2 else Estimate()
        for value, variance in zip(point[1:], covariance.diagonal()[1:], strict=True)
    ]
    deviance = 2 * len(design) * onset.loss(onset.labels, design @ point[1:])
    return effects[: design.shape[1] - covariates.shape[1]], deviance


def _adjusted(onset: Onset, scores: np.ndarray, covariates: np.ndarray) -> Row:
    """The measures of the genetic score."""
    found = dict.fromkeys(
        ["adjusted_c_index", "hr_per_sd", *(f"hr_top_{share}" for share in TOPS)], Estimate()
    )
    if not (len(onset.cases) and varies_beside(scores, covariates)):
        return as_columns(found) | {"effect_p": np.nan}
    scores = (scores - scores.mean()) / scores.std(ddof=1)
    (effect,), deviance = _cox(onset, scores, covariates)
    gain = _cox(onset, covariates[:, :0], covariates)[1] - deviance
    found["adjusted_c_index"] = c_index(onset, residuals(scores, covariates).round(12))
    found["hr_per_sd"] = effect.exp()
    for share in TOPS:
        edges = [*(edge for edge in PERCENTILES if edge <= 100 - share), 100]
        found[f"hr_top_{share}"] = _against_middle(onset, band_of(scores, edges), len(edges) - 1, covariates)[
            -1
        ]
    p = 2 * norm.sf(np.sqrt(max(gain, 0))) if np.isfinite(found["adjusted_c_index"].value) else np.nan
    return as_columns(found) | {"effect_p": float(p)}


def _whole(onset: Onset, scores: np.ndarray) -> Row:
    slope = Estimate()
    if len(onset.cases) and np.ptp(scores):
        (effect,), _ = _cox(onset, (scores - scores.mean()) / scores.std(), np.empty((len(scores), 0)))
        slope = Estimate(*np.divide(effect, scores.std()))
    return c_index(onset, scores).columns("c_index") | slope.columns("calibration_slope")


def _gain(onset: Onset, table: pl.DataFrame) -> Row:
    """What the covariates reach alone, what the whole score adds to that, and the genetic score alone."""
    alone = gain = genetic = Estimate()
    p = np.nan
    if has_parts(table):
        scores, covariates, genes = table.select("score", *PARTS).to_numpy().T
        alone, genetic = c_index(onset, covariates), c_index(onset, genes)
        gain, p = _difference(onset, scores, covariates)
    row = alone.columns("covariate_c_index") | gain.columns("c_index_gain") | {"gain_p": p}
    return row | genetic.columns("genetic_c_index")


def _test(first: pl.DataFrame, second: pl.DataFrame) -> Row:
    shared = first.join(second.select("IID", other="score"), on="IID", maintain_order="left")
    difference, p = _difference(_onset(shared), *shared["score", "other"].to_numpy().T)
    return {"n": len(shared), **difference.columns("c_index_difference"), "p": p}


def _difference(onset: Onset, first: np.ndarray, second: np.ndarray) -> tuple[Estimate, float]:
    ours, theirs = onset.concordance(first), onset.concordance(second)
    gap, error = ours.index - theirs.index, float(np.linalg.norm(ours.influence - theirs.influence))
    return (
        (Estimate.normal(gap, error), p_value(gap, error))
        if len(onset.cases) > 1
        else (Estimate(gap), np.nan)
    )


def _by_percentile(onset: Onset, scores: np.ndarray, covariates: np.ndarray) -> list[Row]:
    band, count = band_of(scores, PERCENTILES), len(PERCENTILES) - 1
    sizes, cases = (np.bincount(band, each, count).astype(int).tolist() for each in (None, onset.labels))
    return [
        {"from_percentile": low, "to_percentile": high, "n": size, "cases": own}
        | ratio.columns("hazard_ratio")
        for (low, high), size, own, ratio in zip(
            pairwise(PERCENTILES), sizes, cases, _against_middle(onset, band, count, covariates), strict=True
        )
    ]


def _against_middle(onset: Onset, band: np.ndarray, count: int, covariates: np.ndarray) -> list[Estimate]:
    """Each band's hazard ratio. One without a case has none, and its people say nothing of the others'."""
    ratios, filled = {MIDDLE: Estimate(1.0)}, np.unique(band[onset.cases])
    others, kept = filled[filled != MIDDLE], np.isin(band, filled)
    if MIDDLE in filled and kept.sum() > 2 * covariates.shape[1]:
        effects, _ = _cox(onset.of(kept), band[kept, None] == others, covariates[kept])
        ratios |= {own: effect.exp() for own, effect in zip(others.tolist(), effects, strict=True)}
    return [ratios.get(own, Estimate()) for own in range(count)]


def _by_decile(table: pl.DataFrame) -> list[Row]:
    """The mean `risk` in each tenth of the people, and that observed if they were followed over its ages."""
    if RISKS[0] not in table or (table := table.drop_nulls(RISKS)).is_empty():
        return []
    # One curve serves a tenth, so its people must be alike in hazard, which a risk over unlike ages hides.
    hazard = table["risk" if table.n_unique(RISKS[1:]) == 1 else "score"].to_numpy()
    tenths, rows = table.with_columns(decile=percentile_ranks(hazard) // 10 + 1), []
    for (decile,), own in tenths.sort("decile").group_by("decile", maintain_order=True):
        onset, (risk, start, end) = _onset(own), own.select(RISKS).to_numpy().T
        observed = KaplanMeier(onset).risk(start, end)
        is_followed = onset.entry.min() <= start.min() + 1 and onset.exit.max() >= end.max() - 1
        row = {"decile": int(decile), "n": len(own), "predicted": float(risk.mean())}
        rows.append(row | (observed if is_followed else Estimate()).columns("observed"))
    return rows


def _curves(onset: Onset, scores: np.ndarray) -> list[Row]:
    """Each band's risk by age, from the first age at which all have enough people at risk."""
    band, ages, rows = band_of(scores, _CURVE_BANDS), np.arange(OLDEST), []
    members = {own: onset.of(band == own) for own in np.unique(band).tolist()}
    at_risk = {own: people.followed(ages) for own, people in members.items()}
    enough = {
        own: counts >= _LEAST_AT_RISK for own, counts in at_risk.items() if counts.max() >= _LEAST_AT_RISK
    }
    start = max((int(each.argmax()) for each in enough.values()), default=0)
    for own, years in enough.items():
        curve, end = KaplanMeier(members[own]), start + int(np.r_[years[start:], False].argmin())
        for age in range(start, end + 1):
            row = {"from_percentile": _CURVE_BANDS[own], "to_percentile": _CURVE_BANDS[own + 1], "age": age}
            row["at_risk"] = int(((members[own].entry <= age) & (members[own].exit >= age)).sum())
            rows.append(row | curve.risk(np.array([start]), np.array([age])).columns("risk"))
    return rows
