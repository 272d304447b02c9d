"""Where scores stand among the people of a reference panel who have a like ancestry."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import polars as pl

from ..base.adjustment import COMPONENTS, LEAST_PEOPLE, Adjustment, warn_if_few
from ..base.errors import UserError
from ..base.records import record
from ..genome.variants import other_af
from ..genotypes.cohort import Cohort
from ..population.likeness import is_foreign, is_placed
from ..population.projection import Pca
from ..selection import defaults
from .fit import LINE, Fit
from .records import Rows, ScoreRecords
from .shelf import Shelf
from .sums import Sums, Terms, in_dosages

_DESCRIBED = [*LINE, "reference_af"]
_MOST_MISSING = 0.5  # of the reference's people, at a variant that it is said to have

col = pl.col


@record()
class Ancestries:
    """The components of a reference's unrelated people, and of a cohort's people on the same axes."""

    unrelated: np.ndarray  # rows of the reference
    fitted: np.ndarray  # those people × components
    projected: np.ndarray  # the cohort's people × components
    placed: np.ndarray  # whether each of the cohort has the genotypes for that
    foreign: np.ndarray  # whether the reference has nobody like them


def find_ancestries(cohort: Cohort, reference: Cohort, scratch: Path, *, absent_as_ref: bool) -> Ancestries:
    _check_people(reference, len(reference.samples), "people")
    settings = (defaults.COMPONENTS, defaults.PRUNING_MAF, defaults.PRUNING_R2)
    pca = Pca(*settings, scratch, lambda _: None, absent_as_ref=absent_as_ref, unrelated_only=True)
    projection = pca.run(cohort, reference)
    _check_people(reference, len(projection.fitted_people), "unrelated people")
    warn_if_few(len(projection.fitted_people), reference.name)
    return Ancestries(
        projection.fitted_people,
        projection.components.scores[:, :COMPONENTS],
        np.nan_to_num(projection.scores[:, :COMPONENTS]),
        is_placed(projection),
        is_foreign(projection),
    )


def _check_people(reference: Cohort, n_people: int, what: str) -> None:
    if n_people < LEAST_PEOPLE:
        raise UserError(
            f"{reference.name} has {n_people} {what}, and a reference needs {LEAST_PEOPLE} or more. "
            "Use a panel such as 1000 Genomes."
        )


class Panel:
    """Some scores in a reference's people, over the terms that the cohort has too."""

    def __init__(
        self, records: ScoreRecords, fits: Sequence[Fit], ancestries: Ancestries, shelf: Shelf
    ) -> None:
        self.fits, self.ancestries = fits, ancestries
        self._design = np.column_stack([np.ones(len(ancestries.fitted)), ancestries.fitted])
        self._solver = np.linalg.pinv(self._design).T
        # By slot: the mean dosage, and the lines in the components that the dosage and its bend follow.
        self._means = np.full(records.n_slots, np.nan)
        self._lines = np.zeros((records.n_slots, 2, len(LINE)), np.float32)
        terms = (Terms.of(fit.terms, [col("shared")], [], shelf) for fit in fits)
        sums = Sums(terms, records.n_slots, len(self._design), n_parts=1)
        sums.add_all(map(self._filled, records.stream(sums.wanted)), records.cohort.threads)
        self._adjustments = [Adjustment.fit(totals[0], ancestries.fitted) for totals in sums.totals()]

    def describe(self, score: int) -> pl.DataFrame:
        """Each term's `reference_af`, null if the reference lacks it, and the `LINE` of its mean."""
        terms = self.fits[score].terms.select("slot", "swap", **in_dosages()).collect()
        if not (known := terms["slot"].is_not_null()).any():
            return terms.with_columns(**dict.fromkeys(_DESCRIBED, pl.lit(None, pl.Float64)))[_DESCRIBED]
        slots = terms["slot"].fill_null(0).to_numpy()
        lines = np.einsum("tk,tkc->ct", terms.select("slope", "bend").to_numpy(), self._lines[slots])
        lines[0] += terms["level"].to_numpy()
        terms = terms.with_columns(
            af=pl.when(known).then(pl.Series(self._means[slots] / 2, nan_to_null=True))
        )
        return terms.select(*map(pl.Series, LINE, lines), reference_af=other_af("swap"))

    def standing(
        self, score: int, sums: np.ndarray, unobserved: np.ndarray, share: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each person's z and percentile, from their `sums` over the shared terms that they have.

        The terms that they lack count as is expected at their own components, by the line `unobserved`. Those
        add no variance, so what they have, a `share` of it, is scaled up to the whole.
        """
        adjustment, components = self._adjustments[score], self.ancestries.projected
        filled = sums + unobserved[0] + np.vecdot(unobserved[1:].T, components)
        with np.errstate(divide="ignore", invalid="ignore"):
            z = np.where(share > 0, adjustment.z(filled, components) / np.sqrt(share), np.nan)
        return z, adjustment.percentile(z)

    def _filled(self, rows: Rows) -> Rows:
        """The unrelated people's dosages, with what their components predict for the missing ones."""
        dosages = rows.dosages.take(self.ancestries.unrelated, axis=1).astype(np.float64)
        missing = np.isnan(dosages)
        enough = missing.mean(axis=1) <= _MOST_MISSING
        slots, dosages, missing = rows.slots[enough], dosages[enough], missing[enough]
        if missing.any():
            dosages = np.where(missing, np.nanmean(dosages, axis=1, keepdims=True), dosages)
            for _ in range(3):
                dosages = np.where(missing, (dosages @ self._solver @ self._design.T).clip(0, 2), dosages)
        self._means[slots] = dosages.mean(axis=1)
        self._lines[slots, 0] = dosages @ self._solver
        self._lines[slots, 1] = (dosages - 1).clip(0) @ self._solver
        return Rows(slots, dosages)
