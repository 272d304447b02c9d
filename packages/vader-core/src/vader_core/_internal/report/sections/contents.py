"""What a report is given: each noun, frame, file and folder, recognised by its content."""

from collections.abc import Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import polars as pl

from ...analysis.darth_table import read_scored
from ...analysis.loci import PATCH
from ...analysis.origins import training_set
from ...base.errors import InputError, UserError
from ...base.outputs.manifest import beside, read_manifest
from ...base.sources import Frame, TableLike, TableSource, as_source
from ...base.tables.formats import Vocabulary
from ...base.tables.reader import open_table
from ...base.tables.text import plain_name
from ...data.dataset import Dataset, as_dataset
from ...data.results import main_table, side_table
from ...evaluation.predictions import read_cells
from ...models.model import Model, open_run
from ...models.track_record import side_file
from .inputs import read_result

# A table is from the first command whose columns it has.
_COLUMNS = {
    "evaluate": ("model", "n"),
    "regions": ("patch", "mean", "bimodality"),
    "deletion": ("order", "n_deleted"),
    "agreement": ("first", "second", "pearson_means"),
    "perturb": ("cluster", "patch", "between_median"),
    "associate": ("label", "patch", "q_permutation"),
    "cluster": ("IID", "cluster", "umap_1"),
    "predict": ("IID", "score"),
}
SIDES = ["summary", "patches", "correlations", "classical", "pairs", "percentiles", "calibration", "groups"]
SIDES += ["checks", "incidence", "leakage", "curves"]
_SCORES = """
    genetic_score covariate_score probability lower upper relative_risk risk average_risk from_age by_age
    percentile coverage split compared_with relative_to note weights kin in_gwas
"""
_SEVERAL = "patches", "run", "comparison", "evaluate"
_COMPARE = " To compare them, pass the output of `vader-core agreement`."
_WHOLE = "Pass what the command returned, unchanged, or the path of the table that it wrote."


Input = tuple[str, Any]  # with its kind: a folder's format, or the command that made a table


def recognise_inputs(inputs: Sequence[TableLike | Model | Dataset]) -> list[Input]:
    given = [each if isinstance(each, Model | Dataset) else as_source(each, "inputs") for each in inputs]
    distinct: dict[object, Any] = {}
    for each in given:
        distinct.setdefault(each.resolve() if isinstance(each, Path) else each, each)
    # A shell's `*` also brings in the side files of a table.
    files = [each for each in given if isinstance(each, Path) and each.is_file()]
    sides = {beside(file, name) for file in files for name in SIDES} | set(map(side_file, files))
    found = (_recognise(each) for each in distinct.values() if each not in sides)
    return [(kind, open_run(each) if kind == "run" else each) for kind, each in found]


def names_of(inputs: Sequence[Input]) -> dict[str, list[str]]:
    """By kind. What is only in memory is described, and never shown."""
    names: dict[str, list[str]] = {}
    for kind, each in inputs:
        names.setdefault(kind, []).append(str(getattr(each, "folder", None) or each))
    return names


class Contents:
    """The inputs for one trait, by kind. It is named if it is one of several."""

    def __init__(self, inputs: Sequence[Input], trait: str | None) -> None:
        self.trait, self._by_kind = trait, dict[str, list[Any]]()
        for kind, each in inputs:
            if (earlier := self.one(kind)) and kind not in _SEVERAL:
                two = "Two frames" if str(earlier) == str(each) else f"{earlier} and {each}"
                cure = _COMPARE if kind == "darth" else ""
                raise UserError(f"{two} are both from `{kind}`, and a report shows one.{cure}")
            self._by_kind.setdefault(kind, []).append(each)

        self.runs: list[Model] = self.all("run")
        self.datasets = [as_dataset(data) for data in self.all("patches")]
        # The patch set that trained the first run joins those given, if it is still in its place.
        if self.runs and (home := training_set(self.runs[0])):
            is_given = any(data.folder and data.folder.samefile(home.name) for data in self.datasets)
            self.datasets += [] if is_given else [home]
        self.darth = read_scored(darth) if (darth := self.one("darth")) else None
        self.scores = _read_scores(scores) if (scores := self.one("predict")) else None

    def all(self, kind: str) -> list[Any]:
        return self._by_kind.get(kind, [])

    def one(self, kind: str) -> Any:
        """Or None."""
        return next(iter(self.all(kind)), None)

    def subject(self, run: Model) -> str:
        """What a check calls one of `runs`."""
        return f"The run “{run_name(run)}”" if len(self.runs) > 1 else "The run"

    def notes(self, kind: str) -> set[str]:
        """What the column `note` of an analysis says of its run and its people."""
        if not (source := self.one(kind)):
            return set()
        table = read_cells(side_table(source, "summary") or source, *_COLUMNS[kind])
        cells: list[str] = (
            [] if (column := table.find("note")) is None else table.text(column).unique().to_list()
        )
        return {note for cell in cells for note in cell.split("; ")}


def run_name(run: Model) -> str:
    """One of several traits goes by the name of their run."""
    if not run.folder:
        return run.method
    folder = run.folder.resolve()
    return (
        folder.parents[1] if folder.parent.name == "traits" and "borrowed" in run.manifest else folder
    ).name


def inputs_of(manifest: Mapping[str, Any]) -> list[str]:
    """The paths that a run was made from, which its messages may name."""
    given = [each if isinstance(each, list) else [each] for each in manifest.get("inputs", {}).values()]
    return [path for path in chain(*given) if isinstance(path, str)]


def _read_scores(source: TableSource) -> pl.DataFrame:
    """With a `genetic_score`, which in another program's table is its only one."""
    scores = read_result(source, ["IID", "score"], if_there=_SCORES.split())
    return scores if "genetic_score" in scores else scores.with_columns(genetic_score="score")


def _recognise(given: TableSource | Model | Dataset) -> Input:
    if isinstance(given, Model | Dataset):
        return "run" if isinstance(given, Model) else "patches", given
    if isinstance(given, Path) and not given.is_file():
        return read_manifest(given, "study", "patches", "run", "comparison")["format"], given
    with open_table(table := main_table(given), Vocabulary.of(*chain(*_COLUMNS.values()))) as reader:
        header = reader.header or []
    names = set(map(plain_name, header))
    found = [kind for kind, columns in _COLUMNS.items() if names >= set(map(plain_name, columns))]
    if not found and not ("iid" in names and any(map(PATCH.fullmatch, header))):
        lost = f". {_WHOLE}" if isinstance(table, Frame) else ", or has lost its header."
        raise InputError(
            table,
            f"is not the main table of {', '.join(_COLUMNS)} or darth{lost} Give phenotypes with --pheno, "
            "summary statistics with --sumstats and genes with --genes.",
        )
    kind = found[0] if found else "darth"
    return kind, Frame(table.table, kind) if isinstance(table, Frame) else table


def read_side(
    main: TableSource, name: str, required: Sequence[str], optional: Sequence[str] = ()
) -> pl.DataFrame:
    """`read_result` for a table that must come with `main`."""
    if side := side_table(main, name):
        return read_result(side, required, optional)
    if isinstance(main, Frame):
        raise InputError(main, f"comes without its table {name!r}. {_WHOLE}")
    cure = "Keep a command's tables together, under one name."
    raise InputError(main, f"needs {beside(main, name).name} beside it. {cure}")
