"""What keeps an analysis from passing off a model's noise, or its memory of people, as a finding."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from ..base.errors import UserError
from ..base.people.joining import People
from ..base.people.traits import SPLIT, read_parts
from ..models.leakage.kin import FEW_RELATIVES, fit_to_test
from ..models.track_record import LEAST_Z, Retest, TrackRecord, splits_of
from .darth_table import DarthTable

log = logging.getLogger(__name__)

# What the column `note` of a result may say
CHANCE, TRAINING = "run no better than chance", "training people included"
DOUBT = "run tested on relatives or people of its GWAS"
_FEWEST_UNSEEN = 20  # for the validation people to be passed over
_SUGGESTIVE = 2.0  # a z-score
_CURE = "Use other people, such as a test set or a second cohort, or pass --allow-training."


@dataclass(frozen=True)
class Scrutiny:
    record: TrackRecord = field(default_factory=TrackRecord)
    allow_training: bool = False
    ignore_chance: bool = False

    @property
    def withholds(self) -> bool:
        """Whether clusters and leading regions are to be kept back."""
        return self.record.is_chance and not self.ignore_chance

    def warn_of_chance(self, withheld: str | None = None) -> None:
        """`withheld` says what the command does about it, unless it is told to ignore chance."""
        if self.record.is_in_doubt:
            log.warning("%s", chance_verdict(self.record))
        if not self.record.is_chance:
            return
        outcome = "What follows may describe nothing but its noise."
        if withheld and self.withholds:
            outcome = f"So {withheld}. To look at what may be noise, pass --ignore-chance."
        log.warning("%s %s", chance_verdict(self.record), outcome)

    def informed_by(self, people: People, ids: Sequence[str]) -> "Scrutiny":
        """`with_splits`, if a table of the people `ids` has such a column."""
        if self.record.splits is not None or people.table.find(SPLIT) is None:
            return self
        parts = read_parts(people, SPLIT, strict=False)
        return self.with_splits(pl.DataFrame({"IID": ids, SPLIT: parts}))

    def with_splits(self, table: pl.DataFrame) -> "Scrutiny":
        """If the run has not said whom it saw, a table with `IID` and `split` may."""
        if self.record.splits is not None or not any((splits := splits_of(table)).values()):
            return self
        return replace(self, record=replace(self.record, splits=splits))

    def held_out(self, ids: Sequence[str], wanted: np.ndarray) -> np.ndarray:
        """Those of the `wanted` among `ids` whom the run has never seen, under any ID or in its GWAS.

        Relatives of training people are left out if enough others remain. If the people are very few, the
        run's validation people join them.
        """
        if self.allow_training:
            return wanted
        if (splits := self.record.splits) is None:
            log.warning(
                "Nothing says who trained the model, so everyone is tested, and training people would give "
                "false findings. Keep the DARTH table's .run.json beside it, or pass --run."
            )
            return wanted
        parts = np.array([splits.get(name, "") for name in ids])
        chosen, validation = wanted & np.isin(parts, ["", "relative"]), wanted & (parts == "validation")
        chosen[np.flatnonzero(chosen)] = fit_to_test(parts[chosen] == "relative")
        if chosen.sum() < max(_FEWEST_UNSEEN, validation.sum() / 4) and validation.any():
            chosen |= validation
            log.warning("Few of these people are new to the model, so its validation people are tested too.")
        if left_out := int((wanted & ~chosen).sum()):
            counts = f"{chosen.sum():,}", f"{left_out:,}"
            log.info("Tests use %s held-out people, and leave out %s who are tied to the model.", *counts)
        if (related := (chosen & (parts == "relative")).sum()) > FEW_RELATIVES * chosen.sum():
            counts = f"{related:,}", f"{chosen.sum():,}"
            log.warning(
                "%s of the %s people tested have a training relative, which flatters the model.", *counts
            )
        return chosen

    def require_held_out(self, ids: Sequence[str], wanted: np.ndarray) -> np.ndarray:
        """`held_out`, for a command that has nothing to give without them."""
        chosen = self.held_out(ids, wanted)
        if wanted.any() and not chosen.any():
            raise UserError(
                f"All {wanted.sum():,} people trained the model, so no test of it is fair. {_CURE}"
            )
        return chosen

    def testable(self, ids: Sequence[str], values: np.ndarray) -> np.ndarray | None:
        """A trait's `values`, with NaN for all but the `held_out`. None if those left cannot be compared."""
        chosen = self.held_out(ids, ~np.isnan(values))
        if len(np.unique(values[chosen])) > 1:
            return np.where(chosen, values, np.nan)
        problem = "The trait does not vary in the held-out people" if chosen.any() else "Nobody is held out"
        log.warning("%s, so nothing is tested against the trait. %s", problem, _CURE)
        return None

    def test_of(self, darth: DarthTable, trait: str | None, values: np.ndarray | None) -> Retest | None:
        """What `values` of the run's own trait show in new people. Summed DARTH stands for their score."""
        record = self.record
        if values is None or record.splits is None or not record.trait or trait != record.trait:
            return None
        new = ~np.isnan(values) & np.array([record.splits.get(name) == "" for name in darth.ids])
        scores = darth.scores.sum(axis=1, dtype=np.float64)[new] * (-1 if record.protective else 1)
        if len(scores) < _FEWEST_UNSEEN or not (np.ptp(scores) and np.ptp(values[new])):
            return None
        return Retest(
            float(np.corrcoef(scores, values[new])[0, 1] * np.sqrt(len(scores) - 1)), len(scores), False
        )

    def after(self, test: Retest | None) -> "Scrutiny":
        return replace(self, record=self.record.with_test(test)) if test else self

    def noted(self, table: pl.DataFrame) -> pl.DataFrame:
        """`table` with a column `note`, if its readers need one."""
        splits = self.record.splits
        flattered = self.allow_training and (splits is None or any(splits.values()))
        notes = [CHANCE] * self.record.is_chance + [DOUBT] * self.record.is_in_doubt + [TRAINING] * flattered
        return table.with_columns(note=pl.lit("; ".join(notes))) if notes else table


def chance_verdict(record: TrackRecord) -> str:
    """For a record that has a `z`."""
    assert record.z is not None
    people = f"{record.n:,} held-out people" if record.n else "held-out people"
    degree = "" if not record.is_chance else "no " if record.z < _SUGGESTIVE else "not clearly "
    z = f"{record.z:z.1f}".replace("-", "−")
    test = f"in {people} (z = {z}, where {LEAST_Z:g} is needed)"
    doubt = f" {record.doubt}" if record.is_in_doubt else ""
    return f"The genetic score is {degree}better than chance {test}.{doubt}"
