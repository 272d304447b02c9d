"""`genoprep clump` against plink 1.9, on genome-wide summary statistics and an LD panel in a .bed file.

Only the associated loci have genotypes. In the panel of all variants, the rest is a hole in the file.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl
from scipy.special import ndtr, ndtri

from genoprep._internal.genome.builds import LENGTHS
from genoprep._internal.simulation.genomes import WINDOW_BP, Genome, count_alt, draw_haplotypes, make_genome

from .harness import FEWEST_ROUNDS, THREADS, Result, program, race
from .plink_files import BED_MAGIC, bed_rows, write_bim_and_fam

ROWS, CANDIDATES, PEOPLE, LOCI = 8_000_000, 50_000, 2504, 400
P, R2, KB = 5e-4, 0.8, 125


def run(folder: Path, repeats: int) -> Iterator[Result]:
    sumstats, panel = folder / "sumstats.tsv.gz", folder / "panel.bed"
    if not sumstats.exists():
        make_inputs(sumstats, panel)
    yield _race(folder, sumstats, panel, "all 8M variants", max(repeats, FEWEST_ROUNDS), must_reach=10)
    yield _race(folder, sumstats, folder / "loci.bed", "the associated loci only", repeats, must_reach=None)


def _race(
    folder: Path, sumstats: Path, panel: Path, content: str, repeats: int, *, must_reach: float | None
) -> Result:
    ours = [program("genoprep"), "clump", "--sumstats", sumstats, "--ld", panel, "-o", folder / "leads.tsv"]
    ours += ["--p", P, "--r2", R2, "--kb", KB, "--threads", THREADS, "--force"]
    plink = ["plink1.9", "--bfile", panel.with_suffix(""), "--clump", sumstats, "--out", folder / "plink"]
    plink += ["--clump-p1", P, "--clump-p2", P, "--clump-r2", R2, "--clump-kb", KB]
    plink += ["--threads", THREADS, "--memory", 3000]
    own, peer = race(ours, plink, repeats=repeats)
    leads = pl.read_csv(folder / "leads.tsv", separator="\t", columns=["id"])["id"].to_list()
    theirs = [line.split()[2] for line in (folder / "plink.clumped").read_text().splitlines()[1:] if line]
    if leads != theirs:
        raise RuntimeError(f"The leads differ from plink's: {len(set(leads) ^ set(theirs))} are not shared.")
    work = f"`clump`, 8M gzipped rows, 50k candidates, 2,504 people at {content}"
    return Result(
        work, own, "plink 1.9", peer, must_reach=must_reach, note=f"the same {len(leads):,} leads, in order"
    )


def make_inputs(sumstats: Path, panel: Path) -> None:
    rng = np.random.default_rng(0)
    genome = make_genome(rng, LOCI, sizes=(600, 800))
    ancestry = rng.integers(3, size=PEOPLE)
    patches = genome.variants.partition_by("patch")
    loci = pl.concat(patches).select("chrom", "pos", "ref", "alt", "patch")
    variants = pl.concat([loci, _background(rng, loci)], how="diagonal").sort(
        pl.col("chrom").cast(int), "pos"
    )
    variants = variants.with_row_index("row").with_columns(id=pl.format("rs{}", rng.permutation(ROWS) + 1))
    first_rows = variants.drop_nulls("patch").unique("patch", keep="first", maintain_order=True)["row"]

    limit = -ndtri(P / 2)
    z, af = -ndtri(rng.uniform(1.01 * P, 1, ROWS) / 2) * rng.choice([-1, 1], ROWS), rng.beta(0.5, 1.5, ROWS)
    with panel.open("wb") as bed, panel.with_stem("loci").open("wb") as excerpt:
        bed.write(BED_MAGIC)
        excerpt.write(BED_MAGIC)
        for first, *locus in zip(first_rows, patches, genome.founders, genome.weights, strict=True):
            haplotypes = draw_haplotypes(rng, Genome(locus[0], [locus[1]], [locus[2]]), ancestry)
            counts = count_alt(haplotypes ^ (rng.random(haplotypes.shape, np.float32) < 0.005))
            bed.seek(len(BED_MAGIC) + first * PEOPLE // 4)
            bed.write(packed := bed_rows(counts))
            excerpt.write(packed)
            rows = slice(first, first + len(counts))
            z[rows], af[rows] = _z_scores(rng, counts), counts.mean(axis=1) / 2
        bed.truncate(len(BED_MAGIC) + ROWS * PEOPLE // 4)
    ids = [f"p{i}" for i in range(PEOPLE)]
    write_bim_and_fam(panel, variants, ids)
    write_bim_and_fam(panel.with_stem("loci"), variants.drop_nulls("patch"), ids)

    in_locus = variants["patch"].is_not_null().to_numpy()
    z[in_locus] *= 1.001 * limit / np.sort(abs(z[in_locus]))[-CANDIDATES]
    error = 0.004 / np.sqrt(af * (1 - af) + 1e-4)
    table = variants.select(SNP="id", CHR="chrom", BP="pos", A1="alt", A2="ref").with_columns(
        FRQ=af.round(4),
        BETA=(z * error).round(4),
        SE=error.round(4),
        P=pl.lit(pl.Series(2 * ndtr(-abs(z).clip(max=37)))).round_sig_figs(4),
        N=rng.integers(200_000, 234_000, ROWS),
    )
    partial = sumstats.with_name("partial.tsv.gz")
    table.write_csv(partial, separator="\t", compression="gzip")
    partial.rename(sumstats)


def _background(rng: np.random.Generator, loci: pl.DataFrame) -> pl.DataFrame:
    """SNPs all over the autosomes, outside the loci."""
    lengths = np.array([LENGTHS[str(chrom)][0] for chrom in range(1, 23)])
    starts = np.cumsum(lengths) - lengths
    places = rng.choice(lengths.sum(), int(1.1 * ROWS), replace=False)
    chrom = np.searchsorted(starts, places, side="right")
    ref, bases = rng.integers(4, size=len(places)), pl.Series(list("ACGT"))
    snps = pl.DataFrame({"chrom": chrom, "pos": places - starts[chrom - 1] + 1}).cast({"chrom": pl.String})
    snps = snps.with_columns(ref=bases[ref], alt=bases[(ref + rng.choice([1, 2, 2, 2, 2, 3], len(ref))) % 4])
    window = ["chrom", (pl.col("pos") - 1) // WINDOW_BP]
    return snps.join(loci, on=window, how="anti", maintain_order="left").head(ROWS - len(loci))


def _z_scores(rng: np.random.Generator, counts: np.ndarray) -> np.ndarray:
    """Each variant's correlation with a trait that four variants of the locus cause."""
    standard = (counts - counts.mean(axis=1, keepdims=True)) / counts.std(axis=1, keepdims=True)
    trait = rng.normal(0, 0.08, 4) @ standard[rng.choice(len(counts), 4)] + rng.normal(size=PEOPLE)
    return standard @ trait / np.sqrt(PEOPLE)
