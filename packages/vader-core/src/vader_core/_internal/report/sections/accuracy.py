"""The section for a table of `evaluate` or `compare`."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import polars as pl

from ...base.outputs.manifest import MANIFEST, read_manifest
from ...base.sources import TableSource
from ...data.results import side_table
from ...evaluation.outcomes import EVERYONE
from ...evaluation.predictions import read_cells
from ..blocks import Columns, Section
from ..figures import study
from ..formatting import cell, counted, interval, number, p_value
from .inputs import read_result, with_intervals
from .models import warnings_of


class Kind(NamedTuple):
    """How a kind of trait is measured."""

    name: str  # the column of the whole prediction's measure
    genetic: dict[str, str]  # the genetic score's measures, by their headings. The first leads.
    meaning: str
    by_band: str
    by_decile: str = "observed"
    digits: int | None = 2  # of an effect
    article: str = "an"

    @property
    def title(self) -> str:
        return next(iter(self.genetic))


_KINDS = [
    Kind(
        "auc",
        {"AUC": "adjusted_auc", "Odds ratio per SD": "or_per_sd", "Odds ratio, top 10%": "or_top_10"},
        "AUC is the chance that a case outscores a control: 0.5 is a coin's, and 1 is perfect.",
        "odds_ratio",
    ),
    Kind(
        "r2",
        {
            "R²": "incremental_r2",
            "Effect per SD": "effect_per_sd",
            "Difference, top 10%": "difference_top_10",
        },
        "R² is the share of the trait's variance that is explained.",
        "mean",
        "mean",
        digits=None,
    ),
    Kind(
        "c_index",
        {
            "C-index": "adjusted_c_index",
            "Hazard ratio per SD": "hr_per_sd",
            "Hazard ratio, top 10%": "hr_top_10",
        },
        "The C-index is the chance that a case outscores someone who was still healthy at that age: 0.5 is a "
        "coin's, and 1 is perfect.",
        "hazard_ratio",
        article="a",
    ),
]
_EXPLAINED = {"Nagelkerke's R²": "nagelkerke_r2", "Liability R²": "liability_r2"}
_SECONDARY = {"AP": "ap", "Accuracy": "accuracy", "F1": "f1", "MCC": "mcc", "Brier": "brier"}
_SECONDARY |= {"r": "r", "Spearman's": "spearman"}
_TESTS = {"DeLong p": "delong_p", "Paired p": "paired_p"}

col = pl.col


def read_measures(source: TableSource) -> tuple[pl.DataFrame, Kind]:
    """The main table of `evaluate` or `compare`, and the kind of its trait."""
    cells = read_cells(source, "model")
    kind = next((kind for kind in _KINDS if cells.find(kind.name) is not None), _KINDS[0])
    name, genetic = kind.name, list(kind.genetic.values())
    optional = ["group", "n_variants", "p", "note", "rmse", "adjusted_for", "effect_p", "gain_p"]
    optional += [*_SECONDARY.values(), *_TESTS.values(), *_EXPLAINED.values()]
    optional += with_intervals(*genetic, f"covariate_{name}", f"{name}_gain", "genetic_auc")
    table = read_result(source, ["model", "n", *with_intervals(name)], optional)
    if not table[genetic[0]].count():  # a comparison from before these were measured
        nearest = ["r2_gain" if name == "r2" else "genetic_auc", name]
        table = table.with_columns(
            pl.coalesce(each + end for each in nearest).alias(genetic[0] + end)
            for end in ("", "_low", "_high")
        )
    return table.with_columns(col("group").fill_null(EVERYONE)), kind


def accuracy_section(source: TableSource, heading: str) -> Section:
    """`source` is a table, or a comparison's folder."""
    folder = source if isinstance(source, Path) and source.is_dir() else None
    source = folder / "table2.tsv" if folder else source
    table, kind = read_measures(source)
    title, name = next(iter(kind.genetic.items()))
    ranked = table.filter(group=EVERYONE).drop_nulls(name).sort(name, descending=True, maintain_order=True)
    section = Section(heading, _headline(ranked, kind))
    notes = table["model", "note"].drop_nulls().unique(maintain_order=True).rows()
    for text in [*(f"{model}: {note}" for model, note in notes), *(_fit_warnings(folder) if folder else ())]:
        section.warn(text)
    _add_genetic(section, table, kind)
    if len(ranked) > 1:
        caption = (
            "Further right is better. Models on the same people can differ although their intervals overlap."
        )
        figure = study.measures(ranked, name, f"{title} of the genetic score")
        section.add_figure("comparison", f"{title} by model", caption, figure)
    with_covariates = table["gain_p"].count() > 0
    _add_strata(section, source, kind, bands_are_genetic=table["effect_p"].count() > 0 or not with_covariates)
    _add_curves(section, source, ranked)
    _add_whole(section, table, kind)
    if folder and (roc := folder / "roc.png").is_file():
        caption = "The nearer a curve comes to the top left corner, the better. The diagonal is chance."
        caption += " These are of the whole prediction, covariates included." if with_covariates else ""
        section.add_figure("roc", "ROC curves", caption, roc)
    return section


def _headline(ranked: pl.DataFrame, kind: Kind) -> str:
    (title, name), (per_sd, effect), _ = kind.genetic.items()
    one = f"{kind.article} {title}"
    if ranked.is_empty():
        return f"No {title} could be measured."
    best, *rest = ranked.to_dicts()
    adjusted = f", adjusted for {best['adjusted_for']}," if best["adjusted_for"] else ""
    text = (
        f"On {counted(best['n'], 'person', 'people')}, the genetic score of “{best['model']}”{adjusted} has "
    )
    text += f"{'the highest ' + title + ',' if rest else one + ' of'} {interval(name, 3).write(best)}."
    if best[effect] is not None:
        size = interval(effect, kind.digits).write(best)
        text += f" Its {per_sd[0].lower()}{per_sd[1:]} is {size}."
    return text + (f" “{rest[0]['model']}” follows with {one} of {cell(rest[0][name], 3)}." if rest else "")


def _fit_warnings(comparison: Path) -> Iterator[str]:
    """Of each method's best run, which is the one that the tables show. One that several gave comes once."""
    fits, models = (
        read_result(comparison / "validation.tsv", ["model", "run", "chosen"]),
        dict[str, list[str]](),
    )
    for model, run in fits.filter("chosen")["model", "run"].iter_rows():
        if (comparison / run / MANIFEST).is_file():
            for text in warnings_of(read_manifest(comparison / run, "run")):
                models.setdefault(text, []).append(model)
    return (f"The fit of {', '.join(names)} warned: {text}" for text, names in models.items())


def _keys(table: pl.DataFrame) -> Columns:
    return {"Model": "model", "Group": "group"} if table["group"].n_unique() > 1 else {"Model": "model"}


def _add_genetic(section: Section, table: pl.DataFrame, kind: Kind) -> None:
    (title, name), *effects = kind.genetic.items()
    columns: Columns = _keys(table) | {"People": number("n", 0), title: interval(name, 3)}
    columns |= {heading: interval(effect, kind.digits) for heading, effect in effects}
    columns |= {heading: number(column, 3) for heading, column in _EXPLAINED.items()}
    held = table["adjusted_for"].drop_nulls().unique(maintain_order=True)
    caption = f"Adjusted for {'; or for '.join(held)}. " if len(held) else ""
    caption += f"{kind.meaning} The top 10% of scores are set against the middle fifth. "
    caption += "In brackets are 95% intervals."
    section.add_table("The genetic score", caption, table, columns | {"p": p_value("effect_p")})


def _add_strata(section: Section, source: TableSource, kind: Kind, *, bands_are_genetic: bool) -> None:
    percentiles = side_table(source, "percentiles") if bands_are_genetic else None
    bands = _everyone(percentiles, kind.by_band, "from_percentile", "to_percentile")
    deciles = _everyone(side_table(source, "calibration"), kind.by_decile, "predicted")
    if len(bands) or len(deciles):
        caption = (
            "The steeper the rise along the percentiles, at equal covariates, the better the genetic score "
            "stratifies. Points on the diagonal mean that predictions are at the right level in these people."
        )
        figure = study.stratification(bands, deciles, kind.name)
        section.add_figure("stratification", "The trait along the score", caption, figure)


def _add_curves(section: Section, source: TableSource, ranked: pl.DataFrame) -> None:
    """Kaplan-Meier curves, of the best model."""
    curves = _everyone(side_table(source, "curves"), "risk", "from_percentile", "to_percentile", "age")
    if len(curves) and len(ranked) and len(curves := curves.filter(model=ranked["model"][0])):
        caption = (
            f"The share of people who fell ill, by band of the genetic score of “{ranked['model'][0]}” "
            "(Kaplan-Meier, with 95% intervals). A curve ends where few people remain. It is not adjusted "
            "for covariates, and leaves aside death from other causes."
        )
        section.add_figure("onset", "Onset by age", caption, study.onset_curves(curves))


def _add_whole(section: Section, table: pl.DataFrame, kind: Kind) -> None:
    name, title = kind.name, kind.title
    columns = _keys(table) | {"P ≤": p_value("p"), "Variants": number("n_variants", 0)}
    columns[f"{title} (95% CI)"] = interval(name, 3)
    columns |= {heading: number(column, 3) for heading, column in _SECONDARY.items()}
    columns |= {"RMSE": "rmse"} | {heading: p_value(column) for heading, column in _TESTS.items()}
    tested, gained = any(table[column].count() for column in _TESTS.values()), table[f"{name}_gain"].count()
    caption = (
        "These include what the model's covariates predict."
        if gained
        else "These are of the predictions as they stand."
    )
    caption += " The last column tests each method against the first." if tested else ""
    section.add_table("The whole prediction", caption, table, columns)
    if gained:
        columns = _keys(table) | {"Covariates alone": interval(f"covariate_{name}", 3)}
        columns |= {"Gain from genotypes": interval(f"{name}_gain", 3), "p": p_value("gain_p")}
        caption = f"The {title} that the covariates reach alone, and what genotypes add to it."
        section.add_table("Beyond the covariates", caption, table, columns)


def _everyone(side: TableSource | None, estimate: str, *columns: str) -> pl.DataFrame:
    """The rows for all people, with `estimate` as `y`."""
    if side is None or not read_cells(side, "model").n_rows:
        return pl.DataFrame()
    table = read_result(side, ["model", "group", *columns, *with_intervals(estimate)])
    names = dict(zip(with_intervals(estimate), with_intervals("y"), strict=True))
    return table.filter(group=EVERYONE).drop_nulls(estimate).rename(names)
