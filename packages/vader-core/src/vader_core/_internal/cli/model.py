"""train, predict and darth."""

from typing import Any

import click

import vader_core

from . import options

_scoring = options.together(
    click.option("--micro-batch", type=click.IntRange(min=1), metavar="N", help="People per forward pass."),
    options.device,
    options.nproc,
)


@click.command()
@options.patches
@options.phenotypes
@options.split_column
@options.covariates
@options.output("RUN", "Folder to write.")
@click.option("--resume", is_flag=True, help="Go on from the last whole epoch, if there is one.")
@options.device
@options.nproc
@options.preset
@options.settings
def train(**arguments: Any) -> None:
    """Train VADEr on a patch set.

    The default preset fits a sparse regression first, and the transformer to what that leaves. The epoch
    with the best validation AUC, or R², is kept. Each flag after --config overrides one setting.
    """
    settings = options.take_settings(arguments)
    vader_core.train(**arguments, settings=settings)


@click.command()
@options.run
@options.patches
@options.output("FILE", "Table to write: IID, score, probability, genetic_score, percentile and more.")
@options.covariate_files("Table with the run's covariates, such as the phenotypes; repeat it.")
@options.id_column
@click.option(
    "--prevalence",
    type=float,
    metavar="X",
    help="Give probabilities for a population with this share of cases.",
)
@_scoring
def predict(**arguments: Any) -> None:
    """Score people with a trained model.

    PATCHES is the training set, or a cohort from `genoprep patchify --like RUN`.
    """
    vader_core.predict(**arguments)


@click.command()
@options.run
@options.patches
@options.output("FILE", "Table to write, TSV or .parquet: IID, then a column per patch.")
@click.option("--protective", is_flag=True, help="Give the relevance for being a control, not a case.")
@_scoring
def darth(**arguments: Any) -> None:
    """Attribute each person's score to patches.

    PATCHES is the training set, or a cohort from `genoprep patchify --like RUN`.
    """
    vader_core.darth(**arguments)
