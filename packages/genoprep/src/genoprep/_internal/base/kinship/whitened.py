"""Close relatives from about a thousand variants in LD, which are too few for KING.

Whitening the calls takes out LD and ancestry, so each variant counts in full and chance is half as wide. Half
the correlation of two people is then their kinship, or a little less.
"""

import numpy as np
import polars as pl

from .calls import spread, unpack
from .king import SECOND_DEGREE, pairs_of, tiles
from .measure import SAMPLE, Measure

FEW_CHUNKS = 6
_FITTED = 8192  # people
_LEAST_MAF = 0.03
_SDS = 7.5  # far beyond the normal's needs: people who share a rare haplotype lengthen the tail
_HIGHEST = 0.2  # above this threshold, most siblings would be missed


def find_by_correlation(
    measure: Measure, people: np.ndarray, others: np.ndarray | None
) -> tuple[pl.DataFrame, float] | None:
    """As `find_relatives`, or None if this cannot tell either."""
    calls = measure.calls
    fitted = _centred(calls, spread(measure.n_people, _FITTED))
    af = (1 + np.nansum(fitted, axis=0) / np.isfinite(fitted).sum(axis=0).clip(1)) / 2
    common = np.flatnonzero((np.nansum(abs(fitted), axis=0) > 0) & (abs(af - 0.5) < 0.5 - _LEAST_MAF))
    if len(common) < (_SDS / 2 / _HIGHEST) ** 2 or measure.n_people < SAMPLE / 3:
        return None
    mean, sd = 2 * af[common] - 1, np.sqrt(2 * af * (1 - af))[common]

    def standardised(dosages: np.ndarray) -> np.ndarray:
        return np.nan_to_num((dosages[:, common] - mean) / sd).astype(np.float32)

    fitted = standardised(fitted)
    values, vectors = np.linalg.eigh(fitted.T @ fitted / len(fitted))
    ridge = max(0.3, 3 * len(common) / len(fitted))  # in few people, a family is itself a component
    whitening = vectors / np.sqrt(values + ridge)
    scores = np.empty((measure.n_people, len(common)), np.float32)
    for rows in np.array_split(np.arange(measure.n_people), -(-measure.n_people // _FITTED)):
        scores[rows] = standardised(_centred(calls, rows)) @ whitening
    lengths = np.sqrt(np.einsum("ij,ij->i", scores, scores))
    scores /= 2**0.5 * np.maximum(lengths, 0.9 * np.median(lengths) + 1e-9)[:, None]  # few calls say little

    sample = scores[spread(len(scores), SAMPLE)]
    quartiles = np.quantile((sample @ sample.T)[measure.sample_pairs], [0.25, 0.75])
    threshold = max(SECOND_DEGREE, _SDS * float(quartiles[1] - quartiles[0]) / 1.349)
    if threshold > _HIGHEST:
        return None
    found = []
    for tile in tiles(people, others):
        first, second = pairs_of(*tile, scores[tile[0]] @ scores[tile[1]].T > threshold)
        kinship = np.einsum("ij,ij->i", scores[first], scores[second]).astype(np.float64)
        found.append(pl.DataFrame({"first": first, "second": second, "kinship": kinship}))
    return pl.concat(found).with_columns(sure=True), threshold


def _centred(calls: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Dosages less one, NaN where missing."""
    ref, alt = unpack(calls[:, rows])
    return np.where(ref | alt, alt.astype(np.float32) - ref, np.float32(np.nan))
