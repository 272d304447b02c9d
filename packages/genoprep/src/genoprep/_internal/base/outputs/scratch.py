"""Hidden folders to work in, and the renaming that makes an output appear whole."""

import logging
import os
import re
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from glob import escape
from pathlib import Path

from ..errors import UserError
from ..sources import StrPath
from . import leases
from .manifest import stem

log = logging.getLogger(__name__)

_ENDING = f".{'[0-9a-f]' * 8}.tmp"
_LEASE, _REPLACED = "scratch-lease", "replaced"
_DAY = 24 * 3600


@contextmanager
def scratch_folder(near: StrPath | None) -> Iterator[Path]:
    """A hidden folder on the same disk as `near`. It is removed afterwards or, after a kill, by `sweep`.

    Work that has no output gets a private folder among the system's temporary files.
    """
    mode = 0o777 if near else 0o700
    if not near:
        from tempfile import gettempdir

        near = Path(gettempdir(), __name__.partition(".")[0])
    near = Path(near).absolute()
    folder = near.with_name(f".{near.name}.{os.urandom(4).hex()}.tmp")
    folder.mkdir(mode, parents=True)
    try:
        with leases.hold(folder / _LEASE):
            yield folder
    finally:
        with suppress(OSError):
            _remove(folder)
        sweep(near)


@contextmanager
def sole_use(work: Path) -> Iterator[None]:
    """Keep other commands from `work`, which holds unfinished work, and stop if one has it now."""
    with scratch_folder(work) as own:
        if any(other != own and leases.is_locked(other / _LEASE) for other in _scratch_folders(work)):
            raise UserError(f"Another command is working in {work}. Wait for it, or choose another name.")
        yield


def flush(built: Path) -> None:
    """Have the file or folder on disk. That may take long, and is where a network's disk says it is full."""
    for file in [built] if built.is_file() else filter(Path.is_file, built.rglob("*")):
        with file.open("rb+") as handle:
            os.fsync(handle.fileno())


def publish(built: Path, target: Path) -> None:
    """`flush` the file or folder `built` and rename it to `target`, replacing what is there."""
    flush(built)
    if not target.is_dir():
        built.replace(target)
        return
    with scratch_folder(target) as bin_:
        target.rename(bin_ / _REPLACED)
        built.rename(target)


def sweep(near: Path) -> bool:
    """Remove the scratch folders that killed commands left for `near`. Returns whether there were any."""
    swept = False
    for folder in _scratch_folders(near):
        with suppress(OSError):  # it is another user's, or another process is sweeping too
            if _is_abandoned(folder):
                _remove(folder)
                log.info("Removed %s, which a killed command had left.", folder.name)
                swept = True
    return swept


def delete(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink()


def sweep_inside(folder: Path) -> None:
    for path in list(folder.rglob(f".*{_ENDING}")):
        sweep(_served(path))


def undecided(near: Path) -> list[Path]:
    """The scratch folders for `near` whose commands are not known to be running."""
    return [folder for folder in _scratch_folders(near) if not leases.is_locked(folder / _LEASE)]


def _scratch_folders(near: Path) -> list[Path]:
    near = near.absolute()
    found = near.parent.glob(f".{escape(near.name)}{_ENDING}")
    return [path for path in found if path.is_dir() and not path.is_symlink()]


def _served(scratch: Path) -> Path:
    return scratch.with_name(scratch.name[1:].rsplit(".", 2)[0])


def _is_abandoned(folder: Path) -> bool:
    if (folder / _LEASE).exists():
        return leases.has_lapsed(folder / _LEASE)
    # The first release took no lease, so its folders are known by what it put in them, and by their age.
    own = rf"output|{_REPLACED}|(extract\d+|units)\.npy|\.?{re.escape(stem(_served(folder)))}(\..*)?"
    changed = max(path.lstat().st_mtime for path in [folder, *folder.rglob("*")])
    return time.time() - changed > _DAY and all(re.fullmatch(own, path.name) for path in folder.iterdir())


def _remove(scratch: Path) -> None:
    """A folder that `publish` moved aside goes back first, unless another has taken its place."""
    if (old := scratch / _REPLACED).is_dir():
        target = _served(scratch)
        old.rename(scratch / "discarded" if target.exists() else target)  # half deleted, it must not return
    # The lease goes last, so that after a kill in here the rest is still swept.
    for path in sorted(scratch.iterdir(), key=lambda path: path.name == _LEASE):
        delete(path)
    scratch.rmdir()
