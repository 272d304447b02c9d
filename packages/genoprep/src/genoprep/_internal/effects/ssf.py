"""The GWAS-SSF columns that this program writes."""

from collections.abc import Callable

import polars as pl

from .layout import Layout

SSF_NAMES = {
    "chromosome": "chrom",
    "base_pair_location": "pos",
    "effect_allele": "alt",
    "other_allele": "ref",
    "beta": "beta",
    "standard_error": "standard_error",
    "effect_allele_frequency": "af",
    "neg_log_10_p_value": "neg_log_10_p_value",
    "p_value": "p_value",
    "rsid": "id",
    "info": "info",
    "n": "n",
}
_CHROMOSOME_CODES = {"X": "23", "Y": "24", "MT": "25"}


def to_ssf(variants: pl.DataFrame, is_human: Callable[[], bool]) -> pl.DataFrame:
    """The columns of `Effects.variants` as GWAS-SSF, null where absent; and `variant`, if it is there.

    X, Y and MT get the standard's numbers if the species `is_human`, or has no autosomes with those numbers.
    """
    absent = {name: pl.lit(None, pl.Float64) for name in SSF_NAMES.values() if name not in variants.columns}
    if variants["chrom"].is_in(list(_CHROMOSOME_CODES)).any() and is_human():
        variants = variants.with_columns(pl.col("chrom").replace(_CHROMOSOME_CODES))
    return (
        variants.with_columns(**absent)
        .with_columns(p_value=_p_text(pl.col("neg_log_10_p_value")))
        .select(*(pl.col(ours).alias(name) for name, ours in SSF_NAMES.items()), pl.col("^variant$"))
    )


def rewrite(variants: pl.DataFrame, source: Layout, *, human: bool, states_ref: bool) -> pl.DataFrame:
    """Some rows of a table, of which any row `states_ref` or none does."""
    return with_alleles_as_stated(to_ssf(variants, lambda: human), variants, source, states_ref=states_ref)


def with_alleles_as_stated(
    table: pl.DataFrame, variants: pl.DataFrame, source: Layout, *, states_ref: bool
) -> pl.DataFrame:
    """`table`, which has the rows of `variants`, and which allele is REF if their `source` says so.

    A score of the PGS Catalog gets `effect_weight` too, by which it is known as one again.
    """
    is_ref = variants["effect_is_ref"]
    if source.from_catalog:
        return table.with_columns(effect_weight="beta")
    if states_ref and may_state_ref(source):
        return table.with_columns(
            ref_allele=pl.when(is_ref).then(pl.lit("EA")).when(~is_ref).then(pl.lit("OA"))
        )
    return table


def may_state_ref(source: Layout) -> bool:
    return source.has("reference_allele") or source.dialect.ssf


def _p_text(neg_log_10_p: pl.Expr) -> pl.Expr:
    """The p-value to 12 digits, built from its logarithm because a float ends near 1e-308."""
    finite = pl.when(neg_log_10_p.is_finite()).then(neg_log_10_p)
    exponent = (finite - 1e-12).ceil()
    digits = (10 ** (exponent - finite)).round(11).cast(pl.String).str.strip_suffix(".0")
    power = exponent.cast(pl.Int64, strict=False).cast(pl.String).str.zfill(2)
    return pl.when(exponent <= 0).then(digits).otherwise(digits + "e-" + power)
