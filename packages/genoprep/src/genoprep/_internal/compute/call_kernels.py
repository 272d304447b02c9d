"""Compiled forms of the operations of `Calls`, on its words."""

from typing import Any

import numpy as np

from ..base.jit import cgutils, intrinsic, ir, kernel, types
from .simd import count_bits, drop_lowest, lowest_bit

WORD = 32  # people
LANES = 16  # columns that are multiplied at once
_ENTRIES = 81  # of a table: the calls of four people, as digits to the base 3
TABLE_ROWS = 8 * _ENTRIES  # for each byte of a word
_BYTES = 4 * LANES
_LOW = 0x5555_5555_5555_5555  # the low bit of each call
_FIRST = 0x0303_0303_0303_0303  # the first call of each byte
_STRIP = 16  # words of each row that are fetched together
_HALVES = (  # for each step of a transposition, the calls that stay in place
    0x0000_0000_FFFF_FFFF,
    0x0000_FFFF_0000_FFFF,
    0x00FF_00FF_00FF_00FF,
    0x0F0F_0F0F_0F0F_0F0F,
    0x3333_3333_3333_3333,
)


@kernel
def recode(words: np.ndarray, codes: np.ndarray) -> None:
    for at in range(len(words)):
        row = words[at]
        zero, one, two, three = _all(codes[at, 0]), _all(codes[at, 1]), _all(codes[at, 2]), _all(codes[at, 3])
        for i in range(len(row)):
            low, high = row[i] & _LOW, row[i] & ~_LOW
            low, high = low | low << 1, high | high >> 1 & _LOW
            row[i] = (zero & ~low | one & low) & ~high | (two & ~low | three & low) & high


@kernel
def _all(code: int) -> int:
    """A word in which everyone has `code`."""
    return -(code & 1) & _LOW | -(code >> 1) & ~_LOW


@kernel
def gather(words: np.ndarray, people: np.ndarray, gathered: np.ndarray) -> None:
    places, shifts = people >> np.uint64(5), ((people & np.uint64(31)) << np.uint64(1)).astype(np.int64)
    for at in range(len(words)):
        for i in range(gathered.shape[1]):
            word = 0
            for j in range(WORD):
                person = np.uint64(WORD * i + j)
                word |= (words[at, places[person]] >> shifts[person] & 3) << 2 * j
            gathered[at, i] = word


@kernel
def count(words: np.ndarray, people: np.ndarray, counts: np.ndarray) -> None:
    """Each row's calls of 1, 2 and 3, among the `people`, who are marked with a call of 1."""
    for at in range(len(words)):
        row, odd, high, both = words[at], 0, 0, 0
        for i in range(len(row)):
            odd += count_bits(row[i] & people[i])
            high += count_bits(row[i] >> 1 & people[i])
            both += count_bits(row[i] & row[i] >> 1 & people[i])
        counts[0, at], counts[1, at], counts[2, at] = odd - both, high - both, both


@kernel
def add_missing(words: np.ndarray, people: np.ndarray, columns: np.ndarray, products: np.ndarray) -> None:
    """People are taken four at a time, to pass over the `products` less often."""
    held = np.zeros((4, columns.shape[1]))
    for at in range(len(words)):
        n_held = 0
        for i in range(len(people)):
            lacking = words[at, i] & words[at, i] >> 1 & people[i]
            while lacking:
                person, lacking = WORD * i + lowest_bit(lacking) // 2, drop_lowest(lacking)
                for column in range(columns.shape[1]):
                    held[n_held, column] = columns[person, column]
                n_held = (n_held + 1) % 4
                if not n_held:
                    _add_products(held, products[at])
        held[n_held:] = 0
        _add_products(held, products[at])


@kernel
def _add_products(four: np.ndarray, products: np.ndarray) -> None:
    for i in range(len(products)):
        a, b, c, d = four[0, i], four[1, i], four[2, i], four[3, i]
        for j in range(products.shape[1]):
            products[i, j] += a * four[0, j] + b * four[1, j] + c * four[2, j] + d * four[3, j]


@intrinsic
def _add(typing: Any, target: Any, terms: Any) -> Any:
    """Put at the address `target` the sum of the `LANES` floats at each of the addresses `terms`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pointer = ir.VectorType(ir.FloatType(), LANES).as_pointer()
        addresses = cgutils.unpack_tuple(builder, arguments[1])
        sums = [builder.load(builder.inttoptr(address, pointer), align=4) for address in addresses]
        total = sums.pop()
        for each in sums:
            total = builder.fadd(total, each)
        builder.store(total, builder.inttoptr(arguments[0], pointer), align=4)

    return types.void(types.int64, terms), generate


@kernel
def multiply(
    words: np.ndarray, swap: np.ndarray, weights: np.ndarray, space: np.ndarray, sums: np.ndarray
) -> None:
    """Add the calls times `weights` to `sums`. `space` has `TABLE_ROWS`, and starts as zeros."""
    strip = np.empty((_STRIP, len(words) | 8), np.int64)  # padded, or its rows would vie for cache lines
    for start in range(0, words.shape[1], _STRIP):
        size = min(_STRIP, words.shape[1] - start)
        for row in range(len(words)):
            own, highs = words[row, start:], ~_LOW if swap[row] else 0
            for i in range(size):
                strip[i, row] = own[i] ^ ~own[i] << 1 & highs
        for i in range(size):
            _add_terms(strip[i, : len(words)], weights[WORD * (start + i) :], space, sums)


@kernel
def multiply_transposed(
    words: np.ndarray, start: int, weights: np.ndarray, space: np.ndarray, sums: np.ndarray
) -> None:
    """The same with a weight for each row. `sums` is a place in a word × the words from `start` on.

    Squares of 32 rows by one word are transposed by swapping ever smaller corners.
    """
    size = len(sums) // WORD
    squares = np.zeros((WORD, size), np.int64)
    for top in range(0, len(words), WORD):
        for row in range(min(WORD, len(words) - top)):  # the rows that remain have weights of 0
            source, target = words[top + row, start:], squares[row]
            for i in range(size):
                target[i] = source[i]
        for step, stays in enumerate(_HALVES):
            apart = 16 >> step
            for row in range(WORD):
                if not row & apart:
                    upper, lower = squares[row], squares[row + apart]
                    for i in range(size):
                        moved = (upper[i] >> 2 * apart ^ lower[i]) & stays
                        upper[i] ^= moved << 2 * apart
                        lower[i] ^= moved
        _add_terms(squares.ravel(), weights[top:], space, sums)


@kernel
def _add_terms(words: np.ndarray, weights: np.ndarray, space: np.ndarray, sums: np.ndarray) -> None:
    """Add to each row of `sums` a word times 32 `weights`, by the method of the Four Russians.

    A byte holds four calls. Their terms are summed beforehand for each of its values, so that it takes one
    addition where it would take four products. The `words` are overwritten.
    """
    tables, out = np.int64(space.ctypes.data), np.int64(sums.ctypes.data)
    for byte in range(8):
        _fill(tables + byte * _ENTRIES * _BYTES, np.int64(weights.ctypes.data) + 4 * byte * _BYTES)
    for row in range(len(words)):
        words[row] = _ternary(words[row])
    for row in range(len(words)):
        word, own_sums = words[row], out + row * _BYTES
        _add(
            own_sums,
            (
                own_sums,
                tables + (word & 255) * _BYTES,
                tables + (_ENTRIES + (word >> 8 & 255)) * _BYTES,
                tables + (2 * _ENTRIES + (word >> 16 & 255)) * _BYTES,
                tables + (3 * _ENTRIES + (word >> 24 & 255)) * _BYTES,
                tables + (4 * _ENTRIES + (word >> 32 & 255)) * _BYTES,
                tables + (5 * _ENTRIES + (word >> 40 & 255)) * _BYTES,
                tables + (6 * _ENTRIES + (word >> 48 & 255)) * _BYTES,
                tables + (7 * _ENTRIES + (word >> 56 & 255)) * _BYTES,
            ),
        )


@kernel
def _ternary(word: int) -> int:
    """Each byte's calls as a number to the base 3, so that the tables fit the cache. Missing is 0."""
    missing = word & word >> 1 & _LOW
    word ^= missing | missing << 1
    return (word & _FIRST) + 3 * (word >> 2 & _FIRST) + 9 * (word >> 4 & _FIRST) + 27 * (word >> 6 & _FIRST)


@kernel
def _fill(table: Any, weights: Any) -> None:
    """The sums of four terms, for all their calls. The first entry stays zero."""
    for term, known in enumerate((1, 3, 9, 27)):
        for entry in range(2 * known):
            _add(table + (known + entry) * _BYTES, (table + entry * _BYTES, weights + term * _BYTES))
