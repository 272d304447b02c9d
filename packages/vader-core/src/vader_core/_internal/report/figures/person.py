"""Figures of one person: their place among others, their risk by age, and their regions."""

import numpy as np
import polars as pl
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from scipy.stats import norm

from ...base.figures import BLUE, GREY, INK, PALE, VERMILION, WIDTH, new_figure
from ..formatting import Genes
from . import style

_TICKS = np.array([1, 10, 25, 50, 75, 90, 99])
_REACH = 3.5  # SDs


def place_among_people(percentile: float) -> Figure:
    """A bell of people, shaded up to `percentile`."""
    figure, [axes] = new_figure(1.5, width=0.8 * WIDTH)
    own = norm.ppf(np.clip(percentile, 0.05, 99.95) / 100)
    for start, end, colour in (-_REACH, own, PALE), (own, _REACH, "#ECECEC"):
        axes.fill_between(x := np.linspace(start, end, 200), norm.pdf(x), color=colour, lw=0)
    axes.vlines(own, 0, 0.43, color=VERMILION, lw=2)
    axes.text(own, 0.45, "This person", color=VERMILION, weight="bold", ha="center", va="bottom")
    for end, text, side in (-_REACH, "← Lower scores", "left"), (_REACH, "Higher scores →", "right"):
        axes.annotate(text, (end, 0), (0, -22), textcoords="offset points", ha=side, color=GREY, size=7)
    axes.set_xticks(norm.ppf(_TICKS / 100), map(str, _TICKS))
    axes.set(xlim=(-_REACH, _REACH), ylim=(0, 0.54), yticks=[], xlabel="Percentile")
    axes.spines["left"].set_visible(False)
    return figure


def risk_curves(curves: pl.DataFrame) -> Figure:
    """From `risk_by_age`."""
    figure, [axes] = new_figure(2.6, width=0.8 * WIDTH)
    last = curves.row(-1, named=True)
    lines = {"risk": ("This person", VERMILION, "-"), "average": ("The average", BLUE, "--")}
    for name, (label, colour, dash) in lines.items():
        axes.plot(*curves["age", name], dash, color=colour, lw=1.8, label=label)
        above = (name == "risk") == (last["risk"] >= last["average"])
        axes.annotate(
            f"{last[name]:.1%}", (last["age"], last[name]), (4, 0), textcoords="offset points",
            color=colour, weight="bold", va="bottom" if above else "top",
        )  # fmt: skip
    first = curves["age"][0]
    axes.set(xlim=(first, last["age"]), ylim=(0, None), xlabel="Age", ylabel=f"Risk from age {first} on")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
    axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    axes.yaxis.set_major_formatter(lambda share, _: f"{100 * share:g}%")
    axes.grid(axis="y", color="#EEEEEE", linewidth=0.5)
    axes.legend(loc="upper left")
    return figure


def region_effects(leading: pl.DataFrame, rest: float | None, genes: Genes) -> Figure:
    """Each `patch`'s `effect`, and that of the `rest` together."""
    names = [style.patch_label(patch, genes) for patch in leading["patch"]]
    effects = leading["effect"].to_list()
    if rest is not None:
        names, effects = [*names, "All other regions together"], [*effects, rest]
    figure, [axes] = new_figure(0.6 + 0.2 * len(names), width=0.8 * WIDTH)
    bars = axes.barh(range(len(names)), effects, 0.66, color=[VERMILION if e > 0 else BLUE for e in effects])
    if rest is not None:
        bars[-1].set_color(PALE)
    axes.axvline(0, color=INK, lw=0.6)
    style.name_rows(figure, names)
    reach = 1.08 * np.abs(effects).max()
    axes.set(
        xlim=(-reach, reach), xlabel="← Lowers the score      (standard deviations)      Raises the score →"
    )
    return figure


def own_darth(leading: pl.DataFrame, genes: Genes) -> Figure:
    """The person's `darth` at each `patch`, on the cohort's `q05`, `median` and `q95` if those are known."""
    figure, [axes] = new_figure(0.9 + 0.2 * len(leading))
    y = range(len(leading))
    if "median" in leading:
        axes.hlines(y, *leading["q05", "q95"], color=PALE, lw=6, label="The middle 90% of the cohort")
        axes.plot(leading["median"], y, "|", color=INK, ms=11, zorder=3, label="Its median")
    else:
        axes.hlines(y, 0, leading["darth"], color=VERMILION, lw=1)
    axes.plot(leading["darth"], y, "o", color=VERMILION, mec="white", mew=0.5, ms=7, label="This person")
    axes.update_datalim([(0, 0)])
    style.name_rows(figure, [style.patch_label(patch, genes) for patch in leading["patch"]])
    axes.set_xlabel("Weight in the score (DARTH)")
    figure.legend(loc="outside upper center", ncols=3)
    return figure
