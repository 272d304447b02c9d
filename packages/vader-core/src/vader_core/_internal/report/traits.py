"""A report's inputs, sorted by trait."""

import logging
from collections.abc import Sequence
from typing import Any

import polars as pl

from ..analysis.loci import PATCH
from ..base.errors import InputError, examples
from ..base.people.tables import read_people_table
from ..base.sources import Frame, TableSource
from ..base.tables.formats import Vocabulary
from ..base.tables.reader import open_table
from ..base.tables.text import Table, columns_named
from ..data.results import Result, side_table
from ..data.trait_rows import TRAIT, choose_trait, foreign_columns, side_rows, split_by_trait
from ..models.model import trait_name
from ..models.track_record import Darth, read_track_record
from .sections.contents import SIDES, Contents, Input

log = logging.getLogger(__name__)

_COMMON = "study", "patches"
_BY_TRAIT = "predict", "darth", "evaluate"
_HEADINGS = "IID", "model", TRAIT


def contents_by_trait(inputs: Sequence[Input], wanted: str | None) -> list[Contents]:
    """For each trait that the inputs name, or only the `wanted` one. Most often they name none."""
    parts = [_parts(*each) for each in inputs]
    names = list({name.casefold(): name for own in parts for name in own}.values())
    if len(names) < 2:
        return [Contents(inputs, wanted if wanted and columns_named(names, wanted) else None)]
    for (kind, each), own in zip(inputs, parts, strict=True):
        if kind == "run" and not own and (name := trait_name(each)):
            own[name] = each
            names += [] if name.casefold() in map(str.casefold, names) else [name]
        elif not (own or wanted or kind in _COMMON):
            raise InputError(
                each.name if kind == "run" else each,
                f"does not say which of the traits it is for ({examples(names, 10)}). Leave it out, or name "
                "its trait with --trait, for a report of that one.",
            )

    def contents(trait: str) -> Contents:
        theirs: list[Input] = []
        for (kind, each), own in zip(inputs, parts, strict=True):
            found = [part for name, part in own.items() if name.casefold() == trait.casefold()]
            theirs += [(kind, part) for part in (found if own else [each])]
            if wanted and own and not found:
                log.warning("%s is not for %r, and is left out.", each.name if kind == "run" else each, trait)
        return Contents(theirs, trait)

    return list(map(contents, [choose_trait("The report", names, wanted)] if wanted else names))


def _parts(kind: str, given: Any) -> dict[str, Any]:
    """What a run or a table would have been for each of its traits alone."""
    if kind == "run":
        return dict(given.traits)
    if kind not in _BY_TRAIT:
        return {}
    with open_table(given, Vocabulary.of(*_HEADINGS)) as reader:
        if reader.without_rows().find(TRAIT) is None:
            return {}
    tables = split_by_trait(read_people_table(given, *_HEADINGS, floats=PATCH))
    frames = {name: _frame(table) for name, table in tables.items()}
    if kind == "darth":
        record = read_track_record(given, [])
        return {
            name: _named(Darth.of(own, record.for_trait(name)), given, name) for name, own in frames.items()
        }
    sides = {name: read_people_table(side, *_HEADINGS) for name in SIDES if (side := side_table(given, name))}
    parts, foreign = {}, foreign_columns(frames)
    for trait, own in frames.items():
        beside = {
            name: _frame(rows) for name, side in sides.items() if (rows := side_rows(side, trait)).n_rows
        }
        parts[trait] = _named(Result.of(kind, **{kind: own.drop(foreign[trait])}, **beside), given, trait)
    return parts


def _frame(table: Table) -> pl.DataFrame:
    names = table.header or []
    return pl.DataFrame({name: cells for name, cells in zip(names, table.cells, strict=True) if name})


def _named(table: pl.DataFrame, whole: TableSource, trait: str) -> Frame:
    frame = Frame(table, getattr(whole, "name", ""))
    frame.name = f"{whole} (trait {trait})"
    return frame
