"""Opening a file that a user brings: plain or compressed, but no archive, and no line without an end."""

import io
import re
import zlib
from codecs import BOM_UTF8
from collections import deque
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np

from ..errors import InputError
from ..sources import Frame, TableSource
from .frames import as_file

LONGEST_LINE = 2**26  # bytes: a header that names two million variants is shorter
_PIECE = 2**18
_BGZF_START = b"\x06\x00BC\x02\x00"  # bytes 10 to 15 of every block
_BGZF_END = _BGZF_START + b"\x1b\x00\x03\x00" + bytes(8)
_NOT_UTF8 = "is not UTF-8 text. Save it as CSV or TSV in UTF-8."
_SAVE_AS_TEXT = "Save the sheet as CSV or TSV in UTF-8."
_UNPACK = "and give the file that it holds."
# By how a file starts, once it is decompressed. A workbook is a zip archive with known members.
_ARCHIVES = {
    rb"PK\x03\x04.{26}(\[Content_Types\]|_rels/|docProps/|xl/)": f"an Excel workbook. {_SAVE_AS_TEXT}",
    rb"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1": f"an Excel workbook. {_SAVE_AS_TEXT}",
    rb"PK\x03\x04.{26}mimetype": f"an OpenDocument workbook. {_SAVE_AS_TEXT}",
    rb"PK(\x03\x04|\x05\x06|\x07\x08)": f"a zip archive. Unpack it with `unzip`, {_UNPACK}",
    rb".{257}ustar(\x00|  \x00)": f"a tar archive. Unpack it with `tar -xf`, {_UNPACK}",
    rb"7z\xbc\xaf\x27\x1c": f"a 7z archive. Unpack it with `7z x`, {_UNPACK}",
    rb"Rar!\x1a\x07": f"a RAR archive. Unpack it with `unrar x`, {_UNPACK}",
}


@contextmanager
def open_input(path: TableSource, *, binary: bool = False, any_length: bool = False) -> Iterator[IO[Any]]:
    """Open a plain or compressed file. An archive, or one that is cut off or not UTF-8, is an `InputError`.

    So is a line past `LONGEST_LINE`, unless the caller sets a limit of its own with `any_length`.
    """
    from xopen import xopen  # which loads every decompressor

    try:
        with as_file(path) if isinstance(path, Frame) else xopen(path, "rb", threads=0) as source:
            handle = io.BufferedReader(_Lines(path, source, any_length=any_length), 2**16)
            start = handle.peek()
            for signature, kind in _ARCHIVES.items():
                if re.match(signature, start, re.DOTALL):
                    raise InputError(path, f"is {kind}")
            yield handle if binary else io.TextIOWrapper(handle, "utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(path, _NOT_UTF8) from error
    except Exception as error:
        # Each decompressor that xopen may choose has its own exception class.
        raised = type(error)
        damaged = raised.__name__ in {"BadGzipFile", "IsalError", "ZstdError", "LZMAError"}
        if damaged or isinstance(error, EOFError | zlib.error) or raised.__module__.startswith("zlib_ng"):
            raise InputError(path, f"is cut off or corrupt ({error}). Copy or download it again.") from error
        raise


def refuse_archive(path: TableSource) -> None:
    """For a file that a library will open, or that fits no format."""
    if isinstance(path, Path) and path.is_file():
        with open_input(path, binary=True):
            pass


def read_blocks(path: TableSource, size: int) -> Generator[bytes]:
    """Runs of whole lines, of about `size` bytes. Every line ends in LF or CRLF."""
    _check_bgzf_end(path)
    with open_input(path, binary=True, any_length=True) as handle:
        rest = handle.read(len(BOM_UTF8)).removeprefix(BOM_UTF8)
        while more := handle.read(size):
            if b"\n" not in more:  # old Macs end lines with a CR, but a last CR may be half of a CRLF
                rest, more = re.sub(rb"\r\n?", b"\n", rest), more[:-1].replace(b"\r", b"\n") + more[-1:]
            end = more.rfind(b"\n") + 1
            _check_line(path, len(rest) + (more.find(b"\n") if end else len(more)))
            if end:
                yield _without_lone_returns(b"".join([rest, memoryview(more)[:end]]))
                rest = b""
            rest += more[end:]
        if rest:
            _check_line(path, len(rest))
            yield _without_lone_returns(rest + b"\n")


def read_ahead(blocks: Iterator[bytes], n_blocks: int) -> Generator[bytes]:
    """`blocks`, taken by a thread."""
    thread = ThreadPoolExecutor(1)
    try:
        ahead = deque(thread.submit(next, blocks, b"") for _ in range(n_blocks))
        while block := ahead.popleft().result():
            ahead.append(thread.submit(next, blocks, b""))
            yield block
    finally:
        thread.shutdown(cancel_futures=True)


def decode(path: TableSource, text: bytes) -> str:
    """Without byte order marks, of which joined files have several."""
    try:
        return text.decode().replace("\ufeff", "")
    except UnicodeDecodeError as error:
        raise InputError(path, _NOT_UTF8) from error


def count_byte(text: bytes, byte: bytes) -> int:
    """Several times as fast as `bytes.count`."""
    data = np.frombuffer(text, np.uint8)
    return sum(int(np.count_nonzero(data[i : i + _PIECE] == ord(byte))) for i in range(0, len(data), _PIECE))


def _without_lone_returns(block: bytes) -> bytes:
    """A CR ends a line, unless all are at the ends of cells, where `paste` leaves them."""
    if b"\r" not in block:
        return block
    data = np.frombuffer(block, np.uint8)
    if (data[np.flatnonzero(data == ord("\r")) + 1] == ord("\n")).all():
        return block
    are_line_ends = re.search(rb"\r[^\s,;]", block)
    return re.sub(rb"\r\n?", b"\n", block) if are_line_ends else block.replace(b"\r", b"")


def _check_bgzf_end(path: TableSource) -> None:
    """A bgzip file that is cut between two blocks inflates without an error."""
    if isinstance(path, Frame) or not path.is_file():
        return
    with path.open("rb") as handle:
        if handle.read(16)[10:] == _BGZF_START:
            handle.seek(max(path.stat().st_size - len(_BGZF_END), 0))
            if handle.read() != _BGZF_END:
                raise InputError(
                    path, "is cut off (bgzip's end marker is missing). Copy or download it again."
                )


def _check_line(path: TableSource, n_bytes: int) -> None:
    if n_bytes > LONGEST_LINE:
        problem = f"has a line that is longer than the limit of {LONGEST_LINE:,} bytes."
        raise InputError(path, f"{problem} Is it the right file, and are its line ends intact?")


class _Lines(io.RawIOBase):
    """The bytes of `source`, which stop as soon as a line grows too long."""

    def __init__(self, path: TableSource, source: IO[bytes], *, any_length: bool) -> None:
        self._path, self._source, self._any_length = path, source, any_length
        self._open_line = 0  # its bytes so far

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if self._any_length:
            return self._source.readinto(buffer)  # type: ignore[attr-defined]
        piece = self._source.read(min(len(buffer), _PIECE))
        if self._open_line + len(piece) > LONGEST_LINE:
            _check_line(self._path, self._open_line + len(re.split(rb"[\r\n]", piece, maxsplit=1)[0]))
        newline = piece.rfind(b"\n")
        end = max(newline, piece.rfind(b"\r", newline + 1))
        self._open_line = self._open_line + len(piece) if end < 0 else len(piece) - end - 1
        buffer[: len(piece)] = piece
        return len(piece)
