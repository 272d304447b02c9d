"""Each person's rare alleles in each set, and whether the set was sequenced in them."""

import logging
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from ..base.burdens import RARE, RARE_REFERENCE, SET_NAME
from ..base.errors import examples
from ..base.stored import MISSING, SCALE, map_array, release
from ..compute.arrays import write_rows
from ..genome.outcomes import KEPT, count_outcomes, report
from ..genome.tables import IS_USABLE, mask
from ..genome.variants import IDENTITY, IS_SYMBOLIC
from ..genotypes.cohort import Cohort
from ..genotypes.dosages import swap_alleles
from ..genotypes.overlaps import IS_BLOCK
from ..genotypes.quality import DUPLICATE
from ..genotypes.readers.base import Block
from ..matching import find_with_dosages
from .alleles import Alleles
from .counts import UNKNOWN, Counts
from .members import Members, trimmed

log = logging.getLogger(__name__)

_PASS_CELLS, _PART_CELLS = 2**23, 2**23  # people × sets that are counted at once, and that are written
_CALL = np.r_[np.rint(np.arange(MISSING) / SCALE), 0].astype(np.uint8)  # by stored dosage
_WIDESPREAD, _LEAST_CARRIERS = 5, 20  # times the limit of frequency

col = pl.col
_OUTCOMES = {"set": pl.UInt32, "variant": pl.String, "counted": pl.String, "carriers": pl.Int64}
_OUTCOMES |= {"status": pl.String}


@dataclass(frozen=True)
class Counting:
    cohort: Cohort
    scratch: Path
    absent_as_ref: bool
    min_coverage: float

    def run(self, definition: pl.DataFrame, record: Callable[[pl.DataFrame], None]) -> Iterator[Counts]:
        """The table of burdens, some people at a time. `record` is given the variants' outcomes."""
        ids, names = self.cohort.samples["IID"], definition.select(SET_NAME)["set"]
        outcomes, widespread, unknown = Counter[str](), list[str](), list[int]()
        many = max(2 * _WIDESPREAD * definition["max_maf"][0] * len(ids), _LEAST_CARRIERS)
        with write_rows(self.scratch / "burdens.npy", len(ids), np.uint16) as writer:
            for sets in definition.iter_slices(max(1, _PASS_CELLS // len(ids))):
                tally = _Tally(self, sets)
                writer.append(burdens := tally.read())
                unknown += (burdens == UNKNOWN).sum(axis=1).tolist()
                table = tally.outcomes()
                record(table.with_columns(sets.select(SET_NAME)["set"].gather(table["set"])))
                outcomes += count_outcomes(table.unique("variant")["status"])
                widespread.extend(table.filter(col("carriers") > many)["variant"].unique(maintain_order=True))
        report(outcomes, f"{self.cohort.name}, in {len(names):,} sets")
        self._warn(names, np.array(unknown), widespread)
        counts = map_array(self.scratch / "burdens.npy", np.uint16)
        for first in range(0, len(ids), step := max(1, _PART_CELLS // len(names))):
            yield Counts(ids[first : first + step], names, np.array(counts[:, first : first + step]))
            release(counts)

    def _warn(self, names: pl.Series, unknown: np.ndarray, widespread: list[str]) -> None:
        n_people = len(self.cohort.samples)
        if widespread:
            log.warning(
                "%s alleles count as rare, as training saw them seldom or never, but many people here have "
                "them (%s). Check that both cohorts were sequenced and called alike.",
                f"{len(widespread):,}", examples(widespread),
            )  # fmt: skip
        if unknown.any():
            share = f"{unknown.sum() / n_people / len(names):.1%}"
            log.info("%s of the burdens are NA, as the set was not sequenced in that person.", share)
        lacking = names.filter(unknown == n_people)
        is_sparse = not (self.absent_as_ref or self.cohort.states_reference)
        if len(lacking):
            count = f"{len(lacking):,} of {len(names):,} sets ({examples(lacking)})"
            log.warning(
                "%s are NA for everyone: under %.0f%% of each has calls.", count, 100 * self.min_coverage
            )
        if is_sparse and (len(lacking) or (self.cohort.joined and unknown.any())):
            log.warning(
                "If the files list only variant sites, and all sets were sequenced, pass --absent-as-ref."
            )


class _Tally:
    """One pass over the records of some sets. Its arrays are sets × people."""

    def __init__(self, counting: Counting, definition: pl.DataFrame) -> None:
        self._counting, self._cohort = counting, counting.cohort
        self._members = Members(definition, self._cohort)
        self._alleles = Alleles(definition, self._cohort, self._members.sites)
        shape = len(definition), len(self._cohort.samples)
        self._copies = np.zeros(shape, np.uint16)
        self._listed, self._called = np.zeros((2, *shape), np.float32)  # bases with a record, and with a call
        self._counted: set[str] = set()
        self._keys: list[pl.Series] = [pl.Series(dtype=pl.String)]
        self._outcomes = [pl.DataFrame(schema=_OUTCOMES)]

    def read(self) -> np.ndarray:
        """The burdens. A carrier has one however little else was called."""
        cohort, sites = self._cohort, self._members.sites
        if self._alleles.are_references and len(self._alleles.rare_references):
            self._count_references()
        for block in cohort.blocks(sites, packed=True) if len(sites) else ():
            records = trimmed(block.variants)
            pairs = self._members.overlaps(records)
            self._count(Block(records, block.dosages), pairs.filter("member"))
            if not cohort.to_join:
                self._cover(block, pairs, slice(None), gaps=cohort.joined)
        # Joining loses who was not called and who only had no record, so there each file is read again.
        for source in cohort.all_sources if len(sites) else ():
            if cohort.to_join or source not in cohort.sources:
                for block in cohort.records(source, sites):
                    pairs = self._members.overlaps(trimmed(block.variants))
                    self._cover(block, pairs, source.columns, gaps=source.reader.has_gaps)
        coverage = self._coverage()
        is_known = (self._copies > 0) | ((coverage >= self._counting.min_coverage) & (coverage > 0))
        return np.where(is_known, self._copies, np.uint16(UNKNOWN))

    def outcomes(self) -> pl.DataFrame:
        """A row for each record of each set, and for each listed variant that has none."""
        found = col("key").is_in(pl.concat(self._keys).drop_nulls().implode()).fill_null(False)
        absent = self._members.variants.filter(~found).select(
            "set", variant="members", status=pl.lit("absent")
        )
        return pl.concat([*self._outcomes, absent], how="diagonal").sort("set", maintain_order=True)

    def _count(self, block: Block, pairs: pl.DataFrame) -> None:
        records, kinds = block.variants, self._alleles.classes(block.variants)
        repeated = pl.Series([variant in self._counted for variant in records["variant"]], dtype=pl.Boolean)
        records = records.select(
            "variant",
            counted=pl.when(kinds == RARE).then("alt").otherwise("ref"),
            status=pl.coalesce(
                "problem",
                pl.when(repeated).then(pl.lit(DUPLICATE)),
                kinds.replace([RARE, RARE_REFERENCE], KEPT),
            ),
        )
        self._keys.append(pairs["key"])
        if self._alleles.are_references:  # those are counted already
            done = self._alleles.rare_references["variant"].implode()
            reverse = pl.concat_str("chrom", "pos", "alt", "ref", separator=":")
            is_done = col("variant").is_in(done) | (
                reverse.is_in(done) & (kinds == RARE) & (not self._cohort.knows_reference)
            )
            pairs = pairs.filter(~mask(block.variants, is_done)[pairs["row"]])
        self._counted.update(records.filter(status=KEPT)["variant"])
        dosages, turned = block.dosages, (kinds == RARE_REFERENCE).to_numpy()
        self._add(
            records,
            np.where(turned[:, None], swap_alleles(dosages), dosages) if turned.any() else dosages,
            pairs,
        )

    def _count_references(self) -> None:
        """Whoever has the rare allele twice may have no record, so these are looked up as any variant is."""
        counting, wanted = self._counting, self._alleles.rare_references
        unset = pl.lit(None, pl.String)
        matched, found = find_with_dosages(
            wanted.select(*IDENTITY, id=unset, status=unset).unique(maintain_order=True),
            self._cohort,
            counting.scratch,
            ambiguous="letters",
            absent_as_ref=counting.absent_as_ref,
        )
        for part in trimmed(matched).iter_slices(max(1, _PART_CELLS // self._copies.shape[1])):
            rows = part.select(pl.when(col("status").is_null()).then(col("row").cast(pl.Int64)).fill_null(-1))
            dosages = found.dosages.gather(
                rows.to_series().to_numpy(),
                ~part["swap"].fill_null(False).to_numpy(),
                slice(None),
            )
            pairs = self._members.overlaps(part).filter("member")
            self._keys.append(pairs["key"])
            self._add(
                part.select("variant", counted="ref", status=col("status").fill_null(KEPT)), dosages.T, pairs
            )

    def _add(self, records: pl.DataFrame, dosages: np.ndarray, pairs: pl.DataFrame) -> None:
        """`dosages` are of the `counted` allele."""
        pairs, is_kept = pairs.unique(["set", "row"], maintain_order=True), col("status") == KEPT
        carriers = np.zeros(len(records), np.int64)
        for number, row in pairs.filter(mask(records, is_kept)[pairs["row"]])["set", "row"].iter_rows():
            people = np.flatnonzero(dosages[row] > SCALE // 2)
            copies = _CALL[dosages[row, people]]
            self._copies[number, people] += copies
            carriers[row] = np.count_nonzero(copies)
        records = records.with_columns(carriers=carriers)
        records = records.with_columns(pl.when(is_kept).then(col("counted", "carriers")))
        self._outcomes.append(records[pairs["row"]].with_columns(pairs["set"]).select(*_OUTCOMES))

    def _cover(self, block: Block, pairs: pl.DataFrame, people: np.ndarray | slice, *, gaps: bool) -> None:
        """With `gaps`, a missing dosage does not show that the person could not be called."""
        is_block = IS_BLOCK & ~col("failed") & (not self._cohort.lifted)
        pairs = pairs.filter(mask(block.variants, (IS_USABLE & ~IS_SYMBOLIC) | is_block)[pairs["row"]])
        sets, places = np.unique(pairs["set"].to_numpy(), return_inverse=True)
        bases = pairs["bases"].cast(pl.Float32).to_numpy()
        weights = csr_array((bases, (places, pairs["row"].to_numpy())), (len(sets), len(block.dosages)))
        called = weights @ (block.dosages != MISSING).astype(np.float32)
        cells = (sets, people) if isinstance(people, slice) else np.ix_(sets, people)
        self._called[cells] += called
        self._listed[cells] += called if gaps else weights.sum(axis=1)[:, None]

    def _coverage(self) -> np.ndarray:
        """The share of a set's records at which a person has a call or, in a gVCF, the share of its bases."""
        cohort, regions, assumes = self._cohort, self._members.regions, self._counting.absent_as_ref
        chromosomes, places = np.unique(regions["chrom"].to_numpy(), return_inverse=True)
        lengths = np.zeros((len(self._copies), len(chromosomes)), np.float32)
        np.add.at(
            lengths, (regions["set"].to_numpy(), places), (regions["end"] - regions["start"] + 1).to_numpy()
        )
        held = np.zeros((len(chromosomes), len(cohort.samples)), np.float32)
        by_base, assumed = np.zeros((2, len(cohort.samples)), bool)
        for source in cohort.all_sources:
            held[np.ix_(np.isin(chromosomes, source.chromosomes), source.columns)] = 1
            if not source.reader.has_gaps:
                by_base[source.columns] |= source.reader.states_reference and not (assumes or cohort.lifted)
                assumed[source.columns] = assumes
        total = lengths.sum(axis=1, keepdims=True)
        whole = np.maximum(self._listed, total * by_base)
        shares = np.where(whole > 0, self._called / np.maximum(whole, 1), assumed)
        return shares * np.where(by_base, 1, lengths @ held / np.maximum(total, 1))
