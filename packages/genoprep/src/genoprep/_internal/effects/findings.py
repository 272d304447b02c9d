"""What the rows show about a file as a whole. It is gathered part by part, and is the same for any parts."""

import logging

import polars as pl

from ..base.errors import InputError, examples
from ..base.tables.frames import place_of
from .choices import SeveralSetsError
from .fields import EFFECTS, P_VALUES, TRAIT, first_of
from .layout import Layout

log = logging.getLogger(__name__)

_BELOW_ANY_FLOAT = 324.0
_FREQUENCY = "effect_allele_frequency"
# The fields that a reason to leave a row out points to.
_FAULTY = {
    "bad_chromosome": ["chromosome"],
    "bad_position": ["base_pair_location"],
    "bad_p_value": [*P_VALUES, "z"],
    "bad_effect": [*EFFECTS, "z"],
    "bad_allele": ["effect_allele"],
}

Tally = dict[str, tuple[int, int]]  # how many rows have each label, and the first one's line

col = pl.col


class Findings:
    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self.chromosomes: set[str] = set()
        self._studies: set[str] = set()
        self._n_usable = self._n_frequencies = self._n_zeros = 0
        self._highest_frequency, self._highest_log_p = 0.0, _BELOW_ANY_FLOAT
        self._faults: Tally = {}
        self._unreadable: Tally = {}

    def add(self, rows: pl.DataFrame, chosen: pl.DataFrame) -> None:
        """The next `rows` from `convert`, of which the caller has `chosen` some by their p-values."""
        frequencies = rows["af"].filter(rows["status"].is_null())
        self.chromosomes.update(rows["chrom"].unique().drop_nulls())
        self._studies.update(rows["study"].drop_nulls().unique())
        self._n_usable += len(frequencies)
        self._n_frequencies += frequencies.count()
        self._highest_frequency = frequencies.drop_nulls().to_numpy().max(initial=self._highest_frequency)
        log_p = chosen["neg_log_10_p_value"]
        self._n_zeros += int(log_p.is_infinite().sum())
        self._highest_log_p = log_p.filter(log_p.is_finite()).to_numpy().max(initial=self._highest_log_p)
        _tally(self._faults, chosen, "status")
        _tally(self._unreadable, chosen, "unreadable")

    @property
    def may_change_rows(self) -> bool:
        """Whether `conclude` may call for another p-value or frequency in the rows so far."""
        return self._n_zeros > 0 or self._doubts_frequency

    def conclude(self) -> dict[str, pl.Expr]:
        """Stop or warn as the whole file calls for. Returns the changes to make to its rows."""
        changes = self._settle_zeros()
        self._check_file()
        self._check_rows()
        if self.layout.by_custom:  # even a frequency that is not used may show which allele the file is about
            changes["stated_af"] = col("af")
        if self._frequency_looks_minor():
            changes["af"] = pl.lit(None, pl.Float64)
        return changes

    def _settle_zeros(self) -> dict[str, pl.Expr]:
        """Rank first the p-values of 0 that no statistic explains."""
        if not self._n_zeros:
            return {}
        log.warning(
            "%s: %s rows have p = 0 and no statistic to derive p from. They get −log10 p = %g.",
            *(self.layout.path, f"{self._n_zeros:,}", self._highest_log_p),
        )
        return {"neg_log_10_p_value": col("neg_log_10_p_value").clip(upper_bound=float(self._highest_log_p))}

    def _check_file(self) -> None:
        layout, studies = self.layout, sorted(self._studies)
        if layout.study not in studies and (layout.study or len(studies) > 1):
            held = f"holds {examples(studies, 12)} in column {layout.columns['study']!r}"
            cure = f"Choose one with --column {TRAIT}=NAME."
            raise SeveralSetsError(layout.path, f"{held}. {cure}", TRAIT, studies)
        if layout.effects_come_from_z and not layout.has("standard_error"):
            log.warning(
                "%s has Z scores and no effect sizes. beta and its standard error are approximated from Z, "
                "N and the frequency: their ratio is exact, but their scale is not the trait's.",
                layout.path,
            )

    def _check_rows(self) -> None:
        """Stop if nothing is usable; otherwise point at malformed values."""
        path, columns = self.layout.path, self.layout.columns
        for reason, (count, line) in self._faults.items():
            if reason in _FAULTY:
                name = columns.get(first_of(_FAULTY[reason], columns) or "", "ID")
                problem = f"column {name!r} is unreadable or out of range in {count:,} rows ({reason})"
                log.warning("%s: %s, first on %s.", path, problem, place_of(path, line))
        for name, (count, line) in self._unreadable.items():
            log.warning(
                "%s: column %r is no number in %s rows, first on %s. There it counts as missing.",
                *(path, name, f"{count:,}", place_of(path, line)),
            )
        if not self._n_usable and self._faults and "status" not in columns:
            found = ", ".join(
                f"{reason} ({count:,}, first on {place_of(path, line)})"
                for reason, (count, line) in self._faults.items()
            )
            cure = "Check the columns, or name them with --column FIELD=NAME."
            raise InputError(path, f"has no usable row: {found}. {cure}")

    @property
    def _doubts_frequency(self) -> bool:
        layout = self.layout
        is_named = _FREQUENCY in layout.chosen or layout.dialect.raw
        return _FREQUENCY in layout.columns and not is_named and self._highest_frequency <= 0.5

    def _frequency_looks_minor(self) -> bool:
        layout, field = self.layout, _FREQUENCY
        if not self._doubts_frequency or self._n_frequencies < 10:
            return False
        log.warning(
            "%s: column %r never exceeds 0.5, so it may be the minor allele's frequency and is not used. "
            "If it is the effect allele's, pass --column %s=%s.",
            *(layout.path, layout.columns[field], field, layout.columns[field]),
        )
        return True


def _tally(tally: Tally, rows: pl.DataFrame, column: str) -> None:
    """Count the labels in `column`, in the order that they first appear."""
    if rows[column].count():
        labels = rows.select(column, "line").drop_nulls().group_by(column, maintain_order=True)
        for label, count, line in labels.agg(pl.len(), col("line").first()).iter_rows():
            before, first = tally.get(label, (0, line))
            tally[label] = before + count, first
