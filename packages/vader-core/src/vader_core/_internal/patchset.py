"""A patch set, as `genoprep patchify` writes it. docs/formats.md describes the folder."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from .common.errors import InputError
from .common.outputs import StrPath, read_manifest
from .common.people import unique_ids
from .common.tables import read_tsv

_EFFECTS = dict.fromkeys(["af", "beta", "standard_error", "neg_log_10_p_value", "n"], pl.Float64)


@dataclass(frozen=True)
class PatchSet:
    folder: Path
    manifest: dict[str, Any]
    ids: list[str]
    variants: pl.DataFrame  # variant, patch, and those of `_EFFECTS` that the folder has
    dosages: np.ndarray  # uint8, people × variants, memory-mapped


def open_patch_set(folder: StrPath) -> PatchSet:
    folder = Path(folder)
    manifest = read_manifest(folder, "patches")
    ids = read_tsv(folder / "samples.tsv", {"IID": pl.String})["IID"].fill_null("").to_list()
    variants = read_tsv(folder / "variants.tsv", {"variant": pl.String, "patch": pl.String}, _EFFECTS)
    path = folder / "dosages.npy"
    try:
        dosages = np.asarray(np.lib.format.open_memmap(path, mode="r"))
    except (ValueError, OverflowError) as error:
        raise InputError(path, f"is cut off or damaged ({error}). Copy or make it again.") from error
    if dosages.dtype != np.uint8 or dosages.shape != (len(ids), len(variants)):
        raise InputError(
            path,
            f"holds {dosages.dtype} values of shape {dosages.shape}, but the tables beside it call for uint8 "
            f"of shape {len(ids), len(variants)}. Make the patch set again.",
        )
    if not dosages.size:
        raise InputError(folder, f"has no {'variants' if ids else 'people'}. Make the patch set again.")
    if variants["patch"].has_nulls() or len(patch_table(variants)) != variants["patch"].n_unique():
        raise InputError(folder / "variants.tsv", "is not in genome order. Make the patch set again.")
    return PatchSet(folder, manifest, unique_ids(folder / "samples.tsv", ids), variants, dosages)


def patch_table(variants: pl.DataFrame) -> pl.DataFrame:
    """`patch` and `n_variants` for each run of variants with one patch."""
    return variants["patch"].rle().struct.unnest().select(patch="value", n_variants="len")
