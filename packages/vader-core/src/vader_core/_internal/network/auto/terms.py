"""A weighted sum of terms, each a product of one to three features of variants."""

import torch
from torch import Tensor, nn

from ...base.stored import MISSING, SCALE
from ..projection import has_missing

ORDER = 3
ONE = -1  # the factor that pads a term of lower order: the last feature, which is 1 for everyone


class Features(nn.Module):
    """Of m variants, feature j is variant j's dosage and feature m + j its dominance deviation.

    That deviation is heterozygosity, min(dosage, 2 − dosage), less its regression on the dosage. Both are
    centred and scaled by the training people.
    """

    centre: Tensor  # (2, variants), in stored units
    scale: Tensor  # (2, variants)
    slope: Tensor  # of heterozygosity on the centred dosage

    def __init__(self, n_variants: int) -> None:
        super().__init__()
        self.register_buffer("centre", torch.zeros(2, n_variants))
        self.register_buffer("scale", torch.zeros(2, n_variants))
        self.register_buffer("slope", torch.zeros(n_variants))

    def forward(self, dosages: Tensor, filled: Tensor, spare: int = 0) -> Tensor:
        """(2 × variants + `spare` + 1, people), from stored dosages before and after filling."""
        filled = filled.T.contiguous()
        features = self.slope.new_empty(2 * len(filled) + spare + 1, len(dosages))
        features[ONE] = 1
        both = features[: 2 * len(filled)].unflatten(0, (2, -1))
        additive, dominance = both
        additive.copy_(filled)
        dominance.copy_(torch.minimum(filled, 2 * SCALE - filled))
        both -= self.centre[:, :, None]
        dominance.addcmul_(additive, self.slope[:, None], value=-1)
        both *= self.scale[:, :, None]
        if has_missing(dosages):  # a filled dosage near 1 is doubt, not heterozygosity
            dominance.masked_fill_((dosages == MISSING).T, 0)
        return features


def products(features: Tensor, factors: Tensor) -> Tensor:
    """(terms, people), for `factors` (terms, ORDER)."""
    values = features.index_select(0, factors[:, 0] % len(features))
    for column in factors.T[1:]:
        rows = (column != ONE).nonzero()[:, 0]
        values.index_copy_(0, rows, values.index_select(0, rows) * features.index_select(0, column[rows]))
    return values


class Terms(nn.Module):
    factors: Tensor  # (terms, ORDER)
    mean: Tensor  # of each product in the training people
    sd: Tensor
    weight: Tensor
    intercept: Tensor

    def __init__(self, count: int) -> None:
        super().__init__()
        self.register_buffer("factors", torch.zeros(count, ORDER, dtype=torch.long))
        for name in "mean", "sd", "weight":
            self.register_buffer(name, torch.zeros(count))
        self.register_buffer("intercept", torch.zeros(()))

    def contributions(self, features: Tensor) -> Tensor:
        """(terms, people). Each term's averages 0 in the training people."""
        return products(features, self.factors).sub_(self.mean[:, None]).mul_(self.weight[:, None])

    def forward(self, features: Tensor) -> Tensor:
        return self.intercept + self.contributions(features).sum(0)
