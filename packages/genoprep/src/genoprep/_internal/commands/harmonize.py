"""`genoprep harmonize`."""

from collections.abc import Mapping, Sequence

import polars as pl

from ..base.arguments import PValue
from ..base.outputs import kinds
from ..base.outputs.step import step
from ..base.people.gwas_people import with_gwas_people
from ..base.sources import StrPath, TableLike
from ..genotypes.files import GenotypesLike
from ..matching import Ambiguous
from ..matching.harmonization import open_inputs
from ..matching.matcher import Matcher
from .results import open_result


@step(writes=kinds.HARMONIZED)
def harmonize(
    *,
    sumstats: TableLike,
    cohorts: Sequence[GenotypesLike],
    output: StrPath | None = None,
    p: PValue | None = None,
    columns: Mapping[str, str] | None = None,
    ambiguous: Ambiguous = "frequency",
    allow_absent_chromosomes: bool = False,
    force: bool = False,
) -> pl.DataFrame:
    """Find the variants that summary statistics, or weights, and all cohorts share.

    Args:
        output: A file for the table. Each row's outcome is written beside it.
        p: Pass over variants with larger p-values.
        columns: Columns of `sumstats`, by their GWAS-SSF names, where they are not recognised.
        ambiguous: What settles palindromic SNPs and reversed indels that the other SNPs leave open.
        allow_absent_chromosomes: Go on if a cohort's per-chromosome files lack a needed one.

    Returns:
        GWAS-SSF's columns and `variant`, in genome order, with the names of the first cohort and effects for
        its ALT.
    """
    with open_result(output, force=force) as result:
        statistics, opened = open_inputs(sumstats, cohorts, max_p=p, columns=columns)
        table, outcomes = Matcher(ambiguous, allow_absent_chromosomes).harmonize(statistics, opened)
        result.write(with_gwas_people(table, statistics.gwas_people), {"outcomes": outcomes})
    return result.table()
