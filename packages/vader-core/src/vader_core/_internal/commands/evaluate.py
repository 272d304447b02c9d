"""`vader-core evaluate`."""

import logging
from collections.abc import Sequence
from typing import Literal

from ..base.arguments import Coding, Probability
from ..base.errors import UserError
from ..base.outputs import kinds
from ..base.outputs.staging import staged
from ..base.outputs.step import step
from ..base.sources import StrPath, TableLike
from ..base.tables.text import columns_named
from ..data.results import Result, write_all
from ..data.split import Phenotypes
from ..data.trait_rows import each_by_trait, rows_of_trait, split_by_trait
from ..evaluation.inputs import NamedTables, by_name, read_inputs
from ..evaluation.onset import evaluate_onset
from ..evaluation.outcomes import Grouping
from ..evaluation.predictions import read_cells
from ..evaluation.tables import evaluate_models

log = logging.getLogger(__name__)


@step(writes=kinds.EVALUATION)
def evaluate(
    predictions: NamedTables,
    *,
    pheno: TableLike,
    trait: Sequence[str] = (),
    output: StrPath | None = None,
    age_column: Sequence[str] = (),
    entry_column: Sequence[str] = (),
    split_column: str | None = None,
    people: Literal["test", "validation", "all"] | None = None,
    allow_training: bool = False,
    allow_gwas_overlap: bool = False,
    covariates: Sequence[str] = (),
    covariate_files: Sequence[TableLike] = (),
    categorical: Sequence[str] = (),
    by: Sequence[str] = (),
    by_files: Sequence[TableLike] = (),
    threshold: Probability = 0.5,
    prevalence: Probability | None = None,
    score_columns: Sequence[str] = (),
    coding: Coding | None = None,
    missing: Sequence[float | str] = (),
    id_column: str | None = None,
    force: bool = False,
) -> Result:
    """Measure each table of predictions, and test their differences.

    Args:
        predictions: A table from `predict`, `genoprep.score` or another program, a list of them, or a dict
            that names them.
        trait: Its column of `pheno`, or several. From the predictions of a run of several traits it also
            takes that trait's rows, and is by default each of them. The results then have a column `trait`.
        age_column: With `entry_column`, as for `fit`. The measures are then the C-index and hazard ratios.
        people: Whom to evaluate: by default `test` with a `split_column`, else `all`. Without it, the
            column `split` of `pheno` decides, or else that of the predictions.
        allow_training: Go on although some of those people trained a model.
        allow_gwas_overlap: Go on although some were in a model's GWAS.
        covariates: With `covariate_files` and `categorical`, as for `fit`. The genetic score is adjusted for
            them, and for any `covariate_score` beside it.
        by: Columns whose groups are also measured apart.
        by_files: Tables in which to look for those before `pheno`, such as that of `genoprep.ancestry`.
        prevalence: The share of cases in the population, for the R² on the liability scale.
        threshold: The probability from which a person is called a case.
        score_columns: A table's score is the first of these that it has, else one with a usual name.

    Returns:
        A row per model and group. Its `tables` are these `measures`, the paired tests (`pairs`), the trait
        by band of scores (`percentiles`), `calibration` by decile, and the `checks`. For age at onset,
        also Kaplan-Meier `curves` by band.
    """
    if not (sources := by_name(predictions, "predictions")):
        raise UserError("Name at least one table of predictions.")
    if age_column and prevalence is not None:
        raise UserError("An age at onset has no liability scale. Leave out --prevalence or --age-column.")
    cells = {
        name: read_cells(each, *score_columns, *filter(None, [id_column])) for name, each in sources.items()
    }
    named = list(dict.fromkeys(name for table in cells.values() for name in split_by_trait(table)))
    if not (trait := trait or named):
        raise UserError("Name the column of --pheno that was predicted, with --trait.")
    if len(trait) > 1 and prevalence is not None:
        raise UserError("--prevalence is of one disease. Choose that with --trait.")
    found = {}
    for phenotypes in Phenotypes.of_each_trait(locals()):
        if len(trait) > 1:
            log.info("Trait %s:", phenotypes.trait)
        given = read_inputs(
            {name: rows_of_trait(table, phenotypes.trait)[1] for name, table in cells.items()},
            phenotypes,
            part=people,
            allow_training=allow_training,
            allow_gwas_overlap=allow_gwas_overlap,
            by=Grouping(by, by_files),
            score_columns=score_columns,
        )
        if phenotypes.ages:
            evaluation = evaluate_onset(
                given.predictions, given.outcomes, covariates=given.covariates, checks=given.checks
            )
        else:
            evaluation = evaluate_models(**given._asdict(), threshold=threshold, prevalence=prevalence)
        found[phenotypes.trait] = {"measures": evaluation.measures, **evaluation.details()}
    is_labelled = len(trait) > 1 or columns_named(named, trait[0])
    result = Result.of("measures", **each_by_trait(found) if is_labelled else found[trait[0]])
    if output:
        with staged(output, force=force) as path:
            write_all(path, result)
        log.info("Wrote %s, and beside it checks, paired tests, percentiles and calibration.", output)
    return result
