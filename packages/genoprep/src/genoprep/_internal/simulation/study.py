"""A made-up study: two cohorts, an LD panel, summary statistics, and the truth behind them."""

import logging
from pathlib import Path

import numpy as np
import polars as pl

from ..base.progress import progress
from ..base.tables.text import write_tsv
from .biobank import Biobank, write_onset, write_traits
from .exomes import write_exomes
from .files import write_bed, write_imputed, write_panel, write_sumstats
from .genomes import ANCESTRIES, Genome, count_alt, draw_haplotypes, make_genome
from .polygenic import PolygenicStudy
from .trait import Trait, is_case, plant_trait

log = logging.getLogger(__name__)

_GWAS_PEOPLE = 20_000
_PANEL_PEOPLE = 600
_ANCESTRY_SHARES = (0.8, 0.12, 0.08)
_SPLIT_SHARES = {"train": 0.7, "validation": 0.15, "test": 0.15}
_ABSENT_SHARE = 0.02  # of the variants, from the summary statistics and from the second cohort


def write_study(
    folder: Path, *, n_people: int, n_patches: int, heritability: float, seed: int
) -> pl.DataFrame:
    """Returns the table of causal variants."""
    # The genome, the trait and the summary statistics are drawn first, so `n_people` does not change them.
    rng = np.random.default_rng(seed)
    genome = make_genome(rng, n_patches)
    ancestry = rng.choice(len(ANCESTRIES), _GWAS_PEOPLE, p=_ANCESTRY_SHARES)
    population = count_alt(draw_haplotypes(rng, genome, ancestry))
    trait = _write_gwas(folder, rng, genome, population, ancestry, heritability)
    # The second disease has random numbers of its own, so that the other files do not depend on it.
    polygenic = PolygenicStudy(
        folder / "polygenic",
        np.random.default_rng([seed, 1]),
        genome.variants,
        population,
        ancestry,
        heritability=heritability,
    )
    truth = trait.table(genome.variants)
    causal = genome.variants["variant"].is_in(truth["variant"].implode()).to_numpy()
    _write_panel(folder, rng, genome)

    cohort, haplotypes, values = _draw_cohort(rng, genome, trait, n_people, prefix="A")
    _write_imputed(folder / "cohort", rng, genome.variants, causal, cohort["IID"].to_list(), haplotypes)
    cohort = cohort.with_columns(split=_draw_split(rng, cohort["FID"]))
    write_tsv(cohort, folder / "phenotypes.tsv")
    first_counts = count_alt(haplotypes)
    polygenic.add_cohort("phenotypes.tsv", cohort, first_counts)

    second, haplotypes, second_values = _draw_cohort(rng, genome, trait, n_people // 3, prefix="B")
    present = causal | (rng.random(len(causal)) > _ABSENT_SHARE)
    counts = count_alt(haplotypes)
    write_bed(folder / "second_cohort.bed", rng, genome.variants.filter(present), second, counts[present])
    write_tsv(second, folder / "second_phenotypes.tsv")
    polygenic.add_cohort("second_phenotypes.tsv", second, counts)

    people = pl.concat([cohort, second], how="diagonal").select("FID", "IID", "sex", "ancestry", "split")
    biobank = Biobank(people, np.hstack([first_counts, counts]), genome.variants, population, heritability)
    write_traits(folder / "traits", np.random.default_rng([seed, 2]), biobank)
    write_onset(folder / "onset", np.random.default_rng([seed, 3]), biobank)
    gene = write_exomes(folder / "rare", np.random.default_rng([seed, 4]), biobank)

    write_tsv(truth, folder / "truth.tsv")
    write_tsv(pl.concat([values, second_values]), folder / "genetic_values.tsv")
    log.info(
        "Simulated %s people at %s variants in %s patches.", f"{n_people:,}", f"{len(causal):,}", n_patches
    )
    for (kind,), planted in truth.group_by("kind", maintain_order=True):
        where = f"{len(planted)} more patches" if kind == "background" else ", ".join(planted["patch"])
        log.info("Planted %s risk in %s.", kind, where)
    pairs = ", ".join(map(" × ".join, polygenic.trait.interactions["patch", "partner"].rows()))
    log.info("In polygenic/, a second disease has effects in every patch, and from %s.", pairs)
    log.info("traits/ has four traits, onset/ ages at onset, and rare/ exomes with risk alleles in %s.", gene)
    return truth


def _write_gwas(
    folder: Path,
    rng: np.random.Generator,
    genome: Genome,
    counts: np.ndarray,
    ancestry: np.ndarray,
    heritability: float,
) -> Trait:
    """Plant the trait, and test it in people who appear in no other file."""
    trait = plant_trait(rng, genome.variants, counts, heritability=heritability)
    status = is_case(trait.liability(rng, trait.genetic_value(counts)))
    present = rng.random(len(counts)) > _ABSENT_SHARE
    present[np.concatenate([effect.rows for effect in trait.effects])] = True
    write_sumstats(
        folder / "sumstats.tsv.gz", genome.variants.filter(present), counts[present], status, ancestry
    )
    return trait


def _write_panel(folder: Path, rng: np.random.Generator, genome: Genome) -> None:
    ancestry = np.arange(_PANEL_PEOPLE) % len(ANCESTRIES)
    ids = _names("R", np.arange(_PANEL_PEOPLE))
    write_panel(folder / "panel.vcf.gz", genome.variants, ids, draw_haplotypes(rng, genome, ancestry))
    labels = pl.DataFrame({"IID": ids, "ancestry": np.array(ANCESTRIES)[ancestry]})
    write_tsv(labels, folder / "panel_ancestry.tsv")


def _draw_cohort(
    rng: np.random.Generator, genome: Genome, trait: Trait, n_people: int, *, prefix: str
) -> tuple[pl.DataFrame, np.ndarray, pl.DataFrame]:
    """Phenotypes, haplotypes and true genetic values. A tenth of the people have a sibling in the cohort."""
    pairs = n_people // 20
    family = np.r_[np.repeat(np.arange(pairs), 2), np.arange(pairs, n_people - pairs)]
    ancestry = rng.choice(len(ANCESTRIES), n_people, p=_ANCESTRY_SHARES)[family]
    haplotypes = draw_haplotypes(rng, genome, ancestry, sibling_pairs=pairs)
    value = trait.genetic_value(count_alt(haplotypes))
    liability = trait.liability(rng, value)
    status = is_case(liability)
    parent = value / 2 + rng.normal(0, np.sqrt(1 - trait.heritability / 4), n_people)
    phenotypes = pl.DataFrame(
        {
            "FID": _names(f"{prefix}F", family),
            "IID": _names(prefix, np.arange(n_people)),
            "trait": status,
            "liability": liability.round(4),
            "sex": rng.integers(1, 3, n_people),
            "age": rng.normal(58 + 4 * status, 8).clip(30, 90).round().astype(int),
            "ancestry": np.array(ANCESTRIES)[ancestry],
            "family_history": (parent > 1).astype(np.int8),
        }
    )
    return phenotypes, haplotypes, phenotypes.select("IID", genetic_value=value.round(4))


def _draw_split(rng: np.random.Generator, families: pl.Series) -> pl.Series:
    sets = rng.choice(list(_SPLIT_SHARES), len(families), p=list(_SPLIT_SHARES.values()))
    return pl.Series(sets[families.rle_id().to_numpy()])


def _write_imputed(
    folder: Path,
    rng: np.random.Generator,
    variants: pl.DataFrame,
    causal: np.ndarray,
    ids: list[str],
    haplotypes: np.ndarray,
) -> None:
    """A VCF per chromosome. A fifth of the variants are typed, and a tenth, never causal, badly imputed."""
    draws = rng.random(len(variants))
    signal = np.where((draws < 0.1) & ~causal, rng.uniform(1, 3, len(draws)), rng.uniform(5, 9, len(draws)))
    variants = variants.with_columns(
        signal=pl.Series(np.where(draws > 0.8, np.nan, signal), nan_to_null=True)
    )
    folder.mkdir()
    with progress("Writing the cohort", total=len(variants), unit="variants") as bar:
        for (chrom,), part in variants.with_row_index("row").group_by("chrom", maintain_order=True):
            write_imputed(folder / f"chr{chrom}.vcf.gz", rng, part, ids, haplotypes[part["row"].to_numpy()])
            bar.update(len(part))


def _names(prefix: str, numbers: np.ndarray) -> list[str]:
    return [f"{prefix}{number + 1:05}" for number in numbers]
