"""Linkage disequilibrium as PLINK 1.9 measures it: maximum-likelihood haplotype r² from hard calls.

Stored dosages become hard calls by rounding to the nearest whole number, so a badly imputed dosage is never
lost as missing. Each pair of variants is compared on the people called at both.
"""

import math
from collections.abc import Iterator

import numpy as np

from ..base.jit import kernel
from ..base.stored import MISSING, SCALE
from ..compute.simd import count_bits

_LEAST_HET, _LEAST_HOM = math.ceil(0.5 * SCALE), math.ceil(1.5 * SCALE)
_CHUNK_BYTES = 2**19
# The bit planes of packed calls.
HET, HOM, CALLED = range(3)


def is_monomorphic(dosages: np.ndarray) -> np.ndarray:
    """Whether the hard calls of each row of stored dosages show fewer than two alleles."""
    monomorphic = np.empty(len(dosages), dtype=bool)
    for rows in _chunks(*dosages.shape):
        chunk = dosages[rows]
        no_ref = chunk.min(axis=1, initial=MISSING) >= _LEAST_HOM
        # Adding one wraps the missing value round to zero.
        no_alt = (chunk + np.uint8(1)).max(axis=1, initial=0) <= _LEAST_HET
        monomorphic[rows] = no_ref | no_alt
    return monomorphic


def pack_calls(dosages: np.ndarray, rows: np.ndarray, *, haploid: np.ndarray | None = None) -> np.ndarray:
    """The hard calls of `dosages[rows]` as bits: uint64, variants × (HET, HOM, CALLED) × words.

    HOM marks two copies of the minor allele. A heterozygous call of a `haploid` person is missing.
    """
    n_people = dosages.shape[1]
    packed = np.zeros((len(rows), 3, (n_people + 63) // 64 * 8), dtype=np.uint8)
    for part in _chunks(len(rows), n_people):
        chunk = dosages[rows[part]]
        carrier, hom, missing = (_bits(chunk >= least) for least in (_LEAST_HET, _LEAST_HOM, MISSING))
        planes = packed[part, :, : missing.shape[1]]
        planes[:, HET], planes[:, HOM] = carrier & ~hom, hom & ~missing
        planes[:, CALLED] = _bits(np.ones(n_people, dtype=bool)) & ~missing
    calls = packed.view(np.uint64)
    if haploid is not None:
        impossible = calls[:, HET] & pack_people(haploid)
        calls[:, HET] ^= impossible
        calls[:, CALLED] ^= impossible
    hets, homs, called = np.bitwise_count(calls).sum(axis=2).T
    alt_is_major = hets + 2 * homs > called
    calls[alt_is_major, HOM] ^= calls[alt_is_major, CALLED] ^ calls[alt_is_major, HET]
    return calls


def pack_people(chosen: np.ndarray) -> np.ndarray:
    """A Boolean per person as bits, laid out as in `pack_calls`."""
    return _bits(np.pad(chosen, (0, -len(chosen) % 64))).view(np.uint64)


def _bits(flags: np.ndarray) -> np.ndarray:
    return np.packbits(flags, axis=-1)


def _chunks(n_rows: int, n_people: int) -> Iterator[slice]:
    step = max(1, _CHUNK_BYTES // max(n_people, 1))
    return (slice(start, start + step) for start in range(0, n_rows, step))


@kernel
def haplotype_r2(first: np.ndarray, second: np.ndarray, haploid: np.ndarray) -> float:
    """r² between two rows of `pack_calls`; NaN if either shows one allele in the people called at both.

    `haploid` is from `pack_people`, or empty: those people have one haplotype each instead of two.
    """
    total = minor1 = minor2 = both = double_hets = 0
    for w in range(first.shape[1]):
        het1, hom1, called1 = first[HET, w], first[HOM, w], first[CALLED, w]
        het2, hom2, called2 = second[HET, w], second[HOM, w], second[CALLED, w]
        total += 2 * count_bits(called1 & called2)
        minor1 += count_bits(het1 & called2) + 2 * count_bits(hom1 & called2)
        minor2 += count_bits(het2 & called1) + 2 * count_bits(hom2 & called1)
        both += count_bits((het1 & hom2) | (hom1 & het2)) + 2 * count_bits(hom1 & hom2)
        double_hets += count_bits(het1 & het2)
    for w in range(len(haploid)):
        single = haploid[w] & first[CALLED, w] & second[CALLED, w]
        total -= count_bits(single)
        minor1 -= count_bits(single & first[HOM, w])
        minor2 -= count_bits(single & second[HOM, w])
        both -= count_bits(single & first[HOM, w] & second[HOM, w])
    if not (0 < minor1 < total and 0 < minor2 < total):
        return math.nan

    # Only the phase of double heterozygotes is unknown.
    only1, only2 = minor1 - both - double_hets, minor2 - both - double_hets
    neither = total - both - only1 - only2 - 2 * double_hets
    cis = _likeliest_cis(float(both), float(neither), float(only1), float(only2), float(double_hets))
    # Rounding decides an r² that is exactly at a threshold. In this order, it falls on PLINK's side.
    unit = 1 / total
    p1 = both * unit + only1 * unit + double_hets * unit
    p2 = both * unit + only2 * unit + double_hets * unit
    covariance = both * unit + cis * unit - p1 * p2
    return covariance * covariance / (p1 * p2 * (1 - p1) * (1 - p2))


@kernel
def _likeliest_cis(a: float, d: float, b: float, c: float, h: float) -> float:
    """How many of `h` double heterozygotes are AB/ab, given known haplotypes AB, ab, Ab, aB (a, d, b, c).

    The stationary points of the likelihood are the roots of a cubic, and its maximum is an outer one.
    """
    if h == 0:
        return 0.0
    low = _lowest_root(a, d, b, c, h)
    high = h - _lowest_root(b, c, a, d, h)
    return low if _log_likelihood(a, d, b, c, h, low) >= _log_likelihood(a, d, b, c, h, high) else high


@kernel
def _lowest_root(a: float, d: float, b: float, c: float, h: float) -> float:
    """Solve x(b+h−x)(c+h−x) = (h−x)(a+x)(d+x) by Newton's method from 0.

    The steps rise to a root wherever the cubic is concave. With no root there, some x in 0..h comes back.
    """
    k2 = a + d - b - c - 3 * h
    k1 = (b + h) * (c + h) + a * d - h * (a + d)
    k0 = -h * a * d
    x = 0.0
    for _ in range(100):
        value, slope = ((2 * x + k2) * x + k1) * x + k0, (6 * x + 2 * k2) * x + k1
        if slope <= 0 or 6 * x + k2 >= 0 or -value <= 1e-15 * h * slope:
            break
        x = min(x - value / slope, h)
    return x


@kernel
def _log_likelihood(a: float, d: float, b: float, c: float, h: float, cis: float) -> float:
    trans = h - cis
    total = h * math.log((a + cis) * (d + cis) + (b + trans) * (c + trans))
    for known, share in ((a, cis), (d, cis), (b, trans), (c, trans)):
        if known > 0:
            total += known * math.log(known + share)
    return total
