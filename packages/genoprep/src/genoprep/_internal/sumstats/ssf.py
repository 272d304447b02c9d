"""The GWAS-SSF columns that this program writes."""

from pathlib import Path

import polars as pl

from ..common.tables import write_tsv

_NAMES = {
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


def to_ssf(variants: pl.DataFrame) -> pl.DataFrame:
    """The columns of `Sumstats.variants` as GWAS-SSF, null where absent; and `variant`, if it is there."""
    absent = {name: pl.lit(None, pl.Float64) for name in _NAMES.values() if name not in variants.columns}
    return (
        variants.with_columns(**absent)
        .with_columns(p_value=_p_text(pl.col("neg_log_10_p_value")))
        .select(*(pl.col(ours).alias(name) for name, ours in _NAMES.items()), pl.col("^variant$"))
    )


def write_ssf(variants: pl.DataFrame, target: Path, *, is_score: bool = False) -> None:
    """Write `to_ssf` of the rows. A score gets `effect_weight` too, by which it is known as one again."""
    table = to_ssf(variants)
    write_tsv(table.with_columns(effect_weight="beta") if is_score else table, target)


def _p_text(neg_log_10_p: pl.Expr) -> pl.Expr:
    """The p-value to 12 digits, built from its logarithm because a float ends near 1e-308."""
    finite = pl.when(neg_log_10_p.is_finite()).then(neg_log_10_p)
    exponent = (finite - 1e-12).ceil()
    digits = (10 ** (exponent - finite)).round(11).cast(pl.String).str.strip_suffix(".0")
    power = exponent.cast(pl.Int64, strict=False).cast(pl.String).str.zfill(2)
    return pl.when(exponent <= 0).then(digits).otherwise(digits + "e-" + power)
