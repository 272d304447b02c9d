"""From genotype files and GWAS summary statistics to patch sets.

Each command is a function here, with its options as keywords. Wherever a function takes a table's path, it
also takes a polars or pandas frame. One whose result is a table returns it, and writes it only if it is given
an `output`, which must not exist unless `force` is set. Only the names in `__all__` are public.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from ._internal.base.errors import UserError

__version__ = "0.2.0"
__all__ = [
    "Genotypes",
    "UserError",
    "ancestry",
    "burden",
    "clump",
    "convert",
    "export",
    "gwas",
    "harmonize",
    "kinship",
    "liftover",
    "patchify",
    "pca",
    "prepare",
    "qc",
    "qc_samples",
    "read_effects",
    "score",
    "simulate",
    "split",
    "sumstats",
]

if TYPE_CHECKING:
    from ._internal.commands.ancestry import ancestry
    from ._internal.commands.burden import burden
    from ._internal.commands.clump import clump
    from ._internal.commands.convert import convert
    from ._internal.commands.export import export
    from ._internal.commands.genotypes import Genotypes
    from ._internal.commands.gwas import gwas
    from ._internal.commands.harmonize import harmonize
    from ._internal.commands.kinship import kinship
    from ._internal.commands.liftover import liftover
    from ._internal.commands.patchify import patchify
    from ._internal.commands.pca import pca
    from ._internal.commands.prepare import prepare
    from ._internal.commands.qc import qc
    from ._internal.commands.qc_samples import qc_samples
    from ._internal.commands.read_effects import read_effects
    from ._internal.commands.score import score
    from ._internal.commands.simulate import simulate
    from ._internal.commands.split import split
    from ._internal.commands.sumstats import sumstats
else:

    def __getattr__(name: str) -> object:
        """Import a name when it is first used, so that a command loads only what it needs."""
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"._internal.commands.{name.lower()}", __name__), name)

    def __dir__() -> list[str]:
        return __all__
