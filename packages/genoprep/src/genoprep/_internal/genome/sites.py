"""Stretches of the genome to read."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import accumulate

import numpy as np
import polars as pl

from ..base.records import record


@record()
class Sites:
    """Per chromosome, the 1-based first and last positions of sorted intervals that do not overlap.

    A record is wanted if it touches an interval, by its REF allele or up to its `end`. An index may miss a
    record that starts far before an interval, unless the search is `thorough`.
    """

    intervals: Mapping[str, tuple[np.ndarray, np.ndarray]]
    thorough: bool = False

    @classmethod
    def from_intervals(cls, table: pl.DataFrame) -> "Sites":
        """From the columns `chrom`, `start` and `end`, in any order."""
        table = table["chrom", "start", "end"].drop_nulls()
        starts, ends = (table[name].to_numpy().astype(np.int64, copy=False) for name in ("start", "end"))
        return cls({chrom: _merged(starts[rows], ends[rows]) for chrom, rows in by_chromosome(table)})

    @classmethod
    def at(cls, variants: pl.DataFrame) -> "Sites":
        """The positions in the columns `chrom` and `pos`."""
        return cls.from_intervals(variants.select("chrom", start="pos", end="pos"))

    @classmethod
    def union(cls, several: Iterable["Sites"]) -> "Sites":
        intervals: dict[str, tuple[np.ndarray, np.ndarray]] = {}
        for chrom, own in (item for sites in several for item in sites.intervals.items()):
            intervals[chrom] = _merged(*np.hstack([intervals[chrom], own])) if chrom in intervals else own
        return cls(intervals)

    @classmethod
    def between(cls, chrom: str, start: int, end: int) -> "Sites":
        return cls({chrom: (np.array([start]), np.array([end]))})

    def __len__(self) -> int:
        return sum(len(starts) for starts, _ in self.intervals.values())

    def touch(self, chrom: str, first: np.ndarray, last: np.ndarray) -> np.ndarray:
        """Whether each stretch `first[i]..last[i]` of `chrom` touches an interval."""
        if chrom not in self.intervals:
            return np.zeros(len(first), dtype=bool)
        starts, ends = self.intervals[chrom]
        following = np.searchsorted(ends, first)
        return (following < len(ends)) & (starts[np.minimum(following, len(ends) - 1)] <= last)

    def wants(self, variants: pl.DataFrame) -> np.ndarray:
        """Whether each row (`chrom`, `pos`, `ref` and perhaps `end`) is wanted."""
        first, last = variants["pos"].to_numpy(), last_positions(variants)
        wanted = np.zeros(len(variants), dtype=bool)
        for chrom, rows in by_chromosome(variants):
            wanted[rows] = self.touch(chrom, first[rows], last[rows])
        return wanted


def by_chromosome(variants: pl.DataFrame) -> Iterator[tuple[str, slice | np.ndarray]]:
    """Each `chrom` that is not null, with its rows."""
    chrom = variants["chrom"]
    sizes, names = chrom.rle().struct.unnest()
    if names.n_unique() == len(names):
        edges = [0, *accumulate(sizes.to_list())]
        runs = zip(names.to_list(), map(slice, edges, edges[1:]), strict=True)
        return ((name, run) for name, run in runs if name is not None)
    groups = chrom.to_frame().with_row_index().drop_nulls().group_by("chrom", maintain_order=True)
    return ((str(name), part["index"].to_numpy()) for (name,), part in groups)


def shares_site(variants: pl.DataFrame) -> np.ndarray:
    """Whether another row has the same `chrom` and `pos`. Never where either is null."""
    positions, shared = variants["pos"].to_numpy(), np.zeros(len(variants), bool)
    for _, rows in by_chromosome(variants):
        own = positions[rows]
        ordered = own if (own[1:] >= own[:-1]).all() else np.sort(own)
        if len(repeated := ordered[1:][ordered[1:] == ordered[:-1]]):
            shared[rows] = repeated.take(np.searchsorted(repeated, own), mode="clip") == own
    return shared


def _merged(starts: np.ndarray, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Intervals in any order, joined where they overlap."""
    if (starts[1:] < starts[:-1]).any():
        order = np.argsort(starts, kind="stable")
        starts, ends = starts[order], ends[order]
    return join_intervals(starts, np.maximum.accumulate(ends))


def join_intervals(starts: np.ndarray, ends: np.ndarray, gap: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Sorted intervals, joined where one starts at most `gap` after the end of that before."""
    apart = starts[1:] - ends[:-1] > gap
    return (starts, ends) if apart.all() else (starts[np.r_[True, apart]], ends[np.r_[apart, True]])


def last_positions(variants: pl.DataFrame) -> np.ndarray:
    """The last base of each row: that of its REF allele, or its `end`."""
    lengths = variants["ref"].str.len_bytes().to_numpy().astype(np.int64)
    last = variants["pos"].to_numpy() + np.maximum(lengths, 1) - 1
    return np.maximum(last, variants["end"].fill_null(0).to_numpy()) if "end" in variants.columns else last
