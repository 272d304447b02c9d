"""The variants of a .bim or .pvar file, streamed."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from ....base.errors import InputError
from ....genome.sites import Sites
from ....genome.variants import NO_ALLELE
from ..base import NOT_SEQUENCED, PASSING_FILTERS
from ..companions import Columns, quality

if TYPE_CHECKING:
    from .fast import GroupIndex, LineIndex

_LARGE_BYTES = 2**22  # a smaller table does not repay the start of numba
_UNNAMED = ["0", "."]
_BIM_COLUMNS = {5: ["CHROM", "ID", "POS", "ALT", "REF"], 6: ["CHROM", "ID", "CM", "POS", "ALT", "REF"]}
_PSEUDOAUTOSOMAL = r"(?i)^(chr)?(xy|25|par[12])$"
_QUALITY_KEYS = ["R2", "DR2", "INFO"]


class VariantTable:
    """Opening it takes one pass, which counts the records and notes their chromosomes."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._text = text = Columns.open(path)
        headers = [line[1:].upper().split() for line in text.comments if line[:6].upper() == "#CHROM"]
        names = headers[0] if headers else _BIM_COLUMNS.get(len(text.first_row), [])
        if names == _BIM_COLUMNS[5] and re.fullmatch(r"\d{2,}", text.first_row[3]):
            names = []  # the column left out is an allele, not the centimorgans
        if not {"CHROM", "POS", "ID", "REF", "ALT"} <= set(names) or len(names) != len(text.first_row):
            raise InputError(
                path,
                f"has {len(text.first_row)} cells: {' '.join(text.first_row)[:80]!r}. Expected those of a "
                "#CHROM header with POS, ID, REF and ALT, or the six of a .bim file, between tabs or spaces.",
                place=f"line {text.first_line}",
            )
        known = ("CHROM", "POS", "ID", "REF", "ALT", "FILTER", "INFO")
        self._columns = {name.lower(): names.index(name) for name in known if name in names}
        self._meta = "\n".join(text.comments)
        self.n_records = 0
        self.spellings: list[str] = []
        # The records with several ALT alleles, and how many each has.
        self.multiallelic = self.n_alts = np.empty(0, np.int64)
        # For each piece of the text: its size and, if the fast path takes it, an index.
        self._sizes: list[int] = []
        self._group_indexes: list[GroupIndex | None] = []
        self._count()

    @property
    def lengths(self) -> dict[str, int]:
        contigs = re.findall(r"^##contig=<ID=([^,>]+),.*?\blength=(\d+)", self._meta, re.MULTILINE)
        return {name: int(length) for name, length in contigs}

    @property
    def n_autosomes(self) -> int | None:
        """The number that PLINK 2 notes for a species other than ours."""
        noted = re.search(r"^##chrSet=<.*autosomePairCt=(\d+)", self._meta, re.MULTILINE)
        return int(noted[1]) if noted else None

    def _count(self) -> None:
        line, columns = self._text.first_line, {name: self._columns[name] for name in ("chrom", "alt")}
        multiallelic, n_alts = [self.multiallelic], [self.n_alts]
        spellings: dict[str, None] = {}
        for text in self._text.pieces():
            indexed = self._index_lines(text)
            self._sizes.append(len(text))
            self._group_indexes.append(indexed.groups() if indexed else None)
            if indexed:
                spellings |= {spelling: None for spelling, _ in indexed.runs()}
                self.n_records, line = self.n_records + len(indexed), line + len(indexed)
                continue
            rows, n_lines = self._text.rows(text, line, columns)
            spellings |= dict.fromkeys(rows["chrom"].unique(maintain_order=True))
            several = rows["alt"].str.contains(",", literal=True).arg_true()
            multiallelic.append(several.to_numpy().astype(np.int64) + self.n_records)
            n_alts.append(rows["alt"][several].str.count_matches(",", literal=True).to_numpy() + 1)
            self.n_records, line = self.n_records + len(rows), line + n_lines
        self.spellings = list(spellings)
        self.multiallelic, self.n_alts = np.concatenate(multiallelic), np.concatenate(n_alts)

    def chunks(self, sites: Sites | None, chromosome: Callable[[str], str]) -> Iterator[pl.DataFrame]:
        """The columns of `VARIANT_SCHEMA` and, to find the genotypes:

        `record`, the variant's index in the file; `allele`, which ALT it is, from 1; `par`, whether the
        chromosome's spelling says pseudoautosomal; `only_alt`, whether ALT was the one allele named.
        """
        names = {spelling: chromosome(spelling) for spelling in self.spellings}
        for rows in self._rows(sites, chromosome):
            rows = rows.with_columns(
                pos=self._text.positions(rows),
                spelling="chrom",
                chrom=pl.col("chrom").replace_strict(names, return_dtype=pl.String),
            )
            if sites is not None:
                rows = rows.filter(sites.wants(rows))
            if len(rows):
                yield self._describe(_row_per_alt(rows))

    def _rows(self, sites: Sites | None, chromosome: Callable[[str], str]) -> Iterator[pl.DataFrame]:
        """The cells of the records, with their `record` index. Most that are not at `sites` are left out."""
        n_records, line = 0, self._text.first_line
        records: list[np.ndarray] = []
        texts: list[bytes] = []

        def chosen() -> Iterator[pl.DataFrame]:
            if any(texts):
                rows, _ = self._text.rows(b"".join(texts), 1, self._columns)
                yield rows.with_columns(record=pl.Series(np.concatenate(records), dtype=pl.UInt32))
            records.clear()
            texts.clear()

        for cut, groups in zip(self._text.cutters(self._sizes), self._group_indexes, strict=False):
            if sites is not None and groups:
                near, excerpt = groups.near(cut, sites, chromosome)
                if indexed := self._index_lines(excerpt):
                    indices, selected = indexed.select(sites, chromosome)
                    records.append(n_records + near[indices])
                    texts.append(selected)
                n_records, line = n_records + int(groups.lines[-1]), line + int(groups.lines[-1])
                if sum(map(len, texts)) > groups.starts[-1]:
                    yield from chosen()
                continue
            yield from chosen()
            rows, n_lines = self._text.rows(cut(slice(None)), line, self._columns)
            yield rows.with_row_index("record", n_records)
            n_records, line = n_records + len(rows), line + n_lines
        yield from chosen()

    def _index_lines(self, text: bytes) -> "LineIndex | None":
        if self._columns["chrom"] or self.path.stat().st_size < _LARGE_BYTES:
            return None
        from .fast import index_lines

        return index_lines(text, len(self._text.first_row), self._columns)

    def _describe(self, rows: pl.DataFrame) -> pl.DataFrame:
        ref, alt = (pl.when(~pl.col(name).is_in(_UNNAMED)).then(name) for name in ("ref", "alt"))
        typed, info = pl.lit(False), pl.lit(None, pl.Float64)
        if "info" in rows.columns:
            typed = pl.col("info").str.contains(r"(^|;)(TYPED|TYPED_ONLY|GENOTYPED)(;|$)")
            if "##INFO=<ID=IMP," in self._meta:  # Beagle flags the imputed sites instead
                typed |= ~pl.col("info").str.contains(r"(^|;)IMP(;|$)")
            values = pl.coalesce(pl.col("info").str.extract(f"(?:^|;){key}=([^;]*)") for key in _QUALITY_KEYS)
            values = values.str.split(",")
            place = pl.when(values.list.len() > 1).then(pl.col("allele") - 1).otherwise(0)
            info = quality(values.list.get(place, null_on_oob=True))
        sequencing = dict(NOT_SEQUENCED)
        if "filter" in rows.columns:
            codes = pl.col("filter").str.to_uppercase().str.split(";")
            sequencing["failed"] = codes.list.set_difference(list(PASSING_FILTERS)).list.len() > 0
        return rows.select(
            "chrom",
            "pos",
            id=pl.when(pl.col("id") != ".").then("id"),
            ref=pl.coalesce(ref, alt, pl.lit(NO_ALLELE)).str.to_uppercase(),
            alt=pl.when(ref.is_not_null()).then(alt).fill_null(NO_ALLELE).str.to_uppercase(),
            multiallelic="multiallelic",
            typed=typed,
            info=info,
            **sequencing,
            record="record",
            allele="allele",
            par=pl.col("spelling").is_in([s for s in self.spellings if re.match(_PSEUDOAUTOSOMAL, s)]),
            only_alt=ref.is_null() & alt.is_not_null(),
        )


def _row_per_alt(rows: pl.DataFrame) -> pl.DataFrame:
    rows = rows.with_columns(multiallelic=pl.col("alt").str.contains(",", literal=True))
    if not rows["multiallelic"].any():
        return rows.with_columns(allele=pl.lit(1, pl.Int64))
    rows = rows.with_columns(pl.col("alt").str.split(","))
    return rows.with_columns(allele=pl.int_ranges(1, pl.col("alt").list.len() + 1)).explode("alt", "allele")
