"""Where a score stands among reference people of like ancestry."""

import logging

import numpy as np

from .records import record

log = logging.getLogger(__name__)

COMPONENTS = 4
LEAST_PEOPLE = 50  # of a reference
_FEW_PEOPLE = 200
_STEPS, _TOLERANCE = 100, 1e-8
_PRIOR = 4.0  # the precision of the change in log variance per SD of a component: it keeps the fit finite


@record()
class Adjustment:
    """A score's mean and log variance as lines in the principal components, as in pgsc_calc."""

    alpha: np.ndarray  # the intercept, then a slope for each component
    beta: np.ndarray
    reference: np.ndarray  # the reference people's z, ascending; empty if their scores do not vary

    @classmethod
    def fit(cls, scores: np.ndarray, components: np.ndarray) -> "Adjustment":
        """By maximum likelihood, on unrelated people. `components` is people × 0 to `COMPONENTS`."""
        design = _with_intercept(components)
        alpha, beta = np.linalg.lstsq(design, scores)[0], np.zeros(design.shape[1])
        if (variance := np.mean((scores - design @ alpha) ** 2)) <= 1e-20 * np.mean(scores**2):
            return cls(alpha, beta, np.empty(0))
        beta[0] = np.log(variance)
        prior = _PRIOR * design.var(axis=0)
        covariance = np.linalg.pinv(design.T @ design / 2 + np.diag(prior))
        for _ in range(_STEPS):  # Fisher scoring, in which the two lines are independent
            inverse_sd = np.exp(-design @ beta / 2)
            alpha = np.linalg.lstsq(design * inverse_sd[:, None], scores * inverse_sd)[0]
            z = (scores - design @ alpha) * inverse_sd
            step = covariance @ (design.T @ (z**2 - 1) / 2 - prior * beta)
            if (change := np.abs(design @ step).max()) < _TOLERANCE:
                break
            beta = beta + step / max(1, change)
        return cls(alpha, beta, np.sort(z))

    def z(self, scores: np.ndarray, components: np.ndarray) -> np.ndarray:
        """NaN if the reference's scores do not vary."""
        design = _with_intercept(components)
        z = (scores - design @ self.alpha) * np.exp(-design @ self.beta / 2)
        return z if len(self.reference) else np.full(len(scores), np.nan)

    def percentile(self, z: np.ndarray) -> np.ndarray:
        """The share of the reference with a lower z, from 0 to 100. A tie counts half."""
        if not (people := len(self.reference)):
            return np.full(len(z), np.nan)
        lower = sum(np.searchsorted(self.reference, z + rounding) for rounding in (-1e-6, 1e-6)) / 2
        return np.where(np.isnan(z), np.nan, 100 * lower / people)


def warn_if_few(people: int, reference: object) -> None:
    if people < _FEW_PEOPLE:
        log.warning(
            "%s has only %d unrelated people, so percentiles may be off by ten points or more. A hundred or "
            "more of each ancestry do better.", reference, people,
        )  # fmt: skip


def _with_intercept(components: np.ndarray) -> np.ndarray:
    return np.column_stack([np.ones(len(components)), components])
