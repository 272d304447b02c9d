"""Two scores made of a GWAS's sampling errors, which predict the trait only in its own people.

`noise` weighs the variants whose z-scores are weakest, and Stein's identity says how much of them is true
effect. `rest` is the GWAS less the training people's own associations, in which true effects cancel. Each is
scaled to predict with slope 1 in people who were all in the GWAS. docs/methods.md has the formulas.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.special import ndtri_exp

from ...base.stored import MISSING, SCALE
from ...data.columns import map_people, people_blocks
from ...data.dataset import Dataset
from ...data.dosages import Labelled
from ...data.nuisance import basis, residuals

PROBES = ["noise", "rest"]
LEAST_PEOPLE = 30

_LEAST_VARIANTS, _MOST_VARIANTS = 8, 8000
_LEAST_CARRIERS = 10  # among the training people, for a z-score that is near normal
_REACH = 0.7  # how far above the weakest z-score the weights of `noise` level off
_SLACK = 2.0  # true effects may be this many times those in the GWAS
_PARTS = 20  # of the genome


class Allowance(NamedTuple):
    """How far `noise` may predict the trait in people who were not in the GWAS."""

    explained: float  # the most slope that true effects give
    error: float  # of that, however many people there are
    training: float  # the training people's slope


COLUMNS = [*PROBES, *Allowance._fields]


@dataclass(frozen=True)
class Probes:
    weights: pl.DataFrame  # `variant`, its `mean` dosage, and the weight of an ALT allele in each of `PROBES`
    allowance: Allowance

    def score(self, data: Dataset, rows: np.ndarray) -> pl.DataFrame:
        """`IID` and `COLUMNS` for the people at `rows`. What `data` lacks counts as the mean."""
        weights = data.variants.select("variant").with_row_index("column").join(self.weights, on="variant")
        weights = weights.sort("column")
        columns, mean = weights["column"].cast(pl.Int64).to_numpy(), weights["mean"].to_numpy()
        scores = pl.from_numpy(
            _sums(data, columns, rows, mean, weights[PROBES].to_numpy()), PROBES, orient="row"
        )
        scores = scores.with_columns(**self.allowance._asdict()).select(pl.all().round_sig_figs(5))
        return scores.insert_column(0, pl.Series("IID", data.ids).gather(rows))


def make_probes(data: Dataset, effects: pl.DataFrame, train: Labelled) -> Probes | None:
    """`effects` are as from `given_effects`. None if there are too few z-scores or training people."""
    effects = effects.with_columns(z=_z_scores(effects)).filter(pl.col("z").is_finite())
    effects = effects.gather_every(max(1, -(-len(effects) // _MOST_VARIANTS)))
    if len(effects) < _LEAST_VARIANTS or len(train) < LEAST_PEOPLE:
        return None
    trait, precision = contrast(train.labels, basis(train.covariates.astype(float)), train.trait.quantitative)
    mean, sd, own = _associate(data, effects["column"].to_numpy(), train.rows, trait)
    usable = len(train) * sd**2 >= _LEAST_CARRIERS
    effects, mean, sd, own = effects.filter(usable), mean[usable], sd[usable], own[usable]
    if len(effects) < _LEAST_VARIANTS or not np.ptp(z := effects["z"].to_numpy()):
        return None
    root = np.sqrt(_precision(effects, sd, train.trait.quantitative, precision * len(data.ids) / len(train)))

    # The weights are 0 at the weakest z-score, so the identity holds in a set that a p-value selected.
    above = abs(z) - abs(z).min()
    rise = np.where(above > 0, np.exp(-above / _REACH) / _REACH, 0)
    weights, total = np.sign(z) * -np.expm1(-above / _REACH), max(rise.sum(), 1e-9)
    true, found = (weights * z - rise) / total, weights * own * root / total
    parts = [part.sum() for part in np.array_split(found - true, _PARTS)]
    error = max(np.sqrt(np.sum(weights**2 + rise**2)) / total, np.sqrt(_PARTS) * np.std(parts, ddof=1))

    rest = (z * (own @ z) / (z @ z) - own) * root**2 / (len(z) - 1)
    table = effects.select("variant", mean=mean, noise=weights * root / total / sd, rest=rest / sd)
    return Probes(table, Allowance(*map(float, [_SLACK * max(true.sum(), 0), error, found.sum()])))


def contrast(labels: np.ndarray, covariates: np.ndarray, quantitative: bool) -> tuple[np.ndarray, float]:
    """Each person's weight in an effect per SD, in log odds or SDs of the trait; and 1 / its variance."""
    left = residuals(labels.astype(float), covariates)
    if quantitative:
        left /= left.std()
    return left / (left @ left), float(left @ left)


def _z_scores(effects: pl.DataFrame) -> np.ndarray:
    beta, error, log_p = effects["beta", "standard_error", "neg_log_10_p_value"].cast(pl.Float64).to_numpy().T
    with np.errstate(all="ignore"):
        return np.where(error > 0, beta / error, -np.sign(beta) * ndtri_exp(-np.log(10) * log_p - np.log(2)))


def _precision(effects: pl.DataFrame, sd: np.ndarray, quantitative: bool, cohort: float) -> float:
    """The GWAS's, as `contrast` has it. Too high a value would raise alarms, so it is the least reading."""
    variance, size = effects.select(
        (pl.col("standard_error") * sd).median() ** 2,
        pl.col("n").filter(pl.col("n").is_between(1, 1e9)).median(),
    ).row(0)
    readings = [size if quantitative else size / 4] if size else [cohort]
    if variance and not quantitative:  # of log odds; or of a linear model of the status, whose n is everyone
        readings += [1 / variance, *([variance * size**2] if size else [])]
    return float(min(readings))


def _associate(data: Dataset, columns: np.ndarray, rows: np.ndarray, trait: np.ndarray) -> np.ndarray:
    """Each variant's mean dosage, its SD, and its effect per SD by the `contrast` `trait`."""
    sums, start = np.zeros((5, len(columns))), 0
    for block in people_blocks(data, columns, rows):
        own = np.vstack([np.ones(len(block)), trait[start : start + len(block)]]).astype(np.float32)
        sums[:2] += own.sum(axis=1, keepdims=True)
        if block.max() == MISSING:
            sums[:2] -= own @ (block == MISSING).astype(np.float32)
            block = block * (block != MISSING)
        values = block.astype(np.float32)
        sums[2:4] += own @ values
        sums[4] += own[0] @ np.square(values, out=values)
        start += len(block)
    count, called_trait, total, product, squares = sums
    mean = total / np.maximum(count, 1)
    sd = np.sqrt(np.maximum(squares - mean * total, 0) / len(rows))
    return np.array([mean / SCALE, sd / SCALE, (product - mean * called_trait) / np.maximum(sd, 1e-9)])


def _sums(
    data: Dataset, columns: np.ndarray, rows: np.ndarray, mean: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """People × scores, for `weights` that are variants × scores. A missing dosage counts as the `mean`."""
    centre, matrix = (SCALE * mean).astype(np.float32), (weights / SCALE).astype(np.float32)

    def score(block: np.ndarray) -> np.ndarray:
        centred = block - centre
        centred[block == MISSING] = 0
        return centred @ matrix

    return np.concatenate(list(map_people(score, data, columns, rows)), dtype=np.float64)
