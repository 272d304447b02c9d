import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner

import genoprep
from cohorts import Sample
from families import as_sample, child, draw_people, in_ld, retyped
from genoprep._internal.base.kinship import calls, king
from genoprep._internal.cli import main
from peers import peer


@pytest.fixture(scope="module")
def dosages():
    """60 founders, 5 children of the first ten, 5 children of those, and person 59 again."""
    rng = np.random.default_rng(0)
    founders = draw_people(rng, 60, rng.uniform(0.1, 0.9, 3000))
    children = child(rng, founders[:5], founders[5:10])
    everyone = np.r_[founders, children, child(rng, children, founders[10:15]), founders[59:]]
    return retyped(rng, everyone.sum(axis=1), errors=0.002, missing=rng.choice([0, 0.1, 0.3], (71, 1)))


def assert_equals_plink2(table, folder, *arguments, least):
    peer("plink2", *arguments, "--make-king-table", "--king-table-filter", least, "--threads", 1, cwd=folder)
    theirs = pl.read_csv(folder / "plink2.kin0", separator="\t").rename(lambda name: name.lstrip("#"))
    both = table.join(theirs, on=["IID1", "IID2"])
    assert len(both) == len(table) == len(theirs) > 20
    assert both["sites"].equals(both["NSNP"])
    assert both["kinship"].to_numpy() == pytest.approx(both["KINSHIP"].to_numpy(), abs=2e-6)


@pytest.mark.slow
def test_the_table_is_plink2s_whatever_the_tiles(tmp_path, dosages, monkeypatch):
    monkeypatch.setattr(king, "TILE", 16)
    monkeypatch.setattr(calls, "_BLOCK_BYTES", 1)
    sample = as_sample(dosages).rewrite(lambda i, chrom, *rest: ("X" if i >= 2900 else chrom, *rest))
    table = genoprep.kinship(sample.write(tmp_path / "a.bed"), min_kinship=0.0101)
    assert_equals_plink2(table, tmp_path, "--bfile", "a", least=0.0101)


@pytest.mark.slow
def test_dosages_and_multiallelic_records_count_as_in_plink2(tmp_path, dosages):
    rng = np.random.default_rng(1)
    blurred = abs(dosages - rng.choice([0, 0.05, 0.1, 0.103, 0.4], dosages.shape, p=[0.8] + [0.05] * 4))
    path = as_sample(blurred).write(tmp_path / "a.vcf", '##FORMAT=<ID=DS,Number=A,Type=Float,Description="">')
    assert_equals_plink2(genoprep.kinship(path), tmp_path, "--vcf", path, "dosage=DS", least=0.0442)

    lines = as_sample(dosages).write(path).read_text().splitlines()
    for i in range(2, len(lines), 5):
        cells = lines[i].split("\t")
        third = [cell[:3].replace("1", "2", rng.integers(3)) for cell in cells[9:]]
        lines[i] = "\t".join([*cells[:4], "G,T", ".", ".", ".", "GT", *third])
    path.write_text("\n".join(lines) + "\n")
    table = genoprep.kinship(genoprep.Genotypes(path, dosage_field="GT"))
    assert_equals_plink2(table, tmp_path, "--vcf", path, least=0.0442)


def test_pairs_get_their_degree_and_a_person_with_few_calls_gets_none(tmp_path, dosages):
    dosages = dosages.copy()
    dosages[30, 12:] = np.nan
    path, output = as_sample(dosages).write(tmp_path / "a.bed"), tmp_path / "kin.tsv"
    outcome = CliRunner().invoke(main, ["kinship", str(path), "-o", str(output)])
    assert "under a quarter of the usual calls ('P30')" in outcome.stderr
    degrees = {(a, b): degree for a, b, *_, degree in pl.read_csv(output, separator="\t").iter_rows()}
    named = [degrees[pair] for pair in [("P70", "P59"), ("P60", "P0"), ("P65", "P0")]]
    assert named == ["duplicate", "first", "second"]
    assert {degree for pair, degree in degrees.items() if "P30" in pair} == {"uncertain"}


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda rng: 2.0 * (rng.random((80, 2000)) < 0.4), "inbred lines and haploids"),
        (lambda rng: in_ld(rng, 80, 15), "too few common sites"),
        (lambda rng: in_ld(rng, 80, 2, size=1000), "too few regions"),
        (lambda rng: np.full((80, 20), np.nan), "too few common sites"),
    ],
)
def test_where_king_fails_nothing_is_written_unless_asked(tmp_path, make, message):
    path = as_sample(make(np.random.default_rng(2))).write(tmp_path / "a.bed")
    with pytest.raises(genoprep.UserError, match=message):
        genoprep.kinship(path, output=tmp_path / "kin.tsv")
    assert not (tmp_path / "kin.tsv").exists()
    assert set(genoprep.kinship(path, anyway=True)["degree"]) <= {"uncertain"}


@pytest.mark.parametrize(
    ("sample", "message"),
    [
        (Sample(["X:5000000:A:G"], [[0, 1]]), "no usable autosomal"),
        (Sample(["1:5:A:G"], [[1]]), "one person"),
    ],
)
def test_there_must_be_autosomes_and_a_pair(tmp_path, sample, message):
    with pytest.raises(genoprep.UserError, match=message):
        genoprep.kinship(sample.write(tmp_path / "a.bed"))
