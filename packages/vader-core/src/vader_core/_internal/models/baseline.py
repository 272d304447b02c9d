"""Fitting a baseline: a search among a learner's hyperparameters, or a score from published effects."""

import logging
from dataclasses import asdict
from typing import Any

import numpy as np
import polars as pl

from ..base.arguments import Count, Seed, Share, checks_arguments
from ..base.errors import UserError
from ..base.progress import progress
from ..base.sources import TableLike, as_source
from ..data.columns import fit_standardisation, weighted_sums
from ..data.dataset import select_variants
from ..data.dosages import Standardisation
from .baselines import LEARNED, METHODS, TRIALS
from .baselines.learner import Task
from .baselines.score_settings import ScoreSettings
from .baselines.scores import fit_score
from .baselines.search import Trial, best_trial, check_installed, new_learner, refit_best, run_trials
from .baselines.weights import Linear
from .checkpoints import SEARCH
from .method import Fitted, Job, Method
from .percentiles import LEAST_PEOPLE

log = logging.getLogger(__name__)


class Baseline(Method):
    @checks_arguments
    def __init__(
        self,
        name: str,
        *,
        trials: Count = TRIALS,
        l1_ratio: Share | None = None,
        sumstats: TableLike | None = None,
        seed: Seed = 0,
        **settings: Any,
    ) -> None:
        if name not in METHODS:
            raise UserError(f"There is no method {name!r}. Choose from {', '.join(METHODS)}.")
        if l1_ratio is not None and name not in ("logistic", "svm"):
            raise UserError(f"{name} has no elastic net. Leave out --l1-ratio.")
        if sumstats is not None and name in LEARNED:
            raise UserError(f"{name} learns from the training people alone. Leave out --sumstats.")
        self.name, self.seed, self.trials, self.l1_ratio = name, seed, trials, l1_ratio
        self.sumstats = None if sumstats is None else as_source(sumstats, "sumstats")
        self.settings = ScoreSettings.of(name, settings)
        search = {"trials": self.trials, "l1_ratio": self.l1_ratio}
        self.identity = {"seed": self.seed, **(search if name in LEARNED else self.settings.parameters(name))}
        self.parameters, self.inputs = self.identity, {"sumstats": self.sumstats}

    def fit(self, job: Job) -> Fitted:
        return self._search(job) if self.name in LEARNED else self._weigh(job)

    def _search(self, job: Job) -> Fitted:
        check_installed(self.name)
        task = Task(job.data.dosages, job.split, job.standardise(), job.world.device.type, self.l1_ratio)
        learner, trials = new_learner(self.name, task), []
        if saved := job.checkpoints.load(SEARCH):
            trials = [Trial(**trial) for trial in saved[1]][: self.trials]
            log.info("Resuming after trial %d.", len(trials))
        with progress("Tuning", total=self.trials - len(trials), unit="trials") as bar:
            for trial in run_trials(learner, trials, self.trials, self.seed):
                trials.append(trial)
                job.checkpoints.save(SEARCH, {}, list(map(asdict, trials)), whatever=["trials"])
                bar.update()
        weights = refit_best(learner, trials, self.seed)
        split = learner.split_for(weights)
        outputs = [learner.outputs(weights, part) for part in (split.train, split.validation)]
        measure = split.trait.validation_name
        table = pl.DataFrame(
            {"trial": number, measure: t.validation_measure, "seconds": round(t.seconds, 2), **t.choice}
            for number, t in enumerate(trials, 1)
        )
        facts = {"hyperparameters": trials[best_trial(trials)].choice}
        return Fitted(
            weights, job.data.variants, task.standardisation, split, outputs, facts, {"trials": table}
        )

    def _weigh(self, job: Job) -> Fitted:
        data, split, scratch = job.data, job.split, job.checkpoints.folder
        score = fit_score(
            self.name,
            data,
            split,
            sumstats=self.sumstats,
            seed=self.seed,
            settings=self.settings,
            scratch=scratch,
        )
        weights = score.weights
        if data.is_store:  # new cohorts need only supply the variants that count
            data, weights = select_variants(data, data.variants.filter(weights != 0)), weights[weights != 0]
        training = fit_standardisation(data, np.arange(len(weights)), split.train.rows)
        if not len(split.validation) and len(split.train) < LEAST_PEOPLE:  # their means are their genotypes
            training = Standardisation(np.ones(len(weights)), np.full(len(weights), 0.5**0.5))
        parts = split.train, split.validation
        outputs = [weighted_sums(data, weights, training.mean, part.rows) + score.offset for part in parts]
        linear, tables = Linear(weights, np.array([score.offset])), {"outcomes": score.outcomes}
        split = split.beside(*outputs)
        return Fitted(
            linear, data.variants, training, split, outputs, score.facts, tables, self.name == "pgs"
        )
