"""genoprep's own folders, a store or a patch set, read as genotypes."""

from collections.abc import Iterator
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import polars as pl

from ...base.errors import InputError
from ...base.outputs.manifest import read_manifest
from ...base.stored import map_array, unpack
from ...base.tables.formulas import unguarded
from ...base.tables.text import read_tsv
from ...genome.sites import Sites
from ...genome.variants import parse_variant
from .base import SAMPLE_SCHEMA, VARIANT_SCHEMA, Block, Reader, ReadOptions, Task, block_rows


def context_prefix(number: int) -> str:
    """What the names of the files of a store's context start with."""
    return f"context{number}."


class StoreReader(Reader):
    """The variants of a folder or, given a `context` number, those records of one of a store's sources."""

    def __init__(self, path: Path, options: ReadOptions, context: int = 0) -> None:
        self.path, self.options = path, options
        self._prefix = context_prefix(context) if context else ""
        self._manifest = read_manifest(path, "store", "patches")
        self._is_store = self._manifest["format"] == "store"
        if context:
            self._manifest = self._manifest["context"][context - 1]
        inputs = self._manifest.get("inputs") or {}
        self.lifted = bool(self._manifest.get("lifted") or (inputs.get("genotypes") or {}).get("chain"))
        self.is_excerpt = not self._is_store or inputs.get("variants") is not None
        self.max_p = (self._manifest.get("parameters") or {}).get("p")
        self.has_gaps = bool(self._manifest.get("joined"))
        self.knows_reference = bool(self._manifest.get("knows_reference"))
        self.is_raw = bool(self._manifest.get("raw"))
        samples = read_tsv(self._file("samples.tsv"), {"IID": pl.String}, {"sex": pl.Int8})
        self.samples = pl.concat([SAMPLE_SCHEMA.to_frame(), samples], how="diagonal")
        dosages = map_array(self._file("dosages.npy"))
        self._dosages = dosages if self._is_store else dosages.T
        if self._dosages.shape[1] != len(samples):
            raise self._mismatch("samples.tsv", len(samples), self._dosages.shape[1])

    @property
    def n_records(self) -> int:
        return len(self._dosages)

    @property
    def build(self) -> str | None:
        return self._manifest.get("build")

    @cached_property
    def states_reference(self) -> bool:
        return bool(self._manifest.get("states_reference"))

    @cached_property
    def context(self) -> list[Reader]:
        numbers = range(1, len(self._manifest.get("context", [])) + 1)
        return [StoreReader(self.path, self.options, number) for number in numbers]

    def chromosome(self, spelling: str) -> str:
        return spelling

    def spellings(self) -> list[str]:
        # A store cut to some sites remembers the chromosomes of its source.
        listed = self._manifest.get("chromosomes")
        return listed or list(
            {chrom: None for chunk in self._chunks(None) for chrom in chunk["chrom"].unique()}
        )

    def variants(self, sites: Sites | None = None) -> Iterator[pl.DataFrame]:
        return (chunk.select(VARIANT_SCHEMA.names()) for chunk in self._chunks(sites))

    def tasks(self, sites: Sites | None = None, people: np.ndarray | None = None) -> Iterator[Task]:
        for chunk in self._chunks(sites):
            for variants in chunk.iter_slices(block_rows(len(self.samples))):
                yield partial(self._read, variants, people)

    def _read(self, variants: pl.DataFrame, people: np.ndarray | None) -> Block:
        packed = self._dosages[variants["row"].to_numpy()]
        if people is None:
            return Block(variants.drop("row"), unpack(packed))
        return Block(variants.drop("row", "exact_af"), unpack(packed[:, people]))

    def _chunks(self, sites: Sites | None) -> Iterator[pl.DataFrame]:
        path = self._file("variants.tsv")
        table = pl.scan_csv(path, separator="\t", infer_schema=False, glob=False)
        n_rows = 0
        try:
            columns = self._columns(table.collect_schema().names())
            for chunk in table.select(columns).collect_batches(chunk_size=2**16):
                chunk = chunk.with_columns(unguarded(chunk[name]) for name in ("chrom", "id", "ref", "alt"))
                chunk = chunk.with_row_index("row", offset=n_rows)
                n_rows += len(chunk)
                if n_rows > self.n_records:
                    break
                if chunk["pos"].has_nulls() or chunk["alt"].has_nulls():
                    raise InputError(path, "has a variant without a position or allele. Make it again.")
                yield chunk if sites is None else chunk.filter(sites.wants(chunk))
        except pl.exceptions.PolarsError as error:
            raise InputError(path, f"is damaged ({str(error).splitlines()[0]}). Make it again.") from error
        if n_rows != self.n_records:
            raise self._mismatch("variants.tsv", n_rows, self.n_records)

    def _columns(self, names: list[str]) -> list[pl.Expr]:
        def number(name: str) -> pl.Expr:
            return pl.col(name).replace("NA", None).cast(pl.Float64)

        def optional(name: str) -> pl.Expr:
            return pl.col(name).replace("NA", None) if name in names else pl.lit(None, pl.String).alias(name)

        if self._is_store:
            columns = [
                pl.col("chrom"),
                pl.col("pos").cast(pl.Int64),
                pl.col("id").replace("NA", None),
                pl.col("ref", "alt"),
                pl.col("multiallelic", "typed") == "true",
                number("info"),
            ]
        else:
            chrom, pos, ref, alt = parse_variant(pl.col("variant"))
            unknown = [pl.col("multiallelic") == "true", pl.lit(False).alias("typed")]
            columns = [chrom, pos, pl.lit(None, pl.String).alias("id"), ref, alt, *unknown]
            columns.append(pl.lit(None, pl.Float64).alias("info"))
        haploid = number("haploid") if self._is_store else pl.lit(0.0).alias("haploid")
        flags = [optional(name).eq_missing("true") for name in ("complete", "failed")]
        af = optional("af").cast(pl.Float64).alias("exact_af")
        return [*columns, optional("end").cast(pl.Int64), *flags, haploid, optional("problem"), af]

    def _file(self, name: str) -> Path:
        return self.path / (self._prefix + name)

    def _mismatch(self, name: str, listed: int, held: int) -> InputError:
        problem = f"lists {listed:,} rows where dosages.npy holds {held:,}. Make the folder again."
        return InputError(self._file(name), problem)
