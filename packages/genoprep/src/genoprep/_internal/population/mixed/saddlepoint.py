"""The tails of a score Σ g (y − μ) over people who are cases with risks μ, by the saddlepoint method.

Where few cases carry an allele, the score is far from normal. Rows of `genotypes` are variants' g.
"""

import numpy as np
from scipy.special import log_ndtr

_WIDEST = 12  # the most that an effect may move anyone's log odds
_SMOOTH = 3  # the variance of a score from which its steps matter little
_STEPS, _TOLERANCE = 30, 1e-4


def two_sided(genotypes: np.ndarray, risks: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The effects that would give `scores` on average, and the natural logarithms of the p-values."""
    signs = np.sign(scores).astype(np.float32)
    towards = genotypes * signs[:, None]
    effects, near, _ = _upper_tail(towards, risks, abs(scores))
    _, far, is_possible = _upper_tail(-towards, risks, abs(scores))
    return signs * effects, np.logaddexp(near, np.where(is_possible, far, -np.inf)).clip(None, -1e-3)


def _upper_tail(genotypes: np.ndarray, risks: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, ...]:
    """The saddlepoints, the logarithms of the tails, and whether each score can be reached at all."""
    largest = abs(genotypes).max(axis=1)
    low, high = np.zeros(len(scores)), _WIDEST / largest
    reach = _moments(genotypes, risks, high)[0]
    is_possible = scores < reach
    # Few carriers make a score move in whole steps. Its own step counts half, and the last one fully.
    variances = (genotypes**2 @ (risks * (1 - risks))).astype(np.float64)
    scores = scores - np.minimum(largest.clip(None, 1) / 4 / (1 + variances / _SMOOTH), scores / 4)
    scores = np.minimum(scores, np.maximum(reach - largest / 2, reach / 2))
    effects = np.minimum(scores / variances, high / 4)
    means, going = np.empty(len(scores)), np.ones(len(scores), bool)
    for left in reversed(range(_STEPS)):
        means[going], variances[going] = _moments(genotypes[going], risks, effects[going])
        going = abs(means - scores) > _TOLERANCE * scores
        if not (left and going.any()):
            break
        low, high = np.where(means < scores, effects, low), np.where(means < scores, high, effects)
        newton = effects + (scores - means) / variances
        effects[going] = np.where((low < newton) & (newton < high), newton, (low + high) / 2)[going]
    shifts = genotypes * effects.astype(np.float32)[:, None]
    cumulants = (np.log1p(risks * np.expm1(shifts)) - risks * shifts).sum(axis=1, dtype=np.float64)
    root = np.sqrt(2 * (effects * means - cumulants))
    # Barndorff-Nielsen's form.
    return effects, log_ndtr(-root - np.log(effects * np.sqrt(variances) / root) / root), is_possible


def _moments(genotypes: np.ndarray, risks: np.ndarray, effects: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The score's mean and variance, were these the effects on the log odds."""
    moved = risks * np.exp(genotypes * effects.astype(np.float32)[:, None])
    moved /= moved + (1 - risks)
    means = np.vecdot(genotypes, moved - risks)
    return means.astype(np.float64), np.vecdot(genotypes**2, moved * (1 - moved)).astype(np.float64)
