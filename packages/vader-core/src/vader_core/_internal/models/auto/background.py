"""Fitting the background: ridge regression whose kernel is 1 + g + 3g², for two people's relatedness g.

That is GBLUP with additive-by-additive epistasis. It is solved by conjugate gradients through the people's
components, so no matrix of people by people is formed, and the model keeps no one's genotypes.
"""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from scipy.linalg import qr
from scipy.sparse.linalg import LinearOperator, cg

from ...base.threads import default_threads, ordered_map
from ...network.auto.background import Background
from .cohort import Cohort, assign

_PAIRS, _RIDGE = 3.0, 3.0  # the weight of g², and of the noise, beside that of g
_EMPHASIS = 1 / 3
_PROBED, _MOST_PROBES = 5000, 16  # few people need several probes for a steady mean
_ROUGHLY = 0.03  # a probe's residual, whose square is the error of the mean
_SAMPLED = 4096  # people enough to find the components by
_PAIRED, _CHUNK = 12, 2048  # components whose products the preconditioner holds, and people taken at once


def leading_components(
    cohort: Cohort, squares: np.ndarray, count: int, rng: np.random.Generator
) -> np.ndarray:
    """Loadings (leading variants, components), scaled so that g is a dot product.

    A variant counts the more in g, the larger its expected squared effect in `squares`.
    """
    variants, weights = (
        len(squares),
        ((squares / (squares.max() + 1e-300) + 1e-12) ** _EMPHASIS).astype(np.float32),
    )
    sums, step = cohort.zeros(variants, variants), max(1, len(cohort) // _SAMPLED)
    for places, features in cohort:
        sample = features[:variants, -places.start % step :: step].contiguous()
        sums.addmm_(sample, sample.T)
    gram = cohort.total(sums) * weights * weights[:, None]
    basis = rng.standard_normal((variants, min(count, variants)), np.float32)
    for _ in range(4):
        basis = qr(gram @ basis, mode="economic")[0]
    return cohort.shared(weights[:, None] * basis * np.sqrt(-(-len(cohort) // step) / gram.trace()))


class BackgroundFit:
    """To what `offset` leaves of the labels of `cohort`. Cases and controls get one Newton step."""

    def __init__(self, cohort: Cohort, loadings: np.ndarray, offset: np.ndarray) -> None:
        self.cohort, self.offset = cohort, offset
        self.module = Background(*loadings.shape).to(cohort.world.device)
        assign(self.module, loadings=loadings)
        self.components = cohort.collect(self.module.components, loadings.shape[1])
        people = cohort.people
        expected = cohort.people.trait.expected(offset)
        self.target = people.labels - expected
        self.ridge = _RIDGE
        if not people.trait.quantitative:  # a rare disease has more noise, and no larger log odds
            weight = np.mean(people.trait.weight(expected))
            self.target, self.ridge = self.target / weight, _RIDGE / (4 * weight)
        self.duals = self._solve(self.target)
        self.constant = float(self.duals.sum())
        linear, quadratic = self._effects(self.duals)
        assign(self.module, linear=linear, quadratic=quadratic)

    def scores(self, cohort: Cohort) -> np.ndarray:
        return self.constant + cohort.collect(self.module, 1)[0]

    def held_out(self, rng: np.random.Generator) -> np.ndarray:
        """Leave-one-out scores, as if everyone had the mean leverage, which random probes find."""
        people = len(self.target)
        probes = rng.choice([-1.0, 1.0], (min(1 + _PROBED // people, _MOST_PROBES), people))
        diagonal = np.mean([probe * self._solve(probe, _ROUGHLY) for probe in probes])
        return self.target - self.duals / self.cohort.shared(np.atleast_1d(diagonal))

    def weighted(self, weight: float) -> Background:
        """The module with its effects × `weight`."""
        if not weight:
            return Background(len(self.module.loadings), 0).to(self.cohort.world.device)
        self.module.linear *= weight
        self.module.quadratic *= weight
        return self.module

    def _solve(self, target: np.ndarray, tolerance: float = 1e-3) -> np.ndarray:
        def times(duals: np.ndarray) -> np.ndarray:
            linear, quadratic = self._effects(duals)
            scores = self._map(lambda x, _: np.einsum("cp,cp->p", x, quadratic @ x) + linear @ x)
            return self.ridge * duals + duals.sum() + np.concatenate(scores)

        duals = np.zeros(len(target))
        if self.cohort.world.leads:
            kernel, rough = (LinearOperator((len(target),) * 2, f, dtype=float) for f in (times, self._rough))
            duals = cg(kernel, target, rtol=tolerance, maxiter=200, M=rough)[0]
        return self.cohort.shared(duals)

    @cached_property
    def _rough(self) -> Callable[[np.ndarray], np.ndarray]:
        """The preconditioner: it solves for the few features that hold the kernel's largest eigenvalues."""
        x = self.components
        own = np.einsum("cp,cp->p", x, x)  # each person's g with themself
        leading = np.linalg.eigh(x @ x.T).eigenvectors[:, -_PAIRED:].T @ x
        first, second = np.triu_indices(len(leading))
        pairs = leading[first] * leading[second] * np.sqrt(_PAIRS * (1 + (first != second)))[:, None]
        root = (self.ridge + _PAIRS * own**2) ** -0.5
        features = np.vstack([np.ones(len(own)), own * (_PAIRS / len(x)) ** 0.5, x, pairs], dtype=np.float32)
        features *= root
        # Its inverse is taken from single precision, so it must stay clear of 0.
        values, axes = np.linalg.eigh((features @ features.T).astype(np.float64))
        inverse = axes / (1 + np.maximum(values, 0) * 1.001 + 1e-6 * values[-1]) @ axes.T

        def solve(target: np.ndarray) -> np.ndarray:
            scaled = (root * target).astype(np.float32)
            return root * (scaled - (inverse @ (features @ scaled)).astype(np.float32) @ features)

        return solve

    def _effects(self, duals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        weights = duals.astype(np.float32)
        squares = self._map(lambda x, people: x * weights[people] @ x.T)
        return self.components @ weights, _PAIRS * np.sum(squares, axis=0)

    def _map(self, function: Callable[[np.ndarray, slice], np.ndarray]) -> list[np.ndarray]:
        """`function` of the components and the places of each chunk of people."""
        chunks = (slice(start, start + _CHUNK) for start in range(0, len(self.target), _CHUNK))
        return list(
            ordered_map(lambda own: function(self.components[:, own], own), chunks, default_threads())
        )
