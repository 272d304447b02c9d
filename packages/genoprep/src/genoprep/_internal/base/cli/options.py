"""Command-line options in one style, and those that both programs have. The functions check the values."""

from collections.abc import Callable, Sequence
from functools import reduce
from pathlib import Path
from typing import Any, get_args

import click

from ..arguments import Coding

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]

PATH = click.Path(path_type=Path)
FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
CODING = click.Choice(get_args(Coding))


def together(*decorators: Decorator) -> Decorator:
    return lambda command: reduce(lambda done, add: add(done), reversed(decorators), command)


def option(flag: str, description: str, **details: Any) -> Decorator:
    """`keyword` names the function's argument, where that is not as the flag."""
    if details.get("multiple"):
        description += " Repeatable."
    if isinstance(default := details.get("default"), str):
        description += f" Default: {default}."
    elif type(default) in (int, float):
        description += f" Default: {default:g}."
    keyword = [details.pop("keyword")] if "keyword" in details else []
    return click.option(flag, *keyword, help=description, **details)


def switch(flag: str, description: str) -> Decorator:
    return option(flag, description, is_flag=True)


def count(flag: str, description: str, **details: Any) -> Decorator:
    return option(flag, description, type=int, metavar="N", **details)


def number(flag: str, description: str, **details: Any) -> Decorator:
    return option(flag, description, type=float, metavar="X", **details)


def file(flag: str, description: str, **details: Any) -> Decorator:
    return option(flag, description, type=FILE, **details)


def folder(flag: str, metavar: str, description: str, **details: Any) -> Decorator:
    return option(flag, description, type=PATH, metavar=metavar, **details)


def column(flag: str, description: str, **details: Any) -> Decorator:
    return option(flag, description, metavar="COLUMN", **details)


def names(flag: str, description: str, metavar: str = "COLUMN") -> Decorator:
    """An option that takes names, separated by commas or by repeating it."""
    return click.option(
        flag, multiple=True, metavar=f"{metavar},...", callback=lambda _, __, v: _split(v), help=description
    )


def numbers(flag: str, description: str, default: Sequence[float] = ()) -> Decorator:
    """As `names`, for numbers."""

    def listed(ctx: click.Context, param: click.Parameter, values: tuple[str, ...]) -> list[float]:
        return [click.FLOAT(text, param, ctx) for text in _split(values)] or list(default)

    return click.option(flag, multiple=True, metavar="X,...", callback=listed, help=description)


def _split(values: Sequence[str]) -> list[str]:
    return [item.strip() for value in values for item in value.split(",") if item.strip()]


def output(metavar: str, description: str) -> Decorator:
    return together(
        click.option("-o", "--output", required=True, type=PATH, metavar=metavar, help=description),
        switch("--force", "Replace the output if it exists."),
    )


def phenotypes(
    *,
    pheno_required: bool = True,
    trait_required: bool = True,
    several: bool = False,
    trait: str = "Its column of the trait.",
) -> Decorator:
    return together(
        file("--pheno", "A table of phenotypes, with a row per person.", required=pheno_required),
        column(
            "--trait",
            trait,
            required=pheno_required and trait_required,
            multiple=several,
        ),
        option("--coding", "Control/case, or quantities, if the values leave doubt.", type=CODING),
        missing,
    )


def covariate_files(description: str) -> Decorator:
    return file("--covariate-file", description, keyword="covariate_files", multiple=True)


def that_are_set(arguments: dict[str, Any]) -> dict[str, Any]:
    """Without the flags that were left out, so that a preset or a default decides them."""
    return {name: value for name, value in arguments.items() if value not in (None, (), [])}


id_column = column("--id-column", "The column of IDs in tables of people, or FID_IID to join those two.")
missing = option(
    "--missing",
    "Codes for a missing value, such as 777,999, or age=-1,-3 for one column.",
    metavar="CODE,...",
    multiple=True,
)
keep = file("--keep", "Use only the people in this list or table.")
seed = count("--seed", "The seed of the random draws.", default=0)
covariates = together(
    names("--covariates", "Such as age,sex,PC1-PC10. Default: every column of the covariate files."),
    covariate_files("Look for covariates here before --pheno."),
    names("--categorical", "Further covariates, whose numbers stand for categories."),
)
