"""VADEr (Talwar et al. 2025): a vision transformer whose patches are windows of the genome."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import silu
from torch.utils.checkpoint import checkpoint

from ..data.dosages import Standardisation
from .attention import Attend, attention
from .dropout import dropout
from .linear import Linear, linear
from .projection import PatchProjection, Standardise, as_stored
from .settings import Architecture

_PATH_STEPS = 4


class SelfAttention(nn.Module):
    """Multi-headed self-attention with a learnable temperature per head."""

    def __init__(self, shape: Architecture) -> None:
        super().__init__()
        self.heads = shape.heads
        head_width = shape.head_width or shape.width // shape.heads
        self.query, self.key, self.value = (
            Linear(shape.width, shape.heads * head_width, bias=False) for _ in range(3)
        )
        self.output = Linear(shape.heads * head_width, shape.width)
        temperature = shape.temperature or math.sqrt(head_width)
        self.log_temperature = nn.Parameter(torch.full([shape.heads], math.log(temperature)))

    def forward(self, queries: Tensor, tokens: Tensor, attend: Attend) -> Tensor:
        # Dividing the query weights by the temperature spares a pass over the queries.
        weight = self.query.weight.unflatten(0, (self.heads, -1)) / self.log_temperature.exp()[:, None, None]
        projected = linear(queries, weight.flatten(0, 1)), self.key(tokens), self.value(tokens)
        query, key, value = (x.unflatten(-1, (self.heads, -1)).transpose(1, 2) for x in projected)
        return self.output(attend(query, key, value).transpose(1, 2).flatten(2))


class _Gated(torch.autograd.Function):
    """silu(gate) × value. Computing silu again in the backward pass saves a large activation."""

    @staticmethod
    def forward(ctx: Any, gate: Tensor, value: Tensor) -> Tensor:
        ctx.save_for_backward(gate, value)
        return silu(gate).mul_(value)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor]:
        gate, value = ctx.saved_tensors
        return torch.ops.aten.silu_backward(grad * value, gate), silu(gate).mul_(grad)


class SwiGLU(nn.Module):
    def __init__(self, shape: Architecture) -> None:
        super().__init__()
        self.gate = Linear(shape.width, shape.mlp_width)
        self.value = Linear(shape.width, shape.mlp_width)
        self.output = Linear(shape.mlp_width, shape.width)

    def forward(self, x: Tensor) -> Tensor:
        return self.output(_Gated.apply(self.gate(x), self.value(x)))


class Block(nn.Module):
    """A pre-norm encoder layer. Only CLS leaves the last one, so that computes no other row."""

    def __init__(self, shape: Architecture, *, last: bool) -> None:
        super().__init__()
        self.last, self.dropout = last, shape.dropout
        self.attention_norm = nn.LayerNorm(shape.width)
        self.attention = SelfAttention(shape)
        self.mlp_norm = nn.LayerNorm(shape.width)
        self.mlp = SwiGLU(shape)

    def forward(self, x: Tensor, attend: Attend | None = None) -> Tensor:
        rate = self.dropout if self.training else 0.0
        queries = tokens = self.attention_norm(x)
        if self.last:
            x, queries = x[:, :1], tokens[:, :1]
        x = x + dropout(self.attention(queries, tokens, attend or partial(attention, rate=rate)), rate)
        return x + dropout(self.mlp(self.mlp_norm(x)), rate)


def _learned_tokens(count: int, width: int) -> nn.Parameter:
    tokens = torch.empty(count, width)
    # A model that is about to be loaded is on the meta device, where drawing costs a slow import.
    return nn.Parameter(tokens if tokens.is_meta else tokens.normal_())


class Vader(nn.Module):
    """Dosages (people, variants) to a logit per person. Tokens are CLS, the patches, the registers."""

    patch: Tensor  # of each variant

    def __init__(
        self, shape: Architecture, patch_sizes: Sequence[int], standardisation: Standardisation
    ) -> None:
        super().__init__()
        self.shape = shape
        self.patches = slice(1, 1 + len(patch_sizes))
        self.n_tokens = 1 + len(patch_sizes) + shape.registers
        self.activation_checkpointing = False

        patch = np.repeat(np.arange(len(patch_sizes)), patch_sizes)
        self.register_buffer("patch", torch.from_numpy(patch), persistent=False)
        self.standardise = Standardise(standardisation)
        self.projection = PatchProjection(patch_sizes, shape.width)
        self.cls = _learned_tokens(1, shape.width)
        self.positions = _learned_tokens(1 + len(patch_sizes), shape.width)
        self.registers = _learned_tokens(shape.registers, shape.width)
        self.blocks = nn.ModuleList(Block(shape, last=i == shape.layers - 1) for i in range(shape.layers))
        self.head_norm = nn.LayerNorm(shape.width)
        self.head = Linear(shape.width, 1)

    @property
    def device(self) -> torch.device:
        return self.cls.device

    def embed(self, dosages: Tensor) -> Tensor:
        """The encoder's input, (people, tokens, width)."""
        scores = self.standardise(dosages)
        if self.training and self.shape.masking:
            draws = torch.rand(len(scores), self.patches.stop - 1, device=scores.device)[:, self.patch]
            scores = scores * (torch.minimum(draws, torch.rand_like(scores)) >= self.shape.masking)
        return self._tokens(scores)

    def _tokens(self, scores: Tensor) -> Tensor:
        patches = self.projection(scores)
        x = torch.cat([self.cls.expand(len(patches), -1, -1), patches], dim=1) + self.positions
        x = dropout(x, self.shape.patch_dropout if self.training else 0.0)
        return torch.cat([x, self.registers.expand(len(x), -1, -1)], dim=1)

    def classify(self, x: Tensor, attend: Attend | None = None) -> Tensor:
        """The logits for embedded people. `attend` replaces the attention function of every layer."""
        for block in self.blocks:
            recompute = self.activation_checkpointing and self.training
            x = checkpoint(block, x, attend, use_reentrant=False) if recompute else block(x, attend)
        # In bf16 a logit has 8 significant bits, which would tie people.
        with torch.autocast(x.device.type, enabled=False):
            return self.head(self.head_norm(x[:, 0])).squeeze(-1)

    def forward(self, dosages: Tensor) -> Tensor:
        return self.classify(self.embed(as_stored(dosages)))

    @torch.inference_mode(False)
    @torch.enable_grad()
    def variant_contributions(self, dosages: Tensor) -> Tensor:
        """(people, variants): each standard score times the logit's mean slope in it, on the way from 0."""
        scores, slopes = self.standardise(dosages), []
        for step in range(_PATH_STEPS):
            point = (scores * (step + 0.5) / _PATH_STEPS).requires_grad_()
            slopes += torch.autograd.grad(self.classify(self._tokens(point)).sum(), point)
        return scores * torch.stack(slopes).mean(0)
