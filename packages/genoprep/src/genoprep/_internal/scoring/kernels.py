"""Compiled forms of `Sums._add_plainly`, for float dosages and for packed calls.

Each works on the people `first` to `stop`, and `first` is a multiple of four. `compute.calls` multiplies in
single precision, which is too coarse for a score that must not depend on the other people of a file.
"""

from typing import Any

import numpy as np

from ..base.jit import cgutils, intrinsic, ir, kernel, types
from ..compute.simd import drop_lowest, lowest_bit

_LANES = 4  # sums that are added at once
_BYTES = 8 * _LANES
_TABLES = 8  # of four variants each, that are looked up for one visit to a person's sums
_ENTRIES = 3**4
_TILE = 1024  # people


@intrinsic
def _add_up(typing: Any, target: Any, sources: Any = None, size: Any = None) -> Any:
    """Write at the address `target` the sums of `size` bytes of floats at the addresses `sources`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        target, sources, size = arguments
        vector = ir.VectorType(ir.DoubleType(), _LANES).as_pointer()
        with cgutils.for_range_slice(builder, size.type(0), size, size.type(_BYTES)) as (offset, _):

            def at(address: Any) -> Any:
                return builder.inttoptr(builder.add(address, offset), vector)

            terms = [builder.load(at(address), align=8) for address in cgutils.unpack_tuple(builder, sources)]
            while len(terms) > 1:
                terms = [*terms[2:], builder.fadd(*terms[:2])]
            builder.store(terms[0], at(target), align=8)

    return types.void(types.int64, types.UniTuple(types.int64, len(sources)), types.int64), generate


@kernel
def _vectors(n: int) -> np.ndarray:
    """Zeros, which start at a cache line."""
    room = np.zeros(n * _LANES + 8)
    start = -np.int64(room.ctypes.data) % 64 // 8
    return room[start : start + n * _LANES].reshape(n, _LANES)


@kernel
def _address(array: np.ndarray) -> Any:
    return np.int64(array.ctypes.data)


@kernel
def add_calls(
    packed: np.ndarray,
    rows: np.ndarray,
    knees: np.ndarray,
    slopes: np.ndarray,
    first: int,
    stop: int,
    sums: np.ndarray,
    columns: np.ndarray,
) -> None:
    """A person's dosages at four variants are the digits of a number, which picks their sums from a table.

    With a vector of columns at a time, the tables stay in the first cache.
    """
    n_bytes, width = (stop - first + 3) // 4, slopes.shape[1]
    n_vectors, n_people = -(-width // _LANES), 4 * n_bytes
    own, tables = _vectors(n_vectors * n_people), _vectors(_TABLES * _ENTRIES)
    singles, pairs, codes = _vectors(4 * 3), _vectors(2 * 9), np.empty((_TABLES, n_people), np.uint8)
    at_own, at_table, at_pair, at_single = _address(own), _address(tables), _address(pairs), _address(singles)
    for start in range(0, len(rows), 4 * _TABLES):
        for table in range(_TABLES):
            term = start + 4 * table
            _transpose(packed, rows[min(term, len(rows) - 1) : term + 4], first // 4, codes[table])
        for vector in range(n_vectors):
            for table in range(_TABLES):
                for i in range(4):
                    term = start + 4 * table + i
                    for lane in range(min(_LANES, width - _LANES * vector)):
                        slope = slopes[term, _LANES * vector + lane] if term < len(rows) else 0.0
                        one = 1 - knees[min(term, len(rows) - 1)]
                        singles[3 * i + 1, lane], singles[3 * i + 2, lane] = slope * one, slope * (one + 1)
                _combine(at_pair, at_single, 3)
                _combine(at_pair + 9 * _BYTES, at_single + 6 * _BYTES, 3)
                _combine(at_table + table * _ENTRIES * _BYTES, at_pair, 9)
            _look_up(at_own + vector * n_people * _BYTES, at_table, codes)
    for i in range(stop - first):
        for column in range(width):
            row = column // _LANES * n_people + i % 4 * n_bytes + i // 4
            sums[first + i, columns[column]] += own[row, column % _LANES]
    tables[0, 0] = pairs[0, 0] = singles[0, 0]  # numba frees an array after its last use by name


@kernel
def _look_up(sums: int, tables: int, codes: np.ndarray) -> None:
    step = _ENTRIES * _BYTES
    for i in range(codes.shape[1]):
        picked = (
            tables + codes[0, i] * _BYTES,
            tables + step + codes[1, i] * _BYTES,
            tables + 2 * step + codes[2, i] * _BYTES,
            tables + 3 * step + codes[3, i] * _BYTES,
            tables + 4 * step + codes[4, i] * _BYTES,
            tables + 5 * step + codes[5, i] * _BYTES,
            tables + 6 * step + codes[6, i] * _BYTES,
            tables + 7 * step + codes[7, i] * _BYTES,
            sums + i * _BYTES,
        )
        _add_up(picked[-1], picked, _BYTES)


@kernel
def _combine(target: int, source: int, n: int) -> None:
    """The sum of each of `n` vectors at `source` with each of the `n` that follow."""
    for high in range(n):
        for low in range(n):
            both = (source + low * _BYTES, source + (n + high) * _BYTES)
            _add_up(target + (high * n + low) * _BYTES, both, _BYTES)


@kernel
def _transpose(packed: np.ndarray, rows: np.ndarray, start: int, codes: np.ndarray) -> None:
    """A number for each person from up to four `rows`: the first people of all bytes, then the second, ..."""
    n, last = len(codes) // 4, len(rows) - 1
    a, b = packed[rows[0], start:], packed[rows[min(1, last)], start:]
    c, d = packed[rows[min(2, last)], start:], packed[rows[last], start:]
    first, second, third, fourth = codes[:n], codes[n : 2 * n], codes[2 * n : 3 * n], codes[3 * n :]
    for i in range(n):
        even, odd = _two_digits(a[i], b[i])
        even2, odd2 = _two_digits(c[i], d[i])
        first[i], third[i] = (even & 15) + 9 * (even2 & 15), (even >> 4) + 9 * (even2 >> 4)
        second[i], fourth[i] = (odd & 15) + 9 * (odd2 & 15), (odd >> 4) + 9 * (odd2 >> 4)


@kernel
def _two_digits(low: int, high: int) -> tuple[np.uint8, np.uint8]:
    """Half a byte for each person of two bytes of calls: the first and third, and the second and fourth."""
    a, b = _counts(low), _counts(high)
    return np.uint8((a & 0x33) + 3 * (b & 0x33)), np.uint8((a >> 2 & 0x33) + 3 * (b >> 2 & 0x33))


@kernel
def _counts(calls: int) -> np.uint8:
    """The codes 0 and 2 as the dosages 2 and 1. The others, of which one is a missing call, as 0."""
    some = ~calls & 0x55
    return np.uint8(some + (some & ~(calls >> 1)))


@kernel
def add_dosages(
    dosages: np.ndarray,
    rows: np.ndarray,
    knees: np.ndarray,
    slopes: np.ndarray,
    first: int,
    stop: int,
    sums: np.ndarray,
    columns: np.ndarray,
) -> np.ndarray:
    """Returns which of `rows` may have a missing dosage."""
    width, last, gaps = slopes.shape[1], len(rows) - 1, np.empty(len(rows), np.bool_)
    tile, weights, bends = np.empty((4, _TILE)), np.empty((width, 4)), np.empty(4, np.float32)
    own = np.zeros((-(-(stop - first) // _TILE), width, _TILE))
    for start in range(0, len(rows), 4):
        for i in range(4):
            bends[i] = knees[min(start + i, last)]
            for column in range(width):
                weights[column, i] = slopes[start + i, column] if start + i <= last else 0
        a, b = dosages[rows[start]], dosages[rows[min(start + 1, last)]]
        c, d = dosages[rows[min(start + 2, last)]], dosages[rows[min(start + 3, last)]]
        has_gap = False
        for part in range(len(own)):
            begin = first + part * _TILE
            end = min(begin + _TILE, stop)
            four = a[begin:end], b[begin:end], c[begin:end], d[begin:end]
            has_gap |= _add_four(four, bends, weights[0], own[part, 0])
            for i in range(4 if width > 1 else 0):
                source, target, knee = four[i], tile[i], bends[i]
                for j in range(end - begin):
                    target[j] = _ramp(source[j], knee)
            for column in range(1, width):
                target, (u, v, w, x) = own[part, column], weights[column]
                for j in range(end - begin):
                    target[j] += (u * tile[0, j] + v * tile[1, j]) + (w * tile[2, j] + x * tile[3, j])
        gaps[start : start + 4] = has_gap
    for i in range(stop - first):
        for column in range(width):
            sums[first + i, columns[column]] += own[i // _TILE, column, i % _TILE]
    return gaps


@kernel
def _add_four(rows: tuple[np.ndarray, ...], knees: np.ndarray, slopes: np.ndarray, sums: np.ndarray) -> bool:
    """Returns whether a dosage is missing."""
    (a, b, c, d), (k, m, n, p), (u, v, w, x) = rows, knees, slopes
    gaps = np.int32(0)
    for j in range(len(a)):
        total = (a[j] + b[j]) + (c[j] + d[j])
        gaps = np.int32(gaps | (total != total))
        sums[j] += (u * _ramp(a[j], k) + v * _ramp(b[j], m)) + (w * _ramp(c[j], n) + x * _ramp(d[j], p))
    return bool(gaps)


@kernel
def _ramp(dosage: np.float32, knee: np.float32) -> np.float64:
    """0 for NaN. The difference is exact in single precision."""
    above = dosage - knee
    return np.float64(above if above > np.float32(0) else np.float32(0))


@kernel
def add_missing(
    dosages: np.ndarray,
    rows: np.ndarray,
    values: np.ndarray,
    first: int,
    stop: int,
    sums: np.ndarray,
    scores: np.ndarray,
) -> None:
    """Add each row's `values`, scores × whole vectors, to the `sums` of those who lack its dosage."""
    is_packed, n = dosages.itemsize == 1, stop - first
    n_bytes, shift = ((n + 3) // 4, 1) if is_packed else (n, 3)  # 2 or 8 bits a person
    words = np.zeros((n_bytes + 7) // 8, np.int64)
    flags, size, marked = words.view(np.uint8), values.strides[1], np.empty(len(words), np.uint32)
    at_sums, at_values = _address(sums), _address(values)
    n_runs, run = (1, size * len(scores)) if scores[-1] - scores[0] < len(scores) else (len(scores), size)
    for term in range(len(rows)):
        source = dosages[rows[term], first // 4 if is_packed else first :]
        for i in range(n_bytes):
            if is_packed:
                flags[i] = np.uint8(source[i]) & ~(np.uint8(source[i]) >> 1) & 0x55
            else:
                flags[i] = source[i] != source[i]
        n_marked = 0
        for i in range(len(words)):  # without a branch, which could not be predicted
            marked[np.uint64(n_marked)] = i
            n_marked += words[i] != 0
        for i in marked[:n_marked]:
            word = words[i]
            while word:
                person, word = (64 * i + lowest_bit(word)) >> shift, drop_lowest(word)
                for j in range(n_runs if person < n else 0):
                    target = at_sums + (first + person) * sums.strides[0] + scores[j] * size
                    _add_up(target, (target, at_values + term * values.strides[0] + j * size), run)
