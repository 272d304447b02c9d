"""What only a run of the default model has: its parts, its trust in a GWAS, its pairs and its terms."""

import re

import polars as pl

from ...models.model import Model
from ..blocks import Columns, Section
from ..figures.pairs import pairs_along_genome
from ..formatting import (
    GENOME,
    Column,
    Genes,
    Row,
    abridged,
    counted,
    named,
    number,
    percent,
    scaled,
    token_name,
)
from .inputs import read_record

_LEADING_TERMS, _LEADING_PAIRS = 7, 20
_AGAINST_Z = -3.5  # as for the warning of `train`
_VARIANT = re.compile(r"[^\s()]+:[^\s()]+")
_WEIGHTED = (
    "The score is a sum of these parts, each weighted by how well it predicted the validation people. Near "
    "1, a part counts as it was fitted; at 0 it is left out."
)

col = pl.col


def describe_default_model(section: Section, run: Model, genes: Genes, *, withhold: bool) -> str | None:
    """Returns what its training curves follow, or None if they follow nothing that the score uses.

    `withhold` keeps back all that names a region.
    """
    blend = run.manifest["blend"]
    if "transformer" in blend:  # a run of format 1
        weight = float(blend["transformer"])
        section.summary += (
            f" Its transformer has a weight of {weight:.2f} beside its regression."
            if weight
            else " The score is its regression's: the transformer added nothing."
        )
        _add_parts(section, blend, _WEIGHTED)
        followed = (
            "These follow the transformer, which starts from the regression and learns what that leaves, so "
            "flat curves mean that little was left."
        )
        return followed if weight else None
    _add_gwas(section, run)
    if run.manifest.get("parameters", {}).get("additive"):
        section.summary += " It was fitted with --additive, so it uses no pair of regions."
        return None
    pairs = read_record(run, "pairs", ["effect"], ["first", "second", "through"]).filter(col("effect") != 0)
    if not withhold:
        _add_pairs(section, pairs, run.variants["patch"].unique(maintain_order=True), genes)
    caption = (
        f"{_WEIGHTED} The additive part reads every variant, and the attention multiplies pairs of tokens. "
        "Interactions, pathways and background read the leading variants."
    )
    _add_parts(section, blend, caption)
    if pairs.filter(through="attention").is_empty() or run.manifest.get("best_epoch") == 0:
        return None
    return (
        "These follow the attention as it tunes the pairs that it has found. The rest of the model is fixed "
        "by then, so the curves are nearly flat."
    )


def _add_parts(section: Section, blend: dict[str, float], caption: str) -> None:
    weights = pl.DataFrame([blend]).cast(pl.Float64)
    section.add_table("Parts of the score", caption, weights, {part: number(part, 2) for part in blend})


def _add_gwas(section: Section, run: Model) -> None:
    if not (gwas := run.manifest.get("gwas")):
        section.summary += " It learnt from the training people alone, with no GWAS."
        return
    section.summary += (
        f" It learnt from the training people and a GWAS, which it trusts for {gwas['trust']:.0%} of the "
        "genetic variance."
    )
    if gwas["agreement"] < _AGAINST_Z:
        section.warn(
            "The GWAS's effects go against the trait, and are used with that sign. Unless it is of another "
            "trait, check its effect allele."
        )
    caption = (
        "Trust is the share of the trait's genetic variance in effects that the GWAS has too, as learnt from "
        "the training people. Agreement is a z-score of the two studies' likeness, near 0 for an unrelated "
        "GWAS. Overlap comes from people who are in both, and is taken out. Mismatch is near 0 where their "
        "LD is alike."
    )
    columns: Columns = {"Variants with an effect": "variants", "Trust": percent("trust", 0)}
    columns |= {"Agreement": number("agreement", 1), "Overlap": number("overlap", 2)}
    columns["Mismatch"] = number("mismatch", 3)
    section.add_table("How far the GWAS was trusted", caption, pl.DataFrame([gwas]), columns)


def _add_pairs(section: Section, pairs: pl.DataFrame, patches: pl.Series, genes: Genes) -> None:
    def token(column: str) -> Column:
        return Column(column, lambda row: token_name(row[column], genes), "text")

    first, second = (col(end).is_in(patches.implode()) for end in ("first", "second"))
    of_regions = pairs.filter(first, second, col("first") != col("second"))
    count = of_regions.n_unique(pl.concat_list("first", "second").list.sort().list.join(" "))
    section.summary += (
        f" It uses {counted(count, 'pair')} of regions that act together."
        if count
        else " It uses no pair of regions that act together."
    )
    if (
        covariates := pairs.filter(~first, col("first") != GENOME)["first"]
        .unique(maintain_order=True)
        .to_list()
    ):
        section.summary += f" Some genetic effects change with {', '.join(covariates)}."
    if pairs.is_empty():
        return
    shown = pairs.head(_LEADING_PAIRS)
    which = (
        f"The {len(shown)} largest of the {len(pairs):,} in pairs.tsv. " if len(shown) < len(pairs) else ""
    )
    caption = (
        f"{which}An arc joins two regions, and is as high as their effect. In a row below, a mark is a "
        "region whose effect changes with what the row names, and a line means that all effects do."
    )
    figure = pairs_along_genome(shown, patches, genes)
    section.add_figure("pairs", "Pairs along the genome", caption, figure)
    caption = (
        f"{which}Through attention, the score gains the effect × the product of the two, each in SDs. A "
        "region counts as the risk that it carries, so with a positive effect each strengthens the other. "
        "Through terms, single variants of the two interact, and the effect is the SD of what they add. A "
        "pair describes the model on the scale of its score, and need not be a mechanism."
    )
    columns: Columns = {"First": token("first"), "Second": token("second")}
    columns |= {"Effect": scaled("effect", shown), "Through": "through"}
    section.add_table("Pairs that the model uses", caption, shown, columns)


def add_terms(section: Section, run: Model, genes: Genes) -> None:
    terms = read_record(run, "terms", ["effect"], ["kind", "variants", "patches"])

    shown = terms.filter(pl.int_range(pl.len()).over(col("kind") == "additive") < _LEADING_TERMS)
    ids = _with_rsids(run.variants, _VARIANT.findall(" ".join(shown["variants"])))

    def variants(row: Row) -> str:
        members = _VARIANT.sub(lambda found: ids.get(found[0], found[0]), row["variants"]).split(" ")
        return (", " if row["kind"] == "pathway" else " × ").join(abridged(members, 4))

    def places(row: Row) -> str:
        return ", ".join(abridged([named(patch, genes) for patch in row["patches"].split()], 2))

    columns: Columns = {"Kind": "kind", "Variants": Column("variants", variants, "text")}
    columns |= {"Where": Column("patches", places, "text"), "Effect": scaled("effect", terms)}
    caption = (
        f"The largest additive and other ones of the {counted(len(terms), 'term')} in terms.tsv. An effect "
        "is the change of the score per SD of the term, and het() is being heterozygous. Variants in LD "
        "stand in for each other, so a term marks a place and not a cause."
    )
    section.add_table("Leading terms", caption, shown, columns)


def _with_rsids(variants: pl.DataFrame, wanted: list[str]) -> dict[str, str]:
    """`rs12 A>G` for each of the variants `wanted` that has an rsID."""
    if "id" not in variants:
        return {}
    known = variants.filter(col("variant").is_in(wanted))["variant", "id"].drop_nulls()
    return {name: f"{rsid}\xa0{'>'.join(name.split(':', 3)[2:])}" for name, rsid in known.iter_rows()}
