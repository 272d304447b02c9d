"""What a genetic score says about the trait beyond the covariates. docs/methods.md defines the measures."""

import numpy as np
from scipy.special import ndtri
from scipy.stats import norm

from ..data.nuisance import logistic, residuals, varies_beside
from ..data.traits import sigmoid
from .delong import p_value
from .measures import Estimate, area_under_roc
from .quantities import jackknife_error, means
from .strata import TOPS, top_against_middle

_SEPARATED = 1e3  # an error of the log odds per SD that no finite estimate has

Measured = tuple[dict[str, Estimate], float]  # and the two-sided p-value of the score's effect


def measure_adjusted(
    values: np.ndarray,
    scores: np.ndarray,
    covariates: np.ndarray,
    *,
    quantitative: bool,
    prevalence: float | None = None,
) -> Measured:
    """`covariates` are as from `nuisance.basis`. A measure that these people leave undefined is NaN."""
    top = "difference_top" if quantitative else "or_top"
    names = ["incremental_r2", "effect_per_sd"] if quantitative else ["adjusted_auc", "or_per_sd"]
    names += [f"{top}_{share}" for share in TOPS]
    names += [] if quantitative else ["nagelkerke_r2", *["liability_r2"] * bool(prevalence)]
    found = dict.fromkeys(names, Estimate())
    if not (varies_beside(values, covariates) and varies_beside(scores, covariates)):
        return found, np.nan
    scores = (scores - scores.mean()) / scores.std(ddof=1)
    measured, p = (_of_quantities if quantitative else _of_cases)(values, scores, covariates)
    for share in TOPS:
        found[f"{top}_{share}"] = top_against_middle(values, scores, covariates, share, quantitative)
    if prevalence:
        observed = _incremental_r2(values, scores, covariates)
        found["liability_r2"] = _squared(liability_r2(observed, means(values), prevalence))
    return found | measured, p


def liability_r2(observed: np.ndarray, case_share: np.ndarray, prevalence: float) -> np.ndarray:
    """From the R² of a linear regression of the status, in a sample with `case_share` (Lee et al. 2012)."""
    threshold = -ndtri(prevalence)
    height, spread = norm.pdf(threshold), prevalence * (1 - prevalence)
    shift = height / prevalence * (case_share - prevalence) / (1 - prevalence)
    with np.errstate(divide="ignore", invalid="ignore"):
        scaled = observed * spread**2 / (height**2 * case_share * (1 - case_share))
        return scaled / (1 + scaled * shift * (shift - threshold))


def _of_cases(labels: np.ndarray, scores: np.ndarray, covariates: np.ndarray) -> Measured:
    found = {"adjusted_auc": _adjusted_auc(labels, scores, covariates)}
    ones = np.ones((len(labels), 1))
    odds, point, covariance = logistic(labels, np.column_stack([ones, scores]), covariates)
    neither, alone = (logistic(labels, ones, given)[0] for given in (covariates[:, :0], covariates))
    losses = [np.logaddexp(0, x) - labels * x for x in (neither, alone, odds)]
    # A score that parts cases from controls has no odds ratio, but its likelihood ratio is finite.
    p = float(2 * norm.sf(np.sqrt(max(2 * (losses[1] - losses[2]).sum(), 0))))
    if (error := np.sqrt(covariance[1, 1])) < _SEPARATED and abs(sigmoid(odds) - labels).max() > 0.1:
        found["or_per_sd"] = Estimate.normal(point[1], error).exp()
    null, without, with_score = (np.exp(2 * means(loss)) for loss in losses)
    found["nagelkerke_r2"] = _squared((without - with_score) / (null - 1))
    return found, p


def _adjusted_auc(labels: np.ndarray, scores: np.ndarray, covariates: np.ndarray) -> Estimate:
    """Of the score less what the covariates add to it among people of one status (Janes and Pepe 2008)."""
    if not covariates.size:
        return area_under_roc(labels, scores)
    unexplained = residuals(labels, covariates)
    gap = unexplained @ scores / (unexplained @ unexplained)
    adjusted = residuals(scores - gap * labels, covariates) + gap * labels
    return area_under_roc(labels, adjusted.round(12), widening=labels.std() / unexplained.std())


def _of_quantities(values: np.ndarray, scores: np.ndarray, covariates: np.ndarray) -> Measured:
    own, unexplained = residuals(scores, covariates), residuals(values, covariates)
    with np.errstate(divide="ignore", invalid="ignore"):
        slope = means(own * unexplained) / means(own**2) * np.sqrt(means(scores**2) / np.mean(scores**2))
    widening = np.sqrt(len(values) / (len(values) - covariates.shape[1]))  # fitted residuals are too small
    error = widening * jackknife_error(slope)
    explained = _squared(_incremental_r2(values, scores, covariates), widening)
    found = {"effect_per_sd": Estimate.normal(slope[0], error), "incremental_r2": explained}
    return found, p_value(slope[0], error)


def _incremental_r2(values: np.ndarray, scores: np.ndarray, covariates: np.ndarray) -> np.ndarray:
    """What the score adds to the R² of a linear regression: in everyone, then without each person."""
    own, before = residuals(scores, covariates), residuals(values, covariates)
    after = before - own * (own @ before) / (own @ own)
    return means(before**2 - after**2) / means((values - values.mean()) ** 2)


def _squared(jackknife: np.ndarray, widening: float = 1) -> Estimate:
    """An R² with the interval of its root, which is near normal even where the R² is near 0."""
    if not (value := float(jackknife[0].clip(0, 1))) > 0:
        return Estimate(value)
    root = np.sqrt(value)
    _, low, high = np.clip(Estimate.normal(root, widening * jackknife_error(jackknife) / (2 * root)), 0, 1)
    return Estimate(value, low**2, high**2)
