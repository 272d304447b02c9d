"""How the report writes numbers, names and the columns of its tables."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from ..analysis.loci import patch_title

NOTHING = "–"
GENOME = "genome"  # in pairs.tsv, the token of the whole additive score
Row = Mapping[str, Any]
Genes = Mapping[str, str]  # by patch


class Column(NamedTuple):
    name: str
    write: Callable[[Row], str]
    css: str = "number"  # its class in page.css


def cell(value: object, digits: int | None = None) -> str:
    """A number with so many `digits` after the point, or else to three significant figures."""
    if value is None or isinstance(value, str):
        return NOTHING if value is None else value
    if not isinstance(value, float):
        return f"{value:,}"
    if math.isinf(value):
        return "∞" if value > 0 else "−∞"
    if digits is None and abs(value) >= 100:
        digits = 0
    usual = f"{value:#.3g}" if value else "0"
    return (usual if digits is None else f"{value:z,.{digits}f}").replace("-", "−")


def p_text(p: float) -> str:
    if p >= 0.001:
        return f"{p:.3f}"
    if p < 1e-300:
        return "< 10⁻³⁰⁰"
    digits, power = f"{p:.1e}".split("e")
    return f"{digits} × 10" + str(int(power)).translate(str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹"))


def counted(number: float, one: str, several: str | None = None) -> str:
    return f"{number:,.0f} {one if number == 1 else several or one + 's'}"


def abridged(items: list[str], most: int) -> list[str]:
    return items if len(items) <= most + 1 else [*items[:most], f"{len(items) - most} more"]


def in_words(items: Sequence[str], last: str = "and") -> str:
    """`a, b and c`."""
    return f" {last} ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def named(patch: str, genes: Genes) -> str:
    return patch_title(patch) + (f" ({genes[patch]})" if patch in genes else "")


def token_name(token: str, genes: Genes) -> str:
    """A patch, a covariate or `GENOME`."""
    return "the whole genome" if token == GENOME else named(token, genes)


def by_type(name: str, table: pl.DataFrame) -> Column:
    if table.schema.get(name) == pl.Boolean:
        return Column(name, lambda row: "yes" if row[name] else "no", "text")
    return number(name)._replace(css="text" if table.schema.get(name) == pl.String else "number")


def place(name: str, genes: Genes) -> Column:
    return Column(name, lambda row: named(row[name], genes), "text" if genes else "place")


def number(name: str, digits: int | None = None) -> Column:
    return Column(name, lambda row: cell(row[name], digits))


def scaled(name: str, table: pl.DataFrame, *, like: str | None = None) -> Column:
    """To the decimals that give the largest value in `table` three figures."""
    largest = np.nan_to_num(table[like or name].abs().to_numpy()).max(initial=0) or 1
    return number(name, max(0, 2 - math.floor(math.log10(largest))))


def percent(name: str, digits: int = 1) -> Column:
    return Column(name, lambda row: f"{row[name]:.{digits}%}")


def p_value(name: str) -> Column:
    return Column(name, lambda row: p_text(row[name]))


def interval(name: str, digits: int | None = None) -> Column:
    """With the 95% interval in NAME_low and NAME_high, if the row has it."""

    def write(row: Row) -> str:
        value, low, high = (cell(row.get(name + end), digits) for end in ("", "_low", "_high"))
        return value if NOTHING in (low, high) else f"{value} ({low} to {high})"

    return Column(name, write)
