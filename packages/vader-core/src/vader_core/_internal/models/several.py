"""One run of several traits: their posteriors are fitted together, and then each goes on by itself."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import torch

from ..base.burdens import DEFINITION
from ..base.outputs.manifest import new_manifest
from ..data.split import Phenotypes
from ..network.storage import belonging
from .auto.burdens import without_burdens
from .checkpoints import POSTERIOR, Checkpoints
from .leakage.gwas import GwasTrace
from .method import Job, Method, Shared
from .model import Model
from .posterior.fit import CHAINS, Posterior, fit_posteriors
from .posterior.gwas import Gwas
from .posterior.sharing import Traits
from .vader import VaderMethod

log = logging.getLogger(__name__)

_EFFORTS = 1.0, 1.0, 0.5, 0.4, 0.3  # of each trait, by their number, beside that of a trait alone
_COMMON = "build", "window_bp", "method"


def share_posteriors(method: Method, jobs: Sequence[Job]) -> tuple[list[Job], np.ndarray]:
    """`jobs` with what the traits share, and the correlations of their scores."""
    assert isinstance(method, VaderMethod)
    first, people = jobs[0], [job.split.train for job in jobs]
    data, steps, effort = first.data, first.checkpoints, _EFFORTS[: len(jobs)][-1]
    rows = np.unique(np.concatenate([each.rows for each in people]))
    training = without_burdens(first.standardise(rows), data)
    if saved := steps.load(POSTERIOR):
        log.info("Using the additive effects in %s.", steps.folder)
        with belonging(Path(steps.folder or "", POSTERIOR)):
            posteriors, correlations = _restored(*saved)
    else:
        fit_each = partial(
            fit_posteriors, data.dosages, standardisation=training, seed=method.seed, world=first.world,
            scratch=steps.folder, chains=CHAINS if effort == 1 else 1,
        )  # fmt: skip
        gwas = Gwas.read(data.variants, training.sd) if method.settings.gwas else None
        posteriors, correlations = Traits(people, data.dosages, training, first.world).fit(gwas, fit_each)
        tensors = {
            f"{number}.{name}": torch.from_numpy(np.array(array))
            for number, posterior in enumerate(posteriors)
            for name, array in posterior.arrays().items()
        }
        steps.save(POSTERIOR, tensors, [[each.gwas for each in posteriors], correlations.tolist()])
    shared = (Shared(training, posterior, effort) for posterior in posteriors)
    return [
        replace(job, checkpoints=Checkpoints(), shared=each) for job, each in zip(jobs, shared, strict=True)
    ], correlations


def _restored(tensors: dict[str, torch.Tensor], facts: Any) -> tuple[list[Posterior], np.ndarray]:
    arrays: list[dict[str, np.ndarray]] = [{} for _ in facts[0]]
    for key, tensor in tensors.items():
        number, name = key.split(".")
        arrays[int(number)][name] = tensor.numpy()
    return list(map(Posterior.from_arrays, arrays, facts[0])), np.array(facts[1])


def join_traits(
    models: Sequence[Model], phenotypes: Sequence[Phenotypes], correlations: np.ndarray, **facts: Any
) -> Model:
    first, names = models[0], [each.trait for each in phenotypes]
    manifest = new_manifest(
        "run",
        parameters=first.manifest["parameters"] | {"trait": names},
        inputs=first.manifest["inputs"],
        **{name: first.manifest[name] for name in _COMMON} | facts,
        traits=names,
    )
    shares = np.mean([model.variants["share"] for model in models], axis=0)
    whole = Model(manifest, first.variants.with_columns(share=shares))
    pairs = [
        (names[i], names[j], round(correlations[i, j], 4))
        for i, j in zip(*np.triu_indices(len(names), 1), strict=True)
    ]
    whole.traits, whole.people = dict(zip(names, models, strict=True)), first.people
    whole.tables = {"sharing": pl.DataFrame(pairs, ["first", "second", "correlation"], orient="row")}
    whole.tables |= {name: table for name, table in first.tables.items() if name == DEFINITION}
    whole._gwas = GwasTrace(first._gwas.people)  # these two are for `genoprep patchify --like`
    return whole
