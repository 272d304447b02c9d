"""Clumping of summary statistics in an LD panel, and the table of lead variants."""

import logging
from dataclasses import dataclass

import polars as pl

from ..base.errors import UserError, examples
from ..base.loci import genome_order
from ..effects import STATISTICS, Effects
from ..genome.variants import variant_name
from ..genotypes.cohort import Cohort
from ..matching import AMBIGUOUS
from ..matching.harmonization import drop_where, start_outcomes
from ..matching.matcher import Match, Matcher
from .clumping import find_clumps
from .ld import is_monomorphic

log = logging.getLogger(__name__)

_FEW_PEOPLE = 50

col = pl.col


@dataclass(frozen=True)
class Clumping:
    r2: float
    kb: float
    keep_absent: bool  # variants that the panel lacks become leads, instead of being dropped


def clump_sumstats(sumstats: Effects, panel: Cohort, matcher: Matcher, clumping: Clumping) -> pl.DataFrame:
    """`clump_in_panel`, for summary statistics that take their names from the panel."""
    match, status = matcher.orient(sumstats, panel), col("status")
    # LD does not depend on which allele is counted, so an ambiguous variant loses only its effect.
    unsettled, absent = status.is_in(AMBIGUOUS), status.is_in(["absent", "alleles_differ"])
    variants = match.variants.with_columns(
        beta=pl.when(unsettled).then(None).otherwise("beta"),
        match=pl.when(unsettled).then(status).otherwise("match"),
        variant=pl.coalesce("variant", pl.when(absent).then(variant_name())),
        status=pl.when(unsettled | (absent & variant_name().is_not_null())).then(None).otherwise(status),
    )
    return clump_in_panel(start_outcomes(variants, sumstats, panel.name), variants["row"], match, clumping)


def clump_in_panel(variants: pl.DataFrame, rows: pl.Series, match: Match, clumping: Clumping) -> pl.DataFrame:
    """Give each variant that has no status its `lead`, and the status `clumped` unless that is itself.

    `rows` are the variants' rows in the panel's `match`, null for those it lacks. `ld` notes leads whose LD
    is unknown.
    """
    panel = match.cohort
    if len(panel.samples) < _FEW_PEOPLE:
        log.warning(
            "%s has only %d people, so its LD is noisy. Use 50 or more.", panel.name, len(panel.samples)
        )
    variants = variants.with_row_index("index")
    usable = variants.with_columns(row=rows).filter(col("status").is_null(), col("row").is_not_null())
    if usable.is_empty():
        raise UserError(f"No variant is left to clump in {panel.name}.")
    own, dosages = usable["row"].to_numpy(), match.dosages.mapped()
    leads = find_clumps(
        usable,
        dosages,
        r2=clumping.r2,
        kb=clumping.kb,
        rows=own,
        male=panel.male,
        build=panel.build,
        threads=panel.threads,
    )
    ld = (
        pl.when(pl.Series(is_monomorphic(dosages)[own]))
        .then(pl.lit("monomorphic"))
        .otherwise(pl.lit("known"))
    )
    clumped = usable.select("index", lead=usable["variant"].gather(leads), ld=ld)
    variants = variants.join(clumped, on="index", how="left", maintain_order="left").drop("index")

    absent = col("status").is_null() & col("lead").is_null()
    if len(lost := variants.filter(absent).sort("neg_log_10_p_value", descending=True)["variant"]):
        fate = (
            "They are kept as leads" if clumping.keep_absent else "They are dropped; --keep-absent keeps them"
        )
        log.warning(
            "%s lacks %s variants, the best being %s. %s.", panel.name, f"{len(lost):,}", examples(lost), fate
        )
    if clumping.keep_absent:
        variants = variants.with_columns(
            lead=pl.when(absent).then("variant").otherwise("lead"),
            ld=pl.when(absent).then(pl.lit("absent")).otherwise("ld"),
        )
    if len(monomorphic := variants.filter(ld="monomorphic")["variant"]):
        count = f"{len(monomorphic):,} variants do not vary in {panel.name}"
        log.warning("%s, so they lead clumps of their own: %s.", count, examples(monomorphic))
    variants = drop_where(variants, pl.when(absent).then(pl.lit("absent")), panel.name)
    is_member = col("lead") != col("variant")
    return variants.with_columns(status=pl.coalesce("status", pl.when(is_member).then(pl.lit("clumped"))))


def lead_table(variants: pl.DataFrame) -> pl.DataFrame:
    """A row per lead variant, best first, with the members of its clump."""
    ranked = variants.sort([-col("neg_log_10_p_value"), *genome_order("variant")])
    members = (
        ranked.filter(col("status") == "clumped")
        .group_by("lead")
        .agg(n_members=pl.len(), members=col("variant").str.join(","))
    )
    statistics = ["neg_log_10_p_value", *(name for name in STATISTICS if name != "neg_log_10_p_value")]
    return (
        ranked.filter(col("status").is_null())
        .join(members, on="lead", how="left", maintain_order="left")
        .select("variant", *statistics, "id", "ld", col("n_members").fill_null(0), "members")
    )
