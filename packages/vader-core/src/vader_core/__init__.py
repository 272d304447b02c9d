"""VADEr, a transformer for polygenic risk, and its DARTH attributions.

Each command is a function here, with its options as keywords. Only the names in `__all__` are public.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from ._internal.common.errors import UserError

__all__ = [
    "UserError",
    "agreement",
    "associate",
    "baseline",
    "cluster",
    "compare",
    "darth",
    "deletion",
    "evaluate",
    "perturb",
    "predict",
    "regions",
    "report",
    "train",
]

if TYPE_CHECKING:
    from ._internal.steps.agreement import agreement
    from ._internal.steps.associate import associate
    from ._internal.steps.baseline import baseline
    from ._internal.steps.cluster import cluster
    from ._internal.steps.compare import compare
    from ._internal.steps.darth import darth
    from ._internal.steps.deletion import deletion
    from ._internal.steps.evaluate import evaluate
    from ._internal.steps.perturb import perturb
    from ._internal.steps.predict import predict
    from ._internal.steps.regions import regions
    from ._internal.steps.report import report
    from ._internal.steps.train import train
else:

    def __getattr__(name: str) -> object:
        """Import a step when it is first used, so that a command loads only what it needs."""
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"._internal.steps.{name}", __name__), name)

    def __dir__() -> list[str]:
        return __all__
