"""LDpred2-auto's Gibbs sampler (Privé et al. 2020, 2022, 2023).

Effects are on the scale of a standardised genotype and trait. Each of the m variants is causal with
probability p, and then has an effect from N(0, h² / mp).
"""

from dataclasses import dataclass
from threading import Event
from typing import Any, NamedTuple

import numpy as np

from ....base.jit import loose_kernel
from ..ld import Band, add_row

SHRINKAGE = 0.95  # of the correlations between variants
LEAST_P = 1e-5
LEAST_H2 = 1e-3
_VISITS_PER_CALL = 1 << 22  # between two looks at the progress bar and at Ctrl-C


class Sumstats(NamedTuple):
    ld: Band
    marginal: np.ndarray  # each variant's effect when it is fitted alone
    n: np.ndarray
    mean_ld_score: float


@dataclass(frozen=True)
class Chain:
    """Means over the sweeps after burn-in."""

    effects: np.ndarray
    p: float
    h2: float


def run_chain(
    gwas: Sumstats,
    *,
    p: float,
    h2: float,
    burn_in: int,
    sweeps: int,
    rng: np.random.Generator,
    bar: Any,
    stop: Event,
) -> Chain | None:
    """A chain that starts at `p` and `h2`, or None if it diverges or `stop` is set."""
    m, length = len(gwas.n), burn_in + sweeps
    effects, fitted, totals = np.zeros(m), np.zeros(m, np.float32), np.zeros(m)
    path = np.empty((length + 1, 2))
    path[0] = p, h2
    step = max(1, _VISITS_PER_CALL // m)
    for start in range(0, length, step):
        end = min(start + step, length)
        if stop.is_set() or not _advance(gwas, effects, fitted, totals, path, start, end, burn_in, rng):
            bar.update(length - start)
            return None
        bar.update(end - start)
    p, h2 = path[burn_in + 1 :].mean(axis=0).tolist()
    return Chain((totals / sweeps).astype(np.float32), p, h2)


@loose_kernel
def _advance(
    gwas: Sumstats,
    effects: np.ndarray,
    fitted: np.ndarray,
    totals: np.ndarray,
    path: np.ndarray,
    start: int,
    end: int,
    burn_in: int,
    rng: np.random.Generator,
) -> bool:
    """Run sweeps `start` to `end`, adding each one's p and h² to `path`. False if the chain diverges."""
    m, most = len(effects), 2 * np.sum(gwas.marginal**2)
    for number in range(start, end):
        if number == burn_in:
            totals[:] = 0
        p, h2 = path[number]
        sweep(gwas, effects, fitted, totals, p, h2 / (m * p), rng, False)
        causal, squares, explained = 0, 0.0, 0.0
        for j in range(m):
            causal += effects[j] != 0
            squares += effects[j] ** 2
            explained += effects[j] * fitted[j]
        if not squares <= most:
            return False
        # Variants in LD are not independent evidence about p.
        p = rng.beta(1 + causal / gwas.mean_ld_score, 1 + (m - causal) / gwas.mean_ld_score)
        path[number + 1] = max(p, LEAST_P), max(SHRINKAGE * explained + (1 - SHRINKAGE) * squares, LEAST_H2)
    return True


@loose_kernel
def sweep(
    gwas: Sumstats,
    effects: np.ndarray,
    fitted: np.ndarray,
    totals: np.ndarray,
    p: float,
    variance: float,
    rng: np.random.Generator,
    sign_jumps: bool,
) -> None:
    """Draw each effect given the others, keep `fitted` at LD × `effects`, and add the means to `totals`.

    Without `sign_jumps` an effect passes through 0 to change its sign, which damps the oscillations that
    a wrong LD matrix causes.
    """
    ld, marginal, n, _ = gwas
    prior_odds = (1 - p) / p
    for j in range(len(effects)):
        old = effects[j]
        residual = marginal[j] - SHRINKAGE * (fitted[j] - old)
        k = n[j] * variance
        spread = variance / (1 + k)  # the mean and variance of the effect if it is causal
        mean = residual * n[j] * spread
        causal = 1 / (1 + prior_odds * np.sqrt(1 + k) * np.exp(-0.5 * mean * residual * n[j]))
        totals[j] += causal * mean
        new = 0.0
        if rng.random() < causal:
            new = mean + np.sqrt(spread) * rng.standard_normal()
            if new * old < 0 and not sign_jumps:
                new = 0.0
        if new != old:
            effects[j] = new
            add_row(ld, j, new - old, fitted)
