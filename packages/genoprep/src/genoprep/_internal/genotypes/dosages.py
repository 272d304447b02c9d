"""Dosages as stored, a byte each, and the sums that frequency and INFO come from.

Each operation has a plain numpy form, which small arrays use and the kernels are tested against.
"""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from ..base.stored import MISSING, SCALE

if TYPE_CHECKING:
    from ..compute.calls import Calls

# Sums are taken over whole ten-thousandths, so they are exact and do not depend on the order of people.
UNIT = 10_000
STORED_CALLS = np.array([0, SCALE, 2 * SCALE, MISSING], np.uint8)  # for the codes of `Calls`
_SMALL = 2**18


def pack(dosages: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Float32 variants × people as bytes, and each variant's sums from before the rounding.

    The four sums are of the calls, their dosages in `UNIT`s, the squares of those, and the fractional ones.
    `Calls` are packed already, and stay as they are.
    """
    if not isinstance(dosages, np.ndarray):
        ones, twos, missing = dosages.counts()
        columns = dosages.n_people - missing, UNIT * (ones + 2 * twos), UNIT**2 * (ones + 4 * twos), 0 * ones
        return dosages, np.column_stack(columns)
    if dosages.size < _SMALL:
        return pack_plain(dosages)
    from .dosage_kernels import pack_rows

    packed, sums = np.empty(dosages.shape, np.uint8), np.empty((len(dosages), 4), np.int64)
    pack_rows(np.ascontiguousarray(dosages, np.float32), UNIT, packed, sums)
    return packed, sums


def pack_plain(dosages: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    called = ~np.isnan(dosages)
    known = np.fmin(np.fmax(dosages, 0, dtype=np.float32), 2)
    packed = np.where(called, np.rint(known * np.float32(SCALE)), MISSING).astype(np.uint8)
    units = np.rint(known * np.float32(UNIT)).astype(np.int32)
    sums = [called, units, units * units, (units != 0) & (units != UNIT) & (units != 2 * UNIT)]
    return packed, np.stack([term.sum(axis=1, dtype=np.int64) for term in sums], axis=1)


def as_stored(packed: "np.ndarray | Calls") -> Iterator[np.ndarray]:
    """What `pack` gave, as rows of bytes. `Calls` come a few at a time, so that they stay in the cache."""
    if isinstance(packed, np.ndarray):
        yield packed
        return
    step = _SMALL // (packed.n_people + 1) + 1
    for start in range(0, len(packed), step):
        yield packed[start : start + step].unpack(STORED_CALLS)


def swap_alleles(dosages: np.ndarray) -> np.ndarray:
    """The other allele's dosages, packed or not."""
    if dosages.dtype != np.uint8:
        return 2 - dosages
    return np.where(dosages == MISSING, dosages, 2 * SCALE - dosages)


def gather(packed: np.ndarray, rows: np.ndarray, swap: np.ndarray, people: slice) -> np.ndarray:
    """People × variants from variants × people: column j is row `rows[j]`, or missing if that is -1.

    Where `swap[j]` is set the other allele is counted, so an absent row stays missing.
    """
    if len(rows) * packed.shape[1] < 64 * _SMALL or not len(packed):
        return gather_plain(packed, rows, swap, people)
    from .dosage_kernels import gather_rows

    first, stop, _ = people.indices(packed.shape[1])
    gathered = np.empty((stop - first, len(rows)), np.uint8)
    gather_rows(np.asarray(packed), rows.astype(np.int64), swap, first, gathered)
    return gathered


def gather_calls(calls: "Calls", rows: np.ndarray, swap: np.ndarray, people: slice) -> np.ndarray:
    """As `gather`. The calls of four people are moved as one byte, and unpacked after."""
    from .dosage_kernels import unpack_people

    first, stop, _ = people.indices(calls.n_people)
    fours = gather(calls.words.view(np.uint8), rows, np.zeros_like(swap), slice(first // 4, -(-stop // 4)))
    gathered = np.empty((4 * len(fours), len(rows)), np.uint8)
    unpack_people(fours, swap.view(np.uint8), gathered)
    return gathered[first % 4 :][: stop - first]


def gather_plain(packed: np.ndarray, rows: np.ndarray, swap: np.ndarray, people: slice) -> np.ndarray:
    part = packed[:, people]
    gathered = np.full((len(rows), part.shape[1]), MISSING, np.uint8)
    gathered[rows >= 0] = part[rows[rows >= 0]]
    gathered[swap] = swap_alleles(gathered[swap])
    return np.ascontiguousarray(gathered.T)
