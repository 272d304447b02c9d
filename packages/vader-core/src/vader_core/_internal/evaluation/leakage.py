"""The checks on the people to be evaluated, by what each model marks of them. Copies are set aside."""

import logging
from collections.abc import Iterable

import polars as pl

from ..base.errors import UserError
from ..base.people.gwas_people import IN_GWAS
from ..base.tables.text import MISSING_TEXT, Table
from ..data.checks import Check
from ..data.results import side_table
from ..data.trait_rows import rows_of_trait, side_rows
from ..models.leakage import signature
from ..models.leakage.gwas import check_record
from ..models.leakage.kin import COPIES, RELATIVES, SAME_CALLS, check_kin
from ..models.leakage.probes import COLUMNS
from .outcomes import UNRELATED
from .predictions import covariate_basis, listed_ids, read_cells

log = logging.getLogger(__name__)

HELD_OUT = "held_out"  # a check that is listed only if it fails

_WORDS = {
    IN_GWAS: ("true", "false"),
    "kin": ("copy", "relative"),
    "searched": (SAME_CALLS, COPIES, RELATIVES),
}


def read_marks(table: Table, id_column: str | None) -> pl.DataFrame:
    """`IID`, and what `predict` says of leakage in its table and beside it."""
    marks = _marks(table, id_column)
    if not (side := side_table(table.path, "leakage")):
        return marks
    rows = side_rows(read_cells(side), rows_of_trait(table, None)[0])
    return marks.join(_marks(rows, None), on="IID", how="left") if rows.n_rows else marks


def _marks(table: Table, id_column: str | None) -> pl.DataFrame:
    columns = {"IID": pl.Series(listed_ids(table, id_column), dtype=pl.String)}
    for name, words in _WORDS.items():
        if (column := table.find(name)) is not None:
            cells = table.text(column).str.to_lowercase()
            if len(odd := (~cells.is_in([*words, *MISSING_TEXT])).arg_true()):
                problem = f"{cells[odd[0]]!r} in column {name!r} is not {', '.join(words)} or NA."
                raise table.error(odd[0], f"{problem} Mend it, or rename a column of your own.")
            cells = cells.replace(list(MISSING_TEXT), None)
            columns[name] = cells == "true" if name == IN_GWAS else cells
    if all(table.find(name) is not None for name in COLUMNS):
        columns |= {name: table.numbers(table.require(name)) for name in COLUMNS}
    return pl.DataFrame(columns)


def check_people(
    marks: pl.DataFrame, outcomes: pl.DataFrame, *, quantitative: bool, people: str
) -> list[Check]:
    """Of one model, on those of `outcomes` who did not train it. `people` names them, as `test` does.

    `marks` has `IID`, and may have the columns of `read_marks`, `split` and `covariate_score`.
    """
    everyone = outcomes.join(_completed(marks), on="IID")
    own = everyone.filter(pl.col("split").ne_missing("train"))
    trained = len(everyone) - len(own)
    sentence = f"By their IDs, {trained:,} of the {len(everyone):,} {people} people trained the model."
    counts = {
        "people": len(own),
        COPIES: len(own.filter(kin="copy")),
        RELATIVES: len(own.filter(kin="relative")),
    }
    reach = own["searched"][0] if own["searched"].n_unique() == 1 else None
    own = own.filter(pl.col("kin").ne_missing("copy"))
    return [
        *([Check(HELD_OUT, "failed", sentence)] if trained else []),
        check_record({people: own}),
        _signature(own, quantitative, people),
        *check_kin({people: counts}, reach),
    ]


def set_kin_apart(marks: Iterable[pl.DataFrame], outcomes: pl.DataFrame) -> pl.DataFrame:
    """`outcomes` without the copies and, if some have relatives, with a group `UNRELATED` of the others.

    What any model marks holds for all, so that their rows are of the same people.
    """
    tied = pl.concat(_completed(table)["IID", "kin"] for table in marks).join(outcomes, "IID", "semi")
    copies, relatives = (tied.filter(kin=kind)["IID"].implode() for kind in ("copy", "relative"))
    kept = outcomes.filter(~pl.col("IID").is_in(copies))
    found = f"{len(outcomes) - len(kept):,} of the {len(outcomes):,} people to evaluate are copies"
    if kept["label"].n_unique() < 2:
        raise UserError(
            f"{found} of people whom a model has seen, which leaves too few. Evaluate other people, or make "
            "the split with `genoprep split --genotypes`, which keeps copies together."
        )
    if len(kept) < len(outcomes):
        log.warning("%s, and are left out.", found)
    if not (related := kept["IID"].is_in(relatives)).any():
        return kept
    return kept.with_columns(
        pl.concat_list("groups", pl.when(~related).then(pl.lit(UNRELATED))).list.drop_nulls()
    )


def _completed(marks: pl.DataFrame) -> pl.DataFrame:
    lacking = [name for name in ("split", "kin", "searched") if name not in marks]
    return marks.with_columns(pl.lit(None, pl.String).alias(name) for name in lacking)


def _signature(table: pl.DataFrame, quantitative: bool, people: str) -> Check:
    if COLUMNS[0] not in table:
        problem = "The predictions came with no probes of a GWAS, by which its people would show."
        return Check(signature.NAME, "not checked", problem)
    table = table.drop_nulls([name for name in (*COLUMNS, "covariate_score") if name in table])
    labels = table["label"].to_numpy()
    return signature.check_signature(
        table, labels, covariate_basis(table), quantitative=quantitative, people=people
    )
