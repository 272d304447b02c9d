"""`evaluate` and `compare` on quantitative traits and with covariates."""

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from matplotlib.image import imread
from polars.testing import assert_frame_equal
from scipy import stats
from sklearn.metrics import mean_absolute_error, r2_score, roc_auc_score, root_mean_squared_error

import vader_core
from patch_sets import TINY, flags, write_patch_set, write_pheno
from vader_core import UserError
from vader_core._internal.cli import main
from vader_core._internal.evaluation.quantities import correlation, measure_quantities, paired_jackknife, r2
from vader_core._internal.evaluation.strata import by_percentile


def read(path):
    return pl.read_csv(path, separator="\t", null_values="NA")


@pytest.mark.parametrize("level", [0, 1e7])
def test_measures_equal_scikit_learns_and_scipys(level):
    rng = np.random.default_rng(0)
    scores = level + rng.normal(0, 2, 200).round(1)
    values = scores + 0.5 + rng.standard_t(5, 200)
    line = stats.linregress(scores, values)
    expected = {
        "r2": r2_score(values, scores),
        "r": line.rvalue,
        "spearman": stats.spearmanr(values, scores).statistic,
        "rmse": root_mean_squared_error(values, scores),
        "mae": mean_absolute_error(values, scores),
        "calibration_intercept": line.intercept,
        "calibration_slope": line.slope,
    }
    found = measure_quantities(values, scores)
    assert {name: estimate.value for name, estimate in found.items()} == pytest.approx(expected)
    assert found["r"][1:] == pytest.approx(
        tuple(stats.pearsonr(values, scores).confidence_interval()), abs=0.01
    )
    without = [(np.delete(values, i), np.delete(scores, i)) for i in range(5)]
    assert r2(values, scores)[1:6] == pytest.approx([r2_score(*pair) for pair in without])
    assert correlation(values, scores)[1:6] == pytest.approx([np.corrcoef(*pair)[0, 1] for pair in without])


@pytest.mark.slow
def test_intervals_cover_and_paired_tests_keep_their_level_with_skewed_errors():
    rng, covered, rejected = np.random.default_rng(0), [], []
    truth = {"r2": 0.5, "r": 0.5**0.5, "rmse": 1, "calibration_slope": 1, "calibration_intercept": 0}
    for _ in range(400):
        scores, first, second = rng.normal(size=(3, 300))
        values = scores + (rng.gamma(4, size=300) - 4) / 2
        found = measure_quantities(values, scores)
        covered.append([found[name].low < true < found[name].high for name, true in truth.items()])
        tests = (
            paired_jackknife(f(values, scores + first), f(values, scores + second)) for f in (r2, correlation)
        )
        rejected.append([p < 0.05 for _, _, p in tests])
    assert np.mean(covered, axis=0) == pytest.approx(0.95, abs=0.03)
    assert np.mean(rejected, axis=0) == pytest.approx(0.05, abs=0.03)


@pytest.mark.filterwarnings("error")
def test_what_the_people_leave_undefined_is_nan():
    values, flat = np.arange(7.0), np.full(7, 0.1)
    assert np.isnan(measure_quantities(values, flat)["r"].value)
    assert np.isnan(measure_quantities(flat, values)["r2"].value)
    assert measure_quantities(values, values)["r2"].value == 1
    assert np.isnan(measure_quantities(values[:0], values[:0])["r"].value)
    assert measure_quantities(values, values == 6)["r"].value == pytest.approx(
        np.corrcoef(values, values == 6)[0, 1]
    )
    assert paired_jackknife(correlation(values**2, values), correlation(values**2, 0.3 * values + 1))[2] == 1


def test_bands_worked_by_hand():
    bands = by_percentile(2.0 * np.arange(100), np.arange(100.0), np.empty((100, 0)), quantitative=True)
    assert [(band["n"], round(band["mean"], 9), round(band["difference"], 9)) for band in bands[3:]] == [
        (20, 99, 0), (20, 139, 40), (10, 169, 70), (5, 184, 85), (4, 193, 94), (1, 198, 99),
    ]  # fmt: skip


def test_the_command_measures_groups_tests_pairs_and_notes_other_units(tiny_study, tmp_path):
    people, rng = tiny_study.people, np.random.default_rng(0)
    good = 0.8 * (people["height"] - 169 + rng.normal(0, 3, len(people))) + 169
    files = [
        write_pheno(tmp_path / "good.tsv", score=good),
        write_pheno(tmp_path / "raw.tsv", PRS=good / 100),
    ]
    words = flags(**tiny_study.labels, trait="height", by="sex", output=tmp_path / "out.tsv")
    result = CliRunner().invoke(main, ["evaluate", *map(str, files), *words])
    table, women = read(tmp_path / "out.tsv"), people.with_columns(score=good).filter(split="test", sex="F")
    row = table.filter(model="good", group="sex=F").row(named=True)
    assert (row["n"], row["r2"], row["note"]) == (
        len(women),
        pytest.approx(r2_score(women["height"], women["score"])),
        None,
    )
    assert f"{row['r2']:.4f} ({row['r2_low']:.3f}" in result.stdout
    assert "raw. The scores miss the level or scale" in result.stdout
    assert "probabilities" not in result.stderr
    pair = read(tmp_path / "out.pairs.tsv").row(0, named=True)
    assert pair["r2_difference"] == pytest.approx(table["r2"][0] - table["r2"][1])
    assert (pair["p"] < 1e-6, pair["r_p"]) == (True, 1)
    assert read(tmp_path / "out.calibration.tsv").filter(group="all")["n"].to_list() == [18] * 20


def compare(study, output, trait, **options):
    usual = {"covariates": ["age", "sex"], "methods": ["logistic"], "trials": 2, "device": "cpu"}
    return vader_core.compare([study.patches], trait=trait, output=output, **study.labels | usual | options)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("trait", "name", "measure", "plot"),
    [("height", "r2", r2_score, "r2"), ("status", "auc", roc_auc_score, "roc")],
)
def test_compare_gives_every_method_the_covariates_and_agrees_with_predict(
    tiny_study, tmp_path, trait, name, measure, plot
):
    out, scores = tmp_path / "out", tmp_path / "scores.tsv"
    table = compare(tiny_study, out, trait, methods=["vader", "logistic"], preset="small", **TINY)
    assert table[f"validation_{name}"].equals(read(out / "validation.tsv")[f"validation_{name}"])
    for method, row in zip(["vader", "logistic"], table.to_dicts(), strict=True):
        people = read(out / f"predictions/{method}.tsv").join(tiny_study.people, on="IID")
        whole, alone = (measure(people[trait], people[column]) for column in ("score", "covariate_score"))
        assert [row[name], row[f"covariate_{name}"], row[f"{name}_gain"]] == pytest.approx(
            [whole, alone, whole - alone]
        )
        genetic = people[trait], people["genetic_score"]
        expected = stats.pearsonr(*genetic).statistic if name == "r2" else measure(*genetic)
        assert row.get("genetic_r", row.get("genetic_auc")) == pytest.approx(expected)
        assert row["gain_p"] < 0.01
    assert all(imread(out / f"{file}.png").std() > 0.05 for file in (plot, "calibration"))

    run, files = out / "runs/logistic/patches", [tiny_study.labels["pheno"]]
    vader_core.predict(run, tiny_study.patches, covariate_files=files, output=scores)
    options = tiny_study.labels | {"trait": trait, "output": tmp_path / "e.tsv", "force": True}
    again = vader_core.evaluate([scores], **options).drop("model", "group")
    assert_frame_equal(again, table[1].select(again.columns))
    assert f"{name}_gain" not in vader_core.evaluate([scores], **options, score_columns=["genetic_score"])
    with pytest.raises(UserError, match="checksum"):
        compare(tiny_study, out, trait, covariates=["age"], resume=True)


@pytest.mark.slow
def test_a_separate_cohort_brings_its_own_covariates(tiny_study, tmp_path):
    chosen = tiny_study.people["split"] == "test"
    people = tiny_study.people.filter(chosen).with_columns(IID="new" + pl.col("IID"))
    patches = write_patch_set(
        tmp_path / "new", tiny_study.dosages[chosen.to_numpy()], tiny_study.sizes, ids=list(people["IID"])
    )
    people["IID", "height"].write_csv(tmp_path / "new.csv")
    people["IID", "sex", "age"].reverse().write_csv(tmp_path / "covariates.csv")
    people.with_columns(height="status").write_csv(tmp_path / "binary.csv")
    options = {"test_patches": [patches], "test_pheno": tmp_path / "new.csv"}
    with pytest.raises(UserError, match=r"no column 'age'.*--test-covariate-file"):
        compare(tiny_study, tmp_path / "out", "height", **options)
    with pytest.raises(UserError, match="holds cases and controls for the test people"):
        compare(tiny_study, tmp_path / "out", "height", **options | {"test_pheno": tmp_path / "binary.csv"})
    table = compare(
        tiny_study, tmp_path / "out", "height", **options, test_covariate_files=[tmp_path / "covariates.csv"]
    )
    assert_frame_equal(table, compare(tiny_study, tmp_path / "within", "height"))
