"""cluster, perturb and associate."""

from typing import Any

import click

import vader_core

from . import options

_darth_file = click.argument("darth_file", type=options.FILE)
_keep = click.option(
    "--keep", type=options.FILE, metavar="IDS", help="Use only these people, such as the test set."
)
_seed = click.option("--seed", type=click.IntRange(0, 2**32 - 1), default=0, metavar="N", help="Default: 0.")


@click.command()
@_darth_file
@options.output("FILE", "Table to write: IID, cluster, umap_1, umap_2. Summaries and the map go beside it.")
@click.option("--patches", type=options.PATH, metavar="PATCHES", help="The genotypes, for identity by state.")
@click.option("--pheno", type=options.FILE, help="Table of phenotypes, for odds ratios.")
@click.option("--trait", metavar="COLUMN", help="Its column of the trait.")
@click.option("--coding", type=options.coding, help="Control/case, or quantities, if the values leave doubt.")
@options.id_column
@click.option(
    "--predictions", type=options.FILE, help="From `predict`, for the odds of being a predicted case."
)
@_keep
@click.option(
    "--like", type=options.FILE, metavar="MAP", help="Place the people on this .map.safetensors file."
)
@click.option(
    "--min-size", type=int, metavar="N", help="Smallest cluster. Default: 0.5% of people, at least 10."
)
@click.option(
    "--umap/--no-umap", default=True, help="Without it the clusters are the same, and have no coordinates."
)
@_seed
def cluster(**arguments: Any) -> None:
    """Find groups of people whose risk comes from the same patches.

    DARTH_FILE is from `darth`. Cluster 0 is the central one: everyone without a signature.
    """
    vader_core.cluster(**arguments)


@click.command()
@options.run
@options.patches
@click.option("--clusters", required=True, type=options.FILE, help="From `cluster`: IID and cluster.")
@options.output("FILE", "Table to write: a row per cluster, patch and group.")
@click.option(
    "--cluster", "only_clusters", multiple=True, type=int, metavar="K", help="Only this one; repeat it."
)
@click.option(
    "--patch",
    "only_patches",
    multiple=True,
    metavar="NAME",
    help="Only this one; repeat it. Default: each cluster's leading patches, and five at random.",
)
@click.option("--all-patches", is_flag=True, help="Shuffle every patch in turn.")
@click.option("--protective", is_flag=True, help="The clusters come from `darth --protective`.")
@click.option("--max-people", type=int, default=500, metavar="N", help="From each cluster. Default: 500.")
@_seed
@options.device
def perturb(**arguments: Any) -> None:
    """Test whether a patch carries a cluster's predicted risk.

    Its genotypes are shuffled within a cluster, and between the cluster and as many other people.
    """
    vader_core.perturb(**arguments)


@click.command()
@_darth_file
@click.option("--pheno", required=True, type=options.FILE, help="Table of labels, with a row per person.")
@options.output("FILE", "Table to write: a row per label and patch.")
@options.names("--columns", "Those to test, such as subtype,age. Default: all.")
@options.names("--categorical", "Columns whose numbers stand for classes.")
@options.names("--continuous", "Columns whose few whole numbers are quantities.")
@options.id_column
@_keep
@click.option("--permutations", type=int, default=1000, metavar="N", help="Of each label. Default: 1000.")
@_seed
def associate(**arguments: Any) -> None:
    """Test each patch's DARTH scores against subtypes or any other column.

    A column of words gives a class for each; `ERG;SPOP` puts a person in two. Quantities get Pearson's r.
    """
    vader_core.associate(**arguments)
