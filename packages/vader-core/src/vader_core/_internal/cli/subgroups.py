"""cluster, perturb and associate."""

from typing import Any

import click

import vader_core

from ..base.cli import options
from . import arguments, settings


@click.command()
@arguments.darth_file
@options.output(
    "FILE", "The table to write: IID, cluster, umap_1, umap_2. Summaries and the map land beside it."
)
@options.folder("--patches", "PATCHES", "These people's patch set, for identity by state.")
@arguments.optional_phenotypes
@options.file("--predictions", "From `predict`, for the odds of being a predicted case.")
@options.keep
@options.file("--like", "Place the people on this .map.safetensors file.", metavar="MAP")
@options.count("--min-size", "The smallest cluster. Default: 0.5% of the people, and at least 10.")
@options.option("--umap/--no-umap", "Without it the clusters are the same, and have no map.", default=True)
@options.seed
@arguments.its_run
@arguments.safeguards
def cluster(**given: Any) -> None:
    """Find groups of people whose risk comes from the same patches.

    DARTH_FILE is from `darth`. Cluster 0 is the central one: everyone without a signature. With --pheno and
    --trait, each cluster gets an odds ratio or a mean, in held-out people.
    """
    vader_core.cluster(**given)


@click.command()
@arguments.run
@arguments.patches
@options.file("--clusters", "From `cluster`: IID and cluster.", required=True)
@options.output("FILE", "The table to write: a row per cluster, patch and group.")
@arguments.one_trait
@options.count("--only-cluster", "Test this cluster, and not all.", keyword="only_clusters", multiple=True)
@options.option(
    "--only-patch",
    "Shuffle this patch, and not each cluster's leading ones and five at random.",
    keyword="only_patches",
    metavar="NAME",
    multiple=True,
)
@options.switch("--all-patches", "Shuffle every patch in turn.")
@options.switch("--protective", "The clusters come from `darth --protective`.")
@options.count("--max-people", "The most people to draw from a cluster.", default=500)
@options.seed
@settings.device
@arguments.safeguards
def perturb(**given: Any) -> None:
    """Test whether a patch carries a cluster's predicted risk.

    Its genotypes are shuffled within a cluster, and between the cluster and as many other people.
    """
    vader_core.perturb(**given)


@click.command()
@arguments.darth_file
@options.file("--pheno", "A table of labels, with a row per person.", required=True)
@options.output("FILE", "The table to write: a row per label and patch.")
@arguments.one_trait
@options.names("--columns", "Those to test, such as subtype,age. Default: all.")
@options.names("--categorical", "Columns whose numbers stand for classes.")
@options.names("--continuous", "Columns whose few whole numbers are quantities.")
@options.missing
@options.id_column
@options.keep
@options.count("--permutations", "Those of each label.", default=1000)
@options.seed
@arguments.its_run
@arguments.safeguards
def associate(**given: Any) -> None:
    """Test each patch's DARTH scores against subtypes or any other column.

    A column of words gives a class for each; `ERG;SPOP` puts a person in two. Quantities get Pearson's r.
    """
    vader_core.associate(**given)
