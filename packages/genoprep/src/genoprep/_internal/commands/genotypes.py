"""`genoprep.Genotypes`."""

import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from glob import escape
from itertools import chain
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from ..base.arguments import checks_arguments
from ..base.errors import UserError, examples
from ..base.sources import Frame, TableLike, as_source, is_frame
from ..genotypes.cohort import Cohort
from ..genotypes.files import GenotypeFiles
from ..matching.alleles import Ambiguous
from ..selection.dosages import list_variants, read_all, read_listed


class Genotypes(GenotypeFiles):
    """One cohort's people × variants, in VCF, BCF, BGEN, PLINK or raw data files, a store or a patch set.

    The files are opened when first needed, and again if they change. Functions take bare paths in its place,
    if no option is set.

    Args:
        paths: A file, a list of files, a glob pattern, a folder of files or a genoprep folder.
        keep: The people to read: their IDs, or a file or frame of them.
        id_column: The column of IDs in `keep` and `sex`, or `FID_IID`.
        sample: A `.sample` file that names the people of BGEN files.
        sex: A table with a `sex` column, for chrX dosages that carry no ploidy.
        chromosome: The chromosome of records that leave it blank.
        human: Whether chromosomes 23 to 26 stand for X, Y, XY and MT. By default the files decide.
        dosage_field: The VCF field to read, instead of the first of DS, HDS, GP and GT.
        build: The genome build of the files.
        chain: A chain file that lifts the positions to another build.
        fasta: The reference, after any lifting, to check REF and left-align indels against.
        source_fasta: The reference before lifting, which shows what a gVCF's blocks and unlisted sites hold.
        threads: How many threads decode.
    """

    __slots__ = ("_opened", "_stamps")  # so that `vars` holds only the options
    _opened: Cohort
    _stamps: object

    @property
    def samples(self) -> list[str]:
        """The people's IDs, in the order of the rows of `read()`."""
        return self._open().ids

    def variants(self) -> pl.DataFrame:
        """List the usable variants, each once, without decoding any dosage.

        Returns:
            A row per column of `read()`: `variant` (CHROM:POS:REF:ALT), `chrom`, `pos`, `id`, `ref`, `alt`,
            `multiallelic`, `typed`, and the file's own imputation quality `info`. `qc` gives frequencies, and
            the reason why a record is left out.
        """
        return list_variants(self._open())

    @checks_arguments
    def read(
        self,
        variants: Iterable[str] | TableLike | None = None,
        samples: Iterable[str] | None = None,
        *,
        columns: Mapping[str, str] | None = None,
        ambiguous: Ambiguous = "frequency",
    ) -> np.ndarray:
        """Read ALT dosages into memory.

        Args:
            variants: Names such as `1:100:A:G`, rsIDs or positions; or a frame or file of variants, weights
                or summary statistics. Each gets a column, which counts the ALT or effect allele that it
                names, whatever the strand and allele order of the genotypes; without alleles, their ALT. One
                that is not found or not settled is all NaN, with a warning, and it is an error if none is
                found. By default, those of `variants()`.
            samples: IDs, each of which gets a row. An unknown one is an error. By default, `samples`.
                Everyone's dosages are decoded, so `keep` is faster for a few people of many.
            columns: Columns of a table of `variants`, by their GWAS-SSF names, where they are not recognised.
            ambiguous: What settles A/T and C/G SNPs and reversed indels, as in `patchify`.

        Returns:
            float32, people × variants in the order asked, from 0 to 2 and NaN where missing.
        """
        cohort = self._open()
        people = None if samples is None else _rows_of(_as_ids(samples, "samples"), cohort)
        if variants is None:
            return read_all(cohort, people)
        is_table = isinstance(variants, os.PathLike | Frame) or _is_file(variants)
        table: Any = variants if is_table else _as_ids(variants, "variants").to_frame("variant")
        return read_listed(cohort, as_source(table, "variants"), people, columns=columns, ambiguous=ambiguous)

    def __repr__(self) -> str:
        settings = "".join(
            f", {name}={value}" for name, value in list(vars(self).items())[1:] if value is not None
        )
        with suppress(UserError, OSError):
            cohort = self._open()
            build = f" on {cohort.build}" if cohort.build else ""
            return f"<Genotypes of {len(cohort.samples):,} people{build}: {cohort.name}{settings}>"
        return f"<Genotypes that do not open: {self.paths}{settings}>"

    def __getstate__(self) -> dict[str, Any]:
        """A copy, or another process, opens the files anew."""
        return vars(self)

    @checks_arguments
    def _open(self) -> Cohort:
        if not hasattr(self, "_opened") or self._stamps != _stamps(self._opened):
            self._opened = Cohort(self)
            self._stamps = _stamps(self._opened)
        return self._opened


def _stamps(cohort: Cohort) -> dict[Path, tuple[int, int, int]]:
    """What changes when a file, a companion such as its .fam, or a table of its options is rewritten."""
    options = [
        Path(value)
        for value in vars(cohort.given).values()
        if isinstance(value, os.PathLike) or _is_file(value)
    ]
    related = (
        path.glob("*") if path.is_dir() else path.parent.glob(f"{escape(path.name.split('.')[0])}.*")
        for path in cohort.files
    )
    found = {path: path.stat() for path in chain(cohort.files, options, *related) if path.exists()}
    return {path: (stat.st_ino, stat.st_size, stat.st_mtime_ns) for path, stat in found.items()}


def _is_file(value: object) -> bool:
    return isinstance(value, str) and os.path.isfile(value)  # noqa: PTH113


def _as_ids(values: object, argument: str) -> pl.Series:
    """One value stands for a list of one, and a whole number for its digits."""
    several = isinstance(values, Iterable) and not (isinstance(values, str | Mapping) or is_frame(values))
    listed = list(values) if several else [values]  # type: ignore[call-overload]
    for value in listed:
        if not isinstance(value, str | Integral) or isinstance(value, bool):
            raise UserError(
                f"{argument} must be a list of IDs, but has a value of type {type(value).__name__}."
            )
    return pl.Series([str(value) for value in listed], dtype=pl.String)


def _rows_of(ids: pl.Series, cohort: Cohort) -> np.ndarray:
    rows = cohort.samples.select("IID").with_row_index("row")
    rows = ids.to_frame("IID").join(rows, on="IID", how="left", maintain_order="left")
    if len(unknown := rows.filter(pl.col("row").is_null())["IID"]):
        raise UserError(
            f"{cohort.name} lacks {len(unknown):,} of the samples asked for ({examples(unknown)}). "
            f"It has {examples(cohort.ids)}."
        )
    return rows["row"].to_numpy()
