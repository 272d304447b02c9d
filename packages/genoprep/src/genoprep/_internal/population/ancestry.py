"""Ancestry from principal components: k-means within each label of a reference, then the nearest cluster.

One cluster a label would misplace admixed people, who lie along a line between tight groups. So a label
gets several clusters, and distances are measured in its own spread around them. One run of k-means is
arbitrary at the edges, so labels pool coarser and finer runs, and distances are the mean of several.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.cluster.vq import kmeans, vq
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist
from scipy.special import chdtri, logsumexp

from .pca import Components

_PEOPLE_PER_CLUSTER = 30  # for distances and outliers
_POOLED_SIZES = (1000, 60, 30, 20, 15)  # people per cluster, for labels
_MOST_CLUSTERS = 16
_DISTANCE_RUNS = 10
_POOLED_STARTS = 2
_PRIOR_PEOPLE = 3  # the weight of the spread of all labels in that of each, which steadies a small label
_OUTLIER_CHANCE = 1e-6
_OUTLIER_QUANTILE = 0.99
_NEIGHBOURS, _MINGLING = 5, 0.1  # the share of a label's nearest neighbours who have one other label
_CLINE = 2 / 3  # a label's least length, over its median distance to the others
_END, _NEAR_END = 0.05, 0.2  # shares of a cline's people
_TAPERING = 1.25  # how much further apart they lie near an end that tapers, than along the whole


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
    labels: np.ndarray  # the nearest, of outliers too
    distances: np.ndarray
    outliers: np.ndarray


def assign_ancestry(
    scores: np.ndarray, coverage: np.ndarray, components: Components, labels: np.ndarray
) -> Assignment:
    """The label under which each row of `scores` is likeliest, given the `labels` of the fitted people.

    An outlier is further from its cluster than one normal draw in a million, and than 99% of the reference,
    allowing for the noise of a low `coverage`; or lies at the open end of its label's cline.
    """
    names, codes = np.unique(labels, return_inverse=True)
    groups = [components.scores[codes == code] for code in range(len(names))]
    # On a family's component, any relative of that family lies far from everyone.
    broad = components.are_broad()
    rng = np.random.default_rng(0)
    narrowed = [group[:, broad] for group in groups]
    runs = [_cluster(rng, narrowed, _PEOPLE_PER_CLUSTER, starts=1) for _ in range(_DISTANCE_RUNS)]
    # The leading components, one a label, part the labels. The rest are largely noise, so they count once.
    evidence = [_evidence(rng, scores[:, :k], [g[:, :k] for g in groups]) for k in (len(names), None)]
    best = np.sum(evidence, axis=0).argmax(axis=0)
    usual = _distances(runs, components.scores[:, broad], codes)
    nearest = _distances(runs, scores[:, broad], best)
    limit = max(np.sqrt(chdtri(broad.sum(), _OUTLIER_CHANCE)), np.quantile(usual, _OUTLIER_QUANTILE))
    outliers = nearest * np.sqrt(coverage) > limit
    scale = broad / components.noise()
    kin = _merge_overlapping(components.scores * scale, codes)
    merged = [components.scores[kin[codes] == code] * scale for code in range(kin.max() + 1)]
    for code, direction, end in _open_ends(merged):
        outliers |= (kin[best] == code) & (scores * scale @ direction > end + 1 / np.sqrt(coverage) - 1)
    return Assignment(names[best], nearest, outliers)


def _merge_overlapping(points: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """A number for each label, which labels share if their people mingle, as along one cline."""
    neighbours = codes[np.asarray(KDTree(points).query(points, min(_NEIGHBOURS + 1, len(points)))[1])[:, 1:]]
    counts = np.zeros((codes.max() + 1,) * 2)
    np.add.at(counts, (codes[:, None], neighbours), 1)
    return connected_components(counts > _MINGLING * counts.sum(axis=1, keepdims=True), directed=False)[1]


def _open_ends(groups: list[np.ndarray]) -> Iterator[tuple[int, np.ndarray, float]]:
    """The label, direction and place of each end of a cline that leads to an ancestry without a label.

    Admixed people crowd towards the population that gave them most, and the last few are as good as of it.
    Unless the reference has that population, all of its people would take their label.
    The scores of the `groups` are in units of their noise.
    """
    centres = np.array([np.median(group, axis=0) for group in groups])
    for code, group in enumerate(groups if len(groups) > 1 else []):
        others = np.delete(centres, code, axis=0)
        axis = np.linalg.svd(group - group.mean(axis=0), full_matrices=False)[2][0]
        for direction in axis, -axis:
            places = group @ direction
            start, inner, end = np.quantile(places, [_END, 1 - _NEAR_END, 1 - _END])
            length, tip = end - start, group[places >= end].mean(axis=0)
            is_cline = length > _CLINE * np.median(np.linalg.norm(others - centres[code], axis=1))
            spacing = (end - inner) / (_NEAR_END - _END)
            is_crowded = spacing < _TAPERING * length / (1 - 2 * _END)
            leads_to = (others @ direction > inner) & (np.linalg.norm(others - tip, axis=1) < length)
            if len(group) * _END >= 1 and is_cline and is_crowded and not leads_to.any():
                yield code, direction, end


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
