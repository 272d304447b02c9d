"""Each file of a cohort, with the columns of its people, as a stream of blocks."""

from collections.abc import Iterator
from functools import cached_property, partial
from operator import call

import numpy as np
import polars as pl

from ..base.threads import ordered_map
from ..genome.sites import Sites
from .dosages import pack
from .readers.base import BLOCK_SCHEMA, Block, Reader, Task
from .split_records import DELETED, rejoin_split


class Source:
    """A file whose people are `own`, in a cohort of the people `samples`."""

    def __init__(self, reader: Reader, own: pl.DataFrame, samples: pl.DataFrame) -> None:
        self.reader, self.n_people = reader, len(samples)
        self.context = [Source(other, other.samples, samples) for other in reader.context]
        self._subset = None  # the file's people to read, unless it is all
        self.columns = everyone = np.arange(len(samples))  # the cohort's column for each person read
        if not own["IID"].equals(samples["IID"]):
            both = own.with_row_index().join(
                samples.with_row_index("column"), on="IID", maintain_order="left"
            )
            subset, self.columns = (both[name].to_numpy().astype(np.int64) for name in ("index", "column"))
            self._subset = subset if len(subset) < len(own) else None
        self.is_aligned = np.array_equal(self.columns, everyone)

    @cached_property
    def people(self) -> np.ndarray | None:
        """The file's column for each person of the cohort, or -1. None if the two have the same people."""
        if self.is_aligned and self._subset is None:
            return None
        people = np.full(self.n_people, -1)
        people[self.columns] = np.arange(len(self.columns)) if self._subset is None else self._subset
        return people

    @cached_property
    def chromosomes(self) -> list[str]:
        return list(dict.fromkeys(map(self.reader.chromosome, self.reader.spellings())))

    def blocks(self, sites: Sites | None, threads: int = 1) -> Iterator[Block]:
        """The records at `sites` as the file has them, for its own people."""
        for block in rejoin_split(ordered_map(call, self.reader.tasks(sites, self._subset), threads)):
            yield Block(block.variants.select(BLOCK_SCHEMA.names()), block.dosages)

    def listing(self, sites: Sites | None) -> Iterator[Block]:
        """The same for nobody, which decodes no genotypes."""
        for chunk in self.reader.variants(sites):
            variants = chunk.with_columns(haploid=0.0, problem=pl.lit(None, pl.String))
            yield Block(variants, np.empty((len(chunk), 0), np.float32))

    def tasks(self, sites: Sites | None, *, packed: bool, calls: bool = False) -> Iterator[Task]:
        """Tasks whose blocks have a column for everyone in the cohort, and come with their bytes and sums."""
        tasks = self.reader.call_tasks if calls and self.is_aligned else self.reader.tasks
        return (partial(self._decode, task, packed) for task in tasks(sites, self._subset))

    def _decode(self, task: Task, packed: bool) -> Block:
        block = task()
        dosages = self._aligned(block.dosages)
        as_bytes, sums = pack(dosages)
        if_split = block.if_split and {
            row: self._aligned(own[None])[0] for row, own in block.if_split.items()
        }
        # Floats that wait in the queue cost time, so they go at once unless `rejoin_split` may change them.
        incomplete = if_split is not None and (if_split or (sums[:, 0] < len(self.columns)).any())
        if packed and not incomplete and not (block.variants["alt"] == DELETED).any():
            dosages, if_split = as_bytes, None
        return Block(block.variants, dosages, if_split, (as_bytes, sums))

    def _aligned(self, dosages: np.ndarray) -> np.ndarray:
        if self.is_aligned:
            return dosages
        aligned = np.full((len(dosages), self.n_people), np.nan, np.float32)
        aligned[:, self.columns] = dosages
        return aligned
