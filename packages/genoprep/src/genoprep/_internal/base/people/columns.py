"""Columns that describe people, from one table or several."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from ..errors import InputError, UserError, examples
from ..sources import TableLike, as_source
from ..tables.spelling import spelling
from ..tables.text import MISSING_TEXT, NUMBER, Table, plain_name
from .joining import People, join_people
from .quantities import read_quantities
from .row_names import ROW_NAMES
from .tables import ID_COLUMNS, JOINED_ID, id_columns, read_any_header, with_plink_names

MOST_CATEGORIES = 1000
_ANCESTRY_CHECKS = {"distance", "outlier", "coverage"}
_NUMBER_LIKE = r"^\PL*\d"  # a digit before any letter, as in (0.012) or 47 years but not plate_7
_MOST_BANDS = 10  # of categories that look like numbers, such as 40-49
_RANGE = re.compile(r"(\D+)(\d{1,3})-\1(\d{1,3})")


def read_side_tables(
    paths: Sequence[TableLike], ids: Sequence[str], id_column: str | None, *, stem: str = "COVAR"
) -> list[People]:
    """Further tables about the people `ids`. Columns without a header are numbered on from file to file."""
    tables, first = [], 1
    for path in map(as_source, paths):
        table = read_any_header(path, ids, *filter(None, [id_column]))
        if table.header is None and ".eigenvec" in path.suffixes:
            table = replace(table, header=["FID", "IID", *(f"PC{i}" for i in range(1, table.width - 1))])
        elif table.header is None:
            table = with_plink_names(table, stem, id_column, first=first)
            first += len(value_columns(table))
        tables.append(join_side_table(table, ids, id_column))
    return tables


def join_side_table(table: Table, ids: Sequence[str], id_column: str | None) -> People:
    """`id_column` holds only if the table has it: ours say IID. The result calls its IDs IID."""
    if id_column == JOINED_ID and table.find("FID") is not None:
        return join_people(table, ids, id_column=id_column)
    if not table.had_header or not table.n_rows:
        return join_people(table, ids)
    column = table.find(*filter(None, [id_column]), *ID_COLUMNS)
    header = list(table.header or [])
    if column is None:
        known = set(ids)
        matching = [i for i in range(table.width) if not known.isdisjoint(table.text(i))]
        if 0 in matching and header[0] in ROW_NAMES:  # which may be IDs, or may only count the rows
            matching = [id_columns(table)[1]]
        if len(matching) > 1 and table.find("FID") != 0:
            problem = f"may have its IDs in any of {examples(header[i] for i in matching)}."
            raise InputError(table.path, f"{problem} Name the right column IID, or pass --id-column.")
        column = matching[0] if len(matching) == 1 else None
    if column is not None:
        header = ["" if i == table.find("IID") else name for i, name in enumerate(header)]
        header[column] = "IID"
    return join_people(replace(table, header=header), ids)


def value_columns(table: Table) -> list[str]:
    """The names of the columns that hold neither IDs nor the row numbers that pandas and R write."""
    ids = id_columns(table)
    return [name for i, name in enumerate(table.header or []) if name not in ROW_NAMES and i not in ids]


def find_columns(tables: Sequence[People], names: Sequence[str]) -> list[tuple[People, str]]:
    """Each name with the first table that has it. `PC1-PC3` stands for PC1, PC2 and PC3."""
    found = []
    for name in names:
        if owners := [people for people in tables if people.table.find(name) is not None]:
            found.append((owners[0], owners[0].name(name) if name.isdecimal() else name))
        elif (span := _RANGE.fullmatch(name)) and int(span[2]) < int(span[3]):
            found += find_columns(tables, [f"{span[1]}{i}" for i in range(int(span[2]), int(span[3]) + 1)])
        else:
            contents = (f"{p.table.path} has {p.table.describe()}" for p in tables)
            raise UserError(f"There is no column {name!r}: {'; '.join(contents)}.")
    return found


def only(people: People, chosen: np.ndarray) -> People:
    """The table for the `chosen` people of the cohort. Nobody else's cells can stop a command."""
    table = people.table.take(np.flatnonzero(chosen[people.listed]))
    return replace(people, table=table, listed=people.listed[chosen])


def is_numeric(people: People, column: str) -> bool:
    """Whether most values are numbers, or many look it. An odd cell is then an error, not a category."""
    cells = people.cells(column)
    cells = cells.filter(~cells.str.to_lowercase().is_in(MISSING_TEXT))
    varied = cells.filter(cells.str.contains(_NUMBER_LIKE)).n_unique() > _MOST_BANDS
    return varied or 2 * cells.str.contains(NUMBER).sum() > len(cells)


def categories(people: People, column: str) -> np.ndarray:
    """A number from 0 for each `spelling`; -1 where it is missing."""
    words = people.text(column)
    spellings = {word: spelling(word) for word in set(words) if word and word != "-9"}
    plain = pl.Series([spellings.get(word or "") for word in words], dtype=pl.String)
    return plain.rank("dense").cast(pl.Int64).fill_null(0).to_numpy() - 1


@dataclass(frozen=True)
class Covariate:
    people: People
    name: str
    categorical: bool

    def numbers(self) -> np.ndarray:
        try:
            return read_quantities(self.people, self.name)
        except InputError as error:
            raise UserError(
                f"{error} If its values are categories, pass --categorical {self.name}."
            ) from error


def choose_covariates(
    people: People, others: Sequence[People], names: Sequence[str], categorical: Sequence[str], trait: str
) -> list[Covariate]:
    """The columns named, from `others` or else from `people`. Without `names`, all those of `others`."""
    tables = [*others, people]
    found = find_columns(tables, names) or [each for other in others for each in _every_covariate(other)]
    declared = find_columns(tables, categorical)
    for other in others:
        if not any(owner is other for owner, _ in [*found, *declared]):
            problem = f"supplies no covariate. It has {examples(other.table.header or [], 15)}."
            raise InputError(other.table.path, f"{problem} Add some to --covariates, or leave the file out.")
    chosen = []
    for table, name in {(id(t), t.table.find(name)): (t, name) for t, name in [*found, *declared]}.values():
        if plain_name(name) in (plain_name(trait), plain_name(people.name(trait))):
            raise InputError(
                table.table.path, f"{name!r} is the trait. Name other columns with --covariates."
            )
        numeric = is_numeric(table, name) and name not in (other for _, other in declared)
        chosen.append(Covariate(table, name, not numeric))
    return chosen


def _every_covariate(people: People) -> list[tuple[People, str]]:
    """The table's columns, less those in which `ancestry` says how sure it is."""
    names = value_columns(people.table)
    skipped = {*_ANCESTRY_CHECKS, "nearest"} if {"ancestry", *_ANCESTRY_CHECKS} <= set(names) else set()
    return [(people, name) for name in names if name not in skipped]
