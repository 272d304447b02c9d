"""The fast path: biallelic layout 2 records through compiled kernels and libdeflate.

A kernel declines what is unusual or wrong, and the plain code takes it.
"""

import os
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, BinaryIO

import numpy as np
import polars as pl

from ....base.jit import kernel
from ....compute.libdeflate import inflater
from . import plain
from .header import Compression, Header
from .plain import ALT_SEPARATOR, MISSING_BIT, PLOIDY_BITS, RECORD_SCHEMA

SCAN_BYTES = 2**22
_TEXT_BYTES = 2**20
_TEXT_HEADER = b"id\tchrom\tref\talt\n"
_GAP_BYTES = 2**12  # a shorter gap between two records is read through
DECLINED = -1.0
_TAB, _NEWLINE, _SPACE, _TILDE, _DOT, _BETWEEN_ALTS = f"\t\n ~.{ALT_SEPARATOR}".encode()
_NAN = np.float32(np.nan)


def scan_records(header: Header, handle: BinaryIO, start: int, most: int) -> pl.DataFrame:
    """Up to `most` records from byte `start` on. It ends early at one that the kernel declines."""
    raw, text = np.empty(SCAN_BYTES, np.uint8), np.empty(_TEXT_BYTES, np.uint8)
    numbers = np.empty((most, 5), np.int64)
    n_records = n_text = 0
    while n_records < most:
        filled = raw[: os.preadv(handle.fileno(), [raw.data], start)]
        found, length = _scan_records(filled, numbers[n_records:], text[n_text:])
        if not found:
            break
        numbers[n_records : n_records + found, 2:] += start
        n_records, n_text = n_records + found, n_text + length
        start = int(numbers[n_records - 1, 4])
    names = pl.read_csv(
        _TEXT_HEADER + text[:n_text].tobytes(), separator="\t", quote_char=None, infer_schema=False
    )
    places = pl.from_numpy(numbers[:n_records], ["pos", "n_alleles", "start", "data", "end"], orient="row")
    records = names.fill_null("").hstack(places)[RECORD_SCHEMA.names()]
    return records.head(n_records - (start > header.size))  # the file may end inside the last


def decode(
    header: Header, handle: BinaryIO, records: np.ndarray, people: np.ndarray, dosages: np.ndarray
) -> np.ndarray:
    """Fill the rows of `dosages` for `records`: where each one's genotypes start and end, and its row.

    Returns the haploid share of each row, negative if the row was not filled.
    """
    haploid = np.full(len(dosages), DECLINED)
    everyone = np.empty(header.n_people, np.float32)
    # Room for diploid people at 32 bits, placed so that the probabilities start at a cache line.
    room = np.empty(10 + 9 * header.n_people + 64, np.uint8)
    room = room[-(room.ctypes.data + 10 + header.n_people) % 64 :]
    raw, records = _read(handle, records)
    with inflater("zlib") as library:
        if library and header.compression == Compression.ZLIB:
            _inflate_and_decode(*library, raw, records, room, everyone, people, dosages, haploid)
            return haploid
    for start, end, row in records.tolist():
        with suppress(plain.RecordError):
            data = np.frombuffer(plain.inflate(header, raw[start:end].data), np.uint8)
            if len(data) <= len(room):
                room[: len(data)] = data
                haploid[row] = _decode_record(room[: len(data)], everyone, people, dosages[row])
    return haploid


def _read(handle: BinaryIO, records: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The bytes of `records`, and the records with their places in those bytes."""
    runs = list(_runs(records))
    raw = np.empty(sum(end - start for _, start, end in runs), np.uint8)
    moved = records.copy()
    at = 0
    for rows, start, end in runs:
        filled = os.preadv(handle.fileno(), [raw[at : at + end - start].data], start)
        raw[at + filled : at + end - start] = 0  # the file has shrunk
        moved[rows, :2] += at - start
        at += end - start
    return raw, moved


def _runs(records: np.ndarray) -> Iterator[tuple[slice, int, int]]:
    """Records that lie close together, with their first byte and their end."""
    gaps = records[1:, 0] - records[:-1, 1]
    breaks = (np.flatnonzero((gaps < 0) | (gaps > _GAP_BYTES)) + 1).tolist()
    for first, stop in zip([0, *breaks], [*breaks, len(records)], strict=True):
        yield slice(first, stop), int(records[first, 0]), int(records[stop - 1, 1])


@kernel
def _number(raw: np.ndarray, at: int, width: int) -> int:
    """The little-endian number of `width` bytes at `at`. Past the end, one too large to be a length."""
    if at + width > len(raw):
        return 2**40
    number = 0
    for i in range(width):
        number |= int(raw[at + i]) << 8 * i
    return number


@kernel
def _copy_text(raw: np.ndarray, at: int, width: int, text: np.ndarray, used: int, after: int) -> int:
    """Append the string at `at`, whose length has `width` bytes. The new `used`, or -1 unless it is ASCII."""
    length = _number(raw, at, width)
    if used < 0 or at + width + length > len(raw) or used + length >= len(text):
        return -1
    for byte in raw[at + width : at + width + length]:
        if not _SPACE <= byte <= _TILDE:
            return -1
        text[used] = byte
        used += 1
    text[used] = after
    return used + 1


@kernel
def _scan_records(raw: np.ndarray, numbers: np.ndarray, text: np.ndarray) -> tuple[int, int]:
    """Walk the layout 2 records that start in `raw`. Returns how many, and the length of their `text`.

    Each gets a row of `numbers` (position, alleles, start, data, end) and a line of `text` (ID, chromosome,
    REF, ALTs).
    """
    start = kept = 0
    for record in range(len(numbers)):
        rsid = start + 2 + _number(raw, start, 2)
        chrom = rsid + 2 + _number(raw, rsid, 2)
        at = chrom + 2 + _number(raw, chrom, 2)
        pos, n_alleles = _number(raw, at, 4), _number(raw, at + 4, 2)
        if at + 6 > len(raw) or n_alleles < 2:
            return record, kept
        unnamed = chrom == rsid + 2 or (chrom == rsid + 3 and raw[rsid + 2] == _DOT)
        used = _copy_text(raw, start if unnamed else rsid, 2, text, kept, _TAB)
        used = _copy_text(raw, chrom, 2, text, used, _TAB)
        at += 6
        for allele in range(n_alleles):
            after = _TAB if allele == 0 else _NEWLINE if allele == n_alleles - 1 else _BETWEEN_ALTS
            used = _copy_text(raw, at, 4, text, used, after)
            at += 4 + _number(raw, at, 4)
        if used < 0 or at + 4 > len(raw):
            return record, kept
        end = at + 4 + _number(raw, at, 4)
        numbers[record] = pos, n_alleles, start, at + 4, end
        start, kept = end, used
    return len(numbers), kept


@kernel
def _diploid_8_bits(pairs: np.ndarray, phased: bool, dosages: np.ndarray) -> bool:
    """Each uint16 is one person's two probabilities. The casts keep the vectors narrow."""
    weight, most = np.int32(1 if phased else 2), np.int32(0)
    for i in range(len(dosages)):
        first, second = np.int32(pairs[i] & 255), np.int32(pairs[i] >> 8)
        most = max(most, np.int32(first + second))
        dosages[i] = np.float32(np.int32(510 - weight * first - second)) * np.float32(1 / 255)
    return bool(phased or most <= 255)


@kernel
def _diploid_16_bits(pairs: np.ndarray, phased: bool, dosages: np.ndarray) -> bool:
    weight, most = np.int32(1 if phased else 2), np.int32(0)
    for i in range(len(dosages)):
        first, second = np.int32(pairs[i] & 65535), np.int32(pairs[i] >> 16)
        most = max(most, np.int32(first + second))
        dosages[i] = np.float32(np.int32(131070 - weight * first - second)) * np.float32(1 / 65535)
    return bool(phased or most <= 65535)


@kernel
def _any_depth(packed: np.ndarray, flags: np.ndarray, bits: int, phased: bool, dosages: np.ndarray) -> bool:
    """People of ploidy 0 to 2, whose probabilities fill `packed`."""
    one = (1 << bits) - 1
    at = held = n_held = 0
    for i in range(len(dosages)):
        ploidy = flags[i] & PLOIDY_BITS
        first = second = 0
        for _ in range(ploidy):
            while n_held < bits:
                held |= int(packed[at]) << n_held
                at, n_held = at + 1, n_held + 8
            first, second = second, held & one
            held, n_held = held >> bits, n_held - bits
        if ploidy == 1:
            count = 2 * (one - second)
        elif phased:
            count = 2 * one - first - second
        elif first + second <= one:
            count = 2 * (one - first) - second
        else:
            return False
        dosages[i] = count / one if ploidy else _NAN
    return True


@kernel
def _decode_record(data: np.ndarray, everyone: np.ndarray, people: np.ndarray, dosages: np.ndarray) -> float:
    """Fill `dosages` from a biallelic record's inflated layout 2 genotypes. Returns the haploid share.

    `everyone` is room for the whole file's people, of whom `people` are wanted.
    """
    n = len(everyone)
    if len(data) < 10 + n or _number(data, 0, 4) != n or _number(data, 4, 2) != 2:
        return DECLINED
    flags = data[8 : 8 + n]
    phased = data[8 + n]
    bits = int(data[9 + n])
    packed = data[10 + n :]
    unusual = np.uint8(0)
    for i in range(n):
        unusual = np.uint8(unusual | (flags[i] ^ 2))
    n_values, diploid = 2 * n, unusual & PLOIDY_BITS == 0
    if not diploid:
        n_values = highest = 0
        for i in range(n):
            n_values += flags[i] & PLOIDY_BITS
            highest = max(highest, flags[i] & PLOIDY_BITS)
        if highest > 2:
            return DECLINED
    if phased > 1 or not 1 <= bits <= 32 or len(packed) != (n_values * bits + 7) // 8:
        return DECLINED

    target = dosages if len(people) == n else everyone
    if diploid and bits == 8:
        valid = _diploid_8_bits(packed.view(np.uint16), phased == 1, target)
    elif diploid and bits == 16:
        valid = _diploid_16_bits(packed.view(np.uint32), phased == 1, target)
    else:
        valid = _any_depth(packed, flags, bits, phased == 1, target)
    if not valid:
        return DECLINED
    if unusual & MISSING_BIT:
        for i in range(n):
            target[i] = _NAN if flags[i] & MISSING_BIT else target[i]
    if len(people) < n:
        for i in range(len(people)):
            dosages[i] = everyone[np.uint32(people[i])]
    if diploid:
        return 0.0
    haploid = called = 0
    for i in range(len(people)):
        known = dosages[i] == dosages[i]
        called += known
        haploid += known & (flags[np.uint32(people[i])] & PLOIDY_BITS == 1)
    return haploid / max(called, 1)


@kernel
def _inflate_and_decode(
    inflate: Any,
    state: int,
    raw: np.ndarray,
    records: np.ndarray,
    room: np.ndarray,
    everyone: np.ndarray,
    people: np.ndarray,
    dosages: np.ndarray,
    haploid: np.ndarray,
) -> None:
    """`_decode_record` for each of `records`: where its zlib genotypes start and end in `raw`, and its row.

    `inflate` is libdeflate's `zlib_decompress`, which here must produce exactly the length claimed.
    """
    for record in range(len(records)):
        start, end, row = records[record, 0], records[record, 1], records[record, 2]
        stored = raw[start + 4 : end]
        length = _number(raw[:end], start, 4)
        if length <= len(room) and not inflate(
            state, stored.ctypes.data, len(stored), room.ctypes.data, length, 0
        ):
            haploid[row] = _decode_record(room[:length], everyone, people, dosages[row])
