"""LD clumping by the rules of PLINK 1.9."""

import numpy as np
import polars as pl

from ..base.jit import kernel
from ..base.loci import BUILDS, genome_order
from ..base.threads import ordered_map
from ..genome.builds import outside_par
from .ld import count_alleles, haplotype_r2, may_exceed, pack_calls, pack_people


def find_clumps(
    variants: pl.DataFrame,
    dosages: np.ndarray,
    *,
    r2: float,
    kb: float,
    rows: np.ndarray | None = None,
    male: np.ndarray | None = None,
    build: str | None = None,
    threads: int = 1,
) -> np.ndarray:
    """For each row of `variants`, the row of its lead variant: itself if it is a lead.

    Variants are taken by falling `neg_log_10_p_value`, then by position, then by `variant`. Each that is in
    no clump yet becomes a lead, and takes every free variant nearer than `kb` whose r² with it is above `r2`.

    `dosages` are stored dosages, variants × people, or more variants, of which ours are `rows`. People
    who are `male` have one haplotype on X and Y. With a human `build`, the pseudoautosomal regions are
    diploid and clumped apart from the rest of X.
    """
    places = np.arange(len(variants)) if rows is None else rows
    ordered = variants.select("chrom", "pos", "neg_log_10_p_value", "variant").with_row_index("row")
    chromosomes = ordered.sort(genome_order("variant")).group_by("chrom")
    regions = [s for (chrom,), part in chromosomes for s in _regions(str(chrom), part, male, build)]

    def clump(job: tuple[pl.DataFrame, np.ndarray | None]) -> tuple[np.ndarray, np.ndarray]:
        region, haploid = job
        own = region["row"].to_numpy()
        found = _clump(
            pack_calls(dosages, places[own], haploid=haploid),
            pack_people(np.zeros(0, dtype=bool) if haploid is None else haploid),
            np.array(region["pos"], dtype=np.int64),
            np.argsort(-region["neg_log_10_p_value"].to_numpy(), kind="stable"),
            round(kb * 1000),
            float(r2) if r2 < 1 else np.inf,
        )
        return own, own[found]

    leads = np.empty(len(variants), dtype=np.int64)
    for own, found in ordered_map(clump, regions, threads):
        leads[own] = found
    return leads


def _regions(
    chrom: str, variants: pl.DataFrame, male: np.ndarray | None, build: str | None
) -> list[tuple[pl.DataFrame, np.ndarray | None]]:
    """The parts of a chromosome, each with the people who are haploid there."""
    if chrom == "X" and male is not None and build in BUILDS:
        sex_linked = outside_par(variants["pos"].to_numpy(), build)
        return [(variants.filter(sex_linked), male), (variants.filter(~sex_linked), None)]
    return [(variants, male if chrom in ("X", "Y") else None)]


@kernel
def _clump(
    calls: np.ndarray, haploid: np.ndarray, positions: np.ndarray, ranking: np.ndarray, radius: int, r2: float
) -> np.ndarray:
    leads, counts = np.full(len(positions), -1), count_alleles(calls, haploid)
    for lead in ranking:
        if leads[lead] >= 0:
            continue
        leads[lead] = lead
        for step in (-1, 1):
            other = lead + step
            while 0 <= other < len(positions) and abs(positions[other] - positions[lead]) < radius:
                is_open = leads[other] < 0 and may_exceed(counts, lead, other, r2)
                if is_open and haplotype_r2(calls[lead], calls[other], haploid) > r2:
                    leads[other] = lead
                other += step
    return leads
