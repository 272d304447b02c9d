"""Ancestry from principal components: k-means within each label of a reference, then the nearest cluster.

One cluster a label would misplace admixed people, who lie along a line between tight groups. So a label
gets several clusters, and distances are measured in its own spread around them. One run of k-means is
arbitrary at the edges, so labels pool coarser and finer runs, and distances are the mean of several.
"""

from dataclasses import dataclass

import numpy as np
from scipy.cluster.vq import kmeans, vq
from scipy.spatial.distance import cdist
from scipy.special import chdtri, logsumexp

_PEOPLE_PER_CLUSTER = 30  # for distances and outliers
_POOLED_SIZES = (1000, 60, 30, 20, 15)  # people per cluster, for labels
_MOST_CLUSTERS = 16
_DISTANCE_RUNS = 10
_POOLED_STARTS = 2
_PRIOR_PEOPLE = 3  # the weight of the spread of all labels in that of each, which steadies a small label
_OUTLIER_CHANCE = 1e-6
_OUTLIER_QUANTILE = 0.99


@dataclass(frozen=True)
class _Clusters:
    """The clusters of one label."""

    centres: np.ndarray
    sizes: np.ndarray
    covariance: np.ndarray

    def distances(self, scores: np.ndarray) -> np.ndarray:
        """The Mahalanobis distance from each person to the nearest centre."""
        return np.sqrt(self._squares(scores).min(axis=1))

    def log_likelihood(self, scores: np.ndarray) -> np.ndarray:
        """Of each person in their likeliest cluster, up to a constant."""
        best = (np.log(self.sizes) - self._squares(scores) / 2).max(axis=1)
        return best - np.linalg.slogdet(self.covariance)[1] / 2

    def _squares(self, scores: np.ndarray) -> np.ndarray:
        whiten = np.linalg.inv(np.linalg.cholesky(self.covariance)).T
        return cdist(scores @ whiten, self.centres @ whiten, "sqeuclidean")


@dataclass(frozen=True)
class Assignment:
    labels: np.ndarray
    distances: np.ndarray
    outliers: np.ndarray


def assign_ancestry(scores: np.ndarray, reference: np.ndarray, labels: np.ndarray) -> Assignment:
    """The label under which each row of `scores` is likeliest, given the `labels` of the `reference` rows.

    An outlier is further from its cluster than one normal draw in a million, and than 99% of the reference.
    """
    names, codes = np.unique(labels, return_inverse=True)
    groups = [reference[codes == code] for code in range(len(names))]
    rng = np.random.default_rng(0)
    runs = [_cluster(rng, groups, _PEOPLE_PER_CLUSTER, starts=1) for _ in range(_DISTANCE_RUNS)]
    # The leading components, one a label, part the labels. The rest are largely noise, so they count once.
    evidence = [_evidence(rng, scores[:, :k], [g[:, :k] for g in groups]) for k in (len(names), None)]
    best = np.sum(evidence, axis=0).argmax(axis=0)
    usual, nearest = _distances(runs, reference, codes), _distances(runs, scores, best)
    limit = max(np.sqrt(chdtri(scores.shape[1], _OUTLIER_CHANCE)), np.quantile(usual, _OUTLIER_QUANTILE))
    return Assignment(names[best], nearest, nearest > limit)


def _distances(runs: list[list[_Clusters]], scores: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """From each person to the nearest cluster of their own label, averaged over clusterings."""
    total = np.zeros(len(scores))
    for run in runs:
        for code, label in enumerate(run):
            total[codes == code] += label.distances(scores[codes == code])
    return total / len(runs)


def _evidence(rng: np.random.Generator, scores: np.ndarray, groups: list[np.ndarray]) -> np.ndarray:
    """Labels × people: the log of the likelihood, summed over clusterings."""
    runs = (_cluster(rng, groups, size, _POOLED_STARTS) for size in _POOLED_SIZES)
    return logsumexp([[label.log_likelihood(scores) for label in run] for run in runs], axis=0)


def _cluster(rng: np.random.Generator, groups: list[np.ndarray], size: int, starts: int) -> list[_Clusters]:
    """Each label's people, in clusters of about `size`."""
    fits = [_k_means(rng, group, np.clip(len(group) // size, 1, _MOST_CLUSTERS), starts) for group in groups]
    residuals = [group - centres[nearest] for group, (centres, nearest) in zip(groups, fits, strict=True)]
    floor = 1e-9 * np.concatenate(groups).var(axis=0).max()
    prior = _PRIOR_PEOPLE * np.diag(np.mean(np.concatenate(residuals) ** 2, axis=0) + floor)
    return [
        _Clusters(
            centres, np.bincount(nearest), (own.T @ own + prior) / (len(own) - len(centres) + _PRIOR_PEOPLE)
        )
        for own, (centres, nearest) in zip(residuals, fits, strict=True)
    ]


def _k_means(
    rng: np.random.Generator, points: np.ndarray, k: int, starts: int
) -> tuple[np.ndarray, np.ndarray]:
    """The centres that have points, and each point's centre: the best of several random starts."""
    centres, _ = kmeans(points, k, iter=starts, thresh=1e-9 * points.std(), seed=rng)
    used, nearest = np.unique(vq(points, centres)[0], return_inverse=True)
    return centres[used], nearest
