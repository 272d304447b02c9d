"""The outcome of a check on a study, as runs and evaluations record it. docs/formats.md lists the checks."""

from typing import Literal, NamedTuple

Outcome = Literal["passed", "failed", "not checked"]


class Check(NamedTuple):
    name: str
    outcome: Outcome
    sentence: str
