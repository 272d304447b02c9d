"""A file that shows whether the process that made it still lives.

That process holds a lock on it, which the system releases however the process ends. Some file systems have no
locks, or keep them to one machine, so the process also touches the file now and then.
"""

import fcntl
import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_BEAT, _SILENCE = 30, 600  # seconds between touches, and without one before a holder counts as dead
_BOOT = Path("/proc/sys/kernel/random/boot_id")


@contextmanager
def hold(path: Path) -> Iterator[None]:
    """Make the lease `path`, which lasts as long as the block."""
    ended = threading.Event()

    def beat() -> None:
        while not ended.wait(_BEAT):
            with suppress(OSError):
                os.utime(path)

    with path.open("xb", buffering=0) as file:
        # The machine is named only once the lock is held: until then the new file counts as touched.
        with suppress(OSError):
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            file.write(_machine())
        threading.Thread(target=beat, daemon=True).start()
        try:
            yield
        finally:
            ended.set()


def is_locked(path: Path) -> bool | None:
    """None where locks cannot tell."""
    try:
        with path.open("rb") as file:
            if not (machine := file.read()):
                return None
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except OSError:
        return None
    return False if machine == _machine() else None


def has_lapsed(path: Path) -> bool:
    locked = is_locked(path)
    return time.time() - path.stat().st_mtime > _SILENCE if locked is None else not locked


def _machine() -> bytes:
    """Containers have host names of their own, but share their kernel's locks."""
    return _BOOT.read_bytes() if _BOOT.exists() else os.uname().nodename.encode()
