"""The table of every variant's frequency, imputation quality, call rate and equilibrium."""

from collections import Counter
from collections.abc import Iterator

import polars as pl

from ..genome.outcomes import KEPT, count_outcomes, report
from ..genotypes.cohort import Cohort
from ..genotypes.quality import report_info_sources
from ..genotypes.readers.base import in_chunks
from .filters import Criteria, VariantFilter
from .sample_qc import SampleTally

_SCHEMA = pl.Schema(
    {
        "variant": str,
        "af": float,
        "info": float,
        "status": str,
        "id": str,
        "missing": float,
        "info_source": str,
        "hwe_p": float,
    }
)


def check_variants(cohort: Cohort, criteria: Criteria, tally: SampleTally | None) -> Iterator[pl.DataFrame]:
    """The table in parts, of which there is at least one. The same pass fills any `tally`."""

    def tables() -> Iterator[pl.DataFrame]:
        for block in cohort.blocks(packed=True):
            if tally:
                tally.add(block)
            yield block.variants

    counts: Counter[str] = Counter()
    sources: Counter[str] = Counter()
    checks = VariantFilter(cohort, criteria)
    yield _SCHEMA.to_frame()
    for variants in in_chunks(tables()):
        table = variants.with_columns(
            pl.col("af", "missing").round(7),
            pl.col("info").fill_nan(None),
            checks.hwe_p(variants).round_sig_figs(6),
            checks.status(variants).fill_null(KEPT),
        )
        yield table.select(_SCHEMA.names())
        counts += count_outcomes(table["status"])
        sources += count_outcomes(table["info_source"])
    report(counts, f"{cohort.name}, {len(cohort.samples):,} people")
    report_info_sources(sources, cohort.name)
