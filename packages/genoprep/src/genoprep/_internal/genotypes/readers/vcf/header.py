"""The header of a VCF or BCF file."""

import re
from collections.abc import Iterable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import IO, NamedTuple

from ....base.errors import InputError
from ....base.tables.inputs import LONGEST_LINE, open_input, refuse_archive
from ..base import MAX_SAMPLES
from .bgzf import Bgzf

MAX_HEADER_BYTES = 2**30
COLUMNS = ["#CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO"]
_DECLARATION = re.compile(r"##(contig|INFO|FORMAT)=<(.*)>")
_ATTRIBUTE = re.compile(r'(\w+)=("(?:[^"\\]|\\.)*"|[^,]*)')


class Header(NamedTuple):
    samples: list[str]
    # Per kind (`contig`, `INFO`, `FORMAT`) and ID, the attributes of the line that declares it.
    declared: dict[str, dict[str, dict[str, str]]]
    by_plink: bool
    leading_phase: bool  # since VCF 4.4, a call may start with / or |
    binary: bool
    size: int  # in inflated bytes

    @property
    def provisional_ref(self) -> bool:
        """Whether PLINK wrote the file, so that REF may be just the commoner allele."""
        return self.by_plink or "PR" in self.declared["INFO"]

    @property
    def phred_gp(self) -> bool:
        """Whether GP is phred-scaled, as it was defined before VCF 4.3 and as DRAGEN writes it."""
        return "phred" in self.declared["FORMAT"].get("GP", {}).get("Description", "").lower()


def open_text(path: Path, bgzf: Bgzf | None) -> AbstractContextManager[IO[bytes]]:
    return bgzf.open() if bgzf else open_input(path, binary=True, any_length=True)


def read_header(path: Path, bgzf: Bgzf | None = None) -> Header:
    with open_text(path, bgzf) as handle:
        start = handle.read(9)
        if start.startswith(b"BCF\x02"):
            size = int.from_bytes(start[5:], "little")
            if size > MAX_HEADER_BYTES:
                raise InputError(path, f"is damaged: its header claims {size:,} bytes. Copy it again.")
            return _parse(path, handle.read(size).rstrip(b"\0").splitlines(), binary=True, size=9 + size)
    with open_text(path, bgzf) as handle:
        lines = _header_lines(handle)
    return _parse(path, lines, binary=False, size=sum(map(len, lines)))


def _header_lines(handle: IO[bytes]) -> list[bytes]:
    lines, room = [], MAX_HEADER_BYTES
    while line := handle.readline(min(room, LONGEST_LINE)):
        if line.startswith(b"#CHROM") and not line.endswith(b"\n"):  # only the samples may take more
            line += handle.readline(room - len(line))
        lines.append(line)
        room -= len(line)
        if line.strip() and not line.removeprefix(b"\xef\xbb\xbf").startswith(b"##"):
            break
    return lines


def _parse(path: Path, raw: Iterable[bytes], *, binary: bool, size: int) -> Header:
    *meta, last = [line.decode("utf-8-sig", "replace").strip() for line in raw] or [""]
    names = last.split("\t")
    if [name.upper() for name in names[:8]] != COLUMNS or names[8:9] not in ([], ["FORMAT"]):
        refuse_archive(path)
        raise InputError(
            path,
            "is not a VCF, or its header is cut off: no line has #CHROM, POS, ID, REF, ALT, QUAL, FILTER, "
            "INFO and FORMAT, separated by tabs, above the records.",
        )
    if len(names) - 9 > MAX_SAMPLES:
        raise InputError(path, f"has more than {MAX_SAMPLES:,} samples. Split it.")
    if "\ufffd" in last:
        raise InputError(path, "has sample IDs that are not UTF-8 text. Mend them with `bcftools reheader`.")
    declared: dict[str, dict[str, dict[str, str]]] = {"contig": {}, "INFO": {}, "FORMAT": {}}
    for match in filter(None, map(_DECLARATION.fullmatch, meta)):
        attributes = dict(_ATTRIBUTE.findall(match[2]))
        declared[match[1]].setdefault(attributes.get("ID", ""), attributes)
    by_plink = any(line.startswith("##source=PLINKv2") for line in meta)
    leading_phase = bool(meta) and re.match(r"##fileformat=VCFv4\.[4-9]", meta[0]) is not None
    return Header(names[9:], declared, by_plink, leading_phase, binary, size)
