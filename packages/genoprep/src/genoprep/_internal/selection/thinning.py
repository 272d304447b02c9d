"""Thinning of variants to a budget: by LD as far as that goes, and then evenly along the genome."""

import math
from dataclasses import dataclass

import numpy as np

from ..base.jit import kernel
from ..base.stored import MISSING, SCALE
from ..base.threads import ordered_map
from ..compute.simd import count_bits
from ..genotypes.dosages import as_stored

LEAST_R2 = 0.1  # below this, a neighbour says too little about a variant to stand for it
_PEOPLE = 1024
_RADIUS_BP, _NEIGHBOURS = 1_000_000, 1000  # on each side
_STRETCH_BP = 250_000
_CLOSE_ENOUGH, _R2_STEP = 0.99, 0.002  # the search ends at this share of the budget, or this precision
_GOLDEN = (math.sqrt(5) - 1) / 2


def call_words(n_people: int) -> int:
    """The width of `sample_calls`."""
    return 2 * math.ceil(min(n_people, _PEOPLE) / 64) + 1


def sample_calls(dosages: np.ndarray) -> np.ndarray:
    """Stored dosages of evenly spaced people as bits: who has one ALT or more, who has two; then how many.

    A missing call becomes that which is nearest to the mean.
    """
    n_people = min(dosages.shape[1], _PEOPLE)
    people = np.linspace(0, dosages.shape[1] - 1, n_people).round().astype(np.intp)
    chosen = dosages.take(people, axis=1) if isinstance(dosages, np.ndarray) else dosages.of_people(people)
    sample = np.concatenate(list(as_stored(chosen)))
    if (missing := sample == MISSING).any():
        n_missing = missing.sum(axis=1)
        means = (sample.sum(axis=1) - MISSING * n_missing) / np.maximum(n_people - n_missing, 1)
        sample = np.where(missing, means.astype(np.uint8)[:, None], sample)
    calls = np.zeros((len(sample), call_words(n_people)), np.uint64)
    for copies, plane in enumerate(np.hsplit(calls.view(np.uint8)[:, :-8], 2)):
        bits = np.packbits(sample > (copies + 0.5) * SCALE, axis=1)
        plane[:, : bits.shape[1]] = bits
    calls[:, -1] = n_people
    return calls


@dataclass(frozen=True)
class Thinned:
    kept: np.ndarray
    in_ld: np.ndarray  # dropped for a neighbour, and not just to meet the budget
    r2: float  # no variant with a lower one was dropped for a neighbour


@dataclass(frozen=True)
class Thinner:
    """Variants in genome order."""

    chromosomes: np.ndarray  # as numbers that never fall
    positions: np.ndarray
    ranks: np.ndarray  # from 0 for the most wanted
    calls: np.ndarray  # from `sample_calls`
    rows: np.ndarray  # of each variant in `calls`
    threads: int = 1

    def thin(self, budget: int, *, n_favoured: int) -> Thinned:
        """Keep `budget` variants, which is fewer than there are.

        The highest limit of r² that fits the budget is searched for, and what is left of the budget goes to
        the least redundant of the others. If no limit fits, the first `n_favoured` ranks go before evenness.
        """
        low, high, n_high = LEAST_R2, 1.0, len(self.ranks)
        kept, _ = self._prune(low, low)
        if (n_low := int(kept.sum())) >= budget:
            return Thinned(self._spread(kept, budget, n_favoured), ~kept, low)
        while n_low < _CLOSE_ENOUGH * budget and high - low > _R2_STEP:
            # The count grows about exponentially with the limit.
            share = math.log((1 + _CLOSE_ENOUGH) / 2 * budget / n_low) / math.log(n_high / n_low)
            limit = low + (high - low) * min(max(share, 0.1), 0.9)
            if (count := int(self._prune(limit, limit)[0].sum())) <= budget:
                low, n_low = limit, count
            else:
                high, n_high = limit, count
        kept, redundancy = self._prune(low, high)
        others = np.flatnonzero(~kept)
        kept[others[np.lexsort([self.ranks[others], redundancy[others].round(4)])[: budget - n_low]]] = True
        return Thinned(kept, ~kept, low)

    def _prune(self, limit: float, ceiling: float) -> tuple[np.ndarray, np.ndarray]:
        def prune(part: slice) -> tuple[np.ndarray, np.ndarray]:
            order = np.argsort(self.ranks[part])
            return _prune(self.calls, self.rows[part], self.positions[part], order, limit, ceiling)

        edges = [0, *(np.flatnonzero(np.diff(self.chromosomes)) + 1), len(self.ranks)]
        kept, redundancy = zip(*ordered_map(prune, map(slice, edges, edges[1:]), self.threads), strict=True)
        return np.concatenate(kept), np.concatenate(redundancy)

    def _spread(self, kept: np.ndarray, budget: int, n_favoured: int) -> np.ndarray:
        """The stretches of the genome take turns, each giving its best variant that is left."""
        rows = np.flatnonzero(kept)
        ranks, places = self.ranks[rows], (self.positions[rows] - 1) // _STRETCH_BP
        stretches = np.r_[0, np.cumsum((np.diff(places) != 0) | (np.diff(self.chromosomes[rows]) != 0))]
        turns = np.empty(len(rows), np.int64)
        turns[np.lexsort([ranks, stretches])] = np.arange(len(rows)) - np.searchsorted(stretches, stretches)
        # Multiples of the golden ratio scatter the stretches that get a last, partial turn.
        order = np.lexsort([stretches * _GOLDEN % 1, turns, np.minimum(ranks, n_favoured)])
        spread = np.zeros(len(kept), bool)
        spread[rows[order[:budget]]] = True
        return spread


@kernel
def _prune(
    calls: np.ndarray,
    rows: np.ndarray,
    positions: np.ndarray,
    order: np.ndarray,
    limit: float,
    ceiling: float,
) -> tuple[np.ndarray, np.ndarray]:
    """Keep, in `order`, each variant whose r² with every kept neighbour is within `limit`.

    Also returns each other variant's highest such r², which is exact up to `ceiling`.
    """
    n_people = float(calls[0, -1])
    sums, spreads = np.empty(len(rows)), np.empty(len(rows))
    for i, row in enumerate(rows):
        total = 0
        for word in calls[row, :-1]:
            total += count_bits(word)
        sums[i], spreads[i] = total, n_people * _product(calls, row, row) - total**2
    kept, redundancy = np.zeros(len(rows), np.bool_), np.zeros(len(rows), np.float32)
    for i in order:
        kept[i] = redundancy[i] <= limit
        if not kept[i] or spreads[i] == 0:
            continue
        first = max(i - _NEIGHBOURS, np.searchsorted(positions, positions[i] - _RADIUS_BP))
        stop = min(i + _NEIGHBOURS + 1, np.searchsorted(positions, positions[i] + _RADIUS_BP + 1))
        for j in range(first, stop):
            if not kept[j] and redundancy[j] <= ceiling and spreads[j] > 0:
                covariance = n_people * _product(calls, rows[i], rows[j]) - sums[i] * sums[j]
                redundancy[j] = max(redundancy[j], covariance**2 / (spreads[i] * spreads[j]))
    return kept, redundancy


@kernel
def _product(calls: np.ndarray, first: int, second: int) -> int:
    """The sum over people of the product of two variants' calls."""
    width, total = np.uint64(calls.shape[1] // 2), 0
    i, j = np.uint64(first), np.uint64(second)  # unsigned, so that numba need not allow for negative indices
    for w in range(width):
        one, two, other_one, other_two = calls[i, w], calls[i, width + w], calls[j, w], calls[j, width + w]
        total += count_bits(one & other_one) + count_bits((one & other_two) ^ (two & other_one))
        total += 3 * count_bits(two & other_two)
    return total
