"""The stages of the regression: pairs of tokens, rounds of screened interactions, and pathways."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
from torch import Tensor

from ...data.regression import regress
from ...network.auto.model import AutoVader
from ...network.auto.pathways import Pathways
from ...network.auto.terms import ONE
from .cohort import Cohort, assign
from .families import Family, KnownEffects
from .fit import Fit
from .pathways import VARIANTS, find_pathways
from .screen import Screen, Tested

LEVEL, PATHWAYS, GAIN, HEAD = range(4)  # the places of a model before its effects, and their count
_STRONG_Z, _KNOWN_Z, _MOST_KNOWN = 1.5, 2.5, 64
_GROWTH_SD = 0.1


@dataclass(frozen=True)
class Stage:
    # The intercept, the weights of the pathways and of the genome's token, then the effects of `Fit`
    model: np.ndarray
    optimism: np.ndarray  # how far each training person has pulled their own score


class Stages:
    """`cohort` has the training people, as `network` shows them. `effort` scales the searches, up to 1."""

    def __init__(self, cohort: Cohort, network: AutoVader, seed: int, effort: float) -> None:
        self.effort = effort
        self.cohort, self.network, self.gain = cohort, network, float(network.head)
        self.fit = Fit(cohort, self.gain * cohort.genome(), np.random.default_rng(seed))
        leading, scale = network.epistasis.variants, cohort.features.scale
        self.varies = np.r_[scale.cpu().numpy().ravel() > 0, np.ones(cohort.tokens.shape[1], bool)]
        # An effect per SD of a leading variant, as one per unit of its feature
        self.per_feature = (network.standardise.scale[leading] / scale[0].clamp(min=1e-30)).cpu().numpy()
        self._posterior = network.projection[leading].cpu().numpy() * self.per_feature
        patch = network.patch[leading].cpu().numpy()
        self.known = KnownEffects(
            patch, np.zeros(len(patch), bool), np.empty((0, 2), np.int64), self.fit.n_covariates
        )
        self.sizes = np.zeros(len(Family), int)  # the candidates that each family had
        self.pathways = Pathways(0, 0).to(cohort.world.device)
        self.straight = np.empty(0, np.int64), np.empty(0)  # the variants of the pathways, and their slopes

    def pairs_of_tokens(self) -> Stage:
        screen = Screen(self.cohort, self.fit.residuals, self.known, self.varies)
        return self._update(screen, [screen.tokens()])

    def interactions(self, *, pairs: bool, all_triples: bool, tokens: bool) -> Stage:
        self.known, ranked = self._known_effects(), self.ranked()
        screen = Screen(self.cohort, self.fit.residuals, self.known, self.varies)
        tests = [
            screen.singles(),
            screen.extensions(ranked),
            *([screen.pairs(ranked, self.effort)] if pairs else ()),
        ]
        tests += [
            *(screen.triples(ranked, self.effort) if all_triples else ()),
            *([screen.tokens()] if tokens else ()),
        ]
        return self._update(screen, tests)

    def with_pathways(self, tries: int) -> Stage:
        """Pathways among the leading variants, and the terms fitted again beside them."""
        cohort = self.cohort
        fit = self.fit
        variants = np.sort(self.ranked()[:VARIANTS])
        inputs = cohort.collect(lambda features: features[cohort.tensor(variants)], len(variants))
        found = np.zeros((tries, len(variants) + 2), np.float32)
        if tries and cohort.world.leads:
            found = find_pathways(fit, inputs, self._linear()[variants], tries, self.effort)
        found = cohort.shared(found)
        if not len(found := found[found[:, -1] != 0]):
            return self.current()
        pathways = Pathways(len(found), len(variants))
        assign(pathways, variants=variants, weight=found[:, :-2], bias=found[:, -2], height=found[:, -1])
        self.pathways = pathways.to(cohort.world.device)
        outputs = cohort.collect(pathways.each, len(found))
        assign(pathways, sd=outputs.std(axis=1))
        # The posterior already has the straight part of each pathway, so only the bend is added.
        members = found[:, :-2].any(axis=0)
        design = np.c_[np.ones(len(cohort)), inputs[members].T]
        self.straight = variants[members], np.linalg.lstsq(design, outputs.sum(axis=0), 1e-6)[0][1:]
        (bends,) = cohort.collect(self._bends, 1)
        fit.scores = fit.scores + bends - bends.mean()
        fit.update(self.family, self.sizes)
        return self.current(bends.mean())

    def current(self, mean_of_pathways: float = 0.0) -> Stage:
        level = self.fit.scores.mean() - mean_of_pathways - self.gain * self.cohort.genome().mean()
        head = level, len(self.pathways.height) > 0, self.gain
        return Stage(np.r_[head, self.fit.effects], self.fit.optimism)

    def widened(self, models: Sequence[np.ndarray]) -> np.ndarray:
        """`models` with no effect of the terms that came after them."""
        return np.array([np.pad(model, (0, HEAD + len(self.fit.effects) - len(model))) for model in models])

    def covariates_only(self, model: np.ndarray) -> np.ndarray:
        """`model` with its intercept and covariates, and nothing genetic."""
        kept = model.copy()
        kept[PATHWAYS] = kept[GAIN] = kept[HEAD + self.fit.n_covariates :] = 0
        return kept

    def attention_only(self, model: np.ndarray) -> np.ndarray:
        return model * np.r_[np.zeros(HEAD + self.fit.n_covariates), self.of_tokens]

    def outputs(self, models: Sequence[np.ndarray], cohort: Cohort) -> np.ndarray:
        """(models, people)."""
        rows = self.widened(models)
        scores = rows[:, [LEVEL]] + rows[:, [GAIN]] * cohort.genome() + self.fit.times(rows[:, HEAD:], cohort)
        if rows[:, PATHWAYS].any():
            scores += rows[:, [PATHWAYS]] * cohort.collect(self._bends, 1)
        return scores

    @property
    def family(self) -> np.ndarray:
        return self.known.family(*self.fit.factors.T)

    def clear(self) -> np.ndarray:
        """The products of features that have a clear effect, the largest first."""
        z = abs(self.fit.z) * (self.fit.factors[:, 1] != ONE)
        return np.argsort(-z, kind="stable")[: (z > _KNOWN_Z).sum()]

    def ranked(self) -> np.ndarray:
        """The leading variants that vary, by the largest effect among their terms."""
        factors, importance = self.fit.factors, self._linear_z()
        terms, places = np.nonzero((factors != ONE) & ~self.of_tokens[:, None])
        np.maximum.at(importance, self.known.variant(factors[terms, places]), abs(self.fit.z[terms]))
        order = np.argsort(-importance, kind="stable")
        return order[self.varies[order]]

    @property
    def of_tokens(self) -> np.ndarray:
        return self.known.token(self.fit.factors[:, 0]) >= 0

    def _bends(self, features: Tensor) -> Tensor:
        variants, slopes = map(self.cohort.tensor, self.straight)
        return self.pathways(features) - slopes.float() @ features[variants]

    def _linear(self) -> np.ndarray:
        """Each leading variant's additive effect, per unit of its feature."""
        fit, linear = self.fit, self.gain * self._posterior
        changed = self.family == Family.ADDITIVE
        linear[fit.factors[changed, 0]] += fit.effects[fit.n_covariates :][changed]
        return linear

    def _linear_z(self) -> np.ndarray:
        return abs(self._linear()) * np.sqrt(self.fit.precision * len(self.cohort))

    def _update(self, screen: Screen, tests: list[Tested]) -> Stage:
        factors, tested = screen.best(tests)
        self.sizes = np.where(tested > 0, tested, self.sizes)
        self.fit.add(factors)
        self.fit.update(self.family, self.sizes)
        if not self.cohort.people.trait.quantitative:  # log odds grow as more of the trait is explained
            additive, people = self.gain * self.cohort.genome(), self.cohort.people
            (level, growth), _ = regress(
                additive, people.labels, people.trait, offset=self.fit.scores, ridge=_GROWTH_SD**-2
            )
            self.fit.scores = self.fit.scores + level + growth * additive
            self.gain *= 1 + growth
        return self.current()

    def _known_effects(self) -> KnownEffects:
        variants, used = self.known.variant(self.fit.factors), self.fit.factors != ONE
        known = [term for term in self.clear() if not self.of_tokens[term]]
        pairs = [pair for term in known for pair in combinations(sorted(variants[term, used[term]]), 2)]
        distinct = np.array(list(dict.fromkeys(pairs))[:_MOST_KNOWN], np.int64).reshape(-1, 2)
        return replace(self.known, strong=self._linear_z() > _STRONG_Z, pairs=distinct)
