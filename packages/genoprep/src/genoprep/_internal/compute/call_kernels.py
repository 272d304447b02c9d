"""Compiled forms of the operations of `Calls`, on its words."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from ..base.jit import kernel
from .simd import count_bits, drop_lowest, intrinsic, lowest_bit

WORD = 32  # people
LANES = 16  # columns that are multiplied at once
TABLE_ROWS = 8 * 256 + 2 * 16  # for each byte of a word, and for the halves of one
_BYTES = 4 * LANES
_LOW = 0x5555_5555_5555_5555  # the low bit of each call
_STRIP = 16  # words of each row that are fetched together
_HALVES = (  # for each step of a transposition, the calls that stay in place
    0x0000_0000_FFFF_FFFF,
    0x0000_FFFF_0000_FFFF,
    0x00FF_00FF_00FF_00FF,
    0x0F0F_0F0F_0F0F_0F0F,
    0x3333_3333_3333_3333,
)


@kernel
def recode(words: np.ndarray, codes: np.ndarray, recoded: np.ndarray) -> None:
    for at in range(len(words)):
        row, target = words[at], recoded[at]
        zero, one, two, three = _all(codes[at, 0]), _all(codes[at, 1]), _all(codes[at, 2]), _all(codes[at, 3])
        for i in range(len(row)):
            low, high = row[i] & _LOW, row[i] & ~_LOW
            low, high = low | low << 1, high | high >> 1 & _LOW
            target[i] = (zero & ~low | one & low) & ~high | (two & ~low | three & low) & high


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
def transpose(words: np.ndarray, start: int, turned: np.ndarray) -> None:
    """The people from the word `start` on. Squares of 32 rows by one word swap ever smaller corners."""
    size = len(turned) // WORD
    squares = np.zeros((WORD, size), np.int64)
    for column in range(turned.shape[1]):
        for row in range(min(WORD, len(words) - WORD * column)):
            source, target = words[WORD * column + row, start:], squares[row]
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
        for i in range(size):
            for row in range(WORD):
                turned[WORD * i + row, column] = squares[row, i]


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
    """Add the calls times `weights` to `sums`, by the method of the Four Russians.

    A byte holds four people. Their terms are summed beforehand for each of its values, so that a row
    takes one addition where it would take four products. `space` has `TABLE_ROWS`, and starts as zeros.
    """
    strip = np.empty((_STRIP, len(words)), np.int64)
    tables, out = np.int64(space.ctypes.data), np.int64(sums.ctypes.data)
    halves = tables + 8 * 256 * _BYTES
    for start in range(0, words.shape[1], _STRIP):
        size = min(_STRIP, words.shape[1] - start)
        for row in range(len(words)):
            own, highs = words[row, start:], ~_LOW if swap[row] else 0
            for i in range(size):
                strip[i, row] = own[i] ^ ~own[i] << 1 & highs
        for i in range(size):
            for byte in range(8):
                people = np.int64(weights.ctypes.data) + (WORD * (start + i) + 4 * byte) * _BYTES
                _fill_half(halves, people)
                _fill_half(halves + 16 * _BYTES, people + 2 * _BYTES)
                for value in range(256):
                    low, high = halves + (value & 15) * _BYTES, halves + (16 + (value >> 4)) * _BYTES
                    _add(tables + (256 * byte + value) * _BYTES, (low, high))
            for row in range(len(words)):
                word, own_sums = strip[i, row], out + row * _BYTES
                _add(
                    own_sums,
                    (
                        tables + (word & 255) * _BYTES,
                        tables + (256 + (word >> 8 & 255)) * _BYTES,
                        tables + (512 + (word >> 16 & 255)) * _BYTES,
                        tables + (768 + (word >> 24 & 255)) * _BYTES,
                        tables + (1024 + (word >> 32 & 255)) * _BYTES,
                        tables + (1280 + (word >> 40 & 255)) * _BYTES,
                        tables + (1536 + (word >> 48 & 255)) * _BYTES,
                        tables + (1792 + (word >> 56 & 255)) * _BYTES,
                        own_sums,
                    ),
                )


@kernel
def _fill_half(table: int, people: int) -> None:
    """The terms of two people, for each of their 16 pairs of calls. Entries for 0 and 3 alone stay zero."""
    for step, weights in ((_BYTES, people), (4 * _BYTES, people + _BYTES)):
        _add(table + step, (weights,))
        _add(table + 2 * step, (weights, weights))
    for second in range(4, 16, 4):
        for first in range(1, 4):
            _add(table + (first + second) * _BYTES, (table + first * _BYTES, table + second * _BYTES))
