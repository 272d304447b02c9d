"""polars and numpy import much that few commands use, such as readers of clouds. Here it waits until used."""

import builtins
import sys
from collections.abc import Sequence
from functools import partial
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import resolve_name
from types import ModuleType, SimpleNamespace
from typing import Any

# By module, the beginnings of what can wait. A package only passes these on, and the others only call them.
_DEFERRED = {
    "polars": ("polars.io.", "polars.catalog.", "polars.convert.", "polars.sql."),
    "polars.io": ("polars.io.",),
    "polars.io.csv": ("polars.io.",),
    "numpy._core": ("numpy._core._add_newdocs",),
    "numpy.lib._polynomial_impl": ("numpy.linalg.",),
    "numpy.matrixlib.defmatrix": ("numpy.linalg.",),
}


def defer_imports() -> None:
    sys.meta_path.insert(0, _Finder())


class _Finder:
    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name in _DEFERRED else None
        if spec and type(spec.loader) is SourceFileLoader:
            spec.loader = _Loader(name, spec.loader.path)
        return spec


class _Waiting:
    """What `from origin import name` would have given."""

    def __init__(self, origin: str, name: str) -> None:
        self.origin, self.name = origin, name

    def __call__(self, *args: Any, **keywords: Any) -> Any:
        return getattr(import_module(self.origin), self.name)(*args, **keywords)


class _Loader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        """Run the module with an `import` statement of its own."""

        def put_off(origin: str, outer: Any, inner: Any, names: Sequence[str] | None, level: int) -> object:
            origin = resolve_name("." * level + origin, module.__package__)
            later = {name for name in names or () if f"{origin}.{name}".startswith(_DEFERRED[self.name])}
            now = [name for name in names or () if name not in later]
            if not later:
                return __import__(origin, fromlist=now)
            found = {name: getattr(__import__(origin, fromlist=now), name) for name in now}
            return SimpleNamespace(**found, **{name: _Waiting(origin, name) for name in later})

        vars(module)["__builtins__"] = vars(builtins) | {"__import__": put_off}
        super().exec_module(module)
        if self.is_package(self.name):
            _import_on_use(module)


def _import_on_use(package: ModuleType) -> None:
    own = vars(package)
    waiting = {name: own.pop(name) for name in list(own) if type(own[name]) is _Waiting}
    otherwise = own.get("__getattr__", partial(object.__getattribute__, package))

    def find(name: str) -> object:
        if name in waiting and waiting[name].origin != package.__name__:
            own[name] = getattr(import_module(waiting[name].origin), waiting[name].name)
            return own[name]
        if f"{package.__name__}.{name}." in _DEFERRED[package.__name__]:
            return import_module(f"{package.__name__}.{name}")
        return otherwise(name)

    own["__getattr__"] = find
