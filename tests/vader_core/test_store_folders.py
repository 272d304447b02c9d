"""A store read as a patch set, and the LD computed from either."""

import shutil
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest

from patch_sets import write_patch_set
from stores import linked_dosages, write_store
from vader_core import Dataset, UserError
from vader_core._internal.data import columns as by_variant
from vader_core._internal.data.columns import fit_standardisation, weighted_sums
from vader_core._internal.data.dataset import select_variants
from vader_core._internal.models.baselines import ld


@pytest.fixture(params=["store", "patches"])
def folder(request, tmp_path, monkeypatch):
    """Imputed dosages with gaps, a constant variant and an uncalled one, read in several blocks."""
    monkeypatch.setattr(by_variant, "_BLOCK_BYTES", 1)
    rng = np.random.default_rng(0)
    dosages = rng.integers(0, 255, (40, 150)) / 127
    dosages[:, 3] = 1
    dosages[rng.random(dosages.shape) < 0.1] = dosages[:, 70] = np.nan
    if request.param == "store":
        return Dataset.open(write_store(tmp_path / "store", dosages)), dosages
    return Dataset.open(write_patch_set(tmp_path / "patches", dosages, [100, 50])), dosages


def test_passes_by_variant_equal_plain_numpy(folder):
    data, dosages = folder
    people, weights = np.arange(0, 40, 2), np.random.default_rng(1).normal(size=150)
    chosen = np.ma.masked_invalid(dosages[people])
    training = fit_standardisation(data, np.arange(150), people)
    np.testing.assert_allclose(training.mean, chosen.mean(axis=0).filled(0))
    np.testing.assert_allclose(training.sd, chosen.std(axis=0).filled(0))
    filled = np.where(np.isnan(dosages), training.mean, dosages)
    np.testing.assert_allclose(weighted_sums(data, weights, training.mean, np.arange(40)), filled @ weights)


def test_a_store_is_put_in_genome_order_and_patches(tmp_path):
    names = ["X:5:A:G", "10:7:A:G", "2:250001:A:G", "2:250000:A:T", "2:250000:A:C", "GL1:1:A:G", "MT:1:A:G"]
    data = Dataset.open(write_store(tmp_path / "store", np.arange(7)[None, :] / 127, names))
    assert data.dosages[[0]].tolist() == [[4, 3, 2, 1, 0, 6, 5]]
    assert data.variants["variant"].to_list() == [names[i] for i in (4, 3, 2, 1, 0, 6, 5)]
    assert data.variants["patch"][:3].to_list() == ["2:1-250000", "2:1-250000", "2:250001-500000"]


def test_a_variant_that_a_store_lacks_is_missing(tmp_path):
    data = Dataset.open(write_store(tmp_path / "store", np.array([[0, 1], [2, 2]])))
    data = select_variants(data, pl.DataFrame({"variant": ["1:1001:A:G", "1:1:G:A"], "patch": "1:1-250000"}))
    assert data.dosages[:].tolist() == [[127, 255], [254, 255]]


@pytest.mark.parametrize(("name", "message"), [("dosages.npy", "cut off"), ("variants.tsv", "call for")])
def test_a_cut_store_stops(tmp_path, name, message):
    path = write_store(tmp_path / "store", np.ones((20, 3))) / name
    path.write_bytes(path.read_bytes()[: -len("1:2001:A:G\t1\t2001\tA\tG\n")])
    with pytest.raises(UserError, match=message):
        Dataset.open(path.parent)


@pytest.mark.parametrize(("kb", "cache"), [(0.001, 0), (3, 0), (40, 1 << 20), (1e12, 1 << 20)])
def test_the_band_is_the_correlation_matrix_within_the_window(tmp_path, monkeypatch, kb, cache):
    monkeypatch.setattr(ld, "_TILE", 16)
    monkeypatch.setattr(ld, "_CACHE_BYTES", cache)
    rng = np.random.default_rng(2)
    dosages = linked_dosages(rng, 90, 120)
    dosages[:, 7] = 2
    dosages[rng.random(dosages.shape) < 0.05] = np.nan
    data = Dataset.open(write_store(tmp_path / "store", dosages))
    columns, people = np.delete(np.arange(120), [0, 50, 51]), np.arange(10, 90)
    chrom, pos = np.where(columns < 70, "1", "2"), columns % 70 * 1000 + 1
    band = ld.correlate(data, pl.DataFrame({"column": columns, "chrom": chrom, "pos": pos}), people, kb=kb)

    chosen = dosages[np.ix_(people, columns)]
    with np.errstate(invalid="ignore"):
        r = np.nan_to_num(np.corrcoef(np.where(np.isnan(chosen), np.nanmean(chosen, axis=0), chosen).T))
    np.fill_diagonal(r, 1)
    r *= (chrom[:, None] == chrom) & (abs(pos[:, None] - pos) < 1000 * kb)
    np.testing.assert_allclose([ld.multiply(band, unit) for unit in np.eye(len(r))], r, atol=2e-5)
    np.testing.assert_allclose(ld.ld_scores(band), (r**2).sum(axis=1), rtol=1e-4)


def test_ld_that_the_disk_cannot_hold_stops(tmp_path, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=7))
    data = Dataset.open(write_store(tmp_path / "store", np.eye(2)))
    with pytest.raises(UserError, match="Narrow the window"):
        ld.correlate(data, pl.DataFrame({"column": [0, 1], "chrom": "1", "pos": [1, 2]}), np.arange(2), kb=1)


@pytest.mark.parametrize(("carry", "ancestry", "long"), [(0.5, 0, False), (0.5, 1, False), (0.98, 0, True)])
def test_long_ld_is_told_from_short_ld_and_from_ancestry(tmp_path, carry, ancestry, long):
    rng = np.random.default_rng(3)
    dosages = linked_dosages(rng, 200, 400, carry=carry) / 2 + ancestry * (np.arange(200) % 2)[:, None]
    data = Dataset.open(write_store(tmp_path / "store", dosages))
    variants = pl.DataFrame({"column": np.arange(400), "chrom": "1", "pos": 1000 * np.arange(400)})
    assert ld.outlasts(data, variants, np.arange(200), kb=10) == long
    assert not ld.outlasts(data, variants, np.arange(200), kb=400)
