"""The records that several files have in one window, as one block."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from ...genome.tables import IS_USABLE, add_problems, mask
from ...genome.variants import IS_MNP, IS_SNP, NO_ALLELE, is_bases
from ..overlaps import IS_BLOCK, IS_MONOMORPHIC, IS_REJECTED, OverlapCounts
from ..quality import FAILED_FILTER, mark_shared_sites
from ..readers.base import BLOCK_SCHEMA, Block
from ..sources import Source
from .linking import Linker

_AGREEING = 0.5  # two dosages of one person that lie further apart contradict each other

col = pl.col


class Part(NamedTuple):
    """A file's records in a window. The first `n_earlier` began before it."""

    block: Block
    n_earlier: int


class Merger:
    def __init__(self, sources: Sequence[Source], n_people: int) -> None:
        # A variant is named by a file that knows which allele is the reference's, if any has it.
        self._sources = sorted(sources, key=lambda source: not source.reader.knows_reference)
        self._n_people = n_people
        self._people_repeat = np.bincount(np.concatenate([source.columns for source in sources])).max() > 1
        self._linker = Linker()

    def merge(self, window: Mapping[Source, Part]) -> Block:
        """The joint variants and, without dosages, the records that are left out, except reference blocks."""
        self._linker.start_window()
        blocks = {source: _records(window[source]) for source in self._sources if source in window}
        blocks = _without_redundant(blocks)
        linked = {source: self._link(source, block) for source, block in blocks.items()}
        variants = self._joint_variants()
        dosages = self._gather({source: block.usable() for source, block in linked.items()}, len(variants))
        self._infer(variants, dosages, window, linked)

        records = _stacked(linked)
        left_out = records.filter(~IS_USABLE).select(BLOCK_SCHEMA.names())
        if len(variants):
            variants = variants.join(_described(records), on="joint", maintain_order="left")
        records = pl.concat([variants.select(BLOCK_SCHEMA.names()), left_out]) if len(variants) else left_out
        if len(left_out):
            dosages = np.vstack([dosages, np.full((len(left_out), self._n_people), np.nan, np.float32)])
        return Block(records, dosages).take(np.argsort(records["pos"].to_numpy(), kind="stable"))

    def _link(self, source: Source, block: Block) -> Block:
        """`block` with each row's `joint` variant and `called` people, counting that variant's ALT."""
        links, dosages = self._linker.link(source, block.variants), block.dosages
        if len(rows := np.flatnonzero(links["reversed"].to_numpy())):
            dosages = dosages.copy()
            dosages[rows] = 2 - dosages[rows]
        # Without genotypes, the number of people stands in.
        called = pl.Series(len(source.columns) - np.isnan(dosages).sum(axis=1))
        return Block(block.variants.with_columns(links["joint"], links["problem"], called=called), dosages)

    def _joint_variants(self) -> pl.DataFrame:
        joints = enumerate(self._linker.joints)
        rows = [(i, *joint.variant, joint.source.reader.knows_reference) for i, joint in joints]
        schema = {"joint": int, "pos": int, "ref": str, "alt": str, "sure": bool}
        return pl.DataFrame(rows, schema, orient="row")

    def _gather(self, blocks: Mapping[Source, Block], n_variants: int) -> np.ndarray:
        """Who is in several files gets the typed call, else the better imputed; if equals differ, none."""
        dosages = np.full((n_variants, self._n_people), np.nan, np.float32)
        ranks = np.full(dosages.shape if self._people_repeat else (0, 0), -np.inf, np.float32)
        for source, block in blocks.items() if self._n_people else ():
            cells = np.ix_(block.variants["joint"].to_numpy(), source.columns)
            if not self._people_repeat:
                dosages[cells] = block.dosages
                continue
            quality = block.variants.select(2 * col("typed") + col("info").fill_nan(None).fill_null(-1))
            rank = np.where(np.isnan(block.dosages), -np.inf, quality.to_numpy()).astype(np.float32)
            old, best = dosages[cells], ranks[cells]
            agreed = np.where(abs(old - block.dosages) <= _AGREEING, (old + block.dosages) / 2, np.nan)
            dosages[cells] = np.select([rank > best, rank == best], [block.dosages, agreed], old)
            ranks[cells] = np.maximum(rank, best)
        return dosages

    def _infer(
        self,
        variants: pl.DataFrame,
        dosages: np.ndarray,
        window: Mapping[Source, Part],
        linked: Mapping[Source, Block],
    ) -> None:
        """Fill in the people of files that lack a variant, if their records around it tell."""
        informative = col("complete") | IS_MONOMORPHIC | IS_MNP
        parts = {s: part.block for s, part in window.items() if mask(part.block.variants, informative).any()}
        rows = np.flatnonzero(np.isnan(dosages).any(axis=1)) if parts else np.empty(0, np.int64)
        rows = rows[mask(variants[rows], is_bases(col("alt")))]
        if not len(rows):
            return
        chrom = next(iter(parts.values())).variants["chrom"][0]
        counts = OverlapCounts(variants[rows].with_columns(chrom=pl.lit(chrom)), self._n_people)
        for main in self._sources:
            lacking = np.ones(len(rows), bool)
            if main in linked and not main.reader.has_gaps:
                lacking = ~np.isin(rows, linked[main].variants["joint"].to_numpy())
            if not parts.keys().isdisjoint([main, *main.context]):
                for source in filter(window.__contains__, [main, *main.context]):
                    counts.add(window[source].block, source, only=lacking)
        dosages[rows] = np.where(np.isnan(dosages[rows]), counts.dosages(), dosages[rows])


def _records(part: Part) -> Block:
    """The records that start in the window, with a `problem` for those that are not to be joined."""
    block = part.block.slice(part.n_earlier).filter(~IS_BLOCK)
    variants = add_problems(block.variants, {FAILED_FILTER: "failed"})
    if variants["pos"].is_duplicated().any():
        variants = variants.with_columns(missing=pl.Series(np.isnan(block.dosages).sum(axis=1)))
        variants = mark_shared_sites(variants, lambda row: block.dosages[row]).drop("missing")
    return Block(variants, block.dosages)


def _stacked(blocks: Mapping[Source, Block]) -> pl.DataFrame:
    return pl.concat(
        [BLOCK_SCHEMA.to_frame(), *(block.variants for block in blocks.values())], how="diagonal"
    )


def _without_redundant(blocks: Mapping[Source, Block]) -> dict[Source, Block]:
    """Leave out each record without ALT that only fills in another record's variant."""
    no_alt = (col("alt") == NO_ALLELE) & ~IS_REJECTED
    records = _stacked(blocks)
    if not records.select(no_alt.any()).item():
        return dict(blocks)
    variants = records.filter(col("alt") != NO_ALLELE, ~IS_REJECTED)

    def among(table: pl.DataFrame) -> pl.Expr:
        alleles = pl.concat([table.select(pl.struct("pos", ref=name)) for name in ("ref", "alt")])
        return pl.struct("pos", "ref").is_in(alleles.to_series().implode())

    unnamed = (col("ref") == NO_ALLELE) & col("pos").is_in(variants["pos"].implode())
    redundant = no_alt & (among(variants.filter(IS_SNP)) | (IS_MONOMORPHIC & (among(variants) | unnamed)))
    return {source: block.filter(~redundant) for source, block in blocks.items()}


def _described(records: pl.DataFrame) -> pl.DataFrame:
    """The other columns of each joint variant. Shares and qualities are averaged over the called people."""

    def mean(name: str) -> pl.Expr:
        weights = pl.when(col(name).is_not_nan()).then(col("called") + 1e-9)
        average = ((col(name) * weights).sum() / weights.sum()).round(6)
        return pl.when(weights.count() > 0).then(average).otherwise(col(name).max())

    return (
        records.filter(IS_USABLE)
        .group_by("joint")
        .agg(
            col("chrom", "end", "failed", "problem").first(),
            col("id").drop_nulls().first(),
            col("multiallelic", "complete").any(),
            col("typed").all(),
            info=mean("info"),
            haploid=mean("haploid"),
        )
    )
