"""A fitted model, with all that is needed to score new people. docs/formats.md describes a saved one."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import numpy as np
import polars as pl

from ..base.arguments import Count, Probability, checks_arguments
from ..base.errors import InputError, UserError, examples
from ..base.outputs import kinds
from ..base.outputs.manifest import FORMAT_VERSIONS, MANIFEST, read_manifest, save_manifest
from ..base.outputs.staging import claim, staged
from ..base.sources import StrPath, TableLike
from ..base.tables.text import read_tsv, write_tsv
from ..data.alignment import LOW_COVERAGE, align_variants
from ..data.columns import count_calls
from ..data.dataset import Dataset, DatasetLike, as_dataset, patch_table
from ..data.dosages import Standardisation
from .baselines import FROM_EFFECTS
from .calibration import Calibration, rank, read_percentiles

if TYPE_CHECKING:
    import torch

    from ..network.auto.model import AutoVader
    from ..network.vader import Vader
    from .scoring import AnyWeights, Predictor

log = logging.getLogger(__name__)

_TABLES = "history", "terms", "pairs", "trials", "outcomes"


class Model:
    """VADEr or a baseline, fitted and calibrated. It holds nobody's genotypes.

    Get one from `fit`, `train`, `baseline` or `load`.

    Attributes:
        manifest: The method, its settings and inputs, and what it reached on the validation people.
        variants: `variant` and `patch` of each input, with its `mean` and `sd` in the training people.
        folder: The run that it was read from or fitted into, if any.
    """

    def __init__(self, manifest: dict[str, Any], variants: pl.DataFrame, folder: Path | None = None) -> None:
        self.manifest, self.variants, self.folder = manifest, variants, folder

    def __repr__(self) -> str:
        trait = self.calibration.trait
        reached = f"validation {trait.title} {self.manifest[trait.validation_name]:.4f}"
        return f"<Model: {self.method} on {len(self.variants):,} variants, {reached}>"

    @checks_arguments
    def predict(
        self,
        data: DatasetLike,
        *,
        covariate_files: Sequence[TableLike] = (),
        missing: Sequence[float | str] = (),
        id_column: str | None = None,
        prevalence: Probability | None = None,
        micro_batch: Count | None = None,
        device: str = "auto",
    ) -> pl.DataFrame:
        """The table that `predict` writes: `IID`, `score`, `probability`, `percentile` and more.

        Args:
            data: A dataset with the model's variants, as from `genoprep patchify --like`.
            covariate_files: Tables with the model's covariates. Without any, all are the training average.
            missing: Codes for a missing value in them, beyond those that the model was fitted with.
            prevalence: The share of cases in the population that the probabilities are for.
        """
        from ..network.world import joined

        with joined(device) as world:
            data, predictor = align(self, data, stores=True), self.predictor(world.device)
            self.calibration.check_prevalence(prevalence)
            covariates = _read_covariates(self, data, covariate_files, missing, id_column)
            scores, moderation = predictor.score_with(covariates, data, world, micro_batch)
            table = self.calibration.columns(scores, covariates, prevalence, moderation).select(
                pl.Series("IID", data.ids),
                pl.all(),
                percentile=rank(self._percentiles, scores).round(1),
                coverage=coverage(self, data).round(4),
            )
            self.calibration.explain_probabilities(prevalence)
        return table.join(self.people, on="IID", how="left", maintain_order="left")

    @checks_arguments
    def darth(
        self,
        data: DatasetLike,
        *,
        protective: bool = False,
        covariate_files: Sequence[TableLike] = (),
        missing: Sequence[float | str] = (),
        id_column: str | None = None,
        micro_batch: Count | None = None,
        device: str = "auto",
    ) -> pl.DataFrame:
        """`IID`, then each patch's DARTH score. Only VADEr has them.

        Args:
            protective: Give the relevance for being a control instead of a case.
            covariate_files: As for `predict`. With them, the effects of genes are those at a person's own age
                and other covariates; without, at the training average.
        """
        from ..network.world import joined

        with joined(device):
            return pl.concat(
                darth_in_parts(self, data, protective, micro_batch, covariate_files, missing, id_column)
            )

    @checks_arguments
    def save(self, output: StrPath, *, force: bool = False) -> None:
        """Write the run `output`, which `load` and every command take. `force` replaces an earlier run."""
        with claim(kinds.RUN, {"output": output, "force": force}, []), staged(output, force=force) as folder:
            write_run(self, folder)

    @property
    def module(self) -> "torch.nn.Module | None":
        """VADEr's network, frozen, in evaluation mode and on the CPU; None for a baseline.

        It takes float dosages, people × `variants`, with NaN where missing. It gives the genetic score in log
        odds or, for a quantitative trait, in the training people's SDs from their mean.
        """
        return network(self, "cpu") if self.method == "vader" else None

    @property
    def method(self) -> str:
        """`vader`, or the name of a baseline."""
        return str(self.manifest.get("method"))

    @cached_property
    def people(self) -> pl.DataFrame:
        """`IID` and `split` of those who trained and validated the model."""
        return read_tsv(self._file("people.tsv"), {"IID": pl.String, "split": pl.String})

    @cached_property
    def tables(self) -> dict[str, pl.DataFrame]:
        """What the fit recorded: `history`, `terms` and `pairs`, or a baseline's `trials` or `outcomes`."""
        return {name: _read_record(path) for name in _TABLES if (path := self._file(f"{name}.tsv")).exists()}

    @property
    def name(self) -> str:  # for messages
        return str(self.folder or "the model")

    @property
    def diverged(self) -> bool:
        """Whether the loss stopped being finite before the last epoch."""
        return has_diverged(self.manifest)

    @cached_property
    def calibration(self) -> Calibration:
        try:
            return Calibration.from_manifest(self.manifest)
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(
                self._file(MANIFEST), f"is damaged ({error!r}). Copy or fit the run again."
            ) from error

    def predictor(self, device: "torch.device") -> "Predictor":
        from .scoring import make_predictor

        return make_predictor(self._weights, self._standardisation, self.calibration, device)

    @property
    def _standardisation(self) -> Standardisation:
        return Standardisation(self.variants["mean"].to_numpy(), self.variants["sd"].to_numpy())

    @cached_property
    def _weights(self) -> "AnyWeights":
        from .scoring import read_weights

        return read_weights(
            self._file(""),
            self.manifest,
            self.variants,
            self._standardisation,
            len(self.calibration.covariates.coefficients),
        )

    @cached_property
    def _percentiles(self) -> pl.DataFrame:
        return read_percentiles(self._file("percentiles.tsv"))

    def _file(self, name: str) -> Path:
        assert self.folder  # a model that was fitted here has all its parts already
        return self.folder / name


ModelLike = Model | StrPath


def load(run: ModelLike) -> Model:
    """The model in the folder `run`, from `Model.save`, `train` or `baseline`. It is read whole."""
    model = open_run(run)
    for part in "_weights", "_percentiles", "calibration", "people", "tables":
        getattr(model, part)
    return model


def open_run(run: ModelLike) -> Model:
    """What a function was given. Of a folder, each part is read when it is first used."""
    if isinstance(run, Model):
        return run
    if not isinstance(run, str | PathLike):
        raise UserError(
            f"A run must be a Model or the path of a saved one, but is of type {type(run).__name__}."
        )
    folder = Path(run)
    if not folder.exists() and unfinished(folder).exists():
        raise InputError(
            folder, "has not finished training. If that was interrupted, repeat it with --resume."
        )
    manifest, path = read_manifest(folder, "run"), folder / "variants.tsv"
    variants = read_tsv(
        path,
        {"variant": pl.String, "patch": pl.String, "mean": pl.Float64, "sd": pl.Float64},
        {"id": pl.String},
    ).with_columns(pl.col("^id$").replace("NA", None))
    if variants.is_empty() or not np.isfinite(variants.select("mean", "sd").to_numpy()).all():
        raise InputError(path, "lacks means or SDs. Copy the run again.")
    return Model(manifest, variants, folder)


def write_run(model: Model, folder: Path) -> None:
    from .scoring import write_weights

    write_weights(folder, model._weights)
    tables = {"variants": model.variants, "patches": patch_table(model.variants), "people": model.people}
    for name, table in (tables | {"percentiles": model._percentiles} | model.tables).items():
        write_tsv(table, folder / f"{name}.tsv")
    save_manifest(folder, model.manifest | {"format_version": FORMAT_VERSIONS["run"]})


def unfinished(run: Path) -> Path:
    """Where the fitting of `run` works until it ends."""
    run = run if run.name not in ("", "..") else run.resolve()
    return run.with_name(f"{run.name}.partial")


def has_diverged(manifest: Mapping[str, Any]) -> bool:
    return "epochs_finished" in manifest and manifest["epochs_finished"] < manifest["parameters"]["epochs"]


def _read_record(path: Path) -> pl.DataFrame:
    try:
        return pl.read_csv(path.read_bytes(), separator="\t", null_values="NA", infer_schema_length=None)
    except pl.exceptions.PolarsError as error:
        raise InputError(path, f"is damaged ({str(error).splitlines()[0]}). Copy the run again.") from error


def align(model: Model, data: DatasetLike, *, stores: bool = False) -> Dataset:
    """`data` with the model's variants and patches, or an error. Scores from effects can take `stores`."""
    data = as_dataset(data, stores=stores and model.method in FROM_EFFECTS)
    return align_variants(data, model.variants, model.manifest.get("build"), model.folder)


def coverage(model: Model, data: Dataset) -> np.ndarray:
    """Each person's share of the model's varying variants with a dosage. Warns where it is low."""
    varying = model.variants["sd"].to_numpy() > 0
    shares = count_calls(data, varying) / max(varying.sum(), 1)
    if shares.min() < 1:
        filled = model.manifest.get("parameters", {}).get("regression")
        how = "of the leading variants are predicted from LD" if filled else "count as the training mean"
        log.info("Coverage is %.1f%%. Missing dosages %s.", 100 * shares.mean(), how)
    if len(low := np.flatnonzero(shares < LOW_COVERAGE)):
        log.warning(
            "%s of %s people have dosages for under %.0f%% of the model's variants (%s). Their scores are "
            "drawn towards the average and do not compare with others'.",
            f"{len(low):,}", f"{len(shares):,}", 100 * LOW_COVERAGE, examples(data.ids[row] for row in low),
        )  # fmt: skip
    return shares


def network(model: Model, device: "torch.device | str") -> "Vader | AutoVader":
    """`module` on `device`, for what only VADEr can do."""
    if model.method != "vader":
        raise InputError(model.name, f"holds a {model.method!r} model. Name a run from `vader-core train`.")
    return cast("Vader | AutoVader", model._weights).to(device)


def darth_in_parts(
    model: Model,
    data: DatasetLike,
    protective: bool,
    micro_batch: int | None,
    covariate_files: Sequence[TableLike],
    missing: Sequence[float | str],
    id_column: str | None,
) -> Iterator[pl.DataFrame]:
    """`Model.darth` for successive people. Every process must have `joined`, and read to the end."""
    from ..network.world import joined
    from .scoring import darth_tables

    with joined() as world:
        module, data = network(model, world.device), align(model, data)
    coverage(model, data)
    covariates = (
        _read_covariates(model, data, covariate_files, missing, id_column) if covariate_files else None
    )
    return darth_tables(module, data, covariates, world, protective=protective, batch_size=micro_batch)


def _read_covariates(
    model: Model,
    data: Dataset,
    files: Sequence[TableLike],
    missing: Sequence[float | str],
    id_column: str | None,
) -> np.ndarray | None:
    earlier = model.manifest.get("parameters", {}).get("missing", [])
    return model.calibration.covariates.read_files(files, data.ids, id_column, missing, earlier)
