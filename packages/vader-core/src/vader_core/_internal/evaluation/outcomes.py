"""What predictions are measured against: each person's trait, groups and covariates."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from ..base.errors import InputError, UserError, examples
from ..base.people.columns import MOST_CATEGORIES, Covariate, categories, find_columns, read_side_tables
from ..base.people.joining import People
from ..base.people.traits import read_trait
from ..base.sources import TableLike
from ..data.ages import AgeColumns
from ..data.split import describe_values

log = logging.getLogger(__name__)

EVERYONE, UNRELATED = "all", "unrelated"  # groups: the second has no close relative among the training people
MOST_GROUPS = 100


@dataclass(frozen=True)
class Grouping:
    """The columns of `--by`, and the tables in which to look for them before the phenotypes."""

    columns: Sequence[str] = ()
    files: Sequence[TableLike] = ()

    def read(self, ids: Sequence[str], id_column: str | None, *others: People) -> list[tuple[People, str]]:
        """Each column once, with its table: one of the `files`, or else of the `others`."""
        tables = read_side_tables(self.files, ids, id_column)
        tables = [replace(table, missing=others[0].missing) for table in tables]
        found = find_columns([*tables, *others], self.columns)
        for table in tables:
            if not any(owner is table for owner, _ in found):
                problem = f"supplies no groups. It has {table.table.describe()}."
                raise InputError(table.table.path, f"{problem} Name one with --by, or leave the file out.")
        return list({(id(owner), owner.table.find(name)): (owner, name) for owner, name in found}.values())


def read_outcomes(
    people: People,
    ids: Sequence[str],
    chosen: np.ndarray,
    *,
    trait: str,
    coding: str | None,
    by: Sequence[tuple[People, str]],
    ages: AgeColumns | None = None,
) -> tuple[pl.DataFrame, bool]:
    """`IID`, `label` and `groups` (such as `sex=F`) of those `chosen` who have the trait measured.

    `by` is from `Grouping.read`, and `ages` add `entry` and `exit`. Also returns whether it is quantitative.
    """
    columns = [[f"{name}={value}" for value in _one_spelling(table.text(name))] for table, name in by]
    groups = [[EVERYONE, *named] for _, *named in zip(ids, *columns, strict=True)]
    onset = ages.read(people, chosen, coding) if ages else None
    labels, quantitative = (onset.labels, False) if onset else read_trait(people, chosen, trait, coding)
    follow_up = {"entry": onset.entry, "exit": onset.exit} if onset else {}
    outcomes = pl.DataFrame({"IID": ids, "label": labels, "groups": groups, **follow_up}).drop_nans("label")
    path = people.table.path
    counts = describe_values(path, outcomes["label"].to_numpy(), quantitative, trait, "evaluated")
    if ages and onset:
        ages.check_follow_up(path, onset.of(~np.isnan(labels)), "evaluated")
    for place, (table, name) in enumerate(by, 1):
        if (count := outcomes["groups"].list.get(place).n_unique()) > MOST_GROUPS:
            problem = f"column {name!r} has {count:,} values, and --by takes {MOST_GROUPS}."
            raise InputError(table.table.path, f"{problem} Cut it into groups.")
    log.info("Evaluating on %s.", counts)
    return outcomes, quantitative


def with_covariates(outcomes: pl.DataFrame, covariates: Sequence[Covariate]) -> pl.DataFrame:
    """`outcomes` with an array `covariates`, and without the people who lack one of them."""
    if not covariates:
        return outcomes
    columns: list[np.ndarray] = []
    for covariate in covariates:
        path, name = covariate.people.table.path, covariate.name
        codes = categories(covariate.people, name) if covariate.categorical else None
        width = sum(each.shape[1] for each in columns) + (1 if codes is None else codes.max() + 1)
        if 2 * width >= len(outcomes) or width > MOST_CATEGORIES:
            problem = (
                f"covariate {name!r} makes {width:,} columns in all, too many for {len(outcomes):,} people."
            )
            raise InputError(path, f"{problem} Name fewer with --covariates, or merge categories.")
        if codes is None:
            own = covariate.numbers()[:, None]
        else:
            own = np.where(codes[:, None] < 0, np.nan, codes[:, None] == np.arange(max(codes.max(), 0) + 1))
        if len(lacking := outcomes["IID"].filter(np.isnan(own[:, 0]))) == len(outcomes):
            raise InputError(path, f"gives nobody who is evaluated a {name!r}. Fill it in, or leave it out.")
        if len(lacking):
            log.warning(
                "%s people have no %s, and are left out (%s).", f"{len(lacking):,}", name, examples(lacking)
            )
        columns.append(own)
    matrix = np.hstack(columns)
    complete = outcomes.with_columns(covariates=pl.Series(matrix)).filter(~np.isnan(matrix).any(axis=1))
    if complete["label"].n_unique() < 2:
        raise UserError("The trait does not vary among the people who have every covariate. Name fewer.")
    return complete


def _one_spelling(values: Sequence[str | None]) -> list[str]:
    """Values that differ in letter case alone all get the commonest spelling."""
    words = [value or "NA" for value in values]
    usual = dict[str, str]()
    for word, _ in Counter(sorted(words)).most_common():
        usual.setdefault(word.casefold(), word)
    return [usual[word.casefold()] for word in words]
