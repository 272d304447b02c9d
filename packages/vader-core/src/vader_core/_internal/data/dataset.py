"""People × variants in patches. docs/formats.md describes the folders that hold one."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any, cast

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from ..base.arguments import Kilobases, checked
from ..base.burdens import Burdens, find_definition
from ..base.errors import InputError, UserError, examples
from ..base.loci import build_name, genome_order, patch_name, rsid
from ..base.outputs.manifest import MANIFEST, read_manifest
from ..base.people.joining import unique_ids
from ..base.sources import DataFrame, StrPath, TableLike
from ..base.stored import map_array, unpack
from ..base.tables.text import read_tsv
from .arrays import OPTIONAL, add_burdens, from_arrays
from .dosages import VariantMajor

WINDOW_KB = 250  # a store has no patches, but a model must
_RSID = rsid(pl.col("^id$"))  # if there is such a column


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """People × variants in patches: a patch set, a store, or arrays in memory.

    Make one with `open` or `from_arrays`.

    Attributes:
        ids: The people, in the order of the rows.
        variants: `variant` and `patch` for each column, in genome order; any effects from a GWAS; and
            any rsID, as `id`.
        dosages: A byte each: 127 × the ALT dosage, or 255 if that is missing. `read` gives floats.
        manifest: How the data were made, and their `build`.
        folder: Where they lie, or None for arrays.
    """

    ids: list[str]
    variants: pl.DataFrame
    dosages: np.ndarray
    manifest: dict[str, Any]
    folder: Path | None = None
    _definition: pl.DataFrame | None = None  # of burdens that came with arrays

    @classmethod
    def open(cls, folder: StrPath) -> "Dataset":
        """A patch set or a store from genoprep. The dosages stay on disk."""
        return _open(Path(checked("folder", StrPath, folder)), "patches", "store")

    @classmethod
    def from_arrays(
        cls,
        dosages: ArrayLike | DataFrame,
        *,
        variants: Sequence[str] | DataFrame | None = None,
        ids: Sequence[str] | None = None,
        window_kb: Kilobases = WINDOW_KB,
        build: str | None = None,
        burden: TableLike | None = None,
    ) -> "Dataset":
        """A copy of dosages in memory, with the variants put in genome order and in patches.

        Args:
            dosages: People × variants: ALT dosages from 0 to 2, NaN where missing. A frame brings the
                names of its variants, and its IDs as a column `IID` or as pandas' index.
            variants: `CHROM:POS:REF:ALT` for each column, or a table with a column `variant`. Its `beta`,
                if it has one, is a GWAS's effect of ALT.
            ids: An ID for each row.
            window_kb: The length of a patch.
            build: The genome build, which a model then holds its cohorts to.
            burden: A table from `genoprep.burden`, joined by ID. Each set becomes a column of its patch.
        """
        window_bp = max(1, round(1000 * checked("window_kb", Kilobases, window_kb)))
        ids, table, stored = from_arrays(dosages, variants, ids, window_bp)
        build, definition = build and build_name(str(build)), None
        if burden is not None:
            burdens = Burdens.read(checked("burden", TableLike, burden), ids, build)
            (table, stored), definition = add_burdens(table, stored, burdens, window_bp), burdens.definition
        return cls(ids, table, stored, {"build": build, "window_bp": window_bp}, None, definition)

    def __repr__(self) -> str:
        sizes = f"{len(self.ids):,} people × {len(self.variants):,} variants"
        return f"<Dataset: {sizes} in {self.variants['patch'].n_unique():,} patches>"

    def read(self) -> np.ndarray:
        """People × variants: float32 ALT dosages, NaN where missing."""
        return unpack(self.dosages[:])

    def definition(self) -> pl.DataFrame | None:  # of its burdens
        return find_definition(self.folder) if self.folder else self._definition

    @property
    def name(self) -> str:  # for messages
        return str(self.folder or "the dataset")

    @property
    def is_store(self) -> bool:  # its dosages lie by variant, and are slow to read by person
        return isinstance(self.dosages, VariantMajor)


DatasetLike = Dataset | StrPath


def as_dataset(data: DatasetLike, *, stores: bool = False) -> Dataset:
    """What a function was given, opened if it is a path. Only some methods take `stores`."""
    if isinstance(data, str | PathLike):
        return Dataset.open(data) if stores else _open(Path(data), "patches")
    if not isinstance(data, Dataset):
        raise UserError(
            "Genotypes must be a Dataset or the path of a patch set. For dosages in memory, call "
            "vader_core.Dataset.from_arrays(dosages, variants=..., ids=...)."
        )
    if data.is_store and not stores:
        raise InputError(
            data.name, "is a store. Expected a patch set, which `genoprep patchify` makes of it."
        )
    return data


def select_variants(data: Dataset, variants: pl.DataFrame) -> Dataset:
    """`data`, read by variant, with exactly these variants and patches. One that it lacks is missing."""
    source: Any = (
        data.dosages if data.is_store else VariantMajor(data.dosages.T, np.arange(len(data.variants)))
    )
    held = data.variants.select("variant", record=source.records)
    wanted = variants.select("variant", "patch")
    records = wanted.join(held, on="variant", how="left", maintain_order="left")["record"].fill_null(-1)
    dosages = VariantMajor(source.array, records.to_numpy())
    return replace(data, variants=wanted, dosages=cast(np.ndarray, dosages))


def with_ids(variants: pl.DataFrame, source: pl.DataFrame) -> pl.DataFrame:
    """`variants` with each one's `id` in `source`, if that has any."""
    if "id" not in source or not source["id"].count():
        return variants
    return variants.join(
        source["variant", "id"].unique("variant"), on="variant", how="left", maintain_order="left"
    )


def patch_table(variants: pl.DataFrame) -> pl.DataFrame:
    """`patch` and `n_variants` for each run of variants with one patch."""
    return variants["patch"].rle().struct.unnest().select(patch="value", n_variants="len")


def patch_columns(variants: pl.DataFrame) -> dict[str, slice]:
    """Where each patch lies in a matrix of dosages."""
    table = patch_table(variants).with_columns(end=pl.col("n_variants").cum_sum())
    return {patch: slice(end - size, end) for patch, size, end in table.iter_rows()}


def _open(folder: Path, *kinds: str) -> Dataset:
    if folder.is_file():
        cure = "Make one with `genoprep prepare` or, for a trained model, `genoprep patchify --like RUN`."
        raise InputError(folder, f"is a file, not a patch set. {cure}")
    names = sorted(file.parent.name for file in folder.glob(f"*/{MANIFEST}"))
    if names and not (folder / MANIFEST).exists():
        raise InputError(folder, f"is not a patch set. Name one of the folders in it: {examples(names, 10)}.")
    manifest = read_manifest(folder, *kinds)
    return (_open_store if manifest["format"] == "store" else _open_patch_set)(folder, manifest)


def _open_patch_set(folder: Path, manifest: dict[str, Any]) -> Dataset:
    variants = read_tsv(folder / "variants.tsv", {"variant": pl.String, "patch": pl.String}, OPTIONAL)
    variants = variants.with_columns(_RSID)
    ids, dosages = _open_dosages(folder, len(variants), by_variant=False)
    if variants["patch"].has_nulls() or len(patch_table(variants)) != variants["patch"].n_unique():
        raise InputError(folder / "variants.tsv", "is not in genome order. Make the patch set again.")
    return Dataset(ids, variants, dosages, manifest, folder)


def _open_store(folder: Path, manifest: dict[str, Any]) -> Dataset:
    required = {"variant": pl.String, "chrom": pl.String, "pos": pl.Int64}
    records = read_tsv(folder / "variants.tsv", required, {"id": pl.String})
    ids, array = _open_dosages(folder, len(records), by_variant=True)
    if records["pos"].has_nulls():
        raise InputError(folder / "variants.tsv", "has a variant without a position. Make the store again.")
    records = records.with_row_index("record").unique("variant", keep="first").sort(genome_order("variant"))
    dosages = cast(np.ndarray, VariantMajor(array, records["record"].cast(pl.Int64).to_numpy()))
    variants = records.select("variant", patch_name(1000 * WINDOW_KB), _RSID)
    return Dataset(ids, variants, dosages, manifest | {"window_bp": 1000 * WINDOW_KB}, folder)


def _open_dosages(folder: Path, n_variants: int, *, by_variant: bool) -> tuple[list[str], np.ndarray]:
    ids = read_tsv(folder / "samples.tsv", {"IID": pl.String})["IID"].fill_null("").to_list()
    dosages = map_array(folder / "dosages.npy")
    shape = (n_variants, len(ids)) if by_variant else (len(ids), n_variants)
    if dosages.shape != shape:
        problem = f"has shape {dosages.shape}, but the tables beside it call for {shape}."
        raise InputError(folder / "dosages.npy", f"{problem} Make the folder again.")
    if not dosages.size:
        raise InputError(folder, f"has no {'variants' if ids else 'people'}. Make the folder again.")
    return unique_ids(folder / "samples.tsv", ids), dosages
