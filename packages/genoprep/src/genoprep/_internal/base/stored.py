"""Dosages as a store and a patch set hold them: a byte each, in a memory-mapped `.npy` file."""

import mmap
from pathlib import Path
from typing import Any

import numpy as np

from .errors import InputError

SCALE = 127  # stored units per allele
MISSING = 255
_RESIDENT_BYTES = 1 << 27


def unpack(packed: np.ndarray) -> np.ndarray:
    """Bytes as float32 dosages, NaN where missing."""
    dosages = np.divide(packed, np.float32(SCALE), dtype=np.float32, order="C")
    np.copyto(dosages, np.nan, where=packed == MISSING)
    return dosages


def map_array(path: Path, dtype: np.dtype | type = np.uint8) -> np.ndarray:
    """The two-dimensional array at `path`, read-only."""
    try:
        array = np.lib.format.open_memmap(path, mode="r")
    except (ValueError, OverflowError) as error:
        raise InputError(path, f"is cut off or damaged ({error}). Copy or make it again.") from error
    if array.ndim != 2 or array.dtype != dtype:
        raise InputError(path, f"holds {array.dtype} values of shape {array.shape}. Make the folder again.")
    return np.asarray(array)


def release(dosages: np.ndarray) -> None:
    """Hand what was read of a large memory map back to the system's cache, where it is not our memory."""
    source: Any = dosages
    while isinstance(source, np.ndarray):
        source = source.base
    if isinstance(source, mmap.mmap) and len(source) > _RESIDENT_BYTES:
        source.madvise(mmap.MADV_DONTNEED)
