"""Calling a kernel's machine code: `status = run(arguments, results)`, each a row of eight-byte slots.

A number or a C function takes a slot, and a tuple those of its members. An array takes its address, shape and
strides, after, in a result, the handle of its memory.
"""

import ctypes
import struct
import sys
import weakref
from collections.abc import Callable, Iterator
from functools import cache
from importlib import import_module
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from .cache import Code

ENTRY = "run_kernel"
MOST_RESULTS = 128  # slots
_RUN = ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_char_p, ctypes.c_void_p)
_FORMATS = {bool: "?7x", int: "q", float: "d"}


def flatten(value: Any, slots: list[bytes]) -> object:
    """Append the slots of `value`. Returns all that its numba type depends on, or None if it has no slots."""
    kind = type(value)
    if kind is np.ndarray or kind is np.memmap:
        slots.append(struct.pack(f"P{2 * value.ndim}q", value.ctypes.data, *value.shape, *value.strides))
        flags = value.flags
        return value.dtype, value.ndim, flags.c_contiguous, flags.f_contiguous, flags.writeable
    if kind in _FORMATS and (kind is not int or value.bit_length() < 64):
        slots.append(struct.pack(_FORMATS[kind], value))
        return kind
    if isinstance(value, np.number | np.bool_) and value.itemsize <= 8:
        slots.append(value.tobytes().ljust(8, b"\0"))
        return kind
    if isinstance(value, tuple):
        kinds = [flatten(member, slots) for member in value]
        return None if any(own is None for own in kinds) else (kind, *kinds)
    if isinstance(value, ctypes._CFuncPtr):  # type: ignore[attr-defined]
        slots.append(bytes(value))
        return value.restype, *value.argtypes
    return "None" if value is None else None


def load(code: Code) -> Callable[[list[bytes]], tuple[Any] | None]:
    """A function of the arguments' slots. It gives the result in a tuple, or None if the kernel raised."""
    from llvmlite import binding

    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    for name in code.helpers:
        binding.add_symbol(name, helpers()[name])
    machine = binding.Target.from_triple(binding.get_process_triple()).create_target_machine()
    engine = binding.create_mcjit_compiler(binding.parse_assembly(""), machine)
    engine.add_object_file(binding.ObjectFileRef.from_data(code.binary))
    engine.finalize_object()
    entry = _RUN(engine.get_function_address(ENTRY))
    engine.detach()  # its code stays for as long as the process

    def run(slots: list[bytes]) -> tuple[Any] | None:
        results = (ctypes.c_int64 * MOST_RESULTS)()
        return None if entry(b"".join(slots), results) else (_result(code.returns, iter(results)),)

    return run


@cache
def helpers() -> dict[str, int]:
    """The address of each function of numba's C libraries, by the name that its code calls."""
    general, memory = _library("numba._helperlib"), _library("numba.core.runtime._nrt_python")
    memory.memsys_use_cpython_allocator()
    found = {f"numba_{name}": address for name, address in general.c_helpers.items()}
    return found | {name if name[0] == "_" else f"NRT_{name}": at for name, at in memory.c_helpers.items()}


def _library(name: str) -> ModuleType:
    """An extension module of numba, without the packages above it."""
    if "numba" in sys.modules:
        return import_module(name)
    package, *folders, stem = name.split(".")
    root = Path(find_spec(package).origin).parent  # type: ignore[arg-type, union-attr]
    return module_from_spec(PathFinder.find_spec(stem, [str(root.joinpath(*folders))]))  # type: ignore[arg-type]


def _result(kind: Any, slots: Iterator[int]) -> Any:
    if kind is None:
        return None
    if isinstance(kind, list):
        return tuple(_result(member, slots) for member in kind)
    if isinstance(kind, str):
        return np.frombuffer(struct.pack("q", next(slots)), kind, 1).item()
    handle, address = next(slots), next(slots)
    shape, strides = (tuple(next(slots) for _ in range(kind["ndim"])) for _ in range(2))
    memory = _Memory({"version": 3, "typestr": kind["dtype"], "data": (address, False)}, shape, strides)
    if not handle:  # it is part of an argument, which may not last
        return np.array(memory)
    weakref.finalize(
        memory, ctypes.CFUNCTYPE(None, ctypes.c_void_p)(helpers()["NRT_MemInfo_release"]), handle
    )
    return np.asarray(memory)


class _Memory:
    def __init__(self, interface: dict[str, Any], shape: tuple[int, ...], strides: tuple[int, ...]) -> None:
        self.__array_interface__ = interface | {"shape": shape, "strides": strides}
