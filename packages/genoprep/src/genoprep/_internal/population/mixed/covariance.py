"""The covariance of a trait, V = S (a K + b GGᵀ + c AAᵀ) S + d I, and its four variances by REML.

K is the panel's relationship matrix, G holds groups, A close relatives, and the diagonal S weighs the people.
Vectors are people × columns, and lie where the covariates have been taken out. There, V's inverse is P.
"""

from collections.abc import Sequence

import numpy as np

from ...base.errors import UserError
from .low_rank import LowRank
from .panel import Panel
from .structure import MANY_PEOPLE, Structure, orthonormal

GENOME, GROUPS, RELATIVES, NOISE = range(4)

_LEAST = np.array([0, 0, 0, 0.03])  # of the variances, for a trait whose own is 1
_LEAST_FACTOR = 0.85
_MOST_ITERATIONS = 1000  # of conjugate gradients
_LEAST_GAIN, _MOST_STEPS = 0.3, 12  # of the log likelihood


class Covariance:
    def __init__(self, panel: Panel, structure: Structure, columns: np.ndarray, weights: np.ndarray) -> None:
        """`columns` are the covariates, and `weights` the diagonal of S."""
        self.panel, self._factors = panel, (structure.groups, structure.relatives)
        self.weights = weights.astype(np.float32)[:, None]
        self.columns = orthonormal(columns * self.weights)
        self.variances = np.array([0, 0, 0, 1.0])
        # Twice, since the first round magnifies what is left of the covariates.
        self._basis = orthonormal(self.adjusted(orthonormal(self.adjusted(structure.basis * self.weights))))
        self._images = self._parts(self._basis)[:NOISE]

    def adjusted(self, vectors: np.ndarray) -> np.ndarray:
        """Without what the covariates explain."""
        return (vectors - self.columns @ (self.columns.T @ vectors)).astype(np.float32)

    def approximate(self, region: int = -1) -> LowRank:
        """V but for its noise, without `region`. By default none is left out."""
        (genome, *others), left_out = self._images, ~self.panel.regions.kept[self.panel.region, region]
        if share := float(left_out.mean()):
            own = self._genome_times(self._basis, panel=self.panel.filter(left_out))
            genome = (genome - share * own) / max(1 - share, 1e-3)
        return LowRank(
            self._basis, np.tensordot(self.variances[:NOISE].astype(np.float32), [genome, *others], 1)
        )

    @property
    def rough_noise(self) -> float:
        """The mean variance that `approximate` leaves over."""
        outside = 1 - np.einsum("kij,ij->k", self._images, self._basis) / self.panel.n_people
        return float(self.variances @ [*outside.clip(0), 1])

    def solve(
        self,
        vectors: np.ndarray,
        regions: np.ndarray | None = None,
        *,
        tolerance: float,
        start: np.ndarray | None = None,
        directions: Sequence[np.ndarray] = (),
    ) -> np.ndarray:
        """P times `vectors`, each without its one of `regions`, by conjugate gradients.

        `directions`, from `approximate`, are each column's preconditioner. By default they share one.
        """
        if not self.variances[:NOISE].any():
            return vectors / np.float32(self.variances[NOISE])
        kept = None if regions is None else self.panel.regions.kept[:, regions]
        directions = directions or [self.approximate().directions(self.rough_noise)]

        def preconditioned(residual: np.ndarray) -> np.ndarray:
            pairs = zip(directions, np.hsplit(residual, len(directions)), strict=True)
            return self.adjusted(residual - np.hstack([own @ (own.T @ part) for own, part in pairs]))

        solution = np.zeros_like(vectors) if start is None else start.copy()
        residual = vectors.copy() if start is None else vectors - self._times(start, kept)
        enough = tolerance**2 * _dot(vectors, vectors) + 1e-20
        direction, previous = np.zeros_like(vectors), np.ones(vectors.shape[1], np.float32)
        for _ in range(_MOST_ITERATIONS):
            if (_dot(residual, residual) <= enough).all():
                return solution
            size = _dot(residual, guess := preconditioned(residual))
            direction = guess + size / previous * direction
            step = size / _dot(direction, change := self._times(direction, kept)).clip(1e-30)
            solution += step * direction
            residual -= step * change
            previous = size.clip(1e-30)
        raise UserError("The mixed model does not converge. Remove copies of people, or pass --plain.")

    def fit(self, trait: np.ndarray, ranks: np.ndarray) -> float:
        """Set the `variances` by Fisher scoring, with traces estimated from random signs.

        Each part T of V has an equation, (Py)ᵀT(Py) = tr(PT). That of the noise has S² for I, so that people
        count as they do in a test, and a case who had next to no risk does not outweigh the rest.

        Returns a factor for the variance of the tests. K's equation makes the panel's mean χ² one, unless its
        variance is held at 0 because the other parts overstate what relatives share.
        """
        n_probes, n_steering = (24, 4) if len(trait) <= MANY_PEOPLE else (6, 1)
        signs = np.random.default_rng(0).choice([-1.0, 1.0], (len(trait), n_probes))[ranks]
        probes = self.adjusted(signs)
        tested = self._weighted(self._parts(probes))
        known = np.hstack([trait, probes, *tested[:, :, :n_steering]])
        solved = None
        for step_number in range(_MOST_STEPS):
            solved = self.solve(known, tolerance=1e-2, start=solved if step_number > 1 else None)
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
        if self.variances[GENOME] or not self.variances[:NOISE].any():
            return 1.0
        return float(np.clip((seen - slopes @ step)[GENOME] / expected[GENOME], _LEAST_FACTOR, 1))

    def _parts(self, vectors: np.ndarray) -> np.ndarray:
        """The four parts of V, each times `vectors`."""
        return np.stack([self._genome_times(vectors), *self._factors_times(vectors), vectors])

    def _weighted(self, parts: np.ndarray) -> np.ndarray:
        return np.stack([*parts[:NOISE], self.adjusted(self.weights**2 * parts[NOISE])])

    def _times(self, vectors: np.ndarray, kept: np.ndarray | None) -> np.ndarray:
        genome, *others = self.variances.astype(np.float32)
        product = np.tensordot(others, [*self._factors_times(vectors), vectors], 1)
        return product + genome * self._genome_times(vectors, kept) if genome else product

    def _genome_times(
        self, vectors: np.ndarray, kept: np.ndarray | None = None, panel: Panel | None = None
    ) -> np.ndarray:
        return self.adjusted(self.weights * (panel or self.panel).times(self.weights * vectors, kept))

    def _factors_times(self, vectors: np.ndarray) -> list[np.ndarray]:
        weighted = self.weights * vectors
        products = (0 * vectors if half is None else half @ (half.T @ weighted) for half in self._factors)
        return [self.adjusted(self.weights * product) for product in products]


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
