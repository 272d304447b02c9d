"""From weights and genotypes to each person's scores."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from ..effects.terms import BY_COPIES, expected_weight, variance_shares
from ..genome.outcomes import KEPT, report
from ..genotypes.cohort import Cohort
from ..matching import check_builds
from .calls import Calls
from .fit import OUTCOME, Fit, Fitter, stop_unless_any
from .records import HAS_SLOT, Matching, ScoreRecords
from .reference import LINE, Panel, find_ancestries
from .sums import Sums, Terms
from .table import ScoreTable
from .weights import Score

log = logging.getLogger(__name__)

col = pl.col

_MEAN = expected_weight(col("frequency").fill_null(0.5))
_IS_SHARED = HAS_SLOT & col("reference_af").is_not_null()
# What is summed over the terms that a person has: the score of some terms, and a number for each term.
_SCORES = {"score": pl.lit(True)}
_LEVELS = {"coverage": col("share"), "mean": _MEAN}
_SHARED_SCORES = {"shared_score": _IS_SHARED}
_SHARED_LEVELS = {
    "shared": col("share") * _IS_SHARED,
    **{name: pl.when(_IS_SHARED).then(name).otherwise(0) for name in LINE},
}


@dataclass(frozen=True)
class Scorer:
    cohort: Cohort
    reference: Cohort | None
    matching: Matching
    fitter: Fitter
    scratch: Path

    def run(self, scores: Sequence[Score]) -> Iterator[tuple[pl.DataFrame, pl.DataFrame]]:
        """Each score's rows of the result, and the outcomes of its terms."""
        if self.reference:
            check_builds(self.reference.name, self.reference.build, self.cohort)
        records = ScoreRecords(self.cohort, scores, self.matching, self.scratch / "cohort")
        fits = [self.fitter.in_cohort(score, records) for score in scores]
        stop_unless_any(fits)
        usable = [fit for fit in fits if not fit.fault]
        with threadpool_limits(1):  # the threads that decode have the cores
            panel = self._open_panel(self.reference, usable) if self.reference else None
            if panel:
                usable = [self._with_reference(fit, panel.describe(i)) for i, fit in enumerate(usable)]
            summed = (_SCORES | _SHARED_SCORES, _LEVELS | _SHARED_LEVELS) if panel else (_SCORES, _LEVELS)
            terms = (Terms.of(fit.terms, *(each.values() for each in summed)) for fit in usable)
            sums = Sums(terms, records.n_slots, len(self.cohort.samples))
            calls = Calls([fit.terms for fit in usable], records.n_slots, len(self.cohort.samples))
            for rows in records.stream(sums.slots):
                sums.add(rows)
                calls.add(rows)
        ancestries = panel.ancestries if panel else None
        table = ScoreTable(self.cohort.samples["IID"], self.fitter.min_coverage, ancestries)
        results = enumerate(zip(usable, sums.totals(), strict=True))
        for fit in fits:
            name = fit.score.name
            if fit.fault:
                log.warning("%s is not applied. %s", name, fit.fault)
                yield table.unscored(name, str(fit.fault)), _outcomes(fit, pl.lit("score_not_applied"))
                continue
            index, (fit, totals) = next(results)
            report(outcomes := _outcomes(fit, records.problem()), name)
            named = dict(zip([*summed[0], *summed[1]], totals, strict=True))
            numbers = _numbers(fit, named, panel, index)
            lacking = self.fitter.lacking_chromosomes(fit, self.cohort, calls, numbers["coverage"])
            fault = panel.fits[index].fault if panel else None
            yield table.scored(name, numbers, lacking, _largest_weight(fit), fault), outcomes

    def _open_panel(self, reference: Cohort, fits: Sequence[Fit]) -> Panel:
        matching = replace(self.matching, absent_as_ref=False)
        records = ScoreRecords(reference, [fit.score for fit in fits], matching, self.scratch / "reference")
        own = [self.fitter.in_reference(fit, records) for fit in fits]
        stop_unless_any(own)
        sparse = self.matching.absent_as_ref
        return Panel(
            records, own, find_ancestries(self.cohort, reference, self.scratch, absent_as_ref=sparse)
        )

    def _with_reference(self, fit: Fit, described: pl.DataFrame) -> Fit:
        terms = fit.terms.collect().hstack(described)
        terms = terms.with_columns(frequency=pl.coalesce("frequency", "reference_af"))
        return replace(fit, terms=self.fitter.shelf.put(terms.with_columns(variance_shares(terms))))


def _numbers(fit: Fit, sums: dict[str, np.ndarray], panel: Panel | None, index: int) -> dict[str, np.ndarray]:
    mean = fit.terms.select(_MEAN.filter("counts").sum()).collect().item()
    numbers = {"score": sums["score"], "coverage": sums["coverage"]}
    numbers["filled_score"] = sums["score"] + mean - sums["mean"]
    if panel is None:
        return numbers
    whole = fit.terms.select(**_SHARED_LEVELS).sum().collect().row(0, named=True)
    unobserved = np.array([whole[name] - sums[name] for name in LINE])
    share = sums["shared"] / (whole["shared"] or 1)
    z, percentile = panel.standing(index, sums["shared_score"], unobserved, share)
    return numbers | {"z": z, "percentile": percentile, "shared": sums["shared"]}


def _largest_weight(fit: Fit) -> float:
    return (
        fit.terms.select(pl.max_horizontal(col(BY_COPIES).abs()).filter(HAS_SLOT).max()).collect().item() or 1
    )


def _outcomes(fit: Fit, problem: pl.Expr) -> pl.DataFrame:
    terms = fit.terms.with_columns(status=pl.coalesce("status", problem, pl.lit(KEPT)))
    name = pl.lit(fit.score.name).alias("weights")
    return terms.select(name, *OUTCOME, col("share").round_sig_figs(6)).collect()
