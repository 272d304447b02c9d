"""What a run, a patch set or a table of DARTH scores was made from, and whether the two still match."""

from collections.abc import Iterable, Sequence
from itertools import chain
from pathlib import Path

import numpy as np

from ..base.errors import InputError, UserError, examples
from ..base.outputs.manifest import read_manifest
from ..data.dataset import Dataset, as_dataset
from ..models.model import Model, ModelLike, of_trait, open_run, track_record
from ..models.track_record import TrackRecord
from .darth_table import DarthTable


def origin(source: Model | Dataset, name: str) -> Path | None:
    """The input `name` in the manifest of a run or a patch set, if it is still in its place."""
    recorded = source.manifest.get("inputs", {}).get(name)
    if not isinstance(recorded, str):
        return None
    # It is relative to wherever the command ran, which is most often a parent of its output.
    bases = [*(source.folder.resolve().parents if source.folder else []), Path()]
    return next((path for base in bases if (path := base / recorded).exists()), None)


def training_set(source: Model | Dataset) -> Dataset | None:
    """The patch set that a run was fitted on, or that one was made `--like`, if its variants still match."""
    try:
        folder = origin(source, "patches" if isinstance(source, Model) else "like")
        if folder and read_manifest(folder, "run", "patches")["format"] == "run":
            folder = origin(open_run(folder), "patches")
        found = as_dataset(folder) if folder else None
    except (UserError, OSError):
        return None
    same = found and found.variants["variant", "patch"].equals(source.variants["variant", "patch"])
    return found if same else None


def with_effects(datasets: Sequence[Dataset]) -> Dataset:
    """Of like patch sets, and those that they were made from, one with effects if there is one."""
    every = chain(datasets, filter(None, map(training_set, datasets)))
    return next(filter(holds_effects, every), datasets[0])


def holds_effects(source: Model | Dataset) -> bool:
    return "beta" in source.variants and source.variants["beta"].count() > 0


def check_patches(table: object, patches: Iterable[str], source: Model | Dataset) -> None:
    """Stop unless `table` has just the `patches` of `source`."""
    if odd := sorted(set(patches) ^ set(source.variants["patch"])):
        raise InputError(
            table,
            f"does not belong with {source.name}: only one of the two has {examples(odd)}. Name the patch "
            "set and the run that it was made from.",
        )


def record_behind(darth: DarthTable, run: ModelLike | None, trait: str | None) -> TrackRecord:
    """That of `run`, which must have the table's patches, or else the one that came with the table."""
    if run is None:
        return darth.record
    check_patches(darth.path, darth.patches, model := open_run(run))
    model = of_trait(model, darth.trait or (trait if model.traits else None))
    return track_record(model, darth.ids, protective=darth.record.protective)


def genotype_rows(data: Dataset, darth: DarthTable) -> np.ndarray:
    """Where each person of `darth` is in `data`, which must have all its people and patches."""
    row_of, patches = {name: row for row, name in enumerate(data.ids)}, set(data.variants["patch"])
    for what, wanted, held in ("people", darth.ids, row_of), ("patches", darth.patches, patches):
        if lacking := [name for name in wanted if name not in held]:
            raise InputError(
                data.name,
                f"lacks {len(lacking):,} of the {what} of {darth.path} ({examples(lacking)}). "
                "Name the patch set that the scores were made from.",
            )
    return np.array([row_of[name] for name in darth.ids])
