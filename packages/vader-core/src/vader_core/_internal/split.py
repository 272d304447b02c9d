"""Who trains a model and who validates it. Test people's phenotypes are never parsed."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from .common.columns import choose_covariates, only, read_side_table
from .common.errors import InputError, examples
from .common.outputs import StrPath
from .common.people import People, read_people
from .covariates import Covariates, encode
from .data import Labelled
from .metrics import BINARY, Trait
from .regression import fit_scale
from .traits import read_trait

log = logging.getLogger(__name__)

SPLIT = "split"  # the column that `genoprep split` and `predict` write
VALIDATION_SHARE = 0.2
_SPELLINGS = {
    "train": ("train", "training"),
    "validation": ("validation", "validate", "valid", "val"),
    "test": ("test", "testing"),
}
_PART_OF = {word: part for part, words in _SPELLINGS.items() for word in words}


@dataclass(frozen=True)
class Split:
    train: Labelled
    validation: Labelled
    covariates: Covariates = field(default_factory=Covariates)

    @property
    def trait(self) -> Trait:
        return self.train.trait

    def with_coefficients(self, coefficients: np.ndarray) -> "Split":
        """With these coefficients for the columns of the covariates, and the offsets that follow."""
        train, validation = (
            replace(part, offset=(part.covariates @ coefficients).astype(np.float32))
            for part in (self.train, self.validation)
        )
        return Split(train, validation, self.covariates.with_coefficients(coefficients))

    def beside(self, train: np.ndarray, validation: np.ndarray) -> "Split":
        """With the coefficients to use beside a score in units of its own, given for each part's people.

        Covariates such as components say some of what the score says, and give that up. Their overlap comes
        from the training people's genotypes and the score's weight from the validation people's labels, so
        the score may have been fitted to the training people.
        """
        if not self.covariates.terms:
            return self
        overlap = np.linalg.lstsq(self.train.covariates, train - train.mean(), rcond=None)[0]
        _, factor = fit_scale(self.validation, validation - self.validation.covariates @ overlap)
        return self.with_coefficients(self.covariates.coefficients - factor * overlap)


def read_split(
    pheno: StrPath,
    ids: Sequence[str],
    *,
    trait: str,
    split_column: str | None = None,
    coding: str | None = None,
    id_column: str | None = None,
    covariates: Sequence[str] = (),
    covariate_files: Sequence[StrPath] = (),
    categorical: Sequence[str] = (),
    seed: int = 0,
) -> Split:
    """The training and validation people among `ids`.

    If the file names no validation people, they are a fifth of the training people: of the cases and of the
    controls, if the trait has those.
    """
    path = Path(pheno)
    people = read_people(path, ids, trait, *([split_column] if split_column else []), id_column=id_column)
    parts = read_parts(people, split_column) if split_column else np.where(people.listed, "train", "")
    if not split_column and people.table.find(SPLIT) is not None:
        log.warning("%s has a column 'split' that is not in use. To follow it, pass --split-column.", path)
    if not (parts == "train").any():
        raise InputError(path, f"column {split_column!r} marks nobody with genotypes as train.")
    if unused := int((parts == "").sum()):
        log.info("%s people with genotypes have no row or no split in %s.", f"{unused:,}", path)

    used = np.isin(parts, ["train", "validation"])
    values, quantitative = read_trait(people, used, trait, coding)

    validation = parts == "validation"
    if not validation.any():
        log.log(
            logging.WARNING if split_column else logging.INFO,
            "No validation people are named, so they are a random %.0f%% of the training people. "
            "If those were in the GWAS that chose the variants, their results are inflated, even on noise, "
            "and so are the choices that rest on them. `genoprep split` sets validation people aside first.",
            100 * VALIDATION_SHARE,
        )
        validation = _stratified_sample(values * 0 if quantitative else values, seed)
    used &= ~np.isnan(values)
    training, validation = used & ~validation, used & validation
    for name, chosen in ("training", training), ("validation", validation):
        log.info(
            "%s: %s.", name.capitalize(), describe_values(path, values[chosen], quantitative, trait, name)
        )
    kind = (
        Trait(True, float(values[training].mean()), float(values[training].std())) if quantitative else BINARY
    )
    labels = ((values - kind.mean) / kind.sd).astype(np.float32)

    others = [only(read_side_table(Path(file), ids, id_column), used) for file in covariate_files]
    columns = choose_covariates(only(people, used), others, covariates, categorical, trait)
    terms, matrix = encode(columns, training[used])
    train, held = (
        Labelled(np.flatnonzero(x), labels[x], kind, matrix[x[used]]) for x in (training, validation)
    )
    split = Split(train, held)
    if terms.names:
        terms = terms.fit(train)
        split = Split(train, held, terms).with_coefficients(terms.coefficients)
        reached = kind.measure(held.labels, terms.alone(held.covariates))
        log.info(
            "Covariates: %s. Alone they reach validation %s %.4f.",
            ", ".join(terms.names),
            kind.title,
            reached,
        )
    if held_out := int((parts == "test").sum()):
        log.info(
            "%s test people are held out. IDs cannot show whether they were in the GWAS that chose the "
            "variants or are related to training people; either inflates test results.",
            f"{held_out:,}",
        )
    return split


def describe_values(path: Path, values: np.ndarray, quantitative: bool, trait: str, people: str) -> str:
    """What some `people` have of the trait, in words. Stops unless it varies among them."""
    if quantitative:
        if len(values) < 3 or not np.ptp(values):
            problem = (
                f"the {people} people have {len(values):,} values of {trait!r}, {len(set(values))} distinct."
            )
            raise InputError(path, f"{problem} It must vary among 3 or more: check the trait and the split.")
        return f"{len(values):,} people, mean {values.mean():.4g}, SD {values.std():.4g}"
    counts = f"{int(values.sum()):,} cases and {int((1 - values).sum()):,} controls"
    if len(set(values)) < 2:
        problem = f"the {people} people have {counts} of {trait!r}."
        raise InputError(path, f"{problem} Both are needed: check the trait and the split.")
    return counts


def read_parts(people: People, column: str, *, strict: bool = True) -> np.ndarray:
    """`train`, `validation`, `test` or an empty string for each person of the cohort.

    Unless `strict`, another word counts as empty, with a warning.
    """
    words = people.text(column)
    parts = [_PART_OF.get(word.casefold()) if word else "" for word in words]
    if None in parts and not strict:
        log.warning(
            "%s: column %r has words other than train, validation and test (%s), which count as NA. If one "
            "stands for training people, write train.",
            people.table.path,
            column,
            examples(
                sorted({word for word, part in zip(words, parts, strict=True) if word and part is None})
            ),
        )
        return np.array([part or "" for part in parts])
    if None in parts:
        person = parts.index(None)
        raise InputError(
            people.table.path,
            f"{words[person]!r} in column {column!r} is not a split. Write train, validation, test or NA.",
            place=f"line {people.table.lines[int(people.listed[:person].sum())]}",
        )
    return np.array(parts)


def _stratified_sample(status: np.ndarray, seed: int) -> np.ndarray:
    rng = np.random.default_rng(seed)
    chosen = np.zeros(len(status), bool)
    for label in (0, 1):
        rows = rng.permutation(np.flatnonzero(status == label))
        chosen[rows[: max(1, round(VALIDATION_SHARE * len(rows)))]] = True
    return chosen
