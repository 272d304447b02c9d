"""The `Reader` of VCF and BCF files."""

from collections.abc import Callable, Iterator
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import polars as pl

from ...common.errors import InputError
from ...genome import build_from_lengths
from ...sites import Sites
from ...variants import chromosome_name
from ..base import SAMPLE_SCHEMA, Block, Reader, ReadOptions, Task
from . import bcf
from .bgzf import Bgzf, is_bgzf
from .decoder import Batch, Decoder
from .header import read_header
from .index import Contig, Index, find_index
from .minimac import SideFile, find_side_file
from .spans import spans
from .table import Row, variant_rows, variant_table
from .text import TextFile


class VcfReader(Reader):
    """A VCF (plain, gzip or bgzip) or a BCF, with or without an index."""

    def __init__(self, path: Path, options: ReadOptions | None = None) -> None:
        self.path, self.options = path, options or ReadOptions()
        try:
            with path.open("rb") as handle:
                self._bgzf = Bgzf(path) if is_bgzf(handle.read(16)) else None
        except OSError as error:
            raise InputError(path, f"cannot be read: {error.strerror}.") from error
        self._header = header = read_header(path)
        self.samples = pl.DataFrame({"FID": None, "IID": header.samples, "sex": None}, schema=SAMPLE_SCHEMA)
        self._text = TextFile(path, header, self._bgzf)
        self._decoder = Decoder(path, header, self.options, self.build, self._scan)

    @property
    def n_records(self) -> int | None:
        counts = [contig.n_records for contig in self._index.contigs] if self._index else [None]
        return None if None in counts else sum(filter(None, counts))

    @property
    def build(self) -> str | None:
        contigs = self._header.declared["contig"].items()
        lengths = {chromosome_name(name): fields.get("length", "") for name, fields in contigs}
        return build_from_lengths({name: int(text) for name, text in lengths.items() if text.isdecimal()})

    def spellings(self) -> list[str]:
        return list(self._spellings)

    def variants(self, sites: Sites | None = None) -> Iterator[pl.DataFrame]:
        for load in self._batches(sites, genotypes=False):
            if rows := self._rows(load(), sites):
                yield self._table(rows)

    def tasks(self, sites: Sites | None = None, people: np.ndarray | None = None) -> Iterator[Task]:
        self._decoder.expect(sites)
        for load in self._batches(sites):
            yield partial(self._block, load, sites, people)

    @cached_property
    def _index(self) -> Index | None:
        return find_index(self._bgzf, self._header) if self._bgzf else None

    @cached_property
    def _spellings(self) -> list[str]:
        if self._index:
            return [contig.spelling for contig in self._index.contigs]
        heads = (head for load in self._batches(None, genotypes=False) for head in load().heads)
        return list(dict.fromkeys(head.partition("\t")[0] for head in heads))

    @cached_property
    def _side_file(self) -> SideFile | None:
        return find_side_file(self.path)

    def _batches(self, sites: Sites | None, *, genotypes: bool = True) -> Iterator[Callable[[], Batch]]:
        """Loaders of the records at `sites`, and of others that lie among them."""
        chosen: list[tuple[Contig, np.ndarray, np.ndarray]] | None = None
        if sites is not None and self._index:
            named = ((contig, self.chromosome(contig.spelling)) for contig in self._index.contigs)
            chosen = [
                (contig, *sites.intervals[chrom]) for contig, chrom in named if chrom in sites.intervals
            ]
        if self._header.binary:
            regions = None if chosen is None else [(c.spelling, starts, ends) for c, starts, ends in chosen]
            index = None if chosen is None else self._index
            for records in bcf.batches(self.path, self._header, index, regions, genotypes=genotypes):
                yield partial(bcf.Records, records)
        elif chosen is None:
            yield from self._text.batches()
        else:
            assert self._bgzf
            for contig, starts, ends in chosen:
                for begin, end in spans(self._bgzf, contig, starts, ends):
                    yield from self._text.batches_in(begin, end)

    def _rows(self, batch: Batch, sites: Sites | None) -> list[Row]:
        return list(variant_rows(self.path, self._header, batch.heads, sites, self.chromosome))

    def _table(self, rows: list[Row]) -> pl.DataFrame:
        table = variant_table(rows)
        if any(row.info is None and not row.typed for row in rows) and self._side_file:
            return self._side_file.complete(table)
        return table

    def _block(self, load: Callable[[], Batch], sites: Sites | None, people: np.ndarray | None) -> Block:
        batch = load()
        rows = self._rows(batch, sites)
        dosages, haploid, problems = self._decoder.decode(batch, rows, people)
        extra = [pl.Series("haploid", haploid), pl.Series("problem", problems, pl.String)]
        return Block(self._table(rows).hstack(extra), dosages)

    def _scan(self, sites: Sites) -> Iterator[tuple[Batch, Row]]:
        for load in self._batches(sites):
            batch = load()
            yield from ((batch, row) for row in self._rows(batch, sites))
