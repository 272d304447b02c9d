"""The observed risk between two ages, by Kaplan and Meier's estimate with late entry."""

import numpy as np

from ..data.onset import Onset
from .measures import Estimate

_NEARLY_ALL = 1 - 1e-12


class KaplanMeier:
    def __init__(self, onset: Onset) -> None:
        ages, first, cases = np.unique(onset.exit[onset.cases], return_index=True, return_counts=True)
        at_risk = onset.at_risk(np.ones(len(onset.labels)))[first]
        self.ages = ages.clip(1e-9)  # an onset at birth is in the first year
        self.log_survival = np.r_[0, np.log1p(-np.minimum(cases / at_risk, _NEARLY_ALL)).cumsum()]
        self.variances = cases / (at_risk * np.maximum(at_risk - cases, 1))  # Greenwood's, of each step

    def risk(self, start: np.ndarray, end: np.ndarray) -> Estimate:
        """The mean over people who are healthy at their `start`. The interval is that of its log hazard."""
        first, last = (np.searchsorted(self.ages, ages, "right") for ages in (start, end))
        healthy, size = np.exp(self.log_survival[last] - self.log_survival[first]), len(self.log_survival)
        if not 1e-9 < (mean := healthy.mean()) < 1:
            return Estimate(float(round(1 - mean)))
        slopes = (np.bincount(first, healthy, size) - np.bincount(last, healthy, size)).cumsum()[:-1]
        error = np.sqrt(slopes**2 @ self.variances) / healthy.sum() / -np.log(mean)
        return Estimate(*-np.expm1(-np.array(Estimate.normal(np.log(-np.log(mean)), error).exp())))
