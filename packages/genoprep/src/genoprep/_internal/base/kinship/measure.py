"""A kinship that also serves inbred lines, and how far chance moves it in the data at hand."""

from functools import cached_property
from statistics import NormalDist

import numpy as np

from .calls import only_words, spread
from .kernels import WORDS
from .king import Counts, Pairs, count

SAMPLE = 300  # people, whose pairs show what unrelated people are like
_PARTNERS = 48
_MANY = 30  # people, of whose pairs most can be taken as unrelated


class Measure:
    """½ (1 − distance / the distance of unrelated people), on `pack_informative`'s calls.

    KING takes that distance from heterozygosity, so ancestry does not mislead it. That fails for inbred lines
    and within one cross. There it is the median distance from the others, of the one for whom that is less.
    """

    def __init__(self, calls: np.ndarray, is_king: bool | None = None) -> None:
        self.calls = calls
        self.n_people = calls.shape[1]
        self.is_king = self._suits_king() if is_king is None else is_king

    @cached_property
    def sample(self) -> np.ndarray:
        """The calls of some people."""
        return self.calls.take(spread(self.n_people, SAMPLE), axis=1)

    @cached_property
    def sample_pairs(self) -> Pairs:
        first, second = np.tril_indices(self.sample.shape[1], -1)
        return first, second

    @cached_property
    def sample_counts(self) -> Counts:
        return count(self.sample, *self.sample_pairs)

    @cached_property
    def sample_kinship(self) -> np.ndarray:
        return Measure(self.sample, self.is_king).kinship(*self.sample_pairs, self.sample_counts)

    @cached_property
    def sites(self) -> float:
        """How many sites a pair has, as a rule."""
        sites = self.sample_counts.sites
        return max(1.0, _quantile(sites[sites > 0], 0.5))

    @cached_property
    def is_inbred(self) -> bool:
        """Whether people's own two genomes are far more alike than they are to those of people near them."""
        size, counts = self.sample.shape[1], self.sample_counts
        ratios = np.full((2, size, size), np.inf)
        with np.errstate(divide="ignore", invalid="ignore"):
            for side, hets in zip(ratios, (counts.hets_first, counts.hets_second), strict=True):
                side[self.sample_pairs] = counts.distance / np.maximum(2 * hets, 1e-9)
        nearest = [_quantile(row[row > 0], 0.1) for row in np.minimum(ratios[0], ratios[1].T)]
        return _quantile(np.array(nearest), 0.5) > 4 / 3

    @cached_property
    def centre(self) -> float:
        """The kinship of unrelated people, at most."""
        return 0.0 if self.is_king else _quantile(self.sample_kinship, 0.5)

    @cached_property
    def noise(self) -> float:
        """The SD of unrelated pairs, whatever the LD: from the difference between the genome's two halves.

        Pairs of unlike ancestry lie lower, and are left out.
        """
        halves = (only_words(self.sample, slice(at, at + WORDS // 2)) for at in (0, WORDS // 2))
        one, other = (Measure(half, self.is_king).kinship(*self.sample_pairs) for half in halves)
        upper = self.sample_kinship >= _quantile(self.sample_kinship, 0.5)
        between = _quantile(abs(one - other)[upper], 0.9) / 1.645 / 2
        return max(between, 0.7 / self.sites**0.5)

    @cached_property
    def parts(self) -> np.ndarray:
        """Parts × the sample's distances: the genome's eighths, joined where LD makes them match as one."""
        whole = self.sample_counts.sites >= 0.8 * self.sites
        eighths = (only_words(self.sample, slice(word, word + 1)) for word in range(WORDS))
        distances = np.array([count(eighth, *self.sample_pairs).distance[whole] for eighth in eighths])
        if not whole.any():
            return distances
        matches = distances <= 0.1 * distances.mean(axis=1, keepdims=True)
        throughout = matches.all(axis=0)
        if throughout.sum() > 5 * self.sample.shape[1]:  # not everyone is there ten times
            return distances.sum(axis=0, keepdims=True)
        matches &= ~throughout
        each, both = matches.sum(axis=1), (matches[1:] & matches[:-1]).sum(axis=1)
        expected = each[1:] * each[:-1] / whole.sum()
        linked = both > 10 + expected + 0.25 * (np.minimum(each[1:], each[:-1]) - expected)
        return np.add.reduceat(distances, np.flatnonzero(np.r_[True, ~linked]))

    @cached_property
    def log_chance(self) -> np.ndarray:
        """The log of the chance that two people are at most 0, 1, 2, … apart."""
        chances = np.ones(1)
        for distances in self.parts:
            seen = np.bincount(np.r_[0, distances])  # a match is never ruled out
            chances = np.convolve(chances, seen / seen.sum())
        return np.log(np.cumsum(chances))

    @property
    def is_one_region(self) -> bool:
        """Or so few that people match throughout by chance."""
        return len(self.parts) < WORDS // 2

    def kinship(self, first: np.ndarray, second: np.ndarray, counts: Counts | None = None) -> np.ndarray:
        """NaN where there is nothing to go by."""
        counts = counts or count(self.calls, first, second)
        if self.is_king:
            unrelated = 2.0 * counts.hets
        else:
            unrelated = counts.sites * np.minimum(self._typical[first], self._typical[second])
        return 0.5 - 0.5 * counts.distance / np.where(unrelated > 0, unrelated, np.nan)

    @cached_property
    def _typical(self) -> np.ndarray:
        """Each person's median distance from others, per site."""
        everyone, partners = np.arange(self.n_people), spread(self.n_people, _PARTNERS)
        rates = np.empty((len(partners), self.n_people), np.float32)
        for rate, partner in zip(rates, partners, strict=True):
            counts = count(self.calls, everyone, np.full(self.n_people, partner))
            rate[:] = np.where(counts.distance > 0, counts.distance / np.maximum(counts.sites, 1), np.inf)
        rates.sort(axis=0)
        middle = rates[np.isfinite(rates).sum(axis=0) // 2, everyone]
        return np.where(np.isfinite(middle), middle, 0)

    def _suits_king(self) -> bool:
        is_cross = self.n_people >= _MANY and _quantile(self.sample_counts.kinship, 0.5) > 0.05
        return not (self.is_inbred or is_cross)


def deviate(tail: np.ndarray | float) -> np.ndarray:
    """The standard normal deviate above which this share lies."""
    shares = np.logspace(-16, -1, 61)
    return np.interp(np.log(tail), np.log(shares), [-NormalDist().inv_cdf(share) for share in shares])


def _quantile(values: np.ndarray, share: float) -> float:
    known = values[np.isfinite(values)]
    return float(np.quantile(known, share)) if len(known) else 0.0
