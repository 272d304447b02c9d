"""People who are in the data twice, or are identical twins, told from those who match by chance."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from .calls import unpack
from .kernels import WORDS
from .king import COPY, TILE, King, Pairs, count, pairs_of, tiles
from .measure import Measure

_CHUNKS = 4  # more variants add nothing
_CHANCE = 0.01  # that any pair of the data is taken for copies and is not
_NEIGHBOURS = 6  # of people with one key, each is compared with so many
_SPARSE = 0.1  # with more calls missing, a person is compared with everyone
_MOST_COMPARED = 3e7
# As shares of unrelated people's distance. Siblings differ by a half, sister lines by far less.
_LINES_DIFFER, _ERRORS, _GAP = 0.1, 0.15, 0.1


def find_copies(whole: Measure) -> pl.DataFrame | None:
    """`first`, `second` and `kinship` of the pairs of copies, or None if the variants are too few to tell.

    Copies may differ by errors and missing calls. The time grows with the people, not with the pairs, so of
    many copies of one person only enough pairs to connect them are sure to be listed.
    """
    measure = Measure(whole.calls[:_CHUNKS], whole.is_king)
    n_pairs = max(1, measure.n_people * (measure.n_people - 1) // 2)
    chance = measure.log_chance
    if chance[0] > np.log(_CHANCE / n_pairs):
        return None

    most = np.clip(0.5 - 5 * measure.noise, _ERRORS, 1 - 2 * COPY) if measure.is_king else _LINES_DIFFER
    near = [np.empty(0, np.int64)]
    for first, second in _candidates(measure):
        close = _differ(measure, first, second) <= most + _GAP
        near.append(np.maximum(first, second)[close] * measure.n_people + np.minimum(first, second)[close])
    first, second = np.divmod(np.unique(np.concatenate(near)), measure.n_people)
    differ, counts = _differ(measure, first, second), count(measure.calls, first, second)
    share = np.clip(counts.sites / measure.sites, 1e-9, 1)
    like = np.interp(counts.distance / share, np.arange(len(chance)), chance)
    unlikely = share * like <= np.log(_CHANCE / n_pairs)

    # Copies stand apart. In one region of strong LD, matches have a crowd of near matches beside them.
    differ = np.where(share > 0.5, differ, np.where(unlikely, differ, np.inf))
    for limit in np.linspace(most, 0, 6):
        copies = unlikely & (differ <= limit)
        if 2 * np.count_nonzero((differ > limit) & (differ <= limit + _GAP)) <= copies.sum():
            break
    else:
        if copies.any():
            return None
    return pl.DataFrame({"first": first, "second": second, "kinship": (1 - differ) / 2}).filter(copies)


def _differ(measure: Measure, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The distance as a share of that of unrelated people."""
    counts = count(measure.calls, first, second)
    differ = 1 - 2 * measure.kinship(first, second, counts)
    return np.where((counts.distance == 0) & (counts.sites > 0), 0, differ)


def _candidates(measure: Measure) -> Iterator[Pairs]:
    """Pairs that agree at every site of some random set, and those with a person who lacks many calls."""
    calls, everyone = measure.calls[:2], np.arange(measure.n_people)
    if measure.n_people <= TILE // 2:
        yield pairs_of(everyone, everyone)
        return
    called = King(calls).own.sites
    lacking = 1 - called / max(1, called.max())
    sparse = np.argsort(-called, kind="stable")[::-1][: int(_MOST_COMPARED / measure.n_people)]
    sparse = sparse[(lacking[sparse] > _SPARSE) & (called[sparse] > 0)]
    rough = Measure(calls, measure.is_king)
    for tile in tiles(sparse, everyone):
        first, second = pairs_of(*tile)
        close = (first != second) & (_differ(rough, first, second) < 0.5)
        yield first[close], second[close]

    ref, alt = unpack(measure.sample[:2])
    matching = sum(kind.mean(axis=0) ** 2 for kind in (ref & alt, ref & ~alt, alt & ~ref, ~ref & ~alt))
    information = -np.log(matching)
    usable = np.flatnonzero(information >= np.quantile(information[information > 0], 0.5))
    needed = np.log(4 * measure.n_people)  # so that a set pairs few people by chance
    agreeing = 0.95 * (1 - min(_SPARSE, np.quantile(lacking, 0.999))) ** 2  # at one site, of true copies
    rng, missed = np.random.default_rng(0), 1.0
    for _ in range(200):
        sites = rng.permutation(usable)
        sites = sites[: min(32, np.searchsorted(np.cumsum(information[sites]), needed) + 1)]
        yield _same_key(_keys(calls, sites), rng)
        if (missed := missed * (1 - agreeing ** len(sites))) < 1e-5:
            return


def _keys(calls: np.ndarray, sites: np.ndarray) -> np.ndarray:
    keys = np.zeros(calls.shape[1], np.uint64)
    for chunk, word, bit in zip(*np.unravel_index(sites, (len(calls), WORDS, 64)), strict=True):
        for plane in calls[chunk, :, :, word].T:
            keys = keys << 1 | plane >> int(bit) & 1
    return keys


def _same_key(keys: np.ndarray, rng: np.random.Generator) -> Pairs:
    shuffled = rng.permutation(len(keys))
    order = shuffled[np.argsort(keys[shuffled])]
    keys = keys[order]
    places = [np.flatnonzero(keys[gap:] == keys[:-gap]) for gap in range(1, _NEIGHBOURS + 1)]
    partners = [place + gap for gap, place in enumerate(places, 1)]
    return order[np.concatenate(places)], order[np.concatenate(partners)]
