"""The burdens that a patch set is to have: one table for each cohort, made as the model's were."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from ..base.burdens import CLASSES, IS_BURDEN, SET_NAME, Burdens, find_definition
from ..base.errors import InputError, UserError, examples
from ..base.sources import TableLike
from ..base.stored import MISSING
from ..genotypes.cohort import Cohort

_FIXED_AT_TRAINING = ["variant", "max_maf", *CLASSES]


def read_burdens(tables: Sequence[TableLike], cohorts: Sequence[Cohort]) -> list[Burdens]:
    """One table may serve all cohorts."""
    if len(tables) not in (1, len(cohorts)):
        raise UserError("Give one --burden for each --cohort, in their order, or one for all.")
    pairs = zip([*tables] * (len(cohorts) // len(tables)), cohorts, strict=True)
    first, *others = (Burdens.read(table, cohort.ids, cohort.build) for table, cohort in pairs)
    return [first, *(_as_in(first.source, first.definition, other) for other in others)]


def burdens_like(
    folder: Path, variants: pl.DataFrame, cohort: Cohort, given: Burdens | None, *, without: bool
) -> Burdens | None:
    """Those among the `variants` of a run or a patch set. A patch set that has none may get some."""
    wanted = variants.filter(IS_BURDEN).select("variant")
    if wanted.is_empty():
        if given and not (folder / "dosages.npy").exists():
            raise InputError(folder, "was trained without burdens. Leave out --burden.")
        return given
    if (definition := find_definition(folder)) is not None:
        wanted = wanted.join(definition, on="variant", how="left", maintain_order="left")
    if given:
        return _as_in(folder, wanted, given)
    if not without:
        raise InputError(
            folder,
            f"has burdens of rare variants ({examples(wanted.select(SET_NAME)['set'])}). Make this cohort's "
            f"with `genoprep burden EXOMES --like {folder} -o burden.tsv`, and pass --burden burden.tsv. If "
            "nobody was sequenced, pass --no-burden.",
        )
    return Burdens(folder, wanted, np.broadcast_to(np.uint8(MISSING), (len(cohort.samples), len(wanted))))


def _as_in(template: object, wanted: pl.DataFrame, given: Burdens) -> Burdens:
    """The columns of `given` that are `wanted`. They must have been counted with the same frequencies."""
    keys = [name for name in _FIXED_AT_TRAINING if name in wanted]
    own = given.definition.with_row_index("column")
    columns = wanted.select(keys).join(own, keys, "left", nulls_equal=True, maintain_order="left")["column"]
    if columns.has_nulls():
        names = examples(wanted.filter(columns.is_null()).select(SET_NAME)["set"])
        raise InputError(
            given.source,
            f"lacks sets of {template}, or counted them with other frequencies ({names}). Make it with "
            f"`genoprep burden EXOMES --like {template}`.",
        )
    return replace(given, definition=given.definition[columns], stored=given.stored[:, columns.to_numpy()])
