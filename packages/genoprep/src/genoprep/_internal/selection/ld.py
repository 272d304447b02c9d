"""Linkage disequilibrium as PLINK 1.9 measures it: maximum-likelihood haplotype r² from hard calls.

Stored dosages become hard calls by rounding to the nearest whole number, so a badly imputed dosage is never
lost as missing. Each pair of variants is compared on the people called at both.
"""

import math

import numpy as np

from ..base.jit import kernel
from ..base.stored import MISSING, SCALE
from ..compute.simd import WIDTH, count_bits, matches, reaches

_LEAST_HET, _LEAST_HOM = math.ceil(0.5 * SCALE), math.ceil(1.5 * SCALE)
_MARGIN = 1e-6  # far wider than the rounding error of r²
# The bit planes of packed calls.
HET, HOM, CALLED = range(3)


def is_monomorphic(dosages: np.ndarray) -> np.ndarray:
    """Whether the hard calls of each row of stored dosages show fewer than two alleles."""
    monomorphic = np.empty(len(dosages), dtype=bool)
    _mark_monomorphic(np.ascontiguousarray(dosages), monomorphic)
    return monomorphic


@kernel
def _mark_monomorphic(dosages: np.ndarray, monomorphic: np.ndarray) -> None:
    for row in range(len(dosages)):
        has_ref = has_alt = False
        for start in range(0, dosages.shape[1], 4 * WIDTH):
            part = dosages[row, start : start + 4 * WIDTH]
            for i in range(len(part)):
                has_ref |= part[i] < np.uint8(_LEAST_HOM)
                has_alt |= (part[i] >= np.uint8(_LEAST_HET)) & (part[i] != np.uint8(MISSING))
            if has_ref and has_alt:
                break
        monomorphic[row] = not (has_ref and has_alt)


def pack_calls(dosages: np.ndarray, rows: np.ndarray, *, haploid: np.ndarray | None = None) -> np.ndarray:
    """The hard calls of `dosages[rows]` as bits: uint64, variants × (HET, HOM, CALLED) × words.

    HOM marks two copies of the minor allele. A heterozygous call of a `haploid` person is missing.
    """
    single = pack_people(np.zeros(dosages.shape[1], bool) if haploid is None else haploid)
    calls = np.empty((len(rows), 3, len(single)), np.int64)
    _pack_calls(np.ascontiguousarray(dosages), rows.astype(np.int64), single.view(np.int64), calls)
    return calls.view(np.uint64)


@kernel
def _pack_calls(dosages: np.ndarray, rows: np.ndarray, haploid: np.ndarray, calls: np.ndarray) -> None:
    n_people, last = dosages.shape[1], np.full(WIDTH, MISSING, np.uint8)
    n_whole = n_people // WIDTH
    for i in range(len(rows)):
        row, excess = dosages[rows[i]], 0  # of ALT over REF, halved
        for person in range(WIDTH * n_whole, n_people):
            last[person - WIDTH * n_whole] = row[person]
        for w in range(len(haploid)):
            text = (row.ctypes.data, n_people) if w < n_whole else (last.ctypes.data, len(last))
            at = WIDTH * w if w < n_whole else 0
            carrier, hom = reaches(text, at, _LEAST_HET), reaches(text, at, _LEAST_HOM)
            called = ~matches(text, at, MISSING) & ~(carrier & ~hom & haploid[w])
            calls[i, HET, w], calls[i, HOM, w] = carrier & ~hom & called, hom & called
            calls[i, CALLED, w] = called
            excess += count_bits(hom & called) - count_bits(~carrier)
        for w in range(len(haploid) if excess > 0 else 0):
            calls[i, HOM, w] ^= calls[i, CALLED, w] ^ calls[i, HET, w]


def pack_people(chosen: np.ndarray) -> np.ndarray:
    """A Boolean per person as bits, laid out as in `pack_calls`."""
    return np.packbits(np.pad(chosen, (0, -len(chosen) % WIDTH)), bitorder="little").view(np.uint64)


@kernel
def count_alleles(calls: np.ndarray, haploid: np.ndarray) -> np.ndarray:
    """For each row of `pack_calls`: the copies of HOM's allele, of the other, and two for each lacking call.

    A call is lacking if another row has it.
    """
    counts, anywhere = np.zeros((len(calls), 3), np.int64), np.zeros(calls.shape[2], np.uint64)
    for i in range(len(calls)):
        for w in range(len(anywhere)):
            anywhere[w] |= calls[i, CALLED, w]
    for i in range(len(calls)):
        total = minor = lacking = 0
        for w in range(len(anywhere)):
            twice = ~haploid[w] if len(haploid) else np.uint64(-1)
            hom, called = calls[i, HOM, w], calls[i, CALLED, w]
            total += count_bits(called) + count_bits(called & twice)
            minor += count_bits(calls[i, HET, w] | hom) + count_bits(hom & twice)
            lacking += 2 * count_bits(anywhere[w] ^ called)
        counts[i, 0], counts[i, 1], counts[i, 2] = minor, total - minor, lacking
    return counts


@kernel
def may_exceed(counts: np.ndarray, first: int, second: int, r2: float) -> bool:
    """False if `count_alleles` shows that two rows' `haplotype_r2` is below `r2`.

    With odds u and v for their alleles in the people called at both, r² is at most the least of u/v and v/u
    if they are in coupling, and at most uv otherwise.
    """
    least = r2 * (1 - _MARGIN)
    a, b, c, d = counts[first, 0], counts[first, 1], counts[second, 0], counts[second, 1]
    low_a, low_b = max(a - counts[second, 2], 0), max(b - counts[second, 2], 0)
    low_c, low_d = max(c - counts[first, 2], 0), max(d - counts[first, 2], 0)
    in_coupling = (a * d >= least * low_b * low_c) & (b * c >= least * low_a * low_d)
    return bool(in_coupling | (a * c >= least * low_b * low_d))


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
