"""The checks of a comparison for leakage, which are made before anything is fitted."""

import numpy as np
import polars as pl

from ...base.sources import TableSource
from ...data import kin
from ...data.checks import Check
from ...data.split import Split
from ...models.leakage import signature
from ...models.leakage.gwas import GwasTrace, screen_gwas, stop_at_overlap
from ...models.leakage.kin import searched
from ..leakage import check_people, set_kin_apart
from .holdout import Holdout
from .plan import Entry, Source
from .results import RunFit


class Screening:
    """It sees the test people's traits, but nothing that it hands to a fit depends on them."""

    def __init__(self, widest: Source, split: Split, holdout: Holdout, *, allow_gwas_overlap: bool) -> None:
        self._allow, self._holdout = allow_gwas_overlap, holdout
        self._rows = np.flatnonzero(holdout.chosen)
        if widest.test is widest.data:
            assert split.ties
            labels, facts = split.ties.labels[self._rows], split.ties.facts
        else:
            ties = kin.between(widest.data, split.train.rows, split.validation.rows, widest.test, self._rows)
            labels, facts = ties.labels, ties.facts
        self._split = split
        self._marks = pl.DataFrame({"IID": pl.Series(holdout.ids)[self._rows], "kin": labels})
        self._marks = self._marks.with_columns(searched=pl.lit(searched(facts), pl.String))
        if holdout.covariates is not None:
            self._marks = self._marks.with_columns(
                covariate_score=split.covariates.alone(holdout.covariates)
            ).fill_nan(None)
        self.outcomes = set_kin_apart([self._marks], holdout.outcomes)
        self._screened: dict[tuple[str, TableSource | None], tuple[GwasTrace, list[Check]]] = {}

    def gwas(self, entry: Entry, source: Source) -> GwasTrace:
        """For the fit of `entry` on `source`. Stops if its GWAS held validation or test people."""
        if (key := (source.name, entry.sumstats)) not in self._screened:
            trace = screen_gwas(source.data, self._split, entry.sumstats, allow=self._allow)
            self._screened[key] = trace, self._check(trace, source)
        return self._screened[key][0]

    def checks(self, entry: Entry, fit: RunFit, *, was_kept: bool) -> list[Check]:
        """Of a run on the test people. Where those show nothing of its GWAS, the validation people may.

        A run that `was_kept` from an earlier call brings its own GWAS.
        """
        assert fit.run
        key, own = (fit.source.name, entry.sumstats), fit.run.manifest
        checks = self._check(fit.run._gwas, fit.source) if was_kept else self._screened[key][1]
        earlier = {
            each["name"]: Check(**each) for each in own.get("checks", ()) if each["name"] == signature.NAME
        }
        return [_most_telling(check, earlier.get(check.name, check)) for check in checks]

    def _check(self, trace: GwasTrace, source: Source) -> list[Check]:
        marks = self._marks.join(trace.tested(self._marks["IID"].to_list()), on="IID")
        if trace.probes:
            marks = marks.join(trace.probes.score(source.test, self._rows), on="IID")
        checks = check_people(
            marks, self._holdout.outcomes, quantitative=self._holdout.quantitative, people="test"
        )
        stop_at_overlap(checks, allow=self._allow)
        return checks


def _most_telling(*checks: Check) -> Check:
    """The first that failed, else the first that passed."""
    return min(checks, key=lambda check: ("failed", "passed", "not checked").index(check.outcome))
