"""A cohort's records at the sites of all scores: listed once, matched to each score, and streamed once."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from ..base.stored import map_array
from ..compute.arrays import append_rows, write_rows
from ..effects.terms import BY_COPIES
from ..genome.sites import Sites
from ..genome.tables import IS_USABLE
from ..genome.variants import IS_SNP
from ..genotypes.cohort import Cohort
from ..genotypes.quality import DUPLICATE
from ..genotypes.readers.base import Block, block_rows
from ..matching import Ambiguous, as_listed, check_builds, check_match, check_reference_known
from ..matching.effect_allele import check_effect_allele
from ..matching.inference import is_open
from ..matching.lookup import match_listed, sites_of
from .weights import Score

col = pl.col
HAS_SLOT = col("slot").is_not_null()


@dataclass(frozen=True)
class Matching:
    ambiguous: Ambiguous
    absent_as_ref: bool


class Rows(NamedTuple):
    slots: np.ndarray
    dosages: np.ndarray  # float32, slots × people


class ScoreRecords:
    """A `slot` is a number for a row of dosages.

    The listed records come first, then the multi-allelic sites, whose dosage is that of all ALT alleles
    together, and then the variants whose dosages were inferred.
    """

    def __init__(self, cohort: Cohort, scores: Sequence[Score], matching: Matching, scratch: Path) -> None:
        self.cohort, self.matching, self._scratch = cohort, matching, scratch
        scratch.mkdir()
        self._sites = Sites.union(sites_of(score.terms.collect(), cohort) for score in scores)
        listed = cohort.list_variants(self._sites).drop_nulls(["chrom", "pos"])
        self._listed = _with_sites(listed.with_columns(slot=pl.int_range(pl.len())), cohort)
        self._first_inferred = self.n_slots = len(listed) + self._listed["site"].drop_nulls().n_unique()
        self._inferred = scratch / "inferred.npy"
        with write_rows(self._inferred, len(cohort.samples), np.float32):
            pass
        self._problems: dict[int, str] = {}
        self._rejected: dict[int, str] = {}  # on decoding, though a duplicate may yet serve

    def match(self, score: Score) -> pl.DataFrame:
        """The terms with the columns of `match_alleles`, their `variant` and, if they are usable, `slot`."""
        cohort, source, wanted = self.cohort, score.effects.path, score.terms.collect()
        check_builds(source, score.effects.layout.build, cohort)
        found = self._listed.filter(sites_of(wanted, cohort).wants(self._listed))
        first = self.n_slots
        matched, records = match_listed(
            wanted,
            found,
            cohort,
            ambiguous=self.matching.ambiguous,
            effects=True,
            keep=self._keep,
            scratch=self._scratch,
            absent_as_ref=self.matching.absent_as_ref,
        )
        check_reference_known(matched, cohort, source)
        check_match(as_listed(matched), cohort, source, allow_absent_chromosomes=True, sparse=True)
        check_effect_allele(score.effects, as_listed(matched), records, cohort)
        slots = col("slot").fill_null(pl.int_range(pl.len()) + first - len(found))
        own = records.select("variant", slots, "site", "of_snps").select(pl.all().gather(matched["row"]))
        return _with_repeats(_with_ref_counts(matched.hstack(own)))

    def stream(self, slots: np.ndarray) -> Iterator[Rows]:
        """The dosages of `slots`, each once, in any order. Those that do not come have a `problem`."""
        waiting = np.zeros(self.n_slots, bool)
        waiting[slots] = True
        totals = _SiteTotals(self._listed, waiting)
        to_read = waiting.copy()
        to_read[totals.members] = True
        for rows in self._read(to_read):
            for each in (rows, *totals.add(rows)):
                yield from self._usable(each, waiting)
        inferred, step = map_array(self._inferred, np.float32), block_rows(len(self.cohort.samples))
        for start in range(0, len(inferred), step):
            dosages = inferred[start : start + step]
            yield from self._usable(
                Rows(self._first_inferred + start + np.arange(len(dosages)), dosages), waiting
            )
        unread = np.flatnonzero(waiting).tolist()
        self._problems |= {slot: self._rejected.get(slot, "no_genotypes") for slot in unread}

    def problem(self) -> pl.Expr:
        """Why a `slot` that was streamed had no dosages, or null."""
        return col("slot").replace_strict(self._problems, default=None, return_dtype=pl.String)

    def _keep(self, block: Block) -> None:
        with append_rows(self._inferred) as writer:
            writer.append(block.dosages)
        self.n_slots += len(block.dosages)

    def _usable(self, rows: Rows, waiting: np.ndarray) -> Iterator[Rows]:
        wanted = waiting[rows.slots]
        waiting[rows.slots] = False
        doubtful = np.flatnonzero(wanted & np.isnan(rows.dosages[:, 0]))
        uncalled = doubtful[np.isnan(rows.dosages[doubtful]).all(axis=1)]
        self._problems |= dict.fromkeys(rows.slots[uncalled].tolist(), "no_calls")
        wanted[uncalled] = False
        if wanted.any():
            yield rows if wanted.all() else Rows(rows.slots[wanted], rows.dosages[wanted])

    def _read(self, waiting: np.ndarray) -> Iterator[Rows]:
        """The listed records, known by their names. Of several with one name, the best is waited for."""
        is_best = col("slot") == pl.int_range(pl.len())
        listed = self._listed.with_columns(
            key=col("variant").hash(), contested=col("slot").is_duplicated(), is_best=is_best
        )
        listed = listed.filter("is_best", waiting[: len(listed)]).sort("key")
        if listed.is_empty():
            return
        keys, slots, contested = (listed[name].to_numpy() for name in ("key", "slot", "contested"))
        for block in self.cohort.blocks(self._sites):
            variants = block.variants
            own = variants["variant"].hash().to_numpy()
            at = np.searchsorted(keys, own).clip(max=len(keys) - 1)
            fits = (keys[at] == own) & waiting[slots[at]]
            if contested[at].any():
                fits &= ~contested[at] | _is_as_good(variants, listed[at])
            rows = np.flatnonzero(fits)
            if variants["problem"].count():
                rows = self._without_problems(rows, slots[at[rows]], variants["problem"].gather(rows))
            rows = np.sort(rows[np.unique(at[rows], return_index=True)[1]])
            waiting[slots[at[rows]]] = False
            yield Rows(slots[at[rows]], block.dosages if len(rows) == len(own) else block.dosages[rows])

    def _without_problems(self, rows: np.ndarray, slots: np.ndarray, problems: pl.Series) -> np.ndarray:
        """A duplicate comes last, and serves if the record that beat it spells the variant another way."""
        sound, duplicate = problems.is_null().to_numpy(), problems.eq_missing(DUPLICATE).to_numpy()
        bad = ~sound & ~duplicate
        self._rejected.update(zip(slots[bad].tolist(), problems.filter(bad), strict=True))
        return np.r_[rows[sound], rows[duplicate]]


class _SiteTotals:
    """Adds up the ALT alleles of the multi-allelic sites that are `waiting`, as their records pass."""

    def __init__(self, listed: pl.DataFrame, waiting: np.ndarray) -> None:
        members = listed.drop_nulls("site")
        members = members.filter(waiting[members["site"].to_numpy()]).unique("variant", maintain_order=True)
        self.members = members["slot"].to_numpy()
        self._site_of = dict(members.select("slot", "site").iter_rows())
        self._left = dict(members["site"].value_counts().iter_rows())
        self._totals: dict[int, np.ndarray] = {}

    def add(self, rows: Rows) -> Iterator[Rows]:
        complete = []
        for slot, dosages in zip(rows.slots.tolist(), rows.dosages, strict=True) if self._left else []:
            if (site := self._site_of.get(slot)) is not None:
                self._totals[site] = self._totals.get(site, 0) + dosages
                self._left[site] -= 1
                complete += [site] * (not self._left[site])
        if complete:
            yield Rows(np.array(complete), np.array([self._totals.pop(site) for site in complete]).clip(0, 2))


def _is_as_good(records: pl.DataFrame, best: pl.DataFrame) -> np.ndarray:
    info, least = (table["info"].fill_nan(None).fill_null(-1) for table in (records, best))
    return ((records["typed"] | ~best["typed"]) & (info >= least)).to_numpy()


def _with_sites(listed: pl.DataFrame, cohort: Cohort) -> pl.DataFrame:
    """Add the slot of each record's `site`, if all its ALT alleles are there, and whether it is `of_snps`.

    The records of one variant get the slot of the best, which is the one that matching chooses.
    """
    if (repeated := listed.filter(IS_USABLE).filter(col("variant").is_duplicated())).height:
        best = repeated.sort("typed", col("info").fill_nan(None), descending=True, nulls_last=True)
        best = best.unique("variant", keep="first")
        listed = listed.with_columns(
            slot=col("variant").replace_strict(best["variant"], best["slot"], default=col("slot"))
        )
    place = ["chrom", "pos", "ref"]
    is_whole = not any(source.reader.is_excerpt for source in cohort.sources)
    members = listed.filter("multiallelic", is_whole)
    sites = members.group_by(place, maintain_order=True).agg(
        whole=IS_USABLE.all() & (col("alt").n_unique() > 1), of_snps=IS_SNP.all()
    )
    sites = sites.filter("whole").select(
        *place, "of_snps", multiallelic=True, site=pl.int_range(pl.len()) + len(listed)
    )
    return listed.join(sites, on=[*place, "multiallelic"], how="left", maintain_order="left")


def _with_ref_counts(matched: pl.DataFrame) -> pl.DataFrame:
    """Count a weight on the REF of a multi-allelic site by the copies that its ALT alleles leave."""
    any_other = (col("status") == "not_unique") & is_open(col("ref")) & col("of_snps")
    counted = ((col("status") == "multiallelic_swap") | any_other) & col("swap") & col("site").is_not_null()
    return matched.with_columns(
        slot=pl.when(counted).then("site").otherwise("slot"),
        status=pl.when(counted).then(None).otherwise("status"),
        match=pl.when(counted).then(pl.lit("swapped")).otherwise("match"),
    ).drop("site", "of_snps")


def _with_repeats(matched: pl.DataFrame) -> pl.DataFrame:
    """Of a variant's terms, keep one for each allele and model, such as an additive and a dominant one."""
    none, one, two = map(col, BY_COPIES)
    model = pl.struct("variant", "swap", recessive=one == none, dominant=two == one)
    repeat = col("status").eq_missing(DUPLICATE) & col("match").is_not_null() & col("counts")
    if matched.select(repeat.any()).item():
        terms = matched.with_row_index("index").filter(col("status").is_null() | repeat)
        kept = terms.sort(repeat, maintain_order=True).filter(model.is_first_distinct())["index"]
        matched = matched.with_columns(matched["status"].clone().scatter(kept, None))
    status = pl.coalesce("status", pl.when(~col("counts")).then(pl.lit(DUPLICATE)))
    return matched.with_columns(status=status, slot=pl.when(status.is_null()).then("slot"))
