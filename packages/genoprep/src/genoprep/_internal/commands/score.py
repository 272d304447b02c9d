"""`genoprep score`."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from itertools import chain, islice

import polars as pl

from ..base.arguments import Share
from ..base.outputs import kinds
from ..base.outputs.step import step
from ..base.people.gwas_people import were_tested
from ..base.sources import StrPath, TableLike
from ..base.threads import ahead
from ..genotypes.cohort import Cohort
from ..genotypes.files import GenotypesLike
from ..matching import Ambiguous
from ..scoring.fit import Fitter
from ..scoring.records import Matching
from ..scoring.scorer import Scorer
from ..scoring.shelf import Shelf
from ..scoring.weights import read_scores
from ..selection.defaults import MIN_COVERAGE
from .results import open_result


@step(writes=kinds.PUBLISHED_SCORES)
def score(
    genotypes: GenotypesLike,
    *,
    weights: Sequence[TableLike],
    reference: GenotypesLike | None = None,
    output: StrPath | None = None,
    columns: Mapping[str, str] | None = None,
    min_coverage: Share = MIN_COVERAGE,
    absent_as_ref: bool = False,
    ambiguous: Ambiguous = "drop",
    allow_absent_chromosomes: bool = False,
    force: bool = False,
) -> pl.DataFrame:
    """Apply published weights to genotypes, in one pass for any number of files.

    Args:
        weights: One or more scoring files of the PGS Catalog, other files of weights, or summary statistics.
            A file with several sets of weights gives a score for each.
        reference: Genotypes of a panel of several ancestries, among whom to place each person.
        output: A file for the table. Each weight's outcome is written beside it.
        columns: Columns of `weights`, by their GWAS-SSF names, where they are not recognised.
        min_coverage: A person with a smaller share of a score's variance gets no score.
        absent_as_ref: Read a site that no record covers as two reference alleles.
        ambiguous: What settles palindromic SNPs and reversed indels that the other SNPs leave open. With
            `frequency`, a score depends on who else is in the file.
        allow_absent_chromosomes: Go on if the genotypes lack a chromosome that a score needs.

    Returns:
        A row per score and person: `IID`; `weights`, the file's name; `score`, the sum over the person's
        calls; `coverage`, their share of the whole score's variance; with a reference, `z` and `percentile`
        among people of like ancestry; `filled_score`, with the mean for every term that is not observed; and
        a `note` that says why a number is null. With weights from `gwas`, `in_gwas` marks whom it tested.
    """
    with open_result(output, force=force) as result:
        cohort, shelf = Cohort(genotypes), Shelf(result.scratch)
        panel = None if reference is None else Cohort(reference)
        fitter = Fitter(min_coverage, allow_absent_chromosomes, shelf)
        scorer = Scorer(cohort, panel, Matching(ambiguous, absent_as_ref), fitter, result.scratch)
        scores = read_scores(weights, cohort, columns, shelf)
        records = [each.effects.gwas_people for each in scores]
        recorded = any(people is not None for people in records)
        results = scorer.run(scores)
        # The first takes the pass over the genotypes. Each other is worked out while one is written.
        with closing(ahead(results)) as others:
            for people, (rows, outcomes) in zip(records, chain(islice(results, 1), others), strict=True):
                result.append(rows.with_columns(were_tested(people, rows["IID"])) if recorded else rows)
                result.append_outcomes(outcomes)
    return result.table()
