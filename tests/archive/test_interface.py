"""The commands and functions that a release offered are still offered, and the two agree."""

import inspect
from dataclasses import fields
from pathlib import Path

import click
import pytest

import genoprep
import vader_core
from genoprep._internal.cli import main as genoprep_main
from vader_core._internal.cli import main as vader_main
from vader_core._internal.models.baselines.score_settings import ScoreSettings
from vader_core._internal.network.settings import Settings

PROGRAMS = {genoprep: genoprep_main, vader_core: vader_main}
COMMANDS = [(package, command) for package, main in PROGRAMS.items() for command in main.commands.values()]


def offered():
    """A line for each command and function: its positional arguments in order, then the others."""
    for package, command in COMMANDS:
        places = [p.human_readable_name for p in command.params if isinstance(p, click.Argument)]
        flags = [
            flag for p in command.params if isinstance(p, click.Option) for flag in p.opts + p.secondary_opts
        ]
        yield " ".join([package.__name__, command.name, *places]), flags
    for package in PROGRAMS:
        for name in sorted(set(package.__all__) - {"UserError"}):
            parameters = inspect.signature(getattr(package, name)).parameters.values()
            places = [p.name for p in parameters if p.kind == p.POSITIONAL_OR_KEYWORD]
            keywords = [p.name for p in parameters if p.kind == p.KEYWORD_ONLY]
            yield f"{package.__name__}.{name}({', '.join(places)})", keywords


@pytest.mark.parametrize("release", sorted(Path(__file__).parent.glob("v*")), ids=lambda path: path.name)
def test_nothing_that_was_released_is_gone(release):
    now = dict(offered())
    for line in (release / "interface.txt").read_text().splitlines():
        name, options = line.split(": ")
        assert set(options.split()) <= set(now[name]), name


def test_each_public_function_is_a_command():
    in_memory = {"UserError", "Genotypes", "read_effects", "qc_samples", "Dataset", "Model", "fit", "load"}
    for package, main in PROGRAMS.items():
        assert set(package.__all__) - in_memory == set(main.commands)


@pytest.mark.parametrize(("package", "command"), COMMANDS, ids=[command.name for _, command in COMMANDS])
def test_a_command_has_the_keywords_of_its_function_with_their_defaults(package, command):
    parameters = dict(inspect.signature(getattr(package, command.name)).parameters)
    others = {field.name for field in fields(genoprep.Genotypes)} if package is genoprep else set()
    if parameters.pop("settings", None):
        others = {field.name for field in (*fields(Settings), *fields(ScoreSettings))}
    options = {option.name: option for option in command.params if option.expose_value}
    assert set(parameters) <= set(options)
    for name in set(options) - set(parameters):
        assert name.removeprefix("ld_").removeprefix("reference_") in others or name in others
    for name, parameter in parameters.items():
        if isinstance(default := options[name].default, int | float | str):
            assert default == parameter.default, name
