"""`genoprep gwas --plain` against `plink2 --glm`, on complete calls, calls with gaps and imputed dosages."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

import genoprep

from .cohorts import COVARIATES, write_cohort
from .harness import THREADS, Result, measure, program, race
from .plink_files import BED_MAGIC, MISSING, bed_rows, write_bim_and_fam

PEOPLE, VARIANTS, MANY_VARIANTS, PATCHES = 20_000, 10_000, 200_000, 300


def run(folder: Path, repeats: int) -> Iterator[Result]:
    bed = folder / "complete.bed"
    pheno = write_cohort(bed, PEOPLE, MANY_VARIANTS)
    yield replace(_row(bed, pheno, "trait", "linear, 200k calls, none missing", repeats), must_reach=1)
    if not (pheno := folder / "pheno.tsv").exists():
        make_inputs(folder)
    for name, content in {"calls.bed": "10k calls, 1% missing", "dosages.pgen": "9k dosages"}.items():
        for trait, model in {"trait": "logistic", "liability": "linear"}.items():
            yield _row(folder / name, pheno, trait, f"{model}, {content}", repeats)


def _row(genotypes: Path, pheno: Path, trait: str, content: str, repeats: int) -> Result:
    results, prefix = genotypes.with_name("ours.tsv"), genotypes.with_suffix("")
    ours = [program("genoprep"), "gwas", genotypes, "--pheno", pheno, "--trait", trait, "--plain", "--force"]
    ours += ["--covariates", ",".join(COVARIATES), "-o", results, "--threads", THREADS]
    plink = ["plink2", "--bfile" if genotypes.suffix == ".bed" else "--pfile", prefix, "--out", prefix]
    plink += ["--pheno", pheno, "--pheno-name", trait, "--1", "--glm", "hide-covar", "omit-ref", "cols=+beta"]
    plink += ["--covar", pheno, "--covar-name", *COVARIATES, "--covar-variance-standardize"]
    own, peer = race(ours, [*plink, "--threads", THREADS, "--memory", 3000], repeats=repeats)
    gap = _largest_gap(results, next(prefix.parent.glob(f"{prefix.name}.{trait}.glm.*")))
    work = f"`gwas --plain`, 20k people, 12 covariates, {content}"
    return Result(work, own, "plink2 `--glm`", peer, note=f"effects within {gap:.1g} SE")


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
