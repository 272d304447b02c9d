"""Summary statistics, scoring files and variant lists: one table of effects, through one reader.

`recognition` settles a table's `layout` on a `preview` of its rows: `columns` takes each field's column by
its name (`fields`, `dialects`, `alleles`, `analyses`), and `checks` tests that choice against the data.
`read` then turns all rows into `values`, with each variant's `identity` and any `reasons` to leave it out.
`findings` gathers what they show about the file as a whole.
"""

from .fields import NO_STATISTICS
from .read import STATISTICS, Effects, load_effects, stream_effects, within_p
from .ssf import to_ssf

__all__ = ["NO_STATISTICS", "STATISTICS", "Effects", "load_effects", "stream_effects", "to_ssf", "within_p"]
