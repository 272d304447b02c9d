"""The effects of burdens, fitted to what the common variants and the covariates leave.

Few people carry any one burden, so the shrinkage and the blend that suit common variants would take most of
a large effect away. Burdens have a prior of their own, which is learnt from all of them.
"""

import logging
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl
import torch
from scipy.special import softmax

from ...base.burdens import SET_NAME, are_burdens
from ...base.stored import MISSING, SCALE
from ...base.tables.files import rounded
from ...data.columns import people_blocks
from ...data.dataset import Dataset
from ...data.dosages import Labelled, Standardisation, blocks
from ...data.regression import PRIOR_SD, regress
from ...network.auto.burdens import BurdenEffects
from ...network.auto.model import AutoVader
from ..method import Fitted
from .cohort import assign

log = logging.getLogger(__name__)

_VARIANCES = np.array([0, 0.125, 0.4, 2]) ** 2  # of the effect of an allele, in log odds or trait SDs
_PSEUDOCOUNTS = np.array([5, 0.25, 0.25, 0.5])
_LEAST_Z, _MOST_FITTED = 2.5, 200  # a burden with a weaker score test has no effect
_STEPS, _SWEEPS = 200, 2


class Estimate(NamedTuple):
    """A normal likelihood for the effect of an allele. The arrays have a value for each burden."""

    effect: np.ndarray
    precision: np.ndarray

    @property
    def z(self) -> np.ndarray:
        return self.effect * np.sqrt(self.precision)

    def components(self, shares: np.ndarray) -> np.ndarray:
        """(burdens, variances): the posterior chance of each, given their prior `shares`."""
        widening = 1 + np.outer(self.precision, _VARIANCES)
        return softmax(np.log(shares) - (np.log(widening) + self.z[:, None] ** 2 / widening) / 2, axis=1)

    def posterior_mean(self, shares: np.ndarray) -> np.ndarray:
        kept = 1 - 1 / (1 + np.outer(self.precision, _VARIANCES))
        return self.effect * (self.components(shares) * kept).sum(axis=1)


def without_burdens(standardisation: Standardisation, data: Dataset) -> Standardisation:
    """With an SD of 0 for each burden, so that a fit passes it over; unless nothing else varies."""
    sd = np.where(are_burdens(data.variants), 0, standardisation.sd)
    return Standardisation(standardisation.mean, sd) if sd.any() else standardisation


def with_burdens(fitted: Fitted, data: Dataset) -> Fitted:
    """`fitted` is a default model that was fitted `without_burdens`."""
    columns = np.flatnonzero(are_burdens(data.variants) & (fitted.standardisation.sd == 0))
    if not len(columns):
        return fitted
    model, parts = fitted.weights, (fitted.split.train, fitted.split.validation)
    assert isinstance(model, AutoVader)
    train = replace(parts[0], offset=parts[0].offset + fitted.outputs[0])
    mean, sd = fitted.standardisation.mean, fitted.standardisation.sd.copy()
    sd[columns], tests = _score_tests(data, columns, mean[columns], train)
    ranked = np.argsort(-abs(tests.z), kind="stable")[:_MOST_FITTED]
    ranked = ranked[abs(tests.z[ranked]) > _LEAST_Z]
    chosen = columns[ranked]
    stored = np.concatenate(list(people_blocks(data, chosen, train.rows))).T
    effects, z = _fit_jointly(stored, mean[chosen], train, tests, ranked)

    model.burdens = module = BurdenEffects(len(chosen))
    assign(module, variants=chosen, mean=mean[chosen], weight=effects)
    added = ([module(torch.from_numpy(b)).sum(1) for b in blocks(data.dosages, part.rows)] for part in parts)
    carriers = ((stored > 0) & (stored != MISSING)).sum(axis=1)
    table = data.variants[chosen].select(SET_NAME, "patch")
    table = table.with_columns(carriers=carriers, effect=effects * fitted.split.trait.sd, z=z)
    table = table.sort(pl.col("z").abs(), descending=True, maintain_order=True)
    leading = ", ".join(f"{name} {effect:+.2f}" for name, effect in table["set", "effect"].head(3).rows())
    log.info("The clearest effects of a rare allele, in %s sets: %s.", f"{len(columns):,}", leading or "none")
    return replace(
        fitted,
        standardisation=Standardisation(mean, sd),
        outputs=[own + np.concatenate(more) for own, more in zip(fitted.outputs, added, strict=True)],
        tables=fitted.tables | {"burdens": rounded(table)},
    )


def _centred(stored: np.ndarray, mean: np.ndarray) -> np.ndarray:
    return np.where(stored == MISSING, 0, stored / SCALE - mean)


def _score_tests(
    data: Dataset, columns: np.ndarray, mean: np.ndarray, people: Labelled
) -> tuple[np.ndarray, Estimate]:
    """Each burden's SD, and one Newton step from no effect."""
    trait, labels = people.trait, people.labels
    (level,), _ = regress(np.empty((len(people), 0)), labels, trait, offset=people.offset)
    residuals = labels - trait.expected(level + people.offset)
    (called, squares, scores), start = np.zeros((3, len(columns))), 0
    for block in people_blocks(data, columns, people.rows):
        centred = _centred(block, mean)
        called += (block != MISSING).sum(axis=0)
        squares += np.einsum("pb,pb->b", centred, centred)
        scores += residuals[start : (start := start + len(block))] @ centred
    noise = max(residuals.var(), 1e-6)
    information = squares * (1 if trait.quantitative else noise)
    precision = information / (noise if trait.quantitative else 1)
    return np.sqrt(squares / called.clip(1)), Estimate(scores / information.clip(1e-9), precision)


def _fit_jointly(
    stored: np.ndarray, mean: np.ndarray, people: Labelled, tests: Estimate, chosen: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The posterior means of the `chosen` burdens, and the z-score of each alone.

    Each is fitted in turn beside the others, so masks that share carriers do not count one effect twice.
    """
    effect, precision = (each.copy() for each in tests)
    for place, own, centre in zip(chosen, stored, mean, strict=True):
        [effect[place]], [precision[place]] = _estimate(_centred(own, centre), people, people.offset)
    alone, shares = Estimate(effect, precision), _PSEUDOCOUNTS / _PSEUDOCOUNTS.sum()
    for _ in range(_STEPS):
        counts = alone.components(shares).sum(axis=0) + _PSEUDOCOUNTS
        shares = counts / counts.sum()
    effects, scores = np.zeros(len(chosen)), people.offset.astype(np.float64)
    for index in np.tile(np.arange(len(chosen)), _SWEEPS):
        column = _centred(stored[index], mean[index])
        scores -= effects[index] * column
        [effects[index]] = _estimate(column, people, scores).posterior_mean(shares)
        scores += effects[index] * column
    return effects, alone.z[chosen]


def _estimate(column: np.ndarray, people: Labelled, offset: np.ndarray) -> Estimate:
    """Its precision is that of the likelihood ratio, which holds with few carriers."""
    trait, labels = people.trait, people.labels
    (before,), _ = regress(np.empty((len(people), 0)), labels, trait, offset=offset)
    (level, effect), _ = regress(column, labels, trait, offset=before + offset, ridge=(2 * PRIOR_SD) ** -2)
    loss = trait.loss(labels, before + offset + level + effect * column)
    noise = max(2 * loss, 1e-6) if trait.quantitative else 1
    gain = max(trait.loss(labels, before + offset) - loss, 0) * len(people) / noise
    return Estimate(np.array([effect]), np.array([2 * gain / max(effect**2, 1e-12)]))
