"""The network as the posterior starts it: the projection, the fill, and the candidates for interactions."""

import numpy as np
import torch

from ...base.stored import MISSING, SCALE
from ...data.dosages import Labelled, Standardisation, blocks
from ...data.regression import regress
from ...network.auto.attention import GENOME, PairAttention
from ...network.auto.background import Background
from ...network.auto.fill import Fill
from ...network.auto.model import AutoVader, Epistasis
from ...network.auto.pathways import Pathways
from ...network.auto.terms import Features, Terms
from ..posterior.fit import Posterior
from .cohort import Cohort, assign

_LEADING, _TOKENS = 2048, 256  # variants that may be in terms, and patches that may be in pairs
_LEAST_STRENGTH = 2.0  # a χ². A weaker patch's score mostly echoes the training people's own noise.
_LARGE, _SCALE_SD = 32, 0.25
# Added to a feature's variance before scaling, so that rare genotypes do not get huge values. It is the
# variance of a dosage at a frequency of 1%.
_VARIANCE_FLOOR = 0.02


def in_units_of_trait(
    posterior: Posterior,
    dosages: np.ndarray,
    people: Labelled,
    standardisation: Standardisation,
    ridge: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The effects per SD, the held-out scores and the covariates' coefficients, in log odds or trait SDs.

    The posterior is linear in the chance of being a case. Log odds and log hazards differ from that by one
    factor, except for large effects, which are fitted again.
    """
    effects, scores = posterior.effects * standardisation.sd, posterior.held_out
    if people.trait.quantitative:
        return (
            effects,
            scores,
            regress(people.covariates, people.labels - scores, people.trait, ridge=ridge)[0][1:],
        )
    factor = 1 / max(people.residuals().var(), 1e-6)
    effects, scores = factor * effects, factor * scores
    large = np.argsort(-abs(posterior.effects), kind="stable")[:_LARGE]
    theirs = standardisation.of(large)
    columns = np.concatenate([theirs.apply(block) for block in blocks(dosages, people.rows, large)])
    odds = np.minimum(abs(factor * posterior.effects[large]), 4)  # the departure is of the second order
    columns = np.column_stack([scores * _SCALE_SD, columns * theirs.sd * odds**2 / 2])
    penalty = np.r_[np.ones(columns.shape[1]), ridge]
    design = np.c_[columns, people.covariates]
    point = regress(design, people.labels, people.trait, offset=scores, ridge=penalty)[0][1:]
    changes, coefficients = np.split(point, [columns.shape[1]])
    effects *= 1 + _SCALE_SD * changes[0]
    effects[large] += changes[1:] * theirs.sd * odds**2 / 2
    return effects, scores + columns @ changes, coefficients


def start_network(
    posterior: Posterior,
    effects: np.ndarray,
    sizes: list[int],
    standardisation: Standardisation,
    n_covariates: int,
) -> AutoVader:
    """With a token for each leading patch, the strongest first. `effects` are per SD."""
    patch = np.repeat(np.arange(len(sizes)), sizes)
    leading = np.sort(posterior.ranked[:_LEADING])
    strength = np.bincount(patch, posterior.explained)
    patches = np.argsort(-strength, kind="stable")[: min((strength > _LEAST_STRENGTH).sum(), _TOKENS)]
    token = np.full(len(sizes), -1)
    token[patches] = range(len(patches))
    read = np.flatnonzero(token[patch] >= 0)
    attention = PairAttention(n_covariates, len(patches), len(read), 0)
    assign(attention, variants=read, token=token[patch[read]], key=effects[read], patches=patches)
    epistasis = Epistasis(Features(len(leading)), Terms(0), Pathways(0, 0), Background(len(leading), 0))
    assign(epistasis, variants=leading)
    fill = Fill(standardisation, len(posterior.tags.variants))
    assign(fill, **posterior.tags._asdict())
    model = AutoVader(sizes, standardisation, fill, attention, epistasis)
    assign(model, projection=effects)
    return model


def scale_tokens(model: AutoVader, train: Cohort, validation: Cohort, held_out: np.ndarray) -> None:
    """Give each token an SD of 1. A training person's genome token becomes their `held_out` score."""
    train.tokens[:, GENOME] = train.tensor(held_out[train.mine])
    sd = np.sqrt(train.total(train.tokens.square().sum(0)) / len(train))
    sd[model.attention.covariates] = 1
    scale = train.tensor(np.divide(1, sd, out=np.zeros_like(sd), where=sd > 1e-12))
    train.tokens *= scale
    validation.tokens *= scale
    model.projection *= scale[GENOME]
    model.head.fill_(float(sd[GENOME]))
    model.attention.key *= scale[model.attention.covariates.stop + model.attention.token]


def scale_features(features: Features, train: Cohort, standardisation: Standardisation) -> None:
    """`standardisation` is that of the leading variants."""
    sums = np.zeros((4, len(standardisation.mean)))
    centre = train.tensor(standardisation.mean)
    for stored in train.stored.split(512):
        called, dosages = stored != MISSING, stored / SCALE
        heterozygosity = torch.minimum(dosages, 2 - dosages) * called
        parts = called, heterozygosity, heterozygosity.square(), heterozygosity * (dosages - centre)
        sums += torch.stack([part.sum(0) for part in parts]).cpu().numpy()
    count, *moments = train.total(train.tensor(sums)).astype(np.float64)
    mean, square, covariance = moments / np.maximum(count, 1)
    slope = covariance * standardisation.inverse_sd**2
    variances = np.stack([standardisation.sd**2, square - mean**2 - slope * covariance])
    # Without three genotypes, as in inbred lines, there is no dominance.
    varies = (variances > [[0], [1e-5]]) & (standardisation.sd > 0)
    scale = varies / SCALE / np.sqrt(abs(variances) + _VARIANCE_FLOOR)
    assign(features, centre=SCALE * np.stack([standardisation.mean, mean]), scale=scale, slope=slope)
