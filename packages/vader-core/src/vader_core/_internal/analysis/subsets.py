"""Whom a view describes: everyone, those in a list, or the test people; and their trait."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..base.errors import InputError, UserError
from ..base.people.joining import read_people
from ..base.people.quantities import with_missing
from ..base.people.traits import read_parts, read_trait
from ..base.sources import TableLike, as_source
from ..data.split import describe_values
from .scrutiny import Scrutiny


@dataclass(frozen=True)
class Subset:
    rows: np.ndarray
    values: np.ndarray | None = None  # the trait at `rows`, NaN where unknown or not held out
    quantitative: bool = False


@dataclass(frozen=True)
class PeopleFilter:
    keep: TableLike | None
    pheno: TableLike | None
    trait: str | None
    split_column: str | None
    coding: str | None
    missing: Sequence[float | str]
    id_column: str | None

    def __post_init__(self) -> None:
        if self.pheno and not (self.trait or self.split_column):
            raise UserError("--pheno needs --trait, to name the trait's column, or --split-column.")
        if not self.pheno and (self.trait or self.split_column):
            raise UserError("--trait and --split-column name columns of --pheno. Give that too.")

    def apply(self, ids: Sequence[str], scrutiny: Scrutiny) -> Subset:
        chosen = read_people(self.keep, ids).listed if self.keep else np.ones(len(ids), bool)
        if not self.pheno:
            return Subset(np.flatnonzero(chosen))
        path = as_source(self.pheno)
        columns = filter(None, [self.trait, self.split_column])
        [people] = with_missing(self.missing, read_people(path, ids, *columns, id_column=self.id_column))
        if self.split_column:
            chosen &= read_parts(people, self.split_column) == "test"
            if not chosen.any():
                raise InputError(path, f"column {self.split_column!r} marks none of these people as test.")
        rows = np.flatnonzero(chosen)
        if not self.trait:
            return Subset(rows)
        values, quantitative = read_trait(people, chosen, self.trait, self.coding)
        describe_values(path, values[~np.isnan(values)], quantitative, self.trait, "chosen")
        if self.split_column and scrutiny.record.splits is None:  # the user has said who is held out
            return Subset(rows, values[rows], quantitative)
        tested = scrutiny.informed_by(people, ids).testable(ids, values)
        return Subset(rows) if tested is None else Subset(rows, tested[rows], quantitative)
