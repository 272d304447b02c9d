"""Kernels: functions that numba compiles on first use, and that release the GIL.

Importing numba takes longer than most commands' work. So `compiling` turns a kernel into machine code that
stands alone, `cache` keeps that, and `calling` runs it with no numba.
"""

import os
import threading
from collections.abc import Callable
from functools import update_wrapper
from importlib import import_module
from typing import Any, TypeVar, cast

from . import cache
from .calling import flatten, load

F = TypeVar("F", bound=Callable[..., Any])

_loading = threading.Lock()


class _Kernel:
    def __init__(self, function: Any) -> None:
        update_wrapper(self, function)
        self._function = function
        self._loaded: dict[object, Callable[..., Any] | None] = {}

    def __call__(self, *args: Any, **keywords: Any) -> Any:
        slots: list[bytes] = []
        kinds = None if keywords else flatten(args, slots)
        if kinds and kinds not in self._loaded:
            self._load(kinds, args)
        run = self._loaded.get(kinds)
        if run and (returned := run(slots)):
            return returned[0]
        result = _compiling().with_wrapper(self._function)(*args, **keywords)
        if run:  # it failed, and was called again for its error; only a lack of memory can pass
            raise MemoryError
        return result

    def _load(self, kinds: object, args: tuple[Any, ...]) -> None:
        with _loading:
            if kinds not in self._loaded:
                code = cache.find(
                    self._function, kinds, lambda: _compiling().standalone(self._function, args)
                )
                self._loaded[kinds] = load(code) if code.binary else None

    @property
    def _numba_type_(self) -> Any:
        """What numba asks for when another kernel calls this one."""
        return _compiling().kernel_type(self._function)


class _Intrinsic:
    def __init__(self, definition: Any) -> None:
        self._definition = definition

    @property
    def _numba_type_(self) -> Any:
        return _compiling().intrinsic_type(self._definition)


class _Module:
    def __init__(self, name: str) -> None:
        self._name = name

    def __getattr__(self, name: str) -> Any:
        return getattr(import_module(self._name), name)


def kernel(function: F) -> F:
    """It starts fastest if it takes and returns only numbers, arrays and tuples of them, all by position."""
    return cast("F", _Kernel(function))


def loose_kernel(function: F) -> F:
    """A kernel whose floating-point sums may be reordered and fused, so that they are vectorised."""
    vars(function)["fastmath"] = {"contract", "reassoc"}
    return kernel(function)


def processor_features() -> list[str]:
    """Those that kernels are sure to be compiled for, such as `+avx2`."""
    if os.environ.keys() & {"NUMBA_CPU_FEATURES", "NUMBA_CPU_NAME", "NUMBA_ENABLE_AVX"}:
        return os.environ.get("NUMBA_CPU_FEATURES", "").split(",")
    return cache.host_features().split(",")


def intrinsic(definition: Callable[..., Any]) -> Callable[..., Any]:
    """As `numba.extending.intrinsic`. The definition gets its tools from `ir`, `types` and `cgutils` here."""
    return cast("Callable[..., Any]", _Intrinsic(definition))


def _compiling() -> Any:
    return import_module(".compiling", __name__)


ir: Any = _Module("llvmlite.ir")
types: Any = _Module("numba.types")
cgutils: Any = _Module("numba.core.cgutils")
