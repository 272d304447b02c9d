"""The identity of a variant, `CHROM:POS:REF:ALT`, and the names of chromosomes."""

from collections.abc import Iterable
from itertools import starmap
from typing import NamedTuple

import polars as pl

from ..base.tables.spelling import whole_number
from .tables import set_rows

NO_ALLELE = "."
IDENTITY = ["chrom", "pos", "ref", "alt"]
# PLINK's numbers for the human chromosomes that are not autosomes; 25 is the pseudoautosomal part of X.
HUMAN_CODES = {"23": "X", "24": "Y", "25": "X", "26": "MT"}
REF_LENGTH, ALT_LENGTH = pl.col("ref").str.len_bytes(), pl.col("alt").str.len_bytes()
IS_SNP = (REF_LENGTH == 1) & (ALT_LENGTH == 1)
IS_MNP = (REF_LENGTH > 1) & (REF_LENGTH == ALT_LENGTH)
IS_INDEL = REF_LENGTH != ALT_LENGTH
IS_SYMBOLIC = pl.col("alt").str.starts_with("<")
_COMPLEMENT = str.maketrans("ACGT", "TGCA")
_ALIASES = {"X": "X", "Y": "Y", "XY": "X", "PAR1": "X", "PAR2": "X", "NONPAR": "X", "M": "MT", "MT": "MT"}


class Variant(NamedTuple):
    """On a chromosome that is understood."""

    pos: int
    ref: str
    alt: str


def chromosome_name(spelling: str, *, human: bool = False) -> str:
    """`chr01` as `1` and `chrx` as `X`. With `human`, 23 to 26 are PLINK's codes for X, Y, X and MT."""
    name = spelling.strip()
    bare = name[3:] if name[:3].lower() == "chr" else name
    if (number := whole_number(bare)) is not None:
        return HUMAN_CODES.get(str(number), str(number)) if human else str(number)
    return _ALIASES.get(bare.upper(), bare or name)


def name_chromosomes(spellings: pl.Series, *, human: bool = False) -> pl.Series:
    """`chromosome_name` of each value."""
    names = {s: chromosome_name(s, human=human) for s in spellings.unique().drop_nulls()}
    if all(spelling == name for spelling, name in names.items()):
        return spellings
    return spellings.replace_strict(names, return_dtype=pl.String)


def is_human(spellings: Iterable[str]) -> bool:
    """Whether 23 to 26 among these chromosomes are PLINK's codes rather than autosomes.

    They are autosomes if a chromosome has a higher number, or if there are both a 23 and an X.
    """
    bare = {spelling.upper().removeprefix("CHR") for spelling in spellings}
    numbers = {int(name) for name in bare if name.isascii() and name.isdigit()}
    return not (any(26 < number < 90 for number in numbers) or (23 in numbers and "X" in bare))


def variant_name() -> pl.Expr:
    return pl.concat_str(IDENTITY, separator=":").alias("variant")


def parse_variant(text: pl.Expr) -> list[pl.Expr]:
    """The four parts of `1:100:A:G`, `chr1_100_A_G` or `1-100-a-g`; null where it is none of them."""
    parts = pl.coalesce(
        pl.when(text.str.contains(pattern)).then(text.str.extract_groups(pattern))
        for pattern in (
            r"^(?<chrom>\S+?):(?<pos>\d+)(?:\.0)?:(?<ref>[^:\s]+):(?<alt>\S+)$",
            r"^(?<chrom>.+?)[:_-](?<pos>\d+)[:_-](?<ref>[A-Za-z]+)[:_/>-](?<alt>[A-Za-z]+)(?:_b3[78])?$",
        )
    )
    return [
        parts.struct.field("chrom"),
        parts.struct.field("pos").cast(pl.Int64, strict=False),
        parts.struct.field("ref").str.to_uppercase(),
        parts.struct.field("alt").str.to_uppercase(),
    ]


def other_af(swap: pl.Expr | str, af: str = "af") -> pl.Expr:
    """The frequency `af`, which becomes the other allele's where `swap` holds."""
    return pl.when(swap).then(1 - pl.col(af)).otherwise(af)


def is_bases(allele: pl.Expr) -> pl.Expr:
    return allele.str.contains(r"^[ACGT]+$")


def reverse_complement(allele: pl.Expr) -> pl.Expr:
    """The allele on the other strand; null unless it is made of A, C, G and T."""
    flipped = allele.str.replace_many(["A", "C", "G", "T"], ["T", "G", "C", "A"]).str.reverse()
    return pl.when(is_bases(allele)).then(flipped)


def flipped_where(flip: pl.Expr | pl.Series, allele: pl.Expr) -> pl.Expr:
    """The allele, on the other strand where `flip` holds and it is made of bases."""
    return pl.coalesce(pl.when(flip).then(reverse_complement(allele)), allele)


def other_strand(allele: str) -> str:
    """`reverse_complement` of one allele. Letters that are no bases stay."""
    return allele.translate(_COMPLEMENT)[::-1]


def trim_alleles(variants: pl.DataFrame) -> pl.DataFrame:
    """Remove bases that REF and ALT share, from the end and then the start: `CAA>CA` is `CA>C`."""
    rows = variants.select(((REF_LENGTH > 1) & (ALT_LENGTH > 1)).arg_true()).to_series()
    if len(rows):
        spelled = is_bases(pl.col("ref")) & is_bases(pl.col("alt"))
        rows = rows.filter(variants["ref", "alt"][rows].select(spelled).to_series())
    if rows.is_empty():
        return variants
    trimmed = starmap(trim, variants[rows].select("pos", "ref", "alt").iter_rows())
    pos, ref, alt = map(list, zip(*trimmed, strict=True))
    return set_rows(variants, rows, pos=pos, ref=ref, alt=alt)


def trim(pos: int, ref: str, alt: str) -> Variant:
    """`trim_alleles` for one variant."""
    while min(len(ref), len(alt)) > 1 and ref[-1] == alt[-1]:
        ref, alt = ref[:-1], alt[:-1]
    while min(len(ref), len(alt)) > 1 and ref[0] == alt[0]:
        pos, ref, alt = pos and pos + 1, ref[1:], alt[1:]
    return Variant(pos, ref, alt)
