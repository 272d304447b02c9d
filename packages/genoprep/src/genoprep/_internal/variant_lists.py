"""Lists of variants: one a line, or a table with a `variant` column."""

import math
from itertools import chain
from pathlib import Path

import polars as pl

from .common.errors import InputError, examples
from .common.tables import MISSING_TEXT, Table, plain_name, read_table
from .outcomes import KEPT
from .variants import name_chromosomes, parse_variant

# Columns that travel with a variant into a patch set.
STATISTICS = ["beta", "standard_error", "neg_log_10_p_value", "n"]
_NAME_COLUMNS = ["variant", "variants", "variant_id", "SNP", "SNP_id", "rsid", "ID"]
_PART_COLUMNS = [
    ["chrom", "chr", "chromosome"],
    ["pos", "bp", "position", "base_pair_location"],
    ["ref"],
    ["alt"],
]
_EFFECT_ALLELE = ["effect_allele", "EA", "A1", "allele1", "tested_allele", "risk_allele"]
_P_VALUE = ["p_value", "p", "pval"]
_HEADINGS = {plain_name(name) for name in [*_NAME_COLUMNS, *_PART_COLUMNS[0]]}


def read_variant_list(path: Path) -> pl.DataFrame:
    """A row per entry: `line`, `entry` as written, the variant's parts or `id`, `status` and `STATISTICS`.

    An entry that is not CHROM:POS:REF:ALT is CHROM:POS or else an ID, for the cohort to resolve. Chromosomes
    23 to 26 keep their numbers. A `status` column, as `qc` writes it, passes on its reasons.
    """
    table = read_table(
        path,
        is_header=lambda cells: any(plain_name(cell) in _HEADINGS for cell in cells),
        only=[*_NAME_COLUMNS, *chain(*_PART_COLUMNS), *STATISTICS, *_EFFECT_ALLELE, *_P_VALUE, "status"],
    )
    if not table.rows:
        raise InputError(path, "lists no variants.")
    entry = pl.col("entry")
    site = entry.str.extract_groups(r"^([^:]+):(\d+)$").struct
    numbers = {name: _numbers(table, name) for name in STATISTICS}
    numbers["neg_log_10_p_value"] = pl.coalesce(
        numbers["neg_log_10_p_value"], 0 - _numbers(table, *_P_VALUE).clip(math.ulp(0)).log10()
    )
    variants = (
        pl.DataFrame({"line": table.lines})
        .with_columns(entry=_entries(table))
        .with_columns(*parse_variant(entry), status=_statuses(table), **numbers)
        .with_columns(
            chrom=pl.coalesce("chrom", site[0]),
            pos=pl.coalesce("pos", site[1].cast(pl.Int64, strict=False)),
            beta=_beta_for_alt(table),
        )
        .with_columns(id=pl.when(pl.col("pos").is_null()).then(entry))
        .filter(~entry.str.to_lowercase().is_in(MISSING_TEXT))
    )
    return variants.with_columns(name_chromosomes(variants["chrom"]))


def within_p(p: float) -> pl.Expr:
    """Whether a variant's p-value is at most `p`, allowing for the rounding of a logarithm."""
    return (pl.col("neg_log_10_p_value") >= -math.log10(p) - 1e-9).fill_null(False)


def _entries(table: Table) -> pl.Expr:
    """A name that is CHROM:POS:REF:ALT; else as much of one as there are columns for; else the name."""
    name = table.find(*_NAME_COLUMNS)
    parts = [table.find(*names) for names in _PART_COLUMNS]
    parts = parts if None not in parts else parts[:2] if None not in parts[:2] else []
    if name is None and not parts and table.width > 1:
        raise InputError(
            table.path,
            f"has {table.width} columns ({examples(table.rows[0])}) and none is named 'variant'. "
            "Give one CHROM:POS:REF:ALT a line, or a table with a 'variant' column.",
        )
    named = pl.lit(table.text(name or 0))
    if not parts:
        return named
    joined = pl.concat_str((pl.lit(table.text(part or 0)) for part in parts), separator=":")
    return (
        joined if name is None else pl.when(parse_variant(named)[1].is_null()).then(joined).otherwise(named)
    )


def _numbers(table: Table, *names: str) -> pl.Expr:
    column = table.find(*names)
    return pl.lit(None, pl.Float64) if column is None else pl.lit(table.numbers(column))


def _statuses(table: Table) -> pl.Expr:
    column = table.find("status")
    status = pl.Series(dtype=pl.String) if column is None else table.text(column).str.to_lowercase()
    if not status.is_in([KEPT, "low_maf", "low_info", "no_calls"]).any():
        return pl.lit(None, pl.String)
    return pl.lit(status.replace(KEPT, None))


def _beta_for_alt(table: Table) -> pl.Expr:
    """An effect is for ALT unless an effect allele says otherwise, and void without alleles."""
    column = table.find(*_EFFECT_ALLELE)
    allele = pl.col("alt") if column is None else pl.lit(table.text(column).str.to_uppercase())
    beta = pl.col("beta")
    return pl.when(allele == pl.col("alt")).then(beta).when(allele == pl.col("ref")).then(-beta)
