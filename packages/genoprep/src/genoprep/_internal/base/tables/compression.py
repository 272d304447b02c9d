"""`xopen` loads every decompressor, which is a twentieth of a short command. Plain files do without it."""

from pathlib import Path
from typing import IO, Literal

_ENDINGS = (".gz", ".bz2", ".xz", ".zst")
_STARTS = (b"\x1f\x8b", b"BZh", b"\xfd7zXZ\0", b"\x28\xb5\x2f\xfd")


def open_bytes(path: Path, mode: Literal["rb", "wb"]) -> IO[bytes]:
    """Through the compression that the name or, on reading, the content shows."""
    if not path.name.endswith(_ENDINGS) and (mode == "wb" or _is_plain(path)):
        return path.open(mode)
    from xopen import xopen

    return xopen(path, mode, threads=0)


def _is_plain(path: Path) -> bool:
    if not path.is_file():  # a pipe can be read only once
        return False
    with path.open("rb", buffering=0) as handle:
        return not handle.read(6).startswith(_STARTS)
