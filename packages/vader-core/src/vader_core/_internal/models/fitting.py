"""From a method, a dataset and phenotypes to a `Model`: in memory, or as a run that can be resumed."""

import logging
from typing import Any

import polars as pl
import torch

from ..base.errors import UserError
from ..base.outputs.manifest import new_manifest
from ..data.dataset import Dataset, with_ids
from ..data.split import Phenotypes, Split
from ..network.world import World
from .baseline import Baseline
from .baselines import METHODS, RESCALED
from .calibration import fit_calibration
from .checkpoints import Checkpoints, check_identity, checksums
from .destination import Destination
from .method import Job, Method
from .model import Model, open_run
from .vader import VaderMethod

log = logging.getLogger(__name__)


def choose_method(name: str, **options: Any) -> Method:
    if name not in ("vader", *METHODS):
        raise UserError(f"There is no method {name!r}. Choose from vader, {', '.join(METHODS)}.")
    return VaderMethod(**options) if name == "vader" else Baseline(name, **options)


def fit_model(method: Method, job: Job, phenotypes: Phenotypes | None = None, **facts: Any) -> Model:
    """`phenotypes` and `facts` go into the manifest."""
    # Whatever the caller's modes, and their own random numbers go on as they were.
    with torch.random.fork_rng(devices=[]), torch.inference_mode(False), torch.enable_grad():
        fitted = method.fit(job)
    data, split = job.data, fitted.split
    calibration, percentiles = fit_calibration(split, *fitted.outputs, rescale=method.name in RESCALED)
    manifest = new_manifest(
        "run",
        parameters=(phenotypes.parameters() if phenotypes else {}) | method.parameters,
        inputs={"patches": data.folder} | (phenotypes.inputs() if phenotypes else {}) | method.inputs,
        method=method.name,
        build=data.manifest.get("build"),
        window_bp=data.manifest.get("window_bp"),
        **facts | fitted.facts | calibration,
    )
    variants = fitted.variants["variant", "patch"].with_columns(**vars(fitted.standardisation))
    model = Model(manifest, with_ids(variants, data.variants))
    parts = {"train": split.train, "validation": split.validation}
    people = [(data.ids[row], name) for name, part in parts.items() for row in part.rows]
    model.people = pl.DataFrame(people, schema=["IID", "split"], orient="row")
    model._weights, model._percentiles, model.tables = fitted.weights, percentiles, fitted.tables
    if model.diverged and not job.checkpoints.folder:
        log.warning(
            "The loss stopped being finite in epoch %d. The model has what was learnt before. Fit again "
            "with a lower learning_rate.", manifest["epochs_finished"] + 1,
        )  # fmt: skip
    return model


def fit_run(
    method: Method,
    data: Dataset,
    split: Split,
    phenotypes: Phenotypes,
    world: World,
    destination: Destination,
) -> Model:
    """Fit, or go on fitting, and save the model. One that `destination` holds already is only confirmed."""
    digests = checksums(data, split, method.sumstats)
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
            model = fit_model(method, Job(data, split, world, checkpoints), phenotypes, checksums=digests)
            if world.leads:
                destination.deliver(model)
        world.agree("delivered")
    if model.diverged:
        raise destination.diverged(model.manifest["epochs_finished"])
    if finished:
        log.info("%s is already fitted.", output)
    else:
        epoch = f" with epoch {model.manifest['best_epoch']}" if "best_epoch" in model.manifest else ""
        reached = model.manifest[split.trait.validation_name]
        log.info("Wrote %s%s: validation %s %.4f.", output, epoch, split.trait.title, reached)
    model.folder = output
    return model
