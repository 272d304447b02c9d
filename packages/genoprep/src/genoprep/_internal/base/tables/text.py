"""The cells of a table and the numbers in them, and TSV as this program writes it."""

import io
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, Any

import numpy as np
import polars as pl

from ..errors import InputError, examples
from ..sources import TableSource
from .formulas import guarded_table, unguarded
from .frames import place_of

MISSING_TEXT = ["", ".", "-", "na", "n/a", "#n/a", "#na", "nan", "-nan", "null", "none"]
NUMBER = r"^[-+−]?[\d.,]*\d\.?([eE][-+]?\d+)?$"
DECIMAL = {mark: rf"^[-+−]?\d*[{mark}]\d+([eE][-+]?\d+)?$" for mark in ",."}
_THOUSANDS = {mark: rf"^[-+−]?[1-9]\d{{0,2}}([{mark}]\d{{3}})+$" for mark in ",."}
_WRITE_PLAINLY = "Write numbers with a decimal point and no thousands separator."
_PUNCTUATION = re.compile(r"[\W_]+")
_PLINK_NAME = r"(PHENO|COVAR)\d*"


def plain_name(name: str) -> str:
    """A column name without case, punctuation or spaces: `#Sample ID` is `sampleid`."""
    return _PUNCTUATION.sub("", name).casefold()


def columns_named(header: Sequence[str], name: str) -> list[int]:
    """The columns with just that name, or else with it in any letter case, or else with any punctuation."""
    for spell in (str, str.casefold, plain_name):
        if (wanted := spell(name)) and (
            hits := [i for i, cell in enumerate(header) if spell(cell) == wanted]
        ):
            return hits
    return []


def parse_numbers(
    text: pl.Series, path: TableSource, lines: pl.Series, *, separator: str | None, infinite: bool = False
) -> pl.Series:
    """Cells as float64, null where missing. Stops at what is no number or, unless `infinite`, is `inf`."""
    cells = text.str.strip_chars().str.replace("−", "-", literal=True)
    cells = cells.set(cells.str.to_lowercase().is_in(MISSING_TEXT).fill_null(False), None)
    commas = cells.str.contains(DECIMAL[","]).fill_null(False)
    if commas.any():
        has_points = cells.str.contains(".", literal=True).any()
        if has_points or (separator != ";" and cells.filter(commas).str.contains(_THOUSANDS[","]).all()):
            row = commas.arg_true()[0]
            problem = f"the comma in {text[row]!r} (column {text.name!r}) may mark decimals or thousands."
            raise InputError(path, f"{problem} {_WRITE_PLAINLY}", place=place_of(path, lines[row]))
        cells = cells.str.replace(",", ".", literal=True)
    numbers = cells.cast(pl.Float64, strict=False)
    sound = numbers.is_not_nan() if infinite else numbers.is_finite()
    if len(bad := (cells.is_not_null() & ~sound.fill_null(False)).arg_true()):
        problem = f"{text[bad[0]]!r} in column {text.name!r} is not a number. Write NA for a missing value."
        raise InputError(path, problem, place=place_of(path, lines[bad[0]]))
    return numbers


@dataclass(frozen=True, eq=False)
class Table:
    """Rows of a user's table. Columns are addressed by index, since names may repeat or be absent."""

    path: TableSource
    header: list[str] | None
    cells: pl.DataFrame  # text, or numbers where the source has them as such
    lines: np.ndarray
    separator: str | None
    had_header: bool = True  # or else `header` is made up

    @property
    def width(self) -> int:
        return len(self.header) if self.header else self.cells.width

    @property
    def n_rows(self) -> int:
        return len(self.lines)

    def row(self, index: int) -> list[str]:
        return ["" if cell is None else str(cell) for cell in self.cells.row(index)]

    def error(self, row: int, problem: str) -> InputError:
        return InputError(self.path, problem, place=place_of(self.path, self.lines[row]))

    def find(self, *names: str) -> int | None:
        """The column of the first of `names` that the header has, in any letter case.

        A column with no name, or with one that PLINK would give it, also answers to its number.
        """
        header = self.header or []
        for name in names:
            if len(hits := columns_named(header, name)) > 1:
                raise InputError(self.path, f"has {len(hits)} columns named {name!r}. Keep one.")
            if hits:
                return hits[0]
            number = name if self.had_header else name.removeprefix("V")  # as R names them
            if number.isdecimal() and number in (numbered := self._numbered()):
                return numbered[number]
            if name.upper() == "PHENO1" and "PHENO" in header:  # PLINK 2's name for a .fam's
                return header.index("PHENO")
        return None

    def _numbered(self) -> dict[str, int]:
        names = enumerate(self.header or [])
        return {str(i + 1): i for i, name in names if not name or re.fullmatch(_PLINK_NAME, name)}

    def require(self, name: str) -> int:
        column = self.find(name)
        if column is None:
            raise InputError(self.path, f"has no column {name!r}. It has {self.describe()}.")
        return column

    def describe(self) -> str:
        """The names that `find` takes, for a message."""
        if not self.header:
            return "no header line"
        shown = examples(filter(None, self.header), 15)
        named = [(number, i) for number, i in self._numbered().items() if self.header[i]]
        if named:
            shown += f", where {self.header[named[0][1]]} also goes by its column's number, {named[0][0]}"
        return shown if self.had_header else f"no header line, so its columns are {shown}"

    def text(self, column: int) -> pl.Series:
        name = self.header[column] if self.header else str(column + 1)
        return self.cells.to_series(column).cast(pl.String).fill_null("").alias(name)

    def numbers(self, column: int, *, infinite: bool = False) -> pl.Series:
        cells = self.cells.to_series(column)
        if cells.dtype == pl.Float64 and (infinite or not cells.is_infinite().any()):
            return cells.fill_nan(None).alias(self.header[column] if self.header else cells.name)
        return self.parse(self.text(column), infinite=infinite)

    def parse(self, cells: pl.Series, *, infinite: bool = False) -> pl.Series:
        """`parse_numbers` for a cell of each row, in the light of the other columns' decimal mark."""
        if (row := self.may_be_thousands(cells)) is not None:
            raise self.error(
                row,
                f"{cells[row]!r} (column {cells.name!r}) may have decimals or thousands, since other numbers "
                f"of the file have another decimal mark. {_WRITE_PLAINLY}",
            )
        return parse_numbers(
            cells, self.path, pl.Series(self.lines), separator=self.separator, infinite=infinite
        )

    def may_be_thousands(self, cells: pl.Series) -> int | None:
        """The first row with the like of 19.817 in a table with decimal commas, or the other way round."""
        for mark, other in (".", ","), (",", "."):
            marked = cells.str.contains(mark, literal=True) & (cells != ".")
            if marked.any() and cells.filter(marked).str.contains(_THOUSANDS[mark]).all():
                columns = (self.text(i) for i in range(self.width))
                if any(column.str.contains(DECIMAL[other]).any() for column in columns):
                    return marked.arg_true()[0]
        return None

    def take(self, rows: Sequence[int] | np.ndarray) -> "Table":
        rows = np.asarray(rows, np.int64)
        return replace(self, cells=self.cells[rows], lines=self.lines[rows])

    def distinct(self) -> "Table":
        """With only the last of rows that are alike in every cell."""
        if self.cells.width > 1 and not self.cells[:, :2].is_duplicated().any():
            return self
        return self.take(
            np.flatnonzero(self.cells.select(pl.struct(pl.all()).is_last_distinct()).to_series())
        )


def write_tsv(table: pl.DataFrame, target: Path | IO[bytes], *, header: bool = True) -> None:
    """A path that ends in `.gz` or `.zst` is compressed. Text that a spreadsheet would run is guarded."""
    suffix = target.suffix.lower() if isinstance(target, Path) else ""
    compression: Any = {".gz": "gzip", ".zst": "zstd"}.get(suffix, "uncompressed")
    guarded_table(table).write_csv(
        target,
        separator="\t",
        null_value="NA",
        include_header=header,
        compression=compression,
        check_extension=False,
    )


def tsv_bytes(table: pl.DataFrame, *, header: bool = True) -> bytes:
    write_tsv(table, text := io.BytesIO(), header=header)
    return text.getvalue()


def read_tsv(path: Path, required: dict[str, Any], optional: dict[str, Any] | None = None) -> pl.DataFrame:
    """The named columns of a table that `write_tsv` wrote. Text stays text, even `NA` and `001`."""
    try:
        table = pl.read_csv(path.read_bytes(), separator="\t", infer_schema=False)
        types = required | {name: kind for name, kind in (optional or {}).items() if name in table.columns}
        return table.select(
            unguarded(table[name]) if kind == pl.String else pl.col(name).replace("NA", None).cast(kind)
            for name, kind in types.items()
        )
    except pl.exceptions.PolarsError as error:
        raise InputError(path, f"is damaged ({str(error).splitlines()[0]}). Make it again.") from error
