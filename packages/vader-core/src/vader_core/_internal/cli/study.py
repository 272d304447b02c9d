"""baseline, evaluate and compare."""

from typing import Any

import click

import vader_core

from ..baselines import COMPARED, METHODS, TRIALS
from . import options
from .score_options import score_options

_trials = click.option(
    "--trials",
    type=click.IntRange(min=1),
    default=TRIALS,
    metavar="N",
    help=f"Settings that each learned baseline tries. Default: {TRIALS}.",
)
_sumstats = click.option(
    "--sumstats",
    type=options.FILE,
    help="Effects from `genoprep harmonize` or `gwas`, in place of the patch set's own.",
)


@click.command()
@click.argument("method", type=click.Choice(METHODS, case_sensitive=False), metavar="METHOD")
@options.patches
@options.phenotypes
@options.split_column
@options.covariates
@options.output("RUN", "Folder to write.")
@click.option("--resume", is_flag=True, help="Go on from the last whole trial, if there is one.")
@_trials
@click.option(
    "--l1-ratio", type=float, metavar="X", help="logistic, svm: 0 for ridge, 1 for the lasso. Default: tuned."
)
@_sumstats
@score_options
@click.option(
    "--seed", type=click.IntRange(min=0), default=0, metavar="N", help="Seed of the split and the fit."
)
@options.device
def baseline(**arguments: Any) -> None:
    """Fit a method to compare VADEr with.

    \b
    METHOD learns from the training people, tuned on validation AUC or R²:
      logistic, svm, forest, xgboost, ffn
    or weighs variants by published effects, and then PATCHES may be a store:
      ct, ldpred2, pgs

    For a quantitative trait, logistic is linear regression.
    """
    vader_core.baseline(**arguments)


_measuring = options.together(
    options.names("--by", "Also measure each group of these columns, separated by commas."),
    click.option(
        "--threshold",
        type=click.FloatRange(0, 1, min_open=True, max_open=True),
        default=0.5,
        metavar="X",
        help="The probability from which a person is called a case. Default: 0.5.",
    ),
)


@click.command()
@click.argument("predictions", nargs=-1, required=True, type=options.FILE)
@options.phenotypes
@click.option("--split-column", metavar="COLUMN", help="Its column of train, validation and test.")
@click.option(
    "--people",
    type=click.Choice(["test", "validation", "all"]),
    help="Whom to evaluate: by --split-column, else by the column `split` of the phenotypes or else of the "
    "predictions. Default: test with --split-column, else all.",
)
@click.option(
    "--score-column",
    "score_columns",
    multiple=True,
    metavar="COLUMN",
    help="The predictions' column of scores, if its name is unusual; repeat it for files that differ.",
)
@click.option("--allow-training", is_flag=True, help="Go on although some of them trained a model.")
@_measuring
@options.output("FILE", "Table to write, with a row per file. Three tables of details land beside it.")
def evaluate(**arguments: Any) -> None:
    """Measure predictions, and test their differences.

    PREDICTIONS are tables from `predict`, or any with columns IID, score and probability. Cases and controls
    get AUC and the like, and a quantitative trait R² and correlation.
    """
    from ..evaluation.tables import as_text

    groups = {"group": "Group"} if arguments["by"] else {}
    click.echo(as_text(vader_core.evaluate(**arguments), {"model": "Model", **groups, "n": "People"}, {}))


@click.command()
@click.argument("patches", nargs=-1, required=True, type=options.PATH)
@options.phenotypes
@click.option("--split-column", metavar="COLUMN", help="Its column of train, validation and test.")
@options.covariates
@click.option(
    "--test",
    multiple=True,
    type=options.PATH,
    metavar="FOLDER",
    help="A separate test cohort: its folder or patch sets; repeat it.",
)
@click.option("--test-pheno", type=options.FILE, help="Its phenotypes, if they are not in --pheno.")
@click.option("--test-coding", type=options.coding, help="As --coding, for --test-pheno.")
@options.covariate_files(
    "Its covariates, if they are not with its phenotypes; repeat it.", "--test-covariate-file"
)
@options.output("FOLDER", "Folder to write.")
@click.option(
    "--resume", is_flag=True, help="Add to a finished comparison. An unfinished one always goes on."
)
@click.option(
    "--methods",
    default=",".join(COMPARED),
    metavar="LIST",
    help=f"Separated by commas. Default: {', '.join(COMPARED)}.",
)
@_trials
@click.option(
    "--sumstats",
    multiple=True,
    type=options.FILE,
    help="ct, ldpred2: effects from `genoprep harmonize` or `gwas`, not the patch sets' own; repeat it.",
)
@click.option(
    "--store", type=options.PATH, metavar="STORE", help="ct, ldpred2: genome-wide genotypes to use."
)
@click.option(
    "--pgs", type=options.PATH, metavar="PATCHES", help="Add the score of this patch set's weights."
)
@score_options
@_measuring
@options.device
@options.nproc
@options.preset
@options.settings
def compare(methods: str, **arguments: Any) -> None:
    """Fit VADEr and the baselines, and test the best of each.

    PATCHES is a cohort's folder from `genoprep prepare`, or patch sets of one cohort. Each method's p-value
    threshold is chosen on the validation people. Each flag after --config sets VADEr; --seed, every method.
    """
    from ..evaluation.tables import as_text

    settings = options.take_settings(arguments)
    table = vader_core.compare(
        **arguments, methods=methods.lower().replace(",", " ").split(), settings=settings
    )
    tests = {"delong_p": "DeLong p", "paired_p": "Paired p"}
    click.echo(as_text(table, {"model": "Method", "p": "P ≤", "n_variants": "Variants"}, tests))
