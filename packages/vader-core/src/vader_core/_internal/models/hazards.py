"""The calibration of a trait of age at onset: the slope of its score, and its hazards by year of age."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from ..data.ages import followed_years
from ..data.onset import Onset
from ..data.regression import regress

_SLOPE_SD = 0.25  # around 1. It decides where the held-out cases are few.
_LEAST_SLOPE = 0.01  # scores that run backwards are not turned round
_YEARLY = "age", "at_risk", "incidence", "baseline_hazard", "genetic_baseline_hazard"


@dataclass(frozen=True)
class Hazards:
    """A year's hazard is `baseline_hazard` × exp(score).

    Without covariates it is `genetic_baseline_hazard` × exp(`genetic_slope` × genetic score).
    """

    years: pl.DataFrame
    genetic_slope: float

    @classmethod
    def fit(cls, onset: Onset, genetic: np.ndarray, scores: np.ndarray) -> "Hazards":
        """The scores are of the first people of `onset`, who were held out. The others add their ages."""
        slope = 1.0 if (genetic == scores).all() else fit_slope(onset.of(np.arange(len(scores))), genetic)
        ages, year = followed_years(onset), np.maximum(np.ceil(onset.exit[onset.cases]).astype(int) - 1, 0)
        steps = 1 / onset.at_risk(np.ones(len(onset.labels)))  # Nelson and Aalen's
        hazards = (
            np.bincount(year, steps / mean, ages[-1] + 1)[ages]
            for mean in (
                1,
                _mean_at_risk(onset, np.exp(scores)),
                _mean_at_risk(onset, np.exp(slope * genetic)),
            )
        )
        return cls(pl.DataFrame([ages, onset.followed(ages), *hazards], schema=_YEARLY), slope)

    def as_json(self) -> dict[str, Any]:
        return {"genetic_slope": self.genetic_slope, **self.years.to_dict(as_series=False)}

    @classmethod
    def from_json(cls, saved: Mapping[str, Any]) -> "Hazards":
        rates = np.array([saved[name] for name in _YEARLY], float)
        if not (rates.size and (rates >= 0).all()):
            raise ValueError("the hazards are not rates")
        years = pl.DataFrame(rates.T, schema=_YEARLY, orient="row").cast(
            {"age": pl.Int64, "at_risk": pl.Int64}
        )
        return cls(years, float(saved["genetic_slope"]))

    def rates(self, *, with_covariates: bool = False, mean: float = 1.0) -> pl.DataFrame:
        """As `fit_hazards` gives them, for hazard ratios that are divided by their `mean`."""
        baseline = pl.col("baseline_hazard" if with_covariates else "genetic_baseline_hazard") * mean
        return self.years.select(
            "age", "incidence", mortality=0.0, baseline_hazard=baseline, at_risk="at_risk"
        )


def fit_slope(
    onset: Onset, scores: np.ndarray, offset: np.ndarray | float = 0.0, vouched: float = 0
) -> float:
    """Cox's slope for scores that are meant as log hazard ratios.

    A slope of 1 is `vouched` for by so many times as many people again.
    """
    centred = scores - scores.mean()
    ridge = _SLOPE_SD**-2 + vouched * onset.expected(offset + scores) @ centred**2
    change = regress(centred, onset.labels, onset, offset=offset + scores, ridge=ridge)[0]
    return max(1 + float(change[1]), _LEAST_SLOPE)


def _mean_at_risk(onset: Onset, values: np.ndarray) -> np.ndarray:
    """Of the first people's `values`, at each onset."""
    total, count = (
        onset.at_risk(np.pad(each, (0, len(onset.labels) - len(values))))
        for each in (values, np.ones(len(values)))
    )
    return np.where(count > 1e-6, total / count, values.mean())
