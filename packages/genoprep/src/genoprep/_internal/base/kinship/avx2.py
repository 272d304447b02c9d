"""`kernels.add_sharing` for AVX2, which has no instruction to count bits but looks up 32 bytes at once.

A person's calls at two variants are a code of four bits. One person's code picks a table, and the codes of 32
others pick from it what each shares with them.
"""

from functools import cache
from typing import Any

import numpy as np

from ..jit import cgutils, intrinsic, ir, kernel, processor_features, types
from .kernels import WORDS

_CODES = 32 * WORDS  # in a chunk
_LANES, _VECTORS, _ROWS = 32, 2, 4  # the sums of so many vectors, for so many people, fit the registers
_STRIP = _LANES * _VECTORS  # people
_RUN = 32  # codes, whose sum fits a signed byte


def _tables() -> np.ndarray:
    """Code × code, twice over for the two halves of a vector. A code's low two bits are REF's plane."""
    by_call = np.array([[0, 0, 0, 0], [0, 0, -2, 0], [0, -2, 0, 0], [0, 0, 0, 1]], np.int8)
    calls = [np.arange(16) >> site & 1 | np.arange(16) >> site + 1 & 2 for site in (0, 1)]
    return np.tile(by_call[np.ix_(calls[0], calls[0])] + by_call[np.ix_(calls[1], calls[1])], 2)


_TABLES = _tables()


@cache
def is_faster() -> bool:
    features = processor_features()
    return "+avx2" in features and "+avx512vpopcntdq" not in features


@kernel
def add_sharing(calls: np.ndarray, first: np.ndarray, second: np.ndarray, sharing: np.ndarray) -> None:
    words = np.zeros((len(first) + _ROWS, _CODES // 8), np.uint64)
    codes, sums = words.view(np.uint8), np.empty((_ROWS, _STRIP), np.int16)
    strip = np.zeros((_CODES, _STRIP), np.uint8)
    for chunk in range(len(calls)):
        for i in range(len(first)):
            _encode(calls[chunk, first[i]], words[i])
        for start in range(0, len(second), _STRIP):
            size = min(_STRIP, len(second) - start)
            for j in range(size):
                _encode(calls[chunk, second[start + j]], words[-1])
                for code in range(_CODES):
                    strip[code, j] = codes[-1, code]
            for i in range(0, len(first), _ROWS):
                _look_up(_TABLES, codes[i], strip, sums)
                for row in range(min(_ROWS, len(first) - i)):
                    for j in range(size):
                        sharing[i + row, np.uint64(start + j)] += sums[row, j]


@kernel
def _encode(planes: np.ndarray, codes: np.ndarray) -> None:
    """A byte for each two variants."""
    two = np.uint64(0x0303_0303_0303_0303)
    for part in range(4):
        shift = np.uint64(2 * part)
        for word in range(WORDS):
            ref, alt = planes[0, word] >> shift & two, planes[1, word] >> shift & two
            codes[part * WORDS + word] = ref | alt << np.uint64(2)


@intrinsic
def _look_up(typing: Any, tables: Any, own: Any = None, strip: Any = None, sums: Any = None) -> Any:
    """Fill `sums` with what `_ROWS` people, whose codes start at `own`, share with each of the strip."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        i8, i16, i64 = (ir.IntType(bits) for bits in (8, 16, 64))
        narrow, wide = ir.VectorType(i8, _LANES), ir.VectorType(i16, _LANES)
        shuffle = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(narrow, [narrow, narrow]), "llvm.x86.avx2.pshuf.b"
        )

        def at(address: Any, offset: Any, kind: Any) -> Any:
            byte = builder.gep(builder.inttoptr(address, i8.as_pointer()), [offset])
            return builder.bitcast(byte, kind.as_pointer())

        tables, own, strip, sums = (
            builder.ptrtoint(context.make_array(kind)(context, builder, array).data, i64)
            for kind, array in zip(signature.args, arguments, strict=True)
        )
        totals = [cgutils.alloca_once_value(builder, wide(None)) for _ in range(_ROWS * _VECTORS)]
        runs = [cgutils.alloca_once(builder, narrow) for _ in range(_ROWS * _VECTORS)]
        with cgutils.for_range(builder, i64(_CODES // _RUN)) as outer:
            for run in runs:
                builder.store(narrow(None), run)
            with cgutils.for_range(builder, i64(_RUN)) as inner:
                place = builder.add(builder.mul(outer.index, i64(_RUN)), inner.index)
                start = builder.add(strip, builder.mul(place, i64(_STRIP)))
                others = [builder.load(at(start, i64(i * _LANES), narrow), align=1) for i in range(_VECTORS)]
                for row in range(_ROWS):
                    code = builder.load(at(own, builder.add(place, i64(row * _CODES)), i8))
                    offset = builder.mul(builder.zext(code, i64), i64(_LANES))
                    table = builder.load(at(tables, offset, narrow), align=1)
                    for run, codes in zip(runs[row * _VECTORS :], others, strict=False):
                        shared = builder.call(shuffle, [table, codes])
                        builder.store(builder.add(builder.load(run), shared), run)
            for run, total in zip(runs, totals, strict=True):
                builder.store(builder.add(builder.load(total), builder.sext(builder.load(run), wide)), total)
        for vector, total in enumerate(totals):
            builder.store(builder.load(total), at(sums, i64(2 * vector * _LANES), wide), align=1)

    return types.void(tables, own, strip, sums), generate
