"""Why a row is of no use."""

from collections.abc import Iterator

import polars as pl

from ..genome.outcomes import KEPT
from .cells import ALLELE, not_bases
from .fields import DOSAGE_WEIGHTS, MODELS, SCORE_TERMS, TESTS
from .layout import Layout
from .terms import BY_COPIES, OTHER_TEST, OTHER_TRAIT, follows, is_marked

_ADDITIVE_TEST = r"(?i)^ADD(ITIVE)?(-[A-Z]+)*$"
_JOINT_TEST = r"(?i)-(INT|SKAT|ACAT|BURDEN)"  # of REGENIE's interactions and sets
_NO_CHROMOSOME = r"^(0|-\d+|\d*[.,]\d+)$"
_LAST_POSITION = 2**32

Faults = Iterator[tuple[str, pl.Expr]]  # a reason, and where it holds

col = pl.col


def reason_to_leave_out(layout: Layout, rows: pl.DataFrame) -> pl.Expr:
    """The first reason that holds, or null. The `status` that `qc` wrote comes before all."""
    earlier = col("status").str.to_lowercase().replace(KEPT, None) if layout.has("status") else col("status")
    faults = [*_other_models(layout), *_bad_variants(layout, rows), *_bad_values(layout)]
    return pl.coalesce(earlier, *(pl.when(fault).then(pl.lit(reason)) for reason, fault in faults))


def _other_models(layout: Layout) -> Faults:
    has = layout.columns.keys()
    if layout.study:
        yield OTHER_TRAIT, col("study") != layout.study
    for field, reason in SCORE_TERMS.items():
        if field in has:
            yield reason, is_marked(field)
    if layout.has_other_models:
        yield from _contradictions(layout) if layout.any_model else _not_additive(layout)
    if "test" in has:
        yield OTHER_TEST, ~is_additive(col("test"))


def _not_additive(layout: Layout) -> Faults:
    for model in MODELS:
        yield f"{model}_term", follows(layout, model)
    none, one, two = col(DOSAGE_WEIGHTS[0]).fill_null(0), *map(col, DOSAGE_WEIGHTS[1:])
    weight = col("beta").fill_null(one - none)
    for step in (one - none, (two - none) / 2):
        yield "dosage_weights", (step - weight).abs() > 1e-3 * step.abs() + 1e-9


def _contradictions(layout: Layout) -> Faults:
    _, one, two = map(col, DOSAGE_WEIGHTS)
    yield "bad_effect", pl.all_horizontal(follows(layout, model) for model in MODELS)
    yield "bad_effect", (one.is_null() != two.is_null()) | pl.any_horizontal(col(BY_COPIES).is_nan())


def is_additive(test: pl.Expr) -> pl.Expr:
    return test.str.contains(_ADDITIVE_TEST) & ~test.str.contains(_JOINT_TEST)


def _bad_variants(layout: Layout, rows: pl.DataFrame) -> Faults:
    """Patterns are tried on the few distinct values only."""
    chrom, pos, alleles = col("chrom"), col("pos"), col("ref", "alt")
    odd = pl.concat([rows[name].gather(not_bases(rows[name])) for name in ("ref", "alt")]).unique()
    if several := odd.filter(odd.str.contains(",", literal=True)).to_list():
        yield "several_alleles", pl.any_horizontal(alleles.is_in(several))
    # A list has its alleles from genotypes, which may call them anything.
    if not layout.is_list and (unknown := odd.filter(~odd.str.contains(ALLELE)).to_list()):
        yield "bad_allele", pl.any_horizontal(alleles.is_in(unknown))
    names = rows["chrom"].unique()
    if unplaced := names.filter(names.str.contains(_NO_CHROMOSOME)).to_list():
        yield "bad_chromosome", chrom.is_in(unplaced)
    yield "bad_position", ~pos.is_between(1, _LAST_POSITION) | (pos != pos.floor())
    yield "no_position", col("id").is_null() & (chrom.is_null() | pos.is_null())
    yield "same_alleles", col("ref") == col("alt")


def _bad_values(layout: Layout) -> Faults:
    beta, log_p = col("beta"), col("neg_log_10_p_value")
    by_copies = layout.any_model and layout.has_other_models
    yield "bad_p_value", log_p.is_nan()
    # An odds ratio of 0 or infinity comes from an empty cell of the table: the p-value still holds.
    yield "bad_effect", beta.is_nan()
    if layout.is_score and layout.has("effect_allele"):
        weight = pl.sum_horizontal(BY_COPIES, ignore_nulls=False) if by_copies else beta
        yield "no_weight", ~(col("directed") & weight.is_finite().fill_null(False))
    elif layout.has_tests and not layout.is_list:
        yield "no_p_value", log_p.is_null() & (beta.is_null() | layout.has(*TESTS))
