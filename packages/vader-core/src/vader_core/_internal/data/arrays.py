"""Dosages, variants and IDs as a caller has them in memory, checked and put as a patch set has them."""

from collections.abc import Iterator, Set
from contextlib import contextmanager
from numbers import Integral, Real
from typing import Any

import numpy as np
import polars as pl

from ..base.burdens import Burdens
from ..base.errors import UserError, examples
from ..base.loci import genome_order, patch_name
from ..base.people.tables import ID_COLUMNS
from ..base.sources import Frame, is_frame
from ..base.stored import MISSING, SCALE
from ..base.tables.frames import to_polars
from ..base.tables.text import plain_name

OPTIONAL: dict[str, Any] = dict.fromkeys(
    ["af", "beta", "standard_error", "neg_log_10_p_value", "n"], pl.Float64
)
OPTIONAL |= dict.fromkeys(["scored_allele", "model", "id", "gwas_people"], pl.String)
_VARIANT = r"^(?i:chr)?(?<chrom>[^:\s]+):(?<pos>\d{1,12}):(?<ref>[^:\s_]+):(?<alt>[^:\s_]+|<\S+>)$"
ROUNDING = 1e-3  # by which an imputed dosage may pass 0 or 2
_LABELS = set(map(plain_name, [*ID_COLUMNS, "FID"]))
_BLOCK_CELLS = 1 << 21


def from_arrays(
    dosages: Any, variants: Any, ids: Any, window_bp: int
) -> tuple[list[str], pl.DataFrame, np.ndarray]:
    """The IDs, the table of variants in genome order, and the stored dosages in that order."""
    if is_frame(dosages):
        dosages, variants, ids = _split_frame(dosages, variants, ids)
    if variants is None or ids is None:
        raise UserError("Pass variants=, with CHROM:POS:REF:ALT for each column, and ids=, one for each row.")
    names, table = _names(ids, "ids").to_list(), variant_table(variants, window_bp)
    with _must_be_numbers("dosages"):
        dosages = np.asanyarray(dosages.toarray() if hasattr(dosages, "toarray") else dosages)
    if (shape := dosages.shape) != (len(names), len(table)) or not all(shape):
        raise UserError(
            f"dosages has shape {shape}, with {len(names):,} ids and {len(table):,} variants. It needs a row "
            "for each person and a column for each variant, and at least one of each."
        )
    return names, table.drop("column"), pack(dosages, table["column"].to_numpy())


def add_burdens(
    table: pl.DataFrame, stored: np.ndarray, burdens: Burdens, window_bp: int
) -> tuple[pl.DataFrame, np.ndarray]:
    """The variants and dosages of `from_arrays`, with a column for each burden in the patch of its set."""
    table = variant_table(pl.concat([table, burdens.definition.select("variant")], how="diagonal"), window_bp)
    return table.drop("column"), np.hstack([stored, burdens.stored]).take(table["column"].to_numpy(), axis=1)


def names_variants(names: list[str]) -> bool:
    return pl.Series(names, dtype=pl.String).str.contains(_VARIANT).any()


def variant_table(variants: Any, window_bp: int) -> pl.DataFrame:
    """`variant`, `patch`, any effects and the `column` in which each was given, in genome order."""
    table = to_polars(Frame(variants, "variants")) if is_frame(variants) else pl.DataFrame()
    if table.width and "variant" not in table:
        raise UserError(f"variants has no column 'variant'. It has {examples(table.columns, 10)}.")
    given = _names(table["variant"] if table.width else variants, "variants")
    loci = given.str.extract_groups(_VARIANT).struct.unnest()
    if len(odd := given.filter(loci["pos"].is_null())):
        raise UserError(
            f"variants has {examples(odd)}. Write CHROM:POS:REF:ALT, where a dosage counts ALT. In PLINK's "
            ".raw files it counts the allele after the _, so read their source with genoprep.Genotypes."
        )
    loci = loci.with_columns(
        pl.col("chrom").replace({"M": "MT", "x": "X", "y": "Y"}),
        pl.col("pos").cast(pl.Int64),
        pl.col("ref", "alt").str.to_uppercase(),
    )
    alt = (
        pl.when(pl.col("ref") == "BURDEN").then(given.str.extract("(<.*>)$")).otherwise("alt")
    )  # a set's name
    loci = loci.with_columns(variant=pl.concat_str("chrom", "pos", "ref", alt, separator=":"))
    _names(loci["variant"], "variants")  # two spellings may be one variant
    if "effect_allele" in table and (table["effect_allele"].str.to_uppercase() != loci["alt"]).any():
        raise UserError("variants has effects that are not for ALT. Match them with genoprep.harmonize.")
    with _must_be_numbers("The effects in variants"):
        effects = [table[name].cast(kind) for name, kind in OPTIONAL.items() if name in table]
    loci = loci.with_columns(effects).with_row_index("column").sort(genome_order("ref", "alt"))
    return loci.select("variant", patch_name(window_bp), *(each.name for each in effects), "column")


def pack(dosages: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """The `columns` of people × variants, as bytes. A masked cell is missing."""
    stored = np.empty((len(dosages), len(columns)), np.uint8)
    size = max(1, _BLOCK_CELLS // len(columns))
    for start in range(0, len(dosages), size):
        with _must_be_numbers("dosages"):
            block = np.ma.filled(dosages[start : start + size, columns].astype(np.float32), np.nan)
        if len(odd := block[abs(block - 1) > 1 + ROUNDING]):
            raise UserError(f"A dosage is {odd[0]:g}, but must lie from 0 to 2. Write NaN for a missing one.")
        stored[start : start + size] = np.nan_to_num(np.rint(block.clip(0, 2) * SCALE), nan=MISSING)
    return stored


def check_columns(columns: list[str], variants: Any) -> None:
    """If a frame's `columns` name variants, they must be `variants`, in their order."""
    if names_variants(columns):
        own, given = (variant_table(each, 1)["variant", "column"] for each in (columns, variants))
        if not own.equals(given):
            raise UserError("The frame's columns differ from variants. Leave out variants, or reorder them.")


def _split_frame(frame: Any, variants: Any, ids: Any) -> tuple[np.ndarray, Any, Any]:
    """Labels that the frame bears must agree with those given beside it."""
    table = to_polars(Frame(frame, "dosages"))
    index = table.columns[: table.width - len(frame.columns)]
    labels = [name for name in table.columns if plain_name(name) in _LABELS and name not in index]
    if candidates := [name for name in [*labels, *index] if plain_name(name) != "fid"]:
        column = candidates[0]
        own = _names(table[column], f"Column {column or 'index'} of dosages")
        given = own if ids is None else _names(ids, "ids")
        only_numbers_rows = (
            not column and table[column].dtype.is_integer() and not own.is_in(given.implode()).all()
        )
        if not (own.equals(given) or only_numbers_rows):
            raise UserError(
                "The frame's IDs differ from ids. Leave out ids, or pass the frame's values alone."
            )
        ids = given
    table = table.drop(*index, *labels)
    if variants is not None:
        check_columns(table.columns, variants)
    with _must_be_numbers("dosages"):
        return table.cast(pl.Float32).to_numpy(), table.columns if variants is None else variants, ids


def _names(values: Any, argument: str) -> pl.Series:
    """As text, each once."""
    if isinstance(values, str | Set) or not hasattr(values, "__len__"):
        raise UserError(
            f"{argument} is of type {type(values).__name__}, but must be a list of names in order."
        )
    names = pl.Series(list(map(_text, values)), dtype=pl.String)
    if names.has_nulls():
        raise UserError(f"{argument} has a missing value, or one that is neither text nor a whole number.")
    if len(repeated := names.filter(names.is_duplicated()).unique(maintain_order=True)):
        raise UserError(f"{argument} has {examples(repeated)} more than once. Give each once.")
    return names


def _text(value: Any) -> str | None:
    if isinstance(value, str | bytes):
        return value.decode() if isinstance(value, bytes) else str(value)
    is_whole = isinstance(value, Integral) or (isinstance(value, Real) and float(value).is_integer())
    return str(int(value)) if is_whole else None


@contextmanager
def _must_be_numbers(what: str) -> Iterator[None]:
    try:
        yield
    except (TypeError, ValueError, pl.exceptions.PolarsError) as error:
        raise UserError(
            f"{what} must be numbers, with NaN for missing: {str(error).splitlines()[0]}"
        ) from error
