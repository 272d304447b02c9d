"""Folders of each format version still open, and give what they gave. Add a version; never rewrite one.

`store` and `patches` hold the six made-up people of `cohort.vcf`. Between them, the runs use every tensor.
"""

from pathlib import Path

import numpy as np
import pytest
from polars.testing import assert_frame_equal

import genoprep
import vader_core
from patch_sets import read_result

HERE = Path(__file__).parent


def each(pattern):
    paths = sorted(HERE.glob(f"v*/{pattern}"))
    assert paths
    return pytest.mark.parametrize("path", paths, ids=lambda path: str(path.relative_to(HERE)))


def assert_as_before(found, expected):
    expected = read_result(expected)
    assert_frame_equal(read_result(found).select(expected.columns), expected, rel_tol=1e-4, abs_tol=1e-4)


@pytest.mark.parametrize("folder", ["store", "patches"])
@each("cohort.vcf")
def test_genotypes_are_those_of_the_vcf(path, folder, tmp_path):
    genoprep.export(path.with_name(folder), output=tmp_path / "found.tsv")
    genoprep.export(path, output=tmp_path / "expected.tsv")
    assert_frame_equal(read_result(tmp_path / "found.tsv"), read_result(tmp_path / "expected.tsv"))


@each("runs/*")
def test_a_run_is_a_template_and_gives_the_same_scores(path, tmp_path):
    version = path.parents[1]
    genoprep.patchify(version / "store", like=path, output=tmp_path / "new")
    assert np.array_equal(np.load(tmp_path / "new/dosages.npy"), np.load(version / "patches/dosages.npy"))
    covariates = [version / "covariates.tsv"] if "covariates" in vader_core.load(path).manifest else []
    vader_core.predict(path, version / "patches", covariate_files=covariates, output=tmp_path / "found.tsv")
    assert_as_before(tmp_path / "found.tsv", version / f"expected/{path.name}.scores.tsv")


@each("runs/auto-*")
def test_a_converted_run_is_saved_in_todays_format_with_the_same_scores(path, tmp_path):
    patches, released = path.parents[1] / "patches", vader_core.load(path)
    released.save(tmp_path / "run")
    saved = vader_core.load(tmp_path / "run")
    assert saved.manifest["format_version"] == 2
    assert_frame_equal(saved.predict(patches), released.predict(patches))


@each("expected/*.darth.tsv")
def test_a_run_gives_the_same_darth(path, tmp_path):
    version, run = path.parents[1], path.name.partition(".")[0]
    vader_core.darth(version / "runs" / run, version / "patches", output=tmp_path / "found.tsv")
    assert_as_before(tmp_path / "found.tsv", path)


@each("burden")
def test_a_run_keeps_its_burdens(path, tmp_path):
    run, burden = path / "run", tmp_path / "burden.tsv"
    genoprep.burden(path / "exomes.vcf", like=run, output=burden)
    genoprep.patchify(path.with_name("store"), like=run, burden=burden, output=tmp_path / "new")
    for patches in path / "patches", tmp_path / "new":
        vader_core.predict(run, patches, output=tmp_path / "found.tsv", force=True)
        assert_as_before(tmp_path / "found.tsv", path / "scores.tsv")
