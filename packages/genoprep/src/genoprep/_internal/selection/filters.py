"""The filters that a variant must pass in a cohort."""

import logging
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from ..genome.tables import IS_USABLE, first_true
from ..genotypes.cohort import Cohort
from ..genotypes.counts import COUNTS
from ..genotypes.quality import qc_reason
from .hardy_weinberg import hardy_weinberg_p

log = logging.getLogger(__name__)

_LEAST_EXCESS = 1.2  # times the expected heterozygotes: large or related samples make less significant
_PROBED, _PROBED_MAF = 2000, 0.05  # variants that show whether a cohort is a cross
_TELLING, _TELLING_SHARE, _TELLING_VARIANTS = 2.33, 0.2, 50  # a z that one variant in 100 has by chance
_SURELY = 5  # a z

col = pl.col
_PEOPLE, _HET = col("n_diploid"), col("n_het")
_MAF = col("n_minor") / (2 * _PEOPLE)
_RATIO = _HET / (2 * _PEOPLE * _MAF * (1 - _MAF))
# How far the heterozygotes are above Hardy-Weinberg's, and above half of the people, as z.
_EXCESS, _MAJORITY = (_RATIO - 1) * _PEOPLE.sqrt(), (2 * _HET - _PEOPLE) / _PEOPLE.sqrt()


@dataclass(frozen=True)
class Criteria:
    maf: float
    info: float
    call_rate: float
    hwe: float
    hwe_deficit: bool


def has_enough_calls(call_rate: float) -> pl.Expr:
    """One missing call is too many only for a `call_rate` of 1, however few the people."""
    allowed = ((1 - call_rate) * col("n_expected")).round(6)
    return col("n_missing") <= pl.max_horizontal(allowed, int(call_rate < 1))


class VariantFilter:
    def __init__(self, cohort: Cohort, criteria: Criteria) -> None:
        self.cohort, self._criteria = cohort, criteria
        # Males who are not known to be so pass for a deficit of heterozygotes.
        self._may_be_males = (col("chrom") == "X") & cohort.samples["sex"].has_nulls()

    def status(self, records: pl.DataFrame) -> pl.Series:
        """Why each of the cohort's records fails, or null."""
        limits = self._criteria
        first = qc_reason(maf=limits.maf, info=limits.info)
        sparse = ~has_enough_calls(limits.call_rate) & col("af").is_not_null()
        status = pl.coalesce("problem", first_true({"low_call_rate": sparse}), first)
        return records.select(status=pl.coalesce(status, self._disequilibrium(records))).to_series()

    def hwe_p(self, records: pl.DataFrame) -> pl.Series:
        """Null where the test does not apply."""
        return hardy_weinberg_p(records.select(pl.when(~self._may_be_males | (_RATIO > 1)).then(col(COUNTS))))

    def _disequilibrium(self, records: pl.DataFrame) -> pl.Expr:
        """Mixed ancestries and inbreeding give too few heterozygotes, so that counts only on request."""
        limits, excess = self._criteria, _RATIO > _LEAST_EXCESS
        deficit = (_RATIO < 1) & ~self._may_be_males & limits.hwe_deficit
        suspects = records.select(pl.when(_RATIO.is_finite(), excess | deficit).then(col(COUNTS)))
        fails = (hardy_weinberg_p(suspects) < limits.hwe).fill_null(False)
        if records.select((excess & fails).any()).item():
            excess &= self._is_beyond_design
        return first_true({"hwe_excess": excess & fails, "hwe_deficit": deficit & fails})

    @cached_property
    def _is_beyond_design(self) -> pl.Expr:
        """Whether an excess is more than this cohort's mating explains. One that is everywhere is no fault.

        A backcross has up to half of its people heterozygous, and hybrids may all be.
        """
        probed = self._probe()
        least = max(_TELLING_VARIANTS, _TELLING_SHARE * len(probed))
        is_cross, are_hybrids = probed.select(
            cross=(_EXCESS > _TELLING).sum() >= least, hybrids=(_MAJORITY > _TELLING).sum() >= least
        ).row(0)
        if not is_cross:
            return pl.lit(True)
        done = "no variant is dropped for it" if are_hybrids else "it counts only beyond half of the people"
        log.warning(
            "%s has an excess of heterozygotes throughout, as crosses do, so %s.", self.cohort.name, done
        )
        return (_MAJORITY > _SURELY) & (not are_hybrids)

    def _probe(self) -> pl.DataFrame:
        """The counts of the first common variants with hard calls."""
        tables: list[pl.DataFrame] = []
        n_read = 0
        for block in self.cohort.blocks(packed=True):
            tables.append(block.variants.filter(IS_USABLE, _MAF > _PROBED_MAF, _PEOPLE > 0).select(COUNTS))
            n_read += len(block.variants)
            if sum(map(len, tables)) >= _PROBED or n_read >= 50 * _PROBED:
                break
        return pl.concat(tables).head(_PROBED)
