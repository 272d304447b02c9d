"""The table of checks that goes with an evaluation."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import polars as pl

from ..data.checks import Check
from ..models.leakage import gwas, signature
from ..models.leakage.kin import RELATIVES
from .leakage import HELD_OUT
from .outcomes import EVERYONE, UNRELATED

NAME = "better_than_chance"

_LEVEL = 0.05  # two-sided, and shared among the models
_TITLES = {"adjusted_auc": "AUC", "adjusted_c_index": "C-index", "incremental_r2": "added R²"}

Row = Mapping[str, Any]  # of the measures


def checks_table(measures: pl.DataFrame, earlier: Mapping[str, Sequence[Check]]) -> pl.DataFrame:
    """For each model of `measures`, its `earlier` checks, and whether it is better than chance."""
    everyone = measures.filter(group=EVERYONE)
    unrelated = {row["model"]: row for row in measures.filter(group=UNRELATED).iter_rows(named=True)}
    models, rows = everyone["effect_p"].count(), []
    for row in everyone.iter_rows(named=True):
        checks, apart = earlier[row["model"]], unrelated.get(row["model"])
        verdict = _better_than_chance(row, models)
        failed = {check.name for check in checks if check.outcome == "failed"}
        holds_apart = apart and _better_than_chance(apart, models).outcome == "passed"
        if verdict.outcome == "passed" and HELD_OUT in failed:
            verdict = _in_doubt(verdict, "But people who trained the model would show that for any trait.")
        elif verdict.outcome == "passed" and failed & {gwas.NAME, signature.NAME}:
            verdict = _in_doubt(verdict, "But people who were in the GWAS would show that for any trait.")
        elif verdict.outcome == "passed" and RELATIVES in failed and not holds_apart:
            verdict = _in_doubt(verdict, "But that is not shown in those without a training relative.")
        checks = [_with_accuracy(check, row, apart) if check.name == RELATIVES else check for check in checks]
        rows += [(row["model"], *check) for check in (*checks, verdict)]
    return pl.DataFrame(rows, schema=["model", *Check._fields], orient="row")


def _better_than_chance(row: Row, models: int) -> Check:
    if not row["n"]:
        return Check(NAME, "not checked", "Nobody who is evaluated has a score.")
    score = "The genetic score" + (f", adjusted for {row['adjusted_for']}," if row["adjusted_for"] else "")
    if (p := row["effect_p"]) is None:
        return Check(NAME, "failed", f"{score} shows no effect: it is constant, or the people are too few.")
    level = f", where {models} models call for {_LEVEL / models:.2g}" if models > 1 else ""
    test = f"in {row['n']:,} people (p {f'= {p:.2g}' if p > 1e-300 else '< 1e-300'}{level})"
    if p * models >= _LEVEL:
        return Check(NAME, "failed", f"{score} does no better than chance {test}.")
    if not rises(row):
        return Check(
            NAME, "failed", f"{score} runs backwards {test}. Check the effect alleles and the coding."
        )
    return Check(NAME, "passed", f"{score} does better than chance {test}.")


def rises(row: Row) -> bool:
    """Whether the trait goes up with the genetic score."""
    if "effect_per_sd" in row:
        return bool(row["effect_per_sd"] > 0)
    ratio = row["hr_per_sd" if "hr_per_sd" in row else "or_per_sd"]
    return bool(row[_leading(row)] > 0.5 if ratio is None else ratio > 1)


def _leading(columns: Collection[str]) -> str:
    return next(name for name in _TITLES if name in columns)


def _in_doubt(verdict: Check, reason: str) -> Check:
    return Check(NAME, "not checked", f"{verdict.sentence} {reason}")


def _with_accuracy(check: Check, everyone: Row, apart: Row | None) -> Check:
    """The check on relatives, with what the genetic score reaches in the people who have none."""
    title = _TITLES[name := _leading(everyone)]
    if not apart or check.outcome == "not checked" or None in (apart[name], everyone[name]):
        return check
    reached = f"the genetic score's {title} is {apart[name]:.3f}, and in all {everyone[name]:.3f}"
    return check._replace(sentence=f"{check.sentence} In the {apart['n']:,} with none, {reached}.")
