"""HDL in heterogeneous stock mice, whose families inflate a plain regression tenfold; against GEMMA."""

import numpy as np
import polars as pl
import pytest

import genoprep
from peers import peer


def read(path):
    return pl.read_csv(path, separator="\t", null_values="NA", infer_schema_length=None)


def gwas(corpus, output, pheno=None, trait="HDL", **options):
    mice = corpus / "benchmarks/mouse_hs/mouse_hs"
    pheno = f"{mice}.pheno.tsv" if pheno is None else pheno
    results = genoprep.gwas(f"{mice}.bed", pheno=pheno, trait=trait, output=output, force=True, **options)
    return results, read(output.with_suffix(".summary.tsv"))["lambda"][0]


def test_hdl_agrees_with_gemma_and_is_not_inflated_by_families(corpus, tmp_path):
    mice, output = corpus / "benchmarks/mouse_hs/mouse_hs", tmp_path / "hdl.tsv"
    assert gwas(corpus, output, covariates=["sex"], plain=True)[1] > 8
    ours, inflation = gwas(corpus, output, covariates=["sex"])
    assert inflation < 1.6

    known = read(f"{mice}.pheno.tsv").drop_nulls("HDL")
    known.select("FID", "IID", "HDL").write_csv(tmp_path / "hdl.txt", separator=" ", include_header=False)
    known.select(pl.lit(1), "sex").write_csv(tmp_path / "sex.txt", separator=" ", include_header=False)
    given = ["--bfile", mice, "--keep", "hdl.txt", "--pheno", "hdl.txt", "--keep-allele-order", "--make-bed"]
    for name, flag in {"own": "--chr", "rest": "--not-chr"}.items():
        peer("plink1.9", *given, flag, 1, "--memory", 200, "--out", name, cwd=tmp_path)
    peer("gemma", "-bfile", "rest", "-gk", 2, "-o", "rest", cwd=tmp_path)
    peer("gemma", "-bfile", "own", "-k", "output/rest.sXX.txt", "-c", "sex.txt", "-lmm", 1, cwd=tmp_path)
    both = read(tmp_path / "output/result.assoc.txt").join(
        ours, left_on="rs", right_on="rsid", suffix="_ours"
    )
    theirs, own = both["beta"] / both["se"], both["beta_ours"] / both["standard_error"]
    print(inflation, len(both), np.corrcoef(theirs, own)[0, 1], theirs.abs().max(), own.abs().max())
    assert np.corrcoef(theirs, own)[0, 1] > 0.95
    assert own.abs().max() == pytest.approx(theirs.abs().max(), rel=0.15)
    assert abs(both["ps"][theirs.abs().arg_max()] - both["ps"][own.abs().arg_max()]) < 2e6


def test_what_families_share_gives_no_hit(corpus, tmp_path):
    mice, rng = read(corpus / "benchmarks/mouse_hs/mouse_hs.pheno.tsv"), np.random.default_rng(0)
    family, inflations = mice["FID"].rank("dense").to_numpy(), []
    for binary in (False, True, False, True):
        values = rng.normal(size=family.max() + 1)[family] + 1.2 * rng.normal(size=len(mice))
        pheno = mice.select("IID", y=(values > 1).astype(int) if binary else values)
        results, inflation = gwas(corpus, tmp_path / "null.tsv", pheno, "y")
        assert results["p_value"].min() > 5e-8
        inflations.append(inflation)
    print(inflations)
    assert 0.9 < np.mean(inflations) < 1.1
