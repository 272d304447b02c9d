"""A genome-wide association study: who is tested, with which covariates, and the table of results."""

import logging
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from ..base.errors import InputError, UserError
from ..base.people.columns import MOST_CATEGORIES, Covariate, categories, choose_covariates, only
from ..base.people.gwas_people import deal
from ..base.people.hashes import hash_people
from ..base.people.joining import People
from ..base.people.traits import SPLIT, read_parts, read_trait
from ..compute.threads import ordered_map
from ..effects import to_ssf
from ..genome.outcomes import KEPT, count_outcomes, report
from ..genotypes.cohort import Cohort
from ..genotypes.readers.base import Block, in_chunks
from .regression import Design, LinearModel, LogisticModel, associate

log = logging.getLogger(__name__)

_DIGITS = 6

Write = Callable[[pl.DataFrame], None]


@dataclass(frozen=True)
class NullModel:
    """The regression of a trait on its covariates, and the people of the cohort who have them all."""

    regression: LinearModel | LogisticModel
    people: np.ndarray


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
    with threadpool_limits(1), np.errstate(all="ignore"):
        regression = _fit(
            people.table.path, trait, values[complete], matrix[complete], binary=not quantitative
        )
    return NullModel(regression, np.flatnonzero(chosen)[complete])


def scan_genome(cohort: Cohort, null: NullModel, write: Write, write_outcomes: Write, *, maf: float) -> None:
    """Test each variant. The summary statistics and every variant's outcome are handed over in parts."""
    everyone = len(null.people) == len(cohort.samples)

    def test(block: Block) -> pl.DataFrame:
        dosages = block.dosages if everyone else block.dosages.take(null.people, 1)
        return block.variants.drop("af").hstack(associate(null.regression, dosages, maf=maf))

    counts: Counter[str] = Counter()

    def results() -> Iterator[pl.DataFrame]:
        for table in in_chunks(ordered_map(test, cohort.blocks(), cohort.threads)):
            table = table.with_columns(status=pl.coalesce("problem", "status", pl.lit(KEPT)))
            counts.update(count_outcomes(table["status"]))
            write_outcomes(table.select("variant", "status"))
            tested = table.filter(status=KEPT).with_columns(
                pl.col("beta", "standard_error", "af").round_sig_figs(_DIGITS),
                pl.col("neg_log_10_p_value").abs().round(_DIGITS),
                pl.col("n").round(1),
                pl.col("info").fill_nan(None),
            )
            yield to_ssf(tested, lambda: cohort.human).with_columns(tested["model"])

    with threadpool_limits(1), np.errstate(all="ignore"):
        for part in deal(results(), hash_people(cohort.samples.select("IID")[null.people])):
            write(part)
    report(counts, "Variants")
    if not counts[KEPT]:
        raise UserError(f"No variant of {cohort.name} could be tested. The reasons are counted above.")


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
    log.info("%s regression on %s people.", "Logistic" if binary else "Linear", f"{design.n_people:,}")
    if not binary:
        return model
    logistic = LogisticModel(design, values)
    if logistic.covariates_separate:
        log.warning("A covariate separates cases from controls, so every variant gets Firth's regression.")
    return logistic
