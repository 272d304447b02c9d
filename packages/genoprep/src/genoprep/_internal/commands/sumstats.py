"""`genoprep sumstats`."""

from collections.abc import Mapping

import polars as pl

from ..base.outputs import kinds
from ..base.outputs.step import step
from ..base.people.gwas_people import with_gwas_people
from ..base.sources import StrPath, TableLike, as_source
from ..effects import load_effects
from ..effects.ssf import rewrite
from ..genome.outcomes import KEPT, report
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
        effects = load_effects(as_source(file, "file"), columns=columns)
        effects.warn_if_by_custom()
        human = effects.human if human is None else human
        variants = effects.as_human(effects.variants) if human else effects.variants
        outcomes = variants.select("line", "id", pl.col("status").fill_null(KEPT))
        table = rewrite(variants.filter(pl.col("status").is_null()), effects.layout, human=human)
        result.write(with_gwas_people(table, effects.gwas_people), {"outcomes": outcomes})
        report(outcomes, "Rows")
    return result.table()
