"""A model applied to a cohort: the options of `predict`, and its steps."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from ...base.errors import InputError, UserError
from ...base.people.columns import find_columns, read_side_tables
from ...base.people.quantities import with_missing
from ...base.sources import TableLike
from ...data.alignment import LOW_COVERAGE
from ...data.covariates import Given
from ...data.dataset import Dataset, DatasetLike
from ...data.incidence import OLDEST, read_incidence
from ...data.results import Result
from ...network.world import World, joined
from ..leakage.kin import SAME_CALLS, searched
from ..leakage.probes import LEAST_PEOPLE
from ..people import could_match, recognise_people
from ..risk import choose_ages
from ..scoring import Predictor
from ..variance import contributions
from .coverage import Coverage, measure_coverage, shares_of, unsequenced
from .likeness import Likeness, from_training
from .table import Ages, Prediction, check_request

if TYPE_CHECKING:
    from ..model import Model
    from .reference import Reference

log = logging.getLogger(__name__)

_WORDS = "compared_with", "relative_to", "note"


@dataclass(frozen=True)
class Request:
    """The options of `Model.predict`."""

    trait: str | None = None
    covariate_files: Sequence[TableLike] = ()
    missing: Sequence[float | str] = ()
    id_column: str | None = None
    prevalence: float | None = None
    reference: DatasetLike | None = None
    incidence: TableLike | None = None
    from_age: int | None = None
    by_age: int | None = None
    age_column: str | None = None
    min_coverage: float = LOW_COVERAGE
    allow_absent_chromosomes: bool = False
    micro_batch: int | None = None
    device: str = "auto"

    @classmethod
    def among(cls, arguments: Mapping[str, Any]) -> "Request":
        return cls(**{field.name: arguments[field.name] for field in fields(cls) if field.name in arguments})

    def for_trait(self, model: "Model", among: Iterable["Model"]) -> "Request":
        """If some of the traits are ages at onset, ages are only for those."""
        if model.calibration.hazards or not any(each.calibration.hazards for each in among):
            return self
        return replace(self, from_age=None, by_age=None, age_column=None)

    def coverage(self, model: "Model", data: Dataset) -> Coverage:
        allowed = self.allow_absent_chromosomes
        return measure_coverage(
            data, shares_of(model.variants), self.min_coverage, allow_absent_chromosomes=allowed
        )

    def covariates(self, model: "Model", data: Dataset) -> Given | None:
        covariates, earlier = (
            model.calibration.covariates,
            model.manifest.get("parameters", {}).get("missing", []),
        )
        files = self.covariate_files if covariates.names or not self.age_column else ()
        return covariates.read_files(files, data.ids, self.id_column, self.missing, earlier)

    def ages(self, model: "Model", data: Dataset) -> Ages | None:
        if self.incidence is not None:
            rates = read_incidence(self.incidence)
        elif hazards := model.calibration.hazards:
            rates = hazards.rates()
        elif (self.from_age, self.by_age, self.age_column) != (None, None, None):
            raise UserError(
                "--from-age, --by-age and --age-column are for the risk by age. Pass --incidence."
            )
        else:
            return None
        start, end = choose_ages(rates, self.from_age, self.by_age)
        if not self.age_column:
            return Ages(rates, np.full(len(data.ids), float(start)), end)
        if self.from_age is not None or not self.covariate_files:
            raise UserError(
                "--age-column names a column of --covariate-file, and takes the place of --from-age."
            )
        tables = with_missing(self.missing, *read_side_tables(self.covariate_files, data.ids, self.id_column))
        [(people, name)] = find_columns(tables, [self.age_column])
        ages = np.floor(people.numbers(name))
        if len(odd := ages[(ages < 0) | (ages > OLDEST)]):
            problem = f"column {name!r} has {odd[0]:g}, which is no age in years."
            raise InputError(people.table.path, f"{problem} Convert it, or name it with --missing.")
        return Ages(rates, np.where(ages < start, np.nan, ages), end)


def predict_cohort(
    model: "Model", data: Dataset, reference: Dataset | None, request: Request
) -> tuple[pl.DataFrame, dict[str, pl.DataFrame]]:
    """The table of `predict`, and the tables that go beside it."""
    check_request(model.calibration, prevalence=request.prevalence, incidence=request.incidence)
    with joined(request.device) as world:
        predictor = model.predictor(world.device)
        covariates, ages = request.covariates(model, data), request.ages(model, data)
        coverage, (unlike, is_sharp) = request.coverage(model, data), _unlike(model, data)
        standing = _reference(model, predictor, reference, request, world).place(data) if reference else None
        matrix = covariates.matrix if covariates else None
        genetic, moderation = predictor.score_with(matrix, data, world, request.micro_batch)
        prediction = Prediction(
            model.calibration, model._percentiles, genetic, moderation, covariates, coverage, unlike,
            standing, request.prevalence, ages, unsequenced(data, model.variants),
        )  # fmt: skip
        table, people = prediction.table(), recognise_people(model.people, data, model.variants)
        if not (is_sharp or reference or people["split"].count()) and table["percentile"].count():
            log.warning(
                "The run does not tell every other ancestry from the study's. Unless these people are of "
                "that, pass --reference."
            )
        if model.calibration.line and not request.prevalence:
            log.info(
                "A probability is not an absolute risk: it is for %s. See --prevalence and --incidence.",
                table["relative_to"][0],
            )
    people = people.hstack(model._gwas.tested(data.ids).drop("IID").get_columns())
    table = pl.DataFrame([people["IID"], *table.drop(_WORDS), *people.drop("IID"), *table.select(_WORDS)])
    details = {"incidence": prediction.hazards} if ages else {}
    details |= _leakage(model, data, people, coverage.enough & ~unlike)
    return Result.of("scores", scores=table, **details), details


def _unlike(model: "Model", data: Dataset) -> tuple[np.ndarray, bool]:
    """Who is unlike the training people, and whether most people of another continent would be."""
    if not (saved := model.manifest.get("likeness")):
        return np.zeros(len(data.ids), bool), False
    likeness = Likeness(**saved)
    return likeness.is_unlike(
        from_training(data, model.variants, np.arange(len(data.ids)))
    ), likeness.is_sharp


def _leakage(
    model: "Model", data: Dataset, people: pl.DataFrame, typical: np.ndarray
) -> dict[str, pl.DataFrame]:
    """What `evaluate` needs for its checks, if there are enough people. Only the `typical` get probes."""
    held_out, kin = people["split"].ne_missing("train").to_numpy(), model.manifest.get("kin")
    if held_out.sum() < LEAST_PEOPLE:
        return {}
    is_home = (
        kin
        and kin.get("people") == len(people)
        and (~held_out).sum() == len(model.people.filter(split="train"))
    )
    reach = searched(kin) if is_home else None
    if not reach and model.people["digest"].count() and could_match(data, model.variants):
        reach = SAME_CALLS
    table = people.filter(held_out).select("IID", searched=pl.lit(reach, pl.String))
    if model._gwas.probes and len(rows := np.flatnonzero(held_out & typical)):
        table = table.join(model._gwas.probes.score(data, rows), "IID", "left", maintain_order="left")
    return {"leakage": table} if reach or model._gwas.probes else {}


def _reference(
    model: "Model", predictor: Predictor, data: Dataset, request: Request, world: World
) -> "Reference":
    from .reference import Reference  # which loads scipy

    coverage = request.coverage(model, data)
    size = request.micro_batch or predictor.batch_size

    def score(stored: np.ndarray) -> np.ndarray:
        return np.concatenate([predictor.score(stored[i : i + size]) for i in range(0, len(stored), size)])

    explain = partial(contributions, model._weights, training=model._standardisation, device=world.device)
    return Reference(data, np.flatnonzero(coverage.enough), score, explain)
