"""The variants of records, from their first nine columns."""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from ...common.errors import InputError
from ...sites import Sites
from ...variants import NO_ALLELE
from ..base import VARIANT_SCHEMA
from .header import Header

PLACEHOLDERS = {NO_ALLELE, "", "<NON_REF>", "<*>"}  # stand for no allele, or for any that was not seen
# INFO keys of imputation quality, in any letter case. The first that a record has is used.
QUALITY_KEYS = ["R2", "DR2", "INFO", "RSQ", "INFO_SCORE", "IMPINFO", "MACH_R2", "R2_HAT", "AR2"]
_TYPED, _IMPUTED = {"TYPED", "TYPED_ONLY"}, {"IMP", "IMPUTED"}
_ENTRY = re.compile(f";({'|'.join([*QUALITY_KEYS, *_TYPED, *_IMPUTED])})(?:=([^;]*))?(?=;)")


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
    record: int  # an index into the heads
    allele: int  # its number in GT; 0 if the record has no real ALT
    n_alts: int  # placeholders included
    spelling: str
    format: str

    @property
    def place(self) -> str:
        return f"record {self.spelling}:{self.pos}"


def variant_table(rows: Sequence[Row]) -> pl.DataFrame:
    columns = zip(VARIANT_SCHEMA.items(), zip(*rows, strict=True), strict=False)
    series = [pl.Series(name, values, dtype) for (name, dtype), values in columns]
    return pl.DataFrame(series) if rows else VARIANT_SCHEMA.to_frame()


def variant_rows(
    path: Path, header: Header, heads: list[str], sites: Sites | None, chromosome: Callable[[str], str]
) -> Iterator[Row]:
    """A row per ALT allele of the records at `sites`."""
    marks_imputed = "IMP" in header.declared["INFO"]  # as Beagle and IMPUTE5 do
    first = 0
    for spelling, group in groupby((head.split("\t") for head in heads), itemgetter(0)):
        records = list(group)
        positions = _positions(path, records)
        chrom = chromosome(spelling)
        wanted = np.ones(len(records), dtype=bool)
        if sites is not None:
            starts = np.array(positions)
            lengths = np.array([len(cells[3]) or 1 for cells in records])
            wanted = sites.touch(chrom, starts, starts + lengths - 1)
        for i in np.flatnonzero(wanted).tolist():
            cells, pos = records[i], positions[i]
            entries = dict(_ENTRY.findall(f";{cells[7].upper()};"))
            typed = not _TYPED.isdisjoint(entries) or "GENOTYPED" in cells[6]
            typed |= marks_imputed and _IMPUTED.isdisjoint(entries)
            qualities = _qualities(entries)
            alts = [] if cells[4] == NO_ALLELE else cells[4].upper().split(",")
            real = [pair for pair in enumerate(alts, 1) if pair[1] not in PLACEHOLDERS]
            name = None if cells[2] in (".", "") else cells[2]
            keys = cells[8] if len(cells) > 8 else "."
            for allele, alt in real or [(0, NO_ALLELE)]:
                own = allele - 1 if len(qualities) > 1 else 0
                info = qualities[own] if 0 <= own < len(qualities) else None
                variant = (chrom, pos, name, cells[3].upper(), alt, len(real) > 1, typed, info)
                yield Row(*variant, first + i, allele, len(alts), spelling, keys)
        first += len(records)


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
