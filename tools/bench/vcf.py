"""`convert` and `patchify` on VCFs like Minimac's, against plink2 and bcftools."""

import subprocess
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pgenlib
import polars as pl

from .harness import FEWEST_ROUNDS, THREADS, Result, measure, program, race

STEP = 1000  # Minimac writes three decimals
SPACING = 60  # bases between variants, as with 49 million of them in a genome
TOLERANCE = 0.5 / 127 + 1e-4  # of our bytes and of plink2's 16 bits
CONVERSIONS = [("GT:DS", 20_000, 3.5), ("GT:DS:HDS:GP", 10_000, 3), ("GT", 20_000, 1)]


def run(folder: Path, repeats: int) -> Iterator[Result]:
    for keys, n_variants, must_reach in CONVERSIONS:
        yield convert(folder, max(repeats, FEWEST_ROUNDS), keys, 10_000, n_variants, must_reach)
    yield from patchify(folder, repeats, 90_000, 3000)
    yield convert(folder, repeats, "GT:DS", 100, 1000, None)


def convert(
    folder: Path, repeats: int, keys: str, n_people: int, n_variants: int, must_reach: float | None
) -> Result:
    vcf = imputed_vcf(folder, keys, n_people, n_variants)
    ours, peer = race(
        [program("genoprep"), "convert", vcf, "-o", folder / "store", "--threads", THREADS, "--force"],
        plink_import(vcf, keys, folder / "plink"),
        repeats=repeats,
    )
    stored = np.load(folder / "store" / "dosages.npy", mmap_mode="r")
    check(stored, pgen_rows(folder / "plink.pgen"), (n_variants, n_people))
    work = f"`convert`, VCF `{keys}`, {n_people:,} people × {n_variants:,} variants"
    return Result(work, ours, "plink2 import", peer, must_reach, 400, "" if must_reach else "start-up")


def patchify(folder: Path, repeats: int, n_people: int, n_variants: int) -> Iterator[Result]:
    vcf = imputed_vcf(folder, "GT:DS", n_people, n_variants)
    chosen = np.sort(np.random.default_rng(1).choice(positions(n_variants), n_variants // 100, replace=False))
    names, regions, subset = folder / "chosen.txt", folder / "chosen.regions", folder / "chosen.bcf"
    names.write_text("".join(f"1:{pos}:A:G\n" for pos in chosen))
    regions.write_text("".join(f"1\t{pos}\n" for pos in chosen))
    options = ["--variants", names, "-o", folder / "patches", "--threads", THREADS, "--force"]
    ours, bcftools, plink = race(
        [program("genoprep"), "patchify", vcf, *options],
        ["bcftools", "view", "-R", regions, "--threads", THREADS, "-Ou", "-o", subset, vcf],
        [*plink_import(vcf, "GT:DS", folder / "plink"), "--extract", names],
        repeats=repeats,
    )
    patches, shape = np.load(folder / "patches" / "dosages.npy").T, (len(chosen), n_people)
    check(patches, pgen_rows(folder / "plink.pgen"), shape)
    printed = subprocess.check_output(["bcftools", "query", "-f", r"[%DS ]\n", subset]).splitlines()
    check(patches, (np.array(line.split(), dtype=np.float32) for line in printed), shape)
    work = f"`patchify`, {len(chosen)} of {n_variants:,} variants × {n_people:,} people, indexed VCF"
    yield Result(work, ours, "`bcftools view -R`", bcftools, 3)
    yield Result(work, ours, "plink2 `--extract`", plink, 5)


def plink_import(vcf: Path, keys: str, out: Path) -> list[object]:
    dosage = ["dosage=DS"] if "DS" in keys else []
    return [
        "plink2",
        "--vcf",
        vcf,
        *dosage,
        "--make-pgen",
        "--threads",
        THREADS,
        "--memory",
        3000,
        "--out",
        out,
    ]


def pgen_rows(path: Path) -> Iterator[np.ndarray]:
    with pgenlib.PgenReader(bytes(path)) as reader:
        row = np.empty(reader.get_raw_sample_ct(), np.float32)
        for variant in range(reader.get_variant_ct()):
            reader.read_dosages(variant, row)
            yield row


def check(packed: np.ndarray, rows: Iterator[np.ndarray], shape: tuple[int, int]) -> None:
    worst = max(abs(ours / np.float32(127) - theirs).max() for ours, theirs in zip(packed, rows, strict=True))
    if packed.shape != shape or not worst <= TOLERANCE:
        raise RuntimeError(f"We disagree with the peer: shape {packed.shape}, dosages differ by {worst}")


def positions(n_variants: int) -> np.ndarray:
    return 1_000_000 + np.random.default_rng(0).geometric(1 / SPACING, n_variants).cumsum()


def imputed_vcf(folder: Path, keys: str, n_people: int, n_variants: int) -> Path:
    """An indexed VCF. As in Minimac's output, most variants are rare, and common ones are less certain."""
    path = folder / f"{keys.replace(':', '_')}_{n_people}x{n_variants}.vcf.gz"
    if Path(f"{path}.tbi").exists():
        return path
    rng, cells = np.random.default_rng(2), cell_table(keys)
    with (
        path.open("wb") as target,
        subprocess.Popen(["bgzip", "-@", str(THREADS)], stdin=subprocess.PIPE, stdout=target) as bgzip,
    ):
        bgzip.stdin.write(header(n_people).encode())
        for pos in positions(n_variants):
            bgzip.stdin.write(
                f"1\t{pos}\t1:{pos}:A:G\tA\tG".encode() + imputed_record(rng, keys, cells, n_people)
            )
    measure(["tabix", "-f", path])
    return path


def imputed_record(rng: np.random.Generator, keys: str, cells: np.ndarray, n_people: int) -> bytes:
    """A line from after ALT, with `cells` from `cell_table`."""
    af = 0.001 * 900 ** rng.random()  # density 1/f, from 0.001 to 0.9
    haplotypes = np.where(rng.random(2 * n_people, dtype=np.float32) < af, STEP, 0)
    unsure = rng.integers(2 * n_people, size=int(2 * n_people * min(0.15, 0.01 + af)))
    errors = np.minimum(rng.lognormal(1.5, 1.8, len(unsure)).astype(np.int64) + 1, STEP // 2)
    haplotypes[unsure] = abs(haplotypes[unsure] - errors)
    samples = cells[haplotypes[::2] * (STEP + 1) + haplotypes[1::2]].tobytes().translate(None, b"\0")
    info = f"IMPUTED;AF={af:.5f};MAF={min(af, 1 - af):.5f};R2={rng.beta(8, 1):.5f}"
    return f"\t.\tPASS\t{info}\t{keys}".encode() + samples + b"\n"


def cell_table(keys: str) -> np.ndarray:
    """A tab and a person's text, for each pair of haplotype dosages."""
    a, b = (pl.Series(values / STEP) for values in np.divmod(np.arange((STEP + 1) ** 2), STEP + 1))

    def numbers(*values: pl.Series) -> pl.Expr:
        return pl.concat_str(
            (v.round(3).cast(pl.String).str.strip_suffix(".0") for v in values), separator=","
        )

    fields = {
        "GT": pl.concat_str((a > 0.5).cast(pl.Int8), (b > 0.5).cast(pl.Int8), separator="|"),
        "DS": numbers(a + b),
        "HDS": numbers(a, b),
        "GP": numbers((1 - a) * (1 - b), a * (1 - b) + b * (1 - a), a * b),
    }
    cells = pl.select("\t" + pl.concat_str((fields[key] for key in keys.split(":")), separator=":"))
    return np.array(cells.to_series().to_list(), dtype="S")


def header(n_people: int) -> str:
    declared = [
        ("INFO", "IMPUTED", 0, "Flag"),
        *(("INFO", key, 1, "Float") for key in ("AF", "MAF", "R2")),
        ("FORMAT", "GT", 1, "String"),
        *(("FORMAT", key, number, "Float") for key, number in (("DS", 1), ("HDS", 2), ("GP", 3))),
    ]
    lines = [
        "##fileformat=VCFv4.2",
        "##contig=<ID=1>",
        *(f'##{kind}=<ID={key},Number={n},Type={of},Description="{key}">' for kind, key, n, of in declared),
        "#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT" + "".join(f"\tP{i}" for i in range(n_people)),
    ]
    return "\n".join(lines) + "\n"
