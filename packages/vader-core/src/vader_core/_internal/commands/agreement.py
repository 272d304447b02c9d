"""`vader-core agreement`."""

import logging

from ..analysis.agreement import measure_agreement
from ..analysis.darth_table import read_darth
from ..analysis.scrutiny import Scrutiny
from ..base.errors import UserError, examples
from ..base.figures import house_style, save_beside
from ..base.outputs import kinds
from ..base.outputs.staging import staged
from ..base.outputs.step import step
from ..base.sources import StrPath, TableLike
from ..data.results import Result, write_all
from ..evaluation.inputs import NamedTables, by_name

log = logging.getLogger(__name__)


@step(writes=kinds.AGREEMENT)
def agreement(
    darth_files: NamedTables,
    *,
    output: StrPath | None = None,
    trait: str | None = None,
    keep: TableLike | None = None,
    force: bool = False,
) -> Result:
    """Compare the DARTH scores that several runs gave the same people.

    Args:
        darth_files: Two or more tables from `darth`, in a list or in a dict that names them.
        trait: The one to take from each table that has several.
        keep: The IDs of the people to use.

    Returns:
        A row per pair of runs. Its `tables` are these `pairs`, and `patches`, with a row per patch and run.
    """
    sources = by_name(darth_files, "darth")
    if len(sources) < 2:
        raise UserError("Name two or more tables of DARTH scores, from runs that differ in --seed.")
    first, *others = sources.values()
    tables = [read_darth(first, keep, trait), *(read_darth(other, trait=trait) for other in others)]
    if len(traits := {table.trait for table in tables if table.trait}) > 1:
        log.warning(
            "The tables are of different traits (%s), which need not agree.", examples(sorted(traits))
        )
    for table in tables:
        Scrutiny(table.record).warn_of_chance()
    result = measure_agreement(dict(zip(sources, tables, strict=True)))
    if output:
        from ..report.figures import faithfulness

        with staged(output, force=force) as path, house_style():
            write_all(path, result)
            save_beside(path, leading=faithfulness.agreement(result.tables["patches"], {}))
        people = f"{result['n'][0]:,}"
        log.info("Wrote %s for %s people, with each patch and a figure beside it.", output, people)
    return result
