"""`vader-core train`."""

import logging
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import polars as pl

from ..common.errors import InputError, UserError
from ..common.outputs import MANIFEST, StrPath, check_target, publish, read_manifest
from ..common.progress import progress
from ..common.tables import write_tsv
from ..config import load_settings
from ..data import Standardisation
from ..patchset import PatchSet, open_patch_set
from ..run import TERMS, WEIGHTS, describe_run, unfinished
from ..scoring import PERCENTILES
from ..split import Split, read_split
from ..training.checkpoint import check_identity, load_checkpoint, save_checkpoint
from ..training.trainer import NotFiniteError, Trainer, best_epoch
from ..training.world import joined
from ..workers import launch
from .checksums import checksums
from .fitting import REGRESSION, Job, start_hybrid, start_transformer

log = logging.getLogger(__name__)

CHECKPOINT, HISTORY = "checkpoint.safetensors", "history.tsv"
_OWN_FILES = {CHECKPOINT, HISTORY, WEIGHTS, MANIFEST, "checkpoint.tmp", "weights.tmp"}
_OWN_FILES |= {"variants.tsv", "patches.tsv", "people.tsv", PERCENTILES, TERMS, REGRESSION, "regression.tmp"}


def train(
    patches: StrPath,
    *,
    pheno: StrPath,
    trait: str,
    output: StrPath,
    split_column: str | None = None,
    coding: str | None = None,
    id_column: str | None = None,
    covariates: Sequence[str] = (),
    covariate_files: Sequence[StrPath] = (),
    categorical: Sequence[str] = (),
    preset: str = "auto",
    config: StrPath | None = None,
    settings: Mapping[str, Any] | None = None,
    device: str = "auto",
    nproc: int = 1,
    resume: bool = False,
    force: bool = False,
) -> None:
    """Train VADEr on the patch set `patches` and write the run `output`.

    `settings` overrides the TOML file `config`, which overrides `preset`. `resume` continues an interrupted
    training from its last whole epoch, starts one that never began, and leaves a finished one alone.
    `covariates` and `categorical` name columns of `covariate_files` or of `pheno`; with no names, every
    column of `covariate_files` is used.
    """
    if nproc > 1:
        return launch(nproc, "train", locals())
    output = Path(output)
    chosen = load_settings(preset, file=Path(config) if config else None, changes=settings)
    with joined(device) as world:
        finished = _check_output(output, resume=resume, force=force)
        patch_set = open_patch_set(patches)
        labels: dict[str, Any] = {
            "trait": trait,
            "split_column": split_column,
            "coding": coding,
            "id_column": id_column,
        }
        labels |= {"covariates": covariates, "categorical": categorical}
        split = read_split(pheno, patch_set.ids, **labels, covariate_files=covariate_files, seed=chosen.seed)
        digests = checksums(patch_set, split)
        identity = chosen.recipe() | digests
        world.agree([identity, finished])
        if finished:
            return _confirm_finished(output, identity)

        standardisation, folder = _standardise(patch_set, split), unfinished(output)
        resuming = resume and _interrupted(folder)
        world.agree(resuming)
        if world.leads and not resuming:
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir(parents=True)
        world.agree("ready")
        start = start_hybrid if chosen.regression else start_transformer
        fitting = start(Job(patch_set, split, standardisation, chosen, world, folder, identity))
        trainer = fitting.trainer
        if (folder / CHECKPOINT).exists():
            load_checkpoint(folder / CHECKPOINT, trainer, identity)
            log.info("Resuming after epoch %d.", len(trainer.history))
        world.agree(len(trainer.history))
        _run_epochs(trainer, folder, identity)

        if trainer.history:
            trainer.model.load_state_dict(trainer.best_weights)
            facts = fitting.finish()
        if world.leads and trainer.history:
            best = best_epoch(trainer.history)
            _write_history(trainer, folder)
            describe_run(
                folder,
                method="vader",
                patch_set=patch_set,
                split=fitting.split,
                standardisation=standardisation,
                parameters={"preset": preset, **labels, **asdict(chosen)},
                inputs={
                    "patches": patches,
                    "pheno": pheno,
                    "covariate_files": covariate_files,
                    "config": config,
                },
                checksums=digests,
                epochs_finished=len(trainer.history),
                best_epoch=best.epoch,
                **facts,
            )
            check_target(output, force=force)
            publish(folder, output)
            _clear_checkpoints(output)  # only now, so that a kill at any moment loses nothing
            reached = f"{split.trait.title} {facts[split.trait.validation_name]:.4f}"
            log.info("Wrote %s with epoch %d: validation %s.", output, best.epoch, reached)
    if len(trainer.history) < chosen.epochs:
        raise _diverged(output, len(trainer.history))
    return None


def _check_output(output: Path, *, resume: bool, force: bool) -> bool:
    """Stop if the training could lose anything. Returns whether `resume` finds it finished."""
    folder = unfinished(output)
    interrupted = _interrupted(folder)
    if resume and not interrupted and (output / MANIFEST).exists():
        return True
    check_target(output, force=force)
    if Path.cwd().is_relative_to(output.resolve()):
        raise UserError(f"{output} is or holds the current folder. Name a new folder to write.")
    if folder.exists() and not {file.name for file in folder.iterdir()} <= _OWN_FILES:
        raise UserError(
            f"Training works in {folder}, which holds other files. Move them, or choose another name."
        )
    if interrupted and not (resume or force):
        raise UserError(
            f"{folder} holds an unfinished training. Pass --resume to go on, or --force to start again."
        )
    return False


def _interrupted(folder: Path) -> bool:
    return (folder / CHECKPOINT).exists() or (folder / REGRESSION).exists()


def _clear_checkpoints(output: Path) -> None:
    for name in CHECKPOINT, REGRESSION:
        (output / name).unlink(missing_ok=True)


def _confirm_finished(output: Path, identity: dict[str, Any]) -> None:
    manifest = read_manifest(output, "run")
    check_identity(output, manifest.get("parameters", {}) | manifest.get("checksums", {}), identity)
    _clear_checkpoints(output)
    if manifest["epochs_finished"] < identity["epochs"]:
        raise _diverged(output, manifest["epochs_finished"])
    log.info("%s is already trained.", output)


def _diverged(output: Path, finished: int) -> UserError:
    kept = (
        f"{output} has the best weights of the epochs before" if finished else "there are no weights to keep"
    )
    return UserError(
        f"The loss stopped being finite in epoch {finished + 1}; {kept}. "
        "Train again with a lower --learning-rate."
    )


def _standardise(patch_set: PatchSet, split: Split) -> Standardisation:
    standardisation = Standardisation.fit(patch_set.dosages, split.train.rows)
    constant = int((standardisation.sd == 0).sum())
    if constant == len(standardisation.sd):
        raise InputError(
            patch_set.folder, "has no variant that varies in the training people. Choose other variants."
        )
    if constant:
        log.info(
            "%s variants are constant or absent in the training people, and are ignored.", f"{constant:,}"
        )
    return standardisation


def _run_epochs(trainer: Trainer, folder: Path, identity: dict[str, Any]) -> None:
    """Train to the last epoch or until the loss is not finite, with a checkpoint in `folder` after each."""
    leads, epochs, model = trainer.world.leads, trainer.settings.epochs, trainer.model
    log.info(
        f"The transformer has {sum(weight.numel() for weight in model.parameters()):,} parameters for "
        f"{len(model.patch):,} variants in {len(model.projection.bias):,} patches. Batches of "
        f"{trainer.batch_size:,} people, up to {trainer.micro_batch:,} at once, on "
        f"{trainer.world.size} × {trainer.world.device.type}."
    )
    for number in range(len(trainer.history) + 1, epochs + 1):
        try:
            with progress(f"Epoch {number}", total=len(trainer.train), unit="people", show=leads) as bar:
                epoch = trainer.run_epoch(bar.update)
        except NotFiniteError:
            if leads and not trainer.history:
                shutil.rmtree(folder)
            return
        if leads:
            save_checkpoint(folder / CHECKPOINT, trainer, identity)
            _write_history(trainer, folder)
        log.info(
            f"Epoch {number}/{epochs}: loss {epoch.train_loss:.4f}; "
            f"validation loss {epoch.validation_loss:.4f}, "
            f"{trainer.train.trait.title} {epoch.validation_measure:.4f}; "
            f"{epoch.people_per_second:,.1f} people/s"
        )


def _write_history(trainer: Trainer, folder: Path) -> None:
    names = {"validation_measure": trainer.train.trait.validation_name}
    write_tsv(pl.DataFrame(trainer.history).rename(names), folder / HISTORY)
