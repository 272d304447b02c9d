"""A regression per variant, fitted for a block of variants at once so that matrix products do the work.

A person with no dosage at a variant has weight zero in its regression. Sums over people are float32, which is
enough because the columns are made orthogonal first.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np
from scipy.special import betaln, log_ndtr, stdtr

_MOST_PRODUCTS = 2**26
_TOLERANCE = 2e-3  # Newton's method ends with a step that moves nobody's log odds by more
_STEPS, _FIRTH_STEPS = 25, 100
RIDGE = 1e-7  # per person; keeps a fit solvable when all of a covariate's people lack the variant

MODELS = ("linear", "logistic", "firth")


class Design:
    """The intercept and the covariates, as orthogonal columns with a mean square of one."""

    def __init__(self, covariates: np.ndarray) -> None:
        """`covariates` are people × columns. Constant and redundant columns are harmless."""
        varying = covariates[:, np.ptp(covariates, axis=0) > 0]
        basis, lengths, _ = np.linalg.svd((varying - varying.mean(0)) / varying.std(0), full_matrices=False)
        self.n_people = len(covariates)
        basis = basis[:, lengths > 1e-7 * np.sqrt(self.n_people)] * np.sqrt(self.n_people)
        self.exact = np.vstack([np.ones(self.n_people), basis.T])
        self.columns = self.exact.astype(np.float32)  # width × people
        self.width = len(self.columns)
        self._pairs = np.triu_indices(self.width)

    @cached_property
    def _products(self) -> np.ndarray | None:
        """The product of each pair of columns, unless that would take too much memory."""
        if len(self._pairs[0]) * self.n_people > _MOST_PRODUCTS:
            return None
        return np.concatenate([column * self.columns[i:] for i, column in enumerate(self.columns)])

    def project(self, values: np.ndarray, genotypes: np.ndarray) -> np.ndarray:
        """Xᵀv for each variant, where X is the columns and then its genotypes."""
        return np.column_stack([values @ self.columns.T, np.vecdot(values, genotypes)]).astype(np.float64)

    def predict(self, coefficients: np.ndarray, genotypes: np.ndarray) -> np.ndarray:
        """Xb for each variant."""
        coefficients = coefficients.astype(np.float32)
        predicted = np.dot(coefficients[:, :-1], self.columns)
        predicted += coefficients[:, -1:] * genotypes
        return predicted

    def information(self, weights: np.ndarray, genotypes: np.ndarray) -> np.ndarray:
        """XᵀWX for each variant."""
        matrices = np.empty((len(weights), self.width + 1, self.width + 1))
        if self._products is None:
            matrices[:, :-1, :-1] = [(self.columns * w) @ self.columns.T for w in weights]
        else:
            i, j = self._pairs
            matrices[:, i, j] = matrices[:, j, i] = weights @ self._products.T
        matrices[:, -1] = matrices[:, :, -1] = self.project(weights * genotypes, genotypes)
        ridge = np.r_[np.full(self.width, RIDGE * self.n_people), RIDGE]
        return matrices + np.diag(ridge)

    def filled(self, genotypes: np.ndarray, called: np.ndarray) -> np.ndarray:
        """What the columns leave of the genotypes among the called people, and 0 for the others."""
        genotypes = genotypes * called
        if self.width > 1:
            matrices = self.information(called, genotypes)
            coefficients = np.linalg.solve(matrices[:, :-1, :-1], matrices[:, :-1, -1:])[:, :, 0]
            genotypes -= coefficients.astype(np.float32) @ self.columns * called
        return genotypes

    def leverage(self, covariances: np.ndarray, genotypes: np.ndarray) -> np.ndarray:
        """xᵀCx for each variant and person."""
        last = covariances[:, -1] * np.r_[np.full(self.width, 2), 1]
        leverage = self.predict(last, genotypes) * genotypes
        covariances = covariances[:, :-1, :-1].astype(np.float32)
        if self._products is None:
            return leverage + [((matrix @ self.columns) * self.columns).sum(0) for matrix in covariances]
        i, j = self._pairs
        return leverage + np.dot(covariances[:, i, j] * np.float32(2 - (i == j)), self._products)


@dataclass(frozen=True)
class Fit:
    beta: np.ndarray  # NaN if there is no fit
    standard_error: np.ndarray
    neg_log_10_p_value: np.ndarray
    n: np.ndarray
    model: np.ndarray  # indexes MODELS


class Sums(NamedTuple):
    """For each variant, over its `n` called people, with what the covariates explain among them taken out."""

    n: np.ndarray
    spread: np.ndarray  # the sum of the squared genotypes
    products: np.ndarray  # of the genotypes with each of some columns
    squares: np.ndarray  # of the first of those columns


class Model(Protocol):
    @property
    def design(self) -> Design: ...

    def fit(self, dosages: np.ndarray, genotypes: np.ndarray, called: np.ndarray | None) -> Fit:
        """`genotypes` are the `dosages` without what the covariates explain. `called` is None if all are."""


@runtime_checkable
class ModelOfSums(Protocol):
    """One that can test hard calls while they are packed."""

    def columns(self) -> np.ndarray:
        """People × columns, from which the covariates have been taken out."""

    def fit_sums(self, sums: Sums) -> Fit: ...


class LinearModel:
    """Least squares, with Student's t."""

    def __init__(self, design: Design, trait: np.ndarray) -> None:
        self.design = design
        residual = trait - design.exact @ trait @ design.exact / design.n_people
        self.scale = float(residual.std())
        self.trait = (residual / (self.scale or 1)).astype(np.float32)
        self._terms = np.vstack([design.columns * self.trait, self.trait**2])

    def sizes(self, n_variants: int, called: np.ndarray | None) -> np.ndarray:
        if called is None:
            return np.full(n_variants, float(self.design.n_people))
        return called.sum(axis=1).astype(np.float64)

    def fit(self, dosages: np.ndarray, genotypes: np.ndarray, called: np.ndarray | None) -> Fit:
        n = self.sizes(len(genotypes), called)
        if called is None:
            variance = 1 / np.vecdot(genotypes, genotypes).astype(np.float64)
            beta = variance * (genotypes @ self.trait)
            unexplained = n - beta**2 / variance
        else:
            covariances = np.linalg.inv(self.design.information(called, genotypes))
            sums = called @ self._terms.T
            scores = np.column_stack([sums[:, :-1], (called * genotypes) @ self.trait]).astype(np.float64)
            coefficients = (covariances @ scores[:, :, None])[:, :, 0]
            beta, variance = coefficients[:, -1], covariances[:, -1, -1]
            unexplained = sums[:, -1] - np.vecdot(coefficients, scores)
        return self._test(n, beta, variance, unexplained)

    def columns(self) -> np.ndarray:
        return self.trait[:, None]

    def fit_sums(self, sums: Sums) -> Fit:
        beta = sums.products[:, 0] / sums.spread
        return self._test(sums.n, beta, 1 / sums.spread, sums.squares - beta**2 * sums.spread)

    def _test(self, n: np.ndarray, beta: np.ndarray, variance: np.ndarray, unexplained: np.ndarray) -> Fit:
        freedom = n - self.design.width - 1
        error = np.sqrt(variance * np.maximum(unexplained, 1e-6 * n) / np.where(freedom > 0, freedom, np.nan))
        log_p = neg_log_10_p_of_t(beta / error, freedom)
        return Fit(beta * self.scale, error * self.scale, log_p, n, np.full(len(n), MODELS.index("linear")))


class LogisticModel:
    """Maximum likelihood, or Firth's penalised likelihood where that has no maximum; with Wald's test."""

    def __init__(self, design: Design, status: np.ndarray) -> None:
        self.design, self.status = design, status.astype(np.float32)
        self._classes = np.column_stack([self.status, 1 - self.status])
        self._totals = np.count_nonzero(self._classes, axis=0, keepdims=True)
        self.log_odds = np.full(design.n_people, np.log(status.mean() / (1 - status.mean())), np.float32)
        nothing = np.zeros((1, design.n_people), np.float32)
        coefficients, _ = self._newton(nothing, None, firth=False)
        self.covariates_separate = bool(np.isnan(coefficients).any())
        if self.covariates_separate:
            coefficients, _ = self._newton(nothing, None, firth=True)
        self.log_odds += design.predict(np.nan_to_num(coefficients), nothing)[0]

    def sizes(self, n_variants: int, called: np.ndarray | None) -> np.ndarray:
        """The effective sample sizes."""
        people = self._totals if called is None else called @ self._classes
        return np.broadcast_to(4 / (1 / people.astype(np.float64)).sum(axis=1), n_variants)

    def fit(self, dosages: np.ndarray, genotypes: np.ndarray, called: np.ndarray | None) -> Fit:
        alt = dosages @ self._classes
        people = self._totals if called is None else called @ self._classes
        # There is no maximum if the cases, or the controls, lack an allele.
        firth = ((alt == 0) | (alt == 2 * people)).any(axis=1) | self.covariates_separate
        beta, variance = np.full((2, len(genotypes)), np.nan)
        for penalised in (False, True):
            rows = np.isnan(beta) if penalised else ~firth
            if rows.any():
                own = None if called is None else take_rows(called, rows)
                coefficients, variance[rows] = self._newton(take_rows(genotypes, rows), own, firth=penalised)
                beta[rows], firth[rows] = coefficients[:, -1], penalised
        n = self.sizes(len(genotypes), called)
        error = np.where(n > 0, np.sqrt(variance), np.nan)
        log_p = -(log_ndtr(-abs(beta / error)) + np.log(2)) / np.log(10)
        return Fit(beta, error, log_p, n, np.where(firth, MODELS.index("firth"), MODELS.index("logistic")))

    def _newton(
        self, genotypes: np.ndarray, called: np.ndarray | None, *, firth: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        """The coefficients, as offsets from the fit with no variant, and the variance of the last of them."""
        design, active = self.design, np.arange(len(genotypes))
        coefficients = np.zeros((len(active), design.width + 1))
        variance = np.full(len(active), np.nan)
        log_odds = self.log_odds[None]
        for _ in range(_FIRTH_STEPS if firth else _STEPS):
            risk = np.exp(-log_odds)
            risk += 1
            np.reciprocal(risk, out=risk)
            weights, residuals = risk * (1 - risk), self.status - risk
            if called is not None:
                weights, residuals = weights * called, residuals * called
            weights, residuals, _ = np.broadcast_arrays(weights, residuals, genotypes)
            covariances = inverse = np.linalg.inv(design.information(weights, genotypes))
            if firth:
                # The penalty acts as half a case and half a control per unit of leverage.
                hat = weights * design.leverage(covariances, genotypes)
                residuals = residuals + hat * (0.5 - risk)
                inverse = np.linalg.inv(design.information(weights * (1 + hat), genotypes))
            step = (inverse @ design.project(residuals, genotypes)[:, :, None])[:, :, 0]
            change = design.predict(step, genotypes)
            reach = np.maximum(change.max(axis=1), -change.min(axis=1))
            if reach.max() > 1:
                # The quadratic approximation holds for about one unit of log odds.
                damping = (1 + np.log(reach.clip(1)))[:, None] / reach.clip(1)[:, None]
                step, change = step * damping, change * damping
            coefficients[active] += step
            done = reach < _TOLERANCE
            variance[active[done]] = covariances[done, -1, -1]
            going = reach >= _TOLERANCE
            if not going.any():
                break
            change += log_odds
            active = active[going]
            log_odds = take_rows(change, going)
            genotypes = take_rows(genotypes, going)
            called = None if called is None else take_rows(called, going)
        coefficients[np.isnan(variance)] = np.nan
        return coefficients, variance


def take_rows(array: np.ndarray, rows: np.ndarray) -> np.ndarray:
    return array if rows.all() else array[rows]


def neg_log_10_p_of_t(t: np.ndarray, freedom: np.ndarray) -> np.ndarray:
    """The two-sided p-value of Student's t, as −log10, also where p is too small for a float."""
    p = 2 * stdtr(freedom, -abs(t))
    # p is the incomplete beta function I(x; a, ½), here by the first terms of its hypergeometric series.
    a, ratio = freedom / 2, freedom / t**2
    with np.errstate(divide="ignore", invalid="ignore"):
        series = 1 - ratio / (2 * a + 2) * (1 - 1.5 * ratio / (a + 2))
        tail = -a * np.log1p(1 / ratio) + np.log1p(ratio) / 2 - np.log(a) - betaln(a, 0.5) + np.log(series)
        return -np.where(p < 1e-300, tail, np.log(p)) / np.log(10)
