"""The table of `predict`. docs/scoring.md describes its columns."""

import logging
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from ...base.errors import UserError
from ...data.covariates import Given
from ..calibration import Calibration
from ..hazards import Hazards
from ..percentiles import LEAST_PEOPLE, Percentiles
from ..risk import absolute_risks, fit_hazards, is_fitted, lifetime_risk
from .coverage import Coverage
from .liability import Probit

if TYPE_CHECKING:
    from .reference import Standing

log = logging.getLogger(__name__)

STUDY_RATES = "the rates of onset in the study"
_BY_CHANCE = 0.005  # of a cohort that is like the training people, so many may seem not to be
_ENDS = 1.6449  # SDs: the ends of a 90% interval


@dataclass(frozen=True)
class Ages:
    """The rates of --incidence or of the run, and the ages that a risk is asked for."""

    rates: pl.DataFrame
    start: np.ndarray  # of each person; NaN if unknown
    end: int


@dataclass
class Prediction:
    """Some people's scores, and all that is known to set them against."""

    calibration: Calibration
    percentiles: Percentiles
    genetic: np.ndarray
    moderation: np.ndarray | float
    covariates: Given | None
    coverage: Coverage
    unlike: np.ndarray  # whether each person is unlike the training people
    standing: "Standing | None"
    prevalence: float | None
    ages: Ages | None
    unsequenced: pl.Series  # a note, or null
    _notes: list[pl.Series] = field(default_factory=list)

    def table(self) -> pl.DataFrame:
        """All but `IID` and `split`."""
        matrix = self.covariates.matrix if self.covariates else None
        table = self.calibration.columns(self.genetic, matrix, self.moderation)
        self._notes = [*(self.covariates.problems if self.covariates else []), self.unsequenced]
        scores = table["score"].to_numpy()
        columns = self._probability(scores) | self._interval(scores) | self._risk(scores) | self._percentile()
        table = table.with_columns(pl.Series(name, values) for name, values in columns.items()).fill_nan(None)
        enough, problem = pl.lit(pl.Series(self.coverage.enough)), self.coverage.problem
        notes = pl.concat_str([*self._notes, problem.clear(len(problem))], separator="; ", ignore_nulls=True)
        genetic = pl.exclude("covariate_score", "average_risk", "from_age", "by_age")
        return table.with_columns(
            pl.when(enough).then(genetic), pl.col("^(from|by)_age$").cast(pl.Int64)
        ).with_columns(
            coverage=self.coverage.observed,
            compared_with=pl.lit(self._compared_with()),
            relative_to=pl.lit(self._relative_to(), pl.String),
            note=pl.coalesce(problem, notes.replace("", None)),
        )

    @cached_property
    def hazards(self) -> pl.DataFrame:
        assert self.ages
        if own := self._own_hazards:
            return own.rates(with_covariates=bool(self.covariates), mean=self._mean_hazard_ratio)
        people, weights = self._population
        return fit_hazards(self.ages.rates, self._relative_risk(people), weights)

    def _probability(self, scores: np.ndarray) -> dict[str, np.ndarray]:
        if not self.prevalence:
            return {}
        if not self.covariates:
            return {"probability": self._probit(self.prevalence).probability(scores)}
        assert self.calibration.line
        if "score" in self.percentiles.table:
            study = self.percentiles.people("score")
        else:  # an earlier run: take the covariates' part for normal
            spread = np.linalg.norm(self.calibration.covariates.coefficients)
            study = np.add.outer(
                self.percentiles.people(), spread * np.array([-1.73, 0, 0, 0, 0, 1.73])
            ).ravel()
        return {"probability": Probit.fit(self.calibration.line, study, self.prevalence).probability(scores)}

    def _interval(self, scores: np.ndarray) -> dict[str, np.ndarray]:
        if not self.calibration.trait.quantitative:
            return {}
        errors = self.calibration.errors if self.covariates else self.calibration.genetic_errors
        if errors is None:
            self._note(np.ones(len(scores), bool), "no interval: the run is from before they were recorded")
        low, high = errors or (np.nan, np.nan)
        # What the missing dosages would have added is error too.
        lost = (1 - self.coverage.observed / self.calibration.score_coverage).clip(0)
        extra = _ENDS**2 * lost * self.percentiles.people().var()
        centre, half = scores + (low + high) / 2, np.sqrt(((high - low) / 2) ** 2 + extra)
        if self.standing:
            self._note(self.unlike & ~self.standing.unlike, "no interval: unlike the training people")
        centre = np.where(self.unlike, np.nan, centre)
        return {"lower": centre - half, "upper": centre + half}

    def _percentile(self) -> dict[str, np.ndarray]:
        if self.standing:
            self._note(self.standing.unlike, "the reference has nobody of like ancestry", warn=True)
            self._note(
                np.isnan(self.standing.z) & ~self.standing.unlike, "the reference's scores do not vary"
            )
            if self.calibration.line:
                self._note(self.unlike, "`probability` is for the training people's ancestry, not this one")
            return {"z": self.standing.z.round(4), "percentile": self.standing.percentile.round(1)}
        if self.calibration.people < LEAST_PEOPLE and not self.calibration.has_trait:
            self._note(np.ones(len(self.genetic), bool), "too few people to compare with: pass --reference")
            return {"percentile": np.full(len(self.genetic), np.nan)}
        self._note(self.unlike, "unlike the training people in ancestry: pass --reference", warn=True)
        ranks = self.percentiles.rank(
            self.genetic, self._probit(self.prevalence).weigh if self.prevalence else None
        )
        return {"percentile": np.where(self.unlike, np.nan, ranks.round(1))}

    def _risk(self, scores: np.ndarray) -> dict[str, np.ndarray]:
        if not self.ages:
            return {}
        genetic = np.where(self.unlike, np.nan, self.genetic)
        if self.standing:  # the score that stands as high in the training people's ancestry
            people, weights = self._population
            mean = np.average(people, weights=weights)
            genetic = mean + self.standing.z * np.average((people - mean) ** 2, weights=weights) ** 0.5
        relative, start, end = self._relative_risk(genetic), self.ages.start, self.ages.end
        if self._own_hazards and self.covariates:  # a population's rates hold for the average covariates
            relative = np.exp(scores - self.genetic + genetic) / self._mean_hazard_ratio
        risk, average = absolute_risks(self.hazards, relative, start, end)
        source = "the study" if self._own_hazards else "--incidence"
        self._note(np.isnan(start), f"no risk: the age is missing, or below those of {source}")
        self._note(start >= end, f"no risk: already {end} or older")
        ages = {"from_age": start, "by_age": np.full(len(start), end)}
        return {"relative_risk": relative, "risk": risk, "average_risk": average} | ages

    @property
    def _own_hazards(self) -> Hazards | None:
        """Those of a run for age at onset, unless --incidence replaces them."""
        return self.calibration.hazards if self.ages and is_fitted(self.ages.rates) else None

    @property
    def _mean_hazard_ratio(self) -> float:
        assert self.calibration.hazards
        if self._own_hazards and self.covariates:
            return float(np.exp(self.percentiles.people("score")).mean())
        return float(np.exp(self.calibration.hazards.genetic_slope * self.percentiles.people()).mean())

    @cached_property
    def _population(self) -> tuple[np.ndarray, np.ndarray]:
        """Genetic scores, and how common each is among the people of --incidence."""
        assert self.ages
        people = self.percentiles.people()
        if self.calibration.hazards:
            return people, np.ones(len(people))
        return people, self._lifetime.weigh(people)

    @cached_property
    def _lifetime(self) -> Probit:
        """Of falling ill at any age of --incidence."""
        assert self.ages
        return self._probit(self.prevalence or min(lifetime_risk(self.ages.rates), 0.99))

    def _relative_risk(self, genetic: np.ndarray) -> np.ndarray:
        """A hazard over the population's mean."""
        if fitted := self.calibration.hazards:
            return np.exp(fitted.genetic_slope * genetic) / self._mean_hazard_ratio
        (people, weights), hazard = self._population, self._lifetime.cumulative_hazard
        return hazard(genetic) / np.average(hazard(people), weights=weights)

    def _probit(self, prevalence: float) -> Probit:
        """For the genetic score alone."""
        assert self.calibration.genetic_line
        return Probit.fit(self.calibration.genetic_line, self.percentiles.people(), prevalence)

    def _compared_with(self) -> str:
        if self.standing:
            return "reference people of like ancestry"
        if not self.calibration.people:
            return "the training people, whose scores are in-sample"
        if not self.calibration.has_trait:
            return f"the {self.calibration.people:,} people on whom the run was made"
        if self.calibration.case_share is None:
            return "held-out people of the study"
        return self._group()

    def _relative_to(self) -> str | None:
        if self.calibration.case_share is None and not self._own_hazards:
            return None
        unknown = [] if self.covariates else self.calibration.covariates.names
        group = STUDY_RATES if self._own_hazards else self._group()
        return group + (f"; {', '.join(unknown)} unknown" if unknown else "")

    def _group(self) -> str:
        assert self.calibration.case_share is not None
        share = self.prevalence or self.calibration.case_share
        return f"a {'population' if self.prevalence else 'study'} with {100 * share:.3g}% cases"

    def _note(self, people: np.ndarray, text: str, *, warn: bool = False) -> None:
        self._notes.append(
            pl.Series(f"note{len(self._notes)}", people).replace_strict({True: text, False: None})
        )
        if warn and (count := (people & self.coverage.enough).sum()):
            level = logging.WARNING if count > _BY_CHANCE * len(people) else logging.INFO
            log.log(level, "%s of %s people get no percentile: %s.", f"{count:,}", f"{len(people):,}", text)


def check_request(calibration: Calibration, **options: object) -> None:
    """Stop at an option that is only for cases and controls."""
    for name, value in options.items():
        if value is not None and calibration.hazards and name == "prevalence":
            raise UserError(
                "The run's trait is an age at onset. For a population's risks, pass --incidence in place of "
                "--prevalence."
            )
        if value is not None and not (calibration.line or calibration.hazards):
            trait = (
                "trait is quantitative, and has no cases"
                if calibration.has_trait
                else "fit had no phenotypes"
            )
            raise UserError(f"The run's {trait}. Leave out --{name}.")
