"""Tables that come with types: frames of polars or pandas, and Parquet files."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import polars as pl

from ..errors import InputError
from ..sources import Frame, TableSource
from .formulas import guarded_table


def is_parquet(path: TableSource) -> bool:
    return path.suffix.lower() == ".parquet"


def place_of(path: TableSource, line: int) -> str:
    """For a message. A frame has no lines, so its rows are counted, from 1."""
    return f"row {line - 1}" if isinstance(path, Frame) or is_parquet(path) else f"line {line}"


def to_polars(source: TableSource) -> pl.DataFrame:
    """A frame, or the table in a Parquet file."""
    if isinstance(source, Frame):
        table = source.table if isinstance(source.table, pl.DataFrame) else _from_pandas(source, source.table)
        return _flat(source, table)
    with _as_parquet(source) as file:
        return _flat(source, pl.read_parquet(file.read()))


def parquet_rows(path: Path, start: int, n_rows: int) -> pl.DataFrame:
    with _as_parquet(path) as file:
        return _flat(path, pl.scan_parquet(file).slice(start, n_rows).collect())


def _flat(source: TableSource, table: pl.DataFrame) -> pl.DataFrame:
    if nested := [
        name for name, kind in table.schema.items() if kind.is_nested() or kind in (pl.Object, pl.Binary)
    ]:
        raise InputError(
            source, f"has lists, bytes or objects in column {nested[0]!r}. Drop it, or make it text."
        )
    return table.with_columns(column.dt.to_string() for column in table if column.dtype == pl.Duration)


def column_names(parquet: Path) -> list[str]:
    with _as_parquet(parquet) as file:
        return list(pl.read_parquet_schema(file))


def as_file(frame: Frame) -> io.BytesIO:
    """As TSV, for a reader of lines."""
    guarded_table(to_polars(frame)).write_csv(file := io.BytesIO(), separator="\t", null_value="NA")
    file.seek(0)
    return file


@contextmanager
def _as_parquet(path: Path) -> Iterator[IO[bytes]]:
    """The open file, for polars to read. By name, it would take brackets for a pattern."""
    try:
        with path.open("rb") as file:
            yield file
    except pl.exceptions.PolarsError as error:
        raise InputError(path, f"is not a Parquet table ({str(error).splitlines()[0]}).") from error


def _from_pandas(frame: Frame, table: Any) -> pl.DataFrame:
    """`polars.from_pandas` would need pyarrow. An index stays as row names, unless it cannot be IDs."""
    levels = [table.index.get_level_values(i) for i in range(table.index.nlevels)]
    unnamed = [("", level) for level in levels if not (level.name or _counts_rows(level))]
    index = [*unnamed[-1:], *((level.name, level) for level in levels if level.name)]
    columns = [*(each for each in index if each[0] not in table.columns), *table.items()]
    if len(named := {str(name): _series(values) for name, values in columns}) < len(columns):
        raise InputError(frame, "has two columns of one name. Keep one.")
    return pl.DataFrame(named)


def _counts_rows(index: Any) -> bool:
    return index.dtype.kind in "iu" and (not index.is_unique or list(index) == list(range(len(index))))


def _series(values: Any) -> pl.Series:
    if (array := values.to_numpy()).dtype.kind in "biuf" and values.dtype.kind == array.dtype.kind:
        return pl.Series(array, nan_to_null=True)
    cells = zip(values.astype(object), values.isna(), strict=True)
    return pl.Series([None if absent else str(cell) for cell, absent in cells], dtype=pl.String)
