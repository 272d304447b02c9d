"""Whom a GWAS tested, as salted hashes that go wherever its effects go.

A table carries them in a column, so that they stay with it as a copy or a frame, and never pass to another
table. Each cell is a salt, a colon and some hashes. A patch set has them in a file.
"""

import logging
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

import numpy as np
import polars as pl

from ..sources import TableSource
from ..tables.formats import Vocabulary
from ..tables.reader import open_table
from ..tables.text import MISSING_TEXT, Table, read_tsv
from .hashes import HASHES, recognise

log = logging.getLogger(__name__)

COLUMN = "gwas_people"
FILE = f"{COLUMN}.tsv"
IN_GWAS = "in_gwas"  # the column of `score` and `predict`

_HASH = "[0-9a-f]{20}"
_CELL = rf"^[0-9a-f]{{16}}:({_HASH})+$"
_EMPTY = "."  # with NA, other programs would take the row for incomplete
_MOST_IN_CELL = 1500  # a spreadsheet cuts longer cells
_HEADINGS = Vocabulary.of("variant", "chromosome", "base_pair_location", "beta", "p_value", COLUMN)


def read_gwas_people(source: TableSource) -> pl.DataFrame | None:
    """`salt` and `hash` of the people behind a table of effects or a patch set; None if it does not say."""
    if isinstance(source, Path) and source.is_dir():
        return read_tsv(source / FILE, HASHES) if (source / FILE).is_file() else None
    with open_table(source, _HEADINGS) as reader:
        if (column := reader.without_rows().find(COLUMN)) is None:
            return of_own_folder(source)
        return from_cells([filled_cells(part, 0) for part in reader.parts([column])])


def were_tested(people: pl.DataFrame | None, ids: pl.Series) -> pl.Series:
    """`IN_GWAS` for each of `ids`; null if the GWAS's `people` are not known."""
    if people is None:
        return pl.Series(IN_GWAS, [None] * len(ids), pl.Boolean)
    return ids.is_in(recognise(people, ids.to_list())["IID"].implode()).alias(IN_GWAS)


def of_own_folder(table: TableSource) -> pl.DataFrame | None:
    """The people behind a patch set, if `table` is that set's list of variants."""
    return (
        read_gwas_people(table.parent) if isinstance(table, Path) and table.name == "variants.tsv" else None
    )


def filled_cells(table: Table, column: int) -> pl.Series:
    """The distinct cells of `COLUMN` that hold hashes."""
    cells = table.text(column).str.to_lowercase()
    sound = cells.str.contains(_CELL)
    if len(damaged := (~sound & ~cells.is_in(MISSING_TEXT)).arg_true()):
        problem = f"column {COLUMN!r} is damaged: it should hold hashes of the people that the GWAS tested."
        raise table.error(damaged[0], f"{problem} Use the file as it was written.")
    return cells.filter(sound).unique()


def from_cells(cells: Iterable[pl.Series]) -> pl.DataFrame | None:
    parts = pl.concat([pl.Series(dtype=pl.String), *cells]).str.splitn(":", 2).struct.unnest()
    people = parts.select(salt=pl.nth(0), hash=pl.nth(1).str.extract_all(_HASH))
    return people.explode("hash").unique().sort(*HASHES) if len(people) else None


def with_gwas_people(table: pl.DataFrame, people: pl.DataFrame | None) -> pl.DataFrame:
    """`table` with `COLUMN`, if the people are known."""
    return table if people is None else pl.concat(deal([table], people))


def deal(parts: Iterable[pl.DataFrame], people: pl.DataFrame | None) -> Iterator[pl.DataFrame]:
    """The parts of a table, with `COLUMN` if the people are known.

    The first rows list everyone. Later rows with p < 0.01 repeat them, so that a choice of hits has a sample.
    """
    if people is None:
        yield from parts
        return
    parts, first, n_rows = iter(parts), [], 0
    for part in parts:
        first.append(part)
        if (n_rows := n_rows + len(part)) >= len(people):
            break
    cells, start = _cells(people, max(n_rows, 1)), 0
    for part in chain(first, parts):
        rows = np.arange(start, start := start + len(part))
        filled = rows < len(cells)
        if "neg_log_10_p_value" in part.columns:
            filled |= part["neg_log_10_p_value"].fill_null(0).to_numpy() > 2
        own = pl.repeat(_EMPTY, len(part), eager=True).alias(COLUMN)
        yield part.with_columns(own.scatter(np.flatnonzero(filled), cells.gather(rows[filled] % len(cells))))


def _cells(people: pl.DataFrame, n_rows: int) -> pl.Series:
    """Everyone, in at most `n_rows` cells if they fit."""
    spare = max(n_rows - people["salt"].n_unique() + 1, 1)  # each salt begins a cell
    size = min(-(-len(people) // spare), _MOST_IN_CELL)
    cell = (pl.int_range(pl.len()).over("salt") // size).alias("cell")
    cells = people.group_by("salt", cell).agg(pl.col("hash").str.join()).sort("cell", "salt")
    if len(cells) > n_rows:
        log.warning("The table has too few rows to record all whom the GWAS tested, so it has a sample.")
    return cells.select(pl.format("{}:{}", "salt", "hash")).to_series()
