"""From weights and genotypes to each person's scores."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from ..base.records import record
from ..base.threads import ordered_map
from ..effects.terms import BY_COPIES, expected_weight, variance_shares
from ..genome.outcomes import KEPT, report
from ..genotypes.cohort import Cohort
from ..matching import check_builds
from .called import CalledChromosomes
from .fit import LINE, Fit, Fitter, stop_unless_any
from .records import HAS_SLOT, Matching, ScoreRecords
from .sums import Sums, Terms
from .table import ScoreTable
from .weights import MOST_AT_ONCE, Score

if TYPE_CHECKING:
    from .reference import Panel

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


@record()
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
        panel = self._open_panel(self.reference, usable) if self.reference else None
        if panel:
            usable = [self._with_reference(fit, panel.describe(i)) for i, fit in enumerate(usable)]
        parts, levels = (_SCORES | _SHARED_SCORES, _LEVELS | _SHARED_LEVELS) if panel else (_SCORES, _LEVELS)
        shelf, n_people = self.fitter.shelf, len(self.cohort.samples)
        summed = ordered_map(
            lambda fit: Terms.of(fit.terms, [*parts.values()], [*levels.values()], shelf),
            usable,
            min(self.cohort.threads, len(usable), MOST_AT_ONCE),
        )
        sums = Sums(summed, records.n_slots, n_people, len(parts))
        calls = CalledChromosomes(records.chromosomes(), n_people)
        blocks = records.stream(sums.wanted, packed=sums.is_compiled)
        sums.add_all(map(calls.note, blocks), self.cohort.threads)
        ancestries = panel.ancestries if panel else None
        table = ScoreTable(self.cohort.samples["IID"], self.fitter.min_coverage, ancestries)
        results = enumerate(zip(usable, sums.totals(), strict=True))
        for fit in fits:
            name = fit.score.name
            if fit.fault:
                log.warning("%s is not applied. %s", name, fit.fault)
                problem = pl.lit("score_not_applied", pl.Categorical)
                yield (
                    table.unscored(name, str(fit.fault)),
                    _outcomes(name, fit.terms.collect(), records, problem),
                )
                continue
            index, (fit, totals) = next(results)
            terms = fit.terms.collect()
            report(outcomes := _outcomes(name, terms, records, records.problem()), name)
            numbers = _numbers(terms, dict(zip([*parts, *levels], totals, strict=False)), panel, index)
            lacking = self.fitter.lacking_chromosomes(fit, terms, self.cohort, calls, numbers["coverage"])
            fault = panel.fits[index].fault if panel else None
            yield table.scored(name, numbers, lacking, _largest_weight(terms), fault), outcomes

    def _open_panel(self, reference: Cohort, fits: Sequence[Fit]) -> "Panel":
        from threadpoolctl import threadpool_limits

        from .reference import Panel, find_ancestries  # it loads scipy

        matching = replace(self.matching, absent_as_ref=False)
        records = ScoreRecords(reference, [fit.score for fit in fits], matching, self.scratch / "reference")
        own = [self.fitter.in_reference(fit, records) for fit in fits]
        stop_unless_any(own)
        with threadpool_limits(1):  # the threads that decode have the cores
            sparse = self.matching.absent_as_ref
            ancestries = find_ancestries(self.cohort, reference, self.scratch, absent_as_ref=sparse)
            return Panel(records, own, ancestries, self.fitter.shelf)

    def _with_reference(self, fit: Fit, described: pl.DataFrame) -> Fit:
        terms = fit.terms.select(*BY_COPIES, "frequency", "counts").collect().hstack(described)
        terms = terms.with_columns(frequency=pl.coalesce("frequency", "reference_af"))
        own = terms.select(*described.columns, "frequency", variance_shares(terms))
        return replace(fit, terms=self.fitter.shelf.add(fit.terms, own))


def _numbers(
    terms: pl.DataFrame, sums: dict[str, np.ndarray], panel: "Panel | None", index: int
) -> dict[str, np.ndarray]:
    mean = terms.select(_MEAN.filter("counts").sum()).item()
    numbers = {"score": sums["score"], "coverage": sums["coverage"]}
    numbers["filled_score"] = sums["score"] + mean - sums["mean"]
    if panel is None:
        return numbers
    whole = terms.select(**_SHARED_LEVELS).sum().row(0, named=True)
    unobserved = np.array([whole[name] - sums[name] for name in LINE])
    share = sums["shared"] / (whole["shared"] or 1)
    z, percentile = panel.standing(index, sums["shared_score"], unobserved, share)
    return numbers | {"z": z, "percentile": percentile, "shared": sums["shared"]}


def _largest_weight(terms: pl.DataFrame) -> float:
    return terms.select(pl.max_horizontal(col(BY_COPIES).filter(HAS_SLOT).abs().max())).item() or 1


def _outcomes(name: str, terms: pl.DataFrame, records: ScoreRecords, problem: pl.Expr) -> pl.DataFrame:
    return terms.select(
        pl.lit(name).alias("weights"),
        col("line", "id", "given"),
        records.variant(),
        "match",
        pl.coalesce("status", problem, pl.lit(KEPT, pl.Categorical)),
        col("share").round_sig_figs(6),
    )
