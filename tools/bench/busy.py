"""Commands on two cores, alone and beside two busy loops, which have a claim to half of the time."""

import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from bed_reader import to_bed

from .harness import THREADS, Result, measure, program

MOST_SLOWDOWN = 2 * 1.5  # the time that is lost, and a margin
PEOPLE, VARIANTS = 3_000, 20_000


def run(folder: Path, repeats: int) -> Iterator[Result]:
    """One round each, after one that compiles the kernels."""
    if not (folder / "study").exists():
        _make_inputs(folder)
    fit = [folder / "study/cohort/genome", "--pheno", folder / "data/phenotypes.tsv", "--trait", "trait"]
    genoprep, vader_core = program("genoprep"), program("vader-core")
    jobs = {
        "`train --preset small`": [vader_core, "train", *fit, "--preset", "small", "--epochs", 5],
        "`train`": [vader_core, "train", *fit, "--epochs", 5],
        "`baseline xgboost`": [vader_core, "baseline", "xgboost", *fit, "--trials", 3],
        "`pca`": [genoprep, "pca", folder / "wide.bed"],
    }
    with _on_cores(sorted(os.sched_getaffinity(0))[:THREADS]):
        for number, (work, words) in enumerate(jobs.items()):
            is_fit = words[0] == vader_core
            output = folder / (f"run{number}" if is_fit else "pca.tsv")
            result = output / "weights.safetensors" if is_fit else output
            command = [*words, *["--device", "cpu"] * is_fit, "-o", output, "--force"]
            measure(command)
            alone, expected = measure(command), result.read_bytes()
            with _busy_loops():
                beside = measure(command)
            if result.read_bytes() != expected:
                raise RuntimeError(f"{work} gave another result beside other work.")
            note = f"{beside.seconds / alone.seconds:.1f} times the {alone.seconds:.1f} s alone"
            limit = MOST_SLOWDOWN * alone.seconds
            yield Result(f"{work}, beside two busy loops", beside, most_seconds=limit, note=note)


def _make_inputs(folder: Path) -> None:
    rng, genoprep, data = np.random.default_rng(0), program("genoprep"), folder / "data"
    frequencies = rng.uniform(0.1, 0.5, VARIANTS) + rng.uniform(-0.05, 0.05, (4, VARIANTS))  # four groups
    calls = np.concatenate([rng.binomial(2, each, (PEOPLE // 4, VARIANTS)) for each in frequencies])
    places = {
        "chromosome": np.arange(VARIANTS) * 22 // VARIANTS + 1,
        "bp_position": np.arange(VARIANTS) * 5000 + 1,
    }
    alleles = {"allele_1": ["A"] * VARIANTS, "allele_2": ["G"] * VARIANTS}
    to_bed(folder / "wide.bed", calls.astype(np.int8), places | alleles)
    measure([genoprep, "simulate", "--n-people", PEOPLE, "-o", data, "--force"])
    sources = ["--sumstats", data / "sumstats.tsv.gz", "--cohort", data / "cohort"]
    measure([genoprep, "prepare", *sources, "-o", folder / "study"])


@contextmanager
def _on_cores(cores: list[int]) -> Iterator[None]:
    before = os.sched_getaffinity(0)
    os.sched_setaffinity(0, cores)
    try:
        yield
    finally:
        os.sched_setaffinity(0, before)


@contextmanager
def _busy_loops() -> Iterator[None]:
    """Each ends with this process, should that be killed."""
    loops = [subprocess.Popen(["sh", "-c", "while kill -0 $PPID; do :; done"]) for _ in range(THREADS)]
    try:
        yield
    finally:
        for loop in loops:
            loop.kill()
            loop.wait()
