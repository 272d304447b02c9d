"""The interface that every genotype format is read through."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import field
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl

from ...base.errors import InputError
from ...base.records import record
from ...genome.builds import build_from_lengths
from ...genome.sites import Sites
from ...genome.tables import IS_USABLE
from ...genome.variants import HUMAN_CODES, chromosome_name, is_human

MAX_SAMPLES = 50_000_000
BLOCK_GENOTYPES = 2**21
NO_CALL = -1.0
_CHUNK_VARIANTS, _CHUNK_TABLES = 2**15, 256

# A row per ALT allele of a record.
VARIANT_SCHEMA = pl.Schema(
    {
        "chrom": pl.String,  # as `Reader.chromosome` names it
        "pos": pl.Int64,
        "id": pl.String,  # null if the file gives none
        "ref": pl.String,  # upper case
        "alt": pl.String,  # the counted allele; NO_ALLELE if the record names none
        "multiallelic": pl.Boolean,  # the record has other ALT alleles
        "typed": pl.Boolean,  # the file says that the site was genotyped, not imputed
        "info": pl.Float64,  # the file's own imputation quality, null if it gives none; NaN stays NaN
        "end": pl.Int64,  # the last base of a reference block or a structural variant; else null
        "complete": pl.Boolean,  # the calls rule out the alleles that the record does not list, as in a gVCF
        "failed": pl.Boolean,  # by its FILTER
    }
)
# With the two columns that need the genotypes: the share of the called people whose call was haploid, and the
# reason code of a record that has no usable dosages.
BLOCK_SCHEMA = pl.Schema([*VARIANT_SCHEMA.items(), ("haploid", pl.Float64), ("problem", pl.String)])
NOT_SEQUENCED = {"end": pl.lit(None, pl.Int64), "complete": pl.lit(False), "failed": pl.lit(False)}
# In upper case. Imputation marks sites in FILTER, and DeepVariant's RefCall is a call of 0/0.
_IMPUTATION_MARKS = {"GENOTYPED", "GENOTYPED_ONLY", "TYPED", "TYPED_ONLY", "IMPUTED"}
PASSING_FILTERS = {"PASS", ".", "", "0", "REFCALL", *_IMPUTATION_MARKS}
# The people of a file, in its order. `sex` is 1 for male, 2 for female and null if unknown.
SAMPLE_SCHEMA = pl.Schema({"FID": pl.String, "IID": pl.String, "sex": pl.Int8})


@record()
class Block:
    """Consecutive variants with their dosages. A reader's table has `BLOCK_SCHEMA`."""

    variants: pl.DataFrame
    dosages: np.ndarray  # float32, C order, variants × people: ALT counts, 0 to 2, NaN if missing
    # By row, the dosages that hold instead if the record was split from a multi-allelic one:
    # NaN where nothing changes, and NO_CALL where the dosage is then missing.
    # It is None in formats other than VCF.
    if_split: Mapping[int, np.ndarray] | None = None
    # What `dosages.pack` gives, if the thread that read the block has done that too.
    packed: tuple[np.ndarray, np.ndarray] | None = None

    @staticmethod
    def of_records(
        variants: pl.DataFrame,
        dosages: np.ndarray,
        haploid: np.ndarray,
        problems: list[str | None],
        if_split: Mapping[int, np.ndarray] | None = None,
    ) -> "Block":
        """A reader's block, from a table that has the columns of `VARIANT_SCHEMA`."""
        decoded = [pl.Series("haploid", haploid), pl.Series("problem", problems, pl.String)]
        return Block(variants[VARIANT_SCHEMA.names()].hstack(decoded), dosages, if_split)

    def filter(self, wanted: pl.Series | pl.Expr) -> "Block":
        if isinstance(wanted, pl.Expr):
            wanted = self.variants.select(wanted).to_series()
        return self if wanted.all() else Block(self.variants.filter(wanted), self.dosages[wanted.to_numpy()])

    def take(self, rows: np.ndarray) -> "Block":
        return Block(self.variants[rows], self.dosages[rows])

    def slice(self, start: int, stop: int | None = None) -> "Block":
        return Block(self.variants[start:stop], self.dosages[start:stop])

    @staticmethod
    def concat(blocks: Sequence["Block"]) -> "Block":
        variants = pl.concat([block.variants for block in blocks], how="diagonal")
        return Block(variants, np.concatenate([block.dosages for block in blocks]))

    def usable(self) -> "Block":
        """The variants that have no problem."""
        return self if self.variants["problem"].null_count() == len(self.variants) else self.filter(IS_USABLE)


# Reading is split into tasks so that threads can share it. A task may run on any thread, in any order.
Task = Callable[[], Block]


@record(kw_only=True)
class ReadOptions:
    """What a user can tell a reader that the file may not say."""

    chromosome: str | None = None  # for records whose chromosome is blank
    human: bool | None = None  # whether 23 to 26 are PLINK's codes; None decides from the chromosomes present
    sample_file: Path | None = None  # a .sample file for BGEN
    dosage_field: str | None = None  # a VCF FORMAT field, instead of the first of DS, HDS, GP and GT
    sex: Mapping[str, int] | None = None  # by IID, for chrX dosages that carry no ploidy
    build: str | None = None  # GRCh37 or GRCh38, to place the pseudoautosomal regions
    # The VCF fields that a message has named, which the files of a cohort share.
    reported: dict[str, object] = field(default_factory=dict, compare=False)

    def with_sexes(self, samples: pl.DataFrame) -> pl.DataFrame:
        """`samples` with the sex that the user gave, where there is one."""
        if not self.sex:
            return samples
        given = pl.col("IID").replace_strict(self.sex, default=None, return_dtype=pl.Int8)
        return samples.with_columns(sex=pl.coalesce(given, "sex"))


class Reader(ABC):
    """One genotype file. Memory does not grow with the number of variants."""

    path: Path
    options: ReadOptions
    samples: pl.DataFrame  # SAMPLE_SCHEMA
    knows_reference = False  # REF is the reference genome's allele, and not just the one that is not counted
    is_raw = False  # its alleles are just the letters that people have, in no order and on the plus strand
    lifted = False  # the positions are no longer those of the genome that the people were called against
    is_excerpt = False  # it holds chosen variants, perhaps without the other alleles of their sites
    max_p: float | None = None  # it was cut to the variants whose p-values are within this
    has_gaps = False  # it was joined from files, so a missing dosage may only mean that one had no record
    ask_human: Callable[[], bool] | None = None  # set where the file is one of several, which decide together

    @abstractmethod
    def spellings(self) -> list[str]:
        """The chromosomes that have records, as the file spells them. Without an index this reads it all."""

    @abstractmethod
    def variants(self, sites: Sites | None = None) -> Iterator[pl.DataFrame]:
        """The variants at `sites` (all by default) in file order, in chunks, without decoding genotypes."""

    @abstractmethod
    def tasks(self, sites: Sites | None = None, people: np.ndarray | None = None) -> Iterator[Task]:
        """Tasks whose blocks, in order, hold the rows of `variants(sites)`.

        `people` are ascending indices into `samples`. A block has about `BLOCK_GENOTYPES` dosages.
        """

    def call_tasks(self, sites: Sites | None = None, people: np.ndarray | None = None) -> Iterator[Task]:
        """As `tasks`, but a file of two bits a call may give larger blocks, with `Calls` as dosages."""
        return self.tasks(sites, people)

    @property
    def n_records(self) -> int | None:
        """The number of records, if it is known without reading them."""
        return None

    @cached_property
    def states_reference(self) -> bool:
        """Whether the file says where people have the reference, as a gVCF or an all-sites VCF does."""
        return False

    @cached_property
    def context(self) -> list["Reader"]:
        """Records kept beside the variants for what they say about other sites."""
        return []

    @property
    def contigs(self) -> Mapping[str, int | None]:
        """The chromosomes that the file declares, as it spells them, with the lengths that it states."""
        return {}

    @property
    def build(self) -> str | None:
        """GRCh37 or GRCh38, if the file itself shows which."""
        lengths = {chromosome_name(name): size for name, size in self.contigs.items() if size}
        return build_from_lengths(lengths)

    @cached_property
    def sorted_chromosomes(self) -> list[str] | None:
        """The chromosomes in file order; None unless each one's records are together and ascend."""
        order: list[str] = []
        last = VARIANT_SCHEMA.to_frame().select("chrom", "pos")
        for chunk in self.variants():
            places = pl.concat([last, chunk.select("chrom", "pos")])
            opens = places["chrom"].ne_missing(places["chrom"].shift())
            if (~opens & (places["pos"].diff() < 0)).any():
                return None
            order += places["chrom"].filter(opens)[len(last) :].to_list()
            last = places.tail(1)
        return order if len(set(order)) == len(order) else None

    @cached_property
    def human(self) -> bool:
        if self.options.human is not None:
            return self.options.human
        return self.ask_human() if self.ask_human else is_human(self.spellings())

    def chromosome(self, spelling: str) -> str:
        """The name of the chromosome that the file spells so."""
        if spelling.strip() in ("", ".", "NA"):
            if self.options.chromosome is None:
                raise InputError(self.path, "has records with a blank chromosome. Name it with --chromosome.")
            return chromosome_name(self.options.chromosome, human=self.options.human is not False)
        name = chromosome_name(spelling)
        return HUMAN_CODES[name] if name in HUMAN_CODES and self.human else name


def total_records(counts: Sequence[int | None]) -> int | None:
    """None unless all are known."""
    return None if None in counts else sum(filter(None, counts))


def block_rows(n_people: int) -> int:
    """How many variants make a block."""
    return max(1, min(BLOCK_GENOTYPES // max(n_people, 1), 2**14))


def in_chunks(tables: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """Small tables joined into large ones."""
    waiting: list[pl.DataFrame] = []
    n_rows = 0
    for table in tables:
        waiting.append(table)
        if (n_rows := n_rows + len(table)) >= _CHUNK_VARIANTS or len(waiting) >= _CHUNK_TABLES:
            yield pl.concat(waiting, how="diagonal", rechunk=True)
            waiting, n_rows = [], 0
    if waiting:
        yield pl.concat(waiting, how="diagonal", rechunk=True)
