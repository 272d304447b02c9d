"""Vectors of whole numbers, for kernels. LLVM lowers them to whatever the processor has.

Sixteen 16-bit products take one instruction on x86, which a plain loop is not reliably compiled to.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

LANES = 16
_I32 = ir.IntType(32)
_WORDS, _SUMS = ir.VectorType(ir.IntType(16), LANES), ir.VectorType(_I32, LANES // 2)

intrinsic: Callable[[Callable[..., Any]], Callable[..., Any]] = extending.intrinsic


class _Vector(types.Type):  # type: ignore[misc]
    def __init__(self, kind: ir.VectorType) -> None:
        self.kind = kind
        super().__init__(str(kind))


@extending.register_model(_Vector)
class _Model(extending.models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, vector: _Vector) -> None:
        super().__init__(manager, vector, vector.kind)


_words, _sums = _Vector(_WORDS), _Vector(_SUMS)


@intrinsic
def load(typing: Any, array: Any, row: Any, start: Any) -> Any:
    """`LANES` words of a matrix, from `array[row, start]` on."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        matrix = context.make_array(array)(context, builder, arguments[0])
        first = cgutils.get_item_pointer(context, builder, array, matrix, arguments[1:])
        return builder.load(builder.bitcast(first, _WORDS.as_pointer()), align=2)

    is_fit = array.ndim == 2 and array.layout == "C" and array.dtype.bitwidth == 16
    return (_words(array, types.intp, types.intp), generate) if is_fit else None


@intrinsic
def prefetch(typing: Any, array: Any, row: Any, start: Any) -> Any:
    """Start to bring `array[row, start]` into the cache. It may lie past the end."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        matrix = context.make_array(array)(context, builder, arguments[0])
        place = cgutils.get_item_pointer(context, builder, array, matrix, arguments[1:])
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _I32, _I32, _I32])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [builder.bitcast(place, cgutils.voidptr_t), _I32(0), _I32(3), _I32(1)])
        return context.get_dummy_value()

    return types.none(array, types.intp, types.intp), generate


@intrinsic
def nibble(typing: Any, words: Any, place: Any) -> Any:
    """Four bits of each word, with `place` 0 for the lowest."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first = builder.insert_element(_WORDS(None), arguments[1], _I32(0))
        places = builder.shuffle_vector(first, first, ir.VectorType(_I32, LANES)(None))
        shifted = builder.lshr(arguments[0], builder.mul(places, _WORDS([4] * LANES)))
        return builder.and_(shifted, _WORDS([15] * LANES))

    return _words(_words, types.int16), generate


@intrinsic
def no_sums(typing: Any) -> Any:
    return _sums(), lambda *_: _SUMS(None)


@intrinsic
def multiply_add(typing: Any, sums: Any, left: Any, right: Any) -> Any:
    """`sums`, of 32 bits, with the products of the signed words added."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        products = builder.mul(*(builder.sext(words, ir.VectorType(_I32, LANES)) for words in arguments[1:]))
        even, odd = (builder.shuffle_vector(products, products, _SUMS([*range(i, LANES, 2)])) for i in (0, 1))
        return builder.add(arguments[0], builder.add(even, odd))

    return _sums(_sums, _words, _words), generate


@intrinsic
def total(typing: Any, sums: Any) -> Any:
    """It must fit 32 bits too."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        name, kind = f"llvm.vector.reduce.add.v{_SUMS.count}i32", ir.FunctionType(_I32, [_SUMS])
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)

    return types.int32(_sums), generate
