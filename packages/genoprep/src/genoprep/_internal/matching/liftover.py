"""Moving summary statistics or a variant list, of any length, to another genome build."""

import logging
from collections import Counter
from collections.abc import Callable, Iterator

import polars as pl

from ..base.errors import InputError
from ..base.tables.spools import Spool
from ..effects import STATISTICS
from ..effects.read import EffectsStream
from ..effects.ssf import rewrite
from ..genome.chain import Chain, mark_collisions
from ..genome.outcomes import KEPT, count_outcomes, report
from ..genome.reference import Reference
from ..genome.tables import IS_USABLE
from ..genome.variants import HUMAN_CODES, variant_name
from .effect_allele import check_against_reference

log = logging.getLogger(__name__)

col = pl.col


class Lifting:
    """Reads and lifts `stream`. Then come the rows that are `kept`, and after them all rows' `outcomes`.

    The rows wait on a spool by the place where they land, so those that collide come back together.
    """

    def __init__(
        self,
        stream: EffectsStream,
        chain: Chain,
        reference: Reference | None,
        spool_by: Callable[[str], Spool],
    ) -> None:
        self.chain, self.reference, self._spool_by = chain, reference, spool_by
        self.outcomes, self._landed = spool_by("line"), spool_by("place")
        # What `harmonize` and `gwas` write serves as a list too, but holds more.
        self._is_list = stream.layout.is_list and not stream.layout.has("other_allele")
        self._place = chain.target_place.alias("place")
        self._surveys: list[pl.DataFrame] = []
        self._counts: Counter[str] = Counter()
        self._filled: set[str] = set()  # the columns that have a value in a row that lifts
        self._swapped = pl.Series(dtype=pl.Boolean)  # of all rows of a list, and otherwise of those anchored

        chain.check(str(stream.layout.path), build=stream.layout.build)
        coded = spool_by("line")  # only the whole file shows whether 23 is X
        for rows in stream.parts():
            is_coded = rows["chrom"].is_in(list(HUMAN_CODES)).fill_null(False)
            coded.add(rows.filter(is_coded))
            self._lift(rows.filter(~is_coded))
        self.effects, self._changes = stream.conclude()
        self._human = self.effects.human and not chain.has_source("23")
        for rows in coded.drain():
            self._lift(self.effects.as_human(rows) if self._human else rows)
        chain.check(str(stream.layout.path), build=stream.layout.build, survey=pl.concat(self._surveys))

    def kept(self) -> Iterator[pl.DataFrame]:
        """In genome order, as GWAS-SSF, or a list as `variant` and its statistics."""
        parts = map(self._settle, self._landed.drain())
        if self.reference:  # it may have moved an indel any distance
            moved, self._filled = self._spool_by("place"), set()
            for rows in parts:
                self._set_aside(rows, moved)
            yield from map(self._as_written, moved.drain())
        else:
            yield from map(self._as_written, parts)
        self._check()

    def _lift(self, rows: pl.DataFrame) -> None:
        rows = rows.rename({"status": "problem"}).with_columns(variant=_names(rows), source="pos")
        self._surveys.append(self.chain.survey(rows.select("chrom", "pos", "problem").filter(IS_USABLE)))
        rows = self.chain.lift(rows, self.reference)
        self._note(rows.filter(~IS_USABLE))
        self._set_aside(rows.filter(IS_USABLE).drop("problem"), self._landed)

    def _set_aside(self, rows: pl.DataFrame, spool: Spool) -> None:
        self._filled.update(column.name for column in rows if column.count())
        spool.add(rows.with_columns(self._place))

    def _settle(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Those of a stretch of the new build that neither collide nor contradict the reference."""
        rows = mark_collisions(rows, rows.select(pos="source"))
        if self.reference:
            rows = self._oriented(self.reference.normalize(rows))
        self._note(rows)
        return rows.filter(IS_USABLE).drop("variant", "source", "problem")

    def _oriented(self, checked: pl.DataFrame) -> pl.DataFrame:
        """A list follows the new REF and ALT. Statistics keep their effect allele."""
        swapped = pl.when("swapped")
        if self._is_list:
            self._swapped.append(checked["swapped"])
            turned = {"beta": swapped.then(-col("beta")).otherwise("beta")}
        else:
            self._swapped.append(checked["swapped"].filter(checked["anchored"]))
            turned = {
                "ref": swapped.then("alt").otherwise("ref"),
                "alt": swapped.then("ref").otherwise("alt"),
                "effect_is_ref": pl.when("anchored").then("swapped").otherwise("effect_is_ref"),
            }
        return checked.with_columns(**turned).drop("swapped", "anchored")

    def _note(self, rows: pl.DataFrame) -> None:
        """Their outcomes, which are final."""
        lifted, status = pl.when(IS_USABLE).then(_names(rows)), col("problem").fill_null(KEPT)
        self.outcomes.add(rows.select("line", "id", "variant", lifted=lifted, status=status))
        self._counts.update(count_outcomes(rows["problem"]))

    def _as_written(self, rows: pl.DataFrame) -> pl.DataFrame:
        rows = rows.sort("place", "ref", "alt", "line").with_columns(**self._changes)
        if self._is_list:
            return rows.select(_names(rows), *(name for name in STATISTICS if name in self._filled))
        return rewrite(
            rows, self.effects.layout, human=self._human, states_ref="effect_is_ref" in self._filled
        )

    def _check(self) -> None:
        """Judge the file as a whole."""
        effects, reference = self.effects, self.reference
        if reference:
            reference.check(str(effects.path), self._counts)
        if reference and self._is_list:
            log.info("%s variants have REF and ALT exchanged on the new build.", f"{self._swapped.sum():,}")
        elif reference:
            check_against_reference(effects, self._swapped, reference.path)
        elif self._is_list:
            log.info("Without --fasta, REF is not checked: it may be ALT on the new build.")
        else:
            effects.warn_if_by_custom()
        report(self._counts, "Variants")
        if not self._counts[KEPT]:
            reason = max(sorted(self._counts), key=self._counts.__getitem__)
            cure = "Lifting needs chromosomes and positions on the chain's source build."
            problem = f"has no variant that {self.chain.path} lifts; most are {reason}."
            raise InputError(effects.path, f"{problem} {cure}")


def _names(rows: pl.DataFrame) -> pl.Expr:
    """CHROM:POS:REF:ALT, or as much of it as is known."""
    if rows["ref"].has_nulls() or rows["alt"].has_nulls():
        return variant_name().fill_null(pl.concat_str("chrom", "pos", separator=":"))
    return variant_name()
