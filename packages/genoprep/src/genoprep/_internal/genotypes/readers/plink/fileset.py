"""What .bed and .pgen have in common: a table of people, a table of variants and no stored ploidy."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from ....base.errors import InputError
from ....genome.builds import outside_par
from ....genome.sites import Sites
from ....genome.variants import NO_ALLELE
from ..base import VARIANT_SCHEMA, Block, Reader, ReadOptions, Task, block_rows
from ..companions import find_beside, read_samples
from .table import VariantTable


class Fileset(Reader):
    def __init__(
        self, path: Path, options: ReadOptions, *, variants: Sequence[str], people: Sequence[str]
    ) -> None:
        self.path, self.options = path, options
        self.people_path = self._companion(people)
        self.samples = read_samples(self.people_path)
        self.table = VariantTable(self._companion(variants))

    @abstractmethod
    def _dosages(self, rows: pl.DataFrame, people: np.ndarray) -> np.ndarray:
        """Of at least one of the `people`, for rows of `VariantTable.chunks`. Any thread may call it."""

    @property
    def n_records(self) -> int:
        return self.table.n_records

    @property
    def contigs(self) -> dict[str, int | None]:
        return {**dict.fromkeys(self.spellings()), **self.table.lengths}

    @cached_property
    def human(self) -> bool:
        if self.options.human is None and (self.table.n_autosomes or 0) > 22:
            return False
        return super().human

    def spellings(self) -> list[str]:
        return self.table.spellings

    def variants(self, sites: Sites | None = None) -> Iterator[pl.DataFrame]:
        for rows in self.table.chunks(sites, self.chromosome):
            yield rows.select(VARIANT_SCHEMA.names())

    def tasks(self, sites: Sites | None = None, people: np.ndarray | None = None) -> Iterator[Task]:
        people, male = self._chosen(people)
        for chunk in self.table.chunks(sites, self.chromosome):
            yield from self._tasks(chunk, people, male)

    def _chosen(self, people: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        """The people to read, and whether each is male."""
        people = np.arange(len(self.samples)) if people is None else people
        return people, self.options.with_sexes(self.samples)["sex"].eq_missing(1).to_numpy()[people]

    def _tasks(self, chunk: pl.DataFrame, people: np.ndarray, male: np.ndarray) -> Iterator[Task]:
        for rows in chunk.iter_slices(block_rows(len(people))):
            yield partial(self._block, self._dosages, rows, people, male)

    def _companion(self, endings: Sequence[str]) -> Path:
        found = find_beside(self.path, *endings)
        if found is None:
            name = self.path.stem + endings[0]
            raise InputError(self.path, f"has no {name} beside it. Keep a fileset's three files together.")
        return found

    def _block(
        self, read: Callable[..., Any], rows: pl.DataFrame, people: np.ndarray, male: np.ndarray
    ) -> Block:
        dosages = read(rows, people) if len(people) else np.empty((len(rows), 0), np.float32)
        problems: list[str | None] = [None] * len(rows)
        for row in np.flatnonzero((rows["alt"] == NO_ALLELE).to_numpy()).tolist():
            unnamed = 2 - dosages[row] if rows["only_alt"][row] else dosages[row]
            if (unnamed > 0).any():
                problems[row] = "unnamed_allele"
            dosages[row] = np.where(unnamed == 0, 0, np.nan)
        return Block.of_records(rows, dosages, self._haploid(rows, dosages, male), problems)

    def _haploid(self, rows: pl.DataFrame, dosages: np.ndarray, male: np.ndarray) -> np.ndarray:
        """PLINK stores haploid calls doubled, so only sex and place tell which they are."""
        chrom = rows["chrom"]
        shares = ((chrom == "Y") | (chrom == "MT")).to_numpy().astype(np.float64)
        on_x = ((chrom == "X") & ~rows["par"]).to_numpy()
        if not (on_x.any() and male.any()):
            return shares
        if self.human:
            on_x = on_x & outside_par(rows["pos"].to_numpy(), self.options.build or self.build)
        called = ~np.isnan(dosages[on_x])
        shares[on_x] = (called & male).sum(axis=1) / np.maximum(called.sum(axis=1), 1)
        return shares
