"""A store, as `genoprep convert` writes it, behind the interface of a patch set.

A store holds a row per variant and may be far larger than memory, so work on one goes through
`variant_blocks`, which reads either kind of folder.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, cast

import numpy as np
import polars as pl

from .common.errors import InputError
from .common.outputs import StrPath, read_manifest
from .common.people import unique_ids
from .common.tables import read_tsv
from .data import MISSING, SCALE, Standardisation, blocks
from .patchset import PatchSet, open_patch_set

WINDOW_BP = 250_000  # a store has no patches, but a run must
_BLOCK_BYTES = 1 << 21


@dataclass(frozen=True)
class StoredDosages:
    """Chosen variants of a store, indexed by person as a patch set's dosages are."""

    array: np.ndarray  # variants × people, memory-mapped
    records: np.ndarray  # each variant's row of `array`, or -1 if the store lacks it

    @property
    def shape(self) -> tuple[int, int]:
        return self.array.shape[1], len(self.records)

    def __getitem__(self, people: Any) -> np.ndarray:
        people = np.arange(self.shape[0])[people]
        block = self.array[self.records[None, :], people[:, None]]
        block[:, self.records < 0] = MISSING
        return block

    def variants(self, columns: np.ndarray, people: np.ndarray) -> np.ndarray:
        records = self.records[columns]
        block = self.array[records].take(people, axis=1)
        block[records < 0] = MISSING
        return block


def open_genotypes(folder: StrPath) -> PatchSet:
    """A patch set, or a store with its variants in genome order and in patches of 250 kb."""
    folder = Path(folder)
    manifest = read_manifest(folder, "patches", "store")
    if manifest["format"] == "patches":
        return open_patch_set(folder)
    ids = read_tsv(folder / "samples.tsv", {"IID": pl.String})["IID"].fill_null("").to_list()
    records = read_tsv(folder / "variants.tsv", {"variant": pl.String, "chrom": pl.String, "pos": pl.Int64})
    path = folder / "dosages.npy"
    try:
        array = np.asarray(np.lib.format.open_memmap(path, mode="r"))
    except (ValueError, OverflowError) as error:
        raise InputError(path, f"is cut off or damaged ({error}). Copy or make it again.") from error
    if array.dtype != np.uint8 or array.shape != (len(records), len(ids)):
        raise InputError(
            path,
            f"holds {array.dtype} values of shape {array.shape}, but the tables beside it call for uint8 "
            f"of shape {len(records), len(ids)}. Make the store again.",
        )
    if not array.size:
        raise InputError(folder, f"has no {'variants' if ids else 'people'}. Make the store again.")
    if records["pos"].has_nulls():
        raise InputError(folder / "variants.tsv", "has a variant without a position. Make the store again.")
    variants = _in_patches(records.with_row_index("record").unique("variant", keep="first"))
    return PatchSet(
        folder,
        manifest | {"window_bp": WINDOW_BP},
        unique_ids(folder / "samples.tsv", ids),
        variants.select("variant", "patch"),
        cast(np.ndarray, StoredDosages(array, variants["record"].cast(pl.Int64).to_numpy())),
    )


def _in_patches(variants: pl.DataFrame) -> pl.DataFrame:
    chrom = pl.col("chrom")
    lettered = chrom.replace_strict({"X": 1, "Y": 2, "MT": 3}, default=4, return_dtype=pl.Int64) + 2**40
    first = (pl.col("pos") - 1) // WINDOW_BP * WINDOW_BP + 1
    ordered = variants.sort(chrom.cast(pl.Int64, strict=False).fill_null(lettered), chrom, "pos", "variant")
    return ordered.with_columns(patch=pl.format("{}:{}-{}", chrom, first, first + WINDOW_BP - 1))


def is_store(data: PatchSet) -> bool:
    return isinstance(data.dosages, StoredDosages)


def arrange(store: PatchSet, variants: pl.DataFrame) -> PatchSet:
    """`store` with exactly these variants and patches. One that it lacks is missing in everyone."""
    dosages = cast(StoredDosages, store.dosages)
    held = store.variants.select("variant", record=dosages.records)
    wanted = variants.select("variant", "patch")
    records = wanted.join(held, on="variant", how="left", maintain_order="left")["record"].fill_null(-1)
    chosen = StoredDosages(dosages.array, records.to_numpy())
    return replace(store, variants=wanted, dosages=cast(np.ndarray, chosen))


def read_variants(data: PatchSet, columns: np.ndarray, people: np.ndarray) -> np.ndarray:
    """Stored dosages, variants × people."""
    if is_store(data):
        return cast(StoredDosages, data.dosages).variants(columns, people)
    return np.ascontiguousarray(data.dosages.take(columns, axis=1).T).take(people, axis=1)


def variant_blocks(
    data: PatchSet, columns: np.ndarray, people: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Successive parts of `columns`, each with its `read_variants`, a few megabytes at a time."""
    size = max(64, _BLOCK_BYTES // len(data.ids))
    for start in range(0, len(columns), size):
        part = columns[start : start + size]
        yield part, read_variants(data, part, people)


def fit_standardisation(data: PatchSet, columns: np.ndarray, people: np.ndarray) -> Standardisation:
    """The means and SDs of `columns` among `people`, and 0 for the other variants."""
    mean, sd = np.zeros((2, len(data.variants)))
    for part, block in variant_blocks(data, columns, people):
        called = block != MISSING
        block *= called
        count = np.maximum(called.sum(axis=1, dtype=np.uint32), 1)
        mean[part] = block.sum(axis=1, dtype=np.uint32) / count
        squares = np.square(block, dtype=np.uint16).sum(axis=1, dtype=np.uint64)
        sd[part] = np.sqrt(np.maximum(squares / count - mean[part] ** 2, 0))
    return Standardisation(mean / SCALE, sd / SCALE)


def weighted_sums(data: PatchSet, weights: np.ndarray, mean: np.ndarray, people: np.ndarray) -> np.ndarray:
    """The sum of weight × dosage for each of `people`. A missing dosage counts as the variant's `mean`."""
    sums = np.zeros(len(people))
    for part, block in variant_blocks(data, np.flatnonzero(weights), people):
        if (missing := block == MISSING).any():
            block *= ~missing
            sums += np.einsum("v,vp->p", weights[part] * mean[part], missing)
        sums += np.einsum("v,vp->p", weights[part] / SCALE, block)
    return sums


def count_calls(data: PatchSet, counted: np.ndarray) -> np.ndarray:
    """How many of the variants marked in `counted` each person has a dosage for."""
    everyone = np.arange(len(data.ids))
    if not is_store(data):
        return np.concatenate(
            [((b != MISSING) & counted).sum(axis=1) for b in blocks(data.dosages, everyone)]
        )
    calls = np.zeros(len(everyone), np.int64)
    for _, block in variant_blocks(data, np.flatnonzero(counted), everyone):
        calls += (block != MISSING).sum(axis=0, dtype=np.uint32)
    return calls
