"""`genoprep.qc_samples`."""

import polars as pl

from ..base.arguments import Share, checks_arguments
from ..genotypes.cohort import Cohort
from ..genotypes.files import GenotypesLike
from ..selection.defaults import CALL_RATE
from ..selection.sample_qc import SampleTally


@checks_arguments
def qc_samples(genotypes: GenotypesLike, *, call_rate: Share = CALL_RATE) -> pl.DataFrame:
    """Check each person's share of calls against `call_rate`, their heterozygosity, and their recorded sex.

    Returns:
        The table that `qc --samples` writes, with a row per person: `IID`, `call_rate`, `heterozygosity`, the
        genetic `sex`, `status` (`kept`, or the reason why not), `recorded_sex` and `x_inbreeding`. Given as
        `keep`, it selects those who are kept.
    """
    cohort = Cohort(genotypes)
    tally = SampleTally(cohort, call_rate)
    for block in cohort.blocks(packed=True):
        tally.add(block)
    return tally.table()
