"""What papers report of a genetic score: odds ratios, the top against the middle, and R²."""

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from polars.testing import assert_frame_equal
from scipy import stats
from scipy.special import expit
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import log_loss, roc_auc_score

import vader_core
from patch_sets import flags, read_result
from vader_core import UserError
from vader_core._internal.cli import main
from vader_core._internal.data.nuisance import basis
from vader_core._internal.evaluation.adjusted import measure_adjusted


def cohort(n=2000, effect=0.5, seed=0):
    """The score goes with PC1, and so does the trait."""
    rng = np.random.default_rng(seed)
    male, pc, own = rng.integers(2, size=n), *rng.normal(size=(2, n))
    score = 0.6 * pc + 0.8 * own
    risk = effect * score + 2.5 * male + 0.7 * pc - 2
    return pl.DataFrame(
        {
            "IID": [f"P{i}" for i in range(n)],
            "sex": np.array(["F", "M"])[male],
            "male": male,
            "PC1": pc,
            "prs": 3 * score + 40,
            "status": (rng.random(n) < expit(risk)).astype(int),
            "weight": 25 + risk + rng.normal(size=n),
        }
    )


def evaluate(people, trait="status", **options):
    return vader_core.evaluate(people.select("IID", score="prs"), pheno=people, trait=trait, **options)


def logistic(columns, labels):
    fit = LogisticRegression(C=np.inf, tol=1e-10, solver="newton-cholesky").fit(columns, labels)
    return fit.coef_[0], -log_loss(labels, fit.predict_proba(columns), normalize=False)


def bands(scores, top):
    """A column for the top, then for each other band but the middle."""
    place = 100 * (stats.rankdata(scores) - 0.5) / len(scores)
    edges = [edge for edge in (0, 10, 20, 40, 60, 80, 90, 95, 99) if edge <= 100 - top]
    return np.column_stack([np.digitize(place, edges) == i for i in range(len(edges), 0, -1) if i != 4])


@pytest.mark.parametrize("adjusted", [True, False])
def test_cases_and_controls_against_scikit_learn(adjusted):
    people = cohort(effect=0.1)
    row = evaluate(people, covariates=["sex", "PC1"] * adjusted, prevalence=0.05).row(named=True)
    y, score, n = people["status"].to_numpy(), stats.zscore(people["prs"], ddof=1), len(people)
    held = people["male", "PC1"].to_numpy() if adjusted else np.empty((n, 0))
    null = -log_loss(y, np.full(n, y.mean()), normalize=False)
    (slope, *_), full = logistic(np.c_[score, held], y)
    alone = logistic(held, y)[1] if adjusted else null

    def nagelkerke(likelihood):
        return (1 - np.exp(2 * (null - likelihood) / n)) / (1 - np.exp(2 * null / n))

    observed = LinearRegression().fit(np.c_[score, held], y).score(np.c_[score, held], y)
    observed -= LinearRegression().fit(held, y).score(held, y) if adjusted else 0
    k, p, t = 0.05, y.mean(), stats.norm.isf(0.05)
    z = stats.norm.pdf(t)
    c = k * (1 - k) / z**2 * k * (1 - k) / (p * (1 - p))
    theta = z / k * (p - k) / (1 - k) * (z / k * (p - k) / (1 - k) - t)
    within = LinearRegression().fit(np.c_[y, held], score).coef_[1:]
    expected = {
        "or_per_sd": np.exp(slope),
        "effect_p": stats.chi2.sf(2 * (full - alone), 1),
        "adjusted_auc": roc_auc_score(y, score - held @ within),
        "nagelkerke_r2": nagelkerke(full) - nagelkerke(alone),
        "liability_r2": c * observed / (1 + c * theta * observed),
    }
    for top in 1, 5, 10:
        expected[f"or_top_{top}"] = np.exp(logistic(np.c_[bands(score, top), held], y)[0][0])
    assert {name: row[name] for name in expected} == pytest.approx(expected, rel=1e-4)


def test_quantities_against_scikit_learn():
    people = cohort()
    result = evaluate(people, "weight", covariates=["sex", "PC1"])
    y, score, held = people["weight"], stats.zscore(people["prs"], ddof=1), people["male", "PC1"].to_numpy()
    full, alone = (LinearRegression().fit(x, y) for x in (np.c_[score, held], held))
    expected = {
        "effect_per_sd": full.coef_[0],
        "incremental_r2": full.score(np.c_[score, held], y) - alone.score(held, y),
    }
    for top in 1, 5, 10:
        expected[f"difference_top_{top}"] = LinearRegression().fit(np.c_[bands(score, top), held], y).coef_[0]
    assert {name: result[name].item() for name in expected} == pytest.approx(expected)
    assert result.tables["percentiles"]["difference"][-1] == pytest.approx(expected["difference_top_1"])
    with pytest.raises(UserError, match="Leave out --prevalence"):
        evaluate(people, "weight", prevalence=0.1)


def test_liability_r2_finds_the_scores_share_in_a_study_rich_in_cases():
    score, noise = np.random.default_rng(0).normal(size=(2, 400_000))
    ill = np.sqrt(0.1) * score + np.sqrt(0.9) * noise > stats.norm.isf(0.02)
    rows = np.r_[np.flatnonzero(ill), np.flatnonzero(~ill)[:10_000]]
    found, _ = measure_adjusted(
        1.0 * ill[rows], score[rows], np.empty((len(rows), 0)), quantitative=False, prevalence=0.02
    )
    assert found["liability_r2"].low < 0.1 < found["liability_r2"].high < found["nagelkerke_r2"].low


@pytest.mark.slow
@pytest.mark.parametrize("trait", ["status", "weight"])
def test_the_intervals_cover(trait):
    def measured(n, seed):
        people = cohort(n, seed=seed)
        given = (
            1.0 * people[trait].to_numpy(),
            people["prs"].to_numpy(),
            basis(people["male", "PC1"].to_numpy()),
        )
        prevalence = 0.1 if trait == "status" else None
        return measure_adjusted(*given, quantitative=not prevalence, prevalence=prevalence)[0]

    truth = measured(100_000, 0)
    samples = (measured(800, seed) for seed in range(1, 151))
    covered = [
        [found[name].low < truth[name].value < found[name].high for name in truth] for found in samples
    ]
    assert np.mean(covered, axis=0) == pytest.approx(0.95, abs=0.05)


def test_a_model_that_only_knows_sex_is_shown_as_no_better_than_chance(tmp_path):
    people = cohort(effect=0)
    genetic, alone = pl.Series(np.random.default_rng(1).normal(0, 0.1, 2000)), 2.5 * people["male"] - 2
    scores = people.select("IID", score=genetic + alone, genetic_score=genetic, covariate_score=alone)
    scores.write_csv(tmp_path / "run.csv")
    people.write_csv(tmp_path / "people.csv")
    words = flags(pheno=tmp_path / "people.csv", trait="status", output=tmp_path / "out.tsv")
    printed = CliRunner().invoke(main, ["evaluate", str(tmp_path / "run.csv"), *words]).stdout
    row = read_result(tmp_path / "out.tsv").row(named=True)
    assert row["or_per_sd_low"] < 1 < row["or_per_sd_high"] < 1.2
    assert printed.index(f"{row['adjusted_auc']:.4f}") < printed.index(f"{row['auc']:.4f}")
    assert row["adjusted_auc"] < 0.53 < 0.72 < row["auc"]
    assert "no better than chance" in printed
    assert read_result(tmp_path / "out.percentiles.tsv")["odds_ratio"].is_between(0.4, 2.5).all()
    outside = evaluate(people.with_columns(prs=genetic), covariates=["sex"])
    assert outside["or_per_sd"].item() == pytest.approx(row["or_per_sd"])


def test_a_score_that_only_marks_ancestry_loses_its_effect():
    def outcome(people, **options):
        return evaluate(people, **options).tables["checks"].filter(name="better_than_chance").row()[2:]

    people = cohort(effect=0)
    assert outcome(people)[0] == "passed"
    assert outcome(people, covariate_files=[people["IID", "PC1"].reverse()])[0] == "failed"
    assert "runs backwards" in outcome(people.with_columns(-pl.col("prs")))[1]


def test_people_without_a_covariate_are_left_out(caplog):
    people = cohort(300)
    gaps = people.with_columns(pl.when(pl.int_range(300) >= 20).then("sex"))
    assert_frame_equal(evaluate(gaps, covariates=["sex"]), evaluate(people[20:], covariates=["sex"]))
    assert "20 people have no sex" in caplog.text
    with pytest.raises(UserError, match="too many for 300 people"):
        evaluate(people, categorical=["PC1"])


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("trait", ["status", "weight"])
def test_groups_come_from_another_table_however_small(trait):
    people = cohort(300)
    ancestry = people.select("IID", ancestry=np.repeat(["EUR", "AFR", "EAS", "SAS"], [290, 6, 3, 1]))[5:]
    options = {"by": ["ancestry", "sex"], "covariates": ["sex", "PC1"]}
    table = evaluate(people, trait, by_files=[ancestry.reverse()], **options)
    assert_frame_equal(table, evaluate(people.join(ancestry, on="IID", how="left"), trait, **options))
    assert dict(table["group", "n"].rows())["ancestry=NA"] == 5
    with pytest.raises(UserError, match="supplies no groups"):
        evaluate(people, by_files=[ancestry])


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("trait", ["status", "weight"])
def test_a_long_table_has_a_model_per_file_of_weights(trait):
    people = cohort(300)
    scores = {
        "PGS1": pl.col("prs"),
        "PGS2": pl.when(pl.int_range(300) >= 7).then("PC1"),
        "absent": pl.lit(None, pl.Float64),
        "constant": pl.lit(1.0),
    }
    long = pl.concat(people.select("IID", weights=pl.lit(k), score=v, coverage=1) for k, v in scores.items())
    table = vader_core.evaluate(long.sort("IID", "weights"), pheno=people, trait=trait)
    assert table["model", "n", "unscored"].rows() == [
        ("PGS1", 300, 0), ("PGS2", 293, 7), ("absent", 0, 300), ("constant", 300, 0),
    ]  # fmt: skip
    assert_frame_equal(table[0].drop("model"), evaluate(people, trait).drop("model"))
    twice = vader_core.evaluate({"a": long[:300], "b": long[:300]}, pheno=people, trait=trait)
    assert twice["model"].to_list() == ["a: PGS1", "b: PGS1"]


def test_a_score_that_parts_cases_from_controls_has_no_odds_ratio():
    people = cohort(100)
    result = evaluate(people.with_columns(prs=pl.col("status") + pl.col("PC1") / 100))
    assert result["or_per_sd", "adjusted_auc"].row() == (None, 1)
    assert result.tables["checks"]["outcome"][-1] == "passed"
