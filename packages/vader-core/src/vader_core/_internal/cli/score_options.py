"""The flags of `ScoreSettings`."""

import click

from ..baselines.score_settings import LD_KB, ScoreSettings
from .options import Decorator, together


def _number(flag: str, kind: type, description: str) -> Decorator:
    return click.option(flag, type=kind, metavar="N" if kind is int else "X", help=description)


score_options = together(
    click.option(
        "--p",
        type=float,
        multiple=True,
        metavar="P",
        help="ct: a p-value threshold to try; repeat it. Default: 5e-8, 5e-7, … 0.5, and 1.",
    ),
    _number(
        "--clump-r2", float, f"ct: clump above this r²; 1 for no clumping. Default: {ScoreSettings.clump_r2}."
    ),
    _number("--clump-kb", float, f"ct: the radius of a clump. Default: {ScoreSettings.clump_kb}."),
    _number("--ld-kb", float, f"ldpred2: the radius of LD. Default: {LD_KB}, unless LD is longer."),
    _number("--ld-people", int, "ct, ldpred2: take LD from this many training people. Default: all."),
    _number("--gwas-cases", int, "ldpred2: the cases in the GWAS."),
    _number("--gwas-controls", int, "ldpred2: its controls."),
    _number("--gwas-n", float, "ldpred2: or its effective sample size. Default: from the statistics."),
    _number("--threads", int, "ldpred2: chains to run at once. Default: one a core."),
)
