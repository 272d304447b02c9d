"""The risk that held-out carriers of rare alleles get: `python -m rare_variants FIRST_SEED LAST_SEED`."""

import logging
import sys

import numpy as np
import polars as pl
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression

import vader_core

STUDY, NEW, COMMON = 20_000, 10_000, 100
CARRIER_SHARE, ODDS_RATIO, BASELINE_RISK, BACKGROUND_VARIANCE = 0.005, 5, 0.15, 0.6


def study(seed: int, n_genes: int) -> dict[str, float]:
    """The first gene is causal. A seed has the same people and trait whatever the number of genes."""
    rng, people = np.random.default_rng(seed), STUDY + NEW
    common = rng.binomial(2, rng.uniform(0.1, 0.9, COMMON), (people, COMMON)).astype(np.float32)
    background = common @ rng.laplace(size=COMMON)
    background = BACKGROUND_VARIANCE**0.5 * (background - background.mean()) / background.std()
    carrier = rng.random(people) < CARRIER_SHARE
    risk = expit(logit(BASELINE_RISK) + background + np.log(ODDS_RATIO) * carrier)
    ids, ill = np.arange(people).astype(str).tolist(), rng.random(people) < risk
    null = rng.random((people, n_genes - 1), np.float32) < np.linspace(0.001, 0.02, n_genes - 1)
    dosages = np.column_stack([common, carrier, null])
    names = [f"1:{50_000 * i + 1}:A:G" for i in range(COMMON)]
    names += [f"1:{50_000 * i + 2}:BURDEN:<G{i}>" for i in range(n_genes)]

    def dataset(rows: np.ndarray) -> vader_core.Dataset:
        return vader_core.Dataset.from_arrays(dosages[rows], variants=names, ids=[ids[row] for row in rows])

    split = np.resize(["train"] * 4 + ["validation"], people)
    pheno = pl.DataFrame({"IID": ids, "ill": ill.astype(int), "split": split})
    model = vader_core.fit(
        dataset(np.arange(STUDY)), pheno=pheno, trait="ill", split_column="split", seed=seed
    )
    train, new = np.flatnonzero(split[:STUDY] == "train"), STUDY + np.flatnonzero(carrier[STUDY:])
    oracle = LogisticRegression(C=np.inf).fit(np.column_stack([carrier, background])[train], ill[train])
    with_allele = model.predict(dataset(new))["probability"].to_numpy()
    dosages[:, COMMON] = 0
    without = model.predict(dataset(new))["probability"].to_numpy()
    others = model.tables["burdens"].filter(pl.col("set") != "G0")["effect"].abs().to_numpy()
    return {
        "odds_ratio": np.exp(np.mean(logit(with_allele) - logit(without))),
        "oracle": np.exp(oracle.coef_[0, 0]),
        "risk": with_allele.mean(),
        "true_risk": risk[new].mean(),
        "risk_without": without.mean(),
        "largest_null": np.exp(others.max(initial=0)),
    }


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    for seed in range(int(sys.argv[1]), int(sys.argv[2]) + 1):
        for n_genes in 20, 1000:
            figures = (f"{name} {value:.3f}" for name, value in study(seed, n_genes).items())
            print(f"seed {seed}", f"genes {n_genes}", *figures, sep="\t", flush=True)
