"""Writing a store: variant-major dosages with their tables."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

import numpy as np
import polars as pl

from ..base.tables.text import write_tsv
from ..compute.arrays import RowWriter, write_rows
from ..genome.outcomes import KEPT, count_outcomes
from ..genome.sites import Sites
from ..genome.tables import IS_USABLE
from .cohort import Cohort
from .dosages import pack
from .overlaps import IS_BLOCK, IS_REJECTED
from .quality import DUPLICATE, UNPLACED
from .readers.base import BLOCK_SCHEMA, Block, in_chunks
from .readers.store import context_prefix

_COLUMNS = ["variant", "chrom", "pos", "id", "ref", "alt", "af", "missing", "info", "info_source"]
_COLUMNS += ["typed", "multiallelic", "haploid", "end", "complete"]

col = pl.col


def write_store(
    folder: Path, blocks: Iterable[Block], cohort: Cohort, sites: Sites | None
) -> tuple[Counter[str], dict[str, Any]]:
    """Write the usable variants of the packed `blocks` that were read at `sites`, and list the others.

    Returns the count of each outcome, and the facts for the manifest.
    """
    write_tsv(cohort.samples.select("IID", "sex"), folder / "samples.tsv")
    left_out = ~col("problem").is_in([DUPLICATE, UNPLACED]) & ~(IS_BLOCK & cohort.states_reference)
    is_doubtful = left_out | ((col("missing") > 0) & cohort.joined)
    counts: Counter[str] = Counter()
    doubtful = [pl.DataFrame(schema={"chrom": pl.String, "pos": pl.Int64})]
    with (
        write_rows(folder / "dosages.npy", len(cohort.samples)) as dosages,
        _new_table(folder / "variants.tsv", _COLUMNS) as kept,
        _new_table(folder / "outcomes.tsv", ["variant", "id", "status"]) as dropped,
    ):
        for variants in in_chunks(_append(block, dosages) for block in blocks):
            counts += count_outcomes(variants["problem"])
            write_tsv(variants.filter(IS_USABLE).select(_COLUMNS), kept, header=False)
            write_tsv(variants.filter(~IS_USABLE).select("variant", "id", "problem"), dropped, header=False)
            doubtful.append(variants.filter(is_doubtful).select("chrom", "pos"))
    counts.setdefault(KEPT, 0)
    facts: dict[str, Any] = {
        "joined": cohort.joined,
        "lifted": cohort.lifted,
        "raw": cohort.has_raw_data,
        "knows_reference": not cohort.lifted and all(s.reader.knows_reference for s in cohort.sources),
        "states_reference": cohort.states_reference,
    }
    if not cohort.lifted:  # a block would have to be lifted base by base
        facts["context"] = _write_contexts(folder, cohort, sites, Sites.at(pl.concat(doubtful)))
    return counts, {name: fact for name, fact in facts.items() if fact}


def _write_contexts(
    folder: Path, cohort: Cohort, sites: Sites | None, doubtful: Sites
) -> list[dict[str, Any]]:
    """Keep what each file says beyond its variants: who has the reference, and who could not be called.

    Of joined files, only a VCF can have left out the sites where its people have the reference.
    """
    contexts: list[dict[str, Any]] = []
    for source in cohort.all_sources:
        reader = source.reader
        whole = reader.states_reference or source not in cohort.sources
        needed = whole or (reader.knows_reference if cohort.joined else len(doubtful))
        if reader.has_gaps or not len(source.columns) or not needed:
            continue
        prefix = context_prefix(len(contexts) + 1)
        blocks = source.blocks(sites and replace(sites, thorough=True) if whole else doubtful, cohort.threads)
        if _write_context(folder, prefix, blocks, len(source.columns), joined=cohort.joined) or cohort.joined:
            write_tsv(cohort.samples.select("IID", "sex")[source.columns], folder / f"{prefix}samples.tsv")
            contexts.append({"chromosomes": source.chromosomes, "knows_reference": reader.knows_reference})
        else:
            for file in folder.glob(f"{prefix}*"):
                file.unlink()
    return contexts


def _write_context(folder: Path, prefix: str, blocks: Iterable[Block], n_people: int, *, joined: bool) -> int:
    """Returns the number of records."""
    with (
        write_rows(folder / f"{prefix}dosages.npy", n_people) as dosages,
        _new_table(folder / f"{prefix}variants.tsv", BLOCK_SCHEMA.names()) as table,
    ):
        for block in blocks:
            # Among joined variants, a missing call cannot be told from a file that has no record.
            uncalled = pl.Series(np.isnan(block.dosages).any(axis=1) & joined)
            block = block.filter(IS_BLOCK | IS_REJECTED | uncalled)
            write_tsv(block.variants, table, header=False)
            dosages.append(pack(block.dosages)[0])
    return dosages.n_rows


def _new_table(path: Path, columns: list[str]) -> IO[bytes]:
    handle = path.open("wb")
    handle.write("\t".join(columns).encode() + b"\n")
    return handle


def _append(block: Block, dosages: RowWriter) -> pl.DataFrame:
    dosages.append(block.usable().dosages)
    dosages.release()
    return block.variants
