"""Text that a spreadsheet would run, such as the ID `=1+1`, is written behind an apostrophe.

Such text that has apostrophes in front already gets one more, so that it too reads back as it was.
"""

import polars as pl

_FORMULA = r"^'*[-=+@\t\r]"
_HARMLESS = r"^'*(-|[-+](\d+\.?\d*|\.\d+)([eE][-+]?\d+)?)$"
# Comparing is ten times as fast as matching, so that narrows the rows down first.
_SUSPECTS = ((pl.first() < "0") | pl.first().is_between(pl.lit("="), pl.lit("A"), "left")).arg_true()


def guarded(cells: pl.Series) -> pl.Series:
    rows = _formulas(cells)
    return cells.clone().scatter(rows, "'" + cells.gather(rows)) if len(rows) else cells


def unguarded(cells: pl.Series) -> pl.Series:
    """What `guarded` was given. A column with a bare formula was never guarded, and stays as it is."""
    rows = _formulas(cells)
    if rows.is_empty() or not cells.gather(rows).str.starts_with("'").all():
        return cells
    return cells.clone().scatter(rows, cells.gather(rows).str.slice(1))


def guarded_table(table: pl.DataFrame) -> pl.DataFrame:
    """With its text and its column names guarded."""
    texts = (column for column in table if column.dtype in (pl.String, pl.Categorical, pl.Enum))
    table = table.with_columns(guarded(column.cast(pl.String)) for column in texts)
    table.columns = guarded(pl.Series(table.columns, dtype=pl.String)).to_list()
    return table


def _formulas(cells: pl.Series) -> pl.Series:
    """The rows that hold one."""
    rows = cells.to_frame().select(_SUSPECTS).to_series()
    if rows.is_empty():
        return rows
    suspects = cells.gather(rows)
    return rows.filter(suspects.str.contains(_FORMULA) & ~suspects.str.contains(_HARMLESS))
