"""The search for interactions: its stages on the training people, blended on the validation people."""

import logging
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from ...data.dosages import Standardisation
from ...data.split import Split
from ...network.auto.model import AutoVader
from ...network.settings import Settings
from ...network.world import World
from ..posterior.fit import Posterior
from . import blend
from .assembly import assemble_attention, assemble_pathways, assemble_terms, attention_level
from .background import BackgroundFit, leading_components
from .cohort import Cohort, assign
from .fit import covariate_basis
from .stages import GAIN, HEAD, LEVEL, Stage, Stages
from .start import in_units_of_trait, scale_features, scale_tokens, start_network

log = logging.getLogger(__name__)

BLENDED = ("additive", "interactions", "pathways", "attention", "background")


@dataclass(frozen=True)
class Scores:
    """What the epochs go on from. People are those who train, held out, and then those who validate."""

    coefficients: Tensor  # of the covariates
    genome: Tensor  # the token
    others: Tensor  # the whole score, without the attention and the covariates
    doubt: Tensor  # the prior SD of each key
    weights: Tensor  # in the blend, of `BLENDED`


def fit_regression(
    posterior: Posterior,
    dosages: np.ndarray,
    sizes: list[int],
    standardisation: Standardisation,
    split: Split,
    settings: Settings,
    world: World,
    effort: float = 1.0,
) -> tuple[AutoVader, Scores]:
    ridge = split.covariates.ridge
    effects, held_out, coefficients = in_units_of_trait(
        posterior, dosages, split.train, standardisation, ridge
    )
    split = split.with_coefficients(coefficients)
    model = start_network(posterior, effects, sizes, standardisation, len(ridge)).to(world.device)
    train, validation = (Cohort(dosages, part, model, world) for part in (split.train, split.validation))
    leading = model.epistasis.variants.cpu().numpy()
    scale_tokens(model, train, validation, held_out)
    scale_features(train.features, train, standardisation.of(leading))
    basis = train.shared(covariate_basis(split.train.covariates, ridge))
    for cohort in train, validation:
        cohort.people = replace(cohort.people, covariates=cohort.people.covariates @ basis)

    stages = Stages(train, model, settings.seed, effort)
    additive, interacting, last = _run(stages, validation, settings)
    whole, weights = _blend(
        stages, validation, stages.widened([additive.model, interacting.model, last.model])
    )
    shares = weights[1] - weights[2], weights[2]
    held_out = stages.outputs([whole], train)[0] - np.dot(shares, [interacting.optimism, last.optimism])
    share, background = 0.0, 0.0
    if settings.background_rank and not settings.additive:
        squares = ((posterior.effects**2 + posterior.errors**2) * standardisation.sd**2)[leading]
        loadings = leading_components(train, squares, settings.background_rank, stages.fit.rng)
        fit = BackgroundFit(train, loadings, stages.outputs([stages.covariates_only(whole)], train)[0])
        prior = blend.of_background(
            np.bincount(model.patch.cpu(), posterior.explained), posterior.borrowed.item()
        )
        share, whole, held_out = _with_background(stages, fit, prior, validation, whole, held_out)
        model.epistasis.background = fit.weighted(share)
        background = validation.collect(model.epistasis.background, 1)[0]

    attention, covariates = stages.attention_only(whole), stages.covariates_only(whole)
    covariates[LEVEL] = 0
    others = [
        held_out - stages.outputs([attention + covariates], train)[0],
        background + stages.outputs([whole - attention - covariates], validation)[0],
    ]
    model.epistasis.terms = assemble_terms(stages, whole)
    model.epistasis.pathways = assemble_pathways(stages, whole)
    model.attention, doubt = assemble_attention(stages, whole, posterior, standardisation)
    assign(model, head=whole[GAIN])
    scores = (
        basis @ whole[HEAD : HEAD + len(ridge)],
        np.r_[train.genome(), validation.genome()],
        np.concatenate(others) + attention_level(stages, whole),
        doubt,
        np.r_[weights * (1 - share), share],
    )
    return model.cpu(), Scores(*map(torch.from_numpy, scores))


def _run(stages: Stages, validation: Cohort, settings: Settings) -> tuple[Stage, Stage, Stage]:
    """The additive model, that with interactions, and that with pathways too."""

    def report(name: str, stage: Stage) -> Stage:
        people, (scores,) = validation.people, stages.outputs([stage.model], validation)
        log.info(
            "%s: validation %s %.4f.", name, people.trait.title, people.trait.measure(people.labels, scores)
        )
        return stage

    additive = interacting = report("Additive effects", stages.current())
    if settings.additive:
        return additive, additive, additive
    if settings.attention:
        interacting = report("Pairs of tokens", stages.pairs_of_tokens())
    is_new = True  # whether the last round found anything. If not, its tests would only repeat.
    for number in range(1, settings.rounds + 1):
        known, triples = len(stages.clear()), number == min(2, settings.rounds)
        if is_new or triples:
            stage = stages.interactions(pairs=is_new, all_triples=triples, tokens=settings.attention)
            interacting = report(f"Interactions, round {number}/{settings.rounds}", stage)
            is_new = len(stages.clear()) > known
    last = stages.with_pathways(settings.pathways)
    if count := len(stages.pathways.height):
        report(f"Pathways, {count} found", last)
    return additive, interacting, last


def _blend(stages: Stages, validation: Cohort, models: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The blended model, and the weight that it gives to each of `BLENDED` but the last."""
    attention = stages.attention_only(models[2])
    additive, interacting, last = (model - stages.attention_only(model) for model in models)
    level = np.zeros(len(last))
    covariates = stages.covariates_only(additive)
    level[LEVEL] = 1
    changes = np.array([level, additive - covariates, interacting - additive, last - interacting, attention])
    outputs = stages.outputs([covariates, *changes], validation)
    priors = [blend.of_level(stages.cohort.people), blend.ADDITIVE]
    priors += [blend.ADDITION, blend.UNPROVEN, blend.ADDITION]
    weights = validation.shared(blend.blend(validation.people, outputs[0], outputs[1:], priors)[0])
    weights *= changes.any(axis=1)
    return covariates + weights @ changes, weights[1:]


def _with_background(
    stages: Stages,
    fit: BackgroundFit,
    prior: blend.WeightPrior,
    validation: Cohort,
    model: np.ndarray,
    held_out: np.ndarray,
) -> tuple[float, np.ndarray, np.ndarray]:
    """The background takes a share of the genetic score: that, and what `model` and `held_out` become."""
    rest = stages.covariates_only(model)
    sparse, others = stages.outputs([model, rest], validation)
    changes = np.array([np.ones(len(validation)), others + fit.scores(validation) - sparse])
    level, share = validation.shared(
        blend.blend(validation.people, sparse, changes, [blend.of_level(stages.cohort.people), prior])[0]
    )
    model = model + share * (rest - model)
    model[LEVEL] += level + share * fit.constant
    if share:
        held_out = held_out + share * (fit.offset + fit.held_out(stages.fit.rng) - held_out)
    return share, model, held_out + level
