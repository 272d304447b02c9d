"""`genoprep burden`."""

import logging
from typing import Annotated

import polars as pl

from ..base.arguments import Limits, Share
from ..base.burdens import DEFINITION, DEFINITION_SCHEMA, BurdenTable, read_definition
from ..base.errors import UserError
from ..base.outputs import kinds
from ..base.outputs.manifest import beside
from ..base.outputs.step import step
from ..base.sources import StrPath, TableLike, as_source
from ..base.tables.text import write_tsv
from ..burdens.alleles import define, extended
from ..burdens.counting import Counting
from ..burdens.members import Members, with_named_members
from ..burdens.sets import read_sets
from ..genotypes.cohort import Cohort
from ..genotypes.files import GenotypesLike
from ..matching import check_builds
from ..selection.defaults import MAX_MAF, MIN_SEQUENCED
from .results import open_result

log = logging.getLogger(__name__)


@step(writes=kinds.BURDENS)
def burden(
    genotypes: GenotypesLike,
    *,
    sets: TableLike | None = None,
    anno_file: TableLike | None = None,
    mask_def: TableLike | None = None,
    like: TableLike | None = None,
    output: StrPath | None = None,
    max_maf: Annotated[float, Limits(above=0, below=0.5)] | None = None,
    min_coverage: Share = MIN_SEQUENCED,
    absent_as_ref: bool = False,
    force: bool = False,
) -> pl.DataFrame:
    """Count each person's rare alleles by gene or set, for `burden` of `prepare` and `patchify`.

    Args:
        sets: A BED file whose fourth column names the set, or REGENIE's set list. Beside `like`, it adds a
            new cohort's variants to the sets of training.
        anno_file: REGENIE's annotations of the set list's variants.
        mask_def: REGENIE's masks. Each gives a column SET.MASK.
        like: The training cohort's burdens, patch set or run, whose sets and frequencies are used. An allele
            that training never saw is rare.
        output: A file for the table. The definition of the sets and each variant's outcome are written
            beside it.
        max_maf: An allele is rare up to this frequency, 0.01 by default.
        min_coverage: A set is not sequenced in a person who has calls in a smaller share of it.
        absent_as_ref: Read a site that no record covers as two reference alleles.

    Returns:
        A row per person: `IID`, then each set's count of rare alleles, which is null if it was not sequenced.
    """
    if sets is None and (like is None or anno_file is not None or mask_def is not None):
        raise UserError("Give --sets for a training cohort, or --like for a new one. Masks need --sets.")
    if like is not None and max_maf is not None:
        raise UserError("--like brings the limit of frequency that training used. Leave out --max-maf.")
    with open_result(output, force=force) as result:
        cohort, listed = Cohort(genotypes), None
        if cohort.has_raw_data:
            raise UserError(
                f"{cohort.name} is from a chip, which misses most rare alleles. Give sequencing data."
            )
        if sets is not None:
            masks = (None if table is None else as_source(table) for table in (anno_file, mask_def))
            listed = read_sets(as_source(sets, "sets"), next(masks), next(masks), cohort)
            listed = with_named_members(listed, cohort, by_id=True)
        if like is not None:
            definition = _like(like, listed, cohort)
        elif listed is not None:
            definition = define(listed, cohort, max_maf or MAX_MAF)
        definition = definition.select(*DEFINITION_SCHEMA)
        counting = Counting(cohort, result.scratch, absent_as_ref, min_coverage)
        for number, counts in enumerate(counting.run(definition, result.append_outcomes)):
            if not result.is_only_text:
                result.append(counts.frame())
                continue
            if not number:
                result.append(counts.header())
            result.append_lines(counts.lines())
        if result.path:
            write_tsv(definition, beside(result.path, DEFINITION))
    table = BurdenTable(result.table())
    table.definition = definition
    return table


def _like(like: TableLike, sets: pl.DataFrame | None, cohort: Cohort) -> pl.DataFrame:
    definition = read_definition(source := as_source(like, "like"))
    check_builds(source, definition["build"][0], cohort)
    if sets is not None:
        definition = extended(definition, sets)
    elif len(Members(definition, cohort).variants):
        log.warning(
            "The sets of %s list their variants, so an allele that is not listed does not count. Add this "
            "cohort's own --sets, with its annotations and masks.", source,
        )  # fmt: skip
    return with_named_members(definition, cohort, by_id=False)
