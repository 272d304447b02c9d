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
    def columns(builder: Any, pointer: Any) -> list["Lanes"]:
        """The columns of `N_LANES` rows of four numbers. Only the loads cross the halves of a vector."""
        number = ir.IntType(32)
        table = builder.bitcast(pointer, ir.VectorType(number, 4).as_pointer())
        rows = [builder.load(builder.gep(table, [number(i)]), align=4) for i in range(N_LANES)]

        def pick(first: Any, second: Any, *places: int) -> Any:
            places += tuple(place + 4 for place in places)
            return builder.shuffle_vector(first, second, ir.VectorType(number, N_LANES)(list(places)))

        a, b, c, d = (pick(rows[i], rows[i + 4], 0, 1, 2, 3) for i in range(4))
        pairs = [(pick(a, b, *places), pick(c, d, *places)) for places in ((0, 8, 1, 9), (2, 10, 3, 11))]
        return [
            Lanes(builder, pick(*pair, *half)) for pair in pairs for half in ((0, 1, 8, 9), (2, 3, 10, 11))
        ]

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
