"""Arguments and options that several commands share."""

from collections.abc import Callable
from dataclasses import fields
from pathlib import Path
from typing import Any

import click

from ..config import AUTO, PRESETS, Settings, value_types

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]

PATH = click.Path(path_type=Path)
FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


def together(*decorators: Decorator) -> Decorator:
    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def output(metavar: str, description: str) -> Decorator:
    """`-o` and `--force`."""
    return together(
        click.option("-o", "--output", required=True, type=PATH, metavar=metavar, help=description),
        click.option("--force", is_flag=True, help="Replace the output if it exists."),
    )


def names(flag: str, description: str) -> Decorator:
    """An option that takes column names, separated by commas or by repeating it."""

    def listed(ctx: click.Context, param: click.Parameter, values: tuple[str, ...]) -> list[str]:
        return [name.strip() for value in values for name in value.split(",") if name.strip()]

    return click.option(flag, multiple=True, metavar="COLUMNS", callback=listed, help=description)


def covariate_files(description: str, flag: str = "--covariate-file") -> Decorator:
    return click.option(flag, f"{flag[2:].replace('-', '_')}s", multiple=True, type=FILE, help=description)


patches = click.argument("patches", type=PATH)
run = click.argument("run", type=PATH)
coding = click.Choice(["0/1", "1/2", "quantitative"])
id_column = click.option(
    "--id-column", metavar="COLUMN", help="Its column of IDs, or FID_IID to join those two."
)
phenotypes = together(
    click.option("--pheno", required=True, type=FILE, help="Table of phenotypes, with a row per person."),
    click.option("--trait", required=True, metavar="COLUMN", help="Its column of the trait."),
    click.option("--coding", type=coding, help="Control/case, or quantities, if the values leave doubt."),
    id_column,
)
covariates = together(
    names("--covariates", "Such as age,sex,PC1-PC10. Default: every column of the covariate files."),
    covariate_files("Look for covariates here before --pheno; repeat it."),
    names("--categorical", "Further covariates, whose numbers stand for categories."),
)
split_column = click.option(
    "--split-column",
    metavar="COLUMN",
    help="Its column of train, validation and test. Default: a stratified 80/20 split with no test people.",
)
device = click.option(
    "--device",
    type=click.Choice([AUTO, "cpu", "cuda", "mps"]),
    default=AUTO,
    help="Default: the best present.",
)
nproc = click.option(
    "--nproc", type=click.IntRange(min=1), default=1, metavar="N", help="Processes to start, one per GPU."
)
preset = together(
    click.option("--preset", type=click.Choice(list(PRESETS)), default=AUTO, help="Default: auto."),
    click.option("--config", type=FILE, help="TOML file of settings, which override the preset."),
)


def _setting_flags() -> list[Decorator]:
    def number_or_auto(kind: type) -> Callable[[str], Any]:
        return lambda text: text if text == AUTO else kind(text)

    flags: list[Decorator] = []
    for setting in fields(Settings):
        flag, (kind, *optional) = "--" + setting.name.replace("_", "-"), value_types(setting)
        details: dict[str, Any] = {"default": None, "help": setting.metadata["description"]}
        if kind is bool:
            flag += f"/--no-{flag[2:]}"
        elif kind is str:
            details["type"] = click.Choice(setting.metadata["choices"])
        else:
            details |= {
                "type": number_or_auto(kind) if optional else kind,
                "metavar": "N" if kind is int else "X",
            }
        flags.append(click.option(flag, **details))
    return flags


settings = together(*_setting_flags())


def take_settings(arguments: dict[str, Any]) -> dict[str, Any]:
    """Remove the flags of `settings` from a command's arguments, and return those that were given."""
    values = {setting.name: arguments.pop(setting.name) for setting in fields(Settings)}
    return {name: value for name, value in values.items() if value is not None}
