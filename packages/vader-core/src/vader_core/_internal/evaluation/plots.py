"""Plots of several models on the same people: ROC and precision-recall, or R²; and calibration."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, cycle
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from .measures import ranked_counts
from .tables import EVERYONE, Evaluation

# Okabe and Ito's palette, with grey for its pale yellow. Dashes and markers repeat what the colours say.
_COLOURS = ["#E69F00", "#56B4E9", "#009E73", "#0072B2", "#D55E00", "#CC79A7", "#777777"]
_DASHES: list[Any] = ["-", (0, (5, 2)), (0, (1, 1)), (0, (5, 1.5, 1, 1.5))]
_MARKERS = "os^Dv<>PX*h"
_CHANCE: dict[str, Any] = {"color": "0.7", "linewidth": 0.8, "zorder": 1}


def draw_plots(
    folder: Path, predictions: Mapping[str, pl.DataFrame], outcomes: pl.DataFrame, evaluation: Evaluation
) -> None:
    """Write calibration.png with r2.png, or with roc.png and precision_recall.png; each also as SVG."""
    plots = (
        _of_quantities(evaluation, len(outcomes))
        if evaluation.quantitative
        else _of_cases(predictions, outcomes, evaluation)
    )
    for name, axes in plots.items():
        if axes.get_legend_handles_labels()[0]:
            axes.legend(loc="upper left", bbox_to_anchor=(1.02, 1), frameon=False, handlelength=3)
        for file in f"{name}.png", f"{name}.svg":
            axes.figure.savefig(folder / file, dpi=300, bbox_inches="tight")  # type: ignore[union-attr]


def _styles(names: Iterable[str]) -> Iterator[tuple[str, str, dict[str, Any], str]]:
    """Each model with its label, the style of its line and its marker. The first is black, and on top."""
    styles = zip(names, chain(["black"], cycle(_COLOURS)), cycle(_DASHES), cycle(_MARKERS))
    for number, (name, colour, dash, marker) in enumerate(styles):
        style = {"color": colour, "linestyle": dash, "linewidth": 1.4, "zorder": 2 + (not number)}
        yield name, name.replace("$", r"\$"), style, marker  # matplotlib would read $ as mathematics


def _of_quantities(evaluation: Evaluation, n: int) -> dict[str, Axes]:
    measures = evaluation.measures.filter(group=EVERYONE)
    explained = Figure(figsize=(6, 1 + 0.35 * len(measures))).subplots()
    explained.set(
        title=f"Variance explained: {n:,} test people", xlabel="R² (95% CI)", ylim=(len(measures) - 0.5, -0.5)
    )
    explained.spines[["top", "right"]].set_visible(False)
    explained.axvline(0, **_CHANCE)
    if "covariate_r2" in measures and (alone := measures["covariate_r2"][0]) is not None:
        explained.axvline(alone, color="0.4", linestyle="--", linewidth=1, label="Covariates alone")
    calibration = _axes(
        f"Calibration by decile: {n:,} test people", "Mean score", "Mean of the trait (95% CI)"
    )
    labels = []
    for place, (model, name, style, marker) in enumerate(_styles(measures["model"])):
        value, low, high = measures[place]["r2", "r2_low", "r2_high"].cast(pl.Float64).to_numpy()[0]
        explained.plot([low, high], [place, place], color=style["color"])
        explained.plot(value, place, marker=marker, color=style["color"])
        labels.append(name)
        tenths = evaluation.calibration.filter(model=model, group=EVERYONE)
        predicted, mean, *ends = (
            tenths["predicted", "mean", "mean_low", "mean_high"].cast(pl.Float64).to_numpy().T
        )
        calibration.plot(predicted, mean, marker=marker, ms=4, label=f"{name}, R² {value:.3f}", **style)
        calibration.vlines(predicted, *ends, color=style["color"], alpha=0.25, lw=0.8)
    explained.set_yticks(range(len(labels)), labels)
    low, high = min(calibration.dataLim.min), max(calibration.dataLim.max)
    limits = low - 0.03 * (high - low), high + 0.03 * (high - low)
    calibration.plot(limits, limits, **_CHANCE)
    calibration.set(xlim=limits, ylim=limits)
    return {"r2": explained, "calibration": calibration}


def _of_cases(
    predictions: Mapping[str, pl.DataFrame], outcomes: pl.DataFrame, evaluation: Evaluation
) -> dict[str, Axes]:
    share = float(outcomes["label"].to_numpy().mean())
    people = f"{len(outcomes):,} test people, {share:.0%} cases"
    roc = _axes(f"ROC: {people}", "False positive rate", "True positive rate")
    recall = _axes(f"Precision and recall: {people}", "Recall", "Precision")
    calibration = _axes(f"Calibration by decile: {people}", "Mean probability", "Share of cases (95% CI)")
    roc.axline((0, 0), slope=1, **_CHANCE)
    recall.axhline(share, **_CHANCE)
    calibration.axline((0, 0), slope=1, **_CHANCE)
    for model, name, style, marker in _styles(predictions):
        row = evaluation.measures.filter(model=model, group=EVERYONE).row(0, named=True)
        joined = outcomes.join(predictions[model], on="IID")
        cases, controls = ranked_counts(joined["label"].to_numpy(), joined["score"].to_numpy()).cumsum(axis=1)
        found, precision = np.r_[0, cases / cases[-1]], cases / (cases + controls)
        roc.plot(np.r_[0, controls / controls[-1]], found, label=f"{name}, AUC {row['auc']:.3f}", **style)
        label = f"{name}, AP {row['ap']:.3f}"
        recall.plot(found, np.r_[precision[0], precision], drawstyle="steps-pre", label=label, **style)
        tenths = evaluation.calibration.filter(model=model, group=EVERYONE)
        label = f"{name}, Brier {row['brier']:.3f}"
        calibration.plot(tenths["predicted"], tenths["observed"], marker=marker, ms=4, label=label, **style)
        calibration.vlines(
            *tenths["predicted", "observed_low", "observed_high"], color=style["color"], alpha=0.25, lw=0.8
        )
    if "covariate_score" in joined:
        cases, controls = ranked_counts(*joined["label", "covariate_score"].to_numpy().T).cumsum(axis=1)
        label = f"Covariates alone, AUC {row['covariate_auc']:.3f}"
        roc.plot(
            np.r_[0, controls / controls[-1]],
            np.r_[0, cases / cases[-1]],
            color="0.6",
            lw=3,
            alpha=0.6,
            label=label,
            zorder=1,
        )
    top = min(
        1.0,
        1.1
        * float(evaluation.calibration.filter(group=EVERYONE)["predicted", "observed_high"].to_numpy().max()),
    )
    calibration.set(xlim=(-0.01 * top, 1.01 * top), ylim=(-0.01 * top, 1.01 * top))
    return {"roc": roc, "precision_recall": recall, "calibration": calibration}


def _axes(title: str, x: str, y: str) -> Axes:
    axes = Figure(figsize=(6, 6)).subplots()
    axes.set(title=title, xlabel=x, ylabel=y, xlim=(-0.01, 1.01), ylim=(-0.01, 1.01), aspect="equal")
    axes.spines[["top", "right"]].set_visible(False)
    return axes
