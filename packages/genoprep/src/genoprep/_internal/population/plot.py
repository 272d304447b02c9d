"""The picture of a cohort among a reference."""

import warnings
from itertools import cycle
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from .ancestry import Assignment

# Okabe and Ito's colours, which people with any common colour blindness tell apart. Shapes differ too.
_COLOURS = ["#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#999933"]
_SHAPES = ["o", "s", "^", "D", "v", "P", "<", ">"]
_MOST_VECTOR_POINTS = 3000
_LEGEND_ROWS = 26
# Labels are the user's words: they stay text in the SVG, and a dollar sign is not mathematics.
_STYLE = {"svg.fonttype": "none", "text.parse_math": False, "svg.hashsalt": "genoprep"}


def plot_ancestry(
    path: Path, scores: np.ndarray, assigned: Assignment, reference: np.ndarray, labels: np.ndarray
) -> None:
    """Draw the first four components: the reference, and beside it the cohort on the same axes."""
    pairs = [(0, 1), (2, 3)][: scores.shape[1] // 2]
    styles = list(zip(np.unique(labels), cycle(_COLOURS), cycle(_SHAPES)))
    sides = [("Reference, as labelled", reference, labels), ("Cohort, as assigned", scores, assigned.labels)]
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph")  # the viewer's fonts draw the text
        figure = Figure(figsize=(11, 4.2 * len(pairs)), layout="constrained")
        grid = figure.subplots(len(pairs), 2, sharex="row", sharey="row", squeeze=False)
        for row, (x, y) in zip(grid, pairs, strict=True):
            for axes, (title, points, names) in zip(row, sides, strict=True):
                for name, colour, shape in styles:
                    own = points[names == name]
                    many = len(points) > _MOST_VECTOR_POINTS
                    axes.plot(
                        own[:, x], own[:, y], shape, color=colour, ms=4, mew=0, alpha=0.7, rasterized=many
                    )
                axes.set(xlabel=f"PC{x + 1}", ylabel=f"PC{y + 1}", title=title if x == 0 else "")
                axes.spines[["top", "right"]].set_visible(False)
            odd = scores[assigned.outliers]
            row[1].plot(
                odd[:, x], odd[:, y], "x", color="black", ms=5, rasterized=len(odd) > _MOST_VECTOR_POINTS
            )
        keys = [Line2D([], [], color=colour, marker=shape, ls="") for _, colour, shape in styles]
        keys.append(Line2D([], [], color="black", marker="x", ls=""))
        counts = [(name, assigned.labels == name) for name, *_ in styles] + [("outlier", assigned.outliers)]
        texts = [f"{name} ({members.sum():,})" for name, members in counts]
        columns = 1 + len(keys) // _LEGEND_ROWS
        figure.legend(keys, texts, loc="outside right upper", title="Cohort", frameon=False, ncols=columns)
        figure.savefig(path, dpi=150, metadata={"Date": None})
