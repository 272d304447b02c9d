"""Genes from the user's GTF, GFF3 or BED file, and those of each patch."""

import logging
import re
from collections.abc import Iterable
from functools import cache
from itertools import chain
from urllib.parse import unquote

import numpy as np
import polars as pl

from ..base.errors import InputError, examples
from ..base.sources import TableSource
from ..base.tables.bed import Lines, check_build, read_bed, records
from ..base.tables.inputs import open_input
from ..base.tables.spelling import spelling, whole_number
from .loci import name_chromosomes

log = logging.getLogger(__name__)

NEAR_BP = 1_000_000
_CODING = "protein_coding"
_ATTRIBUTE = re.compile(r'(\w+)(?:=([^;]*)|\s+"+([^"]*)")')  # a spreadsheet doubles the quotes
_NAME_KEYS = ("gene_name", "gene", "Name", "gene_id", "ID")

col = pl.col


def read_genes(path: TableSource, chromosomes: Iterable[str], build: str | None = None) -> pl.DataFrame:
    """`chrom`, `start` and `end` (1-based, inclusive), `gene`, `strand` and `coding`, in order of position.

    Overlapping records of one name, such as a gene's transcripts, become one.
    """
    comments: list[str] = []
    with open_input(path) as handle:
        lines = records(handle, comments)
        first = next(lines, None)
        if first is None:
            raise InputError(path, "lists no genes.")
        check_build(path, comments, build)
        cells = first[1].split("\t")
        is_gtf = len(cells) >= 9 and whole_number(cells[1]) is None and whole_number(cells[3]) is not None
        genes = (_read_gtf if is_gtf else read_bed)(path, chain([first], lines))
    ours = set(chromosomes)
    genes = name_chromosomes(genes, ours, path).sort("chrom", "gene", "start")
    if lacking := sorted(ours - set(genes["chrom"])):
        log.warning("%s has no gene on chromosome %s.", path, examples(lacking))
    apart = (col("start") > col("end").cum_max().shift()).fill_null(True).cum_sum().over("chrom", "gene")
    return (
        genes.group_by("chrom", "gene", piece=apart)
        .agg(col("start").min(), col("end").max(), col("strand").first(), col("coding").any())
        .sort("chrom", "start", "end", "gene")
        .select("chrom", "start", "end", "gene", "strand", "coding")
    )


def _read_gtf(path: TableSource, lines: Lines) -> pl.DataFrame:
    """The `gene` records or, in a file that has none, such as UCSC's, the extent of each transcript."""
    genes: list[tuple] = []
    parts: list[tuple] = []
    for number, line in lines:
        cells = line.split("\t", 8)
        span = [int(cell) if cell.isdecimal() else whole_number(cell) for cell in cells[3:5]]
        if len(cells) < 9 or None in span:
            problem = "is not a GTF record: nine cells between tabs, with positions in the fourth and fifth."
            raise InputError(path, f"{line[:80]!r} {problem}", place=f"line {number}")
        is_gene = _is_gene(cells[2])
        if genes and not is_gene:
            continue
        about = {key: unquote(bare) or quoted for key, bare, quoted in _ATTRIBUTE.findall(cells[8])}
        if name := next((about[key] for key in _NAME_KEYS if about.get(key)), None):
            kind = about.get("gene_type") or about.get("gene_biotype") or about.get("biotype") or _CODING
            record = cells[0], *span, name, cells[6], kind == _CODING
            (genes if is_gene else parts).append(
                (*record, str(number) if is_gene else about.get("transcript_id"))
            )
    if not (genes or parts):
        raise InputError(path, "names no gene: no record has a gene_name, Name or gene_id.")
    columns = ["chrom", "start", "end", "gene", "strand", "coding", "unit"]
    table = pl.DataFrame(genes or parts, columns, schema_overrides={"unit": pl.String}, orient="row")
    return table.group_by("chrom", "gene", "unit", maintain_order=True).agg(
        col("start").min(), col("end").max(), col("strand").first(), col("coding").any()
    )


@cache
def _is_gene(feature: str) -> bool:
    return spelling(feature).endswith("gene")  # GFF3 also has ncRNA_gene and pseudogene


def name_patches(spans: pl.DataFrame, genes: pl.DataFrame) -> pl.DataFrame:
    """For each of `spans`, the `genes` that it overlaps, and one `gene` to call it by.

    Protein-coding genes come first, then those nearest to `pos`, the patch's place of interest. A patch with
    none is called `near` the nearest within `NEAR_BP`.
    """
    by_chromosome = {
        chrom: [column.to_numpy() for column in part["start", "end", "coding", "gene"]]
        for (chrom,), part in genes.partition_by("chrom", as_dict=True).items()
    }
    rows: list[tuple[str | None, str | None]] = []
    for chrom, first, last, pos in spans["chrom", "start", "end", "pos"].iter_rows():
        if chrom not in by_chromosome:
            rows.append((None, None))
            continue
        start, end, coding, names = by_chromosome[chrom]
        gap = np.maximum(start - last, first - end)
        inside = np.flatnonzero(gap <= 0)
        distance = np.maximum(start - pos, pos - end).clip(0)
        ranked = dict.fromkeys(names[i] for i in inside[np.lexsort((distance[inside], ~coding[inside]))])
        nearest = f"near {names[gap.argmin()]}" if gap.min() <= NEAR_BP else None
        rows.append((next(iter(ranked), nearest), ", ".join(ranked) or None))
    return pl.DataFrame(rows, {"gene": pl.String, "genes": pl.String}, orient="row")
