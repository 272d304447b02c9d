"""From genotypes, labels and a GWAS to the posterior of every variant's effect."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import torch

from ...base.progress import progress
from ...data.dosages import Labelled, Standardisation
from ...network.world import World
from .blocks import Design, make_design
from .gibbs import Chain
from .gwas import Gwas, weigh
from .mixture import Mixture
from .packed import STEPS, dot, pack
from .tags import Tags, find_tags

CHAINS = 2  # or one for each process
_WIDEST, _WIDEST_ALONE = 2048, 512  # windows for a block. Only a GWAS needs them to hold all of the LD.
_WORK, _SWEEP_WORK, _PASSES = 5e10, 6000, (60, 300)  # in genotypes read; a variant's sweeps in the same
_MOST_LEVERAGE = 0.8


@dataclass(frozen=True)
class Posterior:
    """In the units of the labels, which for cases and controls are 1 and 0."""

    effects: np.ndarray  # the mean, per ALT allele
    errors: np.ndarray  # the SD
    held_out: np.ndarray  # each training person's score as if they had not trained it; 0 at the mean dosages
    explained: np.ndarray  # each variant's part in the scores' sum of squares, over the noise
    ranked: np.ndarray  # the variants, by their expected squared effect per SD
    tags: Tags
    gwas: dict[str, float]  # what was learnt of the GWAS, if it was used
    borrowed: np.ndarray = field(default_factory=lambda: np.zeros(1))  # the score's share from other traits

    def arrays(self) -> dict[str, np.ndarray]:
        arrays = {name: each for name, each in vars(self).items() if isinstance(each, np.ndarray)}
        return arrays | self.tags._asdict()

    @classmethod
    def from_arrays(cls, arrays: dict[str, np.ndarray], gwas: dict[str, float]) -> "Posterior":
        tags = Tags(*map(arrays.pop, Tags._fields))
        return cls(**arrays, tags=tags, gwas=gwas)


def fit_posteriors(
    dosages: np.ndarray,
    traits: Sequence[tuple[Labelled, Gwas | None]],
    standardisation: Standardisation,
    *,
    seed: int,
    world: World,
    scratch: Path | None,
    chains: int = CHAINS,
) -> list[Posterior]:
    """One for each trait, given as its people and its GWAS. Traits of the same people share their LD."""
    widest = _WIDEST if any(gwas for _, gwas in traits) else _WIDEST_ALONE
    chains = max(chains, world.size)
    order = sorted(range(len(traits)), key=lambda i: (len(traits[i][0]), traits[i][0].rows.tobytes()))
    posteriors: dict[int, Posterior] = {}
    together, last = max(1, CHAINS // chains), None
    for start in range(0, len(order), together):
        samplers = {}
        for number in order[start : start + together]:
            people, gwas = traits[number]
            if last is None or not _alike(last[0], people):
                packed = pack(dosages, people.rows, standardisation.mean, scratch, torch.get_num_threads())
                design = make_design(
                    packed,
                    standardisation,
                    people.covariates,
                    widest=widest,
                    scratch=scratch,
                    show=world.leads,
                )
                last = people, design
            samplers[number] = _Sampler(
                last[1], people, gwas, scratch, seed, range(world.rank, chains, world.size)
            )
        _sample(list(samplers.values()), show=world.leads)
        posteriors |= {number: each.posterior(standardisation, world) for number, each in samplers.items()}
    return [posteriors[number] for number in range(len(traits))]


def _alike(first: Labelled, second: Labelled) -> bool:
    return np.array_equal(first.rows, second.rows) and np.array_equal(first.covariates, second.covariates)


class _Sampler:
    """A trait's chains in this process, and their sums."""

    def __init__(
        self,
        design: Design,
        people: Labelled,
        gwas: Gwas | None,
        scratch: Path | None,
        seed: int,
        chains: range,
    ) -> None:
        target = design.adjusted(people.residuals().astype(np.float64))
        self.unit = max(np.sqrt(target @ target / max(len(target) - len(design.basis), 1)), 1e-12)
        self.design, self.target, own = design, target / self.unit, np.zeros(len(design.scale))
        dot(design.packed.codes, 0, design.packed.spread(self.target), own)
        own *= design.scale / np.sqrt(design.gram.diagonal() + 1e-30)
        self.evidence = evidence = weigh(gwas, design, own, scratch) if gwas else None
        self.chains = [
            Chain(
                design,
                self.target,
                evidence,
                Mixture.start(own, len(target), evidence),
                np.random.default_rng([seed, i]),
            )
            for i in chains
        ]
        self.passes = int(np.clip(_WORK / len(own) / (len(target) + _SWEEP_WORK), *_PASSES))
        # Two moments of the effects and of the residuals; the noise, the trust and the count of draws
        self.sums = [np.zeros((2, len(own))), np.zeros((2, len(target))), np.zeros(3)]

    def record(self, number: int, chain: Chain, effects: np.ndarray) -> None:
        if number >= self.passes // 3:
            self.sums[0] += effects
            self.sums[1] += chain.residuals, chain.residuals**2
            self.sums[2] += chain.noise, chain.mixture.trust, 1

    def posterior(self, standardisation: Standardisation, world: World) -> Posterior:
        design, target, unit = self.design, self.target, self.unit
        sums = [world.total(each) for each in self.sums]
        effects, residuals, (noise, trust, _) = (each / sums[2][2] for each in sums)
        per_allele = unit * STEPS * design.scale
        scores = design.packed.times(effects[0] * design.scale)
        # A person pulls their own score by its posterior variance / noise, which one Newton step takes back.
        leverage = np.clip((residuals[1] - residuals[0] ** 2) / noise, 0, _MOST_LEVERAGE)
        optimism = (target - design.adjusted(scores)) * leverage / (1 - leverage)
        ranked = np.argsort(-effects[1] * design.gram.diagonal(), kind="stable")
        posterior = Posterior(
            effects[0] * per_allele,
            np.sqrt(np.maximum(effects[1] - effects[0] ** 2, 0)) * per_allele,
            unit * (scores - optimism) - (effects[0] * per_allele) @ standardisation.mean,
            np.concatenate([effects[0, own] * (gram @ effects[0, own]) for own, gram in design.gram.each()])
            / noise,
            ranked,
            find_tags(design.gram, ranked, len(target)),
            self.evidence.facts | {"trust": float(trust)} if self.evidence else {},
        )
        # The first process's, since on unlike machines rounding could rank the variants differently.
        arrays = {name: world.total(each * world.leads) for name, each in posterior.arrays().items()}
        return Posterior.from_arrays(arrays, posterior.gwas)


def _sample(samplers: Sequence[_Sampler], *, show: bool) -> None:
    passes = max(each.passes for each in samplers)
    with (
        ThreadPoolExecutor(torch.get_num_threads()) as pool,
        progress("Sampling", total=passes, unit="passes", show=show) as bar,
    ):
        for number in range(passes):
            active = [(each, chain) for each in samplers if number < each.passes for chain in each.chains]
            drawn = list(pool.map(Chain.advance, [chain for _, chain in active]))
            for (sampler, chain), effects in zip(active, drawn, strict=True):
                sampler.record(number, chain, effects)
            bar.update()
