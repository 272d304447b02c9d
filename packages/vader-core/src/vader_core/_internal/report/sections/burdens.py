"""The genes and sets whose rare alleles a run has found an effect of."""

from collections.abc import Sequence

import polars as pl

from ...base.burdens import are_burdens
from ...models.model import Model
from ..blocks import Columns, Section
from ..formatting import counted, in_words, number, place
from .inputs import read_record

_LEADING, _NAMED = 20, 3
_LEAST_EFFECT = 0.2  # in log odds or SDs of the trait, for a patch to be named after the set

col = pl.col


def add_burdens(section: Section, run: Model) -> None:
    effects, sets = _effects(run), counted(int(are_burdens(run.variants).sum()), "set")
    names = _clear(run)["set"].head(_NAMED).to_list()
    found = f"the model makes most of {in_words(names)}" if names else "none has a clear effect"
    section.summary += f" Of {sets} of rare variants, {found}."
    columns: Columns = {"Set": "set", "Where": place("patch", {}), "Carriers": number("carriers", 0)}
    columns |= {"Effect": number("effect", 2), "z": number("z", 1)}
    if not run.calibration.trait.quantitative:
        columns["Ratio"] = number("ratio", 2)
    caption = (
        "An effect is what one rare allele adds to the score. It is drawn towards 0 as far as chance could "
        "explain it among so many sets, and z is the set's own evidence. Carriers are those who trained the "
        "model."
    )
    caption += " The ratio is of their odds, or hazards, to those of others." if "Ratio" in columns else ""
    if len(effects):
        shown = effects.head(_LEADING).with_columns(ratio=col("effect").exp())
        section.add_table("Burdens of rare variants", caption, shown, columns)


def named_after_sets(runs: Sequence[Model]) -> dict[str, str]:
    """By patch, the set in it whose rare alleles have the clearest effect."""
    return {
        patch: name
        for run in runs
        if "burdens" in run.tables
        for patch, name in _clear(run).reverse()["patch", "set"].rows()
    }


def _effects(run: Model) -> pl.DataFrame:
    return read_record(run, "burdens", ["carriers", "effect", "z"], ["set", "patch"])


def _clear(run: Model) -> pl.DataFrame:
    return _effects(run).filter(col("effect").abs() >= _LEAST_EFFECT * run.calibration.trait.sd)
