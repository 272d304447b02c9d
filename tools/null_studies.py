"""Twenty whole studies of traits with no genetic cause: `python -m null_studies`."""

import logging
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from bed_reader import to_bed
from scipy.stats import chi2, norm

import genoprep
import vader_core

PEOPLE, VARIANTS, CHROMOSOMES, SIBLINGS = 800, 2400, 12, 4
LEVEL = 0.05


class Study(NamedTuple):
    cohort: str = "unrelated"
    cause: str = "none"  # of half the variance: `age`, or the cohort's `group`, a family or an ancestry
    cases: float | None = 0.5  # their share; None for a quantity
    selected: bool = False  # whether the variants are those of p < 0.05 in the study's own GWAS
    method: str = "vader"
    by_genotypes: bool = True  # whether the split keeps relatives together


STUDIES = {
    "Coin flip": Study(),
    "Coin flip, selected": Study(selected=True),
    "Quantity": Study(cases=None),
    "Quantity, selected": Study(cases=None, selected=True),
    "Rare cases": Study(cases=0.06),
    "Strong covariate": Study(cause="age"),
    "Strong covariate, quantity": Study(cause="age", cases=None, selected=True),
    "Families": Study("families", "group"),
    "Families, quantity": Study("families", "group", None),
    "Families, split at random": Study("families", "group", None, by_genotypes=False),
    "Copies": Study("copies", "group"),
    "Copies, split at random": Study("copies", "group", by_genotypes=False),
    "Copies, split at random, forest": Study("copies", "group", method="forest", by_genotypes=False),
    "Two ancestries": Study("ancestries", "group"),
    "Two ancestries, quantity": Study("ancestries", "group", None, selected=True),
    "Inbred lines": Study("inbred", cases=None),
    "Elastic net": Study(selected=True, method="logistic"),
    "XGBoost": Study(selected=True, method="xgboost"),
    "C+T": Study(cases=None, method="ct"),
    "LDpred2": Study(method="ldpred2"),
}


def draw_cohort(kind: str, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Dosages, and each person's group."""
    af, people = rng.uniform(0.1, 0.9, VARIANTS), np.arange(PEOPLE)
    groups = {"families": people // SIBLINGS, "copies": people % (3 * PEOPLE // 4), "ancestries": people % 2}
    group = groups.get(kind, people)
    if kind == "ancestries":
        af = rng.beta(19 * af, 19 * (1 - af), (2, VARIANTS))[group, None]  # Fst 0.05
    haplotypes = rng.random((PEOPLE, 2, VARIANTS)) < af
    if kind == "families":
        sides = (rng.random((2, PEOPLE, VARIANTS // 20)) < 0.5).repeat(20, axis=2)
        parents = haplotypes[2 * group], haplotypes[2 * group + 1]
        gametes = [np.where(side, each[:, 0], each[:, 1]) for side, each in zip(sides, parents, strict=True)]
        return np.sum(gametes, axis=0), group
    dosages = 2 * haplotypes[:, 0] if kind == "inbred" else haplotypes.sum(axis=1)
    return dosages[group] if kind == "copies" else dosages, group


def write_study(study: Study, bed: Path, rng: np.random.Generator) -> pl.DataFrame:
    """Write the genotypes, and return the phenotypes."""
    dosages, group = draw_cohort(study.cohort, rng)
    chrom, place = np.divmod(np.arange(VARIANTS), VARIANTS // CHROMOSOMES)
    ids = [f"person{i}" for i in range(PEOPLE)]
    sites = {"chromosome": (chrom + 1).astype(str), "bp_position": 1 + 5000 * place}
    alleles = {"allele_1": ["G"] * VARIANTS, "allele_2": ["A"] * VARIANTS}
    to_bed(bed, dosages.astype(np.int8), {"iid": ids, **sites, **alleles})

    age, own, shared = rng.normal(size=(3, PEOPLE))
    cause = {"none": shared, "age": age, "group": shared[group]}[study.cause]
    if study.cohort == "ancestries":
        cause = 2.0 * group - 1
    value = cause if study.cohort == "copies" else (cause + own) / 2**0.5
    trait = value if study.cases is None else (value > norm.isf(study.cases)).astype(int)
    return pl.DataFrame({"IID": ids, "trait": trait, "age": 55 + 8 * age, "group": group})


def conduct(study: Study, folder: Path, seed: int) -> dict[str, object]:
    """What a study would report."""
    bed = folder / "cohort.bed"
    people = write_study(study, bed, np.random.default_rng(seed))
    genotypes = bed if study.by_genotypes else None
    people = genoprep.split(pheno=people, trait="trait", test=0.25, genotypes=genotypes, seed=seed)
    labels = {"pheno": people, "trait": "trait", "split_column": "split"}
    covariates = ["age", "group"] if study.cohort == "ancestries" else ["age"]

    gwas = genoprep.gwas(bed, **labels, covariates=covariates)
    [leads] = genoprep.prepare(sumstats=gwas, cohorts=[bed], p=[0.05], output=folder / "study")
    data = vader_core.Dataset.open(leads if study.selected else leads.with_name("genome"))
    search = {"trials": 2} if study.method in ("logistic", "forest", "xgboost") else {}
    model = vader_core.fit(data, **labels, covariates=covariates, method=study.method, seed=seed, **search)
    evaluation = vader_core.evaluate(model.predict(data, covariate_files=[people]), **labels)
    checks = dict(evaluation.tables["checks"]["name", "outcome"].rows())
    p = gwas["p_value"].cast(float).to_numpy()
    found = {
        "lambda": round(float(chi2.isf(np.median(p), 1) / chi2.median(1)), 2),
        "gwas_hit": bool(p.min() < LEVEL / len(p)),
        "better_than_chance": checks.pop("better_than_chance") == "passed",
        "failed_checks": ", ".join(name for name, outcome in checks.items() if outcome == "failed"),
    }
    if study.method != "vader":
        return found
    darth = model.darth(data, covariate_files=[people])
    regions = vader_core.regions(darth, **labels)
    clusters = vader_core.cluster(darth, pheno=people, trait="trait", umap=False)
    associations = vader_core.associate(darth, pheno=people, columns=["trait"], permutations=200)
    return found | {
        "leading_regions": regions["rank"].count() > 0,
        "clusters": len(clusters) > 1,
        "associations": associations["significant"].any(),
    }


def main() -> None:
    logging.disable(logging.WARNING)
    rows = []
    for seed, (name, study) in enumerate(STUDIES.items(), 1):
        with tempfile.TemporaryDirectory() as folder:
            rows.append({"study": name} | conduct(study, Path(folder), seed))
        print(rows[-1], flush=True)
    print(pl.DataFrame(rows).select(pl.col(pl.Boolean).sum()))


if __name__ == "__main__":
    main()
