"""Hard calls at two bits each.

`calls` is chunks × people × 2 × 8 words, and a chunk holds 512 variants. One plane marks the calls that have
a REF allele and the other those that have an ALT, so a missing call is in neither.
"""

from collections.abc import Iterator

import numpy as np

from ..stored import release
from ..threads import ordered_map
from .kernels import WORDS, pack_chunks

CHUNK = 64 * WORDS
_SAMPLE = 256  # people, who tell which variants are common
_MOST = 8192  # variants
_BLOCK_BYTES = 1 << 26


def pack(
    dosages: np.ndarray, rows: np.ndarray | None = None, columns: np.ndarray | None = None, threads: int = 1
) -> np.ndarray:
    """The calls of stored `dosages`, people × variants in either memory order. A column of -1 is missing."""
    rows = np.arange(len(dosages)) if rows is None else np.asarray(rows, np.int64)
    columns = np.arange(dosages.shape[1]) if columns is None else np.asarray(columns, np.int64)
    places = np.pad(columns, (0, -len(columns) % CHUNK), constant_values=-1).reshape(-1, WORDS, 64)
    calls = np.empty((len(places), len(rows), 2, WORDS), np.uint64)
    step = max(1, _BLOCK_BYTES // threads // max(1, dosages.strides[0] + len(columns)))

    def fill(start: int) -> None:
        part = np.empty_like(calls[:, start : start + step], order="C")
        pack_chunks(dosages, rows[start : start + step], places, part)
        calls[:, start : start + step] = part
        release(dosages)

    list(ordered_map(fill, range(0, len(rows), step), threads))
    return calls


def pack_informative(
    dosages: np.ndarray,
    rows: np.ndarray | None = None,
    columns: np.ndarray | None = None,
    *,
    most: int = _MOST,
    threads: int = 1,
) -> np.ndarray:
    """The calls at the `most` variants that tell most, of `columns`, which are in genome order.

    Each word of a chunk stands for an eighth of the genome, and the first chunks hold the best variants. So
    any first chunks are a fair sample, and a chunk's words are all but independent.
    """
    rows = np.arange(len(dosages)) if rows is None else rows
    columns = np.arange(dosages.shape[1]) if columns is None else columns
    return pack(dosages, rows, informative(dosages, rows, columns, most), threads)


def informative(dosages: np.ndarray, rows: np.ndarray, columns: np.ndarray, most: int = _MOST) -> np.ndarray:
    """The columns that `pack_informative` packs, in its order, with -1 to fill the words."""
    columns = columns[spread(len(columns), 8 * most)]
    ref, alt = unpack(pack(dosages, rows[spread(len(rows), _SAMPLE)], columns))[:, :, : len(columns)]
    called = (ref | alt).sum(axis=0)
    af = (called + alt.sum(axis=0) - ref.sum(axis=0)) / np.maximum(2 * called, 1)
    worth = 4 * af * (1 - af) * (called / max(1, len(ref))) ** 4
    grade = np.digitize(worth, [0.1, 0.4, 0.75])  # within a grade, the order is random
    order = np.random.default_rng(0).random(len(columns)) - grade
    eighths = np.array_split(np.flatnonzero(worth > 0), WORDS)
    places = np.full((WORDS, max(1, -(-min(most // WORDS, len(eighths[0])) // 64)) * 64), -1)
    for own, eighth in zip(places, eighths, strict=True):
        best = eighth[np.argsort(order[eighth])][: len(own)]
        own[: len(best)] = columns[best]
    return places.reshape(WORDS, -1, 64).swapaxes(0, 1).ravel()


def unpack(calls: np.ndarray) -> np.ndarray:
    """2 × people × variants: whether each call has a REF allele, and whether it has an ALT."""
    planes = np.ascontiguousarray(calls.transpose(2, 1, 0, 3)).reshape(2, calls.shape[1], len(calls) * WORDS)
    return np.unpackbits(planes.view(np.uint8), axis=2, bitorder="little").view(bool)


def only_words(calls: np.ndarray, words: slice) -> np.ndarray:
    """A copy in which the other words of each chunk are missing."""
    part = np.zeros_like(calls, order="C")
    part[..., words] = calls[..., words]
    return part


def slabs(calls: np.ndarray) -> Iterator[np.ndarray]:
    """Some chunks at a time. Calls that are mapped from a file do not pile up in memory."""
    step = max(4, _BLOCK_BYTES // max(1, calls[:1].nbytes))
    for start in range(0, len(calls), step):
        yield calls[start : start + step]
        release(calls)


def spread(count: int, most: int) -> np.ndarray:
    """At most `most` of `range(count)`, evenly spaced."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(np.int64)
