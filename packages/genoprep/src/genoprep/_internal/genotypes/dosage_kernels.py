"""Compiled forms of the operations in `dosages`."""

import numpy as np

from ..base.jit import kernel
from ..base.stored import MISSING, SCALE
from ..compute.simd import prefetch

_TILE = 64
_STRIP = 2**15  # people, whose sums fit 32 bits


@kernel
def pack_rows(dosages: np.ndarray, unit: int, packed: np.ndarray, sums: np.ndarray) -> None:
    sums[:] = 0
    for row in range(len(dosages)):
        for start in range(0, dosages.shape[1], _STRIP):
            _pack(dosages[row, start : start + _STRIP], unit, packed[row, start : start + _STRIP], sums[row])


@kernel
def _pack(source: np.ndarray, unit: int, target: np.ndarray, sums: np.ndarray) -> None:
    """This loop is vectorized. Its sums keep to 32 bits, for which the squares are taken in two halves."""
    i32, f32 = np.int32, np.float32
    called = total = high = low = fractional = i32(0)
    for i in range(len(source)):
        known = source[i] == source[i]
        dosage = source[i] if source[i] > f32(0) else f32(0)
        dosage = dosage if dosage < f32(2) else f32(2)
        target[i] = i32(np.rint(dosage * f32(SCALE))) if known else MISSING
        units = i32(np.rint(dosage * f32(unit)))
        square = i32(units * units)
        called, total = i32(called + known), i32(total + units)
        high, low = i32(high + (square >> 16)), i32(low + (square & 0xFFFF))
        fractional = i32(fractional + ((units != i32(0)) & (units != i32(unit)) & (units != i32(2 * unit))))
    sums[0] += called
    sums[1] += total
    sums[2] += (np.int64(high) << 16) + low
    sums[3] += fractional


@kernel
def gather_rows(packed: np.ndarray, rows: np.ndarray, swap: np.ndarray, first: int, out: np.ndarray) -> None:
    """Transpose `_TILE` variants at a time, so that all stays in cache, and eight of them as one word."""
    n_people = len(out)
    tile, words = np.empty((_TILE, n_people), np.uint8), np.empty((_TILE // 8, n_people), np.uint64)
    turned = np.empty((n_people, _TILE // 8), np.uint64)
    for start in range(0, len(rows), _TILE):
        width = min(_TILE, len(rows) - start)
        for j in range(width):
            line = tile[j]
            coming = max(rows[min(start + j + _TILE, len(rows) - 1)], 0) * packed.strides[0] + first
            for offset in range(0, min(n_people, 256) + 63, 64):
                prefetch((np.int64(packed.ctypes.data), 0), coming + offset)
            if rows[start + j] < 0:
                line[:] = MISSING
                continue
            source, swapped = packed[rows[start + j], first : first + n_people], swap[start + j]
            for i in range(n_people):
                other = source[i] if source[i] == MISSING else np.uint8(2 * SCALE - source[i])
                line[i] = other if swapped else source[i]
        for k in range(_TILE // 8):
            for i in range(n_people):
                word = np.uint64(0)
                for j in range(8):
                    word |= np.uint64(tile[8 * k + j, i]) << np.uint64(8 * j)
                words[k, i] = word
        for i in range(n_people):
            for k in range(_TILE // 8):
                turned[i, k] = words[k, i]
        lines, column = turned.view(np.uint8), np.uint64(start)
        for i in range(n_people):
            if width == _TILE:  # a fixed length is copied at once
                for j in range(_TILE):
                    out[i, column + np.uint64(j)] = lines[i, j]
            else:
                for j in range(width):
                    out[i, start + j] = lines[i, j]


@kernel
def unpack_people(fours: np.ndarray, swap: np.ndarray, out: np.ndarray) -> None:
    """Each row of `fours` has the codes of `Calls` of four people, and gives four rows of `out`."""
    u8 = np.uint8
    for person in range(len(out)):
        source, target = fours[person // 4], out[person]
        low, high = u8(1 << 2 * (person % 4)), u8(2 << 2 * (person % 4))
        for j in range(len(source)):
            is_odd, is_high = u8(source[j] & low) != u8(0), u8(source[j] & high) != u8(0)
            if_odd = u8(MISSING) if is_high else u8(SCALE)
            if_even = u8(2 * SCALE) if is_high != (swap[j] != u8(0)) else u8(0)
            target[j] = if_odd if is_odd else if_even
