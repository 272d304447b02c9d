"""Which device to use, and how many people it takes at once."""

import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

import numpy as np
import torch
from torch import Tensor

from ..base.cores import granted_cores
from ..base.errors import UserError
from .auto.model import AutoVader
from .vader import Vader

_PASS_BYTES = {"cpu": 1 << 26, "mps": 1 << 30, "cuda": 1 << 31}
_MOST_PEOPLE = 4096
_GPU_SHARE = 0.7  # of free memory; fragmentation has been seen to take a fifth


def choose_device(name: str = "auto") -> torch.device:
    """`auto` is CUDA, else MPS, else the CPU. Each process of a node takes a GPU of its own."""
    if torch.get_num_threads() > (cores := granted_cores()):  # torch knows of no quota, and not of Slurm
        torch.set_num_threads(cores)
    alone = int(os.environ.get("WORLD_SIZE", 1)) == 1
    usable = {
        "cuda": torch.cuda.is_available(),
        "mps": alone and torch.backends.mps.is_available(),
        "cpu": True,
    }
    choices = [kind for kind, present in usable.items() if present]
    if name not in ["auto", *choices]:
        raise UserError(f"Device {name!r} is not available here. Choose from auto, {', '.join(choices)}.")
    kind = choices[0] if name == "auto" else name
    if kind != "cuda":
        return torch.device(kind)
    index = int(os.environ.get("LOCAL_RANK", 0))
    count = torch.cuda.device_count()
    if index >= count:
        raise UserError(f"There are more processes than GPUs ({count}). Start fewer, or pass --device cpu.")
    torch.cuda.set_device(index)
    return torch.device(kind, index)


@contextmanager
def one_torch_thread() -> Iterator[None]:
    """For a block in which threads of our own call torch."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def autocast(device: torch.device, precision: str) -> AbstractContextManager:
    native = device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
    wanted = precision == "bf16" or (precision == "auto" and native)
    return torch.autocast(device.type, torch.bfloat16, enabled=wanted)


def send(array: np.ndarray, device: torch.device) -> Tensor:
    """`array` on `device`. The copy to a GPU does not wait for the work queued there."""
    tensor = torch.from_numpy(array)
    return tensor.pin_memory().to(device, non_blocking=True) if device.type == "cuda" else tensor.to(device)


def people_per_pass(model: Vader | AutoVader) -> int:
    """A batch whose float32 activations, kept for a backward pass, come to the device's `_PASS_BYTES`."""
    floats = 4 * len(model.patch)
    if isinstance(model, AutoVader):
        floats += 4 * (len(model.epistasis.variants) + len(model.epistasis.terms.weight))
    for network in model.modules():
        if isinstance(network, Vader):
            floats += (
                network.n_tokens
                * network.shape.layers
                * (10 * network.shape.width + 4 * network.shape.mlp_width)
            )
    return min(max(1, _PASS_BYTES[model.device.type] // (4 * floats)), _MOST_PEOPLE)


def people_that_fit(model: Vader, rehearse: Callable[[int], None], *, most: int) -> int:
    """The largest training batch up to `most` for a GPU, from what `rehearse` takes on smaller ones.

    In a small batch the weights' gradients hide what a person costs, so the batch doubles until it is within
    reach of the answer.
    """

    def peak(people: int) -> int:
        torch.cuda.reset_peak_memory_stats()
        rehearse(people)
        return torch.cuda.max_memory_allocated()

    optimiser = 3 * sum(weight.nbytes for weight in model.parameters())  # two moments, and DDP's buckets
    room = _GPU_SHARE * (torch.cuda.mem_get_info()[0] + torch.cuda.memory_reserved()) - optimiser
    peak(1)  # gradients and workspaces appear
    people, low = 1, peak(1)
    while True:
        high = peak(2 * people)
        fitting = min(2 * people + int((room - high) * people / max(high - low, 1)), most, _MOST_PEOPLE)
        if fitting <= 8 * people:
            torch.cuda.empty_cache()  # blocks of the rehearsals' sizes would only fragment it
            return max(1, fitting)
        people, low = 2 * people, high
