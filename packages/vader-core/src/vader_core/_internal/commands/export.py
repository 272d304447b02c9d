"""`export`."""

import logging
from pathlib import Path

import polars as pl

from ..base.burdens import are_burdens
from ..base.outputs import kinds
from ..base.outputs.staging import staged
from ..base.outputs.step import step
from ..base.sources import StrPath
from ..models.model import ModelLike, of_trait, open_run
from ..models.scoring_file import variance_left_out, weight_table, write_scoring_file

log = logging.getLogger(__name__)


@step(writes=kinds.SCORING_FILE)
def export(
    run: ModelLike, *, output: StrPath | None = None, trait: str | None = None, force: bool = False
) -> pl.DataFrame:
    """Return a model's additive weights, and write them to `output` as a PGS Catalog scoring file.

    Their sum is the genetic score, less a constant and whatever in the default model is not additive. A run
    of several traits needs `trait`.
    """
    model = of_trait(open_run(run), trait)
    table, left_out = weight_table(model), variance_left_out(model)
    if output:
        with staged(output, force=force) as path:
            write_scoring_file(model, table, path, Path(output).name.partition(".")[0])
        log.info("Wrote %s weights to %s.", f"{len(table):,}", output)
    if left_out is None:
        log.warning("The weights leave out dominance and interactions, whose share this run did not record.")
    else:
        log.info("The weights leave out %.1f%% of the variance of the genetic score.", 100 * left_out)
    if are_burdens(model.variants).any():
        log.warning("A scoring file cannot hold burdens, so it misses the effects of rare alleles.")
    if not model.manifest.get("build"):
        log.warning("The run has no genome build. For pgsc_calc, put it in the line #genome_build=NR.")
    return table
