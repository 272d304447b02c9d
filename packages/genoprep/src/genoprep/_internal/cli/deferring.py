"""Libraries import much that few commands use, such as readers of clouds. Here it waits until it is used."""

import builtins
import sys
from collections.abc import Callable, Sequence
from functools import partial
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import find_spec, resolve_name
from types import ModuleType, SimpleNamespace
from typing import Any

# By module, the beginnings of what can wait. A package only passes these on, and the others use them late.
_DEFERRED = {
    "polars": ("polars.io.", "polars.catalog.", "polars.convert.", "polars.sql."),
    "polars.io": ("polars.io.",),
    "polars.io.csv": ("polars.io.",),
    "polars.series.series": tuple(
        f"polars.series.{name}." for name in ("array", "binary", "categorical", "datetime", "map")
    ),
    "xopen": ("backports.", "isal.", "subprocess.", "tempfile.", "zlib_ng."),
    "numpy._core._methods": ("pickle.",),
    "numpy.lib._format_impl": ("pickle.",),
    "numpy.lib._npyio_impl": ("pickle.",),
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
    """What `from origin import name` would have given, or without a name `import origin`."""

    def __init__(self, origin: str, name: str = "") -> None:
        self.origin, self.name = origin, name

    def __call__(self, *args: Any, **keywords: Any) -> Any:
        return self.imported()(*args, **keywords)

    def __getattr__(self, attribute: str) -> Any:
        return getattr(self.imported(), attribute)

    def imported(self) -> Any:
        if not self.name:
            return import_module(self.origin)
        return getattr(__import__(self.origin, fromlist=[self.name]), self.name)


class _Loader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        """Run the module with an `import` statement of its own."""

        def put_off(origin: str, outer: Any, inner: Any, names: Sequence[str] | None, level: int) -> object:
            origin = resolve_name("." * level + origin, module.__package__)
            if not names and f"{origin}." in _DEFERRED[self.name]:
                return _Waiting(origin)
            later = {name for name in names or () if f"{origin}.{name}".startswith(_DEFERRED[self.name])}
            now = [name for name in names or () if name not in later]
            if not (later and find_spec(origin.partition(".")[0])):  # it may be optional, and absent
                return __import__(origin, fromlist=now)
            found = {name: getattr(__import__(origin, fromlist=now), name) for name in now}
            return SimpleNamespace(**found, **{name: _Waiting(origin, name) for name in later})

        vars(module)["__builtins__"] = vars(builtins) | {"__import__": put_off}
        super().exec_module(module)
        if self.is_package(self.name) and self.name != "xopen":  # whose own functions use them
            _import_on_use(module)
        if self.name == "numpy._core":
            _without_masks(sys.modules["numpy"])


def _import_on_use(package: ModuleType) -> None:
    own = vars(package)
    waiting = {name: own.pop(name) for name in list(own) if type(own[name]) is _Waiting}
    otherwise = own.get("__getattr__", partial(object.__getattribute__, package))

    def find(name: str) -> object:
        if name in waiting and waiting[name].origin != package.__name__:
            own[name] = waiting[name].imported()
            return own[name]
        if f"{package.__name__}.{name}." in _DEFERRED[package.__name__]:
            return import_module(f"{package.__name__}.{name}")
        return otherwise(name)

    own["__getattr__"] = find


def _without_masks(numpy: ModuleType) -> None:
    """polars asks `numpy.ma` for the mask of every array, and a plain one has none."""
    from numpy._core import bool_, ndarray

    def unless_plain(name: str, answer: Callable[[Any], object]) -> Callable[[Any], object]:
        return lambda array: (answer if type(array) is ndarray else getattr(waiting.imported(), name))(array)

    none = bool_(False)
    answers = {"getmask": lambda _: none, "getdata": lambda array: array, "is_masked": lambda _: False}
    vars(numpy)["ma"] = waiting = _Waiting("numpy.ma")
    vars(waiting).update({name: unless_plain(name, answer) for name, answer in answers.items()}, nomask=none)
