"""The variants in blocks that are cut where LD is weakest, and the products within each block."""

from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...base.jit import loose_kernel
from ...base.progress import progress
from ...base.threads import default_threads, ordered_map
from ...data.dosages import Standardisation
from ..scratch import scratch_array
from .packed import FEWER, STEPS, Packed, add_products, rounded, unpack

_NARROWEST = 256  # variants among which a cut is sought. It falls between 3/8 and 3/4 of the way.
_LEAST_R2, _LEAST_CHI_SQUARED = 0.05, 20.0  # of a pair that counts as being in LD
_SEVERED = 0.002  # the share of a window's r² that a clean cut may cross


class Blocks(NamedTuple):
    """A block-diagonal matrix."""

    cuts: np.ndarray  # each block's first variant, then their count
    starts: np.ndarray  # where each block starts in `values`
    values: np.ndarray  # float32

    @classmethod
    def zeros(cls, cuts: np.ndarray, scratch: Path | None) -> "Blocks":
        starts = np.r_[0, np.cumsum(np.diff(cuts) ** 2)]
        return cls(cuts, starts, scratch_array(int(starts[-1]), np.float32, scratch, "The LD", FEWER))

    def each(self) -> Iterator[tuple[slice, np.ndarray]]:
        """Each block's variants and its matrix, which may be written to."""
        for (first, end), (start, stop) in zip(pairwise(self.cuts), pairwise(self.starts), strict=True):
            yield slice(first, end), self.values[start:stop].reshape(end - first, end - first)

    def diagonal(self) -> np.ndarray:
        return np.concatenate([matrix.diagonal() for _, matrix in self.each()]).astype(np.float64)


class Design(NamedTuple):
    """The regression's columns X: each variant's code × `scale`, less what the covariates explain of it."""

    packed: Packed
    scale: np.ndarray
    basis: np.ndarray  # (covariates, people), orthonormal, with the intercept
    overlap: np.ndarray  # (variants, covariates): the products of the codes with `basis`
    gram: Blocks  # XᵀX

    def adjusted(self, values: np.ndarray) -> np.ndarray:
        """What the covariates leave of a value for each person."""
        return values - self.basis @ values @ self.basis


def make_design(
    packed: Packed,
    standardisation: Standardisation,
    covariates: np.ndarray,
    *,
    widest: int,
    scratch: Path | None,
    show: bool,
) -> Design:
    """The prior variance per allele goes as 1 / SD: rarer alleles have larger effects, but explain less."""
    sd = standardisation.sd
    scale = np.sqrt(standardisation.inverse_sd / sd[sd > 0].mean()) / STEPS
    centre = np.rint(standardisation.mean * STEPS).astype(np.int16)
    left, sizes, _ = np.linalg.svd(np.column_stack([np.ones(len(covariates)), covariates]), False)
    basis = np.ascontiguousarray(left[:, sizes > 1e-6 * sizes[0]].T)
    words, units = zip(*(rounded(each.ravel()) for each in packed.spread(basis)), strict=True)
    used, overlap = packed.used(), np.zeros((len(sd), len(basis)))
    spread = np.stack([each.reshape(used.shape) for each in words], axis=1)
    gram = Blocks.zeros(_cuts(packed, centre, widest), scratch)

    def fill(block: tuple[slice, np.ndarray]) -> int:
        variants, matrix = block
        products, theirs = np.zeros(matrix.shape), overlap[variants]
        for tile, codes in enumerate(packed.codes):
            values = unpack(codes[variants], centre[variants], used[tile])
            add_products(values, values, products, True)
            add_products(values, spread[tile], theirs, False)
        theirs *= units
        before = products.diagonal()
        products = np.where(np.tri(len(matrix), dtype=bool), products, products.T) - theirs @ theirs.T
        scale[variants] *= products.diagonal() > 1e-4 * before  # else the covariates are all it says
        matrix[:] = products * scale[variants] * scale[variants, None]
        return len(matrix)

    with progress("LD", total=len(sd), unit="variants", show=show) as bar:
        for done in ordered_map(fill, gram.each(), default_threads()):
            bar.update(done)
    return Design(packed, scale, basis, overlap + np.outer(centre, basis.sum(axis=1)), gram)


def correlations(gram: np.ndarray) -> np.ndarray:
    """0 for a variant that is constant."""
    scale = np.where(gram.diagonal() > 0, gram.diagonal(), np.inf) ** -0.5
    return gram * scale * scale[:, None]


def _cuts(packed: Packed, centre: np.ndarray, widest: int) -> np.ndarray:
    """From the people of the first tile. The window doubles until it holds a clean cut, up to `widest`."""
    cuts, width, used = [0], _NARROWEST, packed.used()[0]
    while (left := len(centre) - cuts[-1]) > width:
        window, first = slice(cuts[-1], cuts[-1] + width), 3 * width // 8
        later, earlier = _linkage(unpack(packed.codes[0, window], centre[window], used), used)
        severed = np.cumsum(later - earlier)[first - 1 : 2 * first]
        noise = (width / 2) ** 2 / len(packed.places)  # the chance r² that a wider block would take in
        if severed.min() <= max(_SEVERED * later.sum(), noise) or width >= widest:
            cuts.append(cuts[-1] + first + int(severed.round(3).argmin()))
            width = _NARROWEST
        else:
            width *= 2
    return np.array([*cuts, cuts[-1] + left])


@loose_kernel
def _linkage(values: np.ndarray, used: np.ndarray) -> np.ndarray:
    """Each variant's sum of r² with the later ones that are in LD with it, and with the earlier ones."""
    size, people = len(values), used.sum()
    products, sums, linkage = np.zeros((size, size)), np.zeros((size, 1)), np.zeros((2, size))
    add_products(values, values, products, True)
    add_products(values, used.reshape(1, -1), sums, False)
    variances, least = np.empty(size), max(_LEAST_R2, _LEAST_CHI_SQUARED / people)
    for i in range(size):
        mean = sums[i, 0] / people
        variances[i] = products[i, i] - mean * sums[i, 0]
        for j in range(i):
            square, most = (products[i, j] - mean * sums[j, 0]) ** 2, variances[i] * variances[j]
            if square > least * most > 0:
                linkage[0, j] += square / most
                linkage[1, i] += square / most
    return linkage
