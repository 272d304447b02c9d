"""regions, deletion, agreement and report."""

from pathlib import Path
from typing import Any

import click

import vader_core

from ..base.cli import options
from . import arguments, settings

_global_view = options.together(
    options.file("--sumstats", "GWAS-SSF p-values to plot. Default: the patch set's."),
    options.file("--effects", "A table of variant and beta for the classical score. Default: the same."),
    options.file("--genes", "A GTF, GFF3 or BED file to name the patches from."),
    options.option(
        "--close-up",
        "Such as 8:127000000-129000000 or MYC, in place of the three leading loci.",
        keyword="close_ups",
        metavar="REGION",
        multiple=True,
    ),
    arguments.optional_phenotypes,
    options.column("--split-column", "Use only the people whom this column of --pheno marks as test."),
    options.keep,
)


def _show(table: Any, *columns: str) -> None:
    from .printing import columns_as_text

    click.echo(columns_as_text(table, *columns))


@click.command()
@arguments.darth_file
@options.output(
    "FILE", "The table to write, with a row per patch. More tables and the figures land beside it."
)
@options.folder("--patches", "PATCHES", "These people's patch set, for the classical score.")
@_global_view
@arguments.its_run
@arguments.safeguards
def regions(**given: Any) -> None:
    """Rank the patches by mean DARTH, and plot them along the genome.

    Sets them against GWAS p-values, variant density and a classical score, and names their genes.
    """
    table = vader_core.regions(**given).sort("rank", maintain_order=True)
    if table["rank"].count():
        _show(table.head(10), "rank", "patch", "mean", "bimodality", "n_variants", "gene")


@click.command()
@arguments.run
@arguments.patches
@options.output("FILE", "The table to write, with the curves. A summary and a figure land beside it.")
@arguments.one_trait
@options.keep
@options.count("--max-people", "The most people to draw.", default=200)
@options.switch("--protective", "Test the scores of `darth --protective`.")
@options.seed
@settings.micro_batch
@settings.device
@arguments.allow_training
def deletion(**given: Any) -> None:
    """Test DARTH by deleting the patches that it ranks first.

    A faithful ranking lowers people's scores sooner than raw attention or chance does.
    """
    _show(vader_core.deletion(**given), "order", "area", "darth_lead", "p", "change")


@click.command()
@click.argument("darth_files", nargs=-1, required=True, type=options.FILE, metavar="DARTH_FILE...")
@options.output("FILE", "The table to write, with a row per pair. Each patch and a figure land beside it.")
@arguments.one_trait
@options.keep
def agreement(**given: Any) -> None:
    """Measure how far the DARTH scores of several seeds agree.

    Each DARTH_FILE holds the same people, scored by another run on the same patches.
    """
    columns = ["first", "second", "pearson_means", "top", "top_shared", "across_people", "same_leader"]
    _show(vader_core.agreement(**given), *columns)


@click.command()
@click.argument("inputs", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@options.output("FILE", "The HTML file to write. Its figures are also saved in NAME.figures/.")
@options.option("--person", "Start with this person's percentile, risk and regions.", metavar="ID")
@options.option("--title", "The heading of the page.")
@_global_view
@arguments.safeguards
def report(**given: Any) -> None:
    """Show what you have so far on one page, which works offline.

    INPUTS are, in any order, a study, patch sets, runs, a comparison, and tables from predict, evaluate,
    darth, regions, deletion, agreement, cluster, perturb and associate. Each is recognised by its content.
    """
    vader_core.report(**given)
