"""Pairs that are closer than chance makes the unrelated people of the same data."""

import numpy as np
import polars as pl

from ..threads import ordered_map
from .king import COPY, King, Pairs, count, pairs_of, tiles
from .measure import Measure, deviate

FALSE_SHARE = 0.01  # of the pairs found, by the rule of Benjamini and Hochberg
_FIRST_DEGREE_MEAN = 0.25
_MOST_EACH = 200  # relatives a person, on average: beyond that the threshold rises
_UNSCREENED = 3e10  # pairs × sites
_PAIRS = {"first": pl.Int64, "second": pl.Int64, "kinship": pl.Float64}


def find_relatives(
    measure: Measure, people: np.ndarray, others: np.ndarray | None, *, least: float, threads: int = 1
) -> tuple[pl.DataFrame, float | None]:
    """The pairs among `people`, or of them with `others`, and the kinship that they are above.

    That is `least`, or more where the variants are few. It is None, and there are no pairs, if chance
    reaches as high as parents, children and siblings do.
    """
    n_pairs = len(people) * (len(people) - 1) // 2 if others is None else len(people) * len(others)
    none = pl.DataFrame(schema=_PAIRS)
    if not n_pairs:
        return none, least
    noise, known = measure.noise, np.nan_to_num(measure.sample_kinship)
    crowded = np.quantile(known, max(0, 1 - _MOST_EACH / measure.n_people))
    # The lowest threshold that the rule could choose: that at which as many pairs lie as in the sample.
    ranked = np.sort(known)[::-1]
    passing = np.flatnonzero(
        ranked >= noise * deviate(FALSE_SHARE * np.arange(1, len(ranked) + 1) / len(ranked))
    )
    share = max(2 * (passing[-1] + 1) / len(ranked) if len(passing) else 0, 4 / measure.n_people)
    lowest = max(least, crowded, noise * float(deviate(FALSE_SHARE * min(share, 1))))
    highest = _FIRST_DEGREE_MEAN if measure.is_king else COPY
    if lowest > highest or measure.is_one_region:
        return none, None

    search = _Search(measure, lowest, screened=n_pairs * measure.sites > _UNSCREENED)
    found = pl.concat([none.with_columns(z=0.0), *ordered_map(search, tiles(people, others), threads)])
    z = found["z"].sort(descending=True).to_numpy()
    needed = deviate(FALSE_SHARE * np.arange(1, len(z) + 2) / n_pairs)
    cut = needed[np.flatnonzero(z >= needed[:-1]).max(initial=0)]
    if (threshold := max(lowest, cut * noise)) > highest:
        return none, None
    return found.filter(pl.col("z") >= cut).drop("z"), float(threshold)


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
        z = kinship / measure.noise * np.sqrt(np.minimum(counts.sites / measure.sites, 1))
        close = kinship > self._least
        columns = (column[close] for column in (first, second, kinship, z))
        return pl.DataFrame(dict(zip([*_PAIRS, "z"], columns, strict=True)))
