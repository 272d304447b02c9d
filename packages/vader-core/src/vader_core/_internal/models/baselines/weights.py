"""What a baseline run saves: a few arrays, and the lines of numpy that score stored dosages with them."""

from collections.abc import Iterator
from dataclasses import dataclass, fields
from pathlib import Path

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load, save

from ...base.errors import InputError
from ...base.stored import MISSING, SCALE
from ...data.dosages import Standardisation

_BATCH_CELLS = 1 << 21


@dataclass(frozen=True)
class Linear:
    """`offset` plus the sum of weight × ALT dosage."""

    weights: np.ndarray
    offset: np.ndarray  # one value

    def score(self, dosages: np.ndarray, training: Standardisation) -> np.ndarray:
        used = np.flatnonzero(self.weights)
        stored = dosages.take(used, axis=1)
        values = np.where(stored == MISSING, training.mean[used] * SCALE, stored)
        # BLAS would round a person's sum according to their place in the batch.
        return np.einsum("pv,v->p", values, self.weights[used] / SCALE) + self.offset

    def contributions(self, dosages: np.ndarray, training: Standardisation) -> np.ndarray:
        return training.apply(dosages) * (self.weights * training.sd).astype(np.float32)

    def fits(self, n_variants: int) -> bool:
        return self.weights.shape == (n_variants,) and self.offset.shape == (1,)


@dataclass(frozen=True)
class Trees:
    """The sum of the `value` of the leaf that a person reaches in each tree.

    A node sends a person to `left` if their stored dosage of `variant` is at most `threshold`, else to
    `right`. Children come after their parents, and a leaf is its own child.
    """

    roots: np.ndarray
    variant: np.ndarray
    threshold: np.ndarray
    left: np.ndarray
    right: np.ndarray
    value: np.ndarray

    def score(self, dosages: np.ndarray, training: Standardisation) -> np.ndarray:
        paths = self._paths(fill_missing(dosages, training))
        return sum((self.value.take(path[-1]).sum(axis=0, dtype=np.float64) for path in paths), np.zeros(1))

    def contributions(self, dosages: np.ndarray, training: Standardisation) -> np.ndarray:
        """Each split is credited with the change in these people's mean leaf, from a node to its child."""
        result = np.zeros(dosages.size, np.float32)
        offsets = np.arange(len(dosages)) * dosages.shape[1]
        for path in self._paths(fill_missing(dosages, training)):
            leaves, means = self.value.take(path[-1]).ravel(), []
            for nodes in path:
                groups = np.unique(nodes.ravel(), return_inverse=True)[1]
                means.append((np.bincount(groups, leaves) / np.bincount(groups))[groups])
            for nodes, change in zip(path, np.diff(means, axis=0), strict=False):
                np.add.at(result, (offsets + self.variant.take(nodes)).ravel(), change.astype(np.float32))
        return result.reshape(dosages.shape)

    def _paths(self, filled: np.ndarray) -> Iterator[list[np.ndarray]]:
        """For some trees at a time, the nodes (trees, people) at each depth."""
        offsets = np.arange(len(filled)) * filled.shape[1]
        for roots in np.array_split(self.roots, -(-len(self.roots) * len(filled) // (1 << 16))):
            path = [nodes := np.repeat(roots[:, None], len(filled), axis=1)]
            while ((left := self.left.take(nodes)) != nodes).any():
                above = filled.take(offsets + self.variant.take(nodes)) > self.threshold.take(nodes)
                path.append(nodes := np.where(above, self.right.take(nodes), left))
            yield path

    def fits(self, n_variants: int) -> bool:
        nodes = np.arange(self.value.size)
        if any(getattr(self, field.name).shape != nodes.shape for field in fields(self)[1:]):
            return False
        leaf = (self.left == nodes) & (self.right == nodes)
        limits = [(indices, len(nodes)) for indices in (self.roots, self.left, self.right)]
        return (
            all(
                indices.dtype.kind == "i" and indices.size and 0 <= indices.min() <= indices.max() < limit
                for indices, limit in [*limits, (self.variant, n_variants)]
            )
            and self.roots.ndim == 1
            and bool((leaf | (np.minimum(self.left, self.right) > nodes)).all())
        )


@dataclass(frozen=True)
class Network:
    """Fully connected ReLU layers of one width on standardised dosages, then one linear output."""

    first: np.ndarray  # width × variants
    further: np.ndarray  # (layers − 1) × width × width, outputs before inputs
    biases: np.ndarray  # layers × width
    last: np.ndarray  # width
    offset: np.ndarray  # one value

    def score(self, dosages: np.ndarray, training: Standardisation) -> np.ndarray:
        return self._layers(training.apply(dosages))[-1] @ self.last + self.offset

    def contributions(self, dosages: np.ndarray, training: Standardisation) -> np.ndarray:
        """Each standard score times the output's slope in it."""
        scores, slopes = training.apply(dosages), self.last
        for weight, hidden in zip([*self.further[::-1], self.first], self._layers(scores)[::-1], strict=True):
            slopes = (slopes * (hidden > 0)).astype(np.float32) @ weight
        return scores * slopes

    def _layers(self, scores: np.ndarray) -> list[np.ndarray]:
        layers = [scores.astype(np.float64)]
        for weight, bias in zip([self.first, *self.further], self.biases, strict=True):
            layers.append(np.maximum(layers[-1] @ weight.T + bias, 0))
        return layers[1:]

    def fits(self, n_variants: int) -> bool:
        width = self.last.size
        layers = self.biases.size // max(width, 1)
        shapes = [(width, n_variants), (layers - 1, width, width), (layers, width), (width,), (1,)]
        return [getattr(self, field.name).shape for field in fields(self)] == shapes


Weights = Linear | Trees | Network
_KINDS: dict[str, type[Weights]] = {"forest": Trees, "xgboost": Trees, "ffn": Network}


def fill_missing(dosages: np.ndarray, training: Standardisation) -> np.ndarray:
    """Stored dosages with the training mean, rounded to a stored value, in place of each missing one."""
    return np.where(dosages == MISSING, np.rint(training.mean * SCALE).astype(np.uint8), dosages)


def people_per_batch(n_variants: int) -> int:
    return max(1, _BATCH_CELLS // n_variants)


def score_people(
    model: Weights, dosages: np.ndarray, rows: np.ndarray, training: Standardisation
) -> np.ndarray:
    size = people_per_batch(dosages.shape[1])
    batches = (dosages[rows[start : start + size]] for start in range(0, len(rows), size))
    return np.concatenate([model.score(batch, training) for batch in batches])


def write_arrays(path: Path, model: Weights) -> None:
    path.write_bytes(save({name: np.ascontiguousarray(array) for name, array in vars(model).items()}))


def read_arrays(path: Path, method: str, n_variants: int) -> Weights:
    kind = _KINDS.get(method, Linear)
    try:
        arrays = load(path.read_bytes())
    except SafetensorError as error:
        raise InputError(path, f"is cut off or damaged ({error}). Copy the run again.") from error
    if set(arrays) != {field.name for field in fields(kind)} or not kind(**arrays).fits(n_variants):
        raise InputError(path, "does not belong with the files beside it. Copy the whole run again.")
    if not all(np.isfinite(array).all() for array in arrays.values()):
        raise InputError(path, "holds values that are not finite. Copy the run again.")
    return kind(**arrays)
