"""`genoprep liftover`."""

from collections.abc import Mapping

import polars as pl

from ..base.outputs import kinds
from ..base.outputs.step import step
from ..base.people.gwas_people import deal
from ..base.sources import StrPath, TableLike, as_source
from ..base.threads import ahead
from ..effects import stream_effects
from ..genome.chain import Chain
from ..genome.reference import Reference
from ..matching.liftover import Lifting
from .results import open_result


@step(writes=kinds.LIFTED)
def liftover(
    file: TableLike,
    *,
    chain: StrPath,
    output: StrPath | None = None,
    fasta: StrPath | None = None,
    columns: Mapping[str, str] | None = None,
    force: bool = False,
) -> pl.DataFrame:
    """Move summary statistics or a variant list to another genome build.

    Args:
        chain: A chain file from the present build to the new one.
        output: A file for the table. Each row's outcome is written beside it.
        fasta: The genome of the new build, to check REF and left-align indels against.
        columns: Columns of `file`, by their GWAS-SSF names, where they are not recognised.

    Returns:
        The rows that lift cleanly, in genome order: summary statistics in GWAS-SSF's columns, and a list as
        `variant` with any statistics that it had. A list without them is written with no header.
    """
    with open_result(output, force=force) as result:
        lifter, reference = Chain(chain), Reference(fasta) if fasta else None
        with stream_effects(as_source(file, "file"), columns=columns) as stream:
            lifting = Lifting(stream, lifter, reference, result.spool)
        for rows in deal(ahead(lifting.kept()), lifting.effects.gwas_people):
            result.append(rows, header=rows.width > 1)
        for outcomes in ahead(lifting.outcomes.drain()):
            result.append_outcomes(outcomes)
    return result.table()
