"""A result per person: computed in batches by all processes, and streamed to a table by the first."""

import io
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import numpy as np
import polars as pl
from xopen import xopen

from .common.errors import InputError
from .common.outputs import StrPath, scratch_folder, staged_file
from .common.progress import progress
from .common.tables import write_tsv
from .patchset import PatchSet
from .training.world import World


def compute(
    function: Callable[[np.ndarray], np.ndarray], patch_set: PatchSet, world: World, *, batch_size: int
) -> Iterator[np.ndarray]:
    """`function` of the dosages of successive people, each once. Every process must read to the end."""
    world.agree([patch_set.ids, patch_set.dosages.shape, batch_size])
    rows = np.arange(len(patch_set.ids))
    with progress("Scoring", total=len(rows), unit="people", show=world.leads) as bar:
        for batch in world.map(lambda mine: function(patch_set.dosages[mine]), rows, batch_size=batch_size):
            bar.update(len(batch))
            yield batch


def write_table(parts: Iterable[pl.DataFrame], output: StrPath, *, force: bool) -> None:
    """Write `parts` as one table: Parquet if `output` is so named, else TSV, compressed if so named."""
    with staged_file(output, force=force) as path:
        try:
            (_write_parquet if path.suffix.lower() == ".parquet" else _write_text)(parts, path)
        except (OSError, pl.exceptions.PolarsError) as error:
            raise InputError(
                output, f"could not be written ({error}). Check the space on its disk."
            ) from error


def _write_text(parts: Iterable[pl.DataFrame], path: Path) -> None:
    with xopen(path, "wb", threads=0) as handle:
        for number, part in enumerate(parts):
            write_tsv(part, text := io.BytesIO(), header=number == 0)
            handle.write(text.getvalue())


def _write_parquet(parts: Iterable[pl.DataFrame], path: Path) -> None:
    with scratch_folder(path) as scratch:
        files, rows = [], 1
        for number, part in enumerate(parts):
            files.append(scratch / f"{number}.arrow")
            part.write_ipc(files[-1])
            rows = max(rows, len(part))
        pl.scan_ipc(files, glob=False).sink_parquet(path, row_group_size=rows)
