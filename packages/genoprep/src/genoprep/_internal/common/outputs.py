"""Outputs that appear whole or not at all, and the manifest that describes an output folder."""

import glob
import json
import logging
import os
import re
import secrets
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from .errors import InputError, UserError

log = logging.getLogger(__name__)

StrPath = str | os.PathLike[str]

MANIFEST = "manifest.json"
FORMAT_VERSIONS = {
    "store": 1,
    "patches": 1,
    "run": 1,
    "study": 1,
    "simulation": 1,
    "comparison": 1,
    "figures": 1,
}
_MADE_BY = {
    "store": "a genotype store (from `genoprep convert`)",
    "patches": "a patch set (from `genoprep patchify`)",
    "run": "a run (from `vader-core train`)",
    "study": "a study folder (from `genoprep prepare`), which holds patch sets",
    "simulation": "a simulation (from `genoprep simulate`)",
    "comparison": "a comparison (from `vader-core compare`)",
    "figures": "a report's figures (from `vader-core report`)",
}


def beside(main: Path, name: str, suffix: str = "tsv") -> Path:
    """`clusters.patches.tsv` for `clusters.tsv` and `patches`."""
    stem = re.sub(r"(\.tsv|\.parquet)?(\.gz|\.zst)?$", "", main.name, flags=re.IGNORECASE)
    return main.with_name(f"{stem}.{name}.{suffix}")


def check_target(target: Path, *, force: bool) -> None:
    """Stop before any work if `target` may not be written."""
    for left in target.absolute().parent.glob(f".{glob.escape(target.name)}.*.tmp"):
        log.warning("%s belongs to a command that is running or was killed. If killed, delete it.", left)
    if not target.exists():
        return
    if Path.cwd().is_relative_to(target.resolve()):
        raise UserError(f"{target} is or holds the current folder. Name a new folder to write.")
    if target.is_dir() and not any(target.iterdir()):
        return
    if not force:
        raise UserError(f"{target} exists. Choose another name, or pass --force to replace it.")
    if target.is_dir() and not (target / MANIFEST).is_file():
        raise UserError(
            f"{target} holds files of your own, which --force never deletes. Choose another name."
        )
    if not (target.is_dir() or target.is_file()):
        raise UserError(f"{target} is not a regular file. Name a file to write.")


def publish(built: Path, target: Path) -> None:
    """Flush the file or folder `built` to disk and rename it to `target`, replacing what is there."""
    for file in [built] if built.is_file() else filter(Path.is_file, built.rglob("*")):
        with file.open("rb+") as handle:
            os.fsync(handle.fileno())
    if target.is_dir() or (built.is_dir() and target.exists()):
        with scratch_folder(target) as bin_:
            old = target.rename(bin_ / "replaced")
            try:
                built.rename(target)
            except BaseException:
                old.rename(target)
                raise
    else:
        built.replace(target)


@contextmanager
def scratch_folder(near: Path) -> Iterator[Path]:
    """A hidden folder on the same disk as `near`, removed afterwards."""
    near = near.absolute()
    folder = near.with_name(f".{near.name}.{secrets.token_hex(4)}.tmp")
    folder.mkdir(parents=True)
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def staged_file(target: StrPath, *, force: bool) -> Iterator[Path]:
    """A path to write to, which becomes `target` if the block succeeds.

    Files written beside that path, such as a table of outcomes, land beside `target` first.
    """
    target = Path(target)
    if target.is_dir():
        raise UserError(f"{target} is a folder. Name a file to write.")
    check_target(target, force=force)
    with scratch_folder(target) as scratch:
        built = scratch / target.name
        yield built
        companions = [file for file in scratch.iterdir() if file != built and file.is_file()]
        for file in companions:
            check_target(target.with_name(file.name), force=force)
        for file in [*companions, built]:
            publish(file, target.with_name(file.name))


@contextmanager
def staged_folder(target: StrPath, *, force: bool) -> Iterator[Path]:
    """An empty folder to fill, which becomes `target` if the block succeeds."""
    target = Path(target)
    check_target(target, force=force)
    with scratch_folder(target) as scratch:
        built = scratch / "output"
        built.mkdir()
        yield built
        publish(built, target)


def write_manifest(
    folder: Path, kind: str, *, parameters: Mapping[str, Any], inputs: Mapping[str, Any], **facts: Any
) -> None:
    """Record what `folder` is and how it was made."""
    from importlib.metadata import version

    program = __name__.partition(".")[0].replace("_", "-")
    manifest = {
        "format": kind,
        "format_version": FORMAT_VERSIONS[kind],
        "program": program,
        "program_version": version(program),
        **facts,
        "parameters": dict(parameters),
        "inputs": dict(inputs),
    }
    (folder / MANIFEST).write_text(json.dumps(manifest, indent=1, default=str) + "\n", encoding="utf-8")


def read_manifest(folder: Path, *kinds: str) -> dict[str, Any]:
    """The manifest of `folder`, which must be of one of `kinds` and of a version this program reads."""
    wanted = " or ".join(_MADE_BY[kind] for kind in kinds)
    if not (folder / MANIFEST).is_file():
        problem = f"has no {MANIFEST}" if folder.exists() else "does not exist"
        raise InputError(folder, f"{problem}. Expected {wanted}.")
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
        kind = str(manifest["format"])
        found = int(manifest["format_version"])
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(folder / MANIFEST, f"is damaged ({error!r}). Make the folder again.") from error
    if kind not in kinds:
        raise InputError(folder, f"is {_MADE_BY.get(kind, repr(kind))}. Expected {wanted}.")
    if found > FORMAT_VERSIONS[kind]:
        raise InputError(
            folder,
            f"has format version {found}, newer than version {FORMAT_VERSIONS[kind]} that this program "
            "reads. Upgrade the program.",
        )
    return manifest
