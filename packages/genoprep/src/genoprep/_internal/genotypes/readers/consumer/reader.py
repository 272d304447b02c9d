"""Several people's raw data as one table, whose alleles are the letters that anybody has."""

import logging
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from ....base.errors import InputError
from ....base.progress import progress
from ....genome.sites import Sites
from ....genome.variants import NO_ALLELE
from ..base import NOT_SEQUENCED, SAMPLE_SCHEMA, VARIANT_SCHEMA, Block, Reader, ReadOptions, Task, block_rows
from .files import BITS, HAPLOID, INDEL, person_of, read_raw_data

log = logging.getLogger(__name__)

_CHROMOSOMES = pl.Enum([*map(str, range(100)), "X", "Y", "MT"])
_LETTERS = HAPLOID - 1
_NAMES = {0: NO_ALLELE} | {bit: letter for letter, bit in BITS.items()}
_CHUNK = 2**16

col = pl.col


class ConsumerReader(Reader):
    """Unlike other readers it holds its files in memory, at a byte a genotype.

    REF and ALT are a site's two letters in alphabetical order, or D and I. With one letter there is no ALT.
    """

    is_raw = True

    def __init__(self, paths: Sequence[Path], options: ReadOptions) -> None:
        self.path, self.options = paths[0], options
        self.samples = pl.concat([SAMPLE_SCHEMA.to_frame(), _people(paths)], how="diagonal")
        self._builds: dict[str, Path] = {}
        sites, self._calls = self._read(paths)
        ref, alt = _alleles(self._calls)
        # No call shows what kind of site it is, so a chip's indel that failed has passed for a SNP.
        is_failed_indel = (col("ref_bit") == 0) & (col("key").shift(-1) == col("key") + 1)
        self._table = (
            sites.with_row_index("row")
            .with_columns(ref_bit=ref, alt_bit=alt)
            .filter(~is_failed_indel.fill_null(False))
            .with_columns(
                chrom=(col("key") // 2**33).replace_strict(dict(enumerate(_CHROMOSOMES.categories))),
                pos=col("key") % 2**33 // 2,
                ref=col("ref_bit").replace_strict(_NAMES),
                alt=col("alt_bit").replace_strict(_NAMES),
                multiallelic=False,
                typed=True,
                info=pl.lit(None, pl.Float64),
                **NOT_SEQUENCED,
            )
        )

    @property
    def n_records(self) -> int:
        return len(self._table)

    @property
    def build(self) -> str | None:
        return next(iter(self._builds), None)

    def chromosome(self, spelling: str) -> str:
        return spelling

    def spellings(self) -> list[str]:
        return self._table["chrom"].unique(maintain_order=True).to_list()

    def variants(self, sites: Sites | None = None) -> Iterator[pl.DataFrame]:
        return self._at(sites).select(VARIANT_SCHEMA.names()).iter_slices(_CHUNK)

    def tasks(self, sites: Sites | None = None, people: np.ndarray | None = None) -> Iterator[Task]:
        for rows in self._at(sites).iter_slices(block_rows(len(self.samples))):
            yield partial(self._block, rows, people)

    def _at(self, sites: Sites | None) -> pl.DataFrame:
        if sites is None:
            return self._table
        parts = self._table.partition_by("chrom", maintain_order=True)
        return pl.concat(part.filter(sites.wants(part)) for part in parts)

    def _block(self, rows: pl.DataFrame, people: np.ndarray | None) -> Block:
        calls = self._calls[rows["row"].to_numpy()]
        calls = calls if people is None else calls.take(people, axis=1)
        letters, ref, alt = calls & _LETTERS, *(rows[n].to_numpy()[:, None] for n in ("ref_bit", "alt_bit"))
        fits = [letters == 0, letters == ref, letters == alt, letters == ref | alt]
        dosages = np.select(fits, np.array([np.nan, 0, 2, 1], np.float32), np.float32("nan"))
        called = ~np.isnan(dosages)
        haploid = (called & (calls >= HAPLOID)).sum(axis=1) / called.sum(axis=1).clip(1)
        return Block.of_records(rows, dosages, haploid, [None] * len(rows))

    def _read(self, paths: Sequence[Path]) -> tuple[pl.DataFrame, np.ndarray]:
        """The `key` and `id` of every site in genome order, and the calls of sites × people."""
        sites, columns = pl.DataFrame(schema={"key": pl.Int64, "id": pl.String}), []
        with progress("Reading raw data", total=len(paths), unit="files") as bar:
            for path in paths:
                raw = read_raw_data(path)
                self._note_build(path, raw.build)
                own = _by_site(raw.calls, path)
                # New sites go to the end, so that the earlier people's calls stay in place.
                sites = sites.vstack(own.select("key", "id").join(sites, on="key", how="anti"))
                own = sites.join(own, on="key", how="left", maintain_order="left")
                sites = own.select("key", id=_better_id(col("id"), col("id_right")))
                columns.append(own["call"].fill_null(0).to_numpy())
                bar.update()
        order = sites["key"].arg_sort().to_numpy()
        calls = np.empty((len(sites), len(paths)), np.uint8, order="F")
        while columns:
            column = columns.pop()
            calls[:, len(columns)] = np.pad(column, (0, len(sites) - len(column)))[order]
        return sites[order], calls

    def _note_build(self, path: Path, build: str | None) -> None:
        if build and self.build not in (None, build) and not self.options.build:
            other = f"{self._builds[str(self.build)]} on {self.build}"
            raise InputError(path, f"is on {build} and {other}. Download the older one again.")
        if build:
            self._builds.setdefault(build, path)


def _people(paths: Sequence[Path]) -> pl.DataFrame:
    files: dict[str, Path] = {}
    for path in paths:
        if (other := files.setdefault(name := person_of(path), path)) != path:
            problem = f"and {other} would both be the person {name!r}, since raw data has its file's name."
            raise InputError(path, f"{problem} Rename one, or leave it out.")
    return pl.DataFrame({"IID": list(files)})


def _by_site(calls: pl.DataFrame, path: Path) -> pl.DataFrame:
    """A `key`, `id` and `call` for each position's SNP and indel. Probes that disagree give no call."""
    place = col("chrom").cast(_CHROMOSOMES).to_physical().cast(pl.Int64) * 2**32 + col("pos")
    calls = calls.select("call", key=2 * place + ((col("call") & INDEL) > 0), id=col("id").replace("", None))
    repeated = calls["key"].is_duplicated()
    called = col("call").filter(col("call") > 0)
    is_rsid = col("id").str.starts_with("rs")
    merged = calls.filter(repeated).group_by("key").agg(
        call=called.max(),
        disagree=(called & _LETTERS).n_unique() > 1,
        id=col("id").filter(is_rsid | ~is_rsid.any()).unique().sort().str.join(";"),
    )  # fmt: skip
    if len(merged):
        counts = f"{len(merged):,}", f"{merged['disagree'].sum():,}"
        log.info("%s: %s sites have several probes. They disagree at %s, which are missing.", path, *counts)
    merged = merged.select(call=pl.when(~col("disagree")).then("call"), key="key", id="id")
    return pl.concat([calls.filter(~repeated), merged])


def _better_id(first: pl.Expr, second: pl.Expr) -> pl.Expr:
    """An rsID comes before a company's own."""
    return pl.when(~first.str.starts_with("rs"), second.str.starts_with("rs")).then(second).otherwise(first)


def _alleles(calls: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The bits of each site's REF and ALT. Of three letters, those of most heterozygotes, then people."""
    seen = np.bitwise_or.reduce(calls, axis=1) & _LETTERS
    seen[(seen & INDEL) > 0] = INDEL
    bits = np.array([*BITS.values()], np.uint8)
    crowded = np.flatnonzero(np.bitwise_count(seen) > 2)
    letters = calls[crowded] & _LETTERS
    votes = np.where(np.bitwise_count(letters) > 1, calls.shape[1] + 1, 1)
    counts = np.stack([(votes * ((letters & bit) > 0)).sum(axis=1) for bit in bits], axis=1)
    seen[crowded] = bits[np.argsort(-counts, axis=1, kind="stable")[:, :2]].sum(axis=1)
    lowest = seen & -seen
    return lowest, seen ^ lowest
