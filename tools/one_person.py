"""Whether probabilities, percentiles and intervals hold: `python -m one_person [GENOME_YARDSTICK RUN]`.

RUN is the default model of `height`, fitted on the yardstick's `genome` set.
"""

import logging
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from scipy.stats import norm

import genoprep
import vader_core

PREVALENCE, VARIANTS, STUDY, POPULATION = 0.05, 100, 6000, 30_000
ABOVE_90 = (pl.col("percentile") > 90).mean()


def case_control(method: str, seed: int) -> dict[str, object]:
    """A model of a study with half cases, judged in its population."""
    rng, people = np.random.default_rng(seed), 4 * POPULATION
    dosages = rng.binomial(2, rng.uniform(0.1, 0.9, VARIANTS), (people, VARIANTS)).astype(np.float32)
    genetic, age = dosages[:, :30] @ rng.normal(size=30), rng.normal(size=people)
    known = 0.3**0.5 * (genetic - genetic.mean()) / genetic.std() + 0.1**0.5 * age
    ill = known + rng.normal(0, 0.6**0.5, people) > norm.isf(PREVALENCE)
    table = pl.DataFrame({"IID": np.arange(people).astype(str), "age": 55 + 8 * age, "ill": ill.astype(int)})
    names = [f"1:{1 + 50_000 * i}:A:G" for i in range(VARIANTS)]

    def dataset(rows: np.ndarray) -> vader_core.Dataset:
        return vader_core.Dataset.from_arrays(dosages[rows], variants=names, ids=table["IID"][rows].to_list())

    study = POPULATION + np.concatenate([np.flatnonzero(ill[POPULATION:] == x)[: STUDY // 2] for x in (0, 1)])
    pheno = table[study].with_columns(split=np.resize(["train"] * 3 + ["validation"], STUDY))
    labels = {"trait": "ill", "split_column": "split", "covariates": ["age"], "seed": seed}
    search = {} if method == "vader" else {"trials": 3}
    model = vader_core.fit(dataset(study), pheno=pheno, method=method, **labels, **search)
    scores = model.predict(dataset(np.arange(POPULATION)), covariate_files=[table], prevalence=PREVALENCE)
    top = pl.col("probability").rank("ordinal", descending=True) <= POPULATION // 100
    return (
        scores.join(table, on="IID")
        .select(
            method=pl.lit(method),
            mean=pl.col("probability").mean(),
            top_probability=pl.col("probability").filter(top).mean(),
            top_cases=pl.col("ill").filter(top).mean(),
            above_90=ABOVE_90,
        )
        .row(0, named=True)
    )


def by_ancestry(yardstick: Path, run: Path) -> pl.DataFrame:
    people = pl.read_csv(yardstick / "phenotypes.tsv", separator="\t", null_values="NA")
    people = people.filter(pl.col("split").fill_null("test") == "test")
    with tempfile.TemporaryDirectory() as folder:
        cohort, panel = Path(folder, "cohort"), Path(folder, "panel")
        genoprep.patchify(genoprep.Genotypes(yardstick / "cohort.bed", keep=people), like=run, output=cohort)
        genoprep.patchify(yardstick / "reference.bed", like=run, output=panel)
        tables = [
            vader_core.predict(run, cohort, covariate_files=[people], reference=each).with_columns(
                reference=bool(each)
            )
            for each in (None, panel)
        ]
    return (
        pl.concat(tables, how="diagonal")
        .join(people, on="IID")
        .group_by("reference", "ancestry")
        .agg(
            above_90=ABOVE_90,
            withheld=pl.col("percentile").is_null().mean(),
            covered=pl.col("height").is_between("lower", "upper").mean(),
        )
        .sort("reference", "ancestry")
    )


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    if sys.argv[1:]:
        print(by_ancestry(*map(Path, sys.argv[1:])))
    else:
        methods = "vader", "logistic", "xgboost", "forest"
        rows = [case_control(method, seed) for method in methods for seed in (1, 2, 3)]
        print(pl.DataFrame(rows).group_by("method", maintain_order=True).mean())
