"""Compiled passes over people's stored dosages."""

import numpy as np

from ..base.jit import kernel, loose_kernel
from ..base.stored import MISSING

_PEOPLE, _VARIANTS = 255, 2048  # whose sums fit 16 bits, and the first cache


@kernel
def take(dosages: np.ndarray, rows: np.ndarray, columns: np.ndarray, block: np.ndarray) -> None:
    """Fill `block` with `dosages[rows[:, None], columns]`, for unsigned `columns`."""
    for i in range(len(rows)):
        source, target = dosages[rows[i]], block[i]
        for j in range(len(columns)):
            target[j] = source[columns[j]]


@kernel
def add_moments(block: np.ndarray, sums: np.ndarray) -> None:
    """Each variant's count of dosages, their sum and that of their squares."""
    for first in range(0, len(block), _PEOPLE):
        for start in range(0, block.shape[1], _VARIANTS):
            size = min(_VARIANTS, block.shape[1] - start)
            count, total, squares = np.zeros(size, "u2"), np.zeros(size, "u2"), np.zeros(size, "u4")
            for person in range(first, min(first + _PEOPLE, len(block))):
                row = block[person, start:]
                for j in range(size):
                    value = np.uint16(0 if row[j] == MISSING else row[j])
                    count[j] += row[j] != MISSING
                    total[j] += value
                    squares[j] += np.uint16(value * value)
            for j in range(size):
                sums[0, start + j] += count[j]
                sums[1, start + j] += total[j]
                sums[2, start + j] += squares[j]


@loose_kernel
def patch_sums(block: np.ndarray, centre: np.ndarray, weights: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """(people, patches): the sums of weight × (stored dosage − `centre`) between `edges`. Missing gives 0."""
    sums = np.empty((len(block), len(edges) - 1), np.float32)
    for person in range(len(block)):
        row = block[person]
        for patch in range(len(edges) - 1):
            total = np.float32(0)
            for j in range(np.uint64(edges[patch]), np.uint64(edges[patch + 1])):
                term = (np.float32(row[j]) - centre[j]) * weights[j]
                total += np.float32(0) if row[j] == MISSING else term
            sums[person, patch] = total
    return sums
