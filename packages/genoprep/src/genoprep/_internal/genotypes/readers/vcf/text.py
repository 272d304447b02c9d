"""The lines of a text VCF, in batches that threads can load independently."""

import logging
import re
import weakref
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import cache, partial
from pathlib import Path

from ....base.errors import InputError
from ..base import block_rows
from .bgzf import Bgzf, Member, Offset
from .header import Header, open_text

log = logging.getLogger(__name__)

BATCH_BYTES = 2**23
_PADDING = 256  # bytes after the last line, since kernels look ahead
_PROBED_BYTES = 2**18
_HEAD = re.compile(rb"(?:[^\t\n]*+\t){0,8}[^\t\n]*+")
_RETURN = ord("\r")
# Buffers are used again, since the system takes longer to hand out fresh memory than a kernel to parse it.
_spare_buffers: deque[bytearray] = deque(maxlen=8)


class Lines:
    """Whole lines in `text[start:end]`.

    `heads` has each one's first nine columns, and its samples are `text[starts[i]:stops[i]]`.
    """

    def __init__(self, text: bytearray, start: int, end: int) -> None:
        self.text = text
        self.starts: list[int] = []
        self.stops: list[int] = []
        heads, at = [], start
        while at < end:
            head = _HEAD.match(text, at)[0]  # type: ignore[index]
            start = at + len(head)
            stop = text.index(b"\n", start)
            at = stop + 1
            if head := head.rstrip():
                heads.append(head)
                self.starts.append(start + 1)
                self.stops.append(stop - (text[stop - 1] == _RETURN))
        self.heads = b"\n".join(heads).decode(errors="replace").split("\n") if heads else []


class TextFile:
    def __init__(self, path: Path, header: Header, bgzf: Bgzf | None) -> None:
        self.path, self.header, self.bgzf = path, header, bgzf
        n_people = len(header.samples)
        self.longest_line = 2**26 + 2**9 * n_people
        # A person takes four bytes in a record of calls, and more in one of dosages.
        self.batch_bytes = min(BATCH_BYTES, block_rows(n_people) * (4 * n_people + 128))
        self._warn = cache(log.warning)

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
                yield partial(self._lines, [text, rest], skip_first=False)

    def first_heads(self, most: int) -> list[str]:
        """The first nine columns of up to `most` records at the top of the file."""
        with open_text(self.path, self.bgzf) as handle:
            handle.read(self.header.size)
            lines = handle.read(_PROBED_BYTES).split(b"\n", most)[:most]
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

    def _load(self, members: list[Member], begin: Offset, end: Offset) -> Lines:
        """The lines that follow a newline in `members`, and the line at `begin` if that is in them."""
        opens = members[0].start == begin >> 16
        return self._lines(self._inflate(members, begin, end, owns_line=opens), skip_first=not opens)

    def _inflate(
        self, members: list[Member], begin: Offset, end: Offset, *, owns_line: bool
    ) -> Iterator[bytearray]:
        assert self.bgzf
        for member in members:
            piece = self.bgzf.inflate(member)
            if member.start == end >> 16:
                del piece[end & 0xFFFF :]
            if member.start == begin >> 16:
                del piece[: begin & 0xFFFF]
            owns_line = owns_line or b"\n" in piece
            yield piece
        if owns_line and members[-1].stop << 16 < end:
            size = 0
            for _, piece in self.bgzf.pieces(members[-1].stop << 16):
                if (newline := piece.find(b"\n")) >= 0:
                    yield piece[: newline + 1]
                    return
                size += len(piece)
                self._check_length(size)
                yield piece

    def _check_length(self, size: int) -> None:
        if size > self.longest_line:
            raise InputError(self.path, f"is damaged: a line is longer than {self.longest_line:,} bytes.")

    def _lines(self, pieces: Iterable[bytes | bytearray], *, skip_first: bool) -> Lines:
        try:
            text = _spare_buffers.pop()
        except IndexError:
            text = bytearray()
        end = 0
        for piece in pieces:
            text[end : end + len(piece)] = piece
            end += len(piece)
        start = (text.find(b"\n", 0, end) + 1 or end) if skip_first else 0
        text[end : end + 1 + _PADDING] = b"\n" + bytes(_PADDING)
        if start < end and (last := text[text.rfind(b"\n", 0, end) + 1 : end].strip()):
            if last.count(b"\t") < (len(self.header.samples) + 8 if self.header.samples else 7):
                raise InputError(self.path, "is cut off in its last line. Download or copy it again.")
            self._warn("%s does not end with a newline, so its last value may be cut off.", self.path)
        lines = Lines(text, start, end)
        weakref.finalize(lines, _spare_buffers.append, text)
        return lines
