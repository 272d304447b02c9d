"""Patches of the genome, and the patch set that holds each person's dosages in them."""

import logging
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from ..base.burdens import DEFINITION, IS_BURDEN, Burdens, are_burdens
from ..base.errors import UserError, examples
from ..base.loci import genome_order, patch_name, rsid
from ..base.outputs.manifest import write_manifest
from ..base.people import gwas_people
from ..base.progress import progress
from ..base.stored import MISSING, SCALE
from ..base.tables.text import write_tsv
from ..base.threads import ordered_map
from ..compute.arrays import write_rows
from ..effects import STATISTICS
from ..genome.variants import parse_variant
from ..genotypes.cohort import Cohort
from ..genotypes.extract import ScratchDosages
from .defaults import MIN_COVERAGE

log = logging.getLogger(__name__)

_CHUNK_BYTES, _WIDE_CHUNK_BYTES = 2**22, 2**26

col = pl.col


def window_width(window_kb: float) -> int:
    if (window_bp := round(window_kb * 1000)) < 1:
        raise UserError(f"A patch of {window_kb:g} kb holds no base. Choose a larger --window-kb.")
    return window_bp


def assign_patches(variants: pl.DataFrame, window_bp: int) -> pl.DataFrame:
    """`variants` in genome order, each with the name of its `patch`."""
    return variants.sort(genome_order("ref", "alt")).with_columns(patch_name(window_bp))


def with_records(matched: pl.DataFrame, records: pl.DataFrame) -> pl.DataFrame:
    """`matched` with the `af` and `coverage` of each variant's record, and `row` only where it is usable.

    `rsid` is the record's, or else the one that the variant was asked for with.
    """
    usable = matched.with_columns(row=pl.when(col("status").is_null()).then("row"))
    own = records.select("af", "missing", "multiallelic", rsid(col("id"))).select(
        pl.all().gather(usable["row"])
    )
    return usable.with_columns(
        af=pl.when("swap").then(1 - own["af"]).otherwise(own["af"]),
        rsid=pl.coalesce(own["id"], rsid(col("id"))),
        multiallelic=own["multiallelic"].fill_null(False),
        coverage=(1 - own["missing"]).fill_null(0),
    )


@dataclass(frozen=True)
class PatchSet:
    """Where the variants are a score's, coverage goes by the `share` of its variance that each has."""

    cohort: Cohort
    variants: (
        pl.DataFrame
    )  # each column's `patch`, its `row` in `dosages` (null if absent), whether to `swap`
    dosages: ScratchDosages
    outcomes: Iterable[pl.DataFrame]  # in parts
    window_bp: int
    build: str | None
    gwas_people: pl.DataFrame | None  # hashes of those on whom the variants were chosen and weighed
    burdens: Burdens | None = None

    def with_burdens(self, burdens: Burdens | None) -> "PatchSet":
        """Each is one more column, in the patch where its set lies."""
        if burdens is None:
            return self
        called, total = np.zeros((2, len(burdens.definition)))
        for chunk in np.array_split(burdens.stored, 1 + burdens.stored.size // _CHUNK_BYTES):
            called += (known := chunk != MISSING).sum(axis=0)
            total += chunk.sum(axis=0, where=known)
        columns = burdens.definition.select("variant", *parse_variant(col("variant"))).with_columns(
            burden=pl.int_range(pl.len()),
            af=pl.when(pl.Series(called > 0)).then(pl.Series(total / (2 * SCALE * called.clip(1)))),
            coverage=called / len(burdens.stored),
            swap=False,
            multiallelic=False,
        )
        variants = assign_patches(pl.concat([self.variants, columns], how="diagonal"), self.window_bp)
        return replace(self, variants=variants, burdens=burdens)

    def write(
        self, folder: Path, name: object, *, parameters: Mapping[str, Any], inputs: Mapping[str, Any]
    ) -> None:
        """Fill `folder`, and log the coverage under the `name` that it will have."""
        variants, coverage = self.variants, self._write_dosages(folder / "dosages.npy")
        observed, is_score = col("coverage").mean(), "share" in variants
        if is_score:
            observed = (col("coverage").dot("share") / col("share").sum()).fill_nan(observed)
        patches = variants.group_by("patch", maintain_order=True).agg(n_variants=pl.len(), coverage=observed)
        optional = [*STATISTICS, "scored_allele", "share"]
        known = [each for each in optional if each in variants and variants[each].count()]
        ids = {"id": "rsid"} if variants["rsid"].count() else {}
        tables = {
            "variants": variants.select(
                "variant", "patch", col("af").round(7), *known, "multiallelic", **ids
            ),
            "patches": patches.with_columns(col("coverage").round(6)),
            "samples": self.cohort.samples.select("IID", coverage=pl.Series(coverage.round(6))),
        }
        if self.burdens:
            inputs = {**inputs, "burden": self.burdens.source}
            if "members" in self.burdens.definition:  # a model that was fitted on arrays may lack them
                tables[DEFINITION] = self.burdens.definition
        for stem, table in tables.items():
            write_tsv(table, folder / f"{stem}.tsv")
        if self.gwas_people is not None:
            write_tsv(self.gwas_people, folder / gwas_people.FILE)
        with (folder / "outcomes.tsv").open("wb") as file:
            for number, part in enumerate(self.outcomes):
                write_tsv(part, file, header=not number)
        facts: dict[str, Any] = {"build": self.build, "window_bp": self.window_bp}
        facts |= {"n_samples": len(coverage), "n_variants": len(variants), "n_patches": len(patches)}
        facts |= {"score_coverage": round(variants["share"].sum(), 6)} if is_score else {}
        write_manifest(folder, "patches", parameters=parameters, inputs=inputs, **facts)

        sizes = f"{len(coverage):,} people × {len(variants):,} variants in {len(patches):,} patches"
        if self.burdens:
            sizes += f", with {len(self.burdens.definition):,} burdens among the variants"
        of_what = " of the whole score's variance" * is_score
        log.info("%s: %s, coverage %.1f%%%s.", name, sizes, 100 * coverage.mean(), of_what)
        genotyped = col("patch").is_in(variants.filter(~IS_BURDEN)["patch"].implode())
        low = {
            "patches": patches.filter(genotyped, col("coverage") < MIN_COVERAGE)["patch"],
            "samples": self.cohort.samples["IID"].filter(coverage < MIN_COVERAGE),
        }
        for what, names in low.items():
            if len(names):
                count = f"{len(names):,} {what} have coverage below {MIN_COVERAGE:.0%}"
                log.warning("%s (%s): see %s.tsv.", count, examples(names), what)

    def _write_dosages(self, path: Path) -> np.ndarray:
        """People × variants. Returns each person's coverage."""
        rows = self.variants["row"].cast(pl.Int64).fill_null(-1).to_numpy()
        swap = self.variants["swap"].to_numpy()
        shares = self.variants["share"].to_numpy() if "share" in self.variants else None
        places = np.flatnonzero(are_burdens(self.variants)) if self.burdens else np.empty(0, np.intp)

        def transpose(people: slice) -> tuple[np.ndarray, np.ndarray]:
            chunk = self.dosages.gather(rows, swap, people)
            missing = np.full(len(chunk), -len(places))
            if chunk.max() == MISSING:
                missing += np.bitwise_count(np.packbits(chunk == MISSING, axis=1)).sum(axis=1, dtype=int)
            if self.burdens:
                chunk[:, places] = self.burdens.stored[people][
                    :, self.variants["burden"].drop_nulls().to_numpy()
                ]
            if shares is not None:
                return chunk, np.array([shares.sum(where=own != MISSING) for own in chunk])
            return chunk, 1 - missing / (len(rows) - len(places))

        n_people = len(self.cohort.samples)
        # Few people at a time make poor use of the cache, so a wide set gets larger chunks.
        step = max(64, min(256, _WIDE_CHUNK_BYTES // len(rows)), _CHUNK_BYTES // len(rows))
        chunks = (slice(first, first + step) for first in range(0, n_people, step))
        coverages = []
        with (
            write_rows(path, len(rows)) as writer,
            writer.flushing() as flush,
            progress("Writing patches", total=n_people, unit="people") as bar,
        ):
            for chunk, coverage in ordered_map(transpose, chunks, self.cohort.threads):
                writer.append(chunk)
                flush()
                coverages.append(coverage)
                bar.update(len(chunk))
        return np.concatenate(coverages)
