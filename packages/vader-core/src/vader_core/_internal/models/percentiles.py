"""The distribution of a model's scores in people whom it has not fitted."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from ..base.errors import InputError
from ..base.tables.text import read_tsv

LEAST_PEOPLE = 20  # to give a percentile among

_LEVELS = np.arange(1001) / 10


@dataclass(frozen=True)
class Percentiles:
    """`table` has the `genetic_score` at each `percentile` and, for a model with covariates, the `score`."""

    table: pl.DataFrame

    @classmethod
    def of(cls, **scores: np.ndarray) -> "Percentiles":
        # At these places a new person falls below each level with just that chance, however few the people.
        quantiles = {name: np.percentile(each, _LEVELS, method="weibull") for name, each in scores.items()}
        return cls(pl.DataFrame({"percentile": _LEVELS} | quantiles))

    @classmethod
    def read(cls, path: Path) -> "Percentiles":
        table = read_tsv(path, {"percentile": pl.Float64, "genetic_score": pl.Float64}, {"score": pl.Float64})
        if not np.array_equal(table["percentile"], _LEVELS) or not np.isfinite(table.to_numpy()).all():
            raise InputError(path, "is cut off or damaged. Copy the run again.")
        return cls(table)

    def people(self, column: str = "genetic_score") -> np.ndarray:
        """A thousand scores, each of which stands for as many people."""
        quantiles = self.table[column].to_numpy()
        return (quantiles[1:] + quantiles[:-1]) / 2

    def rank(
        self, genetic: np.ndarray, weigh: Callable[[np.ndarray], np.ndarray] | None = None
    ) -> np.ndarray:
        """The share of people, from 0 to 100, with a lower genetic score. A tie counts half.

        `weigh` says how much more common each score is in a population than in the study.
        """
        quantiles, levels = self.table["genetic_score"].to_numpy(), _LEVELS
        if weigh:
            below = np.r_[0, weigh(self.people()).cumsum()]
            levels = 100 * below / below[-1]
        rounding = max(1e-5 * np.ptp(quantiles), 1e-12 * abs(quantiles[0]), 1e-30)  # must not break a tie
        return np.mean(
            [np.interp(genetic + side, quantiles, levels) for side in (-rounding, rounding)], axis=0
        )
