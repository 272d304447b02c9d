"""Burdens of rare variants: their names among variants, their definition, and their table."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from .errors import InputError, examples
from .outputs.manifest import beside
from .people.joining import join_people
from .people.tables import ID_COLUMNS, id_columns
from .sources import Frame, TableLike, TableSource, as_source
from .stored import MISSING, SCALE
from .tables.formats import Vocabulary
from .tables.reader import open_table
from .tables.splitting import Types
from .tables.text import Table, read_tsv

log = logging.getLogger(__name__)

col = pl.col

DEFINITION = "sets"  # its name beside the table, and in a patch set or a run
COMMON, RARE, RARE_REFERENCE = CLASSES = "common", "rare", "rare_reference"
# A row per set. `members` and the training variants of each class are lists with commas, or null.
DEFINITION_SCHEMA: dict[str, Any] = dict.fromkeys(["variant", "members", *CLASSES], pl.String)
DEFINITION_SCHEMA |= {"max_maf": pl.Float64, "build": pl.String, "knows_reference": pl.Int8}

# Among variants a burden is named CHROM:POS:BURDEN:<SET>.
IS_BURDEN = col("variant").str.contains(":BURDEN:<", literal=True)
SET_NAME = col("variant").str.extract(":BURDEN:<(.*)>$").alias("set")


def burden_name(name: pl.Expr) -> pl.Expr:
    """From `chrom`, `pos` and the set's name, in which spaces and brackets become underscores."""
    return pl.format("{}:{}:BURDEN:<{}>", "chrom", "pos", name.str.replace_all(r"[\s()]", "_")).alias(
        "variant"
    )


def are_burdens(variants: pl.DataFrame) -> np.ndarray:
    return variants.select(IS_BURDEN).to_series().to_numpy()


class BurdenTable(pl.DataFrame):
    """Burdens that know their definition. A table that is derived from this one, as by `filter`, does not."""

    definition: pl.DataFrame


def find_definition(source: TableSource) -> pl.DataFrame | None:
    """That which came with a table of burdens, a patch set or a run."""
    if isinstance(source, Frame):
        own = getattr(source.table, "definition", None)
        return own if isinstance(own, pl.DataFrame) else None
    path = source / f"{DEFINITION}.tsv" if source.is_dir() else beside(source, DEFINITION)
    if not path.is_file():
        return None
    return read_tsv(path, DEFINITION_SCHEMA).with_columns(col(*CLASSES, "build").replace("NA", None))


def read_definition(source: TableSource) -> pl.DataFrame:
    if (definition := find_definition(source)) is not None:
        return definition
    if not isinstance(source, Path):
        problem = "has lost its sets. Give the table that `genoprep.burden` returned, unchanged, or its file."
    elif source.is_dir():
        problem = "has no burdens. Name the table that `genoprep burden` wrote for the training cohort."
    elif source.exists():
        side = beside(source, DEFINITION).name
        problem = f"lacks {side} beside it. Give a table from `genoprep burden`, with its side files."
    else:
        problem = "does not exist."
    raise InputError(source, problem)


@dataclass(frozen=True)
class Burdens:
    """A table of burdens, joined to a cohort."""

    source: TableSource
    definition: pl.DataFrame  # a row per column
    stored: np.ndarray  # people × sets, as dosages are stored. Two or more rare alleles count as two.

    @classmethod
    def read(cls, table: TableLike, ids: Sequence[str], build: str | None) -> "Burdens":
        """Whoever is not in the table is missing."""
        definition = read_definition(source := as_source(table, "burden"))
        if build and (theirs := definition["build"][0]) and theirs != build:
            cure = "Make it again with --chain, and with sets on that build."
            raise InputError(source, f"is on {theirs} and the genotypes on {build}. {cure}")
        with open_table(source, Vocabulary.of(*ID_COLUMNS, "FID")) as reader:
            empty = reader.without_rows()
            places = {name: place for place, name in enumerate(empty.header or [])}
            definition = definition.filter(SET_NAME.is_in(list(places)))
            columns = [places.pop(name) for name in definition.select(SET_NAME)["set"]]
            own = [column for column in id_columns(empty) if column is not None]
            if (odd := [name for name, place in places.items() if name and place not in own]) or not columns:
                problem = f"has columns that are none of its sets ({examples(odd)})" if odd else "has no set"
                raise InputError(source, f"{problem}. Make it again with `genoprep burden`.")
            parts = [
                (_first(part, len(own)), _stored(part, len(own)))
                for part in reader.parts([*own, *columns], Types(dict.fromkeys(columns, pl.Float32), ["NA"]))
            ]
        tables = [part for part, _ in parts]
        cells, lines = pl.concat(t.cells for t in tables), np.concatenate([t.lines for t in tables])
        # With its line, a row that is repeated is never passed over as the same.
        cells = cells.with_columns(line=lines)
        whole = replace(tables[0], header=[*(tables[0].header or []), "line"], cells=cells, lines=lines)
        people = join_people(whole, ids)
        stored = np.full((len(ids), len(columns)), MISSING, np.uint8)
        rows = np.full(len(lines), -1)
        rows[np.searchsorted(lines, people.table.lines)] = np.flatnonzero(people.listed)
        for _, values in parts:
            own_rows, rows = np.split(rows, [len(values)])
            stored[own_rows[own_rows >= 0]] = values[own_rows >= 0]
        if absent := int((~people.listed).sum()):
            count = f"{absent:,} of the {len(ids):,} people"
            log.warning("%s lacks %s. They count as not sequenced.", source, count)
        return cls(source, definition, stored)


def _first(table: Table, count: int) -> Table:
    return replace(table, header=(table.header or [])[:count], cells=table.cells[:, :count])


def _stored(table: Table, first: int) -> np.ndarray:
    """Of the columns from `first` on."""
    cells = table.cells[:, first:]
    texts = [(i, name) for i, (name, kind) in enumerate(cells.schema.items(), first) if not kind.is_numeric()]
    counts = cells.with_columns(table.numbers(i).alias(name) for i, name in texts).cast(pl.Float32).to_numpy()
    if len(odd := np.argwhere(counts < 0)):
        raise table.error(int(odd[0, 0]), "has a negative burden. Write NA for a missing one.")
    return np.nan_to_num(np.rint(counts.clip(0, 2) * SCALE), nan=MISSING).astype(np.uint8)
