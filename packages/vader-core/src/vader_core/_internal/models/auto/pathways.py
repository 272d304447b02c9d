"""The search for pathways: many are trained at once, under penalties that leave only those that help."""

import numpy as np
import torch
from torch import Tensor

from ...network.auto.pathways import rise
from .fit import Fit

VARIANTS = 128
_STEPS, _BATCH, _RATE = 2500, 2000, 0.1
# Penalties, in units of log likelihood. The lasso lets a pathway gather its variants. From a quarter of the
# way it gives way to Σ log(1 + |weight| / knee), which drops the weak ones and lets the threshold sharpen.
_LASSO, _LOG, _KNEE, _HEIGHT, _LINEAR = 0.5, 2.5, 0.1, 5.0, 2.0
_LEAST_WEIGHT, _LEAST_CHI_SQUARED = 0.05, 20.0


def find_pathways(
    fit: Fit, features: np.ndarray, effects: np.ndarray, count: int, effort: float
) -> np.ndarray:
    """A row for each of `count` tries: its weights, bias and height. A try that found nothing has height 0.

    `features` is (variants, people). `effects` are theirs in `fit`, which pathways may take over.
    """

    def random(*shape: int) -> Tensor:
        return torch.from_numpy(fit.rng.standard_normal(shape, np.float32))

    trait = fit.people.trait
    inputs, linear, scores, labels = (
        torch.tensor(x, dtype=torch.float32)
        for x in (features, effects, fit.scores + trait.baseline(fit.scores), fit.people.labels)
    )
    people = len(labels)
    error = (fit.precision * len(labels)) ** -0.5
    # Variants of one pathway have additive effects in the direction of their weights.
    weight = random(count, len(inputs)).abs() * linear * (random(count, len(inputs)) > 0.25)
    weight, bias = 2 * torch.nn.functional.normalize(weight), 2 * random(count)
    height = torch.zeros(count)
    level = torch.zeros(())
    rest = scores - linear @ inputs
    groups = [([weight, bias], 1.0), ([height, level], 0.3), ([linear], 0.03)]
    optimiser = torch.optim.Adam(
        [{"params": [x.requires_grad_() for x in group]} for group, _ in groups],
        betas=(0.9, 0.99),
        fused=True,
    )
    order = torch.from_numpy(fit.rng.permutation(people)).tensor_split(-(-people // _BATCH))
    batches = [(inputs[:, batch], labels[batch], rest[batch]) for batch in order]
    for step in range(steps := round(effort * _STEPS)):
        done, (x, y, offset) = step / steps, batches[step % len(batches)]
        for group, (_, share) in zip(optimiser.param_groups, groups, strict=True):
            group["lr"] = _RATE * share * min(1, 2 * (1 - done))
        late = min(max(4 * done - 1, 0), 1)
        penalty = (1 - late) * _LASSO * weight.abs().sum() + late * _LOG * (
            weight.abs() / _KNEE
        ).log1p().sum()
        penalty += _HEIGHT * height.abs().sum() + _LINEAR * (linear.abs() / error).log1p().sum()
        loss = trait.summed_loss(y, offset + level + linear @ x + height @ rise(weight @ x, bias)) / len(y)
        optimiser.zero_grad()
        (loss * (fit.precision if trait.quantitative else 1) + penalty / people).backward()
        optimiser.step()
    weight = weight.detach()
    bias = bias.detach()
    height = height.detach()
    weight *= weight.abs() > _LEAST_WEIGHT
    bends = _bend(weight @ inputs, bias) * (height / error).square() > _LEAST_CHI_SQUARED
    return torch.column_stack([weight, bias, height * bends]).numpy()


def _bend(burden: Tensor, bias: Tensor) -> Tensor:
    """The variance of each pathway's rise that a straight line in its burden leaves."""
    x, y = (values - values.mean(1, keepdim=True) for values in (burden, rise(burden, bias)))
    return y.square().mean(1) - (x * y).mean(1).square() / x.square().mean(1).clamp(min=1e-12)
