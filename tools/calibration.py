"""The default `gwas` against `--plain`, in inflation and in power: `python -m calibration FOLDER`."""

import logging
import sys
from pathlib import Path

import numpy as np
import polars as pl
from scipy import stats

import genoprep
from bench.plink_files import BED_MAGIC, bed_rows, write_bim_and_fam

PEOPLE, VARIANTS, CHROMOSOMES, TRAITS = 2000, 10_000, 10, 5
CAUSAL = slice(0, VARIANTS // 2, 50)
NULL = slice(VARIANTS // 2, None)  # whole chromosomes
# The size of a sibship, F_ST among three ancestries, and the variance that a sibship or an ancestry shares.
COHORTS = {"sibships": (5, 0, 0.3), "ancestries": (1, 0.1, 0.1), "unrelated": (1, 0, 0)}
HERITABILITY, CASES = 0.4, 0.3


def study(bed: Path, rng: np.random.Generator, size: int, fst: float, shared: float) -> list[dict]:
    af, group = rng.uniform(0.1, 0.5, (VARIANTS, 1)), np.arange(PEOPLE) // size
    if fst:
        group %= 3
        af = rng.beta(af * (1 / fst - 1), (1 - af) * (1 / fst - 1), (VARIANTS, 3))[:, group]
    parents = (rng.random((2, 2, VARIANTS, PEOPLE // size), np.float32) < af).repeat(size, axis=3)
    calls = np.where(rng.integers(2, size=parents.shape[1:], dtype=bool), *parents).sum(0, np.uint8)
    bed.write_bytes(BED_MAGIC + bed_rows(calls))
    rows, ids = np.arange(VARIANTS), [f"p{i}" for i in range(PEOPLE)]
    variants = pl.DataFrame({"chrom": 1 + CHROMOSOMES * rows // VARIANTS, "pos": 1 + 50_000 * rows})
    write_bim_and_fam(bed, variants.with_columns(id="pos", ref=pl.lit("A"), alt=pl.lit("G")), ids)

    traits = {}
    for i in range(TRAITS):
        genes = rng.normal(size=len(calls[CAUSAL])) @ calls[CAUSAL]
        parts = stats.zscore([genes, rng.normal(size=PEOPLE)[group], rng.normal(size=PEOPLE)], axis=1)
        values = np.sqrt([HERITABILITY, shared, 1 - HERITABILITY - shared]) @ parts
        traits |= {f"quantity {i}": values, f"disease {i}": 1 * (values > np.quantile(values, 1 - CASES))}
    pheno, found = pl.DataFrame({"IID": ids, **traits}), []
    for plain in (True, False):
        for name, results in genoprep.gwas(bed, pheno=pheno, trait=list(traits), plain=plain).items():
            squares = stats.chi2.isf(results["p_value"], 1)
            inflation, power = np.median(squares[NULL]) / stats.chi2.median(1), squares[CAUSAL].mean()
            found.append({"trait": name.split()[0], "plain": plain, "lambda": inflation, "causal": power})
    return found


def main(folder: Path) -> None:
    logging.disable(logging.WARNING)
    folder.mkdir(parents=True, exist_ok=True)
    rng, inflation = np.random.default_rng(0), pl.col("lambda")
    for name, design in COHORTS.items():
        found = pl.DataFrame(study(folder / f"{name}.bed", rng, *design))
        means = found.group_by("trait", "plain", maintain_order=True).agg(
            inflation.mean(), least=inflation.min(), most=inflation.max(), causal=pl.mean("causal")
        )
        print(name, means, sep="\n", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
