"""Hard calls at two bits each, and the algebra on them that needs no unpacking."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from . import call_kernels as kernels
from .call_kernels import LANES, WORD

MISSING_CALL = 3
ROWS = 2048  # enough to repay the tables of a product, while its sums stay in the cache
_CODES_OF_BYTE = np.arange(256)[:, None] >> [0, 2, 4, 6] & 3


@dataclass(frozen=True)
class Calls:
    """Variants × people. It can stand in for their float32 dosages: a choice of rows stays packed."""

    words: np.ndarray  # int64, each with the ALT counts of 32 people. The bits past the last mean nothing.
    n_people: int
    dtype = np.dtype(np.float32)

    @classmethod
    def pack(cls, codes: np.ndarray) -> "Calls":
        """From 0, 1, 2 and `MISSING_CALL`."""
        padded = np.zeros((len(codes), -(-codes.shape[1] // WORD) * WORD), np.uint8)
        padded[:, : codes.shape[1]] = codes
        fours = padded.view("<u4")
        return cls(
            (fours | fours >> 6 | fours >> 12 | fours >> 18).astype(np.uint8).view("<i8"), codes.shape[1]
        )

    def unpack(self, values: np.ndarray) -> np.ndarray:
        """With the four `values` for the four codes."""
        fours = values[_CODES_OF_BYTE].view(f"V{4 * values.itemsize}")[:, 0]  # one look-up gives four calls
        return fours.take(self.words.view(np.uint8), mode="clip").view(values.dtype)[:, : self.n_people]

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.words), self.n_people

    @property
    def nbytes(self) -> int:
        return self.words.nbytes

    def __len__(self) -> int:
        return len(self.words)

    def __array__(self, dtype: Any = None, copy: Any = None) -> np.ndarray:
        return np.ascontiguousarray(self.unpack(np.array([0, 1, 2, np.nan], np.float32)), dtype)

    def __getitem__(self, rows: Any) -> Any:
        if isinstance(rows, tuple):
            return np.asarray(self)[rows]
        words = self.words[rows]
        return Calls(words, self.n_people) if words.ndim == 2 else np.asarray(self[[rows]])[0]

    def __setitem__(self, rows: Any, dosages: "Calls | np.ndarray") -> None:
        if not isinstance(dosages, Calls):
            dosages = Calls.pack(np.nan_to_num(np.atleast_2d(dosages), nan=MISSING_CALL))
        self.words[rows] = dosages.words

    def __rsub__(self, total: int) -> "Calls | np.ndarray":
        if total != 2:
            return total - np.asarray(self)
        return Calls(self.words.copy(), self.n_people).recode(np.array([2, 1, 0, MISSING_CALL]))

    def recode(self, codes: np.ndarray) -> "Calls":
        """Put `codes` for the four codes, in place. Each row may have its own."""
        kernels.recode(self.words, np.broadcast_to(codes, (len(self), 4)).astype(np.int64, order="C"))
        return self

    def of_people(self, people: np.ndarray) -> "Calls":
        if np.array_equal(people, np.arange(self.n_people)):
            return self
        words = np.empty((len(self), -(-len(people) // WORD)), np.int64)
        kernels.gather(self.words, np.pad(people, (0, -len(people) % WORD)).astype(np.uint64), words)
        return Calls(words, len(people))

    def counts(self, people: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Three rows: how many of the `people` have one copy, two copies and no call."""
        counts = np.empty((3, len(self)), np.int64)
        kernels.count(self.words, self._marks(people), counts)
        return counts

    def times(self, weights: "Weights", swap: np.ndarray | None = None) -> np.ndarray:
        """The matrix product, with 0 for a missing call. Rows that `swap` marks count the other allele."""
        swap = np.zeros(len(self), bool) if swap is None else swap
        sums, tables = _aligned(len(weights.groups), len(self)), _aligned(kernels.TABLE_ROWS)
        n_parts = max(round(len(self) / ROWS), 1)
        for part in range(n_parts):
            rows = slice(len(self) * part // n_parts, len(self) * (part + 1) // n_parts)
            for group, own in zip(weights.groups, sums, strict=True):
                kernels.multiply(self.words[rows], swap[rows], group, tables, own[rows])
        return np.hstack(list(sums))[:, : weights.width]

    def transposed_times(self, weights: "Weights", start: int = 0, stop: int | None = None) -> np.ndarray:
        """As `times`, of people × variants, for the people from `start`, a multiple of 32, to `stop`."""
        size = len(range(self.n_people)[start:stop])
        n_words = -(-size // WORD)
        sums, tables = _aligned(len(weights.groups), WORD * n_words), _aligned(kernels.TABLE_ROWS)
        for group, own in zip(weights.groups, sums, strict=True):
            kernels.multiply_transposed(self.words, start // WORD, group, tables, own)
        in_order = sums.reshape(len(sums), WORD, n_words, LANES).swapaxes(0, 2)
        return in_order.reshape(WORD * n_words, len(sums) * LANES)[:size, : weights.width]

    def missing_products(self, people: np.ndarray, columns: np.ndarray, width: int) -> np.ndarray:
        """Each row's XᵀY, where Y is `columns` for the `people` with no call, and X its first `width`."""
        products = np.zeros((len(self), width, columns.shape[1]))
        kernels.add_missing(self.words, self._marks(people), columns, products)
        return products

    def _marks(self, people: np.ndarray | slice) -> np.ndarray:
        marks = np.zeros((1, self.n_people), np.uint8)
        marks[:, people] = 1
        return Calls.pack(marks).words[0]


class Weights:
    """The right side of a product, laid out for `Calls`."""

    def __init__(self, columns: np.ndarray) -> None:
        n_people, self.width = columns.shape
        self.groups = _aligned(max(-(-self.width // LANES), 1), -(-n_people // WORD) * WORD)
        for group, start in zip(self.groups, range(0, self.width, LANES), strict=False):
            group[:n_people, : self.width - start] = columns[:, start : start + LANES]


def _aligned(*shape: int) -> np.ndarray:
    """Zeros with a last axis of `LANES`, which fills one cache line."""
    space = np.zeros((int(np.prod(shape)) + 1) * LANES, np.float32)
    start = -space.ctypes.data // 4 % LANES
    return space[start : start - LANES].reshape(*shape, LANES)
