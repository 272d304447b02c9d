"""A random sample of the common autosomal variants, held in two bits a call, and their relationship matrix.

That matrix, K, is ZᵀZ / m for m standardised variants Z. It is never formed, only multiplied by.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from ...base.stored import MISSING, SCALE
from ...base.threads import ordered_map
from ...compute.calls import ROWS, Calls, Weights
from ...genotypes.readers.base import Block
from .regions import Regions

FEWEST_VARIANTS = 200
_GENOTYPES, _VARIANTS = 300_000_000, (10_000, 50_000)  # the size of a panel, and its bounds in variants
_LEAST_MAF, _MOST_MISSING = 0.02, 0.3
_NOT_AUTOSOMAL = ["X", "Y", "XY", "MT", "Z", "W"]


@dataclass(frozen=True)
class Panel:
    calls: Calls  # counts of the minor allele, none missing
    sd: np.ndarray
    region: np.ndarray  # of each variant
    regions: Regions
    threads: int

    def __len__(self) -> int:
        return len(self.calls)

    @property
    def n_people(self) -> int:
        return self.calls.n_people

    def filter(self, rows: np.ndarray) -> "Panel":
        return replace(self, calls=self.calls[rows], sd=self.sd[rows], region=self.region[rows])

    def times(self, vectors: np.ndarray, kept: np.ndarray | None = None) -> np.ndarray:
        """K times `vectors`, people × columns; or for each, the K of the regions that `kept` marks."""
        kept = self.regions.kept[:, -1:] if kept is None else kept
        sizes = np.bincount(self.region, minlength=self.regions.count) @ kept
        shares = (kept / sizes.clip(1)).astype(np.float32)
        by_variant = self._product(lambda by, i, j: self.calls[i:j].times(by), len(self), _centred(vectors))
        by_variant *= shares[self.region] / self.sd[:, None] ** 2
        return _centred(self._product(self.calls.transposed_times, self.n_people, by_variant))

    def _product(
        self, rows: Callable[[Weights, int, int], np.ndarray], n_rows: int, vectors: np.ndarray
    ) -> np.ndarray:
        weights, starts = Weights(vectors), range(0, max(n_rows, 1), ROWS)
        parts = ordered_map(lambda start: rows(weights, start, start + ROWS), starts, self.threads)
        return np.vstack(list(parts))


def draw_panels(blocks: Iterable[Block], samples: Sequence[np.ndarray], threads: int) -> list[Panel | None]:
    """From packed dosages, a panel for each of `samples`, the columns to use. None if too few variants suit.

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
        return Panel(
            Calls(chosen.dosages, len(self._people)), sd, regions.of(chosen.variants), regions, threads
        )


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
    """The variants that are common and mostly called, with their `sd` and their words of `Calls`.

    Dosages are rounded, and so is the mean that stands for a missing one.
    """
    if isinstance(block.dosages, Calls):
        calls = block.dosages.of_people(people)
    else:
        stored = block.dosages.take(people, axis=1)
        steps = (stored > step for step in (SCALE // 2, 3 * SCALE // 2, MISSING - 1))
        calls = Calls.pack(np.asarray(np.sum(list(steps), axis=0, dtype=np.uint8)))
    ones, twos, n_missing = calls.counts()
    means = (ones + 2 * twos) / (len(people) - n_missing).clip(1)
    ones, twos = (np.array([ones, twos]) + n_missing * (means.round() == [[1], [2]])) / len(people)
    variance = ones + 4 * twos - (ones + 2 * twos) ** 2
    suits = (variance >= 2 * _LEAST_MAF * (1 - _LEAST_MAF)) & (n_missing <= _MOST_MISSING * len(people))
    codes = np.column_stack(np.broadcast_arrays(0, 1, 2, means.round()))
    calls = calls[suits].recode(np.where(means[:, None] > 1, 2 - codes, codes)[suits])
    return Block(block.variants.with_columns(sd=np.sqrt(variance.clip(0))).filter(suits), calls.words)


def _centred(vectors: np.ndarray) -> np.ndarray:
    return (vectors - vectors.mean(axis=0, dtype=np.float64)).astype(np.float32)
