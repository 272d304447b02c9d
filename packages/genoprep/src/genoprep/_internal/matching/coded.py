"""Dosages of wanted indels, from records that call their alleles just D and I."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from ..genome.sites import Sites
from ..genome.variants import IDENTITY, NO_ALLELE, is_bases
from ..genotypes.cohort import Cohort
from ..genotypes.readers.base import Block
from .inference import INFERRED

# Companies place an indel at VCF's base before it, at its first base or at its last.
_REACH = 20

col = pl.col


def spell_indels(keys: pl.DataFrame, cohort: Cohort) -> Iterator[Block]:
    """As `infer`, for `keys` with an `index`.

    A record fits by its rsID or, unless the rsIDs differ, by lying at the indel's position or the next.
    """
    ref, alt = (col(name).replace("-", "").str.len_bytes() for name in ("ref", "alt"))
    is_spelled = pl.all_horizontal(is_bases(col("ref", "alt")) | (col("ref", "alt") == "-"))
    wanted = keys.filter(is_spelled, ref != alt).select(
        "index", *IDENTITY, "swapped", inserts=alt > ref, rsids=_rsids(col("^(current_)?id$"))
    )
    if wanted.is_empty():
        return
    near = Sites.from_intervals(wanted.select("chrom", start=col("pos") - _REACH, end=col("pos") + _REACH))
    may_be_indel = (col("alt") == "I") | (col("ref") == NO_ALLELE)  # the latter has no call
    blocks = [block.usable().filter(may_be_indel) for block in cohort.blocks(near)]
    if not any(len(block.dosages) for block in blocks):
        return
    found = Block.concat(blocks)
    pairs = _pairs(wanted, found.variants.with_row_index("row"))
    if pairs.is_empty():
        return
    # Two chips may give one indel two records.
    copies, starts = found.dosages[pairs["row"].to_numpy()], pairs["index"].arg_unique().to_numpy()
    fewest, most = (extreme.reduceat(copies, starts) for extreme in (np.fmin, np.fmax))
    longer, variants = np.where(fewest == most, most, np.float32("nan")), pairs[starts]
    yield Block(
        variants.select(
            "index",
            *IDENTITY,
            match=pl.lit(INFERRED),
            problem=pl.lit(None, pl.String),
            misfit=pl.lit(None, pl.Boolean),
            swap="swapped",
            multiallelic=False,
        ),
        np.where(variants["inserts"].to_numpy()[:, None], longer, 2 - longer),
    )


def _pairs(wanted: pl.DataFrame, records: pl.DataFrame) -> pl.DataFrame:
    """Each wanted indel with the `row` of each record that fits it and no other."""
    records = records.select(
        "row",
        "chrom",
        own_rsids=_rsids(col("id")),
        own_pos="pos",
        pos=pl.int_ranges(col("pos") - _REACH, col("pos") + _REACH + 1),
    )
    same = col("rsids").list.set_intersection("own_rsids").list.len() > 0
    unnamed = (col("rsids").list.len() == 0) | (col("own_rsids").list.len() == 0)
    return (
        wanted.join(records.explode("pos"), on=["chrom", "pos"])
        .with_columns(same=same)
        .filter(col("same") | (unnamed & (col("own_pos") - col("pos")).is_between(0, 1)))
        .filter(col("same") | ~col("same").any().over("row"))
        .filter(pl.struct("pos", "ref", "alt").n_unique().over("row") == 1)
        .sort("index")
    )


def _rsids(ids: pl.Expr) -> pl.Expr:
    text = pl.concat_str(ids, separator=";", ignore_nulls=True)
    return text.str.to_lowercase().str.extract_all(r"rs\d+")
