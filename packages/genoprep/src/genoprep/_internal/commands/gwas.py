"""`genoprep gwas`."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from ..base.arguments import Coding, Maf
from ..base.errors import UserError
from ..base.outputs import kinds
from ..base.outputs.manifest import beside
from ..base.outputs.step import step
from ..base.people.columns import read_side_tables
from ..base.people.joining import read_people
from ..base.people.quantities import with_missing
from ..base.sources import StrPath, TableLike, as_source
from ..base.tables.text import write_tsv
from ..genotypes.cohort import Cohort
from ..genotypes.files import GenotypesLike
from ..population.gwas import Scan, fit_mixed_model, scan_genome
from ..population.inflation import plot_quantiles
from ..population.null_model import fit_null_model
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
    plain: bool = False,
    relatedness: GenotypesLike | None = None,
    coding: Coding | None = None,
    missing: Sequence[float | str] = (),
    id_column: str | None = None,
    force: bool = False,
) -> pl.DataFrame:
    """Test each variant against the column `trait` of `pheno`, in a logistic or linear mixed model.

    The model allows for relatives and ancestry, and leaves out the chromosome of the variant that is tested.

    Args:
        output: A file for the table. Each variant's outcome, λ and a QQ plot are written beside it.
        covariates: Columns of `covariate_files` or of `pheno`, such as `["age", "PC1-PC10"]`. By default,
            every column of `covariate_files`.
        categorical: Further covariates, whose numbers stand for categories.
        split_column: Test only the people whom this column marks as train.
        maf: Test only minor allele frequencies above this.
        plain: Use a plain regression, which relatives and ancestry inflate.
        relatedness: Genotypes of the whole genome to fit the model on, where `genotypes` are only a part.
        coding: Control/case, or quantities, if the trait's values leave doubt.
        missing: Codes for a missing value, such as `[777, 999]`, or `"age=-1,-3"` for one column.
        id_column: The column of IDs in the tables, or `FID_IID` to join those two.

    Returns:
        A row per tested variant: GWAS-SSF's columns with effects for ALT, `variant`, `model` (`linear`,
        `logistic` or `firth`), and `gwas_people`, hashes of the people tested.
    """
    if plain and relatedness is not None:
        raise UserError("--relatedness is for the mixed model. Leave out either it or --plain.")
    with open_result(output, force=force) as result, threadpool_limits(1), np.errstate(all="ignore"):
        cohort = Cohort(genotypes)
        people = read_people(as_source(pheno, "pheno"), cohort.ids, trait, id_column=id_column)
        tables = with_missing(missing, people, *read_side_tables(covariate_files, cohort.ids, id_column))
        null = fit_null_model(
            tables, trait, covariates, categorical, split_column=split_column, coding=coding
        )
        related = None if relatedness is None else Cohort(relatedness)
        scan = Scan(trait, null, None if plain else fit_mixed_model(null, cohort, related))
        p_values = scan_genome(cohort, scan, result.append, result.append_outcomes, maf=maf)
        summary = scan.summary(p_values)
        if result.path:
            write_tsv(summary, beside(result.path, "summary"))
            plot_quantiles(result.path, p_values, f"{trait}, {scan.method}")
    return result.table()
