"""`genoprep sumstats`."""

from collections import Counter
from collections.abc import Iterator, Mapping

import polars as pl

from ..base.outputs import kinds
from ..base.outputs.step import step
from ..base.people.gwas_people import deal
from ..base.sources import StrPath, TableLike, as_source
from ..base.threads import ordered_map, stream_threads
from ..effects import spool_effects
from ..effects.read import SpooledEffects
from ..effects.ssf import rewrite
from ..genome.outcomes import KEPT, count_outcomes, report
from .results import Output, open_result


@step(writes=kinds.SUMSTATS)
def sumstats(
    file: TableLike,
    *,
    output: StrPath | None = None,
    columns: Mapping[str, str] | None = None,
    human: bool | None = None,
    force: bool = False,
) -> pl.DataFrame:
    """Rewrite summary statistics in GWAS-SSF's columns.

    Args:
        output: A file for the table. Each row's outcome is written beside it.
        columns: Columns of `file`, by their GWAS-SSF names, where they are not recognised.
        human: Whether chromosomes 23 to 26 are codes and not autosomes. By default the file decides.

    Returns:
        The usable rows, in their order. A `p_value` too small for a float is 0 here, and exact in
        `neg_log_10_p_value`.
    """
    with open_result(output, force=force) as result:
        effects = spool_effects(as_source(file, "file"), result.spool(), columns=columns)
        effects.warn_if_by_custom()
        counts: Counter[str] = Counter()
        parts = _rewritten(effects, result, counts, human=effects.human if human is None else human)
        for rows in deal(parts, effects.gwas_people):
            result.append(rows)
        report(counts, "Rows")
    return result.table()


def _rewritten(
    effects: SpooledEffects, result: Output, counts: Counter[str], *, human: bool
) -> Iterator[pl.DataFrame]:
    """The usable rows. The outcomes of all go to `result` and `counts` on the way."""

    def split(rows: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
        usable = rows.filter(pl.col("status").is_null())
        outcomes = rows.select("line", "id", pl.col("status").fill_null(KEPT))
        return rewrite(usable, effects.layout, human=human, states_ref=effects.states_ref), outcomes

    for table, outcomes in ordered_map(split, effects.parts(human=human), stream_threads()):
        result.append_outcomes(outcomes)
        counts.update(count_outcomes(outcomes["status"]))
        yield table
