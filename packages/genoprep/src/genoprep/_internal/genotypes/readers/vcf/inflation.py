"""A batch of BGZF blocks, inflated straight into its buffer by one call that needs no GIL."""

from typing import Any

import numpy as np

from ....base.jit import kernel
from ....compute.libdeflate import inflater
from ....compute.simd import WIDTH, drop_lowest, lowest_bit, matches
from .bgzf import Member

_NEWLINE = ord("\n")


def inflate_members(members: list[Member], target: bytearray) -> tuple[int, int, list[int]]:
    """Returns how many were inflated before a damaged one, their size, and the places of their newlines.

    It also stops where `target` has under `WIDTH` bytes to spare.
    """
    raw = np.frombuffer(b"".join([member.data for member in members]), np.uint8)
    sizes = np.array([(len(member.data), member.size) for member in members], np.int64)
    with inflater("gzip") as library:
        if not library:
            return 0, 0, []
        n_members, size, newlines = _inflate(*library, raw, sizes, np.frombuffer(target, np.uint8))
    return n_members, size, newlines.tolist()


@kernel
def _inflate(
    inflate: Any, state: int, raw: np.ndarray, sizes: np.ndarray, data: np.ndarray
) -> tuple[int, int, np.ndarray]:
    text = (np.int64(data.ctypes.data), len(data))
    newlines = np.empty(len(data), np.int32)
    n_members = n_newlines = read = end = 0
    while n_members < len(sizes):
        deflated, size = sizes[n_members, 0], sizes[n_members, 1]
        if end + size + WIDTH > len(data):
            break
        if inflate(state, raw[read:].ctypes.data, deflated, data[end:].ctypes.data, size, 0):
            break
        for at in range(end, end + size, WIDTH):  # while the block is in the cache
            found = matches(text, at, _NEWLINE)
            while found and at + lowest_bit(found) < end + size:
                newlines[n_newlines], found = at + lowest_bit(found), drop_lowest(found)
                n_newlines += 1
        n_members, read, end = n_members + 1, read + deflated, end + size
    return n_members, end, newlines[:n_newlines]
