"""The regions that drive one person's score: from their genotypes and the run, or else from DARTH."""

import numpy as np
import polars as pl

from ...analysis.darth_table import DarthTable
from ..blocks import Columns, Section
from ..figures import person as figures
from ..figures.subgroups import cluster_name
from ..formatting import Column, Genes, Row, counted, in_words, named, percent, place, scaled
from .contents import Contents
from .subgroups import read_clusters

_LEADING, _NAMED = 10, 2
_NOTABLE = 0.005  # in SDs of the score
_FEWEST = 20  # people, for a cohort to be worth comparing with
_NO_CAUSE = "A region is a stretch of a chromosome. Naming it explains the score, and diagnoses nothing."

col = pl.col


def add_regions(section: Section, person: str, own: Row | None, given: Contents, genes: Genes) -> None:
    """`own` is the person's row from `predict`."""
    darth = given.darth
    if (effects := _effects(person, own, given)) is not None:
        _add_effects(section, effects, genes)
    elif darth is None:
        section.meanings["The regions"] = (
            "To see them, add the run and this person's patch set, or the table of `darth`."
        )
    elif person in darth.ids:
        _add_darth(section, darth, darth.ids.index(person), genes)
    else:
        section.meanings["The regions"] = (
            "None can be given: too many of this person's genotypes are missing."
        )
    if (clusters := given.one("cluster")) and (member := read_clusters(clusters).filter(IID=person))[
        "cluster"
    ].sum():
        section.meanings["The cluster"] = (
            f"This person is in {cluster_name(member['cluster'][0]).lower()}: people whose scores rest on "
            "the same regions. It is not a subtype of a disease."
        )


def _effects(person: str, own: Row | None, given: Contents) -> pl.DataFrame | None:
    """By the run and the genotypes that give the person's score."""
    if own is None or not given.runs:
        return None
    from ...analysis.own_regions import own_regions  # which loads torch

    theirs = [data for data in given.datasets if person in data.ids]
    tables = (own_regions(run, data, person, own["genetic_score"]) for run in given.runs for data in theirs)
    return next((table for table in tables if table is not None), None)


def _add_effects(section: Section, effects: pl.DataFrame, genes: Genes) -> None:
    ranked = effects.sort(col("effect").abs(), descending=True, maintain_order=True)
    leading = ranked.filter(col("effect").abs() >= _NOTABLE).head(_LEADING)
    if leading.is_empty():
        section.meanings["The regions"] = "No region moves this person's score far from the average."
        return
    sides = {"raised": leading.filter(col("effect") > 0), "lowered": leading.filter(col("effect") < 0)}
    moves = [
        f"{verb} most by {in_words([named(patch, genes) for patch in side['patch'][:_NAMED]])}"
        for verb, side in sides.items()
        if len(side)
    ]
    section.meanings["The regions"] = f"The score is {', and '.join(moves)}. {_NO_CAUSE}"
    rest = ranked["effect"][len(leading) :]
    caption = (
        "How far this person's variants in each region move the score, against the average of the people "
        "that the model learnt from. One standard deviation leads from percentile 50 to 84."
    )
    figure = figures.region_effects(leading, float(rest.sum()) if len(rest) else None, genes)
    section.add_figure("person_regions", "The regions that drive the score", caption, figure)
    effect = Column(
        "effect", lambda row: f"{'Raises' if row['effect'] > 0 else 'Lowers'} by {abs(row['effect']):.2f}"
    )
    columns: Columns = {"Region": place("patch", genes), "The score, in standard deviations": effect}
    columns |= {"Variant that counts most": "variant", "Coverage": percent("coverage", 0)}
    _add_table(section, leading, columns, genes)


def _add_darth(section: Section, darth: DarthTable, row: int, genes: Genes) -> None:
    own = darth.scores[row].astype(np.float64)
    top = np.argsort(-own, kind="stable")[: min(_LEADING, int((own > 0).sum()))]
    verb, other = ("lower", "raise") if darth.record.protective else ("raise", "lower")
    if not len(top):
        section.meanings["The regions"] = f"No region {verb}s this person's score."
        return
    patches = [darth.patches[i] for i in top]
    leading = pl.DataFrame({"patch": patches, "darth": own[top], "share": own[top] / own.sum()})
    first = in_words([named(patch, genes) for patch in patches[:_NAMED]])
    section.meanings["The regions"] = f"What does most to {verb} the score is {first}. {_NO_CAUSE}"
    caption = f"The regions that do most to {verb} this person's score. Those that {other} it are not shown."
    if len(darth.ids) >= _FEWEST:
        q05, median, q95 = np.percentile(darth.scores[:, top].astype(np.float64), [5, 50, 95], axis=0)
        leading = leading.with_columns(q05=q05, median=median, q95=q95)
        cohort = counted(len(darth.ids), "person", "people")
        caption += f" A dot near the median of the {cohort} who were scored is ordinary, however high."
    section.add_figure(
        "person_regions", "The regions that drive the score", caption, figures.own_darth(leading, genes)
    )
    columns: Columns = {"Region": place("patch", genes), "Weight (DARTH)": scaled("darth", leading)}
    _add_table(section, leading, columns | {f"Share of all that {verb}s the score": percent("share")}, genes)


def _add_table(section: Section, leading: pl.DataFrame, columns: Columns, genes: Genes) -> None:
    caption = "These explain the score. They are not variants known to cause anything in this person."
    if "coverage" in leading and (leading["coverage"] < 1).any():
        caption += " Where coverage is low, the variants were estimated and not measured."
    section.add_table("This person's regions", caption, leading, columns)
    section.tables["person"] = leading.with_columns(
        gene=pl.Series(map(genes.get, leading["patch"]), dtype=pl.String)
    )
