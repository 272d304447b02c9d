"""`split --genotypes`."""

import logging

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner

import genoprep
from families import as_sample, child, draw_people, in_ld, retyped
from genoprep._internal.cli import main

SHARES = {"train": 0.6, "validation": 0.2, "test": 0.2}


def write(folder, dosages, **columns):
    rng, count = np.random.default_rng(0), len(dosages)
    people = {"IID": [f"P{i}" for i in range(count)], "ill": rng.integers(2, size=count), **columns}
    pheno = pl.DataFrame(people | {"age": rng.integers(50, 55, count)})
    return {
        "genotypes": as_sample(dosages).write(folder / "a.bed"),
        "pheno": pheno,
        "trait": "ill",
        "test": 0.2,
    }


def parted(table, first, second):
    return (table["split"].gather(first) != table["split"].gather(second)).sum()


def assert_shares(table, tolerance):
    for _, stratum in table.drop_nulls("split").group_by("ill"):
        for name, share in SHARES.items():
            assert (stratum["split"] == name).mean() == pytest.approx(share, abs=tolerance)


def test_relatives_stay_together_and_join_the_named_families(tmp_path):
    rng = np.random.default_rng(1)
    founders = draw_people(rng, 260, rng.uniform(0.1, 0.9, 3000))
    dosages = np.r_[founders, child(rng, founders[:40], founders[40:80])].sum(axis=1)
    given = write(tmp_path, dosages, FID=np.arange(300) // 2 * (np.arange(300) < 100))
    children, parents = np.tile(np.arange(260, 300), 2), np.arange(80)
    assert parted(genoprep.split(**given | {"genotypes": None}), children, parents) > 20

    table = genoprep.split(**given, family_column="FID")
    assert not parted(table, children, parents) + parted(table, range(2, 100, 2), range(3, 100, 2))
    assert not table["split"].has_nulls()
    assert_shares(table, 0.03)


@pytest.mark.slow
def test_a_chain_through_everyone_is_cut_at_a_few_people_whatever_the_order(tmp_path):
    rng = np.random.default_rng(2)
    founders = draw_people(rng, 100, rng.uniform(0.1, 0.9, 3000))
    mothers = np.repeat(np.arange(99), 2)
    dosages = np.r_[founders, child(rng, founders[mothers], founders[mothers + 1])].sum(axis=1)
    given = write(tmp_path, np.r_[dosages, dosages[:30]])
    first, second = np.r_[100:298, 100:298, 298:328], np.r_[mothers, mothers + 1, 0:30]
    table = genoprep.split(**given)
    assert not parted(table, first, second)
    assert 2 <= table["split"].null_count() < 20
    assert_shares(table, 0.06)

    matched = genoprep.split(**given, match_age="age")
    assert not parted(matched, first, second) and matched.filter(split="test")["ill"].mean() == 0.5
    reordered = as_sample(np.r_[dosages, dosages[:30]]).take_people(rng.permutation(328))
    given |= {"pheno": given["pheno"].reverse(), "genotypes": reordered.write(tmp_path / "b.bed")}
    assert genoprep.split(**given).reverse().equals(table)


@pytest.mark.slow
def test_families_of_inbred_lines_stay_together(tmp_path):
    rng = np.random.default_rng(3)
    hybrids = draw_people(rng, 10, rng.uniform(0.1, 0.9, 2000)).repeat(30, axis=0)
    table = genoprep.split(**write(tmp_path, 2.0 * child(rng, hybrids, hybrids)[:, 0]))
    assert not parted(table, np.arange(300), np.arange(300) // 30 * 30)
    assert sorted(table["split"].value_counts()["count"]) == [60, 60, 180]


def test_few_variants_keep_copies_together_and_the_command_says_what_they_cannot_tell(tmp_path):
    rng = np.random.default_rng(4)
    dosages = in_ld(rng, 400, 30)
    given = write(tmp_path, np.r_[dosages, retyped(rng, dosages[:60], 0.01, 0.02)])
    stranger = pl.DataFrame({"IID": ["A"], "ill": [1], "age": [50]})
    pl.concat([given["pheno"], stranger]).write_csv(tmp_path / "pheno.csv")
    words = [
        "split",
        "--genotypes",
        given["genotypes"],
        "--pheno",
        tmp_path / "pheno.csv",
        "-o",
        tmp_path / "s.tsv",
    ]
    outcome = CliRunner().invoke(main, list(map(str, words)))
    assert (
        "too few variants to tell relatives" in outcome.stderr
        and "1 people have no genotypes" in outcome.stderr
    )
    assert not parted(pl.read_csv(tmp_path / "s.tsv", separator="\t"), range(60), range(400, 460))


def test_pairs_that_must_be_parted_are_reported(tmp_path, caplog):
    rng = np.random.default_rng(5)
    parents = draw_people(rng, 2, rng.uniform(0.1, 0.9, 3000)).repeat(28, axis=0)
    with caplog.at_level(logging.WARNING):
        genoprep.split(**write(tmp_path, child(rng, parents[:28], parents[28:]).sum(axis=1)))
    assert "pairs of close relatives still lie in different sets" in caplog.text
