"""`vader-core deletion`."""

import logging
from typing import Annotated

import numpy as np

from ..analysis.deletion import candidates, measure_deletion
from ..analysis.scrutiny import Scrutiny
from ..base.arguments import Count, Limits, Seed
from ..base.figures import house_style, save_beside
from ..base.outputs import kinds
from ..base.outputs.staging import staged
from ..base.outputs.step import step
from ..base.sources import StrPath, TableLike
from ..data.dataset import DatasetLike
from ..data.results import Result, write_all
from ..models.model import ModelLike, align, of_trait, open_run, track_record
from ..network.devices import choose_device

log = logging.getLogger(__name__)


@step(writes=kinds.DELETION)
def deletion(
    run: ModelLike,
    patches: DatasetLike,
    *,
    output: StrPath | None = None,
    trait: str | None = None,
    keep: TableLike | None = None,
    max_people: Annotated[int, Limits(least=2)] = 200,
    protective: bool = False,
    seed: Seed = 0,
    micro_batch: Count | None = None,
    device: str = "auto",
    allow_training: bool = False,
    force: bool = False,
) -> Result:
    """Delete people's patches in the order of DARTH and in other orders, and follow their scores.

    A deleted patch gets the genotypes of someone else in `patches`.

    Args:
        trait: The one to take, of a run of several.
        keep: The IDs of the people to draw from.
        protective: Test the scores of `darth --protective`, for which a rise counts as a fall.
        allow_training: Draw those whom the model has seen too. By default only held-out people are.

    Returns:
        The summary, with a row per order. Its `tables` are `curves`, with a row per order and number of
        patches deleted, and this `summary`.
    """
    model = of_trait(open_run(run), trait)
    data, rng = align(model, patches), np.random.default_rng(seed)
    scrutiny = Scrutiny(track_record(model, data), allow_training)
    scrutiny.warn_of_chance()
    rows = np.sort(rng.permutation(candidates(data, keep, scrutiny))[:max_people])
    result = measure_deletion(
        model, data, rows, rng, protective=protective, batch_size=micro_batch, device=choose_device(device)
    )
    result = Result.of(
        "summary", curves=result.tables["curves"], summary=scrutiny.noted(result.tables["summary"])
    )
    if output:
        from ..report.figures.faithfulness import deletion_curves

        with staged(output, force=force) as path, house_style():
            write_all(path, result)
            save_beside(path, curves=deletion_curves(result.tables["curves"]))
        log.info("Wrote %s for %s people, with a summary and a figure beside it.", output, f"{len(rows):,}")
    return result
