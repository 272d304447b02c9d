"""The variants that a user asks for: a list, summary statistics or a scoring file."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import polars as pl

from ..base.errors import InputError
from ..base.sources import TableLike, as_source
from ..effects import NO_STATISTICS, Effects, load_effects, within_p
from ..effects.terms import as_terms, variance_shares
from ..genome.outcomes import ABOVE_P, KEPT, report
from ..genome.sites import Sites
from ..genome.variants import IDENTITY
from ..genotypes.cohort import Cohort
from ..genotypes.readers.base import Block
from ..matching import AMBIGUOUS, check_match, check_reference_known, find_listed
from ..matching.alleles import Ambiguous
from ..matching.effect_allele import check_effect_allele
from ..matching.harmonization import as_candidates
from ..matching.lookup import locate, sites_of
from ..matching.positions import on_build_of
from .selection import Selection

col = pl.col


@dataclass(frozen=True)
class Request:
    source: object
    variants: pl.DataFrame  # with `entry`, the variant as the file gives it; of a score, also `share`
    effects: Effects | None = None  # if `alt` is an effect allele, and the cohort is to name the variant
    gwas_people: pl.DataFrame | None = None


def read_request(
    table: TableLike, cohort: Cohort, *, p: float | None = None, columns: Mapping[str, str] | None = None
) -> Request:
    """The file's variants. Those with p-values above `p` get a status if it is a list, and else no row."""
    path = as_source(table, "variants")
    load = partial(load_effects, path, max_p=p, whole_lists=True)
    effects = as_candidates(on_build_of(cohort, load, columns), [cohort], max_p=p)
    if effects.layout.has_weights:
        shares = variance_shares(as_terms(effects.variants))
        effects = replace(effects, variants=effects.variants.with_columns(shares))
    entries = [pl.concat_str(IDENTITY, separator=":"), col("id"), pl.format("{}:{}", "chrom", "pos")]
    half_named = (col("ref").is_null() != col("alt").is_null()) & col("status").is_null()
    if not effects.layout.is_list or effects.variants.select(half_named.any()).item():
        return Request(
            path, effects.variants.with_columns(entry=pl.coalesce(entries)), effects, effects.gwas_people
        )
    is_name = col("id").str.contains(r"[:_-]\d") & (not effects.layout.has("chromosome"))
    variants = effects.variants.with_columns(entry=pl.coalesce(pl.when(is_name).then("id"), *entries))
    if p is not None:
        if variants.filter(within_p(p)).is_empty():
            raise InputError(path, f"has no variant with p ≤ {p:g}. Choose a larger --p.")
        variants = variants.with_columns(
            status=pl.coalesce("status", pl.when(~within_p(p)).then(pl.lit(ABOVE_P)))
        )
    return Request(path, variants.with_columns(ref_is_stated=False), gwas_people=effects.gwas_people)


def select_sites(
    cohort: Cohort, sumstats: TableLike, *, p: float | None, columns: Mapping[str, str] | None
) -> Selection:
    """All records that matching these summary statistics would look at."""
    candidates = as_candidates(
        load_effects(as_source(sumstats, "sumstats"), max_p=p, columns=columns), [cohort], max_p=p
    )
    return Selection(sites_of(locate(candidates.variants, cohort), cohort))


def select_variants(
    cohort: Cohort,
    variants: TableLike | None,
    scratch: Path,
    *,
    ambiguous: Ambiguous = "letters",
    columns: Mapping[str, str] | None = NO_STATISTICS,
) -> Selection:
    """The cohort's variants that a list names, in any allele order or strand.

    The defaults suit a caller that turns no allele, and so needs neither effects nor a sure orientation.
    """
    if variants is None:
        return Selection()
    request = read_request(variants, cohort, columns=columns)
    inferred: list[Block] = []
    matched, found = find_listed(
        request.variants,
        cohort,
        ambiguous=ambiguous,
        effects=bool(request.effects),
        keep=inferred.append,
        scratch=scratch,
    )
    check_reference_known(matched, cohort, variants)
    if request.effects:
        check_effect_allele(request.effects, matched, found, cohort)
    # A repeated entry has a status, but a match too. An ambiguous one has a row, but no match.
    record = pl.when(col("match").is_not_null()).then(found["variant"].gather(matched["row"]))
    matches = matched.select("entry", "status", "swap", record=record)
    unsettled = col("status").is_in(AMBIGUOUS) & col("row").is_not_null()
    matched = matched.with_columns(status=pl.when(~unsettled).then("status"))
    outcomes = matched.select(variant="entry", id="id", status=col("status").fill_null(KEPT))
    report(outcomes, str(variants))
    check_match(matched, cohort, variants, allow_absent_chromosomes=True)
    chosen = found[matched.filter(col("status").is_null())["row"]]
    inferred = [
        block.filter(block.variants["variant"].is_in(chosen["variant"].implode())) for block in inferred
    ]
    names = frozenset(chosen["variant"]).difference(*(block.variants["variant"] for block in inferred))
    return Selection(Sites.at(chosen), names, outcomes.filter(col("status") != KEPT), inferred, matches)
