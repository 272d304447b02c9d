"""An analysis's main table, and those that land beside it."""

import re
from pathlib import Path

import polars as pl

from ..common.tables import write_tsv


def beside(main: Path, name: str, suffix: str = "tsv") -> Path:
    """`clusters.patches.tsv` for `clusters.tsv` and `patches`."""
    stem = re.sub(r"(\.tsv|\.parquet)?(\.gz|\.zst)?$", "", main.name, flags=re.IGNORECASE)
    return main.with_name(f"{stem}.{name}.{suffix}")


def write_tables(path: Path, main: pl.DataFrame, **details: pl.DataFrame) -> None:
    """Write `main`, as Parquet if `path` is so named, and each of `details` beside it."""
    if path.suffix.lower() == ".parquet":
        main.write_parquet(path)
    else:
        write_tsv(main, path)
    for name, table in details.items():
        write_tsv(table, beside(path, name))
