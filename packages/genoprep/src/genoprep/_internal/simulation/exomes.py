"""Exomes of both cohorts, and a disease to which the rare alleles of one gene predispose."""

from pathlib import Path

import numpy as np
import polars as pl
from scipy.special import expit, logit

from ..base.tables.text import write_tsv
from ..genome.variants import variant_name
from .biobank import Biobank
from .files import write_calls
from .genomes import WINDOW_BP

_GENES, _OUTLYING_GENES = 20, 3  # the latter lie in the window after a patch
_EXONS, _EXON_BP, _EXON_STEP_BP = 4, 300, 2_000
_RARE_SITES, _INTRONIC_SITES = 80, 4  # per gene, besides one common site
_CARRIER_SHARE, _ODDS_RATIO = 0.005, 5.0  # of the causal gene
_NULL_CARRIER_SHARES = (0.002, 0.01)
_BASELINE_RISK = 0.15
_UNSEQUENCED_SHARE = 0.03  # of the people; as many again have no calls in one gene


def write_exomes(folder: Path, rng: np.random.Generator, biobank: Biobank) -> str:
    """Returns the name of the causal gene."""
    genes = _place_genes(rng, biobank.variants)
    causal = int(rng.choice(np.flatnonzero(~genes["outlying"].to_numpy())))
    shares = rng.uniform(*_NULL_CARRIER_SHARES, _GENES)
    shares[causal] = _CARRIER_SHARE
    sites = pl.concat(
        _draw_sites(rng, gene, chrom, start, share)
        for gene, ((chrom, start), share) in enumerate(
            zip(genes["chrom", "start"].rows(), shares, strict=True)
        )
    )
    n_people = len(biobank.people)
    minor = np.array([rng.binomial(2, maf, n_people).astype(np.int8) for maf in sites["maf"]])
    burden = minor[(sites["counts"] & (sites["gene"] == causal)).to_numpy()].sum(axis=0)

    _, _, background = biobank.plant(rng, np.eye(1))
    value = background.to_series().to_numpy() + np.log(_ODDS_RATIO) * burden
    is_case = rng.random(n_people) < expit(logit(_BASELINE_RISK) + value)
    truth = genes.select(
        "gene",
        "patch",
        carrier_share=shares.round(5),
        odds_ratio=np.where(np.arange(_GENES) == causal, _ODDS_RATIO, 1),
    )
    values = pl.DataFrame({"genetic_value": value, "burden": burden})
    biobank.write(folder, pl.DataFrame({"trait": is_case.astype(np.int8)}), truth, values)
    exons = genes.join(pl.DataFrame({"offset": np.arange(_EXONS) * _EXON_STEP_BP}), how="cross")
    start = pl.col("start") + pl.col("offset")
    bed = exons.select("chrom", start, (start + _EXON_BP).alias("end"), "gene").sort("gene", "start")
    write_tsv(bed, folder / "genes.bed", header=False)
    _write_cohorts(folder, rng, biobank.people, sites, minor)
    return str(genes["gene"][causal])


def _place_genes(rng: np.random.Generator, variants: pl.DataFrame) -> pl.DataFrame:
    """In genome order, with a 0-based `start`. Each has a slot of its own in a window."""
    windows = variants.select("chrom", window=(pl.col("pos") - 1) // WINDOW_BP).unique(maintain_order=True)
    length = _EXONS * _EXON_STEP_BP
    outlying = np.arange(_GENES) < _OUTLYING_GENES
    first = (pl.col("window") + pl.col("outlying").cast(pl.Int64)) * WINDOW_BP
    return (
        windows[rng.choice(len(windows), _GENES)]
        .with_columns(outlying=outlying, slot=rng.choice(WINDOW_BP // length, _GENES, replace=False))
        .with_columns(
            start=first + pl.col("slot") * length,
            patch=pl.format("{}:{}-{}", "chrom", first + 1, first + WINDOW_BP),
        )
        .sort(pl.col("chrom").cast(pl.Int32), "start")
        .with_columns(gene=pl.Series([f"GENE{number + 1:02}" for number in range(_GENES)]))
    )


def _draw_sites(rng: np.random.Generator, gene: int, chrom: str, start: int, share: float) -> pl.DataFrame:
    """The rare sites of the exons, which `share` of the people carry; one common site; and intronic ones."""
    exon, base = np.divmod(rng.choice(_EXONS * _EXON_BP, _RARE_SITES + 1, replace=False), _EXON_BP)
    intronic = _EXON_BP + rng.choice(_EXON_STEP_BP - _EXON_BP, _INTRONIC_SITES, replace=False)
    offsets = np.r_[exon * _EXON_STEP_BP + base, intronic]
    rare = rng.dirichlet(np.full(_RARE_SITES, 0.5)) * share / 2
    ref = rng.integers(4, size=len(offsets))
    letters = np.array(list("ACGT"))
    table = pl.DataFrame(
        {
            "chrom": chrom,
            "pos": start + 1 + offsets,
            "ref": letters[ref],
            "alt": letters[(ref + rng.integers(1, 4, len(ref))) % 4],
            "gene": gene,
            "maf": np.r_[rare, rng.uniform(0.05, 0.4), np.full(_INTRONIC_SITES, 0.001)],
            "counts": np.arange(len(offsets)) < _RARE_SITES,
            "ref_is_minor": np.arange(len(offsets)) == 0,
        }
    )
    return table.with_columns(variant_name()).sort("pos")


def _write_cohorts(
    folder: Path, rng: np.random.Generator, people: pl.DataFrame, sites: pl.DataFrame, minor: np.ndarray
) -> None:
    """A jointly called VCF for each cohort, which lists only the sites where someone has ALT."""
    calls = np.where(sites["ref_is_minor"].to_numpy()[:, None], 2 - minor, minor)
    draws = rng.random(len(people))
    failed_gene = np.where(draws > 1 - _UNSEQUENCED_SHARE, rng.integers(_GENES, size=len(people)), -1)
    calls[sites["gene"].to_numpy()[:, None] == failed_gene] = -1
    is_first = people["split"].is_not_null().to_numpy()
    for name, members in (("exomes.vcf.gz", is_first), ("second_exomes.vcf.gz", ~is_first)):
        sequenced = members & (draws >= _UNSEQUENCED_SHARE)
        own = calls[:, sequenced]
        listed = np.flatnonzero((own > 0).any(axis=1))
        write_calls(folder / name, sites[listed], people["IID"].filter(sequenced).to_list(), own[listed])
