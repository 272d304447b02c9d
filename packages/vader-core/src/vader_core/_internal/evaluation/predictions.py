"""A table of predictions, from `predict` or from any other program."""

import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import polars as pl

from ..base.errors import InputError, UserError, examples
from ..base.people.joining import People, unique_ids
from ..base.people.tables import JOINED_ID, id_columns, read_ids, read_people_table
from ..base.people.traits import SPLIT, read_parts
from ..base.sources import Frame, TableSource
from ..base.tables.text import Table
from ..data.nuisance import basis

log = logging.getLogger(__name__)

_SCORE = ("score", "SCORESUM", "PRS", "SUM")  # ours or PLINK 1's, then PLINK 1's, PRSice's and pgsc_calc's
_NOT_A_SCORE = "NAMED_ALLELE_DOSAGE_SUM"
_PROBABILITY = ("probability", "prob")
_MODEL = ("weights", "PGS")  # ours and pgsc_calc's, in a table with a row per person and score
PARTS = ("covariate_score", "genetic_score")  # what `predict` writes for a run with covariates
RISKS = ("risk", "from_age", "by_age")
_IS_RISK = pl.col("risk").is_null() | (
    pl.col("risk").is_between(0, 1) & (pl.col("from_age") < pl.col("by_age"))
)
_SUFFIXES = {".gz", ".zst", ".bz2", ".xz", ".tsv", ".csv", ".txt", ".parquet", ".sscore", ".profile", ".best"}


def read_predictions(
    table: Table,
    *,
    score_columns: Sequence[str],
    id_column: str | None,
    required: bool = True,
    risks: bool = False,
) -> pl.DataFrame:
    """`IID`, `score`, `split` (empty where the file gives none) and perhaps `probability` and `PARTS`.

    People without a prediction are left out. Unless `required`, that may be everyone. With `risks`, also
    any `RISKS`, which may be null.
    """
    path, probability = table.path, table.find(*_PROBABILITY)
    score = table.find(*score_columns)
    if score is None:
        score = _usual_score(table, probability)
    elif score != probability and table.find("score") not in (None, score):
        probability = None  # it belongs to the other score
    if not table.n_rows:
        raise InputError(path, "lists nobody.")
    ids = listed_ids(table, id_column)
    predictions = pl.DataFrame({"IID": ids, "score": table.numbers(score)}).with_columns(split=pl.lit(""))
    if table.find(SPLIT) is not None:
        parts = read_parts(People(table, np.ones(len(ids), bool)), SPLIT, strict=False)
        predictions = predictions.with_columns(split=parts)
    if probability is not None and (values := table.numbers(probability)).count():
        if len(outside := (~values.is_between(0, 1)).arg_true()):
            problem = f"{values[outside[0]]:g} in column {values.name!r} is not between 0 and 1."
            cure = "Divide a percentage by 100, and name any other number `score`."
            raise table.error(outside[0], f"{problem} {cure}")
        predictions = predictions.with_columns(probability=values)
    wanted = _parts_beside(table, score)
    if all(table.find(name) not in (None, score) for name in wanted):
        parts_of = {name: table.numbers(table.require(name)) for name in wanted}
        if all(part.count() for part in parts_of.values()):
            predictions = predictions.with_columns(**parts_of)
    if required and predictions.drop_nulls().is_empty():
        raise InputError(path, "gives nobody a prediction.")
    if risks and score == table.find("score") and all(table.find(name) is not None for name in RISKS):
        predictions = predictions.with_columns(**{name: table.numbers(table.require(name)) for name in RISKS})
        if len(odd := predictions.select(~_IS_RISK).to_series().arg_true()):
            problem = "`risk` must lie between 0 and 1, and `from_age` before `by_age`."
            raise table.error(odd[0], f"{problem} Use the table as `predict` wrote it.")
    return only_scored(path, predictions)


def only_scored(source: object, predictions: pl.DataFrame) -> pl.DataFrame:
    """Without the people whom `predict` gives NA, as for low coverage or a missing covariate."""
    numbers = [name for name in ("probability", *PARTS) if name in predictions and predictions[name].count()]
    scored = predictions.drop_nulls(["score", *numbers])
    if len(lacking := predictions.join(scored, on="IID", how="anti", maintain_order="left")["IID"]):
        log.warning("%s: %s people have no prediction (%s).", source, f"{len(lacking):,}", examples(lacking))
    return scored


def is_of_onset(table: Table) -> bool:
    """Whether `predict` wrote it for a run for age at onset, which gives risks and no probability."""
    risk, probability = table.find("risk"), table.find("probability")
    if risk is None or probability is None:
        return False
    return not table.numbers(probability).count() and bool(table.numbers(risk).count())


def covariate_basis(table: pl.DataFrame) -> np.ndarray:
    """All that a genetic score is adjusted for, in predictions that are joined to their outcomes."""
    held = [table[name].to_numpy() for name in (PARTS[0], "covariates") if name in table]
    return basis(np.column_stack([np.empty((len(table), 0)), *held]))


def listed_ids(table: Table, id_column: str | None) -> list[str]:
    """Of everyone in the table of one model, with a prediction or not."""
    return unique_ids(table.path, *read_ids(table, id_column))


def _parts_beside(table: Table, score: int) -> Sequence[str]:
    """Both for a column that includes the covariates. Any other is itself the genetic score."""
    return PARTS if score in (table.find("score"), table.find(*_PROBABILITY)) else PARTS[:1]


def by_model(tables: Mapping[str, Table]) -> dict[str, Table]:
    """A long table, as from `genoprep score`, holds a model for each of its `weights`."""
    parts = [(name, *part) for name, table in tables.items() for part in _models_in(table).items()]
    counts = Counter(own or name for name, own, _ in parts)
    return {(f"{name}: {own}" if own and counts[own] > 1 else own or name): part for name, own, part in parts}


def _models_in(table: Table) -> dict[str, Table]:
    if (column := table.find(*_MODEL)) is None or not table.n_rows:
        return {"": table}
    ids = table.text(id_columns(table)[1])
    if table.find("coverage") is None and ids.is_unique().all():  # perhaps the weights of a survey
        return {"": table}
    if len(nameless := (table.text(column) == "").arg_true()):
        raise table.error(
            nameless[0], f"names no score in column {table.text(column).name!r}. Mend or remove it."
        )
    rows = table.text(column).to_frame("model").with_row_index().group_by("model", maintain_order=True).all()
    return {model: table.take(own) for model, own in rows.iter_rows()}


def _usual_score(table: Table, probability: int | None) -> int:
    if (score := table.find(*_SCORE)) is not None:
        return score
    names = [name.upper() for name in table.header or []]
    for ending in "_SUM", "_AVG":  # PLINK 2's
        found = [i for i, name in enumerate(names) if name.endswith(ending) and name != _NOT_A_SCORE]
        if len(found) > 1:
            shown = examples((table.text(i).name for i in found), 10)
            raise InputError(table.path, f"has several scores ({shown}). Choose one with --score-column.")
        if found:
            return found[0]
    if probability is not None:
        return probability
    cure = "Give it a header line, such as `IID score`"
    if table.header:
        cure = f"Name one of its columns ({examples(table.header, 15)}) with --score-column"
    raise InputError(table.path, f"has no column 'score' or 'probability'. {cure}.")


def choose_id_columns(pheno: Table, tables: Sequence[Table], id_column: str | None) -> list[str | None]:
    """`id_column` or None, for `pheno` and then for each of `tables`.

    It holds for each table that has it, except predictions whose usual IDs match more phenotypes.
    """
    if id_column is None:
        return [None] * (1 + len(tables))

    def has(table: Table) -> bool:
        return (id_columns(table)[0] if id_column == JOINED_ID else table.find(id_column)) is not None

    own = id_column if has(pheno) or not any(map(has, tables)) else None
    known = set(read_ids(pheno, own)[0])

    def matches(table: Table, column: str | None) -> int:
        return len(known.intersection(read_ids(table, column)[0]))

    return [
        own,
        *(id_column if has(t) and matches(t, id_column) >= matches(t, None) else None for t in tables),
    ]


def read_cells(path: TableSource, *columns: str) -> Table:
    """A table of predictions. `columns` are further names that its header may hold."""
    return read_people_table(path, *_SCORE, *_PROBABILITY, *columns)


def short_names(sources: Sequence[TableSource]) -> list[str]:
    """Each file's name without its extensions, or every whole path if those names would repeat.

    A frame goes by its argument and, among several sources, its place.
    """
    paths = [source for source in sources if isinstance(source, Path)]
    if len({path.resolve() for path in paths}) < len(paths):
        raise UserError(f"A file is named twice among {examples(paths, 10)}. Name each once.")
    whole = len(set(map(_stem, paths))) < len(paths)

    def name(number: int, source: TableSource) -> str:
        if isinstance(source, Frame):
            return f"{source.argument}_{number}" if len(sources) > 1 else source.argument
        return str(source) if whole else _stem(source)

    return [name(*each) for each in enumerate(sources, 1)]


def _stem(path: Path) -> str:
    while path.suffix.lower() in _SUFFIXES:
        path = path.with_suffix("")
    return path.name
