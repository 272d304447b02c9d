"""`genoprep prepare`."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated

from ..base.arguments import Kilobases, Limits, Maf, PValue, Share
from ..base.errors import UserError
from ..base.outputs import kinds
from ..base.outputs.scratch import scratch_folder
from ..base.outputs.staging import staged
from ..base.outputs.step import step
from ..base.sources import StrPath, TableLike
from ..genotypes.files import GenotypesLike
from ..matching import Ambiguous
from ..matching.matcher import Matcher
from ..selection.burden_columns import read_burdens
from ..selection.defaults import CALL_RATE, GENOME_VARIANTS, HWE, INFO, KB, MAF, R2, THRESHOLDS, WINDOW_KB
from ..selection.filters import Criteria
from ..selection.leads import Clumping
from ..selection.patches import window_width
from ..selection.study import Inputs, Study


@step(writes=kinds.STUDY)
def prepare(
    *,
    sumstats: TableLike | None = None,
    cohorts: Sequence[GenotypesLike],
    output: StrPath,
    ld: GenotypesLike | None = None,
    burdens: Sequence[TableLike] = (),
    genome_variants: Annotated[int, Limits(least=0)] = GENOME_VARIANTS,
    p: Sequence[PValue] = THRESHOLDS,
    maf: Maf = MAF,
    info: Share = INFO,
    call_rate: Share = CALL_RATE,
    hwe: Share = HWE,
    hwe_deficit: bool = False,
    r2: Share = R2,
    kb: Kilobases = KB,
    window_kb: Kilobases = WINDOW_KB,
    keep_absent: bool = False,
    columns: Mapping[str, str] | None = None,
    ambiguous: Ambiguous = "frequency",
    allow_absent_chromosomes: bool = False,
    ignore_frequencies: bool = False,
    force: bool = False,
) -> list[Path]:
    """Write for each cohort a patch set of the whole genome, and one of lead variants per threshold in `p`.

    Variants must pass QC in every cohort before they are thinned or clumped, so a neighbour takes over from
    one that fails. `maf`, `info`, `call_rate`, `hwe` and `hwe_deficit` are as for `qc`; `r2`, `kb` and the
    options of matching as for `clump`.

    Args:
        sumstats: Without them only `genome` is written, and it has no effects.
        cohorts: The first names the variants, and the others are matched to it.
        ld: The LD panel for clumping; by default the first cohort.
        burdens: Tables from `genoprep.burden`, one for each cohort or one for all. Their sets join `genome`.
        genome_variants: `output/COHORT/genome` is thinned by LD to so many variants. 0 writes none.
        window_kb: The width of a patch.
        ignore_frequencies: Go on even if many frequencies of a cohort mirror those of the first.

    Returns:
        The patch sets `output/COHORT/pTHRESHOLD`, by rising threshold and then by cohort. Without `sumstats`,
        each `output/COHORT/genome`.
    """
    if not p:
        raise UserError("Name at least one p-value threshold.")
    window_bp, thresholds = window_width(window_kb), sorted(set(p))
    if sumstats is None and not genome_variants:
        raise UserError(
            "With --genome-variants 0 and no --sumstats, there is nothing to write. Change either."
        )
    if sumstats is None and (ld is not None or columns or thresholds != list(THRESHOLDS)):
        raise UserError(
            "--ld, --p and --column apply to summary statistics. Add --sumstats, or leave them out."
        )
    if burdens and not genome_variants:
        raise UserError("Burdens join the set genome, and --genome-variants 0 writes none. Change either.")
    with staged(output, force=force) as folder, scratch_folder(output) as scratch:
        inputs = Inputs.open(
            sumstats, cohorts, ld, max_p=thresholds[-1], columns=columns, whole=genome_variants > 0
        )
        rare = read_burdens(burdens, inputs.cohorts) if burdens else []
        study = Study(
            inputs,
            Matcher(ambiguous, allow_absent_chromosomes, scratch),
            folder,
            Path(output),
            window_bp=window_bp,
            criteria=Criteria(maf, info, call_rate, hwe, hwe_deficit),
            ignore_frequencies=ignore_frequencies,
        )
        clumping = Clumping(r2, kb, keep_absent)
        leads = (
            None if sumstats is None else study.write_leads(thresholds, clumping, needed=not genome_variants)
        )
        genome = study.write_genome(genome_variants, rare, scratch) if genome_variants else []
        study.finish()
    return genome if leads is None else leads
