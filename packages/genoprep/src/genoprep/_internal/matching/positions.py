"""Which of a harmonised scoring file's two columns of positions is on a cohort's build."""

import logging
from collections.abc import Callable, Mapping

import polars as pl

from ..effects import Effects
from ..genome.sites import Sites
from ..genotypes.cohort import Cohort

log = logging.getLogger(__name__)

_PROBED = 500  # positions
_PLENTY = 0.25  # of them, which no other build would share


def on_build_of(
    cohort: Cohort, load: Callable[..., Effects], columns: Mapping[str, str] | None = None
) -> Effects:
    """`load(columns=columns)`, with the authors' positions if the cohort's build or records call for them."""
    effects = load(columns=columns)
    layout = effects.layout
    if layout.authors_positions is None or layout.authors_build == layout.build:
        return effects
    build = cohort.build or (cohort.reference and cohort.reference.build)
    if build and build != layout.authors_build:
        return effects
    if not build and (found := _share_found(effects, cohort)) >= _PLENTY:
        return effects
    authors = load(columns={**(columns or {}), "base_pair_location": layout.authors_positions})
    if not build and _share_found(authors, cohort) <= 2 * found:
        return effects
    log.info("%s: %s fits %s, and is used.", effects.path, layout.authors_positions, cohort.name)
    return authors


def _share_found(effects: Effects, cohort: Cohort) -> float:
    places = effects.variants.select("chrom", "pos").drop_nulls()
    places = cohort.adopt_chromosomes(places.gather_every(len(places) // _PROBED + 1))
    listed = cohort.list_variants(Sites.at(places)).filter(pl.col("problem").is_null())
    return len(places.join(listed, on=["chrom", "pos"], how="semi")) / max(len(places), 1)
