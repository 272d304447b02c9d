"""`vader-core baseline`."""

import json
import logging
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from ..baselines import LEARNED, METHODS, RESCALED, TRIALS
from ..baselines.learner import Learner, Task
from ..baselines.models import Linear, write_model
from ..baselines.score_settings import ScoreSettings
from ..baselines.scores import fit_score
from ..baselines.search import Trial, best_trial, check_installed, new_learner, refit_best, run_trials
from ..common.errors import InputError, UserError
from ..common.outputs import (
    MANIFEST,
    StrPath,
    check_target,
    read_manifest,
    scratch_folder,
    staged_file,
    staged_folder,
)
from ..common.progress import progress
from ..common.tables import write_tsv
from ..data import Standardisation
from ..patchset import open_patch_set
from ..run import WEIGHTS, describe_run, unfinished
from ..scoring import write_scoring
from ..split import read_split
from ..store import arrange, fit_standardisation, is_store, open_genotypes, weighted_sums
from ..training.checkpoint import check_identity
from .checksums import checksums

log = logging.getLogger(__name__)


def baseline(
    method: str,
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
    trials: int = TRIALS,
    l1_ratio: float | None = None,
    sumstats: StrPath | None = None,
    seed: int = 0,
    device: str = "auto",
    resume: bool = False,
    force: bool = False,
    **score_options: Any,
) -> None:
    """Fit one of `baselines.METHODS` and write the run `output`, which `predict` takes.

    Args:
        patches: A patch set; for `ct`, `ldpred2` and `pgs`, also a store.
        covariates: With `covariate_files` and `categorical`, as for `train`.
        trials: The length of a learned method's search for hyperparameters.
        l1_ratio: Holds the elastic net of `logistic` or `svm` at ridge (0), the lasso (1) or in between.
        sumstats: Harmonized effects for `ct`, `ldpred2` and `pgs`, in place of the patch set's own.
        resume: Go on from the last whole trial, and leave a finished run alone.
        score_options: Fields of `ScoreSettings`, such as `p`, the thresholds that `ct` chooses from.
    """
    output, sumstats = Path(output), Path(sumstats) if sumstats else None
    _check_options(method, trials, l1_ratio, sumstats)
    settings = ScoreSettings.of(method, score_options)
    saved_trials = unfinished(output)
    finished = resume and (output / MANIFEST).exists() and not saved_trials.exists()
    if not finished:
        _check_output(output, resume=resume, force=force)
    data = open_patch_set(patches) if method in LEARNED else open_genotypes(patches)
    labels: dict[str, Any] = {"trait": trait, "split_column": split_column, "coding": coding}
    labels |= {"id_column": id_column, "covariates": covariates, "categorical": categorical}
    split = read_split(pheno, data.ids, **labels, covariate_files=covariate_files, seed=seed)
    digests = checksums(data, split, sumstats)
    identity = {"method": method, "seed": seed, "l1_ratio": l1_ratio, **digests}
    options = {"trials": trials, "l1_ratio": l1_ratio} if method in LEARNED else settings.parameters(method)
    if finished:
        manifest = read_manifest(output, "run")
        saved = manifest | manifest.get("parameters", {}) | manifest.get("checksums", {})
        check_identity(output, saved, identity | options)
        log.info("%s is already fitted.", output)
        return

    tried: list[Trial] = []
    parts = split.train, split.validation
    if method in LEARNED:
        training = Standardisation.fit(data.dosages, split.train.rows)
        if not training.sd.any():
            raise InputError(data.folder, "has no variant that varies in the training people.")
        learner = new_learner(method, Task(data.dosages, split, training, device, l1_ratio))
        tried = _search(learner, trials, saved_trials, identity, resume=resume)
        model = refit_best(learner, tried, seed)
        facts = {"hyperparameters": tried[best_trial(tried)].choice}
        outputs = [learner.outputs(model, part) for part in parts]
        split = learner.split_for(model)
    else:
        with scratch_folder(output) as scratch:
            score = fit_score(
                method, data, split, sumstats=sumstats, seed=seed, settings=settings, scratch=scratch
            )
        weights, facts = score.weights, score.facts
        if is_store(data):  # new cohorts need only supply the variants that count
            data, weights = arrange(data, data.variants.filter(weights != 0)), weights[weights != 0]
        training = fit_standardisation(data, np.arange(len(weights)), split.train.rows)
        model = Linear(weights, np.array([score.offset]))
        outputs = [weighted_sums(data, weights, training.mean, part.rows) + score.offset for part in parts]
        split = split.beside(*outputs)

    with staged_folder(output, force=force or resume) as folder:
        write_model(folder / WEIGHTS, model)
        facts = facts | write_scoring(folder, split, *outputs, rescale=method in RESCALED)
        if tried:
            write_tsv(_trial_table(tried, split.trait.validation_name), folder / "trials.tsv")
        else:
            write_tsv(score.outcomes, folder / "outcomes.tsv")
        describe_run(
            folder,
            method=method,
            patch_set=data,
            split=split,
            standardisation=training,
            parameters={**labels, "seed": seed, **options},
            inputs={
                "patches": patches,
                "pheno": pheno,
                "covariate_files": covariate_files,
                "sumstats": sumstats,
            },
            checksums=digests,
            **facts,
        )
    saved_trials.unlink(missing_ok=True)
    log.info("Wrote %s: validation %s %.4f.", output, split.trait.title, facts[split.trait.validation_name])


def _check_options(method: str, trials: int, l1_ratio: float | None, sumstats: Path | None) -> None:
    if method not in METHODS:
        raise UserError(f"There is no method {method!r}. Choose from {', '.join(METHODS)}.")
    if trials < 1:
        raise UserError(f"--trials is {trials}, but must be at least 1.")
    if l1_ratio is not None and method not in ("logistic", "svm"):
        raise UserError(f"{method} has no elastic net. Leave out --l1-ratio.")
    if l1_ratio is not None and not 0 <= l1_ratio <= 1:
        raise UserError(f"--l1-ratio is {l1_ratio:g}, but must be from 0 (ridge) to 1 (lasso).")
    if sumstats and method in LEARNED:
        raise UserError(f"{method} learns from the training people alone. Leave out --sumstats.")
    check_installed(method)


def _check_output(output: Path, *, resume: bool, force: bool) -> None:
    saved_trials = unfinished(output)
    if saved_trials.is_dir():
        raise UserError(f"{saved_trials} holds an unfinished `vader-core train`. Choose another name.")
    check_target(output, force=force or (resume and saved_trials.exists()))
    if saved_trials.exists() and not (resume or force):
        raise UserError(
            f"{saved_trials} holds an unfinished search. Pass --resume to go on, or --force to start again."
        )


def _search(
    learner: Learner, total: int, path: Path, identity: dict[str, Any], *, resume: bool
) -> list[Trial]:
    """All `total` trials. The file at `path` holds those that are done."""
    trials = []
    if resume and path.exists():
        try:
            saved = json.loads(path.read_bytes())
            check_identity(path, saved["identity"], identity)
            trials = [Trial(**trial) for trial in saved["trials"]][:total]
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(path, "is damaged. Start again with --force in place of --resume.") from error
        log.info("Resuming after trial %d.", len(trials))
    with progress("Tuning", total=total - len(trials), unit="trials") as bar:
        for trial in run_trials(learner, trials, total, identity["seed"]):
            trials.append(trial)
            with staged_file(path, force=True) as built:
                built.write_text(json.dumps({"identity": identity, "trials": [asdict(t) for t in trials]}))
            bar.update()
    return trials


def _trial_table(trials: list[Trial], measure: str) -> pl.DataFrame:
    return pl.DataFrame(
        {"trial": number, measure: t.validation_measure, "seconds": round(t.seconds, 2), **t.choice}
        for number, t in enumerate(trials, 1)
    )
