"""`genoprep ancestry`."""

import logging
from typing import Annotated

import polars as pl

from ..base.arguments import Limits, Maf, Share
from ..base.outputs import kinds
from ..base.outputs.manifest import beside
from ..base.outputs.step import step
from ..base.sources import StrPath, TableLike, as_source
from ..genotypes.cohort import Cohort
from ..genotypes.files import GenotypesLike
from ..population.labels import label_cohort, read_labelled
from ..population.plot import plot_ancestry
from ..population.projection import Pca
from ..selection.defaults import COMPONENTS, PRUNING_MAF, PRUNING_R2
from .results import open_result

log = logging.getLogger(__name__)


@step(writes=kinds.ANCESTRY)
def ancestry(
    genotypes: GenotypesLike,
    *,
    reference: GenotypesLike,
    labels: TableLike,
    output: StrPath | None = None,
    label_column: str | None = None,
    id_column: str | None = None,
    components: Annotated[int, Limits(least=2)] = COMPONENTS,
    maf: Maf = PRUNING_MAF,
    r2: Share = PRUNING_R2,
    force: bool = False,
) -> pl.DataFrame:
    """Give each person an ancestry of `reference`. `components`, `maf` and `r2` are as for `pca`.

    Someone who is unlike every label, or has too few of the variants, is `unassigned`.

    Args:
        labels: A table of the reference's IDs and labels. People with no label are left out of the reference.
        output: A file for the table. An SVG plot and each variant's outcome are written beside it.
        label_column: The column of labels, if there are several.
        id_column: The column of IDs in `labels`, or `FID_IID` to join those two.

    Returns:
        A row per person: `IID`, `ancestry`, the components, the Mahalanobis `distance` to the label's nearest
        cluster, `outlier` (0 or 1), `coverage` (the share of the variants that they have) and the `nearest`
        label, which the unassigned have too.
    """
    with open_result(output, force=force) as result:
        cohort = Cohort(genotypes)
        panel, names = read_labelled(Cohort(reference), as_source(labels, "labels"), label_column, id_column)
        projection = Pca(components, maf, r2, result.scratch, result.append_outcomes).run(cohort, panel)
        table = label_cohort(projection, names)
        result.write(table, {})
        if result.path:
            plot = beside(result.path, "plot", "svg")
            plot_ancestry(plot, table, projection.components.scores, names)
            log.info("Plot: %s.", plot.name)
    return result.table()
