"""Sparse multiplicative attention: a few pairs of tokens, each of which adds their product."""

import torch
from torch import Tensor, nn

GENOME = 0  # the token of the whole additive score, which is the paper's CLS
LIMIT = 5.0  # of a patch's token, so that no rare genotype makes a product far beyond those seen in training


class PairAttention(nn.Module):
    """The tokens are the genome's, then one for each covariate, then one for each patch that is in a pair.

    A token is one number, with mean 0 and SD about 1. There is no softmax, so a token's sign counts: a
    region may double another's effect in one person and cancel it in the next.
    """

    variants: Tensor  # those that the patch tokens read
    token: Tensor  # of each, counted from the first patch token
    key: Tensor  # its weight there, per SD of its dosage
    patches: Tensor  # of each patch token
    pairs: Tensor  # (pairs, 2): tokens, with a covariate before the genome, and that before a patch
    weight: Tensor  # of each pair

    def __init__(self, n_covariates: int, n_patches: int, n_variants: int, n_pairs: int) -> None:
        super().__init__()
        self.covariates = slice(1, 1 + n_covariates)
        self.register_buffer("variants", torch.zeros(n_variants, dtype=torch.long))
        self.register_buffer("token", torch.zeros(n_variants, dtype=torch.long))
        self.register_buffer("key", torch.zeros(n_variants))
        self.register_buffer("patches", torch.zeros(n_patches, dtype=torch.long))
        self.register_buffer("pairs", torch.zeros(n_pairs, 2, dtype=torch.long))
        self.register_buffer("weight", torch.zeros(n_pairs))

    def tokens(self, genome: Tensor, covariates: Tensor | None, keyed: Tensor) -> Tensor:
        """(people, tokens), given `key` × the standard score of each variant. No covariates count as 0."""
        if covariates is None:
            covariates = genome.new_zeros(len(genome), self.covariates.stop - 1)
        patches = genome.new_zeros(len(genome), len(self.patches)).index_add(1, self.token, keyed)
        return torch.column_stack([genome, covariates, patches.clamp(-LIMIT, LIMIT)])

    def forward(self, tokens: Tensor) -> Tensor:
        return (tokens[:, self.pairs[:, 0]] * tokens[:, self.pairs[:, 1]]) @ self.weight

    def shares(self, tokens: Tensor) -> Tensor:
        """What each token adds per unit of itself.

        Two patches halve their pair. A covariate or the genome is only the setting in which its partner acts.
        """
        first, second = self.pairs.T
        half = ((first == second) | (first >= self.covariates.stop)) / 2
        shares = torch.zeros_like(tokens).index_add_(1, first, tokens[:, second] * self.weight * half)
        return shares.index_add_(1, second, tokens[:, first] * self.weight * (1 - half))
