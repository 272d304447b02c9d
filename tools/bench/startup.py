"""Commands with next to nothing to do, against a tiny `convert` by an earlier genoprep."""

import subprocess
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from .harness import THREADS, Command, Result, measure, program, race
from .vcf import imputed_vcf

EARLIER = "edc0a7558f8b19e4f9116eb8ef01c91bce45955e"
PEER = f"the tiny `convert` of commit {EARLIER[:7]}"
PEOPLE, VARIANTS = 100, 1000
ROUNDS = 21  # for each repeat, since such short times scatter


def run(folder: Path, repeats: int) -> Iterator[Result]:
    ours, peer = race(tiny_convert(folder, "store"), earlier_convert(folder), repeats=ROUNDS * repeats)
    for name in ("dosages.npy", "samples.tsv"):
        if (folder / "store" / name).read_bytes() != (folder / "earlier_store" / name).read_bytes():
            raise RuntimeError(f"{name} differs from the peer's.")
    own, theirs = (
        pl.read_csv(folder / f"{kind}store/variants.tsv", separator="\t") for kind in ("", "earlier_")
    )
    if not own.select(theirs.columns).equals(theirs):  # ours has further columns
        raise RuntimeError("variants.tsv differs from the peer's.")
    yield Result(f"`convert`, VCF `GT:DS`, {PEOPLE} people × {VARIANTS:,} variants", ours, PEER, peer, 1.5)


def tiny_convert(folder: Path, output: str) -> Command:
    vcf = imputed_vcf(folder, "GT:DS", PEOPLE, VARIANTS)
    return [program("genoprep"), "convert", vcf, "-o", folder / output, "--threads", THREADS, "--force"]


def earlier_convert(folder: Path) -> Command:
    """The peer's command, with its bytecode cached."""
    source, root = "packages/genoprep/src", Path(__file__).parents[2]
    archive = subprocess.check_output(["git", "-C", root, "archive", EARLIER, source])
    subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
    command = ["env", f"PYTHONPATH={folder / source}", *tiny_convert(folder, "earlier_store")]
    measure(command)
    return command
