"""Odd IDs, codes for missing values and tables without a header, through genoprep's commands."""

import csv
import re
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner

import genoprep
from cohorts import Sample, random_sample
from genoprep import Genotypes, UserError
from genoprep._internal.cli import main
from genoprep._internal.genotypes.cohort import Cohort

N = 60
SAMPLE = random_sample(people=N)
AGE = np.random.default_rng(0).integers(40, 71, N).astype(str).tolist()


def save(path, rows, separator="\t"):
    path.write_text("".join(separator.join(map(str, row)) + "\n" for row in rows))
    return path


def run(command):
    result = CliRunner().invoke(main, command)
    assert result.exit_code == 0, result.stderr
    return result.stderr


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_no_table_of_a_pipeline_holds_a_formula(tmp_path):
    people = ["=1+1", "'=1+1", "@a", "+b", "-c", "'d", *SAMPLE.people[6:]]
    ids = [f"=rs{i}" for i in range(len(SAMPLE.variants))]
    replace(SAMPLE, people=people, ids=ids).write(tmp_path / "a.vcf")
    SAMPLE.write_list(tmp_path / "list.txt")
    rows = [[name, i % 2, "=A1" if i % 3 else "b"] for i, name in enumerate(people)]
    save(tmp_path / "pheno.txt", [["IID", "y", "@site"], *rows])

    run("convert a.vcf -o store")
    run("patchify store --variants list.txt -o patches")
    run("qc store -o qc.tsv")
    run("export store -o dosages.tsv")
    run("pca store --components 2 -o pcs.tsv")
    run("split --pheno pheno.txt --trait y --stratify @site -o split.tsv")
    said = run(
        "gwas patches --pheno split.tsv --trait y --covariates @site,PC1 --covariate-file pcs.tsv -o g.tsv"
    )

    assert f"testing {N} people" in said
    assert Cohort(tmp_path / "patches").ids == people
    assert pl.concat(block.variants for block in Cohort(tmp_path / "store").blocks())["id"].to_list() == ids
    for path in tmp_path.rglob("*.tsv"):
        with path.open(newline="") as handle:
            cells = [cell for row in csv.reader(handle, delimiter="\t") for cell in row]
        assert not [cell for cell in cells if re.match(r"[=+@]|-\D", cell)], path


def test_alleles_with_a_sign_read_back_from_a_store(tmp_path):
    Sample(["1:5:A:+T", "1:9:A:G"], [[0, 1, 2], [1, 0, 0]]).write(tmp_path / "a.bed")
    run("convert a.bed -o store")
    run("export a.bed -o a.tsv")
    run("export store -o b.tsv")
    assert (tmp_path / "a.tsv").read_text() == (tmp_path / "b.tsv").read_text()


def test_plinks_files_with_codes_give_the_clean_files_result(tmp_path):
    SAMPLE.write(tmp_path / "a.bed")
    people, coded = SAMPLE.people, ["-1", "-3", "999", *AGE[3:]]
    clean = zip(people, np.arange(N) % 2, ["NA"] * 3 + AGE[3:], strict=True)
    save(tmp_path / "clean.txt", [["IID", "y", "age"], *clean])
    save(tmp_path / "pheno.txt", [[0, name, 1 + i % 2] for i, name in enumerate(people)], " ")
    save(tmp_path / "ages.txt", [[0, *row] for row in zip(people, coded, strict=True)], " ")

    run("gwas a.bed --pheno clean.txt --trait y --covariates age -o clean.tsv")
    run("split --pheno pheno.txt --trait 3 -o split.tsv")
    command = "gwas a.bed --trait 3 --covariate-file ages.txt"
    assert "COVAR1=-1,-3,999" in CliRunner().invoke(main, f"{command} --pheno pheno.txt -o a.tsv").stderr
    run(f"{command} --pheno pheno.txt --missing -1,-3 --missing 999 -o a.tsv")
    run(f"{command} --pheno split.tsv --missing COVAR1=-1,-3,999 -o b.tsv")
    assert len({(tmp_path / f"{name}.tsv").read_text() for name in ("a", "b", "clean")}) == 1


def test_split_leaves_out_people_with_a_code(tmp_path):
    rows = [[f"P{i}", age, 777] for i, age in enumerate([777, 999, *AGE])]
    options = {"pheno": save(tmp_path / "a.txt", [["IID", "age", "family"], *rows]), "trait": "age"}
    with pytest.raises(UserError, match="--missing age=777,999"):
        genoprep.split(**options, output="a.tsv")
    parts = genoprep.split(**options, missing="777,999", output="a.tsv")["split"]
    assert parts.is_null().arg_true().to_list() == [0, 1]


def test_split_writes_no_row_names(tmp_path):
    rows = [[name, age] for name, age in zip(SAMPLE.people, AGE, strict=True)]
    numbered = [[i, *row] for i, row in enumerate(rows, 1)]
    for i, saved in enumerate([[["IID", "age"], *rows], [["IID", "age"], *numbered], [["age"], *rows]]):
        genoprep.split(pheno=save(tmp_path / "a.txt", saved), trait="age", output=f"{i}.tsv")
        assert (tmp_path / f"{i}.tsv").read_text() == (tmp_path / "0.tsv").read_text()


def test_split_does_not_hide_a_thousands_point(tmp_path):
    SAMPLE.write(tmp_path / "a.bed")
    rows = [[name, f"{i},5", f"19.{800 + i}"] for i, name in enumerate(SAMPLE.people)]
    genoprep.split(pheno=save(tmp_path / "a.csv", [["IID", "x", "pay"], *rows], ";"), output="a.tsv")
    with pytest.raises(UserError, match="thousands"):
        genoprep.gwas("a.bed", pheno="a.tsv", trait="pay", output="g.tsv")


@pytest.mark.parametrize(
    "text", ["0 P0 2\n0 P1 1\n", "IID,sex\nP0,2.00E+00\nP1,1.0\n", "sex\nP0 F\nP1 Male\n"]
)
def test_a_table_of_sexes(tmp_path, text):
    (tmp_path / "sex.txt").write_text(text)
    cohort = Genotypes(SAMPLE.write(tmp_path / "a.vcf"), sex="sex.txt")
    assert Cohort(cohort).samples["sex"][:3].to_list() == [2, 1, None]
    (tmp_path / "sex.txt").write_text(text.replace("P", "Q"))
    with pytest.raises(UserError, match="nobody in the cohort"):
        Cohort(cohort)


def test_a_bim_from_r_or_pandas(tmp_path):
    SAMPLE.write(tmp_path / "a.bed")
    run("export a.bed -o a.tsv")
    save(
        tmp_path / "a.bim",
        [[f"{c}.0", '"."', 0, f"{p}.0", f'"{alt}"', f'"{ref}"'] for c, p, _, ref, alt in SAMPLE.records],
    )
    run("export a.bed -o b.tsv")
    assert (tmp_path / "a.tsv").read_text() == (tmp_path / "b.tsv").read_text()
