"""Whether a cohort bears out the custom that A1 has the effect, where a file calls its alleles A1 and A2."""

import logging

import polars as pl

from ..effects import Effects
from ..effects.alleles import against_custom, is_nearly_always
from ..effects.read import EffectsFile
from ..genome.sites import Sites
from ..genome.variants import IS_SNP, NO_ALLELE, reverse_complement
from ..genotypes.cohort import Cohort

log = logging.getLogger(__name__)

_SOME_SNPS = 200  # whose frequencies are compared
_FEWEST_SNPS = 4
_MANY_PEOPLE = 10
_MOST = 0.8  # another ancestry mirrors far fewer frequencies than 1 minus this
_INFORMATIVE = 0.1  # how far from one half a frequency must be

col = pl.col


def check_effect_allele(
    effects: Effects, matched: pl.DataFrame, records: pl.DataFrame, cohort: Cohort
) -> None:
    """Stop if the frequencies are A2's, or without them if A1 is always REF. Warn if nothing tells.

    `matched` are the rows of `effects` with their `row` in the cohort's `records`.
    """
    if not effects.layout.by_custom:
        return
    snps = matched.filter(col("row").is_not_null()).select("row", "swap", "ref", "alt", "stated_af")
    snps = snps.gather_every(len(snps) // (20 * _SOME_SNPS) + 1)
    snps = snps.filter(IS_SNP, col("ref") != reverse_complement(col("alt")))
    own = records.select(pl.all().gather(snps["row"]))
    mirrored = _mirrored(snps, own, cohort)
    first, second = (effects.layout.columns[field] for field in ("effect_allele", "other_allele"))
    if len(mirrored) >= _FEWEST_SNPS and (~mirrored).sum() >= _MOST * len(mirrored):
        log.info("%s has the effect, by custom and since the file's frequencies are its own.", first)
        return
    # A minor allele's frequency is mirrored in half the rows by chance.
    could_be_minor = not (snps["stated_af"] > 0.5).any()
    if is_nearly_always(mirrored) or (
        len(mirrored) >= _FEWEST_SNPS and mirrored.sum() >= _MOST * len(mirrored) and not could_be_minor
    ):
        count = f"{mirrored.sum():,} of {len(mirrored):,} SNPs"
        evidence = f"its frequencies are those that {second} has in {cohort.name}, at {count}"
        raise against_custom(effects.path, first, second, evidence)
    has_ref = (own["alt"] != NO_ALLELE) & (not cohort.has_raw_data)
    check_against_reference(effects, snps["swap"].filter(has_ref), cohort.name)


def check_against_reference(effects: EffectsFile, first_is_ref: pl.Series, source: object) -> None:
    """As `check_effect_allele`, with no frequencies."""
    if not effects.layout.by_custom:
        return
    first, second = (effects.layout.columns[field] for field in ("effect_allele", "other_allele"))
    if is_nearly_always(first_is_ref):
        count = f"{first_is_ref.sum():,} of {len(first_is_ref):,} SNPs"
        raise against_custom(effects.path, first, second, f"{first} is the REF of {source} at {count}")
    effects.warn_if_by_custom()


def _mirrored(snps: pl.DataFrame, own: pl.DataFrame, cohort: Cohort) -> pl.Series:
    """For the SNPs that can show it, whether A1 is rare in one of the two and common in the other."""
    informative = (col("stated_af") - 0.5).abs() > _INFORMATIVE
    snps = snps.hstack(own.select("variant", "chrom", "pos", col("^af$"))).filter(informative)
    if "af" not in snps.columns and len(snps := snps.head(_SOME_SNPS)):
        blocks = [
            block.variants.select("variant", "af") for block in cohort.blocks(Sites.at(snps), packed=True)
        ]
        snps = snps.join(pl.concat(blocks).unique("variant"), on="variant") if blocks else snps.clear()
    if snps.is_empty():
        return pl.Series(dtype=pl.Boolean)
    distance = (col("af") - 0.5).abs()
    # Where many people all have one allele, the record is more likely at fault than the file.
    snps = snps.filter(distance > _INFORMATIVE, (distance < 0.5) | (len(cohort.samples) < _MANY_PEOPLE))
    return snps.select((col("stated_af") < 0.5) ^ (col("af") < 0.5) ^ col("swap")).to_series()
