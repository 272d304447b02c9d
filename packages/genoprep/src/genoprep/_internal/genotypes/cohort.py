"""The genotype files of one cohort, read as one: people aligned, positions lifted, statistics added."""

import logging
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import fields
from functools import cached_property
from itertools import chain
from operator import call
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import polars as pl

from ..base.errors import InputError, UserError, examples
from ..base.loci import build_name
from ..base.progress import progress
from ..base.sources import StrPath, as_source
from ..base.stored import SCALE
from ..base.threads import default_threads, ordered_map
from ..genome.builds import outside_par
from ..genome.outcomes import count_outcomes
from ..genome.sites import Sites
from ..genome.tables import add_problems, with_problem
from ..genome.variants import HUMAN_CODES, is_human, name_chromosomes, other_af, variant_name
from .counts import on_sex_chromosomes
from .dosages import pack, swap_alleles
from .extract import Extract, ScratchDosages
from .files import GenotypeFiles, GenotypesLike
from .joining.windows import join, sources_to_join
from .overlaps import IS_BLOCK
from .quality import FAILED_FILTER, REFERENCE_BLOCK, UNPLACED, mark_shared_sites, with_statistics
from .readers import find_files, open_readers
from .readers.base import BLOCK_SCHEMA, VARIANT_SCHEMA, Block, ReadOptions, total_records
from .samples import join_samples, read_sexes
from .sources import Source
from .split_records import rejoin_split

if TYPE_CHECKING:
    from ..genome.chain import Chain
    from ..genome.reference import Reference

log = logging.getLogger(__name__)

# Tables are worked on in batches of blocks, since each operation has a fixed cost.
_BATCH_BYTES = 2**25
_BATCH_VARIANTS = 2**16


class _Summed(NamedTuple):
    variants: pl.DataFrame
    dosages: np.ndarray
    sums: np.ndarray


class Finished(Block):
    """A block that needs nothing of the cohort."""


class Cohort:
    """Opened genotypes.

    Its tables have the readers' columns and `variant`. `problem` is null for a usable variant, else a reason.
    Tables that come with dosages also have `af`, `missing`, `hard_calls`, `info_source` and the `COUNTS`.
    """

    def __init__(self, genotypes: GenotypesLike) -> None:
        given = genotypes if isinstance(genotypes, GenotypeFiles) else GenotypeFiles(genotypes)
        self.given = given
        self.threads = given.threads or default_threads()
        names = [given.paths] if isinstance(given.paths, str | PathLike) else given.paths
        self.files = find_files(map(Path, names))
        if not self.files:
            raise UserError("No genotype file was given.")
        self.name = str(self.files[0]) + (f" and {len(self.files) - 1} more" if len(self.files) > 1 else "")
        options = ReadOptions(
            chromosome=given.chromosome,
            human=given.human,
            sample_file=None if given.sample is None else Path(given.sample),
            dosage_field=given.dosage_field,
            sex=None if given.sex is None else read_sexes(as_source(given.sex, "sex"), given.id_column),
            build=given.build and build_name(given.build),
        )
        self._readers = open_readers(self.files, options)
        for reader in self._readers:
            # Whether 23 is X shows in all the files together, and is asked only if a file has a 23.
            reader.ask_human = lambda: self.human
        keep = None if given.keep is None else as_source(given.keep, "keep")
        samples, named = join_samples(self._readers, keep=keep, id_column=given.id_column)
        self.samples = options.with_sexes(samples)
        self.sources = [Source(reader, named[i], samples) for i, reader in enumerate(self._readers)]
        self.to_join = sources_to_join(self.sources)
        self._unjoined = [source for source in self.sources if source not in self.to_join]
        self._warned_of_sexes = False
        self._report_people()
        if options.sex and all(options.sex.keys().isdisjoint(r.samples["IID"]) for r in self._readers):
            shown = f"It has {examples(options.sex)}; the cohort has {examples(samples['IID'])}."
            raise InputError(given.sex, f"gives a sex to nobody in the cohort. {shown}")
        self.build = options.build or self._build_of_files()
        self.chain = None if given.chain is None else self._open_chain(given.chain)
        if self.chain:
            self.build = self.chain.target_build
        elif given.source_fasta is not None:
            raise UserError("--source-fasta goes with --chain. Without one, give the genome with --fasta.")
        self.lifted = self.chain is not None or any(reader.lifted for reader in self._readers)
        self.reference = _open_reference(given.fasta)
        self.source_reference = _open_reference(given.source_fasta) if self.lifted else self.reference

    @property
    def ids(self) -> list[str]:
        return self.samples["IID"].to_list()

    @cached_property
    def male(self) -> np.ndarray:
        return (self.samples["sex"] == 1).fill_null(False).to_numpy()

    @cached_property
    def human(self) -> bool:
        """Whether 23 to 26 stand for X, Y, XY and MT."""
        if self.given.human is not None:
            return self.given.human
        # A genoprep folder holds a 23 only where that is an autosome.
        stored = {s for reader in self._readers if reader.path.is_dir() for s in reader.spellings()}
        spellings = (spelling for reader in self._readers for spelling in reader.spellings())
        return stored.isdisjoint(HUMAN_CODES) and is_human(spellings)

    @cached_property
    def chromosomes(self) -> set[str]:
        return {chrom for source in self.sources for chrom in source.chromosomes}

    @property
    def states_reference(self) -> bool:
        return any(reader.states_reference for reader in self._readers)

    @property
    def knows_reference(self) -> bool:
        """Whether every REF is the reference genome's allele."""
        return self.reference is not None or all(reader.knows_reference for reader in self._readers)

    @property
    def has_raw_data(self) -> bool:
        return any(reader.is_raw for reader in self._readers)

    @property
    def joined(self) -> bool:
        """Whether some variants come from files of different people, here or in a store."""
        return bool(self.to_join) or any(reader.has_gaps for reader in self._readers)

    @property
    def all_sources(self) -> list[Source]:
        """The files, and the context that stores keep."""
        return [source for main in self.sources for source in (main, *main.context)]

    def adopt_chromosomes(self, variants: pl.DataFrame) -> pl.DataFrame:
        """`variants` with 23 to 26 named as this cohort names them."""
        if variants["chrom"].is_in(list(HUMAN_CODES)).any() and self.human:
            return variants.with_columns(name_chromosomes(variants["chrom"], human=True))
        return variants

    def provenance(self) -> dict[str, Any]:
        """The files and the options that were set, for a manifest."""
        options = {field.name: getattr(self.given, field.name) for field in fields(self.given)[1:]}
        options = {name: value for name, value in options.items() if value is not None and name != "threads"}
        return {"files": [str(file) for file in self.files], **options}

    def variants(self, sites: Sites | None = None) -> Iterator[pl.DataFrame]:
        """The variants at `sites`, in chunks, without their genotypes. Duplicates are not marked."""
        own = self.before_lifting(sites)
        listings = (source.listing(own) for source in self._unjoined)
        for block in chain(*listings, join(self.to_join, own, self.threads, genotypes=False)):
            yield self._place(block.variants.drop("haploid"))

    def list_variants(self, sites: Sites) -> pl.DataFrame:
        """The variants at `sites`, without their genotypes."""
        empty = self._place(BLOCK_SCHEMA.to_frame().drop("haploid"))
        return mark_shared_sites(pl.concat([empty, *self.variants(sites)]))

    def listed(self, chunks: Iterable[pl.DataFrame], extra: Mapping[str, pl.DataType]) -> pl.DataFrame:
        """As `list_variants`, from readers' tables that have `extra` columns."""
        chunks = chain([pl.DataFrame(schema={**VARIANT_SCHEMA, **extra})], chunks)
        return mark_shared_sites(pl.concat(self._place(with_problem(chunk)) for chunk in chunks))

    def blocks(
        self, sites: Sites | None = None, *, packed: bool = False, calls: bool = False
    ) -> Iterator[Block]:
        """The variants at `sites` with their dosages, float32 or `packed` into bytes, in file order.

        With `calls`, the dosages of a block may be `Calls` instead, where the file holds them so.
        """
        own = self.before_lifting(sites)
        tasks = (task for source in self._unjoined for task in source.tasks(own, packed=packed, calls=calls))
        blocks = chain(
            rejoin_split(ordered_map(call, tasks, self.threads)),
            join(self.to_join, own, self.threads, genotypes=True),
        )
        yield from self.finished(blocks, sites, packed=packed)

    def finished(
        self, blocks: Iterable[Block], sites: Sites | None, *, packed: bool = False
    ) -> Iterator[Block]:
        """The readers' `blocks` at `sites`, placed and described. `Finished` ones overtake the others."""
        counts = [None] if self.to_join else [reader.n_records for reader in self._readers]
        total = total_records(counts) if sites is None else len(sites)
        heterozygous = 0
        with progress(f"Reading {self.files[0].name}", total=total, unit="variants") as bar:
            for batch in _batches(blocks, packed=packed):
                for block in self._finish(batch):
                    heterozygous += self._male_heterozygotes(block)
                    yield block
                    bar.update(len(block.dosages))
        if heterozygous and not self._warned_of_sexes:
            self._warned_of_sexes = True
            log.warning(
                "%s: males have %s heterozygous calls on X outside the pseudoautosomal regions. They are "
                "kept as dosage 1; many suggest wrong sexes.", self.name, f"{heterozygous:,}",
            )  # fmt: skip

    def records(self, source: Source, sites: Sites) -> Iterator[Block]:
        """As packed `blocks`, for one file's own records and people, with nothing joined or inferred."""
        for batch in _batches(source.blocks(self.before_lifting(sites), self.threads), packed=True):
            yield from self._finish(batch)

    def extract(self, sites: Sites | None, scratch: Path) -> Extract:
        """All variants at `sites`, in one pass."""
        tables = [self._describe(BLOCK_SCHEMA.to_frame(), np.empty((0, 4), np.int64))]
        dosages = ScratchDosages(len(self.samples), scratch)
        for block in self.blocks(sites, packed=True, calls=True):
            tables.append(block.variants)
            dosages.append(block.dosages)
        return Extract(mark_shared_sites(pl.concat(tables, rechunk=True), lambda row: dosages[row]), dosages)

    def described(self, block: Block) -> pl.DataFrame:
        """The table of `block`, whose variants are already in place, with statistics and names."""
        variants = pl.concat([BLOCK_SCHEMA.to_frame(), block.variants], how="diagonal")
        variants = variants.with_columns(pl.col(pl.Boolean).fill_null(False))
        variants = with_statistics(variants, pack(block.dosages)[1], len(self.samples))
        return self._by_sex(variants, block.dosages).with_columns(variant_name())

    def _by_sex(self, variants: pl.DataFrame, dosages: np.ndarray) -> pl.DataFrame:
        if not _has_sex_chromosome(variants):
            return variants
        return on_sex_chromosomes(variants, dosages, self.male, self.build)

    def _report_people(self) -> None:
        n_people = len(self.samples)
        held = {str(source.reader.path): len(source.columns) for source in self._unjoined}
        for chrom in dict.fromkeys(chrom for source in self.to_join for chrom in source.chromosomes):
            columns = [source.columns for source in self.to_join if chrom in source.chromosomes]
            held[f"Chromosome {chrom}"] = len(np.unique(np.concatenate(columns)))
        if self.to_join:
            log.info("%d files hold different people, and are joined by variant.", len(self.to_join))
        for name, count in held.items():
            if count < n_people:
                lacking = f"{n_people - count:,} of the cohort's {n_people:,} people"
                log.warning("%s lacks %s. Their dosages there are missing.", name, lacking)

    def _build_of_files(self) -> str | None:
        builds = {reader.build: reader.path for reader in self._readers if reader.build}
        if len(builds) > 1:
            (build, path), (other, other_path), *_ = builds.items()
            raise InputError(path, f"is on {build} and {other_path} on {other}. Lift one with --chain.")
        return next(iter(builds), None)

    def _open_chain(self, path: StrPath) -> "Chain":
        from ..genome.chain import Chain

        opened = Chain(path)
        opened.check(self.files[0], build=self.build)
        opened.adopt_lengths(self.files[0], (c for reader in self._readers for c in reader.contigs.items()))
        return opened

    def before_lifting(self, sites: Sites | None) -> Sites | None:
        return self.chain.sources(sites) if self.chain and sites is not None else sites

    def _place(self, variants: pl.DataFrame) -> pl.DataFrame:
        """Lift and check the positions, and name the variants."""
        unplaced = (pl.col("pos") <= 0) | (pl.col("chrom") == "0")
        variants = add_problems(variants, {UNPLACED: unplaced, REFERENCE_BLOCK: IS_BLOCK})
        if self.chain:
            from ..genome.chain import mark_collisions

            self.chain.check(self.files[0], survey=self.chain.survey(variants))
            variants = mark_collisions(self.chain.lift(variants, self.reference), variants)
        if self.reference:
            variants = self.reference.normalize(mark_shared_sites(variants))
            self.reference.check(self.name, count_outcomes(variants["problem"]))
            # Beside a third allele, the count of the old REF is not 2 minus that of the old ALT.
            variants = add_problems(
                variants, {"multiallelic_swap": pl.col("swapped") & pl.col("multiallelic")}
            )
        return add_problems(variants, {FAILED_FILTER: "failed"}).with_columns(variant_name())

    def _describe(self, variants: pl.DataFrame, sums: np.ndarray) -> pl.DataFrame:
        variants = self._place(with_statistics(variants, sums, len(self.samples)))
        return variants.with_columns(af=other_af("swapped")) if self.reference else variants

    def _finish(self, batch: list[_Summed] | Finished) -> Iterator[Block]:
        if isinstance(batch, Finished):
            yield batch
            return
        starts = np.cumsum([0, *(len(part.sums) for part in batch)])

        def dosages(row: int) -> np.ndarray:
            part = int(np.searchsorted(starts, row, side="right")) - 1
            values = batch[part].dosages[row - starts[part]]
            return values if values.dtype == np.uint8 else pack(values[None])[0]

        variants = pl.concat([part.variants for part in batch], how="diagonal", rechunk=True)
        variants = self._describe(variants, np.concatenate([part.sums for part in batch]))
        variants = mark_shared_sites(variants, dosages)
        by_sex = _has_sex_chromosome(variants)
        for start, part in zip(starts, batch, strict=False):
            own = variants.slice(start, len(part.sums))
            if self.reference and (swapped := own["swapped"].to_numpy()).any():
                part.dosages[swapped] = swap_alleles(part.dosages[swapped])
            yield Block(self._by_sex(own, part.dosages) if by_sex else own, part.dosages)

    def _male_heterozygotes(self, block: Block) -> int:
        variants = block.variants
        if isinstance(block, Finished) or not self.male.any() or not (on_x := variants["chrom"] == "X").any():
            return 0
        rows = (on_x & variants["hard_calls"]).to_numpy() & outside_par(
            variants["pos"].to_numpy(), self.build
        )
        one = SCALE if block.dosages.dtype == np.uint8 else 1
        return int(np.count_nonzero(block.dosages[rows][:, self.male] == one))


def _has_sex_chromosome(variants: pl.DataFrame) -> bool:
    return bool(variants["chrom"].is_in(["X", "Y", "MT"]).any())


def _open_reference(path: StrPath | None) -> "Reference | None":
    if path is None:
        return None
    from ..genome.reference import Reference

    return Reference(path)


def _batches(blocks: Iterable[Block], *, packed: bool) -> Iterator[list[_Summed] | Finished]:
    """Consecutive blocks, never parted within a position, so that duplicate records meet."""
    batch: list[_Summed] = []
    n_bytes = n_variants = 0
    for block in blocks:
        if not len(block.dosages):
            continue
        if isinstance(block, Finished):
            yield block
            continue
        as_bytes, sums = block.packed or pack(block.dosages)
        fill = max(n_bytes / _BATCH_BYTES, n_variants / _BATCH_VARIANTS)
        if fill >= 4 or (fill >= 1 and block.variants["pos"][0] != batch[-1].variants["pos"][-1]):
            yield batch
            batch, n_bytes, n_variants = [], 0, 0
        batch.append(_Summed(block.variants, as_bytes if packed else block.dosages, sums))
        n_bytes, n_variants = n_bytes + batch[-1].dosages.nbytes, n_variants + len(sums)
    if batch:
        yield batch
