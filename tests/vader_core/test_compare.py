import json
import os
import shutil
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from matplotlib.image import imread
from polars.testing import assert_frame_equal
from scipy.special import logit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

import genoprep
import vader_core
from interrupting import interrupted
from patch_sets import TINY, TINY_AUTO, flags, read_result, write_patch_set, write_pheno
from vader_core import UserError
from vader_core._internal.cli import main

pytestmark = pytest.mark.slow

SIZES = {"p5e-8": [2], "p5e-6": [2, 2], "p5e-4": [2, 2]}


def write_study(folder, seed, prefix):
    """A cohort's folder. The trait follows variants 0 and 2, so the strictest set lacks half the signal."""
    rng, n = np.random.default_rng(seed), 500
    dosages, ids = rng.binomial(2, 0.5, (n, 4)), [f"{prefix}{i}" for i in range(n)]
    status = (dosages[:, 0] + dosages[:, 2] + rng.normal(0, 1, n) > 2).astype(int)
    for name, sizes in SIZES.items():
        patches = write_patch_set(folder / name, dosages[:, : sum(sizes)], sizes, ids=ids)
        manifest = json.loads((patches / "manifest.json").read_text())
        (patches / "manifest.json").write_text(json.dumps(manifest | {"parameters": {"p": float(name[1:])}}))
    columns = {
        "split": np.resize(["train", "train", "validation", "test"], n),
        "sex": rng.choice(["F", "M"], n),
    }
    pheno = write_pheno(folder / "pheno.tsv", IID=ids, status=status, **columns)
    variants = read_result(patches / "variants.tsv").select("variant")
    effects = variants.with_columns(
        beta=np.array([1, 0.1, 1, 0.1]), neg_log_10_p_value=np.array([9, 8, 6, 6])
    )
    effects.write_csv(folder / "effects.tsv", separator="\t")
    return SimpleNamespace(
        folder=folder, pheno=pheno, people=read_result(pheno), effects=folder / "effects.tsv"
    )


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    return write_study(tmp_path_factory.mktemp("cohort"), 0, "A")


def compare(study, output, **options):
    usual = {"pheno": study.pheno, "trait": "status", "split_column": "split", "methods": ["logistic"]}
    usual |= {"trials": 2, "device": "cpu"} | TINY
    return vader_core.compare([study.folder], output=output, **usual | options)


@pytest.fixture(scope="module")
def comparison(study, tmp_path_factory):
    output = tmp_path_factory.mktemp("compared") / "out"
    methods = ["ldpred2", "ct", "logistic", "vader"]
    compare(study, output, methods=methods, sumstats=[study.effects], by=["sex"])
    return output


def table_of(folder, name="table2"):
    return pl.read_csv(folder / f"{name}.tsv", separator="\t", null_values="NA")


def test_each_threshold_is_chosen_on_validation_and_measured_on_the_test_people(study, comparison):
    table, tried = table_of(comparison), table_of(comparison, "validation")
    assert table["model"].to_list() == ["VADEr", "Logistic regression", "C+T", "LDpred2"]
    assert table[:3]["p", "n_variants", "n"].rows() == [(5e-6, 4, 125)] * 3
    assert tried.filter(model="VADEr")["p"].to_list() == [5e-8, 5e-6]  # p5e-4 repeats p5e-6
    for name, row in zip(["vader", "logistic", "ct"], table.to_dicts(), strict=False):
        assert row["validation_auc"] == tried.filter(model=row["model"])["validation_auc"].max()
        people = read_result(comparison / f"predictions/{name}.tsv").join(study.people, on="IID")
        assert set(people["split"]) == {"test"}
        assert row["auc"] == pytest.approx(roc_auc_score(people["status"], people["score"]))
    tests = table_of(comparison, "table2.pairs").filter(model="VADEr", group="all")
    assert table["delong_p"].to_list() == [None, *tests["p"], None]
    assert table_of(comparison, "table2.groups")["group"].n_unique() == 3
    for name in "roc", "precision_recall", "calibration":
        assert imread(comparison / f"{name}.png").std() > 0.05


def test_a_method_that_cannot_run_keeps_its_row_and_says_why(comparison):
    row = table_of(comparison).row(-1, named=True)
    assert (row["model"], row["auc"]) == ("LDpred2", None)
    assert "gives no standard_error" in row["note"]


@pytest.mark.parametrize("name", ["vader", "logistic", "ct"])
def test_every_method_is_calibrated_on_the_validation_people(study, comparison, name, tmp_path):
    vader_core.predict(comparison / f"runs/{name}/p5e-6", study.folder / "p5e-6", output=tmp_path / "all.tsv")
    people = read_result(tmp_path / "all.tsv").filter(split="validation").join(study.people, on="IID")
    cases, controls = people["status"].sum(), (1 - people["status"]).sum()
    targets = np.where(people["status"], (cases + 1) / (cases + 2), 1 / (controls + 2))
    line = LogisticRegression(C=np.inf, tol=1e-10).fit(
        np.tile(people["score"], 2)[:, None], np.repeat([1, 0], len(people)), np.r_[targets, 1 - targets]
    )
    test = read_result(comparison / f"predictions/{name}.tsv")
    expected = line.decision_function(test["score"].to_numpy()[:, None])
    assert logit(test["probability"].to_numpy()) == pytest.approx(expected, abs=1e-3)


def test_test_phenotypes_change_no_prediction(study, comparison, tmp_path):
    flipped = pl.when(split="test").then(1 - pl.col("status")).otherwise("status").alias("status")
    study.people.with_columns(flipped).write_csv(tmp_path / "flipped.csv")
    table = compare(study, tmp_path / "out", pheno=tmp_path / "flipped.csv")
    assert table["auc"].item() == pytest.approx(1 - table_of(comparison)["auc"][1])
    name = "predictions/logistic.tsv"
    assert (tmp_path / "out" / name).read_text() == (comparison / name).read_text()


def test_a_separate_test_cohort_with_a_published_score_and_two_sets_of_effects(study, tmp_path):
    other = write_study(tmp_path / "other", 1, "B")
    published = shutil.copytree(study.folder / "p5e-4", tmp_path / "published")
    variants = read_result(published / "variants.tsv").with_columns(beta=np.array([1, 0, 1, 0]))
    variants.write_csv(published / "variants.tsv", separator="\t")
    effects = [study.effects, shutil.copy(study.effects, tmp_path / "own.tsv")]
    options = {"split_column": None, "test_patches": [other.folder], "test_pheno": other.pheno}
    table = compare(study, tmp_path / "out", methods=["ct"], pgs=published, sumstats=effects, **options)
    assert table["model"].to_list() == ["C+T (effects)", "C+T (own)", "Published score"]
    sums = np.load(other.folder / "p5e-4/dosages.npy")[3::4, [0, 2]].sum(axis=1)
    expected = roc_auc_score(other.people.filter(split="test")["status"], sums)
    assert table["n", "auc"].row(2) == pytest.approx((125, expected))
    again = compare(study, tmp_path / "out", methods=["logistic"], resume=True, **options)
    assert again["model", "auc"][1:].equals(table["model", "auc"])


def test_a_score_fitted_on_a_store_is_tested_on_a_patch_set_of_its_variants(study, tmp_path):
    other, store = (
        write_study(tmp_path / "other", 1, "B"),
        shutil.copytree(study.folder / "p5e-4", tmp_path / "s"),
    )
    np.save(store / "dosages.npy", np.ascontiguousarray(np.load(store / "dosages.npy").T))
    (store / "manifest.json").write_text(json.dumps({"format": "store", "format_version": 1}))
    position = pl.col("variant").str.split(":").list.get(1)
    variants = read_result(store / "variants.tsv").with_columns(chrom=1, pos=position)
    variants.write_csv(store / "variants.tsv", separator="\t")
    options = {"test_patches": [other.folder], "test_pheno": other.pheno, "sumstats": [study.effects]}
    compare(study, tmp_path / "out", methods=["ct"], store=store, p=[5e-8], **options)
    expected = np.load(other.folder / "p5e-8/dosages.npy")[3::4] / 127 @ [1, 0.1]
    assert read_result(tmp_path / "out/predictions/ct.tsv")["score"].to_numpy() == pytest.approx(expected)


def test_mistakes_stop_it_before_any_fitting(study, tmp_path):
    other = write_study(tmp_path / "other", 1, "B")
    everyone, twos, untested = (other.folder / f"{name}.csv" for name in ("everyone", "twos", "untested"))
    study.people.drop("split").write_csv(everyone)
    other.people.with_columns(status=pl.int_range(500) % 3).write_csv(twos)
    other.people.with_columns(split=pl.lit("train")).write_csv(untested)
    mistakes = {
        "pass --test-coding 1/2": {"test_patches": [other.folder], "test_pheno": twos},
        "marks nobody of the test cohort": {"test_patches": [other.folder], "test_pheno": untested},
        "--threshold is nan": {"threshold": np.nan},
        "needs test people": {"split_column": None},
        "has 375 of the training and validation people": {
            "test_patches": [study.folder],
            "test_pheno": everyone,
        },
        "has no match in the test cohort": {
            "test_patches": [other.folder / "p5e-8"],
            "test_pheno": other.pheno,
        },
        "shares no ID": {"test_patches": [other.folder]},
        "no column 'age'": {"by": ["age"]},
        "no method 'lasso'": {"methods": ["lasso"]},
        "pgs needs --pgs": {"methods": ["pgs"]},
        "does not hold the people of": {"pgs": other.folder / "p5e-8"},
    }
    for message, options in mistakes.items():
        with pytest.raises(UserError, match=message):
            compare(study, tmp_path / "out", **options)
        assert [path.name for path in tmp_path.iterdir()] == ["other"]


def test_a_finished_comparison_takes_more_methods_but_no_other_settings(study, comparison, tmp_path):
    output, other = shutil.copytree(comparison, tmp_path / "out"), write_study(tmp_path / "other", 1, "B")
    weights = output / "runs/logistic/p5e-6/weights.safetensors"
    written = weights.stat().st_mtime_ns
    with pytest.raises(UserError, match=r"exists\. Pass --resume"):
        compare(study, output)
    with pytest.raises(UserError, match=r"logistic: .* trials was 2 and is now 3"):
        compare(study, output, trials=3, resume=True)
    with pytest.raises(UserError, match="fitted on other people"):
        compare(
            study,
            output,
            methods=["svm"],
            resume=True,
            split_column=None,
            test_patches=[other.folder],
            test_pheno=other.pheno,
        )
    compare(study, output, methods=["svm"], trials=1, resume=True)
    table = table_of(output)
    assert table["model"].to_list() == ["VADEr", "Logistic regression", "SVM", "C+T"]
    assert_frame_equal(table.filter(pl.col("model") != "SVM"), table_of(comparison)[:3])
    assert len(list((output / "predictions").iterdir())) == 4
    assert weights.stat().st_mtime_ns == written


def test_a_test_table_has_its_own_coding_and_without_a_split_everyone_is_tested(study, tmp_path):
    other = write_study(tmp_path / "other", 1, "B")
    other.people.select("IID", pl.col("status") + 1).write_csv(pheno := tmp_path / "plink.csv")
    table = compare(study, tmp_path / "out", coding="0/1", test_patches=[other.folder], test_pheno=pheno)
    assert table["n", "cases"].row() == (500, other.people["status"].sum())


def test_a_reversed_score_is_noted_in_the_table_and_under_it(study, tmp_path):
    read_result(study.effects).with_columns(-pl.col("beta")).write_csv(tmp_path / "minus.tsv", separator="\t")
    options = flags(pheno=study.pheno, trait="status", split_column="split", sumstats=tmp_path / "minus.tsv")
    words = ["compare", str(study.folder), *options, *flags(methods="ct", output=tmp_path / "out")]
    assert "C+T. The score is reversed" in CliRunner().invoke(main, words).stdout
    row = table_of(tmp_path / "out").row(named=True)
    assert row["auc"] < 0.5 < row["accuracy"]
    assert "reversed" in row["note"]


def test_a_method_that_failed_can_be_mended_without_losing_the_others(study, tmp_path):
    options = {"methods": ["logistic", "ct"], "resume": True}
    before = compare(study, tmp_path / "out", **options)
    after = compare(study, tmp_path / "out", **options, sumstats=[study.effects], clump_r2=0.5)
    assert before["auc"].to_list() == [after["auc"][0], None]
    assert after["auc"][1] > 0.7
    with pytest.raises(UserError, match="clump_r2 was 0"):
        compare(study, tmp_path / "out", **options, sumstats=[study.effects])


@pytest.fixture(scope="module")
def prepared(tmp_path_factory):
    """Studies with a `genome`: one in which the GWAS lacks a third of the variants, and one with no GWAS."""
    folder = tmp_path_factory.mktemp("prepared")
    genoprep.simulate(output=(data := folder / "data"), n_people=500, n_patches=12)
    gwas = pl.read_csv(data / "sumstats.tsv.gz", separator="\t").filter(pl.int_range(pl.len()) % 3 > 0)
    genoprep.prepare(sumstats=gwas, cohorts=data / "cohort", p=5e-8, output=folder / "study")
    genoprep.prepare(cohorts=data / "cohort", output=folder / "bare")
    return SimpleNamespace(
        folder=folder / "study",
        bare=folder / "bare",
        genome=folder / "study/cohort/genome",
        data=data,
        options={"pheno": data / "phenotypes.tsv", "trait": "trait", "split_column": "split", "trials": 1},
    )


@pytest.fixture
def large_genome(monkeypatch):
    monkeypatch.setattr("vader_core._internal.evaluation.comparison.plan.SMALL_GENOME", 1000)


def fitted(output):
    return {f"{run.parent.name}/{run.name}" for run in output.glob("runs/*/*")}


def test_a_large_genome_goes_to_the_methods_that_can_take_it(prepared, large_genome, tmp_path, caplog):
    caplog.set_level("INFO", "vader_core")
    methods = ["vader", "logistic", "ct", "ldpred2"]
    vader_core.compare(
        prepared.folder, **prepared.options, methods=methods, **TINY_AUTO, output=tmp_path / "a"
    )
    both = {f"{method}/{name}" for method in methods for name in ("p5e-8", "genome")}
    assert fitted(tmp_path / "a") == both - {"logistic/genome"}
    assert "left out for logistic." in caplog.text
    assert table_of(tmp_path / "a", "validation")["validation_auc"].min() > 0.6
    lacking = table_of(prepared.genome, "variants")["beta"].is_null()
    for method in "ct", "ldpred2":
        outcomes = table_of(tmp_path / f"a/runs/{method}/genome", "outcomes")
        assert lacking.sum() > 50
        assert outcomes.filter(lacking)["status", "weight"].unique().rows() == [("no_effect", 0)]

    vader_core.compare(prepared.folder, **prepared.options, methods="vader", **TINY, output=tmp_path / "b")
    assert fitted(tmp_path / "b") == {"vader/p5e-8"}, "the paper's transformer"
    named = [prepared.folder, prepared.genome]
    vader_core.compare(named, **prepared.options, methods="logistic", output=tmp_path / "c")
    assert fitted(tmp_path / "c") == {"logistic/p5e-8", "logistic/genome"}


def test_with_no_gwas_a_small_genome_serves_the_learners_and_the_scores_say_why_not(prepared):
    table = vader_core.compare(prepared.bare, **prepared.options, methods=["logistic", "ct", "ldpred2"])
    assert table["auc"].is_null().to_list() == [False, True, True]
    assert all("gives no beta" in note and "--sumstats" in note for note in table["note"][1:])


def test_a_method_with_no_set_within_its_reach_says_so(prepared, large_genome):
    with pytest.raises(UserError, match=r"too large .* unless you name that set"):
        vader_core.compare(prepared.bare, **prepared.options, methods="logistic")
    effects = table_of(prepared.genome, "variants").drop_nulls("beta")
    table = vader_core.compare(
        prepared.bare, **prepared.options, methods=["logistic", "ct"], sumstats=effects
    )
    assert table["auc"].is_null().to_list() == [True, False]
    assert "too large" in table["note"][0]


def test_a_test_cohort_of_the_threshold_sets_alone_still_serves(prepared, tmp_path, caplog):
    second, like = tmp_path / "second", prepared.folder / "cohort/p5e-8"
    genoprep.patchify(prepared.data / "second_cohort.bed", like=like, output=second)
    options = prepared.options | {
        "test_patches": second,
        "test_pheno": prepared.data / "second_phenotypes.tsv",
    }
    vader_core.compare(prepared.folder, **options, methods="ct", output=tmp_path / "out")
    assert fitted(tmp_path / "out") == {"ct/p5e-8"}
    assert "genome has no match in the test cohort, and is passed over" in caplog.text
    with pytest.raises(UserError, match="has no match in the test cohort"):
        vader_core.compare([like, prepared.genome], **options, methods="ct")


def test_the_command_goes_on_after_a_kill(study, tmp_path):
    options = {"pheno": study.pheno, "trait": "status", "split_column": "split", "trials": 8}
    words = ["compare", str(study.folder), *flags(**options, methods="logistic", output=tmp_path / "out")]
    # The first patch set takes 8 trials and a refit.
    killed = interrupted(
        "vader_core._internal.models.baselines.linear.Logistic.fit", 13, ["vader_core", *words]
    )
    assert subprocess.run([sys.executable, *killed], env=os.environ | {"OMP_NUM_THREADS": "1"}).returncode < 0
    assert not (tmp_path / "out").exists()
    result = CliRunner().invoke(main, words)
    assert "p5e-8 is already fitted" in result.stderr
    assert "Resuming after trial 3" in result.stderr
    assert result.stdout.splitlines()[1].split()[:4] == ["Logistic", "regression", "5e-06", "4"]
    compare(study, tmp_path / "whole", trials=8)
    assert_frame_equal(table_of(tmp_path / "out"), table_of(tmp_path / "whole"))
    assert not [path for path in tmp_path.rglob("*") if path.suffix in (".tmp", ".partial")]
