"""A cohort's records at the sites of all scores: listed once, matched to each score, and streamed once."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import polars as pl

from ..base.records import record
from ..compute.arrays import ScratchRows
from ..effects.terms import BY_COPIES
from ..genome.sites import Sites, last_positions, shares_site
from ..genome.tables import IS_USABLE
from ..genome.variants import IS_SNP
from ..genotypes.cohort import Cohort, Finished
from ..genotypes.lone import sifted_blocks
from ..genotypes.quality import DUPLICATE
from ..genotypes.readers.base import Block, block_rows
from ..matching import Ambiguous, as_listed, check_builds, check_match, check_reference_known
from ..matching.diagnosis import passes_plainly
from ..matching.effect_allele import check_effect_allele
from ..matching.inference import is_open
from ..matching.lookup import match_listed, sites_of
from .kinds import Kinds, LoneSnps, as_text, is_plain_snp
from .weights import Score

if TYPE_CHECKING:
    from ..genotypes.direct import DirectReading

_MANY_TERMS = 2**12  # which repay sorting into kinds
_MANY_GENOTYPES, _TERM_COST = 2**25, 200  # which repay loading numba; and a term's fixed cost, in genotypes
_FIRST_PEOPLE = 16  # of whom somebody mostly has a call
_MATCH = ["row", "slot", "swap", "match", "status"]
_SOUGHT = ["chrom", "pos", "ref", "alt", "af", "status", "may_lag", "letters", "counts"]

col = pl.col
HAS_SLOT = col("slot").is_not_null()
_NO_SITE = {"of_snps": pl.lit(None, pl.Boolean), "site": pl.lit(None, pl.Int64)}


@record()
class Matching:
    ambiguous: Ambiguous
    absent_as_ref: bool


class Rows(NamedTuple):
    slots: np.ndarray
    dosages: np.ndarray  # slots × people as floats, or as the bytes of a .bed file

    def missing(self, rows: np.ndarray, people: np.ndarray) -> np.ndarray:
        if self.dosages.dtype == np.uint8:
            missing = self.dosages[np.ix_(rows, people >> 2)] >> (2 * (people & 3)).astype(np.uint8) & 3 == 1
            return np.asarray(missing)
        return np.isnan(self.dosages[np.ix_(rows, people)])


def is_large(n_terms: int, n_people: int) -> bool:
    return n_terms * (n_people + _TERM_COST) >= _MANY_GENOTYPES


class ScoreRecords:
    """A `slot` is a number for a row of dosages.

    The listed records come first, then the multi-allelic sites, whose dosage is that of all ALT alleles
    together, and then the variants whose dosages were inferred.
    """

    def __init__(self, cohort: Cohort, scores: Sequence[Score], matching: Matching, scratch: Path) -> None:
        self.cohort, self.matching, self._scratch = cohort, matching, scratch
        scratch.mkdir()
        self._sites = Sites.union(
            _sites_of(score.terms.select(_SOUGHT).collect(), cohort) for score in scores
        )
        self._direct, listed = _list(cohort, self._sites)
        listed = listed.drop_nulls(["chrom", "pos"]).rechunk()
        self._listed = _with_sites(listed.with_columns(slot=pl.int_range(pl.len())), cohort)
        self._records = self._listed  # and after them the inferred ones
        self._first_inferred = self.n_slots = len(listed) + self._listed["site"].drop_nulls().n_unique()
        self._inferred = ScratchRows(scratch, len(cohort.samples), np.float32)
        self._problems: dict[int, str] = {}
        self._rejected: dict[int, str] = {}  # on decoding, though a duplicate may yet serve

    def match(self, score: Score) -> pl.DataFrame:
        """The terms with the columns of `match_alleles` and, if they are usable, a `slot`."""
        cohort, source, terms = self.cohort, score.effects.path, score.terms.drop("given").collect()
        check_builds(source, score.effects.layout.build, cohort)
        kinds = self._lone_snps.sort_out(terms) if len(terms) >= _MANY_TERMS and self._lone_snps else None
        matched = self._match(kinds.examples if kinds else as_text(terms))
        check_reference_known(matched, cohort, source)
        is_checked = kinds is not None and passes_plainly(matched)
        if not is_checked or score.effects.layout.by_custom:
            whole = as_listed(as_text(_for_all(terms, matched, kinds)))
            if not is_checked:
                check_match(whole, cohort, source, allow_absent_chromosomes=True, sparse=True)
            check_effect_allele(score.effects, whole, self._records, cohort)
        return _for_all(terms, _with_repeats(_with_ref_counts(matched)), kinds)

    def variant(self) -> pl.Expr:
        """The name of a `row` that `match` gave."""
        return pl.lit(self._records["variant"]).gather(col("row"))

    def chromosomes(self) -> pl.DataFrame:
        """The `chrom` of each slot."""
        sites = self._listed["site", "chrom"].drop_nulls().unique().sort("site")
        return pl.concat(
            part[["chrom"]] for part in (self._listed, sites, self._records[len(self._listed) :])
        )

    def stream(self, wanted: np.ndarray, *, packed: bool = False) -> Iterator[Rows]:
        """The dosages of the `wanted` slots, each once, in any order. Some may come `packed`.

        Those that do not come have a `problem`.
        """
        waiting = wanted.copy()
        totals = _SiteTotals(self._listed, waiting)
        to_read, sites = waiting.copy(), self._sites
        to_read[totals.members] = True
        if packed and self._direct:
            stored = self._listed["record"].is_not_null().to_numpy()
            direct = self._listed["slot", "file", "record", "stop"].filter(stored & waiting[: len(stored)])
            for part, dosages in self._direct.blocks(direct):
                to_read[slots := part["slot"].to_numpy()] = False
                yield from self._usable(Rows(slots, dosages), waiting)
            sites = _touched(sites, self._listed.filter(~stored | to_read[: len(stored)]))
        for rows in self._read(to_read, sites):
            for each in (rows, *totals.add(rows)):
                yield from self._usable(each, waiting)
        inferred, step = self._inferred.array(), block_rows(len(self.cohort.samples))
        for start in range(0, len(inferred), step):
            dosages = np.array(inferred[start : start + step])
            yield from self._usable(
                Rows(self._first_inferred + start + np.arange(len(dosages)), dosages), waiting
            )
        unread = np.flatnonzero(waiting).tolist()
        self._problems |= {slot: self._rejected.get(slot, "no_genotypes") for slot in unread}

    def problem(self) -> pl.Expr:
        """Why a `slot` that was streamed had no dosages, or null."""
        if not self._problems:
            return pl.lit(None, pl.Categorical)
        reasons = pl.Series(list(self._problems.values()), dtype=pl.Categorical)
        return pl.lit(reasons.clear(self.n_slots).scatter(list(self._problems), reasons)).gather(col("slot"))

    @cached_property
    def _lone_snps(self) -> LoneSnps | None:
        """None where more than its letters may bear on a SNP: the genome, frequencies, or unlisted calls."""
        cohort, matching = self.cohort, self.matching
        is_sequenced = cohort.states_reference or self._listed["complete"].any() or matching.absent_as_ref
        is_sequenced = is_sequenced or any(source.context for source in cohort.sources)
        by_letters = not (is_sequenced or cohort.reference or matching.ambiguous == "frequency")
        return LoneSnps(self._listed) if by_letters else None

    def _match(self, wanted: pl.DataFrame) -> pl.DataFrame:
        """With `row` in `_records`, and what that says of the `variant`."""
        rows = np.flatnonzero(sites_of(wanted, self.cohort).wants(self._listed))
        first = self.n_slots
        matched, records = match_listed(
            wanted,
            self._listed[rows],
            self.cohort,
            ambiguous=self.matching.ambiguous,
            effects=True,
            keep=self._keep,
            scratch=self._scratch,
            absent_as_ref=self.matching.absent_as_ref,
        )
        if len(inferred := records[len(rows) :]):
            inferred = inferred.with_columns(slot=pl.int_range(pl.len()) + first)
            rows = np.r_[rows, len(self._records) + np.arange(len(inferred))]
            self._records = pl.concat([self._records, inferred.select(self._records.columns)])
        row = pl.Series("row", rows).gather(matched["row"])
        own = self._records.select(col("variant", "slot", "site", "of_snps").gather(row))
        return matched.with_columns(row).hstack(own)

    def _keep(self, block: Block) -> None:
        self._inferred.append(block.dosages)
        self.n_slots += len(block.dosages)

    def _usable(self, rows: Rows, waiting: np.ndarray) -> Iterator[Rows]:
        wanted = waiting[rows.slots]
        waiting[rows.slots] = False
        uncalled, n_people = np.flatnonzero(wanted), len(self.cohort.samples)
        for n_first in (1, min(_FIRST_PEOPLE, n_people), n_people):
            if len(uncalled):
                uncalled = uncalled[rows.missing(uncalled, np.arange(n_first)).all(axis=1)]
        self._problems |= dict.fromkeys(rows.slots[uncalled].tolist(), "no_calls")
        wanted[uncalled] = False
        if wanted.any():
            yield rows if wanted.all() else Rows(rows.slots[wanted], rows.dosages[wanted])

    def _read(self, waiting: np.ndarray, sites: Sites) -> Iterator[Rows]:
        """The listed records, known by their names. Of several with one name, the best is waited for."""
        own = self._listed["slot"].to_numpy()
        listed = self._listed["variant", "slot", "typed", "info"].with_columns(
            contested=np.bincount(own, minlength=len(own)) > 1
        )
        listed = listed.filter((own == np.arange(len(own))) & waiting[: len(own)])
        if listed.is_empty():
            return
        listed = listed.with_columns(key=col("variant").hash()).drop("variant").sort("key")
        keys, slots, contested = (listed[name].to_numpy() for name in ("key", "slot", "contested"))
        is_long = is_large(len(listed), len(self.cohort.samples))
        blocks = sifted_blocks(self.cohort, sites, self._listed) if is_long else self.cohort.blocks(sites)
        for block in blocks:
            variants = block.variants
            if isinstance(block, Finished):
                yield Rows(variants["row"].to_numpy(), block.dosages)  # a lone record's slot is its row
                continue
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


def _list(cohort: Cohort, sites: Sites) -> tuple["DirectReading | None", pl.DataFrame]:
    if not is_large(len(sites), len(cohort.samples)):
        return None, cohort.list_variants(sites)
    # These load the readers of several formats.
    from ..genotypes.direct import DirectReading
    from ..genotypes.listing import list_in_threads

    direct = DirectReading.of(cohort)
    return direct, direct.list_variants(sites) if direct else list_in_threads(cohort, sites)


def _sites_of(terms: pl.DataFrame, cohort: Cohort) -> Sites:
    if len(terms) < _MANY_TERMS:
        return sites_of(as_text(terms), cohort)
    plain = is_plain_snp(terms)
    return Sites.union(
        [Sites.at(terms["chrom", "pos"].filter(plain)), sites_of(as_text(terms.filter(~plain)), cohort)]
    )


def _touched(sites: Sites, records: pl.DataFrame) -> Sites:
    """Those of `sites` that some of `records` touch."""
    spans = Sites.from_intervals(records.select("chrom", start="pos", end=last_positions(records)))
    own = {chrom: np.array(sites.intervals[chrom]) for chrom in spans.intervals if chrom in sites.intervals}
    touched = {chrom: both[:, spans.touch(chrom, *both)] for chrom, both in own.items()}
    return Sites({chrom: (starts, ends) for chrom, (starts, ends) in touched.items() if len(starts)})


def _for_all(terms: pl.DataFrame, matched: pl.DataFrame, kinds: Kinds | None) -> pl.DataFrame:
    """The `terms` with what was `matched` for them, or for the examples of their `kinds`."""
    own = matched[_MATCH].cast({"match": pl.Categorical, "status": pl.Categorical})
    if kinds:
        own = own[kinds.example].with_columns(col("row", "slot") + kinds.shift)
    return terms.drop("status").hstack(own.cast({"row": pl.UInt32, "slot": pl.UInt32}))


def _is_as_good(records: pl.DataFrame, best: pl.DataFrame) -> np.ndarray:
    info, least = (table["info"].fill_nan(None).fill_null(-1) for table in (records, best))
    return ((records["typed"] | ~best["typed"]) & (info >= least)).to_numpy()


def _with_sites(listed: pl.DataFrame, cohort: Cohort) -> pl.DataFrame:
    """Add the slot of each record's `site`, if all its ALT alleles are there, and whether it is `of_snps`.

    The records of one variant get the slot of the best, which is the one that matching chooses.
    """
    if not ((is_shared := shares_site(listed)).any() or listed["multiallelic"].any()):
        return listed.with_columns(**_NO_SITE)
    if len(repeated := listed.filter(is_shared).filter(IS_USABLE).filter(col("variant").is_duplicated())):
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
    if sites.is_empty():
        return listed.with_columns(**_NO_SITE)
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
