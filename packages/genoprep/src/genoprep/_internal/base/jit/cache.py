"""Machine code on disk: a line of JSON, then an object file."""

import json
import os
import sys
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

_NO_MATTER = {"NUMBA_CACHE_DIR", "NUMBA_NUM_THREADS"}


class Code(NamedTuple):
    binary: bytes  # empty if the kernel cannot do without numba
    returns: Any  # the kinds of what it returns, as `calling` reads them
    helpers: list[str]  # the symbols that it takes from numba's C libraries
    sources: list[str]  # the files that it was compiled from


def find(function: Any, kinds: object, make: Callable[[], Code]) -> Code:
    """The code of `function` for arguments of these `kinds`. With no folder to write, each run makes it."""
    source = Path(function.__code__.co_filename)
    if function.__closure__ or not source.is_file():
        return make()
    key = repr(
        [str(source.resolve()), function.__qualname__, function.__code__.co_firstlineno, kinds, _target()]
    )
    name = f"{source.stem}.{function.__name__}.{zlib.crc32(key.encode()):08x}.kernel"
    paths = [folder / name for folder in _folders(source)]
    for path in paths:
        with suppress(OSError, ValueError):  # it is absent, or was cut off
            head, _, binary = path.read_bytes().partition(b"\n")
            seal, *facts = json.loads(head)
            if seal == _seal(key, code := Code(binary, *facts)):
                return code
    code = make()
    content = json.dumps([_seal(key, code), *code[1:]]).encode() + b"\n" + code.binary
    for path in paths:
        with suppress(OSError):
            _save(path, content)
            break
    return code


def _save(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_suffix(f".{os.urandom(4).hex()}")
    try:
        partial.write_bytes(content)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _folders(source: Path) -> list[Path]:
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        return [Path(chosen)]
    users = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111 (may have no home)
    return [source.with_name("__pycache__"), Path(users, "numba")]


def _seal(key: str, code: Code) -> list[object]:
    """What must be as it was when the code was made."""
    return [key, zlib.crc32(code.binary), *map(_stamp, code.sources)]


def _stamp(file: str | Path) -> str:
    status = Path(file).stat()
    return f"{status.st_mtime_ns} {status.st_size}"


@cache
def host_features() -> str:
    from llvmlite import binding

    with suppress(RuntimeError):  # LLVM cannot tell on every processor
        return str(binding.get_host_cpu_features().flatten())
    return ""


@cache
def _target() -> list[object]:
    """The processor, the compiler and its settings."""
    from llvmlite import binding

    tools = [spec.origin for name in ("numba", "llvmlite") if (spec := find_spec(name)) and spec.origin]
    settings = [item for item in os.environ.items() if item[0][:6] == "NUMBA_" and item[0] not in _NO_MATTER]
    stamps = [*map(_stamp, tools), *map(_stamp, sorted(Path(__file__).parent.glob("*.py")))]
    return [binding.get_host_cpu_name(), host_features(), sys.version, *stamps, *sorted(settings)]
