"""The rows of a score as terms: a weight for each number of effect alleles, and a share of the variance."""

from collections.abc import Collection

import numpy as np
import polars as pl

from ..genome.sites import shares_site
from ..genome.tables import mask
from .cells import Cells, as_labels, as_numbers
from .fields import DOSAGE_WEIGHTS
from .layout import Layout

BY_COPIES = ["weight_0", "weight_1", "weight_2"]
OTHER_TRAIT, OTHER_TEST = "other_trait", "not_additive_test"
_RAREST = 0.001  # a frequency of 0 is a rounded one, or that of a small panel

col = pl.col


def is_marked(field: str) -> pl.Expr:
    return col(field).str.contains("(?i)^(true|t|yes|1([.,]0)?)$")


def follows(layout: Layout, model: str) -> pl.Expr:
    """Whether a row is `dominant` or `recessive`."""
    typed = col("effect_type").str.contains(f"(?i){model}")
    return (is_marked(f"is_{model}") | typed | (layout.model == model)).fill_null(False)


def term_columns(layout: Layout, cells: Cells) -> dict[str, pl.Expr]:
    """What only some scoring files have: `BY_COPIES`, `group_af` and `current_id`."""
    columns: dict[str, pl.Expr] = {}
    if layout.has_other_models:
        beta, (none, one, two) = col("beta"), map(col, DOSAGE_WEIGHTS)
        stated = one.is_not_null() & two.is_not_null()
        dominant, recessive = follows(layout, "dominant"), follows(layout, "recessive")
        weights = [
            pl.when(stated).then(none).fill_null(0),
            pl.when(stated).then(one).when(recessive).then(0 * beta).otherwise(beta),
            pl.when(stated).then(two).when(dominant | recessive).then(beta).otherwise(2 * beta),
        ]
        columns |= dict(zip(BY_COPIES, weights, strict=True))
    if layout.group_frequencies:
        groups = (
            as_numbers(cells[name], "effect_allele_frequency", decimal_comma=layout.decimal_comma)
            for name in layout.group_frequencies
        )
        columns["group_af"] = pl.mean_horizontal(pl.when(af.is_between(0, 1)).then(af) for af in groups)
    if layout.current_ids:
        columns["current_id"] = pl.lit(as_labels(cells[layout.current_ids]))
    return columns


def as_terms(variants: pl.DataFrame) -> pl.DataFrame:
    """A score's rows with `BY_COPIES`, the `frequency` that the file gives, and `counts`.

    A row counts towards the whole score whatever its `status`, unless it is another's, or a mere repeat.
    """
    variants = variants.with_columns(by_copies(variants.columns))
    # An interaction or a haplotype may have a weight and nothing else to tell it by.
    unnamed = col("id").is_null() & col("pos").is_null()
    is_first = pl.struct("id", "chrom", "pos", "ref", "alt", *BY_COPIES).hash().is_first_distinct()
    doubtful = np.flatnonzero(
        shares_site(variants) | mask(variants, col("chrom").is_null() | col("pos").is_null())
    )
    is_new = np.ones(len(variants), bool)
    is_new[doubtful] = mask(variants[doubtful], is_first | unnamed)
    return variants.with_columns(
        frequency=pl.coalesce("af", col("^group_af$")),
        counts=~col("status").is_in([OTHER_TRAIT, OTHER_TEST]).fill_null(False) & pl.Series(is_new),
    )


def by_copies(columns: Collection[str]) -> list[pl.Expr]:
    """`BY_COPIES` of a table that has these `columns`: its own, or from `beta`. Null unless finite."""
    weights = {name: col(name) if name in columns else n * col("beta") for n, name in enumerate(BY_COPIES)}
    return [pl.when(weight.is_finite()).then(weight).alias(name) for name, weight in weights.items()]


def expected_weight(frequency: pl.Expr, power: int = 1) -> pl.Expr:
    """The mean of a term, or of a power of it, under Hardy-Weinberg equilibrium."""
    chances = [(1 - frequency) ** 2, 2 * frequency * (1 - frequency), frequency**2]
    return sum((p * col(name) ** power for p, name in zip(chances, BY_COPIES, strict=True)), pl.lit(0.0))


def variance_shares(terms: pl.DataFrame) -> pl.Series:
    """Each term's share of the whole score's variance, were they independent.

    One with no frequency is as heterozygous as the others on average, and one with no weight has their mean.
    """
    known = (col("frequency") if terms["frequency"].count() else pl.lit(None, pl.Float64)).clip(
        _RAREST, 1 - _RAREST
    )
    relative = pl.when(known.is_null()).then((4 * known * (1 - known)).mean()).fill_null(1)
    frequency = known.fill_null(0.5)
    variance = (expected_weight(frequency, 2) - expected_weight(frequency) ** 2) * relative
    variance = pl.when("counts").then(variance.clip(0))
    variances = terms.select(variance).to_series()
    variances = variances.fill_null(strategy="mean") * terms["counts"]
    if not variances.sum():
        variances = terms["counts"].cast(pl.Float64)
    return (variances / variances.sum()).rename("share")
