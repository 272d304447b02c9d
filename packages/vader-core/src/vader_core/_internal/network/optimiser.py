"""AdamW by torch's function. Its class imports the compiler, which takes longer than many a training."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn
from torch.optim.adamw import adamw

from .settings import Settings


class AdamW:
    """Biases, norms, temperatures and the learned tokens escape weight decay."""

    def __init__(self, model: nn.Module, settings: Settings) -> None:
        matrices = {w for name, w in model.named_parameters() if name.endswith("weight") and w.ndim == 2}
        self._settings, self._n_matrices = settings, len(matrices)
        self._weights = sorted(model.parameters(), key=lambda weight: weight not in matrices)
        self.state: dict[int, dict[str, Tensor]] = {}  # of each weight that has had a gradient

    def step(self, rate: float) -> None:
        """Follow the gradients, and drop them."""
        settings, groups = self._settings, dict[float, list[tuple[Tensor, ...]]]()
        for number, weight in enumerate(self._weights):
            if weight.grad is None:
                continue
            if number not in self.state:
                moments = {name: torch.zeros_like(weight) for name in ("exp_avg", "exp_avg_sq")}
                self.state[number] = moments | {"step": weight.new_zeros((), dtype=torch.float32)}
            own, decay = self.state[number], settings.weight_decay * (number < self._n_matrices)
            tensors = weight.data, weight.grad, own["exp_avg"], own["exp_avg_sq"], own["step"]
            groups.setdefault(decay, []).append(tensors)
            weight.grad = None
        for decay, group in groups.items():
            weights, gradients, means, squares, steps = map(list, zip(*group, strict=True))
            adamw(
                weights, gradients, means, squares, [], steps, fused=True, amsgrad=False, maximize=False,
                beta1=float(settings.beta1), beta2=float(settings.beta2), eps=settings.epsilon,
                lr=rate, weight_decay=decay,
            )  # fmt: skip

    def restore(self, state: Mapping[int, Mapping[str, Tensor]]) -> None:
        for number, own in state.items():
            self.state[number] = {name: each.to(self._weights[number].device) for name, each in own.items()}
