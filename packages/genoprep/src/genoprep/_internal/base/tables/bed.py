"""Named intervals from a BED file, or from a table with such headings."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain

import polars as pl

from ..errors import InputError, examples
from ..sources import TableSource
from .formats import Vocabulary, find_format, split_line
from .text import parse_numbers, plain_name

_BUILD = re.compile(r"(?i)(?<![a-z])(?:GRC([hm]\d\d)|(hg19|hg38))(?!\d)")
# Of BED, UCSC's Table Browser and BioMart, the best first.
_HEADINGS = {
    "chrom": ("chrom", "chr", "chromosome", "seqname", "seqnames", "chromosomescaffoldname"),
    "start": ("start", "chromstart", "txstart", "genestartbp", "startposition"),
    "end": ("end", "stop", "chromend", "txend", "geneendbp", "endposition"),
    "gene": (
        "genename",
        "symbol",
        "genesymbol",
        "hgncsymbol",
        "name2",
        "gene",
        "name",
        "geneid",
        "genestableid",
    ),
    "strand": ("strand",),
}
_BED = {"chrom": 0, "start": 1, "end": 2, "gene": 3, "strand": 5}
_BED_CURE = "Give a chromosome, start, end and gene, in that order or under those headings."

col = pl.col
Lines = Iterable[tuple[int, str]]


def records(handle: Iterable[str], comments: list[str]) -> Iterator[tuple[int, str]]:
    """The lines that hold something, with their numbers. Those passed over are added to `comments`."""
    for number, line in enumerate(handle, 1):
        if line.startswith("##FASTA"):
            return
        if line.startswith("#") and _count_headings(line.split("\t")):  # UCSC's
            yield number, line[1:].rstrip("\r\n")
        elif line.lstrip('"').startswith(("#", "track ", "track\t", "browser ", "sep=")):
            comments.append(line)
        elif line.strip('\t;,|" \r\n'):
            yield number, line.rstrip("\r\n")


def check_build(path: TableSource, comments: list[str], build: str | None, of: str = "patches") -> None:
    """The header's last word counts: GENCODE's for GRCh37 says that it was mapped there from GRCh38."""
    named = [
        f"GRC{grc.lower()}" if grc else {"hg19": "GRCh37", "hg38": "GRCh38"}[ucsc.lower()]
        for grc, ucsc in _BUILD.findall("".join(comments))
    ]
    if build and build.startswith("GRC") and named and named[-1] != build:
        raise InputError(path, f"is on {named[-1]}, and the {of} are on {build}. Use genes of {build}.")


def read_bed(path: TableSource, lines: Lines) -> pl.DataFrame:
    """BED's columns in its order, or in that of a header. `start` comes back 1-based."""
    lines = list(lines)
    form = find_format(path, [line for _, line in lines[:400]], Vocabulary(_count_headings))
    rows, at = [(number, split_line(line, form.separator)) for number, line in lines], _BED
    if form.names:
        (number, header), names = rows[form.skip - 1], [*map(plain_name, form.names)]
        at = {key: names.index(h) for key, ours in _HEADINGS.items() for h in ours[::-1] if h in names}
        if lacking := [key for key in _BED if key not in {*at, "strand"}]:
            problem = f"has no heading for {examples(lacking)}. {_BED_CURE}"
            raise InputError(path, problem, place=f"line {number}")
        rows = [row for row in rows[form.skip :] if row[1] != header]
    if not rows:
        raise InputError(path, "lists no genes.")
    text = pl.DataFrame(
        {
            key: [cells[at[key]] if at.get(key, len(cells)) < len(cells) else None for _, cells in rows]
            for key in _BED
        },
        dict.fromkeys(_BED, pl.String),
    )
    sound = (col("chrom") != "") & col("start").str.contains(r"^\d") & ~col("gene").is_in(["+", "-"])
    if len(wrong := text.select(~sound.fill_null(False)).to_series().arg_true()):
        number, cells = rows[wrong[0]]
        problem = f"{examples(cells, 4)} is neither a GTF record nor a BED record with a name. {_BED_CURE}"
        raise InputError(path, problem, place=f"line {number}")
    numbers = pl.Series([number for number, _ in rows])
    start, end = (
        parse_numbers(cells, path, numbers, separator=form.separator) for cells in text["start", "end"]
    )
    if len(wrong := ((end < start) | (start % 1 != 0) | (end % 1 != 0)).fill_null(True).arg_true()):
        problem = "needs whole numbers of bases for its start and end, the start first."
        raise InputError(path, problem, place=f"line {numbers[wrong[0]]}")
    genes = text.with_columns(
        start=start.cast(pl.Int64) + 1,
        end=end.cast(pl.Int64),
        strand=col("strand").fill_null(".").replace({"1": "+", "-1": "-"}),
        coding=True,
    ).filter(~col("gene").is_in(["", "."]))
    if genes["gene"].str.contains(r"^[\d.]+$").all():  # scores or positions, in the place of names
        raise InputError(path, f"names no gene. {_BED_CURE}")
    return genes


def _count_headings(cells: list[str]) -> int:
    names = set(map(plain_name, cells))
    is_header = len(cells) > 2 and not names.isdisjoint(_HEADINGS["chrom"])
    return len(names.intersection(chain(*_HEADINGS.values()))) if is_header else 0
