"""A Bayesian regression of the trait on covariates and on a growing set of terms."""

import math
from collections.abc import Iterator
from dataclasses import astuple

import numpy as np
import torch
from torch import Tensor

from ...data.regression import regress
from ...network.auto.terms import ORDER, products
from .cohort import Cohort
from .families import Family
from .sampler import DRAWS, Posterior, Prior, sample

_LARGEST_VARIANCE = 16.0  # of an effect, in log odds or trait SDs. The components fall from it in steps of 4.
_SWEEP_WORK, _SWEEPS = 4e9, (64, 1000)  # terms² × sweeps, and the limits of the latter
_NEWTON_STEPS, _SETTLED = 8, 0.1  # the change in the scores, relative to their posterior SD
_SCREENED_COUNT, _LEAST_SCREENED = 0.1, 2.0  # a screened family's pseudocounts, and least variance / noise


def covariate_basis(covariates: np.ndarray, ridge: np.ndarray) -> np.ndarray:
    """Combinations of `covariates` for a `Fit`, scaled so that its prior on them is the penalty `ridge`.

    They are uncorrelated: the sampler moves one effect at a time, and would crawl between age and age².
    """
    scale = (ridge * _LARGEST_VARIANCE) ** -0.5
    scaled = covariates * scale
    return scale[:, None] * np.linalg.eigh(scaled.T @ scaled).eigenvectors


class Fit:
    """The columns are the covariates and then the terms, all centred. `cohort` shows features.

    It starts from the people's offset, which is the covariates' part, and their `additive` scores.
    """

    def __init__(self, cohort: Cohort, additive: np.ndarray, rng: np.random.Generator) -> None:
        self.cohort, self.people, self.rng = cohort, cohort.people, rng
        self.n_covariates = self.people.covariates.shape[1]
        self.factors = np.empty((0, ORDER), np.int64)
        self.means, self.gram = np.empty(0), np.empty((0, 0), np.float32)
        self.effects = self._last_draw = np.linalg.lstsq(self.people.covariates, self.people.offset)[0]
        self.scores = self.people.offset + additive  # of the training people, with the intercept
        self.scores += regress(
            np.empty((len(cohort), 0)), self.people.labels, self.people.trait, offset=self.scores
        )[0]
        self.variances = np.zeros(len(cohort))  # of the terms' part of those scores, in the posterior
        self.precision = 1 / max(self.residuals.var(), 1e-3)
        self._centre()
        self.add(self.factors)

    @property
    def residuals(self) -> np.ndarray:
        return self.people.labels - self._expected()

    @property
    def optimism(self) -> np.ndarray:
        """How far each person has pulled their own score: a Newton step from the fit without them."""
        slope, curvature = self.residuals, self._weights()
        if self.people.trait.quantitative:
            slope = self.precision * slope
            curvature = np.array(self.precision)
        return self.variances * slope / np.maximum(1 - curvature * self.variances, 0.2)

    @property
    def z(self) -> np.ndarray:
        """Each term's effect, in the standard errors that it would have alone."""
        return (self.effects * np.sqrt(self.precision * self.gram.diagonal()))[self.n_covariates :]

    def add(self, factors: np.ndarray) -> None:
        """Take in the terms that are new, with no effect yet."""
        known = set(map(tuple, self.factors.tolist()))
        self.factors = np.r_[self.factors, factors[[tuple(f) not in known for f in factors.tolist()]]]
        old, size = len(self.gram), self.n_covariates + len(self.factors)
        gram, sums = self.cohort.zeros(size - old, size), self.cohort.zeros(size)
        for _, columns in self._columns(self.cohort):
            sums += columns.sum(1)
            for start in range(old, size, 1024):  # the lower triangle
                end = start + 1024
                gram[start - old : end - old, :end].addmm_(columns[start:end], columns[:end].T)
        means = self.cohort.world.sum(sums) / len(self.cohort)
        rows = self.cohort.world.sum(gram).addr_(means[old:], means, alpha=-len(self.cohort)).cpu().numpy()
        self.means, self.gram = means.cpu().numpy(), np.pad(self.gram, (0, size - old))
        for index, row in enumerate(rows, old):
            self.gram[index, : index + 1] = self.gram[: index + 1, index] = row[: index + 1]
        np.fill_diagonal(self.gram, np.maximum(self.gram.diagonal(), 0))
        self.effects, self._last_draw = (
            np.pad(x, (0, size - len(x))) for x in (self.effects, self._last_draw)
        )

    def update(self, family: np.ndarray, sizes: np.ndarray) -> None:
        """Find the posterior, given each term's family and the number of candidates that each family had.

        The likelihood of cases and controls is taken as quadratic around the last estimate, with every person
        given the mean weight, so that one Gram matrix serves for all steps.
        """
        if not len(self.gram):
            return
        quantitative = self.people.trait.quantitative
        prior = self._prior(np.r_[np.full(self.n_covariates, Family.COVARIATE), family], sizes)
        for _ in range(1 if quantitative else _NEWTON_STEPS):
            posterior = self._sample(prior)
            self._last_draw = posterior.draws[-1]
            step = posterior.mean - self.effects
            of_terms = (posterior.draws - posterior.mean) * (np.arange(len(step)) >= self.n_covariates)
            change, *spread = self.times(np.vstack([step, of_terms]), self.cohort)
            self.variances = np.square(spread).mean(axis=0)
            length = 1.0 if quantitative else self._step_length(change)
            self.effects, self.scores = self.effects + length * step, self.scores + length * change
            self._centre()
            if quantitative:
                self.precision = posterior.precision
            if np.square(change).mean() < _SETTLED * self.variances.mean():
                break

    def times(self, effects: np.ndarray, cohort: Cohort) -> np.ndarray:
        """The scores of `cohort` under each row of `effects`, with no intercept."""
        scores = cohort.zeros(len(effects), len(cohort))
        given = cohort.tensor(effects)
        for places, columns in self._columns(cohort):
            scores[:, places] = given @ columns
        return cohort.total(scores) - (effects @ self.means)[:, None]

    def _sample(self, prior: Prior) -> Posterior:
        quantitative = self.people.trait.quantitative
        size = len(self.gram)
        residuals = self.residuals / (1 if quantitative else self.precision)
        sums = self.cohort.zeros(size)
        for places, columns in self._columns(self.cohort):
            sums += columns @ self.cohort.tensor(residuals[places])
        at_mean = self.cohort.total(sums) - self.means * residuals.sum()
        away = self._last_draw - self.effects
        gradient = at_mean - self.gram @ away.astype(np.float32)
        squares = residuals @ residuals - away @ (at_mean + gradient)
        results = np.zeros(size), np.zeros((DRAWS, size)), 0.0
        if self.cohort.world.leads:
            results = astuple(
                sample(
                    self.gram, gradient, self._last_draw, prior, self.rng,
                    sweeps=int(np.clip(_SWEEP_WORK / size**2, *_SWEEPS)),
                    precision=self.precision,
                    residuals=(squares, len(residuals)) if quantitative else None,
                )
            )  # fmt: skip
        mean, draws, precision = (self.cohort.shared(np.atleast_1d(x)) for x in results)
        return Posterior(mean, draws, precision.item())

    def _prior(self, family: np.ndarray, sizes: np.ndarray) -> Prior:
        noise = 1 / (self.precision * len(self.cohort))  # the sampling variance of an effect
        steps = max(math.ceil(math.log(_LARGEST_VARIANCE / noise, 4)), 1)
        variances = np.r_[0, _LARGEST_VARIANCE / 4.0 ** np.arange(steps, -1, -1)]
        # A screen's leavings say nothing about effects too small for it to see.
        pseudocounts = np.tile(_SCREENED_COUNT * (variances > _LEAST_SCREENED * noise), (len(Family), 1))
        pseudocounts[:, 0] = 1 + np.maximum(sizes - np.bincount(family, minlength=len(Family)), 0)
        pseudocounts[Family.COVARIATE] = variances == _LARGEST_VARIANCE
        counts = np.zeros_like(pseudocounts)
        counts[:, 0] = np.bincount(family, minlength=len(Family))
        counts[Family.COVARIATE] = 0
        return Prior(family, variances, pseudocounts, counts)

    def _step_length(self, change: np.ndarray) -> float:
        """Less than 1 where the loss curves more than the mean weight says."""
        weights = self._weights(self.people.trait.steepest(self.scores, change))
        return min(1.0, self.precision * (change @ change + 1e-30) / (weights @ change**2 + 1e-30))

    def _centre(self) -> None:
        """Refit the intercept, and with it the mean weight."""
        trait = self.people.trait
        for _ in range(3):
            self.scores += self.residuals.mean() / (
                1 if trait.quantitative else self._weights().mean() + 1e-3
            )
        if not trait.quantitative:
            self.precision = float(self._weights().mean())

    def _expected(self) -> np.ndarray:
        """The mean label over the posterior."""
        trait = self.people.trait
        return self.scores if trait.quantitative else trait.averaged(self.scores, self.variances)[0]

    def _weights(self, change: np.ndarray | float = 0.0) -> np.ndarray:
        return self.people.trait.averaged(self.scores + change, self.variances)[1]

    def _columns(self, cohort: Cohort) -> Iterator[tuple[slice, Tensor]]:
        """Each block of people's places and (columns, people), not centred."""
        factors = cohort.tensor(self.factors)
        for places, features in cohort:
            columns = products(features, factors)
            if self.n_covariates:
                columns = torch.cat([cohort.tensor(cohort.people.covariates[places]).T, columns])
            yield places, columns
