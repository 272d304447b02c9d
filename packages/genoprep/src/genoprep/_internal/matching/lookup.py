"""Fetch from a cohort the records that wanted variants may match, and match them."""

from pathlib import Path

import numpy as np
import polars as pl

from ..genome.sites import Sites
from ..genome.tables import IS_USABLE, set_rows
from ..genome.variants import IDENTITY, IS_INDEL, other_af, trim_alleles
from ..genotypes.cohort import Cohort
from ..genotypes.dosages import pack
from ..genotypes.extract import Extract
from ..genotypes.readers.base import Block
from .alleles import AMBIGUOUS, Ambiguous, Evidence, match_alleles, with_defaults
from .inference import Orienter
from .overlapping import Keep, Records

_LONGEST_SHIFT = 300  # how far to the right of its left-aligned place an indel is looked for
_ANCESTRY_SAMPLE = 1000  # SNPs whose frequencies are compared when only some are read
_IS_INDEL = IS_INDEL.fill_null(False)
_MAY_LAG = _IS_INDEL & pl.col("may_lag")
_IS_LOOKED_FOR = pl.col("status").is_null() | pl.col("evidence_only")
_MATCH = ["row", "swap", "match", "status"]


def find_with_dosages(
    wanted: pl.DataFrame,
    cohort: Cohort,
    scratch: Path,
    *,
    ambiguous: Ambiguous,
    effects: bool = False,
    absent_as_ref: bool = False,
) -> tuple[pl.DataFrame, Extract]:
    """`wanted` with the columns of `match_alleles`, and the records that its `row` counts.

    It takes one pass, and a second over the sites whose dosages follow from other records than their own.
    With `absent_as_ref`, a site that no record covers has two reference alleles.
    """
    wanted = locate(wanted, cohort)
    found = cohort.extract(sites_of(wanted, cohort), scratch)
    keys, matched, orienter = _match(wanted, found.variants, cohort, ambiguous, effects)

    def keep(new: Block) -> None:
        found.dosages.append(pack(new.dosages)[0])

    records = Records(found.variants, cohort, orienter, keep, absent_as_ref=absent_as_ref)
    matched = records.correct(records.add_unlisted(keys, matched), found)
    return wanted.drop(_MATCH, strict=False).hstack(matched), Extract(records.table, found.dosages)


def find_listed(
    wanted: pl.DataFrame,
    cohort: Cohort,
    *,
    ambiguous: Ambiguous,
    effects: bool = False,
    keep: Keep = lambda _: None,
    scratch: Path | None = None,
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """As `find_with_dosages`, decoding only the genotypes that could settle a match.

    `keep` is given the rows that are inferred, since the cohort's blocks do not have them. With a `scratch`
    folder, so are the rows that overlapping records change.
    """
    wanted = locate(wanted, cohort)
    found = cohort.list_variants(sites_of(wanted, cohort))
    return match_listed(
        wanted, found, cohort, ambiguous=ambiguous, effects=effects, keep=keep, scratch=scratch
    )


def match_listed(
    wanted: pl.DataFrame,
    found: pl.DataFrame,
    cohort: Cohort,
    *,
    ambiguous: Ambiguous,
    effects: bool,
    keep: Keep,
    scratch: Path | None,
    absent_as_ref: bool = False,
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """`find_listed`, for `wanted` variants that are located, and the records `found` at their sites."""
    keys, matched, orienter = _match(wanted, found, cohort, ambiguous, effects)
    open_rows = matched.filter(pl.col("status").is_in(AMBIGUOUS))["row"]
    if ambiguous == "frequency" and len(open_rows):
        settled = matched.with_columns(keys["evidence_only"]).filter(_IS_LOOKED_FOR)["row"].drop_nulls()
        sample = settled.gather_every(max(1, len(settled) // _ANCESTRY_SAMPLE))
        blocks = cohort.blocks(Sites.at(found[pl.concat([open_rows, sample])]), packed=True)
        frequencies = pl.concat(block.variants.select("variant", "af", "problem") for block in blocks)
        frequencies = frequencies.filter(IS_USABLE).unique("variant").drop("problem")
        found = found.join(frequencies, on="variant", how="left", maintain_order="left")
        keys, matched, orienter = _match(wanted, found, cohort, ambiguous, effects)
    records = Records(found, cohort, orienter, keep, absent_as_ref=absent_as_ref)
    matched = records.add_unlisted(keys, matched)
    if scratch is not None:
        matched = records.correct_listed(matched, scratch)
    return wanted.drop(_MATCH, strict=False).hstack(matched), records.table


def match_records(
    wanted: pl.DataFrame,
    records: pl.DataFrame,
    cohort: Cohort,
    *,
    ambiguous: Ambiguous,
    effects: bool = False,
    evidence: Evidence | None = None,
) -> tuple[pl.DataFrame, Evidence]:
    """`wanted`, already located, with its matches among `records` that were read before. None is inferred."""
    _, matched, orienter = _match(wanted, records, cohort, ambiguous, effects, evidence)
    return wanted.drop(_MATCH, strict=False).hstack(matched), orienter.evidence


def locate(wanted: pl.DataFrame, cohort: Cohort) -> pl.DataFrame:
    """`wanted` with the cohort's chromosome names, and its positions for rows that have only an ID."""
    wanted = cohort.adopt_chromosomes(wanted)
    unplaced = (pl.col("chrom").is_null() | pl.col("pos").is_null()) & pl.col("status").is_null()
    key = pl.col("id").str.to_lowercase().str.replace(r"^(rs\d+)[:_].*", "$1")  # IMPUTE2 adds the position
    ids = wanted.filter(unplaced).select(key.hash()).to_series()
    if ids.is_empty():
        return wanted
    hashes = np.unique(ids.to_numpy())
    hits = [pl.DataFrame(schema={"key": pl.String, "own_chrom": pl.String, "own_pos": pl.Int64})]
    for chunk in cohort.variants():
        chunk = chunk.filter(IS_USABLE, pl.col("id").is_not_null())
        chunk = chunk.with_columns(pl.col("id").str.split(";")).explode("id")
        own = chunk.select(key.hash()).to_series().to_numpy()
        listed = hashes[np.searchsorted(hashes, own).clip(max=len(hashes) - 1)] == own
        hits.append(trim_alleles(chunk.filter(listed)).select(key=key, own_chrom="chrom", own_pos="pos"))
    places = pl.concat(hits).unique().group_by("key").agg(pl.first("own_chrom", "own_pos"), places=pl.len())
    unique = unplaced & (pl.col("places") == 1)
    reason = pl.when(pl.col("places") > 1).then(pl.lit("not_unique")).otherwise(pl.lit("id_not_found"))
    return (
        wanted.with_columns(key=key)
        .join(places, on="key", how="left", maintain_order="left")
        .with_columns(
            chrom=pl.when(unique).then("own_chrom").otherwise("chrom"),
            pos=pl.when(unique).then("own_pos").otherwise("pos"),
            status=pl.when(unplaced & ~unique.fill_null(False)).then(reason).otherwise("status"),
        )
        .select(wanted.columns)
    )


def sites_of(wanted: pl.DataFrame, cohort: Cohort) -> Sites:
    """Where the records that could match `wanted` lie."""
    keys = trim_alleles(_normalized(with_defaults(wanted), cohort).filter(_IS_LOOKED_FOR))
    reach = _IS_INDEL.cast(pl.Int64) * (_LONGEST_SHIFT if cohort.reference else 0)
    start = pl.col("pos") - _MAY_LAG.cast(pl.Int64)
    return Sites.from_intervals(keys.select("chrom", start=start, end=pl.col("pos") + reach))


def _shifted_back(wanted: pl.DataFrame, found: pl.DataFrame, cohort: Cohort) -> pl.DataFrame:
    """Move back by a base the indels that `may_lag`, if they fit there and not here.

    The first of these that tells the two places apart decides: a record with the same alleles, the FASTA's
    base, and a record of any indel.
    """
    rows = wanted.select(_MAY_LAG.arg_true()).to_series()
    if rows.is_empty():
        return wanted
    lagging, indels = (
        trim_alleles(table.select(IDENTITY)) for table in (wanted[rows], found.filter(_IS_INDEL))
    )
    alleles = [pl.min_horizontal("ref", "alt").alias("first"), pl.max_horizontal("ref", "alt").alias("last")]

    def is_listed(step: int, letters: list[pl.Expr]) -> pl.Series:
        listed = indels.select(pl.struct("chrom", "pos", *letters).implode()).to_series()
        return lagging.select(pl.struct("chrom", pl.col("pos") - step, *letters).is_in(listed)).to_series()

    def is_anchored(step: int) -> pl.Series:
        genome = cohort.reference
        return pl.Series(
            bool(genome and chrom and pos and ref[0] == alt[0] and genome.has(chrom, pos - step, ref[0]))
            for chrom, pos, ref, alt in lagging.iter_rows()
        )

    with_alleles = [is_listed(step, alleles) for step in (0, 1)]
    if with_alleles[0].all() and not with_alleles[1].any():
        return wanted
    signs = ([with_alleles[step], is_anchored(step), is_listed(step, [])] for step in (0, 1))
    places = zip(*signs, strict=True)
    back = pl.coalesce(*(pl.when(here != before).then(before) for here, before in places), False)
    moved = wanted[rows].select(pl.col("pos") - back.cast(pl.Int64)).to_series()
    return set_rows(wanted, rows, pos=moved)


def _normalized(wanted: pl.DataFrame, cohort: Cohort) -> pl.DataFrame:
    """`wanted` as the cohort's FASTA, if any, spells it; `swapped` where that exchanged the alleles."""
    if cohort.reference is None:
        return wanted.with_columns(swapped=False)
    keys = cohort.reference.normalize(wanted.with_columns(problem=pl.when(~_IS_LOOKED_FOR).then("status")))
    return keys.with_columns(af=other_af("swapped"))


def _match(
    wanted: pl.DataFrame,
    found: pl.DataFrame,
    cohort: Cohort,
    ambiguous: Ambiguous,
    effects: bool,
    evidence: Evidence | None = None,
) -> tuple[pl.DataFrame, pl.DataFrame, Orienter]:
    """`wanted` as it is looked for, its matches among the records, and how to orient those that have none."""
    keys = _normalized(_shifted_back(with_defaults(wanted), found, cohort), cohort)
    matched, evidence = match_alleles(keys, found, ambiguous=ambiguous, effects=effects, evidence=evidence)
    stated = not effects or keys["ref_is_stated"].any()
    orienter = Orienter(
        evidence, stated, cohort.lifted, letters=ambiguous == "letters", raw=cohort.has_raw_data
    )
    return keys, matched.with_columns(swap=matched["swap"] ^ keys["swapped"]), orienter
