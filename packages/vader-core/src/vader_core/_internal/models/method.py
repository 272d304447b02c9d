"""What every method is given to fit a model, and what it gives back."""

import logging
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from ..base.errors import InputError
from ..base.sources import TableSource
from ..data.dataset import Dataset
from ..data.dosages import Standardisation
from ..data.split import Split
from ..network.auto.model import AutoVader
from ..network.vader import Vader
from ..network.world import World
from .baselines.weights import Weights
from .checkpoints import Checkpoints
from .leakage.gwas import GwasTrace

if TYPE_CHECKING:
    from .posterior.fit import Posterior

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Shared:
    """What a trait is given when it is fitted beside others."""

    standardisation: Standardisation
    posterior: "Posterior"
    effort: float  # its share of the work that a trait alone may spend on the search for interactions


@dataclass(frozen=True)
class Job:
    data: Dataset
    split: Split
    world: World
    checkpoints: Checkpoints = field(default_factory=Checkpoints)
    gwas: GwasTrace = field(default_factory=GwasTrace)  # for the run to keep
    shared: Shared | None = None

    @property
    def effort(self) -> float:
        return self.shared.effort if self.shared else 1.0

    def standardise(self, rows: np.ndarray | None = None) -> Standardisation:
        """The training people's means and SDs. Stops unless some variant varies."""
        if self.shared:
            return self.shared.standardisation
        standardisation = Standardisation.fit(
            self.data.dosages, self.split.train.rows if rows is None else rows
        )
        if not standardisation.sd.any():
            problem = "has no variant that varies in the training people."
            raise InputError(self.data.name, f"{problem} Choose other variants.")
        if constant := (standardisation.sd == 0).sum():
            log.info(
                "%s variants are constant or absent in the training people, and are ignored.", f"{constant:,}"
            )
        return standardisation


@dataclass(frozen=True)
class Fitted:
    weights: Vader | AutoVader | Weights
    variants: pl.DataFrame  # those that the weights read
    standardisation: Standardisation
    split: Split  # with the covariates' final coefficients
    outputs: list[np.ndarray]  # for the training and the validation people, without their offset
    facts: dict[str, Any]  # for the manifest
    tables: dict[str, pl.DataFrame]
    held_out: bool = False  # whether the training people's outputs are as if it had not seen their trait


class Method(ABC):
    """A way to fit, with its settings checked."""

    name: str
    seed: int
    identity: dict[str, Any]  # the settings that decide the weights
    parameters: dict[str, Any]  # all settings, for the manifest
    inputs: dict[str, Any]  # its own files, for the manifest
    sumstats: TableSource | None = None

    @abstractmethod
    def fit(self, job: Job) -> Fitted: ...
