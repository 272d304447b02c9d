"""Telling an output by its content, so that it is still known after being copied or moved."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from glob import escape
from pathlib import Path
from typing import Any

from ..errors import UserError
from ..records import record
from .manifest import MADE_BY, MANIFEST, read_manifest, stem

_HEAD_BYTES = 2**16
_COMPRESSIONS: dict[bytes, Any] = {
    b"\x1f\x8b": "gz",
    b"\x28\xb5\x2f\xfd": "zst",
    b"BZh": "bz2",
    b"\xfd7zXZ": "xz",
}
_LITTER = {".DS_Store", ".snakemake_timestamp"}  # other programs drop these, and they hold nobody's work

Manifest = Mapping[str, Any]
Members = Mapping[str, "Folder | None"]  # patterns of paths inside a folder; None stands for a file


@record()
class Content:
    """What a file holds. It `tells` who wrote the file, unless a user's own could look the same."""

    is_in: Callable[[Path], bool]
    tells: Callable[[Path], bool]

    def __call__(self, path: Path) -> bool:
        return path.is_file() and self.is_in(path)


def table(header: str, rows: str = ".*", *, common: str | None = None) -> Content:
    """A table whose lines, with spaces for tabs, match the patterns. `...` stands for any further columns.

    A header that also matches `common` might be anyone's.
    """
    header = header.replace(" ...", "( .*)?")

    def is_in(path: Path) -> bool:
        first, *others = _first_lines(path) or [""]
        return bool(re.fullmatch(header, first)) and all(re.fullmatch(rows, line) for line in others)

    return Content(is_in, lambda path: common is None or not re.fullmatch(common, _first_lines(path)[0]))


def marked(pattern: bytes, *, telling: bool = True) -> Content:
    """A file whose first and last bytes, together, match `pattern`."""

    def is_in(path: Path) -> bool:
        with path.open("rb") as file:
            head = file.read(_HEAD_BYTES)
            file.seek(max(file.tell(), path.stat().st_size - _HEAD_BYTES))
            return bool(re.match(pattern, head + file.read(), re.DOTALL))

    return Content(is_in, lambda _: telling)


@record()
class Folder:
    """A kind of output folder: the `format` of its manifest, and what belongs inside it by that manifest."""

    format: str | None
    members: Callable[[Manifest], Members]

    @property
    def title(self) -> str:
        return MADE_BY[self.format] if self.format else "unfinished work"

    def __call__(self, path: Path) -> bool:
        return self._members(path) is not None

    def has_file(self, folder: Path, name: str) -> bool:
        members = self._members(folder) or {}
        return any(kind is None and re.fullmatch(pattern, name) for pattern, kind in members.items())

    def foreign_files(self, folder: Path) -> Iterator[Path]:
        """What lies in `folder`, at any depth, and is no part of it."""
        if (members := self._members(folder)) is None:
            yield folder
            return
        waiting = sorted(folder.iterdir())
        for path in waiting:
            name = path.relative_to(folder).as_posix()
            kinds = [kind for pattern, kind in members.items() if re.fullmatch(pattern, name)]
            if path.is_symlink():
                yield path
            elif not path.is_dir():
                if None not in kinds and path.name not in _LITTER:
                    yield path
            elif inner := next(filter(None, kinds), None):
                yield from inner.foreign_files(path)
            elif any(_leads_to(pattern, name) for pattern in members):
                waiting += sorted(path.iterdir())
            else:
                yield path

    def _members(self, folder: Path) -> Members | None:
        """None if `folder` is not of this kind."""
        try:
            manifest = read_manifest(folder, self.format) if self.format else {}
            return {re.escape(MANIFEST): None, **self.members(manifest)}
        except (UserError, OSError, LookupError, TypeError, AttributeError):  # no manifest of this shape
            return None


@record()
class Side:
    """Files beside the main one: the pattern of their names after the stem, and for which arguments."""

    name: str
    content: Content | Folder
    written: Callable[[Mapping[str, Any]], object] = lambda arguments: True
    after_name: bool = False  # the pattern follows the main file's whole name instead


@record()
class File:
    """A kind of output file, with its side files."""

    command: str
    content: Content
    sides: Sequence[Side] = ()

    @property
    def title(self) -> str:
        return f"an output of `{self.command}`"

    def __call__(self, main: Path) -> bool:
        return main in self.own(main)

    def sides_of(self, main: Path) -> dict[Path, Side]:
        """Whatever has the name of a side file."""
        return {
            path: side
            for path in sorted(main.parent.glob(f"{escape(stem(main))}.*"))
            for side in self.sides
            if re.fullmatch(
                rf"{re.escape(main.name if side.after_name else stem(main))}\.({side.name})", path.name
            )
        }

    def own(self, main: Path) -> list[Path]:
        """Those of `main` and its side files that this command wrote. One of them must tell so."""
        expected = {main: self.content} | {path: side.content for path, side in self.sides_of(main).items()}
        found = {path: content for path, content in expected.items() if content(path)}
        return list(found) if any(isinstance(c, Folder) or c.tells(p) for p, c in found.items()) else []


Kind = File | Folder


def _leads_to(pattern: str, name: str) -> bool:
    """Whether paths that match `pattern` lie below the folder `name`."""
    parts, depth = pattern.split("/"), name.count("/") + 1
    return depth < len(parts) and bool(re.fullmatch("/".join(parts[:depth]), name))


def _first_lines(path: Path) -> list[str]:
    """Of a table, with one space between cells and none inside them. A very long line is cut at a cell."""
    import polars as pl

    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
        compression = next((name for magic, name in _COMPRESSIONS.items() if head.startswith(magic)), None)
        try:
            if head.startswith(b"PAR1"):
                file.seek(0)
                head = "\t".join(pl.read_parquet_schema(file)).encode() + b"\n"
            elif compression:
                from xopen import xopen

                with xopen(path, "rb", format=compression, threads=0) as inflated:
                    head = inflated.read(_HEAD_BYTES)
        except Exception:  # each library has errors of its own for a damaged file
            return []
    *whole, rest = head.decode(errors="replace").replace(" ", "_").replace("\t", " ").split("\n")
    return whole or [rest.rpartition(" ")[0]]
