"""Deletion curves: how a person's score falls as their patches are deleted, in one order or another.

A deleted patch gets the genotypes of a donor, who is someone else. The mean dosage is no neutral stand-in:
nobody has it, and a model with dominance takes it for a heterozygote.
"""

import logging
from collections.abc import Callable, Mapping

import numpy as np
import polars as pl
import torch
from scipy import stats
from torch import Tensor

from ..base.errors import UserError
from ..base.people.joining import read_people
from ..base.progress import progress
from ..base.sources import TableLike
from ..data.dataset import Dataset, patch_table
from ..data.results import Result
from ..evaluation.measures import Estimate
from ..models.model import Model, network
from ..network.attention import attention
from ..network.auto.model import AutoVader
from ..network.darth import darth_scores
from ..network.devices import people_per_pass, send
from ..network.vader import Vader
from .scrutiny import Scrutiny

log = logging.getLogger(__name__)


def candidates(data: Dataset, keep: TableLike | None, scrutiny: Scrutiny) -> np.ndarray:
    """The rows of the held-out people: all of them, or those listed."""
    listed = read_people(keep, data.ids).listed if keep else np.ones(len(data.ids), bool)
    return np.flatnonzero(scrutiny.require_held_out(data.ids, listed))


def measure_deletion(
    model: Model,
    data: Dataset,
    rows: np.ndarray,
    rng: np.random.Generator,
    *,
    protective: bool,
    batch_size: int | None,
    device: torch.device,
) -> Result:
    """`deletion_tables` for the people at `rows` of `data`, which is aligned with `model`."""
    module, score = network(model, device), model.predictor(device).score
    sizes = patch_table(model.variants)["n_variants"].to_numpy().astype(np.intp)
    if min(len(rows), len(sizes)) < 2:
        raise UserError(f"Deletion curves need 2 people and 2 patches, not {len(rows)} and {len(sizes)}.")
    dosages, size = data.dosages[rows], batch_size or people_per_pass(module)
    batches = [slice(start, start + size) for start in range(0, len(rows), size)]

    def explain(method: Callable, **options: bool) -> np.ndarray | None:
        parts = [method(module, send(dosages[batch], device), **options) for batch in batches]
        return None if parts[0] is None else np.concatenate([part.cpu().numpy() for part in parts])

    own = np.asarray(explain(darth_scores, protective=protective))
    average = np.broadcast_to(own.mean(axis=0), own.shape)
    relevance = {"darth": own, "mean_darth": average, "attention": explain(raw_attention), "random": 0 * own}
    orders = {name: deletion_ranks(values, rng) for name, values in relevance.items() if values is not None}
    if "attention" not in orders:
        log.info("The default model has no softmax, so there is no raw attention to compare with.")
    donors = data.dosages[(rows + rng.integers(1, len(data.ids), len(rows))) % len(data.ids)]
    parts = []
    with progress("Deleting", total=len(rows), unit="people") as bar:
        for batch in batches:
            theirs = {name: ranks[batch] for name, ranks in orders.items()}
            parts.append(score_drops(score, dosages[batch], donors[batch], sizes, theirs))
            bar.update(len(dosages[batch]))
    sign = -1 if protective else 1
    drops = {name: sign * np.concatenate([part[name] for part in parts]) for name in orders}
    return deletion_tables(drops, len(sizes))


@torch.no_grad()
def raw_attention(model: Vader | AutoVader, dosages: Tensor) -> Tensor | None:
    """(people, patches): the weight that CLS gives each patch in the last layer, averaged over heads.

    None for the default model, whose attention has no such weights.
    """
    if isinstance(model, AutoVader):
        return None
    rows: list[Tensor] = []

    def attend(query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        rows.append((query[:, :, :1] @ key.mT).softmax(-1).mean(dim=1)[:, 0])
        return attention(query, key, value)

    model.classify(model.embed(dosages), attend)
    return rows[-1][:, model.patches]


def deletion_ranks(relevance: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Each patch's rank in each person's order of deletion, from 0. Ties fall at random."""
    return np.lexsort((rng.random(relevance.shape), -relevance)).argsort(axis=1)


def score_drops(
    score: Callable[[np.ndarray], np.ndarray],
    dosages: np.ndarray,
    donors: np.ndarray,
    sizes: np.ndarray,
    orders: Mapping[str, np.ndarray],
) -> dict[str, np.ndarray]:
    """For each of `orders`, from `deletion_ranks`, the fall of each score at each step: people × steps.

    `donors` has a row of dosages for each person. `sizes` is the number of variants in each patch.
    """
    whole = score(dosages)

    def drop(deleted: np.ndarray) -> np.ndarray:
        return whole - score(np.where(deleted.repeat(sizes, axis=1), donors, dosages))

    return {
        name: np.stack([drop(ranks < n) for n in _steps(len(sizes))], axis=1, dtype=np.float64)
        for name, ranks in orders.items()
    }


def deletion_tables(drops: Mapping[str, np.ndarray], n_patches: int) -> Result:
    """The `curves`, with a row per order and step, and the `summary`, which sets each against DARTH's."""
    curves, summary = [], []
    for name, drop in drops.items():
        for n, step in zip(_steps(n_patches), drop.T, strict=True):
            sizes = {"order": name, "n_deleted": n, "n_patches": n_patches, "n": len(drop)}
            curves.append(sizes | _mean("drop", step) | _mean("change", np.abs(step)))
        area = drop.mean(axis=1)
        row = {"order": name} | _mean("area", area) | _mean("change", np.abs(drop).mean(axis=1))
        if name != "darth":
            lead = drops["darth"].mean(axis=1) - area
            p = float(stats.wilcoxon(lead).pvalue) if lead.any() else 1.0
            row |= _mean("darth_lead", lead) | {"p": p}
        summary.append(row)
    return Result.of("summary", curves=pl.DataFrame(curves), summary=pl.DataFrame(summary))


def _steps(n_patches: int) -> list[int]:
    """1, 2, 4, … up to half the patches."""
    return [2**power for power in range(max(1, n_patches // 2).bit_length())]


def _mean(name: str, values: np.ndarray) -> dict[str, float]:
    """A mean over people with its 95% t interval."""
    mean = values.mean()
    margin = stats.t.ppf(0.975, len(values) - 1) * values.std(ddof=1) / np.sqrt(len(values))
    return Estimate(mean, mean - margin, mean + margin).columns(name)
