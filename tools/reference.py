"""Write docs/commands.md from the commands' own help: `nox -s reference`."""

from collections.abc import Iterator
from pathlib import Path

import click

import genoprep._internal.cli
import vader_core._internal.cli

PAGE = Path(__file__).parents[1] / "docs/commands.md"
PROGRAMS = {"genoprep": genoprep._internal.cli.main, "vader-core": vader_core._internal.cli.main}
INTRODUCTION = """# Command reference

<!-- Written by `nox -s reference`. -->

Each command is also a Python function of `genoprep` or `vader_core`. Both programs take `--version`.
For completion in bash, add these lines to `~/.bashrc`; for zsh, write `zsh_source`.

```sh
eval "$(_GENOPREP_COMPLETE=bash_source genoprep)"
eval "$(_VADER_CORE_COMPLETE=bash_source vader-core)"
```
"""


def sections() -> Iterator[str]:
    for name, program in PROGRAMS.items():
        parent = click.Context(program, info_name=name, terminal_width=110, **program.context_settings)
        for command in program.commands.values():
            context = click.Context(command, parent, command.name)
            yield f"## {context.command_path}\n\n```text\n{context.get_help()}\n```\n"


def page() -> str:
    return "\n".join([INTRODUCTION, *sections()])


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
