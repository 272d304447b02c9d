"""BGEN against plink2's import and the `bgen` package, and an existing .pgen against plink2."""

import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from .bgen_writer import genotype_block, write_records
from .harness import THREADS, Result, measure, program, race

DISTINCT_VARIANTS = 1000
PLINK2 = ["plink2", "--threads", THREADS, "--memory", 4000]
OPTIONS = ["--threads", THREADS, "--force"]

# What patchify does, as a user of the `bgen` package would write it: fetch, round to bytes, transpose.
PEER_PATCHIFY = """
import sys
import numpy as np
from bgen import BgenReader

path, listed, output = sys.argv[1:]
positions = [int(line.split(":")[1]) for line in open(listed)]
with BgenReader(path, delay_parsing=True) as bgen:
    packed = np.empty((len(positions), len(bgen.samples)), np.uint8)
    for row, position in zip(packed, positions):
        dosages = bgen.at_position(position)[0].alt_dosage
        row[:] = np.rint(dosages * 127)
        row[np.isnan(dosages)] = 255
np.save(output, np.ascontiguousarray(packed.T))
"""


def run(folder: Path, repeats: int) -> Iterator[Result]:
    bgen = imputed_bgen(folder, n_people=10_000, n_variants=100_000)
    store, imported = folder / "store", folder / "imported"
    ours, peer = race(
        [program("genoprep"), "convert", bgen, "-o", store, *OPTIONS],
        [*PLINK2, "--bgen", bgen, "ref-first", "--make-pgen", "--out", imported],
        repeats=repeats,
    )
    _check_store(store, imported)
    work = "`convert`, 8-bit BGEN, 10k × 100k"
    yield Result(work, ours, "plink2 import", peer, must_reach=1.4, most_megabytes=400)

    ours, peer = race(
        [program("genoprep"), "convert", f"{imported}.pgen", "-o", store, *OPTIONS],
        [*PLINK2, "--pfile", imported, "--make-pgen", "--out", folder / "copied"],
        repeats=repeats,
    )
    _check_store(store, folder / "copied")
    note = "plink2 copies its own format"
    yield Result("`convert`, an existing pgen, 10k × 100k", ours, "plink2 `--make-pgen`", peer, note=note)

    bgen = imputed_bgen(folder, n_people=90_000, n_variants=10_000)
    patchify = [program("genoprep"), "patchify", bgen, "-o", folder / "patches", *OPTIONS, "--variants"]
    few, listed = (_list_variants(folder, n_listed, 10_000) for n_listed in (200, 2000))
    fixed, ours, peer = race(
        [*patchify, few],
        [*patchify, listed],
        [sys.executable, "-P", "-c", PEER_PATCHIFY, bgen, listed, folder / "peer.npy"],
        repeats=repeats,
    )
    if not np.array_equal(np.load(folder / "patches/dosages.npy"), np.load(folder / "peer.npy")):
        raise RuntimeError("patchify and the bgen package disagree")
    note = f"{(ours.seconds - fixed.seconds) / 1.8:.2f} ms for each variant after the first 200"
    work = "`patchify`, 2,000 variants of an indexed BGEN of 90k people"
    yield Result(work, ours, "`bgen` package", peer, must_reach=1, note=note)


def imputed_bgen(folder: Path, *, n_people: int, n_variants: int) -> Path:
    """An indexed, zlib-compressed, 8-bit file. For speed, it draws on a pool of distinct variants."""
    path = folder / f"imputed_{n_people}x{n_variants}.bgen"
    if not Path(f"{path}.bgi").exists():
        random = np.random.default_rng(1)
        pool = [imputed_block(random, n_people) for _ in range(DISTINCT_VARIANTS)]
        variants = [("01", _position(i), f"rs{i}", "A", "G") for i in range(n_variants)]
        blocks = (pool[i] for i in random.integers(len(pool), size=n_variants))
        write_records(path, variants, blocks, [f"person{i}" for i in range(n_people)])
    return path


def _position(variant: int) -> int:
    return 10_000 + 300 * variant


def imputed_block(random: np.random.Generator, n_people: int) -> bytes:
    """Frequencies are log-uniform from 0.1% to 50%; each haplotype's dosage is a calibrated probability."""
    frequency, quality = 0.5 * 500 ** -random.random(), random.beta(12, 1)
    spread = 1 / quality - 1
    first, second = random.beta(frequency * spread, (1 - frequency) * spread, (2, n_people))
    below = np.rint(255 * np.stack([(1 - first) * (1 - second), 1 - first * second]))
    return genotype_block(np.column_stack([below[0], below[1] - below[0]]), np.full(n_people, 2))


def _list_variants(folder: Path, n_listed: int, n_variants: int) -> Path:
    chosen = np.sort(np.random.default_rng(2).choice(n_variants, n_listed, replace=False))
    path = folder / f"listed{n_listed}.txt"
    path.write_text("".join(f"1:{_position(i)}:A:G\n" for i in chosen))
    return path


def _check_store(store: Path, prefix: Path) -> None:
    """Every 100th variant against plink2's own export, within the rounding to a byte."""
    packed = np.load(store / "dosages.npy", mmap_mode="r")
    ids, exported = prefix.with_suffix(".ids"), prefix.with_suffix(".traw")
    ids.write_text("".join(f"rs{i}\n" for i in range(0, len(packed), 100)))
    measure([*PLINK2, "--pfile", prefix, "--extract", ids, "--export", "A-transpose", "--out", prefix])
    ref_counts = pl.read_csv(exported, separator="\t", infer_schema=False)[:, 6:].cast(pl.Float32).to_numpy()
    if not np.allclose(packed[::100] / 127, 2 - ref_counts, rtol=0, atol=0.005):
        raise RuntimeError("convert and plink2 disagree")
