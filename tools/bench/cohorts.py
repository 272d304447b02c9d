"""Large cohorts of unlinked variants, drawn as bits so that a gigabyte takes seconds."""

from pathlib import Path

import numpy as np
import polars as pl

from .plink_files import BED_MAGIC, write_bim_and_fam

COVARIATES = ["age", "sex", *(f"PC{i}" for i in range(1, 11))]
CAUSAL_STEP = 100  # every so many variants have an effect
_ROWS, _DIGITS = 100, 8  # variants drawn at once, with one frequency of so many binary digits
_LOW, _ONE = np.uint64(0x5555_5555_5555_5555), np.uint64(1)


def write_cohort(bed: Path, n_people: int, n_variants: int, *, families: int = 0) -> Path:
    """A .bed file with nothing missing, and beside it the table of people, whose path is returned.

    MAFs are even on a log scale from 1% to 50%. A family is a couple, two children, a spouse and a
    grandchild. Half of `trait` is genetic. `n_people` and `families` are multiples of 32.
    """
    pheno, rng = bed.with_suffix(".tsv"), np.random.default_rng(0)
    if pheno.exists():
        return pheno
    genetic, size = np.zeros(n_people), families // 32
    with bed.open("wb") as file:
        file.write(BED_MAGIC)
        for _ in range(n_variants // _ROWS):
            af = np.exp(rng.uniform(np.log(0.01), np.log(0.5)))
            is_ref = _bits(rng, 1 - af, (_ROWS, n_people // 32))  # two bits a person
            father, mother, spouse, son, daughter, grandchild = np.hsplit(is_ref[:, : 6 * size], 6)
            for child, one, other in (
                (son, father, mother),
                (daughter, father, mother),
                (grandchild, son, spouse),
            ):
                child[:] = _gamete(rng, one) | _gamete(rng, other) << _ONE
            first, second = is_ref & _LOW, is_ref >> _ONE & _LOW
            file.write((first & second | (first | second) << _ONE).data)
            copies = np.unpackbits(is_ref[0].view(np.uint8), bitorder="little").reshape(-1, 2).sum(axis=1)
            genetic += rng.normal() * copies / np.sqrt(af * (1 - af))
    rows, ids = np.arange(n_variants), [f"p{i}" for i in range(n_people)]
    variants = pl.DataFrame(
        {"chrom": 1 + 22 * rows // n_variants, "pos": 1 + 1000 * rows, "ref": "A", "alt": "G"}
    )
    write_bim_and_fam(bed, variants.with_columns(id=pl.format("rs{}", "pos")), ids)
    covariates = {name: rng.normal(size=n_people).round(4) for name in COVARIATES}
    trait = (genetic - genetic.mean()) / genetic.std() + rng.normal(size=n_people) + covariates["age"] / 3
    people = pl.DataFrame({"FID": 0, "IID": ids, "trait": trait.round(4), **covariates})
    people.write_csv(pheno, separator="\t")
    return pheno


def _bits(rng: np.random.Generator, chance: float, shape: tuple[int, ...]) -> np.ndarray:
    """Words in which each bit is set by `chance`."""
    bits = np.zeros(shape, np.uint64)
    for digit in reversed(f"{round(chance * 2**_DIGITS):0{_DIGITS}b}".rstrip("0")):
        (np.bitwise_or if digit == "1" else np.bitwise_and)(
            bits, rng.bit_generator.random_raw(shape), out=bits
        )
    return bits


def _gamete(rng: np.random.Generator, parents: np.ndarray) -> np.ndarray:
    coin = _bits(rng, 0.5, parents.shape)
    return (parents & coin | parents >> _ONE & ~coin) & _LOW
