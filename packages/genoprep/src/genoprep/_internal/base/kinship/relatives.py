"""Pairs that are closer than chance makes the unrelated people of the same data."""

import numpy as np
import polars as pl

from ..threads import ordered_map
from .king import COPY, King, Pairs, count, pairs_of, tiles
from .measure import Measure, deviate
from .whitened import FEW_CHUNKS, find_by_correlation

_FALSE_SHARE, _DOUBTFUL_SHARE = 0.01, 0.5  # of the pairs found
_LEAST_Z = 2.0
_FIRST_DEGREE_MEAN = 0.25
_MOST_EACH = 200  # relatives a person, on average: beyond that the threshold rises
_UNSCREENED = 3e10  # pairs × sites
_MOST_MULTIPLIED = 1e11  # the same, for `find_by_correlation`
_NOISY = 0.03
_PAIRS = {"first": pl.Int64, "second": pl.Int64, "kinship": pl.Float64}


def find_relatives(
    measure: Measure,
    people: np.ndarray,
    others: np.ndarray | None,
    *,
    least: float,
    doubtful: bool = False,
    threads: int = 1,
) -> tuple[pl.DataFrame, float | None]:
    """The pairs among `people`, or of them with `others`, and the kinship that the `sure` ones are above.

    That is `least`, or more where the variants are few. It is None if chance reaches as high as parents,
    children and siblings do. `doubtful` is for a split, which is worth more time, and to which a false pair
    does no harm: pairs are then added while no more than half are there by chance.
    """
    if not (n_pairs := _count_pairs(people, others)):
        return _no_pairs(), least
    if measure.is_one_region:
        return _no_pairs(), None
    pairs, threshold = _find_by_distance(
        measure, people, others, least=least, doubtful=doubtful, threads=threads
    )
    is_affordable = n_pairs * measure.sites < _MOST_MULTIPLIED * (100 if doubtful else 1)
    needs_whitening = measure.is_king and measure.noise > _NOISY and len(measure.calls) <= FEW_CHUNKS
    if not (needs_whitening and is_affordable and (found := find_by_correlation(measure, people, others))):
        return pairs, threshold
    # Both count: whitening takes out a large family as it does an ancestry.
    both = pl.concat([pairs.filter("sure"), found[0], pairs])
    return both.unique(["first", "second"], keep="first", maintain_order=True), min(found[1], threshold or 1)


def _count_pairs(people: np.ndarray, others: np.ndarray | None) -> int:
    return len(people) * (len(people) - 1) // 2 if others is None else len(people) * len(others)


def _no_pairs() -> pl.DataFrame:
    return pl.DataFrame(schema=_PAIRS).with_columns(sure=True)


def _find_by_distance(
    measure: Measure,
    people: np.ndarray,
    others: np.ndarray | None,
    *,
    least: float,
    doubtful: bool,
    threads: int,
) -> tuple[pl.DataFrame, float | None]:
    n_pairs, none = _count_pairs(people, others), _no_pairs()
    false_share = _DOUBTFUL_SHARE if doubtful else _FALSE_SHARE
    highest = _FIRST_DEGREE_MEAN if measure.is_king else COPY
    lowest = max(least, _lowest_threshold(measure, false_share))
    if lowest > (COPY if doubtful else highest):
        return none, None

    search = _Search(measure, lowest, screened=n_pairs * measure.sites > _UNSCREENED)
    found = pl.concat(ordered_map(search, tiles(people, others), threads))
    z = found["z"].sort(descending=True).to_numpy()
    sure, kept = (_discoveries(z, n_pairs, share)[1] for share in (_FALSE_SHARE, false_share))
    found = found.filter(pl.col("z") >= kept).select(*_PAIRS, sure=pl.col("z") >= sure)
    if (threshold := max(lowest, measure.centre + sure * measure.noise)) > highest:
        return found.with_columns(sure=False) if doubtful else none, None
    return found, threshold


def _lowest_threshold(measure: Measure, false_share: float) -> float:
    """The lowest that `_discoveries` could choose, to judge by the sample."""
    ranked = np.sort(np.nan_to_num(measure.sample_kinship))[::-1]
    n_found, _ = _discoveries((ranked - measure.centre) / measure.noise, len(ranked), false_share)
    share = min(1, max(2 * n_found / len(ranked), 4 / measure.n_people))
    crowded = np.quantile(ranked, max(0, 1 - _MOST_EACH / measure.n_people))
    return float(max(crowded, measure.centre + measure.noise * deviate(false_share * share)))


def _discoveries(z: np.ndarray, n_pairs: int, false_share: float) -> tuple[int, float]:
    """How many of the descending `z` pass the rule of Benjamini and Hochberg, and the least that does."""
    needed = np.maximum(_LEAST_Z, deviate(false_share * np.arange(1, len(z) + 2) / n_pairs))
    passing = np.flatnonzero(z >= needed[:-1]) + 1
    return passing.max(initial=0), float(needed[passing.max(initial=1) - 1])


class _Search:
    """Finds a tile's pairs above `least`. If `screened`, most are ruled out on the first chunks."""

    def __init__(self, measure: Measure, least: float, *, screened: bool) -> None:
        self._measure, self._least = measure, least
        self._stages: list[tuple[Measure, float]] = []  # each with the kinship that passes it
        size = 1
        while screened and 2 * size <= len(measure.calls):
            stage = Measure(measure.calls[:size], measure.is_king)
            extra = max(stage.noise**2 - measure.noise**2, 0) ** 0.5  # the error against all the chunks
            margin = 3.5 if self._stages else 1.2
            if least - margin * extra > 1.5 * extra:
                self._stages.append((stage, least - margin * extra))
            size *= 2
        first, self._bar = self._stages[0] if self._stages else (measure, least)
        self._king = King(first.calls) if measure.is_king else None
        self._stages = self._stages[1:] if self._king else self._stages

    def __call__(self, tile: Pairs) -> pl.DataFrame:
        first, second = self._king.candidates(*tile, self._bar) if self._king else pairs_of(*tile)
        for stage, bar in self._stages:
            passed = ~(stage.kinship(first, second) <= bar)
            first, second = first[passed], second[passed]
        measure = self._measure
        counts = count(measure.calls, first, second)
        kinship = measure.kinship(first, second, counts)
        z = (kinship - measure.centre) / measure.noise * np.sqrt(np.minimum(counts.sites / measure.sites, 1))
        close = kinship > self._least
        columns = (column[close] for column in (first, second, kinship, z))
        return pl.DataFrame(dict(zip([*_PAIRS, "z"], columns, strict=True)))
