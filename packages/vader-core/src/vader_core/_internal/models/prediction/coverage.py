"""How much of a score each person's genotypes show, and who has too little to be scored."""

import logging
from dataclasses import dataclass

import numpy as np
import polars as pl

from ...base.burdens import SET_NAME, are_burdens
from ...base.chromosomes import Chromosomes
from ...base.errors import examples
from ...base.stored import MISSING
from ...data.columns import missing_sums, people_blocks
from ...data.dataset import Dataset

log = logging.getLogger(__name__)

_NOTABLE = 0.25  # SDs of the score, by which a rare allele of a set moves it


@dataclass(frozen=True)
class Coverage:
    observed: np.ndarray  # each person's share of the score's variance
    problem: pl.Series  # why a person has no score; null for those who have one

    @property
    def enough(self) -> np.ndarray:
        return self.problem.is_null().to_numpy()


def shares_of(variants: pl.DataFrame) -> np.ndarray:
    """Each variant's share of the score's variance. Where a run recorded none, all count alike."""
    if "share" in variants:
        return variants["share"].to_numpy()
    varying = variants["sd"].to_numpy() > 0
    return varying / max(varying.sum(), 1)


def measure_coverage(
    data: Dataset, shares: np.ndarray, floor: float, *, allow_absent_chromosomes: bool
) -> Coverage:
    """Stops if nobody has a chromosome that counts, unless that is allowed here or was for `patchify`."""
    runs = data.variants["variant"].str.splitn(":", 2).struct[0].rle().struct.unnest()
    sizes = runs["len"].to_numpy().astype(np.intp)
    starts, weights = sizes.cumsum() - sizes, np.stack([shares, (shares > 0) & ~are_burdens(data.variants)])
    chromosomes = Chromosomes(runs["value"].to_numpy(), *np.add.reduceat(weights, starts, axis=1))
    lost, gaps = missing_sums(data, weights, starts)
    observed = np.maximum(shares.sum() - lost.sum(axis=1), 0).round(4) + 0.0

    allowed = allow_absent_chromosomes or data.manifest.get("parameters", {}).get("allow_absent_chromosomes")
    uncalled = (gaps == chromosomes.sizes) & (not allowed)
    lacked = chromosomes.lacked(uncalled, observed)
    chromosomes.stop_at(chromosomes.lacked_by_all(uncalled, lacked), data.name, "the score's variance")

    problem = chromosomes.notes(lacked)
    problem.scatter(np.flatnonzero(observed < floor), f"coverage is below {floor:.0%}")
    problem.scatter(np.flatnonzero(observed == 0), "no genotypes")
    coverage = Coverage(observed, problem)
    if observed.min() < 1:
        log.info("The genotypes show %.1f%% of the score's variance, on average.", 100 * observed.mean())
    if len(left := np.flatnonzero(~coverage.enough).tolist()):
        log.warning(
            "%s of %s people get NA (%s): %s. To score them on what there is, see --min-coverage and "
            "--allow-absent-chromosomes.",
            f"{len(left):,}", f"{len(observed):,}", examples(data.ids[row] for row in left), problem[left[0]],
        )  # fmt: skip
    return coverage


def unsequenced(data: Dataset, variants: pl.DataFrame) -> pl.Series:
    """For each person, a note of the sets whose rare alleles matter and were not looked for; or null."""
    shares, sd = shares_of(variants), variants["sd"].to_numpy()
    columns = np.flatnonzero(are_burdens(variants) & (shares > (_NOTABLE * sd) ** 2))
    notes: list[str | None] = [None] * len(data.ids)
    if len(columns := columns[np.argsort(-shares[columns], kind="stable")]):
        names = variants[columns].select(SET_NAME)["set"].to_numpy()
        missing = np.concatenate([b == MISSING for b in people_blocks(data, columns, np.arange(len(notes)))])
        for row in (rows := np.flatnonzero(missing.any(axis=1))):
            notes[row] = f"not sequenced, so may be a carrier: {examples(names[missing[row]])}"
        if len(rows):
            log.warning(
                "%s of %s people were not sequenced in a set that matters (%s). They get the average of "
                "carriers and others, and a note.",
                f"{len(rows):,}", f"{len(notes):,}", examples(names[missing.any(axis=0)]),
            )  # fmt: skip
    return pl.Series("unsequenced", notes, pl.String)
