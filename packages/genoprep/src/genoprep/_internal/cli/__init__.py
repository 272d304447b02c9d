"""The `genoprep` command. Nothing heavy is imported until a command runs."""

import click

from ..base.cli.program import Program
from . import population, preparation


@click.group(cls=Program)
@click.version_option(package_name="genoprep")
def main() -> None:
    """Turn genotypes and GWAS summary statistics into patch sets for vader-core, or into scores.

    GENOTYPES are one or many VCF, BCF, BGEN, .bed or .pgen files, raw data of 23andMe or AncestryDNA, or a
    genoprep folder.
    """


for command in (
    preparation.simulate,
    preparation.prepare,
    preparation.convert,
    preparation.export,
    preparation.qc,
    preparation.sumstats,
    preparation.liftover,
    preparation.harmonize,
    preparation.clump,
    preparation.patchify,
    preparation.burden,
    preparation.score,
    population.pca,
    population.ancestry,
    population.kinship,
    population.split,
    population.gwas,
):
    main.add_command(command)
