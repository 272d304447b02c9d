"""The section on the global view of DARTH over a cohort."""

from collections.abc import Sequence

import polars as pl

from ...analysis.global_view import GlobalView, Window
from ...base.sources import TableSource
from ...data.long_tables import LOG_P
from ...data.results import side_table
from ..blocks import Columns, Section
from ..figures.genome import window_title
from ..figures.patches import global_figures
from ..formatting import Column, Row, abridged, counted, named, number, percent, place, scaled
from .inputs import read_result

_LEADING, _GENES = 12, 3

col = pl.col


def read_regions(source: TableSource) -> tuple[pl.DataFrame, pl.DataFrame | None]:
    """The `regions` and `classical` of a `GlobalView`, from the tables that `regions` made of it."""
    required = ["patch", "chrom", "start", "end", "people", "mean", "sd", "share", "rank", "bimodality"]
    optional = ["mean_cases", "mean_controls", "classical_share", "classical_sd", "n_variants", LOG_P, "pos"]
    regions = read_result(source, required, [*optional, "gene", "genes", "rsid"])
    regions = regions.select(column for column in regions if column.count() or column.name in required)
    regions = regions.with_columns(
        col("^(start|end|people|rank|n_variants|pos)$").cast(pl.Int64),
        col("^genes?$").str.replace(r"^'([=+@-])", "$1"),
    )
    if not (side := side_table(source, "classical")) or "classical_share" not in regions:
        return regions, None
    estimates = [name + end for name in ("auc", "r") for end in ("", "_low", "_high", "_random")]
    scores = read_result(side, ["top_share", "n_patches"], [*estimates, "delong_p"])
    return regions, scores.drop("^r(_.*)?$" if scores["auc"].count() else "^auc.*$")


def regions_section(view: GlobalView, windows: Sequence[Window]) -> Section:
    regions, leading, has_gwas = view.regions, view.leading(_LEADING), view.gwas is not None
    people = counted(regions["people"][0], "person", "people")
    section = Section("Regions", tables=view.tables())
    if not regions["rank"].count():
        section.summary = "`regions` ranked none."
        return section
    if leading.is_empty():
        section.summary = f"No patch has any DARTH in these {people}: the model ignores genotypes."
        return section
    half = int((regions["share"].sort(descending=True).cum_sum() < 0.5).sum()) + 1
    section.summary = (
        f"Over {people}, the leading region is {named(leading['patch'][0], view.gene_names())}, with "
        f"{leading['share'][0]:.0%} of all DARTH. Half of it lies in {half:,} of the {len(regions):,} "
        "patches."
    )
    figures = global_figures(view, windows)
    caption = "A stem is a patch, as high as its mean DARTH: how much the model's scores rest on it. "
    if has_gwas:
        caption += "Dots are GWAS p-values, on the right-hand scale. "
    caption += (
        "DARTH explains the model, not the trait: a patch in LD with the causal one can take its place."
    )
    section.add_figure("manhattan", "DARTH along the genome", caption, figures["manhattan"])
    columns: Columns = {
        "Rank": "rank",
        "Patch": place("patch", {}),
        "Genes": Column("gene", _genes, "text"),
        "Lead variant": "rsid",
        "Mean DARTH": scaled("mean", leading),
        "Share": percent("share"),
        "In cases": scaled("mean_cases", leading, like="mean"),
        "In controls": scaled("mean_controls", leading, like="mean"),
        "Bimodality": number("bimodality", 2),
        "Variants": "n_variants",
        "−log₁₀\xa0p": number(LOG_P, 1),
    }
    caption = (
        "The patches with the highest mean DARTH. A gene is named for its place, and need not be the cause."
    )
    caption += " Cases and controls are those who were tested." if "mean_cases" in regions else ""
    section.add_table("Leading patches", caption, leading, columns)
    caption = "Bars are patches. "
    if has_gwas:
        caption += "Each mark is a variant, as high as it is significant, and points the way of its effect. "
    caption += "High bars side by side may share one signal."
    for count, window in enumerate(windows, 1):
        name = f"close_up_{count}"
        section.add_figure(name, f"Close-up of {window_title(window)}", caption, figures[name])
        caption = "Read it as the close-up above."
    if figure := figures.get("classical"):
        caption = (
            "The classical score adds up risk alleles, weighted by their GWAS effects. Patches to the "
            "upper left matter more to the model than to that score, and those to the lower right less."
        )
        if view.classical is not None:
            caption += (
                " If the score holds up on DARTH's top patches and not on random ones, they carry its signal."
            )
        section.add_figure("classical", "DARTH against a classical score", caption, figure)
    if figure := figures.get("bimodality"):
        caption = (
            "A coefficient well above the dotted line, 5/9, hints at a patch that matters to some people "
            "and not to others. A long tail also raises it, as does a score that follows the three "
            "genotypes of one variant, which is usual with the default model."
        )
        if "n_variants" in regions:
            caption += (
                " If DARTH rises with the number of variants, size may earn it, though a strong locus also "
                "brings more variants past the threshold."
            )
        section.add_figure("bimodality", "What else goes with DARTH", caption, figure)
    return section


def _genes(row: Row) -> str:
    return ", ".join(abridged((row.get("genes") or row["gene"]).split(", "), _GENES))
