"""Whether a reference has people like a projected person. It needs no labels.

A projection shows only the directions in which the reference varies, so someone of an absent ancestry can
land anywhere. What gives them away is the part of their genotypes that the components leave unexplained.
"""

import numpy as np
from scipy.spatial import KDTree
from scipy.stats import median_abs_deviation

from .projection import LOW_COVERAGE, Projection

_ENOUGH_VARIANTS = 5000  # at any coverage
# How much more may be unexplained than in the reference. Inbreeding adds its coefficient and an absent
# ancestry its F_ST, so the first limit, which is for people among the reference's, lets a cousins' child by.
_EXCESS_NEAR, _EXCESS_FAR = 0.1, 0.02
_DEVIATIONS = 3
_NEIGHBOURS = 5
_FAR_QUANTILE = 0.95
_FAR_IN_NOISE = 6


def is_placed(projection: Projection) -> np.ndarray:
    """Whether each person has enough of the variants for their components to mean something."""
    coverage = projection.coverage
    return (coverage >= LOW_COVERAGE) | (coverage * len(projection.variants) >= _ENOUGH_VARIANTS)


def is_foreign(projection: Projection) -> np.ndarray:
    """Whether the components leave too much of each person's genotypes unexplained.

    A mixture of the reference's ancestries is not foreign, though nobody there may be so mixed.
    """
    usual, coverage = projection.reference_unexplained, projection.coverage.clip(1e-9)
    chance = _DEVIATIONS * median_abs_deviation(usual, scale="normal") / np.sqrt(coverage)
    # The fit flatters the reference's own people, so outbred people start from 1. Inbred lines start from 2.
    excess = projection.unexplained - max(1, np.median(usual)) - chance
    foreign, doubtful = excess > _EXCESS_NEAR, (excess > _EXCESS_FAR) & (excess <= _EXCESS_NEAR)
    if doubtful.any():
        fitted = projection.components
        scale = fitted.are_broad() / fitted.noise()
        tree = KDTree(fitted.scores * scale)
        own = np.asarray(tree.query(tree.data, [min(_NEIGHBOURS + 1, tree.n)])[0])
        gaps = np.asarray(tree.query(projection.scores[doubtful] * scale, [min(_NEIGHBOURS, tree.n)])[0])
        foreign[doubtful] = gaps[:, 0] > max(np.quantile(own, _FAR_QUANTILE), _FAR_IN_NOISE)
    return foreign
