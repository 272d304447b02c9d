"""The table of KING-robust kinships, and whether the genotypes bear it out."""

import logging
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from ...base.errors import InputError, examples
from ...base.kinship.calls import spread
from ...base.kinship.king import (
    COPY,
    FIRST_DEGREE,
    SECOND_DEGREE,
    THIRD_DEGREE,
    TILE,
    King,
    Pairs,
    count,
    tiles,
)
from ...base.kinship.measure import SAMPLE, Measure, deviate
from ...base.progress import progress
from ...base.threads import ordered_map
from ...genotypes.cohort import Cohort
from .reading import read_all

log = logging.getLogger(__name__)

UNCERTAIN = "uncertain"
_DEGREES = {"duplicate": COPY, "first": FIRST_DEGREE, "second": SECOND_DEGREE, "third": THIRD_DEGREE}
_MOST_NOISE = 0.07  # with more, siblings are lost among the unrelated
_FEW_SITES = 500
_BY_CHANCE = 0.01  # pairs a person that get a degree, and are unrelated
_CURE = "`genoprep split --genotypes` does what these genotypes allow, and --anyway writes KING's values."

col = pl.col


def related_pairs(cohort: Cohort, scratch: Path, *, least: float, anyway: bool) -> Iterator[pl.DataFrame]:
    """The pairs above `least`, in parts. IID1 is the later of the two in the files, as in plink2."""
    ids = cohort.samples["IID"]
    if len(ids) < 2:
        raise InputError(cohort.name, "has one person, and kinship is between two. Name more people's files.")
    calls, sample = read_all(cohort, spread(len(ids), SAMPLE), scratch)
    king, measure = King(calls), Measure(sample)
    if problem := _fault(measure):
        if not anyway:
            raise InputError(cohort.name, f"{problem} {_CURE}")
        log.warning("%s %s", cohort.name, problem)
    _warn_of_people(king, ids)
    chance = np.inf if problem else measure.noise * float(deviate(min(0.01, 2 * _BY_CHANCE / len(ids))))
    typical = max(1, np.median(king.own.sites) ** 2 / king.own.sites.max(initial=1))

    def search(tile: Pairs) -> pl.DataFrame:
        first, second = king.candidates(*tile, least)
        counts = count(calls, first, second)
        pairs = {"first": first, "second": second, "kinship": counts.kinship, "sites": counts.sites}
        return pl.DataFrame(pairs).filter(counts.kinship > least)

    degree = pl.coalesce(
        pl.when(col("kinship") < chance * (typical / col("sites")).clip(1).sqrt()).then(pl.lit(UNCERTAIN)),
        *(pl.when(col("kinship") > bound).then(pl.lit(name)) for name, bound in _DEGREES.items()),
    )
    found, side = Counter[str](), -(-len(ids) // TILE)
    with progress("Comparing people", total=side * (side + 1) / 2, unit="tiles") as bar:
        for pairs in ordered_map(search, tiles(np.arange(len(ids))), cohort.threads):
            named = ids.gather(pairs["first"]).alias("IID1"), ids.gather(pairs["second"]).alias("IID2")
            pairs = pairs.select(*named, col("kinship").round(6), "sites", degree=degree)
            found += Counter(dict(pairs["degree"].value_counts().iter_rows()))
            yield pairs
            bar.update()
    counted = ", ".join(f"{found[name]:,} {name}" for name in _DEGREES)
    log.info("Related pairs among %s people, by degree: %s.", f"{len(ids):,}", counted)
    if not problem and (found[UNCERTAIN] or chance > least):
        log.log(
            logging.WARNING if found[UNCERTAIN] else logging.INFO,
            "With these sites, chance takes unrelated pairs up to a kinship of %.3f, and further where calls "
            "are missing. The degree of %s more pairs is uncertain. More sites across the genome would tell.",
            chance, f"{found[UNCERTAIN]:,}",
        )  # fmt: skip


def _fault(measure: Measure) -> str | None:
    """Why KING's values would mean nothing."""
    if measure.is_inbred and measure.sites > _FEW_SITES:
        return (
            "has few heterozygous calls for its diversity, as inbred lines and haploids have. KING-robust "
            "divides by their number, and fails."
        )
    if measure.is_inbred or measure.noise > _MOST_NOISE or measure.is_one_region:
        return (
            "has too few common sites, or too few regions of the genome, to tell relatives from unrelated "
            "people: KING-robust needs thousands of sites on many chromosomes."
        )
    return None


def _warn_of_people(king: King, ids: pl.Series) -> None:
    sites = king.own.sites
    if (sparse := sites < np.median(sites) / 4).any():
        log.warning(
            "%s people have under a quarter of the usual calls (%s), so their kinships are noisy or absent.",
            f"{sparse.sum():,}", examples(ids.filter(sparse)),
        )  # fmt: skip
    rates = king.own.hets / np.maximum(sites, 1)
    if (inbred := ~sparse & (rates < np.median(rates) / 3)).any():
        log.warning(
            "%s people have under a third of the usual heterozygosity (%s). Their relatives will be missed.",
            f"{inbred.sum():,}", examples(ids.filter(inbred)),
        )  # fmt: skip
