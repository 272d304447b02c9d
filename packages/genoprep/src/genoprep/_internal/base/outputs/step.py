"""What every command's function checks before any work."""

import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import fields, is_dataclass
from functools import wraps
from os import PathLike
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

from ..arguments import checks_arguments, takes_paths
from ..cores import one_blas_thread
from ..sources import StrPath
from .recognition import Kind
from .staging import claim

P = ParamSpec("P")
R = TypeVar("R")


def step(*, writes: Kind | Callable[[Mapping[str, Any]], Kind]) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """Check the arguments of a command's function, and that its `output`, of the kind `writes`, is free.

    Where the kind depends on the arguments, `writes` is a function of them.
    """

    def decorate(function: Callable[P, R]) -> Callable[P, R]:
        signature = inspect.signature(function)
        hints = function.__annotations__

        @checks_arguments
        @one_blas_thread()
        @wraps(function)
        def guarded(*args: P.args, **keywords: P.kwargs) -> R:
            call = signature.bind(*args, **keywords)
            call.apply_defaults()
            given = call.arguments
            if given["output"] is None:
                return function(*args, **keywords)
            if ".." in (output := Path(given["output"])).parts[:-1]:  # the way there may be what is replaced
                given["output"] = output.parent.resolve() / output.name
            inputs = _paths({name: value for name, value in given.items() if name != "output"}, hints)
            with claim(writes if isinstance(writes, Kind) else writes(given), given, inputs):
                return function(*call.args, **call.kwargs)

        return guarded

    return decorate


def claim_another(
    writes: Kind, output: StrPath, *, force: bool, reads: object
) -> AbstractContextManager[None]:
    """As `step`, for a second output with a name of its own, which is staged within the block."""
    return claim(writes, {"output": output, "force": force}, _paths({"reads": reads}, {"reads": StrPath}))


def _paths(values: Mapping[str, Any], hints: Mapping[str, Any]) -> Iterator[Path]:
    """The files and folders among `values`, by their annotations."""
    waiting = [value for name, value in values.items() if takes_paths(hints[name])]
    for value in waiting:
        if isinstance(value, str | PathLike):
            yield Path(value)
        elif isinstance(value, Sequence):
            waiting += value
        elif isinstance(value, Mapping):
            waiting += value.values()
        elif folder := getattr(value, "folder", None):  # of a Dataset or a Model
            yield folder
        elif is_dataclass(value) and not isinstance(value, type):
            yield from _paths(vars(value), {field.name: field.type for field in fields(value)})
