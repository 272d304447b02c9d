"""The fast path through a long .bim or .pvar: where each line lies, without splitting it into cells."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ....base.jit import kernel
from ....compute.simd import WIDTH, Text, byte_at, digits_at, drop_lowest, lowest_bit, matches, word_at
from ....genome.sites import Sites

_TAB, _NEWLINE, _COMMA = b"\t\n,"
_START, _POS, _LAST = range(3)
_GROUP_LINES = 256


@dataclass(frozen=True)
class LineIndex:
    """Whole lines of tab-separated text whose first cell is the chromosome."""

    text: bytes
    lines: np.ndarray  # three rows: each line's first byte, its position, and that of REF's last base
    changes: np.ndarray  # the lines whose chromosome differs from the one before

    def __len__(self) -> int:
        return self.lines.shape[1]

    def runs(self) -> Iterator[tuple[str, slice]]:
        """Each stretch of lines on one chromosome, with its spelling."""
        for first, stop in pairwise([*self.changes.tolist(), len(self)]):
            start = self.lines[_START, first]
            spelling = self.text[start : self.text.index(b"\t", start)].decode(errors="replace")
            yield spelling, slice(first, stop)

    def select(self, sites: Sites, chromosome: Callable[[str], str]) -> tuple[np.ndarray, bytes]:
        """The indices of the lines at `sites`, and their text."""
        wanted = np.zeros(len(self), bool)
        for spelling, run in self.runs():
            if intervals := sites.intervals.get(chromosome(spelling)):
                _mark(self.lines[_POS, run], self.lines[_LAST, run], *intervals, wanted[run])
        chosen = np.flatnonzero(wanted)
        return chosen, _join(np.frombuffer(self.text, np.uint8), self.lines[_START, chosen]).tobytes()

    def groups(self) -> "GroupIndex":
        firsts = np.concatenate([np.arange(run.start, run.stop, _GROUP_LINES) for _, run in self.runs()])
        runs = [(name, slice(*np.searchsorted(firsts, [run.start, run.stop]))) for name, run in self.runs()]
        return GroupIndex(
            np.append(firsts, len(self)),
            np.append(self.lines[_START, firsts], len(self.text)),
            np.minimum.reduceat(self.lines[_POS], firsts),
            np.maximum.reduceat(self.lines[_LAST], firsts),
            runs,
        )


class GroupIndex(NamedTuple):
    """What is kept of a `LineIndex`, so that a later pass indexes only the groups of lines it needs."""

    lines: np.ndarray  # each group's first line, and at the end the number of lines
    starts: np.ndarray  # likewise in bytes
    first: np.ndarray  # the least and the greatest position that each group covers
    last: np.ndarray
    runs: list[tuple[str, slice]]  # the groups on each chromosome

    def near(
        self, cut: Callable[[slice], bytes], sites: Sites, chromosome: Callable[[str], str]
    ) -> tuple[np.ndarray, bytes]:
        """The indices of the lines whose groups reach `sites`, and their text as `cut` gives it."""
        touched = [sites.touch(chromosome(name), self.first[run], self.last[run]) for name, run in self.runs]
        wanted = np.concatenate(touched)
        edges = np.flatnonzero(np.diff(wanted, prepend=False, append=False)).reshape(-1, 2)
        indices = np.flatnonzero(np.repeat(wanted, np.diff(self.lines)))
        return indices, b"".join(cut(slice(*ends)) for ends in self.starts[edges].tolist())


def index_lines(text: bytes, width: int, columns: Mapping[str, int]) -> LineIndex | None:
    """None unless each line has `width` cells, none empty, a position of digits, and one ALT."""
    lines = np.empty((3, len(text) // (2 * width) + 1), np.int64)
    changes = np.empty(64, np.int64)  # a piece that has more is not sorted, and goes the plain way
    padded = np.frombuffer(text + bytes(WIDTH), np.uint8)  # the last scan reads past the newline
    n_lines, n_changes = _find_lines(
        padded, width, columns["pos"], columns["ref"], columns["alt"], lines, changes
    )
    return LineIndex(text, lines[:, :n_lines], changes[:n_changes]) if n_lines else None


@kernel
def _find_lines(
    data: np.ndarray, width: int, pos: int, ref: int, alt: int, lines: np.ndarray, changes: np.ndarray
) -> tuple[int, int]:
    text = (data.ctypes.data, len(data))
    cells = np.zeros(width + WIDTH + 1, np.int64)
    n_lines = n_changes = start = previous = 0
    while start < len(data) - WIDTH:
        at, n_cells, length, after_mark, any_comma = start, 0, WIDTH, 1, 0
        while length == WIDTH:
            if n_cells > width or at >= len(data) - WIDTH:
                return 0, 0
            length = lowest_bit(matches(text, at, _NEWLINE))
            within = -1 if length >= WIDTH - 1 else ~(-2 << length)
            marks = (matches(text, at, _TAB) | matches(text, at, _NEWLINE)) & within
            if marks & (marks << 1 | after_mark):
                return 0, 0
            after_mark, any_comma = marks >> (WIDTH - 1) & 1, any_comma | matches(text, at, _COMMA) & within
            while marks:
                n_cells += 1
                cells[np.uint64(n_cells)], marks = at + lowest_bit(marks) + 1, drop_lowest(marks)
            at += WIDTH
        if n_cells != width:
            return 0, 0
        for i in range(cells[alt], cells[alt + 1] if any_comma else 0):
            if byte_at(text, i) == _COMMA:
                return 0, 0
        first, n_digits = cells[pos], cells[pos + 1] - cells[pos] - 1
        n_high = max(n_digits - 8, 0)
        high = digits_at(text, first, max(n_high, 1)) * (n_high > 0)
        low = digits_at(text, first + n_high, n_digits - n_high)
        if n_digits > 12 or high < 0 or low < 0:
            return 0, 0
        if not n_lines or not _same_cell(text, previous, start, cells[1] - start):
            if n_changes == len(changes):
                return 0, 0
            changes[n_changes], previous, n_changes = n_lines, start, n_changes + 1
        lines[_START, n_lines], lines[_POS, n_lines] = start, high * 10**8 + low
        lines[_LAST, n_lines] = high * 10**8 + low + cells[ref + 1] - cells[ref] - 2
        n_lines, start = n_lines + 1, at - WIDTH + length + 1
    return n_lines, n_changes


@kernel
def _same_cell(text: Text, first: int, second: int, size: int) -> bool:
    """Whether `size` bytes are the same from `first` on as from the later `second` on."""
    for i in range(0, size, 8):
        if (word_at(text, first + i) ^ word_at(text, second + i)) << 8 * max(i + 8 - size, 0):
            return False
    return True


@kernel
def _mark(
    first: np.ndarray, last: np.ndarray, starts: np.ndarray, ends: np.ndarray, wanted: np.ndarray
) -> None:
    """`Sites.touch`, stepping from one interval to the next, since positions mostly ascend."""
    following = 0
    for i in range(len(first)):
        too_far = following > 0 and ends[following - 1] >= first[i]
        if too_far or (following < len(ends) and ends[following] < first[i]):
            following = int(np.searchsorted(ends, first[i]))
        wanted[i] = following < len(ends) and starts[following] <= last[i]


@kernel
def _join(data: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """The lines that begin at `starts`."""
    joined, size = np.empty(len(data), np.uint8), 0
    for at in starts:
        while True:
            joined[size] = data[at]
            size, at = size + 1, at + 1
            if joined[size - 1] == _NEWLINE:
                break
    return joined[:size]
