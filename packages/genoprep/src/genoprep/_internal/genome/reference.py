"""A reference genome, to check REF alleles and left-align indels."""

import os
import re
import tempfile
import threading
from collections import Counter
from pathlib import Path

import numpy as np
import polars as pl
import pysam

from ..base.errors import InputError
from ..base.sources import StrPath
from ..base.tables.inputs import refuse_archive
from .builds import build_from_lengths
from .outcomes import KEPT
from .tables import IS_USABLE, first_true, set_rows, with_problem
from .variants import HUMAN_CODES, IDENTITY, IS_SNP, chromosome_name, is_bases

_NEAR = 4096  # positions closer than this are fetched together
_WINDOW = 2**22
_MOST_MISMATCHES = 0.3  # on the wrong build, half of all SNPs have neither allele in the reference
_ENOUGH_TO_JUDGE = 20


class Reference:
    """A plain or bgzip FASTA file. Threads may share it."""

    def __init__(self, path: StrPath) -> None:
        self.path = Path(path)
        self._fasta = _open_fasta(self.path)
        self._lock = threading.Lock()
        self._mismatched = self._checked = 0
        self._contigs = {_contig_name(spelling): spelling for spelling in self._fasta.references}
        self.build = build_from_lengths(
            {name: self._fasta.get_reference_length(spelling) for name, spelling in self._contigs.items()}
        )

    def check(self, source: object, outcomes: Counter[str]) -> None:
        """Stop once too many of the variants that have come from `normalize` do not fit."""
        self._mismatched += outcomes["ref_mismatch"]
        self._checked += outcomes["ref_mismatch"] + outcomes[KEPT]
        if self._checked >= _ENOUGH_TO_JUDGE and self._mismatched > _MOST_MISMATCHES * self._checked:
            raise InputError(
                source,
                f"{self._mismatched:,} of {self._checked:,} variants have neither allele in {self.path}. "
                "Check that they are on its build, after any lifting, and on the forward strand.",
            )

    def sequence(self, chrom: str, pos: int, length: int) -> str:
        """`length` bases from `pos` on, in upper case; fewer where the reference lacks them."""
        contig = self._contigs.get(chrom) or self._contigs.get(HUMAN_CODES.get(chrom, chrom))
        if contig is None or not 1 <= pos <= self._fasta.get_reference_length(contig):
            return ""
        try:
            with self._lock:
                return self._fasta.fetch(contig, pos - 1, pos - 1 + length).upper()
        except (OSError, ValueError) as error:
            problem = "cannot be read. It is cut off, or its index is stale: run `samtools faidx` on it."
            raise InputError(self.path, problem, place=f"{chrom}:{pos}") from error

    def has(self, chrom: str, pos: int, allele: str) -> bool:
        return self.sequence(chrom, pos, len(allele)) == allele

    def left_align(self, chrom: str, pos: int, ref: str, alt: str) -> tuple[int, str, str]:
        """The leftmost and shortest way to write a variant whose `ref` matches the reference."""
        while ref != alt and ref[-1] == alt[-1]:
            if min(len(ref), len(alt)) == 1:
                before = self.sequence(chrom, pos - 1, 1)
                if before not in {"A", "C", "G", "T"}:
                    break
                pos, ref, alt = pos - 1, before + ref, before + alt
            ref, alt = ref[:-1], alt[:-1]
        while min(len(ref), len(alt)) > 1 and ref[0] == alt[0]:
            pos, ref, alt = pos + 1, ref[1:], alt[1:]
        return pos, ref, alt

    def normalize(self, variants: pl.DataFrame) -> pl.DataFrame:
        """The same rows, with REF the reference's allele and indels trimmed and left-aligned.

        Adds `swapped` (REF and ALT were exchanged, so the caller must flip dosage or beta), `anchored` (only
        REF matches the reference, so the two alleles name one event in either order) and `problem`. Rows with
        a problem already, or with an allele that is missing or not made of bases, pass through.
        """
        variants = with_problem(variants).with_columns(swapped=False, anchored=False)
        known = pl.col("chrom", "pos").is_not_null(), is_bases(pl.col("ref", "alt"))
        rows = variants.with_row_index("row").filter(pl.all_horizontal(*known), IS_USABLE)
        rows = rows.select(*IDENTITY, "row")
        changed = ["pos", "ref", "alt", "swapped", "anchored", "problem"]
        for done in (self._check_snps(rows.filter(IS_SNP)), self._check_longer(rows.filter(~IS_SNP))):
            values = {name: done[name].cast(variants[name].dtype) for name in changed}
            variants = set_rows(variants, done["row"], **values)
        return variants

    def _check_snps(self, snps: pl.DataFrame) -> pl.DataFrame:
        snps = snps.sort("chrom", "pos")
        parts = snps.partition_by("chrom", maintain_order=True)
        bases = "".join(self._bases(part["chrom"][0], part["pos"].to_numpy()) for part in parts)
        base, ref, alt = pl.col("base"), pl.col("ref"), pl.col("alt")
        swapped = (base == alt) & (base != ref)
        problems = {"not_in_reference": ~is_bases(base), "ref_mismatch": (base != ref) & (base != alt)}
        return snps.with_columns(base=pl.Series(list(bases), dtype=pl.String)).with_columns(
            ref=pl.when(swapped).then(alt).otherwise(ref),
            alt=pl.when(swapped).then(ref).otherwise(alt),
            swapped=swapped,
            anchored=(base == ref) != (base == alt),
            problem=first_true(problems),
        )

    def _bases(self, chrom: str, positions: np.ndarray) -> str:
        """The base at each of the sorted positions; N where there is none."""
        apart = (np.diff(positions) > _NEAR) | (np.diff((positions - 1) // _WINDOW) > 0)
        found = []
        for run in np.split(positions, np.flatnonzero(apart) + 1):
            length = int(run[-1] - run[0] + 1)
            stretch = self.sequence(chrom, int(run[0]), length).ljust(length, "N").encode()
            found.append(np.frombuffer(stretch, np.uint8)[run - run[0]].tobytes())
        return b"".join(found).decode()

    def _check_longer(self, variants: pl.DataFrame) -> pl.DataFrame:
        checked: list[tuple[int, int, str, str, bool, bool, str | None]] = []
        for chrom, pos, ref, alt, row in variants.iter_rows():
            stretch = self.sequence(chrom, pos, max(len(ref), len(alt)))
            swapped = not stretch.startswith(ref)
            if swapped and not stretch.startswith(alt):
                problem = "ref_mismatch" if stretch[:1] not in {"", "N"} else "not_in_reference"
                checked.append((row, pos, ref, alt, False, False, problem))
                continue
            pos, ref, alt = self.left_align(chrom, pos, *((alt, ref) if swapped else (ref, alt)))
            checked.append((row, pos, ref, alt, swapped, not self.has(chrom, pos, alt), None))
        schema = {"row": int, "pos": int, "ref": str, "alt": str, "swapped": bool, "anchored": bool}
        return pl.DataFrame(checked, schema | {"problem": str}, orient="row")


def _contig_name(spelling: str) -> str:
    """NCBI's human FASTA files name the chromosomes NC_000001 to NC_000024, and NC_012920."""
    if accession := re.fullmatch(r"NC_0000(0[1-9]|1\d|2[0-4])\.\d+", spelling):
        return chromosome_name(accession[1], human=True)
    return "MT" if spelling.startswith("NC_012920.") else chromosome_name(spelling)


def _open_fasta(path: Path) -> pysam.FastaFile:
    """Open the file. A missing index is made beside it, or for this run only if its folder is read-only."""
    refuse_archive(path)
    with path.open("rb") as handle:
        start = handle.read(14)
    compressed = start.startswith(b"\x1f\x8b")
    if compressed and not start.endswith(b"BC"):
        cure = "Unpack it, or compress it again with bgzip."
        raise InputError(path, f"is compressed with gzip, which cannot be read at a position. {cure}")
    indexed = all(Path(f"{path}{suffix}").exists() for suffix in [".fai", ".gzi"][: 1 + compressed])
    try:
        if indexed or os.access(path.parent, os.W_OK):
            return pysam.FastaFile(str(path))
        with tempfile.TemporaryDirectory() as folder:
            link = Path(folder, path.name)
            link.symlink_to(path.absolute())
            return pysam.FastaFile(str(link))
    except (OSError, ValueError) as error:
        problem = "is not a FASTA file that can be indexed. `samtools faidx` shows what is wrong with it."
        raise InputError(path, problem) from error
