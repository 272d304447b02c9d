"""Whether a cohort lacks a chromosome that a score needs."""

import polars as pl

from ..base.errors import UserError
from ..base.loci import genome_order
from ..genotypes.cohort import Cohort

# Shares of a score's variance that are not worth a stop. Many cohorts have only autosomes, by design.
_TRIVIAL_AUTOSOMES, _TRIVIAL_OTHERS = 0.001, 0.01

col = pl.col


def check_chromosomes(matched: pl.DataFrame, cohort: Cohort, source: object) -> None:
    """Stop if a chromosome with a `share` of the score has no record, since that reorders people."""
    by_chromosome = matched.drop_nulls("chrom").group_by("chrom")
    empty = by_chromosome.agg(col("share").sum(), found=col("row").is_not_null().any(), pos=0)
    empty = empty.filter(~col("found"), col("share") > 0)
    if empty.is_empty():  # listing the chromosomes may take a pass over the file
        return
    absent = empty.filter(~col("chrom").is_in(cohort.chromosomes)).sort(genome_order())
    autosomal = absent.filter(col("chrom").str.contains(r"^\d+$"))["share"].sum()
    if autosomal > _TRIVIAL_AUTOSOMES or absent["share"].sum() > _TRIVIAL_OTHERS:
        raise UserError(
            f"Chromosome {', '.join(absent['chrom'][:25])} is absent from {cohort.name}, and with it "
            f"{absent['share'].sum():.1%} of the score of {source}. Give all of the cohort's files, or pass "
            "--allow-absent-chromosomes."
        )
