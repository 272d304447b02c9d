"""From a study with its own share of cases to a population, on the liability scale."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, log_ndtr, logit, ndtr, ndtri

from ...data.logistic import Line


@dataclass(frozen=True)
class Probit:
    """A population's probability of disease as Φ(`intercept` + `slope` × score)."""

    intercept: float
    slope: float
    sampling: float  # the log odds by which the study favours cases

    @classmethod
    def fit(cls, line: Line, scores: np.ndarray, prevalence: float) -> "Probit":
        """That by which the study's `scores` have the cases' share and mean that `line` gives."""
        from scipy.optimize import least_squares  # slow to import

        cases = line.probability(scores)
        sampling = float(logit(cases.mean()) - logit(prevalence))
        if not np.ptp(cases):
            return cls(float(ndtri(prevalence)), 0.0, sampling)
        centre, spread = scores.mean(), scores.std()
        design = np.stack([np.ones(len(scores)), (scores - centre) / spread])

        def misfit(point: np.ndarray) -> np.ndarray:
            probits = point @ design
            return design @ (expit(log_ndtr(probits) - log_ndtr(-probits) + sampling) - cases)

        level, slope = least_squares(misfit, [ndtri(prevalence), line.slope * spread / 2]).x
        return cls(level - slope * centre / spread, slope / spread, sampling)

    def probability(self, scores: np.ndarray) -> np.ndarray:
        return ndtr(self.intercept + self.slope * scores)

    def cumulative_hazard(self, scores: np.ndarray) -> np.ndarray:
        return -log_ndtr(-self.intercept - self.slope * scores)

    def weigh(self, scores: np.ndarray) -> np.ndarray:
        """In proportion to how much more common each score is in the population than in the study."""
        return 1 / (1 + self.probability(scores) * np.expm1(self.sampling))
