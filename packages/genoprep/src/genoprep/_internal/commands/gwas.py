"""`genoprep gwas`."""

from collections.abc import Sequence

import polars as pl

from ..base.arguments import Coding, Maf
from ..base.outputs import kinds
from ..base.outputs.step import step
from ..base.people.columns import read_side_tables
from ..base.people.joining import read_people
from ..base.people.quantities import with_missing
from ..base.sources import StrPath, TableLike, as_source
from ..genotypes.cohort import Cohort
from ..genotypes.files import GenotypesLike
from ..population.gwas import fit_null_model, scan_genome
from .results import open_result


@step(writes=kinds.GWAS)
def gwas(
    genotypes: GenotypesLike,
    *,
    pheno: TableLike,
    trait: str,
    output: StrPath | None = None,
    covariates: Sequence[str] = (),
    covariate_files: Sequence[TableLike] = (),
    categorical: Sequence[str] = (),
    split_column: str | None = None,
    maf: Maf = 0,
    coding: Coding | None = None,
    missing: Sequence[float | str] = (),
    id_column: str | None = None,
    force: bool = False,
) -> pl.DataFrame:
    """Test each variant against the column `trait` of `pheno`, by logistic or linear regression.

    Args:
        output: A file for the table. Each variant's outcome is written beside it.
        covariates: Columns of `covariate_files` or of `pheno`, such as `["age", "PC1-PC10"]`. By default,
            every column of `covariate_files`.
        categorical: Further covariates, whose numbers stand for categories.
        split_column: Test only the people whom this column marks as train.
        maf: Test only minor allele frequencies above this.
        coding: Control/case, or quantities, if the trait's values leave doubt.
        missing: Codes for a missing value, such as `[777, 999]`, or `"age=-1,-3"` for one column.
        id_column: The column of IDs in the tables, or `FID_IID` to join those two.

    Returns:
        A row per tested variant: GWAS-SSF's columns with effects for ALT, `variant`, `model` (`linear`,
        `logistic` or `firth`), and `gwas_people`, hashes of the people tested.
    """
    with open_result(output, force=force) as result:
        cohort = Cohort(genotypes)
        people = read_people(as_source(pheno, "pheno"), cohort.ids, trait, id_column=id_column)
        tables = with_missing(missing, people, *read_side_tables(covariate_files, cohort.ids, id_column))
        null = fit_null_model(
            tables, trait, covariates, categorical, split_column=split_column, coding=coding
        )
        scan_genome(cohort, null, result.append, result.append_outcomes, maf=maf)
    return result.table()
