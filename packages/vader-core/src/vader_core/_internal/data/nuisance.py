"""Regressions beside covariates whose own coefficients are of no interest."""

import numpy as np

from .regression import regress

_COLLINEAR = 1e-10  # a share of the variance
_RIDGE = 1e-5  # keeps the fit finite where a covariate parts cases from controls, and moves no other


def basis(columns: np.ndarray) -> np.ndarray:
    """Uncorrelated columns of mean 0 and SD 1 that say what these do. Constant and repeated ones vanish."""
    if not columns.size or not (varying := np.ptp(columns, axis=0) > 0).any():
        return columns[:, :0]
    standard = columns[:, varying] - columns[:, varying].mean(axis=0)
    standard /= standard.std(axis=0)
    variances, axes = np.linalg.eigh(standard.T @ standard / len(standard))
    kept = variances > _COLLINEAR
    return standard @ (axes[:, kept] / np.sqrt(variances[kept]))


def residuals(values: np.ndarray, covariates: np.ndarray) -> np.ndarray:
    """What the mean and a `basis` of covariates leave."""
    centred = values - values.mean()
    return centred - covariates @ (covariates.T @ centred / len(values))


def varies_beside(values: np.ndarray, covariates: np.ndarray) -> bool:
    """Whether the covariates leave something of `values`, with two people for each of them."""
    enough = len(values) > 2 * covariates.shape[1] and len(values) and np.ptp(values)
    return bool(enough and residuals(values, covariates).var() > _COLLINEAR * values.var())


def logistic(
    labels: np.ndarray, columns: np.ndarray, covariates: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The fitted log odds, and the coefficients of `columns` (the first is all 1) with their covariance."""
    design, own = np.column_stack([columns, covariates]), columns.shape[1]
    ridge = _RIDGE * (np.arange(1, design.shape[1]) >= own)
    point, covariance = regress(design[:, 1:], labels, ridge=ridge)
    return design @ point, point[:own], covariance[:own, :own]
