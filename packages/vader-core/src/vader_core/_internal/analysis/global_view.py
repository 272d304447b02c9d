"""The global view: mean DARTH per patch, beside variant density, p-values, a classical score and genes."""

import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import polars as pl

from ..base.errors import UserError, examples
from ..base.sources import Frame, TableLike, TableSource, as_source
from ..data.dataset import Dataset, patch_table
from ..data.effects import has_effects
from ..data.long_tables import LOG_P
from ..models.model import Model
from .classical import classical_score, top_patch_scores
from .darth_table import DarthTable
from .genes import name_patches, read_genes
from .gwas import best_in_patches, check_positions, read_gwas
from .loci import PATCH, chromosome_name, with_positions
from .origins import check_patches, genotype_rows, holds_effects
from .regions import correlations, describe_patches
from .subsets import Subset

log = logging.getLogger(__name__)

CLOSE_UPS = 3
_FLANK = 3  # patches on each side of a close-up's centre

col = pl.col


class Window(NamedTuple):
    chrom: str
    start: int
    end: int


class Annotations(NamedTuple):
    """Where more is known about the patches."""

    source: Dataset | Model | None  # has the model's variants, and perhaps their effects and p-values
    sumstats: TableLike | None
    effects: TableLike | None
    genes: TableLike | None

    def find_effects(self) -> TableSource | None:
        """Those given; or else the source's own, or `sumstats` if those are matched to variants."""
        if self.effects:
            return as_source(self.effects)
        if (own := self.source) and holds_effects(own):
            return own.folder / "variants.tsv" if own.folder else Frame(own.variants, "variants")
        return as_source(self.sumstats) if self.sumstats and has_effects(as_source(self.sumstats)) else None


@dataclass(frozen=True)
class GlobalView:
    regions: pl.DataFrame  # a row per patch
    classical: pl.DataFrame | None  # from `top_patch_scores`
    gwas: pl.DataFrame | None  # as from `read_gwas`
    variants: pl.DataFrame | None  # `chrom` and `pos` of those that the model reads
    genes: pl.DataFrame | None

    def leading(self, count: int) -> pl.DataFrame:
        return (
            self.regions.filter(col("mean") > 0, col("rank").is_not_null())
            .sort("rank", maintain_order=True)
            .head(count)
        )

    def gene_names(self) -> dict[str, str]:
        """By patch."""
        return dict(self.regions["patch", "gene"].drop_nulls().rows()) if "gene" in self.regions else {}

    def renamed(self, genes: dict[str, str]) -> "GlobalView":
        """With these names for some patches."""
        gene = pl.coalesce(col("patch").replace_strict(genes, default=None), col("^gene$"))
        return replace(self, regions=self.regions.with_columns(gene=gene))

    def tables(self) -> dict[str, pl.DataFrame]:
        tables = {"regions": self.regions, "correlations": correlations(self.regions)}
        return tables if self.classical is None else tables | {"classical": self.classical}

    def windows(self, asked: Sequence[str] = ()) -> list[Window]:
        """The regions or genes `asked` for, or else the surroundings of the leading loci."""
        if asked:
            return [self._find(text) for text in asked]
        found: list[Window] = []
        if self.gwas is None and self.genes is None:  # there would be nothing to see
            return found
        notable = self.leading(len(self.regions)).filter(col("mean") > col("mean").max() / 10)
        for chrom, start, end in notable["chrom", "start", "end"].iter_rows():
            shown = any(window.chrom == chrom and window.start <= start < window.end for window in found)
            if len(found) < CLOSE_UPS and not shown:
                found.append(self._around(chrom, start, end))
        return [self._trimmed(window) for window in found]

    def _trimmed(self, window: Window) -> Window:
        """Without flanks that hold no patch, variant or gene."""
        patches = overlapping(self.regions, window)
        spans = [patches, *([] if self.genes is None else [self.genes])]
        if self.gwas is not None:
            spans.append(self.gwas.select("chrom", start="pos", end="pos"))
        ends = np.concatenate([overlapping(table, window)["start", "end"].to_numpy() for table in spans])
        margin = (patches["end"][0] - patches["start"][0] + 1) // 5
        start, end = int(ends.min()) - margin, int(ends.max()) + margin
        return Window(window.chrom, max(window.start, start), min(window.end, end))

    def _around(self, chrom: str, start: int, end: int) -> Window:
        flank = _FLANK * (self.regions["end"][0] - self.regions["start"][0] + 1)
        return Window(chrom, max(1, start - flank), end + flank)

    def _find(self, text: str) -> Window:
        usual = "like 8:127000000-129000000"
        if place := PATCH.fullmatch(re.sub(r"[,\s]", "", text)):
            window = Window(chromosome_name(place[1], {*self.regions["chrom"]}), int(place[2]), int(place[3]))
        elif self.genes is None:
            raise UserError(f"--close-up {text!r} is not {usual}. A gene's name needs --genes.")
        elif (named := self.genes.filter(col("gene").str.to_lowercase() == text.lower())).is_empty():
            raise UserError(f"--close-up {text!r} is neither in --genes nor {usual}.")
        else:
            window = self._around(*named["chrom", "start", "end"].row(0))
        if window.end <= window.start or overlapping(self.regions, window).is_empty():
            raise UserError(
                f"--close-up {text!r} ({window.chrom}:{window.start}-{window.end}) holds no patch. Give "
                "bases, the start first, on the patches' build. Patches include "
                f"{examples(self.regions['patch'])}."
            )
        return window


def overlapping(spans: pl.DataFrame, window: Window) -> pl.DataFrame:
    return spans.filter(col("chrom") == window.chrom, col("end") >= window.start, col("start") <= window.end)


def global_view(
    darth: DarthTable, subset: Subset, data: Dataset | None, known: Annotations, *, withhold: bool
) -> GlobalView:
    """Of a `subset` of the people of `darth`. With their genotypes in `data` it has a classical score.

    With `withhold` the patches get no `rank`, and so none leads.
    """
    darth = darth.take(subset.rows)
    regions = describe_patches(darth, None if subset.quantitative else subset.values)
    if withhold:
        return annotate(regions.with_columns(rank=pl.lit(None, pl.UInt32)), None, known)
    if data is None:
        return annotate(regions, None, known)
    check_patches(darth.path, darth.patches, data)
    rows = genotype_rows(data, darth)
    if not (effects := known.find_effects()):
        log.warning(
            "%s holds no effects, so there is no classical score to compare with. For one, pass --effects "
            "with a table from `genoprep harmonize`, `gwas` or `clump`.", data.name,
        )  # fmt: skip
        return annotate(regions, None, known)
    score = classical_score(data, rows, effects)
    regions = regions.join(score.patches, on="patch", maintain_order="left")
    if subset.values is None:
        return annotate(regions, None, known)
    return annotate(regions, top_patch_scores(score, regions, subset.values, subset.quantitative), known)


def annotate(regions: pl.DataFrame, classical: pl.DataFrame | None, known: Annotations) -> GlobalView:
    """Add to `regions` what the model's variants, a GWAS and a file of genes say of each patch.

    `pos` is that of a patch's most significant variant, or its middle.
    """
    chromosomes, variants, build = set(regions["chrom"]), None, None
    gwas = read_gwas(as_source(known.sumstats), chromosomes) if known.sumstats else None
    if known.source:
        variants, build = with_positions(known.source.variants), known.source.manifest.get("build")
        sizes = dict(patch_table(variants).rows())
        regions = regions.with_columns(n_variants=col("patch").replace_strict(sizes))
        regions = _with_lead_ids(regions, variants)
        if gwas is not None and known.sumstats:
            check_positions(gwas, as_source(known.sumstats), variants)
        elif LOG_P in variants and (log_p := variants[LOG_P]).is_finite().any():
            capped = col(LOG_P).clip(upper_bound=log_p.filter(log_p.is_finite()).to_numpy().max())
            beta = col("beta") if "beta" in variants else pl.lit(None, pl.Float64)
            gwas = variants.filter(log_p.is_not_nan()).select("chrom", "pos", capped, beta=beta)
    if gwas is not None:
        regions = regions.with_columns(best_in_patches(gwas, regions))
    regions = regions.with_columns(pos=pl.coalesce(col("^pos$"), (col("start") + col("end")) // 2))
    genes = read_genes(as_source(known.genes), chromosomes, build) if known.genes else None
    if genes is not None:
        regions = regions.with_columns(name_patches(regions, genes))
    return GlobalView(regions, classical, gwas, variants, genes)


def _with_lead_ids(regions: pl.DataFrame, variants: pl.DataFrame) -> pl.DataFrame:
    """With the `rsid` of each patch's most significant variant, or else of its weightiest in the score."""
    keys = [name for name in (LOG_P, "share") if name in variants and variants[name].count()]
    if "id" not in variants or not keys:
        return regions
    best = variants.sort(
        col(keys).fill_nan(None), descending=True, nulls_last=True, maintain_order=True
    ).unique("patch", keep="first")
    return regions.with_columns(rsid=col("patch").replace_strict(best["patch"], best["id"], default=None))
