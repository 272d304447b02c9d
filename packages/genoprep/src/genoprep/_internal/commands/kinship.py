"""`genoprep kinship`."""

from typing import Annotated

import polars as pl

from ..base.arguments import Limits
from ..base.outputs import kinds
from ..base.outputs.step import step
from ..base.sources import StrPath
from ..genotypes.cohort import Cohort
from ..genotypes.files import GenotypesLike
from ..population.kinship.table import related_pairs
from .results import open_result


@step(writes=kinds.KINSHIP)
def kinship(
    genotypes: GenotypesLike,
    *,
    output: StrPath | None = None,
    min_kinship: Annotated[float, Limits(least=0, most=0.5)] = 0.0442,
    anyway: bool = False,
    force: bool = False,
) -> pl.DataFrame:
    """Find related pairs by KING-robust on the autosomes, as plink2's `--make-king-table` does.

    Args:
        min_kinship: List the pairs above this. The default takes the third degree and closer.
        anyway: Give the values even where the estimator fails: for inbred lines, or with too few sites.

    Returns:
        A row per pair: `IID1`, `IID2`, `kinship`, the `sites` that both have, and `degree`: duplicate, first,
        second, third, or uncertain where chance takes unrelated pairs as high.
    """
    with open_result(output, force=force) as result:
        for pairs in related_pairs(Cohort(genotypes), result.scratch, least=min_kinship, anyway=anyway):
            result.append(pairs)
    return result.table()
