"""What `evaluate` is given: tables of predictions by name, and the people on whom they may be measured."""

import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from ..base.arguments import checked
from ..base.errors import InputError, UserError, examples
from ..base.people.columns import choose_covariates, only, read_side_tables
from ..base.people.joining import People, read_people
from ..base.people.quantities import with_missing
from ..base.people.tables import read_people_table
from ..base.people.traits import SPLIT, read_parts
from ..base.sources import Frame, TableLike, TableSource, as_source
from ..base.tables.text import Table
from ..data.checks import Check
from ..data.split import Phenotypes
from ..models.leakage.gwas import stop_at_overlap
from .leakage import check_people, read_marks, set_kin_apart
from .outcomes import Grouping, read_outcomes, with_covariates
from .predictions import by_model, choose_id_columns, is_of_onset, read_predictions, short_names

log = logging.getLogger(__name__)

NamedTables = TableLike | Sequence[TableLike] | Mapping[str, TableLike]
Splits = list[tuple[TableSource, pl.DataFrame]]  # `IID` and `split`, from each table that has them


def by_name(tables: NamedTables, noun: str) -> dict[str, TableSource]:
    """Unless a dict names them, a file goes by its name, and frames by `noun` and their place."""

    def named(table: TableLike, name: str) -> TableSource:
        return as_source(table.table if isinstance(table, Frame) else table, name)

    if isinstance(tables, Mapping):
        given, names = list(tables.values()), list(map(str, tables))
    else:
        given = checked(noun, Sequence[TableLike], tables)
        names = short_names([named(table, noun) for table in given])
    if len(set(names)) < len(names):
        raise UserError(f"Two tables have one name, among {examples(names, 10)}. Name each in a dict.")
    return {name: named(table, name) for name, table in zip(names, given, strict=True)}


class Inputs(NamedTuple):
    predictions: dict[str, pl.DataFrame]  # for each model, as from `read_predictions`
    outcomes: pl.DataFrame  # from `read_outcomes` and `with_covariates`
    quantitative: bool
    covariates: list[str]
    checks: dict[str, list[Check]]


def read_inputs(
    sources: Mapping[str, Table],
    given: Phenotypes,
    *,
    part: str | None,
    allow_training: bool,
    allow_gwas_overlap: bool,
    by: Grouping,
    score_columns: Sequence[str],
) -> Inputs:
    """The models in `sources`, and what they are to be measured against in the people of `part`."""
    pheno, part = as_source(given.pheno), part or ("test" if given.split_column else "all")
    columns = [given.trait, *filter(None, [given.split_column])]
    id_names = [given.id_column] if given.id_column else []
    cells = by_model(sources)
    if lacking := [name for name in score_columns if all(t.find(name) is None for t in cells.values())]:
        next(iter(cells.values())).require(lacking[0])
    everyone = read_people_table(pheno, *columns, *id_names)
    own, *theirs = choose_id_columns(everyone, list(cells.values()), given.id_column)
    tables, marks, models_in = {}, {}, Counter(table.path for table in cells.values())
    for (name, table), column in zip(cells.items(), theirs, strict=True):
        alone = models_in[table.path] == 1
        tables[name] = read_predictions(
            table, score_columns=score_columns, id_column=column, required=alone, risks=bool(given.ages)
        )
        marks[name] = read_marks(table, column)
        if not given.ages and is_of_onset(table):
            log.warning(
                "%s is from a run for age at onset. Without --age-column, cases and controls are compared "
                "however long they were followed.", name,
            )  # fmt: skip
    ids = sorted({person for table in marks.values() for person in table["IID"]})
    people, *others = with_missing(
        given.missing,
        read_people(pheno, ids, *columns, id_column=own),
        *read_side_tables(given.covariate_files, ids, given.id_column),
    )

    splits = [
        (t.path, tables[n].select("IID", "split")) for n, t in cells.items() if t.find(SPLIT) is not None
    ]
    # An unnamed column may not be the one that the models were trained by, so their own splits go first.
    marked = len(splits) == len(tables) and not given.split_column
    parts = None if marked and part != "test" else _parts_by_phenotypes(people, given.split_column, part)
    if parts is not None:
        splits.append((pheno, pl.DataFrame({"IID": ids, "split": parts})))
    chosen = np.full(len(ids), True)
    if part != "all":
        chosen = (_parts_by_predictions(ids, splits, part) if parts is None else parts) == part
    if not chosen.any():
        raise UserError(
            f"By column {given.split_column or SPLIT!r} of {'the predictions' if parts is None else pheno}, "
            f"nobody with a prediction is a {part} person. Check it, or --people."
        )
    groups = by.read(ids, given.id_column, people, *others)
    outcomes, quantitative = read_outcomes(
        people, ids, chosen, trait=given.trait, coding=given.coding, by=groups, ages=given.ages
    )
    evaluated = pl.Series(ids).is_in(outcomes["IID"].implode()).to_numpy()
    people, *others = (only(table, evaluated) for table in (people, *others))
    covariates = choose_covariates(people, others, given.covariates, given.categorical, given.trait)
    if given.ages:
        given.ages.check_covariates(covariates, outcomes["exit"].to_numpy())
    outcomes = with_covariates(outcomes, covariates)
    _check_unseen(splits, outcomes, held_out=part != "all", allow_training=allow_training)
    for name, scored in tables.items():
        _check_complete(name, cells[name].path, scored, outcomes)
    if not any(map(len, tables.values())):
        raise InputError(next(iter(sources.values())).path, "gives nobody a prediction.")
    checks, whom = {}, "evaluated" if part == "all" else part
    for name, scored in tables.items():
        marked_too = scored.join(marks[name], on="IID")
        checks[name] = check_people(marked_too, outcomes, quantitative=quantitative, people=whom)
        stop_at_overlap(checks[name], allow=allow_gwas_overlap, about=f"{name}: ")
    outcomes = set_kin_apart(marks.values(), outcomes)
    return Inputs(tables, outcomes, quantitative, [covariate.name for covariate in covariates], checks)


def _parts_by_phenotypes(people: People, split_column: str | None, wanted: str) -> np.ndarray | None:
    """Each person's part by `split_column` or else by a column `split`; None if neither can say."""
    if split_column:
        return read_parts(people, split_column)
    if people.table.find(SPLIT) is None:
        return None
    parts = read_parts(people, SPLIT, strict=False)
    # Where the table names no validation people, each model drew its own from the training people.
    return None if wanted == "validation" and wanted not in parts else parts


def _parts_by_predictions(ids: list[str], splits: Splits, wanted: str) -> np.ndarray:
    """Each person's closest part in any of the models."""
    if not splits:
        raise UserError(
            f"No column {SPLIT!r} of the phenotypes or the predictions says who the {wanted} people are. "
            "Name one with --split-column or, if no model has seen any of these people, leave out --people."
        )
    everything = pl.concat(split for _, split in splits)
    parts = np.full(len(ids), "test", object)
    for part in "validation", "train":
        parts[pl.Series(ids).is_in(everything.filter(split=part)["IID"].implode()).to_numpy()] = part
    return parts


def _check_unseen(splits: Splits, outcomes: pl.DataFrame, *, held_out: bool, allow_training: bool) -> None:
    cure = (
        "The model was trained on another split: train it again with --split-column, or pass"
        if held_out
        else "Pass --split-column COLUMN or --people test for the test people, --people validation if there "
        "are none, or"
    )
    for source, split in splits:
        split = split.join(outcomes, on="IID", how="semi", maintain_order="left")
        trained, tuned = (split.filter(split=part)["IID"] for part in ("train", "validation"))
        if len(trained) and not allow_training:
            raise InputError(
                source,
                f"marks {len(trained):,} of the people to evaluate as training people ({examples(trained)}), "
                f"on whom a model looks better than it is. {cure} --allow-training to go on.",
            )
        if len(trained) or len(tuned):
            counts = f"{len(trained):,} training and {len(tuned):,} validation people"
            log.warning("%s: %s are evaluated, so the measures are too high.", source, counts)


def _check_complete(name: str, source: TableSource, table: pl.DataFrame, outcomes: pl.DataFrame) -> None:
    lacking = outcomes.join(table, on="IID", how="anti", maintain_order="left")["IID"]
    if len(table) and len(lacking) == len(outcomes):
        problem = f"has none of the people to evaluate ({examples(lacking)})."
        raise InputError(source, f"{problem} It has {examples(table['IID'])}.")
    if len(lacking):
        problem = f"{name} lacks {len(lacking):,} of the {len(outcomes):,} people ({examples(lacking)})."
        log.warning(
            "%s Its row covers the others, and its paired tests those whom both models have.", problem
        )
