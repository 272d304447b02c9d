"""Where the variance of a model's score lies: in which variants, and how much of it is additive."""

import numpy as np
import torch

from ..base.burdens import are_burdens
from ..data.dataset import Dataset, patch_table
from ..data.dosages import Standardisation, map_blocks
from ..network.auto.model import AutoVader
from ..network.devices import people_per_pass, send
from ..network.vader import Vader
from .baselines.weights import Linear
from .scoring import AnyWeights

_CELLS, _FEWEST, _MOST = 1 << 25, 64, 2000
_MOST_IN_TRANSFORMER = 256  # each takes several backward passes
_USUAL_VARIANCE, _USUAL_PEOPLE = 0.3, 2  # a prior, for a dosage that happens not to vary


def sample_size(weights: AnyWeights, n_variants: int) -> int:
    """How many people's `contributions` are worth their time and memory."""
    return min(
        max(_CELLS // n_variants, _FEWEST), _MOST_IN_TRANSFORMER if isinstance(weights, Vader) else _MOST
    )


def contributions(
    weights: AnyWeights, dosages: np.ndarray, training: Standardisation, device: torch.device
) -> np.ndarray:
    """People × variants: what each stored dosage adds to the model's output, against the training mean."""
    if not isinstance(weights, torch.nn.Module):
        return weights.contributions(dosages, training)
    home, size = weights.device, people_per_pass(weights.to(device))
    result = np.empty(dosages.shape, np.float32)
    for start in range(0, len(dosages), size):
        batch = send(dosages[start : start + size], device)
        result[start : start + size] = weights.variant_contributions(batch).cpu().numpy()
    weights.to(home)
    return result


def variance_shares(
    data: Dataset, parts: np.ndarray, training: Standardisation, additive: np.ndarray | None
) -> np.ndarray:
    """Each variant's share, from some people's `contributions`.

    A patch has the variance of its sum, so that an effect spread over variants in LD counts whole. A sample
    may have no carrier of a burden, so its variance comes from its `additive` weight, if there is one.
    """
    exact = are_burdens(data.variants) & (additive is not None)
    parts = np.where(exact, 0, parts) if exact.any() else parts
    sizes = patch_table(data.variants)["n_variants"].to_numpy().astype(np.intp)
    starts, own = sizes.cumsum() - sizes, np.einsum("pv,pv->v", parts, parts, dtype=np.float64)
    of_patch = np.add.reduceat(parts, starts, axis=1).var(axis=0, dtype=np.float64)
    variances = own * np.repeat(of_patch / np.maximum(np.add.reduceat(own, starts), 1e-300), sizes)
    if additive is not None:
        variances[exact] = (additive * training.sd)[exact] ** 2
    variances = variances if variances.any() else training.sd > 0
    return variances / max(variances.sum(), 1e-300)


def published_shares(weights: np.ndarray, training: Standardisation, people: int) -> np.ndarray:
    """As `genoprep score` counts them: weight² × the variance of the dosage."""
    variances = weights**2 * (people * training.sd**2 + _USUAL_PEOPLE * _USUAL_VARIANCE)
    return variances / variances.sum()


def additive_weights(weights: AnyWeights) -> np.ndarray | None:
    """Per ALT allele, in the units of the model's output. None for a model with no additive part."""
    if isinstance(weights, AutoVader):
        return weights.additive_weights().cpu().double().numpy()
    return weights.weights if isinstance(weights, Linear) else None


def additive_share(
    weights: AutoVader, dosages: np.ndarray, parts: np.ndarray, training: Standardisation
) -> float:
    """The squared correlation of the additive part with the whole score."""
    per_sd = (weights.additive_weights().cpu().numpy() * training.sd).astype("f4")
    sums = map_blocks(lambda block: training.apply(block) @ per_sd, dosages, np.arange(len(dosages)))
    additive = np.concatenate(list(sums))
    whole = parts.sum(axis=1, dtype=np.float64)
    return float(np.corrcoef(additive, whole)[0, 1] ** 2) if np.ptp(additive) and np.ptp(whole) else 0.0
