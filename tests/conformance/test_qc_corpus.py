"""QC of real cohorts: mixed ancestries, families, crosses and inbred lines."""

import polars as pl
import pytest

import genoprep
from peers import peer


@pytest.mark.parametrize(
    "name", ["benchmarks/mouse_hs", "benchmarks/yeast_byxrm", "benchmarks/soynam", "ancestry"]
)
def test_nothing_is_lost_to_the_design_of_a_cohort(corpus, name):
    assert "hwe_excess" not in genoprep.qc(corpus / name)["status"]
    # One soybean line is heterozygous at two thirds of its markers.
    assert genoprep.qc_samples(corpus / name)["status"].str.contains("heterozygosity").sum() <= (
        "soy" in name
    )


def test_p_is_that_of_plink2(corpus, tmp_path):
    stem = corpus / "benchmarks/geuvadis/geuvadis"
    peer("plink2", "--bfile", stem, "--hardy", "--nonfounders", "--out", tmp_path / "a")
    expected = pl.read_csv(tmp_path / "a.hardy", separator="\t", infer_schema_length=None)["P"]
    assert ((genoprep.qc(stem)["hwe_p"] / expected - 1).abs() < 2e-5).all()


@pytest.mark.parametrize(("name", "share"), [("1kg_chrX.vcf.gz", 1), ("tiny1000G.vcf.gz", 0.85)])
def test_genetic_sex_is_that_of_the_ploidy(corpus, name, share):
    path = corpus / "vcf" / name
    rows = peer(
        "bcftools", "query", "-t", "X:3000000-150000000,chrX:3000000-150000000", "-f", r"[%GT\t]\n", path
    )
    truth = pl.Series(["male" if len(call) == 1 else "female" for call in rows.partition("\n")[0].split()])
    sex = genoprep.qc_samples(path)["sex"]
    print(f"{(sex == truth).sum()} right, {(sex != truth).sum()} wrong, {sex.null_count()} unknown")
    assert (sex == truth).sum() >= share * len(sex)
    assert (sex != truth).sum() <= 0.002 * len(sex)
