"""Timing of whole processes, and the table of results. Needs only the standard library."""

import math
import os
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

THREADS = 2
FEWEST_ROUNDS = 3  # where a ratio is too near its mark for one round to tell
# Installed programs have their bytecode cached, as their kernels are.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
Command = Sequence[object]
# Holds numba, numpy, OpenBLAS and torch to AVX2, in the peers too.
AVX2_ONLY = {
    "NUMBA_CPU_NAME": "x86-64-v3",
    "NUMBA_CPU_FEATURES": "+avx2,+fma,+bmi,+bmi2,+popcnt,+lzcnt,+f16c",
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
    "OPENBLAS_CORETYPE": "Haswell",
    "ATEN_CPU_CAPABILITY": "avx2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
}


@dataclass(frozen=True)
class Cost:
    seconds: float
    megabytes: float  # peak anonymous memory: mapped files belong to the page cache, not to the process


@dataclass(frozen=True)
class Result:
    work: str
    ours: Cost
    peer_name: str = ""
    peer: Cost | None = None
    must_reach: float | None = None  # the least ratio of the peer's time to ours
    most_megabytes: float | None = None
    note: str = ""
    most_seconds: float | None = None

    @property
    def ratio(self) -> float | None:
        return self.peer.seconds / self.ours.seconds if self.peer else None

    @property
    def holds(self) -> bool:
        fast = self.must_reach is None or (self.ratio or 0) >= self.must_reach
        prompt = self.ours.seconds <= (self.most_seconds or math.inf)
        return fast and prompt and self.ours.megabytes <= (self.most_megabytes or math.inf)


def program(name: str) -> Path:
    """One of our commands, in the environment that runs the benchmark."""
    return Path(sys.executable).with_name(name)


def _own_bytes(pid: int) -> int:
    """The anonymous memory of a process and its children. Debian's plink2 is a script that starts another."""
    _, resident, shared, *_ = map(int, Path(f"/proc/{pid}/statm").read_text().split())
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return (resident - shared) * os.sysconf("SC_PAGE_SIZE") + sum(
        _own_bytes(int(child)) for child in children
    )


def measure(command: Command) -> Cost:
    """Run `command` once, sampling its memory."""
    peak = 0

    def watch(pid: int) -> None:
        nonlocal peak
        while not finished.wait(0.01):
            with suppress(OSError):  # a process may end while it is looked at
                peak = max(peak, _own_bytes(pid))

    finished = threading.Event()
    with tempfile.TemporaryFile("w+") as output:
        start = time.perf_counter()
        process = subprocess.Popen([str(word) for word in command], stdout=output, stderr=output)
        threading.Thread(target=watch, args=[process.pid]).start()
        process.wait()
        seconds = time.perf_counter() - start
        finished.set()
        if process.returncode:
            output.seek(0)
            raise RuntimeError(f"{command} failed:\n{output.read()[-3000:]}")
    return Cost(seconds, peak / 1e6)


def race(*commands: Command, repeats: int) -> list[Cost]:
    """The median cost of each command, run in turn. The first, ours, is warmed up to cache its kernels."""
    measure(commands[0])
    rounds = [[measure(command) for command in commands] for _ in range(repeats)]
    return [
        Cost(statistics.median(cost.seconds for cost in costs), max(cost.megabytes for cost in costs))
        for costs in zip(*rounds, strict=True)
    ]


HEADER = "| Work | Ours | Peer | Peer's cost | Ratio | Must reach | Note |\n|---|---|---|---|---|---|---|"


def row(result: Result) -> str:
    def cost(value: Cost | None) -> str:
        return f"{value.seconds:.2f} s, {value.megabytes:,.0f} MB" if value else ""

    limits = [f"{result.must_reach:g}×"] if result.must_reach else []
    limits += [f"{result.most_megabytes:,.0f} MB"] if result.most_megabytes else []
    limits += [f"{result.most_seconds:.1f} s"] if result.most_seconds else []
    goal = ", ".join(limits) + ("" if result.holds else " **missed**")
    ratio = f"{result.ratio:.1f}×" if result.ratio else ""
    cells = [result.work, cost(result.ours), result.peer_name, cost(result.peer), ratio, goal, result.note]
    return "| " + " | ".join(cells) + " |"
