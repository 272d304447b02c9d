"""Everything that needs numba: kernels as it knows them, and as machine code that `calling` can run."""

import ctypes
import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from itertools import count
from typing import Any

import numba
from llvmlite import binding, ir
from numba import extending, types
from numba.core import cgutils
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target
from numba.np.numpy_support import as_dtype

from .cache import Code
from .calling import ENTRY, MOST_RESULTS, helpers

_SLOT = ir.IntType(64)
_sources: set[str] = set()  # of all that this process has compiled, and so of whatever a kernel calls


def _options(function: Any) -> dict[str, Any]:
    return {"nogil": True, "error_model": "numpy", "fastmath": vars(function).get("fastmath", False)}


@cache
def with_wrapper(function: Any) -> Any:
    """The kernel as numba would run and cache it."""
    compiled = numba.njit(**_options(function))(function)
    with suppress(RuntimeError):  # a read-only install with no cache folder either
        compiled.enable_caching()
    return compiled


@cache
def kernel_type(function: Any) -> Any:
    return types.Dispatcher(_bare(function))


@cache
def intrinsic_type(definition: Any) -> Any:
    _sources.add(definition.__code__.co_filename)
    defined = extending.intrinsic(definition)
    cpu_target.typing_context.refresh()
    return cpu_target.typing_context.resolve_value_type(defined)


@cache
def _bare(function: Any) -> Any:
    _sources.update(filter(os.path.isfile, [function.__code__.co_filename]))
    return numba.njit(**_options(function), no_cpython_wrapper=True, no_cfunc_wrapper=True)(function)


def standalone(function: Any, args: tuple[Any, ...]) -> Code:
    """The machine code for arguments like `args`."""
    # Much that is used here is private to numba, so a new release may leave every call to `with_wrapper`.
    with global_compiler_lock, suppress(NotImplementedError, AttributeError):
        if len(args) != function.__code__.co_argcount:
            raise NotImplementedError
        signature = tuple(map(numba.typeof, args))
        _bare(function).compile(signature)
        compiled = _bare(function).overloads[signature]
        returns = _kinds(compiled.signature.return_type)
        module = binding.parse_assembly(str(_entry(compiled)))
        module.link_in(binding.parse_assembly(compiled.library.get_llvm_str()))
        wanted = [
            value.name for value in (*module.functions, *module.global_variables) if value.is_declaration
        ]
        foreign = [name for name in wanted if name not in helpers() and not name.startswith("llvm.")]
        if not compiled.library.has_dynamic_globals and all(
            hasattr(ctypes.pythonapi, name) for name in foreign
        ):
            binary = compiled.target_context.codegen()._tm.emit_object(module)
            return Code(binary, returns, [name for name in wanted if name in helpers()], sorted(_sources))
    return Code(b"", None, [], sorted(_sources | {function.__code__.co_filename}))


def _kinds(kind: Any) -> Any:
    kind = types.unliteral(kind)
    if kind == types.none:
        return None
    if isinstance(kind, types.Tuple | types.UniTuple):
        return [_kinds(member) for member in kind]
    if isinstance(kind, types.Array) and kind.mutable:
        return {"dtype": _kinds(kind.dtype), "ndim": kind.ndim}
    if isinstance(kind, types.Integer | types.Float | types.Boolean):
        return as_dtype(kind).str
    raise NotImplementedError


def _entry(compiled: Any) -> ir.Module:
    """A module whose one function reads the slots, calls the kernel and writes its result."""
    context, signature = compiled.target_context, compiled.signature
    module = context.create_module(ENTRY)
    entry = ir.Function(module, ir.FunctionType(ir.IntType(32), [_SLOT.as_pointer()] * 2), ENTRY)
    builder = ir.IRBuilder(entry.append_basic_block())
    given = (builder.gep(entry.args[0], [_SLOT(i)]) for i in count())
    results = (builder.gep(entry.args[1], [_SLOT(i)]) for i in range(MOST_RESULTS))
    arguments = [_read(context, builder, kind, given) for kind in signature.args]
    callee = context.declare_function(module, compiled.fndesc)
    status, result = context.call_conv.call_function(
        builder, callee, signature.return_type, signature.args, arguments
    )
    with builder.if_then(status.is_ok):
        _write(context, builder, signature.return_type, result, results)
    builder.ret(builder.zext(status.is_error, ir.IntType(32)))
    return module


def _read(context: Any, builder: Any, kind: Any, slots: Iterator[Any]) -> Any:
    if kind == types.none:
        return context.get_dummy_value()
    if isinstance(kind, types.BaseTuple):
        return context.make_tuple(builder, kind, [_read(context, builder, member, slots) for member in kind])
    if isinstance(kind, types.Array):
        array, item = context.make_array(kind)(context, builder), context.get_data_type(kind.dtype)
        data = builder.inttoptr(builder.load(next(slots)), item.as_pointer())
        shape, strides = ([builder.load(next(slots)) for _ in range(kind.ndim)] for _ in range(2))
        size = _SLOT(context.get_abi_sizeof(item))
        context.populate_array(array, data=data, shape=shape, strides=strides, itemsize=size, meminfo=None)
        return array._getvalue()
    pointer = builder.bitcast(next(slots), context.get_data_type(kind).as_pointer())
    return context.unpack_value(builder, kind, pointer)


def _write(context: Any, builder: Any, kind: Any, value: Any, slots: Iterator[Any]) -> None:
    if isinstance(kind, types.BaseTuple):
        for member, own in zip(kind, cgutils.unpack_tuple(builder, value, len(kind)), strict=True):
            _write(context, builder, member, own, slots)
    elif isinstance(kind, types.Array):
        array = context.make_array(kind)(context, builder, value)
        sizes = [
            size for sizes in (array.shape, array.strides) for size in cgutils.unpack_tuple(builder, sizes)
        ]
        for word in (builder.ptrtoint(array.meminfo, _SLOT), builder.ptrtoint(array.data, _SLOT), *sizes):
            builder.store(word, next(slots))
    elif kind != types.none:
        pointer = builder.bitcast(next(slots), context.get_data_type(kind).as_pointer())
        context.pack_value(builder, kind, value, pointer)
