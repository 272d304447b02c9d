"""From a block of a table's lines to its cells."""

from collections.abc import Mapping, Sequence
from dataclasses import field
from typing import Any

import numpy as np
import polars as pl

from ..errors import InputError
from ..records import record
from .formats import HAS_CELL, TableFormat, split_line
from .inputs import count_byte, decode

_UNIT = "\x1f"  # parts cells whose text may hold the file's own separator


@record()
class Types:
    """What spares a long or wide table the way through text, as long as its lines are plain."""

    of_columns: Mapping[int, Any] = field(default_factory=dict)
    nulls: Sequence[str] = ()


AS_TEXT = Types()


def split_rows(
    form: TableFormat,
    block: bytes,
    lines: np.ndarray,
    columns: Sequence[int],
    types: Types = AS_TEXT,
    *,
    whole_rows_only: bool = False,
) -> tuple[pl.DataFrame, np.ndarray]:
    """The `columns` of the rows in `block`, whose lines have the numbers `lines`, and the rows' numbers.

    Empty rows, comments and repeats of the header are passed over. A row of another width stops, or with
    `whole_rows_only` is passed over too, if there are others. An empty cell may be null.
    """
    if not block.isascii():
        block = decode(form.path, block).encode()
    cells = _split_plain(form, block, len(lines), columns, types)
    if cells is None and form.separator is None:
        block = _single_spaced(block)
        cells = _split_plain(form, block, len(lines), columns, types)
    return _split_any(form, block, lines, columns, whole_rows_only) if cells is None else (cells, lines)


def _split_plain(
    form: TableFormat, block: bytes, n_lines: int, columns: Sequence[int], types: Types
) -> pl.DataFrame | None:
    """The fast way, for lines that are all whole rows without quotes. None for others."""
    separator, width = (form.separator or ("\t" if b"\t" in block else " ")).encode(), form.width
    has_spaces = any(space in block for space in {b" ", b"\t"} - {separator})
    if width < 2 or not n_lines or b'"' in block or b"\0" in block or (has_spaces and not form.separator):
        return None
    if count_byte(block, separator) != n_lines * (width - 1):
        return None
    try:
        cells = pl.read_csv(
            block,
            separator=separator.decode(),
            quote_char=None,
            has_header=False,
            schema={str(i): types.of_columns.get(i, pl.String) for i in range(width)},
            columns=sorted({0, *columns, width - 1}),
            null_values=list(types.nulls) or None,
        )
    except (pl.exceptions.PolarsError, OSError):
        return None
    if has_spaces or not block.isascii():
        cells = cells.with_columns(pl.col(pl.String).str.strip_chars().replace("", None))
    if len(cells) != n_lines or _may_not_be_rows(form, block, cells):
        return None
    if not form.separator and _has_gaps(block, separator, cells):
        return None
    # With that many separators, a row can be too long only if another is too short.
    if cells[:, -1].has_nulls() and not _are_even(block, separator, n_lines):
        return None
    return cells if columns == range(width) else cells[[str(i) for i in columns]]


def _may_not_be_rows(form: TableFormat, block: bytes, cells: pl.DataFrame) -> bool:
    """Whether some line may be empty, a comment or a header."""
    first, starts = cells[:, 0], _header_starts(form)
    if first.has_nulls() and (
        "" in starts or cells.select(pl.all_horizontal(pl.all().is_null()).any()).item()
    ):
        return True
    return first.dtype == pl.String and (
        first.is_in(starts).any() or (b"#" in block and first.str.starts_with("#").any())
    )


def _has_gaps(block: bytes, space: bytes, cells: pl.DataFrame) -> bool:
    """Whether a space is next to another or to the end of a line, and so parts no cells."""
    pairs = (np.frombuffer(block, np.uint16, (len(block) - start) // 2, start) for start in (0, 1))
    return cells[:, 0].has_nulls() or cells[:, -1].has_nulls() or any(ord(space) * 0x101 in p for p in pairs)


def _are_even(block: bytes, separator: bytes, n_lines: int) -> bool:
    """Whether the lines have equal shares of the separators."""
    data = np.frombuffer(block, np.uint8)
    shares, ends = (np.flatnonzero(data == ord(mark)).reshape(n_lines, -1) for mark in (separator, b"\n"))
    return bool((shares[:, -1] < ends[:, 0]).all() and (shares[1:, 0] > ends[:-1, 0]).all())


def _split_any(
    form: TableFormat, block: bytes, lines: np.ndarray, columns: Sequence[int], whole_rows_only: bool
) -> tuple[pl.DataFrame, np.ndarray]:
    separator, width = form.separator or " ", form.width
    text = pl.read_lines(b"\n" + block).to_series()[1:]  # or else polars may take the start for compressed
    comments = list(filter(form.vocabulary.is_comment, text.filter(text.str.contains(r'^("?#|sep=)'))))
    rows = pl.DataFrame({"line": lines, "text": text}).filter(
        text.str.contains(HAS_CELL) & ~text.is_in(comments)
    )
    text = rows["text"]
    if b'"' in block:
        text, separator = _unquoted(text, form.separator), _UNIT
    cells = text.str.splitn(separator, width + 1).struct.unnest()
    repeats = _repeated_headers(form, rows, cells[:, 0])
    is_wider = (cells[:, width].str.strip_chars(f"{separator} \t") != "").fill_null(False)
    misfits = (cells[:, width - 1].is_null() | is_wider) & ~repeats
    if misfits.any() and (misfits.all() or not whole_rows_only):
        line, shown = rows.row(row := misfits.arg_true()[0])
        raise _misfit(form, line, shown, text[row].count(separator) + 1)
    sound = ~(misfits | repeats)
    cells = cells[:, list(columns)].filter(sound).select(pl.all().str.strip_chars())
    return cells, rows["line"].filter(sound).to_numpy()


def _misfit(form: TableFormat, line: int, text: str, n_cells: int) -> InputError:
    is_broken = form.vocabulary.of_variants and text.count('"') % 2
    return InputError(
        form.path,
        f"has {n_cells} cells where the {'header' if form.names else 'table'} has {form.width}: "
        f"{text[:80]!r}. {'A cell may not hold a line break.' if is_broken else 'Is the file cut off?'} "
        "Mend or remove the line; write NA for a missing value.",
        place=f"line {line}",
    )


def _header_starts(form: TableFormat) -> list[str]:
    """The cells that a repeat of the header may begin with."""
    names = form.names or []
    return [*names[:2], *(name for name in names if form.vocabulary.of_variants and _is_word(name))]


def _is_word(name: str) -> bool:
    return bool(name) and not name.isdecimal()


def _repeated_headers(form: TableFormat, rows: pl.DataFrame, first_cells: pl.Series) -> pl.Series:
    """Files that were joined repeat their header. If it comes in another order, so do the rows below it."""
    suspects = rows.filter(first_cells.str.strip_chars().is_in(_header_starts(form)))
    names, repeats = list(filter(None, form.names or [])), []
    for line, text in suspects.unique("text", maintain_order=True).iter_rows():
        cells = split_line(text, form.separator)
        if list(filter(None, cells)) == names:
            repeats.append(text)
        elif form.vocabulary.of_variants and _is_word(cells[0]):
            problem = f"has a second header, which differs from the first: {text[:80]!r}."
            raise InputError(form.path, f"{problem} Read the joined files one by one.", place=f"line {line}")
    return rows["text"].is_in(repeats)


def _single_spaced(block: bytes) -> bytes:
    """The lines with one space between cells and none before the first."""
    data = np.frombuffer(block.replace(b"\t", b" "), np.uint8)
    repeated = data == ord(" ")
    repeated[1:] &= (data[:-1] == ord(" ")) | (data[:-1] == ord("\n"))
    return data[~repeated].tobytes().replace(b" \r\n", b"\n").replace(b" \n", b"\n")


def _unquoted(lines: pl.Series, separator: str | None) -> pl.Series:
    """The lines without quotes, their cells parted by `_UNIT`. Only those that need it are parsed as CSV."""
    mark = separator or " "
    cell = f'("[^"{mark}]*"|[^"{mark}]*)'
    bare = lines.str.replace_many(['"', mark], ["", _UNIT])
    others = (~lines.str.contains(f"^{cell}([{mark}]{cell})*$")).arg_true()
    parted = [_UNIT.join(split_line(line, separator)) for line in lines.gather(others)]
    return bare.scatter(others, pl.Series(parted, dtype=pl.String))
