"""The names of outputs, and the manifest that describes an output folder."""

import json
import re
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..sources import is_frame

MANIFEST = "manifest.json"
FORMAT_VERSIONS = {
    "store": 1,
    "patches": 1,
    "run": 2,
    "study": 1,
    "simulation": 1,
    "comparison": 1,
    "figures": 1,
    "gwas": 1,
}
MADE_BY = {
    "store": "a genotype store (from `genoprep convert`)",
    "patches": "a patch set (from `genoprep patchify`)",
    "run": "a run (from `vader-core train`)",
    "study": "a study folder (from `genoprep prepare`), which holds patch sets",
    "simulation": "a simulation (from `genoprep simulate`)",
    "comparison": "a comparison (from `vader-core compare`)",
    "figures": "a report's figures (from `vader-core report`)",
    "gwas": "a GWAS of several traits (from `genoprep gwas`), which holds a table for each",
}


def stem(main: Path) -> str:
    """What the names of an output's files begin with."""
    return re.sub(r"(\.html?|(\.tsv|\.parquet)?(\.gz|\.zst)?)$", "", main.name, flags=re.IGNORECASE)


def beside(main: Path, name: str, suffix: str = "tsv") -> Path:
    """`clusters.patches.tsv` for `clusters.tsv` and `patches`."""
    return main.with_name(f"{stem(main)}.{name}.{suffix}")


def new_manifest(
    kind: str, *, parameters: Mapping[str, Any], inputs: Mapping[str, Any], **facts: Any
) -> dict[str, Any]:
    """What an output is and how it was made, just as it will read back."""
    package = __name__.partition(".")[0]
    manifest = {
        "format": kind,
        "format_version": FORMAT_VERSIONS[kind],
        "program": package.replace("_", "-"),
        "program_version": sys.modules[package].__version__,
        **facts,
        "parameters": dict(parameters),
        "inputs": dict(inputs),
    }
    return json.loads(json.dumps(manifest, default=_named))


def _named(value: object) -> str:
    """A path, a noun's folder, or the name of what is only in memory: never its content."""
    return "a frame" if is_frame(value) else str(getattr(value, "folder", None) or value)


def save_manifest(folder: Path, manifest: Mapping[str, Any]) -> None:
    (folder / MANIFEST).write_text(json.dumps(manifest, indent=1) + "\n", encoding="utf-8")


def write_manifest(folder: Path, kind: str, **contents: Any) -> None:
    save_manifest(folder, new_manifest(kind, **contents))


def read_manifest(folder: Path, *kinds: str) -> dict[str, Any]:
    """The manifest of `folder`, which must be of one of `kinds` and of a version this program reads."""
    wanted = " or ".join(MADE_BY[kind] for kind in kinds)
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
        raise InputError(folder, f"is {MADE_BY.get(kind, repr(kind))}. Expected {wanted}.")
    if found > FORMAT_VERSIONS[kind]:
        raise InputError(
            folder,
            f"has format version {found}, newer than version {FORMAT_VERSIONS[kind]} that this program "
            "reads. Upgrade the program.",
        )
    return manifest
