"""The test of a variant g against a trait y with the covariance V: its effect is gᵀPy / gᵀPg.

Py is solved once for each region. gᵀPg is exact within a basis, and a multiple of g's square outside it.
A binary trait enters as the Pearson residuals of its logistic regression, so effects are log odds ratios.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.special import expit, log_ndtr, ndtri_exp

from ..regression import MODELS, Design, Fit, LinearModel, LogisticModel, associate, neg_log_10_p_of_t
from . import saddlepoint
from .covariance import NOISE, Covariance
from .panel import Panel
from .structure import Structure

_GAUGES = 24  # variants for which gᵀPg is solved, to find the multiple
_NORMAL_Z, _LINEAR_REACH = 2, 0.2  # within either, as a z-score or in log odds, a score is taken as normal


class MixedModel:
    def __init__(
        self, null: LinearModel | LogisticModel, panel: Panel, structure: Structure, ranks: np.ndarray
    ) -> None:
        """`null` has the axes of ancestry among its covariates."""
        self.null, self.design, self.regions = null, null.design, panel.regions
        if isinstance(null, LogisticModel):
            self.risks = expit(null.log_odds).clip(1e-6, 1 - 1e-6)
            sd = np.sqrt(self.risks * (1 - self.risks))
            self.unit = float(np.mean(sd**2) ** -0.5)
            trait, weights = (null.status - self.risks) / sd, sd * self.unit
        else:
            self.unit, trait, weights = null.scale, null.trait, np.ones(panel.n_people)
        covariance = Covariance(panel, structure, self.design.columns.T, weights)
        trait = covariance.adjusted(trait[:, None])
        covariance.fit(trait, ranks)
        self.variances = covariance.variances
        self.weights, self.width = covariance.weights[:, 0], covariance.columns.shape[1]
        self.directions = np.hstack([covariance.columns, covariance.basis]) * covariance.weights

        rows, every = np.arange(_GAUGES), np.arange(self.regions.count + 1)  # a panel's order is random
        calls = panel.calls(rows).T
        gauges = covariance.adjusted((calls - calls.mean(axis=0)) / panel.sd[rows] * covariance.weights)
        known = np.hstack([trait.repeat(len(every), axis=1), gauges])
        of_trait, of_gauges = np.hsplit(
            covariance.solve(known, np.r_[every, panel.region[rows]]), [len(every)]
        )
        whiteners = [covariance.whitener(region) for region in every]
        within = gauges.T @ covariance.basis
        exact = sum(
            np.square(whiteners[region] @ own).sum()
            for region, own in zip(panel.region[rows], within, strict=True)
        )
        outside = np.square(gauges - covariance.basis @ within.T).sum()
        self.multiple = float(max(np.sum(gauges * of_gauges) - exact, 0) / (outside + 1e-4 * gauges.size))
        squares = (trait[:, 0] @ of_trait).astype(np.float64)
        self._without = [
            _Without(self, self.design, of_trait[:, i] * self.weights, whiteners[i], squares[i], squares[-1])
            for i in every
        ]

    @property
    def is_plain(self) -> bool:
        return not self.variances[:NOISE].any()

    def associate(self, variants: pl.DataFrame, dosages: np.ndarray, *, maf: float) -> pl.DataFrame:
        """As `regression.associate`, with each variant's region left out of the model."""
        regions = self.regions.of(variants)
        starts = np.flatnonzero(np.diff(regions)) + 1
        runs = zip(regions[np.r_[0, starts]], np.split(dosages, starts), strict=True)
        return pl.concat(associate(self._without[region], own, maf=maf) for region, own in runs)


@dataclass(frozen=True)
class _Without:
    """The model with one region left out."""

    model: MixedModel
    design: Design
    residuals: np.ndarray  # SPy
    whitener: np.ndarray
    squares: float  # yᵀPy
    whole_squares: float  # the same with no region left out

    def fit(self, dosages: np.ndarray, genotypes: np.ndarray, called: np.ndarray | None) -> Fit:
        model = self.model
        if called is not None:
            genotypes = self.design.filled(genotypes, called)
        covariates, within = np.hsplit(genotypes @ model.directions, [model.width])
        spread = np.square(genotypes) @ model.weights**2 - np.vecdot(covariates, covariates)
        outside, white = (spread - np.vecdot(within, within)).clip(0), within @ self.whitener.T
        information = (np.vecdot(white, white) + model.multiple * outside).astype(np.float64)
        beta = genotypes @ self.residuals / information
        n = model.null.sizes(len(genotypes), called)
        if isinstance(model.null, LinearModel):
            freedom = np.where(n > model.width + 1, self.design.n_people - model.width - 1, np.nan)
            unexplained = np.maximum(self.squares - beta**2 * information, 1e-3 * self.squares)
            error = np.sqrt(unexplained / freedom / information)
            log_p = neg_log_10_p_of_t(beta / error, freedom)
            return Fit(
                beta * model.unit, error * model.unit, log_p, n, np.full(len(n), MODELS.index("linear"))
            )
        error = np.where(n > 0, np.sqrt(self.squares / self.whole_squares / information), np.nan) * model.unit
        beta *= model.unit
        log_p = log_ndtr(-abs(beta / error)) + np.log(2)
        rows = np.flatnonzero(abs(beta / error) > _NORMAL_Z)
        rows = rows[abs(beta[rows]) * abs(genotypes[rows]).max(axis=1) > _LINEAR_REACH]
        if len(rows):
            # The tail is that of the same z-score in unrelated people.
            own = genotypes[rows] - covariates[rows] @ model.directions[:, : model.width].T / model.weights**2
            sd = np.sqrt(spread[rows]) / model.unit
            effects, log_p[rows] = saddlepoint.two_sided(own, model.risks, beta[rows] / error[rows] * sd)
            beta[rows] = effects * sd * error[rows]
            error[rows] = abs(beta[rows] / ndtri_exp(log_p[rows] - np.log(2)))
        return Fit(beta, error, -log_p / np.log(10), n, np.full(len(n), MODELS.index("logistic")))
