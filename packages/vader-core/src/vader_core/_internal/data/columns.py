"""Work on a `Dataset` by blocks of variants, which is the quick way through a store."""

from collections.abc import Callable, Iterator
from typing import TypeVar, cast

import numpy as np

from ..base.stored import MISSING, SCALE
from ..base.threads import default_threads, ordered_map
from .dataset import Dataset
from .dosages import Standardisation, VariantMajor, map_blocks

_BLOCK_BYTES = 1 << 21

T = TypeVar("T")


def read_variants(data: Dataset, columns: np.ndarray, people: np.ndarray) -> np.ndarray:
    """Stored dosages, variants × people."""
    if data.is_store:
        return cast(VariantMajor, data.dosages).variants(columns, people)
    return np.ascontiguousarray(data.dosages.take(columns, axis=1).T).take(people, axis=1)


def variant_blocks(
    data: Dataset, columns: np.ndarray, people: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Successive parts of `columns`, each with its `read_variants`, a few megabytes at a time."""
    size = max(64, _BLOCK_BYTES // len(data.ids))
    for start in range(0, len(columns), size):
        part = columns[start : start + size]
        yield part, read_variants(data, part, people)


def fit_standardisation(data: Dataset, columns: np.ndarray, people: np.ndarray) -> Standardisation:
    """The means and SDs of `columns` among `people`, and 0 for the other variants."""
    mean, sd = np.zeros((2, len(data.variants)))
    for part, block in variant_blocks(data, columns, people):
        called = block != MISSING
        block *= called
        count = np.maximum(called.sum(axis=1, dtype=np.uint32), 1)
        mean[part] = block.sum(axis=1, dtype=np.uint32) / count
        squares = np.square(block, dtype=np.uint16).sum(axis=1, dtype=np.uint64)
        sd[part] = np.sqrt(np.maximum(squares / count - mean[part] ** 2, 0))
    return Standardisation(mean / SCALE, sd / SCALE)


def weighted_sums(data: Dataset, weights: np.ndarray, mean: np.ndarray, people: np.ndarray) -> np.ndarray:
    """The sum of weight × dosage for each of `people`. A missing dosage counts as the variant's `mean`."""
    sums = np.zeros(len(people))
    for part, block in variant_blocks(data, np.flatnonzero(weights), people):
        if (missing := block == MISSING).any():
            block *= ~missing
            sums += np.einsum("v,vp->p", weights[part] * mean[part], missing)
        sums += np.einsum("v,vp->p", weights[part] / SCALE, block)
    return sums


def people_blocks(data: Dataset, columns: np.ndarray, people: np.ndarray) -> Iterator[np.ndarray]:
    """Stored dosages at `columns`, for successive `people`, a few megabytes at a time."""
    return map_people(lambda block: block, data, columns, people)


def map_people(
    function: Callable[[np.ndarray], T], data: Dataset, columns: np.ndarray, people: np.ndarray
) -> Iterator[T]:
    """`function` of each of the `people_blocks`, on all threads."""
    if not data.is_store:
        return map_blocks(function, data.dosages, people, columns)
    size, source = max(1, 8 * _BLOCK_BYTES // max(len(columns), 1)), cast(VariantMajor, data.dosages)
    chosen, starts = VariantMajor(source.array, source.records[columns]), range(0, len(people), size)
    return ordered_map(
        lambda start: function(chosen[people[start : start + size]]), starts, default_threads()
    )


def missing_sums(data: Dataset, weights: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Rows of `weights` × people × stretches of variants: the sum of the weights of the missing dosages."""
    everyone, end = np.arange(len(data.ids)), 0
    sums = np.zeros((len(weights), len(everyone), len(starts)))
    stretches = list(enumerate(map(slice, starts, [*starts[1:], weights.shape[1]])))
    if data.is_store:
        for number, stretch in stretches:
            columns = stretch.start + np.flatnonzero(weights[:, stretch].any(axis=0))
            for part, block in variant_blocks(data, columns, everyone):
                if block.max() == MISSING:
                    sums[:, :, number] += np.einsum("wv,vp->wp", weights[:, part], block == MISSING)
        return sums

    def of_block(block: np.ndarray) -> np.ndarray:
        own = np.zeros((len(weights), len(block), len(starts)))
        for number, stretch in stretches if block.max() == MISSING else ():
            own[:, :, number] = np.einsum("wv,pv->wp", weights[:, stretch], block[:, stretch] == MISSING)
        return own

    for own in map_blocks(of_block, data.dosages, everyone):
        sums[:, end : (end := end + own.shape[1])] = own
    return sums
