"""The outcome of a check on a study, as runs and evaluations record it. docs/formats.md lists the checks."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

Outcome = Literal["passed", "failed", "not checked"]


class Check(NamedTuple):
    name: str
    outcome: Outcome
    sentence: str


def worst(checks: Iterable[Check]) -> Check:
    """The first that failed, else the first that was not checked."""
    return min(checks, key=lambda check: ("failed", "not checked", "passed").index(check.outcome))
