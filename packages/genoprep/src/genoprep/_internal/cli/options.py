"""Options that several commands share."""

import functools
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from .. import defaults
from ..genotypes import Genotypes

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]


class Range(click.FloatRange):
    """A range that NaN is not in."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        number = super().convert(value, param, ctx)
        return number if number == number else self.fail(f"{value} is not a number.", param, ctx)


FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
P_VALUE = Range(0, 1, min_open=True)
SHARE = Range(0, 1)
KILOBASES = Range(0, 10**7, min_open=True)
_JOIN = "\0"  # no path holds it


class Files(click.ParamType):
    """The files of one cohort, given after one option of a `CohortCommand`."""

    name = "genotypes..."

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> list[Path]:
        return [Path(name) for name in value.split(_JOIN)] if isinstance(value, str) else value


class CohortCommand(click.Command):
    """Lets an option of type `Files` take every word up to the next option, as in `--cohort chr*.vcf.gz`."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        greedy = {name for param in self.params if isinstance(param.type, Files) for name in param.opts}
        joined: list[str] = []
        for word in args:
            if len(joined) > 1 and joined[-2] in greedy and not word.startswith("-"):
                joined[-1] += _JOIN + word
            else:
                joined.append(word)
        return super().parse_args(ctx, joined)


def stack(*decorators: Decorator) -> Decorator:
    return lambda command: functools.reduce(lambda done, add: add(done), reversed(decorators), command)


def _not_genotypes(ctx: click.Context, param: click.Parameter, path: Path) -> Path:
    if path.is_file() and re.search(
        r"(?i)\.(vcf|bcf|bgen|bed|bim|fam|pgen|pvar|psam|sample)(\.\w+)?$", path.name
    ):
        raise click.BadParameter(f"{path} belongs to genotypes, which are never replaced.")
    return path


def output(metavar: str) -> Decorator:
    return stack(
        click.option(
            "-o",
            "--output",
            required=True,
            type=click.Path(path_type=Path),
            metavar=metavar,
            callback=_not_genotypes,
            help="What to write.",
        ),
        click.option("--force", is_flag=True, help="Replace the output if it exists."),
    )


def _field_names(ctx: click.Context, param: click.Parameter, values: tuple[str, ...]) -> dict[str, str]:
    if bad := [value for value in values if "=" not in value]:
        raise click.BadParameter(f"{bad[0]!r} is not FIELD=NAME, such as effect_allele=A2.")
    return dict(value.split("=", 1) for value in values)


columns = click.option(
    "--column",
    "columns",
    multiple=True,
    metavar="FIELD=NAME",
    callback=_field_names,
    help="Read a GWAS-SSF field from this column of the summary statistics, such as effect_allele=A2.",
)
sumstats = stack(
    click.option("--sumstats", required=True, type=FILE, help="GWAS summary statistics."), columns
)
human = click.option(
    "--human/--not-human",
    default=None,
    help="Whether chromosomes 23 to 26 are X, Y, XY and MT. [default: as the files suggest]",
)
fasta = click.option("--fasta", type=FILE, help="Reference genome: check REF and left-align indels.")
quality = stack(
    click.option(
        "--maf",
        type=Range(0, 0.5),
        default=defaults.MAF,
        help="Keep minor allele frequencies above this.",
    ),
    click.option("--info", type=SHARE, default=defaults.INFO, help="Keep imputation qualities above this."),
)
clumping = stack(
    click.option(
        "--r2", type=SHARE, default=defaults.R2, help="Clump variants whose haplotype r² is above this."
    ),
    click.option("--kb", type=KILOBASES, default=defaults.KB, help="Clump variants closer than this."),
    click.option("--keep-absent", is_flag=True, help="Keep variants that the LD panel lacks, as leads."),
)


def matching(ambiguous: str | None) -> Decorator:
    return stack(
        click.option(
            "--ambiguous",
            type=click.Choice(["frequency", "drop", "letters"]),
            default=ambiguous,
            show_default=True if ambiguous else "frequency; drop with --like",
            help="How to settle palindromic SNPs and reversed indels that the other SNPs leave open.",
        ),
        click.option(
            "--allow-absent-chromosomes",
            is_flag=True,
            help="Go on if per-chromosome files lack a needed one.",
        ),
    )


_READING = {
    "keep": click.option("--keep", type=FILE, help="Read only the people in this list or table."),
    "id_column": click.option(
        "--id-column", metavar="NAME", help="The column of IDs in tables of people, or FID_IID."
    ),
    "sample": click.option("--sample", type=FILE, help="A .sample file that names the people of BGEN files."),
    "sex": click.option(
        "--sex", type=FILE, help="A table with a sex column, for chrX dosages without ploidy."
    ),
    "dosage_field": click.option(
        "--dosage-field",
        type=click.Choice(["DS", "HDS", "GP", "GT"]),
        help="The VCF field to read. [default: the first of these]",
    ),
    "chromosome": click.option(
        "--chromosome", metavar="NAME", help="The chromosome of records that leave it blank."
    ),
    "human": human,
    "build": click.option(
        "--build", metavar="NAME", help="The genome build of the genotypes, such as GRCh37."
    ),
    "chain": click.option(
        "--chain", type=FILE, help="Lift the genotypes to another build with this chain file."
    ),
    "fasta": fasta,
    "threads": click.option(
        "--threads", type=click.IntRange(1), help="Threads that decode. [default: the cores, up to 8]"
    ),
}


def reading(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the options of `Genotypes`. The command gets `read`, which makes one from paths."""

    @functools.wraps(command)
    def with_read(**options: Any) -> Any:
        return command(
            read=functools.partial(Genotypes, **{name: options.pop(name) for name in _READING}), **options
        )

    return stack(*_READING.values())(with_read)


def genotypes(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the GENOTYPES argument and the options for reading it. The command gets `genotypes`."""

    @functools.wraps(command)
    def with_genotypes(read: Callable[..., Genotypes], genotypes: tuple[Path, ...], **options: Any) -> Any:
        return command(genotypes=read(genotypes), **options)

    return click.argument("genotypes", nargs=-1, required=True, type=click.Path(path_type=Path))(
        reading(with_genotypes)
    )
