"""Telling a raw data file from other text, and reading its calls."""

import logging
import re
import shutil
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import polars as pl

from ....base.errors import InputError, UserError
from ....base.loci import build_name
from ....base.outputs.scratch import scratch_folder
from ....base.tables.formats import Vocabulary
from ....base.tables.inputs import open_input
from ....base.tables.reader import open_table
from ....base.tables.text import Table
from ....genome.variants import name_chromosomes

log = logging.getLogger(__name__)

ENDING = re.compile(r"(\.(txt|tsv|csv))?(\.(gz|zip))?$", re.IGNORECASE)
# A call has a bit for each of its letters, and none if it is missing. D and I are an indel's two alleles.
BITS = {letter: 1 << i for i, letter in enumerate("ACGTDI")}
INDEL, HAPLOID = BITS["D"] | BITS["I"], 1 << len(BITS)

_HEAD, _LARGEST_MEMBER = 2**16, 2**30  # bytes
_NAMES = Vocabulary.of("rsid", "chromosome", "position", "genotype", "result", "allele1", "allele2")
# The comments use a few of these words too.
_VOCABULARY = Vocabulary(lambda cells: n if (n := _NAMES.count(cells)) >= 3 else 0, of_variants=True)
_GAP, _END = r'[ \t,;|"]+', r'[ \t,;|"]*$'
_START = rf'^[#" \ufeff]*(rsid|name){_GAP}chromosome{_GAP}position{_GAP}'
_ONE_COLUMN = re.compile(rf"{_START}(genotype|result){_END}", re.IGNORECASE | re.MULTILINE)
_TWO_COLUMNS = re.compile(rf"{_START}allele ?1{_GAP}allele ?2{_END}", re.IGNORECASE | re.MULTILINE)
# Two columns of letters may as well list variants, and those have no homozygote.
_OF_A_PERSON = re.compile(rf"AncestryDNA|{_GAP}([ACGT]){_GAP}\1{_END}", re.MULTILINE)
_BARE_ROWS = re.compile(
    rf"\A(#.*\n)*((rs|i)\d+{_GAP}\w+{_GAP}\d+{_GAP}([ACGTDI]{{2}}|--){_END}\n){{3}}", re.M
)
_BUILD = re.compile(r"\b(?:build|GRCh)\W*(\d\d)\b", re.IGNORECASE)
_NO_CALL = "-0N."
_CALLS = {
    **dict.fromkeys(["", "NA", "NC", *_NO_CALL], 0),
    **{a + b: 0 for no in _NO_CALL for other in [*BITS, no] for a, b in [(no, other), (other, no)]},
    **{a + b: BITS[a] | BITS[b] for letters in ("ACGT", "DI") for a in letters for b in letters},
    **{letter: bit | HAPLOID for letter, bit in BITS.items()},
}

col = pl.col


class RawData(NamedTuple):
    calls: pl.DataFrame  # `id`, `chrom`, `pos` and `call`, a row per probe
    build: str | None


def is_raw_data(path: Path) -> bool:
    """By its start, which has to show it since such files have any name."""
    if path.suffix.lower() == ".zip":
        return _member(path) is not None
    try:
        with open_input(path, binary=True) as handle:
            return _starts_as_raw_data(handle.read(_HEAD))
    except InputError:
        return False


def person_of(path: Path) -> str:
    return ENDING.sub("", path.name) or path.name


def read_raw_data(path: Path) -> RawData:
    with _unzipped(path) as text, open_table(text, _VOCABULARY, verbatim=True) as table:
        # A table that R or pandas wrote may start with row names.
        first = int(bool(table.header) and not (table.header or [""])[0])
        calls = pl.concat(_calls(part) for part in table.parts(range(first, table.format.width)))
    if calls.is_empty():
        raise InputError(path, "has a header and no genotypes. Download it again.")
    stated = _BUILD.search(table.format.notes)
    return RawData(calls, stated and {"36": "NCBI36"}.get(stated[1], build_name(stated[1])))


def _starts_as_raw_data(start: bytes) -> bool:
    """Text in UTF-16 passes too, so that reading it names the fault."""
    text = re.sub(r"\r\n?", "\n", start.replace(b"\0", b"").decode(errors="ignore"))
    is_ancestry = _TWO_COLUMNS.search(text) and _OF_A_PERSON.search(text)
    return bool(_ONE_COLUMN.search(text) or is_ancestry or _BARE_ROWS.match(text))


def _calls(table: Table) -> pl.DataFrame:
    letters = pl.select(pl.concat_str(table.text(i) for i in range(3, table.width))).to_series()
    calls = letters.str.to_uppercase().replace_strict(_CALLS, default=None, return_dtype=pl.UInt8)
    positions = table.text(2).str.strip_suffix(".0").cast(pl.UInt32, strict=False)
    chrom = name_chromosomes(table.text(1), human=True)
    faults = [
        (calls.is_null(), letters, "is no genotype, such as AG, A, DI or --"),
        (positions.is_null(), table.text(2), "is no position. A spreadsheet may have rounded it"),
        (~chrom.str.contains(r"^(\d\d?|X|Y|MT)$"), table.text(1), "is no human chromosome"),
    ]
    for wrong, cells, problem in faults:
        if len(rows := wrong.arg_true()):
            raise table.error(rows[0], f"{cells[rows[0]]!r} {problem}. Give the file as it was downloaded.")
    # On an autosome, one letter is half of a call.
    is_half = (col("call") >= HAPLOID) & ~col("chrom").is_in(["X", "Y", "MT"])
    probes = {"id": table.text(0), "chrom": chrom, "pos": positions.cast(pl.Int64), "call": calls}
    return pl.DataFrame(probes).with_columns(call=pl.when(is_half).then(0).otherwise("call").cast(pl.UInt8))


def _member(path: Path) -> zipfile.ZipInfo | None:
    """The raw data in a zip archive."""
    try:
        with zipfile.ZipFile(path) as archive:
            members = [m for m in archive.infolist() if _starts_as_raw_data(archive.open(m).read(_HEAD))]
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        log.warning("%s cannot be opened as a zip archive (%s). Download it again.", path, error)
        return None
    if len(members) > 1:
        raise InputError(path, f"holds {len(members)} files of raw data. Unpack it, and give those files.")
    return next(iter(members), None)


@contextmanager
def _unzipped(path: Path) -> Iterator[Path]:
    member = _member(path) if path.suffix.lower() == ".zip" else None
    if member is None:
        yield path
        return
    if member.file_size > _LARGEST_MEMBER:
        raise InputError(path, f"holds a file of over {_LARGEST_MEMBER:,} bytes. Unpack it, and give that.")
    with scratch_folder(None) as scratch, zipfile.ZipFile(path) as archive:
        text = scratch / "raw.txt"
        try:
            with text.open("wb") as handle:
                shutil.copyfileobj(archive.open(member), handle)
            yield text
        except (zipfile.BadZipFile, zlib.error, EOFError) as error:
            raise InputError(path, f"is cut off or corrupt ({error}). Download it again.") from error
        except UserError as error:
            raise UserError(str(error).replace(str(text), f"{path} ({member.filename})")) from error
