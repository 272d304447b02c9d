"""Tables of results, which are Parquet if they are so named and otherwise TSV."""

import io
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
import polars as pl
from xopen import xopen

from ..errors import InputError
from ..outputs.manifest import beside
from ..outputs.scratch import scratch_folder
from ..outputs.staging import staged
from ..sources import StrPath
from .frames import is_parquet
from .text import write_tsv


def rounded(table: pl.DataFrame) -> pl.DataFrame:
    """Floats at six digits, with null for NaN."""
    floats = table.select(pl.col(pl.Float32, pl.Float64))
    short = {column.name: np.array([float(f"{x:.6g}") for x in column.to_numpy()]) for column in floats}
    return table.with_columns(pl.Series(name, values, nan_to_null=True) for name, values in short.items())


def write_tables(path: Path, main: pl.DataFrame, **details: pl.DataFrame) -> None:
    """Write `main`, and each of `details` as TSV beside it."""
    if is_parquet(path):
        main.write_parquet(path)
    else:
        write_tsv(main, path)
    write_beside(path, **details)


def write_beside(path: Path, **details: pl.DataFrame) -> None:
    for name, table in details.items():
        write_tsv(table, beside(path, name))


def write_result(output: StrPath | None, main: pl.DataFrame, *, force: bool, **details: pl.DataFrame) -> None:
    """Publish a command's tables, if it was given an `output`."""
    if output is not None:
        with staged(output, force=force) as path:
            write_tables(path, main, **details)


def write_in_parts(
    parts: Iterable[pl.DataFrame], output: StrPath, *, force: bool, sides: Callable[[Path], None]
) -> None:
    """Write `parts` as one table, without holding them all. `sides` writes what goes beside it."""
    with staged(output, force=force) as path:
        try:
            (_write_parquet if is_parquet(path) else _write_text)(parts, path)
            sides(path)
        except (OSError, pl.exceptions.PolarsError) as error:
            problem = f"could not be written ({error}). Check the space on its disk."
            raise InputError(output, problem) from error


def _write_text(parts: Iterable[pl.DataFrame], path: Path) -> None:
    with xopen(path, "wb", threads=0) as handle:
        for number, part in enumerate(parts):
            write_tsv(part, text := io.BytesIO(), header=number == 0)
            handle.write(text.getvalue())


def _write_parquet(parts: Iterable[pl.DataFrame], path: Path) -> None:
    with scratch_folder(path) as scratch:
        files, rows = [], 1
        for number, part in enumerate(parts):
            files.append(scratch / f"{number}.arrow")
            part.write_ipc(files[-1])
            rows = max(rows, len(part))
        pl.scan_ipc(files, glob=False).sink_parquet(path, row_group_size=rows)
