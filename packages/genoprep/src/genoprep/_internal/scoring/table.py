"""A score's rows of the result, with the reason for each number that is withheld."""

import logging
import math
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from ..base.errors import UserError
from ..base.records import record
from ..genome.tables import first_true

if TYPE_CHECKING:
    from .reference import Ancestries

log = logging.getLogger(__name__)

_DIGITS = 9  # from the first of the largest weight
_UNEVEN = 0.01  # of coverage, between people

col = pl.col


@record()
class ScoreTable:
    ids: pl.Series
    min_coverage: float
    ancestries: "Ancestries | None"

    def scored(
        self,
        name: str,
        numbers: dict[str, np.ndarray],
        lacking: pl.Series,
        largest: float,
        fault: UserError | None,
    ) -> pl.DataFrame:
        """`numbers` are the result's columns, and with a reference the coverage that is `shared` with it.

        `lacking` notes each person's absent chromosomes. The `largest` weight sets the decimals. A `fault` is
        why the reference is of no use for this score.
        """
        table = pl.DataFrame({"IID": self.ids, **numbers}, nan_to_null=True)
        decimals = max(0, _DIGITS - math.ceil(math.log10(largest)))
        withheld = pl.coalesce(
            self._too_low(col("coverage"), "of the score's variance was observed"),
            pl.format("The person has {}.", pl.lit(lacking)),
        )
        table = table.with_columns(
            pl.when(withheld.is_null()).then(col("score", "filled_score").round(decimals) + 0.0),
            col("coverage").round(6).abs(),
            note=withheld,
        )
        if self.ancestries:
            note = pl.coalesce(
                "note", pl.lit(fault and str(fault), pl.String), *self._unplaced(self.ancestries)
            )
            table = table.with_columns(
                pl.when(note.is_null()).then(col("z").round(4) + 0.0),
                pl.when(note.is_null()).then(col("percentile").round(2)),
                note=note,
            )
        _summarise(name, table)
        return self._in_order(name, table)

    def unscored(self, name: str, fault: str) -> pl.DataFrame:
        numbers = dict.fromkeys(self._numbers, pl.lit(None, pl.Float64))
        return self._in_order(name, self.ids.to_frame("IID").with_columns(**numbers, note=pl.lit(fault)))

    @property
    def _numbers(self) -> list[str]:
        return ["score", "coverage", *["z", "percentile"] * bool(self.ancestries), "filled_score"]

    def _in_order(self, name: str, table: pl.DataFrame) -> pl.DataFrame:
        return table.select("IID", pl.lit(name).alias("weights"), *self._numbers, "note")

    def _too_low(self, share: pl.Expr, what: str) -> pl.Expr:
        share = share.round(9).abs()
        tenths = (share * 1000).round(6).cast(pl.Int64)
        template = f"Only {{}}.{{}}% {what}, and --min-coverage is {self.min_coverage:g}."
        text = pl.format(template, tenths // 10, tenths % 10)
        return pl.when(share == 0).then(pl.lit(f"None {what}.")).when(share < self.min_coverage).then(text)

    def _unplaced(self, ancestries: "Ancestries") -> list[pl.Expr]:
        reasons = {
            "Too few genotypes to tell the person's ancestry.": pl.Series(~ancestries.placed),
            "The reference has nobody of a like ancestry.": pl.Series(ancestries.foreign),
            "The score does not vary in the reference.": col("z").is_null(),
        }
        shared = self._too_low(
            col("shared"), "of the score's variance is in both the person and the reference"
        )
        return [shared, first_true(reasons)]


def _summarise(name: str, table: pl.DataFrame) -> None:
    scored = table.drop_nulls("score")
    counts = f"{len(scored):,} of {len(table):,} people scored"
    log.info("%s: %s, coverage %.1f%%.", name, counts, 100 * table["coverage"].to_numpy().mean())
    if len(noted := table.drop_nulls("note")):
        person, note = noted.select("IID", "note").row(0)
        log.warning("%s: %s people have NA. The note of %r: %s", name, f"{len(noted):,}", person, note)
    if len(scored) and np.ptp(scored["coverage"].to_numpy()) > _UNEVEN:
        better = "z" if "z" in table else "filled_score"
        log.warning("%s: missing calls add nothing to a sum, so compare people by `%s`.", name, better)
