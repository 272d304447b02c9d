"""The default model: patches to tokens, attention between tokens, and a head that sums up."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from ...base.stored import SCALE
from ...data.dosages import Standardisation
from ..projection import Standardise, as_stored, of_variants
from .attention import GENOME, PairAttention
from .background import Background
from .burdens import BurdenEffects
from .fill import Fill
from .pathways import Pathways
from .terms import ONE, Features, Terms


class Epistasis(nn.Module):
    """What the leading variants do beyond their additive effects, at a finer grain than patches."""

    variants: Tensor

    def __init__(self, features: Features, terms: Terms, pathways: Pathways, background: Background) -> None:
        super().__init__()
        self.register_buffer("variants", torch.zeros(len(features.slope), dtype=torch.long))
        self.features, self.terms, self.pathways, self.background = features, terms, pathways, background

    def forward(self, dosages: Tensor, filled: Tensor) -> Tensor:
        features = self._features(dosages, filled)
        return self.terms(features) + self.pathways(features) + self.background(features)

    def contributions(self, dosages: Tensor, filled: Tensor) -> Tensor:
        """(people, `variants`), summing to the output less the intercept. Factors share a term equally."""
        features = self._features(dosages, filled)
        used = self.terms.factors != ONE
        shares = self.terms.contributions(features) / used.sum(1, keepdim=True)
        result = self.background.contributions(features)
        result.index_add_(0, self.terms.factors[used] % len(self.variants), shares[used.nonzero()[:, 0]])
        return result.index_add_(0, self.pathways.variants, self.pathways.contributions(features)).T

    def additive_weights(self) -> Tensor:
        """The parts that are a line in one dosage, per stored unit."""
        first, *others = self.terms.factors.T
        additive = (first < len(self.variants)) & (torch.stack(others) == ONE).all(0)
        background = self.background.loadings @ self.background.linear
        weights = torch.zeros_like(self.features.slope)
        weights[: len(background)] = background
        return weights.index_add_(0, first[additive], self.terms.weight[additive]) * self.features.scale[0]

    def _features(self, dosages: Tensor, filled: Tensor) -> Tensor:
        own = of_variants(dosages, self.variants)
        return self.features(own, own if filled is dosages else of_variants(filled, self.variants))


class AutoVader(nn.Module):
    """Dosages (people, variants), and standardised covariates if there are any, to a logit per person.

    The covariates only change the effects of genes. Their own effects are the calibration's.
    """

    patch: Tensor  # of each variant
    projection: Tensor  # its posterior effect per SD, scaled so that the genome's token has SD 1
    head: Tensor  # the weight of that token

    def __init__(
        self,
        patch_sizes: Sequence[int],
        standardisation: Standardisation,
        fill: Fill,
        attention: PairAttention,
        epistasis: Epistasis,
    ) -> None:
        super().__init__()
        self.register_buffer("patch", torch.repeat_interleave(torch.tensor(patch_sizes)), persistent=False)
        self.register_buffer("projection", torch.zeros(len(self.patch)))
        self.register_buffer("head", torch.zeros(()))
        self.n_patches, self.standardise = len(patch_sizes), Standardise(standardisation)
        self.fill, self.attention, self.epistasis = fill, attention, epistasis
        self.burdens: BurdenEffects | None = None

    @property
    def device(self) -> torch.device:
        return self.patch.device

    def forward(self, dosages: Tensor, covariates: Tensor | None = None) -> Tensor:
        genetic, moderation = self.outputs(as_stored(dosages), covariates).T
        return genetic + moderation

    def outputs(self, dosages: Tensor, covariates: Tensor | None) -> Tensor:
        """(people, 2): the logit with average covariates, and what the person's own change in it."""
        filled = self.fill(dosages)
        tokens = self.tokens(filled, covariates)
        attended = self.attention(tokens)
        tokens = tokens.clone()
        tokens[:, self.attention.covariates] = 0
        usual = self.attention(tokens)
        genetic = self.head * tokens[:, GENOME] + usual + self.epistasis(dosages, filled)
        if self.burdens:
            genetic = genetic + self.burdens(dosages).sum(1)
        return torch.column_stack([genetic, attended - usual])

    def tokens(self, filled: Tensor, covariates: Tensor | None) -> Tensor:
        genome = self.standardise.weighted_sum(filled, self.projection)
        read, key = self.attention.variants, self.attention.key
        return self.attention.tokens(
            genome, covariates, self.standardise(of_variants(filled, read), read) * key
        )

    @torch.no_grad()
    def contributions(self, dosages: Tensor, covariates: Tensor | None = None) -> Tensor:
        """What each patch adds to a person's logit. The sum over patches is the logit less the intercept."""
        filled, attention = self.fill(dosages), self.attention
        tokens = self.tokens(filled, covariates)
        shares, own = attention.shares(tokens), slice(attention.covariates.stop, None)
        additive = self.standardise.centred(filled).mul_(self.projection * self.standardise.scale)
        result = additive.new_zeros(len(dosages), self.n_patches).index_add_(1, self.patch, additive)
        result *= self.head + shares[:, GENOME, None]
        result.index_add_(1, attention.patches, tokens[:, own] * shares[:, own])
        if self.burdens:
            result.index_add_(1, self.patch[self.burdens.variants], self.burdens(dosages))
        finer = self.epistasis.contributions(dosages, filled)
        return result.index_add_(1, self.patch[self.epistasis.variants], finer)

    @torch.no_grad()
    def variant_contributions(self, dosages: Tensor) -> Tensor:
        """`contributions` by variant, with average covariates."""
        filled, attention = self.fill(dosages), self.attention
        shares = attention.shares(self.tokens(filled, None))
        scores = self.standardise(filled)
        keyed = scores[:, attention.variants] * attention.key
        result = scores.mul_(self.projection).mul_(self.head + shares[:, GENOME, None])
        result.index_add_(
            1, attention.variants, keyed * shares[:, attention.covariates.stop + attention.token]
        )
        if self.burdens:
            result.index_add_(1, self.burdens.variants, self.burdens(dosages))
        return result.index_add_(1, self.epistasis.variants, self.epistasis.contributions(dosages, filled))

    def additive_weights(self) -> Tensor:
        """What each ALT allele adds to the logit, whatever the person's other genotypes."""
        per_unit = self.head * self.projection * self.standardise.scale
        if self.burdens:
            per_unit.index_add_(0, self.burdens.variants, self.burdens.weight / SCALE)
        return SCALE * per_unit.index_add(0, self.epistasis.variants, self.epistasis.additive_weights())
