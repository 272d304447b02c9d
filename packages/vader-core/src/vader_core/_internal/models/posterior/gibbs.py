"""A Gibbs sampler over all variants, block by block.

A block's visit reads its genotypes once, for the products with the residuals, and then draws its effects
several times from the block's own Gram matrix. The residuals carry all LD between blocks, and all
relatedness, so the training people's likelihood is exact.
"""

from typing import NamedTuple

import numpy as np

from ...base.jit import loose_kernel
from .blocks import Blocks, Design
from .draws import Source, normal, uniform
from .gwas import Evidence
from .mixture import COMPONENTS, SHARED, Mixture
from .packed import dot, subtract

_SWEEPS = 4  # of a block in a visit
_FIRST_SHARED, _END_SHARED = SHARED.start, SHARED.stop
_STRONG = 8.0  # the χ² from which an effect cannot drift to a variant in LD, and is offered a jump
_LEAST_NOISE = 0.02  # as a share of the trait's variance


class State(NamedTuple):
    effects: np.ndarray  # (2, variants): in the cohort and in the GWAS
    component: np.ndarray
    slopes: np.ndarray  # (2, variants): of each log likelihood. The cohort's holds in the current block.
    residuals: np.ndarray  # spread


class Sums(NamedTuple):
    """Over the sweeps of one pass."""

    effects: np.ndarray  # (2, variants): the conditional means of the effect in the cohort and of its square
    counts: np.ndarray
    moments: np.ndarray


class Chain:
    """`target` is the trait, adjusted for the covariates, with variance 1."""

    def __init__(
        self,
        design: Design,
        target: np.ndarray,
        evidence: Evidence | None,
        mixture: Mixture,
        rng: np.random.Generator,
    ) -> None:
        self.design, self.mixture, self.rng = design, mixture, rng
        self.residuals, self.noise = target, 1.0
        self.effects = np.zeros((2, len(design.scale)))
        self._component = np.zeros(len(design.scale), np.int8)
        self._slopes = np.zeros(self.effects.shape, np.float32)
        self._gwas = design.gram._replace(values=np.zeros(0, np.float32))
        self._usual = np.array([design.gram.diagonal().mean(), 0])
        if evidence:
            self._gwas, self._slopes[1] = evidence.information, evidence.score
            self._usual[1] = evidence.information.diagonal().mean()

    def advance(self) -> np.ndarray:
        """Visit every block. Returns the first two moments of each effect."""
        design = self.design
        state = State(self.effects, self._component, self._slopes, design.packed.spread(self.residuals))
        sums = Sums(np.zeros(self.effects.shape), np.zeros(COMPONENTS), np.zeros((2, 2)))
        _visit_all(
            design.packed.codes, design.scale, design.overlap, design.gram, self._gwas, state, sums,
            self.mixture.log_shares().astype(np.float32), self.mixture.loadings.astype(np.float32),
            1 / self.noise, Source.of(self.rng),
        )  # fmt: skip
        self.residuals = design.adjusted(design.packed.gather(state.residuals))
        freedom = max(len(self.residuals) - len(design.basis), 1)
        self.noise = max(
            (self.residuals @ self.residuals + 1) / self.rng.chisquare(freedom + 2), _LEAST_NOISE
        )
        self.mixture.learn(sums.counts / _SWEEPS, sums.moments / _SWEEPS, self._usual / [self.noise, 1])
        return sums.effects / _SWEEPS


@loose_kernel
def _visit_all(
    codes: np.ndarray,
    scale: np.ndarray,
    overlap: np.ndarray,
    gram: Blocks,
    gwas: Blocks,
    state: State,
    sums: Sums,
    log_shares: np.ndarray,
    loadings: np.ndarray,
    precision: float,
    source: Source,
) -> None:
    explained = np.zeros(overlap.shape[1])  # the residuals' products with the covariates
    for block in range(len(gram.cuts) - 1):
        first, end, start = gram.cuts[block], gram.cuts[block + 1], gram.starts[block]
        size = end - first
        own = gram.values[start : start + size * size].reshape(size, size)
        theirs = gwas.values[start : start + size * size].reshape(-1, size)
        change = np.empty(size)
        dot(codes, first, state.residuals, change)
        for j in range(first, end):
            for k in range(len(explained)):
                change[j - first] -= overlap[j, k] * explained[k]
            state.slopes[0, j], change[j - first] = change[j - first] * scale[j], state.effects[0, j]
        for _ in range(_SWEEPS):
            _sweep(first, own, theirs, state, sums, log_shares, loadings, precision, source)
        _jump(first, own, theirs, state, loadings, precision, source)
        for j in range(first, end):
            change[j - first] = (state.effects[0, j] - change[j - first]) * scale[j]
            for k in range(len(explained)):
                explained[k] -= overlap[j, k] * change[j - first]
        subtract(codes, first, change, state.residuals)


@loose_kernel
def _sweep(
    first: int,
    own: np.ndarray,
    theirs: np.ndarray,
    state: State,
    sums: Sums,
    log_shares: np.ndarray,
    loadings: np.ndarray,
    precision: float,
    source: Source,
) -> None:
    """Draw each effect of a block given all the others."""
    odds, means, variances = np.empty((3, COMPONENTS), np.float32)
    counts, here, there = np.zeros(COMPONENTS, np.float32), loadings[0], loadings[1]
    one, effects, slopes = np.float32(1), state.effects, state.slopes
    for i in range(len(own)):
        j = first + i
        information, other = np.float32(precision * own[i, i]), theirs[i, i] if len(theirs) else np.float32(0)
        score = np.float32(precision * slopes[0, j] + information * effects[0, j])
        other_score = np.float32(slopes[1, j] + other * effects[1, j])
        for k in range(COMPONENTS):
            variances[k] = one / (one + information * here[k] * here[k] + other * there[k] * there[k])
            pull = score * here[k] + other_score * there[k]
            means[k] = pull * variances[k]
            odds[k] = log_shares[k] + np.float32(0.5) * pull * means[k]
        highest = odds[0]
        for k in range(COMPONENTS):
            highest = odds[k] if odds[k] > highest else highest
        total = mean = square = np.float32(0)
        for k in range(COMPONENTS):
            odds[k] = _exp(odds[k] - highest) * np.sqrt(variances[k])
            total += odds[k]
            mean += odds[k] * here[k] * means[k]
            square += odds[k] * here[k] * here[k] * (means[k] * means[k] + variances[k])
        inverse = one / total
        for k in range(COMPONENTS):
            counts[k] += odds[k] * inverse
        sums.effects[0, j] += mean * inverse
        sums.effects[1, j] += square * inverse
        k, left = 0, uniform(source) * total - odds[0]
        while left > 0 and k < COMPONENTS - 1:
            k += 1
            left -= odds[k]
        if k or state.component[j]:
            effect = means[k] + np.sqrt(variances[k]) * normal(source)
            _set(first, i, k, effect * here[k], effect * there[k], own, theirs, state)
            if _FIRST_SHARED <= k < _END_SHARED:
                sums.moments[0, 0] += effects[0, j] * score
                sums.moments[0, 1] += effects[0, j] ** 2 * information
                sums.moments[1, 0] += effects[1, j] * other_score
                sums.moments[1, 1] += effects[1, j] ** 2 * other
    for k in range(COMPONENTS):
        sums.counts[k] += counts[k]


@loose_kernel
def _jump(
    first: int,
    own: np.ndarray,
    theirs: np.ndarray,
    state: State,
    loadings: np.ndarray,
    precision: float,
    source: Source,
) -> None:
    """Take strong effects off their variants, and draw each one's place among the block's free variants."""
    size = len(own)
    component, slopes = state.component[first : first + size], state.slopes[:, first : first + size]
    information, other = np.zeros((2, size))
    for i in range(size):
        information[i], other[i] = precision * own[i, i], theirs[i, i] if len(theirs) else 0.0
    is_strong = information.mean() * loadings[0] ** 2 + other.mean() * loadings[1] ** 2 > _STRONG
    strong = np.flatnonzero(is_strong[component])
    odds, means, variances = np.empty((3, size))
    for _ in range(min(len(strong), 16)):
        pick = int(uniform(source) * len(strong))
        k = component[strong[pick]]
        here, there = loadings[0, k], loadings[1, k]
        _set(first, strong[pick], 0, 0.0, 0.0, own, theirs, state)
        for i in range(size):
            variances[i] = 1 / (1 + information[i] * here * here + other[i] * there * there)
            pull = precision * slopes[0, i] * here + slopes[1, i] * there
            means[i] = pull * variances[i]
            odds[i] = -1e30 if component[i] else pull * means[i] / 2
        highest, total = odds.max(), 0.0
        for i in range(size):
            total += _exp(np.float32(odds[i] - highest)) * np.sqrt(variances[i])
            odds[i] = total
        i = strong[pick] = int(np.searchsorted(odds, uniform(source) * total, side="right"))
        effect = means[i] + np.sqrt(variances[i]) * normal(source)
        _set(first, i, k, effect * here, effect * there, own, theirs, state)


@loose_kernel
def _set(
    first: int, i: int, k: int, here: float, there: float, own: np.ndarray, theirs: np.ndarray, state: State
) -> None:
    """Give the block's variant `i` the component `k`, and these effects in the cohort and in the GWAS."""
    j = first + i
    if here != state.effects[0, j]:
        _take(own[i], here - state.effects[0, j], state.slopes[0, first:])
    if there != state.effects[1, j]:
        _take(theirs[i], there - state.effects[1, j], state.slopes[1, first:])
    state.component[j], state.effects[0, j], state.effects[1, j] = k, here, there


@loose_kernel
def _take(row: np.ndarray, change: float, slopes: np.ndarray) -> None:
    step = np.float32(change)
    for i in range(len(row)):
        slopes[i] -= step * row[i]


@loose_kernel
def _exp(x: np.float32) -> np.float32:
    """For x ≤ 0, to four digits, and 0 below −30. Unlike the library's, it is vectorised."""
    y = (x if x > np.float32(-30) else np.float32(-30)) * np.float32(1 / 256)
    y = np.float32(1) + y * (np.float32(1) + y * (np.float32(1 / 2) + y * np.float32(1 / 6)))
    for _ in range(8):
        y *= y
    return y if x > np.float32(-30) else np.float32(0)
