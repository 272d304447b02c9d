"""Covariates such as age, sex and components: their columns, and what they alone say about the trait."""

import logging
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from ..base.errors import InputError, UserError, examples
from ..base.people.columns import MOST_CATEGORIES, Covariate, find_columns, read_side_tables
from ..base.people.joining import People
from ..base.people.missing import MOST_CODES, PLINK_MISSING, MissingCodes, looks_like_code
from ..base.people.quantities import UnnamedCodesError, unnamed_codes, with_missing
from ..base.sources import TableLike
from ..base.tables.spelling import spelling
from .dosages import Labelled
from .regression import PRIOR_SD, regress

log = logging.getLogger(__name__)

Values = Mapping[str, np.ndarray]  # for each covariate, numbers with NaN or categories with "" for missing

_DECIMAL = re.compile(r"-?\d{1,15}([.,]\d*)?")  # as a category, 1.0 is 1
_COLLINEAR = 1e-7  # the share of a column's variance that the columns before it must leave
_DETERMINED = 1 - 1e-4
_SHIFTED = 0.75  # training SDs, of a cohort's mean
_RECODED = 0.1  # of people: fewer with a new code may be of unknown sex
_BEYOND, _FAR = 0.5, 6.0  # how far a value may lie: in widths beyond the training range, or else in SDs


@dataclass(frozen=True)
class Term:
    """A number, or whether a person is in one category. With `sd` 0 it has no column in the matrix."""

    name: str
    category: str | None
    mean: float
    sd: float
    alone: float = 0.0  # its coefficient in the regression on covariates alone
    coefficient: float = 0.0  # and in the score
    lowest: float | None = None  # of a number in the training and validation people; early runs lack both
    highest: float | None = None

    def is_far(self, values: np.ndarray) -> np.ndarray:
        """Whether a line fitted on the training people says nothing of these numbers."""
        if self.lowest is None or self.highest is None:
            return abs(values - self.mean) > _FAR * self.sd
        margin = _BEYOND * (self.highest - self.lowest)
        return (values < self.lowest - margin) | (values > self.highest + margin)


@dataclass(frozen=True)
class Given:
    """The covariates of people to score."""

    matrix: np.ndarray  # NaN for what is missing or unlike anything in training
    problems: list[pl.Series]  # for each covariate, what is wrong with each person's, or null


@dataclass(frozen=True)
class Covariates:
    """Coefficients are per training SD of a term, in log odds or in training SDs of the trait."""

    terms: Sequence[Term] = ()
    intercept: float = 0.0  # of the regression on covariates alone

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(term.name for term in self.terms))

    @property
    def coefficients(self) -> np.ndarray:
        return np.array([term.coefficient for term in self.terms if term.sd])

    @property
    def ridge(self) -> np.ndarray:
        """Each column's penalty. The prior is on a category's whole effect, so a rare one cannot run away."""
        return np.array([(PRIOR_SD * (1 if t.category is None else t.sd)) ** -2 for t in self.terms if t.sd])

    def alone(self, matrix: np.ndarray) -> np.ndarray:
        """The prediction of the regression on covariates alone."""
        return self.intercept + matrix @ np.array([term.alone for term in self.terms if term.sd])

    def with_coefficients(self, coefficients: np.ndarray) -> "Covariates":
        """With another coefficient in the score for each column of the matrix."""
        given = dict(zip((term for term in self.terms if term.sd), coefficients.tolist(), strict=True))
        return replace(self, terms=[replace(term, coefficient=given.get(term, 0.0)) for term in self.terms])

    def matrix(self, values: Values, people: int) -> np.ndarray:
        """People × columns, centred and scaled. What is missing or unknown is NaN."""
        columns = [np.empty((people, 0))]
        for term in (term for term in self.terms if term.sd):
            own = values[term.name]
            unknown = np.isnan(own) if term.category is None else ~np.isin(own, self._categories(term.name))
            columns.append(np.where(unknown, np.nan, (_column(own, term.category) - term.mean) / term.sd))
        return np.column_stack(columns).astype(np.float32)

    def read(self, tables: Sequence[People], missing: Sequence[float | str] = ()) -> Given:
        """Those of a cohort to score, from tables that have the training's columns."""
        tables = [replace(people, missing=MissingCodes.parse(missing)) for people in tables]
        terms = {term.name: term for term in self.terms}
        values, problems = {}, []
        for term, (people, name) in zip(terms.values(), find_columns(tables, self.names), strict=True):
            if term.category is None:
                own = _new_numbers(people, term)
                absent, odd = np.isnan(own), _check_units(people, term, own)
                values[term.name], why = np.where(odd, np.nan, own), "is far from the training people's"
            else:
                values[term.name], known = (own := _categories(people, name)), self._categories(term.name)
                absent, odd = own == "", ~np.isin(own, ["", *known])
                _check_codes(people, name, own, known)
                why = f"is none of the training people's ({examples(known)})"
            problem = np.select([absent, odd], [f"{term.name} is missing", f"{term.name} {why}"], "")
            problems.append(pl.Series(f"of {term.name}", problem).replace("", None))
            for text, count in problems[-1].drop_nulls().value_counts(sort=True).iter_rows():
                log.warning("For %s people %s, so what depends on it is NA.", f"{count:,}", text)
        return Given(self.matrix(values, len(tables[0].listed)), problems)

    def _categories(self, name: str) -> list[str]:
        return [str(term.category) for term in self.terms if term.name == name]

    def read_files(
        self,
        files: Sequence[TableLike],
        ids: Sequence[str],
        id_column: str | None,
        missing: Sequence[float | str],
        missing_in_training: Sequence[float | str],
    ) -> Given | None:
        """`read` for `--covariate-file`. None if there is no file, or no covariate."""
        if files and self.names:
            # A table without a header gets the names that it had in training.
            stem = "PHENO" if all(name.startswith("PHENO") for name in self.names) else "COVAR"
            tables = with_missing(missing, *read_side_tables(files, ids, id_column, stem=stem))
            return self.read(tables, [*missing_in_training, *missing])
        if files:
            log.warning("The run was fitted without covariates, so --covariate-file is not read.")
        if self.names:
            log.warning(
                "The run was fitted with covariates (%s). Without --covariate-file, `score` is the genetic "
                "score, and all that follows from it is for a person of whom they are unknown.",
                ", ".join(self.names),
            )
        return None

    def fit(self, train: Labelled) -> "Covariates":
        """With the coefficients of the regression of the trait on `train.covariates` alone."""
        point, _ = regress(train.covariates, train.labels, train.trait, ridge=self.ridge)
        if train.trait.measure(train.labels, point[0] + train.covariates @ point[1:]) > _DETERMINED:
            raise UserError("The covariates determine the trait. Leave out the one that repeats it.")
        terms = self.with_coefficients(point[1:]).terms
        return Covariates([replace(term, alone=term.coefficient) for term in terms], float(point[0]))

    def as_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, saved: Mapping[str, Any]) -> "Covariates":
        terms = [Term(**term) for term in saved["terms"]]
        terms = [replace(term, category=term.category and spelling(term.category)) for term in terms]
        return cls(terms, float(saved["intercept"]))


def encode(columns: Sequence[Covariate], training: np.ndarray) -> tuple[Covariates, np.ndarray]:
    """The terms of `columns` as the people marked in `training` have them, and everyone's matrix."""
    values, terms, basis = {}, [], np.empty((int(training.sum()), 0))
    for column in columns:
        name, path = column.name, column.people.table.path
        values[name] = _training_values(column, training)
        own = values[name][training]
        known = ~np.isnan(own) if own.dtype.kind == "f" else own != ""
        if not known.any():
            raise InputError(path, f"gives no training person a {name!r}. Fill it in, or leave it out.")
        # The commonest comes last, where the others make it redundant: it is the reference.
        ranked = (
            [None] if own.dtype.kind == "f" else [c for c, _ in Counter(sorted(own[known])).most_common()]
        )
        if len(ranked) > MOST_CATEGORIES or 2 * (basis.shape[1] + len(ranked) - 1) >= len(own):
            raise InputError(
                path,
                f"covariate {name!r} makes {basis.shape[1] + len(ranked):,} columns in all, too many for "
                f"{len(own):,} training people. Name fewer with --covariates, or merge categories.",
            )
        if lone := [category for category in ranked if category and (own == category).sum() == 1]:
            log.warning(
                "Only one training person has %s %s. If that is a slip, mend it.", name, examples(lone)
            )
        new = []
        for category in reversed(ranked):
            numbers = _column(own, category)
            mean = float(numbers[known].mean())
            centred = np.where(known, numbers - mean, 0)
            left = centred - basis @ (basis.T @ centred)
            if adds := np.ptp(numbers[known]) > 0 and left @ left > _COLLINEAR * (centred @ centred):
                basis = np.column_stack([basis, left / np.linalg.norm(left)])
            new.append(Term(name, category and str(category), mean, float(centred.std()) if adds else 0.0))
        if own.dtype.kind == "f":
            new = [
                replace(new[0], lowest=float(np.nanmin(values[name])), highest=float(np.nanmax(values[name])))
            ]
        if any(term.sd for term in new):
            terms += new
        else:
            why = "follows from the covariates before it" if len(set(own[known])) > 1 else "is constant"
            log.warning("Covariate %s %s in the training people, and is left out.", name, why)
    covariates = Covariates(terms)
    matrix = covariates.matrix(values, len(training))
    unknown = dict(zip((term.name for term in terms if term.sd), np.isnan(matrix).sum(axis=0), strict=True))
    for name in filter(unknown.get, unknown):
        count = f"{unknown[name]:,} people have no {name}, or one that no training person has"
        log.warning("%s. In the fit they count as the training average.", count)
    return covariates, np.nan_to_num(matrix)


def _training_values(column: Covariate, training: np.ndarray) -> np.ndarray:
    """Two numbers are taken for categories, so that a cohort that codes sex otherwise is noticed."""
    if not column.categorical:
        numbers = column.numbers()
        if len(np.unique(numbers[training & ~np.isnan(numbers)])) != 2:
            return numbers
    return _categories(column.people, column.name)


def _new_numbers(people: People, term: Term) -> np.ndarray:
    """The training people's range helps to tell values from codes, even if one person is scored."""
    values, lowest, highest = people.numbers(term.name), term.lowest, term.highest
    if lowest is not None and highest is not None and lowest <= PLINK_MISSING <= highest:
        values = people.written(term.name)
    codes = unnamed_codes(people, term.name, values)
    if lowest is not None and highest is not None and not people.has_no_codes(term.name):
        width = highest - lowest
        least = 0 if lowest >= 0 else lowest - width
        far = np.unique(values[(values < least) | (values > highest + width)])
        new = [code for code in codes if code == PLINK_MISSING or not lowest <= code <= highest]
        usual = [looks_like_code(value) for value in far]
        # With many values out there, or none in the range, the units differ.
        same_units = len(far) <= MOST_CODES and ((lowest <= values) & (values <= highest)).any()
        codes = sorted({*new, *(far if all(usual) or (any(usual) and same_units) else [])}, key=abs)
    if codes:
        raise UnnamedCodesError(people, term.name, codes)
    return values


def _check_units(people: People, term: Term, values: np.ndarray) -> np.ndarray:
    """Marks the values that are far from the training ones. If most are, the others are no safer."""
    far, own = term.is_far(values), values[~np.isnan(values)]
    if not len(own):
        return far
    problem = (
        f"{term.name} runs from {own.min():.4g} to {own.max():.4g} with mean {own.mean():.4g}, but had mean "
        f"{term.mean:.4g} and SD {term.sd:.4g} in training. Check its units and codes; components must lie "
        "on the training axes."
    )
    if 2 * far.sum() > len(own):
        raise InputError(people.table.path, f"{problem} Without --covariate-file, you get the genetic score.")
    if abs(own.mean() - term.mean) / term.sd > _SHIFTED + 3 / np.sqrt(len(own)):
        log.warning("%s", problem)
    return far


def _check_codes(people: People, name: str, values: np.ndarray, known: list[str]) -> None:
    """Sex as 0 and 1 after 1 and 2: the code that the two share may mean the other thing."""
    own = values[values != ""]
    found, is_new = set(own.tolist()), ~np.isin(own, known)
    are_numbers = all(map(_DECIMAL.fullmatch, [*known, *found]))
    if are_numbers and len(known) == 2 and len(found & set(known)) == 1 and is_new.mean() > _RECODED:
        raise InputError(
            people.table.path,
            f"{name} is coded {examples(sorted(found))}, but was {examples(sorted(known))} in training. "
            "Code it the same way, or name a code for a missing value with --missing.",
        )


def _categories(people: People, column: str) -> np.ndarray:
    def plain(word: str | None) -> str:
        word = spelling(word or "")
        if _DECIMAL.fullmatch(word):
            word = repr(float(word.replace(",", "."))).removesuffix(".0")
        return "" if word == "-9" else word

    words = people.text(column)
    spellings = {word: plain(word) for word in set(words)}
    return np.array([spellings[word] for word in words], str)


def _column(values: np.ndarray, category: str | None) -> np.ndarray:
    return values if category is None else (values == category).astype(float)
