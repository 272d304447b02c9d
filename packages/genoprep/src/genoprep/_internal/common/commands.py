"""What every command does: messages to standard error, and a user's mistake without a traceback."""

import logging
import signal
import sys
from pathlib import Path
from typing import Any

import click

from .errors import UserError


class _Formatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return ("Warning: " if record.levelno >= logging.WARNING else "") + record.getMessage()


class Program(click.Group):
    """A group of commands, listed in the order they were added."""

    def add_command(self, cmd: click.Command, name: str | None = None) -> None:
        run = cmd.callback

        def guarded(**given: Any) -> Any:
            _protect_inputs(given)
            return run and run(**given)

        cmd.callback = guarded
        super().add_command(cmd, name)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def invoke(self, ctx: click.Context) -> Any:
        handler = logging.StreamHandler(sys.stderr)
        handler.setFormatter(_Formatter())
        log = logging.getLogger(__name__.partition(".")[0])
        level = log.level
        log.addHandler(handler)
        log.setLevel(logging.INFO)
        # A scheduler ends a job with SIGTERM: unwind as for Ctrl-C, so that scratch folders go.
        previous = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
        try:
            return super().invoke(ctx)
        except UserError as error:
            raise click.ClickException(str(error)) from error
        except OSError as error:
            where = f"{error.filename}: " if error.filename else ""
            raise click.ClickException(f"{where}{error.strerror or error}.") from error
        finally:
            signal.signal(signal.SIGTERM, previous)
            log.removeHandler(handler)
            log.setLevel(level)


def _protect_inputs(given: dict[str, Any]) -> None:
    """Not even --force may replace what the command reads."""
    output = given.get("output")
    for path in _paths([value for name, value in given.items() if name != "output"]):
        if output and path.exists() and path.resolve().is_relative_to(Path(output).resolve()):
            raise UserError(
                f"{path} is an input, and writing {output} would replace it. Choose another name."
            )


def _paths(value: Any) -> list[Path]:
    if isinstance(value, list | tuple):
        return [path for item in value for path in _paths(item)]
    return [value] if isinstance(value, Path) else []
