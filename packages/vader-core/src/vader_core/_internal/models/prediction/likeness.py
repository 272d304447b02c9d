"""Whether a person's genotypes could come from a group of people: by their distance from its frequencies."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from ...base.burdens import are_burdens
from ...base.jit import loose_kernel
from ...base.stored import MISSING, SCALE
from ...data.columns import map_people
from ...data.dataset import Dataset

_MARKERS, _FEWEST_MARKERS = 32_768, 50  # fewer show no ancestry, only a rare risk genotype
_MOST_PEOPLE = 4000  # to set a limit by
_SPREADS = 3.5
_CONTINENTAL_EXCESS = 1.2
_LEAST_EXCESS = 1.05  # of the median: under half of what parts continents, and more than parts countries
_RARE = 0.1  # added to a variance before it is divided by, so that no rare allele decides


def choose_markers(variants: pl.DataFrame, usable: np.ndarray, most: int = _MARKERS) -> np.ndarray:
    """Up to `most` of the `usable` variants, spread evenly. Men's X would make them look inbred."""
    autosomal = ~variants["variant"].str.contains("^(X|Y|MT):").to_numpy()
    columns = np.flatnonzero(usable & autosomal & ~are_burdens(variants))
    return columns[np.linspace(0, len(columns) - 1, min(len(columns), most)).astype(np.intp)]


def distances(stored: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """Each person's squared distance from the `expected` dosages, and the share of markers that they have.

    The distance is over what chance gives at those frequencies, so it is about 1 + the person's drift.
    """
    expected = expected.astype(np.float32)
    variance = expected * (1 - expected / 2)
    weights = 1 / (variance + _RARE)
    # Between two calls, the genotype's mean square is on the line that joins theirs: d + 2 max(d − 1, 0).
    # So imputed and sequenced people compare.
    linear, kink = weights * (1 - 2 * expected) / SCALE, 2 * weights / SCALE
    terms = np.stack([linear, kink, weights * expected**2, weights * variance], axis=-2)
    found, by_chance, called = _sums(np.ascontiguousarray(stored), terms if terms.ndim == 3 else terms[None])
    distance = np.where(called < _FEWEST_MARKERS, 0, found / np.maximum(by_chance, 1e-6))
    return np.column_stack([distance, called / max(stored.shape[1], 1)])


@loose_kernel
def _sums(stored: np.ndarray, terms: np.ndarray) -> np.ndarray:
    """Over each person's calls. `terms` are for everyone alike, or for each."""
    sums, zero = np.empty((3, len(stored))), np.float32(0)
    for person in range(len(stored)):
        own, row = terms[min(person, len(terms) - 1)], stored[person]
        linear, kink, constant, chance = own[0], own[1], own[2], own[3]
        found = by_chance = called = zero
        for j in range(len(row)):
            value, is_called = np.float32(row[j]), np.float32(row[j] != MISSING)
            bent = value - np.float32(SCALE) if value > np.float32(SCALE) else zero
            found += is_called * (constant[j] + linear[j] * value + kink[j] * bent)
            by_chance += is_called * chance[j]
            called += is_called
        sums[0, person], sums[1, person], sums[2, person] = found, by_chance, called
    return sums


@dataclass(frozen=True)
class Likeness:
    """The cube root of a group's `distances`, which is about normal."""

    median: float
    spread: float  # as an SD, judged by the upper tail, so that an ancestry with a tenth of the people counts

    @classmethod
    def fit(cls, measured: np.ndarray) -> "Likeness":
        if not len(measured := measured[measured[:, 0] > 0]):
            return cls(1.0, 1.0)
        median, high = np.percentile(np.cbrt(measured[:, 0]), [50, 90])
        return cls(float(median), float(high - median) / 1.2816 * (1 + 2 / len(measured) ** 0.5))

    @property
    def is_sharp(self) -> bool:
        """Whether it tells most people of another continent."""
        return (1 + _SPREADS * self.spread / self.median) ** 3 < _CONTINENTAL_EXCESS

    def is_unlike(self, measured: np.ndarray) -> np.ndarray:
        distance, called = measured.T
        limit = self.median + _SPREADS * self.spread / np.sqrt(np.maximum(called, 1e-6))
        return distance > np.maximum(limit**3, _LEAST_EXCESS * self.median**3)


def from_training(data: Dataset, variants: pl.DataFrame, rows: np.ndarray) -> np.ndarray:
    """The `distances` of the people at `rows` from the training means."""
    markers = choose_markers(variants, variants["sd"].to_numpy() > 0)
    mean = variants["mean"].to_numpy()[markers]
    return np.concatenate(list(map_people(lambda block: distances(block, mean), data, markers, rows)))


def fit_likeness(data: Dataset, variants: pl.DataFrame, train: np.ndarray, others: np.ndarray) -> Likeness:
    """Of the training people, each as if left out of the means, and of `others` of the study."""
    rows = np.concatenate([train, others])
    chosen = np.linspace(0, len(rows) - 1, min(len(rows), _MOST_PEOPLE)).astype(np.intp)
    measured = from_training(data, variants, rows[chosen])
    measured[chosen < len(train), 0] *= (len(train) + 1) / max(len(train) - 1, 1)
    return Likeness.fit(measured)
