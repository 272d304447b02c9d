"""The record of whom a GWAS tested goes wherever its results go, and nowhere else."""

import gzip
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

import genoprep
from cohorts import random_sample
from genoprep._internal.base.people.gwas_people import deal, read_gwas_people, with_gwas_people
from genoprep._internal.base.people.hashes import hash_people, recognise
from genoprep._internal.base.sources import as_source
from peers import peer

SAMPLE = random_sample(variants=60, people=90, chromosomes=("1", "2"), missing=0.02)
TESTED = list(SAMPLE.people[1:60])
PHENO = pl.DataFrame(
    {
        "IID": SAMPLE.people,
        "y": [None, *np.cos(np.arange(89))],
        "split": ["train"] * 60 + ["validation"] * 30,
    }
)


@pytest.fixture(autouse=True)
def inputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    SAMPLE.write(tmp_path / "a.bed")


def gwas(**options):
    return genoprep.gwas("a.bed", pheno=PHENO, trait="y", **{"split_column": "split"} | options)


def who(source):
    people = read_gwas_people(as_source(source))
    return None if people is None else recognise(people, SAMPLE.people)["IID"].to_list()


def hashed(n, prefix="p"):
    return hash_people(pl.DataFrame({"IID": [f"{prefix}{i}" for i in range(n)]}))


@pytest.mark.slow
def test_the_record_passes_through_every_step():
    gwas(output="gwas.tsv")
    Path("elsewhere").mkdir()
    Path("elsewhere/renamed.gz").write_bytes(gzip.compress(Path("gwas.tsv").read_bytes()))
    size = 10**8
    Path("a.chain").write_text(
        "".join(f"chain 1 {c} {size} + 0 {size} {c} {size} + 0 {size} {c}\n{size}\n\n" for c in "12")
    )
    for force in (False, True):
        genoprep.sumstats("elsewhere/renamed.gz", output="1.tsv", force=force)
        genoprep.liftover("1.tsv", chain="a.chain", output="2.parquet", force=force)
        genoprep.harmonize(sumstats="2.parquet", cohorts=["a.bed"], p=0.5, output="3.tsv", force=force)
        genoprep.clump(sumstats="3.tsv", ld="a.bed", p=0.2, output="4.tsv", force=force)
        genoprep.liftover("4.tsv", chain="a.chain", output="5.tsv", force=force)
        genoprep.patchify("a.bed", variants="5.tsv", output="patches", force=force)
        genoprep.prepare(sumstats="3.tsv", cohorts=["a.bed"], p=[0.3], output="study", force=force)
    genoprep.patchify("a.bed", like="patches", output="like")
    genoprep.patchify("a.bed", variants="patches/variants.tsv", output="again")
    for made in ["5.tsv", "patches", "like", "again", "study/clumps.tsv", "study/a/p3e-1", "study/a/genome"]:
        assert who(made) == TESTED, made
    assert pl.read_csv("patches/gwas_people.tsv", separator="\t").columns == ["salt", "hash"]


@pytest.mark.slow
def test_frames_carry_it():
    results = gwas()
    shared = genoprep.harmonize(sumstats=genoprep.read_effects(results), cohorts=["a.bed"])
    genoprep.patchify("a.bed", variants=pd.DataFrame(shared.to_dict(as_series=False)), output="patches")
    assert who(results) == who("patches") == TESTED
    assert who(pl.concat([results, gwas(split_column=None)])) == list(SAMPLE.people[1:])


@pytest.mark.slow
def test_another_gwas_under_the_same_name_inherits_nothing(tmp_path):
    gwas(output="gwas.tsv")
    genoprep.patchify("a.bed", variants="gwas.tsv", output="patches")
    SAMPLE.write_sumstats(tmp_path / "gwas.tsv")
    genoprep.patchify("a.bed", variants="gwas.tsv", output="patches", force=True)
    assert who("gwas.tsv") is None and who("patches") is None


@pytest.mark.slow
def test_other_programs_read_the_table():
    results = gwas(output="gwas.tsv")
    assert pl.read_csv("gwas.tsv", separator="\t")["beta"].equals(results["beta"])
    peer("plink2", "--bfile", "a", "--set-all-var-ids", "@:#:$r:$a", "--make-bed", "--out", "named")
    fields = ["--clump-snp-field", "variant", "--clump-field", "p_value", "--clump-p1", 0.5]
    peer("plink1.9", "--bfile", "named", "--clump", "gwas.tsv", *fields, "--memory", 200, "--out", "out")
    assert results.sort("p_value")["variant"][0] in Path("out.clumped").read_text()


@pytest.mark.parametrize("n_rows", [2, 7, 99, 100, 500])
def test_any_number_of_rows_holds_everyone_however_they_come(n_rows):
    people = pl.concat([hashed(70), hashed(30, "q")]).sort("salt", "hash")
    table = pl.DataFrame({"beta": 0.0, "neg_log_10_p_value": np.arange(n_rows) % 4})
    whole = with_gwas_people(table, people)
    assert read_gwas_people(as_source(whole)).equals(people)
    assert pl.concat(deal(table.iter_slices(3), people)).equals(whole)


def test_a_choice_of_hits_keeps_a_sample():
    table = pl.DataFrame({"neg_log_10_p_value": -np.log10(np.random.default_rng(0).random(50_000))})
    hits = with_gwas_people(table, hashed(1000)).filter(pl.col("neg_log_10_p_value") > 3)
    assert len(read_gwas_people(as_source(hits))) > 0.9 * len(hits) > 30


def test_a_cell_fits_a_spreadsheet(caplog):
    table = with_gwas_people(pl.DataFrame({"beta": [0.1]}), hashed(5000))
    assert 20_000 < len(table["gwas_people"][0]) < 2**15
    assert "sample" in caplog.text


def test_a_damaged_record_stops():
    results = gwas().with_columns(pl.col("gwas_people").str.head(30))
    with pytest.raises(genoprep.UserError, match=r"row 1.*gwas_people.*damaged"):
        genoprep.sumstats(results)
