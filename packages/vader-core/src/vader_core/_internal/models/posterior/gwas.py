"""A GWAS as a likelihood for its own joint effects γ, free of the training people.

Within a block, z ~ N(D R γ, (1 − c²) R + s I). R is the training people's LD, D each variant's precision, c
the overlap with the training people, and s the mismatch between R and the LD of the GWAS.
"""

import logging
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
from scipy.linalg import cholesky, solve_triangular
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components
from scipy.special import chdtr, ndtri_exp

from ...base.threads import default_threads, ordered_map
from .agreement import check_agreement, reversed_signs
from .blocks import Blocks, Design, correlations

log = logging.getLogger(__name__)

_SPECTRUM_WORK, _SPECTRUM_VARIANTS = 2e10, 50_000  # the sum of the sizes cubed, and of the sizes
_FAINT = 0.01, 0.5  # eigenvalues of R along which z is mostly noise
_LEAST_DIRECTIONS = 100
_LINKED_Z = 4.0
_LEAST_OVERLAP, _WHOLE_OVERLAP = 0.1, 0.85
_LEAST_MISMATCH = 0.002
_IMPOSSIBLE_Z = 1000  # far above the strongest associations known
_USUAL_Z = 3.0  # of effects that come with no errors or p-values


@dataclass(frozen=True)
class Gwas:
    """What a patch set says of each variant. `z` is NaN where it says nothing."""

    z: np.ndarray
    precision: np.ndarray  # 1 / the SE of an effect per SD of the dosage, relative to the usual one
    size: float | None  # the usual n

    @classmethod
    def read(cls, variants: pl.DataFrame, sd: np.ndarray) -> "Gwas | None":
        def column(name: str) -> np.ndarray:
            values = variants[name].cast(pl.Float64) if name in variants else [np.nan] * len(variants)
            return np.array(values, np.float64)

        beta, error, log_p, n = map(column, ["beta", "standard_error", "neg_log_10_p_value", "n"])
        error[np.isinf(error)] = np.nan
        with np.errstate(all="ignore"):
            effect, from_p = beta * sd, -ndtri_exp(-np.log(10) * log_p - np.log(2))
            z = np.where(error > 0, beta / error, np.sign(beta) * from_p)
            if not np.isfinite(z).any() and (given := np.isfinite(effect) & (effect != 0)).any():
                z = effect * _USUAL_Z / np.sqrt(np.mean(effect[given] ** 2))
            if impossible := int((np.isfinite(z) & (abs(z) > _IMPOSSIBLE_Z)).sum()):
                log.warning(
                    "%d effects of the GWAS have a z-score above 1,000, and are left out.", impossible
                )
            z[~(abs(z) <= _IMPOSSIBLE_Z) | (sd == 0)] = np.nan
            if not np.nan_to_num(z).any():
                return None
            # Near 0, the ratio of a rounded z to a rounded effect means nothing.
            precision = np.where(error > 0, 1 / (error * sd), np.where(abs(z) > 0.1, z / effect, np.nan))
        known = np.isfinite(precision * z)
        precision = np.where(known, precision / np.median(precision[known]) if known.any() else 1, 1)
        # An allele that is rare here and common in the GWAS would seem to have had many more people.
        precision = np.clip(precision, 1e-3, 1.5 * np.quantile(precision[np.isfinite(z)], 0.9))
        return cls(z, precision, float(np.median(n[n > 0])) if (n > 0).any() else None)


@dataclass(frozen=True)
class Evidence:
    """The log likelihood is `score`·γ − γᵀ `information` γ / 2."""

    information: Blocks
    score: np.ndarray
    z: np.ndarray  # without the training people; 0 where there is none
    slope: float  # of the training people's z-scores on the signal in those
    correlation: float  # of the two signals
    facts: dict[str, float]


def weigh(gwas: Gwas, design: Design, own: np.ndarray, scratch: Path | None) -> Evidence | None:
    """`own` are the training people's z-scores. None if the GWAS has no other people to speak of."""
    people, variances = len(design.packed.places), design.gram.diagonal()
    tested = np.isfinite(gwas.z) & (variances > 0)
    if not tested.any():
        return None
    z = np.where(tested, gwas.z, 0)
    values, along_own, along_gwas = _spectrum(design.gram, people, tested, own, z)
    most = np.sqrt(people / gwas.size) if gwas.size else 0.0  # overlap, if the size is known
    ld_score = float(np.mean(values**2))
    overlap = max(
        _overlap(values, along_own, along_gwas, most),
        _least_overlap(own[tested], z[tested], ld_score, people),
        key=abs,
    )
    if gwas.size:  # relatives in both studies look like more people in common than there can be
        overlap = float(np.clip(overlap, -most, most))
    if overlap < -_WHOLE_OVERLAP:
        raise reversed_signs("made from these same people")
    if abs(overlap) > (3 * _LEAST_OVERLAP if most > 0.95 else _WHOLE_OVERLAP):
        log.info("The GWAS was made from the training people. It is left out, so that they count once.")
        return None
    if overlap:
        log.info(
            "The GWAS shares people or families with the training set (r = %.2f). That part is taken out.",
            overlap,
        )
    z, noise = z - overlap * own * tested, 1 - overlap**2
    agreement = check_agreement(design, tested, own * tested, z, noise, ld_score)
    mismatch = _mismatch(values, along_gwas - overlap * along_own, noise)

    information, score = Blocks.zeros(design.gram.cuts, scratch), np.zeros(len(z))

    def fill(blocks: tuple[tuple[slice, np.ndarray], ...]) -> None:
        (variants, gram), (_, matrix) = blocks
        if not (rows := tested[variants]).any():
            return
        (ld, groups), theirs = _ld(gram, people), z[variants][rows]
        ld, groups = ld[rows], groups[rows]
        # R is itself an estimate, whose error shows beside a strong signal.
        signal = np.bincount(groups, (theirs**2 - noise) / np.sum(ld**2, axis=1))
        np.maximum.at(signal, groups, theirs**2)
        covariance = (noise + signal[groups] / people) * ld[:, rows] + mismatch * np.eye(len(ld))
        loadings = gwas.precision[variants][rows, None] * ld * np.sqrt(variances[variants] / people)
        white = solve_triangular(cholesky(covariance, lower=True), np.c_[loadings, theirs], lower=True)
        matrix[:], score[variants] = white[:, :-1].T @ white[:, :-1], white[:, -1] @ white[:, :-1]

    list(ordered_map(fill, zip(design.gram.each(), information.each(), strict=True), default_threads()))
    facts = {
        "variants": int(tested.sum()),
        "agreement": agreement.z,
        "overlap": overlap,
        "mismatch": mismatch,
    }
    return Evidence(information, score, z, agreement.slope, agreement.correlation, facts)


def _ld(gram: np.ndarray, people: int) -> tuple[np.ndarray, np.ndarray]:
    """A block's R, and each variant's group. Between groups no correlation is beyond chance, and R is 0."""
    ld = correlations(gram.astype(np.float64))
    groups = connected_components(csr_array(abs(ld) > min(_LINKED_Z / np.sqrt(people), 0.5)), directed=False)[
        1
    ]
    return ld * (groups == groups[:, None]), groups


def _spectrum(gram: Blocks, people: int, tested: np.ndarray, *vectors: np.ndarray) -> np.ndarray:
    """For a sample of the blocks: the eigenvalues of R, and each of `vectors` along its eigenvectors."""
    blocks = [(variants, matrix) for variants, matrix in gram.each() if tested[variants].any()]
    sizes = np.array([tested[variants].sum() for variants, _ in blocks], np.float64)
    step = int(max(np.sum(sizes**3) / _SPECTRUM_WORK, sizes.sum() / _SPECTRUM_VARIANTS)) + 1

    def decompose(block: tuple[slice, np.ndarray]) -> list[np.ndarray]:
        (variants, matrix), rows = block, tested[block[0]]
        values, axes = np.linalg.eigh(_ld(matrix, people)[0][np.ix_(rows, rows)])
        return [np.maximum(values, 0), *(vector[variants][rows] @ axes for vector in vectors)]

    return np.concatenate(list(ordered_map(decompose, blocks[::step], default_threads())), axis=1)


def _overlap(values: np.ndarray, own: np.ndarray, theirs: np.ndarray, most: float) -> float:
    """The correlation of the two studies' errors, shared people / √(n N), or 0 if that is not clear.

    Shared effects grow with the eigenvalue and shared errors do not, as in LD score regression.
    """
    faint = (values > _FAINT[0]) & (values < _FAINT[1])
    if faint.sum() < _LEAST_DIRECTIONS:
        return 0.0
    own, theirs = (np.clip(z[faint] / np.sqrt(values[faint]), -5, 5) for z in (own, theirs))
    columns = np.column_stack([own, own * values[faint]])
    inverse = np.linalg.pinv(columns.T @ columns)
    intercept, error = float((inverse @ (theirs @ columns))[0]), np.sqrt(inverse[0, 0]) * theirs.std()
    # That the GWAS holds all the training people, which gives the `most`, takes less proof.
    needed = 2 if abs(abs(intercept) - most) < 1.5 * error else 4
    return intercept if abs(intercept) > max(_LEAST_OVERLAP, needed * error) else 0.0


def _least_overlap(own: np.ndarray, theirs: np.ndarray, ld_score: float, people: int) -> float:
    """A bound on `_overlap` that needs no LD, for clumped variants.

    No other people can predict the training people's errors, so the GWAS leaves 1 − c² of their variance.
    """
    noise = max(1 - np.max(own**2) / people, 0.01)
    weak = abs(theirs) <= max(
        5.0, float(np.median(abs(theirs)))
    )  # tests of a large effect differ from each other
    own, theirs = own[weak], theirs[weak]
    slope = own @ theirs / (theirs @ theirs + 1e-30)
    left = np.mean((own - slope * theirs) ** 2) / min(np.mean(own**2) + 1e-30, noise)
    freedom = (len(own) - 1) / ld_score
    is_clear = freedom >= 1 and chdtr(freedom, freedom * left / 0.8) < 1e-4
    return float(np.sign(slope) * np.sqrt(1 - left)) if is_clear else 0.0


def _mismatch(values: np.ndarray, theirs: np.ndarray, noise: float) -> float:
    """The variance of z along directions in which the training people's LD allows next to none."""
    still = values < 0.05
    excess = np.minimum(theirs[still] ** 2, 25) - noise * values[still]
    return max(float(excess.sum() / (still.sum() + 10)), 0) + _LEAST_MISMATCH
