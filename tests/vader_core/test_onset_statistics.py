"""Cox regression, the C-index and Kaplan-Meier risks, with late entry and tied ages."""

import numpy as np
import polars as pl
import pytest

import vader_core
from vader_core import UserError
from vader_core._internal.data.ages import followed_years
from vader_core._internal.data.onset import Onset
from vader_core._internal.data.regression import regress
from vader_core._internal.evaluation.kaplan_meier import KaplanMeier
from vader_core._internal.models.hazards import Hazards

AGES = {"trait": "status", "age_column": "age", "entry_column": "entry"}


def cohort(n=600, seed=0):
    """Ages in whole years. The cumulative hazard is (age / 80)⁵ exp(0.7 score + 0.4 sex)."""
    rng = np.random.default_rng(seed)
    sex, entry = rng.integers(0, 2, n), rng.integers(40, 65, n)
    score = (rng.normal(size=n) + 0.5 * sex).round(1)
    onset = 80 * ((entry / 80) ** 5 + rng.exponential(size=n) / np.exp(0.7 * score + 0.4 * sex)) ** 0.2
    last = entry + rng.integers(1, 30, n)
    columns = {"status": 1 * (onset <= last), "age": np.ceil(np.minimum(onset, last)), "entry": entry}
    return pl.DataFrame({"IID": [f"p{i}" for i in range(n)], "score": score, "sex": sex} | columns)


def onset_of(people):
    entry, exit, labels = people["entry", "age", "status"].to_numpy().T
    return Onset(entry=entry, exit=exit, labels=labels)


def evaluate(people, scores=None, **options):
    return vader_core.evaluate(scores or people["IID", "score"], pheno=people, **AGES | options)


def test_the_statistics_are_those_of_lifelines():
    """The figures are from lifelines 0.30.3: CoxPHFitter, KaplanMeierFitter and concordance_index."""
    people = cohort()
    row = evaluate(people, covariates=["sex"]).row(0, named=True)
    assert [row[f"hr_per_sd{end}"] for end in ("", "_low", "_high")] == pytest.approx(
        [2.0543649, 1.7685076, 2.3864275]
    )
    assert row["calibration_slope"] == pytest.approx(0.79560596)
    assert row["hr_top_10"] == pytest.approx(2.976778)
    assert evaluate(people, entry_column=None)["c_index"][0] == pytest.approx(0.71895996)
    risk = KaplanMeier(onset_of(people)).risk(np.array([0]), np.array([70]))
    assert risk == pytest.approx([0.5903844, 0.52780327, 0.65411604])


def test_expected_and_curvature_are_the_derivatives_of_the_loss():
    people = cohort(80)
    onset, design = onset_of(people), np.c_[np.ones(80), people["score", "sex"].to_numpy()]
    point, steps = np.array([3, 0.5, -0.2]), 1e-5 * np.eye(3)

    def loss(point):
        return 80 * onset.loss(onset.labels, design @ point)

    def slope(point):
        return design.T @ (onset.expected(design @ point) - onset.labels)

    np.testing.assert_allclose(
        slope(point), [(loss(point + h) - loss(point - h)) / 2e-5 for h in steps], atol=1e-6
    )
    bends = np.array([(slope(point + h) - slope(point - h)) / 2e-5 for h in steps])
    np.testing.assert_allclose(onset.curvature(design, design @ point)[1:], bends[1:], atol=1e-6)
    assert regress(design[:, 1:], onset.labels, onset)[0][0] == pytest.approx(0, abs=1e-9)


@pytest.mark.parametrize("n", [2, 17, 300])
def test_the_c_index_counts_the_pairs_at_risk_together(n):
    people = cohort(n, seed=n)
    entry, age, status, score = people["entry", "age", "status", "score"].to_numpy().T
    onset = age[:, None]
    pairs = (status[:, None] == 1) & (entry < onset) & ((age > onset) | ((age == onset) & (status == 0)))
    agreeing = pairs * (np.sign(score[:, None] - score) + 1) / 2
    found = onset_of(people).concordance(score)
    np.testing.assert_array_equal(found.pairs, pairs.sum(0) + pairs.sum(1))
    np.testing.assert_array_equal(found.agreeing, agreeing.sum(0) + agreeing.sum(1))


def test_the_errors_of_the_c_index_and_of_a_difference_are_the_jackknifes():
    people = cohort(200)
    scores = people["score"].to_numpy()
    noisy = scores + np.random.default_rng(1).normal(size=200)
    tables = {"a": people["IID", "score"], "b": people.select("IID", score=noisy)}
    result, onset = evaluate(people, tables), onset_of(people)
    kept = ~np.eye(200, dtype=bool)
    first, second = np.array([[onset.of(k).concordance(s[k]).index for k in kept] for s in (scores, noisy)])
    for table, name, values in (
        (result, "c_index", first),
        (result.tables["pairs"], "c_index_difference", first - second),
    ):
        error = (table[f"{name}_high"][0] - table[f"{name}_low"][0]) / 3.92
        assert error == pytest.approx(values.std() * 199**0.5, rel=0.05)


@pytest.mark.parametrize("held_out", [20_000, 4000])
def test_the_baseline_hazard_is_the_true_one_whoever_has_a_score(held_out):
    people = cohort(20_000)
    scores = (0.7 * people["score"] + 0.4 * people["sex"]).to_numpy()[:held_out]
    years = Hazards.fit(onset_of(people), scores, scores).years
    for start, end in (45, 60), (60, 80):
        fitted = years.filter(pl.col("age").is_between(start, end - 1))["baseline_hazard"].sum()
        assert fitted == pytest.approx((end / 80) ** 5 - (start / 80) ** 5, rel=0.06)


def test_no_hazard_is_given_for_ages_between_two_cohorts_or_with_few_people():
    entry, exit = np.repeat([[20, 30], [50.5, 60.5], [50, 90]], [100, 100, 3], axis=0).T
    onset = Onset(entry=entry, exit=exit, labels=1.0 * (exit == 60.5) * (np.arange(203) % 2))
    onset.exit[110:130] = 55
    assert followed_years(onset).tolist() == list(range(51, 60))


def test_true_risks_are_found_calibrated_and_those_beyond_the_follow_up_are_not_judged():
    people = cohort(8000)
    start, ratio = pl.col("entry").clip(50, 60), (0.7 * pl.col("score") + 0.4 * pl.col("sex")).exp()
    risk = 1 - (-ratio * ((70 / 80) ** 5 - (start / 80) ** 5)).exp()
    scores = people.select("IID", "score", risk=risk, from_age=start, by_age=70)
    result = evaluate(people, [scores])
    deciles = result.tables["calibration"]
    np.testing.assert_allclose(deciles["observed"], deciles["predicted"], atol=0.05)
    at_70 = result.tables["curves"].filter(age=70)["risk"]
    assert len(at_70) == 5 and at_70.is_sorted()
    assert not evaluate(people, [scores.with_columns(by_age=100)]).tables["calibration"]["observed"].count()


def test_groups_without_cases_or_scores_that_vary_get_na():
    people = cohort(120).with_columns(ill="status", rare=pl.col("IID") == "p1")
    tables = {"a": people["IID", "score"], "flat": people.select("IID", score=1.0)}
    result = evaluate(people, tables, by=["ill", "rare"], covariates=["sex"])
    assert result.filter(model="flat", group="all")["c_index", "hr_per_sd"].row(0) == (0.5, None)
    assert result.filter(model="a", group="ill=0")["c_index", "hr_per_sd"].row(0) == (None, None)


def one_cell(column, value):
    return pl.when(pl.col("IID") == "p1").then(value).otherwise(column).alias(column)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ([pl.col("age") * 12], {}, "age in years.*months"),
        ([pl.col("age") + 1950], {}, "Convert dates"),
        ([pl.lit("2020-03-01").alias("entry")], {}, "convert any dates"),
        ([one_cell("age", -1)], {}, "is -1, but must be"),
        ([pl.when(status=1).then("age")], {}, "is missing.*last follow-up for a control"),
        ([pl.col("age") - pl.col("entry")], {}, "not the time since entry"),
        ([one_cell("age", 20), one_cell("status", 1)], {}, "1 cases were ill before they entered"),
        ([], {"covariates": ["AGE"]}, "is the age of --age-column"),
        ([pl.col("age").alias("years")], {"covariates": ["years"]}, "is the age of --age-column"),
        ([], {"trait": "score"}, "must say who is a case"),
        ([], {"age_column": "entry"}, "a column of their own"),
        ([], {"age_column": None}, "needs --age-column"),
        ([], {"age_column": "onset"}, "onset"),
        ([], {"prevalence": 0.1}, "Leave out --prevalence"),
        ([(66 + pl.col("status")).alias("age")], {}, "no case .* can be compared"),
    ],
)
def test_ages_that_could_be_misread_stop(change, options, message):
    with pytest.raises(UserError, match=message):
        evaluate(cohort(100).with_columns(change), **options)


def test_people_who_were_never_at_risk_are_left_out(caplog):
    people = cohort(100).with_columns(one_cell("age", "entry"))
    assert evaluate(people)["n"][0] == 99 and "Never at risk" in caplog.text
