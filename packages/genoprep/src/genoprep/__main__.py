"""The `genoprep` process."""

import atexit
import gc
import os
import sys

from ._internal.cli import main


def run() -> None:
    """Run the command line, with settings that suit a process of our own and would not suit a library."""
    # Imports make many objects and no garbage; searching them is much of a short run.
    gc.set_threshold(200_000)
    try:
        main(prog_name="genoprep")
    except SystemExit as done:
        if done.code:
            raise
    # Every output is closed and in place, so skip the slow taking apart of polars and LLVM.
    atexit._run_exitfuncs()
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(0)


if __name__ == "__main__":
    run()
