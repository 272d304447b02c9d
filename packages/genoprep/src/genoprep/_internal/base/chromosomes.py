"""When a chromosome is absent, and when that is too much of a score to go on without."""

import numpy as np
import polars as pl

from .errors import UserError
from .records import record

HAPLOID = ["Y", "MT"]  # where a dosage of 2 is one copy. Many people have no calls there.

# Shares of a score's variance that are not worth a stop. Many cohorts have only autosomes, by design.
_TRIVIAL_AUTOSOMES, _TRIVIAL_IN_ALL = 0.001, 0.01
_USUAL_MISSING, _CHANCE = 0.05, 1e-5  # a chromosome with few variants can be missed by chance


def copies_per_dosage(chrom: pl.Expr) -> pl.Expr:
    """A published weight is per copy, as in plink2."""
    return pl.when(chrom.is_in(HAPLOID)).then(0.5).otherwise(1.0)


@record()
class Chromosomes:
    """Those of a score. The last axis of a mask runs over them."""

    names: np.ndarray
    shares: np.ndarray  # of the score's variance
    sizes: np.ndarray  # in variants

    def that_matter(self, absent: np.ndarray) -> np.ndarray:
        """`absent`, cleared where the loss is trivial."""
        absent = absent & (self.shares > 0) & ~np.isin(self.names, HAPLOID)
        of_autosomes = self.shares * np.array([name.isdigit() for name in self.names], bool)
        matters = (absent @ of_autosomes > _TRIVIAL_AUTOSOMES) | (absent @ self.shares > _TRIVIAL_IN_ALL)
        return absent & np.expand_dims(matters, -1)

    def lacked(self, uncalled: np.ndarray, observed: np.ndarray) -> np.ndarray:
        """People × chromosomes: those without a call that matter, unless the person misses as much elsewhere.

        `observed` is each person's share of the score's variance.
        """
        missed_elsewhere = 1 - observed / np.maximum(~uncalled @ self.shares, 1e-12)
        chance = missed_elsewhere.clip(_USUAL_MISSING, 1)[:, None] ** self.sizes
        return self.that_matter(uncalled & (chance < _CHANCE))

    def lacked_by_all(self, uncalled: np.ndarray, lacked: np.ndarray) -> np.ndarray:
        return self.that_matter(np.asarray(uncalled.all(axis=0) & lacked.any(axis=0)))

    def notes(self, lacked: np.ndarray) -> pl.Series:
        """For each person; null for one who lacks none."""
        rows = np.flatnonzero(lacked.any(axis=1))
        notes = [f"no genotypes on chromosome {', '.join(self.names[lacked[row]])}" for row in rows]
        return pl.Series("note", dtype=pl.String).clear(len(lacked)).scatter(rows, notes)

    def stop_at(self, absent: np.ndarray, cohort: object, score: object) -> None:
        if absent.any():
            raise UserError(
                f"Chromosome {', '.join(self.names[absent][:25])} is absent from {cohort}, and with it "
                f"{self.shares[absent].sum():.1%} of {score}. Give all of the cohort's files, or pass "
                "--allow-absent-chromosomes."
            )
