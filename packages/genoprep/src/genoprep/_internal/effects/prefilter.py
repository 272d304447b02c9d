"""Pass over most rows of a large file without splitting them.

The filter drops a line only if it is sure to be a whole row whose p-value is above the threshold. The plain
reader decides on all other lines, so the result is the same with and without the filter.
"""

import math
from statistics import NormalDist

import numpy as np

from ..base.jit import kernel
from ..base.tables.formats import TableFormat
from ..compute.simd import WIDTH, Text, byte_at, digits_at, drop_lowest, lowest_bit, matches, word_at
from .layout import Layout
from .preview import unique_names

_MARGIN = 1e-6  # far wider than the rounding error of `_parse_number`
_CHROMOSOME_SLOTS = 1021
_POWERS_OF_TEN = 10.0 ** np.arange(9)
_SPACES = 0  # as a separator: runs of spaces and tabs
_TAB, _NEWLINE, _RETURN, _SPACE, _HASH, _PLUS, _MINUS, _POINT, _ZERO, _NINE, _COLON, _BAR, _E = (
    b"\t\n\r #+-.09:_e"
)


class PValueFilter:
    """Drops the rows whose number in `field` lies between `low` and `high`."""

    def __init__(self, form: TableFormat, layout: Layout, field: str, max_p: float) -> None:
        z = -NormalDist().inv_cdf(max(max_p / 2, 5e-324)) - _MARGIN
        log_p = -math.log10(max_p) - _MARGIN
        low, high = {
            "p_value": (max(max_p * (1 + _MARGIN), 1e-290), 1 - _MARGIN),
            "neg_log_10_p_value": (0.0, log_p),
            "log_10_p_value": (-log_p, log_p),
            "ln_p_value": (-log_p * math.log(10), log_p * math.log(10)),
            "z": (-z, z),
        }[field]
        names = unique_names(form)
        place = {f: names.index(name) for f, name in layout.columns.items() if name in names}
        labels = [place[f] for f in ("chromosome", "variant_id", "rsid") if f in place]
        separator = ord(form.separator) if form.separator else _SPACES
        in_id = "chromosome" not in place
        self._settings = (separator, len(names), place[field], low, high, labels[0], in_id)
        self._seen = np.zeros(_CHROMOSOME_SLOTS, np.int64)

    def __call__(self, block: bytes) -> tuple[bytes, np.ndarray, int]:
        """The lines that remain, their indices in `block`, and the number of lines in `block`."""
        if not block.endswith(b"\n"):
            raise ValueError("A block must end in a newline.")
        # The last scan reads past the newline, so only the last lines are copied, to be padded.
        end = block.rfind(b"\n", 0, -WIDTH) + 1
        parts = memoryview(block)[: end and end + WIDTH], block[end:] + bytes(WIDTH)
        (first, early, n_early), (last, late, n_late) = (
            _filter_lines(np.frombuffer(part, np.uint8), *self._settings, self._seen) for part in parts
        )
        return first.tobytes() + last.tobytes(), np.append(early, n_early + late), n_early + n_late


@kernel
def _filter_lines(
    data: np.ndarray,
    separator: int,
    width: int,
    column: int,
    low: float,
    high: float,
    chromosome: int,
    in_id: bool,
    seen: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, int]:
    remaining = np.empty(len(data), np.uint8)
    indices = np.empty(len(data), np.int32)
    starts = np.empty(len(data) + 2, np.int64)
    text = data.ctypes.data, len(data)
    n_bytes = n_kept = n_lines = start = 0
    while start < len(data) - WIDTH:
        n_cells, at, after_gap, length = 0, start, 1, WIDTH
        while length == WIDTH:
            begins, after_gap, length = _find_cells(text, at, separator, after_gap)
            while begins:
                starts[np.uint64(n_cells)], begins = at + lowest_bit(begins), drop_lowest(begins)
                n_cells += 1
            at += length
        end, starts[n_cells] = at, at + 1
        drop = n_cells == width and byte_at(text, start) != _HASH and byte_at(text, starts[0]) != _HASH
        drop = drop and low < _parse_number(text, starts[column], starts[column + 1] - 1) < high
        key = _chromosome_key(text, starts[chromosome], starts[chromosome + 1] - 1, in_id) if drop else 0
        if key and seen[key % _CHROMOSOME_SLOTS] != key:  # the reader needs to see each chromosome once
            seen[key % _CHROMOSOME_SLOTS] = key
            drop = False
        if not drop:
            for i in range(start, end + 1):
                remaining[n_bytes + i - start] = data[i]
            indices[n_kept] = n_lines
            n_bytes += end + 1 - start
            n_kept += 1
        n_lines += 1
        start = end + 1
    return remaining[:n_bytes], indices[:n_kept].astype(np.int64), n_lines


@kernel
def _find_cells(text: Text, at: int, separator: int, after_gap: int) -> tuple[int, int, int]:
    """For up to `WIDTH` bytes of a line: bits where cells begin, whether a gap ends them, and how many."""
    length = lowest_bit(matches(text, at, _NEWLINE))
    if separator == _SPACES:
        gaps = matches(text, at, _SPACE) | matches(text, at, _TAB) | matches(text, at, _RETURN)
        begins, reach = (gaps << 1 | after_gap) & ~gaps, length
    else:
        gaps = matches(text, at, np.uint8(separator))
        begins, reach = gaps << 1 | after_gap, length + 1
    if reach < WIDTH:
        begins &= ~(-1 << reach)
    return begins, gaps >> (WIDTH - 1) & 1, length


@kernel
def _parse_number(text: Text, start: int, end: int) -> float:
    """The number in `text[start:end]` to within rounding error, or NaN unless it is plainly written."""
    i = start
    while end > i and byte_at(text, end - 1) in (_SPACE, _RETURN, _TAB):
        end -= 1
    if 2 < end - i <= 10 and word_at(text, i) & 0xFFFF == _POINT << 8 | _ZERO:  # most p-values
        decimals = digits_at(text, i + 2, end - i - 2)
        return decimals / _POWERS_OF_TEN[end - i - 2] if decimals >= 0 else _parse_any_number(text, i, end)
    return _parse_any_number(text, i, end)


@kernel
def _parse_any_number(text: Text, i: int, end: int) -> float:
    sign = -1.0 if byte_at(text, i) == _MINUS else 1.0
    i += sign < 0
    digits, scale, step, n_digits = 0.0, 1.0, 1.0, 0
    while i < end:
        if _ZERO <= byte_at(text, i) <= _NINE:
            digits = digits * 10 + (byte_at(text, i) - _ZERO)
            scale *= step
            n_digits += 1
        elif byte_at(text, i) == _POINT and step == 1:
            step = 10.0
        else:
            break
        i += 1
    if not 0 < n_digits < 100:
        return np.nan
    if i == end:
        return sign * digits / scale
    if byte_at(text, i) | 32 != _E or not 3 <= end - i <= 4 or byte_at(text, i + 1) not in (_MINUS, _PLUS):
        return np.nan
    exponent = 0
    for j in range(i + 2, end):
        if not _ZERO <= byte_at(text, j) <= _NINE:
            return np.nan
        exponent = exponent * 10 + (byte_at(text, j) - _ZERO)
    return sign * digits / scale * 10.0 ** (-exponent if byte_at(text, i + 1) == _MINUS else exponent)


@kernel
def _chromosome_key(text: Text, start: int, end: int, in_id: bool) -> int:
    """A hash of the chromosome in a cell; 0 for an ID that holds none."""
    key = 1
    for i in range(start, end):
        if in_id and byte_at(text, i) in (_COLON, _BAR, _MINUS):
            return key
        key = (key * 257 + byte_at(text, i)) & (2**54 - 1)
    return 0 if in_id else key
