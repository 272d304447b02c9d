"""The default model from end to end, with a checkpoint after the posterior and after the interactions."""

import logging
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import torch

from ...data.dosages import Standardisation
from ...network.auto.model import AutoVader
from ...network.settings import OF_DEFAULT_MODEL, Settings
from ...network.storage import auto_network, belonging
from ...network.trainer import automatic_batch
from ..checkpoints import POSTERIOR, REGRESSION
from ..epochs import history_table, run_epochs
from ..method import Fitted, Job
from ..posterior.fit import Posterior, fit_posteriors
from ..posterior.gwas import Gwas
from .regression import BLENDED, Scores, fit_regression
from .summary import pair_table, term_table
from .training import AttentionTrainer

log = logging.getLogger(__name__)

# The settings that each step depends on
_OF_POSTERIOR = {"regression", "gwas", "seed"}
_OF_REGRESSION = _OF_POSTERIOR | OF_DEFAULT_MODEL


def fit_auto(job: Job, sizes: list[int], standardisation: Standardisation, settings: Settings) -> Fitted:
    model, scores, facts = _regression(job, sizes, standardisation, settings)
    facts["blend"] = dict(zip(BLENDED, scores.weights.tolist(), strict=True))
    log.info("Weights by validation: %s.", ", ".join(f"{k} {v:.2f}" for k, v in facts["blend"].items()))
    split = job.split.with_coefficients(scores.coefficients.numpy())
    # Without pairs there is only the intercept to tune, and one step an epoch does that.
    batch = automatic_batch(len(split.train)) / job.effort if len(model.attention.pairs) else len(split.train)
    settings = replace(settings, batch_size=settings.batch_size or round(batch))
    trainer = AttentionTrainer(model, scores, job.data.dosages, split, settings, job.world)
    tables = {}
    if not settings.additive:
        attention = model.attention
        log.info(
            "The attention has %d pairs, among %d patches.", len(attention.pairs), len(attention.patches)
        )
        facts |= run_epochs(trainer, job.checkpoints)
        tables["history"] = history_table(trainer)
    split, outputs = trainer.finish()
    variants, unit = job.data.variants, split.trait.sd
    tables["terms"] = term_table(model.cpu(), variants, unit)
    tables["pairs"] = pair_table(model, variants, split, unit)
    return Fitted(model.eval(), variants, standardisation, split, outputs, facts, tables, held_out=True)


def _regression(
    job: Job, sizes: list[int], standardisation: Standardisation, settings: Settings
) -> tuple[AutoVader, Scores, dict[str, Any]]:
    steps = job.checkpoints
    if saved := steps.load(REGRESSION):
        log.info("Using the regression in %s.", steps.folder)
        tensors, facts = saved
        with belonging(Path(steps.folder or "", REGRESSION)):
            scores = Scores(*(tensors.pop(field.name) for field in fields(Scores)))
            model = auto_network(tensors, sizes, standardisation, len(scores.coefficients))
            model.load_state_dict(tensors)
        return model, scores, facts
    posterior = job.shared.posterior if job.shared else _posterior(job, standardisation, settings)
    model, scores = fit_regression(
        posterior, job.data.dosages, sizes, standardisation, job.split, settings, job.world, job.effort
    )
    facts = {"gwas": posterior.gwas} if posterior.gwas else {}
    if job.shared:
        facts["borrowed"] = round(posterior.borrowed.item(), 4)
        log.info("Other traits give %.0f%% of the additive score.", 100 * facts["borrowed"])
    steps.save(
        REGRESSION,
        model.state_dict() | vars(scores),
        facts,
        whatever=settings.recipe().keys() - _OF_REGRESSION,
    )
    steps.forget(POSTERIOR)
    return model, scores, facts


def _posterior(job: Job, standardisation: Standardisation, settings: Settings) -> Posterior:
    steps = job.checkpoints
    if saved := steps.load(POSTERIOR):
        log.info("Using the additive effects in %s.", steps.folder)
        with belonging(Path(steps.folder or "", POSTERIOR)):
            return Posterior.from_arrays({name: each.numpy() for name, each in saved[0].items()}, saved[1])
    gwas = Gwas.read(job.data.variants, standardisation.sd) if settings.gwas else None
    [posterior] = fit_posteriors(
        job.data.dosages,
        [(job.split.train, gwas)],
        standardisation,
        seed=settings.seed,
        world=job.world,
        scratch=steps.folder,
    )
    if posterior.gwas:
        log.info(
            "The GWAS has %s of the variants, and shares effects that make %.0f%% of the genetic variance.",
            f"{posterior.gwas['variants']:,}", 100 * posterior.gwas["trust"],
        )  # fmt: skip
    tensors = {name: torch.from_numpy(each) for name, each in posterior.arrays().items()}
    steps.save(POSTERIOR, tensors, posterior.gwas, whatever=settings.recipe().keys() - _OF_POSTERIOR)
    return posterior
