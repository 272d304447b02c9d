"""From a cohort's files to packed calls on disk."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from ...base.errors import InputError
from ...base.kinship.calls import CHUNK, pack, pack_informative
from ...base.kinship.kernels import WORDS
from ...base.loci import genome_order
from ...base.stored import MISSING, SCALE, map_array
from ...compute.arrays import RowWriter, write_rows
from ...genome.outcomes import KEPT, count_outcomes, report
from ...genotypes.cohort import Cohort
from ...genotypes.quality import UNPLACED
from ...genotypes.readers.base import Block

_NEAR = 0.10004  # plink2 calls a dosage so near a whole number
_RARE = 0.005
_MOST_THINNED = 1 << 15

col = pl.col


def autosomal_blocks(cohort: Cohort) -> Iterator[Block]:
    """The usable autosomal variants, as stored dosages. As in plink2, a multi-allelic record counts once."""
    is_bed = all(file.suffix == ".bed" for file in cohort.files)
    packed = is_bed or all(file.is_dir() for file in cohort.files)
    status = (
        pl.when(col("chrom").is_in(["X", "Y", "MT"]))
        .then(pl.lit("not_autosomal"))
        .when((col("problem") != UNPLACED) | (col("pos") < 0))
        .then("problem")
    )
    counts = Counter[str]()
    for block in cohort.blocks(packed=packed):
        statuses = block.variants.select(status=status)["status"]
        counts += count_outcomes(statuses)
        block = block.filter(statuses.is_null())
        if not is_bed and block.variants["multiallelic"].any():
            block = _pool_alleles(block)
        yield block if packed else Block(block.variants, _hard_calls(block.dosages))
    report(counts, f"Variants of {cohort.name}")
    if not counts[KEPT]:
        raise InputError(cohort.name, "has no usable autosomal variant, and kinship needs thousands.")


class Thinned:
    """Some people's dosages at an even sample of the common variants that pass by."""

    def __init__(self, writer: RowWriter, people: np.ndarray) -> None:
        self._writer, self._people = writer, people
        self._places = [pl.DataFrame(schema={"chrom": pl.String, "pos": pl.Int64, "number": pl.Int64})]
        self._seen = 0

    @property
    def _step(self) -> int:
        return 1 << (self._seen // (2 * _MOST_THINNED)).bit_length()

    def add(self, block: Block) -> None:
        common = np.flatnonzero(block.variants["af"].is_between(_RARE, 1 - _RARE).fill_null(False))
        numbers = self._seen + np.arange(len(common))
        taken = numbers % self._step == 0
        self._writer.append(block.dosages[common[taken]].take(self._people, axis=1))
        self._places.append(block.variants["chrom", "pos"][common[taken]].with_columns(number=numbers[taken]))
        self._seen += len(common)

    def calls(self, path: Path, most: int) -> np.ndarray:
        """As `pack_informative` gives them, once the file at `path` is written."""
        places = pl.concat(self._places).with_row_index().filter(col("number") % self._step == 0)
        columns = places.sort(genome_order("index"))["index"].to_numpy()
        if not len(columns):
            return np.zeros((1, len(self._people), 2, WORDS), np.uint64)
        return pack_informative(map_array(path).T, columns=columns, most=most)


def read_informative(cohort: Cohort, people: np.ndarray, scratch: Path, most: int) -> np.ndarray:
    """The calls of `people` at the `most` variants that tell most."""
    with write_rows(scratch / "thinned.npy", len(people)) as writer:
        thinned = Thinned(writer, people)
        for block in autosomal_blocks(cohort):
            thinned.add(block)
    return thinned.calls(scratch / "thinned.npy", most)


def read_all(cohort: Cohort, sample: np.ndarray, scratch: Path) -> tuple[np.ndarray, np.ndarray]:
    """Everyone's calls at every variant, mapped from a file; and the informative calls of the `sample`."""
    n_people = len(cohort.samples)
    width = n_people * 2 * WORDS
    with (
        write_rows(scratch / "thinned.npy", len(sample)) as few,
        write_rows(scratch / "calls.npy", width, np.uint64) as everyone,
    ):
        thinned, waiting, filled = Thinned(few, sample), np.empty((CHUNK, n_people), np.uint8), 0
        for block in autosomal_blocks(cohort):
            thinned.add(block)
            for part in np.split(block.dosages, range(CHUNK - filled, len(block.dosages), CHUNK)):
                waiting[filled : filled + len(part)] = part
                filled = (filled + len(part)) % CHUNK
                if len(part) and not filled:
                    everyone.append(pack(waiting.T).reshape(-1, width))
        everyone.append(pack(waiting[:filled].T).reshape(-1, width))
    calls = map_array(scratch / "calls.npy", np.uint64).reshape(-1, n_people, 2, WORDS)
    return calls, thinned.calls(scratch / "thinned.npy", _MOST_THINNED)


def _pool_alleles(block: Block) -> Block:
    """With a row for each multi-allelic record, which counts all its ALT alleles."""
    same = (col(name).eq_missing(col(name).shift()) for name in ("chrom", "pos", "ref", "id"))
    follows = pl.all_horizontal(*same, col("multiallelic"), col("multiallelic").shift()).fill_null(False)
    starts = np.flatnonzero(block.variants.select(~follows).to_series())
    if block.dosages.dtype != np.uint8:
        return Block(block.variants[starts], np.add.reduceat(block.dosages, starts))
    sums = np.add.reduceat(block.dosages, starts, dtype=np.uint16)
    return Block(block.variants[starts], np.minimum(sums, MISSING).astype(np.uint8))


def _hard_calls(dosages: np.ndarray) -> np.ndarray:
    whole = np.rint(dosages).clip(0, 2)
    return np.where(abs(dosages - whole) <= _NEAR, whole * SCALE, MISSING).astype(np.uint8)
