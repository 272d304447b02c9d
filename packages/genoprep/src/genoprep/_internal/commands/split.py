"""`genoprep split`."""

from collections.abc import Sequence
from functools import partial
from typing import Annotated

import polars as pl

from ..base.arguments import Coding, Limits, Seed, Share
from ..base.outputs import kinds
from ..base.outputs.step import step
from ..base.people.columns import read_side_tables
from ..base.people.joining import read_people
from ..base.people.quantities import with_missing
from ..base.sources import StrPath, TableLike, as_source
from ..genotypes.files import GenotypesLike
from ..population.phenotypes import read_phenotypes, with_numbers, with_split
from ..population.split import Splitter
from .results import open_result


@step(writes=kinds.SPLIT)
def split(
    *,
    pheno: TableLike,
    output: StrPath | None = None,
    trait: str | None = None,
    stratify: Sequence[str] = (),
    tables: Sequence[TableLike] = (),
    validation: Share = 0.2,
    test: Share = 0,
    family_column: str | None = None,
    genotypes: GenotypesLike | None = None,
    match_age: str | None = None,
    caliper: Annotated[float, Limits(least=0)] = 2,
    keep: TableLike | None = None,
    seed: Seed = 0,
    coding: Coding | None = None,
    missing: Sequence[float | str] = (),
    id_column: str | None = None,
    force: bool = False,
) -> pl.DataFrame:
    """Split the people of `pheno` into training, validation and test sets, alike in `trait` and `stratify`.

    Args:
        output: A file for the table. The size of each set is written beside it.
        tables: Further tables in which to look for columns.
        validation: The share of the people for validation.
        test: The share of the people for the test.
        family_column: Keep people with one value of this column in one set.
        genotypes: Keep the copies and relatives that these show in one set. Where chains of relatives link
            too many people, those who would bridge two sets are in none.
        match_age: A column of ages. The test set keeps only pairs of a case and a control who are alike in
            `stratify` and at most `caliper` apart in age.
        keep: A list or table of the people to split.
        coding: Control/case, or quantities, if the trait's values leave doubt.
        missing: Codes for a missing value, such as `[777, 999]`, or `"age=-1,-3"` for one column.
        id_column: The column of IDs in the tables, or `FID_IID` to join those two.

    Returns:
        `pheno`, with the columns that were used of `tables`, and `split`: train, validation or test, or null
        for people with no value of `trait`, not in `keep`, with no match or with relatives in two sets.
    """
    splitter = Splitter(
        shares=(round(1 - validation - test, 9), validation, test),
        trait=trait,
        coding=coding,
        stratify=stratify,
        family_column=family_column,
        match_age=match_age,
        caliper=caliper,
    )
    with open_result(output, force=force) as result:
        people, ids = read_phenotypes(as_source(pheno, "pheno"), splitter.columns, id_column)
        opened = with_missing(missing, people, *read_side_tables(tables, ids, id_column))
        chosen = (people if keep is None else read_people(keep, ids)).listed
        find_web = None
        if genotypes is not None:
            from ..genotypes.cohort import Cohort
            from ..population.kinship.web import Web

            find_web = partial(Web.find, Cohort(genotypes), id_column, result.scratch)
        sets, sizes = splitter.draw(opened, chosen, seed, find_web)
        result.typed = lambda cells: with_numbers(cells, people.table, id_column, family_column)
        result.write(with_split(opened, splitter.columns, sets, id_column), {"sets": sizes})
    return result.table()
