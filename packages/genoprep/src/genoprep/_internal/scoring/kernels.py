"""Compiled forms of `sums.add_plainly`, for float dosages and for packed calls.

Each works on the people `first` to `stop`, and `first` is a multiple of four.
"""

from typing import Any

import numpy as np

from ..base.jit import cgutils, intrinsic, ir, kernel, types
from ..compute.simd import drop_lowest, lowest_bit

_LANES = 4  # sums that are added at once
_TABLES = 8  # of four variants each, that are looked up for one visit to a person's sums
_TILE = 1024  # people
_DOSAGES = (2, 0, 1, 0)  # by a call's code. A missing call, the second, adds nothing.


@intrinsic
def _add_up(typing: Any, target: Any, sources: Any = None, size: Any = None) -> Any:
    """Write at the address `target` the sums of `size` bytes of floats at the addresses `sources`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        target, sources, size = arguments
        vector = ir.VectorType(ir.DoubleType(), _LANES).as_pointer()
        with cgutils.for_range_slice(builder, size.type(0), size, size.type(8 * _LANES)) as (offset, _):

            def at(address: Any) -> Any:
                return builder.inttoptr(builder.add(address, offset), vector)

            terms = [builder.load(at(address), align=8) for address in cgutils.unpack_tuple(builder, sources)]
            while len(terms) > 1:
                terms = [*terms[2:], builder.fadd(*terms[:2])]
            builder.store(terms[0], at(target), align=8)

    return types.void(types.int64, types.UniTuple(types.int64, len(sources)), types.int64), generate


@kernel
def _vectors(n_rows: int, width: int) -> np.ndarray:
    """Zeros, in rows of whole vectors that start at a cache line."""
    width = -(-width // _LANES) * _LANES
    room = np.zeros(n_rows * width + 8)
    start = -np.int64(room.ctypes.data) % 64 // 8
    return room[start : start + n_rows * width].reshape(n_rows, width)


@kernel
def _address(array: np.ndarray) -> np.int64:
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
    """A person's calls at four variants make a byte, which picks their sums from a table of all 256."""
    n_bytes, width = (stop - first + 3) // 4, slopes.shape[1]
    own, tables, pairs, singles = (
        _vectors(4 * n_bytes, width),
        _vectors(_TABLES * 256, width),
        _vectors(2 * 16, width),
        _vectors(4 * 4, width),
    )
    codes, size = np.empty((_TABLES, 4 * n_bytes), np.uint8), own.strides[0]
    at_own, at_table, at_pair, at_single = _address(own), _address(tables), _address(pairs), _address(singles)
    for start in range(0, len(rows), 4 * _TABLES):
        for table in range(_TABLES):
            term = start + 4 * table
            for i in range(4):
                for code in range(4):
                    dosage = max(_DOSAGES[code] - knees[term + i], 0) if term + i < len(rows) else 0
                    for column in range(width):
                        singles[4 * i + code, column] = slopes[term + i, column] * dosage if dosage else 0
            _combine(at_pair, at_single, 4, size)
            _combine(at_pair + 16 * size, at_single + 8 * size, 4, size)
            _combine(at_table + table * 256 * size, at_pair, 16, size)
            _transpose(packed, rows[min(term, len(rows) - 1) : term + 4], first // 4, codes[table])
        t, step = at_table, 256 * size
        for i in range(4 * n_bytes):
            picked = (
                at_own + i * size,
                t + codes[0, i] * size,
                t + step + codes[1, i] * size,
                t + 2 * step + codes[2, i] * size,
                t + 3 * step + codes[3, i] * size,
                t + 4 * step + codes[4, i] * size,
                t + 5 * step + codes[5, i] * size,
                t + 6 * step + codes[6, i] * size,
                t + 7 * step + codes[7, i] * size,
            )
            _add_up(picked[0], picked, size)
    for i in range(stop - first):
        for column in range(width):
            sums[first + i, columns[column]] += own[i % 4 * n_bytes + i // 4, column]
    tables[0, 0] = pairs[0, 0] = singles[0, 0]  # numba frees an array after its last use by name


@kernel
def _combine(target: int, source: int, n: int, size: int) -> None:
    """The sum of each of `n` rows at `source` with each of the `n` that follow."""
    for high in range(n):
        for low in range(n):
            _add_up(target + (high * n + low) * size, (source + low * size, source + (n + high) * size), size)


@kernel
def _transpose(packed: np.ndarray, rows: np.ndarray, start: int, codes: np.ndarray) -> None:
    """A byte for each person from up to four `rows`: the first people of all bytes, then the second, ..."""
    n, last = len(codes) // 4, len(rows) - 1
    a, b = packed[rows[0], start:], packed[rows[min(1, last)], start:]
    c, d = packed[rows[min(2, last)], start:], packed[rows[last], start:]
    first, second, third, fourth = codes[:n], codes[n : 2 * n], codes[2 * n : 3 * n], codes[3 * n :]
    for i in range(n):
        even, odd = np.uint8(a[i] & 0x33 | b[i] << 2 & 0xCC), np.uint8(a[i] >> 2 & 0x33 | b[i] & 0xCC)
        even2, odd2 = np.uint8(c[i] & 0x33 | d[i] << 2 & 0xCC), np.uint8(c[i] >> 2 & 0x33 | d[i] & 0xCC)
        first[i], third[i] = even & 0x0F | even2 << 4, even >> 4 | even2 & 0xF0
        second[i], fourth[i] = odd & 0x0F | odd2 << 4, odd >> 4 | odd2 & 0xF0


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
) -> None:
    width, last = slopes.shape[1], len(rows) - 1
    tile, weights = np.empty((4, _TILE)), np.empty((4, width))
    a, b, c, d = tile[0], tile[1], tile[2], tile[3]
    own = np.zeros((-(-(stop - first) // _TILE), width, _TILE))
    for start in range(0, len(rows), 4):
        for i in range(4):
            for column in range(width):
                weights[i, column] = slopes[start + i, column] if start + i <= last else 0
        for part in range(len(own)):
            begin = first + part * _TILE
            n = min(_TILE, stop - begin)
            for i in range(4):
                source, knee = dosages[rows[min(start + i, last)], begin:], knees[min(start + i, last)]
                for j in range(n):
                    dosage = np.float64(source[j]) - knee
                    tile[i, j] = dosage if dosage > 0 else 0
            for column in range(width):
                target = own[part, column]
                u, v, w, x = weights[0, column], weights[1, column], weights[2, column], weights[3, column]
                for j in range(n):
                    target[j] += (u * a[j] + v * b[j]) + (w * c[j] + x * d[j])
    for i in range(stop - first):
        for column in range(width):
            sums[first + i, columns[column]] += own[i // _TILE, column, i % _TILE]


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
    n_bytes, bits = ((n + 3) // 4, 2) if is_packed else (n, 8)
    words = np.zeros((n_bytes + 7) // 8, np.int64)
    flags, size = words.view(np.uint8), values.strides[1]
    at_sums, at_values = _address(sums), _address(values)
    n_runs, run = (1, size * len(scores)) if scores[-1] - scores[0] < len(scores) else (len(scores), size)
    for term in range(len(rows)):
        source = dosages[rows[term], first // 4 if is_packed else first :]
        for i in range(n_bytes):
            if is_packed:
                flags[i] = np.uint8(source[i]) & ~(np.uint8(source[i]) >> 1) & 0x55
            else:
                flags[i] = source[i] != source[i]
        for i in range(len(words)):
            word = words[i]
            while word:
                person, word = (64 * i + lowest_bit(word)) // bits, drop_lowest(word)
                for j in range(n_runs if person < n else 0):
                    target = at_sums + (first + person) * sums.strides[0] + scores[j] * size
                    _add_up(target, (target, at_values + term * values.strides[0] + j * size), run)
