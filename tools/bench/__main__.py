import argparse
import importlib
import os
import sys
from pathlib import Path

from . import SUITES
from .harness import AVX2_ONLY, HEADER, row


def main() -> int:
    parser = argparse.ArgumentParser(prog="bench", description="Race genoprep and vader-core against peers.")
    parser.add_argument(
        "suites", nargs="*", metavar="SUITE", help=f"any of {', '.join(SUITES)} (default: all)"
    )
    parser.add_argument("--folder", type=Path, default=Path("build/bench"), help="where inputs are kept")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--avx2", action="store_true", help="leave AVX-512 unused, as most processors must")
    parser.add_argument("--commands", metavar="NAME,...", help="those that `growth` measures (default: all)")
    arguments = parser.parse_args()
    if arguments.avx2:
        os.environ.update(AVX2_ONLY)
    if unknown := set(arguments.suites) - set(SUITES):
        parser.error(f"no such suite: {', '.join(sorted(unknown))}")
    print(HEADER, flush=True)
    holds = True
    for name in arguments.suites or SUITES:
        folder = (arguments.folder / name).absolute()
        folder.mkdir(parents=True, exist_ok=True)
        chosen = [arguments.commands.split(",")] if name == "growth" and arguments.commands else []
        for result in importlib.import_module(f"bench.{name}").run(folder, arguments.repeats, *chosen):
            print(row(result), flush=True)
            holds &= result.holds
    return 0 if holds else 1


if __name__ == "__main__":
    sys.exit(main())
