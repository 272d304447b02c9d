"""`python -m bench.warm FILE` runs a JSON list of our commands in one process, on one thread.

It replaces the list with the CPU seconds of each. Only the first pays for imports and kernels. The system's
time is left out: on a virtual machine a page of a large output costs several times that of a small one.
"""

import gc
import json
import os
import resource
import sys
from importlib import import_module
from pathlib import Path


def cpu_seconds(program: str, *words: str) -> float:
    main = import_module(f"{program.replace('-', '_')}._internal.cli").main
    gc.collect()
    gc.freeze()  # or each full collection would search all that was imported
    start = resource.getrusage(resource.RUSAGE_SELF).ru_utime
    main(words, standalone_mode=False)
    return resource.getrusage(resource.RUSAGE_SELF).ru_utime - start


if __name__ == "__main__":
    os.environ["OMP_NUM_THREADS"] = "1"
    file = Path(sys.argv[1])
    file.write_text(json.dumps([cpu_seconds(*command) for command in json.loads(file.read_text())]))
