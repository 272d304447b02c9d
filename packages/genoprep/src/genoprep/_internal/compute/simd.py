"""Operations on many bytes at once, for kernels. LLVM lowers them to whatever the processor has."""

from typing import Any

from ..base.jit import cgutils, intrinsic, ir, kernel, types

WIDTH = 64

# The address and the size of some bytes. An array would have its references counted at every call.
Text = tuple[Any, int]


def _load(context: Any, builder: Any, arguments: Any, kind: Any, size: int) -> Any:
    """`size` bytes of the text `arguments[0]` from `arguments[1]` on. NUMBA_BOUNDSCHECK applies."""
    (address, length), at = cgutils.unpack_tuple(builder, arguments[0]), arguments[1]
    if context.enable_boundscheck:
        for index in (at, builder.add(at, ir.IntType(64)(size - 1))):
            cgutils.do_boundscheck(context, builder, index, length)
    first = builder.gep(builder.inttoptr(address, ir.IntType(8).as_pointer()), [at])
    return builder.load(builder.bitcast(first, kind.as_pointer()), align=1)


@intrinsic
def word_at(typing: Any, text: Any, at: Any) -> Any:
    """The eight bytes from `text[at]` on, the first one lowest."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _load(context, builder, arguments, ir.IntType(64), 8)

    return types.int64(text, types.int64), generate


def _compare(sign: str, context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    vector = ir.VectorType(ir.IntType(8), WIDTH)
    one = builder.insert_element(vector(ir.Undefined), arguments[2], ir.IntType(32)(0))
    wanted = builder.shuffle_vector(one, one, ir.VectorType(ir.IntType(32), WIDTH)([0] * WIDTH))
    found = _load(context, builder, arguments, vector, WIDTH)
    return builder.bitcast(builder.icmp_unsigned(sign, found, wanted), ir.IntType(64))


@intrinsic
def matches(typing: Any, text: Any, at: Any, byte: Any) -> Any:
    """A bit for each of the `WIDTH` bytes from `text[at]` on, set where it equals `byte`."""
    return types.int64(text, types.int64, types.uint8), lambda *given: _compare("==", *given)


@intrinsic
def reaches(typing: Any, text: Any, at: Any, byte: Any) -> Any:
    """As `matches`, set where it is at least `byte`."""
    return types.int64(text, types.int64, types.uint8), lambda *given: _compare(">=", *given)


@intrinsic
def prefetch(typing: Any, text: Any, at: Any) -> Any:
    """Start bringing `text[at]` into the second-level cache. It may lie anywhere."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pointer, number = ir.IntType(8).as_pointer(), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [pointer, number, number, number])
        address = builder.inttoptr(builder.add(builder.extract_value(arguments[0], 0), arguments[1]), pointer)
        hint = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(hint, [address, number(0), number(2), number(1)])

    return types.none(text, types.int64), generate


@intrinsic
def lowest_bit(typing: Any, bits: Any) -> Any:
    """The place of the lowest set bit; 64 if there is none."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], cgutils.false_bit)

    return types.int64(types.int64), generate


@intrinsic
def drop_lowest(typing: Any, bits: Any) -> Any:
    """`bits & (bits - 1)`. Written so in a kernel, it could overflow, which numba leaves undefined."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.and_(arguments[0], builder.sub(arguments[0], ir.IntType(64)(1)))

    return types.int64(types.int64), generate


@intrinsic
def count_bits(typing: Any, bits: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.ctpop(arguments[0])

    return types.int64(types.int64), generate


@kernel
def byte_at(text: Text, at: int) -> int:
    return word_at(text, at) & 0xFF


@kernel
def digits_at(text: Text, at: int, length: int) -> int:
    """The number that 1 to 8 digits spell, or -1 unless all are digits. It takes no branch."""
    digits = (word_at(text, at) ^ 0x3030_3030_3030_3030) << (64 - 8 * length & 63)
    low = digits & 0x0F0F_0F0F_0F0F_0F0F
    faults = (digits ^ low) | (
        low + 0x0606_0606_0606_0606
    ) & 0x1010_1010_1010_1010  # adding 6 carries above 9
    pairs = (low & 0x00FF_00FF_00FF_00FF) * 10 + (low >> 8 & 0x00FF_00FF_00FF_00FF)
    fours = (pairs & 0x0000_FFFF_0000_FFFF) * 100 + (pairs >> 16 & 0x0000_FFFF_0000_FFFF)
    number = (fours & 0xFFFF_FFFF) * 10_000 + (fours >> 32)
    return -1 if faults else number
