"""Checks on a match: whether the variants can be meant for the cohort, and why few are found.

The cause may be the build, an absent chromosome, sparse genotypes or IDs that differ.
"""

import logging
from typing import NamedTuple

import numpy as np
import polars as pl

from ..base.errors import UserError, examples
from ..base.loci import genome_order
from ..genome.outcomes import ABOVE_P
from ..genome.sites import Sites
from ..genome.variants import NO_ALLELE, reverse_complement
from ..genotypes.cohort import Cohort
from .alleles import AMBIGUOUS
from .inference import ASSUMED, REFERENCE_UNKNOWN

log = logging.getLogger(__name__)

NOT_FOUND = ["absent", "alleles_differ", "id_not_found", "not_unique"]
_LOW = 0.5  # a share of matches below this is explained
BY_CHANCE = 0.03  # positions of two builds coincide less often than this
_FEW = 5
_LISTED_GENOTYPES = 2 * 10**9  # how much of a cohort is listed in search of the cause
_LIFT = "Lift the genotypes with --chain FILE, or the other file with `genoprep liftover`."

col = pl.col
_FAR = 0.3
_STANDARD_ERRORS = 4
_WIDESPREAD = 0.2  # a change of continental ancestry mirrors far fewer frequencies than this


class _Cause(NamedTuple):
    text: str
    fatal: bool = False


def check_builds(source: object, build: str | None, cohort: Cohort) -> None:
    """Stop if both builds are known and differ."""
    if build and cohort.build and build != cohort.build:
        raise UserError(
            f"{source} is on genome build {build} and {cohort.name} on {cohort.build}. {_LIFT} "
            "If the genotypes' header is wrong, name their build with --build."
        )


def check_match(
    matched: pl.DataFrame,
    cohort: Cohort,
    source: object,
    *,
    allow_absent_chromosomes: bool,
    sparse: bool = False,
) -> None:
    """Stop if the variants of `source` cannot be meant for this cohort; warn if few are found.

    A `sparse` cohort is expected to lack most variants. One file may well hold a few chromosomes only, but
    a gap in a set of files is taken for a forgotten file.
    """
    asked, absent, elsewhere = _asked(matched, cohort)
    if asked.is_empty():
        raise UserError(f"{source} has no usable variant.")
    if absent:
        text = _absent_text(absent, len(asked) - len(elsewhere), len(asked), cohort, source)
        needed = any(chrom.isdigit() or chrom == "X" for chrom in absent)
        if elsewhere.is_empty():
            held = examples(sorted(cohort.chromosomes), 5) or "no variants"
            raise UserError(f"{text} It has {held}. Give all of its files together, as one cohort.")
        if needed and len(cohort.sources) > 1 and not allow_absent_chromosomes:
            raise UserError(f"{text} Add the missing file, or pass --allow-absent-chromosomes.")
        log.warning("%s", text)
    _report_unsettled(asked["status"].is_in(AMBIGUOUS[:2]).sum())
    if elsewhere["found"].sum() < _LOW * len(elsewhere):
        cause = _cause(elsewhere, cohort)
        text = f"{_count_text(elsewhere, cohort, source)} {cause.text}"
        if cause.fatal or not elsewhere["found"].any():
            raise UserError(text)
        if not sparse:
            log.warning("%s", text)


def passes_plainly(examples: pl.DataFrame) -> bool:
    """`check_match` for rows that each stand for `copies`, as long as most are found, on every chromosome."""
    found, copies = col("row").is_not_null(), col("copies")
    chromosomes = examples.drop_nulls("chrom").group_by("chrom").agg(found.any())
    if not (
        chromosomes["row"].all() and examples.select(copies.filter(found).sum() >= _LOW * copies.sum()).item()
    ):
        return False
    _report_unsettled(examples.filter(col("status").is_in(AMBIGUOUS[:2]))["copies"].sum())
    return True


def _report_unsettled(count: object) -> None:
    if count:
        log.info("%s variants fit two ways; `--ambiguous letters` takes them as written.", f"{count:,}")


def explain_low_match(matched: pl.DataFrame, cohort: Cohort, source: object) -> str:
    """The likeliest reason that some variants of `source` are not in the cohort, with its evidence."""
    asked, absent, elsewhere = _asked(matched, cohort)
    on_absent = len(asked) - len(elsewhere)
    unsettled = int(asked["status"].is_in(AMBIGUOUS).sum())
    not_found = len(elsewhere) - int(elsewhere["found"].sum())
    unusable = asked.filter("found", ~col("status").is_in(AMBIGUOUS))["status"]
    if len(unusable) > max(on_absent, not_found, unsettled):
        return f"{len(unusable):,} variants have records that cannot be used, most as {unusable.mode()[0]}."
    if on_absent > max(not_found, unsettled):
        return _absent_text(absent, on_absent, len(asked), cohort, source) + " Add the missing file."
    if unsettled > not_found:
        return f"{unsettled:,} variants could be read two ways; --ambiguous says how to settle them."
    if not not_found:
        return "The variants are there, but many of their genotypes are missing."
    return f"{_count_text(elsewhere, cohort, source)} {_cause(elsewhere, cohort).text}"


def _asked(matched: pl.DataFrame, cohort: Cohort) -> tuple[pl.DataFrame, list[str], pl.DataFrame]:
    """The rows that were looked for, with `found`; their absent chromosomes; the rows on the rest."""
    found = col("row").is_not_null()
    looked_for = found | col("status").is_in(NOT_FOUND)
    asked = matched.filter(looked_for, col("status").ne_missing(ABOVE_P)).with_columns(found=found)
    if asked["found"].all():
        return asked, [], asked
    empty = asked.drop_nulls("chrom").group_by("chrom").agg(col("found").any(), pos=0).filter(~col("found"))
    absent = [chrom for chrom in empty.sort(genome_order())["chrom"] if chrom not in cohort.chromosomes]
    return asked, absent, asked.filter(~col("chrom").is_in(absent).fill_null(False))


def _count_text(asked: pl.DataFrame, cohort: Cohort, source: object) -> str:
    return f"Only {asked['found'].sum():,} of {len(asked):,} variants of {source} are in {cohort.name}."


def _absent_text(absent: list[str], n_lost: int, n_asked: int, cohort: Cohort, source: object) -> str:
    return (
        f"Chromosome {', '.join(absent[:25])} is absent from {cohort.name}, and with it "
        f"{n_lost:,} of the {n_asked:,} variants of {source}."
    )


def _cause(asked: pl.DataFrame, cohort: Cohort) -> _Cause:
    listed = _first_variants(asked, cohort)
    by_id = asked.filter(col("status") == "id_not_found")
    if len(by_id) > (~asked["found"]).sum() / 2:
        own = examples(listed["id"].drop_nulls()) or "no IDs"
        return _Cause(
            f"The IDs differ: {examples(by_id['id'])} were asked for, and the genotypes have {own}. "
            "Give chromosomes and positions, or genotypes with the same IDs."
        )
    if cause := _alleles_are_codes(asked, listed):
        return cause
    if evidence := _evidence_of_build(asked, listed, stated=cohort.given.build is not None):
        cure = "Check that the chain leads from the genotypes' build to the other." if cohort.chain else _LIFT
        return _Cause(f"The genome builds probably differ: {evidence}. {cure}", fatal=True)
    if _lists_variant_sites_only(asked, cohort):
        return _Cause(
            "Someone carries ALT at every site that was found, so the file seems to list variant sites "
            "only, as sequencing VCFs do. If all other sites were sequenced, --absent-as-ref of `score` and "
            "`patchify` reads them as REF."
        )
    in_span = _within_span(asked, listed)
    if len(in_span) < len(asked) / 2 and in_span["found"].sum() > _LOW * len(in_span):
        return _Cause("Most lie outside the regions that the genotypes cover.")
    if all(file.is_dir() for file in cohort.files):
        return _Cause("The alleles agree where positions do, so the folder was made with other variants.")
    imputed = listed["info"].is_not_null() & ~listed["typed"]
    if not imputed.any():
        return _Cause(
            "The alleles agree where positions do, and no variant has an imputation score, so the "
            "genotypes look like array data that was never imputed. Impute them first."
        )
    return _Cause(
        "The alleles agree where positions do: the genotypes were filtered, or imputed to another panel."
    )


def _first_variants(asked: pl.DataFrame, cohort: Cohort) -> pl.DataFrame:
    """The cohort's first variants on the chromosomes that were asked for."""
    whole = asked.select(col("chrom").unique().drop_nulls(), start=1, end=2**31 - 1)
    limit = np.clip(_LISTED_GENOTYPES // len(cohort.samples), 20_000, 2_000_000)
    chunks = [cohort.list_variants(Sites({}))]
    for chunk in cohort.variants(None if asked["chrom"].has_nulls() else Sites.from_intervals(whole)):
        chunks.append(chunk)
        if (limit := limit - len(chunk)) <= 0:
            break
    return pl.concat(chunks)


def _alleles_are_codes(asked: pl.DataFrame, listed: pl.DataFrame) -> _Cause | None:
    """Whether one side calls its alleles 1 and 2 or A and B, so that letters cannot agree."""
    sides = {"Those asked for": asked.filter(col("status") == "alleles_differ"), "The genotypes'": listed}
    for side, variants in sides.items():
        coded = variants.filter(pl.any_horizontal(col("ref", "alt").str.contains("^[1-4B]$")))
        if len(coded) > len(variants) / 2 and (asked["status"] == "alleles_differ").any():
            ref, alt = coded.select("ref", "alt").row(0)
            return _Cause(
                f"The positions agree and the alleles do not. {side} are codes such as {ref} and {alt}, and "
                "not bases. Recode them, as `plink --update-alleles` or `--alleleACGT` does.",
                fatal=True,
            )
    return None


def _within_span(asked: pl.DataFrame, listed: pl.DataFrame) -> pl.DataFrame:
    spans = listed.group_by("chrom").agg(first=col("pos").min(), last=col("pos").max())
    return asked.join(spans, on="chrom").filter(col("pos").is_between("first", "last"))


def _evidence_of_build(asked: pl.DataFrame, listed: pl.DataFrame, *, stated: bool) -> str | None:
    """A match that is merely rare is no evidence if rsIDs agree, or the user has `stated` the build."""
    named = asked.drop_nulls(["id", "pos"]).join(listed.select("id", own="pos").unique("id"), on="id")
    moved = named.filter((col("pos") - col("own")).abs() > 0)
    if len(moved) > len(named) / 2:
        name, pos, own = moved.select("id", "pos", "own").row(0)
        example = f"{name} at {pos:,} and {own:,}"
        return f"{len(moved):,} of {len(named):,} shared IDs lie elsewhere, such as {example}"
    at_site = asked.filter(col("found") | (col("status") == "alleles_differ"))
    odd = int((~at_site["found"] | at_site["match"].str.starts_with("strand").fill_null(False)).sum())
    if (~at_site["found"]).sum() > len(at_site) / 3:
        return f"{len(at_site):,} positions match, and {odd:,} of those have other or flipped alleles"
    in_span = _within_span(asked, listed)
    hits = in_span["found"].sum()
    possible = min(len(in_span), len(listed))
    ids_agree = named["id"].str.starts_with("rs").sum() - len(moved) >= _FEW
    if not asked["found"].any() or (hits < BY_CHANCE * possible and not (ids_agree or stated)):
        cure = " (if the builds are the same, say so with --build)" if hits else ""
        by_chance = f"{len(at_site):,} positions match, about as many as chance gives"
        return f"{by_chance}, {odd:,} with flipped alleles{cure}"
    return None


def _lists_variant_sites_only(asked: pl.DataFrame, cohort: Cohort) -> bool:
    """Whether few people have been called, with a carrier at every site."""
    if len(cohort.samples) > 20 or cohort.has_raw_data:
        return False
    sites = Sites.at(asked.filter("found").head(1000))
    tables = (block.variants.filter(col("alt") != NO_ALLELE) for block in cohort.blocks(sites))
    frequencies = [af for variants in tables for af in variants["af"].drop_nulls()]
    return bool(frequencies) and min(frequencies) > 0


def as_listed(matched: pl.DataFrame) -> pl.DataFrame:
    """`matched` with the variants absent that were only assumed, since they show nothing about the files."""
    assumed = col("match").eq_missing(ASSUMED)
    return matched.with_columns(
        pl.when(~assumed).then(col("row", "match")),
        status=pl.when(assumed).then(pl.lit("absent")).otherwise("status"),
    )


def check_reference_known(matched: pl.DataFrame, cohort: Cohort, source: object) -> None:
    """Stop rather than lose the people who have the reference, which would bias every score."""
    unknown = matched.filter(col("status") == REFERENCE_UNKNOWN)
    if unknown.is_empty():
        return
    if cohort.chain:
        cure = "The builds may differ there. Add --source-fasta, with the genome of the genotypes."
    elif cohort.lifted:
        cure = "The builds may differ there. Read the files that it was lifted from, with --source-fasta."
    else:
        cure = "The variants that were found do not show that it is the first. Add --fasta."
    places = examples(unknown.select(pl.format("{}:{}", "chrom", "pos")).to_series())
    raise UserError(
        f"{cohort.name} has the reference's allele at {len(unknown):,} variants of {source} ({places}), "
        f"but no record says which allele that is. {cure}"
    )


def flag_frequencies(variants: pl.DataFrame, cohort: Cohort, standard: object, *, stop: bool) -> pl.Series:
    """Whether each variant's `af` is too far from its `expected_af` for chance.

    A miscounted allele mirrors the frequency around one half. If that is widespread, among all variants or
    among the palindromic ones, the orientation of the file is wrong, and `stop` makes it an error.
    """
    af, expected = pl.col("af"), pl.col("expected_af")
    # The largest that the standard error can be, even for haploid people.
    far = max(_FAR, _STANDARD_ERRORS * 0.5 / len(cohort.samples) ** 0.5)
    flagged = ((af - expected).abs() > far).fill_null(False)
    could_show = af.is_not_null() & ((1 - 2 * expected).abs() > far)
    mirrored = flagged & ((af - (1 - expected)).abs() < far / 2)
    palindromic = pl.col("ref") == reverse_complement(pl.col("alt"))
    contradictory = variants.filter(flagged)
    if contradictory.is_empty():
        return variants.select(flagged).to_series()
    first = contradictory.row(0, named=True)
    text = (
        f"{cohort.name}: the frequencies of {len(contradictory):,} variants contradict those of {standard} "
        f"({examples(contradictory['variant'])}); "
        f"the first has {first['af']:.2f} against {first['expected_af']:.2f}."
    )
    for kind, subset in (("variants", could_show), ("palindromic SNPs", could_show & palindromic)):
        n_mirrored, n_informative = variants.filter(subset).select(mirrored.sum(), pl.len()).row(0)
        if stop and n_mirrored >= max(_FEW, _WIDESPREAD * n_informative):
            raise UserError(
                f"{text} {n_mirrored:,} of the {n_informative:,} {kind} that could show it are mirrored, so "
                "the file's alleles are probably mislabelled. Mend the file, or pass --ignore-frequencies."
            )
    log.warning("%s", text)
    return variants.select(flagged).to_series()
