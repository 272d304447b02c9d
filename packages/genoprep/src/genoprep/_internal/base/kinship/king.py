"""KING-robust (Manichaikul et al. 2010), for given pairs or for all pairs above a threshold."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from . import avx2
from .calls import slabs
from .kernels import add_counts, add_sharing, mark_possible

COPY, FIRST_DEGREE, SECOND_DEGREE, THIRD_DEGREE = 0.354, 0.177, 0.0884, 0.0442  # each lies above its bound
TILE = 1024  # people on a side

Pairs = tuple[np.ndarray, np.ndarray]


class Counts(NamedTuple):
    """For each pair, over the sites that both have."""

    sites: np.ndarray
    distance: np.ndarray  # Σ(gᵢ − gⱼ)²
    hets_first: np.ndarray
    hets_second: np.ndarray

    @property
    def hets(self) -> np.ndarray:
        return np.minimum(self.hets_first, self.hets_second)

    @property
    def kinship(self) -> np.ndarray:
        """NaN or -inf where one of the two has no heterozygous call."""
        with np.errstate(divide="ignore", invalid="ignore"):
            return 0.5 - self.distance / (4 * self.hets)


def count(calls: np.ndarray, first: np.ndarray, second: np.ndarray) -> Counts:
    counts = np.zeros((4, len(first)), np.int64)
    first, second = np.ascontiguousarray(first, np.int64), np.ascontiguousarray(second, np.int64)
    for slab in slabs(calls):
        add_counts(slab, first, second, counts)
    return Counts(*counts)


class King:
    def __init__(self, calls: np.ndarray) -> None:
        self.calls = calls

    @cached_property
    def own(self) -> Counts:
        """Each person's calls and heterozygous calls."""
        everyone = np.arange(self.calls.shape[1])
        return count(self.calls, everyone, everyone)

    @cached_property
    def _bounds(self) -> np.ndarray:
        called = (np.bitwise_or.reduce(slab, axis=(1, 2)) for slab in slabs(self.calls))
        sites = sum(int(np.bitwise_count(words).sum()) for words in called)
        return np.array([self.own.hets, sites - self.own.sites], np.float32)

    def candidates(self, first: np.ndarray, second: np.ndarray, least: float) -> Pairs:
        """The pairs of a tile whose kinship may be above `least`. No other's is."""
        sharing = np.zeros((len(first), len(second)), np.int32)
        for slab in slabs(self.calls):
            (avx2.add_sharing if avx2.is_faster() else add_sharing)(slab, first, second, sharing)
        one, other = (self._bounds.take(people, axis=1) for people in (first, second))
        return pairs_of(first, second, mark_possible(sharing, one, other, least))


def tiles(people: np.ndarray, others: np.ndarray | None = None) -> Iterator[Pairs]:
    """Blocks that cover each pair of `people` once, or each of them with each of the `others`."""
    for start in range(0, len(people), TILE):
        first = people[start : start + TILE]
        partners = people[:start] if others is None else others
        for at in range(0, len(partners), TILE):
            yield first, partners[at : at + TILE]
        if others is None:
            yield first, first


def pairs_of(first: np.ndarray, second: np.ndarray, marked: np.ndarray | None = None) -> Pairs:
    """A tile's pairs, or those that are `marked`."""
    marked = np.ones((len(first), len(second)), bool) if marked is None else marked
    i, j = np.divmod(np.flatnonzero(np.tril(marked, -1) if first is second else marked), len(second))
    return first[i], second[j]
