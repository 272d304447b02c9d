"""The search for pathways: many are trained at once, under penalties that leave only those that help."""

import numpy as np

from ...base.jit import loose_kernel
from ...data.traits import Trait, sigmoid
from .fit import Fit

VARIANTS = 128
_STEPS, _BATCH, _RATE = 2500, 2000, 0.1
_REVIEW, _FADED = 250, 0.01  # after so many steps, tries with a lower height × weight are given up
_HEIGHT_RATE, _LINEAR_RATE, _BETAS = 0.3, 0.03, (0.9, 0.99)  # the rates as shares of the weights'
# Penalties, in units of log likelihood. The lasso lets a pathway gather its variants. From a quarter of the
# way it gives way to Σ log(1 + |weight| / knee), which drops the weak ones and lets the threshold sharpen.
_LASSO, _LOG, _KNEE, _HEIGHT, _LINEAR = 0.5, 2.5, 0.1, 5.0, 2.0
_LEAST_WEIGHT, _LEAST_CHI_SQUARED = 0.05, 20.0


def find_pathways(
    fit: Fit, features: np.ndarray, effects: np.ndarray, count: int, effort: float
) -> np.ndarray:
    """A row for each of `count` tries: its weights, bias and height. A try that found nothing has height 0.

    `features` is (variants, people). `effects` are theirs in `fit`, which pathways may take over.
    """
    trait, rng, people = fit.people.trait, fit.rng, len(fit.scores)
    error, shape = (fit.precision * people) ** -0.5, (count, len(features))
    # Variants of one pathway have additive effects in the direction of their weights.
    start = (
        abs(rng.standard_normal(shape, np.float32))
        * effects
        * (rng.standard_normal(shape, np.float32) > 0.25)
    )
    point, rates, means, squares = np.zeros((4, count + 1, len(features) + 2), np.float32)
    weight, bias, height, linear, _ = _parts(point)
    weight[:] = 2 * start / np.maximum(np.linalg.norm(start, axis=1, keepdims=True), 1e-12)
    bias[:], linear[:] = 2 * rng.standard_normal(count, np.float32), effects
    for own, share in zip(_parts(rates), [1, 1, _HEIGHT_RATE, _LINEAR_RATE, _HEIGHT_RATE], strict=True):
        own[:] = _RATE * share
    rest = fit.scores + trait.baseline(fit.scores) - effects @ features
    table = np.vstack([features, np.ones(people), rest, fit.people.labels], dtype=np.float32)
    batches = [
        table.take(own, axis=1) for own in np.array_split(rng.permutation(people), -(-people // _BATCH))
    ]
    noise = 1 / float(fit.precision) if trait.quantitative else 1.0
    for step in range(steps := round(effort * _STEPS)):
        batch, done = batches[step % len(batches)], step / steps
        slopes = _loss_slopes(point, trait, batch) / (noise * batch.shape[1])
        slopes += _penalty_slopes(point, min(max(4 * done - 1, 0.0), 1.0), float(error)) / people
        _adam(point, slopes, rates, min(1.0, 2 * (1 - done)), means, squares, step + 1)
        if (step + 1) % _REVIEW == 0:
            alive = np.r_[abs(height) * np.linalg.norm(weight, axis=1) > _FADED, True]
            point, rates, means, squares = (each[alive] for each in (point, rates, means, squares))
            weight, bias, height, _, _ = _parts(point)
    weight *= abs(weight) > _LEAST_WEIGHT
    bends = _bend(weight @ features, bias) * (height / error) ** 2 > _LEAST_CHI_SQUARED
    return np.pad(np.column_stack([weight, bias, height * bends]), [(0, count - len(bias)), (0, 0)])


def _parts(point: np.ndarray) -> tuple[np.ndarray, ...]:
    """The pathways' weights, biases and heights, and in the last row the linear effects and the level."""
    return point[:-1, :-2], point[:-1, -2], point[:-1, -1], point[-1, :-2], point[-1, -2:-1]


def _loss_slopes(point: np.ndarray, trait: Trait, batch: np.ndarray) -> np.ndarray:
    """Of the summed loss. The rows of `batch` are the features, 1, the offset and the labels."""
    (_, bias, height, _, _), inputs, (offset, labels) = _parts(point), batch[:-2], batch[-2:]
    # σ(x) is (1 + tanh(x / 2)) / 2, which is quicker.
    halves = point[:, :-1] / 2 @ inputs
    curves, at_mean = np.tanh(halves[:-1], out=halves[:-1]), np.tanh(bias / 2)
    errors = trait.slopes(labels, offset + 2 * halves[-1] + (height @ curves - height @ at_mean) / 2)
    slopes = np.zeros_like(point)
    slopes[:-1, -1] = (curves @ errors - at_mean * errors.sum()) / 2
    np.subtract(1, np.square(curves, out=curves), out=curves)
    curves *= errors
    halves[-1] = errors
    slopes[:, :-1] = halves @ inputs.T
    slopes[:-1, -2] -= (1 - at_mean**2) * errors.sum()
    slopes[:-1, :-1] *= height[:, None] / 4
    return slopes


@loose_kernel
def _penalty_slopes(point: np.ndarray, late: float, error: float) -> np.ndarray:
    slopes, last = np.zeros_like(point), len(point) - 1
    for j in range(point.shape[1] - 2):
        slopes[last, j] = np.sign(point[last, j]) * _LINEAR / (error + abs(point[last, j]))
    for i in range(last):
        for j in range(point.shape[1] - 2):
            size = (1 - late) * _LASSO + late * _LOG / (_KNEE + abs(point[i, j]))
            slopes[i, j] = np.sign(point[i, j]) * size
        slopes[i, -1] = np.sign(point[i, -1]) * _HEIGHT
    return slopes


@loose_kernel
def _adam(
    point: np.ndarray,
    slopes: np.ndarray,
    rates: np.ndarray,
    pace: float,
    means: np.ndarray,
    squares: np.ndarray,
    step: int,
) -> None:
    first, second = np.float32(pace / (1 - _BETAS[0] ** step)), np.float32(1 / (1 - _BETAS[1] ** step))
    for i in range(point.shape[0]):
        for j in range(point.shape[1]):
            means[i, j] += np.float32(1 - _BETAS[0]) * (slopes[i, j] - means[i, j])
            squares[i, j] += np.float32(1 - _BETAS[1]) * (slopes[i, j] * slopes[i, j] - squares[i, j])
            spread = np.sqrt(squares[i, j] * second) + np.float32(1e-8)
            point[i, j] -= first * rates[i, j] * means[i, j] / spread


def _bend(burden: np.ndarray, bias: np.ndarray) -> np.ndarray:
    """The variance of each pathway's rise that a straight line in its burden leaves."""
    x, y = (values - values.mean(1, keepdims=True) for values in (burden, sigmoid(burden + bias[:, None])))
    return (y**2).mean(1) - (x * y).mean(1) ** 2 / np.maximum((x**2).mean(1), 1e-12)
