"""`genoprep qc`."""

from contextlib import ExitStack
from pathlib import Path

import polars as pl

from ..base.arguments import Maf, Share
from ..base.errors import UserError
from ..base.outputs import kinds
from ..base.outputs.step import claim_another, step
from ..base.sources import StrPath
from ..genotypes.cohort import Cohort
from ..genotypes.files import GenotypesLike
from ..selection.defaults import CALL_RATE, HWE, INFO, MAF
from ..selection.filters import Criteria
from ..selection.qc import check_variants
from ..selection.sample_qc import SampleTally
from .results import open_result


@step(writes=kinds.QC)
def qc(
    genotypes: GenotypesLike,
    *,
    output: StrPath | None = None,
    maf: Maf = MAF,
    info: Share = INFO,
    call_rate: Share = CALL_RATE,
    hwe: Share = HWE,
    hwe_deficit: bool = False,
    samples: StrPath | None = None,
    force: bool = False,
) -> pl.DataFrame:
    """Check that each variant's MAF is above `maf` and its imputation quality above `info`, and its calls.

    Args:
        call_rate: The share of calls that a variant needs, and with `samples` a person.
        hwe: Drop an excess of heterozygotes whose Hardy-Weinberg p-value is below this.
        hwe_deficit: Drop a deficit too, which suits only outbred people of one ancestry.
        samples: A file for the table of `qc_samples`, which is made in the same pass.

    Returns:
        A row per variant: `variant`, `af` (of ALT), `info`, `status` (`kept`, or the reason why not), `id`,
        `missing` (the share of people), `info_source` and `hwe_p`. Given as `variants`, it selects those that
        are kept.
    """
    if output is not None and samples is not None and Path(output).resolve() == Path(samples).resolve():
        raise UserError(f"-o and --samples both name {output}. Give each table a file of its own.")
    with open_result(output, force=force) as result, ExitStack() as stack:
        if samples is not None:
            stack.enter_context(claim_another(kinds.SAMPLE_QC, samples, force=force, reads=genotypes))
        people = stack.enter_context(open_result(samples, force=force))
        cohort = Cohort(genotypes)
        tally = None if samples is None else SampleTally(cohort, call_rate)
        for rows in check_variants(cohort, Criteria(maf, info, call_rate, hwe, hwe_deficit), tally):
            result.append(rows)
        result.finish()  # before the people's table lands
        if tally:
            people.write(tally.table(), {})
    return result.table()
