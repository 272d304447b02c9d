"""`genoprep export`."""

import polars as pl

from ..base.outputs import kinds, returns_tables
from ..base.outputs.step import step
from ..base.sources import StrPath, TableLike
from ..genotypes.cohort import Cohort
from ..genotypes.files import GenotypesLike
from ..selection.dosages import tabulate
from ..selection.requested import select_variants
from .results import open_result


@step(writes=kinds.DOSAGES)
def export(
    genotypes: GenotypesLike,
    *,
    output: StrPath | None = None,
    variants: TableLike | None = None,
    force: bool = False,
) -> pl.DataFrame:
    """Tabulate ALT dosages, to four decimals. `Genotypes.read` gives an array, in half the memory.

    Args:
        output: A file for the table. Each variant's outcome is written beside it.
        variants: A list or table of the variants to take, in either allele order and on either strand.

    Returns:
        A row per person: `IID`, then a column per variant, named and ordered as in the genotypes. Raw data
        takes the order of its alleles from `variants`.
    """
    with open_result(output, force=force) as result:
        cohort = Cohort(genotypes)
        dosages = tabulate(cohort, select_variants(cohort, variants, result.scratch), result.scratch)
        if result.path and not result.is_parquet:
            dosages.write(result.path)
        result.append_outcomes(dosages.outcomes)
        if returns_tables.get() or result.is_parquet:
            result.keep(dosages.to_frame())
    return result.table()
