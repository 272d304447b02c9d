"""The benchmarks and the accuracy contest are too slow for CI, yet use private names that can move."""

import importlib
import pkgutil

import pytest

import accuracy
import bench

MODULES = [
    module.name
    for package in (accuracy, bench)
    for module in pkgutil.iter_modules(package.__path__, f"{package.__name__}.")
]


@pytest.mark.parametrize("name", MODULES)
def test_a_tool_finds_what_it_imports(name):
    module = importlib.import_module(name)
    is_suite = name.removeprefix("bench.") in bench.SUITES
    assert hasattr(module, "run") == is_suite
