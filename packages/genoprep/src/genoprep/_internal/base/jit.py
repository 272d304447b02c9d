"""Compiled kernels."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

import numba
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

F = TypeVar("F", bound=Callable[..., Any])


class _QuickCache(FunctionCache):  # type: ignore[misc]
    """Loads machine code without first importing numba's compiler and scipy, most of its start-up."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            rtsys.initialize(target_context)
            with self._guard_against_spurious_io_errors():
                return self._load_overload(sig, target_context)
        except AttributeError:  # those names are private to numba
            return super().load_overload(sig, target_context)


def kernel(function: F) -> F:
    """Compile `function` with numba on first use. It releases the GIL, and its code is cached on disk."""
    compiled = numba.njit(nogil=True, error_model="numpy")(function)
    with suppress(RuntimeError):  # a read-only install with no cache folder either: each run compiles
        compiled._cache = _QuickCache(function)
    return compiled
