"""Moving summary statistics or a variant list to another genome build.

A table of any length is worked on in heaps. Its rows are lifted in the file's order and heaped by where they
land, so that those which collide meet. The reference may move an indel, so they are heaped once more before
they are sorted. Their outcomes are heaped by line.
"""

import logging
from collections import Counter
from collections.abc import Callable, Iterator

import polars as pl

from ..base.errors import InputError
from ..base.tables.spools import Spool
from ..base.threads import ordered_map, stream_threads
from ..effects import STATISTICS
from ..effects.read import SpooledEffects
from ..effects.ssf import rewrite
from ..genome.chain import Chain, mark_collisions
from ..genome.outcomes import KEPT, count_outcomes, report
from ..genome.reference import Reference
from ..genome.tables import IS_USABLE
from ..genome.variants import variant_name
from .effect_allele import check_against_reference

log = logging.getLogger(__name__)

HEAP_ROWS = 2**18
_SAMPLED = 64  # rows of each heap, by which its bounds are set

col = pl.col


def lift_effects(
    effects: SpooledEffects,
    chain: Chain,
    reference: Reference | None,
    new_spool: Callable[[], Spool],
    on_outcomes: Callable[[pl.DataFrame], None],
) -> Iterator[pl.DataFrame]:
    """The rows that lift, as GWAS-SSF or a list as `variant` and its statistics, in genome order."""
    lifting = _Lifting(effects, chain, reference, new_spool)
    lifting.settle(lifting.land())
    lifting.check()
    for outcomes in lifting.outcomes.drain():
        on_outcomes(outcomes.sort("line"))
    yield from ordered_map(lifting.as_written, lifting.kept.drain(), stream_threads())


class _Lifting:
    def __init__(
        self,
        effects: SpooledEffects,
        chain: Chain,
        reference: Reference | None,
        new_spool: Callable[[], Spool],
    ) -> None:
        self.effects, self.chain, self.reference = effects, chain, reference
        self.landed, self.kept, self.outcomes = new_spool(), new_spool(), new_spool()
        # What `harmonize` and `gwas` write serves as a list too, but holds more.
        self.is_list = effects.layout.is_list and not effects.layout.has("other_allele")
        self.human = effects.human and not chain.has_source("23")
        chain.check(str(effects.path), build=effects.layout.build, parts=effects.sites(human=self.human))
        self.heap = self._heap_by_place()
        self.counts: Counter[str] = Counter()
        self.filled: set[str] = set()  # the columns that have a value in a row that is kept
        self.swapped = pl.Series(dtype=pl.Boolean)  # of all rows of a list, and otherwise of those anchored

    def _heap_by_place(self) -> pl.Expr:
        """Stretches of the new build with about `HEAP_ROWS` each, going by a sample."""
        step, place = max(HEAP_ROWS // _SAMPLED, 1), self.chain.target_place
        parts = self.effects.sites(human=self.human)
        sample = pl.concat(sites.sample(-(-len(sites) // step), seed=0) for sites in parts)
        sample = self.chain.lift(sample.with_columns(ref=pl.lit("A"), alt=pl.lit("C"))).filter(IS_USABLE)
        bounds = sample.select(place).to_series().sort().gather_every(_SAMPLED, offset=_SAMPLED)
        return pl.lit(bounds).search_sorted(place)

    def land(self) -> Iterator[pl.DataFrame]:
        """The rows that the chain lifts, by stretches of the new build."""
        for rows in ordered_map(self._lift, self.effects.parts(human=self.human), stream_threads()):
            self._note(rows.filter(~IS_USABLE))
            self.landed.deal(rows.filter(IS_USABLE), self.heap)
        return self.landed.drain()

    def _lift(self, original: pl.DataFrame) -> pl.DataFrame:
        named = original.rename({"status": "problem"}).with_columns(variant=_names(original), source="pos")
        return self.chain.lift(named, self.reference)

    def settle(self, stretches: Iterator[pl.DataFrame]) -> None:
        for rows in stretches:
            rows = mark_collisions(rows, rows.select(pos="source"))
            if self.reference:
                rows = self._oriented(self.reference.normalize(rows))
            self._note(rows)
            kept = rows.filter(IS_USABLE).drop("variant", "source", "problem")
            self.filled.update(column.name for column in kept if column.count())
            self.kept.deal(kept, self.heap)

    def _oriented(self, checked: pl.DataFrame) -> pl.DataFrame:
        """A list follows the new REF and ALT. Statistics keep their effect allele."""
        swapped = pl.when("swapped")
        if self.is_list:
            self.swapped.append(checked["swapped"])
            turned = {"beta": swapped.then(-col("beta")).otherwise("beta")}
        else:
            self.swapped.append(checked["swapped"].filter(checked["anchored"]))
            turned = {
                "ref": swapped.then("alt").otherwise("ref"),
                "alt": swapped.then("ref").otherwise("alt"),
                "effect_is_ref": pl.when("anchored").then("swapped").otherwise("effect_is_ref"),
            }
        return checked.with_columns(**turned).drop("swapped", "anchored")

    def _note(self, rows: pl.DataFrame) -> None:
        """Their outcomes, which are final."""
        lifted, status = pl.when(IS_USABLE).then(_names(rows)), col("problem").fill_null(KEPT)
        outcomes = rows.select("line", "id", "variant", lifted=lifted, status=status)
        self.counts.update(count_outcomes(rows["problem"]))
        self.outcomes.deal(outcomes, col("line") // HEAP_ROWS)

    def check(self) -> None:
        """Judge the file as a whole."""
        effects, reference = self.effects, self.reference
        if reference:
            reference.check(str(effects.path), self.counts)
        if reference and self.is_list:
            log.info("%s variants have REF and ALT exchanged on the new build.", f"{self.swapped.sum():,}")
        elif reference:
            check_against_reference(effects, self.swapped, reference.path)
        elif self.is_list:
            log.info("Without --fasta, REF is not checked: it may be ALT on the new build.")
        else:
            effects.warn_if_by_custom()
        report(self.counts, "Variants")
        if not self.counts[KEPT]:
            reason = max(sorted(self.counts), key=self.counts.__getitem__)
            cure = "Lifting needs chromosomes and positions on the chain's source build."
            problem = f"has no variant that {self.chain.path} lifts; most are {reason}."
            raise InputError(effects.path, f"{problem} {cure}")

    def as_written(self, kept: pl.DataFrame) -> pl.DataFrame:
        kept = kept.sort(self.chain.target_place, "ref", "alt", "line")
        if self.is_list:
            return kept.select(_names(kept), *(name for name in STATISTICS if name in self.filled))
        return rewrite(kept, self.effects.layout, human=self.human, states_ref="effect_is_ref" in self.filled)


def _names(rows: pl.DataFrame) -> pl.Expr:
    """CHROM:POS:REF:ALT, or as much of it as is known."""
    if rows["ref"].has_nulls() or rows["alt"].has_nulls():
        return variant_name().fill_null(pl.concat_str("chrom", "pos", separator=":"))
    return variant_name()
