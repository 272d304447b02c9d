"""Frequency, imputation quality, duplicate records, and the filter on them."""

import logging
import zlib
from collections.abc import Callable, Mapping

import numpy as np
import polars as pl

from ..genome.sites import shares_site
from ..genome.tables import IS_USABLE, first_true, set_rows
from ..genome.variants import IDENTITY, IS_INDEL, NO_ALLELE, trim_alleles
from .counts import count_calls
from .dosages import UNIT

log = logging.getLogger(__name__)

DUPLICATE, UNPLACED = "duplicate", "unplaced"
FAILED_FILTER, REFERENCE_BLOCK = "failed_filter", "reference_block"


def with_statistics(variants: pl.DataFrame, sums: np.ndarray, n_people: int) -> pl.DataFrame:
    """Add `af`, `missing`, `hard_calls`, `info_source` and the `COUNTS`, and estimate a missing `info`.

    The estimate is MaCH's r²: the variance of the dosages over that expected of known genotypes, which is
    twice as large for a haploid person counted 0 to 2.
    """
    called, total, squares, fractional = sums.T
    with np.errstate(divide="ignore", invalid="ignore"):
        mean = total / (UNIT * called)
        variance = squares / (UNIT**2 * called) - mean**2
        expected = mean * (1 - mean / 2) * (1 + np.nan_to_num(variants["haploid"].to_numpy()))
        estimate = pl.Series(np.clip(variance / expected, 0, 1).round(6))
    af = pl.Series(mean / 2, nan_to_null=True)
    hard_calls = pl.Series(fractional == 0)
    stated = {"file": pl.col("info").is_not_null(), "typed": "typed", "hard_calls": hard_calls}
    source = first_true(stated).fill_null("estimated")
    # A store knows the frequency from before its dosages were rounded.
    exact = ["exact_af"] if "exact_af" in variants.columns else []
    return variants.with_columns(
        *count_calls(sums, n_people),
        af=pl.coalesce(*exact, af).round(10),
        missing=pl.lit(pl.Series(1 - called / n_people)).round(10),
        hard_calls=hard_calls,
        info=pl.when(source == "estimated").then(estimate).otherwise("info"),
        info_source=source,
    ).drop(exact)


def mark_shared_sites(
    variants: pl.DataFrame, dosages: Callable[[int], np.ndarray] | None = None
) -> pl.DataFrame:
    """Flag multi-allelic sites that come as split rows and, given each row's `dosages`, duplicate records.

    Of the records of one variant the typed one stays, else that with the higher INFO, else that with fewer
    missing calls. Their content settles what is left, so the order of the rows never does.
    """
    if not (is_shared := shares_site(variants)).any():
        return variants
    shared = trim_alleles(variants.with_row_index("row").filter(is_shared).filter(IS_USABLE))
    split = shared.filter(pl.col("alt") != NO_ALLELE).with_columns(is_indel=IS_INDEL)
    split = split.filter(pl.col("alt").n_unique().over("chrom", "pos", "ref", "is_indel") > 1)
    variants = set_rows(variants, split["row"], multiallelic=True)
    repeated = shared.filter(pl.len().over(IDENTITY) > 1)
    if dosages is None or repeated.is_empty():
        return variants
    content = [zlib.crc32(dosages(row).tobytes()) for row in repeated["row"]]
    ranked = repeated.with_columns(pl.col("info").fill_nan(None), content=pl.Series(content)).sort(
        ["typed", "info", "missing", "content", "id"],
        descending=[True, True, False, False, False],
        nulls_last=True,
    )
    return set_rows(
        variants, ranked.filter(~pl.struct(IDENTITY).is_first_distinct())["row"], problem=DUPLICATE
    )


def qc_reason(*, maf: float, info: float) -> pl.Expr:
    """Why a variant fails, or null if its MAF is above `maf` and its INFO, if it has one, above `info`."""
    minor = pl.min_horizontal("af", 1 - pl.col("af")).round(10)
    low_info = pl.col("info").is_nan() | (pl.col("info") <= info)
    reasons = {"no_calls": pl.col("af").is_null(), "low_maf": minor <= maf, "low_info": low_info}
    return pl.coalesce("problem", first_true(reasons))


def report_info_sources(counts: Mapping[str, int], name: str) -> None:
    if estimated := counts.get("estimated"):
        count = f"{estimated:,}"
        log.info("%s: INFO estimated from the dosages for %s variants that have none.", name, count)
    if unchecked := counts.get("hard_calls"):
        log.info("%s: INFO not checked for %s variants with hard calls only.", name, f"{unchecked:,}")
