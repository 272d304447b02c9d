"""Whether people's traits follow the `probes` of a GWAS as only those of its own people can."""

from typing import NamedTuple

import numpy as np
import polars as pl

from ...data.checks import Check
from ...data.nuisance import residuals, varies_beside
from .probes import LEAST_PEOPLE, PROBES, Allowance, contrast

NAME = "gwas_signature"

_CLEAR, _DOUBTFUL = 3.5, 2.5  # standard errors
_LEAST_SHARE = 0.4  # of the people in the GWAS: a misstated sample size or another scale can mimic less
_MOST_EXPLAINED = 1.2  # beyond that, true effects drown the errors in `noise`
_LEAST_CASES = 10  # and controls


class _Share(NamedTuple):
    """An estimate of the share of the people who were in the GWAS. True effects only lower it."""

    value: float
    error: float


def check_signature(
    probes: pl.DataFrame, labels: np.ndarray, covariates: np.ndarray, *, quantitative: bool, people: str
) -> Check:
    """`probes` are from `Probes.score`, `covariates` a `basis`, and `people` such as `test`."""
    who = f"{len(labels):,} {people} people"
    few = not quantitative and min(labels.sum(), len(labels) - labels.sum()) < _LEAST_CASES
    if few or len(labels) < LEAST_PEOPLE or not varies_beside(labels, covariates):
        return Check(NAME, "not checked", f"The {who} are too few to show whether they were in the GWAS.")
    shares = _shares(probes, contrast(labels, covariates, quantitative)[0], covariates)
    excess = max((share.value / share.error for share in shares if share.value > _LEAST_SHARE), default=0)
    agreement = (
        f"The {who} agree with the GWAS by {excess:.1f} standard errors more than true effects explain"
    )
    if excess > _CLEAR:
        return Check(NAME, "failed", f"{agreement}, as if they had been in it.")
    if excess > _DOUBTFUL:
        return Check(NAME, "not checked", f"{agreement}. That may be chance, or the GWAS may have held them.")
    if not any(_CLEAR * error < 1 and value + _DOUBTFUL * error < 1 for value, error in shares):
        problem = f"The variants and the {who} are too few to show whether the GWAS held them."
        return Check(NAME, "not checked", problem)
    limit = "" if len(shares) > 1 else " That would show only if it held the training people too."
    return Check(NAME, "passed", f"The {who} show no sign of having been in the GWAS.{limit}")


def _shares(probes: pl.DataFrame, trait: np.ndarray, covariates: np.ndarray) -> list[_Share]:
    """By `rest` and, where it can be believed, by `noise` and by both."""

    def share(scores: np.ndarray, explained: float = 0, error: float = 0) -> _Share:
        terms = residuals(scores, covariates) * trait
        sampling = len(terms) * max(np.mean(terms**2), scores.var() * trait.var())
        return _Share(float(terms.sum()) - explained, max(float(np.sqrt(sampling + error**2)), 1e-9))

    by_noise, by_rest = probes.select(PROBES).to_numpy().T
    allowance = Allowance(*probes.select(Allowance._fields).row(0))
    noise, rest = share(by_noise, allowance.explained, allowance.error), share(by_rest)
    if (agreement := noise.value + allowance.explained) < 0 < rest.value:
        return [_Share(agreement, rest.error)]  # a trait that runs against the model's turns `rest` round
    # If the training people exceed the allowance too, then either the GWAS holds everyone, and `rest` agrees,
    # or all share something else with it: relatives, ancestry, or effects beyond its z-scores.
    alike = allowance.training - allowance.explained > _LEAST_SHARE / 2
    if allowance.explained > _MOST_EXPLAINED or (alike and rest.value + 1.5 * rest.error < noise.value):
        return [rest]
    part = rest.error**2 / (rest.error**2 + noise.error**2)
    both = share(part * by_noise + (1 - part) * by_rest, part * allowance.explained, part * allowance.error)
    return [rest, noise, both]
