"""Dosages of variants that have no record of their own, from the records around them."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple, get_type_hints

import numpy as np
import polars as pl

from ..genome.sites import Sites
from ..genome.tables import first_true, mask
from ..genome.variants import IDENTITY, NO_ALLELE, flipped_where, is_bases, other_strand
from ..genotypes.cohort import Cohort
from ..genotypes.overlaps import IS_REFERENCE, IS_REJECTED, OverlapCounts
from ..genotypes.quality import FAILED_FILTER
from ..genotypes.readers.base import Block
from ..genotypes.sources import Source
from .alleles import ENOUGH_EFFECTS, Evidence

UNKNOWN_BASE = "N"
_STRAY = 0.02  # REF differs between builds at fewer sites than this
_FEW_SNPS = 5
ASSUMED, INFERRED, REFERENCE_UNKNOWN = "assumed_reference", "inferred", "reference_unknown"
# How much is worked on in one pass over the files.
_PASS_DOSAGES, _PASS_RECORDS = 2**25, 2**23

col = pl.col


class Oriented(NamedTuple):
    """A wanted variant as the genotypes would write it."""

    ref: str
    alt: str
    turned: bool = False  # its REF is the wanted ALT
    flipped: bool = False  # it is on the other strand
    sure: bool = False  # its REF is known to be the reference's allele
    problem: str | None = None


class Orienter(NamedTuple):
    """Orients variants by the bases at their place, or else by the strand and order of those found."""

    evidence: Evidence
    ref_is_stated: bool  # the wanted alleles are meant as REF and ALT, and not as other and effect allele
    lifted: bool
    letters: bool  # a palindrome is taken as it is written
    raw: bool  # the genotypes are all on one strand, and a stray letter is no sign of another

    @property
    def keeps_order(self) -> bool:
        n_snps, n_reordered = self.evidence.n_snps, self.evidence.n_reordered
        if not self.ref_is_stated:
            return n_snps >= ENOUGH_EFFECTS and not n_reordered
        return n_reordered <= max(_STRAY * n_snps, n_snps >= _FEW_SNPS)

    def for_own_records(self) -> "Orienter":
        """For variants that are the cohort's own, and so have its strand and order."""
        evidence = self.evidence._replace(strand="same", n_reordered=0)
        return self._replace(evidence=evidence, ref_is_stated=True)

    def orient(
        self, ref: str | None, alt: str, sequence: str, *, certain: bool, alt_is_ref: bool
    ) -> Oriented:
        """`sequence` is what the genotypes have from the variant's position on.

        It is the reference's if `certain`, and otherwise just an allele that was seen.
        """
        if ref is None or "/" in ref:
            return self._by_one_allele(ref, alt, sequence[0], certain=certain)
        orders = [Oriented(ref, alt), Oriented(alt, ref, turned=True)][: 1 + (alt != NO_ALLELE)]
        presumed = orders[-1 if alt_is_ref else 0]
        # The builds may differ at any site, and then a sequence of the other build says nothing.
        presumed = presumed._replace(
            sure=self.keeps_order and (not self.lifted or (certain and UNKNOWN_BASE not in sequence))
        )
        if len(ref) == len(alt) == 1 and sequence[0] != UNKNOWN_BASE:
            return self._by_base(orders, sequence[0], certain=certain)
        fitting = [order for order in orders if _fits(order.ref, sequence)]
        if len(fitting) == len(orders) or (len(ref) != len(alt) and not certain):
            return presumed
        # Against the file's order, an indel that fits only backwards is another event.
        if not fitting or (len(ref) != len(alt) and presumed.sure and fitting[0].turned != presumed.turned):
            return presumed._replace(problem="alleles_differ")
        return fitting[0]._replace(sure=certain)

    def _by_base(self, orders: list[Oriented], base: str, *, certain: bool) -> Oriented:
        strand = self.evidence.strand
        mirrored = [
            Oriented(other_strand(r.ref), other_strand(r.alt), r.turned, flipped=True) for r in orders
        ]
        direct, flipped = (
            next((r._replace(sure=certain) for r in some if r.ref == base), None)
            for some in (orders, mirrored)
        )
        if direct and flipped:
            if strand == "mixed" and not self.letters:
                return direct._replace(problem="ambiguous_palindrome")
            return flipped if strand == "opposite" else direct
        # Some strand fits any one base, so other SNPs must show that there are two.
        may_flip = strand == "opposite" or self.evidence.any_flipped
        may_flip |= strand == "mixed" and not (certain or self.raw)
        return direct or (flipped if flipped and may_flip else orders[0]._replace(problem="alleles_differ"))

    def _by_one_allele(self, candidates: str | None, alt: str, base: str, *, certain: bool) -> Oriented:
        flipped = self.evidence.strand == "opposite"
        if flipped:
            candidates, alt = candidates and other_strand(candidates), other_strand(alt)
        if base == UNKNOWN_BASE:
            return Oriented(base, alt, flipped=flipped)
        if base == alt:
            return Oriented(base, NO_ALLELE, turned=True, flipped=flipped, sure=certain)
        problem = None if candidates is None or base in candidates.split("/") else "alleles_differ"
        return Oriented(base, alt, flipped=flipped, sure=certain, problem=problem)


def _fits(allele: str, sequence: str) -> bool:
    return all(base in (own, UNKNOWN_BASE) for own, base in zip(allele, sequence, strict=False))


def infer(
    wanted: pl.DataFrame, cohort: Cohort, orienter: Orienter, *, absent_as_ref: bool
) -> Iterator[Block]:
    """`wanted` has `index`, `chrom`, `pos`, `ref`, `alt`, `effect_is_ref`, and `swapped` as by a FASTA.

    The blocks have that `index`; the `chrom`, `pos`, `ref` and `alt` of their rows, and whether they `swap`
    the wanted alleles; `match`, null if nothing is known; a `problem`; and `misfit`, whether the reference
    has neither allele, where its base is known.
    """
    if wanted.is_empty():
        return
    wanted = wanted.sort("chrom", "pos")
    own = wanted.select(IDENTITY)
    if cohort.chain:
        own = cohort.chain.lift_back(own, cohort.source_reference, cohort.reference)
        wanted, own = (table.filter(own["problem"].is_null()) for table in (wanted, own))
    step = max(1, min(_PASS_DOSAGES // len(cohort.samples), _PASS_RECORDS // len(cohort.all_sources)))
    for first in range(0, len(wanted), step):
        yield _infer(wanted[first : first + step], own[first : first + step], cohort, orienter, absent_as_ref)


def _infer(
    wanted: pl.DataFrame, own: pl.DataFrame, cohort: Cohort, orienter: Orienter, absent_as_ref: bool
) -> Block:
    """`own` is `wanted` on the build of the files."""
    length = pl.max_horizontal(col("ref").str.replace("/.*", "").str.len_bytes(), col("alt").str.len_bytes())
    own = own.select(*IDENTITY, length=length.cast(pl.Int64))
    spans = own.select("chrom", start="pos", end=col("pos") + col("length") - 1)
    sites = replace(Sites.from_intervals(spans), thorough=True)
    records = {source: list(source.blocks(sites, cohort.threads)) for source in cohort.all_sources}
    blocks = {source: Block.concat(found) for source, found in records.items() if found}

    sequences = _sequences(own, blocks, cohort)
    alt_is_ref = wanted["effect_is_ref"] & ~wanted["swapped"]
    rows = zip(own["ref"], own["alt"], sequences, alt_is_ref, strict=True)
    oriented = [
        orienter.orient(ref, alt, sequence, certain=certain, alt_is_ref=stated)
        for ref, alt, (sequence, certain), stated in rows
    ]
    schema = {**get_type_hints(Oriented), "problem": str}
    table = own.select("chrom", "pos").hstack(pl.DataFrame(oriented, schema, orient="row"))
    overlaps = OverlapCounts(table, len(cohort.samples))
    for source, block in blocks.items():
        overlaps.add(block, source, gaps=source.reader.has_gaps)
    assumed = _sequenced(table, cohort) & absent_as_ref
    dosages = overlaps.dosages(assumed)

    is_known_base = pl.Series([certain and len(s) == 1 and s != UNKNOWN_BASE for s, certain in sequences])
    table = _with_outcomes(table, overlaps, dosages, assumed, cohort).with_columns(
        misfit=pl.when(is_known_base).then(table["problem"].is_not_null() | table["flipped"])
    )
    return _named(wanted, own, table, dosages, overlaps.third_alleles, by_fasta=cohort.reference is not None)


def _with_outcomes(
    oriented: pl.DataFrame, overlaps: OverlapCounts, dosages: np.ndarray, assumed: np.ndarray, cohort: Cohort
) -> pl.DataFrame:
    """Add each variant's `match`, and a `problem` where there is a reason why nobody has a dosage."""
    fillable, nobody = pl.Series(assumed.max(axis=1)), pl.Series(np.isnan(dosages).all(axis=1))
    readers = (source.reader for source in cohort.sources)
    lost_blocks = any(r.lifted and r.states_reference and not r.is_excerpt for r in readers)
    unoriented = (pl.Series(overlaps.in_reference) | fillable | lost_blocks) & ~oriented["sure"]
    why = REFERENCE_UNKNOWN if cohort.source_reference is None else "ambiguous_indel"
    reason = first_true({why: unoriented, FAILED_FILTER: pl.Series(overlaps.failed)})
    return oriented.with_columns(
        problem=pl.coalesce("problem", pl.when(nobody).then(reason)),
        match=first_true({INFERRED: pl.Series(overlaps.mentioned), ASSUMED: fillable}),
    )


def _sequences(own: pl.DataFrame, blocks: dict[Source, Block], cohort: Cohort) -> list[tuple[str, bool]]:
    """The bases from each variant's position on, and whether they are known to be the reference's."""
    places = own.select("chrom", "pos", "length").rows()
    if genome := cohort.source_reference:
        return [(genome.sequence(*place).ljust(place[2], UNKNOWN_BASE), True) for place in places]
    bases: dict[bool, dict[tuple[str, int], str]] = {True: {}, False: {}}
    for source, block in blocks.items():
        named = block.variants.filter(is_bases(col("ref")), ~IS_REJECTED | IS_REFERENCE | col("failed"))
        for chrom, pos, ref, complete in named.select("chrom", "pos", "ref", "complete").iter_rows():
            known = bases[complete or source.reader.knows_reference]
            for place, base in enumerate(ref, pos):
                known.setdefault((chrom, place), base)
    sequences = []
    for chrom, pos, length in places:
        certain = (chrom, pos) in bases[True] or (chrom, pos) not in bases[False]
        letters = (bases[certain].get((chrom, pos + i), UNKNOWN_BASE) for i in range(length))
        sequences.append(("".join(letters), certain))
    return sequences


def _sequenced(variants: pl.DataFrame, cohort: Cohort) -> np.ndarray:
    """By variant and person, whether one of the person's files has the chromosome."""
    held = np.zeros((len(variants), len(cohort.samples)), bool)
    for source in cohort.all_sources:
        if not (source.reader.has_gaps or source.reader.is_raw):
            held[np.ix_(variants["chrom"].is_in(source.chromosomes).to_numpy(), source.columns)] = True
    return held


def _named(
    wanted: pl.DataFrame,
    own: pl.DataFrame,
    oriented: pl.DataFrame,
    dosages: np.ndarray,
    others: np.ndarray,
    *,
    by_fasta: bool,
) -> Block:
    """Rows on the wanted build, with REF first. Beside a third allele, a row counts the wanted ALT.

    `others` are the copies of such alleles.
    """
    # The wanted alleles on the genotypes' strand. An other allele that is not given is the one seen.
    minus = own["alt"] != wanted["alt"]
    seen = flipped_where(minus, pl.when(oriented["turned"]).then(oriented["alt"]).otherwise(oriented["ref"]))
    ref, alt = (flipped_where(oriented["flipped"], col(name)) for name in ("ref", "alt"))
    table = wanted.with_columns(ref=pl.when(is_open(col("ref"))).then(seen).otherwise(ref), alt=alt)

    turned, swapped = oriented["turned"].to_numpy(), wanted["swapped"].to_numpy()
    third = others.max(axis=1) > 0
    counts_ref = turned ^ swapped
    counts = np.where(counts_ref[:, None], (2 - dosages - others).clip(0), dosages)  # of the wanted ALT
    # A FASTA has already put the reference's allele first, if both alleles were given on its strand.
    in_order = mask(wanted, ~is_open(col("ref")) & ~oriented["flipped"] & by_fasta)
    swap = np.where(in_order, swapped, counts_ref)
    unnamed = (table["ref"] == NO_ALLELE).to_numpy()
    counts[unnamed[:, None] & (others > 0)] = np.nan
    swap &= ~third | unnamed
    exchange = pl.Series(swap ^ swapped)
    variants = table.select(
        "index",
        "chrom",
        "pos",
        pl.when(exchange).then("alt").otherwise("ref").alias("ref"),
        pl.when(exchange).then("ref").otherwise("alt").alias("alt"),
        *oriented.select("match", "problem", "misfit"),
        swap=pl.Series(swap),
        multiallelic=pl.Series(third),
    )
    return Block(variants, np.where(swap[:, None], 2 - counts, counts))


def is_open(ref: pl.Expr) -> pl.Expr:
    """Whether the other allele is not given, or only as candidates."""
    return ref.str.contains("/", literal=True).fill_null(True)
