"""`genoprep kinship` against plink2's `--make-king-table`, in a cohort with families."""

from collections.abc import Iterator
from pathlib import Path

import polars as pl

from .cohorts import write_cohort
from .harness import THREADS, Result, measure, program, race

PEOPLE, VARIANTS, FAMILIES = 20_000, 50_000, 640
THRESHOLD = 0.0442
PAIRS_IN_FAMILY = 10


def run(folder: Path, repeats: int) -> Iterator[Result]:
    bed = folder / "cohort.bed"
    write_cohort(bed, PEOPLE, VARIANTS, families=FAMILIES)
    ours = [program("genoprep"), "kinship", bed, "-o", folder / "ours.tsv", "--force", "--threads", THREADS]
    plink = ["plink2", "--bfile", bed.with_suffix(""), "--make-king-table", "--king-table-filter", THRESHOLD]
    plink += ["--threads", THREADS, "--memory", 3000, "--out", folder / "plink"]
    (own,), peer = race(ours, repeats=repeats), measure(plink)
    work = f"`kinship`, {PEOPLE:,} people × {VARIANTS:,} variants"
    yield Result(work, own, "plink2 `--make-king-table`", peer, must_reach=1, note=_agreement(folder))


def _agreement(folder: Path) -> str:
    ours = pl.read_csv(folder / "ours.tsv", separator="\t")
    theirs = pl.read_csv(folder / "plink.kin0", separator="\t", infer_schema_length=None)
    both = ours.join(theirs, on=["IID1", "IID2"]).filter(abs(pl.col("kinship") - pl.col("KINSHIP")) < 2e-6)
    if not len(ours) == len(theirs) == len(both) >= PAIRS_IN_FAMILY * FAMILIES:
        raise RuntimeError(f"Of our {len(ours)} pairs and plink2's {len(theirs)}, {len(both)} agree.")
    return f"the same {len(both):,} pairs and kinships"
