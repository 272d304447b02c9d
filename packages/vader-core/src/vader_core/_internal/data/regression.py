"""Linear, logistic and Cox regression on a few columns."""

import numpy as np

from .dosages import Labelled
from .traits import BINARY, Trait

PRIOR_SD = 2.5  # of an effect in log odds or trait SDs: wide, but it keeps the fit finite
_STEPS, _TOLERANCE = 50, 1e-9


def regress(
    columns: np.ndarray,
    targets: np.ndarray,
    trait: Trait = BINARY,
    *,
    offset: np.ndarray | float = 0.0,
    ridge: np.ndarray | float = 0.0,
) -> tuple[np.ndarray, np.ndarray]:
    """The intercept and coefficients that minimise the summed loss + Σ ridge × coefficient² / 2.

    Also returns the inverse of the curvature there, which for cases and controls is their covariance.
    """
    design = np.column_stack([np.ones(len(targets)), columns])
    penalty = np.r_[0, np.broadcast_to(ridge, design.shape[1] - 1)]

    def loss(point: np.ndarray) -> float:
        return len(targets) * trait.loss(targets, design @ point + offset) + penalty @ point**2 / 2

    point = np.zeros(design.shape[1])
    for _ in range(_STEPS):
        predictions = design @ point + offset
        covariance = np.linalg.pinv(trait.curvature(design, predictions) + np.diag(penalty))
        step = covariance @ (design.T @ (targets - trait.expected(predictions)) - penalty * point)
        before = loss(point)
        if abs(step).max() < _TOLERANCE:
            break
        while loss(point + step) > before + _TOLERANCE:
            step /= 2
        point += step
    return point, covariance


def fit_scale(people: Labelled, scores: np.ndarray) -> tuple[float, float]:
    """The shift and factor that bring scores in units of their own to those of the labels and the offset.

    Scores that run backwards are not turned round. Log odds with no covariates to join need no scale.
    """
    if not (people.trait.quantitative or people.covariates.size):
        return 0.0, 1.0
    centre = scores.mean(dtype=np.float64)
    spread = scores.std(dtype=np.float64) if np.ptp(scores) else 1.0
    standard = (scores - centre) / spread
    labels = people.labels
    trait = people.trait
    slope = abs(regress(standard, labels, trait, offset=people.offset, ridge=PRIOR_SD**-2)[0][1])
    (level,), _ = regress(np.empty((len(people), 0)), labels, trait, offset=people.offset + slope * standard)
    return float(level - slope * centre / spread), float(slope / spread)


def rescaled(people: Labelled, scores: np.ndarray) -> np.ndarray:
    shift, factor = fit_scale(people, scores)
    return shift + factor * scores
