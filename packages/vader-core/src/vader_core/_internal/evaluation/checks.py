"""The table of checks that goes with an evaluation."""

from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from ..data.checks import Check

_LEVEL = 0.05  # two-sided, and shared among the models


def checks_table(measures: pl.DataFrame, earlier: Mapping[str, Sequence[Check]]) -> pl.DataFrame:
    """For each model of `measures`, its `earlier` checks, and whether it is better than chance."""
    models = measures["effect_p"].count()
    rows = [
        (row["model"], *check)
        for row in measures.iter_rows(named=True)
        for check in (*earlier.get(row["model"], ()), _better_than_chance(row, models))
    ]
    return pl.DataFrame(rows, schema=["model", *Check._fields], orient="row")


def _better_than_chance(row: Mapping[str, Any], models: int) -> Check:
    name = "better_than_chance"
    if not row["n"]:
        return Check(name, "not checked", "Nobody who is evaluated has a score.")
    score = "The genetic score" + (f", adjusted for {row['adjusted_for']}," if row["adjusted_for"] else "")
    if (p := row["effect_p"]) is None:
        return Check(name, "failed", f"{score} shows no effect: it is constant, or the people are too few.")
    rises = (
        row["effect_per_sd"] > 0
        if "effect_per_sd" in row
        else (row["or_per_sd"] or 2 * row["adjusted_auc"]) > 1
    )
    level = f", where {models} models call for {_LEVEL / models:.2g}" if models > 1 else ""
    test = f"in {row['n']:,} people (p {f'= {p:.2g}' if p > 1e-300 else '< 1e-300'}{level})"
    if p * models >= _LEVEL:
        return Check(name, "failed", f"{score} does no better than chance {test}.")
    if not rises:
        return Check(
            name, "failed", f"{score} runs backwards {test}. Check the effect alleles and the coding."
        )
    return Check(name, "passed", f"{score} does better than chance {test}.")
