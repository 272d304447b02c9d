"""PLINK 1 binary genotypes, through bed-reader."""

from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from ....base.errors import InputError
from ....genome.sites import Sites
from ..base import ReadOptions, Task
from .fileset import Fileset

if TYPE_CHECKING:
    from ....compute.calls import Calls

_MAGIC = b"\x6c\x1b\x01"
_HETEROZYGOUS = 0b10
_PROBED_VARIANTS = 1024
_TOO_UNLIKELY = 1e-5
_LARGE = 2**22  # genotypes
_LONGEST_GAP, _LONGEST_READ = 2**13, 2**21  # bytes. One read spans records that lie close together.
_PACKED_GENOTYPES, _PACKED_ROWS = 2**25, (256, 2**14)  # in a block of `Calls`
_DOSAGES_OF_BYTE = np.array([2, np.nan, 1, 0], np.float32)[np.arange(256)[:, None] >> [0, 2, 4, 6] & 3]


class BedReader(Fileset):
    """A .bed file. REF is column 6 of its .bim and ALT, the counted allele, column 5."""

    def __init__(self, path: Path, options: ReadOptions) -> None:
        with path.open("rb") as handle:
            magic = handle.read(len(_MAGIC))
        if magic == b"\x6c\x1b\x00":
            raise InputError(path, "is in PLINK's old sample-major order. Rewrite it with plink --make-bed.")
        if magic != _MAGIC:
            raise InputError(path, "does not start as a PLINK .bed file does. Name the binary genotype file.")
        super().__init__(path, options, variants=(".bim", ".bim.zst", ".bim.gz"), people=(".fam", ".fam.gz"))
        if len(multiallelic := self.table.multiallelic):
            problem = "lists several alleles in one cell, which a .bed file cannot hold. Use .pgen."
            raise InputError(self.table.path, problem, place=f"variant {multiallelic[0] + 1}")
        self._width = -(-len(self.samples) // 4)
        self._check_size()
        self._check_last_byte()

    def _check_size(self) -> None:
        size = self.path.stat().st_size
        expected = len(_MAGIC) + self.n_records * self._width
        if size != expected:
            raise InputError(
                self.path,
                f"has {size:,} bytes, but the {self.n_records:,} variants of {self.table.path.name} and the "
                f"{len(self.samples):,} people of {self.people_path.name} need {expected:,}. "
                "One of the three is cut off or was edited: copy or make them again.",
            )

    def _check_last_byte(self) -> None:
        """Four people share a byte, so a .fam file can gain or lose lines without changing the size."""
        used = (len(self.samples) - 1) % 4 + 1
        probed = np.linspace(0, self.n_records - 1, min(self.n_records, _PROBED_VARIANTS)).astype(np.int64)
        with self.path.open("rb", buffering=0) as handle:

            def tail(record: int) -> bytes:
                handle.seek(len(_MAGIC) + (record + 1) * self._width - min(self._width, 64))
                return handle.read(min(self._width, 64))

            packed = np.array([np.frombuffer(tail(record), np.uint8) for record in probed.tolist()])
        calls = (packed[:, :, None] >> np.array([0, 2, 4, 6], np.uint8) & 3).reshape(len(probed), -1)
        calls, padding = np.hsplit(calls, [calls.shape[1] - 4 + used])
        cure = "Restore the .fam that was written with it; to drop people, use --keep."
        # Writers pad with one value, mostly 0, which as a call means two copies of column 5's allele.
        if padding.size and (np.ptp(padding) or padding[0, 0] == _HETEROZYGOUS):
            problem = f"lists {len(self.samples):,} people, but {self.path.name} holds genotypes for more."
            raise InputError(self.people_path, f"{problem} {cure}")
        if used > 1 and not calls[:, -1].any():
            others = np.unique(calls[:, :-1], axis=0)
            chances = (np.count_nonzero(others == 0, axis=1) + 1) / (others.shape[1] + 1)
            if np.log(chances).sum() < np.log(_TOO_UNLIKELY):
                raise InputError(
                    self.people_path,
                    f"lists {len(self.samples):,} people, but where {self.path.name} should hold the last, "
                    f"{self.samples['IID'][-1]!r}, it has only padding. {cure}",
                )

    def call_tasks(self, sites: Sites | None = None, people: np.ndarray | None = None) -> Iterator[Task]:
        people, male = self._chosen(people)
        size = int(np.clip(_PACKED_GENOTYPES // len(self.samples), *_PACKED_ROWS))
        for chunk in self.table.chunks(sites, self.chromosome):
            for rows in chunk.iter_slices(size):
                # Such records would be unpacked later, and so all at once.
                is_odd = rows["chrom"].is_in(["X", "Y", "MT"]).any() or (rows["alt"] == "*").any()
                if is_odd or self.n_records * len(people) < _LARGE:
                    yield from self._tasks(rows, people, male)
                else:
                    yield partial(self._block, self._calls, rows, people, male)

    def _calls(self, rows: pl.DataFrame, people: np.ndarray) -> "Calls":
        return self.read_people(rows["record"].to_numpy(), people).recode(np.array([2, 3, 1, 0]))

    def read_people(self, records: np.ndarray, people: np.ndarray) -> "Calls":
        """With the file's own codes."""
        from ....compute.calls import Calls

        packed = self.read_packed(records.astype(np.intp))
        if self._width % 8:
            packed = np.pad(packed, ((0, 0), (0, -self._width % 8)))
        return Calls(packed.view("<i8"), len(self.samples)).of_people(people)

    def _dosages(self, rows: pl.DataFrame, people: np.ndarray) -> np.ndarray:
        records = rows["record"].to_numpy().astype(np.intp)
        if len(people) == len(self.samples) and self.n_records * len(people) >= _LARGE:
            return self._look_up(records)
        # Importing bed-reader loads scipy. Its `open_bed.read` would take 8 bytes per variant of the file.
        from bed_reader import read_f32

        dosages = np.empty((len(records), len(people)), np.float32)
        read_f32(
            str(self.path),
            {},
            iid_count=len(self.samples),
            sid_count=self.n_records,
            is_a1_counted=True,
            iid_index=np.ascontiguousarray(people, np.intp),
            sid_index=records,
            val=dosages.T,
            num_threads=1,
        )
        return dosages

    def _look_up(self, records: np.ndarray) -> np.ndarray:
        """The fast path, for all people: four dosages a byte from a table, with the GIL released."""
        dosages = _DOSAGES_OF_BYTE.take(self.read_packed(records), axis=0, mode="wrap").reshape(
            len(records), -1
        )
        return np.ascontiguousarray(dosages[:, : len(self.samples)])

    def read_packed(self, records: np.ndarray) -> np.ndarray:
        """The bytes of `records`, with four people in each."""
        packed = np.empty((len(records), self._width), np.uint8)
        steps, stretches = np.diff(records), records * self._width // _LONGEST_READ
        apart = (steps < 1) | ((steps - 1) * self._width > _LONGEST_GAP) | (np.diff(stretches) != 0)
        runs = [0, *(np.flatnonzero(apart) + 1).tolist(), len(records)]
        with self.path.open("rb") as handle:
            for first, stop in pairwise(runs):
                start, end, rows = int(records[first]), int(records[stop - 1]) + 1, packed[first:stop]
                span = rows if end - start == len(rows) else np.empty((end - start, self._width), np.uint8)
                handle.seek(len(_MAGIC) + start * self._width)
                if handle.readinto(span.data) < span.size:
                    raise InputError(self.path, "has shrunk since it was opened. Copy or make it again.")
                if span is not rows:
                    span.take(records[first:stop] - start, axis=0, out=rows, mode="clip")
        return packed
