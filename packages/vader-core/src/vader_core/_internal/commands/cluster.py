"""`vader-core cluster`."""

import logging
from collections.abc import Sequence
from typing import Annotated

from ..analysis.clusters.map import check_umap, fit_map, open_map
from ..analysis.clusters.summary import Evidence, describe_clusters
from ..analysis.darth_table import read_darth
from ..analysis.origins import record_behind
from ..analysis.scrutiny import Scrutiny
from ..base.arguments import Coding, Limits, Seed
from ..base.errors import UserError
from ..base.outputs import kinds
from ..base.outputs.manifest import beside
from ..base.outputs.staging import staged
from ..base.outputs.step import step
from ..base.people.joining import read_people
from ..base.people.quantities import with_missing
from ..base.people.traits import read_trait
from ..base.sources import StrPath, TableLike, as_source
from ..data.dataset import DatasetLike, as_dataset
from ..data.results import Result, write_all
from ..models.model import ModelLike

log = logging.getLogger(__name__)


@step(writes=kinds.CLUSTERS)
def cluster(
    darth_file: TableLike,
    *,
    output: StrPath | None = None,
    patches: DatasetLike | None = None,
    pheno: TableLike | None = None,
    trait: str | None = None,
    coding: Coding | None = None,
    missing: Sequence[float | str] = (),
    id_column: str | None = None,
    predictions: TableLike | None = None,
    keep: TableLike | None = None,
    like: TableLike | None = None,
    min_size: Annotated[int, Limits(least=3)] | None = None,
    umap: bool = True,
    seed: Seed = 0,
    run: ModelLike | None = None,
    allow_training: bool = False,
    ignore_chance: bool = False,
    force: bool = False,
) -> Result:
    """Group people by their DARTH scores. Cluster 0 is the central one: everyone who does not stand apart.

    Args:
        patches: The people's genotypes, for identity by state.
        pheno: With `trait`, for each cluster's odds ratio or mean in the held-out people.
        trait: Its column. If the scores are of several traits, it also chooses one.
        predictions: From `predict`, for the odds of being a predicted case.
        keep: The IDs of the people to use.
        like: Place the people in earlier clusters: what this function returned, or a `.map.safetensors` file.
        min_size: The smallest cluster. By default 0.5% of the people, and at least 10.
        run: The run that gave the scores, where they have come without word of it. It says who trained the
            model, and whether it does better than chance.
        allow_training: Test the trait in those whom the model has seen too, who flatter it.
        ignore_chance: Seek clusters even for a run that is no better than chance.

    Returns:
        The summary, with a row per cluster. Its `tables` are `people` (`IID`, `cluster`, `umap_1`, `umap_2`),
        this `summary`, and `patches`, with each cluster's mean scores.
    """
    if like and min_size:
        raise UserError("The map fixes the clusters. Leave out --min-size or --like.")
    if umap and not like:
        check_umap()
    darth = read_darth(darth_file, keep, trait)
    trait = trait or darth.trait
    if (pheno is None) != (trait is None) and not (darth.trait or (trait and run)):
        raise UserError("--pheno and --trait go together. Give both, or neither.")
    scrutiny = Scrutiny(record_behind(darth, run, trait), allow_training, ignore_chance)
    evidence = Evidence(darth, as_dataset(patches) if patches else None, predictions, trait)
    scrutiny = evidence.inform(scrutiny)
    if pheno and trait:
        [people] = with_missing(missing, read_people(pheno, darth.ids, trait, id_column=id_column))
        values, quantitative = read_trait(people, people.listed, trait, coding)
        tested = scrutiny.informed_by(people, darth.ids).testable(darth.ids, values)
        evidence.trait = None if tested is None else (tested, quantitative)
        scrutiny = scrutiny.after(scrutiny.test_of(darth, trait, tested))
    scrutiny.warn_of_chance("no cluster is sought, and everyone is in cluster 0")
    if scrutiny.withholds:
        found = fit_map(darth, min_size=len(darth.ids), umap=False, seed=seed)  # which leaves room for none
    elif like:
        darth = (found := open_map(as_source(like))).aligned(darth)
    else:
        found = fit_map(darth, min_size=min_size, umap=umap, seed=seed)
    result = describe_clusters(darth, found, evidence, scrutiny, seed)
    if output:
        with staged(output, force=force) as path:
            write_all(path, result)
            if not like:
                found.save(beside(path, "map", "safetensors"))
        log.info("Wrote %s, and beside it the summaries%s.", output, "" if like else " and the map")
    return result
