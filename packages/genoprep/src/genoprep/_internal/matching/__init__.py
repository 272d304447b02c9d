"""Finding variants in a cohort, whatever their allele order and strand.

`lookup` is the way in. It fetches the records, and `alleles` pairs them with the wanted variants, going by
`letters`. `overlapping` picks the variants that other records bear on, and `inference` gives their dosages,
or `coded` for the indels of raw data. `diagnosis` checks the result. For summary statistics and weights,
`matcher` runs all this with the steps of `harmonization` and the check of `effect_allele`, and `liftover`
moves them to another build.
"""

from .alleles import AMBIGUOUS, Ambiguous
from .diagnosis import (
    as_listed,
    check_builds,
    check_match,
    check_reference_known,
    explain_low_match,
    flag_frequencies,
)
from .lookup import find_listed, find_with_dosages

__all__ = [
    "AMBIGUOUS",
    "Ambiguous",
    "as_listed",
    "check_builds",
    "check_match",
    "check_reference_known",
    "explain_low_match",
    "find_listed",
    "find_with_dosages",
    "flag_frequencies",
]
