"""`genoprep sumstats`."""

from collections import Counter
from collections.abc import Mapping
from itertools import chain

import polars as pl

from ..base.outputs import kinds
from ..base.outputs.step import step
from ..base.people.gwas_people import deal
from ..base.sources import StrPath, TableLike, as_source
from ..base.threads import ahead
from ..effects import stream_effects
from ..effects.ssf import may_state_ref, rewrite
from ..genome.outcomes import KEPT, count_outcomes, report
from .results import open_result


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
        spool, counts, states_ref = result.spool("line"), Counter[str](), False
        is_final = True  # from the first part that the rest of the file may change, rows wait on the spool
        with stream_effects(as_source(file, "file"), columns=columns) as stream:
            for rows in stream.parts():
                result.append_outcomes(rows.select("line", "id", pl.col("status").fill_null(KEPT)))
                counts.update(count_outcomes(rows["status"]))
                usable = rows.filter(pl.col("status").is_null()).drop("status")
                states_ref |= usable["effect_is_ref"].count() > 0
                is_final &= stream.is_final and (states_ref or not may_state_ref(stream.layout))
                if is_final:
                    result.append(rewrite(usable, stream.layout, human=False, states_ref=states_ref))
                else:
                    spool.add(usable)
        effects, changes = stream.conclude()
        effects.warn_if_by_custom()
        is_human = effects.human if human is None else human

        def as_written(rows: pl.DataFrame) -> pl.DataFrame:
            rows = (effects.as_human(rows) if is_human else rows).with_columns(**changes)
            return rewrite(rows, effects.layout, human=is_human, states_ref=states_ref)

        parts = chain(spool.drain(), [usable.clear()])  # even a table without rows has a header
        for rows in deal(ahead(map(as_written, parts)), effects.gwas_people):
            result.append(rows)
        report(counts, "Rows")
    return result.table()
