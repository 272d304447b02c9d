"""The patch set `genome`: the variants that pass QC in every cohort, thinned to a budget."""

import logging
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from ..base.burdens import Burdens
from ..base.loci import genome_order
from ..effects import Effects, within_p
from ..genome.outcomes import KEPT, count_outcomes, report
from ..genome.tables import set_rows
from ..genome.variants import IDENTITY
from ..genotypes.cohort import Cohort
from ..genotypes.extract import ScratchDosages
from ..genotypes.quality import report_info_sources
from ..matching import find_with_dosages, flag_frequencies
from ..matching.harmonization import drop_where
from ..matching.matcher import Match, Matcher
from .candidates import find_candidates
from .defaults import P
from .filters import Criteria
from .patches import PatchSet, assign_patches, with_records
from .survey import Survey
from .thinning import Thinner

log = logging.getLogger(__name__)

GENOME = "genome"
_FEW_SHARED = 0.5

col = pl.col
_IS_KEPT = col("status").is_null()


@dataclass(frozen=True)
class WholeGenome:
    surveys: Sequence[Survey]
    candidates: pl.DataFrame  # as `Candidates` has them; those in the set have no `status`
    variants: list[pl.DataFrame]  # for each cohort, the set's variants `with_records`
    dosages: list[ScratchDosages]
    effect_outcomes: Counter[str]  # what became of the rows of the GWAS
    r2: float | None  # the limit that thinning came to
    gwas_people: pl.DataFrame | None

    def write(
        self,
        folder: Path,
        output: Path,
        names: Sequence[str],
        *,
        window_bp: int,
        build: str | None,
        parameters: Mapping[str, Any],
        burdens: Sequence[Burdens],
        inputs: Mapping[str, Any],
    ) -> list[Path]:
        """Add the sets to `folder`, which is to become `output`. Returns where they will be."""
        for i, (name, survey) in enumerate(zip(names, self.surveys, strict=True)):
            (place := folder / name / GENOME).mkdir(parents=True)
            variants = assign_patches(self.variants[i], window_bp)
            PatchSet(
                survey.cohort,
                variants,
                self.dosages[i],
                self._outcomes(i),
                window_bp,
                build,
                self.gwas_people,
            ).with_burdens(burdens[i] if burdens else None).write(
                place,
                output / name / GENOME,
                parameters={**parameters, "thinned_to_r2": self.r2},
                inputs={**inputs, "genotypes": survey.cohort.provenance()},
            )
        return [output / name / GENOME for name in names]

    def _outcomes(self, i: int) -> Iterator[pl.DataFrame]:
        """A row for each record of a cohort, under its own name. The counts are logged at the end."""
        survey, counts = self.surveys[i], Counter[str]()
        fates = self.candidates.select("status", "dropped_in", "no_effect", record=f"record{i}")
        if i:
            fates = fates.filter(_IS_KEPT | col("dropped_in").is_null())
        if not fates["record"].is_sorted():
            fates = fates.sort("record")
        records = fates["record"].to_numpy()
        for table in survey.tables():
            first, stop = np.searchsorted(records, [table["record"][0], table["record"][-1] + 1])
            own = fates[int(first) : int(stop)].with_columns(col("status").fill_null(KEPT))
            table = table.select("record", "variant", failed="status")
            outcomes = table.join(own, on="record", how="left", maintain_order="left").select(
                "variant",
                status=pl.coalesce("failed", "status", pl.lit("not_shared")),
                dropped_in="dropped_in",
                no_effect=pl.when(col("status") == KEPT).then("no_effect"),
            )
            counts += count_outcomes(outcomes["status"])
            yield outcomes
        report(counts, f"{survey.cohort.name}, for {GENOME}")


def select_genome(
    effects: Effects | None,
    cohorts: Sequence[Cohort],
    matcher: Matcher,
    scratch: Path,
    *,
    budget: int,
    criteria: Criteria,
    ignore_frequencies: bool,
    check: bool,
) -> WholeGenome | None:
    """Survey each cohort, choose, and read the chosen. Returns nothing if no variant is left.

    Without `check`, the files are known to be meant for each other.
    """
    for cohort in cohorts:
        if cuts := [source.reader.max_p for source in cohort.sources if source.reader.max_p]:
            log.warning(
                "%s was cut to p ≤ %g, so the set %s holds no other variant. Give the whole genotypes, or "
                "pass --genome-variants 0.",
                *(cohort.name, min(cuts), GENOME),
            )
    surveys = [
        Survey(cohort, scratch / f"survey{i}", criteria, for_ld=not i) for i, cohort in enumerate(cohorts)
    ]
    for survey in surveys if check else ():
        report_info_sources(survey.info_sources, survey.cohort.name)
    if not all(survey.n_passing for survey in surveys):
        for survey in surveys:
            counts = sum((count_outcomes(table["status"]) for table in survey.tables()), Counter[str]())
            report(counts, survey.cohort.name)
        return None
    found = find_candidates(surveys, effects, matcher, check=check)
    _warn_of_losses(found.table, cohorts)
    table, r2 = _thin(found.table, surveys[0], budget)

    chosen = table.with_row_index("index").filter(_IS_KEPT)
    chosen = chosen.hstack(surveys[0].take(chosen["record0"]).select("variant", "ref", "alt"))
    matches = (
        [_read(survey, chosen[f"record{i}"], scratch) for i, survey in enumerate(surveys)]
        if len(chosen)
        else []
    )
    # Other records may have mended the dosages, so QC is done again.
    for survey, match in zip(surveys, matches, strict=False):
        failed = survey.filter.status(match.records).gather(match.variants["row"])
        chosen = drop_where(chosen, match.variants["status"].fill_null(failed), match.cohort.name)
    if len(lost := chosen.filter(~_IS_KEPT)):
        table = set_rows(table, lost["index"], status=lost["status"], dropped_in=lost["dropped_in"])
    if len(lost) == len(chosen):
        report(table, cohorts[0].name)
        return None

    variants = []
    for i, match in enumerate(matches):
        own = chosen.with_columns(row=match.variants["row"], swap=col(f"swap{i}") ^ match.variants["swap"])
        variants.append(with_records(own, match.records).filter(_IS_KEPT))
    for cohort, own in zip(cohorts[1:], variants[1:], strict=True):
        expected = own.with_columns(expected_af=variants[0]["af"])
        flag_frequencies(expected, cohort, cohorts[0].name, stop=not ignore_frequencies)
    outcomes = found.unused_effects + count_outcomes(table["status"].filter(table["no_effect"].is_null()))
    if effects:
        report(outcomes, f"{effects.path}, for {GENOME}")
    dosages = [match.dosages for match in matches]
    return WholeGenome(
        surveys, table, variants, dosages, outcomes, r2, effects.gwas_people if effects else None
    )


def _thin(candidates: pl.DataFrame, survey: Survey, budget: int) -> tuple[pl.DataFrame, float | None]:
    """Give a status to the candidates beyond the budget. Also returns the limit of r², if there are any."""
    if candidates["status"].null_count() <= budget:
        return candidates, None
    names = candidates.select(col("chrom").unique(), pos=0).sort(genome_order())["chrom"]
    tested = col("beta").is_not_null()
    table = candidates.select(
        "pos",
        "calls",
        "plain",
        tested=tested,
        index=pl.int_range(pl.len(), dtype=pl.UInt32),
        chrom=col("chrom").cast(pl.Enum(names)).to_physical(),
        # Among the others p must play no part, or those that stay would have inflated effects.
        evidence=pl.when(within_p(P)).then("neg_log_10_p_value").otherwise(0),
        information=col("information")
        * pl.when(tested).then(col("n").fill_null(col("n").median())).fill_null(1),
    )
    table = table.filter(candidates["status"].is_null()).sort("chrom", "pos", maintain_order=True)
    keys = [table[name].to_numpy() for name in ("plain", "information", "tested", "evidence")]
    ranks = np.empty(len(table), np.int64)
    ranks[np.lexsort([np.arange(len(table), 0, -1), *keys])[::-1]] = np.arange(len(table))
    chromosomes, positions, rows = (np.array(table[name], np.int64) for name in ("chrom", "pos", "calls"))
    thinner = Thinner(chromosomes, positions, ranks, survey.calls, rows, survey.cohort.threads)
    thinned = thinner.thin(budget, n_favoured=int((table["evidence"] > 0).sum()))
    evenly = ~thinned.kept & ~thinned.in_ld
    how = f"at r² {thinned.r2:.2f}" + (", and then evenly" if evenly.any() else "")
    log.info(
        "Thinned %s variants to %s %s; --genome-variants sets that.", f"{len(table):,}", f"{budget:,}", how
    )
    candidates = set_rows(candidates, table["index"].filter(thinned.in_ld), status="in_ld")
    return set_rows(candidates, table["index"].filter(evenly), status="over_budget"), round(thinned.r2, 4)


def _read(survey: Survey, records: pl.Series, scratch: Path) -> Match:
    """Everybody's dosages. The variants are asked for as the cohort itself writes them."""
    wanted = survey.take(records).select(*IDENTITY, "id", status=pl.lit(None, pl.String))
    matched, found = find_with_dosages(wanted, survey.cohort, scratch, ambiguous="letters")
    return Match(survey.cohort, matched, found.variants, found.dosages)


def _warn_of_losses(candidates: pl.DataFrame, cohorts: Sequence[Cohort]) -> None:
    first, *others = cohorts
    for cohort in others:
        lost = candidates.select("chrom", lost=col("dropped_in").eq_missing(cohort.name))
        whole = lost.group_by("chrom").agg(col("lost").all(), pos=0).filter("lost").sort(genome_order())
        if lost["lost"].sum() > _FEW_SHARED * len(lost) or len(whole):
            count = f"{lost['lost'].sum():,} of the {len(lost):,} variants of {first.name}"
            among = f", and all on chromosome {', '.join(whole['chrom'][:25])}" if len(whole) else ""
            log.warning(
                "%s loses %s%s, as %s lacks them or they fail there. To keep them, leave that cohort out, "
                "and add it later with `patchify --like`.",
                *(f"The set {GENOME}", count, among, cohort.name),
            )
