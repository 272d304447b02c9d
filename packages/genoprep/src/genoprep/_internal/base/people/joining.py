"""Tables of people: phenotypes, covariates and ID lists, joined to a cohort by ID."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from ..errors import InputError, examples
from ..sources import TableLike, TableSource, as_source
from ..tables.formulas import guarded
from ..tables.spelling import spelling, whole_number
from ..tables.text import MISSING_TEXT, Table
from .missing import NONE, PLINK_MISSING, MissingCodes, as_numbers, likely_codes, spans_minus_nine
from .tables import JOINED_ID, id_columns, read_any_header, read_ids, read_people_table, with_plink_names

log = logging.getLogger(__name__)

CASE_WORDS = {"case": 1.0, "affected": 1.0, "yes": 1.0, "true": 1.0}
CASE_WORDS |= {"control": 0.0, "unaffected": 0.0, "no": 0.0, "false": 0.0}
_OR_NAME_CODES = "and name any other code for a missing value with --missing."
_SEXES = {"1": 1, "m": 1, "male": 1, "2": 2, "f": 2, "female": 2}


def unique_ids(path: TableSource, iids: Sequence[str], fids: Sequence[str] | None = None) -> list[str]:
    """A name for each person: the IID if those are unique, else FID_IID."""
    ids = list(iids)
    if len(set(ids)) < len(ids) and fids is not None:
        ids = [f"{fid}_{iid}" for fid, iid in zip(fids, iids, strict=True)]
        if len(set(ids)) == len(ids):
            log.info("%s: IIDs repeat between families, so people are named FID_IID.", path)
    repeated = {name for name, count in Counter(ids).items() if count > 1}
    if repeated:
        names = dict.fromkeys(iid for iid, name in zip(iids, ids, strict=True) if name in repeated)
        raise InputError(path, f"lists a person more than once: {examples(names)}. Give each person one ID.")
    return ids


def sex_codes(values: Sequence[str]) -> list[int | None]:
    """1 for male and 2 for female, as PLINK has it; None where unknown."""
    codes = {value: _SEXES.get(str(whole_number(value) or spelling(value))) for value in set(values)}
    return [codes[value] for value in values]


@dataclass(frozen=True)
class People:
    """A table's rows for the people of a cohort. Each method gives a value per person, in cohort order."""

    table: Table
    listed: np.ndarray  # whether the table has a row for each person of the cohort
    missing: MissingCodes = field(default_factory=MissingCodes)
    whole: Table | None = None  # with everyone's rows, where `table` may have only some

    def name(self, column: str) -> str:
        """As the header spells it."""
        return (self.table.header or [])[self.table.require(column)]

    def cells(self, column: str) -> pl.Series:
        """A cell per row of the table, which is NA for a code that the user named."""
        return self.missing.blank(self.table, self.table.require(column))

    def text(self, column: str) -> list[str | None]:
        cells = iter(self.cells(column))
        values = [next(cells) if listed else "" for listed in self.listed]
        return [None if value.casefold() in MISSING_TEXT else value for value in values]

    def written(self, column: str) -> np.ndarray:
        """Float64 values, NaN where missing. -9 is as any other, except in a .fam."""
        values = np.full(len(self.listed), np.nan)
        values[self.listed] = self.table.parse(self.cells(column)).to_numpy()
        if ".fam" in map(str.lower, self.table.path.suffixes):
            values[values == PLINK_MISSING] = np.nan
        return values

    def numbers(self, column: str) -> np.ndarray:
        """As `written`, but -9 is missing, as in PLINK, unless it lies among the other values."""
        values = self.written(column)
        if PLINK_MISSING in values and not self.has_true_minus_nine(column):
            values[values == PLINK_MISSING] = np.nan
        return values

    def whole_column(self, column: str) -> np.ndarray:
        """The numbers of every row of the file, so that a code means the same whoever is chosen."""
        cells = self.missing.blank(self.whole or self.table, self.table.require(column))
        values = as_numbers(cells).to_numpy()
        return values[np.isfinite(values)]

    def has_true_minus_nine(self, column: str) -> bool:
        values = self.whole_column(column)
        codes = [] if self.has_no_codes(column) else likely_codes(values[values != PLINK_MISSING])
        return spans_minus_nine(values[~np.isin(values, codes)])

    def has_no_codes(self, column: str) -> bool:
        """Whether the user has said so of the values that are left."""
        return NONE in self.missing.of(self.table, self.table.require(column))

    def is_binary(self, column: str) -> bool:
        """Whether the column holds only case and control words, or only 0, 1 and 2."""
        if any(value and value.casefold() in CASE_WORDS for value in self.text(column)):
            return True
        values = self.numbers(column)
        return set(values[~np.isnan(values)]) <= {0, 1, 2}

    def status(self, column: str, *, coding: str | None = None, if_counts: str = "") -> np.ndarray:
        """1 for a case, 0 for a control and NaN for neither.

        `coding` is 0/1 or 1/2. `if_counts` is further advice for a column that holds 0, 1 and 2.
        """
        words = [value.casefold() if value else None for value in self.text(column)]
        if any(word in CASE_WORDS for word in words):
            unknown = sorted({word for word in words if word and word != "-9"} - set(CASE_WORDS))
            if unknown:
                problem = f"column {column!r} mixes case and control words with {examples(unknown)}."
                raise InputError(self.table.path, f"{problem} Write case, control or NA, {_OR_NAME_CODES}")
            status = np.array([CASE_WORDS.get(word or "", np.nan) for word in words])
        else:
            status = self._decode(column, self.numbers(column), coding, if_counts)
        cases, controls = int((status == 1).sum()), int((status == 0).sum())
        missing = len(status) - cases - controls
        log.info("%s: %s.", self.name(column), f"{cases:,} cases, {controls:,} controls, {missing:,} missing")
        return status

    def _decode(self, column: str, values: np.ndarray, coding: str | None, if_counts: str) -> np.ndarray:
        found = {float(value) for value in np.unique(values[~np.isnan(values)])}
        shown = examples((f"{value:g}" for value in sorted(found)), 5) or "no values"
        if not found <= ({0, 1} if coding == "0/1" else {0, 1, 2}):
            problem = f"column {column!r} holds {shown}, which is not a case-control coding."
            raise InputError(self.table.path, f"{problem} Use 0/1, 1/2 or case/control, {_OR_NAME_CODES}")
        if coding is None and found not in ({0, 1}, {1, 2}):
            cure = (
                f"If 0 means missing, 1 control and 2 case, pass --coding 1/2. {if_counts}".strip()
                if len(found) == 3
                else "With one class, cases cannot be told from controls. Check the column, or pass --coding."
            )
            raise InputError(self.table.path, f"column {column!r} holds {shown} for the cohort. {cure}")
        if coding == "1/2" or 2 in found:
            return np.where(values == 0, np.nan, values - 1)
        return values


def read_people(
    source: TableLike, cohort: Sequence[str], *columns: str, id_column: str | None = None
) -> People:
    """Join the table or ID list `source` to the IDs of `cohort`. `columns` must be in its header.

    `id_column` names the column of IDs, or is `FID_IID` to join those two with an underscore.
    """
    path, names = as_source(source), [*columns, *filter(None, [id_column])]
    if columns:
        table = with_plink_names(read_any_header(path, cohort, *names), "PHENO", id_column)
    else:
        table = _passing(read_people_table(path, *names))
    for column in columns:
        table.require(column)
    return join_people(table, cohort, id_column=id_column)


def _passing(table: Table) -> Table:
    """Of the table of `qc --samples`, the people who are kept. Any other `status` may be a trait."""
    if any(table.find(name) is None for name in ("call_rate", "heterozygosity", "status")):
        return table
    kept = table.take(np.flatnonzero(table.text(table.require("status")).str.to_lowercase() == "kept"))
    if not kept.n_rows:
        raise InputError(table.path, "gives nobody the status kept. To use them anyway, remove that column.")
    log.info("%s: %s people failed QC, and are left out.", table.path, f"{table.n_rows - kept.n_rows:,}")
    return kept


def join_people(table: Table, cohort: Sequence[str], *, id_column: str | None = None) -> People:
    """As `read_people`, for a table that has been read."""
    path = table.path
    if not table.n_rows:
        raise InputError(path, "lists nobody.")
    if table.header is None and table.n_rows == 1 and len(set(table.row(0)) & set(cohort)) > 1:
        raise InputError(path, "has several people on one line. Give one a line.")
    if id_column == JOINED_ID and id_columns(table, id_column)[0] is None:
        raise InputError(path, f"has no FID column, which --id-column {JOINED_ID} needs.")
    table = table.distinct()  # a row that is repeated whole says nothing new
    iids, fids = read_ids(table, id_column)
    ids = unique_ids(path, iids, fids)
    known = set(cohort)
    # An ID of the user's own may begin with an apostrophe that was taken for a formula's guard.
    ids = max(ids, guarded(pl.Series(ids)).to_list(), key=lambda names: len(known.intersection(names)))
    row_of = {name: row for row, name in enumerate(ids)}
    listed = np.array([name in row_of for name in cohort], dtype=bool)
    if not listed.any():
        joined = [f"{fid}_{iid}" for fid, iid in zip(fids or [], iids, strict=False)]
        raise InputError(
            path,
            f"shares no ID with the cohort. It has {examples(ids)}; the cohort has "
            f"{examples(cohort)}. {_likely_fix(table, ids, joined, known)}",
        )
    if (unknown := len(ids) - int(listed.sum())) > 0:
        shown = examples(name for name in ids if name not in known)
        log.info(
            "%s: %s of %s people are not in the cohort (%s).", path, f"{unknown:,}", f"{len(ids):,}", shown
        )
    return People(table.take([row_of[name] for name in cohort if name in row_of]), listed, whole=table)


def _likely_fix(table: Table, ids: list[str], joined: list[str], cohort: set[str]) -> str:
    if not cohort.isdisjoint(joined):
        return f"The cohort joins FID and IID: pass --id-column {JOINED_ID}."
    for column, name in enumerate(table.header or []):
        if table.text(column).is_in(pl.Series(list(cohort)).implode()).mean() > 0.5:  # type: ignore[operator]
            name = name if name and table.had_header else str(column + 1)
            return f"Column {name!r} matches: pass --id-column {name}."
    if not cohort.isdisjoint(name.rpartition("_")[2] for name in ids):
        return (
            "The table joins FID and IID with an underscore and the cohort does not: give it an IID column."
        )
    if not {name.rpartition("_")[2] for name in cohort}.isdisjoint(ids):
        return f"The cohort joins FID and IID: add an FID column and pass --id-column {JOINED_ID}."
    if not {name.lstrip("0") for name in cohort}.isdisjoint(
        name.removesuffix(".0").lstrip("0") for name in ids
    ):
        return "They match as numbers: a spreadsheet may have rewritten them. Save the IDs as text."
    if not {name.casefold() for name in cohort}.isdisjoint(name.casefold() for name in ids):
        return "They differ in letter case only: spell them as the cohort does."
    return "Check that both describe the same people, or name the ID column with --id-column."
