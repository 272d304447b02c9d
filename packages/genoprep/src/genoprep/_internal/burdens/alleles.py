"""Which allele of a variant is rare: found once, in the training cohort, and looked up ever after."""

import logging

import polars as pl

from ..base.burdens import CLASSES, COMMON, DEFINITION_SCHEMA, RARE, RARE_REFERENCE, SET_NAME
from ..base.errors import UserError, examples
from ..genome.sites import Sites
from ..genome.tables import IS_USABLE
from ..genome.variants import IS_INDEL, parse_variant
from ..genotypes.cohort import Cohort
from .members import Members, listed, trimmed, with_lists

log = logging.getLogger(__name__)

AT_RARE_REFERENCE = "at_rare_reference"
_ENOUGH_PEOPLE = 20  # to show which allele is the minor one

col = pl.col
_SITE = pl.concat_str("chrom", "pos", IS_INDEL, separator=":").alias("site")
_REVERSED = pl.concat_str("chrom", "pos", "alt", "ref", separator=":").alias("reversed")


def define(sets: pl.DataFrame, cohort: Cohort, max_maf: float) -> pl.DataFrame:
    """The definition of burdens for `sets`, with the frequencies of `cohort`.

    A rare ALT counts like one that was never seen, so it is recorded only where ALT may be either allele.
    """
    if 2 * (n_people := len(cohort.samples)) * max_maf < 1:
        raise UserError(
            f"{cohort.name} has too few people ({n_people:,}) to show that an allele's frequency is within "
            f"{max_maf:g}. Take the frequencies of a training cohort with --like, or raise --max-maf."
        )
    members, af = Members(sets, cohort), col("af")
    # A file of some of the people leaves out the sites where none of them has ALT.
    overall = af * (1 - col("missing")) if cohort.joined and not cohort.states_reference else af
    is_major = ((1 - af).round(10) <= max_maf) & (overall > 0.5)
    kind = pl.when(is_major).then(pl.lit(RARE_REFERENCE)).when(overall.round(10) <= max_maf)
    found, n_found = [], 0
    for block in cohort.blocks(members.sites, packed=True):
        records = trimmed(block.variants.filter(IS_USABLE, af.is_not_null()))
        pairs = members.overlaps(records).filter("member")
        kinds = records.select("variant", kind=kind.then(pl.lit(RARE)).otherwise(pl.lit(COMMON)))
        kinds = kinds[pairs["row"]].with_columns(pairs["set"])
        found.append(kinds.filter(col("kind") != RARE) if cohort.knows_reference else kinds)
        n_found += len(kinds)
    if not n_found:
        shown = examples(listed(sets.head(3), "members")["members"])
        raise UserError(
            f"{cohort.name} has no variant of any set ({shown}). Check that both are on one genome build, "
            "and name chromosomes and variants alike."
        )
    for name in CLASSES:
        sets = with_lists(sets, name, pl.concat(found).filter(kind=name).rename({"variant": name}))
    facts = {"max_maf": max_maf, "build": cohort.build, "knows_reference": cohort.knows_reference}
    return sets.with_columns(**{name: pl.lit(fact) for name, fact in facts.items()}).cast(DEFINITION_SCHEMA)  # type: ignore[arg-type]


def extended(definition: pl.DataFrame, sets: pl.DataFrame) -> pl.DataFrame:
    """With the further members that its sets have in `sets`, as from a new cohort's annotation."""
    own = definition.select(SET_NAME).join(
        sets.select(SET_NAME, "members"), "set", "left", maintain_order="left"
    )
    if not (shared := own["members"].count()):
        names = examples(own["set"]), examples(sets.select(SET_NAME)["set"])
        raise UserError("--like has the sets {}, and --sets has {}. Name them alike.".format(*names))
    if others := len(sets) - shared:
        log.info("%s sets were not there in training, and are left out.", f"{others:,}")
    return with_lists(definition, "members", pl.concat(listed(each, "members") for each in (definition, own)))


class Alleles:
    """Says of each record of `cohort` whether it is `COMMON`, or which of its alleles is rare."""

    def __init__(self, definition: pl.DataFrame, cohort: Cohort, sites: Sites) -> None:
        self._kinds = {variant: name for name in CLASSES for variant in listed(definition, name)[name]}
        self.rare_references = listed(definition, RARE_REFERENCE).rename({RARE_REFERENCE: "variant"})
        self.rare_references = self.rare_references.with_columns(parse_variant(col("variant")))
        self._sites = set(self.rare_references.select(_SITE)["site"])
        self.are_references = bool(definition["knows_reference"][0])  # or just the second allele of a file
        self._may_reverse = not (self.are_references and cohort.knows_reference)
        self._by_frequency = not cohort.knows_reference and (
            len(cohort.samples) >= _ENOUGH_PEOPLE or self._any_reversed(cohort, sites)
        )

    def classes(self, records: pl.DataFrame) -> pl.Series:
        """One of `CLASSES` for each of the `trimmed` records, or `AT_RARE_REFERENCE`."""
        rows = records.select("variant", _REVERSED, _SITE, col("af").fill_null(0)).iter_rows()
        return pl.Series([self._class_of(*row) for row in rows], dtype=pl.String)

    def _class_of(self, variant: str, reverse: str, site: str, af: float) -> str:
        kind = self._kinds.get(variant)
        if kind is None and self._may_reverse and (other := self._kinds.get(reverse)):
            return {RARE: RARE_REFERENCE, RARE_REFERENCE: RARE}.get(other, other)
        if site in self._sites and kind != RARE_REFERENCE:
            return AT_RARE_REFERENCE  # whatever is not the major allele counts there already
        return kind or (RARE_REFERENCE if self._by_frequency and af > 0.5 else RARE)

    def _any_reversed(self, cohort: Cohort, sites: Sites) -> bool:
        """If so, the order of a new variant's alleles does not tell which is the usual one."""
        chunks = (trimmed(chunk).select("variant", _REVERSED) for chunk in cohort.variants(sites))
        pairs = (pair for chunk in chunks for pair in chunk.iter_rows())
        return any(variant not in self._kinds and reverse in self._kinds for variant, reverse in pairs)
