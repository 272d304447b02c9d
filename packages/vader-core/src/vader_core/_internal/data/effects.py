"""Each variant's published effect, from a patch set's own table or from harmonized summary statistics."""

import logging
from pathlib import Path

import polars as pl

from ..base.errors import InputError, examples
from ..base.outputs import kinds
from ..base.outputs.manifest import beside
from ..base.sources import TableSource
from ..base.tables.text import read_tsv
from .dataset import Dataset
from .long_tables import columns_among, read_long_table

log = logging.getLogger(__name__)

LEAST_OVERLAP = 0.5
_NUMBERS = ["beta", "standard_error", "neg_log_10_p_value", "n"]
_TEXTS = ["scored_allele", "effect_allele", "model"]
_OPTIONAL = dict.fromkeys(_NUMBERS, pl.Float64) | dict.fromkeys(_TEXTS, pl.String)

col = pl.col


def read_effects(data: Dataset, sumstats: TableSource | None, *needed: str) -> pl.DataFrame:
    """A row per variant of `data` that has a `beta` and the `needed` statistics, in genome order.

    Columns: `column` (its place in `data`), `variant`, `chrom`, `pos`, `counts_ref` (whether the source
    counted REF), `beta` (for ALT), `standard_error`, `neg_log_10_p_value`, `n`, the GWAS's `model`,
    and an empty `status` for the reason to drop a variant.
    """
    if sumstats is None and data.is_store:
        raise InputError(
            data.name,
            f"is a store, which holds no effects. Pass --sumstats with the output of {_harmonize(data)}.",
        )
    path = sumstats or (data.folder / "variants.tsv" if data.folder else data.name)
    table = _read_harmonized(sumstats, data) if sumstats else _completed(data.variants)
    # A p-value of 0 has an infinite logarithm.
    usable = pl.all_horizontal(col("beta").is_finite(), *(col(name).is_not_nan() for name in needed))
    if table.filter(usable).is_empty():
        lacking = [name for name in ["beta", *needed] if not table[name].count()] or needed
        cure = "" if sumstats else f" Pass --sumstats with the output of {_harmonize(data)}."
        raise InputError(path, f"gives no {' or '.join(lacking)}, which this method needs.{cure}")
    ours = data.variants.select("variant").with_row_index("column")
    shared = ours.join(table, on="variant", maintain_order="left")
    if len(shared) < LEAST_OVERLAP * min(len(ours), len(table)):
        raise InputError(
            path,
            f"shares only {len(shared):,} of its {len(table):,} variants ({examples(table['variant'])}) "
            f"with the {len(ours):,} of {data.name} ({examples(ours['variant'])}). Their build or allele "
            f"order may differ: match them with {_harmonize(data)}.",
        )
    effects = shared.filter(usable)
    if effects.is_empty():
        raise InputError(path, f"gives an effect for no variant of {data.name}.")
    log.info("%s of the %s variants have effects in %s.", f"{len(effects):,}", f"{len(ours):,}", path)
    parts = col("variant").str.splitn(":", 4).struct
    return effects.select(
        col("column").cast(pl.Int64),
        "variant",
        *_NUMBERS,
        "model",
        chrom=parts[0],
        pos=parts[1].cast(pl.Int64),
        counts_ref=col("scored_allele").eq_missing(parts[2]),
        status=pl.lit(None, pl.String),
    )


def given_effects(data: Dataset, sumstats: TableSource | None) -> pl.DataFrame | None:
    """`column`, `variant` and the statistics, as from `read_effects`; or None if there is no `beta`."""
    table = _read_harmonized(sumstats, data) if sumstats else _completed(data.variants)
    ours = data.variants.select("variant").with_row_index("column")
    effects = ours.join(table.select("variant", *_NUMBERS), on="variant", maintain_order="left")
    return effects if effects["beta"].is_finite().any() else None


def share_held(data: Dataset, sumstats: TableSource | None) -> float:
    """The share of a published score's variance that lies in the variants of `data`.

    A table of `sumstats` has no frequencies, so there each variant counts by its squared weight.
    """
    if sumstats is None:
        return float(data.manifest.get("score_coverage", 1))
    squares = read_long_table(sumstats, ["variant"], ["beta"]).filter(col("beta").is_finite())
    held = col("variant").is_in(data.variants["variant"].implode())
    share = squares.select(((col("beta") ** 2 * held).sum() / (col("beta") ** 2).sum()).fill_nan(1)).item()
    # `harmonize` keeps the weights that it matched, and only counts the others.
    if (
        isinstance(sumstats, Path)
        and kinds.HARMONIZED(sumstats)
        and (path := beside(sumstats, "outcomes")).is_file()
    ):
        status = read_tsv(path, {"status": pl.String})["status"]
        share *= (status == "kept").mean() or 1
    return round(float(share), 6)


def _harmonize(data: Dataset) -> str:
    return f"`genoprep harmonize --sumstats FILE --cohort {data.folder or 'GENOTYPES'} -o harmonized.tsv`"


def _completed(table: pl.DataFrame) -> pl.DataFrame:
    return table.with_columns(pl.lit(None, kind).alias(c) for c, kind in _OPTIONAL.items() if c not in table)


def has_effects(path: TableSource) -> bool:
    return len(columns_among(path, "variant", "beta")) == 2


def check_harmonized(path: TableSource, data: Dataset) -> None:
    if not has_effects(path):
        raise InputError(
            path,
            "is not a table from `genoprep harmonize`, `gwas` or `clump`: it has no columns "
            f"`variant` and `beta`. Match its alleles to the genotypes with {_harmonize(data)}.",
        )


def _read_harmonized(path: TableSource, data: Dataset) -> pl.DataFrame:
    check_harmonized(path, data)
    texts, numbers = (sorted(columns_among(path, *names)) for names in (["variant", *_TEXTS], _NUMBERS))
    table = _completed(read_long_table(path, texts, numbers)).filter(col("variant").is_not_null())
    alt = col("variant").str.splitn(":", 4).struct[3]
    if len(other := table.filter(col("effect_allele").is_not_null() & col("effect_allele").ne_missing(alt))):
        raise InputError(
            path,
            f"has effects that are not for the ALT of CHROM:POS:REF:ALT ({examples(other['variant'])}). "
            f"Match its alleles to the genotypes with {_harmonize(data)}.",
        )
    if len(repeated := table.filter(col("variant").is_duplicated())):
        shown = examples(repeated["variant"].unique(maintain_order=True))
        raise InputError(path, f"lists variants more than once ({shown}). Keep one row of each.")
    return table
