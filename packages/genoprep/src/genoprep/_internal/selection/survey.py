"""One pass over a whole cohort, which leaves on disk every record's QC and the calls of a few people."""

from collections import Counter
from collections.abc import Collection, Iterator
from pathlib import Path

import numpy as np
import polars as pl

from ..base.stored import map_array
from ..compute.arrays import write_rows
from ..genome.outcomes import count_outcomes
from ..genome.variants import IDENTITY
from ..genotypes.cohort import Cohort
from ..genotypes.quality import mark_shared_sites
from ..genotypes.readers.base import in_chunks
from .filters import Criteria, VariantFilter
from .thinning import call_words, sample_calls

_PART_RECORDS = 2**18  # small chromosomes are worked on together, up to so many records
_FOR_MATCHING = ["variant", *IDENTITY, "id", "af", "missing", "info", "problem", "multiallelic", "typed"]
_FOR_MATCHING += ["complete", "^(anchored|swapped)$"]

col = pl.col


class Survey:
    """Its tables have the columns that matching needs, `record`, which counts the rows, and QC's `status`.

    The column `calls` counts those that pass. With `for_ld`, it is their row in the array `calls`.
    """

    def __init__(self, cohort: Cohort, folder: Path, criteria: Criteria, *, for_ld: bool) -> None:
        self.cohort, self.n_passing = cohort, 0
        self.filter = VariantFilter(cohort, criteria)
        self._files: dict[Path, set[str]] = {}
        self._sizes: Counter[str] = Counter()
        self.info_sources: Counter[str] = Counter()
        folder.mkdir()
        sampled: list[np.ndarray] = []  # of the blocks in the coming chunk

        def tables() -> Iterator[pl.DataFrame]:
            for block in cohort.blocks(packed=True, calls=True):
                if for_ld:
                    sampled.append(sample_calls(block.dosages))
                yield block.variants

        with write_rows(folder / "calls.npy", call_words(len(cohort.samples)), np.uint64) as calls:
            for table in in_chunks(tables()):
                status = self.filter.status(table)
                self._shelve(table, status, folder / f"{len(self._files)}.arrow")
                if for_ld:
                    calls.append(np.concatenate(sampled)[status.is_null().to_numpy()])
                    sampled.clear()
        self.calls = map_array(folder / "calls.npy", np.uint64)

    def tables(self) -> Iterator[pl.DataFrame]:
        """All records, in file order."""
        return map(_read, self._files)

    def parts(self) -> Iterator[list[str]]:
        """The chromosomes, in groups whose records fit in memory."""
        part: list[str] = []
        size = 0
        for chrom, count in self._sizes.items():
            if part and size + count > _PART_RECORDS:
                yield part
                part, size = [], 0
            part.append(chrom)
            size += count
        yield part

    def on(self, chromosomes: Collection[str]) -> pl.DataFrame:
        """The records of some chromosomes. Duplicates are marked even if they lay far apart."""
        files = [file for file, held in self._files.items() if not held.isdisjoint(chromosomes)]
        tables = (_read(file) for file in files or list(self._files)[:1])
        records = pl.concat(table.filter(col("chrom").is_in(list(chromosomes))) for table in tables)
        records = mark_shared_sites(records.rechunk(), lambda _: np.empty(0))
        return records.with_columns(status=pl.coalesce("problem", "status"))

    def where(self, wanted: pl.Expr) -> pl.DataFrame:
        return pl.concat((table.filter(wanted) for table in self.tables()), rechunk=True)

    def take(self, records: pl.Series) -> pl.DataFrame:
        """The rows with these numbers, in that order."""
        chosen = np.zeros(self._sizes.total(), bool)
        chosen[records.to_numpy()] = True
        found = pl.concat(table.filter(chosen[table["record"].to_numpy()]) for table in self.tables())
        return found[np.searchsorted(found["record"].to_numpy(), records.to_numpy())]

    def _shelve(self, variants: pl.DataFrame, status: pl.Series, file: Path) -> None:
        passes = status.is_null()
        table = variants.select(
            *_FOR_MATCHING, status=status, calls=pl.when(passes).then(passes.cum_sum() - 1 + self.n_passing)
        )
        table.with_row_index("record", self._sizes.total()).write_ipc(file, compression="lz4")
        sizes = dict(table.group_by("chrom", maintain_order=True).len().iter_rows())
        self._files[file] = set(sizes)
        self._sizes.update(sizes)
        self.n_passing += table["status"].null_count()
        self.info_sources += count_outcomes(variants["info_source"])


def _read(file: Path) -> pl.DataFrame:
    with file.open("rb") as handle:  # a path would be taken for a pattern
        return pl.read_ipc(handle.read())
