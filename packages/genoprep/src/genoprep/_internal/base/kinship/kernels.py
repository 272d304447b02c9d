"""Loops over packed calls, whose layout `calls.py` describes."""

from typing import Any

import numpy as np

from ..jit import intrinsic, kernel, types
from ..stored import MISSING, SCALE

WORDS = 8  # in a chunk
_NEAR = 13  # stored units: as in plink2, a dosage within 0.1 of a whole number is a call
_TO_BITS = np.uint64(0x0102_0408_1020_4080)  # a product with it has eight bytes' lowest bits in its top byte
_STRIP = 128  # people whose chunk stays in the fastest cache


@intrinsic
def _ones(typing: Any, word: Any = None) -> Any:
    """The number of set bits."""
    return types.int64(types.uint64), lambda context, builder, signature, words: builder.ctpop(words[0])


@kernel
def pack_chunks(dosages: np.ndarray, rows: np.ndarray, columns: np.ndarray, calls: np.ndarray) -> None:
    """Fill `calls` from `dosages[rows, columns]`, where `columns` is chunks × words × 64, and -1 is none."""
    together = 64 if dosages.strides[0] < dosages.strides[1] else 1  # people who share a cache line
    flat, values = columns.reshape(len(columns), 64 * WORDS), np.empty(64 * WORDS, np.uint8)
    places, absent = np.maximum(flat, 0).astype(np.uint32), (flat < 0).astype(np.uint8) * np.uint8(MISSING)
    flags = np.empty((2, 64 * WORDS), np.uint8)
    has_ref, has_alt, eights = flags[0], flags[1], flags.view(np.uint64)
    for start in range(0, len(rows), together):
        for chunk in range(len(columns)):
            own, lacking = places[chunk], absent[chunk]
            for person in range(start, min(start + together, len(rows))):
                row = dosages[rows[person]]
                for j in range(64 * WORDS):
                    values[j] = row[own[j]]
                for j in range(64 * WORDS):
                    value = np.uint8(values[j] | lacking[j])
                    one = np.uint8(value - (SCALE - _NEAR)) <= np.uint8(2 * _NEAR)
                    has_ref[j] = one | (value <= np.uint8(_NEAR))
                    has_alt[j] = one | (np.uint8(value - (2 * SCALE - _NEAR)) <= np.uint8(_NEAR))
                for plane in range(2):
                    for word in range(WORDS):
                        bits = np.uint64(0)
                        for byte in range(8):
                            eight = eights[plane, 8 * word + byte] * _TO_BITS >> np.uint64(56)
                            bits |= eight << np.uint64(8 * byte)
                        calls[chunk, person, plane, word] = bits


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
