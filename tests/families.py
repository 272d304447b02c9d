"""Dosages of people with known relatives."""

import numpy as np

from cohorts import Sample


def draw_people(rng, n_people, af):
    """People × 2 × variants."""
    return rng.random((n_people, 2, len(af))) < af


def child(rng, mother, father, segment=20):
    """Children of these parents, who pass on runs of `segment` variants."""
    n_people, _, n_variants = mother.shape
    sides = (rng.random((n_people, 2, -(-n_variants // segment))) < 0.5).repeat(segment, 2)[..., :n_variants]
    gametes = [np.where(sides[:, i], each[:, 0], each[:, 1]) for i, each in enumerate((mother, father))]
    return np.stack(gametes, axis=1)


def in_ld(rng, n_people, n_loci, size=7, n_haplotypes=6):
    """Dosages at loci of `size` variants and few haplotypes."""
    panels = rng.random((n_loci, n_haplotypes, size)) < 0.35
    drawn = rng.integers(n_haplotypes, size=(n_people, 2, n_loci))
    return panels[np.arange(n_loci), drawn].sum(axis=1).reshape(n_people, -1).astype(float)


def retyped(rng, dosages, errors=0.0, missing=0.0):
    wrong = rng.random(dosages.shape) < errors
    dosages = np.where(wrong, np.where(dosages == 1, 2 * rng.integers(2, size=dosages.shape), 1), dosages)
    return np.where(rng.random(dosages.shape) < missing, np.nan, dosages)


def stored(dosages):
    return np.where(np.isnan(dosages), 255, np.rint(dosages * 127)).astype(np.uint8)


def variant_names(count):
    """Over 20 chromosomes."""
    return [f"{1 + i * 20 // count}:{1000 + 10_000 * i}:A:G" for i in range(count)]


def as_sample(dosages):
    return Sample(variant_names(dosages.shape[1]), dosages.T)
