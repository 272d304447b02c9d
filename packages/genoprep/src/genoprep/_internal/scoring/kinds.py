"""Most terms of a long score are SNPs that have a site to themselves, and meet one SNP there or nothing.

What becomes of those depends only on the letters, so one example of each kind is matched for all.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import polars as pl

from ..genome.sites import Sites, by_chromosome, last_positions
from ..genome.tables import IS_USABLE, mask
from ..genome.variants import IDENTITY, trim_alleles

_BASES = pl.Enum(list("ACGT"))
_N_LETTERS = 20  # a base for ALT, and a base or nothing for REF
_ABSENT, _CROWDED = -1, -2  # for a position that has no record, or something other than one plain SNP

col = pl.col


def as_text(terms: pl.DataFrame) -> pl.DataFrame:
    """A score's columns of few values are held as categories, which matching does not take."""
    return terms.cast({name: pl.String for name, kind in terms.schema.items() if kind == pl.Categorical})


def letters() -> pl.Expr:
    """The alleles of a SNP as a number, and null for other variants."""
    ref, alt = (col(name).cast(_BASES, strict=False).to_physical() for name in ("ref", "alt"))
    return alt * 5 + pl.when(col("ref").is_null()).then(4).otherwise(ref)


def is_plain_snp(terms: pl.DataFrame) -> np.ndarray:
    known = (col(name).is_not_null() for name in ("letters", "chrom", "pos"))
    return mask(terms, pl.all_horizontal(*known, col("status").is_null(), "counts"))


class Kinds(NamedTuple):
    examples: pl.DataFrame  # terms, each with the number of `copies` that it stands for
    example: pl.Series  # for each term, its row in `examples`
    shift: pl.Series  # and how far its record lies after that example's


class LoneSnps:
    """The usable SNPs among the `listed` records that no other record touches."""

    def __init__(self, listed: pl.DataFrame) -> None:
        first = listed["pos"].to_numpy()
        spans = listed.select("chrom", start="pos", end=last_positions(listed))
        self._intervals = Sites.from_intervals(spans).intervals
        own = listed.select(pl.when(IS_USABLE, ~col("multiallelic")).then(letters()).fill_null(_N_LETTERS))
        self._letters = np.append(own.to_numpy()[:, 0], np.uint8(_N_LETTERS))  # the last for `_ABSENT`
        self._records: dict[str, np.ndarray] = {}  # by chromosome and interval
        index = np.arange(len(listed))
        for chrom, rows in by_chromosome(listed):
            interval = np.searchsorted(self._intervals[chrom][1], first[rows])
            sizes = np.bincount(interval)
            lone = (sizes[interval] == 1) & (self._letters[:-1][rows] < _N_LETTERS)
            self._records[chrom] = np.full(len(sizes), _CROWDED)
            self._records[chrom][interval[lone]] = index[rows][lone]

    def sort_out(self, terms: pl.DataFrame) -> Kinds:
        plain = is_plain_snp(terms)
        record, chromosome = np.full(len(terms), _CROWDED), np.zeros(len(terms), np.int64)
        for number, (rows, own) in enumerate(self._find(terms)):
            record[rows], chromosome[rows] = own, number
        others = trim_alleles(as_text(terms[IDENTITY].filter(~plain)))
        claimed = np.concatenate([record[plain], *(own for _, own in self._find(others))])
        claims = np.bincount(claimed - _CROWDED, minlength=len(self._letters) - _CROWDED)
        plain = plain & ((record == _ABSENT) | ((record >= 0) & (claims[record - _CROWDED] == 1)))

        stated = col("letters").fill_null(0) * 4 + col("effect_is_ref") * 2 + col("ref_is_stated")
        kind = chromosome * (4 * _N_LETTERS) + terms.select(stated.cast(pl.Int64)).to_series().to_numpy()
        kind = kind * (_N_LETTERS + 1) + self._letters[record]
        index, of_kind = np.arange(len(terms)), np.empty(kind.max() + 1, np.int64)
        of_kind[kind[plain]] = index[plain]
        leader = np.where(plain, of_kind[kind], index)
        copies = np.bincount(leader, minlength=len(terms))
        chosen = np.flatnonzero(copies)
        index[chosen] = np.arange(len(chosen))
        return Kinds(
            as_text(terms[chosen]).with_columns(copies=copies[chosen]),
            pl.Series(index[leader].astype(np.uint32)),
            pl.Series(record - record[leader]),
        )

    def _find(self, terms: pl.DataFrame) -> Iterator[tuple[slice | np.ndarray, np.ndarray]]:
        """For each chromosome, its rows of `terms` and their records."""
        positions = terms["pos"].fill_null(0).to_numpy()
        for chrom, rows in by_chromosome(terms):
            own = positions[rows]
            if chrom not in self._records:
                yield rows, np.full(len(own), _ABSENT)
                continue
            starts, ends = self._intervals[chrom]
            at = np.searchsorted(ends[:-1], own)
            yield rows, np.where((starts[at] <= own) & (own <= ends[at]), self._records[chrom][at], _ABSENT)
