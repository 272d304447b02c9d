"""Minimac's `.info` file, which holds the imputation quality when the VCF beside it does not."""

import logging
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
import polars as pl

from ....base.tables.inputs import open_input
from ....base.tables.text import parse_numbers
from ....genome.variants import chromosome_name, name_chromosomes
from .header import read_header
from .table import variant_rows, variant_table

log = logging.getLogger(__name__)

_ROWS = 2**16
_COLUMNS = {"SNP": "id", "REF(0)": "ref", "ALT(1)": "alt", "RSQ": "info", "GENOTYPED": "typed"}


class SideFile:
    """Quality by variant. It holds a 64-bit hash in place of each name, to stay small."""

    def __init__(self, path: Path) -> None:
        parts = [part.select(_key("site"), "info", "typed") for part in _read(path)]
        self._table = pl.concat(parts).sort("site", maintain_order=True) if parts else None
        log.info("Imputation quality is taken from %s", path)

    def complete(self, variants: pl.DataFrame) -> pl.DataFrame:
        """Fill in `info` and `typed`, matching the alleles and either the position or the ID."""
        if self._table is None:
            return variants
        known = self._table["site"].to_numpy()
        for name in (_site(pl.col("chrom")), pl.col("id")):
            keys = variants.with_columns(site=name).select(_key("site"))["site"].to_numpy()
            rows = np.minimum(np.searchsorted(known, keys), len(known) - 1)
            found, side = pl.Series(known[rows] == keys), self._table[rows]
            variants = variants.with_columns(
                info=pl.coalesce("info", pl.when(found).then(side["info"])),
                typed=pl.col("typed") | (found & side["typed"]),
            )
        return variants


def find_side_file(vcf: Path) -> SideFile | None:
    """`chr1.info.gz` or `chr1.info` for `chr1.dose.vcf.gz`."""
    stem = re.sub(r"(\.dose)?\.(vcf|bcf)(\.\w+)?$", "", vcf.name, flags=re.IGNORECASE)
    for path in (vcf.with_name(f"{stem}.info.gz"), vcf.with_name(f"{stem}.info")):
        if path.is_file():
            return SideFile(path)
    return None


def _site(chrom: pl.Expr | pl.Series) -> pl.Expr:
    return pl.concat_str(chrom, "pos", separator=":")


def _key(site: str) -> pl.Expr:
    return pl.concat_str(site, "ref", "alt", separator=":").hash()


def _read(path: Path) -> Iterator[pl.DataFrame]:
    """Minimac 4.1 writes a VCF without samples, and earlier versions a table."""
    with open_input(path) as handle:
        first = handle.readline()
        names = first.upper().split()
        if first.startswith("##fileformat=VCF"):
            header = read_header(path)
            heads = (line.rstrip() for line in handle if not line.startswith("#") and line.strip())
            while batch := list(islice(heads, _ROWS)):
                found = variant_rows(path, header, batch, None, partial(chromosome_name, human=True))
                yield variant_table(list(found)).with_columns(site=_site(pl.col("chrom")))
        elif set(_COLUMNS) <= set(names):
            from ..companions import Columns

            text = replace(Columns.open(path), first_line=2)
            columns = {ours: names.index(theirs) for theirs, ours in _COLUMNS.items()}
            yield from (_from_table(path, cells) for cells in text.chunks(columns))
        else:
            log.warning("%s is not a Minimac info file and is not used.", path)


def _from_table(path: Path, cells: pl.DataFrame) -> pl.DataFrame:
    where = cells["id"].str.extract_groups(r"^(?<chrom>[^:]+):(?<pos>\d+)(?::|$)").struct.unnest()
    return cells.with_columns(where["pos"]).select(
        pl.col("ref", "alt").str.to_uppercase(),
        site=pl.coalesce(_site(name_chromosomes(where["chrom"], human=True)), "id"),
        info=parse_numbers(cells["info"].replace("-", "NA"), path, cells["line"], separator="\t"),
        typed=pl.col("typed").str.to_lowercase().is_in(["genotyped", "typed_only"]),
    )
