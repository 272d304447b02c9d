"""The tables of an evaluation: every model, on everyone and on each group."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
import polars as pl

from ..base.errors import UserError
from ..data.checks import Check
from .adjusted import measure_adjusted
from .checks import checks_table
from .delong import paired_test
from .measures import Estimate, area_under_roc, measure
from .outcomes import EVERYONE
from .predictions import PARTS, covariate_basis
from .quantities import correlation, measure_quantities, paired_jackknife, pearson, r2
from .strata import by_decile, by_percentile

log = logging.getLogger(__name__)

REVERSED = (
    "The score is reversed: its probabilities fall as it rises. AUC and AP follow the score; accuracy, F1, "
    "MCC and Brier follow the probabilities. Check the effect alleles and the coding of the trait."
)
OFF_SCALE = (
    "The scores miss the level or scale of the trait in these people, as scores in other units do. That "
    "spoils R², RMSE and MAE, but not r."
)
DECILE = ["model", "group", "decile", "n", "predicted", *Estimate().columns("observed")]


@dataclass(frozen=True)
class Evaluation:
    quantitative: bool
    measures: pl.DataFrame
    pairs: pl.DataFrame
    percentiles: pl.DataFrame
    calibration: pl.DataFrame
    checks: pl.DataFrame
    curves: pl.DataFrame | None = None  # for age at onset

    def details(self) -> dict[str, pl.DataFrame]:
        """All but `measures`, under the names that they have beside it."""
        names = "pairs", "percentiles", "calibration", "checks", "curves"
        return {name: table for name in names if (table := getattr(self, name)) is not None}


def main_measure(quantitative: bool) -> str:
    return "r2" if quantitative else "auc"


def evaluate_models(
    predictions: Mapping[str, pl.DataFrame],
    outcomes: pl.DataFrame,
    *,
    quantitative: bool,
    threshold: float,
    prevalence: float | None = None,
    covariates: Sequence[str] = (),
    checks: Mapping[str, Sequence[Check]],
) -> Evaluation:
    """`predictions` are as from `read_predictions`, and `outcomes` is from `read_outcomes`.

    `covariates` name those in `outcomes`, and `checks` are those that each model has been through.
    """
    check_prevalence(prevalence, quantitative)
    measures, pairs, percentiles, calibration = [], [], [], []
    gains = any(has_parts(table) for table in predictions.values())
    notes = {} if quantitative else {name: REVERSED for name, t in predictions.items() if _is_reversed(t)}
    for group, members in groups(outcomes):
        tables = {name: members.join(table, on="IID").sort("IID") for name, table in predictions.items()}
        for name, table in tables.items():
            labels, scores = table["label"].to_numpy(), table["score"].to_numpy()
            key = {"model": name, "group": group}
            row: dict[str, Any] = key | {"n": len(labels)}
            predicted: np.ndarray | None = scores
            if quantitative:
                found = measure_quantities(labels, scores)
                if group == EVERYONE and _is_off_scale(found, len(labels)):
                    notes[name] = OFF_SCALE
            else:
                predicted = table["probability"].to_numpy() if "probability" in table else None
                row["cases"] = int(labels.sum())
                found = measure(labels, scores, predicted, threshold=threshold)
                if group == EVERYONE:
                    _check_calls(name, predicted, threshold)
            genetic = genetic_part(table)
            adjusted, p = measure_adjusted(*genetic, quantitative=quantitative, prevalence=prevalence)
            row |= {"unscored": len(members) - len(table), "adjusted_for": adjusted_for(table, covariates)}
            row |= as_columns(adjusted) | {"effect_p": p} | as_columns(found)
            measures.append(row | (_gain(table, quantitative) if gains else {}))
            percentiles += [key | band for band in by_percentile(*genetic, quantitative=quantitative)]
            if predicted is not None:
                calibration += [key | row for row in by_decile(labels, predicted, quantitative=quantitative)]
        for first, second in combinations(tables, 2):
            key = {"model": first, "versus": second, "group": group}
            pairs.append(key | _test(tables[first], tables[second], quantitative))
    nobody = next(iter(tables.values())).clear()
    note = pl.col("model").replace_strict(notes, default=None, return_dtype=pl.String)
    table = as_table(measures).with_columns(pl.col("adjusted_for").cast(pl.String), note=note)
    return Evaluation(
        quantitative,
        table,
        as_table(pairs, ["model", "versus", "group", *_test(nobody, nobody, quantitative)]),
        as_table(percentiles),
        as_table(calibration, DECILE),
        checks_table(table, checks),
    )


def check_prevalence(prevalence: float | None, quantitative: bool) -> None:
    if prevalence is not None and quantitative:
        raise UserError("The trait is quantitative, and has no cases. Leave out --prevalence.")


def genetic_part(table: pl.DataFrame) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The trait, the genetic score, and a basis of all that it is to be adjusted for."""
    scores = table[PARTS[1] if PARTS[1] in table else "score"].to_numpy()
    return table["label"].to_numpy(), scores, covariate_basis(table)


def adjusted_for(table: pl.DataFrame, covariates: Sequence[str]) -> str | None:
    return ", ".join([*(["the model's covariates"] if PARTS[0] in table else []), *covariates]) or None


def has_parts(table: pl.DataFrame) -> bool:
    return all(name in table for name in PARTS)


def as_columns(estimates: Mapping[str, Estimate]) -> dict[str, float]:
    return {key: value for name, each in estimates.items() for key, value in each.columns(name).items()}


def _check_calls(name: str, probabilities: np.ndarray | None, threshold: float) -> None:
    if probabilities is None:
        log.warning("%s has no probabilities, so accuracy, precision, calibration and the like are NA.", name)
    elif len(set(probabilities >= threshold)) == 1:
        cure = "For accuracy, F1 and MCC to say anything, pass a --threshold near the share of cases."
        log.warning("%s puts everyone on one side of probability %g. %s", name, threshold, cure)


def _is_reversed(table: pl.DataFrame) -> bool:
    return "probability" in table and (table.select(pl.cov("score", "probability")).item() or 0) < -1e-12


def _is_off_scale(found: Mapping[str, Estimate], people: int) -> bool:
    """Whether the best line through the scores gains much R², and more than its two terms gain by chance."""
    return found["r"].value ** 2 - found["r2"].value > 0.05 + 12 / max(people, 1)


def groups(outcomes: pl.DataFrame) -> Iterator[tuple[str, pl.DataFrame]]:
    members = outcomes.explode("groups").partition_by("groups", as_dict=True)
    for key in sorted(members, key=lambda key: (key != (EVERYONE,), key)):
        yield key[0], members[key]


def _test(first: pl.DataFrame, second: pl.DataFrame, quantitative: bool) -> dict[str, Any]:
    shared = first.join(second.select("IID", other="score"), on="IID", maintain_order="left")
    labels, ours, theirs = shared.select("label", "score", "other").to_numpy().T
    difference, p = _difference(labels, ours, theirs, quantitative)
    row = {"n": len(shared), **difference.columns(f"{main_measure(quantitative)}_difference"), "p": p}
    if quantitative:
        gap, error, p = paired_jackknife(correlation(labels, ours), correlation(labels, theirs))
        row |= {**Estimate.normal(gap, error).columns("r_difference"), "r_p": p}
    return row


def _difference(
    labels: np.ndarray, first: np.ndarray, second: np.ndarray, quantitative: bool
) -> tuple[Estimate, float]:
    """In R² or AUC, with its p-value."""
    gap = error = p = np.nan
    if quantitative:
        gap, error, p = paired_jackknife(r2(labels, first), r2(labels, second))
    elif len(set(labels)) == 2:
        gap, error, p = paired_test(labels, first, second)
    return Estimate.normal(gap, error), p


def _gain(table: pl.DataFrame, quantitative: bool) -> dict[str, float]:
    """What the covariates reach alone, what the whole score adds to that, and the genetic score alone."""
    alone = gain = genetic = Estimate()
    p, name = np.nan, main_measure(quantitative)
    if has_parts(table) and table["label"].n_unique() > 1:
        labels, scores, covariates, genes = table.select("label", "score", *PARTS).to_numpy().T
        gain, p = _difference(labels, scores, covariates, quantitative)
        if quantitative:
            alone, genetic = measure_quantities(labels, covariates)["r2"], pearson(labels, genes)
        else:
            alone, genetic = area_under_roc(labels, covariates), area_under_roc(labels, genes)
    row = alone.columns(f"covariate_{name}") | gain.columns(f"{name}_gain") | {"gain_p": p}
    return row | genetic.columns("genetic_r" if quantitative else "genetic_auc")


def as_table(rows: list[dict[str, Any]], columns: Sequence[str] | None = None) -> pl.DataFrame:
    """`columns` give a header to a table that may have no rows."""
    return (
        pl.DataFrame(rows, infer_schema_length=None).fill_nan(None) if rows else pl.DataFrame(schema=columns)
    )
