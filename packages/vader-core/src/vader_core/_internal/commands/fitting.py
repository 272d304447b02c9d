"""`train` and `baseline`, and `fit`, which does either in memory."""

from collections.abc import Mapping, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np

from ..base.arguments import Coding, Count, Seed, Share, checks_arguments, flag
from ..base.errors import UserError
from ..base.outputs import kinds, returns_tables
from ..base.outputs.step import step
from ..base.sources import StrPath, TableLike
from ..data.dataset import Dataset, DatasetLike, as_dataset
from ..data.dosages import Labelled
from ..data.split import Phenotypes, Split, read_splits
from ..models.baseline import Baseline
from ..models.baselines import FROM_EFFECTS, TRIALS, WITHOUT_TRAIT
from ..models.checkpoints import checksums
from ..models.destination import Destination
from ..models.fitting import choose_method, fit_run, fit_traits
from ..models.leakage.gwas import screen_gwas
from ..models.method import Job, Method
from ..models.model import Model, ModelLike, load, open_run
from ..models.vader import VaderMethod
from ..network.world import World, joined
from .workers import launch


@checks_arguments
def fit(
    data: DatasetLike,
    *,
    pheno: TableLike | None = None,
    trait: Sequence[str] = (),
    age_column: Sequence[str] = (),
    entry_column: Sequence[str] = (),
    method: str = "vader",
    split_column: str | None = None,
    coding: Coding | None = None,
    missing: Sequence[float | str] = (),
    id_column: str | None = None,
    covariates: Sequence[str] = (),
    covariate_files: Sequence[TableLike] = (),
    categorical: Sequence[str] = (),
    allow_gwas_overlap: bool = False,
    device: str = "auto",
    **settings: Any,
) -> Model:
    """Fit VADEr or a baseline in memory. It gives the model of `train` or `baseline`, and writes nothing.

    Args:
        pheno: A table with a row per person, joined to `data` by ID. `pgs` and `ldpred2` need none.
        trait: Its column of cases and controls, or of quantities. The default model takes several, which then
            share what they have in common.
        age_column: Its column of ages at onset for cases, and at the last follow-up for controls. The score
            is then a log hazard ratio. Only VADEr takes it.
        entry_column: Its column of ages at which follow-up began. By default it runs from birth.
        method: `vader`, or a method of `baseline`.
        split_column: Its column of train, validation and test. Without one, a random fifth validate.
        coding: `0/1`, `1/2` or `quantitative`, if the values leave doubt.
        missing: Codes for a missing value, such as `[777, 999]`, or `"age=-1,-3"` for one column.
        covariates: Columns of `covariate_files` or of `pheno`. By default every column of `covariate_files`.
        categorical: Further such columns, whose numbers stand for categories.
        allow_gwas_overlap: Go on although validation or test people were in the GWAS, by its record of their
            IDs or by their agreement with it. That inflates their results.
        settings: `seed`, and the method's own: `preset`, `config`, `epochs` and the others of `train`, or
            `trials`, `sumstats` and the others of `baseline`.
    """
    chosen = choose_method(method, **settings)
    phenotypes = _phenotypes(method, locals())
    with joined(device) as world:
        data = as_dataset(data, stores=method in FROM_EFFECTS)
        jobs = _jobs(data, phenotypes, chosen, world, allow_gwas_overlap)
        return fit_traits(
            chosen, jobs, phenotypes, checksums(data, [job.split for job in jobs], chosen.sumstats)
        )


@step(writes=kinds.RUN)
def train(
    patches: DatasetLike,
    *,
    pheno: TableLike,
    trait: Sequence[str],
    output: StrPath,
    age_column: Sequence[str] = (),
    entry_column: Sequence[str] = (),
    split_column: str | None = None,
    coding: Coding | None = None,
    missing: Sequence[float | str] = (),
    id_column: str | None = None,
    covariates: Sequence[str] = (),
    covariate_files: Sequence[TableLike] = (),
    categorical: Sequence[str] = (),
    allow_gwas_overlap: bool = False,
    preset: str = "auto",
    config: StrPath | None = None,
    device: str = "auto",
    nproc: Count = 1,
    resume: bool = False,
    force: bool = False,
    **settings: Any,
) -> Model:
    """`fit` VADEr with a checkpoint after each epoch, write the run `output`, and return its model.

    Args:
        resume: Go on from the last whole epoch, start if there is none, and leave a finished run alone.
        settings: Such as `epochs` and `seed`, as the command's flags. They override the TOML file `config`,
            which overrides `preset`.
    """
    if nproc > 1:
        launch(nproc, "vader_core:train", locals())
        return _whole(output)
    destination, method = Destination(Path(output), resume, force), VaderMethod(preset, config, **settings)
    return _fit_into(
        destination, method, patches, Phenotypes.of_each_trait(locals()), device, allow_gwas_overlap
    )


@step(writes=kinds.RUN)
def baseline(
    method: str,
    patches: DatasetLike,
    *,
    output: StrPath,
    pheno: TableLike | None = None,
    trait: str | None = None,
    split_column: str | None = None,
    coding: Coding | None = None,
    missing: Sequence[float | str] = (),
    id_column: str | None = None,
    covariates: Sequence[str] = (),
    covariate_files: Sequence[TableLike] = (),
    categorical: Sequence[str] = (),
    allow_gwas_overlap: bool = False,
    trials: Count = TRIALS,
    l1_ratio: Share | None = None,
    sumstats: TableLike | None = None,
    seed: Seed = 0,
    device: str = "auto",
    resume: bool = False,
    force: bool = False,
    **settings: Any,
) -> Model:
    """`fit` a method to compare VADEr with, write the run `output`, and return its model.

    Args:
        method: `logistic`, `svm`, `forest`, `xgboost`, `ffn`, `ct`, `ldpred2` or `pgs`.
        patches: A patch set; for `ct`, `ldpred2` and `pgs`, also a store.
        trials: The length of a learned method's search for hyperparameters.
        l1_ratio: Holds the elastic net of `logistic` or `svm` at ridge (0), the lasso (1) or in between.
        sumstats: Harmonized effects for `ct`, `ldpred2` and `pgs`, in place of the patch set's own.
        resume: Go on from the last whole trial, and leave a finished run alone.
        settings: Those of `ct` and `ldpred2`, such as `p`, as the command's flags.
    """
    chosen = Baseline(method, trials=trials, l1_ratio=l1_ratio, sumstats=sumstats, seed=seed, **settings)
    destination, phenotypes = Destination(Path(output), resume, force), _phenotypes(method, locals())
    return _fit_into(destination, chosen, patches, phenotypes, device, allow_gwas_overlap)


def _fit_into(
    destination: Destination,
    method: Method,
    patches: DatasetLike,
    phenotypes: Sequence[Phenotypes | None],
    device: str,
    allow_gwas_overlap: bool,
) -> Model:
    with joined(device) as world:
        destination.check(method.name)
        data = as_dataset(patches, stores=method.name in FROM_EFFECTS)
        jobs = _jobs(data, phenotypes, method, world, allow_gwas_overlap)
        return _whole(fit_run(method, jobs, phenotypes, destination))


def _phenotypes(method: str, arguments: Mapping[str, Any]) -> Sequence[Phenotypes | None]:
    if method != "vader" and arguments.get("age_column"):
        raise UserError(f"{method} cannot fit an age at onset. Use vader, or leave out --age-column.")
    trait = arguments["trait"]
    if arguments["pheno"] is not None and trait:
        lists = {"age_column": (), "entry_column": (), **arguments}
        return Phenotypes.of_each_trait(lists | {"trait": [trait] if isinstance(trait, str) else trait})
    if method not in WITHOUT_TRAIT:
        raise UserError(f"{method} needs --pheno and --trait. Only {' and '.join(WITHOUT_TRAIT)} do without.")
    if given := [field.name for field in fields(Phenotypes) if arguments.get(field.name) not in (None, [])]:
        raise UserError(
            f"{flag(given[0])} is of use only with both --pheno and --trait. Give those, or none."
        )
    return [None]


def _jobs(
    data: Dataset,
    phenotypes: Sequence[Phenotypes | None],
    method: Method,
    world: World,
    allow_gwas_overlap: bool,
) -> list[Job]:
    """One for each trait. Without any, everyone serves for frequencies and LD, and nobody validates."""
    if len(phenotypes) > 1 and not (isinstance(method, VaderMethod) and method.settings.regression):
        raise UserError("Only the default model takes several traits. Fit this one to each trait in turn.")
    if traits := [each for each in phenotypes if each]:
        splits = read_splits(traits, data.ids, seed=method.seed, data=data)
    else:
        everyone, nobody = (Labelled(np.arange(n), np.zeros(n, np.float32)) for n in (len(data.ids), 0))
        splits = [Split(everyone, nobody)]
    return [
        Job(data, split, world, gwas=screen_gwas(data, split, method.sumstats, allow=allow_gwas_overlap))
        for split in splits
    ]


def _whole(run: ModelLike) -> Model:
    """For a caller who keeps it, with no part left to read from a folder that may be replaced."""
    return load(run) if returns_tables.get() else open_run(run)
