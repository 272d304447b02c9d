"""Hard calls as a .bed file holds them, four people to a byte, for work that needs no dosages."""

from collections.abc import Iterator
from functools import partial
from operator import call

import numpy as np
import polars as pl

from ..base.threads import ordered_map
from ..genome.sites import Sites, shares_site
from ..genome.tables import IS_USABLE, mask
from ..genome.variants import NO_ALLELE
from .cohort import Cohort
from .readers.base import VARIANT_SCHEMA
from .readers.plink.bed import BedReader

_BLOCK_BYTES, _FEWEST_ROWS, _MOST_ROWS = 2**23, 2**9, 2**14

col = pl.col


def are_missing(packed: np.ndarray, rows: np.ndarray, people: np.ndarray) -> np.ndarray:
    shifts = (2 * (people & 3)).astype(np.uint8)
    missing: np.ndarray = packed[np.ix_(rows, people >> 2)] >> shifts & 3 == 1
    return missing


class PackedCalls:
    """The calls of a cohort of .bed files."""

    def __init__(self, cohort: Cohort, readers: list[BedReader]) -> None:
        self._cohort, self._readers = cohort, readers

    @classmethod
    def of(cls, cohort: Cohort) -> "PackedCalls | None":
        readers = [source.reader for source in cohort.sources if isinstance(source.reader, BedReader)]
        return cls(cohort, readers) if len(readers) == len(cohort.sources) and not cohort.to_join else None

    def list_variants(self, sites: Sites) -> pl.DataFrame:
        """As the cohort's, with each row's `file` and `record`.

        `record` is null where the cohort's blocks may change the calls, or have something to say of them.
        """
        cohort, own = self._cohort, self._cohort.before_lifting(sites)
        listed = cohort.listed(
            (
                rows.select(*VARIANT_SCHEMA, "record", file=pl.lit(file, pl.UInt32))
                for file, reader in enumerate(self._readers)
                for rows in reader.table.chunks(own, reader.chromosome)
            ),
            {"record": pl.UInt32(), "file": pl.UInt32()},
        )
        as_stored = IS_USABLE & (col("alt") != NO_ALLELE)
        if cohort.reference:
            as_stored &= ~col("swapped")
        if cohort.male.any():
            as_stored &= col("chrom") != "X"
        as_stored = pl.lit(pl.Series(mask(listed, as_stored.fill_null(False)) & ~shares_site(listed)))
        return listed.with_columns(pl.when(as_stored).then("record"))

    def blocks(self, listed: pl.DataFrame) -> Iterator[tuple[pl.DataFrame, np.ndarray]]:
        """Runs of the rows `listed`, each with the calls of the cohort's people."""
        size = int(np.clip(4 * _BLOCK_BYTES // len(self._cohort.samples), _FEWEST_ROWS, _MOST_ROWS))
        tasks = (
            partial(self._read, rows)
            for part in listed.partition_by("file")
            for rows in part.iter_slices(size)
        )
        return ordered_map(call, tasks, self._cohort.threads)

    def _read(self, rows: pl.DataFrame) -> tuple[pl.DataFrame, np.ndarray]:
        file = rows["file"][0]
        reader, people = self._readers[file], self._cohort.sources[file].people
        if people is None:
            return rows, reader.read_packed(rows["record"].to_numpy())
        from .dosage_kernels import take_people

        step = max(1, 4 * _BLOCK_BYTES // len(reader.samples))
        parts = (reader.read_packed(part["record"].to_numpy()) for part in rows.iter_slices(step))
        return rows, np.concatenate([take_people(part, people) for part in parts])
