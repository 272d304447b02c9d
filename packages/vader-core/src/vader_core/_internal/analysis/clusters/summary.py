"""What sets each cluster apart from the central one: its patches, its trait and its genotypes."""

import logging
import math
from typing import Any

import numpy as np
import polars as pl
from scipy.stats import fisher_exact, mannwhitneyu
from scipy.stats.contingency import odds_ratio

from ...base.errors import InputError, examples
from ...base.sources import TableLike, TableSource, as_source
from ...base.tables.files import rounded
from ...data.dataset import Dataset, patch_columns
from ...data.trait_rows import rows_of_trait
from ...evaluation.predictions import read_cells, read_predictions
from ..darth_table import DarthTable
from ..groups import FALSE_DISCOVERY_RATE, benjamini_hochberg, matched, show_q
from ..origins import genotype_rows
from ..scrutiny import Scrutiny
from .ibs import difference_p, identity_by_state
from .map import ClusterMap, Clusters
from .signatures import CENTRAL, MOST_CLUSTERS

log = logging.getLogger(__name__)

_DOMINANT = 0.5  # of the largest excess
_MOST_DOMINANT = 10
_COLUMNS = """
    cluster people share dominant_patch dominant_patches fold
    tested cases controls odds_ratio odds_ratio_low odds_ratio_high trait_mean trait_difference p q
    mean_score predicted_cases predicted_odds_ratio predicted_p predicted_q
    ibs_patch ibs_patch_random ibs_patch_p ibs_genome ibs_genome_random ibs_genome_p
"""
_SCHEMA: dict[str, Any] = dict.fromkeys(_COLUMNS.split(), pl.Float64)
_SCHEMA |= dict.fromkeys(["cluster", "people", "tested", "cases", "controls", "predicted_cases"], pl.Int64)
_SCHEMA |= dict.fromkeys(["dominant_patch", "dominant_patches"], pl.String)

Row = dict[str, Any]


class Evidence:
    """What else is known of the people of `darth`. It is read before the search, which takes long."""

    trait: tuple[np.ndarray, bool] | None = None  # NaN for those not to be tested; whether it is a quantity

    def __init__(
        self, darth: DarthTable, data: Dataset | None, predictions: TableLike | None, trait: str | None
    ) -> None:
        self.genotypes = (data, genotype_rows(data, darth)) if data else None
        self._predicted = _read_predictions(as_source(predictions), darth.ids, trait) if predictions else None
        self.predictions = None if self._predicted is None else _scores_and_cases(self._predicted)

    def inform(self, scrutiny: Scrutiny) -> Scrutiny:
        """The predictions may say whom the model has seen."""
        return scrutiny if self._predicted is None else scrutiny.with_splits(self._predicted)

    def compare(self, clusters: np.ndarray, k: int, patch: str, seed: int) -> Row:
        """The columns of the summary for cluster `k`, whose dominant patch is `patch`."""

        def known(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            """In the cluster and, unless that is the central one, in that one."""
            is_known = ~np.isnan(values)
            return values[is_known & (clusters == k)], values[
                is_known & (clusters == CENTRAL) & (k != CENTRAL)
            ]

        row: Row = {}
        if self.trait:
            values, quantitative = self.trait
            row["tested"] = len(known(values)[0])
            row |= (_compare_means if quantitative else _compare_odds)(*known(values))
        if self.predictions:
            (scores, _), predicted = map(known, self.predictions)
            row["mean_score"] = scores.mean() if len(scores) else None
            test = _compare_odds(*predicted) if len(predicted[0]) else {}
            row |= {f"predicted_{name}": test.get(name) for name in ("cases", "odds_ratio", "p")}
        if self.genotypes and k != CENTRAL:
            data, rows = self.genotypes
            groups = matched(rows[clusters == k], rows[clusters != k], np.random.default_rng([seed, k]))
            row |= _compare_ibs(data, groups, patch) if len(groups[0]) >= 3 else {}
        return row


def describe_clusters(
    darth: DarthTable, found: ClusterMap, evidence: Evidence, scrutiny: Scrutiny, seed: int
) -> Clusters:
    """Place the people of `darth`, whose patches are in the map's order, and describe each cluster."""
    clusters = found.signatures.assign(darth.scores)
    x, y = found.place(darth.scores).round(4).T
    means = {int(k): darth.scores[clusters == k].mean(axis=0, dtype=np.float64) for k in np.unique(clusters)}
    central = means.get(CENTRAL, found.mean)
    rows, patches = [], []
    for k, mean in means.items():
        excess, people = mean - central, int((clusters == k).sum())
        raised = mean if k == CENTRAL else np.where(found.signatures.weights[k - 1] > 0, excess, -np.inf)
        dominant = _dominant(raised)
        names, runner_up = [darth.patches[i] for i in dominant], np.delete(mean, dominant[0]).max(initial=0)
        row: Row = {"cluster": k, "people": people, "share": people / len(clusters)}
        row |= evidence.compare(clusters, k, names[0], seed)
        if scrutiny.withholds:
            names = []
        else:
            row |= {"dominant_patch": names[0], "dominant_patches": ",".join(names)}
            row["fold"] = mean[dominant[0]] / runner_up if runner_up else None
        rows.append(row)
        own = {"cluster": k, "patch": darth.patches, "mean": mean, "central_mean": central, "excess": excess}
        patches.append(pl.DataFrame(own).with_columns(dominant=pl.col("patch").is_in(names)))
    summary = pl.DataFrame(rows, schema=_SCHEMA)
    summary = summary.with_columns(
        q=benjamini_hochberg(summary["p"].to_numpy()),
        predicted_q=benjamini_hochberg(summary["predicted_p"].to_numpy()),
    )
    placed = pl.DataFrame({"IID": darth.ids, "cluster": clusters, "umap_1": x, "umap_2": y}).fill_nan(None)
    by_patch = rounded(pl.concat(patches))
    result = Clusters.of("summary", people=placed, summary=scrutiny.noted(rounded(summary)), patches=by_patch)
    result.cluster_map = found
    if not scrutiny.withholds:
        _log(result)
    return result


def _dominant(raised: np.ndarray) -> np.ndarray:
    """The most raised patches, highest first."""
    order = np.argsort(-raised, kind="stable")[:_MOST_DOMINANT]
    return order[: max(1, (raised[order] > max(_DOMINANT * raised.max(), 0)).sum())]


def _compare_means(own: np.ndarray, central: np.ndarray) -> Row:
    row = {"trait_mean": own.mean()} if len(own) else {}
    if len(own) and len(central):
        row |= {"trait_difference": own.mean() - central.mean(), "p": mannwhitneyu(own, central).pvalue}
    return row


def _compare_odds(own: np.ndarray, central: np.ndarray) -> Row:
    counts = [[int((status == value).sum()) for value in (1, 0)] for status in (own, central)]
    row: Row = {"cases": counts[0][0], "controls": counts[0][1]}
    if len(own) and len(central):
        ratio = odds_ratio(counts, kind="sample")
        low, high = ratio.confidence_interval() if np.all(counts) else (math.nan, math.nan)
        row |= {"odds_ratio": ratio.statistic, "odds_ratio_low": low, "odds_ratio_high": high}
        row["p"] = fisher_exact(counts).pvalue
    return row


def _compare_ibs(data: Dataset, groups: tuple[np.ndarray, np.ndarray], patch: str) -> Row:
    inside, row = patch_columns(data.variants)[patch], Row()
    # The patch alone would make a large cluster significantly alike over all the variants.
    elsewhere = [slice(0, inside.start), slice(inside.stop, len(data.variants))]
    for name, spans in ("ibs_patch", [inside]), ("ibs_genome", elsewhere):
        own, random = (identity_by_state(data.dosages, group, *spans) for group in groups)
        row |= {name: own.mean, f"{name}_random": random.mean, f"{name}_p": difference_p(own, random)}
    return row


def _read_predictions(source: TableSource, ids: list[str], trait: str | None) -> pl.DataFrame:
    """A row for each of `ids`."""
    _, cells = rows_of_trait(read_cells(source), trait)
    given = read_predictions(cells, score_columns=(), id_column=None)
    own = pl.DataFrame({"IID": ids}).join(given, on="IID", how="left", maintain_order="left")
    if (absent := own["score"].null_count()) == len(ids):
        raise InputError(source, f"has no score for any of the people, such as {examples(ids)}.")
    if absent:
        log.warning("%s has no score for %s of the people.", source, f"{absent:,}")
    return own


def _scores_and_cases(own: pl.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """Each person's score, and 1 for a predicted case or 0 for a control. NaN where there is none."""
    probability = own["probability"].to_numpy() if "probability" in own else np.full(len(own), np.nan)
    return own["score"].to_numpy(), np.where(np.isnan(probability), np.nan, probability >= 0.5)


def _log(summary: pl.DataFrame) -> None:
    for row in summary.iter_rows(named=True):
        size = f"{row['people']:,} people ({row['share']:.1%})"
        if row["cluster"] == CENTRAL:
            log.info("Cluster %s, central: %s.", CENTRAL, size)
        else:
            ratio = row["odds_ratio"]
            odds = "" if ratio is None else f"; odds ratio {ratio:.2f}, {show_q(row['q'])}"
            log.info("Cluster %s: %s, raised at %s%s.", row["cluster"], size, row["dominant_patches"], odds)
    if summary["cluster"].max() == CENTRAL:
        log.info("Nobody stands apart, so everyone is in the central cluster.")
    if summary["q"].count() and not (summary["q"] <= FALSE_DISCOVERY_RATE).any():
        log.warning("No cluster differs from the central one in the trait. They may be the model's noise.")
    if summary["cluster"].max() == MOST_CLUSTERS:
        log.warning("The search stops at %s clusters. There may be weaker ones.", MOST_CLUSTERS)
