"""Settings that suit a process of our own, and would not suit a library."""

import atexit
import gc
import os
import sys
from collections.abc import Callable


def run_process(main: Callable[[], object], *, objects: int) -> None:
    """Garbage is sought after so many new `objects`: imports make many and no garbage."""
    gc.set_threshold(objects)
    try:
        main()
    except SystemExit as done:
        if done.code:
            raise
    # Every output is closed and in place, so skip the slow taking apart of polars, LLVM and torch.
    atexit._run_exitfuncs()
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(0)


# Python frees a block of its frame stack whenever a call returns past its edge, as nested imports do
# thousands of times. A first frame this large gets a block with room for them all.
run_process.__code__ = run_process.__code__.replace(co_stacksize=2**15)
