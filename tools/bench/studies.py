"""Made-up studies of any size, whose files are written when they are first asked for."""

import subprocess
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl
from scipy.special import log_ndtr

from .long_tables import CHROMOSOMES, LENGTH, write_chain, write_sumstats
from .plink_files import BED_MAGIC, bed_rows, write_bim_and_fam

SPACING, SEGMENT, HAPLOTYPES, ANCESTRIES = 25_000, 10, 240, 3
CAUSAL, HERITABILITY, GWAS_PEOPLE, PANEL_PEOPLE = 30, 0.5, 20_000, 300


class Study:
    """People draw two haplotypes for each segment, and favour those of their ancestry.

    Variants lie `SPACING` apart, or closer once they fill the genome. `people` is a multiple of four.
    """

    def __init__(self, root: Path, people: int, variants: int) -> None:
        self.people, self.variants = people, variants
        self.folder = root / f"{people}x{variants}"

    def file(self, name: str) -> Path:
        writers = {
            "cohort.bed": lambda path: self._write_bed(path, "P", self.people),
            "panel.bed": lambda path: self._write_bed(path, "R", PANEL_PEOPLE),
            "cohort.vcf.gz": lambda _: self._export("vcf", "bgz", "vcf-dosage=DS-force"),
            "cohort.bgen": lambda _: self._export("bgen-1.2", "bits=8", "ref-first"),
            "pheno.tsv": self._write_phenotypes,
            "labels.tsv": self._write_labels,
            "scores.tsv": self._write_scores,
            "gwas.tsv": self._write_gwas,
            "genes.bed": self._write_genes,
            "long.tsv": lambda path: write_sumstats(path, self.variants),
            "a.chain": write_chain,
        }
        path, done = self.folder / name, self.folder / f".{name}.done"
        if not done.exists():
            self.folder.mkdir(exist_ok=True)
            writers[name](path)
            done.touch()
        return path

    def _sites(self) -> pl.DataFrame:
        rows, each = np.arange(self.variants), -(-self.variants // CHROMOSOMES)
        sites = {"chrom": 1 + rows // each, "pos": 1 + rows % each * min(SPACING, LENGTH // each)}
        return pl.DataFrame(sites | {"ref": "A", "alt": "G"}).with_columns(
            id=pl.format("rs{}", pl.int_range(pl.len()) + 1)
        )

    def _haplotypes(self) -> Iterator[tuple[int, np.ndarray]]:
        return ((number, self._alleles(number)) for number in range(self.variants // SEGMENT))

    def _alleles(self, segment: int) -> np.ndarray:
        """Variants × haplotypes, in LD that decays."""
        rng = np.random.default_rng([0, segment])
        draws, is_new = rng.random((SEGMENT, HAPLOTYPES)), rng.random((SEGMENT, HAPLOTYPES)) < 0.4
        sources = np.maximum.accumulate(is_new * np.arange(SEGMENT)[:, None])
        return (np.take_along_axis(draws, sources, 0) < rng.uniform(0.06, 0.6, (SEGMENT, 1))).view(np.uint8)

    def _counts(self, segment: int, alleles: np.ndarray, prefix: str, people: int) -> np.ndarray:
        rng, share = np.random.default_rng([ord(prefix), segment]), HAPLOTYPES // ANCESTRIES
        drawn = rng.integers(2 * HAPLOTYPES, size=(2, people), dtype=np.int16)
        own = drawn % share + np.arange(people, dtype=np.int16) % ANCESTRIES * share
        first, second = np.where(drawn < HAPLOTYPES, drawn, own)
        return alleles.take(first, axis=1) + alleles.take(second, axis=1)

    def _effects(self) -> dict[int, float]:
        """By segment, that of its first variant in SDs. A few are large, so that people form clusters."""
        rng, n_segments = np.random.default_rng(0), self.variants // SEGMENT
        segments = rng.choice(n_segments, min(CAUSAL, n_segments), replace=False)
        effects = (-0.9) ** np.arange(len(segments))
        return dict(
            zip(segments.tolist(), effects * np.sqrt(HERITABILITY / (effects @ effects)), strict=True)
        )

    def _write_bed(self, path: Path, prefix: str, people: int) -> None:
        with path.open("wb") as file:
            file.write(BED_MAGIC)
            for segment, alleles in self._haplotypes():
                file.write(bed_rows(self._counts(segment, alleles, prefix, people)))
        write_bim_and_fam(path, self._sites(), _ids(prefix, people))

    def _export(self, *form: str) -> None:
        stem = self.file("cohort.bed").with_suffix("")
        command = ["plink2", "--bfile", stem, "--export", *form, "id-paste=iid", "--out", stem]
        subprocess.run([*command, "--memory", "3000"], check=True, capture_output=True)

    def _write_phenotypes(self, path: Path) -> None:
        rng = np.random.default_rng(1)
        liability = np.sqrt(1 - HERITABILITY) * rng.normal(size=self.people)
        for segment, effect in self._effects().items():
            counts = self._counts(segment, self._alleles(segment)[:1], "P", self.people)[0]
            liability += effect * (counts - counts.mean()) / counts.std()
        columns = {
            "IID": _ids("P", self.people),
            "split": np.resize(["train", "train", "validation", "test"], self.people),
            "trait": 1 * (liability > 0),
            "age": rng.normal(60, 8, self.people).round(1),
            "cluster": 1 * (liability > 1),
        }
        pl.DataFrame(columns).write_csv(path, separator="\t")

    def _write_scores(self, path: Path) -> None:
        people = pl.read_csv(self.file("pheno.tsv"), separator="\t")
        score = pl.col("trait") - 0.5 + np.random.default_rng(2).normal(size=self.people)
        people.select("IID", score=score, probability=1 / (1 + (-score).exp())).write_csv(
            path, separator="\t"
        )

    def _write_labels(self, path: Path) -> None:
        labels = {"IID": _ids("R", PANEL_PEOPLE), "ancestry": np.resize(list("ABC"), PANEL_PEOPLE)}
        pl.DataFrame(labels).write_csv(path, separator="\t")

    def _write_gwas(self, path: Path) -> None:
        """Of other people, with the haplotypes' LD."""
        rng, effects, z, af = np.random.default_rng(3), self._effects(), [], []
        for segment, alleles in self._haplotypes():
            af.append(frequencies := alleles.mean(axis=1))
            scores = (alleles.T - frequencies) / np.sqrt(frequencies * (1 - frequencies) * HAPLOTYPES)
            signal = 0.8 * np.sqrt(GWAS_PEOPLE) * effects.get(segment, 0) * scores[:, 0]
            z.append((signal + rng.normal(size=HAPLOTYPES)) @ scores)
        z, af = np.concatenate(z), np.concatenate(af)
        error = 2 / np.sqrt(2 * GWAS_PEOPLE * af * (1 - af))
        sites = self._sites().select(CHR="chrom", BP="pos", effect_allele="alt", other_allele="ref")
        log_p = -(np.log(2) + log_ndtr(-abs(z))) / np.log(10)
        table = sites.with_columns(EAF=af, BETA=z * error, SE=error, LOG10P=log_p, N=GWAS_PEOPLE)
        table.write_csv(path, separator="\t", float_precision=6)

    def _write_genes(self, path: Path) -> None:
        """One for each segment."""
        genes = self._sites().group_by("chrom", pl.int_range(pl.len()) // SEGMENT, maintain_order=True)
        genes = genes.agg(start=pl.min("pos") - 1, end=pl.max("pos"), name="G" + pl.first("id"))
        genes.select("chrom", "start", "end", "name").write_csv(path, separator="\t", include_header=False)


def _ids(prefix: str, n: int) -> list[str]:
    return [f"{prefix}{i}" for i in range(n)]
