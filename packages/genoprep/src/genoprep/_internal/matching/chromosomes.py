"""Whether a cohort lacks a chromosome that a score needs."""

import numpy as np
import polars as pl

from ..base.chromosomes import Chromosomes
from ..base.loci import genome_order
from ..genotypes.cohort import Cohort

col = pl.col


def chromosomes_of(terms: pl.DataFrame) -> Chromosomes:
    """From each term's `chrom` and `share`."""
    table = terms.drop_nulls("chrom").group_by("chrom").agg(col("share").sum(), size=pl.len(), pos=0)
    table = table.cast({"chrom": pl.String})
    return Chromosomes(*(column.to_numpy() for column in table.sort(genome_order()).drop("pos")))


def check_chromosomes(matched: pl.DataFrame, cohort: Cohort, source: object) -> None:
    """Stop if a chromosome with a `share` of the score has no record, since that reorders people."""
    lacking = matched.group_by("chrom").agg(col("row").count()).filter(row=0)["chrom"]
    if lacking.is_empty():
        return
    unfound = chromosomes_of(matched.filter(col("chrom").is_in(lacking.implode())))
    if unfound.shares.any():  # listing the chromosomes may take a pass over the file
        absent = ~np.isin(unfound.names, list(cohort.chromosomes))
        unfound.stop_at(unfound.that_matter(absent), cohort.name, f"the score of {source}")
