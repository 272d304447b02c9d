"""What a panel shows about its people: ancestry, close relatives, and where genomes differ most.

All three begin with a sketch, in which random sums of variants stand for the variants.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from ...compute.threads import ordered_map
from .panel import Panel

MANY_PEOPLE = 8000  # beyond this, rough sums are precise enough
_SKETCH_ROWS = 1024
_MOST_AXES, _LEADING, _WIDE_BASIS = 10, 32, 512
_FEW_DIMENSIONS = 2000  # independent variants
_DISTINCT, _SHARED = 3, 0.6
_LEAST_LIKENESS, _MOST_RELATIVES = 0.15, 100  # a correlation of genotypes; a number per person, on average
_FEWEST_TO_TELL = 500  # variants
_LEAST_WEIGHT = 0.003  # as if one person in fifty had a sibling
_TILE = 1024


@dataclass(frozen=True)
class Structure:
    """Arrays are people × columns."""

    axes: np.ndarray  # of ancestry
    basis: np.ndarray  # spans the directions in which K is far from constant
    relatives: sparse.csr_array | None  # A, with rows of length one; AAᵀ is what relatives have in common

    @classmethod
    def find(cls, panel: Panel, ranks: np.ndarray) -> "Structure":
        """`ranks` put the people in an order that does not depend on the file's."""
        sketch = _sketch(panel)
        values, vectors = np.linalg.eigh((sketch @ sketch.T).astype(np.float64))
        values, vectors = values[::-1], vectors[:, ::-1].astype(np.float32)
        leading = orthonormal(sketch.T @ vectors[:, :_LEADING])
        for _ in range(2):
            leading = orthonormal(panel.times(leading))
        axes, basis = _ancestry_axes(panel, leading), leading
        rest = values[_MOST_AXES:]
        if rest @ rest / rest.sum() ** 2 > 1 / _FEW_DIMENSIONS + 1 / len(sketch) + 1 / panel.n_people:
            basis = orthonormal(panel.times(orthonormal(sketch.T @ vectors[:, :_WIDE_BASIS])))
        if len(panel) < _FEWEST_TO_TELL:
            return cls(axes, basis, None)
        sketch -= sketch @ axes @ axes.T
        return cls(axes, basis, _relatives(sketch, ranks, panel.threads))


def orthonormal(vectors: np.ndarray) -> np.ndarray:
    """Columns that span those of `vectors`, but for directions in which these are next to nothing."""
    exact = vectors.astype(np.float64)
    values, turn = np.linalg.eigh(exact.T @ exact)
    kept = values > 1e-8 * values.max(initial=0)
    return (exact @ (turn[:, kept] / np.sqrt(values[kept]))).astype(np.float32)


def _sketch(panel: Panel) -> np.ndarray:
    """Sums × people. Two people's columns have about the product of their standardised genotypes."""
    size = min(len(panel), _SKETCH_ROWS if panel.n_people <= MANY_PEOPLE else _SKETCH_ROWS // 2)
    weights = np.random.default_rng(0).choice(np.array([-1, 1], np.float32), len(panel)) / panel.sd
    sketch = np.zeros((size, panel.n_people), np.float32)
    for rows, terms in panel.map(lambda rows, calls: (rows, calls * weights[rows, None])):
        for row, term in enumerate(terms, rows.start):
            sketch[row % size] += term
    sketch -= sketch.mean(axis=1, keepdims=True)
    return sketch


def _ancestry_axes(panel: Panel, leading: np.ndarray) -> np.ndarray:
    """The principal components that stand out and show in both halves of the genome, as local LD does not."""
    loadings = panel.loadings(leading).astype(np.float64)
    values, turn = np.linalg.eigh(loadings.T @ loadings / len(panel))
    distinct = np.flatnonzero(values > _DISTINCT * values[0])[-_MOST_AXES:]
    axes = leading @ turn[:, distinct].astype(np.float32)
    if not len(distinct):
        return axes
    sizes = np.bincount(panel.region, minlength=panel.regions.count).cumsum()
    first = np.arange(len(sizes)) <= abs(sizes - len(panel) / 2).argmin()
    halves = np.column_stack([first, panel.regions.kept[:, :-1][:, first].all(axis=1)])
    one, other = np.hsplit(panel.times(np.tile(axes, 2), halves.repeat(len(distinct), axis=1)), 2)
    return axes[:, np.vecdot(one, other, axis=0) > _SHARED * values[distinct] ** 2]


def _relatives(sketch: np.ndarray, ranks: np.ndarray, threads: int) -> sparse.csr_array | None:
    """By how much each pair's correlation passes a threshold, in rows of length one. None if few do."""
    sketch /= np.sqrt(np.einsum("ij,ij->j", sketch, sketch)).clip(1e-12)
    n_people = len(ranks)
    some = sketch[:, ranks % (n_people // 100 + 1) == 0].T @ sketch
    least = np.float32(max(_LEAST_LIKENESS, np.quantile(some, max(1 - _MOST_RELATIVES / n_people, 0))))
    if least > 0.9:  # the people are copies of a few
        least = np.float32(0.9)

    def pairs(corner: tuple[int, int]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        top, left = corner
        likeness = sketch[:, top : top + _TILE].T @ sketch[:, left : left + _TILE]
        i, j = np.divmod(np.flatnonzero(likeness > least), likeness.shape[1])
        i, j = i[above := top + i < left + j], j[above]
        return (top + i).astype(np.int32), (left + j).astype(np.int32), (likeness[i, j] - least) / (1 - least)

    corners = ((top, left) for top in range(0, n_people, _TILE) for left in range(top, n_people, _TILE))
    i, j, excess = map(np.concatenate, zip(*ordered_map(pairs, corners, threads), strict=True))
    if 2 * excess @ excess < _LEAST_WEIGHT * n_people:
        return None
    upper = sparse.csr_array((excess, (i, j)), shape=(n_people, n_people))
    matrix = upper + upper.T + sparse.identity(n_people, np.float32)
    return sparse.csr_array(matrix.multiply(1 / np.sqrt(matrix.power(2).sum(axis=1)).reshape(-1, 1)))
