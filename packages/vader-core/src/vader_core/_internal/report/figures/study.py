"""Figures of a study's course: the funnel of variants, training, scores and measures."""

import numpy as np
import polars as pl
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from ...analysis.subsets import Subset
from ...base.figures import BLUE, GREY, GUIDE, MARKERS, PALE, VERMILION, new_figure, plain, series_style
from . import style

MOST_MODELS = len(MARKERS)
# By the trait's main measure
CALIBRATION_AXES = {
    "r2": ("Mean score", "Mean of the trait"),
    "auc": ("Mean probability", "Share of cases"),
    "c_index": ("Mean risk", "Observed risk (Kaplan-Meier)"),
}
_RATIOS = {"auc": "Odds ratio", "c_index": "Hazard ratio"}
_BAND_COLOURS = {0: BLUE, 10: "#7FB8D8", 40: GREY, 60: "#EAA570", 90: VERMILION}  # by the lowest percentile
_LEAST_SPAN = 0.02  # of an axis of AUC or R², so that a flat curve looks flat

col = pl.col


def funnel(read: int, stages: dict[str, int]) -> Figure:
    """From the number of variants that each stage dropped."""
    figure, [axes] = new_figure(0.6 + 0.27 * len(stages))
    y, dropped = range(len(stages)), np.array(list(stages.values()))
    left = read - dropped.cumsum()
    axes.barh(y, left, 0.66, color=BLUE)
    axes.barh(y, dropped, 0.66, left, color=PALE)
    for row, kept, lost in zip(y, left, dropped, strict=True):
        text = f"{kept:,}" + (f"  (−{lost:,})" if lost else "")
        axes.annotate(text, (kept + lost, row), (4, 0), textcoords="offset points", va="center", size=7)
    style.name_rows(figure, list(stages))
    axes.set_xlabel("Variants")
    if left[0] > 50 * left[-1]:
        axes.set(xlim=(1, left[0] ** 1.25), xlabel="Variants (logarithmic scale)")
        style.log_axis(axes)
    else:
        axes.set_xlim(0, 1.2 * left[0])
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.xaxis.set_major_formatter("{x:,.0f}")
    return figure


def training(history: pl.DataFrame, measure: str, title: str, best: int | None) -> Figure:
    figure, (loss, quality) = style.panels(["Loss", f"Validation {title}"], height=2.3)
    epochs, size = history["epoch"], 3 if len(history) < 40 else 0
    loss.plot(epochs, history["train_loss"].to_numpy(), "s--", color=BLUE, ms=size, label="Training")
    for axes, column, name in (loss, "validation_loss", "Loss"), (quality, measure, title):
        axes.plot(epochs, history[column].to_numpy(), "o-", color=VERMILION, ms=size, label="Validation")
        axes.set(xlabel="Epoch", ylabel=name)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        if best is not None:
            axes.axvline(best, label="Epoch kept", **GUIDE)
    loss.legend()
    low, high = quality.get_ylim()
    spare = max(0, _LEAST_SPAN - (high - low)) / 2
    quality.set_ylim(low - spare, high + spare)
    return figure


def search(values: np.ndarray, title: str) -> Figure:
    figure, [axes] = style.panels(["Search for settings"], height=2.3)
    trials = np.arange(len(values)) + 1
    axes.plot(trials, values, "o", color=BLUE, mew=0, label="A trial")
    axes.step(trials, np.fmax.accumulate(values), where="post", color=VERMILION, label="Best so far")
    axes.set(xlabel="Trial", ylabel=f"Validation {title}")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    axes.legend()
    return figure


def scores(score: np.ndarray, people: Subset, trait: str) -> Figure:
    """The scores alone, or against the trait if the people have one."""
    figure, [axes] = style.panels([""], height=2.5)
    values = people.values
    edges = _bin_edges(score if values is None else score[~np.isnan(values)])
    axes.set(xlabel="Genetic score", ylabel="People")
    if values is None:
        axes.stairs(np.histogram(score, edges)[0], edges, fill=True, color=BLUE)
    elif people.quantitative:
        axes.plot(score, values, "o", color=BLUE, alpha=0.4, ms=2.5, mew=0, rasterized=True)
        axes.set_ylabel(plain(trait))
    else:
        controls, cases = (np.histogram(score[values == value], edges)[0] for value in (0, 1))
        controls, cases = 100 * controls / controls.sum(), 100 * cases / cases.sum()
        axes.stairs(controls, edges, fill=True, color=BLUE, alpha=0.45, label="Controls")
        axes.stairs(cases, edges, color=VERMILION, linewidth=1.5, label="Cases")
        axes.set_ylabel("Share of the group (%)")
        axes.legend()
    return figure


def _bin_edges(values: np.ndarray) -> np.ndarray:
    return np.histogram_bin_edges(values, int(np.clip(np.sqrt(len(values)), 5, 40)))


def measures(table: pl.DataFrame, measure: str, title: str) -> Figure:
    """A row per `model`, with the interval of `measure`."""
    figure, [axes] = style.panels([""], height=0.75 + 0.22 * len(table))
    y = range(len(table))
    axes.hlines(y, *style.ends(table, measure), color=BLUE)
    axes.plot(table[measure], y, "o", color=BLUE, ms=5)
    style.name_rows(figure, [plain(name, 32) for name in table["model"]])
    axes.grid(axis="x", color="#EEEEEE", linewidth=0.5)
    axes.set_xlabel(f"{title} (95% CI)")
    return figure


def stratification(bands: pl.DataFrame, deciles: pl.DataFrame, measure: str) -> Figure:
    """Each `model`'s `y` by band of percentiles and by decile of predictions. Either table may be empty."""
    if len(bands):
        bands = bands.with_columns(x=(col("from_percentile") + col("to_percentile")) / 2)
    wanted = {
        "The genetic score, by percentile": bands,
        "Calibration of the whole prediction": deciles.rename({"predicted": "x"}, strict=False),
    }
    shown = {title: table for title, table in wanted.items() if len(table)}
    models = pl.concat(table["model"] for table in shown.values()).unique(maintain_order=True)[:MOST_MODELS]
    figure, row = style.panels(list(shown), height=3.1)
    keys = {}
    for axes, table in zip(row, shown.values(), strict=True):
        for number, model in enumerate(models):
            part, look = table.filter(model=model), series_style(number)
            axes.vlines(part["x"], *style.ends(part, "y"), color=look["color"], alpha=0.3, linewidth=0.8)
            [keys[model]] = axes.plot(*part["x", "y"], ms=3.5, lw=0.9, zorder=3 + (not number), **look)
    if len(bands):
        row[0].set(xlabel="Percentile of the genetic score", ylabel="Mean of the trait", xlim=(0, 102))
        if measure in _RATIOS:
            row[0].axhline(1, **GUIDE)
            row[0].set_ylabel(f"{_RATIOS[measure]} against the middle fifth")
            style.log_axis(row[0], "y")
    if len(deciles):
        row[-1].axline((deciles["predicted"][0],) * 2, slope=1, **GUIDE)
        x, y = CALIBRATION_AXES[measure]
        row[-1].set(xlabel=f"{x}, by decile", ylabel=y)
    style.legend_above(figure, keys)
    return figure


def onset_curves(curves: pl.DataFrame) -> Figure:
    """The risk `y` by `age` in each band of percentiles."""
    figure, [axes] = style.panels([""], height=3.1)
    bands = curves.sort("from_percentile", "age", descending=[True, False])
    for (low, high), band in bands.group_by("from_percentile", "to_percentile", maintain_order=True):
        colour = _BAND_COLOURS.get(low, GREY)
        axes.fill_between(band["age"], *style.ends(band, "y"), step="post", color=colour, alpha=0.08, lw=0)
        axes.step(*band["age", "y"], where="post", color=colour, lw=1.5, label=f"{low:g} to {high:g}")
    first = curves["age"].to_numpy().min()
    axes.set(xlim=(first, None), ylim=(0, None), xlabel="Age", ylabel=f"Risk from age {first:g} on")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.legend(title="Percentile", loc="upper left")
    return figure
