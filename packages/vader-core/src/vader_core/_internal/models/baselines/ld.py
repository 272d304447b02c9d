"""Correlations between nearby variants, and clumping by them."""

from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from ...base.jit import loose_kernel
from ...base.progress import progress
from ...base.stored import MISSING
from ...base.threads import default_threads, ordered_map
from ...data.columns import read_variants
from ...data.dataset import Dataset
from ..scratch import mapped_array

ONE = 32767  # the stored value of r = 1
_TILE = 256  # variants in a side of one matrix product
_CACHE_BYTES = 1 << 28
_STRONG_R2 = 0.05


class Band(NamedTuple):
    """A correlation matrix that is 0 outside a window: each row's stored values are adjacent."""

    first: np.ndarray  # the column of each row's first stored value
    starts: np.ndarray  # where each row starts in `values`, then their end
    values: np.ndarray  # int16: r × ONE


def correlate(
    data: Dataset, variants: pl.DataFrame, people: np.ndarray, *, kb: float, scratch: Path | None = None
) -> Band:
    """Pearson's r among `people` for `variants` under `kb` apart. A missing dosage counts as the mean.

    `variants` has `column`, `chrom` and `pos`, in genome order. The result is mapped from a nameless file
    in `scratch`, and the genotypes are read in tiles, so memory does not grow with the number of pairs.
    """
    first, end = _windows(variants, kb)
    starts = np.concatenate([[0], np.cumsum(end - first)])
    count, cure = int(starts[-1]), "Narrow the window, or keep fewer variants, such as HapMap3+."
    values = mapped_array(count, np.int16, scratch, f"The LD of {count:,} pairs of variants", cure)
    band = Band(first, starts, values)
    columns = variants["column"].to_numpy()

    @lru_cache(_CACHE_BYTES // (4 * _TILE * len(people)))
    def tile(start: int) -> np.ndarray:
        return _unit_rows(read_variants(data, columns[start : start + _TILE], people))

    def fill(top: int) -> int:
        rows = tile(top)
        for left in range(top, end[top + len(rows) - 1], _TILE):
            products = rows @ (rows if left == top else tile(left)).T
            _store(band, top, left, products)
            _store(band, left, top, products.T)
        return len(rows)

    with progress("LD", total=len(columns), unit="variants") as bar:
        for done in ordered_map(fill, range(0, len(columns), _TILE), default_threads()):
            bar.update(done)
    return band


def outlasts(data: Dataset, variants: pl.DataFrame, people: np.ndarray, *, kb: float) -> bool:
    """Whether LD is still strong at `kb`, beyond what ancestry causes between variants at any distance."""
    (_, end), chrom = _windows(variants, kb), variants["chrom"].rle_id().to_numpy()
    near = np.flatnonzero(np.append(chrom, -1)[end] == chrom)
    if not len(near):
        return False
    near = near[:: -(-len(near) // _TILE)]
    probes, beyond, far = (
        _unit_rows(read_variants(data, variants["column"].to_numpy()[rows], people))
        for rows in (near, end[near], (near + len(chrom) // 2) % len(chrom))
    )
    return bool(np.mean(np.vecdot(probes, beyond) ** 2 - np.vecdot(probes, far) ** 2) > _STRONG_R2)


def _windows(variants: pl.DataFrame, kb: float) -> tuple[np.ndarray, np.ndarray]:
    """For each variant, the first of its window and the one after the last."""
    place = (variants["chrom"].rle_id().cast(pl.Int64) * 2**40 + variants["pos"]).to_numpy()
    radius = max(1, round(min(1000 * kb, 2**39)))
    return np.searchsorted(place, place - radius, "right"), np.searchsorted(place, place + radius, "left")


@loose_kernel
def _unit_rows(dosages: np.ndarray) -> np.ndarray:
    """Each row centred and scaled to length 1, so that products of rows are correlations."""
    rows = np.empty(dosages.shape, np.float32)
    for j in range(len(dosages)):
        stored, row = dosages[j], rows[j]
        count = total = squares = 0
        for i in range(len(stored)):
            called = stored[i] != MISSING
            value = np.int64(stored[i]) * called
            count, total, squares = count + called, total + value, squares + value * value
        mean = total / max(count, 1)
        spread = squares - total * mean
        centre, scale = np.float32(mean), np.float32(spread**-0.5 if spread > 0 else 0)
        for i in range(len(stored)):
            row[i] = (np.float32(stored[i]) - centre) * scale if stored[i] != MISSING else np.float32(0)
    return rows


@loose_kernel
def _store(band: Band, top: int, left: int, products: np.ndarray) -> None:
    for j in range(top, top + len(products)):
        row, first = band.values[band.starts[j] : band.starts[j + 1]], band.first[j]
        for i in range(max(left, first), min(left + products.shape[1], first + len(row))):
            row[i - first] = ONE if i == j else np.rint(min(max(products[j - top, i - left], -1), 1) * ONE)


@loose_kernel
def add_row(band: Band, j: int, factor: float, target: np.ndarray) -> None:
    """Add `factor` times row `j` to the float32 `target`."""
    row, part = band.values[band.starts[j] : band.starts[j + 1]], target[band.first[j] :]
    step = np.float32(factor / ONE)
    for i in range(len(row)):
        part[i] += step * np.float32(row[i])


@loose_kernel
def multiply(band: Band, vector: np.ndarray) -> np.ndarray:
    product = np.zeros(len(vector), np.float32)
    for j in range(len(vector)):
        add_row(band, j, vector[j], product)
    return product


@loose_kernel
def ld_scores(band: Band) -> np.ndarray:
    """Each variant's sum of r² over its window."""
    scores = np.empty(len(band.first))
    for j in range(len(scores)):
        row = band.values[band.starts[j] : band.starts[j + 1]]
        total = np.int64(0)
        for i in range(len(row)):
            total += np.int64(row[i]) ** 2
        scores[j] = total / ONE**2
    return scores


@loose_kernel
def clump(band: Band, order: np.ndarray, r2: float) -> np.ndarray:
    """Which variants lead: taken in `order`, each lead removes its neighbours with r² above `r2`."""
    leads, taken = np.zeros(len(order), np.bool_), np.zeros(len(order), np.bool_)
    limit = np.sqrt(r2) * ONE
    for j in order:
        if not taken[j]:
            leads[j] = True
            row, part = band.values[band.starts[j] : band.starts[j + 1]], taken[band.first[j] :]
            for i in range(len(row)):
                part[i] |= abs(row[i]) > limit
    return leads
