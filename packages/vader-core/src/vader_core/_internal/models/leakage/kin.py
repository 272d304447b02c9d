"""The checks on copies and relatives of the people whom a model has seen."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ...data.checks import Check

COPIES, RELATIVES = "copies", "relatives"  # the checks, and how far a search could see

SAME_CALLS = "same_calls"  # as far as it sees in a cohort that the fit never read

FEW_RELATIVES = 0.02  # of the people: so few do not move a result
_LEAST_PEOPLE, _LEAST_SHARE = 20, 0.25


def fit_to_test(related: np.ndarray) -> np.ndarray:
    """Marks the people who are not `related` to a training person; or everyone, if those are too few."""
    return ~related | ((~related).sum() < max(_LEAST_PEOPLE, _LEAST_SHARE * len(related)))


def searched(facts: Mapping[str, Any] | None) -> str | None:
    """By the facts of `kin.describe`, what could be found: `RELATIVES` and copies, `COPIES`, or nothing."""
    if not (facts and facts["tells_copies"]):
        return None
    return RELATIVES if facts["threshold"] else COPIES


def check_kin(parts: Mapping[str, Mapping[str, int]], reach: str | None) -> list[Check]:
    """`parts`, such as `test`, count their `people`, `copies` and `relatives`.

    `reach` is as from `searched`, or `SAME_CALLS`.
    """
    parts = {name: counts for name, counts in parts.items() if counts["people"]}

    def counted(kind: str) -> str:
        return " and ".join(
            f"{counts[kind]:,} of the {counts['people']:,} {name} people"
            for name, counts in parts.items()
            if counts[kind]
        )

    nobody = f"None of the {' or '.join(parts)} people"
    unknown = "of the training people were not sought, or the variants are too few to tell."
    if found := counted(COPIES):
        copies = Check(
            COPIES, "failed", f"{found} are copies of people whom the model has seen, and are left out."
        )
    elif reach == SAME_CALLS:
        limit = "A copy with other errors would not show."
        copies = Check(COPIES, "passed", f"{nobody} has the very calls of a training person. {limit}")
    elif reach:
        copies = Check(COPIES, "passed", f"{nobody} is a copy of a training person.")
    else:
        copies = Check(COPIES, "not checked", f"Copies {unknown}")
    if found := counted(RELATIVES):
        many = any(counts[RELATIVES] > FEW_RELATIVES * counts["people"] for counts in parts.values())
        sentence = f"{found} have a close relative among the training people."
        return [copies, Check(RELATIVES, "failed" if many else "passed", sentence)]
    if reach == RELATIVES:
        return [
            copies,
            Check(RELATIVES, "passed", f"{nobody} has a close relative among the training people."),
        ]
    return [copies, Check(RELATIVES, "not checked", f"Relatives {unknown}")]


def check_fit(facts: Mapping[str, Any] | None) -> list[Check]:
    """Of a fit's validation and test people, from the facts of `kin.describe`."""
    return check_kin({name: facts[name] for name in ("validation", "test")}, searched(facts)) if facts else []
