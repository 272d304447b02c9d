"""The change in predicted risk when people are given another's genotypes at one patch."""

import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
import torch
from scipy.stats import mannwhitneyu

from ..base.errors import InputError, UserError, examples
from ..base.people.joining import join_people
from ..base.people.tables import ID_COLUMNS
from ..base.progress import progress
from ..base.sources import TableSource
from ..base.tables.files import rounded
from ..data.dataset import Dataset, patch_columns
from ..evaluation.predictions import read_cells
from ..models.model import Model
from ..models.scoring import Predictor
from .clusters.signatures import CENTRAL
from .groups import FALSE_DISCOVERY_RATE, benjamini_hochberg, matched, show_q
from .scrutiny import Scrutiny

log = logging.getLogger(__name__)

FEWEST_PEOPLE = 5
MEANS = pl.Schema({"cluster": int, "patch": str, "central_mean": float, "excess": float, "dominant": bool})
_GROUPS = ("cluster", "complement")
_LEAST_SHIFT = 0.1  # in SDs of the score: among many people even a trivial shift is significant
_QUANTILES = {"q05": 0.05, "q25": 0.25, "median": 0.5, "q75": 0.75, "q95": 0.95}
_EACH_KIND = 5  # patches: most raised, highest in the central cluster, and drawn at random
_FEW_PATCHES = 100
_REFERENCE_PEOPLE = 2000  # whose scores give the SD


@dataclass(frozen=True)
class Design:
    """Which people and which patches are shuffled."""

    clusters: TableSource
    means: pl.DataFrame  # `MEANS` of the table of patches from `cluster`; empty if there is none
    only_clusters: Sequence[int]
    only_patches: Sequence[str]
    all_patches: bool
    max_people: int
    seed: int

    def labels(self, ids: list[str]) -> np.ndarray:
        """Each person's cluster, or NaN."""
        table = read_cells(self.clusters, "cluster")
        if table.find("cluster") is None or table.find(*ID_COLUMNS) is None:
            cure = "Name the main table that `cluster` wrote, or pass what it returned, unchanged."
            raise InputError(self.clusters, f"needs the columns IID and cluster. {cure}")
        labels = join_people(table, ids).numbers("cluster")
        if (labels % 1 > 0).any():
            problem = "column 'cluster' must hold whole numbers, with 0 for the central cluster."
            raise InputError(self.clusters, problem)
        return labels

    def groups(self, labels: np.ndarray, tested: np.ndarray) -> dict[int, np.ndarray]:
        """For each cluster, the rows of some of its `tested` people and then of as many others."""
        source, present = self.clusters, [int(k) for k in np.unique(labels[labels > CENTRAL])]
        if not present:
            raise InputError(source, "has everyone in the central cluster, so there is nothing to compare.")
        if unknown := examples(k for k in self.only_clusters if k not in present):
            raise InputError(source, f"has no outlying cluster {unknown}. It has {examples(present, 15)}.")
        groups = {}
        for k in sorted(set(self.only_clusters or present)):
            sides = np.flatnonzero(tested & (labels == k)), np.flatnonzero(tested & (labels != k))
            if min(map(len, sides)) < FEWEST_PEOPLE:
                log.warning(
                    "Cluster %s is left out: it has %s people to test, and %s others.", k, *map(len, sides)
                )
            else:
                rng = np.random.default_rng([self.seed, k])
                groups[k] = np.concatenate(matched(*sides, rng, self.max_people))
        if not groups:
            problem = f"has no cluster with {FEWEST_PEOPLE} people inside it and as many outside."
            cure = "Only held-out people count, unless you pass --allow-training."
            raise InputError(source, f"{problem} {cure}")
        return groups

    def patches(self, k: int, every: list[str]) -> list[str]:
        """Those asked for, or else those that lead in cluster `k` and some at random."""
        if self.all_patches or self.only_patches:
            return list(dict.fromkeys(self.only_patches or every))
        own = self.means.filter(cluster=k).sort("excess", descending=True, maintain_order=True)
        if own.is_empty():
            if len(every) > _FEW_PATCHES:
                raise UserError(
                    f"No table of patches from `cluster` (.patches.tsv) came with {self.clusters}, to say "
                    f"which lead in cluster {k}. Name some with --only-patch, or pass --all-patches."
                )
            return every
        usual = own.sort("central_mean", descending=True, maintain_order=True)
        leading = [*own.filter("dominant")["patch"], *own["patch"][:_EACH_KIND], *usual["patch"][:_EACH_KIND]]
        shuffled = np.random.default_rng(self.seed).permutation(every).tolist()
        others = [patch for patch in shuffled if patch not in leading]
        return list(dict.fromkeys(leading + others[:_EACH_KIND]))


def perturb_clusters(
    model: Model, data: Dataset, design: Design, scrutiny: Scrutiny, *, protective: bool, device: torch.device
) -> pl.DataFrame:
    """A row per cluster, patch and group. `data` is aligned with `model`."""
    columns = patch_columns(data.variants)
    if unknown := examples(patch for patch in design.only_patches if patch not in columns):
        listing = model.folder / "patches.tsv" if model.folder else "model.variants"
        raise UserError(f"The model has no patch {unknown}. {listing} lists them.")
    labels = design.labels(data.ids)
    groups = design.groups(labels, tested := scrutiny.require_held_out(data.ids, ~np.isnan(labels)))
    if unknown := examples(sorted(set(design.means["patch"].fill_null("")) - set(columns))):
        problem = f"has patches that the model lacks ({unknown})."
        raise InputError(design.clusters, f"{problem} Name the run that was clustered.")
    chosen = {k: design.patches(k, list(columns)) for k in groups}
    dominant = set(design.means.filter("dominant")["cluster", "patch"].rows())

    predictor, everyone = model.predictor(device), np.flatnonzero(tested)
    sample = np.sort(np.random.default_rng(design.seed).permutation(everyone)[:_REFERENCE_PEOPLE])
    score_sd = float(_score(predictor, lambda batch: data.dosages[sample[batch]], len(sample)).std())
    rows = []
    with progress("Shuffling", total=sum(map(len, chosen.values())), unit="patches") as bar:
        for k, people in groups.items():
            rng = np.random.default_rng([design.seed, k, 1])
            trial = Perturbation(predictor, data.dosages[people], score_sd, rng)
            for patch in chosen[k]:
                about = {"cluster": k, "patch": patch, "dominant": (k, patch) in dominant}
                rows += [about | row for row in trial.compare(columns[patch])]
                bar.update()
    table = rounded(confirm(pl.DataFrame(rows), protective=protective))
    table = scrutiny.noted(table.with_columns(pl.col("confirmed") & (not scrutiny.withholds)))
    for (k,), own in table.filter(group="cluster").group_by("cluster", maintain_order=True):
        confirmed = own.filter("confirmed")["patch", "measure", "between_median", "q"].rows()
        found = [f"{p} (median change in {m} {change:+.3g}, {show_q(q)})" for p, m, change, q in confirmed]
        log.info("Cluster %s, %s patches shuffled. Confirmed: %s.", k, len(own), ", ".join(found) or "none")
    return table


def draw_donors(size: int, rng: np.random.Generator) -> dict[str, np.ndarray]:
    """Whose genotypes each person of two groups of `size` receives. Each gives once, never to themselves."""
    within = np.empty(2 * size, int)
    for start in 0, size:
        ring = start + rng.permutation(size)
        within[ring] = np.roll(ring, 1)
    return {"within": within, "between": np.r_[size + rng.permutation(size), rng.permutation(size)]}


def _score(predictor: Predictor, dosages: Callable[[slice], np.ndarray], people: int) -> np.ndarray:
    """The scores of `people`, whose dosages are made a batch at a time."""
    size = predictor.batch_size
    return np.concatenate([predictor.score(dosages(slice(i, i + size))) for i in range(0, people, size)])


class Perturbation:
    """A cluster and its complement, which are the two halves of `dosages`."""

    def __init__(
        self, predictor: Predictor, dosages: np.ndarray, score_sd: float, rng: np.random.Generator
    ) -> None:
        self.predictor, self.dosages, self.score_sd = predictor, dosages, score_sd
        self.size = len(dosages) // 2
        self.donors = draw_donors(self.size, rng)
        self.scores = _score(predictor, lambda batch: dosages[batch], len(dosages))
        self.measure = "score" if np.isnan(predictor.probability(self.scores)).all() else "probability"

    def compare(self, columns: slice) -> Iterator[dict[str, Any]]:
        """For each group, the changes after shuffling `columns` within the groups and between them."""
        scores = {kind: self._shuffled(columns, donors) for kind, donors in self.donors.items()}
        changes = {kind: self._measure(own) - self._measure(self.scores) for kind, own in scores.items()}
        for group, rows in zip(_GROUPS, (slice(self.size), slice(self.size, None)), strict=True):
            within, between = changes["within"][rows], changes["between"][rows]
            test = mannwhitneyu(between, within)
            row = {"group": group, "people": self.size, "measure": self.measure}
            for kind, change in changes.items():
                row |= {f"{kind}_{name}": np.quantile(change[rows], q) for name, q in _QUANTILES.items()}
            yield row | {
                "shift": (between - within).mean(),
                "shift_sd": (scores["between"] - scores["within"])[rows].mean() / (self.score_sd or np.inf),
                "rank_biserial": 2 * test.statistic / self.size**2 - 1,
                "u": test.statistic,
                "p": test.pvalue if np.ptp([within, between]) else 1.0,
            }

    def _measure(self, scores: np.ndarray) -> np.ndarray:
        return scores if self.measure == "score" else self.predictor.probability(scores)

    def _shuffled(self, columns: slice, donors: np.ndarray) -> np.ndarray:
        def dosages(batch: slice) -> np.ndarray:
            block = self.dosages[batch].copy()
            block[:, columns] = self.dosages[donors[batch], columns]
            return block

        return _score(self.predictor, dosages, len(donors))


def confirm(table: pl.DataFrame, *, protective: bool) -> pl.DataFrame:
    """With `q`, and `confirmed` where the exchange lowers the cluster's risk and raises the complement's."""
    expected = pl.when((pl.col("group") == "cluster") == protective).then(1).otherwise(-1)
    holds = (pl.col("q") <= FALSE_DISCOVERY_RATE) & (expected * pl.col("shift_sd") >= _LEAST_SHIFT)
    table = table.with_columns(q=benjamini_hochberg(table["p"].to_numpy()))
    return table.with_columns(confirmed=holds.all().over("cluster", "patch"))
