"""The training people's dosages by variant, in half a byte each, and products with them in whole numbers."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...base.jit import loose_kernel
from ...base.stored import MISSING, SCALE, release
from ...base.threads import ordered_map
from ..scratch import scratch_array
from .vectors import LANES, load, multiply_add, nibble, no_sums, prefetch, total

STEPS = 7  # codes to an allele: calls are exact, and an imputed dosage is within 0.07
FEWER = "Keep fewer variants, as `genoprep prepare --genome-variants` does."
_GROUP, _GROUPS = 128, 16  # people whose codes fill a cache line, and groups whose sums fit 32 bits
_WORDS, _STRIPE = _GROUP // 4, 496  # of a group, and the variants that are transposed at once
_AHEAD = 4  # variants. The processor's own look ahead stops at the end of each page.
_LARGEST, _GOLDEN = 2**15 - 2, 40503  # of a `rounded` value; the golden section of 2¹⁶


class Packed(NamedTuple):
    """Groups of people are dealt out to tiles, so each is an even sample. Unused places have the code 0."""

    codes: np.ndarray  # (tiles, variants, words) of 16 bits: the lowest four are a tile's first quarter
    places: np.ndarray  # each person's, in a vector that is `spread`

    def spread(self, values: np.ndarray) -> np.ndarray:
        """(…, people) as float32 (…, tiles, places in a tile)."""
        tiles, _, width = self.codes.shape
        result = np.zeros((*values.shape[:-1], tiles * 4 * width), np.float32)
        result[..., self.places] = values
        return result.reshape(*values.shape[:-1], tiles, 4 * width)

    def gather(self, vector: np.ndarray) -> np.ndarray:
        """A `spread` vector as float64 (people)."""
        return vector.ravel()[self.places].astype(np.float64)

    def used(self) -> np.ndarray:
        """1 for each place that holds a person."""
        return self.spread(np.ones(len(self.places))).astype(np.int16)

    def times(self, weights: np.ndarray) -> np.ndarray:
        """Each person's sum of weight × code."""
        sums = self.spread(np.zeros(len(self.places)))
        subtract(self.codes, 0, -weights, sums)
        return self.gather(sums)


def pack(
    dosages: np.ndarray, rows: np.ndarray, mean: np.ndarray, scratch: Path | None, threads: int
) -> Packed:
    """A missing dosage counts as the variant's `mean`."""
    groups = np.split(rows, range(_GROUP, len(rows), _GROUP))
    tiles, variants = -(-len(groups) // _GROUPS), dosages.shape[1]
    width = _WORDS * -(-len(groups) // tiles)
    codes = scratch_array(tiles * variants * width, np.uint16, scratch, "A copy of the genotypes", FEWER)
    codes, usual = codes.reshape(tiles, variants, width), np.rint(mean * STEPS).astype(np.uint8)

    def fill(tile: int) -> None:
        for number, people in enumerate(groups[tile::tiles]):
            _transpose(dosages, people, usual, codes[tile], number * _WORDS)
            release(dosages)

    list(ordered_map(fill, range(tiles), threads))
    group, member = np.divmod(np.arange(len(rows)), _GROUP)
    (number, tile), (quarter, word) = np.divmod(group, tiles), np.divmod(member, _WORDS)
    return Packed(codes, (4 * tile + quarter) * width + number * _WORDS + word)


@loose_kernel
def _transpose(
    dosages: np.ndarray, people: np.ndarray, usual: np.ndarray, codes: np.ndarray, first: int
) -> None:
    """Fill a group's words of `codes`, from the `first` on."""
    words = np.empty((_WORDS, 8 * _STRIPE), np.uint16)
    for start in range(0, len(codes), words.shape[1]):
        words[:] = 0
        means = usual[start : start + words.shape[1]]
        for member in range(len(people)):
            row, word = dosages[people[member], start:], words[member % _WORDS]
            place = np.uint16(16 ** (member // _WORDS))
            for j in range(len(means)):
                code, mean = np.uint16(np.uint16(row[j] * STEPS + SCALE // 2) // np.uint16(SCALE)), means[j]
                word[j] |= np.uint16((np.uint16(mean) if row[j] == MISSING else code) * place)
        for j in range(len(means)):
            column = codes[start + j, first:]
            for i in range(_WORDS):
                column[i] = words[i, j]


@loose_kernel
def unpack(codes: np.ndarray, centre: np.ndarray, used: np.ndarray) -> np.ndarray:
    """A tile's (variants, words) as int16 (variants, places), less `centre`. Places not `used` are 0."""
    variants, width = codes.shape
    values = np.empty((variants, 4 * width), np.int16)
    for j in range(variants):
        row, less = codes[j], centre[j]
        for quarter in range(4):
            own, theirs = values[j, quarter * width :], used[quarter * width :]
            for i in range(width):
                own[i] = ((row[i] >> 4 * quarter & 15) - less) * theirs[i]
    return values


@loose_kernel
def add_products(left: np.ndarray, right: np.ndarray, products: np.ndarray, lower: bool) -> None:
    """Add `left` @ `right`ᵀ, of `unpack` or `rounded`. With `lower`, only the lower triangle is whole."""
    last, final = len(left) - 1, len(right) - 1
    for i in range(0, len(left), 4):
        rows = i, min(i + 1, last), min(i + 2, last), min(i + 3, last)
        for j in range(0, min(i + 4, len(right)) if lower else len(right), 2):
            a0 = a1 = b0 = b1 = c0 = c1 = d0 = d1 = no_sums()
            for k in range(0, left.shape[1], LANES):
                x, y = load(right, j, k), load(right, min(j + 1, final), k)
                a, b = load(left, rows[0], k), load(left, rows[1], k)
                c, d = load(left, rows[2], k), load(left, rows[3], k)
                a0, a1 = multiply_add(a0, a, x), multiply_add(a1, a, y)
                b0, b1 = multiply_add(b0, b, x), multiply_add(b1, b, y)
                c0, c1 = multiply_add(c0, c, x), multiply_add(c1, c, y)
                d0, d1 = multiply_add(d0, d, x), multiply_add(d1, d, y)
            sums = total(a0), total(a1), total(b0), total(b1), total(c0), total(c1), total(d0), total(d1)
            for n in range(8):
                if i + n // 2 <= last and j + n % 2 <= final:
                    products[i + n // 2, j + n % 2] += sums[n]


@loose_kernel
def rounded(values: np.ndarray) -> tuple[np.ndarray, float]:
    """float32 `values` as int16, and the unit of those.

    Each place rounds up from its own threshold, or the errors of equal values, as of controls, would add up.
    """
    sizes, largest = values.view(np.int32), np.int32(0)  # as whole numbers they sort alike, and vectorise
    for i in range(len(values)):
        largest = max(largest, np.int32(sizes[i] & 0x7FFF_FFFF))
    unit = max(float(np.int32(largest).view(np.float32)), 1e-30) / _LARGEST
    words, inverse = np.empty(len(values), np.int16), np.float32(1 / unit)
    for i in range(len(values)):
        dither = np.float32(np.int32(np.int32(i) * _GOLDEN & 0xFFFF)) * np.float32(2.0**-16)
        words[i] = np.int32(np.floor(values[i] * inverse + dither))
    return words, unit


@loose_kernel
def dot(codes: np.ndarray, start: int, vector: np.ndarray, sums: np.ndarray) -> None:
    """Set `sums` to the products of the `rounded` `spread` vector with the codes of variants from `start`."""
    width = codes.shape[2]
    sums[:] = 0
    for tile in range(len(codes)):
        (words, unit), own = rounded(vector[tile]), codes[tile]
        quarters = words.reshape(4, width)
        for j in range(len(sums)):
            low = high = no_sums()
            for k in range(0, width, LANES):
                prefetch(own, start + j + _AHEAD, k)
                four = load(own, start + j, k)
                low = multiply_add(low, nibble(four, 0), load(quarters, 0, k))
                low = multiply_add(low, nibble(four, 1), load(quarters, 1, k))
                high = multiply_add(high, nibble(four, 2), load(quarters, 2, k))
                high = multiply_add(high, nibble(four, 3), load(quarters, 3, k))
            sums[j] += (total(low) + total(high)) * unit


@loose_kernel
def subtract(codes: np.ndarray, start: int, weights: np.ndarray, vector: np.ndarray) -> None:
    """Take weight × code from the `spread` vector, for the variants from `start`."""
    width, used = codes.shape[2], np.flatnonzero(weights)
    factors = np.zeros(
        len(used) + 3, np.float32
    )  # four variants go together, and spare ones count for nothing
    factors[: len(used)], last = weights[used], len(used) - 1
    for tile in range(len(codes)):
        rows, own = codes[tile, start:], vector[tile]
        for n in range(0, len(used), 4):
            a, b, c, d = used[n], used[min(n + 1, last)], used[min(n + 2, last)], used[min(n + 3, last)]
            for quarter in range(4):
                bits, unit = np.int32(15 << 4 * quarter), np.float32(1 / (1 << 4 * quarter))
                u, v, w, x = factors[n], factors[n + 1], factors[n + 2], factors[n + 3]
                for i in range(np.uint64(width)):
                    first = u * _masked(rows[a, i], bits) + v * _masked(rows[b, i], bits)
                    second = w * _masked(rows[c, i], bits) + x * _masked(rows[d, i], bits)
                    own[np.uint64(quarter * width) + i] -= unit * (first + second)


@loose_kernel
def _masked(word: np.uint16, bits: np.int32) -> np.float32:
    return np.float32(np.int32(word & bits))
