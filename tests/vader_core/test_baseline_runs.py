"""`vader-core baseline` with the learned methods, and `predict` with its runs."""

import json
import shutil

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from sklearn.metrics import roc_auc_score

import vader_core
from patch_sets import flags, read_result, write_patch_set, write_pheno
from vader_core import UserError
from vader_core._internal.cli import main
from vader_core._internal.models.baselines import LEARNED, search
from vader_core._internal.models.baselines.linear import Logistic


def fit(cohort, output, method="logistic", **options):
    vader_core.baseline(method, cohort.patches, **cohort.labels | {"trials": 2} | options, output=output)
    return output


def predictions(run, patches):
    vader_core.predict(run, patches, output=run.with_suffix(".tsv"), device="cpu", force=True)
    return read_result(run.with_suffix(".tsv"))


def weights(run):
    return (run / "weights.safetensors").read_bytes()


@pytest.mark.slow
@pytest.mark.parametrize("method", LEARNED)
def test_a_run_predicts_anyone_alone_and_is_calibrated(method, tiny_cohort, tmp_path):
    run = tmp_path / "run"
    words = flags(**tiny_cohort.labels, trials=2, device="cpu", output=run)
    assert CliRunner().invoke(main, ["baseline", method, str(tiny_cohort.patches), *words]).exit_code == 0
    assert {file.suffix for file in run.iterdir()} == {".tsv", ".json", ".safetensors"}
    table = predictions(run, tiny_cohort.patches).with_columns(status=tiny_cohort.status)
    test, validation = (table.filter(tiny_cohort.split == part) for part in ("test", "validation"))
    assert roc_auc_score(test["status"], test["score"]) > 0.85
    manifest = json.loads((run / "manifest.json").read_text())
    assert manifest["validation_auc"] == pytest.approx(
        roc_auc_score(validation["status"], validation["score"])
    )
    assert validation["probability"].mean() == pytest.approx(validation["status"].mean(), abs=0.005)

    alone = write_patch_set(tmp_path / "alone", tiny_cohort.dosages[7:8], tiny_cohort.sizes)
    assert predictions(run, alone)["score"].item() == pytest.approx(table["score"][7], abs=1e-12)
    means = read_result(run / "variants.tsv")["mean"].to_numpy()
    some = np.where(np.arange(len(means)) % 2, means, np.nan)
    gaps = write_patch_set(tmp_path / "gaps", np.array([means, some, means * np.nan]), tiny_cohort.sizes)
    average, filled, absent = vader_core.predict(run, gaps, min_coverage=0, device="cpu")["score"]
    assert filled == pytest.approx(average, abs=0.05)
    assert absent is None


def test_test_phenotypes_are_never_read(tiny_cohort, tmp_path):
    status = np.where(tiny_cohort.split == "test", "sealed", tiny_cohort.status.astype(str))
    sealed = write_pheno(tmp_path / "sealed.tsv", status=status, split=tiny_cohort.split)
    runs = fit(tiny_cohort, tmp_path / "open"), fit(tiny_cohort, tmp_path / "blind", pheno=sealed)
    assert predictions(runs[0], tiny_cohort.patches).equals(predictions(runs[1], tiny_cohort.patches))


@pytest.mark.slow
def test_an_interrupted_search_resumes_to_the_same_run(tiny_cohort, tmp_path, monkeypatch):
    whole, broken = fit(tiny_cohort, tmp_path / "whole", trials=16), tmp_path / "broken"
    real, fits = Logistic.fit, []

    def fit_until_the_thirteenth(*arguments):
        fits.append(arguments)
        if len(fits) == 13:
            raise KeyboardInterrupt
        return real(*arguments)

    monkeypatch.setattr(Logistic, "fit", fit_until_the_thirteenth)
    with pytest.raises(KeyboardInterrupt):
        fit(tiny_cohort, broken, trials=16)
    with pytest.raises(UserError, match="has not finished"):
        predictions(broken, tiny_cohort.patches)
    with pytest.raises(UserError, match=r"unfinished search\. Pass --resume"):
        fit(tiny_cohort, broken, trials=16)
    with pytest.raises(UserError, match="seed was 0 and is now 1"):
        fit(tiny_cohort, broken, trials=16, seed=1, resume=True)
    with pytest.raises(UserError, match="method was 'logistic' and is now 'ct'"):
        fit(tiny_cohort, broken, "ct", resume=True)
    for _ in range(2):  # the second time, it is finished
        fit(tiny_cohort, broken, trials=16, resume=True)
        assert len(fits) == 16 + 2  # the one that was cut off, and the refit
    trials = [read_result(run / "trials.tsv").drop("seconds") for run in (whole, broken)]
    assert trials[0].equals(trials[1])
    assert weights(whole) == weights(broken)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["broken", "whole"]

    best = trials[0].filter(pl.col("validation_auc") == pl.max("validation_auc"))["strength", "l1_ratio"]
    assert json.loads((whole / "manifest.json").read_text())["hyperparameters"] == best.row(0, named=True)
    other = read_result(fit(tiny_cohort, tmp_path / "other", trials=16, seed=1) / "trials.tsv")
    assert not other["strength"].equals(trials[0]["strength"])


def test_a_finished_run_is_replaced_only_by_force(tiny_cohort, tmp_path):
    run = fit(tiny_cohort, tmp_path / "run")
    before = weights(run)
    with pytest.raises(UserError, match="exists"):
        fit(tiny_cohort, run, "svm")
    with pytest.raises(UserError, match="method was 'logistic'"):
        fit(tiny_cohort, run, "svm", resume=True)
    assert weights(run) == before != weights(fit(tiny_cohort, run, "svm", force=True))


def test_a_missing_extra_says_how_to_install_it(tiny_cohort, tmp_path, monkeypatch):
    monkeypatch.setattr(search, "find_spec", lambda name: None)
    with pytest.raises(UserError, match=r"`pip install optuna xgboost`.*\./packages/vader-core\[baselines\]"):
        fit(tiny_cohort, tmp_path / "run", "xgboost")


def test_damaged_weights_are_refused(tiny_cohort, tiny_run, tmp_path):
    run = fit(tiny_cohort, tmp_path / "run")
    (run / "weights.safetensors").write_bytes(weights(run)[:-8])
    with pytest.raises(UserError, match="cut off or damaged"):
        predictions(run, tiny_cohort.patches)
    shutil.copy(tiny_run / "weights.safetensors", run)
    with pytest.raises(UserError, match="does not belong"):
        predictions(run, tiny_cohort.patches)
