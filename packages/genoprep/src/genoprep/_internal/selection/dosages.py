"""Dosages of chosen variants, as an array or as a table with a row per person."""

import csv
import logging
from collections import deque
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from xopen import xopen

from ..base.errors import InputError, examples
from ..base.loci import genome_order
from ..base.outputs.scratch import scratch_folder
from ..base.progress import progress
from ..base.sources import Frame, TableSource
from ..base.stored import map_array
from ..base.tables.formulas import guarded
from ..base.tables.frames import to_polars
from ..compute.arrays import write_rows
from ..genome.outcomes import KEPT, count_outcomes, report
from ..genome.sites import Sites
from ..genome.variants import NO_ALLELE, variant_name
from ..genotypes.cohort import Cohort
from ..genotypes.dosages import UNIT
from ..genotypes.quality import DUPLICATE, mark_shared_sites
from ..genotypes.readers.base import Block
from .requested import select_variants
from .selection import Selection

log = logging.getLogger(__name__)

_CHUNK_DOSAGES = 2**24
_MISSING = 2 * UNIT + 1

col = pl.col


def list_variants(cohort: Cohort) -> pl.DataFrame:
    """The variants that are usable as far as their listing shows, each once."""
    listed = pl.concat([cohort.list_variants(Sites({})), *cohort.variants()])
    table = _mark_duplicates(listed.with_columns(missing=0))
    report(count_outcomes(table["problem"]), cohort.name)
    table = table.filter(col("problem").is_null())
    table = table.sort(genome_order()) if cohort.chain else table
    return table.select(
        "variant", "chrom", "pos", "id", "ref", "alt", "multiallelic", "typed", col("info").fill_nan(None)
    )


def read_all(cohort: Cohort, people: np.ndarray | None) -> np.ndarray:
    """People × the variants of `list_variants`."""
    columns = list_variants(cohort).select(entry="variant", record="variant", swap=False, status=None)
    return _read(cohort, Selection(), columns, people)


def read_listed(
    cohort: Cohort, variants: TableSource, people: np.ndarray | None, **matching: Any
) -> np.ndarray:
    """People × the rows of the table `variants`, counting the allele that each names."""
    n_rows = len(to_polars(variants)) if isinstance(variants, Frame) else None
    if n_rows == 0:
        return np.empty((len(cohort.samples if people is None else people), 0), np.float32)
    with scratch_folder(None) as scratch:
        selection = select_variants(cohort, variants, scratch, **matching)
    assert selection.matches is not None
    if n_rows not in (None, len(selection.matches)):
        raise InputError(variants, "has rows that are blank or name no variant. Remove them.")
    return _read(cohort, selection, selection.matches, people)


def _read(
    cohort: Cohort, selection: Selection, columns: pl.DataFrame, people: np.ndarray | None
) -> np.ndarray:
    """Each of `columns` names a `record`, perhaps to `swap`, or has a `status` that says why it has none."""
    tables = []
    blocks: deque[np.ndarray] = deque()
    for block in selection.blocks(cohort, packed=False):
        tables.append(block.variants)
        blocks.append(block.dosages if people is None else block.dosages.take(people, axis=1))
    empty = cohort.list_variants(Sites({})).select("variant", "chrom", "pos", "problem")
    records = _mark_duplicates(pl.concat([empty, *tables], how="diagonal")).with_row_index("row")
    # A duplicate serves if the record that is preferred to it spells the variant another way.
    records = records.sort(col("problem").is_not_null(), "row").unique("variant", keep="first")
    problem = col("problem").replace(DUPLICATE, None)
    records = records.select(record="variant", row=pl.when(problem.is_null()).then("row"), problem=problem)
    columns = columns.join(records, on="record", how="left", maintain_order="left").with_row_index("column")

    dosages = np.empty((len(columns), len(cohort.samples if people is None else people)), np.float32)
    if len(lost := columns.filter(col("row").is_null())):
        dosages[lost["column"].to_numpy()] = np.nan
        reasons = count_outcomes(lost.select(pl.coalesce("problem", "status", pl.lit("absent"))).to_series())
        counts = ", ".join(f"{reason} {count:,}" for reason, count in reasons.most_common())
        which = f"{len(lost):,} variants ({examples(lost['entry'])})"
        log.warning("%s: %s are read as all NaN: %s.", cohort.name, which, counts)
    found = columns.drop_nulls("row").sort("row")
    rows, targets, swap = (found[name].to_numpy() for name in ("row", "column", "swap"))
    first = 0
    while blocks:  # each is freed once it is copied, so the dosages are not held twice
        values = blocks.popleft()
        part = slice(*np.searchsorted(rows, [first, first + len(values)]))
        own = values[rows[part] - first].clip(0, 2)
        dosages[targets[part]] = np.subtract(2, own, out=own, where=swap[part, None])
        first += len(values)
    return dosages.T


def _mark_duplicates(variants: pl.DataFrame) -> pl.DataFrame:
    """Without regard to dosages, so that the choice does not depend on who is read."""
    return mark_shared_sites(variants, lambda _: np.empty(0))


@dataclass(frozen=True)
class DosageTable:
    """Dosages to four decimals. They stay on disk, so the table may be larger than memory."""

    ids: list[str]
    variants: pl.DataFrame  # each `variant` and its `row`
    units: np.ndarray  # variants × people, in ten-thousandths
    outcomes: pl.DataFrame

    def to_frame(self) -> pl.DataFrame:
        values = np.r_[np.arange(_MISSING) / UNIT, np.nan]
        columns = (
            pl.Series(name, values[self.units[row]], nan_to_null=True) for name, row in self.variants.rows()
        )
        return pl.DataFrame([pl.Series("IID", self.ids), *columns])

    def write(self, file: Path) -> None:
        text = np.array([*(str(unit / UNIT) for unit in range(_MISSING)), "NA"], dtype=object)
        rows, ids = self.variants["row"].to_numpy(), guarded(pl.Series(self.ids)).to_list()
        step = max(1, _CHUNK_DOSAGES // max(len(rows), 1))
        with (
            xopen(file, "wt", newline="", threads=0) as handle,
            progress("Writing", total=len(ids), unit="people") as bar,
        ):
            writer = csv.writer(handle, delimiter="\t", lineterminator="\n")
            writer.writerow(["IID", *guarded(self.variants["variant"])])
            for first in range(0, len(ids), step):
                chunk = self.units[:, first : first + step][rows].T
                writer.writerows(
                    [name, *text[own].tolist()] for name, own in zip(ids[first:], chunk, strict=False)
                )
                bar.update(len(chunk))


def tabulate(cohort: Cohort, selection: Selection, scratch: Path) -> DosageTable:
    """The selected variants, under the cohort's names. Raw data has no REF, so there the list names it."""
    tables = [cohort.extract(Sites({}), scratch).variants]
    with write_rows(scratch / "units.npy", len(cohort.samples), np.uint16) as writer:
        for block in selection.blocks(cohort, packed=False):
            if cohort.has_raw_data and not cohort.reference and selection.matches is not None:
                block = _as_listed(block, selection.matches)
            tables.append(block.variants)
            writer.append(np.nan_to_num(np.rint(block.dosages.clip(0, 2) * UNIT), nan=_MISSING))
    units = map_array(scratch / "units.npy", np.uint16)
    table = mark_shared_sites(pl.concat(tables, how="diagonal", rechunk=True), lambda row: units[row])
    kept = table.with_row_index("row").filter(col("problem").is_null())
    kept = kept.sort(genome_order()) if cohort.chain or selection.inferred else kept
    outcomes = table.select("variant", "id", status=col("problem").fill_null(KEPT))
    report(outcomes, f"{cohort.name}, {len(cohort.samples):,} people")
    if selection.not_found is not None:
        outcomes = outcomes.vstack(selection.not_found)
    return DosageTable(cohort.ids, kept.select("variant", "row"), units, outcomes)


def _as_listed(block: Block, matches: pl.DataFrame) -> Block:
    """`block` with each variant's alleles in the order of the entry that it matches."""
    swapped = matches.filter("swap", col("status").is_null())["record"].implode()
    turn = block.variants["variant"].is_in(swapped) & (block.variants["alt"] != NO_ALLELE)
    variants = block.variants.with_columns(
        ref=pl.when(turn).then("alt").otherwise("ref"), alt=pl.when(turn).then("ref").otherwise("alt")
    )
    dosages = np.where(turn.to_numpy()[:, None], 2 - block.dosages, block.dosages)
    return Block(variants.with_columns(variant_name()), dosages)
