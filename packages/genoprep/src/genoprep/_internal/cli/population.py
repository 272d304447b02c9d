"""The commands about a cohort's people: components, ancestry, splits and association tests."""

from pathlib import Path
from typing import Any

import click

import genoprep

from ..base.cli import options
from ..genotypes.files import GenotypeFiles
from ..selection import defaults
from .reading import CohortCommand, Files, as_reference, genotypes


def _components(*, reference_required: bool) -> options.Decorator:
    return options.together(
        options.option(
            "--reference",
            "Project onto the components of these genotypes.",
            type=Files(),
            required=reference_required,
        ),
        options.file("--reference-keep", "Use only these people of the reference."),
        options.count("--components", "How many components.", default=defaults.COMPONENTS),
        options.number("--maf", "Use minor allele frequencies above this.", default=defaults.PRUNING_MAF),
        options.number("--r2", "Prune neighbours whose r² is above this.", default=defaults.PRUNING_R2),
    )


@click.command(cls=CohortCommand)
@options.output("FILE", "The table to write: IID, PC1, PC2, … Loadings and variances land beside it.")
@_components(reference_required=False)
@genotypes
def pca(
    genotypes: GenotypeFiles, reference: list[Path] | None, reference_keep: Path | None, **given: Any
) -> None:
    """Compute principal components, or project onto those of a reference."""
    if reference_keep and not reference:
        raise click.UsageError("--reference-keep applies to --reference.")
    panel = as_reference(reference, reference_keep, genotypes) if reference else None
    genoprep.pca(genotypes, reference=panel, **given)


@click.command(cls=CohortCommand)
@options.output("FILE", "The table to write: IID, ancestry and the components. A plot lands beside it.")
@options.file("--labels", "A table of the reference's IDs and labels.", required=True)
@options.column("--label-column", "Its column of labels, if there are several.")
@_components(reference_required=True)
@genotypes
def ancestry(
    genotypes: GenotypeFiles, reference: list[Path], reference_keep: Path | None, **given: Any
) -> None:
    """Assign each person the nearest ancestry of a labelled reference, and plot them."""
    panel = as_reference(reference, reference_keep, genotypes)
    genoprep.ancestry(genotypes, reference=panel, id_column=genotypes.id_column, **given)


@click.command()
@options.output("FILE", "The table to write: IID1, IID2, kinship, sites and degree.")
@options.number("--min-kinship", "List the pairs above this kinship.", default=0.0442)
@options.option("--anyway", "Write the values even for inbred lines, or with too few sites.", is_flag=True)
@genotypes
def kinship(genotypes: GenotypeFiles, **given: Any) -> None:
    """List the pairs of the third degree or closer, by KING-robust."""
    genoprep.kinship(genotypes, **given)


@click.command(cls=CohortCommand)
@options.phenotypes(trait_required=False)
@options.id_column
@options.output("FILE", "The table to write: the phenotypes with a column `split`.")
@options.names("--stratify", "Stratify by these columns too, such as ancestry,family_history.")
@options.file("--table", "Look for columns in this table too.", keyword="tables", multiple=True)
@options.number("--validation", "The share of the people for validation.", default=0.2)
@options.number("--test", "The share of the people for the test.", default=0.0)
@options.column("--family-column", "Keep people with one value, such as an FID, in one set.")
@options.option("--genotypes", "Keep the copies and relatives that these show in one set.", type=Files())
@options.file("--sample", "A .sample file that names the people of BGEN files.")
@options.count("--threads", "Threads that compare genotypes. Default: the cores, up to 8.")
@options.column("--match-age", "Keep a control of like age for each test case, and no more.")
@options.number("--caliper", "The largest gap in age within a pair.", default=2.0)
@options.keep
@options.seed
def split(genotypes: list[Path] | None, sample: Path | None, threads: int | None, **given: Any) -> None:
    """Split people into training, validation and test sets.

    The sets are alike in --trait, and people without it are in none. Use the output as
    `--pheno FILE --split-column split`.
    """
    files = GenotypeFiles(genotypes, sample=sample, threads=threads) if genotypes else None
    genoprep.split(genotypes=files, **given)


@click.command(cls=CohortCommand)
@options.phenotypes(several=True)
@options.column("--split-column", "Test only the people whom this column marks as train.")
@options.covariates
@options.output(
    "PATH", "The table to write, in GWAS-SSF columns, with λ and a QQ plot. For several traits, a folder."
)
@options.number("--maf", "Test minor allele frequencies above this.", default=0.0)
@options.switch("--plain", "Use a plain regression, which relatives and ancestry inflate.")
@options.option("--relatedness", "Fit the model on these genotypes, if GENOTYPES are a part.", type=Files())
@genotypes
def gwas(genotypes: GenotypeFiles, relatedness: list[Path] | None, **given: Any) -> None:
    """Test each variant in a logistic or linear mixed model, and write summary statistics.

    The model allows for relatives and ancestry, and leaves out the chromosome of the variant that is tested.
    Several traits share one pass over the genotypes, and each gets the results that it would get alone.
    """
    whole = as_reference(relatedness, None, genotypes) if relatedness else None
    genoprep.gwas(genotypes, relatedness=whole, id_column=genotypes.id_column, **given)
