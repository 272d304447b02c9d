"""Tables with rows for each of several traits, and the choice of one."""

import logging
import re
from collections.abc import Collection, Mapping
from itertools import pairwise

import polars as pl

from ..base.errors import InputError, examples
from ..base.people.tables import ID_COLUMNS
from ..base.tables.text import MISSING_TEXT, Table, columns_named

log = logging.getLogger(__name__)

TRAIT = "trait"
_OF_EVERY_KIND = {"score", "genetic_score", "covariate_score", "percentile", "note", "adjusted_for"}


def choose_trait(source: object, names: Collection[str], wanted: str | None) -> str:
    """The trait of a run or a table that `wanted` names, as it would a column, or else the only one."""
    names = list(names)
    if wanted is None and len(names) > 1:
        raise InputError(source, f"has several traits ({examples(names, 10)}). Choose one with --trait.")
    if len(found := [0] if wanted is None else columns_named(names, wanted)) != 1:
        raise InputError(source, f"has no trait {wanted!r}, only {examples(names, 10)}.")
    return names[found[0]]


def by_trait(tables: Mapping[str, pl.DataFrame]) -> pl.DataFrame:
    """The traits' tables as one, with `trait` second, and each other column where any table has it."""
    order: list[str] = []
    for table in tables.values():
        for before, name in pairwise(["", *table.columns]):
            if name not in order:
                order.insert(order.index(before) + 1 if before else 0, name)
    parts = [table.with_columns(trait=pl.lit(name)) for name, table in tables.items()]
    return pl.concat(parts, how="diagonal_relaxed").select(order[0], "trait", *order[1:])


def each_by_trait(results: Mapping[str, Mapping[str, pl.DataFrame]]) -> dict[str, pl.DataFrame]:
    """`by_trait` for each of the tables that the traits have by name."""
    names = dict.fromkeys(name for tables in results.values() for name in tables)
    return {
        name: by_trait({trait: own[name] for trait, own in results.items() if name in own}) for name in names
    }


def split_by_trait(table: Table) -> dict[str, Table]:
    """Each trait's rows. It is empty unless a column `trait` names traits: it may also be a phenotype."""
    if (column := table.find(TRAIT)) is None or not table.n_rows or not _names_traits(table, column):
        return {}
    rows = table.text(column).to_frame(TRAIT).with_row_index().group_by(TRAIT, maintain_order=True).all()
    return {name: table.take(own) for name, own in rows.iter_rows()}


def rows_of_trait(table: Table, wanted: str | None) -> tuple[str | None, Table]:
    """The chosen trait's name and rows. A table of one trait is whole, whatever its phenotype is called."""
    if not (parts := split_by_trait(table)):
        return None, table
    name = choose_trait(table.path, parts, wanted if len(parts) > 1 else None)
    if wanted and not columns_named([name], wanted):
        log.warning("%s is for the trait %r, and is used for %r.", table.path, name, wanted)
    return name, parts[name]


def side_rows(side: Table, trait: str | None) -> Table:
    """Of a table that lies beside that of `trait`. Other traits may have left it no rows."""
    if trait is None or (column := side.find(TRAIT)) is None:
        return side
    return side.take((side.text(column) == trait).arg_true().to_numpy())


def foreign_columns(tables: Mapping[str, pl.DataFrame]) -> dict[str, list[str]]:
    """For each trait's rows of one table, the columns that are there only for traits of other kinds."""
    filled = {trait: {each.name for each in table if _is_filled(each)} for trait, table in tables.items()}
    anywhere = set().union(*filled.values()) - _OF_EVERY_KIND
    return {
        trait: [
            name for name in table.columns if re.sub("_(low|high)$", "", name) in anywhere - filled[trait]
        ]
        for trait, table in tables.items()
    }


def _is_filled(column: pl.Series) -> bool:
    return not column.cast(pl.String).str.to_lowercase().is_in(MISSING_TEXT).all()


def _names_traits(table: Table, column: int) -> bool:
    """A phenotype has one value for each person, and not the same for all."""
    cells, ids = table.text(column), {table.find(*ID_COLUMNS), table.find("FID")} - {None}
    if not ids or cells.n_unique() == 1:
        return True
    people = pl.DataFrame({str(i): table.text(i) for i in ids if i is not None})
    counts = people.with_columns(trait=cells).group_by(people.columns).n_unique()[TRAIT]
    return 2 * (counts > 1).sum() > len(counts)
