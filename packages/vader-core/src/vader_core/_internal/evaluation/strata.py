"""The trait along the score: by band of percentiles, and by decile for calibration."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from scipy.special import stdtrit
from scipy.stats import rankdata

from ..data.nuisance import logistic, varies_beside
from .measures import Estimate, proportion

TOPS = (1, 5, 10)  # percent
PERCENTILES = (0, 10, 20, 40, 60, 80, 90, 95, 99, 100)
MIDDLE = PERCENTILES.index(40)  # the band that the others are compared with


def by_percentile(
    values: np.ndarray, scores: np.ndarray, covariates: np.ndarray, *, quantitative: bool
) -> list[dict[str, Any]]:
    """Each band of scores against the middle fifth, at equal `covariates`, which are a `nuisance.basis`."""
    bands = _Bands(values, scores, covariates, PERCENTILES)
    rows: list[dict[str, Any]] = [
        {"from_percentile": a, "to_percentile": b} for a, b in pairwise(PERCENTILES)
    ]
    if quantitative:
        return [
            row | {"n": size} | mean.columns("mean") | gap.columns("difference")
            for row, size, mean, gap in zip(rows, bands.sizes.tolist(), *bands.means(), strict=True)
        ]
    return [
        row | {"cases": int(cases), "controls": int(size - cases)} | ratio.columns("odds_ratio")
        for row, size, cases, ratio in zip(rows, bands.sizes, bands.totals, bands.odds_ratios(), strict=True)
    ]


def top_against_middle(
    values: np.ndarray, scores: np.ndarray, covariates: np.ndarray, share: int, quantitative: bool
) -> Estimate:
    """As `by_percentile` has it, with the highest `share` percent of the scores as one band."""
    bands = _Bands(values, scores, covariates, [*(p for p in PERCENTILES if p <= 100 - share), 100])
    return (bands.means()[1] if quantitative else bands.odds_ratios())[-1]


def by_decile(values: np.ndarray, predicted: np.ndarray, *, quantitative: bool) -> list[dict[str, Any]]:
    """The mean prediction beside the trait's mean or the share of cases, in each tenth of the people."""
    tenth, rows = percentile_ranks(predicted) // 10, []
    for number in np.unique(tenth):
        own = values[inside := tenth == number]
        row = {"decile": int(number) + 1, "n": len(own), "predicted": float(predicted[inside].mean())}
        observed = Estimate.normal(*_mean(own)) if quantitative else proportion(own.sum(), len(own))
        rows.append(row | observed.columns("mean" if quantitative else "observed"))
    return rows


class _Bands:
    """One regression of the trait on the covariates and on each band of scores that has people."""

    def __init__(
        self, values: np.ndarray, scores: np.ndarray, covariates: np.ndarray, edges: Sequence[int]
    ) -> None:
        self.values, self.covariates, count = values, covariates, len(edges) - 1
        self.band = band_of(scores, edges)
        self.sizes, self.totals = (np.bincount(self.band, each, count) for each in (None, values))
        self.filled = np.flatnonzero(self.sizes)
        self.members = self.band[:, None] == self.filled
        # A band that the covariates give away cannot be compared at equal covariates.
        design = np.column_stack([self.members, covariates])
        self.defined = varies_beside(values, covariates) and (
            np.linalg.matrix_rank(design.T @ design, rtol=1e-10) == design.shape[1]
        )

    def odds_ratios(self) -> list[Estimate]:
        ratios = [Estimate(1.0) if band == MIDDLE else Estimate() for band in range(len(self.sizes))]
        if not (self.defined and self.sizes[MIDDLE]):
            return ratios
        # A band of cases alone, or of controls, gets one more of its average people, who is half of each.
        pure = [band for band in self.filled if self.totals[band] in (0, self.sizes[band])]
        bands, others = np.r_[self.band, pure], self.filled[self.filled != MIDDLE]
        _, point, covariance = logistic(
            np.r_[self.values, [0.5] * len(pure)],
            np.column_stack([np.ones(len(bands)), bands[:, None] == others]),
            np.vstack([self.covariates, *(self.covariates[self.band == band].mean(axis=0) for band in pure)]),
        )
        for place, band in enumerate(others, 1):
            ratios[band] = Estimate.normal(point[place], np.sqrt(covariance[place, place])).exp()
        return ratios

    def means(self) -> tuple[list[Estimate], list[Estimate]]:
        """Each band's mean at the average covariates, and its difference from the middle's."""
        means, gaps = [Estimate()] * len(self.sizes), [Estimate()] * len(self.sizes)
        if not self.defined:
            return means, gaps
        design = np.column_stack([self.members, self.covariates])
        weights = np.linalg.solve(design.T @ design, design.T)  # of each person in each coefficient
        left = np.maximum(1 - np.einsum("ij,ji->i", design, weights), 1e-12)
        variances = (self.values - design @ (weights @ self.values)) ** 2 / left  # HC2

        def estimate(contrast: np.ndarray, people: int) -> Estimate:
            value, half = (
                contrast @ self.values,
                stdtrit(people - 1, 0.975) * np.sqrt(contrast**2 @ variances),
            )
            return Estimate(value, value - half, value + half)

        of = dict(zip(self.filled, weights, strict=False))
        for band, own in of.items():
            means[band] = estimate(own, int(self.sizes[band]))
            if band == MIDDLE:
                gaps[band] = Estimate(0.0)
            elif MIDDLE in of:
                gaps[band] = estimate(own - of[MIDDLE], min(self.sizes[[band, MIDDLE]]))
        return means, gaps


def _mean(values: np.ndarray) -> tuple[float, float]:
    """With its standard error."""
    error = values.std(ddof=1) / np.sqrt(len(values)) if len(values) > 1 else np.nan
    return values.mean() if len(values) else np.nan, error


def band_of(scores: np.ndarray, edges: Sequence[int]) -> np.ndarray:
    """Each score's place among the bands between percentiles."""
    return np.searchsorted(edges, percentile_ranks(scores), "right") - 1


def percentile_ranks(values: np.ndarray) -> np.ndarray:
    """Ties share their middle rank, so they fall in one band whatever their order."""
    return 100 * (rankdata(values) - 0.5) / len(values)
