"""The `vader-core` process, which `torchrun -m vader_core` starts too."""

from ._internal.base.cli.process import run_process


def run() -> None:
    run_process(_main, objects=20_000)  # a cycle may hold tensors, which should not wait long


def _main() -> None:
    from ._internal.cli import main

    main(prog_name="vader-core")


if __name__ == "__main__":
    run()
