"""The test people of a comparison, and each chosen run's predictions for them."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress
from pathlib import Path
from typing import cast

import numpy as np
import polars as pl
import torch

from ..common.columns import only, read_side_table
from ..common.errors import InputError, UserError, examples
from ..common.outputs import StrPath
from ..common.people import People, read_people
from ..covariates import Covariates
from ..patchset import PatchSet
from ..predictors import load_predictor, score_store
from ..run import Run
from ..scoring import read_scoring
from ..split import SPLIT, Split, read_parts
from ..store import StoredDosages, arrange, is_store
from .entries import Source

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Holdout:
    ids: list[str]  # the cohort that holds the test people
    chosen: np.ndarray  # whether each is one
    people: People  # their phenotypes, still text


def find_holdout(
    source: Source,
    split: Split,
    pheno: Path,
    columns: Sequence[str],
    *,
    split_column: str | None,
    id_column: str | None,
) -> Holdout:
    """The test people of the test cohort, or else of the training one. `columns` must be in `pheno`."""
    ids = source.test.ids
    if source.test is not source.data:
        people = read_people(pheno, ids, *columns, id_column=id_column)
        chosen = _marked_or_all(people, split_column)
        seen = {source.data.ids[row] for part in (split.train, split.validation) for row in part.rows}
        if shared := [name for name in compress(ids, chosen) if name in seen]:
            raise InputError(
                source.test.folder,
                f"has {len(shared):,} of the training and validation people ({examples(shared)}). Leave "
                "them out of one cohort or, if they are other people with the same IDs, rename them.",
            )
        return Holdout(ids, chosen, people)
    cure = "Mark some as test in the --split-column (`genoprep split` makes one), or pass --test."
    if not split_column:
        raise UserError(f"A comparison needs test people. {cure}")
    people = read_people(pheno, ids, *columns, split_column, id_column=id_column)
    chosen = read_parts(people, split_column) == "test"
    if not chosen.any():
        raise InputError(pheno, f"column {split_column!r} marks nobody with genotypes as test. {cure}")
    return Holdout(ids, chosen, people)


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


def read_covariates(
    holdout: Holdout, covariates: Covariates, files: Sequence[StrPath], id_column: str | None
) -> np.ndarray:
    """The test people's matrix, from `files` or else from their phenotypes."""
    tables = [*(read_side_table(Path(file), holdout.ids, id_column) for file in files), holdout.people]
    return covariates.read([only(table, holdout.chosen) for table in tables])


def predict_holdout(
    run: Run, source: Source, holdout: Holdout, covariates: np.ndarray | None, device: torch.device
) -> pl.DataFrame:
    """`IID`, and the scores and probabilities that `predict` gives."""
    test, rows = source.test, np.flatnonzero(holdout.chosen)
    if is_store(source.data):  # the run has only the variants with a weight
        test = arrange(_as_store(test), run.variants)
    run.check_fits(test)
    run.coverage(test)
    if is_store(test):
        scores = score_store(run, test)[rows]
    else:
        predictor = load_predictor(run, device)
        batches = np.array_split(rows, -(-len(rows) // predictor.batch_size))
        scores = np.concatenate([predictor.score(test.dosages[batch]) for batch in batches])
    ids = pl.Series("IID", holdout.ids).filter(holdout.chosen)
    return read_scoring(run).columns(scores, covariates).insert_column(0, ids)


def _as_store(data: PatchSet) -> PatchSet:
    """A patch set as a store, from which variants can be picked by name."""
    if is_store(data):
        return data
    dosages = StoredDosages(data.dosages.T, np.arange(len(data.variants)))
    return replace(data, manifest=data.manifest | {"format": "store"}, dosages=cast(np.ndarray, dosages))
