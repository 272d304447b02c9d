"""The `Reader` of VCF and BCF files."""

from collections.abc import Callable, Iterator
from functools import cached_property, partial
from itertools import compress, groupby, pairwise
from operator import itemgetter
from pathlib import Path

import numpy as np
import polars as pl

from ....base.errors import InputError
from ....genome.sites import Sites
from ..base import SAMPLE_SCHEMA, Block, Reader, ReadOptions, Task, total_records
from . import bcf
from .bgzf import Bgzf, is_bgzf
from .decoder import Batch, Decoder
from .header import read_header
from .index import Contig, Index, find_index, find_spans
from .minimac import SideFile, find_side_file
from .table import Row, has_lengths, is_reference_call, variant_rows, variant_table
from .text import PROBED_RECORDS, TextFile

_FEW_PEOPLE = 20  # whose index windows are small enough to read whole


class VcfReader(Reader):
    """A VCF (plain, gzip or bgzip) or a BCF, with or without an index."""

    def __init__(self, path: Path, options: ReadOptions | None = None) -> None:
        self.path, self.options = path, options or ReadOptions()
        try:
            with path.open("rb") as handle:
                self._bgzf = Bgzf(path) if is_bgzf(handle.read(16)) else None
        except OSError as error:
            raise InputError(path, f"cannot be read: {error.strerror}.") from error
        self._header = header = read_header(path, self._bgzf)
        self.samples = pl.DataFrame({"FID": None, "IID": header.samples, "sex": None}, schema=SAMPLE_SCHEMA)
        self.knows_reference = not header.provisional_ref
        self._text = TextFile(path, header, self._bgzf)
        self._decoder = Decoder(path, header, self.options, self.build, self._scan)
        self._latest: tuple[list[str], Sites | None, list[Row]] = [], None, []  # a small file is one batch

    @property
    def n_records(self) -> int | None:
        return total_records([contig.n_records for contig in self._index.contigs]) if self._index else None

    @property
    def contigs(self) -> dict[str, int | None]:
        lengths = {name: fields.get("length", "") for name, fields in self._header.declared["contig"].items()}
        return {name: int(text) if text.isdecimal() else None for name, text in lengths.items()}

    @cached_property
    def sorted_chromosomes(self) -> list[str] | None:
        names = [self.chromosome(spelling) for spelling in self.spellings()]
        if len(set(names)) < len(names):
            return super().sorted_chromosomes
        return names if self._index or self._scanned_order[1] else None

    def spellings(self) -> list[str]:
        return (
            [contig.spelling for contig in self._index.contigs]
            if self._index
            else list(self._scanned_order[0])
        )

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
    def _scanned_order(self) -> tuple[list[str], bool]:
        """The spellings of the chromosomes, and whether the records are sorted."""
        heads = (head for load in self._batches(None, genotypes=False) for head in load().heads)
        cells = (head.split("\t", 2) for head in heads)
        spellings, ascending = [], True
        for spelling, run in groupby(cells, itemgetter(0)):
            spellings.append(spelling)
            positions = (int(own[1]) for own in run if own[1:] and own[1].removeprefix("-").isdecimal())
            ascending = ascending and all(a <= b for a, b in pairwise(positions))
        return list(dict.fromkeys(spellings)), ascending and len(set(spellings)) == len(spellings)

    @cached_property
    def states_reference(self) -> bool:
        """As the first records show."""
        if not self.knows_reference:
            return False
        if self._header.binary:
            batches = bcf.batches(self.path, self._header, None, None, genotypes=False)
            heads = bcf.Records(next(batches, [])[:PROBED_RECORDS], genotypes=False).heads
        else:
            heads = self._text.first_heads
        return any(map(is_reference_call, heads))

    @cached_property
    def _side_file(self) -> SideFile | None:
        return find_side_file(self.path)

    def _batches(self, sites: Sites | None, *, genotypes: bool = True) -> Iterator[Callable[[], Batch]]:
        """Loaders of the records at `sites`, and of others that lie among them."""
        chosen: list[tuple[Contig, np.ndarray, np.ndarray]] | None = None
        # Most indexes do not know how far a block reaches that gives only LEN.
        has_blocks = "LEN" in self._header.declared["FORMAT"]
        if sites is not None and not has_blocks and self._index:
            named = ((contig, self.chromosome(contig.spelling)) for contig in self._index.contigs)
            chosen = [(contig, *sites.intervals[name]) for contig, name in named if name in sites.intervals]
        if self._header.binary:
            regions = None if chosen is None else [(c.spelling, starts, ends) for c, starts, ends in chosen]
            genotypes = (genotypes or has_blocks) and len(self.samples) > 0
            index = None if chosen is None else self._index
            for records in bcf.batches(self.path, self._header, index, regions, genotypes=genotypes):
                yield partial(bcf.Records, records, genotypes=genotypes)
        elif chosen is None:
            yield from self._text.batches()
        else:
            assert self._bgzf
            assert sites is not None
            thorough = sites.thorough or len(self.samples) <= _FEW_PEOPLE or self.states_reference
            for contig, starts, ends in chosen:
                for begin, end in find_spans(self._bgzf, contig, starts, ends, thorough=thorough):
                    yield from self._text.batches_in(begin, end)

    def _rows(self, batch: Batch, sites: Sites | None) -> list[Row]:
        complete, (heads, latest_sites, rows) = self.states_reference, self._latest
        if sites is not latest_sites or batch.heads != heads:
            rows = list(variant_rows(self.path, self._header, batch.heads, sites, self.chromosome, complete))
            self._latest = batch.heads, sites, rows
        if not (len(self.samples) and any(map(has_lengths, {row.format for row in rows}))):
            return rows
        rows = list(self._decoder.with_blocks(batch, rows))
        return rows if sites is None else list(compress(rows, sites.wants(variant_table(rows))))

    def _table(self, rows: list[Row]) -> pl.DataFrame:
        table = variant_table(rows)
        if any(row.info is None and not row.typed for row in rows) and self._side_file:
            return self._side_file.complete(table)
        return table

    def _block(self, load: Callable[[], Batch], sites: Sites | None, people: np.ndarray | None) -> Block:
        batch = load()
        rows = self._rows(batch, sites)
        decoded = self._decoder.decode(batch, rows, people)
        return Block.of_records(self._table(rows), *decoded)

    def _scan(self, sites: Sites) -> Iterator[tuple[Batch, Row]]:
        for load in self._batches(sites):
            batch = load()
            yield from ((batch, row) for row in self._rows(batch, sites))
