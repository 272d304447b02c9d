"""For `torchrun -m vader_core`."""

from ._internal.cli import main

main(prog_name="vader-core")
