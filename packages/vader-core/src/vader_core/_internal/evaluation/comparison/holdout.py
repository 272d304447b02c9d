"""The test people of a comparison, and each chosen run's predictions for them."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np
import polars as pl

from ...base.errors import InputError, UserError, examples
from ...base.people.columns import only, read_side_tables
from ...base.people.joining import People, read_people
from ...base.people.missing import MissingCodes
from ...base.people.quantities import UnnamedCodesError
from ...base.people.traits import SPLIT, read_parts
from ...base.sources import TableLike
from ...data.alignment import LOW_COVERAGE
from ...data.dataset import DatasetLike, select_variants
from ...data.split import Phenotypes, Split
from ...models.model import Model, align
from ...models.prediction.coverage import measure_coverage, shares_of
from ...network.world import World
from ..outcomes import Grouping, read_outcomes
from .plan import Source

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class SeparateCohort:
    """What the `--test-…` options say. Without `patches`, the test people are in the training cohort."""

    patches: Sequence[DatasetLike]
    pheno: TableLike | None
    coding: str | None
    covariate_files: Sequence[TableLike]

    def check(self, training: Phenotypes) -> None:
        if self.pheno and not self.patches:
            raise UserError("--test-pheno describes a separate test cohort. Name it with --test-patches.")
        if self.coding and not self.pheno:
            raise UserError("--test-coding describes --test-pheno. For --pheno, pass --coding.")
        adjusted = training.covariates or training.covariate_files or training.categorical
        if self.covariate_files and not (self.patches and adjusted):
            raise UserError("--test-covariate-file needs --test-patches, and --covariates to read.")


@dataclass(frozen=True)
class Holdout:
    ids: list[str]  # the cohort that holds the test people
    chosen: np.ndarray  # whether each is one
    outcomes: pl.DataFrame  # from `read_outcomes`
    quantitative: bool
    covariates: np.ndarray | None  # the test people's matrix, if the models have covariates


def read_holdout(
    source: Source, split: Split, training: Phenotypes, separate: SeparateCohort, by: Grouping
) -> Holdout:
    """The test people of the separate cohort, or else of the training one."""
    ids, trait = source.test.ids, training.trait
    people = read_people(separate.pheno or training.pheno, ids, trait, id_column=training.id_column)
    people = replace(people, missing=MissingCodes.parse(training.missing))
    if separate.patches:
        chosen = _marked_or_all(people, training.split_column)
        _check_unseen(source, split, chosen)
    else:
        chosen = _marked(people, training.split_column)
    groups = by.read(ids, training.id_column, people)
    try:
        coding = separate.coding if separate.pheno else training.coding
        outcomes, quantitative = read_outcomes(people, ids, chosen, trait=trait, coding=coding, by=groups)
    except InputError as error:
        if not separate.pheno:
            raise
        raise UserError(str(error).replace("--coding", "--test-coding")) from error
    if quantitative != split.trait.quantitative:
        kinds = ["cases and controls", "quantities"]
        raise InputError(
            people.table.path,
            f"column {trait!r} holds {kinds[quantitative]} for the test people, but the training people have "
            f"{kinds[not quantitative]}. Give both the same trait.",
        )
    if not split.covariates.terms:
        return Holdout(ids, chosen, outcomes, quantitative, None)
    files = separate.covariate_files or (() if separate.pheno else training.covariate_files)
    tables = [*read_side_tables(files, ids, training.id_column), people]
    try:
        matrix = split.covariates.read([only(table, chosen) for table in tables], training.missing).matrix
    except UserError as error:
        if files or not separate.patches or isinstance(error, UnnamedCodesError):
            raise
        raise UserError(f"{error} --test-covariate-file names a table of their covariates.") from error
    return Holdout(ids, chosen, outcomes, quantitative, matrix)


def _check_unseen(source: Source, split: Split, chosen: np.ndarray) -> None:
    seen = {source.data.ids[row] for part in (split.train, split.validation) for row in part.rows}
    if shared := [name for name in compress(source.test.ids, chosen) if name in seen]:
        raise InputError(
            source.test.name,
            f"has {len(shared):,} of the training and validation people ({examples(shared)}). Leave "
            "them out of one cohort or, if they are other people with the same IDs, rename them.",
        )


def _marked(people: People, split_column: str | None) -> np.ndarray:
    """Those of the training cohort whom its table marks as test."""
    cure = "Mark some as test in the --split-column (`genoprep split` makes one), or pass --test-patches."
    if not split_column:
        raise UserError(f"A comparison needs test people. {cure}")
    chosen = read_parts(people, split_column) == "test"
    if not chosen.any():
        problem = f"column {split_column!r} marks nobody with genotypes as test."
        raise InputError(people.table.path, f"{problem} {cure}")
    return chosen


def _marked_or_all(people: People, split_column: str | None) -> np.ndarray:
    """Those of a test cohort whom its table marks as test or, if it splits nobody, all whom it lists."""
    column = split_column if split_column and people.table.find(split_column) is not None else SPLIT
    if people.table.find(column) is None or not any(people.text(column)):
        return people.listed
    chosen = read_parts(people, column) == "test"
    if not chosen.any():
        raise InputError(
            people.table.path,
            f"column {column!r} marks nobody of the test cohort as test. Mark some, or remove the column "
            "to test everyone.",
        )
    log.info("Column %r of %s marks %s people as test.", column, people.table.path, f"{chosen.sum():,}")
    return chosen


def predict_holdout(model: Model, source: Source, holdout: Holdout, world: World) -> pl.DataFrame:
    """`IID`, and the scores and probabilities that `predict` gives."""
    # A model of a store has only the variants with a weight.
    test = select_variants(source.test, model.variants) if source.data.is_store else source.test
    test = align(model, test, stores=True)
    floor = LOW_COVERAGE * model.calibration.score_coverage  # a published score is judged by what is here
    coverage = measure_coverage(test, shares_of(model.variants), floor, allow_absent_chromosomes=False)
    predictor, rows = model.predictor(world.device), np.flatnonzero(holdout.chosen)
    scores, moderation = predictor.score_with(holdout.covariates, test, world, rows=rows)
    scores = np.where(coverage.enough[rows], scores, np.nan)
    ids = pl.Series("IID", holdout.ids).filter(holdout.chosen)
    return model.calibration.columns(scores, holdout.covariates, moderation=moderation).insert_column(0, ids)
