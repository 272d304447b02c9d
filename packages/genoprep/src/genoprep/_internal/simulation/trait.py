"""A disease that arises where a liability, genes plus noise, passes a threshold."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
import polars as pl

CASE_SHARE = 0.45
# The major effects, each with the number of patches it joins and its part of the genetic variance.
_MAJOR = [
    ("interaction", 2, 0.22),
    ("recessive", 1, 0.15),
    ("dominant", 1, 0.13),
    ("additive", 1, 0.16),
    ("additive", 1, 0.14),
    ("additive", 1, 0.12),
]
_BACKGROUND_PART = 0.08  # shared by weak additive effects in two thirds of the other patches


@dataclass(frozen=True)
class Effect:
    kind: str
    rows: np.ndarray  # of its variants
    minor_is_alt: np.ndarray
    sign: int  # whether the minor allele raises or lowers the risk
    variance: float  # on the scale of the liability

    def exposure(self, counts: np.ndarray) -> np.ndarray:
        minor = np.where(self.minor_is_alt[:, None], counts[self.rows], 2 - counts[self.rows])
        if self.kind == "recessive":
            return self.sign * (minor[0] == 2)
        if self.kind in ("dominant", "interaction"):
            # Carrying both variants also shows at each alone, so a GWAS finds them.
            return self.sign * (minor > 0).all(axis=0)
        return self.sign * minor[0]


@dataclass(frozen=True)
class Trait:
    effects: list[Effect]
    weights: np.ndarray
    offset: float
    heritability: float

    def genetic_value(self, counts: np.ndarray) -> np.ndarray:
        """Each person's genetic liability, from ALT counts (variants × people)."""
        return self.weights @ np.array([effect.exposure(counts) for effect in self.effects]) - self.offset

    def liability(self, rng: np.random.Generator, genetic_value: np.ndarray) -> np.ndarray:
        return genetic_value + rng.normal(0, np.sqrt(1 - self.heritability), len(genetic_value))

    def table(self, variants: pl.DataFrame) -> pl.DataFrame:
        """A row per causal variant. Those of an interaction share their `effect` and `variance`."""
        return pl.DataFrame(
            {
                "patch": variants["patch"][int(row)],
                "kind": effect.kind,
                "variant": variants["variant"][int(row)],
                "risk_allele": variants["alt" if is_alt == (effect.sign > 0) else "ref"][int(row)],
                "effect": number,
                "variance": round(effect.variance, 5),
            }
            for number, effect in enumerate(self.effects, 1)
            for row, is_alt in zip(effect.rows, effect.minor_is_alt, strict=True)
        )


def is_case(liability: np.ndarray) -> np.ndarray:
    return (liability > NormalDist().inv_cdf(1 - CASE_SHARE)).astype(np.int8)


def plant_trait(
    rng: np.random.Generator, variants: pl.DataFrame, counts: np.ndarray, *, heritability: float
) -> Trait:
    """Plant one causal variant in each of several patches, scaled on the large sample `counts`.

    Causal variants are common SNPs whose strand is plain from their alleles.
    """
    frequency = counts.mean(axis=1) / 2
    maf = np.minimum(frequency, 1 - frequency)
    alleles = pl.col("ref") + pl.col("alt")
    commonest = (
        variants.with_row_index("row")
        .with_columns(maf=maf)
        .filter(alleles.str.len_bytes() == 2, ~alleles.is_in(["AT", "TA", "CG", "GC"]))
        .sort("maf", "row", descending=True)
        .unique("patch", keep="first", maintain_order=True)["row"]
        .to_numpy()
    )
    n_major = sum(n_patches for _, n_patches, _ in _MAJOR)
    rows = iter([*rng.permutation(commonest[:n_major]), *rng.permutation(commonest[n_major:])])
    background = rng.dirichlet(np.full((len(commonest) - n_major) * 2 // 3, 3.0)) * _BACKGROUND_PART
    effects = []
    for kind, n_patches, part in [*_MAJOR, *(("background", 1, part) for part in background)]:
        chosen = np.array([next(rows) for _ in range(n_patches)])
        sign = int(rng.choice([-1, 1])) if kind == "background" else 1
        effects.append(Effect(kind, chosen, frequency[chosen] <= 0.5, sign, part * heritability))
    exposures = np.array([effect.exposure(counts) for effect in effects])
    weights = np.sqrt([effect.variance for effect in effects]) / exposures.std(axis=1)
    # Ancestry correlates the effects a little, so their variances do not quite add up.
    weights *= np.sqrt(heritability) / (weights @ exposures).std()
    return Trait(effects, weights, float((weights @ exposures).mean()), heritability)
