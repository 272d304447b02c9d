"""The processes that share a job under `torchrun` or `--nproc`. They exchange tensors only, never pickles."""

import hashlib
import logging
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
import torch.distributed as dist
from torch import Tensor
from torch.distributed.rendezvous import rendezvous

from ..base.cores import one_blas_thread
from ..base.errors import UserError
from ..base.threads import ordered_map
from .devices import choose_device

RENDEZVOUS = "VADER_CORE_RENDEZVOUS"  # where `--nproc` has its processes meet


@dataclass(frozen=True)
class World:
    device: torch.device
    rank: int = 0
    size: int = 1

    @property
    def leads(self) -> bool:
        """Whether this is the process that reports and writes."""
        return self.rank == 0

    def gather(self, values: Tensor) -> list[Tensor]:
        """Every process's `values`, in order of rank. Their shapes must agree."""
        if self.size == 1:
            return [values]
        values = values.to(self.device).contiguous()
        everyone = [torch.empty_like(values) for _ in range(self.size)]
        dist.all_gather(everyone, values)
        return everyone

    def sum(self, values: Tensor) -> Tensor:
        """`values`, on this process's device, summed over all processes in place."""
        if self.size > 1:
            dist.all_reduce(values)
        return values

    def total(self, values: np.ndarray) -> np.ndarray:
        """`sum` for an array."""
        return values if self.size == 1 else self.sum(torch.tensor(values, device=self.device)).cpu().numpy()

    def agree(self, facts: object) -> None:
        """Wait for all processes, and stop unless they have the same `facts`."""
        digest = torch.tensor(list(hashlib.sha256(repr(facts).encode()).digest()))
        first, *others = self.gather(digest)
        if not all(torch.equal(first, other) for other in others):
            raise UserError(
                "The processes do not see the same files or settings. Give every node the same command, "
                "and keep the inputs and the output on a file system that all nodes share."
            )

    def map(
        self,
        function: Callable[[np.ndarray], np.ndarray],
        rows: np.ndarray,
        *,
        batch_size: int,
        threads: int = 1,
    ) -> Iterator[np.ndarray]:
        """`function` of successive batches of `rows`, shared out. All processes get each result, in order."""

        def work(start: int) -> tuple[list[np.ndarray], np.ndarray]:
            shares = np.array_split(rows[start : start + batch_size * self.size], self.size)
            # Gathering needs equal shapes, so a short share repeats a person, whose result is cut off again.
            return shares, function(np.concatenate([shares[self.rank], shares[0]])[: len(shares[0])])

        for shares, mine in ordered_map(work, range(0, len(rows), batch_size * self.size), threads):
            results = self.gather(torch.from_numpy(mine))
            yield np.concatenate([r[: len(s)].cpu().numpy() for r, s in zip(results, shares, strict=True)])


_joined: ContextVar[World | None] = ContextVar("joined", default=None)


@contextmanager
def joined(device: str = "auto") -> Iterator[World]:
    """Join the other processes, if a launcher started some and that is not yet done. Only the first logs."""
    with nullcontext(outer) if (outer := _joined.get()) else _join(choose_device(device)) as world:
        token = _joined.set(world)
        try:
            with one_blas_thread():
                yield world
        finally:
            _joined.reset(token)


@contextmanager
def _join(chosen: torch.device) -> Iterator[World]:
    if "RANK" not in os.environ or "WORLD_SIZE" not in os.environ:
        with _explained():
            yield World(chosen)
        return
    world = World(chosen, int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"]))
    log = logging.getLogger("vader_core")
    level = log.level
    log.setLevel(level if world.leads else logging.ERROR)
    try:
        with _explained():
            on_gpu = chosen.type == "cuda"
            dist.init_process_group(
                "nccl" if on_gpu else "gloo",
                store=_fresh_store(world),
                rank=world.rank,
                world_size=world.size,
                device_id=chosen if on_gpu else None,
            )
            yield world
            world.agree("finished")
            dist.destroy_process_group()
    finally:
        log.setLevel(level)


def _fresh_store(world: World) -> Any:
    """The launcher's key-value store, under a prefix that no earlier attempt has used.

    torchrun keeps its store when it restarts workers, so a quick worker would find a dead peer's address
    there. Its count of restarts differs between nodes. So the first process names the attempt, and each
    other one asks for the name under a ticket of its own, which no stale answer can match.
    """
    store, _, _ = next(rendezvous(os.environ.get(RENDEZVOUS, "env://"), world.rank, world.size))
    if world.leads:
        attempt = str(store.add("attempts", 1))
        for rank in range(1, world.size):
            while not store.check([f"heard/{rank}/{attempt}"]):
                store.set(f"answer/{rank}/{store.add(f'tickets/{rank}', 0)}", attempt)
                time.sleep(0.01)
    else:
        attempt = store.get(f"answer/{world.rank}/{store.add(f'tickets/{world.rank}', 1)}").decode()
        store.set(f"heard/{world.rank}/{attempt}", "")
    return dist.PrefixStore(f"attempt/{attempt}", store)  # type: ignore[attr-defined]


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except torch.OutOfMemoryError as error:
        raise UserError(
            "The GPU ran out of memory. Lower --micro-batch, or train with --activation-checkpointing."
        ) from error
    except RuntimeError as error:
        # gloo reports a lost peer as a plain RuntimeError.
        if not isinstance(error, dist.DistError) and "gloo/transport" not in str(error):
            raise
        cause = str(error).splitlines()[0]
        raise UserError(f"Lost contact with another process; its own output says why. ({cause})") from error
