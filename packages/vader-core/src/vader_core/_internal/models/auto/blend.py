"""How far to trust each stage of the fit, as the validation people judge it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from ...data.dosages import Labelled


class WeightPrior(NamedTuple):
    """A normal prior on a weight, and its bounds. It decides where validation people are few."""

    mean: float
    sd: float
    least: float | None = 0.0
    most: float | None = None


ADDITIVE = WeightPrior(1.0, 0.25, most=1.05)  # variants chosen in the training people can only flatter it
ADDITION = WeightPrior(0.75, 0.25, most=1.0)  # for posterior means, which are shrunk already
UNPROVEN = WeightPrior(0.5, 0.5, most=1.0)


def of_level(train: Labelled) -> WeightPrior:
    """A quantity's mean is known from the training people. The share of cases may differ by design."""
    return WeightPrior(0.0, len(train) ** -0.5 if train.trait.quantitative else 1.0, least=None)


def of_background(by_patch: np.ndarray, borrowed: float) -> WeightPrior:
    """`by_patch` is the variance of the additive score. Where one region has most, little is left.

    The background knows nothing of the share that is `borrowed` from other traits, and would dilute it.
    """
    spread = 1 - np.sum(by_patch**2) / (np.sum(by_patch) ** 2 + 1e-300)
    return WeightPrior(0.4 * max(spread, 0) ** 2 * (1 - borrowed), 0.2, most=1.0)


def blend(
    people: Labelled, offset: np.ndarray, columns: np.ndarray, priors: Sequence[WeightPrior]
) -> tuple[np.ndarray, float]:
    """The most probable weights of `columns` (weights, people), and their gain in log likelihood."""
    trait, labels = people.trait, people.labels
    mean, sd = np.array([prior[:2] for prior in priors]).T
    variance = max(2 * trait.loss(labels, offset + mean @ columns), 1e-3) if trait.quantitative else 1.0

    def deviance(weights: np.ndarray) -> float:
        return len(people) * trait.loss(labels, offset + weights @ columns) / variance

    def objective(weights: np.ndarray) -> tuple[float, np.ndarray]:
        slope = columns @ (trait.expected(offset + weights @ columns) - labels) / variance
        return deviance(weights) + np.square((weights - mean) / sd).sum() / 2, slope + (
            weights - mean
        ) / sd**2

    weights = minimize(objective, mean, jac=True, method="L-BFGS-B", bounds=[b[2:] for b in priors]).x
    return weights, deviance(0 * weights) - deviance(weights)
