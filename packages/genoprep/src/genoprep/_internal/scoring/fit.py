"""Whether a score fits a cohort. One that does not is set aside with its fault, so that the others go on."""

import logging
from collections.abc import Sequence

import numpy as np
import polars as pl

from ..base.adjustment import COMPONENTS
from ..base.chromosomes import HAPLOID
from ..base.errors import UserError
from ..base.records import record
from ..effects.terms import BY_COPIES, variance_shares
from ..genome.sites import Sites
from ..genotypes.cohort import Cohort
from ..matching import AMBIGUOUS, as_listed, explain_low_match
from ..matching.chromosomes import check_chromosomes, chromosomes_of
from ..matching.diagnosis import NOT_FOUND
from ..selection.defaults import MIN_COVERAGE
from .called import CalledChromosomes
from .kinds import as_text
from .records import HAS_SLOT, ScoreRecords
from .shelf import Shelf
from .weights import Score

log = logging.getLogger(__name__)

LINE = [f"line_{term}" for term in range(1 + COMPONENTS)]  # in a reference: an intercept, and slopes
_TELLING_SITES, _PROBED_SITES = 30, 200  # nobody carries ALT at so many by chance

col = pl.col


@record()
class Fit:
    """A score's terms, in the order of its file. With a `fault`, none has a `slot`."""

    score: Score
    terms: pl.LazyFrame
    fault: UserError | None = None


@record()
class Fitter:
    min_coverage: float
    allow_absent_chromosomes: bool
    shelf: Shelf

    def in_cohort(self, score: Score, records: ScoreRecords) -> Fit:
        """The terms have the columns of `ScoreRecords.match`, and their `share` of the variance."""
        cohort, source = records.cohort, score.effects.path
        matched, fault = _match(score, records)
        matched = matched.with_columns(variance_shares(matched))
        fault = fault or self._absent_chromosomes(matched, cohort, source)
        fault = fault or _only_carriers(matched, records, source)
        if not fault and _found(matched) < self.min_coverage:
            log.warning("%s", _explain(as_text(matched), cohort, source))
        return self._shelved(score, matched, ["row", "match", "status", "share"], fault)

    def in_reference(self, own: Fit, records: ScoreRecords) -> Fit:
        """The terms say whether they are `shared` with the cohort."""
        matched, fault = _match(own.score, records)
        matched = matched.hstack(own.terms.select("share", shared=HAS_SLOT).collect())
        source = own.score.effects.path
        fault = fault or self._absent_chromosomes(matched.filter("shared"), records.cohort, source)
        return self._shelved(own.score, matched, ["shared"], fault)

    def lacking_chromosomes(
        self, fit: Fit, terms: pl.DataFrame, cohort: Cohort, calls: CalledChromosomes, observed: np.ndarray
    ) -> pl.Series:
        """A note for each person who has no call on one. Stops where that is everyone."""
        sought = terms["chrom", "share", "slot", "status"].filter(HAS_SLOT | (col("status") == "absent"))
        chromosomes = chromosomes_of(sought)
        uncalled = calls.uncalled(chromosomes.names) & (not self.allow_absent_chromosomes)
        lacked = chromosomes.lacked(uncalled, observed)
        if observed.max() >= self.min_coverage:
            in_all = chromosomes.lacked_by_all(uncalled, lacked)
            chromosomes.stop_at(in_all, cohort.name, f"the score of {fit.score.effects.path}")
        return chromosomes.notes(lacked)

    def _shelved(
        self, score: Score, matched: pl.DataFrame, columns: list[str], fault: UserError | None
    ) -> Fit:
        changed = BY_COPIES if matched["chrom"].is_in(HAPLOID).any() else []
        own = matched.select(pl.when(not fault).then("slot"), "swap", *columns, *changed)
        return Fit(score, self.shelf.add(score.terms, own), fault)

    def _absent_chromosomes(self, matched: pl.DataFrame, cohort: Cohort, source: object) -> UserError | None:
        """Stops at once where enough is left for the score to look like any other."""
        try:
            if not self.allow_absent_chromosomes:
                check_chromosomes(matched, cohort, source)
        except UserError as fault:
            if _found(matched) >= self.min_coverage:
                raise
            return fault
        return None


def stop_unless_any(fits: Sequence[Fit]) -> None:
    if all(fit.fault for fit in fits) and (fault := fits[0].fault):
        raise fault


def _match(score: Score, records: ScoreRecords) -> tuple[pl.DataFrame, UserError | None]:
    try:
        return _with_haploids(records.match(score)), None
    except UserError as fault:
        unmatched = {"row": pl.UInt32, "match": pl.Categorical, "slot": pl.UInt32, "swap": pl.Boolean}
        blank = {name: pl.lit(None, kind) for name, kind in unmatched.items()}
        return score.terms.with_columns(**blank).collect(), fault


def _with_haploids(matched: pl.DataFrame) -> pl.DataFrame:
    """As in plink2, a dosage of 2 is one copy on Y and MT. On X it is two, in males as well."""
    none, one, two = map(col, BY_COPIES)
    if not (is_haploid := matched["chrom"].is_in(HAPLOID)).any():
        return matched
    haploid = pl.when(is_haploid)
    return matched.with_columns(
        weight_1=haploid.then((none + one) / 2).otherwise(one), weight_2=haploid.then(one).otherwise(two)
    )


def _found(matched: pl.DataFrame) -> float:
    return round(float(matched["share"].filter(matched["slot"].is_not_null()).sum()), 9)


def _only_carriers(matched: pl.DataFrame, records: ScoreRecords, source: object) -> UserError | None:
    """What a variant-only VCF has of a score is biased, even if it is enough to pass for the whole."""
    if len((cohort := records.cohort).samples) > 1:
        return None
    found = matched["chrom", "pos", "slot"].filter(HAS_SLOT)
    unlisted = ["id_not_found", *["absent"] * (not records.matching.absent_as_ref)]
    is_partial = _found(matched) >= MIN_COVERAGE and matched["status"].is_in(unlisted).any()
    if len(found) < _TELLING_SITES or not is_partial:
        return None
    listed = pl.concat(block.variants for block in cohort.blocks(Sites.at(found.head(_PROBED_SITES))))
    if (listed["af"] < 0.5).any():
        return None
    return UserError(
        f"{cohort.name} has ALT at every variant of {source} that it lists, so it seems to leave out the "
        "sites where the person has the reference. If those were sequenced, pass --absent-as-ref, with "
        "weights that have positions."
    )


def _explain(matched: pl.DataFrame, cohort: Cohort, source: object) -> str:
    lost = matched.filter(~HAS_SLOT).group_by("status").agg(col("share").sum())
    reason, share = lost.sort("share", "status").row(-1)
    text = f"{share:.1%} of the score of {source} is lost as {reason}."
    if reason not in [*NOT_FOUND, *AMBIGUOUS]:
        return text
    return f"{text} {explain_low_match(as_listed(matched), cohort, source)}"
