"""VADEr, a transformer for polygenic risk, and its DARTH attributions.

`fit` makes a `Model` of a `Dataset`, and each command is a function, with its options as keywords.
Only the names in `__all__` are public.
"""

import os
from importlib import import_module
from typing import TYPE_CHECKING

from ._internal.base.cores import brief_waits
from ._internal.base.errors import UserError

os.environ.update(brief_waits())  # OpenMP reads them once, as torch, XGBoost or scikit-learn loads it

__version__ = "0.2.0"
__all__ = [
    "Dataset",
    "Model",
    "UserError",
    "agreement",
    "associate",
    "baseline",
    "cluster",
    "compare",
    "darth",
    "deletion",
    "evaluate",
    "export",
    "fit",
    "load",
    "perturb",
    "predict",
    "regions",
    "report",
    "train",
]

if TYPE_CHECKING:
    from ._internal.commands.agreement import agreement
    from ._internal.commands.associate import associate
    from ._internal.commands.cluster import cluster
    from ._internal.commands.compare import compare
    from ._internal.commands.deletion import deletion
    from ._internal.commands.evaluate import evaluate
    from ._internal.commands.export import export
    from ._internal.commands.fitting import baseline, fit, train
    from ._internal.commands.perturb import perturb
    from ._internal.commands.regions import regions
    from ._internal.commands.report import report
    from ._internal.commands.scoring import darth, predict
    from ._internal.data.dataset import Dataset
    from ._internal.models.model import Model, load
else:
    _MODULES = {"Dataset": "data.dataset", "Model": "models.model", "load": "models.model"}
    _MODULES |= dict.fromkeys(["baseline", "fit", "train"], "commands.fitting")
    _MODULES |= dict.fromkeys(["darth", "predict"], "commands.scoring")

    def __getattr__(name: str) -> object:
        """Import a name when it is first used, so that a command loads only what it needs."""
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module("._internal." + _MODULES.get(name, f"commands.{name}"), __name__), name)

    def __dir__() -> list[str]:
        return __all__
