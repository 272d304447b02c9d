"""The test of a variant g against a trait y with the covariance V: its effect is gᵀPy / gᵀPg.

Py is solved once for each region. gᵀPg comes from a form of V that has low rank.
A binary trait enters as the Pearson residuals of its logistic regression, so effects are log odds ratios.
"""

from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

import numpy as np
import polars as pl
from scipy.special import expit, log_ndtr, ndtri_exp

from ..association import associate
from ..regression import MODELS, Design, Fit, LinearModel, LogisticModel, Sums, neg_log_10_p_of_t
from . import saddlepoint
from .covariance import NOISE, Covariance
from .panel import Panel
from .structure import Structure

_GAUGES, _GAUGE_STEPS = (3, 6), 8  # regions, and variants in each
_CACHE_BYTES = 2**29
_NORMAL_Z, _LINEAR_REACH = 2, 0.2  # within either, as a z-score or in log odds, a score is taken as normal


class MixedModel:
    def __init__(
        self, null: LinearModel | LogisticModel, panel: Panel, structure: Structure, ranks: np.ndarray
    ) -> None:
        """`null` has the axes of ancestry among its covariates."""
        self.null, self.regions = null, panel.regions
        if isinstance(null, LogisticModel):
            self.risks = expit(null.log_odds).clip(1e-6, 1 - 1e-6)
            sd = np.sqrt(self.risks * (1 - self.risks))
            self.unit = float(np.mean(sd**2) ** -0.5)
            trait, self.weights = (null.status - self.risks) / sd, sd * self.unit
        else:
            self.unit, trait, self.weights = null.scale, null.trait, np.ones_like(null.trait)
        covariance = Covariance(panel, structure, null.design.columns.T, self.weights)
        trait = covariance.adjusted(trait[:, None])
        factor = covariance.fit(trait, ranks)
        self.variances, self.width = covariance.variances, covariance.columns.shape[1]
        self.covariates = covariance.columns

        self.noise, every = _effective_noise(covariance), np.arange(self.regions.count + 1)
        room = max(_CACHE_BYTES // structure.basis.nbytes, 2)
        self.directions = lru_cache(room)(
            lambda region: covariance.approximate(region).directions(self.noise)
        )
        directions = [self.directions(region) for region in every] if room >= len(every) else []
        solved = covariance.solve(
            trait.repeat(len(every), axis=1), every, tolerance=4e-3, directions=directions
        )
        self.squares = (trait[:, 0] @ solved).astype(np.float64)  # yᵀPy, by the region left out
        self.dispersion = factor / self.squares[-1]  # of the tests, per unit of those squares
        self.residuals = solved.T.copy()

    @property
    def is_plain(self) -> bool:
        return not self.variances[:NOISE].any()

    def associate(
        self, variants: pl.DataFrame, dosages: np.ndarray, people: np.ndarray | None = None, *, maf: float
    ) -> pl.DataFrame:
        """As `association.associate`, with each variant's region left out of the model."""
        regions, without = (
            self.regions.of(variants),
            _Linear if isinstance(self.null, LinearModel) else _Logistic,
        )
        runs = pairwise([0, *np.flatnonzero(np.diff(regions)) + 1, len(regions)])
        return pl.concat(associate(without(self, regions[i]), dosages[i:j], people, maf=maf) for i, j in runs)


@dataclass(frozen=True)
class _Without:
    """The model with one region left out."""

    model: MixedModel
    region: int

    @property
    def design(self) -> Design:
        return self.model.null.design

    def _effects(self, spread: np.ndarray, scores: np.ndarray, shared: np.ndarray) -> tuple[np.ndarray, ...]:
        """The effects and gᵀPg, from gᵀg, gᵀPy and g's products with the directions."""
        left = np.maximum(spread - np.vecdot(shared, shared), 1e-5 * spread).astype(np.float64)
        return scores * self.model.noise / left, left / self.model.noise


class _Linear(_Without):
    def columns(self) -> np.ndarray:
        return np.column_stack([self.model.residuals[self.region], self.model.directions(self.region)])

    def fit(self, dosages: np.ndarray, genotypes: np.ndarray, called: np.ndarray | None) -> Fit:
        model = self.model
        if called is not None:
            genotypes = self.design.filled(genotypes, called)
        scores, shared = genotypes @ model.residuals[self.region], genotypes @ model.directions(self.region)
        n = model.null.sizes(len(genotypes), called)
        return self._test(n, *self._effects(np.vecdot(genotypes, genotypes), scores, shared))

    def fit_sums(self, sums: Sums) -> Fit:
        return self._test(sums.n, *self._effects(sums.spread, sums.products[:, 0], sums.products[:, 1:]))

    def _test(self, n: np.ndarray, beta: np.ndarray, information: np.ndarray) -> Fit:
        model, squares = self.model, self.model.squares[self.region]
        freedom = np.where(n > model.width + 1, self.design.n_people - model.width - 1, np.nan)
        unexplained = np.maximum(squares - beta**2 * information, 1e-3 * squares)
        error = np.sqrt(unexplained * model.dispersion * (1 + 1 / freedom) / information)
        log_p, kind = neg_log_10_p_of_t(beta / error, freedom), MODELS.index("linear")
        return Fit(beta * model.unit, error * model.unit, log_p, n, np.full(len(n), kind))


class _Logistic(_Without):
    def fit(self, dosages: np.ndarray, genotypes: np.ndarray, called: np.ndarray | None) -> Fit:
        model = self.model
        if called is not None:
            genotypes = self.design.filled(genotypes, called)
        genotypes = genotypes * model.weights
        covariates, shared = genotypes @ model.covariates, genotypes @ model.directions(self.region)
        spread = np.vecdot(genotypes, genotypes) - np.vecdot(covariates, covariates)
        beta, information = self._effects(spread, genotypes @ model.residuals[self.region], shared)
        n, squares = model.null.sizes(len(genotypes), called), model.squares[self.region]
        error = np.where(n > 0, np.sqrt(squares * model.dispersion / information), np.nan) * model.unit
        beta *= model.unit
        log_p = log_ndtr(-abs(beta / error)) + np.log(2)
        rows = np.flatnonzero(abs(beta / error) > _NORMAL_Z)
        rows = rows[abs(beta[rows]) * abs(genotypes[rows] / model.weights).max(axis=1) > _LINEAR_REACH]
        if len(rows):  # their tails are those of the same z-scores in unrelated people
            own = (genotypes[rows] - covariates[rows] @ model.covariates.T) / model.weights
            sd = np.sqrt(spread[rows]) / model.unit
            effects, log_p[rows] = saddlepoint.two_sided(own, model.risks, beta[rows] / error[rows] * sd)
            beta[rows] = effects * sd * error[rows]
            error[rows] = abs(beta[rows] / ndtri_exp(log_p[rows] - np.log(2)))
        return Fit(beta, error, -log_p / np.log(10), n, np.full(len(n), MODELS.index("logistic")))


def _effective_noise(covariance: Covariance) -> float:
    """The noise that stands for all that the low rank lacks: it gives some variants their true gᵀPg."""
    panel, (n_regions, n_each) = covariance.panel, _GAUGES
    regions = list(dict.fromkeys(panel.region[: 10 * n_regions]))[:n_regions]  # a panel's order is random
    rows = np.concatenate([np.flatnonzero(panel.region == region)[:n_each] for region in regions])
    calls = np.asarray(panel.calls[rows]).T
    gauges = covariance.adjusted((calls - calls.mean(axis=0)) / panel.sd[rows] * covariance.weights)
    parts = [(covariance.approximate(region), gauges[:, panel.region[rows] == region]) for region in regions]
    noise = covariance.rough_noise
    rough = {region: part.directions(noise) for region, (part, _) in zip(regions, parts, strict=True)}
    directions = [rough[region] for region in panel.region[rows]]
    solved = covariance.solve(gauges, panel.region[rows], tolerance=0.03, directions=directions)
    exact, squares = np.sum(gauges * solved), np.sum(gauges**2)
    for _ in range(_GAUGE_STEPS if exact > 0 else 0):
        noise = float(
            (squares - sum(np.sum(part.directions(noise, own) ** 2) for part, own in parts)) / exact
        )
    return noise
