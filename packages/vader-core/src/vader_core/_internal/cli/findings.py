"""regions, deletion, agreement and report."""

from pathlib import Path
from typing import Any

import click

import vader_core

from . import options

_keep = click.option("--keep", type=options.FILE, metavar="IDS", help="Use only the people in this list.")
_global_view = options.together(
    click.option(
        "--sumstats", type=options.FILE, help="GWAS-SSF p-values to plot. Default: the patch set's."
    ),
    click.option(
        "--effects",
        type=options.FILE,
        help="Table of variant and beta for the classical score. Default: the same.",
    ),
    click.option("--genes", type=options.FILE, help="GTF, GFF3 or BED file to name the patches from."),
    click.option(
        "--region",
        "close_ups",
        multiple=True,
        metavar="REGION",
        help="A close-up, such as 8:127000000-129000000 or MYC; repeat it. Default: the three leading loci.",
    ),
    _keep,
    click.option("--pheno", type=options.FILE, help="Table of phenotypes, with a row per person."),
    click.option("--trait", metavar="COLUMN", help="Its column of the trait."),
    click.option("--split-column", metavar="COLUMN", help="Use only those whom this column marks test."),
    click.option("--coding", type=options.coding, help="Control/case, or quantities, if in doubt."),
    options.id_column,
)


def _echo(table: Any, *columns: str) -> None:
    from ..reporting.blocks import cell

    shown = table.select(name for name in columns if name in table.columns)
    lines = [shown.columns, *([cell(value) for value in row] for row in shown.rows())]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        click.echo("  ".join(map(str.ljust, line, widths)).rstrip())


@click.command()
@click.argument("darth", type=options.FILE, metavar="DARTH_FILE")
@options.output("FILE", "Table to write, with a row per patch. More tables and the figures land beside it.")
@click.option("--patches", type=options.PATH, help="These people's patch set, for the classical score.")
@_global_view
def regions(**arguments: Any) -> None:
    """Rank the patches by mean DARTH, and plot them along the genome.

    Sets them against GWAS p-values, variant density and a classical score, and names their genes.
    """
    table = vader_core.regions(**arguments).sort("rank", maintain_order=True)
    _echo(table.head(10), "rank", "patch", "mean", "bimodality", "n_variants", "gene")


@click.command()
@options.run
@options.patches
@options.output("FILE", "Table to write, with the curves. A summary and a figure land beside it.")
@_keep
@click.option(
    "--max-people", type=click.IntRange(min=2), default=200, metavar="N", help="People to draw. Default: 200."
)
@click.option("--protective", is_flag=True, help="Test the scores of `darth --protective`.")
@click.option("--seed", type=click.IntRange(min=0), default=0, metavar="N", help="Seed of the random draws.")
@click.option("--micro-batch", type=click.IntRange(min=1), metavar="N", help="People per forward pass.")
@options.device
def deletion(**arguments: Any) -> None:
    """Test DARTH by deleting the patches that it ranks first.

    A faithful ranking lowers people's scores sooner than raw attention or chance does.
    """
    _echo(vader_core.deletion(**arguments), "order", "area", "darth_lead", "p", "change")


@click.command()
@click.argument("darth", nargs=-1, required=True, type=options.FILE, metavar="DARTH_FILE...")
@options.output("FILE", "Table to write, with a row per pair. Each patch and a figure land beside it.")
@_keep
def agreement(**arguments: Any) -> None:
    """Measure how far the DARTH scores of several seeds agree.

    Each DARTH_FILE holds the same people, scored by another run on the same patches.
    """
    columns = ["first", "second", "pearson_means", "top", "top_shared", "across_people", "same_leader"]
    _echo(vader_core.agreement(**arguments), *columns)


@click.command()
@click.argument("inputs", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@options.output("FILE", "HTML file to write. Its figures are also saved in NAME.figures/.")
@click.option("--person", metavar="ID", help="Start with this person's percentile, coverage and regions.")
@click.option("--title", metavar="TEXT", help="Heading of the page.")
@_global_view
def report(**arguments: Any) -> None:
    """Show what you have so far on one page, which works offline.

    INPUTS are, in any order, a study, patch sets, runs, a comparison, and tables from predict, evaluate,
    darth, regions, deletion, agreement, cluster, perturb and associate. Each is recognised by its content.
    """
    vader_core.report(**arguments)
