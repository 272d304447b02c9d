"""What `predict` makes of quantitative traits, covariates, prevalence and percentiles."""

import json

import numpy as np
import polars as pl
import pytest
from scipy.special import logit
from scipy.stats import percentileofscore
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import r2_score, roc_auc_score

import vader_core
from patch_sets import TINY, read_result, write_pheno
from vader_core import UserError
from vader_core._internal.data.logistic import Line
from vader_core._internal.data.split import Phenotypes, read_split
from vader_core._internal.models.calibration import fit_calibration
from vader_core._internal.models.model import load
from vader_core._internal.models.prediction.liability import Probit

COVARIATES = ["age", "sex", "site"]
SETTINGS = TINY | {"epochs": 12, "patch_dropout": 0}


@pytest.fixture(scope="module")
def runs(tiny_study, tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    for trait in "height", "status":
        options = {"trait": trait, "covariates": COVARIATES, **SETTINGS, "device": "cpu"}
        vader_core.train(tiny_study.patches, **tiny_study.labels, **options, output=folder / trait)
    return folder


@pytest.fixture
def scores(tiny_study, runs, tmp_path):
    def predict(trait, **options):
        options = {"covariate_files": [tiny_study.labels["pheno"]], "output": tmp_path / "s.tsv"} | options
        vader_core.predict(runs / trait, tiny_study.patches, **options, force=True)
        return (
            pl.read_csv(options["output"], separator="\t", null_values="NA")
            .drop("split")
            .hstack(tiny_study.people.drop("IID"))
        )

    return predict


@pytest.mark.slow
def test_a_quantitative_score_is_in_the_traits_units_and_splits_into_its_parts(tiny_study, runs, scores):
    table = scores("height")
    test, validation = table.filter(split="test"), table.filter(split="validation")
    assert r2_score(test["height"], test["score"]) > 0.75
    assert table["probability"].null_count() == len(table)
    assert LinearRegression().fit(tiny_study.dosages, table["genetic_score"]).coef_[4] == pytest.approx(
        6, abs=0.7
    )
    design, train = table.select(COVARIATES).to_dummies(["sex", "site"]).to_numpy(), table["split"] == "train"
    alone = LinearRegression().fit(design[train], table["height"].filter(train)).predict(design)
    assert np.allclose(table["covariate_score"], alone, atol=0.05)
    assert np.allclose(table["score"] - table["genetic_score"], alone - alone[train].mean(), atol=0.05)
    reached = r2_score(validation["height"], validation["score"])
    assert load(runs / "height").manifest["validation_r2"] == pytest.approx(reached, abs=1e-5)
    assert read_result(runs / "height" / "history.tsv")["validation_r2"].max() == pytest.approx(
        reached, abs=1e-5
    )


@pytest.mark.slow
def test_probabilities_are_calibrated_on_the_validation_people(runs, scores):
    people = scores("status").filter(split="validation")
    line = LogisticRegression(C=1e9).fit(logit(people["probability"].to_numpy())[:, None], people["status"])
    assert (line.intercept_[0], line.coef_[0, 0]) == pytest.approx(
        (0, 1.1), abs=0.1
    )  # Platt's targets shrink
    reached = load(runs / "status").manifest["validation_auc"]
    assert reached == pytest.approx(roc_auc_score(people["status"], people["score"]))
    assert reached > roc_auc_score(people["status"], people["covariate_score"]) + 0.05


def test_without_covariates_the_probability_is_that_of_the_genes_alone(scores, caplog):
    bare = scores("status", covariate_files=[])
    assert "fitted with covariates (age, sex, site)" in caplog.text
    assert bare["score"].equals(scores("status")["genetic_score"])
    people = bare.filter(split="validation")
    alone = LogisticRegression(C=1e9).fit(people["score"].to_frame(), people["status"])
    assert np.allclose(bare["probability"], alone.predict_proba(bare["score"].to_frame())[:, 1], atol=0.02)
    assert bare["relative_to"][0].endswith("cases; age, sex, site unknown")


def test_covariates_in_other_units_or_codes_are_noticed(tiny_study, scores, tmp_path, caplog):
    scores("height")
    assert not caplog.text
    people = tiny_study.people
    with pytest.raises(UserError, match="Check its units"):
        scores("height", covariate_files=[people.with_columns(pl.col("age") * 12)])
    table = scores("height", covariate_files=[people.with_columns(pl.col("sex") == "M")])
    assert table["score"].is_null().all()
    assert "For 900 people sex is none of the training people's ('m', 'f')" in caplog.text.replace(
        "'f', 'm'", "'m', 'f'"
    )
    with pytest.raises(UserError, match="no column 'sex'"):
        scores("height", covariate_files=[write_pheno(tmp_path / "c.tsv", age=people["age"])])


def test_prevalence_gives_the_predictive_value_of_a_test_worked_by_hand():
    # A marker that 80% of cases and 10% of controls carry, in a study of 1 case to 3 controls.
    study = np.log([0.25 * 0.8 / (0.75 * 0.1), 0.25 * 0.2 / (0.75 * 0.9)])
    probit = Probit.fit(Line(0, 1), np.repeat(study, [275, 725]), 0.02)
    # Of 1,000 people at 2%, 16 cases and 98 controls carry it, and 4 cases and 882 controls do not.
    assert probit.probability(study) == pytest.approx([16 / 114, 4 / 886])


@pytest.mark.slow
def test_prevalence_makes_probabilities_right_for_a_population_with_fewer_cases(scores):
    table, plain = scores("status", prevalence=0.05), scores("status")
    cases, controls = (table.filter(split="validation", status=s)["probability"].mean() for s in (1, 0))
    assert 0.05 * cases + 0.95 * controls == pytest.approx(0.05, abs=0.01)
    assert table["score", "genetic_score"].equals(plain["score", "genetic_score"])
    for trait, prevalence, message in (
        ("height", 0.1, "quantitative"),
        ("status", 5, "above 0 and below 1"),
        ("status", 0, "above 0"),
    ):
        with pytest.raises(UserError, match=message):
            scores(trait, prevalence=prevalence)


@pytest.mark.slow
def test_percentiles_are_ranks_among_the_validation_people(scores):
    table = scores("height")
    trained = table.filter(split="validation")["genetic_score"]
    low, high = (percentileofscore(trained, table["genetic_score"] + rounding) for rounding in (-2e-4, 2e-4))
    assert np.allclose(table["percentile"], table["percentile"].to_numpy().clip(low, high), atol=0.7)


def test_tied_scores_share_their_middle_rank_and_replaced_coefficients_are_saved(tiny_study):
    split = read_split(
        Phenotypes(**tiny_study.labels, trait="status", covariates=["age"]), tiny_study.people["IID"]
    )
    joint = split.with_coefficients(np.array([2.0]))
    facts, percentiles = fit_calibration(joint, np.zeros(540), np.repeat([0.0, 1, 2], [90, 72, 18]))
    found = percentiles.rank(np.array([-1, 0, 1 + 1e-7, 2, 3]))
    assert found == pytest.approx([0, 25, 70, 95, 100], abs=0.5)
    (term,) = json.loads(json.dumps(facts))["covariates"]["terms"]
    assert (term["coefficient"], term["alone"]) == (2, split.covariates.coefficients[0])
    assert np.allclose(joint.train.offset, 2 * split.train.covariates[:, 0])


def test_resume_notices_other_covariates(tiny_study, runs):
    options = tiny_study.labels | {"trait": "height", **SETTINGS, "output": runs / "height"}
    with pytest.raises(UserError, match="covariates_checksum"):
        vader_core.train(tiny_study.patches, **options, resume=True)


def test_darth_finds_the_patch_behind_a_quantitative_trait(tiny_study, runs, tmp_path):
    vader_core.darth(runs / "height", tiny_study.patches, output=tmp_path / "d.tsv")
    tall = tiny_study.dosages[:, 4] == 2
    assert read_result(tmp_path / "d.tsv").drop("IID").to_numpy()[tall].mean(axis=0).argmax() == 2
