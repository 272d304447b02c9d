import argparse
import importlib
import sys
from pathlib import Path

from . import SUITES
from .harness import HEADER, row


def main() -> int:
    parser = argparse.ArgumentParser(prog="bench", description="Race genoprep and vader-core against peers.")
    parser.add_argument(
        "suites", nargs="*", metavar="SUITE", help=f"any of {', '.join(SUITES)} (default: all)"
    )
    parser.add_argument("--folder", type=Path, default=Path("build/bench"), help="where inputs are kept")
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    if unknown := set(arguments.suites) - set(SUITES):
        parser.error(f"no such suite: {', '.join(sorted(unknown))}")
    print(HEADER, flush=True)
    holds = True
    for name in arguments.suites or SUITES:
        folder = (arguments.folder / name).absolute()
        folder.mkdir(parents=True, exist_ok=True)
        for result in importlib.import_module(f"bench.{name}").run(folder, arguments.repeats):
            print(row(result), flush=True)
            holds &= result.holds
    return 0 if holds else 1


if __name__ == "__main__":
    sys.exit(main())
