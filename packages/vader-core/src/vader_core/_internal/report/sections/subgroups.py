"""Sections for the tables of `cluster`, `perturb` and `associate`."""

import polars as pl

from ...base.sources import TableSource
from ..blocks import Columns, Section
from ..figures import subgroups
from ..figures.subgroups import MOST_PANELS, cluster_name
from ..formatting import Column, Genes, cell, counted, interval, named, number, p_value, place, scaled
from .contents import read_side
from .inputs import read_result, with_intervals

_ROWS = 25
_CLUSTER = Column("cluster", lambda row: cluster_name(row["cluster"]), "place")

col = pl.col


def read_clusters(source: TableSource) -> pl.DataFrame:
    return read_result(source, ["IID", "cluster", "umap_1", "umap_2"]).drop_nulls("cluster")


def clusters_section(source: TableSource, scores: pl.DataFrame | None, genes: Genes) -> Section:
    people = read_clusters(source)
    optional = [
        *with_intervals("odds_ratio"),
        "tested",
        "trait_difference",
        "q",
        "mean_score",
        "predicted_odds_ratio",
    ]
    optional += [f"ibs_{scope}{end}" for scope in ("patch", "genome") for end in ("", "_random")]
    summary = read_side(source, "summary", ["cluster", "people", "dominant_patch"], optional)
    outlying = summary.filter(col("cluster") > 0, col("people") > 0)
    among = f"among {counted(len(people), 'person', 'people')}"
    section = Section("Clusters", f"No cluster stands apart {among}.")
    if len(outlying):
        first = outlying.row(0, named=True)
        section.summary = (
            f"{counted(len(outlying), 'cluster stands', 'clusters stand')} apart {among}. "
            f"{cluster_name(first['cluster'])} has {first['people']:,.0f} of them"
            + (f", set apart by {named(first['dominant_patch'], genes)}." if first["dominant_patch"] else ".")
        )
    if len(mapped := people.drop_nulls(["umap_1", "umap_2"])):
        if scores is not None:
            mapped = mapped.join(scores["IID", "score"], on="IID", how="left", maintain_order="left")
        caption = (
            "A dot is a person, placed by UMAP near those with similar DARTH scores. A cluster is a group "
            "whose scores rest on other patches than most people's. Distances between islands mean little."
        )
        section.add_figure("map", "People by their DARTH scores", caption, subgroups.cluster_map(mapped))
    if outlying.is_empty():
        return section
    columns: Columns = {
        "Cluster": _CLUSTER,
        "People": number("people", 0),
        "Dominant patch": place("dominant_patch", genes),
        "Mean score": "mean_score",
        "People tested": number("tested", 0),
        "Odds ratio (95% CI)": interval("odds_ratio", 2),
        "Difference in the trait": "trait_difference",
        "q": p_value("q"),
        "Odds ratio of predicted cases": number("predicted_odds_ratio", 2),
    }
    caption = "Each cluster is set against the central one. q is a p-value after Benjamini and Hochberg."
    section.add_table("The clusters", caption, summary, columns)
    patches = read_side(source, "patches", ["cluster", "patch", "mean", "central_mean", "dominant"])
    patches = patches.join(outlying, on="cluster", how="semi", maintain_order="left")
    caption = "A stem that towers over its dash is what sets the cluster apart."
    caption += f" The first {MOST_PANELS} clusters are shown." if len(outlying) > MOST_PANELS else ""
    figure = subgroups.cluster_profiles(patches, genes)
    section.add_figure("cluster_patches", "Each cluster's patches", caption, figure)
    if effects := subgroups.cluster_effects(outlying):
        caption = (
            "An odds ratio above 1 means more cases than in the central cluster. People who are more alike "
            "than chance at their patch, but not overall, share a haplotype there. If also overall, they "
            "may share ancestry or family."
        )
        section.add_figure("cluster_effects", "Risk and likeness in each cluster", caption, effects)
    return section


def perturbation_section(source: TableSource, genes: Genes) -> Section:
    boxes = [f"{kind}_{q}" for kind in ("within", "between") for q in ("q05", "q25", "median", "q75", "q95")]
    keys = ["cluster", "patch"]
    table = read_result(source, [*keys, "dominant", "group", "measure", "shift", "q", "confirmed", *boxes])
    own = table.filter(group="cluster")
    dominant, rest = (own.filter(dominant=flag)["confirmed"] for flag in (True, False))
    leading = counted(len(dominant), "dominant patch", "dominant patches")
    found = f"{dominant.sum()} of {leading}, and {rest.sum()} of {len(rest):,} others"
    section = Section("Perturbation", f"Shuffling genotypes confirms {found}.")
    others = table.filter(group="complement").select(*keys, others="between_median")
    if len(shown := own.filter(col("dominant") | col("confirmed")).join(others, keys, maintain_order="left")):
        columns: Columns = {
            "Cluster": _CLUSTER,
            "Patch": place("patch", genes),
            "Dominant": "dominant",
            "In the cluster": scaled("between_median", shown),
            "In the others": scaled("others", shown, like="between_median"),
            "q": p_value("q"),
            "Confirmed": "confirmed",
        }
        measure = table["measure"][0]
        caption = f"The median change in {measure} when the two groups swap genotypes at the patch."
        section.add_table("Dominant and confirmed patches", caption, shown[:_ROWS], columns)
    caption = (
        "If a patch makes the cluster, swapping its genotypes with other people's (filled) moves the two "
        "groups in opposite directions, and shuffling within a group (hollow) does little. Boxes span the "
        "middle half of the people, and lines 90%. Confirmed patches are bold."
    )
    for part in table.partition_by("cluster")[:MOST_PANELS]:
        name = f"perturb_{part['cluster'][0]:.0f}"
        title = f"Shuffling patches in {cluster_name(part['cluster'][0]).lower()}"
        section.add_figure(name, title, caption, subgroups.perturbation(part, genes))
        caption = "Read it as the figure above."
    return section


def associations_section(source: TableSource, genes: Genes) -> Section:
    numbers = ["people", "members", "r", "p", "q", "auc", "ap", "q_permutation"]
    table = read_result(source, ["label", "patch", *numbers, "significant", "tiny"])
    ranked = table.drop_nulls("r").sort("p", -col("r").abs(), maintain_order=True)
    found = ranked.filter("significant")
    labels = counted(table["label"].n_unique(), "label")
    section = Section("Associations", f"No patch's DARTH is significantly associated with any of {labels}.")
    if len(found):
        best = found.row(0, named=True)
        section.summary = (
            f"DARTH goes with {found['label'].n_unique()} of {labels}. The strongest link is between "
            f"“{best['label']}” and {named(best['patch'], genes)}, with r = {cell(best['r'], 2)}."
        )
    if len(tiny := table.filter("tiny")["label"].unique(maintain_order=True)):
        names = ", ".join(tiny[:10]) + (" and others" if len(tiny) > 10 else "")
        section.warn(f"Classes of very few people, whose results one person can make: {names}.")
    if ranked.is_empty():
        return section
    caption = (
        "A dot is the correlation, over people, of one patch's DARTH with the label. Diamonds pass both "
        f"the Benjamini-Hochberg and the permutation test. Up to {MOST_PANELS} labels are shown, the "
        "strongest first."
    )
    section.add_figure("associations", "DARTH against labels", caption, subgroups.associations(table, genes))
    place_in_label = pl.int_range(pl.len()).over("label")
    shown = ranked.filter((place_in_label == 0) | (col("significant") & (place_in_label < 5)))
    columns: Columns = {
        "Label": "label",
        "Patch": place("patch", genes),
        "In the class": number("members", 0),
        "r": number("r", 2),
        "AUC": number("auc", 3),
        "AP": number("ap", 3),
        "q": p_value("q"),
        "Permutation q": p_value("q_permutation"),
        "Significant": "significant",
    }
    caption = "Each label's best patch, and up to four more that are significant."
    section.add_table("Strongest associations", caption, shown[:_ROWS], columns)
    return section
