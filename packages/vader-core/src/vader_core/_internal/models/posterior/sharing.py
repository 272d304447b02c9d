"""The posteriors of several traits, and what each takes from the others. docs/methods.md describes it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...data.dosages import Labelled, Standardisation, blocks
from ...network.world import World
from .fit import Posterior
from .gwas import Gwas

_SCARCE = 0.5  # of another trait's people
_GIVEN_Z, _PEOPLE_PER_GIVEN = 3.0, 30
_SLAB_SD, _OWN_SD = 0.25, 0.25  # of a score's weight: per SD of it and of the trait; and around 1
_SWEEPS, _LEAST_CHANCE = 50, 0.5
_SAMPLE, _GWAS_Z = 3000, 2.0

FitEach = Callable[[Sequence[tuple[Labelled, Gwas | None]]], list[Posterior]]


@dataclass
class Traits:
    """The training `people` of each trait."""

    people: Sequence[Labelled]
    dosages: np.ndarray
    training: Standardisation
    world: World

    def fit(self, gwas: Gwas | None, fit_each: FitEach) -> tuple[list[Posterior], np.ndarray]:
        """Each trait's posterior, and the correlations of their scores."""
        self._rows = np.unique(np.concatenate([each.rows for each in self.people]))
        self._scores, self._errors = np.zeros((2, len(self.people), len(self._rows)))
        self._posteriors: dict[int, Posterior] = {}
        theirs = [gwas if takes else None for takes in self._take(gwas)]
        tiers = _tiers([len(each) for each in self.people])
        for tier in tiers:
            given = {trait: self._given(trait) for trait in tier}
            fitted = fit_each([(self._beside(trait, given[trait]), theirs[trait]) for trait in tier])
            self._scores[tier] = self._score(self._rows, np.stack([each.effects for each in fitted]))
            for trait, posterior in zip(tier, fitted, strict=True):
                self._record(trait, posterior, given[trait])
        joint = {trait: self._sum(trait, self._stacked(trait, tier)) for tier in tiers for trait in tier}
        posteriors, scores = zip(*(joint[trait] for trait in sorted(joint)), strict=True)
        standard = _standard(np.stack(scores), np.empty((len(self._rows), 0)))
        return list(posteriors), standard @ standard.T / len(self._rows)

    def _take(self, gwas: Gwas | None) -> np.ndarray:
        """Marks the traits that rise with the GWAS's score; if none does, the one most tied to it."""
        agreement = np.zeros(len(self.people))
        for trait, part in enumerate(self.people if gwas else ()):
            assert gwas
            some = slice(None, None, -(-len(part) // _SAMPLE))
            [score] = self._score(part.rows[some], np.nan_to_num(gwas.z)[None] * self.training.inverse_sd)
            [agreement[trait]] = _z(part.residuals()[some], score[None], part.covariates[some])
        clear = agreement > _GWAS_Z
        return clear if clear.any() else np.arange(len(clear)) == abs(agreement).argmax()

    def _columns(self, trait: int) -> np.ndarray:
        """For its people, the score of each trait that is fitted so far, and then what that score leaves."""
        return np.concatenate([self._scores, self._errors])[:, self._places(trait)]

    def _given(self, trait: int) -> np.ndarray:
        """Those of `_columns` that clearly go with the trait."""
        part = self.people[trait]
        z = abs(_z(part.residuals(), self._columns(trait), part.covariates))
        return np.argsort(-z, kind="stable")[: min((z > _GIVEN_Z).sum(), len(part) // _PEOPLE_PER_GIVEN)]

    def _beside(self, trait: int, given: np.ndarray) -> Labelled:
        part = self.people[trait]
        return replace(part, covariates=np.column_stack([part.covariates, *self._columns(trait)[given]]))

    def _record(self, trait: int, posterior: Posterior, given: np.ndarray) -> None:
        """`posterior` has the effects that are the trait's own. Add those that come with `given` scores."""
        part, places, count = self.people[trait], self._places(trait), len(self.people)
        design = np.column_stack([self._columns(trait)[given].T, np.ones(len(part)), part.covariates])
        weights = np.zeros(2 * count)
        weights[given] = np.linalg.lstsq(design, part.residuals() - self._scores[trait, places])[0][
            : len(given)
        ]
        self._posteriors[trait], self._scores[trait, places] = posterior, posterior.held_out
        self._posteriors[trait], self._scores[trait] = self._sum(
            trait, weights[:count] + np.eye(count)[trait]
        )
        self._errors[trait, places] = part.residuals() - self._scores[trait, places]

    def _stacked(self, trait: int, tier: list[int]) -> np.ndarray:
        """The weights of the held-out scores of its `tier`: posterior means, by coordinate ascent."""
        part, weights = self.people[trait], np.eye(len(self.people))[trait]
        target, *adjusted = _adjusted(
            np.vstack([part.residuals(), self._scores[:, self._places(trait)]]), part.covariates
        )
        noise = np.var(target - adjusted[trait]) + 1e-12
        gram, products = np.inner(adjusted, adjusted) / noise, np.inner(adjusted, target) / noise
        for k in [k for k in tier if gram[k, k] > 1e-9] * _SWEEPS:
            pull, information = products[k] - gram[k] @ weights + gram[k, k] * weights[k], gram[k, k]
            if k == trait:  # alone, its weight is 1 by the model
                fitted = max((pull + _OWN_SD**-2) / (information + _OWN_SD**-2), 0.1)
                weights[k] = fitted if np.count_nonzero(weights) > 1 else 1
                continue
            prior = _SLAB_SD**2 * (target @ target) / noise / information
            variance = 1 / (information + 1 / prior)
            chance = np.exp(-np.logaddexp(0, -(np.log(variance / prior) + pull**2 * variance) / 2))
            weights[k] = chance * pull * variance if chance > _LEAST_CHANCE else 0
        return weights

    def _sum(self, trait: int, weights: np.ndarray) -> tuple[Posterior, np.ndarray]:
        """The posterior and everyone's score, as a weighted sum of the traits'."""
        own, used, scores = self._posteriors[trait], np.flatnonzero(weights).tolist(), weights @ self._scores
        if len(used) == 1:
            return own, self._scores[trait]
        effects = np.sum([weights[k] * self._posteriors[k].effects for k in used], axis=0)
        variances = np.sum([(weights[k] * self._posteriors[k].errors) ** 2 for k in used], axis=0)
        parts = weights**2 * self._scores.var(axis=1) + 1e-300 * (weights != 0)
        return replace(
            own,
            effects=effects,
            errors=np.sqrt(variances),
            held_out=scores[self._places(trait)],
            ranked=np.argsort(-(effects**2 + variances) * self.training.sd**2, kind="stable"),
            tags=self._posteriors[int(parts.argmax())].tags,
            borrowed=1 - (1 - own.borrowed) * parts[[trait]] / parts.sum(),
        ), scores

    def _places(self, trait: int) -> np.ndarray:
        return np.searchsorted(self._rows, self.people[trait].rows)

    def _score(self, rows: np.ndarray, effects: np.ndarray) -> np.ndarray:
        """Rows of `effects` × people."""
        weights = (effects * self.training.sd).T.astype(np.float32)
        parts = [self.training.apply(block) @ weights for block in blocks(self.dosages, rows)]
        # The first process's, since on unlike machines rounding could lead to other choices.
        return self.world.total(np.concatenate(parts).T.astype(np.float64, order="C") * self.world.leads)


def _tiers(sizes: Sequence[int]) -> list[list[int]]:
    """Traits that are known for about as many people, the most plentiful first."""
    tiers: list[list[int]] = []
    for trait in sorted(range(len(sizes)), key=lambda each: -sizes[each]):
        if not tiers or sizes[trait] <= _SCARCE * sizes[tiers[-1][0]]:
            tiers.append([])
        tiers[-1].append(trait)
    return tiers


def _adjusted(values: np.ndarray, covariates: np.ndarray) -> np.ndarray:
    design = np.column_stack([np.ones(len(covariates)), covariates])
    return values - (design @ np.linalg.lstsq(design, values.T)[0]).T


def _standard(values: np.ndarray, covariates: np.ndarray) -> np.ndarray:
    adjusted = _adjusted(values, covariates)
    return adjusted / (adjusted.std(axis=1, keepdims=True) + 1e-12)


def _z(trait: np.ndarray, columns: np.ndarray, covariates: np.ndarray) -> np.ndarray:
    target, *others = _standard(np.vstack([trait, columns]), covariates)
    return np.inner(others, target) / len(target) ** 0.5
