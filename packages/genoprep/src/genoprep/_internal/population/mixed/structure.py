"""What a panel shows about its people: ancestry, groups, close relatives, and where genomes differ most.

All begin with a sketch, in which random sums of variants stand for the variants.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from ...base.threads import ordered_map
from .panel import Panel

MANY_PEOPLE = 8000  # beyond this, rough sums are precise enough
_SKETCH_ROWS, _SKETCH_STEP = 1024, 16
_MOST_AXES, _LEADING, _WIDE_BASIS = 10, 32, 512
_FEW_DIMENSIONS = 2000  # independent variants
_DISTINCT, _SHARED = 3, 0.6  # in units of an eigenvalue, and of its square
_PEOPLE_PER_DIRECTION = 20  # among more directions, halves would agree by chance
_LEAST_LIKENESS, _MOST_RELATIVES = 0.15, 100  # a correlation of genotypes; a number per person, on average
_FEWEST_TO_TELL = 500  # variants
_LEAST_WEIGHT = 0.003  # as if one person in fifty had a sibling
_TILE = 1024


@dataclass(frozen=True)
class Structure:
    """Arrays are people × columns."""

    axes: np.ndarray  # of ancestry, so clear that they become covariates
    groups: np.ndarray  # G, the further directions that show in all chromosomes, as large families do
    relatives: sparse.csr_array | None  # A, with rows of length one; AAᵀ is what relatives have in common
    basis: np.ndarray  # spans the directions in which the covariance is far from constant

    @classmethod
    def find(cls, panel: Panel, ranks: np.ndarray) -> "Structure":
        """`ranks` put the people in an order that does not depend on the file's."""
        sketch = _sketch(panel)
        values, vectors = np.linalg.eigh((sketch @ sketch.T).astype(np.float64))
        rest, vectors = values[:-_MOST_AXES], vectors[:, ::-1].astype(np.float32)
        basis = leading = orthonormal(sketch.T @ vectors[:, :_LEADING])
        for _ in range(4 if panel.n_people <= MANY_PEOPLE else 1):
            basis = leading = orthonormal(panel.times(leading))
        halves = _by_halves(panel, leading)
        axes = _ancestry_axes(leading, *halves)
        if rest @ rest / rest.sum() ** 2 > 1 / _FEW_DIMENSIONS + 1 / len(sketch) + 1 / panel.n_people:
            basis = orthonormal(sketch.T @ vectors[:, :_WIDE_BASIS])
            halves = _by_halves(panel, basis[:, -max(panel.n_people // _PEOPLE_PER_DIRECTION, _LEADING) :])
        groups = _groups(*(half - axes @ (axes.T @ half) for half in halves))
        sketch -= sketch @ axes @ axes.T
        relatives = _relatives(sketch, ranks, panel.threads) if len(panel) >= _FEWEST_TO_TELL else None
        return cls(axes, groups, relatives, np.hstack([basis, groups / np.linalg.norm(groups, axis=0)]))


def orthonormal(vectors: np.ndarray) -> np.ndarray:
    """Columns that span those of `vectors`, but for directions in which these are next to nothing."""
    exact = vectors.astype(np.float64)
    return (exact @ _whitening(exact)).astype(np.float32)


def _whitening(vectors: np.ndarray) -> np.ndarray:
    """What makes `vectors` orthonormal. The direction in which they are longest comes last."""
    values, turn = np.linalg.eigh(vectors.T @ vectors)
    kept = values > 1e-8 * values.max(initial=0)
    return turn[:, kept] / np.sqrt(values[kept])


def _sketch(panel: Panel) -> np.ndarray:
    """Sums × people. Two people's columns have about the product of their standardised genotypes."""
    size = min(len(panel), _SKETCH_ROWS if panel.n_people <= MANY_PEOPLE else _SKETCH_ROWS // 2)
    weights = np.random.default_rng(0).choice(np.array([-1, 1], np.float32), len(panel)) / panel.sd
    sketch = np.zeros((size, panel.n_people), np.float32)

    def add(first: int) -> None:
        for start in range(first, len(panel), size):
            rows = slice(start, start + min(_SKETCH_STEP, size - first))
            terms = panel.calls[rows].unpack(np.arange(4, dtype=np.float32))
            sketch[first : first + len(terms)] += terms * weights[rows, None]

    list(ordered_map(add, range(0, size, _SKETCH_STEP), panel.threads))
    sketch -= sketch.mean(axis=1, keepdims=True)
    return sketch


def _by_halves(panel: Panel, vectors: np.ndarray) -> list[np.ndarray]:
    """`vectors` times the K of each half of the genome. Only structure shows in both; local LD does not."""
    sizes = np.bincount(panel.region, minlength=panel.regions.count).cumsum()
    first = np.arange(len(sizes)) <= abs(sizes - len(panel) / 2).argmin()
    second = np.logical_and.reduce(panel.regions.kept[:, :-1][:, first], axis=1)
    return [panel.filter(half[panel.region]).times(vectors).astype(np.float64) for half in (first, second)]


def _ancestry_axes(leading: np.ndarray, one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """The principal components that stand out from the last of the `leading`, and show in both halves."""
    values, turn = np.linalg.eigh(leading.T @ (one + other) / 2)
    shared = np.sum((one @ turn) * (other @ turn), axis=0) > _SHARED * values**2
    chosen = np.flatnonzero(shared & (values > _DISTINCT * values[0]))[-_MOST_AXES:]
    return orthonormal((one + other) @ turn[:, chosen] / values[chosen])


def _groups(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """The directions in which two halves agree, as in canonical correlation. GGᵀ's mean diagonal is 1."""
    mean = (one + other) / 2
    unit = _whitening(mean)
    apart = (one - mean) @ unit
    disagreement, turn = np.linalg.eigh(apart.T @ apart)
    groups = mean @ (unit @ turn[:, disagreement < 1 - _SHARED])
    return (groups * np.sqrt(len(groups) / max(groups.shape[1], 1))).astype(np.float32)


def _relatives(sketch: np.ndarray, ranks: np.ndarray, threads: int) -> sparse.csr_array | None:
    """By how much each pair's correlation passes a threshold, in rows of length one. None if few do."""
    sketch /= np.sqrt(np.einsum("ij,ij->j", sketch, sketch)).clip(1e-12)
    n_people = len(ranks)
    some = sketch[:, ranks % (n_people // 100 + 1) == 0].T @ sketch
    crowded = np.quantile(some, max(1 - _MOST_RELATIVES / n_people, 0))
    least = np.float32(np.clip(crowded, _LEAST_LIKENESS, 0.9))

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
