"""Groups of people to compare, and the correction for making many comparisons."""

from pathlib import Path

import numpy as np
import polars as pl
from scipy.stats import false_discovery_control

from ..common.errors import UserError
from ..common.outputs import StrPath
from ..common.people import read_people
from ..patchset import patch_table
from .darth_table import DarthTable

FALSE_DISCOVERY_RATE = 0.05


def kept(table: DarthTable, keep: StrPath | None) -> DarthTable:
    """Those of `table` who are in the list of IDs `keep`, if there is one."""
    return table if keep is None else table.take(np.flatnonzero(read_people(Path(keep), table.ids).listed))


def matched(
    members: np.ndarray, others: np.ndarray, rng: np.random.Generator, most: int | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Equally many of each, drawn at random: as many as the smaller has, up to `most`."""
    size = min(len(members), len(others), most or len(members))
    return np.sort(rng.choice(members, size, replace=False)), np.sort(rng.choice(others, size, replace=False))


def patch_columns(variants: pl.DataFrame) -> dict[str, slice]:
    """Where each patch lies in a matrix of dosages."""
    table = patch_table(variants).with_columns(end=pl.col("n_variants").cum_sum())
    return {patch: slice(end - size, end) for patch, size, end in table.iter_rows()}


def benjamini_hochberg(p: np.ndarray) -> np.ndarray:
    """Adjusted p-values. NaN stays, and does not count as a test."""
    q, tested = np.full(len(p), np.nan), ~np.isnan(p)
    q[tested] = false_discovery_control(p[tested])
    return q


def show_q(q: float) -> str:
    """For a message. 0 means that the p-value underflowed."""
    return f"q {q:.2g}" if q else "q < 1e-300"


def rounded(table: pl.DataFrame) -> pl.DataFrame:
    """Floats at six digits, with null for NaN."""
    return table.with_columns(
        pl.Series(column.name, [float(f"{value:.6g}") for value in column.to_numpy()], pl.Float64).fill_nan(
            None
        )
        for column in table.select(pl.col(pl.Float32, pl.Float64))
    )


def check_counts(**counts: tuple[int | None, int]) -> None:
    """Stop unless each option's value reaches the least that is given beside it."""
    for name, (value, least) in counts.items():
        if value is not None and value < least:
            raise UserError(f"--{name.replace('_', '-')} is {value}, but must be at least {least}.")
