"""Compiled forms of the operations in `dosages`."""

import numpy as np

from ..base.jit import kernel
from ..base.stored import MISSING, SCALE

_TILE = 64


@kernel
def pack_rows(dosages: np.ndarray, unit: int, packed: np.ndarray, sums: np.ndarray) -> None:
    one, two = np.int32(unit), np.int32(2 * unit)
    for row in range(len(dosages)):
        source, target = dosages[row], packed[row]
        called = total = squares = fractional = 0
        for i in range(len(source)):
            known = source[i] == source[i]
            dosage = min(max(source[i], np.float32(0)), np.float32(2)) if known else np.float32(0)
            target[i] = np.int32(np.rint(dosage * np.float32(SCALE))) if known else MISSING
            units = np.int32(np.rint(dosage * np.float32(unit)))
            called += known
            total += int(units)
            squares += int(units * units)
            fractional += int((units != 0) & (units != one) & (units != two))
        sums[row] = called, total, squares, fractional


@kernel
def gather_rows(packed: np.ndarray, rows: np.ndarray, swap: np.ndarray, first: int, out: np.ndarray) -> None:
    """Transpose `_TILE` variants at a time, so that reads and writes both stay in cache."""
    n_people = len(out)
    tile = np.empty((_TILE, n_people), np.uint8)
    for start in range(0, len(rows), _TILE):
        width = min(_TILE, len(rows) - start)
        for j in range(width):
            line = tile[j]
            if rows[start + j] < 0:
                line[:] = MISSING
                continue
            source, swapped = packed[rows[start + j], first : first + n_people], swap[start + j]
            for i in range(n_people):
                line[i] = 2 * SCALE - source[i] if swapped and source[i] != MISSING else source[i]
        for i in range(n_people):
            target = out[i, start : start + width]
            for j in range(width):
                target[j] = tile[j, i]


@kernel
def take_people(packed: np.ndarray, people: np.ndarray) -> np.ndarray:
    """The calls of `people`, four to a byte as in a .bed file. Those of a person -1 are missing."""
    taken = np.zeros((len(packed), (len(people) + 3) // 4), np.uint8)
    for row in range(len(packed)):
        source, target = packed[row], taken[row]
        for i, person in enumerate(people):
            call = source[np.uint64(person >> 2)] >> 2 * (person & 3) & 3 if person >= 0 else 1
            target[np.uint64(i >> 2)] |= call << 2 * (i & 3)
    return taken
