"""`predict` and `darth`."""

import logging
from collections import deque
from collections.abc import Sequence
from itertools import tee

import polars as pl

from ..base.arguments import Age, Count, Probability, Share
from ..base.outputs import kinds, returns_tables
from ..base.outputs.step import step
from ..base.sources import StrPath, TableLike
from ..base.tables.files import write_beside, write_in_parts
from ..data.alignment import LOW_COVERAGE
from ..data.dataset import DatasetLike
from ..models.model import ModelLike, align, darth_in_parts, open_run, predict_with_details, track_record
from ..models.prediction.cohort import Request
from ..models.track_record import Darth
from ..network.world import joined
from .workers import launch

log = logging.getLogger(__name__)


@step(writes=kinds.SCORES)
def predict(
    run: ModelLike,
    patches: DatasetLike,
    *,
    output: StrPath | None = None,
    trait: str | None = None,
    covariate_files: Sequence[TableLike] = (),
    missing: Sequence[float | str] = (),
    id_column: str | None = None,
    prevalence: Probability | None = None,
    reference: DatasetLike | None = None,
    incidence: TableLike | None = None,
    from_age: Age | None = None,
    by_age: Age | None = None,
    age_column: str | None = None,
    min_coverage: Share = LOW_COVERAGE,
    allow_absent_chromosomes: bool = False,
    micro_batch: Count | None = None,
    device: str = "auto",
    nproc: Count = 1,
    force: bool = False,
) -> pl.DataFrame:
    """Return the table of `Model.predict`, and write it to `output` as TSV or, by its name, Parquet."""
    if nproc > 1:
        return launch(nproc, "vader_core:predict", locals())
    with joined(device) as world:
        table, details = predict_with_details(open_run(run), patches, Request.among(locals()))
    if output and world.leads:
        write_in_parts([table], output, force=force, sides=lambda path: write_beside(path, **details))
        log.info("Wrote %s scores to %s.", f"{len(table):,}", output)
    return table


@step(writes=kinds.DARTH)
def darth(
    run: ModelLike,
    patches: DatasetLike,
    *,
    output: StrPath | None = None,
    trait: str | None = None,
    protective: bool = False,
    covariate_files: Sequence[TableLike] = (),
    missing: Sequence[float | str] = (),
    id_column: str | None = None,
    min_coverage: Share = LOW_COVERAGE,
    allow_absent_chromosomes: bool = False,
    micro_batch: Count | None = None,
    device: str = "auto",
    nproc: Count = 1,
    force: bool = False,
) -> pl.DataFrame:
    """Return the table of `Model.darth`, and write it to `output` as TSV or, by its name, Parquet.

    `OUTPUT.run.json` tells the analyses whom the model has seen, and whether it does better than chance.
    """
    if nproc > 1:
        scores, model = launch(nproc, "vader_core:darth", locals()), open_run(run)
        return Darth.of(scores, track_record(model, align(model, patches), protective=protective))
    with joined(device) as world:
        model = open_run(run)
        data = align(model, patches)
        record = track_record(model, data, protective=protective)
        parts = darth_in_parts(model, data, Request.among(locals()), protective=protective)
        parts, kept = tee(parts) if returns_tables.get() else (parts, [pl.DataFrame()])
        if output and world.leads:
            write_in_parts(parts, output, force=force, sides=record.save_beside)
            log.info("Wrote the DARTH scores to %s.", output)
        deque(parts, maxlen=0)
    return Darth.of(pl.concat(kept), record)
