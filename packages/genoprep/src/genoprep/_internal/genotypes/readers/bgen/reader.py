"""A BGEN file as a `Reader`."""

import logging
import os
from collections.abc import Iterator
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import polars as pl

from ....base.errors import InputError
from ....base.threads import ahead
from ....genome.sites import Sites
from ....genome.variants import NO_ALLELE
from ..base import NOT_SEQUENCED, Block, Reader, ReadOptions, Task, block_rows
from . import plain
from .header import Header, damaged, read_header, read_people
from .index import Index
from .scores import Scores, find_scores

log = logging.getLogger(__name__)

MAX_RECORD_DOSAGES = 2**28
# Below this many genotypes the plain decoder is done before the kernels have loaded.
SMALL_GENOTYPES = 2**20
_RECORD_COST = 1000  # what a record costs the plain decoder, in genotypes
_ROUNDING = 0.01
_SHORT_BYTES = 2**15  # that the kernel scans while Python reads one record
_SCANNED_BYTES = 2**11  # a record's fixed cost in a scan
_MANY_RECORDS, _MANY_SITES = 2**18, 2**14  # enough to repay loading a kernel


class BgenReader(Reader):
    """REF is a record's first allele; each further allele is a row."""

    def __init__(self, path: Path, options: ReadOptions) -> None:
        self.path, self.options = path, options
        self._header = read_header(path)
        self.samples = read_people(self._header, options.sample_file)
        self._index = Index.find(self._header)
        self._scores_path = find_scores(path)
        if self._scores_path:
            log.info("%s: INFO is taken from %s.", path, self._scores_path.name)

    @property
    def n_records(self) -> int:
        return self._header.n_records

    def spellings(self) -> list[str]:
        return self._spellings

    def variants(self, sites: Sites | None = None) -> Iterator[pl.DataFrame]:
        return (variants.drop("only_alt") for _, variants in self._chunks(sites, genotypes=False))

    def tasks(self, sites: Sites | None = None, people: np.ndarray | None = None) -> Iterator[Task]:
        people = np.arange(len(self.samples)) if people is None else np.array(people, np.int64)
        size = block_rows(max(len(people), len(self.samples) // 8))  # a task holds everyone's stored bytes
        n_records = self.n_records if sites is None else 0
        for records, variants in self._chunks(sites, genotypes=True):
            n_records += 0 if sites is None else len(records)
            compiled = self._worth_compiling(n_records)
            rows = np.r_[0, np.cumsum(np.maximum(records["n_alleles"].to_numpy() - 1, 1))]
            spans = records.select("data", "end", pl.Series(rows[:-1]), "n_alleles").to_numpy(order="c")
            firsts = np.flatnonzero(np.diff(rows[:-1] // size, prepend=-1)).tolist()
            for first, stop in zip(firsts, [*firsts[1:], len(spans)], strict=True):
                part = variants.slice(rows[first], rows[stop] - rows[first])
                yield partial(self._block, spans[first:stop] - (0, 0, rows[first], 0), part, people, compiled)

    @property
    def has_kernels(self) -> bool:
        return self._header.layout == 2

    def located(self, sites: Sites | None) -> Iterator[pl.DataFrame]:
        """`variants`, with the bytes from `record` to `stop` of those that `read_usual` may take."""
        for records, variants in self._chunks(sites, genotypes=True):
            n_alleles = records["n_alleles"].to_numpy()
            places = records.select(record=pl.when(pl.col("n_alleles") == 2).then("data"), stop="end")
            yield variants.hstack(places[np.repeat(np.arange(len(records)), np.maximum(n_alleles - 1, 1))])

    def read_usual(
        self, starts: np.ndarray, stops: np.ndarray, people: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Which of these records the kernels took, and a row of dosages for each record."""
        from . import fast

        dosages = np.empty((len(starts), len(people)), np.float32)
        spans = np.column_stack([starts, stops, np.arange(len(starts))])
        with self.path.open("rb", buffering=0) as handle:
            return fast.decode(self._header, handle, spans, people, dosages) >= 0, dosages

    def _worth_compiling(self, n_records: int) -> bool:
        work = n_records * (len(self.samples) + _RECORD_COST)
        return self.has_kernels and work >= SMALL_GENOTYPES

    def _is_dense(self, sites: Sites) -> bool:
        """Whether scanning the whole file takes less than looking up each of `sites` in an index."""
        header, n_sites = self._header, len(sites)
        scan = header.size + _SCANNED_BYTES * header.n_records
        return _is_scannable(header) and n_sites >= _MANY_SITES and scan < n_sites * _SHORT_BYTES

    @cached_property
    def _spellings(self) -> list[str]:
        if self._index:
            return self._index.spellings()
        chunks = (records["chrom"].unique(maintain_order=True) for records in _scan(self._header))
        return list(dict.fromkeys(spelling for chunk in chunks for spelling in chunk))

    def _chunks(self, sites: Sites | None, *, genotypes: bool) -> Iterator[tuple[pl.DataFrame, pl.DataFrame]]:
        """The records at `sites`, and their variants."""
        # The index spares a seek per record, unless every record is to be read anyway.
        is_dense = sites is not None and self._is_dense(sites)
        index = None if is_dense or (genotypes and sites is None) else self._index
        scores = self._scores_path and Scores(self._scores_path, sites)
        names = {spelling: self.chromosome(spelling) for spelling in self.spellings()} if index else {}
        compiled = is_dense or (genotypes and sites is None and self._worth_compiling(self.n_records))
        found = index.records(sites, names) if index else _scan(self._header, compiled=compiled)
        for records in ahead(found) if is_dense else found:
            if sites is not None:
                records = records.filter(sites.wants(self._named(records.select("chrom", "pos", "ref"))))
            if records.is_empty():
                continue
            if index:
                # It knows two alleles and the rsID of a record, and not where the genotypes start.
                partly = (records["n_alleles"] != 2) | records["id"].is_in(["", "."]) | genotypes
                if partly.any():
                    completed = index.complete(records.filter(partly))
                    records = pl.concat([records.filter(~partly), completed]).sort("start")
            variants = _row_per_alt(self._named(records))
            yield records, scores.attach(variants) if scores else variants

    def _named(self, records: pl.DataFrame) -> pl.DataFrame:
        names = {spelling: self.chromosome(spelling) for spelling in records["chrom"].unique()}
        return records.with_columns(pl.col("chrom").replace_strict(names, return_dtype=pl.String))

    def _block(self, spans: np.ndarray, variants: pl.DataFrame, people: np.ndarray, compiled: bool) -> Block:
        """`spans` has a row per record: where its genotypes start and end, its first row and its alleles."""
        n_alleles = spans[:, 3]
        if (n_alleles.max() - 1) * len(self.samples) > MAX_RECORD_DOSAGES:
            problem = f"has a record of {n_alleles.max():,} alleles, which is above the limit of"
            raise InputError(self.path, f"{problem} {MAX_RECORD_DOSAGES:,} dosages. Split or remove it.")
        dosages = np.empty((len(variants), len(people)), np.float32)
        haploid = np.full(len(variants), -1.0)
        problems: list[str | None] = [None] * len(variants)
        with self.path.open("rb", buffering=0) as handle:
            if compiled and (n_alleles == 2).any():
                from . import fast

                haploid = fast.decode(self._header, handle, spans[n_alleles == 2, :3], people, dosages)
            for start, end, row, alleles in spans[haploid[spans[:, 2]] < 0].tolist():
                stored = os.pread(handle.fileno(), end - start, start)
                try:
                    calls = plain.decode(self._header, stored, alleles, people)
                except plain.RecordError as error:
                    name = ":".join(map(str, variants["chrom", "pos", "ref", "alt"].row(row)))
                    raise damaged(self.path, str(error), place=f"record {name}") from error
                rows = slice(row, row + len(calls.dosages))
                dosages[rows], haploid[rows] = calls.dosages, calls.haploid
                problems[rows] = [calls.problem] * len(calls.dosages)
        for row in np.flatnonzero(variants["only_alt"].to_numpy()).tolist():
            if (dosages[row] < 2 - _ROUNDING).any():
                problems[row] = "unnamed_allele"
            dosages[row] = np.where(dosages[row] < 2 - _ROUNDING, np.nan, 0 * dosages[row])
        return Block.of_records(variants, dosages, haploid, problems)


def _is_scannable(header: Header) -> bool:
    """The kernel reads through the genotypes, which pays only for short records."""
    return header.layout == 2 and header.size < header.n_records * _SHORT_BYTES


def _scan(header: Header, *, compiled: bool = False) -> Iterator[pl.DataFrame]:
    """Every record, found by skipping from one to the next."""
    start, left = header.records_start, header.n_records
    compiled = (compiled or left > _MANY_RECORDS) and _is_scannable(header)
    with header.path.open("rb", buffering=0) as handle:
        while left:
            records, most = plain.RECORD_SCHEMA.to_frame(), min(left, plain.CHUNK_RECORDS)
            if compiled:
                from .fast import scan_records

                records = scan_records(header, handle, start, most)
            if records.is_empty():
                rows = []
                for _ in range(most):
                    rows.append(plain.read_record(header, handle, start))
                    start = rows[-1][-1]
                records = pl.DataFrame(rows, plain.RECORD_SCHEMA, orient="row")
            start, left = records["end"][-1], left - len(records)
            yield records
    if extra := header.size - start:
        cause = f"{extra:,} bytes follow the {header.n_records:,} variants that its header counts"
        raise damaged(header.path, cause)


def _row_per_alt(records: pl.DataFrame) -> pl.DataFrame:
    if (records["n_alleles"] > 2).any():
        records = records.with_columns(pl.col("alt").str.split(plain.ALT_SEPARATOR)).explode("alt")
    # PLINK leaves the unseen allele of a homozygous site unnamed, and may put it first.
    ref, alt = (pl.col(name).str.to_uppercase().replace(["", "0"], NO_ALLELE) for name in ("ref", "alt"))
    only_alt = (ref == NO_ALLELE) & (alt != NO_ALLELE) & (pl.col("n_alleles") == 2)
    return records.select(
        "chrom",
        "pos",
        pl.when(~pl.col("id").is_in(["", "."])).then("id"),
        ref=pl.when(only_alt).then(alt).otherwise(ref),
        alt=pl.when(only_alt).then(ref).otherwise(alt),
        multiallelic=pl.col("n_alleles") > 2,
        typed=pl.lit(False),
        info=pl.lit(None, pl.Float64),
        **NOT_SEQUENCED,
        only_alt=only_alt,
    )
