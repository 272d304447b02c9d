"""The weights of any method: read, written, and applied to people batch by batch."""

from collections.abc import Callable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass, fields
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import torch

from ..base.errors import InputError, UserError
from ..base.outputs.manifest import MANIFEST
from ..base.progress import progress
from ..base.stored import release
from ..base.threads import default_threads
from ..data.columns import weighted_sums
from ..data.dataset import Dataset, patch_table
from ..data.dosages import Standardisation
from ..network.auto.model import AutoVader
from ..network.darth import darth_scores
from ..network.devices import one_torch_thread, people_per_pass, send
from ..network.settings import Architecture
from ..network.storage import read_network, write_tensors
from ..network.vader import Vader
from ..network.world import World
from .baselines import METHODS
from .baselines.weights import Linear, Weights, people_per_batch, read_arrays, write_arrays
from .calibration import Calibration

AnyWeights = Vader | AutoVader | Weights

_WEIGHTS = "weights.safetensors"
_SCORES_PER_TABLE = 1 << 21
_TURNS = 16  # batches that a thread takes before any is passed on


def read_weights(
    run: Path, manifest: dict[str, Any], variants: pl.DataFrame, training: Standardisation, n_covariates: int
) -> AnyWeights:
    if (method := manifest.get("method")) in METHODS:
        return read_arrays(run / _WEIGHTS, method, len(variants))
    if method != "vader":
        raise InputError(run, f"holds a model of an unknown method, {method!r}. Upgrade the program.")
    try:
        shape = Architecture(
            **{field.name: manifest["parameters"][field.name] for field in fields(Architecture)}
        )
    except (KeyError, TypeError, UserError) as error:
        raise InputError(run / MANIFEST, f"is damaged ({error!r}). Copy the run again.") from error
    return read_network(
        run / _WEIGHTS, shape, patch_table(variants)["n_variants"].to_list(), training, n_covariates
    )


def write_weights(run: Path, weights: AnyWeights) -> None:
    if isinstance(weights, torch.nn.Module):
        write_tensors(run / _WEIGHTS, weights.state_dict())
    else:
        write_arrays(run / _WEIGHTS, weights)


@dataclass(frozen=True)
class Predictor:
    """A model on a device."""

    score: Callable[[np.ndarray], np.ndarray]  # stored dosages (people, variants) to genetic scores
    probability: Callable[[np.ndarray], np.ndarray]  # scores to probabilities; NaN for a quantitative trait
    batch_size: int
    score_store: Callable[[Dataset, np.ndarray], np.ndarray] | None = None  # by variant, for a linear model
    # With covariates: the genetic scores, and what the covariates change in them. For a model with attention.
    score_moderated: Callable[[np.ndarray, np.ndarray], np.ndarray] | None = None
    threads: int = 1  # that take a batch each

    def score_people(
        self, data: Dataset, world: World, batch_size: int | None = None, rows: np.ndarray | None = None
    ) -> np.ndarray:
        """The genetic scores of the people at `rows`, by default everyone, on every process."""
        rows = np.arange(len(data.ids)) if rows is None else rows
        if data.is_store and self.score_store:  # one pass over the disk, which batches would repeat
            return self.score_store(data, rows)
        batches = _batches(
            lambda mine: self.score(data.dosages[mine]),
            data,
            rows,
            world,
            batch_size or self.batch_size,
            self.threads,
        )
        return np.concatenate(list(batches))

    def score_with(
        self,
        covariates: np.ndarray | None,
        data: Dataset,
        world: World,
        batch_size: int | None = None,
        rows: np.ndarray | None = None,
    ) -> tuple[np.ndarray, np.ndarray | float]:
        """`score_people`, and what their `covariates`, a row for each of `rows`, change in those scores."""
        if covariates is None or not (score := self.score_moderated):
            return self.score_people(data, world, batch_size, rows), 0.0
        chosen = np.arange(len(data.ids)) if rows is None else rows
        batches = _batches(
            lambda mine: score(data.dosages[chosen[mine]], covariates[mine]),
            data, np.arange(len(chosen)), world, batch_size or self.batch_size, self.threads,
        )  # fmt: skip
        genetic, moderation = np.concatenate(list(batches)).T
        return genetic, moderation


def make_predictor(
    weights: AnyWeights, training: Standardisation, calibration: Calibration, device: torch.device
) -> Predictor:
    if isinstance(weights, torch.nn.Module):
        output, size = partial(_forward, weights.to(device)), people_per_pass(weights)
    else:
        output, size = partial(weights.score, training=training), people_per_batch(len(training.mean))

    def score_store(data: Dataset, rows: np.ndarray) -> np.ndarray:
        assert isinstance(weights, Linear)
        return calibration.genetic_score(
            weighted_sums(data, weights.weights, training.mean, rows) + weights.offset
        )

    @torch.no_grad()
    def score_moderated(dosages: np.ndarray, covariates: np.ndarray) -> np.ndarray:
        assert isinstance(weights, AutoVader)
        genetic, change = weights.outputs(send(dosages, device), send(covariates, device)).cpu().numpy().T
        return np.column_stack([calibration.genetic_score(genetic), calibration.factor * change])

    return Predictor(
        lambda dosages: calibration.genetic_score(output(dosages)),
        calibration.probability,
        size,
        score_store,
        score_moderated if isinstance(weights, AutoVader) else None,
        _threads(weights, device),
    )


def darth_tables(
    module: Vader | AutoVader,
    data: Dataset,
    covariates: np.ndarray | None,
    scored: np.ndarray,
    world: World,
    *,
    protective: bool,
    batch_size: int | None,
) -> Iterator[pl.DataFrame]:
    """Batches are gathered into tables of a few megabytes, since a wide table is slow to make.

    A person who is not `scored`, or whose effects depend on a covariate that is NaN, gets a row of nulls.
    """

    @torch.inference_mode(False)
    def explain(rows: np.ndarray) -> np.ndarray:
        own = None if covariates is None else send(covariates[rows], world.device)
        scores = darth_scores(module, send(data.dosages[rows], world.device), own, protective=protective)
        return scores.detach().cpu().numpy()

    names = patch_table(data.variants)["patch"].to_list()
    waiting, start, end = [], 0, 0
    size, threads = batch_size or people_per_pass(module), _threads(module, world.device)
    for batch in _batches(explain, data, np.arange(len(data.ids)), world, size, threads):
        waiting.append(batch)
        end += len(batch)
        if (end - start) * len(names) >= _SCORES_PER_TABLE or end == len(data.ids):
            scores = np.concatenate(waiting)
            scores[~scored[start:end] | np.isnan(scores).any(axis=1)] = np.nan
            table = pl.DataFrame(scores, schema=names, orient="row", nan_to_null=bool(np.isnan(scores).any()))
            yield table.insert_column(0, pl.Series("IID", data.ids[start:end]))
            waiting, start = [], end


@torch.no_grad()
def _forward(module: Vader | AutoVader, dosages: np.ndarray) -> np.ndarray:
    return module(send(dosages, module.device)).cpu().numpy()


def _threads(weights: AnyWeights, device: torch.device) -> int:
    """The default model's steps are too short for torch to share out, so each thread takes its own people."""
    return default_threads() if isinstance(weights, AutoVader) and device.type == "cpu" else 1


def _batches(
    function: Callable[[np.ndarray], np.ndarray],
    data: Dataset,
    rows: np.ndarray,
    world: World,
    size: int,
    threads: int,
) -> Iterator[np.ndarray]:
    """`function` of successive `rows`, each once. Every process must read to the end."""
    world.agree([data.ids, data.dosages.shape, size])
    step = size * world.size * (_TURNS * threads if threads > 1 else 1)
    with progress("Scoring", total=len(rows), unit="people", show=world.leads) as bar:
        for start in range(0, len(rows), step):
            batches = []
            # Nothing is yielded in here: a caller who stopped reading would leave torch with one thread.
            with one_torch_thread() if threads > 1 else nullcontext():
                for batch in world.map(
                    function, rows[start : start + step], batch_size=size, threads=threads
                ):
                    release(data.dosages)
                    bar.update(len(batch))
                    batches.append(batch)
            yield from batches
