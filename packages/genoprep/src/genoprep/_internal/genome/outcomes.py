"""What became of each input variant: `kept`, or one reason."""

import logging
from collections import Counter
from collections.abc import Mapping

import polars as pl

log = logging.getLogger(__name__)

KEPT = "kept"
ABOVE_P = "above_p_threshold"


def count_outcomes(status: pl.Series) -> Counter[str]:
    """How often each outcome occurs. A null status is `kept`."""
    named = Counter(dict(status.drop_nulls().rename("status").value_counts().iter_rows()))
    return named + Counter({KEPT: status.null_count()})


def report(outcomes: pl.DataFrame | Mapping[str, int], what: str) -> None:
    """Log the counts of a `status` column, or counts already made."""
    counts = count_outcomes(outcomes["status"]) if isinstance(outcomes, pl.DataFrame) else Counter(outcomes)
    lines = [f"{what}: {counts.total():,} read, {counts[KEPT]:,} kept"]
    for reason, count in sorted(counts.items(), key=lambda item: (-item[1], item[0])):
        if reason != KEPT and count:
            lines.append(f"{count:>12,}  {reason}")
    log.log(logging.INFO if counts[KEPT] else logging.WARNING, "\n".join(lines))
