"""`genoprep gwas`."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from ..base.arguments import Coding, Maf
from ..base.errors import UserError
from ..base.outputs import kinds
from ..base.outputs.manifest import beside, stem, write_manifest
from ..base.outputs.staging import staged
from ..base.outputs.step import step
from ..base.people.columns import read_side_tables
from ..base.people.joining import read_people
from ..base.people.quantities import with_missing
from ..base.sources import StrPath, TableLike, as_source
from ..base.tables.text import write_tsv
from ..genotypes.cohort import Cohort
from ..genotypes.files import GenotypesLike
from ..population.gwas import Scan, fit_mixed_models, scan_genome
from ..population.inflation import plot_quantiles
from ..population.null_model import fit_null_model
from .results import Output, open_result


@step(writes=lambda given: kinds.GWAS_OF_SEVERAL if len(given["trait"]) > 1 else kinds.GWAS)
def gwas(
    genotypes: GenotypesLike,
    *,
    pheno: TableLike,
    trait: Sequence[str],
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
) -> pl.DataFrame | dict[str, pl.DataFrame]:
    """Test each variant against the column `trait` of `pheno`, in a logistic or linear mixed model.

    The model allows for relatives and ancestry, and leaves out the chromosome of the variant that is tested.

    Args:
        trait: A name, or a list. Several share one pass, and each gets the results that it would get alone.
        output: A file for the table. Each variant's outcome, λ and a QQ plot are written beside it. For
            several traits, a folder, which holds those files for each.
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
        `logistic` or `firth`), and `gwas_people`, hashes of the people tested. For several traits, a dict
        of such tables by trait.
    """
    if plain and relatedness is not None:
        raise UserError("--relatedness is for the mixed model. Leave out either it or --plain.")
    if not trait or len(set(trait)) < len(trait):
        raise UserError("Give at least one --trait, and each only once.")
    with (
        _open_results(output, trait, force=force) as results,
        threadpool_limits(1),
        np.errstate(all="ignore"),
    ):
        cohort = Cohort(genotypes)
        people = read_people(as_source(pheno, "pheno"), cohort.ids, *trait, id_column=id_column)
        tables = with_missing(missing, people, *read_side_tables(covariate_files, cohort.ids, id_column))
        nulls = [
            fit_null_model(tables, name, covariates, categorical, split_column=split_column, coding=coding)
            for name in trait
        ]
        related = None if relatedness is None else Cohort(relatedness)
        models = [None] * len(nulls) if plain else fit_mixed_models(nulls, cohort, related)
        scans = [
            Scan(null, model, result.append, result.append_outcomes)
            for null, model, result in zip(nulls, models, results, strict=True)
        ]
        scan_genome(cohort, scans, maf=maf)
        for scan, result in zip(scans, results, strict=True):
            summary = scan.summary()
            if result.path:
                write_tsv(summary, beside(result.path, "summary"))
                plot_quantiles(result.path, scan.p_values, f"{scan.null.trait}, {scan.method}")
    by_trait = {name: result.table() for name, result in zip(trait, results, strict=True)}
    return by_trait if len(trait) > 1 else by_trait[trait[0]]


@contextmanager
def _open_results(output: StrPath | None, traits: Sequence[str], *, force: bool) -> Iterator[list[Output]]:
    """One for each trait. Several lie in a folder, which appears whole."""
    with ExitStack() as stack:
        if output is None or len(traits) == 1:
            yield [stack.enter_context(open_result(output, force=force)) for _ in traits]
            return
        if (name := stem(Path(output))) != Path(output).name:
            raise UserError(
                f"Several traits make a folder of tables, not {output}. Name a folder, such as {name}."
            )
        folder = stack.enter_context(staged(output, force=force))
        write_manifest(folder, "gwas", parameters={}, inputs={}, traits=traits)
        results = [Output(stack, None, force=force) for _ in traits]
        for result, name in zip(results, kinds.trait_stems(traits), strict=True):
            result.path = folder / f"{name}.tsv"
        yield results
