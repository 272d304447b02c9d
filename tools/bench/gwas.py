"""`genoprep gwas --plain` against `plink2 --glm`, on hard calls with some missing and on imputed dosages."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

import genoprep

from .harness import THREADS, Result, measure, program, race
from .plink_files import BED_MAGIC, MISSING, bed_rows, write_bim_and_fam

PEOPLE, VARIANTS, PATCHES = 20_000, 10_000, 300
COVARIATES = ["age", "sex", *(f"PC{i}" for i in range(1, 11))]


def run(folder: Path, repeats: int) -> Iterator[Result]:
    if not (folder / "pheno.tsv").exists():
        make_inputs(folder)
    inputs = {"calls.bed": ("--bfile", "10k calls, 1% missing"), "dosages.pgen": ("--pfile", "9k dosages")}
    for name, (flag, content) in inputs.items():
        for trait, model in {"trait": "logistic", "liability": "linear"}.items():
            pheno = folder / "pheno.tsv"
            ours = [program("genoprep"), "gwas", folder / name, "--pheno", pheno, "--trait", trait, "--force"]
            ours += ["--covariates", ",".join(COVARIATES), "-o", folder / "ours.tsv", "--threads", THREADS]
            ours += ["--plain"]
            plink = ["plink2", flag, (folder / name).with_suffix(""), "--pheno", pheno, "--pheno-name", trait]
            plink += ["--covar", pheno, "--covar-name", *COVARIATES, "--covar-variance-standardize", "--1"]
            plink += ["--glm", "hide-covar", "omit-ref", "cols=+beta", "--out", folder / "plink"]
            own, peer = race(ours, [*plink, "--threads", THREADS, "--memory", 3000], repeats=repeats)
            gap = _largest_gap(folder / "ours.tsv", next(folder.glob(f"plink.{trait}.glm.*")))
            work = f"`gwas --plain`, {model}, 20k people, 12 covariates, {content}"
            yield Result(work, own, "plink2 `--glm`", peer, note=f"effects within {gap:.1g} SE")


def _largest_gap(ours: Path, plink: Path) -> float:
    theirs = pl.read_csv(plink, separator="\t", null_values="NA").drop_nulls("P")
    both = theirs.join(pl.read_csv(ours, separator="\t", null_values="NA"), left_on="ID", right_on="rsid")
    # With under two allele copies in all, spread over dosages, the two programs can reach different fits.
    copies = 2 * PEOPLE * (0.5 - (pl.col("effect_allele_frequency") - 0.5).abs())
    gap = (
        both.filter(copies >= 2).select(((pl.col("beta") - pl.col("BETA")) / pl.col("SE")).abs().max()).item()
    )
    if len(both) < 0.999 * len(theirs) or gap > 0.05:
        raise RuntimeError(f"{len(both)} of plink2's {len(theirs)} results are ours too, within {gap} SE.")
    return gap


def make_inputs(folder: Path) -> None:
    rng, study = np.random.default_rng(0), folder / "study"
    genoprep.simulate(output=study, n_people=PEOPLE, n_patches=PATCHES, force=True)
    measure(["bcftools", "concat", "-Ob1", "-o", folder / "all.bcf", *sorted(study.glob("cohort/*.vcf.gz"))])
    dosages = ["--bcf", folder / "all.bcf", "dosage=DS", "--make-pgen", "--sort-vars"]
    measure(["plink2", *dosages, "--memory", 3000, "--out", folder / "dosages"])
    people = pl.read_csv(study / "phenotypes.tsv", separator="\t").select(
        "IID", "trait", "liability", "age", "sex"
    )

    variants = pl.DataFrame({"chrom": 1, "pos": 1000 * np.arange(1, VARIANTS + 1), "ref": "A", "alt": "G"})
    write_bim_and_fam(folder / "calls.bed", variants.with_columns(id=pl.format("rs{}", "pos")), people["IID"])
    with (folder / "calls.bed").open("wb") as bed:
        bed.write(BED_MAGIC)
        # Frequencies are even on a log scale, down to a few copies, where Firth's regression is needed.
        for af in np.split(np.exp(rng.uniform(np.log(1e-4), np.log(0.5), (VARIANTS, 1))), 100):
            luck = rng.random((3, len(af), PEOPLE), np.float32)
            bed.write(bed_rows(np.where(luck[0] < 0.01, MISSING, (luck[1:] < af).sum(axis=0))))
    components = {name: rng.normal(size=PEOPLE).round(4) for name in COVARIATES[2:]}
    people.with_columns(**components).write_csv(folder / "pheno.tsv", separator="\t")
