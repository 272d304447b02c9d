"""How genotypes are named on the command line, and the options for reading them."""

import functools
import os
import sys
from collections.abc import Callable
from dataclasses import fields
from pathlib import Path
from typing import Any

import click

from ..base.cli import options
from ..genotypes.files import GenotypeFiles

Read = Callable[..., GenotypeFiles]

_JOIN = "\0"  # no path holds it
_SMALL_BYTES = 2**20


class Files(click.ParamType):
    """The files of one cohort, given after one option of a `CohortCommand`."""

    name = "genotypes..."

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> list[Path]:
        return [Path(name) for name in value.split(_JOIN)] if isinstance(value, str) else value

    def shell_complete(self, ctx: click.Context, param: click.Parameter, incomplete: str) -> list[Any]:
        return options.PATH.shell_complete(ctx, param, incomplete)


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


human = options.option(
    "--human/--not-human",
    "Whether chromosomes 23 to 26 are X, Y, XY and MT. Default: as the files suggest.",
    default=None,
)
fasta = options.file("--fasta", "A reference genome, to check REF and left-align indels.")
_fields_of_genotypes = options.together(
    options.keep,
    options.id_column,
    options.file("--sample", "A .sample file that names the people of BGEN files."),
    options.file("--sex", "A table with a sex column, for chrX dosages without ploidy."),
    options.option(
        "--dosage-field",
        "The VCF field to read. Default: the first of these.",
        type=click.Choice(["DS", "HDS", "GP", "GT"]),
    ),
    options.option("--chromosome", "The chromosome of records that leave it blank.", metavar="NAME"),
    human,
    options.option("--build", "The genome build of the genotypes, such as GRCh37.", metavar="NAME"),
    options.file("--chain", "Lift the genotypes to another build with this chain file."),
    fasta,
    options.file("--source-fasta", "With --chain, the genome before lifting, for sites that have no record."),
    options.count("--threads", "Threads that decode. Default: the cores, up to 8."),
)


def reading(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the options of `Genotypes`. The command gets `read`, which makes one from paths."""

    @functools.wraps(command)
    def with_read(**arguments: Any) -> Any:
        if "polars" not in sys.modules and _is_small([*(arguments | {"output": None}).values()]):
            os.environ["POLARS_MAX_THREADS"] = "1"  # to wake a second takes longer than a small table's work
        own = {field.name: arguments.pop(field.name) for field in fields(GenotypeFiles) if field.kw_only}
        return command(read=functools.partial(GenotypeFiles, **own), **arguments)

    return _fields_of_genotypes(with_read)


def _is_small(value: Any) -> bool:
    """Whether all paths in an option's value are small files."""
    if isinstance(value, list | tuple):
        return all(map(_is_small, value))
    return not isinstance(value, Path) or (value.is_file() and value.stat().st_size < _SMALL_BYTES)


def genotypes(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the GENOTYPES argument and the options for reading it. The command gets `genotypes`."""

    @functools.wraps(command)
    def with_genotypes(read: Read, genotypes: tuple[Path, ...], **arguments: Any) -> Any:
        return command(genotypes=read(genotypes), **arguments)

    return click.argument("genotypes", nargs=-1, required=True, type=options.PATH)(reading(with_genotypes))


def as_reference(
    paths: list[Path], keep: Path | None, cohort: GenotypeFiles, chain: Path | None = None
) -> GenotypeFiles:
    """Only the options that are about the species or the machine carry over from the cohort."""
    return GenotypeFiles(
        paths, keep=keep, chain=chain, human=cohort.human, fasta=cohort.fasta, threads=cohort.threads
    )
