"""The limits that an argument's annotation states."""

import inspect
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import fields
from functools import wraps
from numbers import Integral, Real
from os import PathLike
from types import NoneType
from typing import Annotated, Any, Literal, ParamSpec, TypeVar, get_args, get_origin

from .errors import UserError
from .records import record
from .sources import DataFrame, StrPath, TableLike, as_source, is_frame

P = ParamSpec("P")
R = TypeVar("R")


@record(kw_only=True)
class Limits:
    least: float = -math.inf
    above: float = -math.inf
    most: float = math.inf
    below: float = math.inf

    def check(self, name: str, kind: type, value: Any) -> None:
        """Stop unless `value` is an int or a float, as `kind` says, within the limits."""
        is_number = isinstance(value, Integral if kind is int else Real) and not isinstance(value, bool)
        if is_number and self.least <= value <= self.most and self.above < value < self.below:
            return
        words = {"at least": self.least, "above": self.above, "at most": self.most, "below": self.below}
        bounds = " and ".join(f"{word} {limit:,}" for word, limit in words.items() if math.isfinite(limit))
        sort = "whole " if kind is int else "finite " if value == math.inf else ""
        raise UserError(f"{name} is {value!r}, but must be a {sort}number, {bounds}.")


Count = Annotated[int, Limits(least=1)]
Seed = Annotated[int, Limits(least=0, below=2**32)]
Age = Annotated[int, Limits(least=0, most=130)]
Share = Annotated[float, Limits(least=0, most=1)]
Probability = Annotated[float, Limits(above=0, below=1)]
PValue = Annotated[float, Limits(above=0, most=1)]
Maf = Annotated[float, Limits(least=0, most=0.5)]
Kilobases = Annotated[float, Limits(above=0, most=10**7)]
Coding = Literal["0/1", "1/2", "quantitative"]


def checks_arguments(function: Callable[P, R]) -> Callable[P, R]:
    """Make each argument of `function` `checked`."""
    signature, hints = inspect.signature(function), function.__annotations__

    @wraps(function)
    def checking(*args: P.args, **keywords: P.kwargs) -> R:
        call = signature.bind(*args, **keywords)
        call.apply_defaults()
        call.arguments |= {
            name: checked(name, hints.get(name), each) for name, each in call.arguments.items()
        }
        try:
            return function(*call.args, **call.kwargs)
        except FileNotFoundError as error:
            raise UserError(f"{error.filename}: does not exist." if error.filename else str(error)) from error
        except IsADirectoryError as error:
            raise UserError(f"{error.filename} is a folder, where a file is needed.") from error

    return checking


def check_fields(options: Any) -> None:
    """Make each field of a dataclass `checked`."""
    for field in fields(options):
        object.__setattr__(options, field.name, checked(field.name, field.type, getattr(options, field.name)))


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def checked(name: str, hint: Any, value: Any) -> Any:
    """`value`, if it is within the limits of `hint`. One value given for a sequence becomes a list of one."""
    form, parts = get_origin(hint), get_args(hint)
    value = _plain(value)
    if form is Sequence and value is None:
        return []
    if form is Sequence and isinstance(value, dict):
        raise UserError(f"{name} is a dict, but must be a list.")
    if form is Sequence:
        several = isinstance(value, Iterable) and not (isinstance(value, str) or is_frame(value))
        return [checked(name, parts[0], each) for each in (value if several else [value])]
    if value is not None and (
        hint in (TableLike, TableLike | None) or (is_frame(value) and _takes(hint, DataFrame))
    ):
        return value if isinstance(value, str | PathLike) else as_source(value, name)
    if (
        hint in (StrPath, StrPath | None)
        and not isinstance(value, str | PathLike)
        and (value is not None or hint == StrPath)
    ):
        raise UserError(f"{name} is of type {type(value).__name__}, but must be a path.")
    if form is Mapping:
        if not isinstance(value, Mapping):
            raise UserError(f"{name} is of type {type(value).__name__}, but must be a dict.")
        if parts[1] is str:  # a column may go by its number
            return {key: "" if each is None else str(each) for key, each in value.items()}
    if hint is str and not isinstance(value, str):
        raise UserError(
            f"{name} must be text, such as the name of a column, but has a {type(value).__name__}."
        )
    if form is Annotated:
        parts[1].check(flag(name), parts[0], value)
    elif form is Literal and value not in parts:
        raise UserError(f"{flag(name)} is {value!r}, but must be one of {', '.join(parts)}.")
    elif parts[1:] == (NoneType,) and value is not None:
        return checked(name, parts[0], value)
    return value


def takes_paths(hint: Any) -> bool:
    return _takes(hint, PathLike)


def _takes(hint: Any, kind: type) -> bool:
    return kind in (hint, get_origin(hint)) or any(_takes(part, kind) for part in get_args(hint))


def _plain(value: Any) -> Any:
    """With Python's numbers for numpy's, and lists for iterators, which could be read only once."""
    if is_frame(value):  # pandas' would take `tolist` for a column
        return value
    if isinstance(value, dict):
        return {name: _plain(each) for name, each in value.items()}
    if isinstance(value, Iterator):
        return list(value)
    return value.tolist() if hasattr(value, "tolist") and getattr(value, "ndim", 1) < 2 else value
