"""The finished steps of a fit, from which it resumes, and the digests that tell it from another fit."""

import json
import zlib
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from torch import Tensor

from ..base.errors import InputError
from ..base.sources import Frame, TableSource
from ..base.tables.frames import as_file
from ..data.dataset import Dataset
from ..data.dosages import map_blocks
from ..data.split import Split
from ..network.storage import read_tensors, write_tensors

STEPS = tuple(f"{name}.safetensors" for name in ("checkpoint", "posterior", "regression", "search"))
EPOCHS, POSTERIOR, REGRESSION, SEARCH = STEPS


@dataclass(frozen=True)
class Checkpoints:
    """A file for each of `STEPS`, with the settings and data that it depends on. No `folder` keeps none."""

    folder: Path | None = None
    identity: dict[str, Any] = field(default_factory=dict)
    writes: bool = True  # only one process does

    def save(
        self,
        step: str,
        tensors: Mapping[str, Tensor],
        history: object = None,
        *,
        whatever: Collection[str] = (),
    ) -> None:
        """`history` is any JSON. The step holds `whatever` some of the settings are."""
        if self.folder and self.writes:
            identity = {name: value for name, value in self.identity.items() if name not in whatever}
            notes = {"identity": json.dumps(identity), "history": json.dumps(history)}
            write_tensors(self.folder / step, tensors, notes)

    def load(self, step: str) -> tuple[dict[str, Tensor], Any] | None:
        """The tensors and the history, if the step was saved."""
        if not (self.folder and (self.folder / step).exists()):
            return None
        tensors, notes = read_tensors(self.folder / step)
        # A copy lets go of the file, which will be replaced.
        return {name: each.clone() for name, each in tensors.items()}, json.loads(
            notes.get("history", "null")
        )

    def forget(self, step: str) -> None:
        if self.folder and self.writes:
            (self.folder / step).unlink(missing_ok=True)

    def check(self) -> None:
        """Stop unless every saved step belongs to this fit."""
        for path in saved_steps(self.folder) if self.folder else []:
            saved = {"method": "vader"} | json.loads(read_tensors(path)[1].get("identity", "{}"))
            check_identity(path, saved, {name: self.identity.get(name) for name in saved})


def saved_steps(folder: Path) -> list[Path]:
    return [folder / step for step in STEPS if (folder / step).exists()]


def check_identity(path: Path, saved: Mapping[str, Any], given: Mapping[str, Any]) -> None:
    """Stop unless the fit saved at `path` is the one asked for."""
    changed = [name for name, value in given.items() if saved.get(name) != value]
    if changed := ["method"] if "method" in changed else changed:
        changes = "; ".join(f"{name} was {saved.get(name)!r} and is now {given[name]!r}" for name in changed)
        raise InputError(
            path,
            f"belongs to another training: {changes}. Resume with the same settings and data, or start again "
            "with --force in place of --resume.",
        )


def checksums(data: Dataset, splits: Sequence[Split], sumstats: TableSource | None = None) -> dict[str, str]:
    """Short digests of what a fit reads. A store's dosages are too many for that."""
    parts = [part for split in splits for part in (split.train, split.validation)]
    people = [np.unique(np.concatenate([part.rows for part in parts[side::2]])) for side in (0, 1)]
    tables = [data.folder / "variants.tsv" if data.folder else Frame(data.variants, "variants"), sumstats]
    contents: dict[str, Iterable[bytes | memoryview]] = {
        "variants": (as_file(t).read() if isinstance(t, Frame) else t.read_bytes() for t in tables if t),
        "people_and_labels": (
            repr([[data.ids[row] for row in x.rows], x.trait]).encode() + x.labels.tobytes() for x in parts
        ),
        "covariates": (x.covariates.tobytes() for x in parts),
        "dosages": (
            b.data
            for rows in people
            if not data.is_store
            for b in map_blocks(np.ascontiguousarray, data.dosages, rows)
        ),
    }
    sums = dict.fromkeys(contents, 0)
    for name, chunks in contents.items():
        for chunk in chunks:
            sums[name] = zlib.crc32(chunk, sums[name])
    return {f"{name}_checksum": f"{value:08x}" for name, value in sums.items()}
