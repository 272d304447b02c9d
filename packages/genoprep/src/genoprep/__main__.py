"""The `genoprep` process."""

from ._internal.base.cli.process import run_process


def run() -> None:
    run_process(_main, objects=200_000)


def _main() -> None:
    from ._internal.cli import deferring, main

    deferring.defer_imports()
    main(prog_name="genoprep")


if __name__ == "__main__":
    run()
