"""Matches that take more than the variant's own record: overlapping ones give or mend its dosages."""

from collections.abc import Callable, Iterable
from itertools import count
from pathlib import Path

import numpy as np
import polars as pl

from ..base.stored import unpack
from ..genome.sites import Sites
from ..genome.tables import IS_USABLE, mask
from ..genome.variants import (
    ALT_LENGTH,
    IDENTITY,
    IS_MNP,
    NO_ALLELE,
    REF_LENGTH,
    is_bases,
    trim_alleles,
    variant_name,
)
from ..genotypes.cohort import Cohort
from ..genotypes.extract import Extract
from ..genotypes.quality import FAILED_FILTER
from ..genotypes.readers.base import Block
from .alleles import drop_repeats
from .coded import spell_indels
from .diagnosis import BY_CHANCE
from .inference import INFERRED, UNKNOWN_BASE, Orienter, infer, is_open

_UNMATCHED = ["absent", "alleles_differ"]
_FEW_MISFITS = 5

col = pl.col
Keep = Callable[[Block], None]
_IS_DELETION = REF_LENGTH > ALT_LENGTH
_IS_SPELLED = (
    (is_bases(col("alt")) & is_bases(col("ref")))
    | (col("alt").is_in([*"ACGT"]) & is_open(col("ref")))
    | (col("alt").is_in([NO_ALLELE, "I", "D"]) & col("ref").is_not_null())
)


class Records:
    """The records that were `found`, as a `table` that gains rows. `keep` is given those, with dosages."""

    def __init__(
        self, found: pl.DataFrame, cohort: Cohort, orienter: Orienter, keep: Keep, *, absent_as_ref: bool
    ) -> None:
        self.table = self._found = found
        self.cohort, self.orienter, self.keep, self.absent_as_ref = cohort, orienter, keep, absent_as_ref

    @property
    def _fills_missing(self) -> bool:
        return self.cohort.states_reference or (self.cohort.joined and self.absent_as_ref)

    def add_unlisted(self, keys: pl.DataFrame, matched: pl.DataFrame) -> pl.DataFrame:
        """`matched` with the variants that lie in a reference block, under an MNP or the like."""
        indexed = keys.with_row_index("index")
        wanted = indexed.select("index", *IDENTITY, "swapped", "effect_is_ref")
        wanted = wanted.filter(self._unlisted(keys, matched)).filter(_IS_SPELLED)
        blocks = infer(wanted, self.cohort, self.orienter, absent_as_ref=self.absent_as_ref)
        matched = self._add(keys, matched, wanted, blocks)
        if self.cohort.has_raw_data:
            wanted = indexed.filter(matched["status"].is_in(_UNMATCHED))
            matched = self._add(keys, matched, wanted, spell_indels(wanted, self.cohort))
        return matched

    def _add(
        self, keys: pl.DataFrame, matched: pl.DataFrame, wanted: pl.DataFrame, blocks: Iterable[Block]
    ) -> pl.DataFrame:
        parts = []
        for part in blocks:
            usable = part.variants["match"].is_not_null() & part.variants["problem"].is_null()
            first = self._append(part.filter(usable))
            parts.append(part.variants.with_columns(row=pl.when(usable).then(usable.cum_sum() + first - 1)))
        if not parts or self._is_another_build(inferred := pl.concat(parts), keys, matched):
            return matched
        unlisted = pl.int_range(pl.len()).is_in(wanted["index"].implode())
        return self._rematched(keys, matched.with_columns(unlisted=unlisted), inferred)

    def correct(self, matched: pl.DataFrame, found: Extract) -> pl.DataFrame:
        """`matched` with new rows for the found records that others change."""
        rows = pl.int_range(len(found.variants), eager=True)
        return self._correct(matched, found, rows, rows.is_in(_chosen(matched)))

    def correct_listed(self, matched: pl.DataFrame, scratch: Path) -> pl.DataFrame:
        """As `correct`, for records that were found without dosages. Those in doubt are read."""
        listed = self._found.with_row_index("row")
        usable = listed.filter(IS_USABLE, col("info").is_null())
        may_change = pl.lit(True)
        if not self._fills_missing:
            may_change = _in_mnp(listed, usable) | (
                _under(listed, usable.filter(_IS_DELETION)) & ~_IS_DELETION
            )
        doubtful = listed.filter(may_change, col("row").is_in(_chosen(matched)))
        if doubtful.is_empty():
            return matched
        found = self.cohort.extract(Sites.at(pl.concat([doubtful, trim_alleles(doubtful)])), scratch)
        rows = found.variants["variant"].replace_strict(doubtful["variant"], doubtful["row"], default=None)
        return self._correct(matched, found, rows, rows.is_not_null() & found.variants["problem"].is_null())

    def _correct(
        self, matched: pl.DataFrame, found: Extract, rows: pl.Series, chosen: pl.Series
    ) -> pl.DataFrame:
        """Correct the `chosen` of the records `found`, which have these `rows` in the table.

        Somebody carries the allele in an MNP, is within a reference block, has one chromosome left beside a
        deletion or, with `absent_as_ref`, has a file without the record.
        """
        cohort, records = self.cohort, found.variants.with_row_index("index")
        usable = records.filter("hard_calls", IS_USABLE)
        hemizygous = (col("haploid") > 0) & _under(records, usable.filter(col("haploid") == 0, _IS_DELETION))
        overlapped = col("hard_calls") & (_in_mnp(records, usable) | hemizygous)
        wanted = records.filter(
            ((col("missing") > 0) & self._fills_missing) | overlapped, is_bases(col("alt")), chosen
        )
        wanted = trim_alleles(wanted).select("index", *IDENTITY, swapped=False, effect_is_ref=False)
        is_hemizygous = mask(records, hemizygous.fill_null(False))
        moved: dict[int, int] = {}
        for part in infer(wanted, cohort, self.orienter.for_own_records(), absent_as_ref=self.absent_as_ref):
            index = part.variants["index"].to_numpy()
            old = unpack(found.dosages[index])
            new = np.where(part.variants["swap"].to_numpy()[:, None], 2 - part.dosages, part.dosages)
            better = (np.isnan(old) & ~np.isnan(new)) | (new > old + 0.5)
            better |= is_hemizygous[index, None] & (old == 2) & np.isnan(new)
            changed = pl.Series(better.any(axis=1)) & part.variants["problem"].is_null()
            # Trimmed, a row is no longer one of an MNP's alleles, and so is not added to them twice.
            variants = trim_alleles(found.variants[index]).with_columns(variant_name())
            first = self._append(Block(variants, np.where(better, new, old)).filter(changed))
            moved.update(zip(rows[index].filter(changed), count(first)))
        return matched.with_columns(col("row").replace(moved)) if moved else matched

    def _unlisted(self, keys: pl.DataFrame, matched: pl.DataFrame) -> pl.Expr:
        cohort, records, status = self.cohort, self.table, matched["status"]
        no_alt = col("alt") == NO_ALLELE
        sequenced = cohort.states_reference or records["complete"].any() or self.absent_as_ref
        sequenced = sequenced or any(source.context for source in cohort.sources)
        near = pl.lit(True) if sequenced else _under(keys, records.filter(no_alt | IS_MNP))
        one_allele = (records["alt"] == NO_ALLELE).gather(matched["row"]) & status.is_null()
        unlisted = (near & status.is_in(_UNMATCHED)) | (one_allele & ~col("alt").eq(NO_ALLELE))
        if cohort.to_join:
            unlisted |= status == FAILED_FILTER
        # A FASTA shows which rows share the site's REF, so that it can be counted.
        if cohort.reference and not any(source.reader.is_excerpt for source in cohort.sources):
            unlisted |= status == "multiallelic_swap"
        return unlisted

    def _append(self, block: Block) -> int:
        """Returns the first new row."""
        first = len(self.table)
        if len(block.dosages):
            described = self.cohort.described(block)
            shared = described.select(name for name in described.columns if name in self.table)
            self.table = pl.concat([self.table, shared], how="diagonal")
            self.keep(Block(described, block.dosages))
        return first

    def _is_another_build(self, inferred: pl.DataFrame, keys: pl.DataFrame, matched: pl.DataFrame) -> bool:
        """Reference blocks cover the positions of any build, so only the alleles can show a wrong one."""
        misfits = inferred["misfit"].drop_nulls()
        few_found = keys["copies"].filter(matched["status"].is_null()).sum() < BY_CHANCE * len(inferred)
        many = misfits.sum() >= max(_FEW_MISFITS, len(misfits) / 3)
        return few_found and many and self.orienter.evidence.strand != "opposite"

    def _rematched(self, keys: pl.DataFrame, matched: pl.DataFrame, inferred: pl.DataFrame) -> pl.DataFrame:
        alleles = pl.min_horizontal("ref", "alt"), pl.max_horizontal("ref", "alt")
        site = pl.concat_str("chrom", "pos", *alleles, separator=":")
        new = inferred.select("index", "problem", new_row="row", new_swap="swap", how="match", site=site)
        table = matched.with_row_index("index").join(new, on="index", how="left", maintain_order="left")
        added, one_allele = col("new_row").is_not_null(), col("unlisted") & col("status").is_null()
        added &= (col("how") == INFERRED) | ~one_allele  # an allele that does not fit is no unlisted site
        lost = pl.when(one_allele).then(pl.lit("alleles_differ"))
        reason = pl.when(one_allele | col("status").is_in(_UNMATCHED)).then("problem")
        table = table.select(
            row=pl.when(added).then(col("new_row").cast(matched["row"].dtype)).when(~one_allele).then("row"),
            swap=pl.when(added).then("new_swap").otherwise(col("swap") & ~one_allele),
            match=pl.when(added).then("how").when(~one_allele).then("match"),
            status=pl.when(~added.fill_null(False)).then(pl.coalesce(reason, lost, "status")),
            site=pl.when(added).then("site"),
        )
        ranked = keys.drop(table.columns, strict=False).hstack(table)
        return table.drop("site").with_columns(drop_repeats(ranked, col("site")))


def _chosen(matched: pl.DataFrame) -> pl.Series:
    return matched.filter(col("status").is_null())["row"].implode()


def _under(variants: pl.DataFrame, records: pl.DataFrame) -> pl.Expr:
    """Whether each of `variants` starts within the REF of one of `records`."""
    if records.is_empty():
        return pl.lit(False)
    spans = records.select("chrom", start="pos", end=col("pos") + REF_LENGTH - 1)
    starts = variants.select(col("chrom").fill_null(""), col("pos").fill_null(0), ref=pl.lit(UNKNOWN_BASE))
    return pl.lit(pl.Series(Sites.from_intervals(spans).wants(starts)))


def _in_mnp(records: pl.DataFrame, usable: pl.DataFrame) -> pl.Expr:
    mnps = trim_alleles(usable.filter(IS_MNP)).filter(IS_MNP)
    if mnps.is_empty():
        return pl.lit(False)
    trimmed = trim_alleles(records)
    return _under(trimmed, mnps) & ~pl.lit(trimmed.select(IS_MNP).to_series())
