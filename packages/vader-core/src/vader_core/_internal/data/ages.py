"""The columns of ages that make cases and controls a trait of age at onset."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..base.errors import InputError, UserError
from ..base.people.columns import Covariate, only
from ..base.people.joining import People
from ..base.people.quantities import read_quantities
from ..base.people.traits import QUANTITATIVE, read_trait
from ..base.tables.text import plain_name
from .incidence import OLDEST
from .onset import Onset

log = logging.getLogger(__name__)

_LEAST_FOLLOWED = 20  # people at risk, for a year of age to have a hazard
_BEFORE_BIRTH = -1.0  # the entry of those who have none, so that an onset at age 0 counts
_AGE = "the age in years at onset for a case, and at the last follow-up for a control"
_ENTRY = "the age in years at which follow-up began"


@dataclass(frozen=True)
class AgeColumns:
    """`--trait`, `--age-column` and `--entry-column`."""

    status: str
    age: str
    entry: str | None = None

    def read(self, people: People, chosen: np.ndarray, coding: str | None) -> Onset:
        """For each person of the cohort. The label is NaN unless they are `chosen`, and were at risk."""
        names = [self.status, self.age, *filter(None, [self.entry])]
        if len({people.table.require(name) for name in names}) < len(names):
            raise UserError("--trait, --age-column and --entry-column must each name a column of their own.")
        if coding == QUANTITATIVE or not (
            coding or only(people, chosen & people.listed).is_binary(self.status)
        ):
            problem = f"with --age-column, {self.status!r} must say who is a case, and not hold quantities."
            raise InputError(people.table.path, f"{problem} Use 0/1, 1/2 or case/control, and see --missing.")
        labels, _ = read_trait(people, chosen, self.status, coding)
        known = ~np.isnan(labels)
        theirs, (entry, exit) = only(people, known), np.full((2, len(labels)), _BEFORE_BIRTH)
        exit[known] = self._ages(theirs, self.age, _AGE)
        if self.entry:
            entry[known] = self._ages(theirs, self.entry, _ENTRY)
            self._check_order(theirs, entry[known], exit[known], labels[known] == 1)
        if (instant := known & (entry == exit)).any():
            log.warning(
                "%s people, %s of them cases, have the same %s and %s. Never at risk, they are left out.",
                f"{instant.sum():,}", f"{int(labels[instant].sum()):,}", self.entry, self.age,
            )  # fmt: skip
        return Onset(entry=entry, exit=exit, labels=np.where(instant, np.nan, labels))

    def check_covariates(self, covariates: Sequence[Covariate], exit: np.ndarray) -> None:
        """Stop at one that gives the age at onset away, under any name."""
        for covariate in covariates:
            same = plain_name(covariate.name) == plain_name(self.age)
            if not (same or covariate.categorical):
                values = covariate.people.written(covariate.name)
                same = (abs(values - exit) < 1e-6).sum() >= max(0.99 * np.isfinite(values).sum(), 1)
            if same:
                raise InputError(
                    covariate.people.table.path,
                    f"covariate {covariate.name!r} is the age of --age-column, which is part of the trait "
                    "and allowed for already. Name other columns with --covariates.",
                )

    def check_follow_up(self, path: object, onset: Onset, people: str) -> None:
        if np.isnan(onset.concordance(onset.exit).index):
            raise InputError(
                path,
                f"no case among the {people} people can be compared with anyone who was still healthy at "
                f"that age. Check that {self.age!r} is {_AGE}.",
            )

    def describe(self, path: object, onset: Onset) -> None:
        """Say which ages a fit can give risks for, and stop if there are none."""
        if not len(years := followed_years(onset)):
            problem = "follows too few people through any whole year of age."
            raise InputError(path, f"{problem} Check that {self.age!r} is {_AGE}.")
        log.info(
            "The median age at onset is %.3g. Enough people were at risk from age %d to %d.",
            np.median(onset.exit[onset.cases]), years[0], years[-1] + 1,
        )  # fmt: skip

    def _ages(self, people: People, column: str, meaning: str) -> np.ndarray:
        try:
            ages = people.numbers(column)
        except InputError as error:
            raise UserError(f"{error} It must be {meaning}: convert any dates.") from error
        if len(odd := np.flatnonzero((ages < 0) | (ages > OLDEST))):
            raise people.table.error(
                odd[0],
                f"{column!r} is {ages[odd[0]]:.10g}, but must be {meaning}, from 0 to {OLDEST}. Convert "
                f"dates, months and days. If the age is unknown, make that person's {self.status!r} NA.",
            )
        if len(absent := np.flatnonzero(np.isnan(ages))):
            raise people.table.error(
                absent[0],
                f"{column!r} is missing, as for {len(absent):,} of the {len(ages):,} people in all. Give "
                f"{meaning}. To leave a person out, make their {self.status!r} NA.",
            )
        return read_quantities(people, column)

    def _check_order(self, people: People, entry: np.ndarray, exit: np.ndarray, is_case: np.ndarray) -> None:
        if len(wrong := np.flatnonzero((entry > exit) & ~is_case)):
            cure = f"{self.age!r} must be {_AGE}, not the time since entry, and {self.entry!r} {_ENTRY}."
        elif len(wrong := np.flatnonzero(entry > exit)):
            cure = (
                f"{len(wrong):,} cases were ill before they entered. To study new cases, make their "
                f"{self.status!r} NA. If everyone's history is known from birth, leave out --entry-column."
            )
        else:
            return
        problem = f"{self.age!r} is {exit[wrong[0]]:g}, before {self.entry!r} at {entry[wrong[0]]:g}."
        raise people.table.error(wrong[0], f"{problem} {cure}")


def followed_years(onset: Onset) -> np.ndarray:
    """Successive years of age with enough people at risk: of such runs, that with most onsets. Or none."""
    years = np.arange(OLDEST)
    followed = onset.followed(years)
    enough = followed >= np.clip(followed.max() // 4, 1, _LEAST_FOLLOWED)
    runs = np.split(years[enough], np.flatnonzero(np.diff(years[enough]) > 1) + 1)
    return max(runs, key=lambda run: (np.isin(np.ceil(onset.exit[onset.cases]) - 1, run).sum(), len(run)))
