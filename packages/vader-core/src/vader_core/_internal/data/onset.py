"""Age at onset as a kind of trait: Cox's partial likelihood, with late entry and Efron's rule for ties.

It is a Poisson likelihood whose baseline hazard is fitted anew to each set of predictions. So it has the same
slope as the other kinds, `expected` − label, and no intercept.
"""

import zlib
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import TYPE_CHECKING

import numpy as np

from .concordance import Concordance
from .traits import Trait

if TYPE_CHECKING:
    from torch import Tensor

_nobody = partial(np.empty, 0)
_LEAST_LOG = -25.0  # of a hazard beside the highest. Sums over those at risk would lose a lower one.


@dataclass(frozen=True, eq=False)
class Onset(Trait):
    """Some people, each at risk after the age `entry` and up to `exit`. Predictions are log hazard ratios."""

    entry: np.ndarray = field(default_factory=_nobody)
    exit: np.ndarray = field(default_factory=_nobody)
    labels: np.ndarray = field(default_factory=_nobody)  # 1 if `exit` is the onset

    def __repr__(self) -> str:  # which goes into a fit's checksum
        return f"Onset({zlib.crc32(np.r_[self.entry, self.exit].tobytes()):08x})"

    def of(self, people: np.ndarray) -> "Onset":
        return Onset(entry=self.entry[people], exit=self.exit[people], labels=self.labels[people])

    def __add__(self, other: "Onset") -> "Onset":
        entry, exit, labels = np.c_[
            [self.entry, self.exit, self.labels], [other.entry, other.exit, other.labels]
        ]
        return Onset(entry=entry, exit=exit, labels=labels)

    @property
    def title(self) -> str:
        return "C-index"

    @property
    def validation_name(self) -> str:
        return "validation_c_index"

    def measure(self, labels: np.ndarray, predictions: np.ndarray) -> float:
        return self.concordance(predictions).index

    def concordance(self, scores: np.ndarray) -> Concordance:
        return Concordance.of(self.entry, self.exit, self.labels == 1, scores)

    def loss(self, labels: np.ndarray, predictions: np.ndarray) -> float:
        """Less a constant, which puts it on the level of `summed_loss`."""
        hazards = _relative(predictions)
        return float((np.log(self.at_risk(hazards) / hazards[self.cases]).sum() - self._level) / len(labels))

    def summed_loss(self, labels: "Tensor", predictions: "Tensor") -> "Tensor":
        """Poisson's, for predictions that include the `baseline`."""
        return (predictions.clamp(max=20).exp() - labels * predictions).sum()

    def slopes(self, labels: np.ndarray, predictions: np.ndarray) -> np.ndarray:
        return np.exp(np.minimum(predictions, 20)) - labels

    def baseline(self, predictions: np.ndarray) -> np.ndarray:
        return (np.log(self.expected(predictions).clip(1e-12)) - predictions).astype(np.float32)

    def expected(self, predictions: np.ndarray) -> np.ndarray:
        """Each person's cumulative hazard from entry to exit. What it leaves is the martingale residual."""
        hazards = _relative(predictions)
        steps, (first, last, tie, gone) = 1 / self.at_risk(hazards), self._places
        cumulative = np.r_[0, steps.cumsum()]
        spent = cumulative[last] - cumulative[first]
        spent[self.cases] -= np.bincount(tie, gone * steps)[tie]
        return hazards * spent

    def weight(self, expected: np.ndarray) -> np.ndarray:
        return expected

    def curvature(self, design: np.ndarray, predictions: np.ndarray) -> np.ndarray:
        hazards = _relative(predictions)
        means = np.array([self._sums(hazards * column) for column in design.T]) / self.at_risk(hazards)
        curvature = super().curvature(design, predictions) - means @ means.T
        curvature[0, 0] += self.labels.sum()  # which holds the intercept at 0
        return curvature

    def averaged(self, predictions: np.ndarray, variances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        expected = self.expected(predictions + variances / 2)
        return expected, expected

    def steepest(self, predictions: np.ndarray, change: np.ndarray) -> np.ndarray:
        return np.maximum(change, 0)

    def constant(self, labels: np.ndarray) -> float:
        return 0.0

    @cached_property
    def cases(self) -> np.ndarray:
        """Their places among the people, in the order of onset."""
        places = np.flatnonzero(self.labels == 1)
        return places[np.argsort(self.exit[places], kind="stable")]

    def at_risk(self, weights: np.ndarray) -> np.ndarray:
        """For each of `cases`, the sum of `weights` over those at risk at its onset."""
        return np.maximum(self._sums(weights), 1e-3 * np.exp(_LEAST_LOG))

    def followed(self, ages: np.ndarray) -> np.ndarray:
        """The people at risk at the start or the end of each year of age, whichever are fewer."""
        entries, exits = np.sort(self.entry), np.sort(self.exit)
        at_start = np.searchsorted(entries, ages, "right") - np.searchsorted(exits, ages, "right")
        return np.minimum(at_start, np.searchsorted(entries, ages + 1) - np.searchsorted(exits, ages + 1))

    @cached_property
    def _level(self) -> float:
        alike = np.ones(len(self.labels))
        return float((np.log(self.at_risk(alike) * self.expected(alike)[self.cases]) - 1).sum())

    def _sums(self, weights: np.ndarray) -> np.ndarray:
        first, last, tie, gone = self._places
        size = len(self.cases) + 1
        changes = np.bincount(last, weights, size) - np.bincount(first, weights, size)
        return changes[:0:-1].cumsum()[::-1] - gone * np.bincount(tie, weights[self.cases])[tie]

    @cached_property
    def _places(self) -> tuple[np.ndarray, ...]:
        """Each person's span of `cases`; each case's first tie, and the share of its ties before it."""
        onsets = self.exit[self.cases]
        first, last = (np.searchsorted(onsets, ages, "right") for ages in (self.entry, self.exit))
        tie = np.searchsorted(onsets, onsets)
        return first, last, tie, (np.arange(len(tie)) - tie) / (last[self.cases] - tie)


def _relative(predictions: np.ndarray) -> np.ndarray:
    return np.exp(np.subtract(predictions, predictions.max(), dtype=np.float64).clip(_LEAST_LOG))
