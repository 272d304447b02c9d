"""The risk that held-out carriers of rare alleles get: `python -m rare_variants FIRST_SEED LAST_SEED`."""

import logging
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression

import genoprep
import vader_core
from vader_core import Dataset

PEOPLE, MORE_GENES, BASELINE_RISK = 20_000, 1000, 0.15

col = pl.col


def read(path: Path) -> pl.DataFrame:
    return pl.read_csv(path, separator="\t", null_values="NA")


def with_null_genes(data: Dataset, count: int, rng: np.random.Generator) -> Dataset:
    burdens = rng.binomial(1, np.linspace(0.001, 0.02, count), (len(data.ids), count)).astype(np.float32)
    names = [*data.variants["variant"], *(f"3:{100_000 * i + 1}:BURDEN:<NULL{i}>" for i in range(count))]
    return Dataset.from_arrays(np.hstack([data.read(), burdens]), variants=names, ids=data.ids)


def study(seed: int, folder: Path) -> Iterator[dict[str, object]]:
    """The second cohort is held out."""
    genoprep.simulate(output=(data := folder / "data"), n_people=PEOPLE, seed=seed)
    first = genoprep.burden(data / "rare/exomes.vcf.gz", sets=data / "rare/genes.bed")
    second = genoprep.burden(data / "rare/second_exomes.vcf.gz", like=first)
    [genome] = genoprep.prepare(cohorts=[data / "cohort"], burdens=[first], output=folder / "study")
    genoprep.patchify(data / "second_cohort.bed", like=genome, burden=second, output=folder / "second")

    gene = read(data / "rare/truth.tsv").filter(odds_ratio=5)["gene"].item()
    truth = read(data / "rare/genetic_values.tsv").join(pl.concat([first, second])["IID", gene], "IID")
    truth = truth.drop_nulls().with_columns(background=col("genetic_value") - np.log(5) * col("burden"))
    assert (truth[gene] == truth["burden"]).all()
    people = read(data / "rare/phenotypes.tsv")
    train = people.filter(split="train").join(truth, "IID")
    oracle = LogisticRegression(C=np.inf).fit(train["burden", "background"], train["trait"]).coef_[0, 0]
    known = set(genoprep.Genotypes(data / "rare/exomes.vcf.gz").variants()["variant"])
    exomes = genoprep.Genotypes(data / "rare/second_exomes.vcf.gz")
    bed = pl.read_csv(data / "rare/genes.bed", separator="\t", has_header=False)
    bed = bed.filter(pl.nth(3) == gene)
    exons = pl.any_horizontal(
        (col("chrom") == str(c)) & col("pos").is_between(s + 1, e) for c, s, e, _ in bed.rows()
    )
    is_new = exomes.variants().select(exons & ~col("variant").is_in(known)).to_series().to_numpy()
    unseen = pl.Series(exomes.samples).filter((exomes.read()[:, is_new] > 0).any(axis=1))

    for more in 0, MORE_GENES:
        rng = np.random.default_rng(seed)
        cohort, new = (with_null_genes(Dataset.open(each), more, rng) for each in (genome, folder / "second"))
        model = vader_core.fit(cohort, pheno=people, trait="trait", split_column="split", seed=seed)
        effects = model.tables["burdens"]
        carriers = model.predict(new).join(truth.filter(col("burden") > 0), "IID")
        carriers = carriers.with_columns(
            true=expit(logit(BASELINE_RISK) + carriers["genetic_value"].to_numpy())
        )
        of_unseen = carriers.filter(col("IID").is_in(unseen.implode()))
        yield {
            "genes": len(first.columns) - 1 + more,
            "seed": seed,
            "carriers": (train["burden"] > 0).sum(),
            "odds_ratio": np.exp(effects.filter(set=gene)["effect"].sum() * model.calibration.line.slope),
            "oracle": np.exp(oracle),
            "largest_null": np.exp(effects.filter(col("set") != gene)["effect"].abs().max() or 0),
            "risk": carriers["probability"].mean(),
            "true_risk": carriers["true"].mean(),
            "unseen": len(of_unseen),
            "unseen_risk": of_unseen["probability"].mean(),
            "unseen_true_risk": of_unseen["true"].mean(),
        }


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    rows = []
    for seed in range(int(sys.argv[1]), int(sys.argv[2]) + 1):
        with tempfile.TemporaryDirectory() as folder:
            rows += study(seed, Path(folder))
    print(pl.DataFrame(rows).sort("genes", "seed").write_csv(separator="\t", float_precision=3))
