"""Kernels run as machine code of their own, against the same functions in Python."""

import os
import subprocess
import sys
import tracemalloc
from typing import NamedTuple

import numpy as np
import pytest

from genoprep._internal.base.jit import kernel

pytestmark = pytest.mark.slow


class Pair(NamedTuple):
    values: np.ndarray
    weight: float


def mixed(table, pair, small, flag, nothing):
    total = 0.0
    for i in range(table.shape[0]):
        for j in range(table.shape[1]):
            total += table[i, j] * (i + 1) * pair.values[j]["b"] * pair.weight
    made = np.full((2, 3), small)
    return total, (not flag, small), made[:, 1:], table[1], nothing


def fill(target, values):
    target[:] = values


@pytest.mark.parametrize("arrange", [np.copy, np.asfortranarray, lambda table: table[::-1, ::2]])
def test_arguments_and_results_of_every_kind(arrange):
    records = np.array([(1, 2.5), (3, -4), (5, 6), (7, 8)], np.dtype([("a", "u1"), ("b", "f8")], align=True))
    args = arrange(np.arange(12, dtype=np.int16).reshape(3, 4)), Pair(records, 0.5), np.int8(-3), True, None
    np.testing.assert_equal(kernel(mixed)(*args), mixed(*args))


def test_a_result_is_freed():
    ones = kernel(lambda n: np.ones(n))
    ones(1)
    tracemalloc.start()
    assert [ones(2**17)[-1] for _ in range(20)] == [1] * 20
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert 2**20 <= peak < 2**22


def test_errors_and_other_arguments_are_left_to_numba():
    with pytest.raises(ValueError, match="cannot assign"):
        kernel(fill)(np.zeros(3), np.zeros(2))
    assert kernel(lambda text, more=1: len(text) + more)("abc") == 4


def test_the_cache_needs_no_numba_and_sees_changes_and_damage(tmp_path):
    start = "from genoprep._internal.base.jit import kernel\n"
    (tmp_path / "outer.py").write_text(f"{start}from inner import g\n@kernel\ndef f(x): return g(x)")

    def run():
        code = "import sys, outer; print(outer.f(1), 'numba' in sys.modules)"
        paths = os.pathsep.join(map(os.path.abspath, sys.path))
        env = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache"), "PYTHONPATH": paths}
        return subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, env=env, text=True).strip()

    (tmp_path / "inner.py").write_text(f"{start}@kernel\ndef g(x): return x + 1")
    assert [run(), run()] == ["2 True", "2 False"]
    (tmp_path / "inner.py").write_text(f"{start}@kernel\ndef g(x): return x + 10")
    assert run() == "11 True"
    (file,) = (tmp_path / "cache").iterdir()
    file.write_bytes(file.read_bytes()[:-100] + bytes(100))
    assert run() == "11 True"
