"""The commands that lead from genotype files and summary statistics to patch sets and scores."""

from pathlib import Path
from typing import Any

import click

import genoprep

from ..base.cli import options
from ..genotypes.files import GenotypeFiles
from ..selection import defaults
from .reading import CohortCommand, Files, Read, as_reference, fasta, genotypes, human, reading


def _field_names(ctx: click.Context, param: click.Parameter, values: tuple[str, ...]) -> dict[str, str]:
    if bad := [value for value in values if "=" not in value]:
        raise click.BadParameter(f"{bad[0]!r} is not FIELD=NAME, such as effect_allele=A2.")
    names: dict[str, str] = {}
    for field, _, name in (value.partition("=") for value in values):
        if field in names:
            raise click.BadParameter(
                f"{field} is given twice, as {names[field]!r} and {name!r}. Give it once."
            )
        names[field] = name
    return names


def _matching(default: str | None) -> options.Decorator:
    return options.together(
        options.option(
            "--ambiguous",
            "How to settle palindromic SNPs and reversed indels that the other SNPs leave open."
            + ("" if default else " Default: frequency, or with --like, drop."),
            type=click.Choice(["frequency", "drop", "letters"]),
            default=default,
        ),
        options.switch("--allow-absent-chromosomes", "Go on if the genotypes lack a needed chromosome."),
    )


_columns = options.option(
    "--column",
    "Read a GWAS-SSF field from the column with this name or number, such as effect_allele=A2.",
    keyword="columns",
    metavar="FIELD=NAME",
    multiple=True,
    callback=_field_names,
)
_sumstats = options.together(options.file("--sumstats", "GWAS summary statistics.", required=True), _columns)
_absent_as_ref = options.switch("--absent-as-ref", "Read sites that a sequencing VCF leaves out as REF.")
_variants = options.file("--variants", "Only the variants in this list.")
_cohorts = options.option(
    "--cohort", "One cohort's files.", keyword="cohorts", type=Files(), required=True, multiple=True
)
_quality = options.together(
    options.number("--maf", "Keep minor allele frequencies above this.", default=defaults.MAF),
    options.number("--info", "Keep imputation qualities above this.", default=defaults.INFO),
    options.number("--call-rate", "Keep call rates of at least this.", default=defaults.CALL_RATE),
    options.number(
        "--hwe", "Drop an excess of heterozygotes with a Hardy-Weinberg p below this.", default=defaults.HWE
    ),
    options.switch("--hwe-deficit", "Drop a deficit too: only for outbred people of one ancestry."),
)
_clumping = options.together(
    options.number("--r2", "Clump variants whose haplotype r² is above this.", default=defaults.R2),
    options.number("--kb", "Clump variants closer than this.", default=defaults.KB),
    options.switch("--keep-absent", "Keep variants that the LD panel lacks, as leads."),
)


@click.command()
@options.output("FOLDER", "The folder to write.")
@options.count("--n-people", "People in the cohort; the second has a third as many.", default=6000)
@options.count("--n-patches", "Patches that hold variants.", default=40)
@options.number("--heritability", "That of the liability.", default=0.6)
@options.seed
def simulate(**given: Any) -> None:
    """Make up a study to try things on, and say what was planted."""
    genoprep.simulate(**given)


@click.command(cls=CohortCommand)
@options.file("--sumstats", "GWAS summary statistics. Without them, only `genome` is written.")
@_columns
@_cohorts
@options.option("--ld", "The LD panel for clumping. Default: the first cohort.", type=Files())
@options.output("STUDY", "The folder to write.")
@options.file(
    "--burden", "Add a cohort's table from `genoprep burden` to `genome`.", keyword="burdens", multiple=True
)
@options.count(
    "--genome-variants", "Thin `genome` to so many variants; 0 writes none.", default=defaults.GENOME_VARIANTS
)
@options.numbers("--p", "The p-value thresholds. Default: 5e-8, 5e-7, … 5e-4.", defaults.THRESHOLDS)
@_quality
@_clumping
@options.number("--window-kb", "The width of a patch.", default=defaults.WINDOW_KB)
@_matching("frequency")
@options.switch("--ignore-frequencies", "Go on if many frequencies mirror the first cohort's.")
@options.file("--ld-keep", "Use only these people of the LD panel.")
@options.file("--ld-chain", "Lift the LD panel with this chain file.")
@reading
def prepare(
    read: Read,
    cohorts: list[list[Path]],
    ld: list[Path] | None,
    ld_keep: Path | None,
    ld_chain: Path | None,
    **given: Any,
) -> None:
    """Harmonize, filter, clump and patchify in one go.

    Writes STUDY/COHORT/genome, a patch set of the whole genome, and STUDY/COHORT/pTHRESHOLD, one of the lead
    variants at each threshold. --keep, --sample, --sex, --dosage-field, --build and --chain apply to the
    cohorts and not to the LD panel.
    """
    if ld is None and (ld_keep or ld_chain):
        raise click.UsageError("--ld-keep and --ld-chain apply to --ld.")
    unset = dict.fromkeys(["sample", "sex", "dosage_field", "build"])
    panel = None if ld is None else read(ld, keep=ld_keep, chain=ld_chain, **unset)
    genoprep.prepare(cohorts=[read(files) for files in cohorts], ld=panel, **given)


@click.command()
@options.output("STORE", "The folder to write.")
@_variants
@options.file("--sumstats", "Only the positions in these summary statistics.")
@options.number("--p", "With --sumstats: only p-values up to this.")
@_columns
@genotypes
def convert(**given: Any) -> None:
    """Store genotypes as memory-mapped dosages, a byte each."""
    genoprep.convert(**given)


@click.command()
@options.output("FILE", "The table to write: IID, then a column per variant.")
@_variants
@genotypes
def export(**given: Any) -> None:
    """Write ALT dosages as a table, a column per variant."""
    genoprep.export(**given)


@click.command()
@options.output("FILE", "The table to write: variant, af, info, status and more.")
@options.option(
    "--samples",
    "Also write a table of the people's QC, which --keep takes.",
    type=options.PATH,
    metavar="FILE",
)
@_quality
@genotypes
def qc(**given: Any) -> None:
    """Check each variant's frequency, imputation quality, call rate and Hardy-Weinberg equilibrium."""
    genoprep.qc(**given)


@click.command()
@click.argument("file", type=options.FILE)
@options.output("FILE", "The table to write. Each row's outcome lands beside it.")
@_columns
@human
def sumstats(**given: Any) -> None:
    """Rewrite summary statistics in GWAS-SSF columns."""
    genoprep.sumstats(**given)


@click.command()
@click.argument("file", type=options.FILE)
@options.file("--chain", "A chain file from the present build to the new one.", required=True)
@options.output("FILE", "The table or list to write. Each row's outcome lands beside it.")
@fasta
@_columns
def liftover(**given: Any) -> None:
    """Move summary statistics or a variant list to another build."""
    genoprep.liftover(**given)


@click.command(cls=CohortCommand)
@_sumstats
@_cohorts
@options.output("FILE", "The table to write, in GWAS-SSF columns. Each row's outcome lands beside it.")
@options.number("--p", "Only p-values up to this.")
@_matching("frequency")
@reading
def harmonize(read: Read, cohorts: list[list[Path]], **given: Any) -> None:
    """Find the variants that summary statistics, or weights, and cohorts share.

    Effects are written for the ALT allele of the first cohort.
    """
    genoprep.harmonize(cohorts=[read(files) for files in cohorts], **given)


@click.command(cls=CohortCommand)
@_sumstats
@options.option("--ld", "The LD panel.", type=Files(), required=True)
@options.output("FILE", "The table to write: a row per lead variant. Each row's outcome lands beside it.")
@options.number("--p", "Only p-values up to this.", default=defaults.P)
@_clumping
@_matching("frequency")
@reading
def clump(read: Read, ld: list[Path], **given: Any) -> None:
    """Choose lead variants by PLINK 1.9's rules."""
    genoprep.clump(ld=read(ld), **given)


@click.command()
@options.output("PATCHES", "The folder to write.")
@options.file("--variants", "A list of variants, summary statistics or a file of weights.")
@options.number("--p", "With --variants: only p-values up to this.")
@options.folder("--like", "PATCHES_OR_RUN", "Repeat the variants of this folder.")
@options.file("--burden", "Add this table from `genoprep burden`.")
@options.switch("--no-burden", "Store the burdens of --like as missing, since nobody was sequenced.")
@options.number("--window-kb", f"The width of a patch. Default: {defaults.WINDOW_KB:g}.")
@options.number(
    "--min-coverage", f"Stop below this share of the score. Default: {defaults.MIN_COVERAGE} with --like."
)
@_absent_as_ref
@options.switch("--ignore-frequencies", "Go on if many frequencies mirror those of --like.")
@_columns
@_matching(None)
@genotypes
def patchify(**given: Any) -> None:
    """Index genotypes into patches, for training or for a trained model."""
    genoprep.patchify(**given)


@click.command()
@options.file("--sets", "A BED file with each interval's gene in column 4, or REGENIE's set list.")
@options.file("--anno-file", "REGENIE's annotations of the listed variants.")
@options.file("--mask-def", "REGENIE's masks, each of which gives a column SET.MASK.")
@options.folder("--like", "BURDEN_OR_RUN", "For a new cohort: use the sets and frequencies of training.")
@options.output("FILE", "The table to write: IID, then a column per set. Side files land beside it.")
@options.number("--max-maf", f"An allele is rare up to this frequency. Default: {defaults.MAX_MAF}.")
@options.number("--min-coverage", "Give NA with calls in less of a set.", default=defaults.MIN_SEQUENCED)
@_absent_as_ref
@genotypes
def burden(**given: Any) -> None:
    """Count each person's rare alleles by gene or set.

    To train on them, pass the table as --burden to `prepare`. For a new cohort, make its table with --like
    RUN, and pass that as --burden to `patchify --like RUN`.
    """
    genoprep.burden(**given)


@click.command(cls=CohortCommand)
@options.file("--weights", "A PGS Catalog scoring file, or other weights.", required=True, multiple=True)
@options.output("FILE", "The table to write: a row per score and person. Outcomes land beside it.")
@options.option(
    "--reference", "Add z and percentile among this panel's people of like ancestry.", type=Files()
)
@options.file("--reference-keep", "Use only these people of the reference.")
@options.file("--reference-chain", "Lift the reference with this chain file.")
@options.number("--min-coverage", "Give NA below this share of a score.", default=defaults.MIN_COVERAGE)
@_absent_as_ref
@_columns
@_matching("drop")
@genotypes
def score(
    genotypes: GenotypeFiles,
    reference: list[Path] | None,
    reference_keep: Path | None,
    reference_chain: Path | None,
    **given: Any,
) -> None:
    """Apply published weights to genotypes, with no training."""
    if not reference and (reference_keep or reference_chain):
        raise click.UsageError("--reference-keep and --reference-chain apply to --reference.")
    panel = as_reference(reference, reference_keep, genotypes, reference_chain) if reference else None
    genoprep.score(genotypes, reference=panel, **given)
