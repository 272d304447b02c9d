"""Figures of several models on the same people: ROC and precision-recall, or R²; and calibration."""

from collections.abc import Iterator, Mapping
from itertools import cycle
from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ...base.figures import COLOURS, GREY, GUIDE, MARKERS, PALE, WIDTH, new_figure, plain
from ...evaluation.measures import ranked_counts
from ...evaluation.outcomes import EVERYONE
from ...evaluation.tables import Evaluation
from . import study, style

_DASHES: list[Any] = ["-", (0, (5, 2)), (0, (1, 1)), (0, (5, 1.5, 1, 1.5))]
_UNIT = (-0.01, 1.01)


def comparison_figures(
    predictions: Mapping[str, pl.DataFrame], outcomes: pl.DataFrame, evaluation: Evaluation
) -> dict[str, Figure]:
    measures = evaluation.measures.filter(group=EVERYONE)
    deciles = evaluation.calibration.filter(group=EVERYONE)
    people = f"{len(outcomes):,} test people"
    if evaluation.quantitative:
        figures = {"r2": _explained(measures, people)}
    else:
        people += f", {outcomes['label'].to_numpy().mean():.0%} cases"
        labelled = {model: outcomes.join(table, on="IID") for model, table in predictions.items()}
        figures = {
            "roc": _roc(labelled, measures, people),
            "precision_recall": _precision_recall(labelled, measures, people),
        }
    return figures | {"calibration": _calibration(deciles, measures, people, evaluation.quantitative)}


def _roc(labelled: Mapping[str, pl.DataFrame], measures: pl.DataFrame, people: str) -> Figure:
    def curve(table: pl.DataFrame, score: str) -> tuple[np.ndarray, np.ndarray]:
        cases, controls = _passed(table, score)
        return np.r_[0, controls / controls[-1]], np.r_[0, cases / cases[-1]]

    figure, axes = _square(f"ROC: {people}", "False positive rate", "True positive rate")
    axes.axline((0, 0), slope=1, **GUIDE)
    for model, look, _ in _lines(measures, "auc", "AUC"):
        axes.plot(*curve(labelled[model], "score"), **look)
    if "covariate_score" in (first := labelled[measures["model"][0]]):
        label = f"Covariates alone, AUC {measures['covariate_auc'][0]:.3f}"
        axes.plot(*curve(first, "covariate_score"), color=PALE, linewidth=3, label=label, zorder=1)
    return _with_legend(figure)


def _precision_recall(labelled: Mapping[str, pl.DataFrame], measures: pl.DataFrame, people: str) -> Figure:
    figure, axes = _square(f"Precision and recall: {people}", "Recall", "Precision")
    axes.axhline(measures["cases"][0] / measures["n"][0], **GUIDE)
    for model, look, _ in _lines(measures, "ap", "AP"):
        cases, controls = _passed(labelled[model], "score")
        precision = cases / (cases + controls)
        axes.plot(np.r_[0, cases / cases[-1]], np.r_[precision[0], precision], drawstyle="steps-pre", **look)
    return _with_legend(figure)


def _calibration(deciles: pl.DataFrame, measures: pl.DataFrame, people: str, quantitative: bool) -> Figure:
    observed, measure = ("mean", ("r2", "R²")) if quantitative else ("observed", ("brier", "Brier"))
    x, y = study.CALIBRATION_AXES["r2" if quantitative else "auc"]
    figure, axes = _square(f"Calibration by decile: {people}", x, f"{y} (95% CI)")
    for model, look, marker in _lines(measures, *measure):
        own = deciles.filter(model=model).with_columns(pl.col(f"^{observed}.*$").cast(pl.Float64))
        axes.plot(*own["predicted", observed], marker=marker, markersize=3.5, **look)
        axes.vlines(own["predicted"], *style.ends(own, observed), color=look["color"], alpha=0.3, lw=0.8)
    low = min(axes.dataLim.min) if quantitative else 0
    high = max(axes.dataLim.max)
    limits = low - 0.03 * (high - low), high + 0.03 * (high - low)
    axes.plot(limits, limits, **GUIDE)
    axes.set(xlim=limits, ylim=limits)
    return _with_legend(figure)


def _explained(measures: pl.DataFrame, people: str) -> Figure:
    figure = study.measures(measures.with_columns(pl.col("^r2.*$").cast(pl.Float64)), "r2", "R²")
    (axes,) = figure.axes
    axes.set_title(f"Variance explained: {people}")
    axes.axvline(0, **GUIDE)
    if "covariate_r2" in measures and (alone := measures["covariate_r2"][0]) is not None:
        axes.axvline(alone, color=GREY, linewidth=1, label="Covariates alone")
        _with_legend(figure)
    return figure


def _passed(table: pl.DataFrame, score: str) -> np.ndarray:
    """The cases (row 0) and controls (row 1) at or above each distinct score."""
    return ranked_counts(table["label"].to_numpy(), table[score].to_numpy()).cumsum(axis=1)


def _lines(measures: pl.DataFrame, measure: str, title: str) -> Iterator[tuple[str, dict[str, Any], str]]:
    """Each model with its line and its marker. The first lies on top."""
    styles = zip(measures["model", measure].rows(), cycle(COLOURS), cycle(_DASHES), cycle(MARKERS))
    for number, ((model, value), colour, dash, marker) in enumerate(styles):
        label = f"{plain(model, 32)}, {title} {np.nan if value is None else value:.3f}"
        yield model, {"label": label, "color": colour, "linestyle": dash, "zorder": 2 + (not number)}, marker


def _square(title: str, x: str, y: str) -> tuple[Figure, Axes]:
    figure, [axes] = new_figure(4, width=0.9 * WIDTH)
    axes.set(title=title, xlabel=x, ylabel=y, xlim=_UNIT, ylim=_UNIT, aspect="equal", anchor="W")
    return figure, axes


def _with_legend(figure: Figure) -> Figure:
    figure.legend(loc="outside right upper", handlelength=3)
    return figure
