"""Each variant's calls, counted among the people who can have them."""

import numpy as np
import polars as pl

from ..base.stored import unpack
from ..genome.builds import outside_par
from .dosages import UNIT, pack

# `n_expected` people should have a call, and `n_missing` of them have none. Of `n_diploid` people with two
# copies, `n_het` have one ALT allele and `n_minor` is the count of the rarer; these need hard calls.
COUNTS = ["n_expected", "n_missing", "n_diploid", "n_het", "n_minor"]

col = pl.col


def count_calls(sums: np.ndarray, n_people: int) -> pl.DataFrame:
    """The `COUNTS` of autosomal variants, from the sums that `pack` gives."""
    called, total, squares, fractional = sums.T
    copies = total // UNIT
    het = 2 * copies - squares // UNIT**2
    columns = [np.full(len(sums), n_people), n_people - called, called, het]
    table = pl.DataFrame(dict(zip(COUNTS, [*columns, np.minimum(copies, 2 * called - copies)], strict=True)))
    return table.with_columns(pl.when(pl.Series(fractional == 0)).then(col(COUNTS[2:])))


def on_sex_chromosomes(
    variants: pl.DataFrame, dosages: np.ndarray, male: np.ndarray, build: str | None
) -> pl.DataFrame:
    """`variants` with the `COUNTS` that hold on X, Y and MT, given their dosages.

    Only known males should have Y, and they have one X. People of unknown sex count as having two.
    """
    haploid = is_haploid_x(variants, build)
    on_y = (variants["chrom"] == "Y").to_numpy()
    counts = variants.select(COUNTS)
    for rows, people, names in [(on_y, male, COUNTS[:2]), (haploid, ~male, COUNTS[2:])]:
        if rows.any():
            values = dosages[rows][:, people]
            own = count_calls(
                pack(unpack(values) if values.dtype == np.uint8 else values)[1], int(people.sum())
            )
            counts = counts.with_columns(
                counts[n].clone().scatter(np.flatnonzero(rows), own[n]) for n in names
            )
    single = col("chrom").is_in(["Y", "MT"])
    return variants.with_columns(counts).with_columns(pl.when(~single).then(col(COUNTS[2:])))


def is_haploid_x(variants: pl.DataFrame, build: str | None) -> np.ndarray:
    """Whether males have one copy of each variant and females two."""
    return (variants["chrom"] == "X").to_numpy() & outside_par(variants["pos"].to_numpy(), build)
