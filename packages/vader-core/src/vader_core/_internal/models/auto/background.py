"""Fitting the background: ridge regression whose kernel is 1 + g + 3g², for two people's relatedness g.

That is GBLUP with additive-by-additive epistasis. It is solved by conjugate gradients through the people's
components, so no matrix of people by people is formed, and the model keeps no one's genotypes.
"""

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg

from ...network.auto.background import Background
from .cohort import Cohort, assign

_PAIRS, _RIDGE = 3.0, 3.0  # the weight of g², and of the noise, beside that of g
_EMPHASIS = 1 / 3
_PROBED, _MOST_PROBES = 5000, 16  # few people need several probes for a steady mean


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
    sums = cohort.zeros(variants, variants)
    for _, features in cohort:
        sums.addmm_(features[:variants], features[:variants].T)
    gram = cohort.total(sums) * weights * weights[:, None]
    basis = rng.standard_normal((variants, min(count, variants)), np.float32)
    for _ in range(4):
        basis = np.linalg.qr(gram @ basis).Q
    return cohort.shared(weights[:, None] * basis * np.sqrt(len(cohort) / gram.trace()))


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
        diagonal = np.mean([probe * self._solve(probe) for probe in probes])
        return self.target - self.duals / self.cohort.shared(np.atleast_1d(diagonal))

    def weighted(self, weight: float) -> Background:
        """The module with its effects × `weight`."""
        if not weight:
            return Background(len(self.module.loadings), 0).to(self.cohort.world.device)
        self.module.linear *= weight
        self.module.quadratic *= weight
        return self.module

    def _solve(self, target: np.ndarray) -> np.ndarray:
        def times(duals: np.ndarray) -> np.ndarray:
            linear, quadratic = self._effects(duals)
            scores = np.einsum("cp,cp->p", self.components, linear[:, None] + quadratic @ self.components)
            return self.ridge * duals + duals.sum() + scores

        duals = np.zeros(len(target))
        if self.cohort.world.leads:
            duals = cg(
                LinearOperator((len(target),) * 2, times, dtype=float), target, rtol=1e-3, maxiter=200
            )[0]
        return self.cohort.shared(duals)

    def _effects(self, duals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        weighted = self.components * duals.astype(np.float32)
        return weighted.sum(axis=1), _PAIRS * (weighted @ self.components.T)
