"""Columns that hold several values in a cell, unpacked into columns of their own."""

import re
from collections.abc import Callable

import polars as pl

from ..base.errors import InputError, examples
from ..base.records import record
from ..base.tables.formats import TableFormat
from .cells import Cells
from .dialects import GWAS_VCF, REGENIE_HTP, Dialect
from .fields import TRAIT, named
from .preview import unique_names

_VCF_KEYS = ["ES", "SE", "LP", "AF", "EZ", "SI", "SS", "NC"]
_HTP_KEYS = ["REGENIE_BETA", "REGENIE_SE", "INFO"]
_BOUND = r"[-−]?\d*[.,]?\d+(?:[eE][-+]?\d+)?"
_INTERVAL = rf"^[\[(]?\s*({_BOUND})\s*(?:[,;:–-]|to|\s)\s*({_BOUND})\s*[\])]?$"


@record()
class Packed:
    """`unpack` takes the columns `sources` and gives the columns `names`."""

    sources: list[str]
    names: list[str]
    unpack: Callable[..., list[pl.Series]]

    def opened(self, cells: Cells) -> Cells:
        inner = self.unpack(*(cells[name] for name in self.sources))
        return {**cells, **dict(zip(self.names, inner, strict=True))}


def find_packed(form: TableFormat, dialect: Dialect, trait: str | None) -> Packed | None:
    names = unique_names(form)
    if dialect is GWAS_VCF:
        return Packed([names[8], _sample_column(form, names[9:], trait)], _VCF_KEYS, _by_format)
    if dialect is REGENIE_HTP and (info := named("info", names)):
        return Packed(info[:1], [f"{info[0]}:{key}" for key in _HTP_KEYS], _by_key)
    if interval := named("(or)?(95)?ci(95)? confidenceinterval", names):
        return Packed(interval[:1], ["CI:lower", "CI:upper"], _bounds)
    return None


def _sample_column(form: TableFormat, traits: list[str], trait: str | None) -> str:
    if not traits or not re.search(r"^##FORMAT=<ID=(ES|LP|EZ),", form.notes, re.MULTILINE):
        raise InputError(
            form.path, "is a VCF without the fields ES and LP, so it holds no summary statistics."
        )
    fitting = [name for name in traits if trait is None or name.casefold() == trait.casefold()]
    if len(fitting) != 1 and trait not in traits:
        raise InputError(
            form.path, f"holds the traits {examples(traits)}. Choose with --column {TRAIT}=NAME."
        )
    return trait if trait in traits else fitting[0]


def _by_format(formats: pl.Series, samples: pl.Series) -> list[pl.Series]:
    """Each record of a VCF has its own FORMAT."""
    orders = {text: text.split(":") for text in formats.unique()}
    values = samples.str.split(":")
    absent = max(map(len, orders.values()), default=0)

    def of(key: str) -> pl.Series:
        places = {text: keys.index(key) if key in keys else absent for text, keys in orders.items()}
        return values.list.get(formats.replace_strict(places, return_dtype=pl.Int64), null_on_oob=True)

    return [of(key) for key in _VCF_KEYS]


def _by_key(info: pl.Series) -> list[pl.Series]:
    return [info.str.extract(f"(?:^|;){key}=([^;]*)") for key in _HTP_KEYS]


def _bounds(intervals: pl.Series) -> list[pl.Series]:
    return intervals.str.extract_groups(_INTERVAL).struct.unnest().get_columns()
