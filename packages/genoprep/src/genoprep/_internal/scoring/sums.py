"""Sums over each person's observed terms, for many scores at once."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import polars as pl

from ..effects.terms import BY_COPIES
from .records import HAS_SLOT, Rows, is_large
from .shelf import Shelf

_VECTOR = 4  # the kernels add so many values at once
_SPARSE = 8  # a score that uses under one in so many rows of a block is summed alone
_FEWEST_PEOPLE, _MOST_PEOPLE = 2**10, 2**13  # for a thread at a time

col = pl.col


def in_dosages() -> dict[str, pl.Expr]:
    """Each term as `level` + `slope` × d + `bend` × max(d − 1, 0), for the dosage d of its slot.

    Between whole numbers of copies that is a straight line, as in plink2's `dominant` and `recessive`.
    """
    none, one, two = map(col, BY_COPIES)
    first, last = (pl.when("swap").then(a).otherwise(b) for a, b in [(two, none), (none, two)])
    return {"level": first, "slope": one - first, "bend": (last - one) - (one - first)}


class Terms(NamedTuple):
    """One score's part in some sums, to which a term adds only for the people who have its dosage.

    A ramp is max(d − knee, 0) for a slot's dosage d and a knee of 0 or 1. Its number is 2 × slot + knee.
    It adds its levels to all the sums, and itself times its slopes to the first few.
    """

    ramps: np.ndarray  # ascending
    values: np.ndarray  # ramps × the slopes, the levels, and zeros that fill a vector

    @classmethod
    def of(
        cls, terms: pl.LazyFrame, parts: Sequence[pl.Expr], levels: Sequence[pl.Expr], shelf: Shelf
    ) -> "Terms":
        """For a sum of the score over each of `parts` of the terms, and then one of each of `levels`."""
        line = in_dosages()
        columns = [*(line[name] * part for name in ("slope", "level") for part in parts), *levels]
        columns += [pl.lit(0.0)] * (-len(columns) % _VECTOR)
        named = (each.cast(pl.Float64).alias(str(i)) for i, each in enumerate(columns))
        bends = ((line["bend"] * part).alias(f"bend{i}") for i, part in enumerate(parts))
        table = terms.select(2 * col("slot").cast(pl.Int64), *named, *bends).collect()
        table = table.rename({table.columns[0]: "slot"}).filter(HAS_SLOT)
        ramps, values = table["slot"].to_numpy(), table[:, 1 : -len(parts)].to_numpy(order="c")
        if len(bent := np.flatnonzero((slopes := table[:, -len(parts) :].to_numpy()).any(axis=1))):
            padded = np.pad(slopes[bent], [(0, 0), (0, len(columns) - len(parts))])
            ramps, values = np.r_[ramps, ramps[bent] + 1], np.r_[values, padded]
        if (ramps[1:] <= ramps[:-1]).any():
            order = np.argsort(ramps, kind="stable")
            ramps, values = ramps[order], values.take(order, axis=0)
            if len(firsts := np.flatnonzero(np.diff(ramps, prepend=-1))) < len(ramps):
                ramps, values = ramps[firsts], np.add.reduceat(values, firsts)
        return cls(shelf.put_array(ramps), shelf.put_array(values))


class _Group(NamedTuple):
    """Scores that are summed together over some ramps of a block."""

    scores: np.ndarray
    rows: np.ndarray
    knees: np.ndarray
    values: np.ndarray  # ramps × scores × values


class Sums:
    """The arithmetic is in float64, so that the other people of a file change nothing.

    Threads share out the people, so that they change nothing either.
    """

    def __init__(self, scores: Iterable[Terms], n_slots: int, n_people: int, n_parts: int) -> None:
        self._scores, self._n_parts = list(scores), n_parts
        self.wanted = np.zeros(n_slots, bool)
        for terms in self._scores:
            self.wanted[terms.ramps >> 1] = True
        self._places = np.full(2 * n_slots, -1, np.int32)  # of the ramps, in the block at hand
        shape = (len(self._scores), self._scores[0].values.shape[1])
        self._whole = np.zeros(shape)  # the values of all ramps that came
        self._lost = np.zeros((n_people, *shape))  # and of those whose dosage a person lacks
        self._gained = np.zeros((n_people, len(self._scores) * n_parts))
        self.is_compiled = is_large(sum(len(terms.ramps) for terms in self._scores), n_people)

    def totals(self) -> Iterator[np.ndarray]:
        """For each score, sums × people. Rows of zeros may follow."""
        for score, gained in enumerate(np.hsplit(self._gained, len(self._scores))):
            totals = (self._whole[score] - self._lost[:, score]).T[self._n_parts :].copy()
            totals[: self._n_parts] += gained.T
            yield totals

    def add_all(self, blocks: Iterable[Rows], threads: int) -> None:
        n_people = len(self._lost)
        n_strips = min(threads * -(-n_people // (threads * _MOST_PEOPLE)), -(-n_people // _FEWEST_PEOPLE))
        edges = [*(n_people * i // n_strips // 4 * 4 for i in range(n_strips)), n_people]
        add: Callable[..., None] = self._add_compiled if self.is_compiled else self._add_plainly
        running: list[Future[None]] = []
        with ThreadPoolExecutor(threads) as pool:
            for rows in (rows for rows in blocks if len(rows.slots)):
                groups = list(self._groups(rows.slots))
                for group in groups:
                    self._whole[group.scores] += np.einsum("rsv->sv", group.values)
                _finish(running)
                running = [pool.submit(add, rows.dosages, groups, *strip) for strip in pairwise(edges)]
            _finish(running)

    def _columns(self, group: _Group) -> tuple[np.ndarray, np.ndarray]:
        """The slopes as ramps × columns, and which columns of `_gained` those are."""
        columns = (group.scores[:, None] * self._n_parts + np.arange(self._n_parts)).ravel()
        return group.values[:, :, : self._n_parts].reshape(len(group.rows), -1), columns

    def _add_plainly(self, dosages: np.ndarray, groups: list[_Group], first: int, stop: int) -> None:
        for group in groups:
            own, (slopes, columns) = dosages[group.rows, first:stop].T.astype(float), self._columns(group)
            self._gained[first:stop, columns] += np.fmax(own - group.knees, 0) @ slopes
            self._lost[first:stop, group.scores] += np.tensordot(np.isnan(own), group.values, axes=1)

    def _add_compiled(self, dosages: np.ndarray, groups: list[_Group], first: int, stop: int) -> None:
        from .kernels import add_calls, add_dosages, add_missing

        for group in groups:
            (slopes, columns), rows, values = self._columns(group), group.rows, group.values
            arguments = dosages, rows, group.knees, slopes.copy(), first, stop, self._gained, columns
            if dosages.dtype == np.uint8:
                add_calls(*arguments)
            elif not (gaps := add_dosages(*arguments)).all():
                rows, values = rows[gaps], values[gaps]
            if len(rows):
                add_missing(dosages, rows, values, first, stop, self._lost, group.scores)

    def _groups(self, slots: np.ndarray) -> Iterator[_Group]:
        n, ramps = len(slots), np.concatenate([2 * slots, 2 * slots + 1])
        self._places[ramps] = np.arange(2 * n)
        span, dense = [ramps.min(), ramps.max() + 1], []
        for score, terms in enumerate(self._scores):
            first, stop = terms.ramps.searchsorted(span)
            if first < stop:
                places, values = self._places[terms.ramps[first:stop]], terms.values[first:stop]
                if not (here := places >= 0).all():
                    places, values = places[here], values[here]
                if len(places) * _SPARSE >= n:
                    dense.append((score, places, values))
                elif len(places):
                    yield _together([(score, places, values)], n)
        if dense:
            yield _together(dense, n)
        self._places[ramps] = -1


def _together(scores: list[tuple[int, np.ndarray, np.ndarray]], n_rows: int) -> _Group:
    """From each score's number, the places of its ramps among those of `n_rows` rows, and their values."""
    used = np.zeros(2 * n_rows, bool)
    for _, places, _ in scores:
        used[places] = True
    knees, rows = np.divmod(np.flatnonzero(used), n_rows)
    order, width = used.cumsum() - 1, scores[0][2].shape[1]
    together, whole_row = np.zeros((len(rows), len(scores), width)), f"V{8 * width}"
    for column, (_, places, values) in zip(together.view(whole_row)[..., 0].T, scores, strict=True):
        column[order[places]] = values.view(whole_row)[
            :, 0
        ]  # as single items, rows move several times faster
    return _Group(np.array([score for score, _, _ in scores]), rows, knees, together)


def _finish(running: list[Future[None]]) -> None:
    for each in running:
        each.result()
