"""A trait of age at onset, from the fit to the report."""

import re
import shlex
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from polars.testing import assert_frame_equal

import reference
import vader_core
from patch_sets import TINY
from vader_core import UserError

pytestmark = pytest.mark.slow

STATUS = {"trait": "status", "split_column": "split"}
ONSET = STATUS | {"age_column": "age", "entry_column": "entry"}
QUICK = {"pathways": 0, "rounds": 1, "epochs": 1}


@pytest.fixture(scope="module")
def study():
    """The cumulative hazard is (age / 80)⁵ × `ratio`. Those who were ill by their entry are not recruited."""
    rng, n = np.random.default_rng(5), 9000
    dosages, sex, entry = rng.binomial(2, 0.3, (n, 80)), rng.integers(0, 2, n), rng.uniform(30, 65, n)
    genetic = (dosages - 0.6) @ rng.normal(size=80)
    ratio = np.exp(0.8 * genetic / genetic.std() + 0.5 * sex)
    onset, last = 80 * (rng.exponential(size=n) / ratio) ** 0.2, entry + rng.uniform(0.5, 30, n)
    ids, split = [f"p{i}" for i in range(n)], np.repeat(["train", "validation", "test"], [2400, 600, 6000])
    people = pl.DataFrame(
        {"IID": ids, "status": 1 * (onset < last), "age": np.minimum(onset, last), "entry": entry}
        | {"sex": sex, "ratio": ratio, "split": split}
    ).filter(onset > entry)
    variants = [f"1:{1 + 50_000 * i}:A:G" for i in range(80)]
    data = vader_core.Dataset.from_arrays(
        dosages[onset > entry], variants=variants, ids=people["IID"].to_list()
    )
    model = vader_core.fit(data, pheno=people, covariates=["sex"], **ONSET, **QUICK)
    scores = model.predict(data, covariate_files=[people], from_age=50, by_age=75)
    return SimpleNamespace(data=data, people=people, model=model, scores=scores)


def test_it_beats_the_status_alone_and_its_score_is_a_log_hazard_ratio(study):
    status = vader_core.fit(study.data, pheno=study.people, covariates=["sex"], **STATUS, **QUICK)
    tables = {"onset": study.scores, "status": status.predict(study.data, covariate_files=[study.people])}
    result = vader_core.evaluate(tables, pheno=study.people, **ONSET)
    assert result.tables["pairs"]["c_index_difference_low"][0] > 0
    assert result["calibration_slope"][0] == pytest.approx(1, abs=0.12)


@pytest.mark.parametrize("covariates", [True, False])
def test_the_risk_is_calibrated(study, covariates):
    scores = study.scores if covariates else study.model.predict(study.data, from_age=50, by_age=75)
    table = vader_core.evaluate(scores, pheno=study.people, **ONSET).tables["calibration"]
    assert abs(table["predicted"] - table["observed"]).mean() < 0.04
    assert table["predicted"][-1] > 3 * table["predicted"][0]


def test_the_risk_follows_from_the_score_and_the_saved_hazard(study, tmp_path):
    study.model.save(tmp_path / "run")
    one = study.people.with_columns(now=pl.col("entry") + 10)
    options = {"covariate_files": [one], "age_column": "now", "by_age": 70, "force": True}
    for _ in range(2):
        scores = vader_core.predict(tmp_path / "run", study.data, output=tmp_path / "scores.tsv", **options)
    assert_frame_equal(scores["IID", "score"], study.scores["IID", "score"], rel_tol=1e-5)
    saved = vader_core.load(tmp_path / "run").manifest["onset"]
    for row in scores.head(30).iter_rows(named=True):
        years = (np.array(saved["age"]) >= row["from_age"]) & (np.array(saved["age"]) < 70)
        risk = -np.expm1(-np.exp(row["score"]) * (saved["baseline_hazard"] @ years))
        assert row["risk"] == (pytest.approx(risk) if years.any() else None)


def test_a_populations_rates_replace_the_studys(study):
    rates = pl.DataFrame({"age": [20, 60], "incidence": 0.001})
    scores = study.model.predict(study.data, incidence=rates, by_age=100)
    assert scores["risk"].mean() == pytest.approx(-np.expm1(-0.08), rel=0.05)


def test_what_cannot_be_done_for_an_age_at_onset_is_refused(study):
    with pytest.raises(UserError, match=r"the study followed enough people from 3\d to 8\d"):
        study.model.predict(study.data, by_age=100)
    with pytest.raises(UserError, match="--incidence in place of --prevalence"):
        study.model.predict(study.data, prevalence=0.1)
    with pytest.raises(UserError, match="logistic cannot fit an age at onset"):
        vader_core.fit(study.data, pheno=study.people, method="logistic", **ONSET)
    with pytest.raises(UserError, match="is the age of --age-column"):
        vader_core.fit(study.data, pheno=study.people, covariate_files=[study.people["IID", "age"]], **ONSET)


def test_a_transformer_learns_it_and_is_not_resumed_with_other_ages(study, tmp_path):
    options = ONSET | TINY | {"epochs": 1, "output": tmp_path / "run"}
    model = vader_core.train(study.data, pheno=study.people, **options)
    slope = vader_core.evaluate(model.predict(study.data), pheno=study.people, **ONSET)["calibration_slope"]
    assert slope[0] == pytest.approx(1, abs=0.25)
    with pytest.raises(UserError, match="belongs to another training"):
        vader_core.train(
            study.data, pheno=study.people.with_columns(pl.col("age") + 1), resume=True, **options
        )


def test_the_exported_weights_are_log_hazard_ratios(study):
    weights = vader_core.export(study.model)
    places = (weights["chr_position"].to_numpy() - 1) // 50_000
    dosages = np.asarray(study.data.dosages)[:, places] / np.asarray(study.data.dosages).max() * 2
    slope = np.polyfit(dosages @ weights["effect_weight"].to_numpy(), study.scores["genetic_score"], 1)[0]
    assert slope == pytest.approx(1, abs=0.03)


def test_the_report_shows_a_persons_risk_and_the_curves(study, text_of, caplog):
    result = vader_core.evaluate(study.scores, pheno=study.people, **ONSET)
    own = study.scores.drop_nulls("risk").row(-1, named=True)
    text = text_of(study.model, study.scores, result, person=own["IID"])
    assert f"The risk by age 75 is {own['risk']:.1%}" in text and "and the same sex" in text
    assert f"Its hazard ratio per SD is {result['hr_per_sd'][0]:.2f}" in text
    assert "Onset by age" in text and "AUC" not in text and "No probability" not in text
    vader_core.evaluate(study.scores, pheno=study.people, **STATUS)
    assert "Without --age-column" in caplog.text


def test_the_manuals_example_works(tmp_path, monkeypatch):
    """On a smaller cohort."""
    monkeypatch.chdir(tmp_path)
    page = (Path(__file__).parents[2] / "docs/age-at-onset.md").read_text(encoding="utf-8")
    smaller = {"simulate": ["--n-people", "900", "--n-patches", "12"], "train": ["--additive"]}
    for line in re.findall(r"```sh\n(.*?)```", page, re.DOTALL)[0].replace("\\\n", "").splitlines():
        program, *words = shlex.split(line)
        done = CliRunner().invoke(reference.PROGRAMS[program], words + smaller.get(words[0], []))
        assert done.exit_code == 0, done.output
    assert "Hazard ratio per SD" in Path("report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("command", ["baseline", "compare"])
def test_commands_that_take_no_ages_say_so(command):
    done = CliRunner().invoke(reference.PROGRAMS["vader-core"], [command, "--age-column", "age"])
    assert done.exit_code and f"`{command}` cannot fit an age at onset" in done.output
