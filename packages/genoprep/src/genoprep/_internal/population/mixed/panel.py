"""A random sample of the common autosomal variants, held in two bits a call, and their relationship matrix.

That matrix, K, is ZᵀZ / m for m standardised variants Z. It is never formed, only multiplied by.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np
import polars as pl

from ...base.stored import MISSING, SCALE
from ...base.threads import ordered_map
from ...genotypes.readers.base import Block
from .regions import Regions

T = TypeVar("T")

FEWEST_VARIANTS = 200
_GENOTYPES, _VARIANTS = 300_000_000, (10_000, 50_000)  # the size of a panel, and its bounds in variants
_LEAST_MAF, _MOST_MISSING = 0.02, 0.3
_NOT_AUTOSOMAL = ["X", "Y", "XY", "MT", "Z", "W"]
_CHUNK_GENOTYPES, _CHUNK_ROWS = 2**22, (32, 512)
_SHIFTS = np.arange(0, 8, 2, dtype=np.uint8)
# The four calls of each byte, as one item, so that a single look-up unpacks them.
_CALLS = (np.arange(256)[:, None] >> _SHIFTS & 3).astype(np.float32).view(np.complex128)[:, 0]


@dataclass(frozen=True)
class Panel:
    codes: np.ndarray  # variants × people / 4: counts of the minor allele
    sd: np.ndarray
    region: np.ndarray  # of each variant
    regions: Regions
    n_people: int
    threads: int

    def __len__(self) -> int:
        return len(self.codes)

    def calls(self, rows: slice | np.ndarray) -> np.ndarray:
        return _CALLS.take(self.codes[rows], mode="clip").view(np.float32)[:, : self.n_people]

    def filter(self, rows: np.ndarray) -> "Panel":
        return replace(self, codes=self.codes[rows], sd=self.sd[rows], region=self.region[rows])

    def map(self, function: Callable[[slice, np.ndarray], T]) -> Iterator[T]:
        """`function(rows, calls)` for consecutive rows."""
        step = int(np.clip(_CHUNK_GENOTYPES // self.n_people, *_CHUNK_ROWS))
        parts = (slice(start, start + step) for start in range(0, len(self), step))
        return ordered_map(lambda rows: function(rows, self.calls(rows)), parts, self.threads)

    def times(self, vectors: np.ndarray, kept: np.ndarray | None = None) -> np.ndarray:
        """K times `vectors`, people × columns; or for each, the K of the regions that `kept` marks."""
        kept = self.regions.kept[:, -1:] if kept is None else kept
        sizes = np.bincount(self.region, minlength=self.regions.count) @ kept
        shares = (kept / sizes.clip(1)).astype(np.float32)
        vectors = _centred(vectors)

        def product(rows: slice, calls: np.ndarray) -> np.ndarray:
            return calls.T @ (calls @ vectors * shares[self.region[rows]] / self.sd[rows, None] ** 2)

        total = np.zeros_like(vectors)
        for part in self.map(product):
            total += part
        return _centred(total)


def draw_panels(blocks: Iterable[Block], samples: Sequence[np.ndarray], threads: int) -> list[Panel | None]:
    """From stored dosages, a panel for each of `samples`, the columns to use. None if too few variants suit.

    A variant's lot depends only on its position, so neither the format nor the order of the files matters.
    """
    draws = [_Draw(people) for people in samples]
    for block in blocks:
        variants = block.variants.select("chrom", "pos", "variant", "problem")
        block = Block(variants.with_columns(lot=_lots(variants["pos"].to_numpy())), block.dosages)
        for draw in draws:
            draw.add(block)
    return [draw.panel(threads) for draw in draws]


class _Draw:
    """The variants with the best lots so far, of those that suit these people."""

    def __init__(self, people: np.ndarray) -> None:
        self._people, self._size = people, int(np.clip(_GENOTYPES // len(people), *_VARIANTS))
        self._drawn: list[Block] = []
        self._count, self._worst = 0, 1.0

    def add(self, block: Block) -> None:
        usable = pl.col("problem").is_null() & ~pl.col("chrom").is_in(_NOT_AUTOSOMAL)
        self._drawn.append(_packed(block.filter(usable & (pl.col("lot") <= self._worst)), self._people))
        self._count += len(self._drawn[-1].variants)
        if self._count > 1.25 * self._size:
            self._drawn, self._count = [_best(self._drawn, self._size)], self._size
            self._worst = self._drawn[0].variants["lot"][-1]

    def panel(self, threads: int) -> Panel | None:
        if self._count < FEWEST_VARIANTS:
            return None
        chosen = _best(self._drawn, self._size)
        if not (regions := Regions.among(chosen.variants)):
            return None
        sd = chosen.variants["sd"].to_numpy().astype(np.float32)
        return Panel(chosen.dosages, sd, regions.of(chosen.variants), regions, len(self._people), threads)


def _lots(positions: np.ndarray) -> np.ndarray:
    """Numbers between 0 and 1 that look random."""
    mixed = positions.astype(np.uint64)
    for _ in range(2):
        mixed *= np.uint64(0x9E37_79B9_7F4A_7C15)
        mixed ^= mixed >> np.uint64(32)
    return mixed / 2.0**64


def _best(drawn: list[Block], size: int) -> Block:
    joined = Block.concat(drawn)
    drawn.clear()
    return joined.take(joined.variants.select(pl.arg_sort_by("lot", "variant"))[:size, 0].to_numpy())


def _packed(block: Block, people: np.ndarray) -> Block:
    """The variants that are common and mostly called, with their `sd`. Dosages are rounded."""
    stored = block.dosages.take(people, axis=1)
    missing = stored == MISSING
    calls = np.zeros((len(stored), -(-len(people) // 4) * 4), np.uint8)
    own = calls[:, : len(people)]
    np.add(stored > SCALE // 2, stored > 3 * SCALE // 2, out=own, dtype=np.uint8)
    n_missing = _count(missing)
    means = (own.sum(axis=1, dtype=np.int32) - 2 * n_missing) / (len(people) - n_missing).clip(1)
    if n_missing.any():
        np.copyto(own, means.round().astype(np.uint8)[:, None], where=missing)
    own[means > 1] = 2 - own[means > 1]
    ones, twos = _count(own == 1) / len(people), _count(own == 2) / len(people)
    variance = ones + 4 * twos - (ones + 2 * twos) ** 2
    suits = (variance >= 2 * _LEAST_MAF * (1 - _LEAST_MAF)) & (n_missing <= _MOST_MISSING * len(people))
    words = calls[suits].view("<u4")
    codes = (words | words >> 6 | words >> 12 | words >> 18).astype(np.uint8)
    return Block(block.variants.with_columns(sd=np.sqrt(variance.clip(0))).filter(suits), codes)


def _count(marks: np.ndarray) -> np.ndarray:
    return np.bitwise_count(np.packbits(marks, axis=1)).sum(axis=1, dtype=np.int64)


def _centred(vectors: np.ndarray) -> np.ndarray:
    return (vectors - vectors.mean(axis=0, dtype=np.float64)).astype(np.float32)
