"""Score tests of candidate terms against a fit's residuals, many at a time by matrix products."""

import math
from collections.abc import Iterator

import numpy as np
import torch

from ...network.auto.terms import ONE, ORDER, products
from .cohort import Cohort
from .families import Family, KnownEffects

_MOST_ADDED = 150  # from each family in each round
_LEAST_Z, _BELOW_CHANCE = 2.0, 1.25  # the latter from the highest z that chance gives in a family
_PAIR_WORK, _TRIPLE_WORK = 5e11, 2.5e11  # people × candidates
_MOST_PAIRS, _MOST_IN_TRIPLES = 1 << 23, 400
_STRIP, _MIDDLES = 256, 6  # rows of a triangle, and middles of triples, that are multiplied at once

Tested = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]  # three factors and |z|, which broadcast


class Screen:
    """`cohort` shows features. `varies` says which of them are not constant."""

    def __init__(
        self, cohort: Cohort, residuals: np.ndarray, known: KnownEffects, varies: np.ndarray
    ) -> None:
        self.cohort, self.residuals, self.known, self.varies = cohort, residuals, known, varies
        self.count = len(known.patch)

    def singles(self) -> Tested:
        features = np.flatnonzero(self.varies[: 2 * self.count])
        return features[None], np.array(ONE), np.array(ONE), self._z(np.full((1, ORDER), ONE), features)

    def tokens(self) -> Tested:
        """Every token with every other and with itself, unless both are covariates."""
        features = np.arange(2 * self.count, len(self.varies))
        genetic = ~np.isin(self.known.token(features), 1 + np.arange(self.known.n_covariates))
        z = np.triu(self._z(padded(features[:, None]), features, upper=True)) * (genetic | genetic[:, None])
        return features[:, None], features[None], np.array(ONE), z

    def pairs(self, ranked: np.ndarray, effort: float = 1.0) -> Tested:
        """Every variant with as many of the `ranked` variants as the work allows."""
        hubs = np.unique(self.known.pairs) + self.count
        columns = np.r_[hubs[self.varies[hubs]], ranked]
        most = min(_PAIR_WORK / len(self.cohort), _MOST_PAIRS, len(columns) ** 2)
        rows = columns[: int(effort * most / len(columns)) + 1]
        z = self._z(padded(rows[:, None]), columns, upper=True)
        return rows[:, None], columns[None], np.array(ONE), np.triu(z, 1)

    def extensions(self, ranked: np.ndarray) -> Tested:
        """Every variant with each pair that is known to interact."""
        pairs = self.known.pairs
        return pairs[:, :1], pairs[:, 1:], ranked[None], self._z(padded(pairs), ranked)

    def triples(self, ranked: np.ndarray, effort: float = 1.0) -> Iterator[Tested]:
        """All triples among as many of the `ranked` variants as the work allows."""
        most = min(int((6 * _TRIPLE_WORK / len(self.cohort)) ** (1 / 3)), _MOST_IN_TRIPLES)
        ranked = ranked[
            : most if len(ranked) < 2 * most else most // 2
        ]  # among many, few triples are in reach
        ranked = ranked[: math.ceil(len(ranked) * effort ** (1 / 3))]
        # Each variant in turn is the middle one, between any before it and any after it.
        # Several are taken at once, and multiplied into the shorter side.
        count = len(ranked)
        groups = [(start, min(start + _MIDDLES, count - 1)) for start in range(1, count - 1, _MIDDLES)]
        sums = [
            self.cohort.zeros(2, end - start, *sorted([end - 1, count - start - 1])) for start, end in groups
        ]
        for places, features in self.cohort:
            chosen = features[self.cohort.tensor(ranked)]
            weights = chosen * self.cohort.tensor(self.residuals[places])
            for power in 0, 1:
                for (start, end), total in zip(groups, sums, strict=True):
                    short, long = sorted([chosen[: end - 1], chosen[start + 1 :]], key=len)
                    total[power].flatten(0, 1).addmm_(
                        (weights[start:end, None] * short).flatten(0, 1), long.T
                    )
                chosen, weights = chosen.square(), weights.square()
        for (start, end), total in zip(groups, sums, strict=True):
            for middle, z in enumerate(self._ratio(total), start):
                own = (z if end <= count - start else z.T)[:middle, middle - start :]
                yield ranked[:middle, None], ranked[middle], ranked[None, middle + 1 :], own

    def best(self, tests: list[Tested]) -> tuple[np.ndarray, np.ndarray]:
        """The factors of each family's best candidates, and how many candidates each family had."""
        found, sizes = [], np.zeros(len(Family), int)
        for *factors, z in tests:
            family = np.broadcast_to(self.known.family(*factors), z.shape)
            valid = z > 0
            for one, other in (0, 1), (0, 2), (1, 2):
                a, b = factors[one], factors[other]
                valid &= (
                    (b == ONE) | (self.known.variant(a) != self.known.variant(b)) | (self.known.token(a) >= 0)
                )
            sizes += np.bincount(family[valid], minlength=len(Family))
            valid &= z > _LEAST_Z
            found.append([np.broadcast_to(x, z.shape)[valid] for x in (*factors, family, z)])
        *factors, family, z = map(np.concatenate, zip(*found, strict=True))
        # Among few people, a product that one outlier carries fits well, but cannot reach a high z here.
        least = np.sqrt(2 * np.log(np.maximum(sizes, 1))) - _BELOW_CHANCE
        order = np.argsort(-z, kind="stable")
        order = order[z[order] > least[family[order]]]
        kept = [order[family[order] == kind][:_MOST_ADDED] for kind in Family]
        chosen = np.column_stack(factors)[np.concatenate(kept)]
        return np.unique(-np.sort(-chosen), axis=0), sizes

    def _z(self, parents: np.ndarray, columns: np.ndarray, *, upper: bool = False) -> np.ndarray:
        """|z| of the product of each term of `parents` with each feature of `columns`.

        With `upper`, most of those below the diagonal are left at 0.
        """
        cohort, step = self.cohort, _STRIP if upper else len(parents)
        sums = cohort.zeros(2, len(parents), len(columns))
        for places, features in cohort if len(parents) else ():
            left = products(features, cohort.tensor(parents)).mul_(cohort.tensor(self.residuals[places]))
            right = features.index_select(0, cohort.tensor(columns))
            for power in 0, 1:
                left, right = (left.square_(), right.square_()) if power else (left, right)
                for top in range(0, len(parents), step):
                    sums[power, top : top + step, top:].addmm_(left[top : top + step], right[top:].T)
        return self._ratio(sums)

    def _ratio(self, sums: torch.Tensor) -> np.ndarray:
        """Σ rx / √Σ (rx)², which one person with a rare genotype cannot make large."""
        scores, squares = self.cohort.total(sums)
        return abs(scores) / np.sqrt(squares + 1e-30)


def padded(factors: np.ndarray) -> np.ndarray:
    return np.pad(factors, [(0, 0), (0, ORDER - factors.shape[1])], constant_values=ONE)
