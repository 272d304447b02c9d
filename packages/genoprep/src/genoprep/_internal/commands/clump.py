"""`genoprep clump`."""

from collections.abc import Mapping

import polars as pl

from ..base.arguments import Kilobases, PValue, Share
from ..base.outputs import kinds
from ..base.outputs.step import step
from ..base.people.gwas_people import with_gwas_people
from ..base.sources import StrPath, TableLike
from ..genotypes.files import GenotypesLike
from ..matching import Ambiguous
from ..matching.harmonization import open_inputs, report_outcomes
from ..matching.matcher import Matcher
from ..selection.defaults import KB, R2, P
from ..selection.leads import Clumping, clump_sumstats, lead_table
from .results import open_result


@step(writes=kinds.CLUMPS)
def clump(
    *,
    sumstats: TableLike,
    ld: GenotypesLike,
    output: StrPath | None = None,
    p: PValue = P,
    r2: Share = R2,
    kb: Kilobases = KB,
    keep_absent: bool = False,
    columns: Mapping[str, str] | None = None,
    ambiguous: Ambiguous = "frequency",
    allow_absent_chromosomes: bool = False,
    force: bool = False,
) -> pl.DataFrame:
    """Choose lead variants among those with p-values up to `p`, by PLINK 1.9's rules.

    A variant joins a better one that is less than `kb` away if their haplotype r² in the panel `ld` is above
    `r2`.

    Args:
        output: A file for the table. Each row's outcome is written beside it.
        keep_absent: Keep variants that the panel lacks, as leads.
        columns: Columns of `sumstats`, by their GWAS-SSF names, where they are not recognised.
        ambiguous: What settles palindromic SNPs and reversed indels that the other SNPs leave open.
        allow_absent_chromosomes: Go on if the panel's per-chromosome files lack a needed one.

    Returns:
        A row per lead, best first: `variant`, its statistics for ALT, `id`, `ld` (`known`, `monomorphic` or
        `absent`), `n_members` and `members`.
    """
    with open_result(output, force=force) as result:
        statistics, (panel,) = open_inputs(sumstats, [ld], max_p=p, columns=columns)
        matcher = Matcher(ambiguous, allow_absent_chromosomes, result.scratch)
        variants = clump_sumstats(statistics, panel, matcher, Clumping(r2, kb, keep_absent))
        leads = with_gwas_people(lead_table(variants), statistics.gwas_people)
        result.write(leads, {"outcomes": report_outcomes(variants, statistics)})
    return result.table()
