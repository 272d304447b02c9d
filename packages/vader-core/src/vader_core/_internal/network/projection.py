"""From stored dosages to a token per patch."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import gelu, pad

from ..base.stored import MISSING, SCALE
from ..data.dosages import Standardisation
from ..data.kernels import patch_sums

_ALL = slice(None)
_WIDE = 4096  # variants, which repay a kernel


def as_stored(dosages: Tensor) -> Tensor:
    """uint8 is taken as stored. Any other type counts ALT alleles, with NaN where missing."""
    if dosages.dtype == torch.uint8:
        return dosages
    return (dosages.float().clamp(0, 2) * SCALE).round().nan_to_num(MISSING).to(torch.uint8)


class Standardise(nn.Module):
    """Bytes to standard scores, on the model's device. Missing values and constant variants give 0."""

    centre: Tensor
    scale: Tensor

    def __init__(self, standardisation: Standardisation) -> None:
        super().__init__()
        arrays = {"centre": standardisation.mean * SCALE, "scale": standardisation.inverse_sd / SCALE}
        for name, array in arrays.items():
            self.register_buffer(name, torch.from_numpy(array).float(), persistent=False)

    def forward(self, dosages: Tensor, variants: Tensor | slice = _ALL) -> Tensor:
        """`dosages` are those of `variants`."""
        return self.centred(dosages, variants).mul_(self.scale[variants])

    def centred(self, dosages: Tensor, variants: Tensor | slice = _ALL) -> Tensor:
        centred = dosages.float().sub_(self.centre[variants])
        return centred.masked_fill_(dosages == MISSING, 0) if has_missing(dosages) else centred

    def weighted_sum(self, dosages: Tensor, weights: Tensor) -> Tensor:
        """Of each person's standard scores."""
        weights = weights * self.scale
        if not dosages.is_cpu or weights.requires_grad or len(weights) < _WIDE:
            return self.centred(dosages) @ weights
        whole, stored = np.array([0, len(weights)]), dosages.contiguous().numpy()
        return torch.from_numpy(patch_sums(stored, self.centre.numpy(), weights.numpy(), whole)[:, 0])


def of_variants(dosages: Tensor, variants: Tensor) -> Tensor:
    """`dosages[:, variants]`, in a third of the time."""
    return dosages.gather(1, variants.expand(len(dosages), -1))


def has_missing(dosages: Tensor) -> bool:
    """Whether it may have. On a GPU, to look would hold up the queue."""
    return not dosages.is_cpu or (dosages.numel() > 0 and int(dosages.numpy().max()) == MISSING)


class PatchProjection(nn.Module):
    """A linear layer of its own for each patch, then GELU.

    The layers are stacked in one matrix with a row per variant. Patches whose sizes round up to the same
    power of two form a bucket, which is one batched product; so padding at most doubles the work.
    """

    slots: Tensor  # bucket by bucket, the variant in each slot; one past the last variant for padding
    places: Tensor  # each patch's place in bucket order

    def __init__(self, patch_sizes: Sequence[int], width: int) -> None:
        super().__init__()
        sizes = np.asarray(patch_sizes, np.int64)
        starts, n_variants = sizes.cumsum() - sizes, int(sizes.sum())
        padded = 2 ** np.ceil(np.log2(sizes)).astype(np.int64)
        self.buckets = [(int((padded == size).sum()), int(size)) for size in np.unique(padded)]
        slots = []
        for _, size in self.buckets:
            members, steps = padded == size, np.arange(size)
            slots.append(np.where(steps < sizes[members, None], starts[members, None] + steps, n_variants))
        self.register_buffer("slots", torch.from_numpy(np.concatenate(slots, axis=None)), persistent=False)
        places = padded.argsort(kind="stable").argsort()
        self.register_buffer("places", torch.from_numpy(places), persistent=False)

        self.weight = nn.Parameter(torch.empty(n_variants, width))
        self.bias = nn.Parameter(torch.empty(len(sizes), width))
        for weight, bias in zip(self.weight.data.split(list(patch_sizes)), self.bias.data, strict=True):
            bound = len(weight) ** -0.5  # as nn.Linear starts
            weight.uniform_(-bound, bound)
            bias.uniform_(-bound, bound)

    def forward(self, scores: Tensor) -> Tensor:
        """(people, variants) to (people, patches, width)."""
        lengths = [count * size for count, size in self.buckets]
        inputs = pad(scores.T, (0, 0, 0, 1)).index_select(0, self.slots).split(lengths)
        # Padding has an input of 0, so any row of weights serves for it.
        weights = self.weight.index_select(0, self.slots % len(self.weight)).split(lengths)
        products = [
            x.unflatten(0, bucket).mT @ weight.unflatten(0, bucket)  # (patches, people, width)
            for bucket, x, weight in zip(self.buckets, inputs, weights, strict=True)
        ]
        return gelu(torch.cat(products).index_select(0, self.places).transpose(0, 1).contiguous() + self.bias)
