"""Stored dosages, read in blocks from their memory map, and their standardisation."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np

from ..base.stored import MISSING, SCALE, release
from ..base.threads import default_threads, ordered_map
from . import kernels
from .traits import BINARY, Trait

_BLOCK_BYTES = 1 << 22
_SMALL = 1 << 24  # dosages, which do not repay a kernel

T = TypeVar("T")


def blocks(dosages: np.ndarray, rows: np.ndarray, columns: np.ndarray | None = None) -> Iterator[np.ndarray]:
    """The people at `rows`, a few megabytes at a time, with all variants or those at `columns`."""
    return (_read(dosages, part, columns) for part in _parts(dosages, rows))


def map_blocks(
    function: Callable[[np.ndarray], T],
    dosages: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray | None = None,
) -> Iterator[T]:
    """`function` of each of the `blocks`, on all threads."""
    parts = _parts(dosages, rows)
    return ordered_map(lambda part: function(_read(dosages, part, columns)), parts, default_threads())


def _parts(dosages: np.ndarray, rows: np.ndarray) -> Iterator[np.ndarray]:
    size = max(1, _BLOCK_BYTES // dosages.shape[1])
    return (rows[start : start + size] for start in range(0, len(rows), size))


def _read(dosages: np.ndarray, rows: np.ndarray, columns: np.ndarray | None) -> np.ndarray:
    block = dosages[rows] if columns is None else _take(dosages, rows, columns)
    release(dosages)
    return block


def _take(dosages: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    if dosages.size < _SMALL:
        return dosages[rows[:, None], columns]
    block = np.empty((len(rows), len(columns)), np.uint8)
    kernels.take(dosages, rows.astype(np.intp), columns.astype(np.uint32), block)
    return block


def _moments(block: np.ndarray) -> np.ndarray:
    """Each variant's count of dosages, their sum and that of their squares."""
    called = block != MISSING
    values = np.multiply(block, called, dtype=np.uint16)
    return np.array([each.sum(axis=0, dtype=np.int64) for each in (called, values, np.square(values))])


@dataclass(frozen=True)
class VariantMajor:
    """Chosen variants of a store, indexed by person as a patch set's dosages are."""

    array: np.ndarray  # variants × people, memory-mapped
    records: np.ndarray  # each variant's row of `array`, or -1 if the store lacks it

    @property
    def shape(self) -> tuple[int, int]:
        return self.array.shape[1], len(self.records)

    def __getitem__(self, people: Any) -> np.ndarray:
        people = np.arange(self.shape[0])[people]
        block = _take(self.array.T, people, self.records.clip(0))
        block[:, self.records < 0] = MISSING
        return block

    def variants(self, columns: np.ndarray, people: np.ndarray) -> np.ndarray:
        records = self.records[columns]
        block = self.array[records].take(people, axis=1)
        block[records < 0] = MISSING
        return block


@dataclass(frozen=True)
class Standardisation:
    """The mean and SD of each variant's dosage in the training people. A constant variant has SD 0."""

    mean: np.ndarray
    sd: np.ndarray

    @classmethod
    def fit(cls, dosages: np.ndarray, rows: np.ndarray) -> "Standardisation":
        def moments(people: np.ndarray) -> np.ndarray:
            sums = np.zeros((3, dosages.shape[1]), np.int64)
            for block in blocks(dosages, people):
                if len(rows) * dosages.shape[1] < _SMALL:
                    sums += _moments(block)
                else:
                    kernels.add_moments(np.ascontiguousarray(block), sums)
            return sums

        threads = default_threads()
        return cls.of_sums(*np.sum([*ordered_map(moments, np.array_split(rows, threads), threads)], axis=0))

    @classmethod
    def of_sums(cls, count: np.ndarray, total: np.ndarray, squares: np.ndarray) -> "Standardisation":
        """Of stored dosages. They are exact, so a constant variant's variance is exactly 0."""
        mean = total / np.maximum(count, 1)
        variance = squares / np.maximum(count, 1) - mean**2
        return cls(mean / SCALE, np.sqrt(np.maximum(variance, 0)) / SCALE)

    def of(self, variants: np.ndarray) -> "Standardisation":
        return Standardisation(self.mean[variants], self.sd[variants])

    @property
    def inverse_sd(self) -> np.ndarray:
        """1 / SD, or 0 for a constant variant."""
        return np.divide(1, self.sd, out=np.zeros_like(self.sd), where=self.sd > 0)

    def apply(self, dosages: np.ndarray) -> np.ndarray:
        """Stored dosages as float32 standard scores. Missing values and constant variants give 0."""
        scores = dosages - (self.mean * SCALE).astype(np.float32)
        scores *= (self.inverse_sd / SCALE).astype(np.float32)
        scores[dosages == MISSING] = 0
        return scores


@dataclass(frozen=True)
class Labelled:
    """Some people of a patch set. A prediction of their labels is `offset` + a genetic model's output."""

    rows: np.ndarray  # ascending
    labels: np.ndarray  # 1 for a case and 0 for a control, or a quantitative trait's standard scores
    trait: Trait = BINARY
    covariates: np.ndarray = field(default_factory=lambda: np.empty((0, 0), np.float32))  # people × columns
    offset: np.ndarray = field(default_factory=lambda: np.empty(0, np.float32))  # without an intercept

    def __post_init__(self) -> None:
        if not self.covariates.size:
            object.__setattr__(self, "covariates", np.empty((len(self), 0), np.float32))
        if not self.offset.size:
            object.__setattr__(self, "offset", np.zeros(len(self), np.float32))

    def __len__(self) -> int:
        return len(self.rows)

    def measure(self, outputs: np.ndarray) -> float:
        """AUC, R² or C-index."""
        return self.trait.measure(self.labels, outputs + self.offset)

    def loss(self, outputs: np.ndarray) -> float:
        return self.trait.loss(self.labels, outputs + self.offset)

    def residuals(self) -> np.ndarray:
        """Roughly, what the covariates leave of the labels."""
        return self.labels - self.trait.expected(self.trait.constant(self.labels) + self.offset)
