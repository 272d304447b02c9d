"""baseline, evaluate and compare."""

from typing import Any

import click

import vader_core

from ..base.cli import options
from ..models.baselines import COMPARED, METHODS, TRIALS
from . import arguments, settings
from .model import resumable

_trials = options.count("--trials", "Settings that each learned baseline tries.", default=TRIALS)
_measuring = options.together(
    options.names("--by", "Also measure each group of these columns."),
    options.file("--by-file", "Look for them here before --pheno.", keyword="by_files", multiple=True),
    options.number("--prevalence", "The population's share of cases, for R² on the liability scale."),
    options.number("--threshold", "The probability from which a person is called a case.", default=0.5),
)


@click.command()
@click.argument("method", type=click.Choice(METHODS, case_sensitive=False), metavar="METHOD")
@arguments.patches
@arguments.training_phenotypes(required=False)
@arguments.no_ages
@options.output("RUN", "The folder to write.")
@options.switch("--resume", "Go on from the last whole trial, if there is one.")
@_trials
@options.number("--l1-ratio", "logistic, svm: 0 for ridge, 1 for the lasso. Default: tuned.")
@options.file("--sumstats", "Effects from `genoprep harmonize` or `gwas`, in place of the patch set's own.")
@options.seed
@settings.device
@settings.of_scores
def baseline(**given: Any) -> None:
    """Fit a method to compare VADEr with.

    \b
    METHOD learns from the training people, tuned on validation AUC or R²:
      logistic, svm, forest, xgboost, ffn
    or weighs variants by published effects, and then PATCHES may be a store:
      ct, ldpred2, pgs

    For a quantitative trait, logistic is linear regression. pgs and ldpred2 need no phenotypes.
    """
    with resumable():
        vader_core.baseline(**options.that_are_set(given))


@click.command()
@click.argument("predictions", nargs=-1, required=True, type=options.FILE)
@options.phenotypes(
    trait_required=False, several=True, trait="Its column of the trait. Default: each that `predict` names."
)
@arguments.ages(several=True)
@options.column("--split-column", "Its column of train, validation and test.")
@options.id_column
@options.covariates
@options.output("FILE", "The table to write, with a row per model. Checks and details land beside it.")
@options.option(
    "--people",
    "Whom to evaluate: by --split-column, else by the column `split` of the phenotypes or else of the "
    "predictions. Default: test with --split-column, else all.",
    type=click.Choice(["test", "validation", "all"]),
)
@options.column(
    "--score-column", "The column of scores, if its name is unusual.", keyword="score_columns", multiple=True
)
@options.switch("--allow-training", "Go on although some of the people trained a model.")
@arguments.allow_gwas_overlap
@_measuring
def evaluate(**given: Any) -> None:
    """Measure predictions, and test their differences.

    PREDICTIONS are tables from `predict` or `genoprep score`, or any with columns IID, score and probability.
    Odds ratios, effects and percentiles are of the genetic score, adjusted for the model's covariates and for
    any that you name. With --age-column, the measures are the C-index and hazard ratios.
    """
    from .printing import measures_as_text, of_each_trait

    blocks = []
    for trait, table in of_each_trait(vader_core.evaluate(**given)).items():
        groups = {"group": "Group"} if table["group"].n_unique() > 1 else {}
        text = measures_as_text(table, {"model": "Model", **groups, "n": "People"}, {})
        blocks.append(f"Trait {trait}\n\n{text}" if trait else text)
    click.echo("\n\n".join(blocks))


@click.command()
@click.argument("patches", nargs=-1, required=True, type=options.PATH)
@arguments.no_ages
@options.phenotypes()
@options.column("--split-column", "Its column of train, validation and test.")
@options.id_column
@options.covariates
@options.folder(
    "--test-patches", "PATCHES", "A separate test cohort: its folder or patch sets.", multiple=True
)
@options.file("--test-pheno", "Its phenotypes, if they are not in --pheno.")
@options.option("--test-coding", "As --coding, for --test-pheno.", type=options.CODING)
@options.file(
    "--test-covariate-file",
    "Its covariates, if they are not with its phenotypes.",
    keyword="test_covariate_files",
    multiple=True,
)
@arguments.allow_gwas_overlap
@options.output("FOLDER", "The folder to write.")
@options.switch("--resume", "Add to a finished comparison. An unfinished one always goes on.")
@options.names("--methods", f"Default: {','.join(COMPARED)}.", "METHOD")
@_trials
@options.file(
    "--sumstats",
    "ct, ldpred2: effects from `genoprep harmonize` or `gwas`, in place of the patch sets' own.",
    multiple=True,
)
@options.folder("--store", "STORE", "ct, ldpred2: genome-wide genotypes to use.")
@options.folder("--pgs", "PATCHES", "Add the score of this patch set's weights.")
@_measuring
@settings.device
@settings.nproc
@settings.of_scores
@settings.of_vader
def compare(**given: Any) -> None:
    """Fit VADEr and the baselines, and test the best of each.

    PATCHES is a cohort's folder from `genoprep prepare`, or patch sets of one cohort. Each method's set is
    chosen on the validation people. The learned baselines and the paper's transformer get a large `genome`
    only if you name it. Each flag after --config sets VADEr; --seed, every method.
    """
    from .printing import measures_as_text

    given["methods"] = [method.lower() for method in given["methods"]]
    table = vader_core.compare(**options.that_are_set(given))
    tests = {"delong_p": "DeLong p", "paired_p": "Paired p"}
    click.echo(measures_as_text(table, {"model": "Method", "p": "P ≤", "n_variants": "Variants"}, tests))
