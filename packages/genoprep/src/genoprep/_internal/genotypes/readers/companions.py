"""The text files beside a binary genotype file: its people, and its tables with a row per variant."""

import hashlib
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate, pairwise, starmap
from pathlib import Path
from weakref import WeakValueDictionary

import numpy as np
import polars as pl

from ...base.errors import InputError
from ...base.people.joining import sex_codes
from ...base.people.tables import id_columns, read_people_table, refuse_empty_ids
from ...base.tables.formats import NO_NAMES, TableFormat
from ...base.tables.inputs import count_byte, open_input, read_blocks
from ...base.tables.splitting import split_rows
from ...base.tables.text import MISSING_TEXT
from .base import SAMPLE_SCHEMA

CHUNK_BYTES = 2**20
_samples_in_use: WeakValueDictionary[tuple[str, bytes], pl.DataFrame] = WeakValueDictionary()


def find_beside(path: Path, *endings: str) -> Path | None:
    """The first file that has the stem of `path` and one of `endings`."""
    names = (path.stem + spelled for ending in endings for spelled in (ending, ending.upper()))
    return next(filter(Path.is_file, map(path.with_name, names)), None)


def read_samples(path: Path) -> pl.DataFrame:
    """The people of a .fam, .psam or .sample file."""
    # Every chromosome of a biobank may come with the same half a million lines.
    with path.open("rb") as handle:
        key = path.suffix, hashlib.file_digest(handle, "sha256").digest()
    if (samples := _samples_in_use.get(key)) is None:
        samples = _samples_in_use[key] = _parse_samples(path)
    return samples


def _parse_samples(path: Path) -> pl.DataFrame:
    table = read_people_table(path, verbatim=True)
    if not table.n_rows:
        raise InputError(path, "lists nobody.")
    if table.header == ["FID"]:
        raise InputError(path, "has one cell on each line. Expected FID, IID, PAT, MAT, SEX and PHENO.")
    fid, iid = id_columns(table)
    if fid is not None and table.find("ID_2") == iid and table.text(iid).is_in(["0", "NA"]).all():
        iid = fid
    refuse_empty_ids(table, iid)
    sex = table.find("SEX", "gender") if table.header else (4 if table.width > 4 else None)
    nothing = [None] * table.n_rows
    columns = {
        "FID": nothing if fid is None else table.text(fid),
        "IID": table.text(iid),
        "sex": nothing if sex is None else sex_codes(table.text(sex).to_list()),
    }
    samples = pl.DataFrame(columns, schema=SAMPLE_SCHEMA)
    # PLINK 2 tells several samples of one person apart by SID.
    if (sid := table.find("SID")) is not None and samples.select("FID", "IID").is_duplicated().any():
        return samples.with_columns(IID=samples["IID"] + "_" + table.text(sid))
    return samples


def quality(text: pl.Expr) -> pl.Expr:
    """An imputation quality as a number: null if it is left out, NaN if it is anything else."""
    number = text.cast(pl.Float64, strict=False)
    absent = text.str.to_lowercase().is_in([word for word in MISSING_TEXT if "nan" not in word])
    return pl.when(~absent).then(number.fill_null(float("nan")))


@dataclass(frozen=True)
class Columns:
    """A table too long to hold, whose cells are parted by any run of tabs and spaces."""

    path: Path
    comments: list[str]  # the lines that start with # above the first row
    first_row: list[str]
    first_line: int  # the 1-based line of `first_row`

    @classmethod
    def open(cls, path: Path) -> "Columns":
        comments = []
        with open_input(path) as handle:
            for number, line in enumerate(handle, 1):
                line = line if line.startswith("##") else line.replace('"', "")
                if line.lstrip().startswith("#"):
                    comments.append(line.strip())
                elif line.strip():
                    return cls(path, comments, line.split(), number)
        raise InputError(path, "lists no variants.")

    def chunks(self, columns: Mapping[str, int]) -> Iterator[pl.DataFrame]:
        """The rows from `first_row` on: `line`, and as text each of `columns`, given by its index."""
        line = self.first_line
        for text in self.pieces():
            rows, n_lines = self.rows(text, line, columns)
            line += n_lines
            if len(rows):
                yield rows

    def pieces(self) -> Iterator[bytes]:
        """The text from `first_row` on, in pieces of whole lines with tabs between their cells."""
        line = 1
        for text in map(_tabbed, read_blocks(self.path, CHUNK_BYTES)):
            if line < self.first_line:
                *passed, text = text.split(b"\n", self.first_line - line)
                line += len(passed)
            if text:
                yield text

    def cutters(self, sizes: Sequence[int]) -> Iterator[Callable[[slice], bytes]]:
        """For each of `pieces`, whose `sizes` are known, a function that gives a slice of it.

        A file that holds the pieces byte for byte is read only at those slices.
        """
        with self.path.open("rb") as handle:

            def cut(span: range, part: slice) -> bytes:
                handle.seek(span[part].start)
                if len(text := handle.read(len(span[part]))) < len(span[part]):
                    raise InputError(self.path, "has shrunk since it was opened. Copy or make it again.")
                return _tabbed(text.replace(b"\r", b"\n"))

            # Only a last newline is ever added. So if any byte was dropped, the first piece is out of place.
            start = handle.seek(-1, os.SEEK_END) + 1 - sum(sizes)
            whole = start >= 0 and handle.read() == b"\n"
            spans = list(starmap(range, pairwise(accumulate(sizes, initial=start))))
            if whole and len(spans) > 1 and cut(spans[0], slice(None)) == next(self.pieces()):
                yield from (partial(cut, span) for span in spans)
                return
        yield from (text.__getitem__ for text in self.pieces())

    def rows(self, text: bytes, line: int, columns: Mapping[str, int]) -> tuple[pl.DataFrame, int]:
        """The rows of a piece that starts at `line`, as `chunks` gives them, and its number of lines."""
        form = TableFormat(self.path, NO_NAMES, None, len(self.first_row))
        text = text if text.isascii() else text.decode(errors="replace").encode()
        n_lines, wanted = count_byte(text, b"\n"), sorted(set(columns.values()))
        cells, lines = split_rows(form, text, line + np.arange(n_lines), wanted)
        named = {name: cells.to_series(wanted.index(index)) for name, index in columns.items()}
        return pl.DataFrame({"line": lines, **named}), n_lines

    def positions(self, rows: pl.DataFrame) -> pl.Series:
        """The column `pos` as whole numbers. R writes some as `1e+05`."""
        positions = rows["pos"].cast(pl.Int64, strict=False)
        if positions.has_nulls():
            numbers = rows["pos"].cast(pl.Float64, strict=False)
            positions = numbers.cast(pl.Int64, strict=False)
            bad = rows.filter((positions != numbers).fill_null(True))
            if len(bad):
                line, text = bad.select("line", "pos").row(0)
                problem = f"the position {text!r} is not a whole number. Mend the line."
                raise InputError(self.path, problem, place=f"line {line}")
        return positions


def _tabbed(text: bytes) -> bytes:
    return text.replace(b"\r", b"").replace(b" ", b"\t").replace(b'"', b"")  # R quotes IDs and alleles
