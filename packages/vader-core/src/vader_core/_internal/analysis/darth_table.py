"""A table of DARTH scores, as `vader-core darth` writes it or as another program saved it again."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from ..base.errors import InputError, examples
from ..base.people.joining import read_people, unique_ids
from ..base.people.row_names import ROW_NAMES
from ..base.people.tables import ID_COLUMNS, id_columns, read_ids, read_people_table, refuse_totals
from ..base.sources import TableLike, TableSource, as_source
from ..base.tables.text import Table
from ..data.trait_rows import TRAIT, rows_of_trait
from ..models.track_record import TrackRecord, read_track_record
from .loci import PATCH

log = logging.getLogger(__name__)

_TILE = 256
_EXPECTED = "Expected a table from `vader-core darth`: IID, then a column per patch."
_WHY_NA = "`darth` writes NA for a person whose coverage is too low."


@dataclass(frozen=True)
class DarthTable:
    path: TableSource
    ids: list[str]
    patches: list[str]
    scores: np.ndarray  # float32, people × patches
    record: TrackRecord = field(default_factory=TrackRecord)  # of the run, if that came with the table
    unscored: Sequence[str] = ()  # those with a row of NA, who are not among `ids`
    trait: str | None = None  # if it is from a run of several

    def take(self, rows: np.ndarray) -> "DarthTable":
        return replace(self, ids=[self.ids[row] for row in rows], scores=self.scores[rows])


def read_darth(source: TableLike, keep: TableLike | None = None, trait: str | None = None) -> DarthTable:
    """The scores of everyone who has any, or of those in the list of IDs `keep`."""
    table = read_scored(source, trait)
    if not table.ids:
        raise InputError(table.path, f"has scores for nobody. {_WHY_NA}")
    if keep is None:
        return table
    return table.take(np.flatnonzero(read_people(as_source(keep, "keep"), table.ids).listed))


def read_scored(source: TableLike, trait: str | None = None) -> DarthTable:
    """The people who have scores, who may be none. Of several traits, `trait` must name one."""
    path = as_source(source, "darth")
    table = read_people_table(path, floats=PATCH)
    if not table.header or (table.find(*ID_COLUMNS) is None and table.header[0] not in ROW_NAMES):
        raise InputError(path, f"has no column IID. {_EXPECTED}")
    refuse_totals(table)
    trait, table = rows_of_trait(table, trait)
    columns = _patch_columns(table, ids={*id_columns(table), table.find(TRAIT) if trait else None})
    if not table.n_rows:
        raise InputError(path, "lists nobody.")
    ids, patches = unique_ids(path, *read_ids(table)), list(columns.values())
    cells = table.cells.get_columns()
    numbers = {str(i): cells[i] if cells[i].dtype.is_numeric() else table.numbers(i) for i in columns}
    scores = _by_person(pl.DataFrame(numbers))
    lacking = np.isnan(scores).all(axis=1)
    if not (finite := np.isfinite(scores) | lacking[:, None]).all():
        person, patch = divmod(int(finite.argmin()), len(patches))
        raise InputError(
            path,
            f"has no number for patch {patches[patch]!r}. Remove the person, or make the table again.",
            place=f"person {ids[person]!r}",
        )
    unscored = [ids[row] for row in np.flatnonzero(lacking)]
    whole = DarthTable(
        path, ids, patches, scores, read_track_record(path, ids).for_trait(trait), unscored, trait
    )
    if not unscored:
        return whole
    log.warning(
        "%s: %s of %s people have no scores, and are left out. %s",
        path,
        f"{len(unscored):,}",
        f"{len(ids):,}",
        _WHY_NA,
    )
    return whole.take(np.flatnonzero(~lacking))


def _by_person(table: pl.DataFrame) -> np.ndarray:
    """As float32, turned in tiles that stay in the cache."""
    scores = np.empty(table.shape, np.float32)
    for left in range(0, table.width, _TILE):
        columns = table[:, left : left + _TILE].cast(pl.Float32).to_numpy()
        for top in range(0, len(columns), _TILE):
            scores[top : top + _TILE, left : left + _TILE] = columns[top : top + _TILE]
    return scores


def _patch_columns(table: Table, ids: set[int | None]) -> dict[int, str]:
    others = {i: name for i, name in enumerate(table.header or []) if i not in ids and name not in ROW_NAMES}
    patches = {i: name for i, name in others.items() if PATCH.fullmatch(name)}
    if not patches:
        if not others or table.find("score", "probability", "cluster", "split") is not None:
            raise InputError(table.path, f"has columns {examples(table.header or [], 6)}. {_EXPECTED}")
        patches = others
        log.warning(
            "%s: no column is named like a patch (8:128000001-128250000), so all count as patches: %s.",
            table.path,
            examples(patches.values()),
        )
    elif unused := [name for i, name in others.items() if i not in patches]:
        log.warning("%s: columns that are not patches are passed over: %s.", table.path, examples(unused))
    if repeated := [name for name, count in Counter(patches.values()).items() if count > 1]:
        raise InputError(table.path, f"has several columns named {examples(repeated)}. Keep one.")
    return patches
