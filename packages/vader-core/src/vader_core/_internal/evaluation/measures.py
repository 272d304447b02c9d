"""One model's measures on one group of people, each with a 95% interval. docs/methods.md defines them."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit, ndtri

from ..data.logistic import fit_line
from .delong import AucComponents

Z = float(ndtri(0.975))
RESAMPLES = 1000
MEASURES = ["auc", "accuracy", "ap", "precision", "recall", "f1", "mcc", "brier"]
MEASURES += ["calibration_intercept", "calibration_slope"]
_CERTAIN = 1e-12  # how near a probability may come to 0 or 1 before its logit is taken


class Estimate(NamedTuple):
    value: float = np.nan
    low: float = np.nan
    high: float = np.nan

    @classmethod
    def normal(cls, value: float, standard_error: float) -> "Estimate":
        return cls(value, value - Z * standard_error, value + Z * standard_error)

    @classmethod
    def resampled(cls, value: float, resamples: np.ndarray) -> "Estimate":
        return cls(value, *np.nanpercentile(resamples, [2.5, 97.5]).tolist())

    def exp(self) -> "Estimate":
        with np.errstate(over="ignore"):
            return Estimate(*np.exp(self).tolist())

    def columns(self, name: str) -> dict[str, float]:
        return {name: float(self.value), f"{name}_low": float(self.low), f"{name}_high": float(self.high)}


def measure(
    labels: np.ndarray, scores: np.ndarray, probabilities: np.ndarray | None, *, threshold: float
) -> dict[str, Estimate]:
    """All `MEASURES`. One that these people or the lack of probabilities leave undefined is NaN."""
    found = dict.fromkeys(MEASURES, Estimate())
    both = 0 < labels.sum() < len(labels)
    if both:
        found["auc"], found["ap"] = area_under_roc(labels, scores), average_precision(labels, scores)
    if probabilities is not None and len(labels) > 1:
        found |= classification(labels, probabilities >= threshold)
        errors = (probabilities - labels) ** 2
        brier = Estimate.normal(errors.mean(), errors.std(ddof=1) / np.sqrt(len(errors)))
        found["brier"] = Estimate(*np.clip(brier, 0, 1))
        if both:
            line = fit_line(labels, logit(probabilities.clip(_CERTAIN, 1 - _CERTAIN)))
            found["calibration_intercept"] = Estimate.normal(line.intercept, line.intercept_se)
            found["calibration_slope"] = Estimate.normal(line.slope, line.slope_se)
    return found


def area_under_roc(labels: np.ndarray, scores: np.ndarray, *, widening: float = 1) -> Estimate:
    """The interval is DeLong's on the logit scale, which keeps it between 0 and 1."""
    components = AucComponents.of(labels, scores)
    area = components.auc
    if area in (0, 1):
        return Estimate(area)
    error = widening * components.standard_error / (area * (1 - area))
    _, low, high = expit(Estimate.normal(logit(area), error))
    return Estimate(area, low, high)


def ranked_counts(labels: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """The cases (row 0) and controls (row 1) at each distinct score, from the highest down."""
    rank = np.unique(-scores, return_inverse=True)[1]
    return np.array([np.bincount(rank, weights) for weights in (labels, 1 - labels)])


def average_precision(labels: np.ndarray, scores: np.ndarray) -> Estimate:
    def of(counts: np.ndarray) -> float:
        precision = counts[0].cumsum() / np.maximum(counts.sum(axis=0).cumsum(), 1)
        return float(counts[0] @ precision / counts[0].sum()) if counts[0].any() else np.nan

    # Only ranks with a case count, so the controls between two such ranks join the lower one.
    counts = ranked_counts(labels, scores)
    ends = np.flatnonzero(counts[0]) + 1
    counts = np.add.reduceat(counts, np.r_[0, ends[ends < counts.shape[1]]], axis=1)
    cells = np.repeat(np.arange(counts.size), counts.ravel().astype(int))
    rng = np.random.default_rng(0)
    drawn = (np.bincount(rng.choice(cells, len(cells)), minlength=counts.size) for _ in range(RESAMPLES))
    return Estimate.resampled(of(counts), np.array([of(resample.reshape(2, -1)) for resample in drawn]))


def classification(labels: np.ndarray, called: np.ndarray) -> dict[str, Estimate]:
    """How the people `called` cases agree with `labels`."""
    counts = np.bincount(2 * labels.astype(int) + called, minlength=4)
    tn, fp, fn, tp = counts
    found = {
        "accuracy": proportion(tp + tn, len(labels)),
        "precision": proportion(tp, tp + fp),
        "recall": proportion(tp, tp + fn),
    }
    if tp + fn and tn + fp:
        drawn = np.random.default_rng(0).multinomial(len(labels), counts / len(labels), RESAMPLES)
        tn, fp, fn, tp = np.vstack([counts, drawn]).T.astype(float)
        f1 = 2 * tp / np.maximum(2 * tp + fp + fn, 1)
        mcc = (tp * tn - fp * fn) / np.sqrt(np.maximum((tp + fp) * (tp + fn) * (tn + fp) * (tn + fn), 1))
        found |= {"f1": Estimate.resampled(f1[0], f1[1:]), "mcc": Estimate.resampled(mcc[0], mcc[1:])}
    return found


def proportion(hits: float, total: float) -> Estimate:
    """With Wilson's interval."""
    if not total:
        return Estimate()
    centre = (hits + Z**2 / 2) / (total + Z**2)
    half = Z * np.sqrt(hits * (total - hits) / total + Z**2 / 4) / (total + Z**2)
    return Estimate(hits / total, max(centre - half, 0.0), min(centre + half, 1.0))
