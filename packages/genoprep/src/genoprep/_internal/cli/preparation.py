"""The commands that lead from genotype files and summary statistics to patch sets."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

import genoprep

from .. import defaults
from ..genotypes import Genotypes
from . import options
from .options import FILE, KILOBASES, P_VALUE, SHARE, CohortCommand, Files

Read = Callable[..., Genotypes]

_variants = click.option("--variants", type=FILE, help="Only the variants in this list.")
_cohorts = click.option(
    "--cohort",
    "cohorts",
    required=True,
    multiple=True,
    type=Files(),
    help="A cohort's files. Repeat for each cohort.",
)


@click.command()
@options.output("FOLDER")
@click.option(
    "--people", type=int, default=6000, help="People in the cohort; the second has a third as many."
)
@click.option("--patches", type=int, default=40, help="Patches that hold variants.")
@click.option("--heritability", type=SHARE, default=0.6, help="Of the liability.")
@click.option("--seed", type=int, default=0, help="Of the random draws.")
def simulate(**given: Any) -> None:
    """Make up a study to try things on, and say what was planted."""
    genoprep.simulate(**given)


@click.command(cls=CohortCommand)
@options.sumstats
@_cohorts
@click.option("--ld", type=Files(), help="The LD panel. [default: the first cohort]")
@options.output("STUDY")
@click.option(
    "--p", multiple=True, type=P_VALUE, default=defaults.THRESHOLDS, help="A p-value threshold. Repeatable."
)
@options.quality
@options.clumping
@click.option("--window-kb", type=KILOBASES, default=defaults.WINDOW_KB, help="The width of a patch.")
@options.matching("frequency")
@click.option(
    "--ignore-frequencies", is_flag=True, help="Go on if many frequencies mirror the first cohort's."
)
@click.option("--ld-keep", type=FILE, help="Use only these people of the LD panel.")
@click.option("--ld-chain", type=FILE, help="Lift the LD panel with this chain file.")
@options.reading
def prepare(
    read: Read,
    cohorts: list[list[Path]],
    ld: list[Path] | None,
    ld_keep: Path | None,
    ld_chain: Path | None,
    **given: Any,
) -> None:
    """Harmonize, filter, clump and patchify in one go.

    Writes STUDY/COHORT/pTHRESHOLD, a patch set for each cohort and threshold. --keep, --sample, --sex,
    --dosage-field, --build and --chain apply to the cohorts and not to the LD panel.
    """
    if ld is None and (ld_keep or ld_chain):
        raise click.UsageError("--ld-keep and --ld-chain apply to --ld.")
    unset = dict.fromkeys(["sample", "sex", "dosage_field", "build"])
    panel = None if ld is None else read(ld, keep=ld_keep, chain=ld_chain, **unset)
    genoprep.prepare(cohorts=[read(files) for files in cohorts], ld=panel, **given)


@click.command()
@options.output("STORE")
@_variants
@click.option("--sumstats", type=FILE, help="Only the positions in these summary statistics.")
@click.option("--p", type=P_VALUE, help="With --sumstats: only p-values up to this.")
@options.columns
@options.genotypes
def convert(**given: Any) -> None:
    """Store genotypes as memory-mapped dosages, a byte each."""
    genoprep.convert(**given)


@click.command()
@options.output("FILE.tsv")
@_variants
@options.genotypes
def export(**given: Any) -> None:
    """Write ALT dosages as a table, a column per variant."""
    genoprep.export(**given)


@click.command()
@options.output("FILE.tsv")
@options.quality
@options.genotypes
def qc(**given: Any) -> None:
    """Check each variant's frequency and imputation quality."""
    genoprep.qc(**given)


@click.command()
@click.argument("file", type=FILE)
@options.output("FILE.tsv")
@options.columns
@options.human
def sumstats(**given: Any) -> None:
    """Rewrite summary statistics in GWAS-SSF columns."""
    genoprep.sumstats(**given)


@click.command()
@click.argument("file", type=FILE)
@click.option("--chain", required=True, type=FILE, help="A chain file from the present build to the new one.")
@options.output("FILE")
@options.fasta
@options.columns
def liftover(**given: Any) -> None:
    """Move summary statistics or a variant list to another build."""
    genoprep.liftover(**given)


@click.command(cls=CohortCommand)
@options.sumstats
@_cohorts
@options.output("FILE.tsv")
@click.option("--p", type=P_VALUE, help="Only p-values up to this.")
@options.matching("frequency")
@options.reading
def harmonize(read: Read, cohorts: list[list[Path]], **given: Any) -> None:
    """Find the variants that summary statistics and cohorts share.

    Effects are written for the ALT allele of the first cohort.
    """
    genoprep.harmonize(cohorts=[read(files) for files in cohorts], **given)


@click.command(cls=CohortCommand)
@options.sumstats
@click.option("--ld", required=True, type=Files(), help="The LD panel.")
@options.output("FILE.tsv")
@click.option("--p", type=P_VALUE, default=max(defaults.THRESHOLDS), help="Only p-values up to this.")
@options.clumping
@options.matching("frequency")
@options.reading
def clump(read: Read, ld: list[Path], **given: Any) -> None:
    """Choose lead variants by PLINK 1.9's rules."""
    genoprep.clump(ld=read(ld), **given)


@click.command()
@options.output("PATCHES")
@click.option("--variants", type=FILE, help="A list of variants, summary statistics or a PGS scoring file.")
@click.option("--p", type=P_VALUE, help="With --variants: only p-values up to this.")
@click.option(
    "--like",
    type=click.Path(path_type=Path),
    metavar="PATCHES_OR_RUN",
    help="Repeat the variants of this folder.",
)
@click.option("--window-kb", type=KILOBASES, help=f"The width of a patch. [default: {defaults.WINDOW_KB:g}]")
@click.option(
    "--min-coverage",
    type=SHARE,
    help=f"Stop below this share of dosages. [default: {defaults.MIN_COVERAGE} with --like]",
)
@click.option("--absent-as-ref", is_flag=True, help="Read sites that a sequencing VCF leaves out as REF.")
@click.option("--ignore-frequencies", is_flag=True, help="Go on if many frequencies mirror those of --like.")
@options.columns
@options.matching(None)
@options.genotypes
def patchify(**given: Any) -> None:
    """Index genotypes into patches, for training or for a trained model."""
    genoprep.patchify(**given)
