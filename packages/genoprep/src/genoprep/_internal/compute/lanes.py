"""Arithmetic on vectors of unsigned 32-bit numbers, for an intrinsic whose loop LLVM would leave scalar."""

from collections.abc import Callable
from typing import Any

from ..base.jit import ir

N_LANES = 8


def _operator(name: str, *first: str) -> Callable[["Lanes", "Lanes | int"], "Lanes"]:
    def apply(self: "Lanes", other: "Lanes | int") -> "Lanes":
        return Lanes(self.builder, getattr(self.builder, name)(*first, self.value, self.like(other)))

    return apply


class Lanes:
    """Each operator emits its instruction. A comparison gives lanes of one bit."""

    def __init__(self, builder: Any, value: Any) -> None:
        self.builder, self.value = builder, value

    @staticmethod
    def columns(builder: Any, pointer: Any, width: int) -> list["Lanes"]:
        """The columns of `N_LANES` rows of `width` numbers."""
        number = ir.IntType(32)
        rows = builder.load(
            builder.bitcast(pointer, ir.VectorType(number, width * N_LANES).as_pointer()), align=4
        )
        picks = (ir.VectorType(number, N_LANES)(list(range(i, width * N_LANES, width))) for i in range(width))
        return [Lanes(builder, builder.shuffle_vector(rows, rows, pick)) for pick in picks]

    def like(self, other: Any) -> Any:
        """A vector of our type: other lanes, a constant, or a kernel's integer in every lane."""
        kind = self.value.type
        if isinstance(other, Lanes):
            return other.value
        if isinstance(other, int):
            return kind([other] * N_LANES)
        one = self.builder.insert_element(
            kind(None), self.builder.trunc(other, kind.element), kind.element(0)
        )
        return self.builder.shuffle_vector(one, one, kind(None))

    def where(self, condition: "Lanes", otherwise: "Lanes | int") -> "Lanes":
        return Lanes(self.builder, self.builder.select(condition.value, self.value, self.like(otherwise)))

    def __neg__(self) -> "Lanes":
        return Lanes(self.builder, self.builder.neg(self.value))

    __add__, __sub__, __mul__ = map(_operator, ("add", "sub", "mul"))
    __and__, __or__, __xor__, __lshift__, __rshift__ = map(_operator, ("and_", "or_", "xor", "shl", "lshr"))
    equals, differs, __le__ = (_operator("icmp_unsigned", sign) for sign in ("==", "!=", "<="))
