"""The paper's recipe: AdamW, warm-up then cosine, clipping, and a large batch by accumulation."""

import math
import time
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import astuple, dataclass
from typing import Generic, TypeVar

import numpy as np
import torch
import torch.distributed as dist
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from ..data.dosages import Labelled
from .devices import autocast, people_per_pass, people_that_fit, send
from .optimiser import AdamW
from .settings import Settings
from .vader import Vader
from .world import World

# The automatic batch gives an epoch this many steps, within these sizes.
_STEPS_PER_EPOCH, _SMALLEST_BATCH, _LARGEST_BATCH = 80, 16, 256

Module = TypeVar("Module", bound=nn.Module)


class NotFiniteError(ArithmeticError):
    """Training has diverged. All processes raise this at the same step."""


@dataclass(frozen=True)
class Epoch:
    """A row of history.tsv."""

    epoch: int
    train_loss: float
    validation_loss: float
    validation_measure: float  # AUC, R² or C-index
    learning_rate: float
    people_per_second: float


def best_epoch(history: list[Epoch]) -> Epoch:
    """The highest validation measure; among equals, the lowest validation loss."""
    return max(history, key=lambda epoch: (epoch.validation_measure, -epoch.validation_loss))


def learning_rate(step: int, total: int, settings: Settings) -> float:
    """The rate for `step`, counted from 0, of `total` steps."""
    warmup = min(settings.warmup_steps, total // 2)
    if step < warmup:
        return settings.learning_rate * (step + 1) / warmup
    return settings.learning_rate * (1 + math.cos(math.pi * (step - warmup) / (total - warmup))) / 2


def automatic_batch(people: int) -> int:
    return min(max(math.ceil(people / _STEPS_PER_EPOCH), _SMALLEST_BATCH), _LARGEST_BATCH)


class Trainer(Generic[Module]):
    """A model in training. `dosages` holds the rows of `train` and `validation`, and may be a memory map."""

    def __init__(
        self,
        model: Module,
        settings: Settings,
        dosages: np.ndarray,
        train: Labelled,
        validation: Labelled,
        world: World,
    ) -> None:
        self.model = model.to(world.device)
        self.settings = settings
        self.world = world
        self.dosages, self.train, self.validation = dosages, train, validation
        self.offset = train.offset + train.trait.baseline(train.offset)
        self.history: list[Epoch] = []
        self.best_weights: dict[str, Tensor] = {}

        self.batch_size = min(settings.batch_size or automatic_batch(len(train)), len(train))
        self.steps_per_epoch = math.ceil(len(train) / self.batch_size)
        self.micro_batch = min(self._prepare(), self.batch_size)
        self.parallel = (
            DistributedDataParallel(model, gradient_as_bucket_view=True)
            if dist.is_available() and dist.is_initialized()
            else None
        )
        self.optimiser = AdamW(model, settings)

    def run_epoch(self, advance: Callable[[int], object] = lambda people: None) -> Epoch:
        """Train on everyone once, then validate. `advance` is told of each batch."""
        done, settings = len(self.history), self.settings
        # Order and dropout follow from the seed and the epoch, so a checkpoint needs no generator state.
        rng = np.random.default_rng([settings.seed, done])
        order = rng.permutation(len(self.train))
        torch.manual_seed(int(rng.integers(1 << 62)) + self.world.rank)
        start, loss = time.perf_counter(), 0.0
        # Batches are equal to within one person: a last batch of a few would take a full step on their noise.
        batches = np.array_split(order, self.steps_per_epoch)
        for step, batch in enumerate(batches, done * self.steps_per_epoch):
            rate = learning_rate(step, settings.epochs * self.steps_per_epoch, settings)
            loss += self.step(batch, rate)
            advance(len(batch))
        speed = len(order) / (time.perf_counter() - start)
        loss = float(sum(self.world.gather(torch.tensor(loss / len(order)))))

        outputs = self.outputs(self.validation)
        epoch = Epoch(
            done + 1, loss, self.validation.loss(outputs), self.validation.measure(outputs), rate, speed
        )
        if not np.isfinite(astuple(epoch)).all() or not np.isfinite(outputs).all():
            raise NotFiniteError
        self.history.append(epoch)
        if best_epoch(self.history) is epoch:
            self.best_weights = {name: w.to("cpu", copy=True) for name, w in self.model.state_dict().items()}
        return epoch

    def step(self, batch: np.ndarray, rate: float) -> float:
        """An optimiser step on the training people at `batch`. Returns this process's summed loss."""
        self.model.train()
        mine = batch[self.world.rank :: self.world.size]
        # DDP averages over processes. One without people must still take part, with a weight of 0.
        weight = self.world.size / len(batch) if len(mine) else 0.0
        passes = np.array_split(mine, math.ceil(len(mine) / self.micro_batch)) if len(mine) else [batch[:1]]
        total = torch.zeros((), device=self.world.device)
        for people in passes:
            with self.parallel.no_sync() if self.parallel and people is not passes[-1] else nullcontext():
                loss = self._loss(self.parallel or self.model, people)
                (loss * weight).backward()
            total += loss.detach()
        if not nn.utils.clip_grad_norm_(self.model.parameters(), self.settings.clip_norm).isfinite():
            raise NotFiniteError
        self.optimiser.step(rate)
        self._after_step(rate)
        return float(total) if len(mine) else 0.0

    def outputs(self, people: Labelled) -> np.ndarray:
        """The model's output for each of `people`, without their offset, on every process."""
        self.model.eval()

        def score(rows: np.ndarray) -> np.ndarray:
            with torch.no_grad(), autocast(self.world.device, self.settings.precision):
                return self.model(send(self.dosages[rows], self.world.device)).cpu().numpy()

        size = int(min(self.world.gather(torch.tensor(self.micro_batch))))
        return np.concatenate(list(self.world.map(score, people.rows, batch_size=size)))

    def state(self) -> dict[str, Tensor]:
        """With `history`, all that a training needs to go on."""
        groups = {"model": self.model.state_dict(), "best": self.best_weights}
        groups |= {f"optimiser.{i}": state for i, state in self.optimiser.state.items()}
        return {f"{group}/{name}": value for group, own in groups.items() for name, value in own.items()}

    def restore(self, state: dict[str, Tensor], history: list[Epoch]) -> None:
        groups: dict[str, dict[str, Tensor]] = {}
        for key, tensor in state.items():
            group, _, name = key.partition("/")
            groups.setdefault(group, {})[name] = tensor
        self.model.load_state_dict(groups.pop("model"))
        self.history, self.best_weights = history, groups.pop("best")
        moments = {int(group.removeprefix("optimiser.")): own for group, own in groups.items()}
        self.optimiser.restore(moments)

    def _prepare(self) -> int:
        """Fit the model to the machine. Returns the people in a forward pass."""
        return self.settings.micro_batch or self.batch_size

    def _after_step(self, rate: float) -> None:
        """For a penalty that the optimiser does not see."""

    def _loss(self, model: nn.Module, people: np.ndarray) -> Tensor:
        device = self.world.device
        with autocast(device, self.settings.precision):
            outputs = model(send(self.dosages[self.train.rows[people]], device))
        labels, offset = (send(values[people], device) for values in (self.train.labels, self.offset))
        return self.train.trait.summed_loss(labels, outputs + offset)


class TransformerTrainer(Trainer[Vader]):
    def _prepare(self) -> int:
        self.model.activation_checkpointing = self.settings.activation_checkpointing
        people = self.settings.micro_batch or self._fitting_batch()
        if self.settings.compile:
            for block in self.model.blocks[:-1]:  # the last has little to compute
                block.compile()
        return people

    def _after_step(self, rate: float) -> None:
        """A group-lasso step on each variant's row of the projection, decoupled as AdamW's decay is.

        Adam moves a weight by about `rate` × its mean gradient ÷ the gradient's SD between batches, which is
        `rate` × z ÷ √steps for a gradient z standard errors from 0. So rows with z below `sparsity` go to 0,
        whatever the scale of the gradients or the size of the cohort.
        """
        if not self.settings.sparsity:
            return
        rows = self.model.projection.weight.data
        length = rate * self.settings.sparsity * math.sqrt(rows.shape[1] / self.steps_per_epoch)
        rows *= (1 - length / rows.norm(dim=1, keepdim=True).clamp(min=1e-30)).clamp(min=0)

    def _fitting_batch(self) -> int:
        modest = people_per_pass(self.model)
        if self.world.device.type != "cuda" or modest >= self.batch_size:
            return modest
        self.model.train()
        people = people_that_fit(
            self.model, lambda n: self._loss(self.model, np.zeros(n, int)).backward(), most=self.batch_size
        )
        self.model.zero_grad()
        return people
