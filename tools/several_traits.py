"""What a scarce trait borrows, and what five cost: `python -m several_traits soynam.bed SEED...`."""

import logging
import sys
import time
from pathlib import Path

import numpy as np
import polars as pl

import genoprep
import vader_core

SCARCE = 300  # training lines with protein
FIVE = ["oil", "protein", "yield", "height", "seed_size"]


def read(bed: Path) -> tuple[vader_core.Dataset, pl.DataFrame]:
    cohort = genoprep.Genotypes(bed)
    data = vader_core.Dataset.from_arrays(
        cohort.read(), variants=cohort.variants()["variant"], ids=cohort.samples
    )
    return data, pl.read_csv(bed.with_suffix(".pheno.tsv"), separator="\t")


def with_split(lines: pl.DataFrame, seed: int) -> pl.DataFrame:
    """`scarce` is protein in a few lines, of which a fifth validate. `unrelated` is oil, shuffled."""
    rng = np.random.default_rng(seed)
    split = rng.choice(["train", "validation", "test"], len(lines), p=[0.65, 0.15, 0.2])
    known = np.zeros(len(lines), bool)
    for part, count in ("train", SCARCE), ("validation", SCARCE // 4):
        known[rng.choice(np.flatnonzero(split == part), count, replace=False)] = True
    scarce = pl.when(pl.Series(known)).then("protein")
    return lines.with_columns(split=split, scarce=scarce, unrelated=pl.col("oil").shuffle(seed))


def fit(data: vader_core.Dataset, lines: pl.DataFrame, traits: list[str]) -> vader_core.Model:
    return vader_core.fit(data, pheno=lines, trait=traits, split_column="split")


def r2(data: vader_core.Dataset, lines: pl.DataFrame, model: vader_core.Model, trait: str) -> float:
    test = model.predict(data, min_coverage=0).join(
        lines.filter(split="test").select("IID", y=trait), on="IID"
    )
    return float(test.select(1 - (pl.col("y") - pl.col("score")).pow(2).mean() / pl.col("y").var(0)).item())


def borrowing(data: vader_core.Dataset, lines: pl.DataFrame) -> dict[str, float]:
    models = {"alone": fit(data, lines, ["scarce"])}
    models |= {other: fit(data, lines, ["scarce", other]).traits["scarce"] for other in ("oil", "unrelated")}
    return {name: r2(data, lines, model, "protein") for name, model in models.items()}


def cost(data: vader_core.Dataset, lines: pl.DataFrame) -> None:
    for traits in *([trait] for trait in FIVE), FIVE:
        start = time.process_time()
        model = fit(data, lines, traits)
        seconds = time.process_time() - start
        reached = {
            trait: round(r2(data, lines, model.traits.get(trait, model), trait), 4) for trait in traits
        }
        print(f"{seconds:.1f} s of CPU: {reached}", flush=True)


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    data, lines = read(Path(sys.argv[1]))
    seeds = list(map(int, sys.argv[2:]))
    table = pl.DataFrame(borrowing(data, with_split(lines, seed)) for seed in seeds)
    print(table, table.mean(), flush=True)
    cost(data, with_split(lines, seeds[0]))
