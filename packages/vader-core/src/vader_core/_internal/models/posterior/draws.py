"""Random numbers for kernels, from numpy's generator. To pass the generator itself would load numba."""

from typing import Any, NamedTuple

import numpy as np

from ...base.jit import kernel


class Source(NamedTuple):
    next_double: Any
    state: int

    @classmethod
    def of(cls, rng: np.random.Generator) -> "Source":
        """It serves for as long as `rng` lives."""
        interface = rng.bit_generator.ctypes
        return cls(interface.next_double, interface.state_address)


@kernel
def uniform(source: Source) -> float:
    return float(source.next_double(source.state))


@kernel
def normal(source: Source) -> float:
    """By Marsaglia's polar method."""
    while True:
        x, y = 2 * uniform(source) - 1, 2 * uniform(source) - 1
        square = x * x + y * y
        if 0 < square < 1:
            return float(x * np.sqrt(-2 * np.log(square) / square))
