"""Who is tested in a GWAS, and the regression of their trait on the covariates."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..base.errors import InputError
from ..base.people.columns import MOST_CATEGORIES, Covariate, categories, choose_covariates, only
from ..base.people.joining import People
from ..base.people.traits import SPLIT, read_parts, read_trait
from .regression import Design, LinearModel, LogisticModel

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class NullModel:
    """The regression of a trait on its covariates, and the people of the cohort who have them all."""

    trait: str
    regression: LinearModel | LogisticModel
    people: np.ndarray
    values: np.ndarray

    @property
    def is_binary(self) -> bool:
        return isinstance(self.regression, LogisticModel)

    def with_covariates(self, columns: np.ndarray) -> LinearModel | LogisticModel:
        if not columns.size:
            return self.regression
        design = Design(np.hstack([self.regression.design.exact.T, columns]))
        return type(self.regression)(design, self.values)


def fit_null_model(
    tables: Sequence[People],
    trait: str,
    covariates: Sequence[str],
    categorical: Sequence[str],
    *,
    split_column: str | None,
    coding: str | None,
) -> NullModel:
    """The first of `tables` has the trait and the split."""
    chosen = tables[0].listed & _in_training(tables[0], split_column)
    people, *others = (only(table, chosen) for table in tables)
    values, quantitative = read_trait(people, people.listed, trait, coding)
    matrix = _covariate_matrix(choose_covariates(people, others, covariates, categorical, trait), len(values))
    complete = ~np.isnan(values) & ~np.isnan(matrix).any(axis=1)
    if lost := int((~np.isnan(values) & ~complete).sum()):
        log.warning("%s people with a value of %s are left out for a missing covariate.", f"{lost:,}", trait)
    regression = _fit(people.table.path, trait, values[complete], matrix[complete], binary=not quantitative)
    return NullModel(trait, regression, np.flatnonzero(chosen)[complete], values[complete])


def _in_training(people: People, column: str | None) -> np.ndarray:
    path = people.table.path
    if column is None:
        if people.table.find(SPLIT) is not None:
            log.warning("%s has a column 'split', but everyone is tested. See --split-column.", path)
        return people.listed
    parts = read_parts(people, column)
    training = parts == "train"
    if not training.any():
        raise InputError(path, f"column {column!r} marks nobody with genotypes as train.")
    if "validation" not in parts:
        log.warning(
            "%s: column %r names no validation people. Any drawn later from train were tested here, which "
            "inflates their results. Set them aside first, with `genoprep split`.", path, column,
        )  # fmt: skip
    return training


def _covariate_matrix(covariates: Sequence[Covariate], n_people: int) -> np.ndarray:
    """People × columns, NaN where missing. A categorical covariate has a column for each value."""
    blocks, described = [np.empty((n_people, 0))], []
    for covariate in covariates:
        table, name = covariate.people, covariate.name
        if not covariate.categorical:
            blocks.append(covariate.numbers()[:, None])
            described.append(name)
            continue
        codes = categories(table, name)
        if not 0 <= codes.max() < MOST_CATEGORIES:
            problem = (
                f"covariate {name!r} has {codes.max() + 1:,} categories; 1 to {MOST_CATEGORIES:,} can be"
            )
            raise InputError(table.table.path, f"{problem} used. Name other columns with --covariates.")
        blocks.append(np.where(codes[:, None] < 0, np.nan, codes[:, None] == np.arange(codes.max() + 1)))
        described.append(f"{name} ({codes.max() + 1} categories)")
    log.info("Covariates: %s.", ", ".join(described) or "none")
    return np.hstack(blocks)


def _fit(
    path: object, trait: str, values: np.ndarray, covariates: np.ndarray, *, binary: bool
) -> LinearModel | LogisticModel:
    if len(np.unique(values)) < 2:
        raise InputError(path, f"{trait!r} does not vary among the {len(values):,} people who can be tested.")
    design = Design(covariates)
    if design.n_people <= design.width + 1:
        raise InputError(
            path, f"{design.n_people} people are too few for {design.width - 1} covariate columns."
        )
    model = LinearModel(design, values)
    if model.scale < 1e-6 * values.std():
        raise InputError(path, f"the covariates determine {trait!r}. Leave out the one that repeats it.")
    if not binary:
        return model
    logistic = LogisticModel(design, values)
    if logistic.covariates_separate:
        log.warning("%s: a covariate separates cases from controls, so Firth's regression is used.", trait)
    return logistic
