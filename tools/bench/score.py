"""`score` against plink2's `--score` from .bed, BGEN and VCF, and for one person against a tiny `convert`."""

import struct
import zlib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import deflate
import numpy as np
import polars as pl

from .bgen import DISTINCT_VARIANTS, imputed_block
from .bgen_writer import write_records
from .harness import THREADS, Command, Result, measure, program, race
from .plink_files import BED_MAGIC, MISSING, bed_rows, write_bim_and_fam
from .startup import PEER, ROUNDS, VARIANTS, earlier_convert
from .vcf import cell_table, header, imputed_record

N_PEOPLE, N_WEIGHTS, N_FILES = 10_000, 1_000_000, 20
IN_BGEN, IN_VCF = N_WEIGHTS, 150_000  # weights: plink2 takes minutes to import a VCF of a million
LISTED = 1.05  # variants for each weight, so that no two files have the same ones
MISSING_CALLS, INDELS = 0.002, 0.02
SPREAD = 1e-4  # of the weights
BGZF_BYTES = 0xFF00
PLINK2 = ["plink2", "--threads", THREADS, "--memory", 3000]

col = pl.col


def run(folder: Path, repeats: int) -> Iterator[Result]:
    yield one_person(folder, repeats)
    bed = called_bed(folder, N_WEIGHTS)
    yield (single := compare(bed, N_WEIGHTS, 1, repeats, 1))
    several = compare(bed, N_WEIGHTS, N_FILES, repeats, 2)
    apart = replace(single.peer, seconds=N_FILES * single.peer.seconds)
    yield replace(several, peer=apart, note=f"plink2 takes one file a run: {N_FILES} times its time above")
    yield replace(several, must_reach=None, note="plink2 gets them as one table, and the merge is not timed")
    yield compare(imputed_bgen(folder, IN_BGEN), IN_BGEN, 1, repeats, 3)
    yield compare(imputed_vcf(folder, IN_VCF), IN_VCF, 1, repeats, 3)


def one_person(folder: Path, repeats: int) -> Result:
    vcf, files = personal_vcf(folder, VARIANTS), scoring_files(folder, VARIANTS, 1)
    ours, peer = race(score(vcf, files), earlier_convert(folder), repeats=ROUNDS * repeats)
    measure(plink_score(vcf, files))
    check(folder, VARIANTS)
    return Result(f"`score`, {VARIANTS:,} weights × one person, VCF `GT:DS`", ours, PEER, peer, 1.5)


def compare(genotypes: Path, n_weights: int, n_files: int, repeats: int, must_reach: float) -> Result:
    """Only we are repeated, since plink2 takes minutes."""
    folder = genotypes.parent
    files = scoring_files(folder, n_weights, n_files)
    ours, plink = score(genotypes, files), plink_score(genotypes, files)
    measure(score(genotypes, files[:2]))  # to cache the file and our kernels
    costs = sorted((measure(ours) for _ in range(repeats)), key=lambda cost: cost.seconds)
    peer = measure(plink)
    check(folder, n_weights)
    weights = f"{n_files} files of" if n_files > 1 else "one file of"
    source = {".bed": "`.bed`", ".bgen": "8-bit BGEN", ".gz": "VCF `GT:DS`"}[genotypes.suffix]
    work = f"`score`, {weights} {n_weights:,} weights × {N_PEOPLE:,} people, {source}"
    name = "plink2 `--score`" + (" with its import" if genotypes.suffix != ".bed" else "")
    return Result(work, costs[repeats // 2], name, peer, must_reach, 2000)


def score(genotypes: Path, files: list[Path]) -> Command:
    options = ["-o", genotypes.with_name("scores.tsv"), "--threads", THREADS, "--force"]
    return [program("genoprep"), "score", genotypes, *(f"--weights={path}" for path in files), *options]


def plink_score(genotypes: Path, files: list[Path]) -> Command:
    source = {
        ".bed": ["--bfile", genotypes.with_suffix("")],
        ".bgen": ["--bgen", genotypes, "ref-first"],
        ".gz": ["--vcf", genotypes, "dosage=DS"],
    }[genotypes.suffix]
    weights = ["--score", merged(files), 1, 2, "header-read", "no-mean-imputation", "cols=scoresums"]
    columns = ["--score-col-nums", f"3-{2 + len(files)}" if files[1:] else 3]
    return [*PLINK2, *source, *weights, *columns, "--out", genotypes.with_name("plink")]


def check(folder: Path, n_weights: int) -> None:
    """Within a ten-thousandth of the scores' spread: plink2 holds 16-bit dosages, and prints six digits."""
    ours, theirs = folder / "scores.tsv", folder / "plink.sscore"
    expected = pl.read_csv(theirs, separator="\t").select("^.*_SUM$").to_numpy().T
    found = pl.read_csv(ours, separator="\t", null_values="NA")["score"].to_numpy().reshape(expected.shape)
    if not (worst := np.abs(found - expected).max()) < 1e-4 * SPREAD * n_weights**0.5:
        raise RuntimeError(f"score and plink2 differ by {worst}")
    ours.unlink()
    ours.with_suffix(".outcomes.tsv").unlink()  # 90 MB for a million weights


def merged(files: list[Path]) -> Path:
    """An ID, an allele, and a column of weights for each file, in the genotypes' order."""
    path = files[0].with_suffix(f".merged{len(files)}")
    if not path.exists():
        tables = (
            pl.read_csv(file, separator="\t", skip_rows=1).rename({"effect_weight": file.stem})
            for file in files
        )
        table = pl.concat(tables, how="align").sort("chr_name", "chr_position")
        table.drop("chr_name", "chr_position", "other_allele").fill_null(0).write_csv(path, separator="\t")
    return path


def variant_table(n_weights: int) -> pl.DataFrame:
    """SNPs of every kind, a third of them palindromic, and a few indels, on 22 chromosomes."""
    random, size = np.random.default_rng(0), int(n_weights * LISTED)
    bases, first = pl.Series(list("ACGT")), random.integers(4, size=size)
    table = pl.DataFrame(
        {
            "chrom": np.arange(size) * 22 // size + 1,
            "pos": random.geometric(1 / 2500, size) + 10,
            "id": "rs" + pl.Series(random.choice(10**8, size, replace=False)).cast(pl.String),
            "ref": bases[first],
            "alt": bases[(first + random.integers(1, 4, size)) % 4],
        }
    )
    inserted = pl.when(pl.Series(random.random(size) < INDELS)).then("ref").otherwise(pl.lit(""))
    return table.with_columns(col("pos").cum_sum().over("chrom"), alt=inserted + col("alt"))


def scoring_files(folder: Path, n_weights: int, n_files: int) -> list[Path]:
    """As the PGS Catalog's. Each has its own variants, but they agree on effect alleles, as plink2 needs."""
    paths = [folder / f"weights{n_weights}_{number}.txt" for number in range(n_files)]
    variants = None
    for number, path in enumerate(paths):
        if path.exists():
            continue
        variants = variant_table(n_weights) if variants is None else variants
        random = np.random.default_rng([1, number])
        on_ref = col("pos") % 2 == 0
        weights = variants[np.sort(random.choice(len(variants), n_weights, replace=False))].select(
            rsID="id",
            chr_name="chrom",
            chr_position="pos",
            effect_allele=pl.when(on_ref).then("ref").otherwise("alt"),
            other_allele=pl.when(on_ref).then("alt").otherwise("ref"),
            effect_weight=pl.Series(random.normal(0, SPREAD, n_weights)).round_sig_figs(6),
        )
        path.write_text("#format_version=2.0\n" + weights.write_csv(separator="\t"))
    return paths


def called_bed(folder: Path, n_weights: int) -> Path:
    """Common variants with a few calls missing. For speed, it draws on a pool of distinct rows."""
    path = folder / f"called_{N_PEOPLE}x{n_weights}.bed"
    if not path.with_suffix(".fam").exists():
        random, variants = np.random.default_rng(2), variant_table(n_weights)
        counts = random.binomial(
            2, random.uniform(0.01, 0.7, (DISTINCT_VARIANTS, 1)), (DISTINCT_VARIANTS, N_PEOPLE)
        )
        counts[random.random(counts.shape) < MISSING_CALLS] = MISSING
        pool = np.frombuffer(bed_rows(counts), np.uint8).reshape(len(counts), -1)
        with path.open("wb") as handle:
            handle.write(BED_MAGIC)
            for part in variants.iter_slices(10_000):
                handle.write(pool[random.integers(len(pool), size=len(part))])
        write_bim_and_fam(path, variants, (f"P{i}" for i in range(N_PEOPLE)))
    return path


def imputed_bgen(folder: Path, n_weights: int) -> Path:
    path = folder / f"imputed_{N_PEOPLE}x{n_weights}.bgen"
    if not Path(f"{path}.bgi").exists():
        random, variants = np.random.default_rng(3), variant_table(n_weights).rows()
        pool = [imputed_block(random, N_PEOPLE) for _ in range(DISTINCT_VARIANTS)]
        blocks = (pool[i] for i in random.integers(len(pool), size=len(variants)))
        write_records(path, variants, blocks, [f"P{i}" for i in range(N_PEOPLE)])
    return path


def imputed_vcf(folder: Path, n_weights: int) -> Path:
    """Indexed. For speed, all but the first columns of a line come from a pool of compressed blocks."""
    path = folder / f"imputed_{N_PEOPLE}x{n_weights}.vcf.gz"
    if not Path(f"{path}.tbi").exists():
        random, cells = np.random.default_rng(4), cell_table("GT:DS")
        records = (imputed_record(random, "GT:DS", cells, N_PEOPLE) for _ in range(DISTINCT_VARIANTS))
        pool = [bgzf(record) for record in records]
        with path.open("wb") as handle:
            handle.write(bgzf(header(N_PEOPLE).encode()))
            for variant in variant_table(n_weights).iter_rows():
                handle.write(bgzf("\t".join(map(str, variant)).encode()) + pool[random.integers(len(pool))])
            handle.write(bgzf(b""))
        measure(["tabix", "-f", path])
    return path


def personal_vcf(folder: Path, n_weights: int) -> Path:
    if not (path := folder / f"person_{n_weights}.vcf.gz").exists():
        random, cells = np.random.default_rng(5), cell_table("GT:DS")
        heads = ("\t".join(map(str, variant)).encode() for variant in variant_table(n_weights).iter_rows())
        lines = b"".join(head + imputed_record(random, "GT:DS", cells, 1) for head in heads)
        path.write_bytes(bgzf(header(1).encode() + lines) + bgzf(b""))
    return path


def bgzf(text: bytes) -> bytes:
    members = []
    for start in range(0, max(len(text), 1), BGZF_BYTES):
        piece = text[start : start + BGZF_BYTES]
        stored = bytes(deflate.deflate_compress(piece)) if piece else b"\x03\0"
        opening = b"\x1f\x8b\x08\x04\0\0\0\0\0\xff\x06\0BC\x02\0" + struct.pack("<H", len(stored) + 25)
        members.append(opening + stored + struct.pack("<II", zlib.crc32(piece), len(piece)))
    return b"".join(members)
