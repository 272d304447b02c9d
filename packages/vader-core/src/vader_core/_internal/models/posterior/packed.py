"""The training people's dosages by variant, in half a byte each."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...base.stored import MISSING, SCALE, release
from ..jit import kernel
from ..scratch import scratch_array

STEPS = 7  # codes to an allele: calls are exact, and an imputed dosage is within 0.07
FEWER = "Keep fewer variants, as `genoprep prepare --genome-variants` does."
_TILE, _STRIPE = 2048, 8192  # people whose residuals fit the first cache, and variants read at once
_PARTS = 16  # of a tile. To touch a row can map megabytes of the file around it.


class Packed(NamedTuple):
    """People lie in tiles, each an even sample of them. Unused places have the code 0."""

    codes: np.ndarray  # (tiles, variants, bytes): the low halves are a tile's first people
    places: np.ndarray  # each person's, in a vector that is `spread`

    def spread(self, values: np.ndarray) -> np.ndarray:
        """(…, people) as float32 (…, tiles, places in a tile)."""
        tiles, _, width = self.codes.shape
        result = np.zeros((*values.shape[:-1], tiles * 2 * width), np.float32)
        result[..., self.places] = values
        return result.reshape(*values.shape[:-1], tiles, 2 * width)

    def gather(self, vector: np.ndarray) -> np.ndarray:
        """A `spread` vector as float64 (people)."""
        return vector.ravel()[self.places].astype(np.float64)

    def count(self, tile: int) -> int:
        return len(range(tile, len(self.places), len(self.codes)))

    def times(self, weights: np.ndarray) -> np.ndarray:
        """Each person's sum of weight × code."""
        sums = self.spread(np.zeros(len(self.places)))
        subtract(self.codes, 0, -weights, sums)
        return self.gather(sums)


def pack(
    dosages: np.ndarray, rows: np.ndarray, mean: np.ndarray, scratch: Path | None, threads: int
) -> Packed:
    """A missing dosage counts as the variant's `mean`."""
    tiles, variants = -(-len(rows) // _TILE), dosages.shape[1]
    width = 32 * -(-len(rows) // (64 * tiles))
    codes = scratch_array(tiles * variants * width, np.uint8, scratch, "A copy of the genotypes", FEWER)
    codes, usual = codes.reshape(tiles, variants, width), np.rint(mean * STEPS).astype(np.uint8)

    def read(people: np.ndarray, stripe: slice) -> np.ndarray:
        stored = dosages[people, stripe]
        release(dosages)
        return stored

    def fill(tile: int) -> None:
        parts = np.array_split(rows[tile::tiles], _PARTS)
        for start in range(0, variants, _STRIPE):
            stripe = slice(start, start + _STRIPE)
            stored = np.concatenate([read(people, stripe) for people in parts])
            _transpose(stored, usual[stripe], codes[tile, stripe])

    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(fill, range(tiles)))
    place, tile = np.divmod(np.arange(len(rows)), tiles)
    return Packed(codes, tile * 2 * width + place)


@kernel
def _transpose(stored: np.ndarray, usual: np.ndarray, codes: np.ndarray) -> None:
    variants, width = codes.shape
    pairs = np.empty((32, variants), np.uint8)
    factor = np.uint32(round(STEPS / SCALE * 65536))
    for first in range(0, width, 32):
        pairs[:] = 0
        for i in range(32):
            for half in range(2):
                person = first + i + half * width
                if person < stored.shape[0]:
                    row, pair, shift = stored[person], pairs[i], np.uint8(4 * half)
                    for j in range(variants):
                        code = np.uint8(np.uint32(np.uint32(row[j]) * factor + np.uint32(32768)) >> 16)
                        pair[j] |= np.uint8((usual[j] if row[j] == MISSING else code) << shift)
        for j in range(variants):
            column = codes[j, first:]
            for i in range(32):
                column[i] = pairs[i, j]


@kernel
def unpack(codes: np.ndarray, centre: np.ndarray, people: int) -> np.ndarray:
    """A tile's (variants, bytes) as float32 (variants, places), less `centre`. Unused places are 0."""
    variants, width = codes.shape
    values = np.empty((variants, 2 * width), np.float32)
    for j in range(variants):
        row, low, high, less = codes[j], values[j, :width], values[j, width:], centre[j]
        for i in range(width):
            low[i] = np.float32(np.int32(row[i] & 15)) - less
            high[i] = np.float32(np.int32(row[i] >> 4)) - less
        values[j, people:] = 0
    return values


@kernel
def dot(codes: np.ndarray, start: int, vector: np.ndarray, sums: np.ndarray) -> None:
    """Set `sums` to the products of the `spread` vector with the codes of the variants from `start`."""
    width = codes.shape[2]
    sums[:] = 0
    for tile in range(len(codes)):
        # A byte is low + 16 × high, so it need not be masked.
        low = vector[tile, :width]
        high = vector[tile, width:] - np.float32(16) * low
        for j in range(len(sums)):
            row, total = codes[tile, start + j], np.float32(0)
            for i in range(width):
                byte = np.int32(row[i])
                total += np.float32(byte) * low[i] + np.float32(np.int32(byte >> 4)) * high[i]
            sums[j] += total


@kernel
def subtract(codes: np.ndarray, start: int, weights: np.ndarray, vector: np.ndarray) -> None:
    """Take weight × code from the `spread` vector, for the variants from `start`."""
    width, used = codes.shape[2], np.flatnonzero(weights)
    for tile in range(len(codes)):
        low, high = vector[tile, :width], vector[tile, width:]
        for j in used:
            row, weight = codes[tile, start + j], np.float32(weights[j])
            for i in range(width):
                byte = np.int32(row[i])
                low[i] -= weight * np.float32(np.int32(byte & 15))
                high[i] -= weight * np.float32(np.int32(byte >> 4))
