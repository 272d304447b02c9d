"""Lone records fetched straight from the places that a listing gives, with no table for each block."""

from collections.abc import Callable, Iterator
from functools import partial
from operator import call

import numpy as np
import polars as pl

from ..base.threads import ordered_map
from ..compute.calls import Calls
from ..genome.sites import Sites
from .cohort import Cohort
from .lone import is_lone
from .readers.base import VARIANT_SCHEMA
from .readers.bgen.reader import BgenReader
from .readers.plink.bed import BedReader

_BLOCK_BYTES, _FEWEST_CALL_ROWS, _MOST_ROWS = 2**23, 2**9, 2**14
_PLACE = {"record": pl.Int64(), "stop": pl.Int64(), "file": pl.Int64()}

Fetched = tuple[pl.DataFrame, np.ndarray]


class DirectReading:
    """For a cohort of .bed and BGEN files. A .bed file's calls stay four people to a byte."""

    def __init__(self, cohort: Cohort, readers: list[BedReader | BgenReader]) -> None:
        self._cohort, self._readers = cohort, readers

    @classmethod
    def of(cls, cohort: Cohort) -> "DirectReading | None":
        readers = [
            source.reader
            for source in cohort.sources
            if isinstance(source.reader, BedReader)
            or (isinstance(source.reader, BgenReader) and source.is_aligned and source.reader.has_kernels)
        ]
        return cls(cohort, readers) if len(readers) == len(cohort.sources) and not cohort.to_join else None

    def list_variants(self, sites: Sites) -> pl.DataFrame:
        """As the cohort's, with each row's `file` and, if it can be fetched, its `record` and `stop`."""
        listed = self._cohort.listed(self._chunks(self._cohort.before_lifting(sites)), _PLACE)
        return listed.with_columns(pl.when(pl.Series(is_lone(listed, self._cohort))).then("record"))

    def blocks(self, listed: pl.DataFrame) -> Iterator[Fetched]:
        """Runs of the rows `listed`, each with the cohort's genotypes. Unusual records are left out."""
        return ordered_map(call, self._tasks(listed), self._cohort.threads)

    def _chunks(self, sites: Sites | None) -> Iterator[pl.DataFrame]:
        for file, reader in enumerate(self._readers):
            if isinstance(reader, BgenReader):
                chunks = reader.located(sites)
            else:
                chunks = (
                    rows.with_columns(stop=None) for rows in reader.table.chunks(sites, reader.chromosome)
                )
            for rows in chunks:
                yield rows.select(*VARIANT_SCHEMA, "record", "stop", file=file).cast(pl.Schema(_PLACE))

    def _tasks(self, listed: pl.DataFrame) -> Iterator[Callable[[], Fetched]]:
        n_people = len(self._cohort.samples)
        for part in listed.partition_by("file"):
            reader, people = self._readers[file := part["file"][0]], self._cohort.sources[file].people
            if isinstance(reader, BgenReader):  # a task also holds everyone's stored bytes
                size = max(_BLOCK_BYTES // 2 // max(n_people, len(reader.samples) // 8), 1)
                read = partial(_read_dosages, reader, np.arange(n_people) if people is None else people)
            else:
                size = max(4 * _BLOCK_BYTES // n_people, _FEWEST_CALL_ROWS)
                read = partial(_read_calls, reader, people)
            yield from (partial(read, rows) for rows in part.iter_slices(min(size, _MOST_ROWS)))


def _read_dosages(reader: BgenReader, people: np.ndarray, rows: pl.DataFrame) -> Fetched:
    done, dosages = reader.read_usual(rows["record"].to_numpy(), rows["stop"].to_numpy(), people)
    return (rows, dosages) if done.all() else (rows.filter(done), dosages[done])


def _read_calls(reader: BedReader, people: np.ndarray | None, rows: pl.DataFrame) -> Fetched:
    if people is None:
        return rows, reader.read_packed(rows["record"].to_numpy())
    step = max(1, 4 * _BLOCK_BYTES // len(reader.samples))
    parts = (reader.read_people(part["record"].to_numpy(), people.clip(0)) for part in rows.iter_slices(step))
    words, absent = np.concatenate([part.words for part in parts]), Calls.pack(people[None] < 0).words
    return rows, (words & ~(absent << 1) | absent).view(np.uint8)  # in a .bed file, 1 is no call
