"""Finding summary statistics in cohorts, with the checks that must follow each search."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from ..base.errors import UserError
from ..base.loci import genome_order
from ..effects import Effects, to_ssf
from ..genotypes.cohort import Cohort
from ..genotypes.extract import ScratchDosages
from . import Ambiguous, check_match, find_listed, find_with_dosages
from .effect_allele import check_effect_allele
from .harmonization import adopt_orientation, as_wanted, drop_where, report_outcomes, start_outcomes


@dataclass(frozen=True)
class Match:
    """Wanted `variants`, each with its `row` among a cohort's `records` and their stored `dosages`."""

    cohort: Cohort
    variants: pl.DataFrame
    records: pl.DataFrame
    dosages: ScratchDosages


@dataclass(frozen=True)
class Matcher:
    ambiguous: Ambiguous
    allow_absent_chromosomes: bool
    scratch: Path | None = None  # for the dosages; without it, a match has none

    def find(self, wanted: pl.DataFrame, cohort: Cohort, source: object, *, effects: bool = False) -> Match:
        """Stop if the variants of `source` cannot be meant for this cohort."""
        if self.scratch:
            matched, found = find_with_dosages(
                wanted, cohort, self.scratch, ambiguous=self.ambiguous, effects=effects
            )
            records, dosages = found.variants, found.dosages
        else:
            matched, records = find_listed(wanted, cohort, ambiguous=self.ambiguous, effects=effects)
            dosages = ScratchDosages(len(cohort.samples), Path())  # stays empty
        check_match(matched, cohort, source, allow_absent_chromosomes=self.allow_absent_chromosomes)
        return Match(cohort, matched, records, dosages)

    def orient(self, sumstats: Effects, cohort: Cohort) -> Match:
        """Summary statistics under the cohort's names, with effects for its ALT."""
        match = self.find(sumstats.variants, cohort, sumstats.path, effects=True)
        check_effect_allele(sumstats, match.variants, match.records, cohort)
        return replace(match, variants=adopt_orientation(match.variants, match.records))

    def harmonize(self, sumstats: Effects, cohorts: Sequence[Cohort]) -> tuple[pl.DataFrame, pl.DataFrame]:
        """The rows that all cohorts have, as GWAS-SSF in the terms of the first; and every row's outcome."""
        first, *others = cohorts
        variants = start_outcomes(self.orient(sumstats, first).variants, sumstats, first.name)
        for cohort in others:
            match = self.find(as_wanted(variants), cohort, first.name)
            variants = drop_where(variants, match.variants["status"], cohort.name)
        outcomes = report_outcomes(variants, sumstats)
        shared = variants.filter(pl.col("status").is_null()).sort(genome_order("ref", "alt"))
        if shared.is_empty():
            raise UserError("No variant is left, for the reasons counted above.")
        return to_ssf(shared, lambda: first.human), outcomes
