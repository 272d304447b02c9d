"""The kernels for the usual record of imputed data: one ALT, diploid calls, and a DS like `0.981`.

No branch depends on a person's text, since it would be mispredicted at every carrier. The separators become
bits, the 16 bytes around each DS are cut out, and those are converted a vector at a time.
"""

from typing import Any

import numpy as np

from ....base.jit import intrinsic, ir, kernel, types
from ....compute.lanes import N_LANES, Lanes
from ....compute.simd import WIDTH, Text, count_bits, drop_lowest, lowest_bit, matches, prefetch, word_at
from .plan import GT, Plan

DECLINED = np.inf
TABS, COLONS, FIELDS = range(3)  # the rows of `bits`; two more are for work
_TAB, _COLON = b"\t:"
_PHASED, _UNPHASED, _WHOLE, _DECIMALS, _ALL_TABS, _ALL_COLONS = (
    int.from_bytes(text, "little") for text in (b"0|0:", b"0/0:", b"0.00", b"0000", b"\t\t\t\t", b"::::")
)
_CHUNK = 512  # cells, which stay in the fastest cache
_AT_ONCE = 4


@kernel
def make_room(n_bytes: int) -> tuple[np.ndarray, np.ndarray]:
    """The `bits` and `cells` for records of up to `n_bytes`."""
    return np.empty((5, n_bytes // WIDTH + 2), np.uint64), np.empty(2 * (_CHUNK + 2 * WIDTH), np.int64)


@kernel
def read_usual(text: Text, plan: Plan, bits: np.ndarray, cells: np.ndarray, values: np.ndarray) -> int:
    """Fill `values`, with DECLINED where a cell is unusual. Returns how many are. A tab must end the last."""
    origin, size, has_calls = plan.start - 1, plan.stop - plan.start + 1, plan.ploidy_field == GT
    n_words = (size + WIDTH - 1) // WIDTH
    is_first = plan.place == has_calls  # the DS, but for a call
    is_last = is_first and plan.n_keys == plan.place + 1  # and so any further colon shows in its digits
    tabs, fields = bits[TABS, :n_words], bits[TABS if is_first else FIELDS, :n_words]
    sound = size > 1 and _find(text, origin, size, _TAB, tabs) == len(values) and tabs[0] & np.uint64(1) != 0
    if sound and not is_last:
        _find(text, origin, size, _COLON, bits[COLONS, :n_words])
        sound = _follow_colons(bits, n_words, plan.n_keys, plan.place)
    if not sound or (not is_first and _count(fields) != len(values)):
        values[:] = DECLINED
        return len(values)
    call_bits, ends = 0xFFFE_FFFE, _ALL_TABS if is_last else _ALL_COLONS  # so that a call's 1 reads as 0
    together = is_first and has_calls
    n_left = done = word = 0
    while done < len(values):
        n, word = _cut(text, origin + (1 if together else -3), fields, word, cells)
        n_left += _convert(cells, call_bits if together else 0, ends, values[done : done + n])
        done += n
    done = word = 0
    while has_calls and not together and done < len(values):
        n, word = _cut(text, origin + 1, tabs, word, cells)
        n_left += _decline_calls(cells, call_bits, values[done : done + n])
        done += n
    return n_left


@kernel
def _find(text: Text, origin: int, size: int, byte: int, bits: np.ndarray) -> int:
    """Set a bit for each `byte`, and count them."""
    for word in range(len(bits)):
        bits[word] = matches(text, origin + WIDTH * word, np.uint8(byte))
    bits[-1] &= np.uint64(-1) >> np.uint64(-size % WIDTH)
    return _count(bits)


@kernel
def _count(bits: np.ndarray) -> int:
    count = 0
    for word in range(len(bits)):
        count += count_bits(np.int64(bits[word]))
    return count


@kernel
def _follow_colons(bits: np.ndarray, n_words: int, n_keys: int, place: int) -> bool:
    """Mark each cell's colon number `place` in FIELDS. False if a cell has too many, or a very long field.

    All cells step to their next separator at once: a bit added to a run of ones is carried to its end.
    """
    tabs, colons, one = bits[TABS, :n_words], bits[COLONS, :n_words], np.uint64(1)
    n_bare = 0
    for word in range(n_words - 1):
        n_bare += tabs[word] | colons[word] == 0
    before = tabs
    for step in range(1, n_keys + 1):
        after = bits[FIELDS if step == place else FIELDS + 1 + step % 2, :n_words]
        after[0] = (~(tabs[0] | colons[0]) + (before[0] << one)) & colons[0]
        for word in range(n_words - 1):
            carry = np.uint64(before[word] > (tabs[word] | colons[word]) ^ before[word])  # the last is ours
            gaps = ~(tabs[word + 1] | colons[word + 1])
            after[word + 1] = (gaps + (before[word + 1] << one | carry)) & colons[word + 1]
        before = after
    return n_bare == 0 and _count(before) == 0


@kernel
def _cut(text: Text, origin: int, bits: np.ndarray, word: int, cells: np.ndarray) -> tuple[int, int]:
    """Copy 16 bytes for each bit from `word` on, up to a chunk. Returns how many, and the next word."""
    n = 0
    while word < len(bits) and n < _CHUNK:
        marks, at, slot = np.int64(bits[np.uint64(word)]), origin + WIDTH * word, 2 * n
        n, word = n + count_bits(marks), word + 1
        prefetch(text, at + WIDTH * len(bits))  # the next record
        while marks:  # a few at a time, even past the last, so that the branch is predictable
            for k in range(_AT_ONCE):
                first, second = (
                    word_at(text, at + lowest_bit(marks)),
                    word_at(text, at + lowest_bit(marks) + 8),
                )
                cells[np.uint64(slot + 2 * k)], cells[np.uint64(slot + 2 * k + 1)] = first, second
                marks = drop_lowest(marks)
            slot += 2 * _AT_ONCE
    return n, word


@kernel
def _convert(cells: np.ndarray, call_bits: int, ends: int, values: np.ndarray) -> int:
    """Read cells of a call, a DS of up to six decimals, and a tab or `ends`. Returns how many are not so."""
    for first in range(0, len(values), N_LANES):
        _to_millionths(cells, first, call_bits, ends)
    millionths, n_left = cells.view(np.int32), np.int32(0)
    for i in range(len(values)):
        usual = millionths[i] >= np.int32(0)
        values[i] = np.float32(millionths[i]) / np.float32(1e6) if usual else np.float32(DECLINED)
        n_left = np.int32(n_left + (not usual))
    return int(n_left)


@intrinsic
def _to_millionths(typing: Any, cells: Any, first: Any, call_bits: Any, ends: Any) -> Any:
    """Write the DS of `N_LANES` cells, or -1, as the int32 numbers of `cells` from `first` on."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        array, first, call_bits, ends = arguments
        numbers = context.make_array(cells)(context, builder, array).data
        numbers = builder.bitcast(numbers, ir.IntType(32).as_pointer())
        rows = builder.gep(numbers, [builder.mul(first, first.type(4))])
        call, low, high, past = Lanes.columns(builder, rows)
        millionths, usual = _number(low, high, past, ends)
        usual &= ((call ^ _PHASED) & call_bits).equals(0) | ((call ^ _UNPHASED) & call_bits).equals(0)
        result = millionths.where(usual, -1).value
        builder.store(
            result, builder.bitcast(builder.gep(numbers, [first]), result.type.as_pointer()), align=4
        )

    return types.none(cells, types.int64, types.int64, types.int64), generate


def _number(low: Lanes, high: Lanes, past: Lanes, ends: Any) -> tuple[Lanes, Lanes]:
    """The millionths in the bytes `d.dd`, `dddd` and those past them, and whether they are a usual DS."""
    whole, decimals = low ^ _WHOLE, high ^ _DECIMALS
    # Adding 0x76 sets the top bit of a byte above 9, and 0x7F of one above 0, which the point's is not.
    low_end, high_end = _first_fault(whole, 0x7676_7F76), _first_fault(decimals, 0x7676_7676)
    is_long, is_longest = low_end.equals(0), high_end.equals(0)
    whole, decimals = whole & low_end - 1, (decimals & high_end - 1).where(is_long, 0)
    ending = past.where(is_longest, high).where(is_long, low)
    end = high_end.where(high_end.differs(0), 1).where(is_long, low_end)
    byte = (end << 8) - end
    is_ended = ((ending ^ _ALL_TABS) & byte).equals(0) | ((ending ^ ends) & byte).equals(0)
    hundredths = (whole & 15) * 100 + (whole >> 16 & 15) * 10 + (whole >> 24)
    pairs = decimals * 10 + (decimals >> 8)
    millionths = (hundredths & 0x7FFF) * 10_000 + (pairs & 0xFF) * 100 + (pairs >> 16 & 0xFF)
    return millionths, is_ended & low_end.differs(1) & (millionths <= 2_000_000)


def _first_fault(digits: Lanes, excess: int) -> Lanes:
    """The lowest bit of the first byte that is no digit, or 0."""
    faults = (digits + excess | digits) & 0x8080_8080
    return (faults & -faults) >> 7


@kernel
def _decline_calls(cells: np.ndarray, call_bits: int, values: np.ndarray) -> int:
    n_left = 0
    for i in range(len(values)):
        usual = ((cells[2 * i] ^ _PHASED) & call_bits == 0) | ((cells[2 * i] ^ _UNPHASED) & call_bits == 0)
        values[i] = values[i] if usual else np.float32(DECLINED)
        n_left += not usual
    return n_left
