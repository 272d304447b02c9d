"""How many cores a command may use, and how the libraries are held to them. See docs/preparing.md."""

import math
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

_SELF = Path("/proc/self")
_QUOTA_FILES = {"cgroup2": ["cpu.max"], "cgroup": ["cpu.cfs_quota_us", "cpu.cfs_period_us"]}
# A thread that spins while it waits holds the core that its partner needs. GNU's OpenMP spins for
# milliseconds; 1,000 turns take about as long as falling asleep and waking. Other runtimes sleep at once.
_WAITING = {"GOMP_SPINCOUNT": "1000", "OMP_WAIT_POLICY": "PASSIVE"}


def count_cores() -> int:
    """Those that are granted, or fewer if OMP_NUM_THREADS says so."""
    return _lowered(granted_cores(), "OMP_NUM_THREADS")


def granted_cores() -> int:
    """The least of the affinity mask, the cgroups' quotas and Slurm's allocation."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    with suppress(OSError):  # no Linux
        cores = min([cores, *_quotas(_SELF)])
    return _lowered(cores, "SLURM_CPUS_PER_TASK", "SLURM_CPUS_ON_NODE")


def library_settings(threads: int) -> dict[str, str]:
    """The variables that hold libraries, as they load, to `threads`, or to fewer where their own say so."""
    own = "MKL_NUM_THREADS", "NUMBA_NUM_THREADS", "POLARS_MAX_THREADS"
    counts = {name: str(_lowered(threads, name)) for name in own}
    return counts | {"OMP_NUM_THREADS": str(threads), "OPENBLAS_NUM_THREADS": "1"}


def brief_waits() -> dict[str, str]:
    """The variables that keep OpenMP from spinning, unless the user has chosen how it waits."""
    return {} if any(name in os.environ for name in _WAITING) else _WAITING


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """OpenBLAS's threads never sleep within a product, so we share work out by blocks and leave it one."""
    if os.environ.get("OPENBLAS_NUM_THREADS") == "1":
        yield
        return
    from threadpoolctl import ThreadpoolController

    # A BLAS on OpenMP takes its count from that, and limiting it would limit torch.
    with ThreadpoolController().select(threading_layer="pthreads").limit(limits=1):
        yield


def _lowered(count: int, *variables: str) -> int:
    """OpenMP takes a list, whose first number counts. What is no positive number is passed over."""
    values = [os.environ.get(name, "").partition(",")[0].strip() for name in variables]
    return min([count, *(int(value) for value in values if value.isdecimal() and int(value))])


@cache
def _quotas(process: Path) -> list[int]:
    """In cores, rounded up. A group is bound by the quota of each group above it too."""
    quotas = []
    for kind, mount, group in _cpu_groups(process):
        for level in [group, *group.parents]:
            with suppress(OSError, ValueError):  # a level need not have the files, and "max" is no quota
                text = " ".join((mount / level / name).read_text() for name in _QUOTA_FILES[kind])
                quota, period = map(int, text.split())
                if quota > 0:
                    quotas.append(math.ceil(quota / period))
    return quotas


def _cpu_groups(process: Path) -> Iterator[tuple[str, Path, Path]]:
    """The kind and place of each mount that may hold a quota, and this process's group within it."""
    groups = {}
    for line in os.fsdecode((process / "cgroup").read_bytes()).splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers or "cpu" in controllers.split(","):
            groups["cgroup" if controllers else "cgroup2"] = Path(path)
    for line in os.fsdecode((process / "mountinfo").read_bytes()).splitlines():
        _, _, _, root, mount, *_, kind, _, options = line.split(" ")
        if kind in groups and (kind == "cgroup2" or "cpu" in options.split(",")):
            # A container mounts its own group, and may be told a path that it cannot see.
            inside = groups[kind].is_relative_to(root)
            yield kind, Path(mount), groups[kind].relative_to(root) if inside else Path()
