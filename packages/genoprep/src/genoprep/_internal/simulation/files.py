"""Simulated data in the formats of an imputation server, PLINK and the GWAS Catalog."""

import gzip
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
import polars as pl
import pysam
from scipy.special import log_ndtr

from ..base.tables.text import write_tsv
from ..genome.builds import LENGTHS
from .genomes import impute

_IMPUTED_FIELDS = [
    'INFO=<ID=AF,Number=1,Type=Float,Description="Estimated ALT frequency">',
    'INFO=<ID=R2,Number=1,Type=Float,Description="Estimated imputation accuracy">',
    'INFO=<ID=TYPED,Number=0,Type=Flag,Description="Genotyped">',
    'INFO=<ID=IMPUTED,Number=0,Type=Flag,Description="Imputed">',
    'FORMAT=<ID=DS,Number=1,Type=Float,Description="Estimated ALT dosage">',
]
_CALLS = np.array([b"\t0|0", b"\t0|1", b"\t1|0", b"\t1|1"])
_MISSING_CALL_SHARE = 0.005


def write_panel(path: Path, variants: pl.DataFrame, ids: Sequence[str], haplotypes: np.ndarray) -> None:
    records = (b".\tGT" + _CALLS[2 * pairs[:, 0] + pairs[:, 1]].tobytes() for pairs in haplotypes)
    _write_vcf(path, variants, ids, [], records)


def write_calls(path: Path, variants: pl.DataFrame, ids: Sequence[str], counts: np.ndarray) -> None:
    """Unphased calls from ALT counts, in which -1 is missing."""
    cells = np.array([b"\t0/0", b"\t0/1", b"\t1/1", b"\t./."])
    _write_vcf(path, variants, ids, [], (b".\tGT" + cells[row].tobytes() for row in counts))


def write_imputed(
    path: Path, rng: np.random.Generator, variants: pl.DataFrame, ids: Sequence[str], haplotypes: np.ndarray
) -> None:
    """A VCF as Minimac writes it. The column `signal` is for `impute`, and null at a typed variant."""
    cells = np.char.add(_CALLS[:, None], [b":%.2f" % (step / 100) for step in range(201)])

    def records() -> Iterator[bytes]:
        for pairs, signal in zip(haplotypes, variants["signal"], strict=True):
            chances = pairs.astype(float) if signal is None else impute(rng, pairs, signal)
            af = chances.mean()
            r2 = chances.var() / (af * (1 - af)) if 0 < af < 1 else 0
            info = f"AF={af:.5f};R2={r2:.5f};{'TYPED' if signal is None else 'IMPUTED'}\tGT:DS"
            first, second = chances.T
            steps = np.rint(100 * (first + second)).astype(np.intp)
            yield info.encode() + cells[2 * (first > 0.5) + (second > 0.5), steps].tobytes()

    _write_vcf(path, variants, ids, _IMPUTED_FIELDS, records())


def _write_vcf(
    path: Path, variants: pl.DataFrame, ids: Sequence[str], fields: list[str], records: Iterable[bytes]
) -> None:
    """Compress and index a VCF. Each of `records` runs from INFO to the last person."""
    contigs = [
        f"contig=<ID={c},length={LENGTHS[c][0]}>" for c in variants["chrom"].unique(maintain_order=True)
    ]
    genotype = 'FORMAT=<ID=GT,Number=1,Type=String,Description="Genotype">'
    header = [
        f"##{line}"
        for line in ["fileformat=VCFv4.2", "source=genoprep simulate", *contigs, genotype, *fields]
    ]
    columns = "\t".join(["#CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO", "FORMAT", *ids])
    sites = variants.select("chrom", "pos", "variant", "ref", "alt").iter_rows()
    with pysam.BGZFile(str(path), "wb2", None) as file:  # type: ignore[arg-type]  # 2: a quick compression level
        file.write("\n".join([*header, columns, ""]).encode())
        for site, record in zip(sites, records, strict=True):
            file.write("\t".join([*map(str, site), ".", "PASS", ""]).encode() + record + b"\n")
    pysam.tabix_index(str(path), preset="vcf")


def write_bed(
    path: Path, rng: np.random.Generator, variants: pl.DataFrame, people: pl.DataFrame, counts: np.ndarray
) -> None:
    """A .bed file with a few missing calls, in which half the SNPs have REF and ALT exchanged."""
    ref, alt = variants["ref"].to_numpy(), variants["alt"].to_numpy()
    is_snp = ((variants["ref"] + variants["alt"]).str.len_bytes() == 2).to_numpy()
    swapped = is_snp & (rng.random(len(variants)) < 0.5)
    calls = np.where(swapped[:, None], 2 - counts, counts)
    codes = np.array([0b11, 0b10, 0b00], dtype=np.uint8)[calls]
    codes[rng.random(calls.shape, dtype=np.float32) < _MISSING_CALL_SHARE] = 0b01
    codes = np.pad(codes, ((0, 0), (0, -len(people) % 4)))
    packed = codes[:, ::4] | codes[:, 1::4] << 2 | codes[:, 2::4] << 4 | codes[:, 3::4] << 6
    path.write_bytes(b"\x6c\x1b\x01" + packed.tobytes())
    names = pl.format("snp{}", pl.int_range(pl.len()) + 1).alias("name")
    alleles = {"counted": np.where(swapped, ref, alt), "other": np.where(swapped, alt, ref)}
    bim = variants.select("chrom", names, pl.lit(0), "pos", **alleles)
    write_tsv(bim, path.with_suffix(".bim"), header=False)
    fam = people.select("FID", "IID", father=0, mother=0, sex="sex", phenotype=-9)
    write_tsv(fam, path.with_suffix(".fam"), header=False)


def write_sumstats(
    path: Path, variants: pl.DataFrame, counts: np.ndarray, status: np.ndarray, ancestry: np.ndarray
) -> None:
    """A score test of each variant within ancestries, in GWAS-SSF columns."""
    score, information = np.zeros((2, len(variants)))
    for group in np.unique(ancestry):
        genotypes = counts[:, ancestry == group].astype(np.float32)
        cases = status[ancestry == group]
        genotypes -= genotypes.mean(axis=1, keepdims=True)
        score += genotypes @ (cases - cases.mean()).astype(np.float32)
        information += np.einsum("vp,vp->v", genotypes, genotypes) * cases.var()
    tested = information > 0
    score, information = score[tested], information[tested]
    table = variants.filter(tested).select(
        chromosome="chrom",
        base_pair_location="pos",
        effect_allele="alt",
        other_allele="ref",
        beta=np.round(score / information, 5),
        standard_error=np.round(information**-0.5, 5),
        effect_allele_frequency=np.round(counts.mean(axis=1)[tested] / 2, 5),
        neg_log_10_p_value=np.round(-(log_ndtr(-abs(score) / information**0.5) + np.log(2)) / np.log(10), 4),
        n=round(4 * len(status) * float(status.var())),
    )
    path.write_bytes(gzip.compress(table.write_csv(separator="\t").encode(), mtime=0))
