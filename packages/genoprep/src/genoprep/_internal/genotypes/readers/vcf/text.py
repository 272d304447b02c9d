"""The lines of a text VCF, in batches that threads can load independently."""

import logging
import re
import weakref
from bisect import bisect_left
from collections import deque
from collections.abc import Callable, Iterator
from functools import cache, cached_property, partial
from pathlib import Path

from ....base.errors import InputError
from ..base import block_rows
from .bgzf import Bgzf, Member, Offset
from .header import Header, open_text

log = logging.getLogger(__name__)

BATCH_BYTES = 2**24
_PADDING = 256  # bytes after the last line, since kernels look ahead
_LARGE_FILE, _MANY_MEMBERS = 2**21, 16  # enough to repay loading a kernel
PROBED_RECORDS, _PROBED_BYTES = 200, 2**18
_HEAD = re.compile(rb"(?:[^\t\n]*+\t){0,8}[^\t\n]*+")
_RETURN = ord("\r")
# Buffers are used again, since the system takes longer to hand out fresh memory than a kernel to parse it.
_spare_buffers: deque[bytearray] = deque(maxlen=8)


class _Text:
    """A buffer that is being filled up to `end`, and the places of its newlines."""

    def __init__(self) -> None:
        try:
            self.data = _spare_buffers.pop()
        except IndexError:
            self.data = bytearray()
        self.end = 0
        self.newlines: list[int] = []

    def append(self, piece: bytes | bytearray) -> None:
        self.data[self.end : self.end + len(piece)] = piece
        at = -1
        while (at := piece.find(b"\n", at + 1)) >= 0:
            self.newlines.append(self.end + at)
        self.end += len(piece)

    def inflate(self, members: list[Member]) -> int:
        """Start with as many of `members` as the kernel takes, and return their number."""
        from .inflation import inflate_members

        if len(self.data) < (size := sum(member.size for member in members)):
            self.data = bytearray(size + size // 8 + _PADDING)  # with room for the rest of the last line
        n_members, self.end, self.newlines = inflate_members(members, self.data)
        return n_members

    def keep(self, start: int, end: int) -> None:
        self.end = end
        self.newlines = self.newlines[bisect_left(self.newlines, start) : bisect_left(self.newlines, end)]


class Lines:
    """The lines of `text` from `start` on that end at `newlines`.

    `heads` has each one's first nine columns, and its samples are `text[starts[i]:stops[i]]`.
    """

    def __init__(self, text: bytearray, start: int, newlines: list[int]) -> None:
        self.text = text
        self.starts: list[int] = []
        self.stops: list[int] = []
        heads = []
        for stop in newlines:
            whole = _HEAD.match(text, start)[0]  # type: ignore[index]
            if head := whole.rstrip():
                heads.append(head)
                self.starts.append(start + len(whole) + 1)
                self.stops.append(stop - (text[stop - 1] == _RETURN))
            start = stop + 1
        self.heads = b"\n".join(heads).decode(errors="replace").split("\n") if heads else []


class TextFile:
    def __init__(self, path: Path, header: Header, bgzf: Bgzf | None) -> None:
        self.path, self.header, self.bgzf = path, header, bgzf
        self.longest_line = 2**26 + 2**9 * len(header.samples)
        self._warn = cache(log.warning)

    @cached_property
    def batch_bytes(self) -> int:
        """A person takes about four bytes a field. Without BGZF, batches wait inflated and so are smaller."""
        n_people = len(self.header.samples)
        n_fields = self.first_heads[0].rpartition("\t")[2].count(":") + 1 if self.bgzf else 1
        return min(BATCH_BYTES, block_rows(n_people) * (4 * n_fields * n_people + 128))

    def batches(self) -> Iterator[Callable[[], Lines]]:
        """Loaders of all records."""
        if self.bgzf:
            yield from self.batches_in(self.bgzf.advance(0, self.header.size), self.bgzf.end << 16)
            return
        with open_text(self.path, None) as handle:
            handle.read(self.header.size)
            while text := handle.read(self.batch_bytes):
                rest = handle.readline(self.longest_line + 1)
                self._check_length(len(rest))
                yield partial(self._join, text, rest)

    @cached_property
    def first_heads(self) -> list[str]:
        """The first nine columns of up to `PROBED_RECORDS` at the top of the file."""
        with open_text(self.path, self.bgzf) as handle:
            handle.read(self.header.size)
            lines = handle.read(_PROBED_BYTES).split(b"\n", PROBED_RECORDS)[:PROBED_RECORDS]
        return [_HEAD.match(line)[0].decode(errors="replace") for line in lines]  # type: ignore[index]

    def batches_in(self, begin: Offset, end: Offset) -> Iterator[Callable[[], Lines]]:
        """Loaders of the lines between two line boundaries of a BGZF file."""
        assert self.bgzf
        members: list[Member] = []
        size = 0
        for member in self.bgzf.members(begin >> 16):
            if member.start << 16 >= end:
                break
            if size >= self.batch_bytes:
                yield partial(self._load, members, begin, end)
                members, size = [], 0
            members.append(member)
            size += member.size
        if members:
            yield partial(self._load, members, begin, end)

    def _join(self, *pieces: bytes) -> Lines:
        text = _Text()
        for piece in pieces:
            text.append(piece)
        return self._lines(text, 0)

    def _load(self, members: list[Member], begin: Offset, end: Offset) -> Lines:
        """The lines that follow a newline in `members`, and the line at `begin` if that is in them."""
        assert self.bgzf
        text, last = _Text(), members[-1]
        n_done = text.inflate(members) if self.bgzf.end > _LARGE_FILE and len(members) >= _MANY_MEMBERS else 0
        for member in members[n_done:]:
            text.append(self.bgzf.inflate(member))
        opens = members[0].start == begin >> 16
        start = begin & 0xFFFF if opens else 0
        text.keep(start, text.end - (max(last.size - (end & 0xFFFF), 0) if last.start == end >> 16 else 0))
        if not opens:
            if not text.newlines:
                return self._lines(text, text.end)
            start = text.newlines.pop(0) + 1
        own_end = text.end
        for _, piece in self.bgzf.pieces(last.stop << 16) if last.stop << 16 < end else ():
            if (newline := piece.find(b"\n")) >= 0:
                text.append(piece[: newline + 1])
                break
            text.append(piece)
            self._check_length(text.end - own_end)
        return self._lines(text, start)

    def _check_length(self, size: int) -> None:
        if size > self.longest_line:
            raise InputError(self.path, f"is damaged: a line is longer than {self.longest_line:,} bytes.")

    def _lines(self, text: _Text, start: int) -> Lines:
        if last := text.data[text.newlines[-1] + 1 if text.newlines else start : text.end].strip():
            if last.count(b"\t") < (len(self.header.samples) + 8 if self.header.samples else 7):
                raise InputError(self.path, "is cut off in its last line. Download or copy it again.")
            self._warn("%s does not end with a newline, so its last value may be cut off.", self.path)
            text.append(b"\n")
        text.append(bytes(_PADDING))
        lines = Lines(text.data, start, text.newlines)
        weakref.finalize(lines, _spare_buffers.append, text.data)
        return lines
