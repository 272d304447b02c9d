"""What every command does: messages to standard error, and a user's mistake without a traceback."""

import logging
import os
import signal
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click

from ..cores import count_cores, library_settings
from ..errors import UserError
from ..outputs import returns_tables


class _Formatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return ("Warning: " if record.levelno >= logging.WARNING else "") + record.getMessage()


@contextmanager
def messages_shown(level: int = logging.INFO) -> Iterator[None]:
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_Formatter())
    log = logging.getLogger(__name__.partition(".")[0])
    before = log.level
    log.addHandler(handler)
    log.setLevel(level)
    try:
        yield
    finally:
        log.removeHandler(handler)
        log.setLevel(before)


def _refuse_repeats(ctx: click.Context, given: list[click.Parameter]) -> None:
    """click would take the last value."""
    for option, times in Counter(given).items():
        if times == 1 or not isinstance(option, click.Option) or option.multiple:
            continue
        flags = " / ".join([*option.opts, *option.secondary_opts])
        if option.secondary_opts or not option.is_flag:
            raise click.UsageError(f"{flags} is given {times} times, but takes one value. Give it once.", ctx)


class Program(click.Group):
    """A group of commands, listed in the order they were added."""

    _owns_process = False

    def __init__(self, *args: Any, **details: Any) -> None:
        settings = {"help_option_names": ["-h", "--help"], "max_content_width": 110}
        super().__init__(*args, **details, context_settings=settings)

    def __call__(self, *args: Any, **details: Any) -> Any:
        """Run as a process of our own, in which no library has loaded yet. `main` sets no variables."""
        self._owns_process = True
        return self.main(*args, **details)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name, command, words = super().resolve_command(ctx, args)
        if command and not ctx.resilient_parsing:
            lenient = click.Context(command, ctx, name, resilient_parsing=True)  # click complains later
            values, _, given = command.make_parser(lenient).parse_args(list(words))
            _refuse_repeats(lenient, given)
            if self._owns_process:
                asked = str(values.get("threads"))
                os.environ |= library_settings((asked.isdecimal() and int(asked)) or count_cores())
        return name, command, words

    def invoke(self, ctx: click.Context) -> Any:
        # A scheduler ends a job with SIGTERM: unwind as for Ctrl-C, so that scratch folders go.
        previous = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
        token = returns_tables.set(False)
        try:
            with messages_shown():
                return super().invoke(ctx)
        except UserError as error:
            raise click.ClickException(str(error)) from error
        except OSError as error:
            where = f"{error.filename}: " if error.filename else ""
            raise click.ClickException(f"{where}{error.strerror or error}.") from error
        finally:
            signal.signal(signal.SIGTERM, previous)
            returns_tables.reset(token)
