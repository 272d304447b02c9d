"""`report --person`: one score, what it means, and no number where there is none."""

import re
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest

import vader_core
from darth_tables import read_output
from patch_sets import TINY_AUTO, write_patch_set
from vader_core import UserError
from vader_core._internal.report.figures import person as figures

pytestmark = pytest.mark.slow

RATES = pl.DataFrame({"age": range(40, 80), "incidence": np.linspace(0.001, 0.004, 40), "mortality": 0.01})


@pytest.fixture(scope="module")
def runs(tiny_study, tmp_path_factory):
    folder, labels = tmp_path_factory.mktemp("person"), tiny_study.labels | {"covariates": ["age", "sex"]}
    vader_core.train(tiny_study.patches, **labels, trait="status", **TINY_AUTO, output=folder / "status")
    vader_core.baseline(
        "logistic", tiny_study.patches, **labels, trait="height", trials=1, output=folder / "height"
    )
    return SimpleNamespace(status=folder / "status", height=folder / "height")


@pytest.fixture
def alone(tiny_study, tmp_path):
    """Scores P4, who is held out, alone. Returns their row, the table and their patch set."""

    def score(run, missing=(), **options):
        dosages = tiny_study.dosages[4:5].copy()
        dosages[0, 4], dosages[0, list(missing)] = 2, np.nan
        patches = write_patch_set(tmp_path / "alone", dosages, tiny_study.sizes, ids=["P4"])
        options |= {"covariate_files": [tiny_study.labels["pheno"]], "output": tmp_path / "scores.tsv"}
        return vader_core.predict(run, patches, **options).row(0, named=True), options["output"], patches

    return score


def own_part(text):
    return re.split(r" Checks Of | Summary of the study| Sources", text)[0]


def test_one_percentile_however_many_were_scored(runs, tiny_study, text_of):
    scores = vader_core.predict(runs.status, tiny_study.patches, covariate_files=[tiny_study.labels["pheno"]])
    own = scores.row(4, named=True)
    text = own_part(text_of(runs.status, scores, person="P4"))
    assert text == own_part(text_of(runs.status, scores[4:5], person="P4"))
    assert f"genetic score for “status” is at percentile {own['percentile']:.1f}:" in text
    assert set(re.findall(r"\b\d+\.\d\b(?!%)", text)) == {f"{own['percentile']:.1f}"}
    assert f"It ranks this person among the people of {own['compared_with']}," in text
    assert f"{own['probability']:.1%}, relative to {own['relative_to']}." in text
    assert "the same age and sex" in text and "not this person's absolute risk" in text


def test_the_risk_by_age_stands_beside_the_average(runs, alone, text_of, monkeypatch):
    drawn, draw = [], figures.risk_curves
    monkeypatch.setattr(figures, "risk_curves", lambda curves: drawn.append(draw(curves)) or drawn[-1])
    own, scores, _ = alone(runs.status, incidence=RATES, from_age=50, by_age=75, prevalence=0.1)
    text = text_of(scores, scores.with_name("scores.incidence.tsv"), person="P4")
    assert f"risk by age 75 is {own['risk']:.1%}, where the average is {own['average_risk']:.1%}" in text
    assert "relative to a population with 10% cases" in text and "allows for death from other causes" in text
    theirs, average = (line.get_xydata()[[0, -1]] for line in drawn[0].axes[0].lines)
    assert np.allclose([theirs, average], [[(50, 0), (75, own[name])] for name in ("risk", "average_risk")])

    read_output(scores).with_columns(pl.col("risk") / 2).write_csv(scores, separator="\t", null_value="NA")
    with pytest.raises(UserError, match="does not give the risks"):
        text_of(scores, person="P4")


def test_a_run_for_age_at_onset_gives_the_study_s_risk(tiny_study, alone, text_of, tmp_path):
    onset = {"trait": "status", "age_column": "age", "covariates": ["sex"], "additive": True}
    vader_core.train(tiny_study.patches, **tiny_study.labels, **onset, output=(run := tmp_path / "run"))
    own, scores, patches = alone(run, by_age=65)
    text = own_part(text_of(run, scores, patches, person="P4"))
    assert f"The risk by age 65 is {own['risk']:.1%}" in text and "Risk by age" in text
    assert "and the same sex who are free" in text and "rest on the rates of onset in the study" in text
    assert "can be given" not in text and "raised most by chr1:0.50–0.75 Mb" in text


def test_a_quantity_has_its_interval_and_signed_regions(runs, alone, tiny_study, text_of, tmp_path):
    own, scores, patches = alone(runs.height, missing=[0])
    text = text_of(runs.status, runs.height, scores, patches, person="P4")
    assert f"is {own['score']:.1f}, with a 90% interval from {own['lower']:.1f} to {own['upper']:.1f}" in text
    assert f"Coverage of the score {own['coverage']:.1%}" in text and "The probability" not in own_part(text)
    assert "raised most by chr1:0.50–0.75 Mb" in text and "1:500001:A:G 100%" in text
    everyone = vader_core.predict(runs.height, tiny_study.patches)["genetic_score"]
    effects = read_output(tmp_path / "report.figures/person.tsv")["effect"]
    assert effects.sum() == pytest.approx((own["genetic_score"] - everyone.mean()) / everyone.std(), rel=0.1)
    assert "raised most by" not in text_of(runs.status, scores, patches, person="P4"), "it is another run"


def test_someone_without_a_score_gets_the_reason_and_no_number(runs, alone, text_of):
    own, scores, patches = alone(runs.status, missing=[4], incidence=RATES)
    text = own_part(
        text_of(runs.status, scores, patches, vader_core.darth(runs.status, patches), person="P4")
    )
    assert "No result can be given" in text and "The reason: coverage is below 75%." in text
    assert set(re.findall(r"\d+\.\d+", text)) == {f"{100 * own['coverage']:.1f}"}


def test_what_is_na_is_explained(runs, alone, text_of):
    table = read_output(alone(runs.status)[1])
    note = pl.lit("unlike the training people in ancestry: pass --reference")
    text = own_part(text_of(table.with_columns(percentile=None, note=note), person="P4"))
    assert "No percentile" in text and "unlike the people that the model learnt from in ancestry" in text
    assert set(re.findall(r"\d+\.\d+", text)) == {"100.0"}  # the coverage
    text = text_of(table.with_columns(probability=None, note=pl.lit("age is missing")), person="P4")
    assert "No probability can be given. The reason: age is missing." in text and "at percentile" in text


def test_a_published_score_with_no_phenotypes_or_people(tiny_study, text_of, tmp_path):
    weights = read_output(tiny_study.patches / "variants.tsv").select("variant", beta=np.eye(12)[4] - 0.1)
    vader_core.baseline("pgs", tiny_study.patches, sumstats=weights, output=(run := tmp_path / "run"))
    (run / "people.tsv").unlink(missing_ok=True)
    text = text_of(run, vader_core.predict(run, tiny_study.patches), person="P4")
    assert "genetic score is at percentile" in text and "most by chr1:0.50–0.75 Mb" in text
    assert "made without phenotypes" in text and "Not checked Better than chance" in text

    summed = pl.DataFrame({"IID": ["A"], "weights": "PGS000001", "score": 0.25, "coverage": 0.9})
    assert "polygenic score “PGS000001” is 0.250, with no percentile" in text_of(summed, person="A")


def test_a_risk_and_the_average_are_counted_in_as_many_people(text_of):
    row = {"IID": "P", "score": 1.0, "genetic_score": 1.0, "percentile": 80.0, "relative_risk": 2.0}
    ages = {"risk": 0.03, "average_risk": 0.015, "from_age": 60, "by_age": 70}
    text = text_of(pl.DataFrame([row | ages]), person="P")
    assert "about 30 in 1,000 would" in text and "about 15 in 1,000 would" in text
