"""Outputs that appear whole or not at all, and replace nothing but an earlier output of their kind."""

import logging
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from glob import escape, glob
from pathlib import Path
from typing import Any

from ..errors import UserError, examples
from ..records import record
from ..sources import StrPath
from . import kinds
from .manifest import MANIFEST, stem
from .recognition import File, Folder, Kind
from .scratch import delete, flush, publish, scratch_folder, sweep, sweep_inside, undecided

log = logging.getLogger(__name__)

_GENOTYPES = re.compile(
    r"(?i)\.(g?vcf|bcf|bgen|bed|bim|fam|pgen|pvar|psam|sample)(\.(b?gz|zst|tbi|csi|bgi))*$"
)
_CURE = "Choose another name."


@record()
class _Call:
    """The command that is running."""

    writes: Kind
    arguments: Mapping[str, Any]
    reads: list[Path]


_call: ContextVar[_Call] = ContextVar("call")


@contextmanager
def claim(writes: Kind, arguments: Mapping[str, Any], inputs: Iterable[Path]) -> Iterator[None]:
    """Check a command's output before its work, which then runs in the block.

    A command that resumes may have nothing to replace, and calls `check_output` if it has.
    """
    output = Path(arguments["output"])
    token = _call.set(_Call(writes, arguments, [path for name in inputs for path in _read_for(name)]))
    try:
        if sweep(output) and not os.path.lexists(output):
            for side in check_output(output, force=True):  # the kill came while the files were landing
                delete(side)
        for folder in undecided(output):
            log.warning("%s may belong to a command that still runs. If it does not, delete it.", folder)
        if not arguments.get("resume"):
            check_output(output, force=arguments["force"])
        if ".csv" in output.suffixes:
            log.warning("%s will be separated by tabs, whatever its name.", output)
        yield
    finally:
        _call.reset(token)


@contextmanager
def staged(output: StrPath, *, force: bool) -> Iterator[Path]:
    """A path to write to, or an empty folder to fill, which becomes `output` if the block succeeds.

    What is written beside that path, such as a table of outcomes, lands beside `output` first.
    """
    output = Path(output)
    with scratch_folder(output) as scratch:
        built = scratch / output.absolute().name
        if isinstance(_call.get().writes, Folder):
            built = scratch / "output"
            built.mkdir()
        yield built
        written = set(scratch.glob(f"{escape(stem(output))}.*")) - {built}
        # Tables first: a figure with none beside it might be the user's own.
        in_order = sorted(written, key=lambda path: (path.suffix != ".tsv", path))
        sides = {output.with_name(path.name): path for path in in_order}
        for path in [*written, built]:
            flush(path)
        earlier = check_output(output, force=force)  # anything may have come since the start
        for stale in set(earlier) - {output, *sides}:
            stale.unlink()
        if sides:
            output.unlink(missing_ok=True)  # it must never be seen with the side files of another
        for target, path in (sides | {output: built}).items():
            publish(path, target)


def check_output(output: Path, *, force: bool) -> list[Path]:
    """Stop unless the running command may write `output`. Returns the earlier output's files or folder."""
    call = _call.get()
    kind = call.writes
    home = next(folder for folder in [*output.absolute().parents, output] if folder.exists())
    if not (home.is_dir() and os.access(home, os.W_OK)):
        raise UserError(f"{output} cannot be written, as {home} is no folder that you may write in. {_CURE}")
    if isinstance(kind, Folder):
        earlier = [output] if check_folder(output, kind) else []
    else:
        earlier = _check_files(output, kind, call.arguments)
    if earlier and not force:
        keep = "Pass --resume to keep it, choose" if call.arguments.get("resume") is False else "Choose"
        raise UserError(f"{earlier[0]} exists. {keep} another name, or pass --force to replace it.")
    return earlier


def check_folder(folder: Path, kind: Folder) -> bool:
    """Stop unless all that `folder` holds is of `kind` and no input. Returns whether it holds anything."""
    sweep(folder)
    if not os.path.lexists(folder):
        return False
    _check_place(folder)
    if Path.cwd().is_relative_to(folder.resolve()):
        raise UserError(f"{folder} is or holds the current folder. Name a new folder to write.")
    if not folder.is_dir():
        raise UserError(f"{folder} is a file, where a folder is to go. {_CURE}")
    if not any(folder.iterdir()):
        return False
    if not kind(folder):
        raise _not_of(kind, folder)
    sweep_inside(folder)
    if foreign := [path.relative_to(folder) for path in kind.foreign_files(folder)]:
        raise UserError(
            f"{folder} holds other files ({examples(foreign)}), which --force never deletes. Move them, "
            "or choose another name."
        )
    return True


def _check_files(main: Path, kind: File, arguments: Mapping[str, Any]) -> list[Path]:
    sides, own = kind.sides_of(main), kind.own(main)
    written = [path for path, side in sides.items() if side.written(arguments)]
    _check_not_a_member(main)
    earlier = []
    for path in filter(os.path.lexists, [main, *written]):
        if path in sides and isinstance(folder := sides[path].content, Folder):
            earlier += [path] if check_folder(path, folder) else []
            continue
        _check_place(path)
        if not path.is_file():
            what = "a folder" if path.is_dir() else "not a regular file"
            raise UserError(f"{path} is {what}, where a file is to go. {_CURE}")
        if _GENOTYPES.search(path.name):
            raise UserError(f"{path} belongs to genotypes, which are never replaced. {_CURE}")
        if path not in own and path.stat().st_size:
            raise _not_of(kind, path, beside=None if path == main else main)
        earlier.append(path)
    if main in own:  # the new output would seem to include what it does not write
        return earlier + [path for path in own if path not in earlier and not _input_in(path)]
    if earlier:
        _check_namesakes(main, earlier)
    return earlier


def _check_place(path: Path) -> None:
    if read := _input_in(path):
        raise UserError(f"{read} is an input, and writing {path} would replace it. {_CURE}")
    if path.is_symlink():
        raise UserError(f"{path} is a link, which is never replaced. Name what it points to, or a new path.")


def _check_not_a_member(file: Path) -> None:
    file = file.parent.resolve() / file.name
    for folder in file.parents[:2]:
        for kind in kinds.FOLDERS:
            if kind.has_file(folder, file.relative_to(folder).as_posix()):
                raise UserError(f"{file.name} is a part of {folder}, which is {kind.title}. {_CURE}")


def _check_namesakes(main: Path, sides: list[Path]) -> None:
    """`x.tsv` and `x.tsv.gz` give their side files the same names."""
    for other in sorted(main.parent.glob(f"{escape(stem(main))}*")):
        if stem(other) == stem(main) and other.name != main.name:
            theirs = {path for each in kinds.FILES if each(other) for path in each.own(other)}
            if shared := sorted(theirs.intersection(sides)):
                raise UserError(
                    f"{shared[0]} belongs to {other}, and writing {main} would replace it. {_CURE}"
                )


def _not_of(kind: Kind, path: Path, beside: Path | None = None) -> UserError:
    known: list[Kind] = [*kinds.FOLDERS, *kinds.FILES]
    found = next((f"{other.title}, not" for other in known if other(path)), "not")
    role = f", where a side file of {beside} is to go," if beside else ""
    return UserError(
        f"{path} exists{role} and is {found} {kind.title}. Not even --force replaces it: choose another "
        "name, or move it."
    )


def _read_for(name: Path) -> Iterator[Path]:
    """What an argument may stand for: itself, the matches of a pattern, and what a folder gathers."""
    for path in [name, *map(Path, glob(str(name)))]:  # noqa: PTH207
        yield path
        if os.path.isdir(path) and os.access(path, os.R_OK):  # noqa: PTH112
            gathers = not (path / MANIFEST).exists()
            for inner in path.iterdir():
                if inner.is_symlink() or (gathers and os.path.exists(inner / MANIFEST)):  # noqa: PTH110
                    yield inner


def _input_in(target: Path) -> Path | None:
    """An input that is `target` or lies inside it, by whatever link."""
    if not target.exists():
        return None
    is_folder = target.is_dir()
    for path in _call.get().reads:
        places = [real := Path(os.path.realpath(path)), *real.parents] if is_folder else [path]
        if any(os.path.exists(place) and place.samefile(target) for place in places):  # noqa: PTH110
            return path
    return None
