"""Absolute risk by age, from a relative risk and a population's rates, as in iCARE."""

import numpy as np
import polars as pl

from ..base.errors import UserError

HAZARDS = ["age", "incidence", "mortality", "baseline_hazard"]


def fit_hazards(rates: pl.DataFrame, relative_risks: np.ndarray, weights: np.ndarray) -> pl.DataFrame:
    """`rates` with the `baseline_hazard` at which a population of these people has its incidence."""
    baseline, healthy = [], weights.astype(np.float64)
    for incidence in rates["incidence"]:
        baseline.append(incidence / np.average(relative_risks, weights=healthy))
        healthy = healthy * np.exp(-baseline[-1] * relative_risks)
    return rates.with_columns(baseline_hazard=pl.Series(baseline))


def is_fitted(rates: pl.DataFrame) -> bool:
    """Whether they are a run's own, from the ages at onset in its study."""
    return "at_risk" in rates


def lifetime_risk(rates: pl.DataFrame) -> float:
    """The share of the population that falls ill over all the table's ages."""
    return float(_yearly(rates["incidence"].to_numpy(), rates["mortality"].to_numpy()).sum())


def risk_by_age(hazards: pl.DataFrame, relative_risk: float, from_age: int) -> pl.DataFrame:
    """The `risk` by each `age` of someone who is healthy at `from_age`, and the population's `average`."""
    age, incidence, mortality, baseline = hazards.filter(pl.col("age") >= from_age)[HAZARDS].to_numpy().T
    own, average = (
        np.r_[0, _yearly(each, mortality, exact=is_fitted(hazards)).cumsum()]
        for each in (baseline * relative_risk, incidence)
    )
    ages = np.r_[age, age[-1:] + 1 if len(age) else from_age].astype(int)
    return pl.DataFrame({"age": ages, "risk": own.clip(max=1), "average": average.clip(max=1)})


def absolute_risks(
    hazards: pl.DataFrame, relative_risks: np.ndarray, from_ages: np.ndarray, by_age: int
) -> tuple[np.ndarray, np.ndarray]:
    """`risk_by_age` at one age for many people. NaN where `from_ages` is, or is not below `by_age`."""
    risk, average = np.zeros((2, len(from_ages)))
    spent, spent_on_average = np.zeros((2, len(from_ages)))
    for age, incidence, mortality, baseline in hazards.filter(pl.col("age") < by_age)[HAZARDS].iter_rows():
        counts = from_ages <= age
        for total, before, hazard in (
            (risk, spent, baseline * relative_risks),
            (average, spent_on_average, incidence),
        ):
            total += counts * _chance(hazard, is_fitted(hazards)) * np.exp(-before)
            before += counts * (hazard + mortality)
    known = from_ages < by_age
    return np.where(known, risk.clip(max=1), np.nan), np.where(known, average.clip(max=1), np.nan)


def choose_ages(rates: pl.DataFrame, from_age: int | None, by_age: int | None) -> tuple[int, int]:
    """By default from the table's first age to 80, or to its end if 80 is not in it."""
    first, end = rates["age"][0], rates["age"][-1] + 1
    start = first if from_age is None else from_age
    by = by_age if by_age is not None else 80 if start < 80 <= end else end
    if not first <= start < by <= end:
        source = "the study followed enough people" if is_fitted(rates) else "--incidence runs"
        raise UserError(
            f"The risk from age {start} to {by} cannot be given: {source} from {first} to {end}. "
            "Choose a --from-age and a later --by-age within that."
        )
    return start, by


def _yearly(hazard: np.ndarray, mortality: np.ndarray, *, exact: bool = False) -> np.ndarray:
    """The chance of falling ill in each year."""
    spent = np.cumsum(hazard + mortality) - hazard - mortality
    return _chance(hazard, exact) * np.exp(-spent)


def _chance(hazard: np.ndarray, exact: bool) -> np.ndarray:
    """Of falling ill within a year. iCARE takes the hazard itself, which is too much where that is high."""
    return -np.expm1(-hazard) if exact else hazard
