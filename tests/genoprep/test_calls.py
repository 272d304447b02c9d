"""Calls at two bits each, against the same operations on plain arrays."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import genoprep
from genoprep._internal.compute import calls as module
from genoprep._internal.compute.calls import Calls, Weights
from genoprep._internal.genotypes.cohort import Cohort
from genoprep._internal.genotypes.dosages import gather_plain, pack_plain
from genoprep._internal.genotypes.extract import ScratchDosages
from genoprep._internal.genotypes.readers.plink import bed
from genoprep._internal.population.association import associate
from genoprep._internal.population.regression import Design, LinearModel
from genoprep._internal.selection.thinning import sample_calls
from plink_clumps import write_bed

pytestmark = pytest.mark.slow  # the kernels may have to be compiled


def pack(dosages):
    return Calls.pack(np.nan_to_num(dosages, nan=3))


def draw(rng, n_variants, n_people):
    """Of every frequency, and with none, some or most missing."""
    af = rng.choice([0, 0.004, 0.3, 0.7, 0.996, 1], (n_variants, 1))
    dosages = rng.binomial(2, af, (n_variants, n_people)).astype(np.float32)
    dosages[rng.random(dosages.shape) < rng.choice([0, 0, 0, 0.01, 0.1, 0.6], (n_variants, 1))] = np.nan
    return dosages


@pytest.mark.parametrize(
    ("n_variants", "n_people", "width"), [(0, 5, 1), (1, 1, 16), (70, 64, 17), (131, 601, 40)]
)
def test_operations_are_those_of_the_array(monkeypatch, n_variants, n_people, width):
    monkeypatch.setattr(module, "ROWS", 50)
    rng = np.random.default_rng(n_people)
    dosages = draw(rng, n_variants, n_people)
    calls, people = 2 - pack(2 - dosages), np.flatnonzero(rng.random(n_people) < 0.7)
    np.testing.assert_array_equal(calls, dosages)
    np.testing.assert_array_equal(calls.of_people(people[::-1]), dosages[:, people[::-1]])
    codes, tables = np.nan_to_num(dosages, nan=3).astype(int), rng.integers(4, size=(n_variants, 4))
    np.testing.assert_array_equal(
        pack(dosages).recode(tables).unpack(np.arange(4)), np.take_along_axis(tables, codes, 1)
    )
    np.testing.assert_array_equal(calls.counts(people), [(codes[:, people] == i).sum(1) for i in (1, 2, 3)])

    columns, swap = rng.normal(size=(n_people, width)).astype(np.float32), rng.random(n_variants) < 0.5
    counted = np.nan_to_num(np.where(swap[:, None], 2 - dosages, dosages))
    np.testing.assert_allclose(calls.times(Weights(columns), swap), counted @ columns, atol=1e-3)
    rows = rng.normal(size=(n_variants, width)).astype(np.float32)
    for start, stop in (0, None), (32, 100):
        expected = np.nan_to_num(dosages).T[start:stop] @ rows
        np.testing.assert_allclose(calls.transposed_times(Weights(rows), start, stop), expected, atol=1e-3)
    lacking, own = np.isnan(dosages[:, people]), columns[people].astype(float)
    expected = np.einsum("vp,pi,pj->vij", lacking, own[:, :1], own)
    np.testing.assert_allclose(calls.missing_products(people, columns, 1), expected, atol=1e-9)


def test_a_linear_test_from_packed_calls_is_that_from_dosages():
    rng = np.random.default_rng(0)
    dosages, people = draw(rng, 300, 701), np.flatnonzero(rng.random(701) < 0.8)
    dosages[:3] = rng.binomial(2, 0.6, (3, 701))
    batch = np.arange(701) < 40
    covariates = np.column_stack([dosages[0], batch, rng.normal(size=(701, 15))])
    model = LinearModel(Design(covariates[people]), (dosages[1] + batch + rng.normal(size=701))[people])
    dosages[2, batch], dosages[3] = np.nan, np.nan
    packed, plain = (associate(model, each, people, maf=0.001) for each in (pack(dosages), dosages))
    assert set(plain["status"]) == {None, "collinear", "no_calls", "monomorphic", "low_maf"}
    assert_frame_equal(packed, plain, rel_tol=1e-4, abs_tol=1e-4)


@pytest.mark.parametrize("keep", [False, True])
def test_a_cohort_gives_the_same_variants_and_dosages_as_calls(tmp_path, monkeypatch, keep):
    """With duplicates, unnamed alleles, deletions, X, and alleles that the reference genome swaps."""
    monkeypatch.setattr(bed, "_LARGE", 0)
    monkeypatch.setattr(bed, "_PACKED_ROWS", (40, 40))
    rng, rows = np.random.default_rng(1), np.arange(400)
    chrom, pos = np.where(rows < 350, "1", "X"), 1 + (rows + 1) // 2
    path = write_bed(
        tmp_path / "a.bed",
        pl.DataFrame({"chrom": chrom, "pos": pos, "variant": rows.astype(str)}),
        draw(rng, 400, 75),
    )
    alleles = rng.choice(["A G", "G A", "C A", "0 A", "A 0"], 400)
    alleles[[80, 119]] = "* A"
    path.with_suffix(".bim").write_text("".join(f"{chrom[i]} v{i} 0 {pos[i]} {alleles[i]}\n" for i in rows))
    (tmp_path / "a.fa").write_text(f">1\n{'A' * 300}\n>X\n{'A' * 300}\n")
    (tmp_path / "keep.txt").write_text("".join(f"p{i}\n" for i in range(0, 75, 2)))
    given = genoprep.Genotypes(path, fasta=tmp_path / "a.fa", keep=tmp_path / "keep.txt" if keep else None)
    packed, plain = (list(Cohort(given).blocks(calls=calls)) for calls in (True, False))
    assert sum(isinstance(block.dosages, Calls) for block in packed) >= 4
    tables = [pl.concat(block.variants for block in blocks) for blocks in (packed, plain)]
    assert tables[0]["swapped"].any() and {"duplicate", "unnamed_allele"} <= set(tables[0]["problem"])
    assert_frame_equal(*tables)
    np.testing.assert_array_equal(*(np.vstack([b.dosages for b in blocks]) for blocks in (packed, plain)))
    stored = pack_plain(np.vstack([block.dosages for block in plain]))[0]
    np.testing.assert_array_equal(Cohort(given).extract(None, tmp_path).dosages.mapped(), stored)
    np.testing.assert_array_equal(
        np.vstack([sample_calls(block.dosages) for block in Cohort(given).blocks(packed=True, calls=True)]),
        sample_calls(stored),
    )


@pytest.mark.parametrize("kinds", ["c", "b", "cbcc", "bbcb"])
@pytest.mark.parametrize("n_people", [1, 37, 130])
def test_scratch_dosages_read_as_the_bytes_of_their_blocks(tmp_path, kinds, n_people):
    rng, scratch, stored = np.random.default_rng(n_people), ScratchDosages(n_people, tmp_path), []
    for kind in kinds:
        values = [0, 1, 2, np.nan] + [0.3, 1.6] * (kind == "b")
        dosages = rng.choice(values, (rng.integers(1, 90), n_people)).astype(np.float32)
        stored.append(pack_plain(dosages)[0])
        scratch.append(pack(dosages) if kind == "c" else stored[-1])
        np.testing.assert_array_equal(scratch[len(scratch) - 1], stored[-1][-1])
    stored = np.vstack(stored)
    np.testing.assert_array_equal(scratch.mapped(), stored)
    rows, swap = rng.integers(-1, len(stored), 200), rng.random(200) < 0.5
    np.testing.assert_array_equal(scratch[rows.clip(0)], stored[rows.clip(0)])
    for people in slice(None), slice(n_people // 3, n_people - 2), slice(n_people // 2, n_people + 50):
        expected = gather_plain(stored, rows, swap, people)
        np.testing.assert_array_equal(scratch.gather(rows, swap, people), expected)
