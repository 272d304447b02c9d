"""The tables that the commands wrote, read back."""

from collections.abc import Sequence

import polars as pl

from ...base.errors import InputError, examples
from ...base.people.tables import refuse_empty_ids, refuse_totals
from ...base.sources import TableSource
from ...base.tables.text import Table
from ...evaluation.predictions import read_cells
from ...models.model import Model
from ..paths import short_paths, without_paths

_NAMES = {"model", "first", "second", "run", "weights"}  # which are paths, where files' names were alike
_MESSAGES = {"note", "sentence"}
_TEXT = {"IID", "group", "label", "patch", "chrom", "order", "status", "name", "outcome", *_NAMES}
_TEXT_OR_NA = {
    "gene",
    "genes",
    "rsid",
    "dominant_patch",
    "measure",
    "kind",
    "split",
    "dropped_in",
    *_MESSAGES,
}
_TEXT_OR_NA |= {"compared_with", "relative_to", "adjusted_for", "kin"}
_FLAGS = {"dominant", "confirmed", "significant", "tiny", "chosen", "in_gwas"}
_BOUNDS = {
    "probability": (0, 1),
    "risk": (0, 1),
    "average_risk": (0, 1),
    "coverage": (0, 1),
    "percentile": (0, 100),
}
_BOOLEANS = {"true": True, "false": False, "na": False, "": False}


def read_result(
    path: TableSource, required: Sequence[str], optional: Sequence[str] = (), *, if_there: Sequence[str] = ()
) -> pl.DataFrame:
    """Columns of one of our tables, even if a spreadsheet saved it again, without any absolute path.

    Absent `optional` ones are null, and absent ones of `if_there` are left out.
    """
    table = read_cells(path, *required)
    required = [*required, *(name for name in if_there if table.find(name) is not None)]
    columns = {name: table.require(name) for name in required} | {name: table.find(name) for name in optional}
    if not table.n_rows:
        raise InputError(path, "has no rows. Make it again.")
    result = pl.DataFrame(_column(table, name, index) for name, index in columns.items())
    refuse_totals(table)
    if (iid := columns.get("IID")) is not None:
        refuse_empty_ids(table, iid)
        if len(twice := result["IID"].filter(result["IID"].is_duplicated()).unique(maintain_order=True)):
            cure = (
                "Keep the rows of one file of weights."
                if "weights" in result
                else "Give each person one row."
            )
            raise InputError(path, f"lists {examples(twice)} more than once. {cure}")
    return _without_paths(result)


def _without_paths(table: pl.DataFrame) -> pl.DataFrame:
    names, messages = ([name for name in table.columns if name in kind] for kind in (_NAMES, _MESSAGES))
    given = {text for name in names for text in table[name].drop_nulls().unique()}
    texts = {text for name in messages for text in table[name].drop_nulls().unique()}
    return table.with_columns(
        pl.col(names).replace(short_paths(given)),
        pl.col(messages).replace({text: without_paths(text, given) for text in texts}),
    )


def read_record(run: Model, name: str, numbers: Sequence[str], texts: Sequence[str] = ()) -> pl.DataFrame:
    """Columns of one of `Model.tables`."""
    if name not in run.tables:
        raise InputError(run.name, f"lacks its {name}.tsv. Copy the run again.")
    try:
        return run.tables[name].select(pl.col(texts).cast(pl.String), pl.col(numbers).cast(pl.Float64))
    except pl.exceptions.PolarsError as error:
        problem = f"has a damaged {name}.tsv ({str(error).splitlines()[0]})."
        raise InputError(run.name, f"{problem} Copy the run again.") from error


def with_intervals(*names: str) -> list[str]:
    return [name + end for name in names for end in ("", "_low", "_high")]


def _column(table: Table, name: str, index: int | None) -> pl.Series:
    is_text = name in _TEXT | _TEXT_OR_NA
    if index is None:
        return pl.Series(name, [None] * table.n_rows, pl.String if is_text else pl.Float64)
    cells = table.text(index).alias(name)
    if is_text:
        return cells if name in _TEXT else cells.replace(["NA", ""], None)
    words = cells.str.to_lowercase()
    if name in _FLAGS:
        if len(odd := (~words.is_in(list(_BOOLEANS))).arg_true()):
            raise table.error(odd[0], f"{cells[odd[0]]!r} in column {name!r} is neither true nor false.")
        return words.replace_strict(_BOOLEANS)
    numbers = table.parse(cells, infinite="odds_ratio" in name)
    if name in _BOUNDS and len(odd := (~numbers.is_between(*_BOUNDS[name])).arg_true()):
        problem = f"{cells[odd[0]]!r} is no possible {name}. Use the table as the command wrote it."
        raise table.error(odd[0], problem)
    return numbers
