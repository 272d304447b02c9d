"""Principal components by a randomized block Krylov method, which reads the dosages once per step.

A variant is centred, divided by sqrt(2p(1 − p)) and set to zero where missing. Scores are scaled so that
the squared distance between two people, over all components, is their mean squared difference per variant.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import numpy as np

from ..base.progress import progress
from ..base.stored import MISSING, SCALE
from ..base.threads import ordered_map

T = TypeVar("T")

_CHUNK_GENOTYPES = 2**21
_FEWEST_CHUNK_ROWS = 64
_SPARE_VECTORS = 14
_MOST_STEPS = 16
_COMPARED_VARIANTS = 500
_SAME_CORRELATION = 0.85  # a parent or sibling has about 0.5
_FAMILY = 10  # people
_FINEST_VARIANTS = 10_000  # more tell apart villages and arrays, not ancestries
_TOLERANCE = 1e-4  # the relative change in every eigenvalue at which the steps end


@dataclass(frozen=True)
class Standardised:
    """Rows `rows` of stored dosages (variants × people, often a memory map), standardised when read."""

    dosages: np.ndarray
    rows: np.ndarray
    af: np.ndarray  # the frequency that each row is standardised by
    threads: int = 1

    def map(self, function: Callable[[slice, np.ndarray, np.ndarray], T]) -> Iterator[T]:
        """`function(part, values, missing)` for consecutive parts of the rows."""

        def work(part: slice) -> T:
            packed, af = self.dosages[self.rows[part]], self.af[part, None]
            values, missing = packed.astype(np.float32), packed == MISSING
            values -= (2 * SCALE * af).astype(np.float32)
            values *= (1 / (SCALE * np.sqrt(2 * af * (1 - af)))).astype(np.float32)
            values[missing] = 0
            return function(part, values, missing)

        step = max(_CHUNK_GENOTYPES // self.dosages.shape[1], _FEWEST_CHUNK_ROWS)
        parts = (slice(start, start + step) for start in range(0, len(self.rows), step))
        return ordered_map(work, parts, self.threads)

    def gram(self, vectors: np.ndarray) -> np.ndarray:
        """ZᵀZ times `vectors`, which are people × columns."""
        return sum(self.map(lambda _, z, __: z.T @ (z @ vectors)), np.zeros(vectors.shape))


@dataclass(frozen=True)
class Components:
    scores: np.ndarray  # people × components
    loadings: np.ndarray  # variants × components, each of length one
    explained: np.ndarray  # each component's share of the variance

    def shrinkage(self) -> np.ndarray:
        """The factor by which each component's scores fall short for people who were not in the fit.

        It follows the spiked covariance model (Lee, Zou and Wright 2010); what is unexplained is noise.
        """
        (n_people, n_components), n_variants = self.scores.shape, len(self.loadings)
        ratio = n_variants / (n_people - 1)
        rank = min(n_variants, n_people - 1)
        if n_components >= rank:
            return np.ones(n_components)
        noise = max(1 - self.explained.sum(), 1e-9) / n_variants * rank / (rank - n_components)
        # Noise alone reaches this edge.
        observed = np.maximum(self.explained / noise, (1 + np.sqrt(ratio)) ** 2)
        half = (observed + 1 - ratio) / 2
        spike = half + np.sqrt((half**2 - observed).clip(0))
        return (spike - 1) / (spike - 1 + ratio)

    def noise(self) -> np.ndarray:
        """How far the projected scores of people of one ancestry scatter by chance."""
        return 1 / (np.sqrt(min(len(self.loadings), _FINEST_VARIANTS)) * self.shrinkage())

    def are_broad(self) -> np.ndarray:
        """Whether each component is carried by more people than a family. The first two always count."""
        squares = self.scores.astype(np.float64) ** 2
        broad = squares.sum(axis=0) ** 2 >= _FAMILY * (squares**2).sum(axis=0)
        return broad | (np.arange(len(broad)) < 2)


def fit_components(genotypes: Standardised, n_components: int) -> Components:
    """The leading components. Each one's sign makes its largest score positive."""
    vectors = _leading_vectors(genotypes, n_components)
    vectors *= np.sign(vectors[abs(vectors).argmax(axis=0), range(n_components)])
    parts, squares = zip(*genotypes.map(lambda _, z, __: (z @ vectors, np.vecdot(z, z).sum())), strict=True)
    loadings = np.concatenate(parts, dtype=np.float64)
    lengths = np.linalg.norm(loadings, axis=0).clip(1e-12)
    scores = vectors * lengths / np.sqrt(len(loadings))
    return Components(scores, loadings / lengths, lengths**2 / np.sum(squares, dtype=np.float64))


def _leading_vectors(genotypes: Standardised, n_components: int) -> np.ndarray:
    """Eigenvectors of ZᵀZ, found within the span of a random block and its products with ZᵀZ."""
    n_people = genotypes.dosages.shape[1]
    width = n_components + _SPARE_VECTORS
    if n_people <= width * _MOST_STEPS:
        gram = sum(genotypes.map(lambda _, z, __: z.T @ z), np.zeros((n_people, n_people)))
        return np.linalg.eigh(gram)[1][:, ::-1][:, :n_components].astype(np.float32)
    basis = np.empty((n_people, width * _MOST_STEPS), np.float32, order="F")
    reduced = np.zeros((basis.shape[1], basis.shape[1]))
    block = np.random.default_rng(0).standard_normal((n_people, width))
    previous = np.zeros(n_components)
    with progress("Finding components", unit="passes") as bar:
        for size in range(width, basis.shape[1] + 1, width):
            old, new = slice(size - width), slice(size - width, size)
            # Once is not enough where the block lies almost within the basis.
            for _ in range(2):
                block = np.linalg.qr(block - basis[:, old] @ (basis[:, old].T @ block.astype(np.float32)))[0]
            basis[:, new] = block
            block = genotypes.gram(basis[:, new])
            reduced[:size, new] = basis[:, :size].T @ block.astype(np.float32)
            values, vectors = np.linalg.eigh(reduced[:size, :size], UPLO="U")
            values = values[::-1][:n_components]
            bar.update()
            if (values - previous <= _TOLERANCE * values).all():
                break
            previous = values
    return basis[:, :size] @ vectors[:, ::-1][:, :n_components].astype(np.float32)


def same_people(
    first: Standardised, second: Standardised, signs: np.ndarray, partners: np.ndarray
) -> np.ndarray:
    """Whether each person of `first` has the genotypes of person `partners` of `second`, give or take errors.

    `signs` is -1 for the rows whose alleles are swapped between the two.
    """
    sums = np.zeros((3, len(partners)))
    for row in range(0, len(signs), max(len(signs) // _COMPARED_VARIANTS, 1)):
        own, other = first.dosages[first.rows[row]], second.dosages[second.rows[row]][partners]
        both = (own != MISSING) & (other != MISSING)
        a, b = (own / SCALE - 2 * first.af[row]) * both, (other / SCALE - 2 * second.af[row]) * both
        sums += signs[row] * a * b, a * a, b * b
    return sums[0] > _SAME_CORRELATION * np.sqrt(sums[1] * sums[2])


class Projected(NamedTuple):
    scores: np.ndarray  # people × components, before correcting for shrinkage
    coverage: np.ndarray  # the share of the variants that each person has
    # The variance of their genotypes about the fit, over that of random mating at the fitted frequencies.
    unexplained: np.ndarray


def project(genotypes: Standardised, loadings: np.ndarray) -> Projected:
    """A score is the least-squares fit of its loadings to the variants that the person has, NaN with none."""
    weights, af = loadings.astype(np.float32), genotypes.af[:, None]
    # Where the fit is f, a standardised genotype has variance 1 + slope × f − f² / 2.
    slopes = ((1 - 2 * af) / np.sqrt(2 * af * (1 - af))).astype(np.float32)

    def sums(part: slice, values: np.ndarray, missing: np.ndarray) -> np.ndarray:
        own = weights[part]
        terms = np.column_stack([own**2, own * slopes[part], np.ones(len(own), np.float32)])
        squares = np.einsum("ij,ij->j", values, values)
        return np.column_stack([values.T @ own, (~missing).T.astype(np.float32) @ terms, squares])

    total = sum(genotypes.map(sums), np.zeros((genotypes.dosages.shape[1], 3 * loadings.shape[1] + 2)))
    (products, lengths, sloped), (called, squares) = np.hsplit(total[:, :-2], 3), total[:, -2:].T
    with np.errstate(invalid="ignore", divide="ignore"):
        fit = products / lengths
        explained = np.vecdot(fit, products)
        unexplained = (squares - explained) / (called + np.vecdot(fit, sloped) - explained / 2)
    return Projected(fit / np.sqrt(len(loadings)), called / len(loadings), unexplained)
