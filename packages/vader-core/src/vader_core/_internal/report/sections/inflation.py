"""The check on the GWAS's genomic inflation, λ."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from scipy.stats import chi2

from ...analysis.origins import origin
from ...base.outputs.manifest import beside
from ...data.checks import Check
from ...data.dataset import Dataset
from ...data.long_tables import LOG_P
from ...evaluation.comparison.plan import is_genome
from ...evaluation.predictions import read_cells
from .inputs import read_result

NAME = "gwas_inflation"
_CALIBRATED, _FEWEST_TESTS = 1.1, 100
_SD_OF_ONE = 2.33  # of λ by chance, times the root of the number of tests


def inflation_check(sumstats: object, datasets: Sequence[Dataset]) -> Check | None:
    """By the summary that `genoprep gwas` wrote, or else by the p-values of a set with no threshold."""
    tables = [
        sumstats,
        *(origin(data, name) for data in datasets for name in ("sumstats", "effects", "variants")),
    ]
    for summary in (beside(table, "summary") for table in tables if isinstance(table, Path)):
        if summary.is_file() and read_cells(summary, "lambda", "variants").find("lambda") is not None:
            row = read_result(summary, ["lambda", "variants"], ["genome_share"]).row(0, named=True)
            if None not in (row["lambda"], row["variants"]):
                return _judge(row["lambda"], int(row["variants"]), is_plain=row["genome_share"] is None)
    for data in datasets:
        if is_genome(data) and LOG_P in data.variants:
            log_p = data.variants[LOG_P].drop_nulls().drop_nans().to_numpy()
            if len(log_p) >= max(_FEWEST_TESTS, len(data.variants) / 2):  # or else it may list only hits
                return _judge(
                    chi2.isf(10 ** -np.median(log_p), 1) / chi2.median(1), len(log_p), is_plain=False
                )
    return None


def _judge(inflation: float, tests: int, *, is_plain: bool) -> Check:
    """`is_plain` says that the GWAS is known to have made no allowance for relatives."""
    found = f"λ = {inflation:.2f} over {tests:,} variants, where chance gives 1."
    if inflation <= max(_CALIBRATED, 1 + 3 * _SD_OF_ONE / math.sqrt(tests)):
        return Check(NAME, "passed", found)
    if is_plain:
        return Check(NAME, "failed", f"{found} The GWAS did not allow for relatives: use its mixed model.")
    return Check(
        NAME, "not checked", f"{found} Many true effects raise λ as confounding does, so it cannot tell."
    )
