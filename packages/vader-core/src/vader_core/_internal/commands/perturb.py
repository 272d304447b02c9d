"""`vader-core perturb`."""

import logging
from collections.abc import Sequence
from typing import Annotated

import polars as pl

from ..analysis.perturbation import FEWEST_PEOPLE, MEANS, Design, perturb_clusters
from ..analysis.scrutiny import Scrutiny
from ..base.arguments import Limits, Seed
from ..base.errors import UserError
from ..base.outputs import kinds
from ..base.outputs.step import step
from ..base.sources import StrPath, TableLike, as_source
from ..base.tables.files import write_result
from ..data.dataset import DatasetLike
from ..data.results import main_table, side_table
from ..models.model import ModelLike, align, of_trait, open_run, track_record
from ..network.devices import choose_device
from ..report.sections.inputs import read_result

log = logging.getLogger(__name__)


@step(writes=kinds.PERTURBATION)
def perturb(
    run: ModelLike,
    patches: DatasetLike,
    *,
    clusters: TableLike,
    output: StrPath | None = None,
    trait: str | None = None,
    only_clusters: Sequence[int] = (),
    only_patches: Sequence[str] = (),
    all_patches: bool = False,
    protective: bool = False,
    max_people: Annotated[int, Limits(least=FEWEST_PEOPLE)] = 500,
    seed: Seed = 0,
    device: str = "auto",
    allow_training: bool = False,
    ignore_chance: bool = False,
    force: bool = False,
) -> pl.DataFrame:
    """Shuffle patches within and between each cluster and a matched complement, and follow the predictions.

    Args:
        clusters: What `cluster` returned or wrote, or any table with `IID` and `cluster`.
        trait: The one to take, of a run of several.
        only_patches: By default, each cluster's leading patches and some drawn at random. For clusters of
            your own the default is every patch, in a model of up to 100.
        protective: Whether the clusters come from `darth --protective`, and so have a lowered risk.
        max_people: The most people to take from a cluster.
        allow_training: Take those whom the model has seen too. By default only held-out people are.
        ignore_chance: Confirm patches even for a run that is no better than chance.

    Returns:
        A row per cluster, patch and group, with `confirmed` where the patch carries the cluster's risk.
    """
    if all_patches and only_patches:
        raise UserError("--all-patches and --only-patch contradict each other. Give one.")
    model, source = of_trait(open_run(run), trait), main_table(as_source(clusters))
    data, side = align(model, patches), side_table(source, "patches")
    means = read_result(side, MEANS.names()).cast(MEANS) if side else MEANS.to_frame()
    design = Design(source, means, only_clusters, only_patches, all_patches, max_people, seed)
    scrutiny = Scrutiny(track_record(model, data), allow_training, ignore_chance)
    scrutiny.warn_of_chance("no patch counts as confirmed")
    table = perturb_clusters(
        model, data, design, scrutiny, protective=protective, device=choose_device(device)
    )
    if output:
        write_result(output, table, force=force)
        log.info("Wrote %s.", output)
    return table
