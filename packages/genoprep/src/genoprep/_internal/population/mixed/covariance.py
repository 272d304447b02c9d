"""The covariance of a trait, V = g SKS + f SAAᵀS + e I, and its three variances by REML.

K is the panel's relationship matrix, A holds the close relatives, and the diagonal S weighs the people.
Vectors are people × columns, and lie where the covariates have been taken out. There, V's inverse is P.
"""

import numpy as np

from ...base.errors import UserError
from .low_rank import LowRank
from .panel import Panel
from .structure import MANY_PEOPLE, Structure, orthonormal

GENOME, RELATIVES, NOISE = range(3)

_LEAST = np.array([0, 0, 0.03])  # of the variances, for a trait whose own is 1
_TOLERANCE, _MOST_ITERATIONS = 3e-3, 300  # of conjugate gradients
_LEAST_GAIN, _MOST_STEPS = 0.3, 12  # of the log likelihood


class Covariance:
    def __init__(self, panel: Panel, structure: Structure, columns: np.ndarray, weights: np.ndarray) -> None:
        """`columns` are the covariates, and `weights` the diagonal of S."""
        self.panel, self._relatives = panel, structure.relatives
        self.weights = weights.astype(np.float32)[:, None]
        self.columns = orthonormal(columns * self.weights)
        self.variances = np.array([0, 0, 1.0])
        # Twice, since the first round magnifies what is left of the covariates.
        self._basis = orthonormal(self.adjusted(orthonormal(self.adjusted(structure.basis * self.weights))))
        self._images = self._parts(self._basis)[:NOISE]

    def adjusted(self, vectors: np.ndarray) -> np.ndarray:
        """Without what the covariates explain."""
        return (vectors - self.columns @ (self.columns.T @ vectors)).astype(np.float32)

    def approximate(self, region: int = -1) -> LowRank:
        """V's first two parts, without `region`. By default none is left out."""
        (genome, relatives), left_out = self._images, ~self.panel.regions.kept[self.panel.region, region]
        if share := float(left_out.mean()):
            own = self._genome_times(self._basis, panel=self.panel.filter(left_out))
            genome = (genome - share * own) / max(1 - share, 1e-3)
        first, second = self.variances[:NOISE].astype(np.float32)
        return LowRank(self._basis, first * genome + second * relatives)

    def solve(
        self, vectors: np.ndarray, regions: np.ndarray | None = None, start: np.ndarray | None = None
    ) -> np.ndarray:
        """P times `vectors`, each without its one of `regions`, by preconditioned conjugate gradients."""
        if not self.variances[:NOISE].any():
            return vectors / np.float32(self.variances[NOISE])
        kept = None if regions is None else self.panel.regions.kept[:, regions]
        outside = (
            self.panel.n_people - np.einsum("kij,ij->k", self._images, self._basis)
        ) / self.panel.n_people
        directions = self.approximate().directions(self.variances @ [*outside.clip(0), 1])
        solution = np.zeros_like(vectors) if start is None else start.copy()
        residual = vectors.copy() if start is None else vectors - self._times(start, kept)
        enough = _TOLERANCE**2 * _dot(vectors, vectors) + 1e-20
        direction, previous = np.zeros_like(vectors), np.ones(vectors.shape[1], np.float32)
        for _ in range(_MOST_ITERATIONS):
            if (_dot(residual, residual) <= enough).all():
                return solution
            size = _dot(residual, guess := self.adjusted(residual - directions @ (directions.T @ residual)))
            direction = guess + size / previous * direction
            step = size / _dot(direction, change := self._times(direction, kept)).clip(1e-30)
            solution += step * direction
            residual -= step * change
            previous = size.clip(1e-30)
        raise UserError("The mixed model does not converge. Remove copies of people, or pass --plain.")

    def fit(self, trait: np.ndarray, ranks: np.ndarray) -> None:
        """Set the `variances` by Fisher scoring, with traces estimated from random signs.

        Each part T of V has an equation, (Py)ᵀT(Py) = tr(PT). That of the noise has S² for I, so that people
        count as they do in a test, and a case who had next to no risk does not outweigh the rest.
        """
        n_probes, n_steering = (24, 4) if len(trait) <= MANY_PEOPLE else (6, 1)
        signs = np.random.default_rng(0).choice([-1.0, 1.0], (len(trait), n_probes))[ranks]
        probes = self.adjusted(signs)
        tested = self._weighted(self._parts(probes))
        known = np.hstack([trait, probes, *tested[:, :, :n_steering]])
        solved = None
        for _ in range(_MOST_STEPS):
            solved = self.solve(known, start=solved if self.variances[:NOISE].any() else None)
            own, of_probes, of_tested = np.hsplit(solved, [1, 1 + n_probes])
            parts = self._parts(solved[:, : 1 + n_steering])
            seen = np.einsum("kip,ip->k", self._weighted(parts[:, :, :1]), own, dtype=np.float64)
            expected = np.einsum("kip,ip->k", tested, of_probes, dtype=np.float64) / n_probes
            of_tested = of_tested.reshape(len(trait), -1, n_steering)
            slopes = np.einsum("ikp,lip->kl", of_tested, parts[:, :, 1:], dtype=np.float64) / n_steering
            step = _bounded_step(slopes, seen - expected, _LEAST - self.variances)
            self.variances = np.maximum(self.variances + step, _LEAST)
            if abs(step @ slopes @ step) / 4 < _LEAST_GAIN:
                break

    def _parts(self, vectors: np.ndarray) -> np.ndarray:
        """The three parts of V, each times `vectors`."""
        return np.stack([self._genome_times(vectors), self._relatives_times(vectors), vectors])

    def _weighted(self, parts: np.ndarray) -> np.ndarray:
        return np.stack([*parts[:NOISE], self.adjusted(self.weights**2 * parts[NOISE])])

    def _times(self, vectors: np.ndarray, kept: np.ndarray | None) -> np.ndarray:
        genome, relatives, noise = self.variances.astype(np.float32)
        product = noise * vectors + relatives * self._relatives_times(vectors)
        return product + genome * self._genome_times(vectors, kept) if genome else product

    def _genome_times(
        self, vectors: np.ndarray, kept: np.ndarray | None = None, panel: Panel | None = None
    ) -> np.ndarray:
        return self.adjusted(self.weights * (panel or self.panel).times(self.weights * vectors, kept))

    def _relatives_times(self, vectors: np.ndarray) -> np.ndarray:
        if self._relatives is None:
            return np.zeros_like(vectors)
        return self.adjusted(
            self.weights * (self._relatives @ (self._relatives.T @ (self.weights * vectors)))
        )


def _bounded_step(slopes: np.ndarray, gaps: np.ndarray, least: np.ndarray) -> np.ndarray:
    """The step that closes the `gaps`, but for variances that it would take below their `least`."""
    free, step = slopes.diagonal() > 0, np.zeros(len(gaps))
    while free.any():
        left = gaps - slopes[:, ~free] @ step[~free]
        step[free] = np.linalg.lstsq(slopes[np.ix_(free, free)], left[free])[0]
        if not (below := free & (step < least)).any():
            break
        worst = np.where(below, step - least, 0).argmin()
        step[worst], free[worst] = least[worst], False
    return step


def _dot(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->j", first, second, dtype=np.float64).astype(np.float32)
