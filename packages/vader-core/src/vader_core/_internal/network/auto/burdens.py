"""What the burdens of rare variants add: an effect for each rare allele, with no interactions."""

import torch
from torch import Tensor, nn

from ...base.stored import MISSING, SCALE


class BurdenEffects(nn.Module):
    variants: Tensor  # the columns of the burdens that have an effect
    mean: Tensor  # of each, in the training people. It stands for a set that was not sequenced.
    weight: Tensor

    def __init__(self, count: int) -> None:
        super().__init__()
        self.register_buffer("variants", torch.zeros(count, dtype=torch.long))
        self.register_buffer("mean", torch.zeros(count))
        self.register_buffer("weight", torch.zeros(count))

    def forward(self, dosages: Tensor) -> Tensor:
        """(people, `variants`), from the stored dosages of all variants."""
        own = dosages[:, self.variants]
        return (own / SCALE - self.mean).masked_fill_(own == MISSING, 0) * self.weight
