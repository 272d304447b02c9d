"""Dataclasses for the modules that short commands load."""

from collections.abc import Callable
from dataclasses import dataclass, field, fields
from typing import Any, TypeVar, dataclass_transform

C = TypeVar("C", bound=type)


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def record(*, kw_only: bool = False) -> Callable[[C], C]:
    """As a frozen dataclass, of whose six methods one is compiled. Only mypy holds it to be frozen."""

    def make(kind: Any) -> Any:
        kind.__eq__ = lambda self, other: type(self) is type(other) and _values(self) == _values(other)
        kind.__hash__ = lambda self: hash(_values(self))
        kind.__doc__ = kind.__doc__ or kind.__name__  # or one would be made from the signature
        return dataclass(eq=False, repr=False, kw_only=kw_only)(kind)

    return make


def _values(instance: Any) -> tuple[object, ...]:
    return tuple(getattr(instance, each.name) for each in fields(instance) if each.compare)
