"""The lead variants that pass QC in every cohort, as a patch set per cohort and threshold."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from ..base.errors import UserError
from ..base.people.gwas_people import with_gwas_people
from ..base.tables.text import write_tsv
from ..effects import Effects, within_p
from ..genome.outcomes import KEPT, count_outcomes
from ..genotypes.cohort import Cohort
from ..genotypes.quality import report_info_sources
from ..matching import AMBIGUOUS, flag_frequencies
from ..matching.harmonization import as_wanted, drop_where, report_outcomes, start_outcomes
from ..matching.matcher import Match, Matcher
from .filters import Criteria, VariantFilter
from .leads import Clumping, clump_in_panel, lead_table
from .patches import PatchSet, assign_patches, with_records

log = logging.getLogger(__name__)

col = pl.col


class NoLeadsError(UserError):
    """No variant within the thresholds can lead a clump."""


@dataclass(frozen=True)
class Leads:
    sumstats: Effects
    variants: pl.DataFrame  # a row for each of theirs; the leads have no `status`
    matches: list[Match]  # of those rows, in each cohort
    panel: Cohort

    @property
    def n_above_p(self) -> int:
        return self.sumstats.n_above_p + int(self.variants["evidence_only"].sum())

    def write(
        self,
        folder: Path,
        output: Path,
        names: Sequence[str],
        *,
        thresholds: Sequence[float],
        window_bp: int,
        build: str | None,
        parameters: Mapping[str, Any],
    ) -> list[Path]:
        """Fill `folder`, which is to become `output`. Returns where the patch sets will be."""
        sumstats, variants = self.sumstats, self.variants
        write_tsv(report_outcomes(variants, sumstats), folder / "outcomes.tsv")
        write_tsv(with_gwas_people(lead_table(variants), sumstats.gwas_people), folder / "clumps.tsv")
        inputs = {"sumstats": sumstats.path, "ld": self.panel.provenance()}
        named = dict(zip(names, self.matches, strict=True))
        written = []
        for threshold, chosen in _leads_within(variants, thresholds).items():
            for name, match in named.items():
                place = Path(name, f"p{_scientific(threshold)}")
                table = assign_patches(_in_cohort(variants, match).filter(chosen), window_bp)
                outcomes = table.select("variant", status=pl.lit(KEPT))
                (folder / place).mkdir(parents=True)
                PatchSet(
                    match.cohort, table, match.dosages, [outcomes], window_bp, build, sumstats.gwas_people
                ).write(
                    folder / place,
                    output / place,
                    parameters={**parameters, "p": threshold},
                    inputs=inputs | {"genotypes": match.cohort.provenance()},
                )
                written.append(output / place)
        return written


def select_leads(
    sumstats: Effects,
    cohorts: Sequence[Cohort],
    panel: Cohort | None,
    matcher: Matcher,
    clumping: Clumping,
    *,
    criteria: Criteria,
    ignore_frequencies: bool,
) -> Leads:
    """The first cohort names the variants, and the others are matched to its alleles and frequencies."""
    first, name = matcher.orient(sumstats, cohorts[0]), cohorts[0].name
    variants = start_outcomes(first.variants, sumstats, name)
    first = replace(first, variants=with_records(variants.with_columns(swap=False), first.records))
    wanted = as_wanted(first.variants)
    others = [matcher.find(wanted, cohort, name) for cohort in cohorts[1:]]
    for match in (first, *others):
        variants = drop_where(variants, _qc_status(match, criteria), match.cohort.name)
    for match in others:
        own = (
            _in_cohort(variants, match).with_columns(expected_af=wanted["af"]).filter(col("status").is_null())
        )
        flag_frequencies(own, match.cohort, name, stop=not ignore_frequencies)
    if not variants["status"].null_count():
        report_outcomes(variants, sumstats)
        raise NoLeadsError("No variant is left to clump, for the reasons counted above.")

    ld = matcher.find(wanted, panel, name) if panel else first
    # LD does not depend on which allele is counted, so the panel may hold an ambiguous variant.
    rows = ld.variants.select(
        pl.when(col("status").is_null() | col("status").is_in(AMBIGUOUS)).then("row")
    ).to_series()
    return Leads(sumstats, clump_in_panel(variants, rows, ld, clumping), [first, *others], ld.cohort)


def _in_cohort(variants: pl.DataFrame, match: Match) -> pl.DataFrame:
    return with_records(variants.with_columns(match.variants.select("row", "swap")), match.records)


def _qc_status(match: Match, criteria: Criteria) -> pl.Series:
    """Why each variant is of no use in this cohort: it has no match, or fails QC."""
    records = match.records.select(pl.all().gather(match.variants["row"]))
    report_info_sources(count_outcomes(records["info_source"]), match.cohort.name)
    return match.variants["status"].fill_null(VariantFilter(match.cohort, criteria).status(records))


def _leads_within(variants: pl.DataFrame, thresholds: Sequence[float]) -> dict[float, pl.Series]:
    """The leads within each threshold. Clumping goes from the best p-value down, so one serves them all."""
    sets = {p: variants.select(col("status").is_null() & within_p(p)).to_series() for p in thresholds}
    if empty := [_scientific(p) for p, chosen in sets.items() if not chosen.any()]:
        log.warning("No lead variant has p ≤ %s, so there is no patch set for that.", " or ".join(empty))
    return {p: chosen for p, chosen in sets.items() if chosen.any()}


def _scientific(p: float) -> str:
    return np.format_float_scientific(p, trim="-", exp_digits=1).removesuffix("e+0")
