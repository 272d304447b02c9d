"""The variants of records, from their first nine columns."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from ....base.errors import InputError
from ....genome.sites import Sites
from ....genome.variants import NO_ALLELE
from ..base import PASSING_FILTERS, VARIANT_SCHEMA
from .header import Header

UNSPECIFIED = {"<NON_REF>", "<*>"}  # any allele that was not seen
PLACEHOLDERS = {NO_ALLELE, "", *UNSPECIFIED}
# INFO keys of imputation quality, in any letter case. The first that a record has is used.
QUALITY_KEYS = ["R2", "DR2", "INFO", "RSQ", "INFO_SCORE", "IMPINFO", "MACH_R2", "R2_HAT", "AR2"]
_TYPED, _IMPUTED = {"TYPED", "TYPED_ONLY"}, {"IMP", "IMPUTED"}
_ENTRY = re.compile(f";({'|'.join([*QUALITY_KEYS, *_TYPED, *_IMPUTED])})(?:=([^;]*))?(?=;)")
_END = re.compile(r"(?:^|;)END=(\d{1,17})(?:;|$)")
_SVLEN = re.compile(r"(?:^|;)SVLEN=-?(\d{1,17})\b")
_NO_DEPTH = re.compile(r"(?:^|;)(?:DP|MIN_?DP)=0(?:;|$)", re.IGNORECASE)
_UNBOUNDED = 2**62


class Row(NamedTuple):
    """An ALT allele: the columns of `VARIANT_SCHEMA`, then what reading its dosages takes."""

    chrom: str
    pos: int
    id: str | None
    ref: str
    alt: str
    multiallelic: bool
    typed: bool
    info: float | None
    end: int | None
    complete: bool
    failed: bool
    record: int  # an index into the heads
    allele: int  # its number in GT; 0 if the record has no real ALT
    n_alts: int  # placeholders included
    spelling: str
    format: str
    imputed: bool  # as INFO says
    unread: bool  # INFO says that nobody has reads
    length: int | None = None  # the row is the reference block of the people who have this LEN; 0 for none

    @property
    def place(self) -> str:
        return f"record {self.spelling}:{self.pos}"


def variant_table(rows: Sequence[Row]) -> pl.DataFrame:
    columns = zip(VARIANT_SCHEMA.items(), zip(*rows, strict=True), strict=False)
    series = [pl.Series(name, values, dtype) for (name, dtype), values in columns]
    return pl.DataFrame(series) if rows else VARIANT_SCHEMA.to_frame()


def variant_rows(
    path: Path,
    header: Header,
    heads: list[str],
    sites: Sites | None,
    chromosome: Callable[[str], str],
    states_reference: bool = False,
) -> Iterator[Row]:
    """A row per ALT allele of the records at `sites`, and of those whose people each have their own LEN.

    In a file that `states_reference`, every record is `complete`.
    """
    marks_imputed = "IMP" in header.declared["INFO"]  # as Beagle and IMPUTE5 do
    first = 0
    for spelling, group in groupby((head.split("\t") for head in heads), itemgetter(0)):
        records = list(group)
        positions = _positions(path, records)
        chrom = chromosome(spelling)
        ends = {
            i: _end(cells, positions[i])
            for i, cells in enumerate(records)
            if cells[4] == NO_ALLELE or "<" in cells[4]
        }
        wanted = np.ones(len(records), dtype=bool)
        if sites is not None:
            starts = np.array(positions)
            lasts = starts + np.array([len(cells[3]) or 1 for cells in records]) - 1
            for i, end in ends.items():
                lasts[i] = _UNBOUNDED if has_lengths(records[i][-1]) else max(lasts[i], end or 0)
            wanted = sites.touch(chrom, starts, lasts)
        for i in np.flatnonzero(wanted).tolist():
            cells, pos = records[i], positions[i]
            entries = dict(_ENTRY.findall(f";{cells[7].upper()};"))
            qualities = _qualities(entries)
            flagged = not _IMPUTED.isdisjoint(entries)
            typed = not _TYPED.isdisjoint(entries) or "GENOTYPED" in cells[6]
            typed |= marks_imputed and not flagged
            real, n_alts = _alleles(cells[4])
            name = None if cells[2] in (".", "") else cells[2]
            keys = cells[8] if len(cells) > 8 else "."
            complete, unread = states_reference or len(real) < n_alts, False
            if not real:
                # PLINK's ALT of `.` says only that one allele was seen, and calls that one REF.
                complete |= ends.get(i) is not None or not header.provisional_ref
                # INFO has the least depth of anyone, which is each person's only if they have none.
                unread = (len(header.samples) == 1 or "DP" not in keys) and bool(_NO_DEPTH.search(cells[7]))
            for allele, alt in real or [(0, NO_ALLELE)]:
                own = allele - 1 if len(qualities) > 1 else 0
                info = qualities[own] if 0 <= own < len(qualities) else None
                end = ends.get(i) if not allele or alt[0] == "<" else None
                yield Row(
                    chrom, pos, name, cells[3].upper(), alt, len(real) > 1, typed, info, end, complete,
                    _fails(cells[6]), first + i, allele, n_alts, spelling, keys, flagged or info is not None,
                    unread,
                )  # fmt: skip
        first += len(records)


def is_reference_call(head: str) -> bool:
    """Whether a record is of a kind that only gVCFs and all-sites VCFs have."""
    cells = head.upper().split("\t")
    if len(cells) < 9 or _qualities(dict(_ENTRY.findall(f";{cells[7]};"))):
        return False
    return cells[4] == NO_ALLELE or not UNSPECIFIED.isdisjoint(cells[4].split(","))


@lru_cache(maxsize=1024)
def has_lengths(format: str) -> bool:
    return "LEN" in format.split(":")


@lru_cache(maxsize=1024)
def _alleles(text: str) -> tuple[tuple[tuple[int, str], ...], int]:
    """The real alleles of an ALT column with their numbers, and how many it lists with the placeholders."""
    alts = [] if text == NO_ALLELE else text.upper().split(",")
    return tuple(pair for pair in enumerate(alts, 1) if pair[1] not in PLACEHOLDERS), len(alts)


@lru_cache(maxsize=1024)
def _fails(filters: str) -> bool:
    return not PASSING_FILTERS.issuperset(filters.strip().upper().split(";"))


def _end(cells: list[str], pos: int) -> int | None:
    """The last base of a record whose ALT is symbolic or absent, if INFO gives it."""
    if end := _END.search(cells[7]):
        return int(end[1])
    length = _SVLEN.search(cells[7])
    return pos + int(length[1]) if length else None


def _qualities(entries: dict[str, str]) -> list[float | None]:
    for key in QUALITY_KEYS if entries else ():
        if entries.get(key, ".") != ".":
            return [_number(text) for text in entries[key].split(",")]
    return []


def _number(text: str) -> float | None:
    try:
        return float(text)
    except ValueError:
        return None


def _positions(path: Path, records: list[list[str]]) -> list[int]:
    for cells in records:
        if len(cells) >= 8 and cells[1].removeprefix("-").isdecimal() and len(cells[1]) < 18:
            continue
        if cells[0].startswith("#"):
            problem = "a header line follows records. Join files with `bcftools concat`, or give them all."
        elif len(cells) < 8:
            problem = "has fewer than eight columns separated by tabs. The line is cut off or damaged."
        else:
            problem = f"the position {cells[1][:30]!r} is not a whole number. Mend the line."
        raise InputError(path, problem, place=f"the line that starts {' '.join(cells)[:40]!r}")
    return [int(cells[1]) for cells in records]
