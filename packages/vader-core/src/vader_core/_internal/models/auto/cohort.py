"""The leading variants and the tokens of some people, and sums over them that all processes share in."""

from collections.abc import Callable, Iterator

import numpy as np
import torch
from torch import Tensor

from ...base.stored import MISSING
from ...data.dosages import Labelled, map_blocks
from ...data.kernels import patch_sums
from ...network.auto.attention import GENOME, LIMIT
from ...network.auto.model import AutoVader
from ...network.auto.terms import ONE, Features
from ...network.devices import send
from ...network.world import World

_BLOCK_VALUES, _MOST_PEOPLE = 1 << 21, 2048
_CACHED_VALUES = 1 << 25


class Cohort:
    """This process's share of `people`, read once through the fill, the projection and the tokens of `model`.

    That is as `start_network` makes it, with the keys of the tokens equal to the projection.
    A block shows the rows of `features`, with the tokens put before its last row.
    """

    def __init__(self, dosages: np.ndarray, people: Labelled, model: AutoVader, world: World) -> None:
        self.people, self.world, self.features = people, world, model.epistasis.features
        self.mine = slice(*(len(people) * (world.rank + step) // world.size for step in (0, 1)))
        leading, covariates = model.epistasis.variants, self.tensor(people.covariates[self.mine])
        self.stored, self.filled = leading.new_empty(2, len(covariates), len(leading), dtype=torch.uint8)
        first, start = model.attention.covariates.stop, 0
        self.tokens = self.zeros(len(covariates), first + len(model.attention.patches))
        self.tokens[:, model.attention.covariates] = covariates
        for stored, filled, tokens in map_blocks(_reader(model), dosages, people.rows[self.mine]):
            places, own = slice(start, start := start + len(stored)), self.tensor(tokens)
            self.stored[places], self.filled[places] = self.tensor(stored), self.tensor(filled)
            self.tokens[places, GENOME], self.tokens[places, first:] = own[:, 0], own[:, 1:]
        self._cache: dict[int, Tensor] = {}

    def __len__(self) -> int:
        return len(self.people)

    def __iter__(self) -> Iterator[tuple[slice, Tensor]]:
        """Each block's places among `people`, and what it shows, which must not be changed."""
        size = min(_BLOCK_VALUES // self.stored.shape[1], _MOST_PEOPLE)
        for start in range(0, len(self.stored), size):
            own = slice(start, min(start + size, len(self.stored)))
            if (block := self._cache.get(start)) is None:
                block = _with_tokens(self.features, self.stored[own], self.filled[own], self.tokens[own])
            if own.stop * self.stored.shape[1] <= _CACHED_VALUES:
                self._cache[start] = block
            yield slice(self.mine.start + start, self.mine.start + own.stop), block

    def genome(self) -> np.ndarray:
        """Everyone's token of the whole additive score."""
        values = self.zeros(len(self))
        values[self.mine] = self.tokens[:, GENOME]
        return self.total(values).astype(np.float64)

    def collect(self, function: Callable[[Tensor], Tensor], rows: int) -> np.ndarray:
        """(rows, people), from what `function` gives for each block of every process."""
        results = self.zeros(rows, len(self))
        for places, block in self:
            results[:, places] = function(block)
        return self.total(results)

    def shared(self, array: np.ndarray) -> np.ndarray:
        """The first process's `array`. On unlike machines each one's own would differ, and drift apart."""
        return self.total(self.tensor(array * self.world.leads)).astype(np.float64)

    def tensor(self, array: np.ndarray) -> Tensor:
        return send(np.array(array, np.float32) if array.dtype == np.float64 else array, self.world.device)

    def zeros(self, *shape: int) -> Tensor:
        return torch.zeros(shape, device=self.world.device)

    def total(self, sums: Tensor) -> np.ndarray:
        """`sums` over all processes."""
        return self.world.sum(sums).cpu().numpy()


def _reader(model: AutoVader) -> Callable[[np.ndarray], tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """From a block to its leading variants, as stored and filled, and its genetic tokens."""
    buffers: tuple[Tensor, ...] = model.standardise.centre, model.projection * model.standardise.scale
    buffers += model.epistasis.variants, model.attention.patches, model.patch.bincount().cumsum(0)
    centre, weights, leading, patches, ends = (each.cpu().numpy() for each in buffers)

    def read(block: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        filled = stored = block.take(leading, axis=1)
        if block.max() == MISSING:
            block = model.fill(send(block, model.device)).cpu().numpy()
            filled = block.take(leading, axis=1)
        sums = patch_sums(np.ascontiguousarray(block), centre, weights, np.r_[0, ends])
        return stored, filled, np.column_stack([sums.sum(axis=1), sums[:, patches].clip(-LIMIT, LIMIT)])

    return read


def _with_tokens(features: Features, stored: Tensor, filled: Tensor, tokens: Tensor) -> Tensor:
    rows = features(stored, filled, spare=tokens.shape[1])
    rows[ONE - tokens.shape[1] : ONE] = tokens.T
    return rows


def assign(module: torch.nn.Module, **buffers: np.ndarray | float) -> None:
    for name, values in buffers.items():
        module.get_buffer(name).copy_(torch.as_tensor(values))
