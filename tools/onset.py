"""Age at onset against the status alone, for docs/benchmarks.md: `python -m onset FOLDER SEED...`."""

import sys
from pathlib import Path

import polars as pl

import genoprep
import vader_core

PEOPLE, FROM_AGE, BY_AGE = 12_000, 50, 70
AGES = {"age_column": "age", "entry_column": "entry_age"}

col = pl.col


def measure(folder: Path, seed: int) -> dict[str, float]:
    """A third of the families train and validate, so that the test people are many."""
    genoprep.simulate(output=folder / "data", n_people=PEOPLE, seed=seed, force=True)
    genoprep.prepare(cohorts=[folder / "data/cohort"], output=folder / "study", force=True)
    people, truth = (
        pl.read_csv(folder / f"data/onset/{name}.tsv", separator="\t", null_values="NA")
        for name in ("phenotypes", "genetic_values")
    )
    parts = {0: "validation"} | dict.fromkeys(range(1, 5), "train")
    people = people.with_columns(split=(col("FID").rank("dense") % 15).replace_strict(parts, default="test"))
    data = vader_core.Dataset.open(folder / "study/cohort/genome")
    given = {"pheno": people, "trait": "status", "split_column": "split"}
    onset, status = (vader_core.fit(data, **given, covariates=["sex"], **ages) for ages in (AGES, {}))
    scores = {
        "onset": onset.predict(data, covariate_files=[people], from_age=FROM_AGE, by_age=BY_AGE),
        "status": status.predict(data, covariate_files=[people]),
    }
    result = vader_core.evaluate(scores, **given, **AGES)
    ours, theirs = result.filter(group="all").to_dicts()
    hazard = ((BY_AGE / 80) ** 5 - (FROM_AGE / 80) ** 5) * (
        col("genetic_value") + 0.3 * (col("sex") == 1)
    ).exp()
    tested = people.filter(split="test").join(truth, on="IID").join(scores["onset"], on="IID")
    tested = tested.drop_nulls("risk").with_columns(true=1 - (-hazard).exp()).sort("risk")
    tenths = {"all": tested, "bottom": tested.head(len(tested) // 10), "top": tested.tail(len(tested) // 10)}
    return {
        "seed": seed,
        "c_index": ours["c_index"],
        "c_index_status": theirs["c_index"],
        "p": result.tables["pairs"]["p"][0],
        "hr_per_sd": ours["hr_per_sd"],
        "hr_per_sd_status": theirs["hr_per_sd"],
        "slope": ours["calibration_slope"],
    } | {f"{kind}_{name}": own[kind].mean() for name, own in tenths.items() for kind in ("risk", "true")}


if __name__ == "__main__":
    rows = pl.DataFrame([measure(Path(sys.argv[1]), int(seed)) for seed in sys.argv[2:]])
    print(rows.vstack(rows.mean().cast(rows.schema)).write_csv(separator="\t", float_precision=4))
