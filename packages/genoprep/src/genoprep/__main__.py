"""The `genoprep` process."""

import atexit
import gc
import os
import sys


def run() -> None:
    """Run the command line, with settings that suit a process of our own and would not suit a library."""
    # Imports make many objects and no garbage; searching them is much of a short run.
    gc.set_threshold(200_000)
    from ._internal.cli import deferring, main

    deferring.defer_imports()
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


# Python frees a block of its frame stack whenever a call returns past its edge, as nested imports do
# thousands of times. A first frame this large gets a block with room for them all.
run.__code__ = run.__code__.replace(co_stacksize=2**15)

if __name__ == "__main__":
    run()
