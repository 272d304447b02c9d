"""Where the members of sets lie, and which records belong to which set."""

from dataclasses import replace

import numpy as np
import polars as pl

from ..genome.sites import Sites, last_positions
from ..genome.variants import (
    IDENTITY,
    IS_SNP,
    NO_ALLELE,
    is_bases,
    name_chromosomes,
    parse_variant,
    trim_alleles,
    variant_name,
)
from ..genotypes.cohort import Cohort
from ..genotypes.split_records import DELETED

_INTERVAL = r"^(?<chrom>.+):(?<start>\d+)-(?<end>\d+)$"
_CHROMOSOME_SPAN = 2**40

col = pl.col
IS_ALLELE = ~col("alt").is_in([NO_ALLELE, DELETED])


def listed(definition: pl.DataFrame, column: str) -> pl.DataFrame:
    """A row for each entry of the lists in `column`, with the number of its `set`."""
    lists = definition.select(col(column).cast(pl.String).str.split(",")).with_row_index("set")
    return lists.explode(column).drop_nulls()


def with_lists(definition: pl.DataFrame, column: str, entries: pl.DataFrame) -> pl.DataFrame:
    """The reverse of `listed`."""
    lists = entries.group_by("set").agg(col(column).unique(maintain_order=True).str.join(","))
    rest = definition.drop(column, strict=False).with_row_index("set")
    return rest.join(lists, on="set", how="left", maintain_order="left").drop("set")


def trimmed(variants: pl.DataFrame) -> pl.DataFrame:
    """Named alike, whatever other alleles their records have."""
    return trim_alleles(variants).with_columns(variant_name())


def with_named_members(definition: pl.DataFrame, cohort: Cohort, *, by_id: bool) -> pl.DataFrame:
    """Members that the cohort has as IDs become CHROM:POS:REF:ALT. Without `by_id`, such a name stays."""
    members = listed(definition, "members").with_columns(parse_variant(col("members")))
    members = cohort.adopt_chromosomes(members.with_columns(name_chromosomes(members["chrom"])))
    is_name = (is_bases(col("ref")) & is_bases(col("alt"))).fill_null(False)
    members = trimmed(members).select("set", "members", name=pl.when(is_name).then("variant"))
    is_id = ~col("members").str.contains(_INTERVAL) & (col("name").is_null() | by_id)
    found = pl.DataFrame(schema={"members": pl.String, "variant": pl.String})
    if len(ids := members.filter(is_id)["members"]):
        every_id = col("id").str.split(";").alias("members")
        chunks = (trimmed(chunk.filter(IS_ALLELE)).select(every_id, "variant") for chunk in cohort.variants())
        found = pl.concat([found, *(chunk.explode("members") for chunk in chunks)])
        found = found.filter(col("members").is_in(ids.implode()))
    members = members.join(found, on="members", how="left", maintain_order="left")
    # The IDs of a record with several alleles are each for one of them.
    own = pl.when((col("name") == col("variant")).any().over("members")).then("name")
    return with_lists(
        definition, "members", members.select("set", members=pl.coalesce(own, "variant", "name", "members"))
    )


class Members:
    """A definition's sets as `regions`: `set`, `chrom`, `start`, `end`, and a listed variant's `key`."""

    def __init__(self, definition: pl.DataFrame, cohort: Cohort) -> None:
        first, second = pl.min_horizontal("ref", "alt"), pl.max_horizontal("ref", "alt")
        unordered = pl.concat_str("chrom", "pos", first, second, separator=":")
        self._key = pl.when(IS_SNP | (not cohort.knows_reference)).then(unordered).otherwise(variant_name())
        members = listed(definition, "members")
        is_interval = col("members").str.contains(_INTERVAL)
        self.variants = members.filter(~is_interval).with_columns(parse_variant(col("members")))
        self.variants = self.variants.with_columns(key=self._key)
        places = self.variants.drop_nulls(IDENTITY).select("set", "chrom", start="pos", end="pos", key="key")
        regions = pl.concat([places.unique(), _merged(members.filter(is_interval))], how="diagonal")
        self._chromosomes = {chrom: number for number, chrom in enumerate(regions["chrom"].unique())}
        self.regions = regions.sort(self._offsets(regions), "start", "set")
        offsets = self._offsets(self.regions).to_numpy()
        self._starts, self._ends = (offsets + self.regions[edge].to_numpy() for edge in ("start", "end"))
        self._reach = np.maximum.accumulate(self._ends)
        self.sites = replace(Sites.from_intervals(self.regions), thorough=True)

    def overlaps(self, records: pl.DataFrame) -> pl.DataFrame:
        """For `trimmed` records: each `row` with each `set` that it touches, and the `bases` they share.

        It is a `member` if that is an interval, or if the set lists the variant, whose `key` it then has.
        """
        offsets = self._offsets(records).to_numpy()
        first, last = offsets + records["pos"].to_numpy(), offsets + last_positions(records)
        low, high = np.searchsorted(self._reach, first), np.searchsorted(self._starts, last, side="right")
        counts = np.maximum(high - low, 0)
        rows = np.repeat(np.arange(len(records)), counts)
        regions = np.repeat(low + counts - np.cumsum(counts), counts) + np.arange(len(rows))
        bases = (
            np.minimum(last[rows], self._ends[regions]) - np.maximum(first[rows], self._starts[regions]) + 1
        )
        pairs = self.regions["set", "key"][regions].with_columns(row=rows, bases=bases)
        member = (col("key") == records.select(self._key).to_series().gather(rows)).fill_null(True)
        return pairs.with_columns(member=member & records.select(IS_ALLELE).to_series().gather(rows)).filter(
            col("bases") > 0
        )

    def _offsets(self, table: pl.DataFrame) -> pl.Series:
        """They put all chromosomes on one line."""
        return (
            table["chrom"].replace_strict(self._chromosomes, default=-1, return_dtype=pl.Int64)
            * _CHROMOSOME_SPAN
        )


def _merged(members: pl.DataFrame) -> pl.DataFrame:
    """Each set's intervals, with those that overlap as one."""
    table = members.select("set", col("members").str.extract_groups(_INTERVAL).struct.unnest())
    table = table.cast({"start": pl.Int64, "end": pl.Int64}).sort("set", "chrom", "start")
    apart = (col("start") > col("end").cum_max().shift()).fill_null(True).cum_sum().over("set", "chrom")
    return table.group_by("set", "chrom", piece=apart).agg(col("start").min(), col("end").max()).drop("piece")
