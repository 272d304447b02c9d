"""Small patch sets and phenotype files, written from docs/formats.md without genoprep."""

import json
from types import SimpleNamespace

import numpy as np
import polars as pl

WINDOW = 250_000
# Settings that learn `write_cohort` in a moment. Dropout is on, so that tests of repeatability cover it.
TINY = {"width": 8, "heads": 2, "mlp_width": 8, "epochs": 6, "batch_size": 50, "learning_rate": 0.03}
TINY |= {"warmup_steps": 3, "dropout": 0.1, "patch_dropout": 0.1, "sparsity": 0.3}
TINY |= {"regression": False, "layers": 2, "masking": 0.0}  # the paper's architecture
TINY_AUTO = {"regression": True, "rounds": 1, "pathways": 0, "epochs": 2, "batch_size": 50, "warmup_steps": 3}


def write_patch_set(folder, dosages, sizes, *, ids=None, build="GRCh37", window=WINDOW):
    """`dosages` is people × variants, from 0 to 2 with NaN for missing; `sizes` is the variants per patch."""
    folder.mkdir(parents=True)
    ids = ids or [f"P{i}" for i in range(len(dosages))]
    np.save(folder / "dosages.npy", np.nan_to_num(np.rint(dosages * 127.0), nan=255).astype(np.uint8))
    patches = [f"1:{i * WINDOW + 1}-{i * WINDOW + window}" for i in range(len(sizes))]
    variants = [(f"1:{i * WINDOW + j + 1}:A:G", patches[i]) for i, n in enumerate(sizes) for j in range(n)]
    tables = {
        "variants": pl.DataFrame(variants, schema=["variant", "patch"], orient="row"),
        "patches": pl.DataFrame({"patch": patches, "n_variants": sizes}),
        "samples": pl.DataFrame({"IID": ids}),
    }
    for name, table in tables.items():
        table.write_csv(folder / f"{name}.tsv", separator="\t")
    manifest = {"format": "patches", "format_version": 1, "build": build, "window_bp": window}
    (folder / "manifest.json").write_text(json.dumps(manifest))
    return folder


def write_pheno(path, **columns):
    """A phenotype table. `IID` defaults to the names that `write_patch_set` gives."""
    people = len(next(iter(columns.values())))
    table = pl.DataFrame({"IID": [f"P{i}" for i in range(people)], **columns})
    table.write_csv(path, separator="\t", null_value="NA")
    return path


def write_cohort(folder, *, people=401):
    """A cohort whose trait follows variant 4, in the third of five patches, with some others missing."""
    rng, sizes = np.random.default_rng(0), [1, 3, 2, 5, 1]
    dosages = rng.binomial(2, 0.4, (people, sum(sizes))).astype(float)
    status = (dosages[:, 4] + rng.normal(0, 0.3, people) > 0.6).astype(int)
    dosages[(rng.random(dosages.shape) < 0.01) & (np.arange(sum(sizes)) != 4)] = np.nan
    split = np.resize(["train", "train", "train", "validation", "test"], people)
    pheno = write_pheno(folder / "pheno.tsv", status=status, split=split)
    return SimpleNamespace(
        patches=write_patch_set(folder / "patches", dosages, sizes),
        labels={"pheno": pheno, "trait": "status", "split_column": "split"},
        dosages=dosages,
        sizes=sizes,
        status=status,
        split=split,
    )


def write_study(folder, *, people=900):
    """A cohort with covariates, in which `height` and `status` follow variant 4, age, sex and site."""
    rng, sizes = np.random.default_rng(1), [1, 3, 2, 5, 1]
    dosages = rng.binomial(2, 0.4, (people, sum(sizes))).astype(float)
    age, sex = rng.normal(55, 8, people).round(1), rng.choice(["F", "M"], people)
    site = rng.choice(["north", "south", "west"], people, p=[0.5, 0.3, 0.2])
    height = 160 + 6 * dosages[:, 4] - 0.4 * (age - 55) + 8 * (sex == "M") + 3 * (site == "west")
    height += rng.normal(0, 3, people)
    split = np.resize(["train", "train", "train", "validation", "test"], people)
    columns = {"height": height, "status": (height > 171).astype(int), "age": age, "sex": sex, "site": site}
    pheno = write_pheno(folder / "pheno.tsv", **columns, split=split)
    return SimpleNamespace(
        patches=write_patch_set(folder / "patches", dosages, sizes),
        labels={"pheno": pheno, "split_column": "split"},
        people=read_result(pheno),
        dosages=dosages,
        sizes=sizes,
    )


def flags(**options):
    """Keyword arguments as words of a command line."""
    words = []
    for name, value in options.items():
        flag = name.replace("_", "-")
        words += (
            [f"--{'' if value else 'no-'}{flag}"] if isinstance(value, bool) else [f"--{flag}", str(value)]
        )
    return words


def read_result(path):
    return pl.read_csv(path, separator="\t", schema_overrides={"IID": pl.String})


def linked_dosages(people, variants, seed=0, copying=0.9):
    """Stored dosages. Along a haplotype, each allele is a copy of the one before it with chance `copying`."""
    rng = np.random.default_rng(seed)
    alleles = rng.random((variants, 2, people)) < 0.4
    for j, copies in enumerate(rng.random((variants - 1, 2, people)) < np.reshape(copying, (-1, 1, 1)), 1):
        alleles[j] = np.where(copies, alleles[j - 1], alleles[j])
    return (127 * alleles.sum(axis=1)).astype(np.uint8).T.copy()
