"""Vectors of whole numbers, for kernels. LLVM lowers them to whatever the processor has.

Sixteen 16-bit products take one instruction on x86, which a plain loop is not reliably compiled to.
"""

from functools import cache, partial
from typing import Any

from ...base.jit import cgutils, intrinsic, ir, types

LANES = 16


@cache
def _vector(bits: int) -> Any:
    """numba's type for the words, or for the sums of 32 bits. Its `kind` is LLVM's."""
    from numba import extending

    class Vector(types.Type):  # type: ignore[misc]
        kind = ir.VectorType(ir.IntType(bits), 16 * LANES // bits)

    extending.register_model(Vector)(partial(extending.models.PrimitiveModel, be_type=Vector.kind))
    return Vector(str(Vector.kind))


@intrinsic
def load(typing: Any, array: Any, row: Any, start: Any) -> Any:
    """`LANES` words of a matrix, from `array[row, start]` on."""
    words = _vector(16)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        matrix = context.make_array(array)(context, builder, arguments[0])
        first = cgutils.get_item_pointer(context, builder, array, matrix, arguments[1:])
        return builder.load(builder.bitcast(first, words.kind.as_pointer()), align=2)

    is_fit = array.ndim == 2 and array.layout == "C" and array.dtype.bitwidth == 16
    return (words(array, types.intp, types.intp), generate) if is_fit else None


@intrinsic
def prefetch(typing: Any, array: Any, row: Any, start: Any) -> Any:
    """Start to bring `array[row, start]` into the cache. It may lie past the end."""
    i32 = ir.IntType(32)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        matrix = context.make_array(array)(context, builder, arguments[0])
        place = cgutils.get_item_pointer(context, builder, array, matrix, arguments[1:])
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, i32, i32, i32])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [builder.bitcast(place, cgutils.voidptr_t), i32(0), i32(3), i32(1)])
        return context.get_dummy_value()

    return types.none(array, types.intp, types.intp), generate


@intrinsic
def nibble(typing: Any, words: Any, place: Any) -> Any:
    """Four bits of each word, with `place` 0 for the lowest."""
    kind, i32 = _vector(16).kind, ir.IntType(32)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first = builder.insert_element(kind(None), arguments[1], i32(0))
        places = builder.shuffle_vector(first, first, ir.VectorType(i32, LANES)(None))
        shifted = builder.lshr(arguments[0], builder.mul(places, kind([4] * LANES)))
        return builder.and_(shifted, kind([15] * LANES))

    return _vector(16)(_vector(16), types.int16), generate


@intrinsic
def no_sums(typing: Any) -> Any:
    return _vector(32)(), lambda *_: _vector(32).kind(None)


@intrinsic
def multiply_add(typing: Any, sums: Any, left: Any, right: Any) -> Any:
    """`sums`, of 32 bits, with the products of the signed words added."""
    kind, i32 = _vector(32).kind, ir.IntType(32)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        products = builder.mul(*(builder.sext(words, ir.VectorType(i32, LANES)) for words in arguments[1:]))
        even, odd = (builder.shuffle_vector(products, products, kind([*range(i, LANES, 2)])) for i in (0, 1))
        return builder.add(arguments[0], builder.add(even, odd))

    return _vector(32)(_vector(32), _vector(16), _vector(16)), generate


@intrinsic
def total(typing: Any, sums: Any) -> Any:
    """It must fit 32 bits too."""
    kind = _vector(32).kind

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        name, form = f"llvm.vector.reduce.add.v{kind.count}i32", ir.FunctionType(kind.element, [kind])
        return builder.call(cgutils.get_or_insert_function(builder.module, form, name), arguments)

    return types.int32(_vector(32)), generate
