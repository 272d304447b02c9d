"""How much of what a patch set should hold is there."""

import logging
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from .cohort import Cohort
from .common.errors import UserError, examples
from .defaults import MIN_COVERAGE
from .matching import explain_low_match
from .quality import DUPLICATE
from .sites import Sites
from .variants import IDENTITY

if TYPE_CHECKING:
    from .chain import Chain

log = logging.getLogger(__name__)

_STRAY = 0.02  # REF differs between builds at fewer sites than this

col = pl.col


def assume_reference(variants: pl.DataFrame, cohort: Cohort) -> pl.DataFrame:
    """`fill` the sites that the cohort does not list with two reference alleles.

    That is REF, unless a FASTA shows it to be ALT. An absent chromosome says nothing about its sites.
    """
    absent = (col("status") == "absent") & col("alt").is_not_null() & col("chrom").is_in(cohort.chromosomes)
    if cohort.chain:
        absent = absent & _could_arrive(variants, cohort, cohort.chain)
    alt_is_reference = pl.lit(False)
    if cohort.reference:
        alt_is_reference = pl.lit(cohort.reference.normalize(variants.select(IDENTITY))["swapped"])
    elif (swapped := variants.filter(col("status").is_null())["swap"]).sum() > max(1, _STRAY * len(swapped)):
        raise UserError(
            f"{swapped.sum():,} of the {len(swapped):,} variants found in {cohort.name} have REF and ALT the "
            "other way round, so REF may not be the reference at absent sites either. Add --fasta."
        )
    fill = pl.when(absent).then(2 * alt_is_reference.cast(pl.Int64))
    return variants.with_columns(
        fill=fill,
        af=pl.coalesce(fill / 2, "af"),
        coverage=pl.when(absent).then(1.0).otherwise("coverage"),
        match=pl.when(absent).then(pl.lit("assumed_reference")).otherwise("match"),
        status=pl.when(absent).then(None).otherwise("status"),
    )


def _could_arrive(variants: pl.DataFrame, cohort: Cohort, chain: "Chain") -> pl.Expr:
    """Whether a record of each variant, had the file held one, would have been lifted to its place."""
    sources = chain.sources(Sites.at(variants)).intervals
    places = [
        (chrom, pos)
        for chrom, ends in sources.items()
        for a, b in zip(*ends, strict=True)
        for pos in range(a, b + 1)
    ]
    probes = pl.DataFrame(places, {"chrom": pl.String, "pos": pl.Int64}, orient="row")

    def arrives(alt: str) -> pl.Expr:
        lifted = chain.lift(probes.with_columns(ref=pl.lit("A"), alt=pl.lit(alt)))
        landed = lifted.filter(col("problem").is_null()).select(pl.struct("chrom", "pos")).to_series()
        return pl.struct("chrom", "pos").is_in(landed.implode())

    is_snp = col("ref").str.len_bytes() == col("alt").str.len_bytes()
    return pl.when(is_snp | (cohort.reference is not None)).then(arrives("C")).otherwise(arrives("AC"))


def check_coverage(
    asked: pl.DataFrame, matched: pl.DataFrame, cohort: Cohort, source: object, *, floor: float
) -> None:
    """Stop, naming the cause, if less than `floor` of the dosages that were `asked` for are there."""
    coverage = asked.filter(col("status").ne_missing(DUPLICATE)).select(col("coverage").mean()).item()
    if round(coverage, 9) < floor:
        raise UserError(
            f"Coverage is {coverage:.1%}, below {floor:.0%}. {explain_low_match(matched, cohort, source)} "
            "To go on with what there is, lower --min-coverage."
        )


def report_coverage(output: object, variants: pl.DataFrame, by_person: np.ndarray, ids: list[str]) -> None:
    by_patch = variants.group_by("patch", maintain_order=True).agg(col("coverage").mean())
    sizes = f"{len(ids):,} people × {len(variants):,} variants in {len(by_patch):,} patches"
    log.info("%s: %s, coverage %.1f%%.", output, sizes, 100 * by_person.mean())
    thin = {
        "patches": by_patch.filter(col("coverage") < MIN_COVERAGE)["patch"].to_list(),
        "samples": [ids[i] for i in np.flatnonzero(by_person < MIN_COVERAGE)],
    }
    for what, names in thin.items():
        if names:
            count = f"{len(names):,} {what} have coverage below {MIN_COVERAGE:.0%}"
            log.warning("%s (%s): see %s.tsv.", count, examples(names), what)
