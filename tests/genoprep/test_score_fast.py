"""What `score` does for long scores and many people gives the results of what it does for small ones."""

import logging
import shutil
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import genoprep
from cohorts import Sample, random_sample, write_in_any_format
from genoprep import Genotypes, UserError
from genoprep._internal.genotypes import direct
from genoprep._internal.genotypes.readers.bgen import fast
from genoprep._internal.genotypes.readers.bgen import reader as bgen_reader
from genoprep._internal.genotypes.readers.vcf import index
from genoprep._internal.scoring import records, shelf, sums, weights
from scoring_files import catalog_table, write_catalog

SNPS = [f"{ref}:{alt}" for ref in "ACGT" for alt in "ACGT" if ref != alt]
ODD = ["A:AT", "AT:A", "CAG:C", "AC:GT", "CA:CG", "A:0", "A:*"]
OTHER_LETTERS = {"A": "C", "C": "A", "G": "T", "T": "G"}
N_VARIANTS = 240
SEEDS = {"bed": range(8), "bgen": [4, 6, 8, 9], "vcf": [0, 3], "indexed": [2, 4], "store": [6]}
CASES = [(seed, kind) for kind, seeds in SEEDS.items() for seed in seeds]


def crowded_sample(rng, n_people):
    """Mostly lone SNPs, among indels, substitutions, shared sites, duplicates and variants with no call."""
    steps = rng.choice([0, 1, 50], N_VARIANTS, p=[0.07, 0.07, 0.86])
    pairs = np.where(rng.random(N_VARIANTS) < 0.15, rng.choice(ODD, N_VARIANTS), rng.choice(SNPS, N_VARIANTS))
    chromosomes = np.repeat(["1", "2", "X", "Y"], [120, 80, 30, 10])
    names = [
        f"{c}:{pos}:{pair}" for c, pos, pair in zip(chromosomes, 100 + steps.cumsum(), pairs, strict=True)
    ]
    dosages = rng.binomial(2, 0.3, (N_VARIANTS, n_people)).astype(float)
    dosages[rng.random(dosages.shape) < rng.choice([0, 0.05, 1], (N_VARIANTS, 1), p=[0.5, 0.47, 0.03])] = (
        np.nan
    )
    dosages[chromosomes == "2", 0] = np.nan
    return Sample(names, dosages, ids=[f"rs{i}" for i in range(N_VARIANTS)])


def untidy_weights(rng, sample, size):
    """Some are repeated, absent, of other letters or without the other allele, and perhaps out of order."""
    rows = np.sort(np.r_[rng.choice(N_VARIANTS, size, replace=False), rng.choice(N_VARIANTS, size // 20)])
    own = sample.take(rows)

    def some(*shares):
        return rng.random(len(rows)) < rng.choice(shares)

    own = own.swapped(some(0, 0.5)).flipped(some(0, 0, 0.02, 0.5, 1))
    moved, changed = some(0.05, 0.3, 0.6), some(0.03)
    own = own.rewrite(
        lambda i, c, pos, ref, alt: (
            c,
            pos + moved[i],
            ref,
            OTHER_LETTERS.get(alt, alt) if changed[i] else alt,
        )
    )
    table = catalog_table(own, rng.normal(size=len(rows)).round(3), is_dominant=some(0, 0.2))
    table = table.with_columns(
        pl.when(pl.Series(~some(0, 0.2))).then("other_allele"),
        rsID=pl.when(pl.Series(~moved)).then(pl.Series(own.ids)),
    )
    return table.sample(fraction=1, shuffle=True, seed=0) if rng.random() < 0.3 else table


def run(folder, seed, kind, caplog):
    shutil.rmtree(folder)
    folder.mkdir()
    rng = np.random.default_rng(seed)
    sample = crowded_sample(rng, n_people=37 + seed)
    sizes = [230, 200, 20, 150, 230, 100][: rng.integers(1, 7)]
    files = [write_catalog(folder / f"{i}.txt", untidy_weights(rng, sample, n)) for i, n in enumerate(sizes)]
    if kind in ("bgen", "vcf", "indexed"):
        sample = replace(sample, dosages=sample.dosages * rng.uniform(0.9, 1, sample.dosages.shape))
    parts = [sample.take(range(120)), sample.take(range(120, N_VARIANTS)).take_people(range(36, 1, -1))]
    parts = parts if seed % 2 else [sample]
    paths = [write_in_any_format(part, folder / f"c{i}", kind) for i, part in enumerate(parts)]
    people = pl.DataFrame({"IID": sample.people, "sex": rng.integers(1, 3, len(sample.people))})
    options = [{}, {"sex": people}, {"keep": people[3::2, :1]}][seed % 3]
    caplog.clear()
    try:
        with caplog.at_level(logging.INFO):
            table = genoprep.score(
                Genotypes(paths, threads=2, **options),
                weights=files,
                output=folder / "s.tsv",
                min_coverage=0.2,
                force=True,
            )
    except UserError as error:
        return None, str(error), caplog.messages
    return table, (folder / "s.outcomes.tsv").read_text(), caplog.messages


@pytest.mark.slow
@pytest.mark.parametrize(("seed", "kind"), CASES)
def test_kinds_direct_reading_and_kernels_change_nothing(tmp_path, monkeypatch, caplog, seed, kind):
    monkeypatch.setattr(index, "SMALLEST_INDEXED", 0)
    monkeypatch.setattr(bgen_reader, "SMALL_GENOTYPES", 0)  # the plain decoder may round the other way
    plain, *said = run(tmp_path, seed, kind, caplog)
    for module, name, value in [
        (records, "_MANY_TERMS", 0),
        (records, "_MANY_GENOTYPES", 0),
        (shelf, "_BYTES_IN_MEMORY", 0),
        (weights, "_LONG_BYTES", 0),
        (sums, "_FEWEST_PEOPLE", 8),
        (direct, "_MOST_ROWS", 75),
        (bgen_reader, "_MANY_SITES", 0),
    ]:
        monkeypatch.setattr(module, name, value)
    quick, *quick_said = run(tmp_path, seed, kind, caplog)
    assert quick_said[0] == said[0]
    assert sorted(quick_said[1]) == sorted(said[1])
    assert plain["score"].count()
    assert_frame_equal(quick, plain, rel_tol=0, abs_tol=2e-8)


def test_a_record_that_the_kernels_decline_is_read_plainly(tmp_path, monkeypatch):
    sample = random_sample(variants=30, people=20)
    betas = np.random.default_rng(0).normal(size=30).round(3)
    file = write_catalog(tmp_path / "w.txt", catalog_table(sample, betas))
    decode = fast.decode

    def decline_some(header, handle, records, people, dosages):
        dosages[:] = 7
        return decode(header, handle, records[::3].copy(), people, dosages)

    monkeypatch.setattr(fast, "decode", decline_some)
    monkeypatch.setattr(records, "_MANY_GENOTYPES", 0)
    table = genoprep.score(sample.write(tmp_path / "c.bgen"), weights=[file])
    np.testing.assert_allclose(table["score"], betas @ sample.dosages, atol=1e-6)
