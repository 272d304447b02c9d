"""The one way into a user's table, be it text, Parquet or a frame: its format first, then its rows."""

import math
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import cached_property
from itertools import chain, count

import numpy as np
import polars as pl

from ..errors import InputError
from ..sources import Frame, TableSource
from .formats import NO_NAMES, TableFormat, Vocabulary, find_format
from .formulas import unguarded
from .frames import column_names, is_parquet, parquet_rows, to_polars
from .inputs import count_byte, decode, read_ahead, read_blocks, refuse_archive
from .splitting import AS_TEXT, Types, split_rows
from .text import Table

BLOCK_BYTES = 2**21
PART_BYTES = 2**24
LONGEST_QUOTE = 2**20  # beyond the line that opens it
_PART_ROWS = 2**17
_HEAD_LINES = 400
_HEAD_BYTES, _FEWEST_LINES = 2**18, 10  # a wide table is judged by fewer lines
_OPEN_QUOTE = rb'(^|[\t;,|])"(?:[^"]++|"")*+$'

# Gives the lines of a block that are worth splitting, their indices in it, and its number of lines.
LineFilter = Callable[[bytes], tuple[bytes, np.ndarray, int]]


def all_lines(block: bytes) -> tuple[bytes, np.ndarray, int]:
    n_lines = count_byte(block, b"\n")
    return block, np.arange(n_lines), n_lines


class TableReader(ABC):
    """The rows can be gone through once.

    Titles, comments, empty rows and repeats of the header are passed over. A row of another width stops.
    """

    def __init__(self, form: TableFormat) -> None:
        self.format, self.header = form, form.names
        self.line_filter: LineFilter = all_lines  # a caller's own may spare the splitting of text

    @abstractmethod
    def preview(self, n_rows: int) -> Table:
        """Up to `n_rows` whole rows, spread evenly over the start of the table."""

    @abstractmethod
    def parts(self, columns: Sequence[int], types: Types = AS_TEXT, whole: bool = False) -> Iterator[Table]:
        """The `columns`, a run of rows at a time, or `whole`. There is at least one part."""

    def read(self, types: Types = AS_TEXT) -> Table:
        [table] = self.parts(range(self.format.width), types, whole=True)
        return table

    def without_rows(self) -> Table:
        """To find columns in."""
        return self._table(range(self.format.width), pl.DataFrame(), np.arange(0))

    def _table(self, columns: Sequence[int], cells: pl.DataFrame, lines: np.ndarray) -> Table:
        header = self.header and [self.header[i] for i in columns]
        return Table(self.format.path, header, cells, lines, self.format.separator)


@contextmanager
def open_table(
    path: TableSource,
    vocabulary: Vocabulary,
    *,
    separator: str | None = "",
    verbatim: bool = False,
    blocks_ahead: int = 0,
) -> Iterator[TableReader]:
    """Find out how the table is laid out.

    `verbatim` is for files that this program never writes, in which an apostrophe guards no formula. A thread
    inflates `blocks_ahead` of the caller. With `NO_NAMES`, a frame's column names may be its first row.
    """
    if is_parquet(path) or (isinstance(path, Frame) and vocabulary is not NO_NAMES):
        refuse_archive(path)
        yield _FrameReader(path, vocabulary)
        return
    with ExitStack() as stack:
        blocks: Iterator[bytes] = stack.enter_context(closing(read_blocks(path, BLOCK_BYTES)))
        if blocks_ahead:
            blocks = stack.enter_context(closing(read_ahead(blocks, blocks_ahead)))
        blocks = blocks if vocabulary.of_variants else _with_rows_on_one_line(path, blocks)
        lines, head = _read_head(blocks)
        form = find_format(path, decode(path, b"\n".join(lines)).split("\n"), vocabulary, separator)
        yield _TextReader(form, head, blocks, verbatim=verbatim)


class _FrameReader(TableReader):
    """Numbers stay numbers. Rows have the numbers of their lines in a file with a header."""

    def __init__(self, path: TableSource, vocabulary: Vocabulary) -> None:
        self._path = path
        names = self._frame.columns if isinstance(path, Frame) else column_names(path)
        super().__init__(TableFormat(path, vocabulary, "\t", len(names), [name.strip() for name in names]))

    @cached_property
    def _frame(self) -> pl.DataFrame:
        return to_polars(self._path)

    def preview(self, n_rows: int) -> Table:
        first = next(self.parts(range(self.format.width)))
        return first.take(range(0, first.n_rows, first.n_rows // n_rows + 1))

    def parts(self, columns: Sequence[int], types: Types = AS_TEXT, whole: bool = False) -> Iterator[Table]:
        for start, frame in self._runs(whole):
            lines = np.arange(len(frame)) + start + 2
            if frame.width and frame[:, 0].has_nulls():
                filled = frame.select(pl.any_horizontal(pl.all().is_not_null())).to_series()
                frame, lines = frame.filter(filled), lines[filled.to_numpy()]
            cells = frame[:, list(columns)]
            texts = [c.cast(pl.String).str.strip_chars() for c in cells if not c.dtype.is_numeric()]
            yield self._table(columns, cells.with_columns(texts), lines)

    def _runs(self, whole: bool) -> Iterator[tuple[int, pl.DataFrame]]:
        """Runs of rows, each with the number of rows before it."""
        if whole:
            yield 0, self._frame
            return
        for start in count(0, _PART_ROWS):
            if isinstance(self._path, Frame):
                rows = self._frame.slice(start, _PART_ROWS)
            else:
                rows = parquet_rows(self._path, start, _PART_ROWS)
            if len(rows) or not start:
                yield start, rows
            if len(rows) < _PART_ROWS:
                return


class _TextReader(TableReader):
    def __init__(self, form: TableFormat, head: bytes, blocks: Iterator[bytes], *, verbatim: bool) -> None:
        super().__init__(form)
        self._start, self._blocks, self._verbatim = head.split(b"\n", form.skip)[-1], blocks, verbatim
        if form.names and "'" in "".join(form.names) and not verbatim:
            self.header = unguarded(pl.Series(form.names)).to_list()

    def preview(self, n_rows: int) -> Table:
        ends = np.flatnonzero(np.frombuffer(self._start, np.uint8) == ord("\n")) + 1
        picked = np.arange(0, len(ends), len(ends) // n_rows + 1)
        text = b"".join(self._start[ends[i - 1] if i else 0 : ends[i]] for i in picked)
        lines = self.format.skip + 1 + picked
        return self._split(text, lines, range(self.format.width), whole_rows_only=True)

    def parts(self, columns: Sequence[int], types: Types = AS_TEXT, whole: bool = False) -> Iterator[Table]:
        texts: list[bytes] = []
        lines: list[np.ndarray] = []

        def part() -> Table:
            text, numbers = b"".join(texts), np.concatenate(lines)
            texts.clear()
            lines.clear()
            return self._split(text, numbers, columns, types)

        line, limit = self.format.skip + 1, math.inf if whole else PART_BYTES
        for block in chain([self._start], self._blocks):
            text, indices, n_lines = self.line_filter(block)
            texts.append(text)
            lines.append(line + indices)
            line += n_lines
            if sum(map(len, texts)) >= limit:
                yield part()
        if texts:
            yield part()

    def _split(
        self, text: bytes, lines: np.ndarray, columns: Sequence[int], types: Types = AS_TEXT, **options: bool
    ) -> Table:
        if not self.format.width:
            return self.without_rows()
        cells, lines = split_rows(self.format, text, lines, columns, types, **options)
        if b"'" in text and not self._verbatim:
            cells = cells.with_columns(unguarded(column) for column in cells if column.dtype == pl.String)
        return self._table(columns, cells, lines)


def _read_head(blocks: Iterator[bytes]) -> tuple[list[bytes], bytes]:
    """Enough of the first lines to hold the header, and all that was read to get them."""
    lines, read, n_lines, n_bytes = [], [], 0, 0
    for block in blocks:
        read.append(block)
        start = 0
        while end := block.find(b"\n", start) + 1:
            lines.append(line := block[start : end - 1])
            start = end
            if line.strip() and not line.startswith((b"##", b"# ")):
                n_lines, n_bytes = n_lines + 1, n_bytes + len(line)
            if n_lines >= _HEAD_LINES or (n_bytes > _HEAD_BYTES and n_lines >= _FEWEST_LINES):
                return lines, b"".join(read)
    return lines, b"".join(read)


def _with_rows_on_one_line(path: TableSource, blocks: Iterator[bytes]) -> Iterator[bytes]:
    """A line break in a quoted cell becomes a space. Empty lines follow, which keep the numbering."""
    number, n_bytes = 1, 0  # of the line that the row begins on, and past that line
    row: list[bytes] = []
    for block in blocks:
        if not row and b'"' not in block:
            number += count_byte(block, b"\n")
            yield block
            continue
        lines = []
        for line in block.splitlines():
            is_odd = line.count(b'"') % 2
            n_bytes = n_bytes + len(line) + 1 if row else 0
            if n_bytes > LONGEST_QUOTE:
                limit = f"within the limit of {LONGEST_QUOTE:,} characters"
                raise InputError(path, f"opens a quote that is not closed {limit}.", place=f"line {number}")
            is_open = not is_odd if row else is_odd and re.search(_OPEN_QUOTE, line)
            row.append(line)
            if not is_open:
                lines.append(b" ".join(row) + b"\n" * len(row))
                number, row = number + len(row), []
        yield b"".join(lines)
    if row:
        raise InputError(path, "opens a quote that is never closed.", place=f"line {number}")
