"""Summary statistics put in a cohort's terms, and followed through further cohorts."""

import logging
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from typing import TypeVar

import polars as pl

from ..base.errors import InputError, UserError
from ..base.sources import TableLike
from ..effects import Effects, load_effects
from ..genome.outcomes import ABOVE_P, KEPT, count_outcomes, report
from ..genome.variants import HUMAN_CODES, IDENTITY, other_af
from ..genotypes.cohort import Cohort
from ..genotypes.files import GenotypesLike
from .diagnosis import NOT_FOUND, check_builds

log = logging.getLogger(__name__)

col = pl.col
T = TypeVar("T")


def open_inputs(
    path: TableLike,
    genotypes: Sequence[GenotypesLike],
    *,
    max_p: float | None,
    columns: Mapping[str, str] | None,
) -> tuple[Effects, list[Cohort]]:
    """The summary statistics within `max_p`, ready for matching, and the cohorts."""
    sumstats, cohorts = open_beside(partial(load_effects, path, max_p=max_p, columns=columns), genotypes)
    return as_candidates(sumstats, cohorts, max_p=max_p), cohorts


def open_beside(read: Callable[[], T], genotypes: Sequence[GenotypesLike]) -> tuple[T, list[Cohort]]:
    """`read` while the cohorts are opened."""
    if not genotypes:
        raise UserError("No cohort was given.")
    with ThreadPoolExecutor(1) as beside:
        result = beside.submit(read)
        cohorts = [Cohort(files) for files in genotypes]
    return result.result(), cohorts


def as_candidates(sumstats: Effects, cohorts: Sequence[Cohort], *, max_p: float | None) -> Effects:
    """Summary statistics ready for matching, if they can be on the cohorts' build."""
    for cohort in cohorts:
        check_builds(sumstats.path, sumstats.layout.build, cohort)
        check_builds(cohorts[0].name, cohorts[0].build, cohort)
    return for_matching(sumstats, cohorts[0], max_p=max_p)


def for_matching(sumstats: Effects, cohort: Cohort, *, max_p: float | None = None) -> Effects:
    """`as_candidates`, whatever the builds."""
    path, variants = sumstats.path, sumstats.variants
    if max_p is not None:
        untested = pl.when(col("neg_log_10_p_value").is_null()).then(pl.lit("no_p_value"))
        variants = variants.with_columns(status=pl.coalesce("status", untested))
    if max_p is not None and variants["status"].null_count() == 0:
        raise InputError(path, f"has no usable variant with p ≤ {max_p:g}. Choose a larger --p.")
    # A few candidates show too little of the file's strand, so some other rows are matched as evidence.
    others = sumstats.some_above_p.with_columns(status=pl.lit(ABOVE_P), evidence_only=True)
    variants = pl.concat([variants.with_columns(evidence_only=False), others], rechunk=False)
    if variants["chrom"].is_in(list(HUMAN_CODES)).any() and cohort.human:
        variants = sumstats.as_human(variants)
    # Ensembl, whose positions harmonised scoring files carry, places an indel one base after VCF does.
    variants = variants.with_columns(
        may_lag=sumstats.layout.from_catalog,
        scored=sumstats.layout.has_weights,
        ref_is_stated=col("effect_is_ref").is_not_null(),
        effect_is_ref=col("effect_is_ref").fill_null(False),
    )
    return replace(sumstats, variants=variants, n_above_p=sumstats.n_above_p - len(others))


def adopt_orientation(matched: pl.DataFrame, records: pl.DataFrame) -> pl.DataFrame:
    """Give matched summary statistics the name and alleles of their record, with effects for its ALT.

    This is the one place where a swap changes the statistics. What the file said stays in `given`.
    """
    own = records.select("variant", *IDENTITY, "id").select(pl.all().gather(matched["row"]))
    given = pl.concat_str(IDENTITY, separator=":", ignore_nulls=True)
    return matched.with_columns(
        *(pl.coalesce(own[name], name).alias(name) for name in IDENTITY),
        given=pl.when(given != "").then(given),
        variant=own["variant"],
        id=pl.coalesce("id", own["id"]),
        beta=pl.when("swap").then(0 - col("beta")).otherwise("beta"),
        af=other_af("swap"),
    )


def as_wanted(variants: pl.DataFrame) -> pl.DataFrame:
    """Harmonized variants, to look for in a further cohort."""
    evidence_only = col("evidence_only") & col("variant").is_not_null()
    # What the first cohort lacks must not count against this one.
    status = col("status").replace(dict.fromkeys(NOT_FOUND, "lost_earlier"))
    return variants.select(*IDENTITY, "id", "af", status, evidence_only=evidence_only)


def drop_where(variants: pl.DataFrame, reason: pl.Series | pl.Expr, where: str) -> pl.DataFrame:
    """Give `reason` to the variants that have none yet, and note `where` it arose."""
    fails = col("status").is_null() & reason.is_not_null()
    return variants.with_columns(
        status=pl.coalesce("status", reason),
        dropped_in=pl.when(fails).then(pl.lit(where)).otherwise("dropped_in"),
    )


def start_outcomes(matched: pl.DataFrame, sumstats: Effects, cohort: str) -> pl.DataFrame:
    """Note whether each reason so far lies in the summary statistics or in their first cohort."""
    unusable = sumstats.variants["status"].is_not_null()
    where = pl.when(unusable).then(pl.lit("sumstats")).when(col("status").is_not_null()).then(pl.lit(cohort))
    return matched.with_columns(dropped_in=where)


def report_outcomes(variants: pl.DataFrame, sumstats: Effects) -> pl.DataFrame:
    """Log the counts, and return the table of outcomes. Rows above the p-value threshold are only counted."""
    several = variants["dropped_in"].drop_nulls().replace("sumstats", None).drop_nulls().n_unique() > 1
    placed = pl.when(col("dropped_in") != "sumstats", several).then(
        pl.format("{} ({})", "status", "dropped_in")
    )
    counts = count_outcomes(variants.select(pl.coalesce(placed, "status")).to_series())
    report(counts + Counter({ABOVE_P: sumstats.n_above_p}), str(sumstats.path))
    if ways := count_outcomes(variants["match"].drop_nulls()):
        log.info("Matched as: %s.", ", ".join(f"{how} {count:,}" for how, count in ways.most_common()))
    return variants.filter(~col("evidence_only")).select(
        "line", "id", "given", "variant", "match", col("status").fill_null(KEPT), "dropped_in"
    )
