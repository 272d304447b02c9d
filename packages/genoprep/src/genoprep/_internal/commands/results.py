"""A function's table, which it returns and, if it has an output, writes with its side files."""

import io
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path
from typing import IO

import polars as pl
from xopen import xopen

from ..base.outputs import returns_tables
from ..base.outputs.manifest import beside
from ..base.outputs.scratch import scratch_folder
from ..base.outputs.staging import staged
from ..base.sources import StrPath
from ..base.tables.frames import is_parquet
from ..base.tables.spools import Spool
from ..base.tables.text import tsv_bytes, write_tsv


class Output:
    def __init__(self, stack: ExitStack, output: StrPath | None, *, force: bool) -> None:
        self.path = None if output is None else stack.enter_context(staged(output, force=force))
        self.is_parquet = bool(self.path and is_parquet(self.path))
        self._stack, self._output = stack, output
        self.typed: Callable[[pl.DataFrame], pl.DataFrame] = _with_numeric_p  # makes numbers of text
        self._parts: list[pl.DataFrame] = []
        self._pieces: list[Path] = []  # of a Parquet file
        self._handles: dict[Path, IO[bytes]] = {}

    @cached_property
    def scratch(self) -> Path:
        return self._stack.enter_context(scratch_folder(self._output))

    def spool(self, key: str) -> Spool:
        """Beside the output. Without one the table is held in any case, and so is the spool."""
        from tempfile import TemporaryFile

        file = TemporaryFile(dir=self.scratch) if self.path else io.BytesIO()  # noqa: SIM115
        return Spool(self._stack.enter_context(file), key)

    def write(self, table: pl.DataFrame, sides: Mapping[str, pl.DataFrame], *, header: bool = True) -> None:
        """The whole table, and those to go beside it, by name."""
        self.keep(table)
        if self.path:
            if not self.is_parquet:
                write_tsv(table, self.path, header=header)
            for name, side in sides.items():
                write_tsv(side, beside(self.path, name))

    def append(self, rows: pl.DataFrame, *, header: bool = True) -> None:
        """The next rows of a table that is made in parts."""
        self.keep(rows)
        if self.path and not self.is_parquet:
            self._append(rows, self.path, header=header)

    @property
    def is_only_text(self) -> bool:
        """Whether nobody needs the table as a frame."""
        return self.path is not None and not (self.is_parquet or returns_tables.get())

    def append_lines(self, lines: bytes) -> None:
        """Further rows, after an `append`, of a table that `is_only_text`."""
        assert self.path
        self._handles[self.path].write(lines)

    def append_outcomes(self, rows: pl.DataFrame) -> None:
        if self.path:
            self._append(rows, beside(self.path, "outcomes"))

    def table(self) -> pl.DataFrame:
        """What to return."""
        return self.typed(pl.concat(self._parts)) if self._parts else pl.DataFrame()

    def keep(self, rows: pl.DataFrame) -> None:
        """For the table to return, and for a Parquet file."""
        if returns_tables.get():
            self._parts.append(rows)
        if self.is_parquet:
            self._pieces.append(self.scratch / f"rows{len(self._pieces)}.arrow")
            self.typed(rows).write_ipc(self._pieces[-1], compression="lz4")

    def finish(self) -> None:
        """Write what is left, so that nothing but the renaming can still fail."""
        while self._handles:
            self._handles.popitem()[1].close()
        if self.path and self._pieces:
            pl.scan_ipc(self._pieces, glob=False).sink_parquet(self.path)
            self._pieces.clear()

    def _append(self, rows: pl.DataFrame, path: Path, *, header: bool = True) -> None:
        if is_first := path not in self._handles:
            self._handles[path] = self._stack.enter_context(xopen(path, "wb", threads=0))
        self._handles[path].write(tsv_bytes(rows, header=header and is_first))


@contextmanager
def open_result(output: StrPath | None, *, force: bool) -> Iterator[Output]:
    """Its files appear if the block succeeds."""
    with ExitStack() as stack:
        yield (result := Output(stack, output, force=force))
        result.finish()


def _with_numeric_p(table: pl.DataFrame) -> pl.DataFrame:
    """A p-value is written from text, since a float ends near 1e-308."""
    return table.with_columns(pl.col("^p_value$").cast(pl.Float64))
