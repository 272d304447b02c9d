"""ct, ldpred2 and pgs, from a folder of genotypes to predictions."""

import json

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from sklearn.metrics import roc_auc_score

import vader_core
from patch_sets import flags, write_patch_set
from peers import peer
from stores import read_table, write_store, write_study, write_table
from vader_core import UserError
from vader_core._internal.base.jit import kernel
from vader_core._internal.cli import main

col = pl.col


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    return write_study(tmp_path_factory.mktemp("study"))


@pytest.fixture
def fit(study, tmp_path):
    def fit(method, genotypes=study.store, **options):
        run = tmp_path / "run"
        options = {"sumstats": study.sumstats} | options
        vader_core.baseline(method, genotypes, **study.labels, **options, output=run, force=True)
        return run

    return fit


def scores(run, genotypes):
    vader_core.predict(
        run, genotypes, output=run.parent / "scores.tsv", min_coverage=0, device="cpu", force=True
    )
    return read_table(run.parent / "scores.tsv")["score"].to_numpy()


def manifest(run):
    return json.loads((run / "manifest.json").read_text())


def kept(run):
    return read_table(run / "outcomes.tsv").filter(status="kept")


def as_patch_set(folder, dosages, variants):
    write_patch_set(folder, dosages, [len(variants)])
    write_table(folder / "variants.tsv", variants.with_columns(patch=pl.lit("1:1-250000")))
    return folder


def plink_sums(study, folder, weights):
    """plink2's --score for `weights` (variant, allele, weight), filling gaps from the training people."""
    calls = np.array(["0/0", "0/1", "1/1", "./."])[np.nan_to_num(study.dosages.T, nan=3).astype(int)]
    ids = np.array([f"P{i}" for i in range(len(study.dosages))])
    lines = [
        "##fileformat=VCFv4.2",
        "#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\t" + "\t".join(ids),
    ]
    for name, row in zip(study.statistics["variant"], calls, strict=True):
        lines.append("\t".join(["1", name.split(":")[1], name, "A", "G", ".", ".", ".", "GT", *row]))
    (folder / "cohort.vcf").write_text("\n".join(lines) + "\n")
    write_table(folder / "training.txt", {"#IID": ids[study.split == "train"]})
    write_table(folder / "weights.txt", weights)
    common = ["plink2", "--vcf", "cohort.vcf", "--threads", 1, "--memory", 1000]
    peer(*common, "--keep", "training.txt", "--freq", cwd=folder)
    peer(
        *common,
        "--read-freq",
        "plink2.afreq",
        "--score",
        "weights.txt",
        "header",
        "cols=scoresums",
        cwd=folder,
    )
    return read_table(folder / "plink2.sscore")["SCORE1_SUM"].to_numpy()


def test_ct_is_plinks_score_at_the_threshold_with_the_best_validation_auc(study, fit, tmp_path):
    patches = as_patch_set(tmp_path / "patches", study.dosages, study.statistics)
    run = fit("ct", patches, sumstats=None, p=[1e-4, 1e-30, 1e-12, 1], clump_r2=1)
    validation, sums = study.split == "validation", {}
    for p in 1e-12, 1e-4, 1:
        within = study.statistics.filter(col("neg_log_10_p_value") >= -np.log10(p))
        sums[p] = plink_sums(study, tmp_path, within.select("variant", "effect_allele", "beta"))
    aucs = {p: roc_auc_score(study.status[validation], values[validation]) for p, values in sums.items()}
    assert {t["p"]: t["auc"] for t in manifest(run)["thresholds"]} == pytest.approx(aucs, abs=1e-3)
    assert manifest(run)["threshold"] == max(aucs, key=aucs.get)
    np.testing.assert_allclose(scores(run, patches), sums[manifest(run)["threshold"]], atol=2e-5)


@pytest.mark.parametrize(("r2", "kb"), [(0.1, 250), (0.3, 2)])
def test_ct_clumps_a_store_in_the_training_people(study, fit, r2, kb):
    training = study.dosages[study.split == "train"]
    r = np.corrcoef(np.where(np.isnan(training), np.nanmean(training, axis=0), training).T)
    leads = []
    for j in np.argsort(-study.statistics["neg_log_10_p_value"].to_numpy()):
        if not any(r[i, j] ** 2 > r2 and abs(i - j) < kb for i in leads):
            leads.append(j)
    run = fit("ct", p=[1], clump_r2=r2, clump_kb=kb)
    assert 5 < len(leads) < 55
    assert kept(run)["variant"].equals(study.statistics["variant"].gather(sorted(leads)))


def test_ct_clumps_a_patch_set_as_it_does_a_store_and_scores_as_plink(study, fit, tmp_path):
    expected = kept(fit("ct", p=[1]))
    patches = as_patch_set(tmp_path / "patches", study.dosages, study.statistics)
    run = fit("ct", patches, sumstats=None, p=[1])
    assert kept(run).equals(expected)
    assert len(expected) < 55
    weights = expected.select("variant", pl.lit("G").alias("allele"), "weight")
    np.testing.assert_allclose(scores(run, patches), plink_sums(study, tmp_path, weights), atol=2e-5)


@pytest.mark.slow
def test_a_store_is_scored_once_by_several_processes(study, fit, tmp_path):
    run = fit("ct", p=[1], clump_r2=1)
    vader_core.predict(run, study.store, output=tmp_path / "two.tsv", device="cpu", nproc=2)
    np.testing.assert_array_equal(read_table(tmp_path / "two.tsv")["score"], scores(run, study.store))


def test_a_kernel_compiles_where_no_cache_can_be_written():
    sourceless = eval("lambda x: x + 1")  # numba finds no folder for a function without a file
    assert kernel(sourceless)(1) == 2


def test_ct_keeps_a_p_value_of_0_and_one_at_the_threshold(study, fit, tmp_path):
    logs = pl.Series([np.inf, 7.301029995, 7.3, np.nan])
    given = write_table(tmp_path / "given.tsv", study.statistics[:4].with_columns(neg_log_10_p_value=logs))
    statuses = read_table(fit("ct", sumstats=given, p=[5e-8], clump_r2=1) / "outcomes.tsv")["status"]
    assert statuses[:4].to_list() == ["kept", "kept", "above_p_threshold", "no_effect"]


def test_pgs_is_plinks_score_whichever_allele_is_counted(study, fit, tmp_path):
    allele = pl.Series(np.resize(["A", "G", "G"], 60))
    published = study.statistics.select("variant", scored_allele=allele, weight="beta")
    beta = pl.when(scored_allele="A").then(-col("weight")).otherwise("weight")
    variants = published.with_columns(beta=pl.when(pl.int_range(60) > 1).then(beta))
    patches = as_patch_set(tmp_path / "patches", study.dosages, variants)
    run = fit("pgs", patches, sumstats=None)
    np.testing.assert_allclose(scores(run, patches), plink_sums(study, tmp_path, published[2:]), atol=2e-5)
    assert read_table(run / "outcomes.tsv")["status"].to_list() == ["no_effect"] * 2 + ["kept"] * 58


def test_ldpred2_from_the_command_line_beats_the_marginal_effects(study, fit, tmp_path):
    options = flags(**study.labels, sumstats=study.sumstats, output=tmp_path / "ldpred2", ld_kb=20, threads=1)
    options += flags(gwas_cases=2000, gwas_controls=6000, ld_people=280)
    result = CliRunner().invoke(main, ["baseline", "ldpred2", str(study.store), *options])
    assert "LD of 60 variants within 20 kb, in 280 people" in result.output
    assert manifest(tmp_path / "ldpred2")["gwas_n"] == pytest.approx(6000)
    joint, marginal = (scores(run, study.store) for run in (tmp_path / "ldpred2", fit("pgs")))
    assert np.corrcoef(joint, study.genetic)[0, 1] > 0.95 > np.corrcoef(marginal, study.genetic)[0, 1]
    assert sorted(path.name for path in tmp_path.iterdir()) == [
        "ldpred2",
        "run",
        "scores.leakage.tsv",
        "scores.tsv",
    ]


@pytest.mark.parametrize("method", ["ct", "ldpred2"])
def test_weights_ignore_test_people_and_the_order_of_rows(study, fit, tmp_path, method):
    first = kept(fit(method))
    dosages = np.where((study.split == "test")[:, None], 0, study.dosages)
    store = write_store(tmp_path / "store", dosages[:, ::-1], study.statistics["variant"].to_list()[::-1])
    shuffled = write_table(tmp_path / "shuffled.tsv", study.statistics.sample(60, shuffle=True, seed=0))
    assert kept(fit(method, store, sumstats=shuffled)).equals(first)


def test_a_run_fitted_on_a_store_scores_other_stores_and_patch_sets(study, fit, tmp_path):
    run = fit("pgs", sumstats=write_table(tmp_path / "some.tsv", study.statistics[10:30]))
    assert read_table(run / "variants.tsv")["variant"].equals(study.statistics["variant"][10:30])
    dosages, names = study.dosages[:5].copy(), study.statistics["variant"].to_list()
    dosages[:, 10] = np.nan
    patches = as_patch_set(tmp_path / "patches", dosages[:, 10:30], study.statistics[10:30])
    lacking = write_store(tmp_path / "lacking", dosages[:, 11:], names[11:])
    np.testing.assert_allclose(scores(run, lacking), scores(run, patches))
    with pytest.raises(UserError, match="genoprep patchify"):
        scores(run, write_store(tmp_path / "few", dosages[:, 20:], names[20:]))


@pytest.mark.parametrize(
    ("method", "change", "message"),
    [
        ("ct", lambda t: t.rename({"variant": "SNP"}), "genoprep harmonize --sumstats"),
        (
            "ct",
            lambda t: t.with_columns(col("variant").str.replace("A:G", "A:T"), effect_allele=pl.lit("T")),
            "shares only 0",
        ),
        ("ct", lambda t: t.with_columns(effect_allele=pl.lit("A")), "not for the ALT"),
        ("ct", lambda t: pl.concat([t, t[:1]]), "more than once"),
        ("ct", lambda t: t.drop("neg_log_10_p_value"), "gives no neg_log_10_p_value"),
        ("ldpred2", lambda t: t.drop("standard_error"), "gives no standard_error"),
        ("ldpred2", lambda t: t.with_columns(standard_error=0), "No variant has both"),
        ("pgs", lambda t: t.with_columns(beta=None), "gives no beta"),
        ("pgs", lambda t: t.with_columns(beta=0), "Every effect is 0"),
    ],
)
def test_unusable_statistics_stop_and_leave_nothing(study, fit, tmp_path, method, change, message):
    with pytest.raises(UserError, match=message):
        fit(method, sumstats=write_table(tmp_path / "given.tsv", change(study.statistics)))
    assert [path.name for path in tmp_path.iterdir()] == ["given.tsv"]


@pytest.mark.parametrize(
    ("method", "options", "message"),
    [
        ("ct", {"sumstats": None}, "holds no effects"),
        ("ct", {"p": [1e-300]}, "Choose a larger --p"),
        ("ct", {"p": [0]}, "--p is .*must be"),
        ("ct", {"clump_r2": 1.1}, "--clump-r2 is .*must be"),
        ("ct", {"ld_kb": 5}, "ct does not take --ld-kb"),
        ("ldpred2", {"ld_kb": float("nan")}, "--ld-kb is .*must be"),
        ("ldpred2", {"gwas_cases": 5}, "both --gwas-cases and --gwas-controls"),
    ],
)
def test_unusable_options_stop(fit, method, options, message):
    with pytest.raises(UserError, match=message):
        fit(method, **options)
