"""Published scores and LDpred2 on real files, through both programs' commands."""

import json
import subprocess
import sys

import numpy as np
import polars as pl
import pytest

from stores import read_table, write_table

col = pl.col


def run(program, *arguments):
    done = subprocess.run(
        [sys.executable, "-m", program, *map(str, arguments)], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stderr


def published_score(folder, genotypes, scoring_file, *options):
    """Everyone's score. The phenotypes, which only calibrate it, are made up."""
    run("genoprep", "patchify", genotypes, "--variants", scoring_file, *options, "-o", folder / "patches")
    people = read_table(folder / "patches/samples.tsv").select("IID", trait=pl.int_range(pl.len()) % 2)
    labels = ["--pheno", write_table(folder / "pheno.tsv", people), "--trait", "trait"]
    run("vader_core", "baseline", "pgs", folder / "patches", *labels, "-o", folder / "run")
    run("vader_core", "predict", folder / "run", folder / "patches", "-o", folder / "scores.tsv")
    return read_table(folder / "scores.tsv")


def test_the_height_score_is_plinks(corpus, tmp_path):
    genotypes, scoring_file = corpus / "plink/cineca_synthetic_subset.pgen", corpus / "pgs/PGS001229_22.txt"
    ours = published_score(tmp_path, genotypes, scoring_file)
    truth = read_table(corpus / "pgs/PGS001229_22.cineca.sscore.gz")
    assert ours["IID"].to_list() == truth["#IID"].to_list()
    # plink fills a missing call with everyone's mean, and a run with that of its training people.
    error = (ours["score"] - truth["SCORE1_SUM"]).abs()
    complete = (np.load(tmp_path / "patches/dosages.npy") != 255).all(axis=1)
    assert error.filter(complete).max() < 1e-5
    assert error.max() < 1e-3


@pytest.mark.parametrize(("build", "position"), [("GRCh37", "chr_position"), ("GRCh38", "hm_pos")])
def test_the_prostate_score_is_the_sum_over_its_269_effect_alleles(corpus, tmp_path, build, position):
    scoring_file = corpus / "pgs/PGS000662_hmPOS_GRCh38.txt.gz"
    variants = pl.read_csv(scoring_file, separator="\t", comment_prefix="#", infer_schema=False)
    variants = variants.with_columns(col(position).cast(int)).sort("chr_name", position)
    rng = np.random.default_rng(0)
    counts = rng.binomial(2, 0.3, (len(variants), 50))
    lines = ["##fileformat=VCFv4.2", '##FORMAT=<ID=GT,Number=1,Type=String,Description="">']
    lines.append(
        "#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\t" + "\t".join(f"P{i}" for i in range(50))
    )
    for variant, row in zip(variants.iter_rows(named=True), counts, strict=True):
        ref, alt = variant["other_allele"], variant["effect_allele"]
        if rng.random() < 0.5:
            ref, alt, row = alt, ref, 2 - row
        calls = np.array(["0/0", "0/1", "1/1"])[row]
        site = [variant["chr_name"], str(variant[position]), ".", ref, alt]
        lines.append("\t".join([*site, ".", ".", ".", "GT", *calls]))
    (tmp_path / "cohort.vcf").write_text("\n".join(lines) + "\n")
    ours = published_score(tmp_path, tmp_path / "cohort.vcf", scoring_file, "--build", build)
    assert len(variants) == 269
    np.testing.assert_allclose(ours["score"], variants["effect_weight"].cast(float).to_numpy() @ counts)


@pytest.mark.parametrize("plain", [False, True])
def test_ldpred2_predicts_in_related_mice(corpus, tmp_path, plain):
    mice, store = corpus / "benchmarks/mouse_hs", tmp_path / "store"
    pheno = read_table(mice / "mouse_hs.pheno.tsv").select(
        "IID",
        high=(col("CD8") > 0).cast(int),
        split=pl.when(pl.int_range(pl.len()) % 4 > 0).then(pl.lit("train")).otherwise(pl.lit("validation")),
    )
    labels = [
        "--pheno",
        write_table(tmp_path / "pheno.tsv", pheno),
        "--trait",
        "high",
        "--split-column",
        "split",
    ]
    run("genoprep", "convert", mice / "mouse_hs.bed", "-o", store)
    run("genoprep", "gwas", store, *labels, *["--plain"] * plain, "-o", tmp_path / "gwas.tsv")
    labels += ["--sumstats", tmp_path / "gwas.tsv"]
    assert "whole chromosomes" in run(
        "vader_core", "baseline", "ldpred2", store, *labels, "-o", tmp_path / "run"
    )
    facts = json.loads((tmp_path / "run/manifest.json").read_text())
    # Relatives inflate the plain test, whose strong signals every chain then finds.
    assert facts["chains_kept"] >= 20 if plain else facts["h2"] < 1
    assert facts["validation_auc"] > 0.7
