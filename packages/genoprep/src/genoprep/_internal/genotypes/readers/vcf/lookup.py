"""The usual records of a file that is too small to repay the kernels. Each distinct cell is read once."""

import re
from contextlib import suppress
from functools import cache

import numpy as np

from .plan import DS, GT, NONE, Plan

_CALL = rb"[01][/|][01]"
_VALUES = {DS: rb"([01](?:\.\d{1,9})?|2(?:\.0{1,9})?)", GT: rb"(" + _CALL + rb"|\.[/|]\.)"}


class _Dosages(dict[bytes, float]):
    """By cell. One that is not usual raises `KeyError`."""

    def __init__(self, plan: Plan) -> None:
        fields = [_CALL if plan.ploidy_field == GT else rb"[^:]*"] + [rb"[^:]*"] * (plan.n_keys - 1)
        fields[plan.place] = _VALUES[plan.field]
        self._usual, self._field = re.compile(b":".join(fields)), plan.field

    def __missing__(self, cell: bytes) -> float:
        if not (match := self._usual.fullmatch(cell)):
            raise KeyError(cell)
        text = match[1]
        self[cell] = float(text) if self._field == DS else np.nan if b"." in text else text.count(b"1")
        return self[cell]


def look_up_rows(
    text: bytearray,
    plans: np.ndarray,
    n_samples: int,
    people: np.ndarray,
    dosages: np.ndarray,
    done: np.ndarray,
) -> None:
    """As `kernels.decode_rows`, for diploid people at records with one ALT and no call to check."""
    table_of, found = cache(_table), dict[int, list[float]]()
    for row, (*kind, start, stop) in enumerate(plans.tolist()):
        if (table := table_of(*kind)) is None:
            continue
        cells = bytes(text[start:stop]).split(b"\t")
        if len(cells) == n_samples:
            with suppress(KeyError):
                found[row] = list(map(table.__getitem__, cells))
    if rows := list(found):
        dosages[rows], done[rows] = np.array(list(found.values()), np.float32)[:, people], True


def _table(*kind: int) -> _Dosages | None:
    plan = Plan._make((*kind, 0, 0))
    checks = {plan.filter, plan.depth, plan.allele_depths, plan.least_depth, plan.quality}
    usual = plan.field in _VALUES and plan.ploidy_field in (GT, NONE) and plan.n_alts == 1
    return _Dosages(plan) if usual and checks == {NONE} else None
