"""A Gibbs sampler for a regression whose effects have a mixture of normal priors.

Each family of terms learns its own mixture, so one sampler suits a trait with three causes and one with
thousands. It sees the people only through the Gram matrix and the gradient.
"""

from dataclasses import dataclass

import numpy as np

from ...base.jit import loose_kernel

DRAWS = 32


@dataclass(frozen=True)
class Prior:
    family: np.ndarray  # of each term
    variances: np.ndarray  # of the components; the first is 0
    pseudocounts: np.ndarray  # (families, components); the first counts the candidates left out of the fit
    counts: np.ndarray  # (families, components): the chain's terms in each, updated in place


@dataclass(frozen=True)
class Posterior:
    mean: np.ndarray
    draws: np.ndarray  # (DRAWS, terms)
    precision: float


def sample(
    gram: np.ndarray,
    gradient: np.ndarray,
    effects: np.ndarray,
    prior: Prior,
    rng: np.random.Generator,
    *,
    sweeps: int,
    precision: float,
    residuals: tuple[float, int] | None = None,
) -> Posterior:
    """Go on from `effects`, where `gradient` is Xᵀ(y − Xb), and discard the first quarter of `sweeps`.

    `precision` is that of one person's y. It is learnt if `residuals` gives their sum of squares and count.
    """
    start, first = effects.copy(), gradient.copy()
    effects, gradient = effects.copy(), gradient.astype(np.float32)
    sums = np.zeros(len(effects))
    draws = []
    kept = sweeps - sweeps // 4
    for sweep in range(kept - sweeps, kept):
        if sweep == 0:
            sums[:] = 0
        weights = prior.pseudocounts + prior.counts
        log_weights = np.log(weights, out=np.full_like(weights, -np.inf), where=weights > 0)
        prior.counts[:] = 0
        noise = rng.random(len(effects)), rng.standard_normal(len(effects))
        _sweep(
            gram, gradient, effects, precision, prior.family, prior.variances, log_weights, *noise,
            prior.counts, sums,
        )  # fmt: skip
        if residuals:
            squares, people = residuals
            precision = people / max(squares - (effects - start) @ (first + gradient), 1e-3 * people)
        if (kept - 1 - sweep) % (kept // DRAWS) == 0:
            draws.append(effects.copy())
    return Posterior(sums / kept, np.array(draws[-DRAWS:]), precision)


@loose_kernel
def _sweep(
    gram: np.ndarray,
    gradient: np.ndarray,
    effects: np.ndarray,
    precision: float,
    family: np.ndarray,
    variances: np.ndarray,
    log_weights: np.ndarray,
    uniform: np.ndarray,
    normal: np.ndarray,
    counts: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Draw each effect given the others, and add its conditional mean to `sums`."""
    odds, spread = np.empty(len(variances)), np.empty(len(variances))
    for j in range(len(effects)):
        information = precision * gram[j, j]
        score = precision * gradient[j] + information * effects[j]
        highest = -np.inf
        for k in range(len(variances)):
            spread[k] = variances[k] / (1 + information * variances[k])
            odds[k] = log_weights[family[j], k] + score * score * spread[k] / 2
            highest = max(highest, odds[k])
        total = mean = 0.0
        for k in range(len(variances)):
            total += np.exp(odds[k] - highest) / np.sqrt(1 + information * variances[k])
            mean += (total - (odds[k - 1] if k else 0.0)) * score * spread[k]
            odds[k] = total
        k = min(np.searchsorted(odds, uniform[j] * total, side="right"), len(odds) - 1)
        counts[family[j], k] += 1
        sums[j] += mean / total
        effect = score * spread[k] + np.sqrt(spread[k]) * normal[j]
        if effect != effects[j]:
            change, row = np.float32(effect - effects[j]), gram[j]
            for i in range(len(effects)):
                gradient[i] -= change * row[i]
            effects[j] = effect
