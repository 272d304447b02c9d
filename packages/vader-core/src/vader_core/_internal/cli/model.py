"""train, predict, darth and export."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click

import vader_core

from ..base.cli import options
from . import arguments, settings

_scoring = options.together(
    options.number(
        "--min-coverage", "The share of the score's variance below which a person gets NA.", default=0.75
    ),
    options.switch("--allow-absent-chromosomes", "Score people who lack a whole chromosome of the model."),
    settings.micro_batch,
    settings.device,
    settings.nproc,
)


@contextmanager
def resumable() -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        click.echo("\nTo go on from the last checkpoint, repeat the command with --resume.", err=True)
        raise


@click.command()
@arguments.patches
@arguments.training_phenotypes(several=True)
@arguments.ages(several=True)
@options.output("RUN", "The folder to write.")
@options.switch("--resume", "Go on from the last whole epoch, if there is one.")
@settings.device
@settings.nproc
@settings.of_vader
def train(**given: Any) -> None:
    """Train VADEr on a patch set.

    The default model fits every variant's effect from the training people and the patch set's GWAS, and then
    which regions act together. The epoch with the best validation AUC, R² or C-index is kept. With
    --age-column, the score is a log hazard ratio. Several traits are fitted together, and borrow from each
    other. Each flag after --config overrides one setting.

    Rare variants come with the patch set: see `genoprep burden` and `genoprep prepare --burden`.
    """
    with resumable():
        vader_core.train(**options.that_are_set(given))


@click.command()
@arguments.run
@arguments.patches
@options.output("FILE", "The table to write: IID, score, probability, percentile and more.")
@arguments.one_trait
@options.covariate_files("A table with the run's covariates, such as the phenotypes.")
@options.missing
@options.id_column
@options.number("--prevalence", "Give probabilities for a population with this share of cases, such as 0.05.")
@options.folder(
    "--reference", "PATCHES", "A panel from `genoprep patchify --like RUN`, for percentiles by ancestry."
)
@options.file("--incidence", "A table of age, incidence and perhaps other mortality, for the absolute risk.")
@options.count(
    "--from-age", "The age, free of the disease, from which the risk runs. Default: the table's first."
)
@options.count("--by-age", "The age until which it runs. Default: 80.")
@options.column("--age-column", "Each person's own --from-age, in --covariate-file.")
@_scoring
def predict(**given: Any) -> None:
    """Score people with a trained model.

    PATCHES is the training set, or a cohort from `genoprep patchify --like RUN`.
    """
    vader_core.predict(**given)


@click.command()
@arguments.run
@arguments.patches
@options.output("FILE", "The table to write, TSV or .parquet: IID, then a column per patch.")
@arguments.one_trait
@options.switch("--protective", "Give the relevance for being a control, not a case.")
@options.covariate_files(
    "A table with the run's covariates, for the genes' effects at each person's own values."
)
@options.missing
@options.id_column
@_scoring
def darth(**given: Any) -> None:
    """Attribute each person's score to patches.

    PATCHES is the training set, or a cohort from `genoprep patchify --like RUN`.
    """
    vader_core.darth(**given)


@click.command()
@arguments.run
@options.output("FILE", "The scoring file to write, such as score.txt.gz.")
@arguments.one_trait
def export(**given: Any) -> None:
    """Write a model's additive weights as a PGS Catalog scoring file.

    `genoprep score`, pgsc_calc and plink2's --score take it. RUN is the default model or a linear baseline.
    """
    vader_core.export(**given)
