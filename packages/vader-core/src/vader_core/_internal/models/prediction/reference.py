"""`predict --reference`: where a score stands among a panel's people of like ancestry."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import eigh

from ...base.adjustment import COMPONENTS, LEAST_PEOPLE, Adjustment, warn_if_few
from ...base.burdens import are_burdens
from ...base.errors import InputError
from ...base.kinship.calls import pack_informative, spread
from ...base.kinship.kin import find_kin
from ...base.stored import MISSING, SCALE
from ...data.columns import fit_standardisation, people_blocks, variant_blocks
from ...data.dataset import Dataset
from ...data.dosages import Standardisation, blocks
from .likeness import Likeness, choose_markers, distances

log = logging.getLogger(__name__)

_MARKERS = 16_384
_MOST_PEOPLE = 4000  # a larger panel is sampled
_LEAST_CALLED, _LEAST_MAF = 0.5, 0.02
_NEIGHBOURS, _MOST_R2 = 32, 0.2
_ABOVE_NOISE = 1.5  # times as far as chance lifts the largest eigenvalue above the mean


@dataclass(frozen=True)
class Axes:
    """A panel's principal components of ancestry, each with SD 1 in the panel."""

    markers: np.ndarray
    panel: Standardisation  # of the markers
    loadings: np.ndarray  # markers × components: the standard scores that a component of 1 predicts

    @classmethod
    def fit(cls, markers: np.ndarray, stored: np.ndarray) -> tuple["Axes", np.ndarray, np.ndarray]:
        """Also returns the panel's components: as fitted, and as if each person were projected anew.

        A component that chance could give is left out: it would only take away from the score itself.
        """
        panel = Standardisation.fit(stored, np.arange(len(stored)))
        kept = _unlinked(scores := panel.apply(stored))
        scores, people = scores[:, kept], len(stored)
        gram = (scores @ scores.T).astype(np.float64)
        values, vectors = eigh(gram, subset_by_index=[people - COMPONENTS, people - 1])
        fewer, more = sorted([people, len(kept)])
        real = values > more + _ABOVE_NOISE * (fewer + 2 * (fewer * more) ** 0.5)
        values, vectors = values[real], vectors[:, real] * people**0.5
        axes = cls(markers[kept], panel.of(kept), scores.T @ vectors / people)
        return axes, vectors, vectors * (1 - gram.diagonal()[:, None] / values).clip(0)

    def project(self, stored: np.ndarray) -> np.ndarray:
        """By least squares on the markers that each person has."""
        count = self.loadings.shape[1]
        products = np.einsum("vi,vj->vij", self.loadings, self.loadings).reshape(len(self.markers), count**2)
        information = ((stored != MISSING) @ products).reshape(len(stored), count, count) + np.eye(
            count
        ) / 1e3
        return np.linalg.solve(information, (self.panel.apply(stored) @ self.loadings)[..., None])[..., 0]


def _unlinked(scores: np.ndarray) -> np.ndarray:
    """Pruning keeps a component from following one region, which may be the score's largest."""
    by_marker, people = np.ascontiguousarray(scores.T), len(scores)
    kept: list[int] = []
    for marker, own in enumerate(by_marker):
        if not (np.square(by_marker[kept[-_NEIGHBOURS:]] @ own / people) > _MOST_R2).any():
            kept.append(marker)
    return np.array(kept, np.intp)


@dataclass(frozen=True)
class Standing:
    z: np.ndarray
    percentile: np.ndarray
    unlike: np.ndarray  # whether the panel lacks the person's ancestry


class Reference:
    """The panel `data`, with a model's variants, at its people `rows`.

    `score` gives the genetic scores of stored dosages, and `explain` what each variant adds to them.
    """

    def __init__(
        self,
        data: Dataset,
        rows: np.ndarray,
        score: Callable[[np.ndarray], np.ndarray],
        explain: Callable[[np.ndarray], np.ndarray],
    ) -> None:
        rows = _unrelated(data, rows[spread(len(rows), _MOST_PEOPLE)])
        self.score, self.explain, everything = score, explain, np.arange(len(data.variants))
        called = [(block != MISSING).mean(axis=1) for _, block in variant_blocks(data, everything, rows)]
        # A carrier stands out even among people who were not sequenced, since few of those are carriers.
        self.burdens = are_burdens(data.variants)
        self.lacking = (np.concatenate(called) < _LEAST_CALLED) & ~self.burdens
        mean = fit_standardisation(data, everything, rows).mean
        markers = choose_markers(
            data.variants, ~self.lacking & (abs(mean - 1) < 1 - 2 * _LEAST_MAF), _MARKERS
        )
        self.data, self.rows = data, rows
        self.axes, self.components, projected = Axes.fit(markers, _gather(data, markers, rows))
        self.frequencies = self._regress(mean)
        self.markers = choose_markers(data.variants, ~self.lacking, _MARKERS)

        scores, measured, _ = self._measure(data, rows, self.components, rescale=False)
        self.adjustment = Adjustment.fit(scores, projected)
        measured[:, 0] /= np.maximum(1 - self._leverage(self.components), 0.5)
        self.likeness = Likeness.fit(measured)
        log.info(
            "Percentiles are among %s unrelated people of %s, with %d components of ancestry.",
            f"{len(rows):,}", data.name, self.components.shape[1],
        )  # fmt: skip

    def place(self, data: Dataset) -> Standing:
        rows = np.arange(len(data.ids))
        components = np.concatenate(
            [self.axes.project(b) for b in people_blocks(data, self.axes.markers, rows)]
        )
        scores, measured, left_sd = self._measure(data, rows, components, rescale=True)
        measured[:, 0] /= 1 + self._leverage(components)
        unlike = self.likeness.is_unlike(measured)
        z = np.where(unlike, np.nan, self.adjustment.z(scores, components) / left_sd)
        return Standing(z, self.adjustment.percentile(z), unlike)

    def _leverage(self, components: np.ndarray) -> np.ndarray:
        """The error of a person's expected dosages, as a share of their variance."""
        return (1 + np.square(components).sum(axis=1)) / len(self.rows)

    def _regress(self, mean: np.ndarray) -> np.ndarray:
        """(1 + components) × variants: the lines that give a person's expected dosages."""
        solver = np.linalg.pinv(np.column_stack([np.ones(len(self.rows)), self.components]))
        lines = [
            solver @ np.where(block == MISSING, mean[part, None], block / SCALE).T
            for part, block in variant_blocks(self.data, np.arange(len(mean)), self.rows)
        ]
        return np.concatenate(lines, axis=1)

    def _expected(self, components: np.ndarray, variants: np.ndarray) -> np.ndarray:
        return (self.frequencies[0, variants] + components @ self.frequencies[1:, variants]).clip(0, 2)

    def _measure(
        self, data: Dataset, rows: np.ndarray, components: np.ndarray, *, rescale: bool
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Scores on the panel's variants, `distances`, and how much of the SD is left by missing dosages.

        Those are as the person's ancestry expects: the training mean would draw them towards another one.
        """
        scores, measured, left_sd, end = [], [], np.ones(len(rows)), 0
        for stored in blocks(data.dosages, rows):
            people = slice(end, end := end + len(stored))
            own = components[people]
            measured.append(distances(stored[:, self.markers], self._expected(own, self.markers)))
            missing = (stored == MISSING) & ~self.lacking & ~self.burdens
            if len(gaps := np.flatnonzero(missing.any(axis=0))):
                expected = np.rint(SCALE * self._expected(own, gaps)).astype(np.uint8)
                stored[:, gaps] = np.where(missing[:, gaps], expected, stored[:, gaps])
                if rescale:
                    whole = self._deviations.sum(axis=0)
                    left = whole - missing[:, gaps].astype(np.float32) @ self._deviations[gaps]
                    left_sd[people] = (left.std(axis=1) / max(whole.std(), 1e-30)).clip(1e-3)
            stored[:, self.lacking] = MISSING
            scores.append(self.score(stored))
        return np.concatenate(scores), np.concatenate(measured), left_sd

    @cached_property
    def _deviations(self) -> np.ndarray:
        """Variants × some people of the panel: what each adds to the score, beyond their ancestry."""
        size = min(len(self.rows), max(64, (1 << 24) // len(self.lacking)), 256)
        some = spread(len(self.rows), size)
        stored = self.data.dosages[self.rows[some]]
        stored[:, self.lacking] = MISSING
        parts = self.explain(stored)
        basis = np.linalg.qr(np.column_stack([np.ones(size), self.components[some]]))[0].astype(np.float32)
        return np.ascontiguousarray((parts - basis @ (basis.T @ parts)).T)


def _unrelated(data: Dataset, rows: np.ndarray) -> np.ndarray:
    if len(rows) >= LEAST_PEOPLE:
        markers = choose_markers(data.variants, np.ones(len(data.variants), bool), _MARKERS)
        rows = rows[find_kin(pack_informative(_gather(data, markers, rows))).unrelated()]
    if (people := len(rows)) < LEAST_PEOPLE:
        raise InputError(
            data.name,
            f"has {people:,} unrelated people with enough coverage, and a reference needs {LEAST_PEOPLE}. "
            "Use a larger panel with the model's variants, such as 1000 Genomes.",
        )
    warn_if_few(people, data.name)
    return rows


def _gather(data: Dataset, markers: np.ndarray, rows: np.ndarray) -> np.ndarray:
    return np.concatenate(list(people_blocks(data, markers, rows)))
