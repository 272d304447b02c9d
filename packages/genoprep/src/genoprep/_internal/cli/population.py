"""The commands about a cohort's people: components, ancestry, splits and association tests."""

from pathlib import Path
from typing import Any

import click

import genoprep

from .. import defaults
from ..genotypes import Genotypes
from . import options
from .options import FILE, SHARE, CohortCommand, Decorator, Files

_MAF = click.FloatRange(0, 0.5)


def _names(flag: str, text: str) -> Decorator:
    """An option that takes column names, separated by commas or by repeating it."""

    def split_names(ctx: click.Context, param: click.Parameter, values: tuple[str, ...]) -> list[str]:
        return [name.strip() for value in values for name in value.split(",") if name.strip()]

    return click.option(flag, multiple=True, metavar="COLUMN,...", callback=split_names, help=text)


def _components(*, reference_required: bool) -> Decorator:
    return options.stack(
        click.option(
            "--reference",
            required=reference_required,
            type=Files(),
            help="Project onto the components of these genotypes.",
        ),
        click.option("--reference-keep", type=FILE, help="Use only these people of the reference."),
        click.option(
            "--components", type=click.IntRange(1), default=defaults.COMPONENTS, help="How many components."
        ),
        click.option(
            "--maf", type=_MAF, default=defaults.THINNING_MAF, help="Use minor allele frequencies above this."
        ),
        click.option(
            "--r2", type=SHARE, default=defaults.THINNING_R2, help="Thin neighbours whose r² is above this."
        ),
    )


def _reference(paths: list[str], keep: Path | None, cohort: Genotypes) -> Genotypes:
    """Only the options that are about the species or the machine carry over from the cohort."""
    return Genotypes(paths, keep=keep, human=cohort.human, fasta=cohort.fasta, threads=cohort.threads)


_pheno = click.option("--pheno", required=True, type=FILE, help="A table with a row per person.")
_coding = click.option(
    "--coding",
    type=click.Choice(["0/1", "1/2"]),
    help="The codes of controls and cases. [default: as the values show]",
)


@click.command(cls=CohortCommand)
@options.output("FILE.tsv")
@_components(reference_required=False)
@options.genotypes
def pca(genotypes: Genotypes, reference: list[str] | None, reference_keep: Path | None, **given: Any) -> None:
    """Compute principal components, or project onto those of a reference."""
    if reference_keep and not reference:
        raise click.UsageError("--reference-keep applies to --reference.")
    panel = _reference(reference, reference_keep, genotypes) if reference else None
    genoprep.pca(genotypes, reference=panel, **given)


@click.command(cls=CohortCommand)
@options.output("FILE.tsv")
@click.option("--labels", required=True, type=FILE, help="A table of the reference's IDs and labels.")
@click.option("--label-column", metavar="COLUMN", help="The column of labels, if there are several.")
@_components(reference_required=True)
@options.genotypes
def ancestry(genotypes: Genotypes, reference: list[str], reference_keep: Path | None, **given: Any) -> None:
    """Assign each person the nearest ancestry of a labelled reference, and plot them."""
    panel = _reference(reference, reference_keep, genotypes)
    genoprep.ancestry(genotypes, reference=panel, id_column=genotypes.id_column, **given)


@click.command()
@_pheno
@options.output("FILE.tsv")
@click.option("--trait", metavar="COLUMN", help="Stratify by this trait. People without it are in no set.")
@_names("--stratify", "Stratify by these columns too, such as ancestry,family_history.")
@click.option(
    "--table", "tables", multiple=True, type=FILE, help="Look for columns in this table too. Repeatable."
)
@click.option("--validation", type=SHARE, default=0.2, help="The share of the people for validation.")
@click.option("--test", type=SHARE, default=0.0, help="The share of the people for the test.")
@click.option(
    "--family-column", metavar="COLUMN", help="Keep people with one value, such as an FID, in one set."
)
@click.option(
    "--match-age", metavar="COLUMN", help="Keep a control of like age for each test case, and no more."
)
@click.option(
    "--caliper", type=click.FloatRange(0), default=2.0, help="The largest gap in age within a pair."
)
@click.option("--keep", type=FILE, help="Split only the people in this list or table.")
@click.option("--seed", type=click.IntRange(0), default=0, help="The random seed.")
@_coding
@click.option("--id-column", metavar="NAME", help="The column of IDs, or FID_IID.")
def split(**given: Any) -> None:
    """Split people into training, validation and test sets.

    Writes the table with a column `split`, for use as --pheno FILE --split-column split.
    """
    genoprep.split(**given)


@click.command()
@_pheno
@click.option("--trait", required=True, metavar="COLUMN", help="A case-control or quantitative trait.")
@options.output("FILE.tsv")
@click.option(
    "--split-column", metavar="COLUMN", help="Test only the people whom this column marks as train."
)
@_names("--covariates", "Such as age,sex,PC1-PC10. [default: every column of the covariate files]")
@click.option(
    "--covariate-file",
    "covariate_files",
    multiple=True,
    type=FILE,
    help="Look for covariates here before --pheno. Repeatable.",
)
@_names("--categorical", "Further covariates, whose numbers stand for categories.")
@click.option(
    "--linear", is_flag=True, help="Use linear regression even if the values look like case-control codes."
)
@click.option("--maf", type=_MAF, default=0.0, help="Test minor allele frequencies above this.")
@_coding
@options.genotypes
def gwas(genotypes: Genotypes, **given: Any) -> None:
    """Test each variant by logistic or linear regression, and write summary statistics."""
    genoprep.gwas(genotypes, id_column=genotypes.id_column, **given)
