"""Each person's call rate, heterozygosity and genetic sex."""

import logging

import numpy as np
import polars as pl

from ..base.stored import MISSING, SCALE
from ..genome.outcomes import KEPT, report
from ..genome.tables import first_true, mask
from ..genotypes.cohort import Cohort
from ..genotypes.counts import is_haploid_x
from ..genotypes.readers.base import Block
from .filters import has_enough_calls

log = logging.getLogger(__name__)

_FEWEST_PEOPLE = 10  # to show what heterozygosity is usual
_DEVIATIONS = 4
# Times the usual heterozygosity. Ancestries differ by less than the outer two.
_LOW, _RAISED, _HIGH = 0.6, 1.2, 1.6
_MALE, _FEMALE = 0.8, 0.6  # inbreeding coefficients on X
_TELLING = 10  # heterozygous calls that a female would have
_X_TO_AUTOSOMES = 0.75  # in a female's heterozygosity
_SURE = round(0.1 * SCALE)  # a dosage this near to a whole number is a call, as in PLINK
_SEXES = {1: "male", 2: "female"}
_OF_CALLS = ["called", "called_if_usual", "autosomal", "expected_het"]
_SUMS = [*_OF_CALLS, "het", "rare_homozygous", "x", "x_het", "x_expected_het"]

col = pl.col


class SampleTally:
    """Sums over the blocks of a cohort, a few for each person."""

    def __init__(self, cohort: Cohort, call_rate: float) -> None:
        self._cohort, self._call_rate = cohort, call_rate
        self._sums = {name: np.zeros(len(cohort.samples)) for name in _SUMS}
        self._n_variants = self._n_usual = 0

    def add(self, block: Block) -> None:
        """Take in packed dosages."""
        block = block.usable().filter(col("chrom") != "Y")
        variants, dosages, sums = block.variants, block.dosages, self._sums
        af = variants["af"].fill_null(0).to_numpy().astype(np.float32)
        expected, usual = 2 * af * (1 - af), mask(variants, has_enough_calls(self._call_rate))
        autosomal = mask(variants, ~col("chrom").is_in(["X", "MT"]))
        self._n_variants, self._n_usual = self._n_variants + len(usual), self._n_usual + int(usual.sum())
        # Sums over the called variants, as the whole less the missing.
        weights = np.array([np.ones(len(af)), usual, autosomal, autosomal * expected], np.float32)
        gaps = mask(variants, col("missing") > 0)
        lacking = weights[:, gaps] @ (dosages[gaps] == MISSING).astype(np.float32)
        for name, total in zip(_OF_CALLS, weights.sum(axis=1, keepdims=True) - lacking, strict=True):
            sums[name] += total
        for rows, rare in (af < 0.5, 2 * SCALE), (af >= 0.5, 0):
            own = dosages[rows & autosomal]
            sums["het"] += _count(_is_near(own, SCALE, SCALE // 2))
            sums["rare_homozygous"] += _count(_is_near(own, rare, SCALE // 2))

        # A male's uncertain dosage may round to 1, so only sure calls count.
        if (rows := is_haploid_x(variants, self._cohort.build)).any():
            own = dosages[rows]
            het = _is_near(own, SCALE, _SURE)
            sure = het | _is_near(own, 0, _SURE) | _is_near(own, 2 * SCALE, _SURE)
            sums["x"] += _count(sure)
            sums["x_het"] += _count(het)
            sums["x_expected_het"] += expected[rows] @ sure.astype(np.float32)

    def table(self) -> pl.DataFrame:
        recorded = self._cohort.samples["sex"].replace_strict(_SEXES, default=None, return_dtype=pl.String)
        sums = pl.DataFrame(self._sums).with_columns(self._cohort.samples["IID"], recorded_sex=recorded)
        table = sums.with_columns(
            call_rate=(col("called") / self._n_variants).fill_nan(0),
            heterozygosity=(col("het") / col("autosomal")).fill_nan(None),
        )
        table = table.with_columns(_genetic_sex(alone=len(table) == 1))
        # Variants that many people lack, such as those of another chip, count against nobody.
        usual_rate = (col("called_if_usual") / self._n_usual).fill_nan(0)
        sparse = pl.max_horizontal("call_rate", usual_rate).round(9) < self._call_rate
        high, low = _odd_heterozygosity(table.filter(~sparse).drop_nulls("heterozygosity"))
        reasons = {"low_call_rate": sparse, "high_heterozygosity": high, "low_heterozygosity": low}
        status = first_true(reasons | {"sex_mismatch": col("sex") != col("recorded_sex")}).fill_null(KEPT)
        table = table.with_columns(col("call_rate", "heterozygosity", "x_inbreeding").round(6), status=status)
        report(table, f"People of {self._cohort.name}")
        if unknown := table["sex"].null_count():
            log.info("The genotypes on X do not show the sex of %s people.", f"{unknown:,}")
        return table.select(
            "IID", "call_rate", "heterozygosity", "sex", "status", "recorded_sex", "x_inbreeding"
        )


def _count(flags: np.ndarray) -> np.ndarray:
    """By person."""
    return flags.view(np.uint8).sum(axis=0, dtype=np.uint16 if len(flags) < 2**16 else np.int64)


def _is_near(packed: np.ndarray, value: int, reach: int) -> np.ndarray:
    low, high = max(value - reach, 0), min(value + reach, 2 * SCALE)
    return packed - np.uint8(low) <= high - low  # what is below wraps around


def _genetic_sex(*, alone: bool) -> list[pl.Expr]:
    """`x_inbreeding`, which is PLINK's F, and the `sex` that it shows."""
    expected = col("x_expected_het")
    if alone:  # one person's alleles show no frequencies
        expected = _X_TO_AUTOSOMES * col("heterozygosity") * col("x")
    inbreeding = pl.when(expected > 0).then(1 - col("x_het") / expected)
    # An inbred female has as few heterozygous calls on X as on the other chromosomes.
    if_female = expected * (col("het") / col("expected_het")).fill_nan(1).clip(upper_bound=1)
    is_male = (if_female >= _TELLING) & (col("x_het") < (1 - _MALE) * if_female)
    is_female = (expected >= _TELLING) & (inbreeding < _FEMALE)
    return [inbreeding.alias("x_inbreeding"), first_true({"male": is_male, "female": is_female}).alias("sex")]


def _odd_heterozygosity(people: pl.DataFrame) -> tuple[pl.Expr, pl.Expr]:
    """Whether a person's is too high and too low, beside that of the well-called `people`."""
    if len(people) < _FEWEST_PEOPLE:
        return pl.lit(False), pl.lit(False)
    own, rare = col("heterozygosity"), col("rare_homozygous") / col("autosomal")
    usual, deviation, outbred, usually_rare, variants = people.select(
        usual=own.median(),
        deviation=1.4826 * (own - own.median()).abs().median(),
        outbred=(col("expected_het") / col("autosomal")).median(),
        rare=rare.median(),
        variants=col("autosomal").median(),
    ).row(0)
    # Among inbred lines, what is left of heterozygosity varies widely and is no fault.
    upper = max(usual, outbred)
    margin = _DEVIATIONS * max(deviation, np.sqrt(upper * (1 - upper) / variants))
    # Another ancestry has more homozygotes of rare alleles too. A mixture of two people's DNA has fewer.
    high = (own > _HIGH * upper) | ((own > _RAISED * upper) & (rare <= usually_rare))
    low = (own < _LOW * usual) & (usual > _LOW * outbred)
    return high & (own > usual + margin), low & (own < usual - margin)
