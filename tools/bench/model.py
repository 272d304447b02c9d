"""DARTH and the training step against their plain forms, on 1,204 patches.

Needs only torch, numpy and safetensors. The suite times whole processes on the CPU. For a GPU, where start-up
would drown the work, run
`PYTHONPATH=tools:packages/vader-core/src python -m bench.model gpu FOLDER`.
"""

import statistics
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch.nn.functional import binary_cross_entropy_with_logits

from vader_core._internal.base.stored import SCALE
from vader_core._internal.data.dosages import Labelled, Standardisation
from vader_core._internal.network.darth import darth_scores
from vader_core._internal.network.devices import people_per_pass, send
from vader_core._internal.network.settings import Settings
from vader_core._internal.network.storage import read_network
from vader_core._internal.network.trainer import TransformerTrainer
from vader_core._internal.network.vader import Vader
from vader_core._internal.network.world import World

from .harness import THREADS, Result, measure, race
from .plain_vader import PlainVader, plain_darth

MODELS = {"paper": Settings(), "narrow": Settings(width=64, layers=2, heads=4, mlp_width=128)}
TITLES = {"paper": "paper size", "narrow": "D = 64, 2 layers"}
PEOPLE = {"paper": 2, "narrow": 96}
PLAIN_BATCH = {"paper": 1, "narrow": 8}
MUST_REACH = {("darth", "paper"): 2, ("darth", "narrow"): 7, ("step", "paper"): 1.5, ("step", "narrow"): 3}
N_PEOPLE, N_VARIANTS, N_PATCHES = 91_644, 12_017, 1_204
RATE = 1e-4

Job = Callable[[np.ndarray], object]  # does its work on the people at these rows


class Inputs:
    """A cohort of the paper's shape, whose patches are mostly small and a few very large, and a model."""

    def __init__(self, folder: Path, model: str, device: str = "cpu") -> None:
        self.settings, self.device = MODELS[model], torch.device(device)
        self.weights = folder / f"{model}.safetensors"
        rng = np.random.default_rng(0)
        density = np.minimum(rng.lognormal(0, 1.5, N_PATCHES), 80)
        self.sizes = (1 + rng.multinomial(N_VARIANTS - N_PATCHES, density / density.sum())).tolist()
        af = rng.uniform(0.02, 0.5, N_VARIANTS)
        self.standardisation = Standardisation(2 * af, np.sqrt(2 * af * (1 - af)))
        self.people = Labelled(np.arange(N_PEOPLE), rng.integers(2, size=N_PEOPLE).astype(np.float32))
        if not (folder / "dosages.npy").exists():
            distinct = (rng.binomial(2, af, (512, N_VARIANTS)) * SCALE).astype(np.uint8)
            np.save(folder / "dosages.tmp.npy", distinct[np.arange(N_PEOPLE) % len(distinct)])
            (folder / "dosages.tmp.npy").rename(folder / "dosages.npy")
        self.dosages = np.load(folder / "dosages.npy", mmap_mode="r")
        if not self.weights.exists():
            save_file(Vader(self.settings, self.sizes, self.standardisation).state_dict(), self.weights)

    def batch(self, rows: np.ndarray) -> torch.Tensor:
        return send(self.dosages[rows], self.device)

    def ours(self) -> Vader:
        network = read_network(self.weights, self.settings, self.sizes, self.standardisation, n_covariates=0)
        return network.to(self.device)

    def plain(self) -> PlainVader:
        scale, settings = self.standardisation, self.settings
        rates = {"patch_dropout": settings.patch_dropout, "dropout": settings.dropout}
        return PlainVader(load_file(self.weights), self.sizes, scale.mean, scale.sd, **rates).to(self.device)

    def trainer(self, **changes: object) -> TransformerTrainer:
        model, settings = self.ours().requires_grad_(), replace(self.settings, **changes)
        return TransformerTrainer(model, settings, self.dosages, self.people, self.people, World(self.device))


def batches(rows: np.ndarray, size: int) -> list[np.ndarray]:
    return [rows[start : start + size] for start in range(0, len(rows), size)]


def our_darth(inputs: Inputs) -> Job:
    model = inputs.ours()
    return lambda rows: torch.cat(
        [darth_scores(model, inputs.batch(b)) for b in batches(rows, people_per_pass(model))]
    )


def peer_darth(inputs: Inputs, size: int) -> Job:
    model = inputs.plain().eval()
    return lambda rows: torch.cat([plain_darth(model, inputs.batch(b)) for b in batches(rows, size)])


def our_step(inputs: Inputs, **changes: object) -> Job:
    trainer = inputs.trainer(**changes)
    return lambda rows: trainer.step(rows, RATE)


def peer_step(inputs: Inputs, size: int) -> Job:
    model = inputs.plain()
    optimiser = torch.optim.AdamW(model.parameters(), RATE, betas=(0.9, 0.99), weight_decay=0.1)

    def step(rows: np.ndarray) -> None:
        for batch in batches(rows, size):
            labels = send(inputs.people.labels[batch], inputs.device)
            loss = binary_cross_entropy_with_logits(model(inputs.batch(batch)), labels, reduction="sum")
            (loss / len(rows)).backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 10)
        optimiser.step()
        optimiser.zero_grad()

    return step


def check_agreement(inputs: Inputs) -> None:
    """Both forms give one person the same DARTH scores and, with dropout off, the same gradients."""
    ours, plain, person = inputs.ours(), inputs.plain().eval(), inputs.batch(np.arange(1))
    pairs = {"DARTH": (darth_scores(ours, person), plain_darth(plain, person))}
    ours.requires_grad_()(person).backward()
    plain(person).backward()
    pairs |= {name: (ours.get_parameter(name).grad, grad) for name, grad in plain.gradients().items()}
    for name, (found, expected) in pairs.items():
        if not (found - expected).norm() <= 1e-3 * expected.norm():
            raise AssertionError(f"{name} differs from the plain form")


def run(folder: Path, repeats: int) -> Iterator[Result]:
    command = [sys.executable, "-m", __name__]
    repeats = -(-repeats // 3)  # a round takes minutes
    for model in MODELS:
        measure([*command, "check", folder, model])
        for work, title in ("darth", "DARTH"), ("step", "Training step"):
            ours, plain = race(
                *([*command, work, folder, model, side] for side in ("ours", "plain")), repeats=repeats
            )
            yield Result(
                f"{title}, {TITLES[model]}, {PEOPLE[model]} people",
                ours,
                "the matrix form" if work == "darth" else "explicit attention, a loop over patches",
                plain,
                must_reach=MUST_REACH[work, model],
                most_megabytes=plain.megabytes / 3 if (work, model) == ("darth", "paper") else None,
            )
    (cost,) = race([*command, "read", folder, "narrow"], repeats=repeats)
    yield Result(f"An epoch of shuffled batches, {N_PEOPLE:,} × {N_VARIANTS:,}", cost, note="no model")


def time_on_gpu(folder: Path) -> None:
    """Print people per second at the paper's size, the median of three rounds after one to warm up."""
    inputs = Inputs(folder, "paper", "cuda")
    check_agreement(inputs)
    shape = inputs.settings
    # What is computed for a person, without recomputation: the last layer only projects keys and values.
    tokens, width = 1 + N_PATCHES + shape.registers, shape.width
    layer = 2 * tokens * width * (4 * width + 3 * shape.mlp_width + 2 * tokens)
    step_flops = 3 * ((shape.layers - 1) * layer + 4 * tokens * width**2)
    print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}")
    print("| Work | People/s | Peak memory | TFLOP/s |\n|---|---|---|---|")
    for title, make, people in [
        ("Step, plain fp32", lambda: peer_step(inputs, 16), 128),
        ("Step", lambda: our_step(inputs), 1024),
        ("Step, `--compile`", lambda: our_step(inputs, compile=True), 1024),
        ("Step, `--activation-checkpointing`", lambda: our_step(inputs, activation_checkpointing=True), 1024),
        ("DARTH, matrix form", lambda: peer_darth(inputs, 16), 32),
        ("DARTH", lambda: our_darth(inputs), 64),
    ]:
        job, seconds = make(), []
        torch.cuda.reset_peak_memory_stats()
        for _ in range(4):
            start = time.perf_counter()
            job(np.arange(people))
            torch.cuda.synchronize()
            seconds.append(time.perf_counter() - start)
        speed, memory = people / statistics.median(seconds[1:]), torch.cuda.max_memory_allocated() / 1e9
        rate = f"{speed * step_flops / 1e12:.0f}" if title.startswith("Step") else ""
        print(f"| {title} | {speed:.1f} | {memory:.1f} GB | {rate} |", flush=True)
        del job
        torch.cuda.empty_cache()


def main(work: str, folder: str, model: str = "paper", side: str = "ours") -> None:
    Path(folder).mkdir(parents=True, exist_ok=True)
    if work == "gpu":
        return time_on_gpu(Path(folder))
    torch.set_num_threads(THREADS)
    inputs = Inputs(Path(folder), model)
    if work == "check":
        check_agreement(inputs)
    elif work == "read":
        for rows in batches(np.random.default_rng(0).permutation(N_PEOPLE), 64):
            inputs.batch(rows)
    else:
        ours, peer = {"darth": (our_darth, peer_darth), "step": (our_step, peer_step)}[work]
        job = ours(inputs) if side == "ours" else peer(inputs, PLAIN_BATCH[model])
        job(np.arange(PEOPLE[model]))
    return None


if __name__ == "__main__":
    main(*sys.argv[1:])
