"""`sumstats` and `liftover` on more rows than their memory could hold. It takes 10 GB on disk."""

import resource
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl
from scipy.special import ndtr
from xopen import xopen

from .harness import Result, measure, program

ROWS, MOST_MEGABYTES = 50_000_000, 1000
CHROMOSOMES, LENGTH = 22, 130_000_000
# The chain leaves out the last `GAP` bases of each `BLOCK`, and turns every hundredth block round.
BLOCK, GAP = 100_000, 100
_CHUNK = 500_000


def run(folder: Path, repeats: int) -> Iterator[Result]:
    """One round each. The outputs are checked against the same arithmetic on the input, and deleted."""
    gwas, chain, output = folder / "gwas.tsv.gz", folder / "a.chain", folder / "out.tsv.gz"
    if not chain.exists():
        write_sumstats(gwas, ROWS)
        write_chain(chain)
    block, offset = (pl.col("pos") - 1) // BLOCK, (pl.col("pos") - 1) % BLOCK
    inside = pl.when(block % 100 == 0).then(BLOCK - GAP - 1 - offset).otherwise(offset)
    lifted = pl.when(offset < BLOCK - GAP).then(block * (BLOCK - GAP) + inside + 1)
    for name, words, position in ("sumstats", [], pl.col("pos")), ("liftover", ["--chain", chain], lifted):
        before = _cpu_seconds()
        cost = measure([program("genoprep"), name, gwas, *words, "-o", output, "--force"])
        cpu = _cpu_seconds() - before
        found = _digest(output, ["chromosome", "base_pair_location", "beta"], pl.col("pos"))
        expected = _digest(gwas, ["CHR", "BP", "BETA"], position)
        if found["sum"] != expected["sum"] or found["rows"] != expected["rows"] or found["falls"]:
            raise RuntimeError(f"`{name}` wrote {found}, where the input has {expected}.")
        for path in folder.glob("out.*"):
            path.unlink()
        note = f"{cpu:.0f} s of CPU; {found['rows']:,} rows kept"
        yield Result(f"`{name}`, {ROWS:,} gzipped rows", cost, most_megabytes=MOST_MEGABYTES, note=note)


def _cpu_seconds() -> float:
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def _digest(path: Path, columns: list[str], position: pl.Expr) -> Counter[str]:
    """The number of rows, a sum that ties each effect to its place, and how often the order falls."""
    digest, last = Counter[str](), 0
    with xopen(path, "rb", threads=0) as file:
        header = file.readline()
        while text := file.read(2**26) + file.readline():
            rows = pl.read_csv(header + text, separator="\t", columns=columns)
            rows = rows.rename(dict(zip(columns, ["chrom", "pos", "beta"], strict=True)))
            rows = rows.select(pl.col("chrom") * LENGTH + position, (pl.col("beta") * 1e5).round())
            place, effect = rows.drop_nulls().cast(pl.Int64).to_numpy().T
            falls, last = int((np.diff(place, prepend=last) < 0).sum()), place[-1]
            digest.update(rows=len(place), sum=int(place % 9973 @ effect), falls=falls)
    return digest


def write_sumstats(path: Path, n_rows: int) -> None:
    """SNPs in genome order, with ten columns."""
    rng, bases, each = np.random.default_rng(0), pl.Series(list("ACGT")), -(-n_rows // CHROMOSOMES)
    step = LENGTH // each
    with xopen(path, "wb", threads=0) as file:
        for first in range(0, n_rows, _CHUNK):
            rows = np.arange(first, min(first + _CHUNK, n_rows))
            n = len(rows)
            z, error, base = rng.normal(size=n), rng.uniform(0.01, 0.05, n), rng.integers(4, size=n)
            columns = {
                "CHR": 1 + rows // each,
                "BP": 1 + rows % each * step + rng.integers(step, size=n),
                "SNP": "rs" + pl.Series(rng.integers(10**9, size=n)).cast(pl.String),
                "EA": bases.gather(base),
                "NEA": bases.gather((base + rng.integers(1, 4, n)) % 4),
                "EAF": rng.random(n).round(4),
                "BETA": (z * error).round(5),
                "SE": error.round(5),
                "P": pl.Series(2 * ndtr(-abs(z))).round_sig_figs(4),
                "N": rng.integers(90_000, 100_000, n),
            }
            file.write(pl.DataFrame(columns).write_csv(separator="\t", include_header=not first).encode())


def write_chain(path: Path) -> None:
    size, lines = BLOCK - GAP, []
    for chrom in range(1, CHROMOSOMES + 1):
        for first in range(0, LENGTH // BLOCK, 100):
            for block, n, strand in (first, 1, "-"), (first + 1, 99, "+"):
                start = block * size if strand == "+" else LENGTH - (block + n) * size
                source = f"chr{chrom} {LENGTH} + {block * BLOCK} {(block + n) * BLOCK - GAP}"
                target = f"chr{chrom} {LENGTH} {strand} {start} {start + n * size}"
                lines += [
                    f"chain 1 {source} {target} {len(lines)}",
                    *[f"{size} {GAP} 0"] * (n - 1),
                    f"{size}\n",
                ]
    path.write_text("\n".join(lines))
