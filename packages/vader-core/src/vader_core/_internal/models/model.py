"""A fitted model, with all that is needed to score new people. docs/formats.md describes a saved one."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import numpy as np
import polars as pl

from ..base.arguments import Age, Count, Probability, Share, checks_arguments
from ..base.errors import InputError, UserError, examples
from ..base.outputs import kinds
from ..base.outputs.manifest import FORMAT_VERSIONS, MANIFEST, read_manifest, save_manifest
from ..base.outputs.staging import claim, staged
from ..base.people.hashes import HASHES, hash_people
from ..base.sources import StrPath, TableLike
from ..base.tables.text import read_tsv, write_tsv
from ..data.alignment import LOW_COVERAGE, align_variants
from ..data.dataset import Dataset, DatasetLike, as_dataset, patch_table
from ..data.dosages import Standardisation
from ..data.results import Result
from ..data.trait_rows import by_trait, choose_trait, each_by_trait
from .baselines import FROM_EFFECTS
from .calibration import Calibration
from .leakage.gwas import GwasTrace
from .people import PEOPLE, recognise_ids, recognise_people
from .percentiles import Percentiles
from .track_record import Darth, TrackRecord, splits_of

if TYPE_CHECKING:
    import torch

    from ..network.auto.model import AutoVader
    from ..network.vader import Vader
    from .prediction.cohort import Request
    from .scoring import AnyWeights, Predictor

_TABLES = "history", "terms", "pairs", "burdens", "sets", "trials", "outcomes", "sharing"


class Model:
    """VADEr or a baseline, fitted and calibrated. It holds nobody's genotypes.

    Get one from `fit`, `train`, `baseline` or `load`.

    Attributes:
        manifest: The method, its settings and inputs, and what it reached on the validation people.
        variants: `variant` and `patch` of each input, with its `mean` and `sd` in the training people, and
            its `share` of the score's variance.
        folder: The run that it was read from or fitted into, if any.
    """

    def __init__(self, manifest: dict[str, Any], variants: pl.DataFrame, folder: Path | None = None) -> None:
        self.manifest, self.variants, self.folder = manifest, variants, folder

    def __repr__(self) -> str:
        if self.traits:
            return f"<Model: {self.method} on {len(self.variants):,} variants, for {', '.join(self.traits)}>"
        trait = self.calibration.trait
        measure = self.manifest.get(trait.validation_name)
        reached = "" if measure is None else f", validation {trait.title} {measure:.4f}"
        return f"<Model: {self.method} on {len(self.variants):,} variants{reached}>"

    @checks_arguments
    def predict(
        self,
        data: DatasetLike,
        *,
        trait: str | None = None,
        covariate_files: Sequence[TableLike] = (),
        missing: Sequence[float | str] = (),
        id_column: str | None = None,
        prevalence: Probability | None = None,
        reference: DatasetLike | None = None,
        incidence: TableLike | None = None,
        from_age: Age | None = None,
        by_age: Age | None = None,
        age_column: str | None = None,
        min_coverage: Share = LOW_COVERAGE,
        allow_absent_chromosomes: bool = False,
        micro_batch: Count | None = None,
        device: str = "auto",
    ) -> pl.DataFrame:
        """The table that `predict` writes: `IID`, `score`, `probability`, `percentile` and more.

        Args:
            data: A dataset with the model's variants, as from `genoprep patchify --like`.
            trait: Of several traits, the only one to score. By default each person has a row for each.
            covariate_files: Tables with the model's covariates. Without any, `score` is the genetic score.
            missing: Codes for a missing value in them, beyond those that the model was fitted with.
            prevalence: The share of cases in the population that probabilities and percentiles are for.
            reference: A panel with the model's variants. Percentiles are then among its people of like
                ancestry.
            incidence: A table of a population's `incidence`, and perhaps other `mortality`, by `age`. It
                gives the `risk` from `from_age`, or from each person's `age_column`, until `by_age`. A run
                for age at onset gives that without one, from the rates of its study.
            min_coverage: A person with a smaller share of the score's variance gets NA.
            allow_absent_chromosomes: Score people who lack a whole chromosome of the model.
        """
        from .prediction.cohort import Request

        return predict_with_details(self, data, Request.among(locals()))[0]

    @checks_arguments
    def darth(
        self,
        data: DatasetLike,
        *,
        trait: str | None = None,
        protective: bool = False,
        covariate_files: Sequence[TableLike] = (),
        missing: Sequence[float | str] = (),
        id_column: str | None = None,
        min_coverage: Share = LOW_COVERAGE,
        allow_absent_chromosomes: bool = False,
        micro_batch: Count | None = None,
        device: str = "auto",
    ) -> pl.DataFrame:
        """`IID`, then each patch's DARTH score. Only VADEr has them. Whoever has no `score` gets NA.

        Args:
            trait: As for `predict`.
            protective: Give the relevance for being a control instead of a case.
            covariate_files: As for `predict`. With them, the effects of genes are those at a person's own age
                and other covariates; without, at the training average.
        """
        from ..network.world import joined
        from .prediction.cohort import Request

        with joined(device):
            data = align(self, data)
            scores = pl.concat(darth_in_parts(self, data, Request.among(locals()), protective=protective))
        return Darth.of(scores, track_record(self, data, protective=protective))

    @checks_arguments
    def save(self, output: StrPath, *, force: bool = False) -> None:
        """Write the run `output`, which `load` and every command take. `force` replaces an earlier run."""
        with claim(kinds.RUN, {"output": output, "force": force}, []), staged(output, force=force) as folder:
            write_run(self, folder)

    @property
    def module(self) -> "torch.nn.Module | None":
        """VADEr's network, frozen, in evaluation mode and on the CPU; None for a baseline.

        It takes float dosages, people × `variants`, with NaN where missing. It gives the genetic score in log
        odds or, for a quantitative trait, in the training people's SDs from their mean. For age at onset it
        gives the log hazard ratio before the manifest's `scale`.
        """
        return network(self, "cpu") if self.method == "vader" else None

    @property
    def method(self) -> str:
        """`vader`, or the name of a baseline."""
        return str(self.manifest.get("method"))

    @cached_property
    def traits(self) -> dict[str, "Model"]:
        """For a run of several traits, each one's own model, which every function takes. Otherwise empty."""
        names = zip(self.manifest.get("traits", []), trait_folders(self), strict=True)
        return {name: open_run(self._file(folder)) for name, folder in names}

    @cached_property
    def people(self) -> pl.DataFrame:
        """A salted `hash` of the ID, and the `split`, of those who trained and validated the model.

        Others of the dataset are there if their `kin` is `copy` or `relative` to those.
        It is empty if the run's `people.tsv` was deleted, which a run may be shared without.
        """
        if self.traits:
            return next(iter(self.traits.values())).people
        if not (path := self._file("people.tsv")).exists():
            return pl.DataFrame(schema=PEOPLE)
        table = read_tsv(path, {"split": pl.String}, PEOPLE | {"IID": pl.String})
        table = hash_people(table.fill_null("")) if "IID" in table else table  # as in version 1
        if missing := HASHES.keys() - set(table.columns):
            raise InputError(
                path, f"lacks the column {min(missing)}. Copy the run again, or delete this file."
            )
        table = pl.concat([pl.DataFrame(schema=PEOPLE), table], how="diagonal")
        return table.with_columns(pl.all().replace("NA", None))

    def recognise(self, ids: Sequence[str]) -> pl.DataFrame:
        """`IID`, `split` and `kin` for each of `ids`.

        `split` is `train` or `validation` if the model has seen that ID. `kin` is `copy` for a copy of such a
        person, and `relative` for a close relative of a training person, as far as the fit's dataset showed.
        """
        return recognise_ids(self.people, list(ids))

    @cached_property
    def tables(self) -> dict[str, pl.DataFrame]:
        """What the fit recorded: `history`, `terms` and `pairs`, or a baseline's `trials` or `outcomes`.

        With burdens there are also their effects, `burdens`, and the definition of their `sets`.
        """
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
        one_trait(self)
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

        one_trait(self)
        return read_weights(
            self._file(""),
            self.manifest,
            self.variants,
            self._standardisation,
            len(self.calibration.covariates.coefficients),
        )

    @cached_property
    def _percentiles(self) -> Percentiles:
        return Percentiles.read(self._file("percentiles.tsv"))

    @cached_property
    def _gwas(self) -> GwasTrace:
        return GwasTrace.read(self._file(""), self.manifest)

    def _file(self, name: str) -> Path:
        assert self.folder  # a model that was fitted here has all its parts already
        return self.folder / name


ModelLike = Model | StrPath


def load(run: ModelLike) -> Model:
    """The model in the folder `run`, from `Model.save`, `train` or `baseline`. It is read whole."""
    model = open_run(run)
    for each in model.traits.values():
        load(each)
    own = () if model.traits else ("_weights", "_percentiles", "calibration")
    for part in *own, "_gwas", "people", "tables":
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
        {"share": pl.Float64, "id": pl.String},
    ).with_columns(pl.col("^id$").replace("NA", None))
    if variants.is_empty() or not np.isfinite(variants.select("mean", "sd", "^share$").to_numpy()).all():
        raise InputError(path, "lacks means or SDs. Copy the run again.")
    return Model(manifest, variants, folder)


def write_run(model: Model, folder: Path) -> None:
    from .scoring import write_weights

    tables = {"variants": model.variants, "patches": patch_table(model.variants)} | model.tables
    for name, each in zip(trait_folders(model), model.traits.values(), strict=True):
        (folder / name).mkdir(parents=True, exist_ok=True)
        write_run(each, folder / name)
    if not model.traits:
        write_weights(folder, model._weights)
        tables |= {"people": model.people, "percentiles": model._percentiles.table}
    model._gwas.write(folder)
    for name, table in tables.items():
        write_tsv(table, folder / f"{name}.tsv")
    save_manifest(folder, model.manifest | {"format_version": FORMAT_VERSIONS["run"]})


def trait_folders(model: Model) -> list[str]:
    return kinds.trait_folders(model.manifest)


def trait_name(model: Model) -> str | None:
    """Of the model of one trait, if it was fitted to phenotypes."""
    return model.manifest.get("parameters", {}).get("trait")


def count_people(model: Model, split: str) -> int:
    """Those of `train` or `validation`. Among several traits, `people` also has those of the others."""
    return int(model.manifest.get("people", {}).get(split) or len(model.people.filter(split=split)))


def of_trait(model: Model, trait: str | None) -> Model:
    """The model of the `trait` that was asked for, or of the only one."""
    if model.traits:
        return model.traits[choose_trait(model.name, model.traits, trait)]
    if name := trait_name(model):
        choose_trait(model.name, [name], trait)
    return model


def _asked_for(model: Model, trait: str | None) -> dict[str, Model]:
    """`Model.traits`, or only the one that `trait` names."""
    if trait is None:
        return model.traits
    own = of_trait(model, trait)
    return {name: each for name, each in model.traits.items() if each is own}


def one_trait(model: Model) -> None:
    """Stop, for what needs the model of a single trait."""
    if model.traits:
        own = f"model.traits[{next(iter(model.traits))!r}]"
        raise InputError(model.name, f"has several traits, and this needs one. Take its own model, as {own}.")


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


def track_record(model: Model, people: Dataset | Sequence[str], *, protective: bool = False) -> TrackRecord:
    """What analyses of these `people` must know of `model`. Genotypes show more copies than IDs do."""
    if model.traits:
        each = {name: track_record(own, people, protective=protective) for name, own in model.traits.items()}
        return TrackRecord.of_traits(each)
    marks = (
        recognise_people(model.people, people, model.variants)
        if isinstance(people, Dataset)
        else model.recognise(people)
    )
    marks = marks.join(model._gwas.tested(marks["IID"].to_list()), on="IID", maintain_order="left")
    is_known = len(model.people) or not model.calibration.has_trait
    n = count_people(model, "validation")
    return TrackRecord.of(model.manifest, splits_of(marks) if is_known else None, n, protective)


def network(model: Model, device: "torch.device | str") -> "Vader | AutoVader":
    """`module` on `device`, for what only VADEr can do."""
    one_trait(model)
    if model.method != "vader":
        raise InputError(model.name, f"holds a {model.method!r} model. Name a run from `vader-core train`.")
    return cast("Vader | AutoVader", model._weights).to(device)


def predict_with_details(
    model: Model, data: DatasetLike, request: "Request"
) -> tuple[pl.DataFrame, dict[str, pl.DataFrame]]:
    """`Model.predict`, and the tables that go beside it."""
    from .prediction.cohort import predict_cohort

    if traits := _asked_for(model, request.trait):
        if len(traits) > 1 and (request.prevalence or request.incidence is not None):
            raise UserError(
                f"--prevalence and --incidence are of one disease, and {model.name} has several traits "
                f"({examples(traits, 10)}). Choose one with --trait."
            )
        data = align(model, data)
        each = {
            name: predict_with_details(own, data, request.for_trait(own, among=traits.values()))
            for name, own in traits.items()
        }
        details = each_by_trait({name: sides for name, (_, sides) in each.items()})
        scores = by_trait({name: table for name, (table, _) in each.items()})
        return Result.of("scores", scores=scores, **details), details
    reference = align(model, request.reference, stores=True) if request.reference else None
    table, details = predict_cohort(model, align(model, data, stores=True), reference, request)
    return Result.of("scores", scores=table, **details) if details else table, details


def darth_in_parts(
    model: Model, data: DatasetLike, request: "Request", *, protective: bool
) -> Iterator[pl.DataFrame]:
    """`Model.darth` for successive people. Every process must have `joined`, and read to the end."""
    from ..network.world import joined
    from .scoring import darth_tables

    if traits := _asked_for(model, request.trait):
        return (
            by_trait({name: part})
            for name, own in traits.items()
            for part in darth_in_parts(own, data, request, protective=protective)
        )
    with joined() as world:
        module, data = network(model, world.device), align(model, data)
    scored = request.coverage(model, data).enough
    covariates = request.covariates(model, data) if request.covariate_files else None
    matrix, size = covariates.matrix if covariates else None, request.micro_batch
    return darth_tables(module, data, matrix, scored, world, protective=protective, batch_size=size)
