"""Places on a genome: its build, the order of variants along it, and the patches that they fall in."""

import polars as pl

from .errors import UserError

BUILDS = ("GRCh37", "GRCh38")
_ALIASES = {"grch37": 0, "hg19": 0, "b37": 0, "37": 0, "grch38": 1, "hg38": 1, "b38": 1, "38": 1}


def build_name(text: str) -> str:
    """`hg19` as GRCh37 and `hg38` as GRCh38. The name of any other assembly is kept as it is."""
    index = _ALIASES.get(text.casefold())
    if not text.strip():
        raise UserError("The genome build is empty. Give a name such as GRCh37 or GRCh38.")
    return text if index is None else BUILDS[index]


def genome_order(*ties: str) -> list[pl.Expr]:
    """Sort keys: numbered chromosomes, X, Y, MT, then the rest by name; then position, then `ties`."""
    chrom = pl.col("chrom")
    lettered = chrom.replace_strict({"X": 1, "Y": 2, "MT": 3}, default=4, return_dtype=pl.Int64) + 2**40
    return [chrom.cast(pl.Int64, strict=False).fill_null(lettered), chrom, pl.col("pos"), *map(pl.col, ties)]


def patch_name(window_bp: int) -> pl.Expr:
    """`8:128000001-128250000`, from `chrom` and `pos`."""
    first = (pl.col("pos") - 1) // window_bp * window_bp + 1
    return pl.format("{}:{}-{}", "chrom", first, first + window_bp - 1).alias("patch")


def rsid(ids: pl.Expr) -> pl.Expr:
    """`rs12` for `rs12`, `RS12_G` or `1:5:A:G;rs12`, and null for any other ID."""
    return ids.str.extract(r"(?i)(?:^|[^a-z\d])(rs\d+)").str.to_lowercase()
