"""One model's measures of a quantitative trait, each with a 95% interval. docs/methods.md defines them.

Most are functions of a few means, so the jackknife takes one pass, and assumes no normal errors.
"""

import numpy as np
from scipy.stats import rankdata

from .delong import p_value
from .measures import Estimate

MEASURES = ["r2", "r", "spearman", "rmse", "mae", "calibration_intercept", "calibration_slope"]
_FEWEST = 4  # people
_ROUNDING = 1e-12  # of a variance, as a share of the mean square


def measure_quantities(values: np.ndarray, scores: np.ndarray) -> dict[str, Estimate]:
    """All `MEASURES`. One that these people leave undefined is NaN."""
    if len(values) < _FEWEST:
        return dict.fromkeys(MEASURES, Estimate())
    slope, errors = _covariance(values, scores) / _variance(scores), scores - values
    unexplained = _positive(1 - r2(values, scores))
    ranked = correlation(rankdata(values), rankdata(scores))[0]
    return {
        "r2": Estimate(1 - unexplained.value, 1 - unexplained.high, 1 - unexplained.low),
        "r": pearson(values, scores),
        # Ranks are not independent, so this error is Bonett and Wright's (2000).
        "spearman": _fisher(ranked, np.sqrt((1 + ranked**2 / 2) / (len(values) - 3))),
        "rmse": _positive(np.sqrt(means(errors**2))),
        "mae": _positive(means(abs(errors))),
        "calibration_intercept": _plain(means(values) - slope * means(scores)),
        "calibration_slope": _plain(slope),
    }


def r2(values: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """R² in everyone, and then without each person in turn."""
    return 1 - means((scores - values) ** 2) / _variance(values)


def correlation(values: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Pearson's r in everyone, and then without each person in turn."""
    return (_covariance(values, scores) / np.sqrt(_variance(values) * _variance(scores))).clip(-1, 1)


def pearson(values: np.ndarray, scores: np.ndarray) -> Estimate:
    r = correlation(values, scores)
    with np.errstate(divide="ignore", invalid="ignore"):
        return _fisher(r[0], jackknife_error(np.arctanh(r)))


def paired_jackknife(first: np.ndarray, second: np.ndarray) -> tuple[float, float, float]:
    """The difference of two results of `r2` or `correlation`, its standard error, and its p-value."""
    gaps = first - second
    gaps[abs(gaps) < _ROUNDING] = 0
    return float(gaps[0]), jackknife_error(gaps), p_value(gaps[0], jackknife_error(gaps))


def means(values: np.ndarray) -> np.ndarray:
    """The mean of everyone, and then without each person in turn."""
    if len(values) < _FEWEST:
        return np.full(2, np.nan)
    return np.r_[values.mean(), (values.sum() - values) / (len(values) - 1)]


def _covariance(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    first, second = (x - np.median(x) if len(x) else x for x in (first, second))
    return means(first * second) - means(first) * means(second)


def _variance(values: np.ndarray) -> np.ndarray:
    """NaN in place of 0, by which it would be divided."""
    variance = _covariance(values, values)
    return np.where(variance > _ROUNDING * variance[0], variance, np.nan)


def jackknife_error(jackknife: np.ndarray) -> float:
    return float(np.sqrt((len(jackknife) - 2) * jackknife[1:].var()))


def _plain(jackknife: np.ndarray) -> Estimate:
    return Estimate.normal(jackknife[0], jackknife_error(jackknife))


def _positive(jackknife: np.ndarray) -> Estimate:
    """With an interval from the log scale."""
    return _plain(np.log(jackknife)).exp() if (jackknife > 0).all() else Estimate(jackknife[0])


def _fisher(r: float, error: float) -> Estimate:
    if not abs(r) < 1:
        return Estimate(r)
    return Estimate(r, *np.tanh(Estimate.normal(np.arctanh(r), error)[1:]))
