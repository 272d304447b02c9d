"""Writing a store: variant-major dosages with their tables."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import IO

import polars as pl

from .arrays import RowWriter, write_rows
from .common.tables import write_tsv
from .outcomes import KEPT, count_outcomes
from .readers.base import Block, in_chunks

_COLUMNS = ["variant", "chrom", "pos", "id", "ref", "alt", "af", "missing", "info", "info_source"]
_COLUMNS += ["typed", "multiallelic", "haploid"]


def write_store(folder: Path, blocks: Iterable[Block], samples: pl.DataFrame) -> Counter[str]:
    """Write the usable variants of packed `blocks` and list the others. Returns the count of each outcome."""
    write_tsv(samples.select("IID", "sex"), folder / "samples.tsv")
    counts: Counter[str] = Counter()
    with (
        write_rows(folder / "dosages.npy", len(samples)) as dosages,
        (folder / "variants.tsv").open("wb") as kept,
        (folder / "outcomes.tsv").open("wb") as dropped,
    ):
        _write_header(kept, _COLUMNS)
        _write_header(dropped, ["variant", "id", "status"])
        for variants in in_chunks(_append(block, dosages) for block in blocks):
            counts += count_outcomes(variants["problem"])
            is_kept = pl.col("problem").is_null()
            write_tsv(variants.filter(is_kept).select(_COLUMNS), kept, header=False)
            write_tsv(variants.filter(~is_kept).select("variant", "id", "problem"), dropped, header=False)
    counts.setdefault(KEPT, 0)
    return counts


def _write_header(handle: IO[bytes], columns: list[str]) -> None:
    handle.write("\t".join(columns).encode() + b"\n")


def _append(block: Block, dosages: RowWriter) -> pl.DataFrame:
    dosages.append(block.usable().dosages)
    dosages.release()
    return block.variants
