"""The options of `ct` and `ldpred2`. docs/polygenic-scores.md describes them."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ..common.errors import UserError

THRESHOLDS = (5e-8, 5e-7, 5e-6, 5e-5, 5e-4, 5e-3, 5e-2, 0.5, 1.0)
LD_KB = 3000  # about the 3 cM that LDpred2's authors advise for humans
_TAKEN_BY = {
    "ct": ("p", "clump_r2", "clump_kb", "ld_people"),
    "ldpred2": ("ld_kb", "ld_people", "gwas_n", "gwas_cases", "gwas_controls", "threads"),
}


@dataclass(frozen=True, kw_only=True)
class ScoreSettings:
    p: Sequence[float] = THRESHOLDS
    clump_r2: float = 0.1  # as in PRSice-2
    clump_kb: float = 250
    ld_kb: float | None = None
    ld_people: int | None = None
    gwas_n: float | None = None
    gwas_cases: int | None = None
    gwas_controls: int | None = None
    threads: int | None = None

    def __post_init__(self) -> None:
        if (self.gwas_cases is None) != (self.gwas_controls is None) or (self.gwas_n and self.gwas_cases):
            raise UserError("Give either --gwas-n, or both --gwas-cases and --gwas-controls.")
        if not self.p or not all(0 < p <= 1 for p in self.p):
            raise UserError("--p must be above 0 and at most 1.")
        if not 0 <= self.clump_r2 <= 1:
            raise UserError("--clump-r2 must be from 0 to 1.")
        for name in "clump_kb", "ld_kb", "ld_people", "gwas_n", "gwas_cases", "gwas_controls", "threads":
            if (value := getattr(self, name)) is not None and not 0 < value < math.inf:
                raise UserError(f"{_flag(name)} must be a number above 0.")

    @property
    def effective_n(self) -> float | None:
        if self.gwas_cases and self.gwas_controls:
            return 4 / (1 / self.gwas_cases + 1 / self.gwas_controls)
        return self.gwas_n

    @classmethod
    def of(cls, method: str, options: Mapping[str, Any]) -> "ScoreSettings":
        """The defaults, with those of `options` that are set. Stops at one that `method` does not take."""
        given = {name: value for name, value in options.items() if value is not None and value != ()}
        for name in given:
            if name not in _TAKEN_BY.get(method, ()):
                raise UserError(f"{method} does not take {_flag(name)}. Leave it out.")
        return cls(**given)

    def parameters(self, method: str) -> dict[str, Any]:
        """The settings that decide the weights of `method`, for a manifest."""
        values = vars(self) | {"p": sorted(self.p)}
        return {name: values[name] for name in _TAKEN_BY.get(method, ()) if name != "threads"}


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")
