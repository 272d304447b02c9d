"""The epochs of the default model, in which the attention learns what its patches should show each other."""

from dataclasses import replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor, nn
from torch.func import functional_call

from ...base.stored import MISSING
from ...data.dosages import Labelled, map_blocks
from ...data.split import Split
from ...network.auto.model import AutoVader
from ...network.devices import send
from ...network.settings import Settings
from ...network.trainer import Trainer
from ...network.world import World
from .regression import Scores

_WEIGHT_SD, _LEVEL_SD = 0.1, 0.1  # the first as a share of the weight
_PACE = 5.0  # in prior SDs: how far a parameter goes for each unit of the learning rate


class Tuning(nn.Module):
    """The attention's output for people given by number. Each parameter has a normal prior around 0."""

    def __init__(self, model: AutoVader, stored: Tensor, covariates: Tensor, scores: Scores) -> None:
        super().__init__()
        # Neither a submodule nor buffers, so that checkpoints and DDP leave them alone.
        self.network = (model,)
        self.stored, self.covariates, self.genome, self.doubt = (
            each.to(model.device)
            for each in (stored, covariates, scores.genome.float(), scores.doubt.float())
        )
        self.key, self.weight, self.level = (
            nn.Parameter(torch.zeros(size)) for size in (len(scores.doubt), len(model.attention.weight), 1)
        )

    def tuned(self) -> tuple[Tensor, Tensor, Tensor]:
        """The keys, the weights, and the change in the intercept."""
        start = self.network[0].attention
        return (
            start.key + _PACE * self.doubt * self.key,
            start.weight * (1 + _PACE * _WEIGHT_SD * self.weight),
            _PACE * _LEVEL_SD * self.level,
        )

    def penalty(self) -> Tensor:
        return torch.cat([self.key, self.weight, self.level]).square().sum() * _PACE**2 / 2

    def forward(self, people: Tensor) -> Tensor:
        model, (key, weight, level) = self.network[0], self.tuned()
        scores = model.standardise(self.stored[people], model.attention.variants)
        tokens = model.attention.tokens(self.genome[people], self.covariates[people], scores * key)
        return level + functional_call(model.attention, {"weight": weight}, tokens)


class AttentionTrainer(Trainer[Tuning]):
    """`split` has the coefficients of `scores`."""

    def __init__(
        self,
        model: AutoVader,
        scores: Scores,
        dosages: np.ndarray,
        split: Split,
        settings: Settings,
        world: World,
    ) -> None:
        self.network, self.scores, self.split = model.to(world.device), scores, split
        parts, read = (split.train, split.validation), model.attention.variants
        numbers = np.arange(len(scores.others))
        stored = read.new_zeros(len(numbers), len(read), dtype=torch.uint8)
        start = 0
        rows, columns = np.concatenate([part.rows for part in parts]), read.cpu().numpy()

        def filled(block: np.ndarray) -> Tensor:
            if (own := block.take(columns, axis=1)).max() < MISSING:
                return send(own, world.device)
            return model.fill(send(block, world.device))[:, read]

        for block in map_blocks(filled, dosages, rows) if len(read) else ():
            stored[start : (start := start + len(block))] = block
        covariates = torch.from_numpy(np.concatenate([part.covariates for part in parts]))
        train, validation = (
            replace(part, rows=rows, offset=part.offset + scores.others.float().numpy()[rows])
            for part, rows in zip(parts, np.split(numbers, [len(split.train)]), strict=True)
        )
        settings = replace(settings, precision="fp32")
        super().__init__(
            Tuning(model, stored, covariates, scores), settings, numbers, train, validation, world
        )

    @torch.no_grad()
    def finish(self) -> tuple[Split, list[np.ndarray]]:
        """Put the tuning into the network. Returns offsets with all that covariates do, and the scores."""
        tuning, people = self.model, (self.train, self.validation)
        if not self.history:  # it diverged at once
            for parameter in tuning.parameters():
                parameter.zero_()
        whole = [self.outputs(part) for part in people]
        tuning.covariates = torch.zeros_like(tuning.covariates)
        usual = [self.outputs(part) for part in people]
        attention = self.network.attention
        attention.key, attention.weight, level = tuning.tuned()
        self.network.epistasis.terms.intercept += level[0]
        train, validation = map(_moderated, (self.split.train, self.split.validation), whole, usual)
        genetic = [
            self.scores.others.numpy()[part.rows] + own for part, own in zip(people, usual, strict=True)
        ]
        return replace(self.split, train=train, validation=validation), genetic

    def _loss(self, model: nn.Module, people: np.ndarray) -> Tensor:
        return (
            super()._loss(model, people) + len(people) / len(self.train) * self._noise * self.model.penalty()
        )

    @cached_property
    def _noise(self) -> float:
        """The variance of the residuals, which makes a log likelihood of the squared error."""
        return float(np.var(self.train.labels - self.train.offset)) if self.train.trait.quantitative else 1.0


def _moderated(people: Labelled, whole: np.ndarray, usual: np.ndarray) -> Labelled:
    return replace(people, offset=people.offset + whole - usual)
