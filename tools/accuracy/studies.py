"""The data sets: simulated cohorts with known answers, and real mice, yeast and soybeans."""

import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
from bed_reader import open_bed

from .traits import SPECIALS, Traits

SIMULATED = ("additive", "carrier", "mixed", "null", *SPECIALS)
# Named before any model was fitted to them. The model was developed on other traits of these species.
REAL = {
    "mouse_hs": ("CD8", "MCH", "HDL", "coat_black"),
    "yeast_byxrm": ("Cadmium_Chloride", "Maltose", "YPD", "Cobalt_Chloride"),
    "soynam": ("yield", "oil", "protein", "height"),
}
# The width of a patch, which is also the reach of a clump: each genome gets 100 to 300 patches.
WINDOW_KB = {"mouse_hs": 10_000, "yeast_byxrm": 100, "soynam": 5_000}
P_VALUE = 0.05


@dataclass(frozen=True)
class Study:
    trait: str
    folder: Path  # for runs and scores
    patches: Path
    pheno: Path
    truth: Path | None = None  # the true genetic values


def program(name: str, *words: object) -> None:
    done = subprocess.run(
        [Path(sys.executable).with_name(name), *map(str, words)], capture_output=True, text=True
    )
    if done.returncode:
        raise RuntimeError(done.stderr)


def simulated(yardstick: Path, folder: Path, seed: int, trait: str) -> Study:
    """`yardstick` holds make_cohort.py, which draws the genotypes and the first four traits."""
    folder = folder / f"seed{seed}"
    if not (folder / "typed").exists():
        make = [sys.executable, yardstick / "make_cohort.py", folder, "--seed", str(seed)]
        subprocess.run(make, check=True)
        _add_traits(folder, seed)
        for name, variants in ("all", "variants.txt"), ("typed", "typed.txt"):
            given = [folder / "cohort.bed", "--variants", folder / variants]
            program("genoprep", "patchify", *given, "-o", folder / name, "--force")
    patches = folder / ("typed" if trait == "untyped" else "all")
    return Study(trait, folder / trait, patches, folder / "phenotypes.tsv", folder / "truth.tsv")


def _add_traits(folder: Path, seed: int) -> None:
    traits = Traits(open_bed(folder / "cohort.bed").read(order="C"), seed)
    made = {name: traits.make(special) for name, special in SPECIALS.items()}
    for part, path in enumerate([folder / "truth.tsv", folder / "phenotypes.tsv"]):
        columns = {name: both[part] for name, both in made.items()}
        pl.read_csv(path, separator="\t").with_columns(**columns).write_csv(path, separator="\t")
    variants = np.array((folder / "variants.txt").read_text().split())
    (folder / "typed.txt").write_text("\n".join(variants[~traits.hidden]) + "\n")


def real(benchmarks: Path, folder: Path, species: str, trait: str) -> Study:
    """A random 65/15/20 split, and the variants that a GWAS of the training individuals alone picks."""
    folder, stem = folder / species / trait, benchmarks / species / species
    pheno, gwas, leads = folder / "pheno.tsv", folder / "gwas.tsv", folder / "leads.tsv"
    if not (folder / "patches").exists():
        folder.mkdir(parents=True, exist_ok=True)
        table = pl.read_csv(f"{stem}.pheno.tsv", separator="\t", null_values="NA", infer_schema=False)
        table = table.select("IID", trait).drop_nulls()
        parts = np.resize(["train"] * 13 + ["validation"] * 3 + ["test"] * 4, len(table))
        table = table.with_columns(split=np.random.default_rng(1).permutation(parts))
        table.write_csv(pheno, separator="\t")
        table.filter(split="train").write_csv(train := folder / "train.tsv", separator="\t")
        bed, kb = f"{stem}.bed", WINDOW_KB[species]
        for command in (
            ["gwas", bed, "--pheno", train, "--trait", trait, "--plain", "-o", gwas],
            ["clump", "--sumstats", gwas, "--ld", bed, "--p", P_VALUE, "--kb", kb, "-o", leads],
            ["patchify", bed, "--variants", leads, "--window-kb", kb, "-o", folder / "patches"],
        ):
            program("genoprep", *command, "--force")
    return Study(trait, folder, folder / "patches", pheno)


def genes(benchmarks: Path) -> list[str]:
    """The traits of Geuvadis: the expression of 20 genes, and their sum."""
    columns = pl.read_csv(benchmarks / "geuvadis/geuvadis.pheno.tsv", separator="\t", n_rows=0).columns
    return [name for name in columns if name.startswith(("ENSG", "sum"))]


def expression(benchmarks: Path, folder: Path, gene: str) -> Study:
    """Geuvadis with every SNP and no GWAS. Its own test people stay, and a fifth of the others validate."""
    folder, stem = folder / "geuvadis", benchmarks / "geuvadis" / "geuvadis"
    if not (folder / "patches").exists():
        folder.mkdir(parents=True, exist_ok=True)
        table, parts = (pl.read_csv(f"{stem}.{name}.tsv", separator="\t") for name in ("pheno", "samples"))
        validates = (pl.col("split") == "train") & (pl.int_range(pl.len()).over("split") % 5 == 0)
        parts = parts.with_columns(split=pl.when(validates).then(pl.lit("validation")).otherwise("split"))
        table.join(parts, on="IID").write_csv(folder / "pheno.tsv", separator="\t")
        rows = map(str.split, Path(f"{stem}.bim").read_text().splitlines())
        (folder / "all.txt").write_text("".join(f"{c}:{p}:{ref}:{alt}\n" for c, _, _, p, alt, ref in rows))
        program(
            "genoprep", "patchify", f"{stem}.bed", "--variants", folder / "all.txt", "-o", folder / "patches"
        )
    return Study(gene, folder / gene, folder / "patches", folder / "pheno.tsv")
