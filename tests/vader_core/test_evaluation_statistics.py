"""Each statistic against scikit-learn, scipy, a published example or a plain version."""

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy import optimize, stats
from scipy.special import expit, logit
from sklearn import metrics
from sklearn.calibration import CalibratedClassifierCV, calibration_curve
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression

from vader_core._internal.data.logistic import calibrate, fit_line
from vader_core._internal.evaluation.delong import AucComponents, paired_test
from vader_core._internal.evaluation.measures import measure, proportion
from vader_core._internal.evaluation.strata import by_decile, by_percentile


def cohort(seed, people=400, decimals=9):
    """Labels, and two related scores. Few decimals make ties."""
    rng = np.random.default_rng(seed)
    risk = rng.normal(-0.5, 1.2, people)
    labels = (rng.random(people) < expit(risk)).astype(float)
    return labels, *((risk + rng.normal(0, noise, people)).round(decimals) for noise in (0.5, 1.0))


@pytest.mark.parametrize("decimals", [0, 1, 9])
@pytest.mark.parametrize("threshold", [0.2, 0.5])
def test_measures_equal_scikit_learns(decimals, threshold):
    labels, scores, _ = cohort(decimals, decimals=decimals)
    probabilities = expit(scores)
    called = probabilities >= threshold
    line = LogisticRegression(C=np.inf, tol=1e-10).fit(scores[:, None], labels)
    expected = {
        "auc": metrics.roc_auc_score(labels, scores),
        "accuracy": metrics.accuracy_score(labels, called),
        "ap": metrics.average_precision_score(labels, scores),
        "precision": metrics.precision_score(labels, called),
        "recall": metrics.recall_score(labels, called),
        "f1": metrics.f1_score(labels, called),
        "mcc": metrics.matthews_corrcoef(labels, called),
        "brier": metrics.brier_score_loss(labels, probabilities),
        "calibration_intercept": line.intercept_[0],
        "calibration_slope": line.coef_[0, 0],
    }
    found = measure(labels, scores, probabilities, threshold=threshold)
    assert {name: estimate.value for name, estimate in found.items()} == pytest.approx(expected, abs=1e-5)
    assert all(low < value < high for value, low, high in found.values())


@pytest.mark.slow
def test_intervals_agree_with_scipys_bootstrap():
    labels, scores, _ = cohort(1, people=1000)

    def plain(labels, scores):
        called = scores >= 0
        (_, fp), (fn, tp) = np.histogram2d(labels, called, 2)[0]
        ranked = labels[np.argsort(-scores)]
        ap = (ranked.cumsum() / np.arange(1, len(labels) + 1))[ranked == 1].mean()
        auc = (scores[labels == 1, None] > scores[labels == 0]).mean()
        brier = ((expit(scores) - labels) ** 2).mean()
        return (
            auc,
            ap,
            2 * tp / (2 * tp + fp + fn),
            np.corrcoef(labels, called)[0, 1],
            brier,
            1 - fn / (tp + fn),
        )

    options = {"paired": True, "vectorized": False, "method": "percentile", "n_resamples": 1000, "rng": 0}
    intervals = np.transpose(stats.bootstrap((labels, scores), plain, **options).confidence_interval)
    found = measure(labels, scores, expit(scores), threshold=0.5)
    for name, (low, high) in zip(["auc", "ap", "f1", "mcc", "brier", "recall"], intervals, strict=True):
        assert found[name][1:] == pytest.approx((low, high), abs=0.1 * (high - low)), name


@pytest.mark.parametrize(("hits", "total"), [(0, 7), (3, 10), (81, 263), (12, 12)])
def test_wilson_interval_equals_scipys(hits, total):
    expected = stats.binomtest(hits, total).proportion_ci(method="wilson")
    assert proportion(hits, total)[1:] == pytest.approx(expected, abs=1e-12)


def test_auc_of_hanley_and_mcneils_ratings():
    """Their Table I (Radiology 1982) has area 0.893; Stata's roctab gives it DeLong's error, 0.0307."""
    scores = np.repeat(np.tile(np.arange(5), 2), [33, 6, 6, 11, 2, 3, 2, 2, 11, 33])
    components = AucComponents.of(np.repeat([0, 1], [58, 51]), scores)
    assert (components.auc, components.standard_error) == pytest.approx((0.8932, 0.0307), abs=5e-5)


SCORE_PAIRS = st.lists(st.tuples(*[st.integers(-3, 3) | st.floats(-3, 3)] * 2), min_size=2, max_size=40)


@given(cases=SCORE_PAIRS, controls=SCORE_PAIRS)
def test_delong_equals_the_form_with_every_pair(cases, controls):
    labels, scores = np.repeat([1, 0], [len(cases), len(controls)]), np.array(cases + controls, float).T
    wins = np.array([(np.sign(s[labels == 1, None] - s[labels == 0]) + 1) / 2 for s in scores])
    covariance = np.cov(wins.mean(axis=2)) / wins.shape[1] + np.cov(wins.mean(axis=1)) / wins.shape[2]
    contrast = np.array([1, -1])
    difference, variance = contrast @ wins.mean(axis=(1, 2)), contrast @ covariance @ contrast
    assume(variance > 1e-12)
    expected = difference, variance**0.5, stats.chi2.sf(difference**2 / variance, 1)
    assert paired_test(labels, *scores) == pytest.approx(expected)


def test_delong_error_agrees_with_a_bootstrap():
    labels, first, second = cohort(3, decimals=1)
    gaps = []
    for rows in np.random.default_rng(0).integers(len(labels), size=(1500, len(labels))):
        cases = labels[rows] == 1
        ranks = stats.rankdata(first[rows]) - stats.rankdata(second[rows])
        gaps.append(ranks[cases].mean() / (~cases).sum())
    assert paired_test(labels, first, second)[1] == pytest.approx(np.std(gaps), rel=0.06)


def test_one_ranking_does_not_differ_from_itself():
    labels, scores, _ = cohort(0)
    assert paired_test(labels, scores, np.exp(scores)) == (0, 0, 1)


def test_line_of_a_two_by_two_table_worked_by_hand():
    scores, labels = np.repeat([0.0, 0, 1, 1], [40, 10, 20, 30]), np.repeat([0, 1, 0, 1], [40, 10, 20, 30])
    line = fit_line(labels, scores)
    assert (line.intercept, line.slope) == pytest.approx(np.log([10 / 40, 6]))
    errors = np.sqrt([1 / 40 + 1 / 10, 1 / 40 + 1 / 10 + 1 / 20 + 1 / 30])
    assert (line.intercept_se, line.slope_se) == pytest.approx(errors)


def test_line_survives_an_outlier_and_a_large_offset():
    labels, scores, _ = cohort(2)
    scores[0], labels[0] = 500, 0
    expected = optimize.minimize(lambda b: metrics.log_loss(labels, expit(b[0] + b[1] * scores)), [0, 0]).x
    assert fit_line(labels, scores * 1e-4 + 1e3).slope * 1e-4 == pytest.approx(expected[1], abs=1e-4)


@pytest.mark.parametrize("separated", [False, True])
def test_calibration_equals_scikit_learns_platt_scaling(separated):
    labels, scores, _ = cohort(4, people=100)
    labels = (scores > 0).astype(float) if separated else labels
    model = FrozenEstimator(LogisticRegression().fit(scores[:, None], labels))
    expected = CalibratedClassifierCV(model).fit(scores[:, None], labels).predict_proba(scores[:, None])
    assert calibrate(labels, scores).probability(scores) == pytest.approx(expected[:, 1], abs=1e-4)


def test_a_constant_score_calibrates_to_the_share_of_cases():
    labels = np.repeat([1.0, 0.0], [100, 300])
    assert calibrate(labels, np.ones(400)).probability(np.ones(1)) == pytest.approx(0.25, abs=1e-3)


def test_odds_ratios_by_percentile_equal_scipys():
    labels, scores, _ = cohort(5, people=3000)
    ranked = labels[np.argsort(scores)]
    middle = ranked[1200:1800]
    bands = by_percentile(labels, scores, np.empty((3000, 0)), quantitative=False)
    assert sum(band["cases"] + band["controls"] for band in bands) == 3000
    for band in bands[:3] + bands[4:]:
        inside = ranked[30 * band["from_percentile"] : 30 * band["to_percentile"]]
        table = [[int(part.sum()), int((1 - part).sum())] for part in (inside, middle)]
        ratio = stats.contingency.odds_ratio(table, kind="sample")
        found = band["odds_ratio"], band["odds_ratio_low"], band["odds_ratio_high"]
        assert found == pytest.approx((ratio.statistic, *ratio.confidence_interval()))


def test_calibration_by_decile_equals_scikit_learns():
    labels, scores, _ = cohort(6)
    observed, predicted = calibration_curve(labels, expit(scores), n_bins=10, strategy="quantile")
    bins = by_decile(labels, expit(scores), quantitative=False)
    assert [row["observed"] for row in bins] == pytest.approx(observed)
    assert [row["predicted"] for row in bins] == pytest.approx(predicted)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("labels", "probabilities", "undefined"),
    [
        ([1, 1, 1], [0.2, 0.6, 0.9], {"auc", "ap", "f1", "mcc"}),
        ([0, 0, 1, 1], [0.1, 0.2, 0.8, 0.9], set()),
        ([0, 1, 0, 1], [0.3, 0.3, 0.3, 0.3], {"precision"}),
        ([0, 1], [0.7, 0.4], set()),
    ],
)
def test_what_a_small_group_leaves_undefined_is_nan(labels, probabilities, undefined):
    labels, probabilities = np.array(labels, float), np.array(probabilities)
    found = measure(labels, logit(probabilities), probabilities, threshold=0.5)
    undefined |= {"calibration_intercept", "calibration_slope"}
    assert {name for name, estimate in found.items() if np.isnan(estimate.value)} == undefined
