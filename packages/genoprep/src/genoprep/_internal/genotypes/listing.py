"""Listing a VCF's variants inflates its genotypes too, so threads share out the files and chromosomes."""

from collections.abc import Iterator
from itertools import chain

import numpy as np
import polars as pl

from ..base.threads import ordered_map
from ..genome.sites import Sites
from .cohort import Cohort
from .readers.base import Reader, in_chunks
from .readers.vcf.reader import VcfReader


def list_in_threads(cohort: Cohort, sites: Sites) -> pl.DataFrame:
    """As `cohort.list_variants`."""
    readers = [source.reader for source in cohort.sources]
    if cohort.to_join or cohort.chain or cohort.reference or {*map(type, readers)} != {VcfReader}:
        return cohort.list_variants(sites)
    parts = ((reader, part) for reader in readers for part in _shares(reader, sites, cohort.threads))
    chunks = ordered_map(lambda part: list(in_chunks(part[0].variants(part[1]))), parts, cohort.threads)
    return cohort.listed(chain.from_iterable(chunks), {})


def _shares(reader: Reader, sites: Sites, most: int) -> Iterator[Sites]:
    """Runs of whole chromosomes in file order, of about equal size. Only an index allows several."""
    order = None if reader.n_records is None else reader.sorted_chromosomes
    if len(names := [name for name in order or [] if name in sites.intervals]) < 2:
        yield sites
        return
    sizes = np.array([len(sites.intervals[name][0]) for name in names])
    shares = (sizes.cumsum() - sizes / 2) * most // sizes.sum()
    for share in np.unique(shares):
        own = (name for name, number in zip(names, shares, strict=True) if number == share)
        yield Sites({name: sites.intervals[name] for name in own}, sites.thorough)
