"""Harrell's C-index, with late entry, in n log n steps."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Concordance:
    """A pair is a case and someone who was at risk at that age and outlasted them. Each counts for both."""

    agreeing: np.ndarray  # each person's pairs in which the case has the higher score; a tie counts half
    pairs: np.ndarray

    @classmethod
    def of(
        cls, entry: np.ndarray, exit: np.ndarray, is_case: np.ndarray, scores: np.ndarray
    ) -> "Concordance":
        ranks, people = np.unique(scores, return_inverse=True)[1], len(scores)
        by_exit, by_entry = np.lexsort([~is_case, exit]), np.argsort(entry, kind="stable")
        cases = by_exit[is_case[by_exit]]
        onsets = exit[cases]
        # As the one who outlasts: against the cases whose onset fell within their own follow-up.
        first = np.searchsorted(onsets, entry, "right")
        last = np.where(is_case, np.searchsorted(onsets, exit), np.searchsorted(onsets, exit, "right"))
        pairs = last - first
        agreeing = pairs - _lower(ranks[cases], first, last, ranks)
        # As the case: against those who left later, less those who had not yet entered.
        left = np.flatnonzero(is_case[by_exit])[np.searchsorted(onsets, onsets, "right") - 1] + 1
        entered, ends = np.searchsorted(entry[by_entry], onsets), np.full(len(cases), people)
        pairs[cases] += entered - left
        agreeing[cases] += _lower(ranks[by_exit], left, ends, ranks[cases])
        agreeing[cases] -= _lower(ranks[by_entry], entered, ends, ranks[cases])
        return cls(agreeing, pairs)

    @property
    def index(self) -> float:
        return float(self.agreeing.sum() / self.pairs.sum()) if self.pairs.any() else np.nan

    @property
    def influence(self) -> np.ndarray:
        """How far each person moves the index. Its norm is the standard error (infinitesimal jackknife)."""
        return (self.agreeing - self.index * self.pairs) / max(self.pairs.sum() / 2, 1)


def _lower(values: np.ndarray, start: np.ndarray, stop: np.ndarray, limits: np.ndarray) -> np.ndarray:
    """For each limit, how many of `values[start:stop]` are lower, and half of those equal to it.

    The whole numbers are sorted bit by bit, and each span follows those that agree with its limit so far.
    """
    count = np.zeros(len(limits))
    for bit in reversed(range(int(max(values.max(initial=0), limits.max(initial=0))).bit_length())):
        is_low, goes_high = values >> bit & 1 == 0, limits >> bit & 1 == 1
        lows = np.r_[0, is_low.cumsum()]
        count += goes_high * (lows[stop] - lows[start])
        start, stop = (np.where(goes_high, lows[-1] + end - lows[end], lows[end]) for end in (start, stop))
        values = np.r_[values[is_low], values[~is_low]]
    return count + (stop - start) / 2
