"""Binary and quantitative traits, and how well scores predict each. A case has label 1 and a control 0."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from torch import Tensor


@dataclass(frozen=True)
class Trait:
    """A binary trait is predicted as log odds. A quantitative one is learnt as (value − `mean`) / `sd`."""

    quantitative: bool = False
    mean: float = 0.0
    sd: float = 1.0

    @property
    def title(self) -> str:
        return "R²" if self.quantitative else "AUC"

    @property
    def validation_name(self) -> str:
        return "validation_r2" if self.quantitative else "validation_auc"

    def measure(self, labels: np.ndarray, predictions: np.ndarray) -> float:
        return (r2 if self.quantitative else auc)(labels, predictions)

    def loss(self, labels: np.ndarray, predictions: np.ndarray) -> float:
        """The mean of half the squared error, or of the cross-entropy. Both have slope `expected` − label."""
        if self.quantitative:
            return float(np.square(predictions - labels, dtype=np.float64).mean() / 2)
        return log_loss(labels, predictions)

    def summed_loss(self, labels: "Tensor", predictions: "Tensor") -> "Tensor":
        """`loss` for torch, as a sum over people."""
        from torch.nn.functional import binary_cross_entropy_with_logits

        if self.quantitative:
            return (predictions - labels).square().sum() / 2
        return binary_cross_entropy_with_logits(predictions, labels, reduction="sum")

    def slopes(self, labels: np.ndarray, predictions: np.ndarray) -> np.ndarray:
        """Of `summed_loss`, in each prediction."""
        return self.expected(predictions) - labels

    def expected(self, predictions: np.ndarray) -> np.ndarray:
        """The mean label of people with these predictions."""
        return predictions if self.quantitative else sigmoid(predictions)

    def baseline(self, predictions: np.ndarray) -> np.ndarray:
        """What `summed_loss` needs added to predictions near these."""
        return np.zeros_like(predictions)

    def weight(self, expected: np.ndarray) -> np.ndarray:
        """The slope of `expected` in the prediction, for cases and controls."""
        return expected * (1 - expected)

    def curvature(self, design: np.ndarray, predictions: np.ndarray) -> np.ndarray:
        """Of the summed loss, in the coefficients of `design`, whose first column is the intercept's."""
        weighted = design if self.quantitative else design * self.weight(self.expected(predictions))[:, None]
        return design.T @ weighted

    def averaged(self, predictions: np.ndarray, variances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """`expected` and `weight` over normal predictions, by the probit approximation."""
        widening = np.sqrt(1 + math.pi / 8 * variances)
        expected = sigmoid(predictions / widening)
        return expected, self.weight(expected) / widening

    def steepest(self, predictions: np.ndarray, change: np.ndarray) -> np.ndarray:
        """The part of `change` at which each person has most `weight`: nearest to even odds."""
        return np.clip(-predictions, np.minimum(change, 0), np.maximum(change, 0))

    def constant(self, labels: np.ndarray) -> float:
        """The best prediction that is the same for everyone."""
        mean = float(labels.mean(dtype=np.float64))
        return mean if self.quantitative else float(np.log(mean / (1 - mean)))

    def in_units(self, predictions: np.ndarray) -> np.ndarray:
        return self.mean + self.sd * predictions


BINARY = Trait()


def r2(values: np.ndarray, predictions: np.ndarray) -> float:
    """The share of the variance that the predictions remove. It is negative if the mean does better."""
    return float(1 - np.square(predictions - values, dtype=np.float64).mean() / values.var(dtype=np.float64))


def auc(labels: np.ndarray, scores: np.ndarray) -> float:
    """The chance that a case outscores a control; a tie counts half."""
    cases = scores[labels == 1]
    controls = np.sort(scores[labels == 0])
    beaten = np.searchsorted(controls, cases, "left") + np.searchsorted(controls, cases, "right")
    return float(beaten.sum() / (2 * len(cases) * len(controls)))


def log_loss(labels: np.ndarray, logits: np.ndarray) -> float:
    """Mean binary cross-entropy. A label may lie between 0 and 1."""
    return float((np.logaddexp(0, logits, dtype=np.float64) - labels * logits).mean())


def sigmoid(logits: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore"):
        return 1 / (1 + np.exp(-logits))
