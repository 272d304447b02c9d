"""Sums over each person's observed terms, for many scores at once."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import polars as pl

from ..effects.terms import BY_COPIES
from .records import HAS_SLOT, Rows

col = pl.col


def in_dosages(matched: pl.DataFrame) -> pl.DataFrame:
    """Each term as `level` + `slope` × d + `bend` × max(d − 1, 0), for the dosage d of its slot.

    Between whole numbers of copies that is a straight line, as in plink2's `dominant` and `recessive`.
    """
    none, one, two = map(col, BY_COPIES)
    first, last = (pl.when("swap").then(a).otherwise(b) for a, b in [(two, none), (none, two)])
    return matched.with_columns(level=first, slope=one - first, bend=(last - one) - (one - first))


class Terms(NamedTuple):
    """One score's part in some sums, to which a term adds only for the people who have its dosage.

    A term adds its `levels` to all of them, and its `slopes` and `bends` to the first few.
    """

    slots: np.ndarray
    levels: np.ndarray  # terms × sums
    slopes: np.ndarray
    bends: np.ndarray

    @classmethod
    def of(cls, terms: pl.LazyFrame, parts: Iterable[pl.Expr], levels: Iterable[pl.Expr] = ()) -> "Terms":
        """For a sum of the score over each of `parts` of the terms, and then one of each of `levels`."""
        table, parts = in_dosages(terms.filter(HAS_SLOT).collect()), list(parts)

        def matrix(name: str, *others: pl.Expr) -> np.ndarray:
            columns = [*(col(name) * part for part in parts), *others]
            return table.select(each.alias(str(i)) for i, each in enumerate(columns)).to_numpy(order="c")

        return cls(table["slot"].to_numpy(), matrix("level", *levels), matrix("slope"), matrix("bend"))


class Sums:
    """The arithmetic is in float64, so that the other people of a file change nothing."""

    def __init__(self, scores: Iterable[Terms], n_slots: int, n_people: int) -> None:
        self._scores = list(scores)
        self.slots = np.concatenate([terms.slots for terms in self._scores])
        self._starts = np.cumsum([0, *(len(terms.slots) for terms in self._scores)])
        self._by_slot = np.argsort(self.slots, kind="stable")
        self._first_of_slot = np.r_[0, np.bincount(self.slots, minlength=n_slots).cumsum()]
        shape = (len(self._scores), self._scores[0].levels.shape[1])
        self._shared = np.zeros(shape)  # what someone with every dosage gets from the levels
        self._own = np.zeros((*shape, n_people))

    def totals(self) -> Iterator[np.ndarray]:
        """For each score, sums × people."""
        return (own + shared[:, None] for own, shared in zip(self._own, self._shared, strict=True))

    def add(self, rows: Rows) -> None:
        scores, levels, slopes, bends = self._coefficients(rows.slots)
        dosages = rows.dosages.astype(np.float64)
        self._shared[scores] += levels.sum(axis=2)
        if len(incomplete := np.flatnonzero(np.isnan(rows.dosages.sum(axis=1)))):
            self._own[scores] -= _product(levels[..., incomplete], np.isnan(rows.dosages[incomplete]))
            np.fmax(dosages, 0, out=dosages)
        gained = _product(slopes, dosages)
        if len(bent := np.flatnonzero(bends.any(axis=(0, 1)))):
            gained += _product(bends[..., bent], (dosages[bent] - 1).clip(0))
        self._own[scores, : slopes.shape[1]] += gained

    def _coefficients(self, slots: np.ndarray) -> list[np.ndarray]:
        """The scores that use these slots, and their levels, slopes and bends as scores × sums × slots."""
        first = self._first_of_slot[slots]
        counts = self._first_of_slot[slots + 1] - first
        rows = np.repeat(np.arange(len(slots)), counts)
        terms = self._by_slot[np.repeat(first + counts - counts.cumsum(), counts) + np.arange(len(rows))]
        order = np.argsort(terms)
        terms, rows = terms[order], rows[order]
        edges = np.searchsorted(terms, self._starts)
        scores = np.flatnonzero(np.diff(edges))
        dense = [np.zeros((len(scores), len(slots), part.shape[1])) for part in self._scores[0][1:]]
        for place, score in enumerate(scores):
            own = slice(edges[score], edges[score + 1])
            for target, part in zip(dense, self._scores[score][1:], strict=True):
                np.add.at(target[place], rows[own], part[terms[own] - self._starts[score]])
        return [scores, *(each.transpose(0, 2, 1) for each in dense)]


def _product(coefficients: np.ndarray, values: np.ndarray) -> np.ndarray:
    """In one matrix product, which `@` would make one for each score."""
    return np.tensordot(coefficients, values.astype(np.float64, copy=False), axes=1)
