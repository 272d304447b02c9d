"""The mixed model of `genoprep gwas` against BOLT-LMM's infinitesimal model, its quickest.

BOLT gets as many variants for its relationship matrix as we take. With all, its default, it is slower.
"""

from collections.abc import Iterator
from pathlib import Path

import polars as pl

from .cohorts import CAUSAL_STEP, COVARIATES, write_cohort
from .harness import THREADS, Result, measure, program, race

PEOPLE, VARIANTS, FAMILIES = 20_000, 60_000, 640
PANEL, PANEL_MAF = 15_000, 0.02  # what `gwas` draws for so many people


def run(folder: Path, repeats: int) -> Iterator[Result]:
    bed = folder / "cohort.bed"
    pheno = write_cohort(bed, PEOPLE, VARIANTS, families=FAMILIES)
    ours = [program("genoprep"), "gwas", bed, "--pheno", pheno, "--trait", "trait", "--threads", THREADS]
    ours += ["--covariates", ",".join(COVARIATES), "-o", folder / "ours.tsv", "--force"]
    bolt = ["bolt", "--bfile", bed.with_suffix(""), "--phenoFile", pheno, "--phenoCol", "trait"]
    bolt += ["--covarFile", pheno, *(f"--qCovarCol={name}" for name in COVARIATES)]
    bolt += ["--lmmInfOnly", "--numThreads", THREADS, "--statsFile", folder / "bolt.tsv"]
    (own,) = race(ours, repeats=repeats)
    common = pl.read_csv(folder / "ours.tsv", separator="\t").filter(
        pl.col("effect_allele_frequency").is_between(PANEL_MAF, 1 - PANEL_MAF)
    )
    common.select("rsid").sample(PANEL, seed=0).write_csv(folder / "panel.txt", include_header=False)
    peer = measure([*bolt, "--modelSnps", folder / "panel.txt"])
    work = f"`gwas`, linear mixed model, {PEOPLE:,} people × {VARIANTS:,} variants, {PANEL:,} in the model"
    yield Result(work, own, "BOLT-LMM `--lmmInfOnly`", peer, must_reach=3, note=_agreement(folder))


def _agreement(folder: Path) -> str:
    ours, theirs = (pl.read_csv(folder / name, separator="\t") for name in ("ours.tsv", "bolt.tsv"))
    both = theirs.join(ours, left_on="SNP", right_on="rsid", maintain_order="left")
    z = both.select(ours=pl.col("beta") / pl.col("standard_error"), theirs=pl.col("BETA") / pl.col("SE"))
    r = z.select(pl.corr("ours", "theirs")).item()
    own, peer = z.gather_every(CAUSAL_STEP).select(pl.all() ** 2).mean().row(0)
    if len(both) < VARIANTS or not (r > 0.95 and abs(own / peer - 1) < 0.1):
        raise RuntimeError(f"{len(both)} z-scores correlate at {r}. Causal χ²: ours {own}, BOLT's {peer}.")
    return f"z-scores correlate at {r:.3f}; mean χ² of causal variants {own:.1f} against {peer:.1f}"
