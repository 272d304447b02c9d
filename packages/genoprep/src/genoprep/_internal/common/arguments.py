"""What a public function checks before any work: the limits that its annotations state, and its output."""

import inspect
import logging
import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, is_dataclass
from functools import wraps
from glob import glob
from numbers import Integral, Real
from os import PathLike
from pathlib import Path
from types import NoneType
from typing import Annotated, Any, Literal, ParamSpec, TypeVar, get_args, get_origin

from .errors import UserError

log = logging.getLogger(__name__)

P = ParamSpec("P")
R = TypeVar("R")

_GENOTYPES = re.compile(r"(?i)\.(vcf|bcf|bgen|bed|bim|fam|pgen|pvar|psam|sample)(\.(b?gz|zst|tbi|csi|bgi))*$")


@dataclass(frozen=True, kw_only=True)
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
Share = Annotated[float, Limits(least=0, most=1)]
Probability = Annotated[float, Limits(above=0, below=1)]
PValue = Annotated[float, Limits(above=0, most=1)]
Maf = Annotated[float, Limits(least=0, most=0.5)]
Kilobases = Annotated[float, Limits(above=0, most=10**7)]
Coding = Literal["0/1", "1/2", "quantitative"]


def step(function: Callable[P, R]) -> Callable[P, R]:
    """Check the arguments of a command's function. One value given for a sequence becomes a list of one."""
    signature = inspect.signature(function)
    hints = function.__annotations__

    @wraps(function)
    def checked(*args: P.args, **keywords: P.kwargs) -> R:
        call = signature.bind(*args, **keywords)
        call.arguments |= {name: _checked(name, hints[name], value) for name, value in call.arguments.items()}
        inputs = dict(call.arguments)
        _protect(Path(inputs.pop("output")), _paths(inputs, hints))
        try:
            return function(*call.args, **call.kwargs)
        except FileNotFoundError as error:
            raise UserError(f"{error.filename}: does not exist." if error.filename else str(error)) from error

    return checked


def check_fields(options: Any) -> None:
    """As `step`, for a dataclass."""
    for field in fields(options):
        object.__setattr__(
            options, field.name, _checked(field.name, field.type, getattr(options, field.name))
        )


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _checked(name: str, hint: Any, value: Any) -> Any:
    form, parts = get_origin(hint), get_args(hint)
    value = _plain(value)
    if form is Sequence and value is None:
        return []
    if form is Sequence:
        several = isinstance(value, Iterable) and not isinstance(value, str)
        return [_checked(name, parts[0], each) for each in (value if several else [value])]
    if form is Annotated:
        parts[1].check(flag(name), parts[0], value)
    elif form is Literal and value not in parts:
        raise UserError(f"{flag(name)} is {value!r}, but must be one of {', '.join(parts)}.")
    elif parts[1:] == (NoneType,) and value is not None:
        return _checked(name, parts[0], value)
    return value


def _plain(value: Any) -> Any:
    """With Python's numbers for numpy's, and lists for iterators, which could be read only once."""
    if isinstance(value, dict):
        return {name: _plain(each) for name, each in value.items()}
    if isinstance(value, Iterator):
        return list(value)
    return value.tolist() if hasattr(value, "tolist") else value


def _paths(values: Mapping[str, Any], hints: Mapping[str, Any]) -> Iterator[Path]:
    """The files and folders among `values`, by their annotations."""

    def takes_paths(hint: Any) -> bool:
        return get_origin(hint) is PathLike or any(map(takes_paths, get_args(hint)))

    waiting = [value for name, value in values.items() if takes_paths(hints[name])]
    for value in waiting:
        if isinstance(value, str | PathLike):
            yield Path(value)
        elif isinstance(value, Sequence):
            waiting += value
        elif is_dataclass(value):
            yield from _paths(vars(value), {field.name: field.type for field in fields(value)})


def _protect(output: Path, inputs: Iterable[Path]) -> None:
    """Not even --force may replace what the command reads, or genotypes."""
    for path in inputs:  # which may be a pattern, or the prefix of a file set
        named = [path, *map(Path, glob(str(path)))]  # noqa: PTH207
        if output.exists() and any(each.resolve().is_relative_to(output.resolve()) for each in named):
            raise UserError(
                f"{path} is an input, and writing {output} would replace it. Choose another name."
            )
    if output.is_file() and _GENOTYPES.search(output.name):
        raise UserError(f"{output} belongs to genotypes, which are never replaced. Choose another name.")
    if ".csv" in output.suffixes:
        log.warning("%s will be separated by tabs, whatever its name.", output)
