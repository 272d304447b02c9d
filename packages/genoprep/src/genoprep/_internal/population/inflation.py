"""How far a GWAS's p-values lie from chance: the genomic inflation factor λ, and the QQ plot."""

from pathlib import Path

import numpy as np
import polars as pl
from scipy.special import betaincinv, ndtri_exp

from ..base.figures import BLUE, GUIDE, PALE, house_style, new_figure, plain, save_beside

_INFLATED, _FEWEST_TESTS = 1.1, 100
_SD_OF_ONE = 2.33  # of λ by chance, times the root of the number of tests
_RESOLUTION = 0.002  # points that are closer, as a share of an axis, are drawn as one


class PValues:
    """Counts of −log10 p, rounded so that any number of tests fits in memory."""

    def __init__(self) -> None:
        self._counts = pl.DataFrame(schema={"log_p": pl.Float64, "count": pl.Int64})

    def __len__(self) -> int:
        return int(self._counts["count"].sum())

    def add(self, neg_log_10_p: pl.Series) -> None:
        new = pl.DataFrame({"log_p": neg_log_10_p.round_sig_figs(4)}).with_columns(count=pl.lit(1, pl.Int64))
        self._counts = pl.concat([self._counts, new]).group_by("log_p").sum().sort("log_p", descending=True)

    def at(self, ranks: np.ndarray) -> np.ndarray:
        """−log10 p by rank, the best being 1."""
        return self._counts["log_p"].to_numpy()[np.searchsorted(self._counts["count"].cum_sum(), ranks)]

    @property
    def inflation(self) -> float:
        """λ: the median χ² over that of chance."""
        middle = self.at(np.array([(len(self) + 1) // 2, len(self) // 2 + 1]))
        return float(np.mean(ndtri_exp(-middle * np.log(10) - np.log(2)) ** 2) / ndtri_exp(np.log(0.25)) ** 2)

    @property
    def are_inflated(self) -> bool:
        chance = 1 + 3 * _SD_OF_ONE / np.sqrt(len(self))
        return len(self) >= _FEWEST_TESTS and self.inflation > max(_INFLATED, chance)


@house_style()
def plot_quantiles(main: Path, p_values: PValues, title: str) -> None:
    """Draw the QQ plot beside `main`."""
    n_tests = len(p_values)
    ranks = np.unique(np.geomspace(1, n_tests, round(1 / _RESOLUTION)).round())
    expected = -np.log10((ranks - 0.5) / n_tests)
    band = -np.log10(betaincinv(ranks, n_tests + 1 - ranks, [[0.025], [0.975]]))
    figure, (axes,) = new_figure(3.5, width=3.6)
    axes.fill_between(expected, *band, color=PALE, alpha=0.6, lw=0, label="95% of independent null tests")
    axes.plot([0, expected[0]], [0, expected[0]], **GUIDE)
    label = f"{n_tests:,} variants, λ = {p_values.inflation:.2f}"
    axes.plot(expected, p_values.at(ranks), "o", color=BLUE, ms=2.5, mew=0, label=label, clip_on=False)
    axes.set(xlabel="Expected −log₁₀ p", ylabel="Observed −log₁₀ p", title=plain(title, 44))
    axes.set(xlim=(0, None), ylim=(0, None))
    axes.legend(loc="upper left", reverse=True)
    save_beside(main, qq=figure)
