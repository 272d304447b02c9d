"""Most records have a site to themselves and no problem, so their dosages are final as they are decoded."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from ..genome.sites import Sites, shares_site
from ..genome.tables import IS_USABLE, mask
from ..genome.variants import IDENTITY, NO_ALLELE
from .cohort import Cohort, Finished
from .readers.base import Block

col = pl.col


def is_lone(listed: pl.DataFrame, cohort: Cohort) -> np.ndarray:
    """False where the cohort's blocks may change a record's dosages, or have something to say of them."""
    plain = IS_USABLE & (col("alt") != NO_ALLELE)
    if cohort.reference:
        plain &= ~col("swapped")
    if cohort.male.any():
        plain &= col("chrom") != "X"
    lone: np.ndarray = mask(listed, plain.fill_null(False)) & ~shares_site(listed)
    return lone


def sifted_blocks(cohort: Cohort, sites: Sites, listed: pl.DataFrame) -> Iterator[Block]:
    """As `cohort.blocks(sites)`, but the lone records of `listed` may skip the statistics and the order.

    They then come as `Finished`, and their table has only their `row` in `listed`.
    """
    if cohort.chain or cohort.reference or not all(source.is_aligned for source in cohort.sources):
        return cohort.blocks(sites)
    rows = np.flatnonzero(is_lone(listed, cohort))
    if cohort.to_join or not len(rows):
        return cohort.blocks(sites)
    keys = _keys(listed)[rows]
    order = np.argsort(keys)
    keys, rows = keys[order], rows[order]
    blocks = (block for source in cohort.sources for block in source.blocks(sites, cohort.threads))
    return cohort.finished((part for block in blocks for part in _sift(block, keys, rows)), sites)


def _keys(variants: pl.DataFrame) -> np.ndarray:
    return variants[IDENTITY].hash_rows().to_numpy()


def _sift(block: Block, keys: np.ndarray, rows: np.ndarray) -> Iterator[Block]:
    own = _keys(block.variants)
    at = np.searchsorted(keys, own).clip(max=len(keys) - 1)
    lone = keys[at] == own
    if (problems := block.variants["problem"]).null_count() < len(problems):
        lone &= problems.is_null().to_numpy()
    n_lone, dosages = np.count_nonzero(lone), block.dosages
    if n_lone < len(lone):
        yield block.take(np.flatnonzero(~lone))
        # The last lone rows fill the holes, which spares a copy of all.
        holes, last = np.flatnonzero(~lone[:n_lone]), n_lone + np.flatnonzero(lone[n_lone:])
        dosages[holes], at[holes] = dosages[last], at[last]
    if n_lone:
        yield Finished(pl.Series("row", rows[at[:n_lone]]).to_frame(), dosages[:n_lone])
