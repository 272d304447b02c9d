"""Who trains a model and who validates it. Test people's phenotypes are never parsed."""

import logging
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, fields, replace
from typing import Any, NamedTuple

import numpy as np

from ..base.arguments import Coding, check_fields, flag
from ..base.errors import InputError, UserError
from ..base.people.columns import choose_covariates, only, read_side_tables
from ..base.people.joining import People, read_people
from ..base.people.quantities import with_missing
from ..base.people.traits import SPLIT, read_parts, read_trait
from ..base.sources import TableLike, as_source
from . import kin
from .ages import AgeColumns
from .covariates import Covariates, encode
from .dataset import Dataset
from .dosages import Labelled
from .onset import Onset
from .regression import fit_scale
from .traits import BINARY, Trait

log = logging.getLogger(__name__)

VALIDATION_SHARE = 0.2
_MOST_TRAITS = 100
_SMALL_FAMILY = 10  # people. A larger one validates only if it is a third of the set at most.


@dataclass(frozen=True)
class Split:
    train: Labelled
    validation: Labelled
    covariates: Covariates = field(default_factory=Covariates)
    ties: kin.Ties | None = None
    test: np.ndarray = field(default_factory=lambda: np.empty(0, int))  # rows, whose labels no fit may see
    seen: tuple[np.ndarray, np.ndarray] | None = (
        None  # marks who trains and who validates any trait of the fit
    )

    @property
    def trait(self) -> Trait:
        return self.train.trait

    def with_coefficients(self, coefficients: np.ndarray) -> "Split":
        """With these coefficients for the columns of the covariates, and the offsets that follow."""
        train, validation = (
            replace(part, offset=(part.covariates @ coefficients).astype(np.float32))
            for part in (self.train, self.validation)
        )
        covariates = self.covariates.with_coefficients(coefficients)
        return replace(self, train=train, validation=validation, covariates=covariates)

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


@dataclass(frozen=True)
class Phenotypes:
    """Where a fit finds its trait, its split and its covariates."""

    pheno: TableLike
    trait: str
    split_column: str | None = None
    coding: Coding | None = None
    id_column: str | None = None
    covariates: Sequence[str] = ()
    covariate_files: Sequence[TableLike] = ()
    categorical: Sequence[str] = ()
    missing: Sequence[float | str] = ()
    age_column: str | None = None
    entry_column: str | None = None

    def __post_init__(self) -> None:
        check_fields(self)
        if self.entry_column and not self.age_column:
            raise UserError("--entry-column needs --age-column: the age at onset, or at the last follow-up.")

    @property
    def ages(self) -> AgeColumns | None:
        """For a trait of age at onset."""
        return AgeColumns(self.trait, self.age_column, self.entry_column) if self.age_column else None

    @classmethod
    def among(cls, arguments: Mapping[str, Any]) -> "Phenotypes":
        """From the arguments of a function whose keywords are the fields."""
        return cls(**{field.name: arguments[field.name] for field in fields(cls) if field.name in arguments})

    @classmethod
    def of_each_trait(cls, arguments: Mapping[str, Any]) -> list["Phenotypes"]:
        """`among`, where `trait` is a list. Among several, an age column is `TRAIT=COLUMN`."""
        traits: list[str] = arguments["trait"]
        if (
            not traits
            or len(traits) > _MOST_TRAITS
            or len({name.casefold() for name in traits}) < len(traits)
        ):
            raise UserError(f"Name from 1 to {_MOST_TRAITS} traits, each once.")
        own: dict[str, dict[str, str]] = {trait: {} for trait in traits}
        for option in "age_column", "entry_column":
            for text in arguments[option]:
                trait, _, column = text.rpartition("=") if "=" in text else (traits[0], "", text)
                if trait not in own or option in own[trait] or (len(traits) > 1 and "=" not in text):
                    raise UserError(
                        f"{flag(option)} {text} must belong to one --trait. Write it as TRAIT=COLUMN."
                    )
                own[trait][option] = column
        common = dict(arguments, age_column=None, entry_column=None)
        return [cls.among(common | {"trait": trait} | ages) for trait, ages in own.items()]

    def inputs(self) -> dict[str, Any]:
        """The files, for a manifest."""
        return {"pheno": self.pheno, "covariate_files": self.covariate_files}

    def parameters(self) -> dict[str, Any]:
        """The columns, for a manifest."""
        return {name: value for name, value in vars(self).items() if name not in self.inputs()}


def read_split(given: Phenotypes, ids: Sequence[str], *, seed: int = 0, data: Dataset | None = None) -> Split:
    [split] = read_splits([given], ids, seed=seed, data=data)
    return split


def read_splits(
    traits: Sequence[Phenotypes], ids: Sequence[str], *, seed: int = 0, data: Dataset | None = None
) -> list[Split]:
    """The training and validation people among `ids`, for each of some traits of one table.

    If the file names no validation people, they are a fifth of the training people: of the cases and of the
    controls, if the trait has those. Given their `data`, no copy of a training person validates. Nobody
    trains one trait and validates another.
    """
    given = traits[0]
    path = as_source(given.pheno, "pheno")
    split_column = given.split_column
    people = read_people(
        path, ids, *filter(None, [*(each.trait for each in traits), split_column]), id_column=given.id_column
    )
    people, *others = with_missing(
        given.missing, people, *read_side_tables(given.covariate_files, ids, given.id_column)
    )
    parts = read_parts(people, split_column) if split_column else np.where(people.listed, "train", "")
    if not split_column and people.table.find(SPLIT) is not None:
        log.warning("%s has a column 'split' that is not in use. To follow it, pass --split-column.", path)
    if not (parts == "train").any():
        raise InputError(path, f"column {split_column!r} marks nobody with genotypes as train.")
    if unused := int((parts == "").sum()):
        log.info("%s people with genotypes have no row or no split in %s.", f"{unused:,}", path)

    used = np.isin(parts, ["train", "validation"])
    outcomes = [_read_outcomes(each, people, used, alone=len(traits) == 1) for each in traits]
    if not (parts == "validation").any():
        log.log(
            logging.WARNING if split_column else logging.INFO,
            "No validation people are named, so they are a random %.0f%% of the training people. "
            "If those were in the GWAS that chose the variants, their results are inflated, even on noise, "
            "and so are the choices that rest on them. `genoprep split` sets validation people aside first.",
            100 * VALIDATION_SHARE,
        )
    training, validation, ties = _separate(*_strata(outcomes), parts, seed, data)
    splits = []
    for each, own in zip(traits, outcomes, strict=True):
        known = ~np.isnan(own.values)
        splits.append(_labelled(each, own, [people, *others], training & known, validation & known))
    if len(test := np.flatnonzero(parts == "test")):
        log.info("%s test people are held out.", f"{len(test):,}")
    return [replace(split, ties=ties, test=test, seen=(training, validation)) for split in splits]


class _Outcomes(NamedTuple):
    values: np.ndarray  # NaN for those who have none
    quantitative: bool
    onset: Onset | None


def _read_outcomes(given: Phenotypes, people: People, used: np.ndarray, *, alone: bool) -> _Outcomes:
    """Among several traits, the coding is only for those whose values leave doubt."""
    if given.coding and not alone:
        with suppress(InputError):
            return _read_outcomes(replace(given, coding=None), people, used, alone=True)
    if given.ages:
        onset = given.ages.read(people, used, given.coding)
        return _Outcomes(onset.labels, False, onset)
    return _Outcomes(*read_trait(people, used, given.trait, given.coding), None)


def _strata(outcomes: Sequence[_Outcomes]) -> tuple[np.ndarray, bool]:
    """What to draw validation people by. Of several traits, the smallest group stands for the cases."""
    if len(outcomes) == 1:
        return outcomes[0].values, outcomes[0].quantitative
    known = [~np.isnan(each.values) for each in outcomes]
    classes = [each.values == label for each in outcomes if not each.quantitative for label in (0, 1)]
    return np.where(np.any(known, axis=0), min(known + classes, key=np.sum), np.nan), False


def _labelled(
    given: Phenotypes,
    outcomes: _Outcomes,
    tables: Sequence[People],
    training: np.ndarray,
    validation: np.ndarray,
) -> Split:
    """`tables` are the phenotypes, and then the covariate files."""
    (values, quantitative, onset), (people, *others) = outcomes, tables
    path, trait, used = people.table.path, given.trait, training | validation
    for name, chosen in ("training", training), ("validation", validation):
        log.info(
            "%s: %s.", name.capitalize(), describe_values(path, values[chosen], quantitative, trait, name)
        )
    kind, labels = _as_labels(values, training, quantitative)

    others = [only(other, used) for other in others]
    columns = choose_covariates(only(people, used), others, given.covariates, given.categorical, trait)
    if given.ages and onset:
        given.ages.check_covariates(columns, onset.exit[used])
        for name, chosen in ("training", training), ("validation", validation):
            given.ages.check_follow_up(path, onset.of(chosen), name)
        given.ages.describe(path, onset.of(used))
    terms, matrix = encode(columns, training[used])
    train, held = (
        Labelled(np.flatnonzero(x), labels[x], onset.of(x) if onset else kind, matrix[x[used]])
        for x in (training, validation)
    )
    split = Split(train, held)
    if terms.names:
        terms = terms.fit(train)
        split = Split(train, held, terms).with_coefficients(terms.coefficients)
        reached = held.trait.measure(held.labels, terms.alone(held.covariates))
        log.info(
            "Covariates: %s. Alone they reach validation %s %.4f.",
            ", ".join(terms.names),
            held.trait.title,
            reached,
        )
    return split


def random_split(values: np.ndarray, quantitative: bool, seed: int, data: Dataset) -> Split:
    """As `read_split` makes it, for values in memory: 0 and 1, or quantities."""
    _, validation, _ = _separate(values, quantitative, np.full(len(values), "train"), seed, data)
    if quantitative and not np.ptp(values[validation]):  # few people, few values: spread the draw over them
        ranks = np.linspace(0, len(values) - 1, validation.sum()).round().astype(int)
        validation = np.isin(np.arange(len(values)), np.argsort(values, kind="stable")[ranks])
    for name, chosen in ("training", ~validation), ("validation", validation):
        describe_values("y", values[chosen], quantitative, "y", name)
    kind, labels = _as_labels(values, ~validation, quantitative)
    train, held = (Labelled(np.flatnonzero(x), labels[x], kind) for x in (~validation, validation))
    return Split(train, held)


def describe_values(path: object, values: np.ndarray, quantitative: bool, trait: str, people: str) -> str:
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


def _as_labels(values: np.ndarray, training: np.ndarray, quantitative: bool) -> tuple[Trait, np.ndarray]:
    kind = (
        Trait(True, float(values[training].mean()), float(values[training].std())) if quantitative else BINARY
    )
    return kind, ((values - kind.mean) / kind.sd).astype(np.float32)


def _separate(
    values: np.ndarray, quantitative: bool, parts: np.ndarray, seed: int, data: Dataset | None
) -> tuple[np.ndarray, np.ndarray, kin.Ties | None]:
    """Marks the training and the validation people, of those with a value."""
    used, is_named = ~np.isnan(values), (parts == "validation").any()
    validation = used & (parts == "validation") if is_named else _draw_validation(values, quantitative, seed)
    if data is None:
        return used & ~validation, validation, None

    found = kin.search(data, used & ~validation, within=not is_named)
    if not is_named and len(found.pairs):
        wanted = validation.sum()
        for groups in kin.groupings(found, used, parts == "test"):
            validation = _draw_validation(values, quantitative, seed, groups)
            if validation.sum() >= 0.9 * wanted:
                break
    training = used & ~validation
    copies = validation & kin.copies_of(found, training)
    if copies.any() and (copies == validation).all():
        problem = "every validation person is a copy of a training person."
        raise InputError(data.name, f"{problem} Make the split with `genoprep split --genotypes`.")
    return training, validation & ~copies, kin.describe(found, training, validation & ~copies, parts)


def _draw_validation(
    values: np.ndarray, quantitative: bool, seed: int, groups: np.ndarray | None = None
) -> np.ndarray:
    """Marks a random fifth of those with a value: of the cases and of the controls, if there are those.

    People with one code in `groups` are marked together, where there is room for them.
    """
    rng = np.random.default_rng(seed)
    status, places, room = values * 0 if quantitative else values, np.full(len(values), np.inf), np.zeros(2)
    for label in (0, 1):
        rows = rng.permutation(np.flatnonzero(status == label))
        room[label] = max(3 if quantitative else 1, round(VALIDATION_SHARE * len(rows))) if len(rows) else 0
        places[rows] = np.arange(len(rows)) / room[label]
    if groups is None:
        return places < 1

    rows = np.flatnonzero(np.isfinite(places))
    _, leaders, group = np.unique(groups[rows], return_index=True, return_inverse=True)
    sizes = np.column_stack([np.bincount(group, status[rows] == label) for label in (0, 1)])
    taken, largest, wanted = np.zeros(len(sizes), bool), max(_SMALL_FAMILY, room.sum() / 3), room.copy()
    for each in np.argsort(places[rows[leaders]], kind="stable"):
        fits = (sizes[each] <= room) | (room == wanted)  # no class stays empty for want of a small group
        if fits.all() and sizes[each].sum() <= largest:
            taken[each] = True
            room = np.maximum(room - sizes[each], 0)
        if not room.any():
            break
    return np.isin(np.arange(len(values)), rows[taken[group]])
