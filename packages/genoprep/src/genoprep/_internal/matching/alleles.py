"""Pair wanted variants with a cohort's records by position and allele letters.

Most pairs can be read only one way. Palindromic SNPs and reversed indels cannot, so they follow what the
other SNPs show about the two files, or else allele frequencies, or are dropped.
"""

from typing import Literal, NamedTuple

import polars as pl

from ..genome.tables import first_true
from ..genome.variants import IDENTITY, NO_ALLELE, other_af, trim_alleles
from ..genotypes.quality import DUPLICATE, REFERENCE_BLOCK
from .letters import compare_letters

# What settles a pair that the other SNPs leave open.
Ambiguous = Literal["frequency", "drop", "letters"]
AMBIGUOUS = ("ambiguous_palindrome", "ambiguous_indel", "multiallelic_swap")

_INFORMATIVE_MAF = 0.4
_NEGLIGIBLE_AF = 0.01
_WANTED = ["id", "current_id", "af", "swapped", "ref_is_stated", "scored", "copies"]
# Columns that a table may lack.
_DEFAULTS = {
    **dict.fromkeys(["id", "current_id", "status"], pl.lit(None, pl.String)),
    **dict.fromkeys(["af", "missing", "info", "n", "neg_log_10_p_value", "beta"], pl.lit(None, pl.Float64)),
    "swapped": pl.lit(False),  # a FASTA exchanged the alleles
    "anchored": pl.lit(False),  # a FASTA shows that the indel has one reading
    "complete": pl.lit(False),
    "effect_is_ref": pl.lit(False),  # the summary statistics say so
    "ref_is_stated": pl.lit(False),  # they say which allele is REF, whichever that is
    "may_lag": pl.lit(False),  # an indel may be placed a base after where VCF has it
    "scored": pl.lit(False),  # it is a term of a score, which is the worse for each that is left out
    "evidence_only": pl.lit(False),  # not wanted, and matched only for what it shows about the files
    "copies": pl.lit(1),  # it stands for so many SNPs that are like it
}

col = pl.col
Agreement = Literal["same", "opposite", "mixed", "unknown"]

_SAME_ANCESTRY = 0.1  # the largest root mean square difference between two sets of frequencies
_CONSISTENT = 0.99  # the share of SNPs that makes a strand or an allele order the rule
_SNPS_FOR_OPPOSITE = 5  # fewer may be stray errors
ENOUGH_EFFECTS = 10  # SNPs that all have their effect on ALT, for the rest of the file to have it too


class Evidence(NamedTuple):
    """What the pairs that can be read only one way show about two files."""

    strand: Agreement
    order: Agreement
    reverses_indels: bool  # the order is opposite, and not for SNPs alone
    same_ancestry: bool
    any_flipped: bool  # some SNP whose record names both alleles is on the other strand
    n_snps: int  # whose record shows an order, and how many of those have the opposite one
    n_reordered: int


def match_alleles(
    wanted: pl.DataFrame,
    found: pl.DataFrame,
    *,
    ambiguous: Ambiguous,
    effects: bool = False,
    evidence: Evidence | None = None,
) -> tuple[pl.DataFrame, Evidence]:
    """For each row of `wanted`: `row` in `found`, `swap`, `match` (how) and `status` (null, or why not).

    `swap` says that the record counts the wanted REF. `row` is also set for an `AMBIGUOUS` status. With
    `effects`, the wanted ALT is an effect allele, so its side says nothing about the reference. Where these
    are only a part of two files, `evidence` is that of the whole.
    """
    wanted = trim_alleles(with_defaults(wanted)).with_row_index("index")
    turned = col("swapped") ^ col("effect_is_ref")
    pairs = compare_letters(
        wanted.filter(col("status").is_null() | col("evidence_only"))
        .select("index", *IDENTITY, *_WANTED, turned=turned)
        .join(_records(found), on=["chrom", "pos"], suffix="_found")
    )
    at_site = pairs["index"].unique()
    pairs = pairs.filter(col("direct") | col("flipped"))
    evidence = evidence or _evidence(pairs)
    best = _choose(_orient(pairs, evidence, ambiguous, effects), evidence)
    unmatched = pl.when(col("index").is_in(at_site.implode())).then(pl.lit("alleles_differ"))
    unmatched = pl.when(col("row").is_null()).then(unmatched.otherwise(pl.lit("absent")))
    matched = wanted.join(best, on="index", how="left", maintain_order="left").with_columns(
        status=pl.coalesce("status", "reason", unmatched), match=pl.when(~col("evidence_only")).then("match")
    )
    matched = matched.with_columns(col("swap").fill_null(False))
    status = drop_repeats(matched, pl.when(~col("shared")).then("row"))
    return matched.select("row", "swap", "match", status), evidence


def with_defaults(table: pl.DataFrame) -> pl.DataFrame:
    return table.with_columns(**{name: value for name, value in _DEFAULTS.items() if name not in table})


def _records(found: pl.DataFrame) -> pl.DataFrame:
    records = with_defaults(found).with_row_index("row")
    records = records.filter(~col("problem").is_in([DUPLICATE, REFERENCE_BLOCK]).fill_null(False)).select(
        col("row", "chrom", "pos", "id", "ref", "af", "missing", "problem"),
        col("multiallelic", "anchored", "complete", "typed"),
        col("alt").replace(NO_ALLELE, None),
        col("info").fill_nan(None),
        turned="swapped",
        other_alts_af=pl.when("multiallelic").then(col("af").sum().over("chrom", "pos", "ref") - col("af")),
    )
    return trim_alleles(records)


def _orient(pairs: pl.DataFrame, evidence: Evidence, ambiguous: Ambiguous, effects: bool) -> pl.DataFrame:
    """Decide each pair's strand and `swap`, and give a `reason` to those that cannot be decided."""
    af, af_found, exchanged, swap = col("af"), col("af_found"), col("exchanged"), col("swap")
    informative = [(frequency - 0.5).abs() > 0.5 - _INFORMATIVE_MAF + 1e-9 for frequency in (af, af_found)]
    trusted = pl.lit(ambiguous == "frequency" and evidence.same_ancestry)
    swap_by_frequency = pl.when(trusted, *informative).then((af < 0.5) != (af_found < 0.5))

    if evidence.strand in ("same", "opposite") or ambiguous == "letters":
        palindrome_flipped = pl.lit(evidence.strand == "opposite")
    elif evidence.strand == "unknown" and not effects:
        palindrome_flipped = pl.when(~exchanged).then(False)
    else:
        palindrome_flipped = swap_by_frequency != exchanged
    # With one allele known, some strand fits every SNP; so only a file that is all flipped may flip.
    pairs = pairs.filter(col("direct") | ~col("partial") | (evidence.strand == "opposite"))
    pairs = pairs.with_columns(flip=pl.when("palindrome").then(palindrome_flipped).otherwise(~col("direct")))
    pairs = pairs.with_columns(swap=pl.when("flip").then("exchanged_if_flipped").otherwise(exchanged))

    # A>AT and AT>A can be different events, so an indel needs a reason to go against the files' order.
    by_order = _reordered(swap) == evidence.reverses_indels
    if evidence.order == "mixed" or (evidence.order == "unknown" and effects):
        both_events = (col("indel") & col("direct")).sum().over("index") > 1
        by_order = by_order & (col("ref_is_stated") | ~both_events)
    by_frequency = (swap_by_frequency == swap) & (
        (other_af(swap, "af_found") - af).abs() < 2 * _SAME_ANCESTRY
    )
    indel_settled = by_order | by_frequency.fill_null(False) | col("anchored") | col("coded")
    if pairs.select((col("scored") & col("indel")).any()).item():
        indel_settled |= col("index").is_in(_lone_indels(pairs, evidence, effects).implode())
    if ambiguous == "letters":
        indel_settled = pl.lit(True)
    # Where a third allele exists, the REF count is not 2 minus the ALT count. An effect only changes sign,
    # which is sound if that allele is too rare to matter.
    third_allele = col("multiallelic") & ~((col("other_alts_af") < _NEGLIGIBLE_AF).fill_null(False) & effects)
    reasons = {
        "ambiguous_palindrome": col("flip").is_null(),
        "ambiguous_indel": col("indel") & col("alt").is_not_null() & ~indel_settled,
        "multiallelic_swap": (swap ^ col("swapped")) & third_allele,
    }
    return pairs.with_columns(reason=pl.coalesce("problem", first_true(reasons)))


def _lone_indels(pairs: pl.DataFrame, evidence: Evidence, effects: bool) -> pl.Series:
    """A score's indels whose letters name one event in each file, with no sign that the two are different.

    The order of the alleles is no such sign where the SNPs show that it is arbitrary, or the rsIDs agree.
    """
    indels = pairs.filter("scored", "indel", "direct", col("alt_found").is_not_null())
    alone = pl.struct("ref_found", "alt_found").n_unique().over("index") == 1
    alone &= col("alt").n_unique().over("row") == 1
    stated = col("ref_is_stated") | (not effects)
    arbitrary = (~stated & (evidence.n_snps < ENOUGH_EFFECTS)) | (evidence.order == "mixed")
    rsids = [
        col(name).str.to_lowercase().str.extract_all(r"rs\d+") for name in ("id", "current_id", "id_found")
    ]
    own, found = pl.concat_list(ids.fill_null([]) for ids in rsids[:2]), rsids[2]
    shared = own.list.set_intersection(found).list.len() > 0
    agree = pl.when(own.list.len() > 0, found.list.len() > 0).then(shared)
    return indels.filter(alone, agree.fill_null(arbitrary), arbitrary | ~stated)["index"]


def _choose(pairs: pl.DataFrame, evidence: Evidence) -> pl.DataFrame:
    """One record for each wanted variant."""
    if (has_several := pairs["index"].is_duplicated()).any():
        pairs = pl.concat([pairs.filter(~has_several), _best(pairs.filter(has_several), evidence)])
    flip, swap = col("flip"), col("swap")
    ways = {"position": col("alt").is_null(), "strand_swapped": flip & swap, "strand": flip, "swapped": swap}
    how = pl.when(col("reason").is_null()).then(first_true(ways).fill_null("same"))
    shared = col("alt_found").is_null()  # such a record may serve several variants
    return pairs.select("index", "row", "swap", "reason", match=how, shared=shared)


def _best(competing: pl.DataFrame, evidence: Evidence) -> pl.DataFrame:
    """A variant that is incompletely given must fit a single variant."""
    incomplete = col("ref").is_null() | col("alt").is_null() | col("coded") | col("candidates")
    same_id = col("id").eq_missing(col("id_found")) & col("id").is_not_null()
    competing = competing.filter(~incomplete | same_id | ~same_id.any().over("index"))
    several = incomplete & (pl.struct("ref_found", "alt_found").n_unique().over("index") > 1)
    preferences = [  # false or small comes first
        col("reason").is_not_null(),
        col("alt_found").is_null(),
        col("flip") != (evidence.strand == "opposite"),
        col("indel") & (_reordered(col("swap")) != evidence.reverses_indels),
        # Split rows of one person each name one allele; that which names the wanted ALT is its row.
        col("alt_found").is_null() & ~col("swap"),
        ~col("typed"),
        -col("info"),
        col("missing"),
        col("swap"),
    ]
    competing = competing.with_columns(reason=pl.when(several).then(pl.lit("not_unique")).otherwise("reason"))
    return competing.sort(preferences, nulls_last=True).unique("index", keep="first", maintain_order=True)


def drop_repeats(matched: pl.DataFrame, variant: pl.Expr) -> pl.Series:
    """The `status` once, of the rows that found one `variant`, that with the best INFO, N and p is kept."""
    table = with_defaults(matched).with_columns(index=pl.int_range(pl.len()), same=variant)
    matches = table.filter(
        col("status").is_null() | col("status").is_in(AMBIGUOUS), col("same").is_not_null()
    )
    if (repeated := matches.filter(col("same").is_duplicated())).is_empty():
        return matched["status"]
    ranked = repeated.sort(
        [col("status").is_null(), "info", "n", "neg_log_10_p_value", ~col("swap"), "beta", "alt", "id"],
        descending=True,
        nulls_last=True,
        maintain_order=True,
    )
    others = ranked.filter(~col("same").is_first_distinct())["index"]
    return matched["status"].clone().scatter(others, DUPLICATE)


def _reordered(swap: pl.Expr) -> pl.Expr:
    """Whether the two files, as they were written, give REF and ALT in opposite orders."""
    return swap ^ col("turned") ^ col("turned_found")


def _evidence(pairs: pl.DataFrame) -> Evidence:
    snps = pairs.filter("snp", col("direct") != col("flipped"))
    snps = snps.filter(col("direct") | ~col("direct").any().over("index"))
    swap = pl.when("direct").then("exchanged").otherwise("exchanged_if_flipped")
    order = _agreement(*_count(snps.filter(col("alt_found").is_not_null()), _reordered(swap)))
    n_snps, n_reordered = _count(
        snps.filter(col("alt_found").is_not_null() | col("complete")), _reordered(swap)
    )
    indels = pairs.filter("indel", ~col("coded"), ~col("anchored"))
    reversed_share = indels.select(_reordered(col("exchanged")).mean()).item() or 0
    distance = snps.select((col("af") - other_af(swap, "af_found")).pow(2).mean().sqrt()).item()
    return Evidence(
        strand=_agreement(*_count(snps, col("flipped"))),
        order=order,
        reverses_indels=order == "opposite" and reversed_share >= 0.5,
        same_ancestry=distance is not None and distance < _SAME_ANCESTRY,
        any_flipped=bool(snps.filter(~col("partial"))["flipped"].any()),
        n_snps=n_snps,
        n_reordered=n_reordered,
    )


def _count(snps: pl.DataFrame, changed: pl.Expr) -> tuple[int, int]:
    """How many SNPs there are, and how many of them are `changed`."""
    return snps.select(col("copies").sum(), changed=col("copies").filter(changed).sum()).row(0)


def _agreement(n_snps: int, n_changed: int) -> Agreement:
    if not n_snps:
        return "unknown"
    share = n_changed / n_snps
    if share <= 1 - _CONSISTENT:
        return "same"
    return "opposite" if share >= _CONSISTENT and n_snps >= _SNPS_FOR_OPPOSITE else "mixed"
