"""A population's rates by age: of the disease, and of death from other causes."""

import logging
import re
from itertools import pairwise

import numpy as np
import polars as pl

from ..base.errors import InputError, examples
from ..base.sources import TableLike, as_source
from ..base.tables.formats import Vocabulary
from ..base.tables.reader import open_table
from ..base.tables.text import Table, plain_name

log = logging.getLogger(__name__)

OLDEST = 130

_AGE = r"age(s|group|band|range|years?|start|from|low|min)?|(start|from|low|min)(age)?"
_END = r"age(end|to|high|max)|(end|to|high|max)(age)?"
_MORTALITY = r".*(mortality|death|competing|othercause).*|(other)?mort(rate)?(per.*)?"
_INCIDENCE = rf"(?!{_MORTALITY}|cum)(.*incidence.*|(rate|hazard)(per.*)?)"
_BAND = re.compile(
    r"(<|under)?\s*(\d+)(?:[.,]0+)?\s*(?:(?:-|–|to)\s*(\d+)|\+|and (?:over|older))?\s*(?:y\w*)?"
)
_PER = re.compile(r"per(10*)(k?)")
_MOST_CUMULATIVE = 3.0  # a hazard at which 95% of people fall ill


def _names(pattern: str, cells: list[str]) -> list[int]:
    return [i for i, cell in enumerate(cells) if re.fullmatch(pattern, plain_name(cell))]


def read_incidence(source: TableLike) -> pl.DataFrame:
    """`age`, `incidence` and `mortality`, per person, with a row for each year."""
    path = as_source(source, "incidence")
    known = Vocabulary(lambda cells: len(_names(f"{_AGE}|{_INCIDENCE}|{_MORTALITY}", cells)))
    with open_table(path, known) as reader:
        table = reader.read()
    age, incidence = _column(table, _AGE, "age"), _column(table, _INCIDENCE, "incidence")
    if age is None or incidence is None or not table.n_rows:
        problem = "needs the columns age and incidence, with yearly rates and not cumulative ones."
        raise InputError(path, f"{problem} It has {table.describe()}.")
    last, mortality = _column(table, _END, "the last age"), _column(table, _MORTALITY, "mortality")
    others = [name for i, name in enumerate(table.header or []) if name and i not in (age, last, incidence)]
    if mortality is None and others:
        log.warning(
            "%s: %s is not read, and nobody dies of other causes. Rates of that go in `mortality`.",
            path, examples(others),
        )  # fmt: skip
    starts, ends = _bands(table, age, last)
    order = starts.argsort()
    years = np.repeat(order, (ends - starts)[order])
    rates = pl.DataFrame(
        {
            "age": np.arange(starts.min(), ends.max()),
            "incidence": _rates(table, incidence)[years],
            "mortality": 0.0 if mortality is None else _rates(table, mortality)[years],
        }
    )
    if not 0 < (total := rates["incidence"].to_numpy().sum()) <= _MOST_CUMULATIVE:
        raise InputError(
            path,
            f"has rates that give {-np.expm1(-total):.0%} of people the disease. Give new cases per person "
            "and year, not cumulative ones, or name the unit in the header, as in incidence_per_100000.",
        )
    return rates


def _column(table: Table, pattern: str, meaning: str) -> int | None:
    header = table.header or []
    if len(found := _names(pattern, header)) > 1:
        names = ", ".join(repr(header[i]) for i in found)
        raise InputError(table.path, f"has several columns that may be {meaning} ({names}). Keep one.")
    return found[0] if found else None


def _rates(table: Table, column: int) -> np.ndarray:
    name = table.text(column).name
    unit = _PER.search(plain_name(name))
    percent = "%" in name or "percent" in name.casefold()
    people = int(unit[1]) * (1000 if unit[2] else 1) if unit else 100 if percent else 1
    rates = table.numbers(column).to_numpy() / people
    if len(wrong := np.flatnonzero(~((rates >= 0) & (rates <= 1)))):
        raise table.error(
            wrong[0],
            f"{name!r} is {table.text(column)[int(wrong[0])]!r}, but must be a rate per person and year, "
            f"from 0 to 1. Name another unit in the header, as in {plain_name(name)}_per_100000.",
        )
    return rates


def _bands(table: Table, age: int, last: int | None) -> tuple[np.ndarray, np.ndarray]:
    """Each row's first age, and the next band's. A last band with no end is as long as the one before it."""
    bands = []
    for row, cell in enumerate(table.text(age)):
        if not (band := _BAND.fullmatch(cell.casefold())) or max(int(band[2]), int(band[3] or 0)) > OLDEST:
            raise table.error(row, f"{cell!r} is no age in years. Write the like of 40, 40-44 or 85+.")
        bands.append((0, int(band[2]) - 1) if band[1] else (int(band[2]), int(band[3] or -1)))
    starts, stated = np.array(bands).T
    if last is not None:
        stated = table.numbers(last).fill_null(-1).clip(-1, OLDEST).to_numpy().astype(int)
    order = starts.argsort(kind="stable")
    for row, after in pairwise(order):
        if starts[row] == starts[after]:
            problem = f"age {starts[row]} is there twice. Keep the rows of one sex and one population."
            raise table.error(after, problem)
        if stated[row] >= 0 and starts[after] - stated[row] not in (0, 1):
            problem = f"this band ends at {stated[row]}, but the next begins at {starts[after]}."
            raise table.error(row, f"{problem} Give each age one row.")
    ends, final = np.empty_like(starts), order[-1]
    ends[order[:-1]] = starts[order[1:]]
    before = order[-2:][0]
    if stated[final] < starts[final]:
        ends[final] = starts[final] + max(starts[final] - starts[before], 1)
    else:  # 40-44 and 40-45 are both in use
        ends[final] = stated[final] + (before == final or stated[before] < starts[final])
    return starts, np.maximum(ends, starts + 1)
