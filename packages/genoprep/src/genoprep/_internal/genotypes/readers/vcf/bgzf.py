"""BGZF: gzip members of at most 64 KiB each, so that any part of a file can be inflated alone."""

import io
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any, NamedTuple

import deflate

from ....base.errors import InputError

MAX_BLOCK = 2**16
END_MARKER = bytes.fromhex("1f8b08040000000000ff0600424302001b0003000000000000000000")
_MAGIC = b"\x1f\x8b\x08\x04"
_SUBFIELD = b"\x06\x00BC\x02\x00"  # at byte 10 of a block, before its size
_HEADER = struct.Struct("<4s6x6sH")

# A virtual offset, as indexes use: the block's place in the file << 16 | a place in its inflated bytes.
Offset = int


class Member(NamedTuple):
    """A block that is still deflated."""

    start: int
    data: memoryview
    size: int  # when inflated

    @property
    def stop(self) -> int:
        return self.start + len(self.data)


def is_bgzf(start: bytes) -> bool:
    return start[:4] == _MAGIC and start[10:16] == _SUBFIELD


class _Stream(io.RawIOBase):
    def __init__(self, pieces: Iterator[bytearray]) -> None:
        self._pieces, self._piece = pieces, bytearray()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._piece = self._piece or next(self._pieces, self._piece)
        size = min(len(buffer), len(self._piece))
        buffer[:size] = self._piece[:size]
        del self._piece[:size]
        return size


class Bgzf:
    """A BGZF file. Every method may be called from any thread."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.end = path.stat().st_size - len(END_MARKER)
        if self.end < 0 or self._read(self.end, len(END_MARKER)) != END_MARKER:
            raise InputError(path, "is cut off: it lacks the BGZF end marker. Download or copy it again.")

    def members(self, start: int) -> Iterator[Member]:
        """The blocks from the one at byte `start` to the end of the file."""
        ahead, view = MAX_BLOCK, memoryview(b"")
        while start < self.end:
            if len(view) < MAX_BLOCK and start + len(view) < self.end:
                ahead = min(2 * ahead, 16 * MAX_BLOCK)
                view = memoryview(self._read(start, ahead))
            magic, subfield, last = _HEADER.unpack_from(view) if len(view) >= _HEADER.size else (0, 0, 0)
            size = int.from_bytes(view[last - 3 : last + 1], "little")
            if magic != _MAGIC or subfield != _SUBFIELD or not 27 <= last < len(view) or size > MAX_BLOCK:
                raise self._damaged(start)
            yield Member(start, view[: last + 1], size)
            start, view = start + last + 1, view[last + 1 :]

    def inflate(self, member: Member) -> bytearray:
        """The bytes of a block, checked against its CRC."""
        try:
            return deflate.gzip_decompress(member.data)
        except (deflate.DeflateError, ValueError) as error:
            raise self._damaged(member.start) from error

    def pieces(self, offset: Offset) -> Iterator[tuple[Offset, bytearray]]:
        """The inflated bytes from `offset` on, a block at a time, each with the offset of its first byte."""
        skip = offset & 0xFFFF
        for member in self.members(offset >> 16):
            piece = self.inflate(member)
            del piece[:skip]
            yield member.start << 16 | skip, piece
            skip = 0

    def open(self) -> IO[bytes]:
        """The inflated bytes as a file."""
        return io.BufferedReader(_Stream(piece for _, piece in self.pieces(0) if piece))

    def read(self, offset: Offset, size: int) -> bytes:
        """Up to `size` inflated bytes."""
        data = bytearray()
        for _, piece in self.pieces(offset):
            data += piece
            if len(data) >= size:
                break
        return bytes(data[:size])

    def advance(self, offset: Offset, size: int) -> Offset:
        """The offset `size` inflated bytes further on. A block's end is given as the next one's start."""
        size += offset & 0xFFFF
        for member in self.members(offset >> 16):
            if size < member.size:
                return member.start << 16 | size
            size -= member.size
        return self.end << 16

    def block_after(self, start: int) -> int:
        """Where the first block at or after byte `start` begins."""
        data = self._read(start, MAX_BLOCK + _HEADER.size)
        found = data.find(_MAGIC)
        while found >= 0 and not is_bgzf(data[found : found + _HEADER.size]):
            found = data.find(_MAGIC, found + 1)
        return start + found if found >= 0 else self.end

    def _read(self, start: int, size: int) -> bytes:
        with self.path.open("rb", buffering=0) as handle:
            handle.seek(start)
            return handle.read(size)

    def _damaged(self, start: int) -> InputError:
        problem = "the compressed data are damaged. Download or copy the file again."
        return InputError(self.path, problem, place=f"byte {start:,}")
