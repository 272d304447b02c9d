"""The labels of a reference's people, and the table of those that a cohort's people are given."""

import logging
from collections import Counter
from dataclasses import replace

import numpy as np
import polars as pl

from ..base.errors import InputError, UserError, examples
from ..base.people.columns import join_side_table, value_columns
from ..base.people.tables import read_any_header
from ..base.sources import Frame, TableSource
from ..base.tables.spelling import spelling
from ..base.tables.text import Table
from ..genotypes.cohort import Cohort
from .ancestry import assign_ancestry
from .likeness import is_foreign, is_placed
from .projection import Projection

log = logging.getLogger(__name__)

UNASSIGNED = "unassigned"
_LABEL_COLUMNS = ["ancestry", "label", "super_pop", "super_population", "superpopulation_code"]
_LABEL_COLUMNS += ["superpopulation_name", "population", "pop", "population_code", "group"]
_BARE_HEADERS = {2: ["IID", "label"], 3: ["FID", "IID", "label"]}
_FEW_PEOPLE = 20


def read_labelled(
    reference: Cohort, labels: TableSource, column: str | None, id_column: str | None
) -> tuple[Cohort, np.ndarray]:
    """The people of `reference` who have a label, and their labels."""
    label_of = _read_labels(labels, reference.ids, column, id_column)
    if len(label_of) < len(reference.ids):
        keep = pl.DataFrame({"IID": list(label_of), "label": list(label_of.values())})
        reference = Cohort(replace(reference.given, keep=Frame(keep, "labels"), id_column=None))
    return reference, np.array([label_of[name] for name in reference.ids])


def label_cohort(projection: Projection, labels: np.ndarray) -> pl.DataFrame:
    """The table of `genoprep.ancestry`."""
    typed = ~np.isnan(projection.scores).any(axis=1)
    if not typed.any():
        raise UserError(
            f"Nobody in {projection.cohort.name} has a genotype at the variants of the reference."
        )
    scores, coverage = projection.scores[typed], projection.coverage[typed]
    assigned = assign_ancestry(scores, coverage, projection.components, labels)
    rows = pl.Series(np.cumsum(typed) - 1).set(pl.Series(~typed), None)
    outliers = pl.Series(assigned.outliers | is_foreign(projection)[typed]).gather(rows)
    nearest, placed = pl.Series(assigned.labels).gather(rows), pl.Series(is_placed(projection))
    table = projection.table().select(
        "IID",
        pl.when(placed, ~outliers).then(nearest).otherwise(pl.lit(UNASSIGNED)).alias("ancestry"),
        pl.exclude("IID"),
        distance=pl.Series(assigned.distances.round(2)).gather(rows),
        outlier=outliers.cast(pl.Int8),
        coverage=pl.Series(projection.coverage.round(4)),
        nearest=nearest,
    )
    counts = Counter(table["ancestry"])
    log.info("Ancestry: %s.", ", ".join(f"{name} {count:,}" for name, count in counts.most_common()))
    if unassigned := counts[UNASSIGNED]:
        sparse = int((~placed).sum())
        log.info(
            "Of the unassigned, %s are unlike every label of the reference, and %s have too few genotypes.",
            f"{unassigned - sparse:,}", f"{sparse:,}",
        )  # fmt: skip
    return table


def _read_labels(
    path: TableSource, ids: list[str], column: str | None, id_column: str | None
) -> dict[str, str]:
    """The label of each person of the reference who has one."""
    table = read_any_header(path, ids, *_LABEL_COLUMNS, *filter(None, [column, id_column]))
    if table.header is None:
        if table.width not in _BARE_HEADERS:
            raise InputError(path, "has no header line. Name its columns, with IID and label among them.")
        table = replace(table, header=_BARE_HEADERS[table.width])
    people = join_side_table(table, ids, id_column)
    words = people.text(column or _label_column(people.table))
    spellings = {spelling(word): word for word, _ in reversed(Counter(words).most_common()) if word}
    label_of = {name: spellings[spelling(word)] for name, word in zip(ids, words, strict=True) if word}
    label_of = {name: label for name, label in label_of.items() if spelling(label) != UNASSIGNED}
    names = list(label_of.values())
    sizes = Counter(names)
    if len(sizes) < 2 or len(names) < 2 * len(sizes):
        problem = f"gives {len(sizes):,} labels to {len(names):,} people of the reference ({examples(ids)})."
        raise InputError(path, f"{problem} Two or more labels are needed, each for many people.")
    if small := [name for name, size in sizes.items() if size < _FEW_PEOPLE]:
        log.warning("%s: too few people have the label %s to place others surely.", path, examples(small))
    if len(names) < len(ids):
        log.info(
            "%s people of the reference have no label, and are left out of it.", f"{len(ids) - len(names):,}"
        )
    return label_of


def _label_column(table: Table) -> str:
    others = value_columns(table)
    found = table.find(*(others if len(others) == 1 else _LABEL_COLUMNS))
    if found is None:
        problem = f"does not show which column holds the labels: {examples(table.header or [], 15)}."
        raise InputError(table.path, f"{problem} Pass --label-column.")
    log.info("%s: labels are taken from column %r.", table.path, table.text(found).name)
    return table.text(found).name
