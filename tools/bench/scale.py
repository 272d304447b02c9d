"""Work at the paper's size, and start-up."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl
from scipy.special import ndtri

from .harness import THREADS, Command, Result, measure, program, race

PAPER_PEOPLE, PAPER_VARIANTS, PAPER_TABLE = 91_644, 12_017, 49_000_000
_CHUNK = 1_000_000


def run(folder: Path, repeats: int) -> Iterator[Result]:
    for name in ("genoprep", "vader-core"):
        yield Result(f"`{name} --help`", *race([program(name), "--help"], repeats=repeats), most_seconds=0.3)
    yield from _paper_size(folder)
    yield _long_table(folder)


def _genoprep(*words: object) -> Command:
    return [program("genoprep"), *words, "--threads", THREADS, "--force"]


def _variants(rows: np.ndarray, total: int, span_bp: int) -> pl.DataFrame:
    """Evenly spaced SNPs on 22 chromosomes."""
    each = -(-total // 22)
    table = pl.DataFrame({"chrom": 1 + rows // each, "pos": 1 + rows % each * (span_bp // each), "row": rows})
    return table.select(
        "chrom", id=pl.format("rs{}", "row"), cm=0, pos="pos", alt=pl.lit("G"), ref=pl.lit("A")
    )


def _study(folder: Path, people: int, variants: int, *, span_bp: int, listed: int | None = None) -> Path:
    """A .bed of random calls, and summary statistics and a list of `listed` of its variants."""
    if (folder / "list.txt").exists():
        return folder
    folder.mkdir(exist_ok=True)
    rng = np.random.default_rng(0)
    codes = np.array([0, 2, 3, 3], np.uint8)
    no_missing = sum(codes[np.arange(256) >> shift & 3] << shift for shift in (0, 2, 4, 6)).astype(np.uint8)
    step = min(_CHUNK, 2**26 // people)
    with (folder / "cohort.bed").open("wb") as bed, (folder / "cohort.bim").open("wb") as bim:
        bed.write(b"\x6c\x1b\x01")
        for first in range(0, variants, step):
            rows = np.arange(first, min(first + step, variants))
            bed.write(no_missing[rng.integers(256, size=(len(rows), people // 4), dtype=np.uint8)].data)
            _variants(rows, variants, span_bp).write_csv(bim, separator="\t", include_header=False)
    ids = [f"P{i}" for i in range(people)]
    (folder / "cohort.fam").write_text("".join(f"0 {name} 0 0 0 -9\n" for name in ids))
    chosen = _variants(np.sort(rng.choice(variants, listed or variants, replace=False)), variants, span_bp)
    p = 10 ** -rng.uniform(0, 9, len(chosen))
    statistics = chosen.select(CHR="chrom", BP="pos", effect_allele="alt", other_allele="ref").with_columns(
        BETA=0.02 * ndtri(p / 2) * rng.choice([-1, 1], len(p)), SE=0.02, P=p
    )
    statistics.write_csv(folder / "gwas.tsv", separator="\t")
    names = chosen.select(pl.concat_str("chrom", "pos", "ref", "alt", separator=":"))
    names.write_csv(folder / "list.txt", include_header=False)
    return folder


def _paper_size(folder: Path) -> Iterator[Result]:
    study = _study(folder / "paper", PAPER_PEOPLE, PAPER_VARIANTS, span_bp=55 * 250_000)
    patches = study / "patches"
    command = _genoprep("patchify", study / "cohort.bed", "--variants", study / "list.txt", "-o", patches)
    (cost,) = race(command, repeats=1)
    dosages = np.load(patches / "dosages.npy", mmap_mode="r")
    assert dosages.shape == (PAPER_PEOPLE, PAPER_VARIANTS)
    yield Result(f"`patchify`, {PAPER_VARIANTS:,} variants × {PAPER_PEOPLE:,} people from .bed", cost)


def _long_table(folder: Path) -> Result:
    study = _study(folder / "long", 4, PAPER_TABLE, span_bp=130_000_000, listed=PAPER_VARIANTS)
    bed, output = study / "cohort.bed", study / "shared.tsv"
    cost = measure(_genoprep("harmonize", "--sumstats", study / "gwas.tsv", "--cohort", bed, "-o", output))
    assert len(output.read_text().splitlines()) == PAPER_VARIANTS + 1
    size = f"the table has {bed.with_suffix('.bim').stat().st_size / 1e6:,.0f} MB"
    return Result(
        f"`harmonize` against a table of {PAPER_TABLE:,} variants", cost, most_megabytes=400, note=size
    )
