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
_DISTINCT, _SHARED = 3, 0.6  # in units of an eigenvalue, and of its square
_FAINT, _ASSOCIATED_Z = 0.01, 4  # an axis' share of the genotypes' variance; its test against the trait
_LEAST_LIKENESS, _MOST_RELATIVES = 0.15, 100  # a correlation of genotypes; a number per person, on average
_FEWEST_TO_TELL = 500  # variants
_LEAST_WEIGHT = 0.003  # as if one person in fifty had a sibling
_TILE = 1024


@dataclass(frozen=True)
class Structure:
    """Arrays are people × columns."""

    axes: np.ndarray  # of ancestry
    faint_axes: np.ndarray  # of ancestry or of chance
    basis: np.ndarray  # spans the directions in which K is far from constant
    relatives: sparse.csr_array | None  # A, with rows of length one; AAᵀ is what relatives have in common

    @classmethod
    def find(cls, panel: Panel, ranks: np.ndarray) -> "Structure":
        """`ranks` put the people in an order that does not depend on the file's."""
        sketch = _sketch(panel)
        values, vectors = np.linalg.eigh((sketch @ sketch.T).astype(np.float64))
        values, vectors = values[::-1], vectors[:, ::-1].astype(np.float32)
        leading = orthonormal(sketch.T @ vectors[:, :_LEADING])
        for _ in range(5 if panel.n_people <= MANY_PEOPLE else 2):
            leading = orthonormal(panel.times(leading))
        (axes, faint), rest = _ancestry_axes(panel, leading), values[_MOST_AXES:]
        is_narrow = rest @ rest / rest.sum() ** 2 < 1 / _FEW_DIMENSIONS + 1 / len(sketch) + 1 / panel.n_people
        basis = leading if is_narrow else orthonormal(sketch.T @ vectors[:, :_WIDE_BASIS])
        sketch -= sketch @ axes @ axes.T
        relatives = _relatives(sketch, ranks, panel.threads) if len(panel) >= _FEWEST_TO_TELL else None
        return cls(axes, faint, basis, relatives)

    def axes_for(self, residuals: np.ndarray) -> np.ndarray:
        """Those that are to be covariates of a trait: the clear ones, and the faint ones that it follows."""
        z = residuals @ self.faint_axes / np.sqrt(np.mean(residuals**2))
        return np.hstack([self.axes, self.faint_axes[:, abs(z) > _ASSOCIATED_Z]])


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


def _ancestry_axes(panel: Panel, leading: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The principal components that show in both halves of the genome, as local LD does not.

    First come those that stand out from the last of the `leading`, and then the fainter ones.
    """
    loadings = panel.loadings(leading).astype(np.float64)
    values, turn = np.linalg.eigh(loadings.T @ loadings / len(panel))
    last, values, axes = values[0], values[-_MOST_AXES:], leading @ turn[:, -_MOST_AXES:].astype(np.float32)
    sizes = np.bincount(panel.region, minlength=panel.regions.count).cumsum()
    first = np.arange(len(sizes)) <= abs(sizes - len(panel) / 2).argmin()
    halves = np.column_stack([first, panel.regions.kept[:, :-1][:, first].all(axis=1)])
    one, other = np.hsplit(panel.times(np.tile(axes, 2), halves.repeat(len(values), axis=1)), 2)
    shared, distinct = np.vecdot(one, other, axis=0) > _SHARED * values**2, values > _DISTINCT * last
    return axes[:, shared & distinct], axes[:, shared & ~distinct & (values < _FAINT * panel.n_people)]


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
