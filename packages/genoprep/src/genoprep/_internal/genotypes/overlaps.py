"""Copies of a variant, counted from the records that overlap it."""

from enum import IntEnum, auto
from itertools import starmap

import numpy as np
import polars as pl

from ..genome.sites import last_positions
from ..genome.tables import mask
from ..genome.variants import IDENTITY, IS_SNP, IS_SYMBOLIC, NO_ALLELE, Variant, trim
from .readers.base import Block
from .sources import Source
from .split_records import DELETED

_CARRIER = 0.5  # copies
_REPLACING = ("<DEL", "<CN0", "<CNV", "<INV")  # structural alleles that do not leave their bases in place
_CHROMOSOME_SPAN = 2**40

col = pl.col
# A record with no ALT has calls of the reference genome or, as in a PLINK file, names the only allele seen.
IS_REFERENCE = (col("alt") == NO_ALLELE) & col("complete")
IS_BLOCK = IS_REFERENCE & col("end").is_not_null()
IS_MONOMORPHIC = (col("alt") == NO_ALLELE) & ~col("complete")
IS_REJECTED = col("failed") | col("problem").is_not_null()
_FLAGS = ["complete", "failed", IS_BLOCK.alias("block"), IS_REJECTED.alias("rejected"), IS_SYMBOLIC]


class Relation(IntEnum):
    """What a record's ALT, or else its only allele, is to a wanted variant."""

    SAME = auto()
    REVERSED = auto()  # the record counts the wanted REF
    CONTAINS = auto()  # a longer substitution with the wanted ALT in it
    THIRD = auto()  # a third allele
    MASKS = auto()  # the site is deleted, or changed in a way that cannot be told from the wanted one
    UNCHANGED = auto()  # the wanted bases stay as they are
    ONLY_REF = auto()
    ONLY_ALT = auto()
    ONLY_THIRD = auto()
    ONLY_BASE = auto()  # one of the bases of the wanted REF
    REFERENCE = auto()
    NONE = auto()


class OverlapCounts:
    """What the records added so far say about each person at `wanted` variants.

    `wanted` has `chrom`, `pos`, `ref`, `alt`, and `sure`: whether REF is known to be the reference's allele,
    without which a reference block tells nothing. A person has a count if every base of REF is called.
    """

    def __init__(self, wanted: pl.DataFrame, n_people: int) -> None:
        self._wanted = wanted
        self._sure = wanted["sure"].to_numpy()
        self._chromosomes = {chrom: i for i, chrom in enumerate(wanted["chrom"].unique())}
        lengths = last_positions(wanted) - wanted["pos"].to_numpy() + 1
        self._starts = np.cumsum(lengths) - lengths
        self._variant_of_base = np.repeat(np.arange(len(wanted)), lengths)
        self._places = np.repeat(self._keys(wanted) - self._starts, lengths) + np.arange(lengths.sum())
        self._order = np.argsort(self._places, kind="stable")
        # By base and person, whether some record has a call, and whether some record lacks one.
        self._called, self._uncalled = np.zeros((2, len(self._variant_of_base), n_people), bool)
        # By variant and person: the same of a record of the whole variant,
        self._called_whole, self._uncalled_whole = np.zeros((2, len(wanted), n_people), bool)
        # whether a block or an allele that they carry covers the site, or a deletion or failure masks it,
        self._called_elsewhere, self._masked = np.zeros((2, len(wanted), n_people), bool)
        # and the copies of ALT in its own record, of ALT within MNPs, and of third alleles.
        self._own, self._in_mnps, self.third_alleles = np.zeros((3, len(wanted), n_people), np.float32)
        # For each variant, whether some record speaks of it, calls the reference there, or has failed.
        self.mentioned, self.in_reference, self.failed = np.zeros((3, len(wanted)), bool)

    def add(
        self, block: Block, source: Source, *, only: np.ndarray | None = None, gaps: bool = False
    ) -> None:
        """Take in a file's records; for `only` some variants, if given.

        With `gaps`, a missing dosage does not show that the person could not be called.
        """
        columns = source.columns
        if source.reader.is_raw:  # a letter there is one base, and never the allele of an indel
            block, snps = block.filter(col("alt") != "I"), mask(self._wanted, IS_SNP)
            only = snps if only is None else only & snps
        rows, bases = self._overlaps(block.variants)
        if only is not None:
            chosen = only[self._variant_of_base[bases]]
            rows, bases = rows[chosen], bases[chosen]
        if not len(rows):
            return
        variants = self._variant_of_base[bases]
        relation = self._relations(block.variants, rows, bases)
        flags = block.variants.select(_FLAGS).to_numpy()
        complete, failed, is_block, rejected, symbolic = flags[rows].T
        dosages = block.dosages[rows]
        called, carries = ~np.isnan(dosages), dosages > _CARRIER

        def of(*relations: Relation) -> np.ndarray:
            return np.isin(relation, relations)

        def mark(state: np.ndarray, places: np.ndarray, pairs: np.ndarray, values: np.ndarray) -> None:
            if not pairs.any():
                return
            touched, totals = _totals(places[pairs], values[pairs])
            state[np.ix_(touched, columns)] = np.maximum(state[np.ix_(touched, columns)], totals)

        reference, same = of(Relation.REFERENCE), of(Relation.SAME, Relation.REVERSED)
        whole = same | of(Relation.CONTAINS, Relation.ONLY_REF, Relation.ONLY_ALT)
        informative = (whole | complete | of(Relation.ONLY_BASE)) & (self._sure[variants] | ~reference)
        informative &= ~symbolic & ~of(Relation.NONE, Relation.ONLY_THIRD)
        self.mentioned[variants[informative & ~rejected]] = True
        self.mentioned[variants[of(Relation.NONE) & ~called.any(axis=1) & ~symbolic]] = True
        self.in_reference[variants[reference]] = True
        self.failed[variants[failed & ~symbolic]] = True

        mark(self._called, bases, informative & ~rejected, called)
        mark(self._uncalled, bases, ~symbolic & (not gaps), ~called | (rejected & reference)[:, None])
        mark(self._called_whole, variants, whole & ~rejected, called)
        mark(self._uncalled_whole, variants, same & ~rejected & (not gaps), ~called)
        mark(self._called_elsewhere, variants, reference & is_block & ~rejected, called)
        accounts_for = (complete | of(Relation.CONTAINS)) & ~same & ~rejected
        mark(self._called_elsewhere, variants, accounts_for, carries)
        mark(self._masked, variants, (rejected & ~reference) | of(Relation.MASKS), carries)
        mark(self._masked, variants, rejected & whole, np.ones_like(called))

        uncounted = of(Relation.REVERSED, Relation.ONLY_ALT, Relation.ONLY_THIRD)  # the allele is their REF
        copies = np.nan_to_num(np.where(uncounted[:, None], 2 - dosages, dosages))
        # A record meets a variant at each base that they share, and counts once.
        once = np.r_[True, (rows[1:] != rows[:-1]) | (variants[1:] != variants[:-1])] & ~rejected
        in_mnp = once & of(Relation.CONTAINS)
        # Alleles of one record, split or not, lie on different chromosomes.
        siblings = in_mnp & _share_ref(block.variants, rows, variants, in_mnp, of(Relation.SAME))
        mark(self._own, variants, siblings | (once & (same | of(Relation.ONLY_ALT))), copies)
        mark(self._in_mnps, variants, in_mnp, copies)
        mark(self.third_alleles, variants, once & of(Relation.THIRD, Relation.ONLY_THIRD), copies)

    def dosages(self, assumed: np.ndarray | None = None) -> np.ndarray:
        """Copies of ALT. Where `assumed`, by variant and person, a base with no record is the reference's."""
        known = self._called
        if assumed is not None:
            known = known | ((assumed & self._sure[:, None])[self._variant_of_base] & ~self._uncalled)
        known = (np.logical_and.reduceat(known, self._starts) | self._called_whole) & ~self._masked
        # VCF 4.5 and `bcftools merge` leave out the call of a person whom another record accounts for.
        known &= ~self._uncalled_whole | self._called_elsewhere
        # A file may list a substitution both whole and in parts.
        return np.where(known, np.maximum(self._own, self._in_mnps).clip(0, 2), np.float32("nan"))

    def _keys(self, table: pl.DataFrame) -> np.ndarray:
        """Positions on one line through all chromosomes."""
        number = table["chrom"].replace_strict(self._chromosomes, default=-1, return_dtype=pl.Int64)
        return number.to_numpy() * _CHROMOSOME_SPAN + table["pos"].to_numpy()

    def _overlaps(self, records: pl.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        """Each record with each wanted base that it covers, in the order of both."""
        first, places = self._keys(records), self._places[self._order]
        reach = np.minimum(last_positions(records) - records["pos"].to_numpy(), _CHROMOSOME_SPAN // 2)
        low, high = np.searchsorted(places, first), np.searchsorted(places, first + reach, side="right")
        counts = high - low
        rows = np.repeat(np.arange(len(records)), counts)
        bases = self._order[np.repeat(high - np.cumsum(counts), counts) + np.arange(len(rows))]
        order = np.lexsort([bases, rows])
        return rows[order], bases[order]

    def _relations(self, records: pl.DataFrame, rows: np.ndarray, bases: np.ndarray) -> np.ndarray:
        relations = np.full(len(rows), Relation.REFERENCE)
        pairs = np.flatnonzero(~mask(records, IS_REFERENCE)[rows])
        variants = self._variant_of_base[bases[pairs]]
        monomorphic = set(records.filter(IS_MONOMORPHIC).select("chrom", "pos").iter_rows())
        # `0 C` could be the deletion CT>C. It is not if the T has a record, or if a variant has C as REF.
        references = set(self._wanted.select("chrom", "pos", "ref").iter_rows()) if monomorphic else set()
        wanted = self._wanted[variants].select("pos", "ref", "alt").iter_rows()
        own = records[rows[pairs]].select(*IDENTITY, "multiallelic", IS_REJECTED).iter_rows()
        first_rows: dict[tuple[object, ...], int] = {}
        for pair, variant, record in zip(pairs.tolist(), starmap(Variant, wanted), own, strict=True):
            chrom, pos, ref, alt, multiallelic, rejected = record
            if alt == NO_ALLELE:
                is_base = (chrom, pos + 1) in monomorphic or (chrom, pos, ref) in references
                relations[pair] = _relate_only_allele(variant, pos, ref, is_base=is_base)
            elif first_rows.setdefault((chrom, pos, ref, alt, rejected), rows[pair]) != rows[pair]:
                relations[pair] = Relation.UNCHANGED  # a duplicate counts once
            else:
                relation = _relate(variant, Variant(pos, ref, alt))
                miscounted = multiallelic and relation == Relation.REVERSED
                relations[pair] = Relation.MASKS if miscounted else relation
        return relations


def _relate(wanted: Variant, record: Variant) -> Relation:
    """What a chromosome with the ALT of `record` has at a variant that the record overlaps."""
    if record.alt.startswith("<"):
        removed = record.alt.startswith(_REPLACING) and wanted.pos + len(wanted.ref) - 1 > record.pos
        return Relation.MASKS if removed else Relation.UNCHANGED
    if record.alt == DELETED:
        return Relation.MASKS
    if wanted.alt != NO_ALLELE:
        wanted = trim(*wanted)
    record = trim(*record)
    if record == wanted:
        return Relation.SAME
    substitutes = len(wanted.ref) == len(wanted.alt)
    if substitutes and record == (wanted.pos, wanted.alt, wanted.ref):
        return Relation.REVERSED
    if len(record.ref) == len(record.alt):
        return _relate_substitution(wanted, record) if substitutes else Relation.UNCHANGED
    anchor = int(record.ref[:1] == record.alt[:1])  # trimming leaves at most one shared base
    first, last = record.pos + anchor, record.pos + len(record.ref) - 1  # the bases that are gone
    if substitutes:
        gone = max(first, wanted.pos) <= min(last, wanted.pos + len(wanted.ref) - 1)
        return Relation.MASKS if gone else Relation.UNCHANGED
    # An indel as long as the wanted one may be that one, written further along a repeat.
    as_long = len(record.ref) - len(record.alt) == len(wanted.ref) - len(wanted.alt)
    if record.pos == wanted.pos and anchor:
        return Relation.THIRD
    return Relation.MASKS if as_long or first <= wanted.pos <= last else Relation.UNCHANGED


def _relate_substitution(wanted: Variant, record: Variant) -> Relation:
    bases = enumerate(zip(record.ref, record.alt, strict=True), record.pos)
    changes = {pos: new for pos, (old, new) in bases if old != new}
    allele = "".join(changes.get(wanted.pos + i, base) for i, base in enumerate(wanted.ref))
    if allele == wanted.ref:
        return Relation.UNCHANGED
    if allele == wanted.alt:
        return Relation.CONTAINS
    # Part of a longer substitution: the rest may be in other records, on either chromosome.
    is_part = all(base in pair for base, *pair in zip(allele, wanted.ref, wanted.alt, strict=True))
    return Relation.MASKS if is_part else Relation.THIRD


def _relate_only_allele(wanted: Variant, pos: int, allele: str, *, is_base: bool) -> Relation:
    """`is_base` says that a record's only allele, of one letter, may stand for just that base."""
    is_snp = len(wanted.ref) == len(wanted.alt) == 1
    if allele == NO_ALLELE:
        return Relation.NONE
    if pos == wanted.pos and allele == wanted.ref:
        return Relation.ONLY_REF
    if pos == wanted.pos and allele == wanted.alt and not (is_base and len(allele) == 1 and not is_snp):
        return Relation.ONLY_ALT
    if pos >= wanted.pos and allele == wanted.ref[pos - wanted.pos]:
        return Relation.ONLY_BASE
    return Relation.ONLY_THIRD if is_snp and len(allele) == 1 else Relation.NONE


def _share_ref(
    records: pl.DataFrame, rows: np.ndarray, variants: np.ndarray, some: np.ndarray, others: np.ndarray
) -> np.ndarray:
    """For each pair of record and variant, whether one of the `others` has its variant, position and REF."""
    if not some.any():
        return some
    keys = records[rows].select(pl.struct("pos", "ref", variant=pl.Series(variants))).to_series()
    return keys.is_in(keys.filter(others).implode()).to_numpy()


def _totals(groups: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct `groups`, and for each the sum of its rows of `values`; of flags, whether any is set."""
    order = np.argsort(groups, kind="stable")
    distinct, starts = np.unique(groups[order], return_index=True)
    return distinct, np.add.reduceat(values[order], starts, dtype=values.dtype)
