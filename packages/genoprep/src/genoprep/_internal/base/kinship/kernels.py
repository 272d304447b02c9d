"""Loops over packed calls, whose layout `calls.py` describes."""

from typing import Any

import numpy as np

from ..jit import intrinsic, kernel, types
from ..stored import MISSING, SCALE

WORDS = 8  # in a chunk
_NEAR = 13  # stored units: as in plink2, a dosage within 0.1 of a whole number is a call
_HALF, _LOW = np.uint64(32), np.uint64(2**32 - 1)  # of a word
_STRIP = 128  # people whose chunk stays in the fastest cache


@intrinsic
def _ones(typing: Any, word: Any = None) -> Any:
    """The number of set bits."""
    return types.int64(types.uint64), lambda context, builder, signature, words: builder.ctpop(words[0])


@kernel
def pack_chunks(dosages: np.ndarray, rows: np.ndarray, columns: np.ndarray, calls: np.ndarray) -> None:
    """Fill `calls` from `dosages[rows, columns]`, where `columns` is chunks × words × 64, and -1 is none."""
    planes = np.empty(MISSING + 1, np.uint64)  # of each stored value: bit 0 for REF, and bit 32 for ALT
    for value in range(len(planes)):
        one, two = abs(value - SCALE) <= _NEAR, 0 <= 2 * SCALE - value <= _NEAR
        planes[value] = np.uint64(one | (value <= _NEAR)) | np.uint64(one | two) << _HALF
    together = 64 if dosages.strides[0] < dosages.strides[1] else 1  # people who share a cache line
    for start in range(0, len(rows), together):
        for chunk in range(len(columns)):
            for word in range(WORDS):
                for person in range(start, min(start + together, len(rows))):
                    row, low, high = rows[person], np.uint64(0), np.uint64(0)
                    for bit in range(32):
                        first, second = columns[chunk, word, bit], columns[chunk, word, bit + 32]
                        low |= planes[dosages[row, np.uint64(first)] if first >= 0 else MISSING] << np.uint64(
                            bit
                        )
                        high |= planes[
                            dosages[row, np.uint64(second)] if second >= 0 else MISSING
                        ] << np.uint64(bit)
                    calls[chunk, person, 0, word] = low & _LOW | high << _HALF
                    calls[chunk, person, 1, word] = low >> _HALF | high & ~_LOW


@kernel
def add_counts(calls: np.ndarray, first: np.ndarray, second: np.ndarray, counts: np.ndarray) -> None:
    """For each pair: the sites that both have, Σ(gᵢ − gⱼ)², and the heterozygous calls of each among them."""
    for chunk in range(len(calls)):
        for pair in range(len(first)):
            i, j = np.uint64(first[pair]), np.uint64(second[pair])
            sites = distance = hets_i = hets_j = 0
            for word in range(calls.shape[3]):
                ref_i, alt_i = calls[chunk, i, 0, word], calls[chunk, i, 1, word]
                ref_j, alt_j = calls[chunk, j, 0, word], calls[chunk, j, 1, word]
                both = (ref_i | alt_i) & (ref_j | alt_j)
                ref, alt = (ref_i ^ ref_j) & both, (alt_i ^ alt_j) & both
                sites += _ones(both)
                distance += _ones(ref ^ alt) + 4 * _ones(ref & alt)
                hets_i += _ones(ref_i & alt_i & both)
                hets_j += _ones(ref_j & alt_j & both)
            counts[0, pair] += sites
            counts[1, pair] += distance
            counts[2, pair] += hets_i
            counts[3, pair] += hets_j


@kernel
def add_sharing(calls: np.ndarray, first: np.ndarray, second: np.ndarray, sharing: np.ndarray) -> None:
    """For `first` × `second`: the sites where both are heterozygous, less twice those of opposite calls."""
    strip = np.zeros((WORDS, 3, _STRIP), np.uint64)
    for chunk in range(len(calls)):
        for start in range(0, len(second), _STRIP):
            size = min(_STRIP, len(second) - start)
            for j in range(size):
                for word in range(WORDS):
                    ref, alt = (
                        calls[chunk, second[start + j], 0, word],
                        calls[chunk, second[start + j], 1, word],
                    )
                    strip[word, 0, j], strip[word, 1, j], strip[word, 2, j] = (
                        ref & alt,
                        ref & ~alt,
                        alt & ~ref,
                    )
            for i in range(len(first)):
                own, sums = calls[chunk, first[i]], sharing[i, start:]
                for j in range(size):
                    total = 0
                    for word in range(WORDS):
                        ref, alt = own[0, word], own[1, word]
                        opposite = alt & ~ref & strip[word, 1, j] | ref & ~alt & strip[word, 2, j]
                        total += _ones(ref & alt & strip[word, 0, j]) - 2 * _ones(opposite)
                    sums[j] += total


@kernel
def mark_possible(sharing: np.ndarray, first: np.ndarray, second: np.ndarray, least: float) -> np.ndarray:
    """Whether KING's estimate can be above `least`, given each side's heterozygous and missing calls.

    It is at most sharing / (2 min(hᵢ, hⱼ)), and one's missing calls hide at most as many of the other's h.
    """
    possible = np.empty(sharing.shape, np.bool_)
    for i in range(sharing.shape[0]):
        hets, lacking = first[0, i], first[1, i]
        for j in range(sharing.shape[1]):
            fewest = max(min(hets - second[1, j], second[0, j] - lacking), np.float32(0))
            possible[i, j] = np.float32(sharing[i, j]) > np.float32(1.999 * least) * fewest
    return possible
