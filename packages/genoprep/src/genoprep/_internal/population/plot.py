"""The picture of a cohort among a reference."""

from pathlib import Path

import numpy as np
import polars as pl

from ..base.figures import COLOURS, INK, WIDTH, house_style, new_figure, plain, save, series_style
from .labels import UNASSIGNED

_COLOURS = [colour for colour in COLOURS if colour != INK]  # that one marks the unassigned
_MOST_VECTOR_POINTS = 3000
_LEGEND_ROWS = 18  # beside a row of panels


@house_style()
def plot_ancestry(path: Path, cohort: pl.DataFrame, reference: np.ndarray, labels: np.ndarray) -> None:
    """Draw the first four components as SVG: the reference, and beside it the cohort on the same axes."""
    scores, assigned = cohort.select(r"^PC\d+$").to_numpy(), cohort["ancestry"].to_numpy()
    pairs, groups = [(0, 1), (2, 3)][: scores.shape[1] // 2], np.unique(labels)
    sides = [("Reference, as labelled", reference, labels), ("Cohort, as assigned", scores, assigned)]
    columns = 1 + len(groups) // (_LEGEND_ROWS * len(pairs))
    width = WIDTH + 1.3 * (columns - 1)
    figure, grid = new_figure(3.1 * len(pairs), len(pairs), 2, width=width, sharex="row", sharey="row")
    for number, axes in enumerate(grid):
        (x, y), (title, points, names) = pairs[number // 2], sides[number % 2]
        many = len(points) > _MOST_VECTOR_POINTS
        for index, name in enumerate(groups):
            own, look = points[names == name], series_style(index, _COLOURS)
            axes.plot(own[:, x], own[:, y], ls="", ms=3, mew=0, alpha=0.7, rasterized=many, **look)
        if number % 2:
            odd = scores[assigned == UNASSIGNED]
            axes.plot(odd[:, x], odd[:, y], "x", color=INK, mew=0.7, rasterized=many)
        axes.set(xlabel=f"PC{x + 1}", ylabel=f"PC{y + 1}", title=title if x == 0 else "")
    counts = [(name, assigned == name) for name in [*groups, UNASSIGNED]]
    texts = [f"{plain(name, 40)} ({members.sum():,})" for name, members in counts]
    figure.legend(
        grid[1].lines, texts, loc="outside right upper", title="Cohort", ncols=columns, markerscale=1.5
    )
    save(figure, path.with_suffix(""), ["svg"])
