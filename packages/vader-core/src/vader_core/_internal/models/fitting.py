"""From a method, a dataset and phenotypes to a `Model`: in memory, or as a run that can be resumed."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
import torch

from ..base.burdens import DEFINITION
from ..base.errors import UserError
from ..base.outputs.manifest import new_manifest
from ..data.dataset import select_variants, with_ids
from ..data.split import Phenotypes
from ..network.auto.model import AutoVader
from .baseline import Baseline
from .baselines import METHODS, RESCALED
from .baselines.weights import Linear
from .calibration import fit_calibration
from .checkpoints import Checkpoints, check_identity, checksums
from .destination import Destination
from .leakage.kin import check_fit
from .method import Fitted, Job, Method
from .model import Model, open_run, trait_folders
from .people import record_people
from .percentiles import LEAST_PEOPLE
from .prediction.likeness import fit_likeness
from .vader import VaderMethod
from .variance import (
    additive_share,
    additive_weights,
    contributions,
    published_shares,
    sample_size,
    variance_shares,
)
from .warnings import recorded_warnings

log = logging.getLogger(__name__)


def choose_method(name: str, **options: Any) -> Method:
    if name not in ("vader", *METHODS):
        raise UserError(f"There is no method {name!r}. Choose from vader, {', '.join(METHODS)}.")
    return VaderMethod(**options) if name == "vader" else Baseline(name, **options)


def fit_model(method: Method, job: Job, phenotypes: Phenotypes | None = None, **facts: Any) -> Model:
    """`phenotypes` and `facts` go into the manifest."""
    # Whatever the caller's modes, and their own random numbers go on as they were.
    with recorded_warnings() as warnings, torch.random.fork_rng(devices=[]), torch.inference_mode(False):
        with torch.enable_grad():
            fitted = method.fit(job)
        split, rescale = fitted.split, method.name in RESCALED
        calibration, percentiles = fit_calibration(
            split, *fitted.outputs, rescale=rescale, held_out=fitted.held_out
        )
        variants, described = _describe(fitted, job, published=method.name == "pgs")
    data, ties = job.data, job.split.ties.facts if job.split.ties else None
    # A run keeps only some of a store's variants, and a part of a probe is no probe.
    gwas = replace(job.gwas, probes=None) if data.is_store else job.gwas
    manifest = new_manifest(
        "run",
        parameters=(phenotypes.parameters() if phenotypes else {}) | method.parameters,
        inputs={"patches": data.folder} | (phenotypes.inputs() if phenotypes else {}) | method.inputs,
        method=method.name,
        build=data.manifest.get("build"),
        window_bp=data.manifest.get("window_bp"),
        **facts | fitted.facts | calibration | described,
        **gwas.facts(),
        kin=ties,
        checks=[check._asdict() for check in (*gwas.checks, *check_fit(ties))],
        warnings=warnings,
    )
    model = Model(manifest, with_ids(variants, data.variants))
    model.people, model._gwas = record_people(data, variants, job.split), gwas
    model._weights, model._percentiles, model.tables = fitted.weights, percentiles, fitted.tables
    if (definition := data.definition()) is not None:
        model.tables = model.tables | {DEFINITION: definition}
    if model.diverged and not job.checkpoints.folder:
        log.warning(
            "The loss stopped being finite in epoch %d. The model has what was learnt before. Fit again "
            "with a lower learning_rate.", manifest["epochs_finished"] + 1,
        )  # fmt: skip
    return model


def _describe(fitted: Fitted, job: Job, *, published: bool) -> tuple[pl.DataFrame, dict[str, Any]]:
    """The run's variants, and the manifest's facts on the score's variance and the people's genotypes."""
    weights, training, split = fitted.weights, fitted.standardisation, fitted.split
    data = select_variants(job.data, fitted.variants) if job.data.is_store else job.data
    facts: dict[str, Any] = {}
    if published and isinstance(weights, Linear):
        shares = published_shares(weights.weights, training, len(split.train))
        shares *= fitted.facts["score_coverage"]
    else:
        rows = np.concatenate([_spread(split.validation.rows), _spread(split.train.rows)])
        dosages = data.dosages[np.sort(rows[: sample_size(weights, len(data.variants))])]
        parts = contributions(weights, dosages, training, job.world.device)
        shares = variance_shares(data, parts, training, additive_weights(weights))
        if isinstance(weights, AutoVader):
            facts["additive_share"] = round(additive_share(weights, dosages, parts, training), 4)
    variants = fitted.variants["variant", "patch"].with_columns(**vars(training), share=shares)
    if len(split.train) >= LEAST_PEOPLE:
        facts["likeness"] = vars(fit_likeness(data, variants, split.train.rows, split.validation.rows))
    return variants, facts


def _spread(rows: np.ndarray) -> np.ndarray:
    """In an order whose start is like the whole."""
    return np.random.default_rng(0).permutation(rows)


def fit_traits(
    method: Method, jobs: Sequence[Job], phenotypes: Sequence[Phenotypes | None], digests: dict[str, str]
) -> Model:
    """The model of one trait, or of several."""
    if len(jobs) == 1:
        return fit_model(method, jobs[0], phenotypes[0], checksums=digests)
    from .several import join_traits, share_posteriors  # which loads scipy

    with recorded_warnings() as warnings:
        jobs, correlations = share_posteriors(method, jobs)
    models, named = [], [each for each in phenotypes if each]
    for job, each in zip(jobs, named, strict=True):
        log.info("Trait %s:", each.trait)
        people = {"train": len(job.split.train), "validation": len(job.split.validation)}
        models.append(fit_model(method, job, each, people=people))
        models[-1].manifest["warnings"][:0] = warnings
    return join_traits(models, named, correlations, checksums=digests)


def fit_run(
    method: Method, jobs: Sequence[Job], phenotypes: Sequence[Phenotypes | None], destination: Destination
) -> Model:
    """Fit, or go on fitting, and save the model. One that `destination` holds already is only confirmed."""
    world, digests = jobs[0].world, checksums(jobs[0].data, [job.split for job in jobs], method.sumstats)
    identity = {"method": method.name, **method.identity, **digests}
    output, finished = destination.output, destination.is_finished
    world.agree([identity, finished])
    if finished:
        model = open_run(output)
        saved = model.manifest
        saved = saved | saved.get("parameters", {}) | saved.get("checksums", {})
        check_identity(output, method.identity | saved, identity)  # an earlier release had fewer settings
        destination.clear_checkpoints()
    else:
        with destination.opened(world) as folder:
            checkpoints = Checkpoints(folder, identity, world.leads)
            checkpoints.check()
            jobs = [replace(job, checkpoints=checkpoints) for job in jobs]
            model = fit_traits(method, jobs, phenotypes, digests)
            if world.leads:
                destination.deliver(model)
        world.agree("delivered")
    if model.diverged:
        raise destination.diverged(model.manifest["epochs_finished"])
    if finished:
        log.info("%s is already fitted.", output)
    elif model.traits or not model.calibration.has_trait:
        log.info("Wrote %s.", output)
    else:
        epoch = f" with epoch {model.manifest['best_epoch']}" if "best_epoch" in model.manifest else ""
        trait = jobs[0].split.trait
        reached = model.manifest[trait.validation_name]
        log.info("Wrote %s%s: validation %s %.4f.", output, epoch, trait.title, reached)
    model.folder = output
    for name, own in zip(trait_folders(model), model.traits.values(), strict=True):
        own.folder = output / name
    return model
