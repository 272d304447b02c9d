"""`vader-core associate`."""

import logging
from collections.abc import Sequence

import numpy as np
import polars as pl

from ..analysis.association import associate_labels
from ..analysis.darth_table import read_darth
from ..analysis.labels import read_labels
from ..analysis.origins import record_behind
from ..analysis.scrutiny import Scrutiny
from ..base.arguments import Count, Seed
from ..base.outputs import kinds
from ..base.outputs.step import step
from ..base.people.columns import only, read_side_tables
from ..base.people.quantities import with_missing
from ..base.sources import StrPath, TableLike
from ..base.tables.files import write_result
from ..models.model import ModelLike

log = logging.getLogger(__name__)


@step(writes=kinds.ASSOCIATIONS)
def associate(
    darth_file: TableLike,
    *,
    pheno: TableLike,
    output: StrPath | None = None,
    trait: str | None = None,
    columns: Sequence[str] = (),
    categorical: Sequence[str] = (),
    continuous: Sequence[str] = (),
    missing: Sequence[float | str] = (),
    id_column: str | None = None,
    keep: TableLike | None = None,
    permutations: Count = 1000,
    seed: Seed = 0,
    run: ModelLike | None = None,
    allow_training: bool = False,
    ignore_chance: bool = False,
    force: bool = False,
) -> pl.DataFrame:
    """Test each patch's DARTH scores against columns of `pheno`, in held-out people.

    Args:
        trait: The one to take, if the scores are of several.
        columns: By default, all of them.
        categorical: Columns whose numbers stand for classes.
        continuous: Columns whose few whole numbers are quantities.
        keep: The IDs of the people to use.
        run: The run that gave the scores, where they have come without word of it. It says who trained the
            model, and whether it does better than chance.
        allow_training: Test those whom the model has seen too, who flatter it.
        ignore_chance: Call associations significant even for a run that is no better than chance.

    Returns:
        A row per label and patch. A label is a quantity, or one class of a column.
    """
    darth = read_darth(darth_file, keep, trait)
    [people] = with_missing(missing, *read_side_tables([pheno], darth.ids, id_column, stem="PHENO"))
    scrutiny = Scrutiny(record_behind(darth, run, trait), allow_training, ignore_chance).informed_by(
        people, darth.ids
    )
    scrutiny.warn_of_chance("no association counts as significant")
    tested = scrutiny.require_held_out(darth.ids, people.listed)
    labels = read_labels(only(people, tested), columns, categorical=categorical, continuous=continuous)
    table = associate_labels(
        darth.take(np.flatnonzero(tested)), labels, scrutiny, permutations=permutations, seed=seed
    )
    if output:
        write_result(output, table, force=force)
        log.info("Wrote %s.", output)
    return table
