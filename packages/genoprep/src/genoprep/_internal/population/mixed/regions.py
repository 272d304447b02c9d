"""The parts of the genome that are left out of the model in turn: chromosomes, or segments of a lone one."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

_MOST_CHROMOSOMES = 32  # further ones, such as scaffolds, share regions
_LONE_SHARE = 0.9  # of the variants; the other chromosomes then say too little about relatedness
_SEGMENTS, _SHORTEST_CUT_BP = 12, 20_000_000


@dataclass(frozen=True)
class Regions:
    """They are numbered from 0, any segments first. The number `count` stands for what lies in none."""

    chromosomes: dict[str, int]  # the region of each that is whole
    lone: str | None  # the chromosome that is cut
    cuts: np.ndarray

    @classmethod
    def among(cls, variants: pl.DataFrame) -> "Regions | None":
        """None if the variants lie too close together to leave any out."""
        sizes = variants["chrom"].value_counts(name="size").sort("size", "chrom", descending=True)
        lone = sizes["chrom"][0] if sizes["size"][0] > _LONE_SHARE * len(variants) else None
        cuts, first = np.empty(0), 0
        if lone:
            positions = variants.filter(chrom=lone)["pos"].to_numpy()
            if np.ptp(positions) < _SHORTEST_CUT_BP:
                return None
            cuts, first = np.linspace(positions.min(), positions.max(), _SEGMENTS + 1)[1:-1], _SEGMENTS
        names = [name for name in sizes["chrom"] if name != lone]
        return cls({name: first + i % _MOST_CHROMOSOMES for i, name in enumerate(names)}, lone, cuts)

    @cached_property
    def count(self) -> int:
        return max(self.chromosomes.values(), default=len(self.cuts)) + 1

    @cached_property
    def kept(self) -> np.ndarray:
        """Whether a row's region stays in the model of a column's. A segment takes its neighbours along."""
        row, column = np.indices((self.count, self.count + 1))
        reach = (np.maximum(row, column) < _SEGMENTS) & bool(self.lone)
        return abs(row - column) > reach

    def of(self, variants: pl.DataFrame) -> np.ndarray:
        whole = variants["chrom"].replace_strict(self.chromosomes, default=self.count, return_dtype=pl.Int64)
        is_cut = variants["chrom"].eq_missing(self.lone).to_numpy()
        return np.where(is_cut, np.searchsorted(self.cuts, variants["pos"].to_numpy()), whole.to_numpy())
