import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from polars.testing import assert_frame_equal
from scipy.special import expit
from sklearn.metrics import accuracy_score, roc_auc_score

import vader_core
from patch_sets import flags, read_result, write_pheno
from vader_core import UserError
from vader_core._internal.cli import main
from vader_core._internal.data.split import Phenotypes, read_split


@pytest.fixture
def people(tmp_path):
    """A good and a poor model's predictions, in files and in one table with the phenotypes."""
    rng, n = np.random.default_rng(0), 300
    risk = rng.normal(0, 2, n)
    status = (rng.random(n) < expit(risk)).astype(int)
    groups = {"fold": np.resize(["train", "validation", "test"], n), "sex": rng.choice(["F", "M", "NA"], n)}
    table = read_result(write_pheno(tmp_path / "pheno.tsv", status=status, **groups))
    table = table.with_columns(good=risk, poor=risk + rng.normal(0, 4, n))
    for name in "good", "poor":
        save(predicted(table, name), tmp_path / f"{name}.tsv")
    return table


def predicted(people, name):
    return people.select("IID", score=name, probability=expit(people[name].to_numpy()))


def save(table, path, separator="\t"):
    table.write_csv(path, separator=separator, null_value="NA")
    return path


def evaluate(folder, *names, **options):
    inputs = {"pheno": folder / "pheno.tsv", "trait": "status", "output": folder / "out.tsv", "force": True}
    return vader_core.evaluate([folder / name for name in names], **inputs | options)


def test_the_command_writes_and_prints_a_row_per_file(people, tmp_path):
    files = [str(tmp_path / name) for name in ("good.tsv", "poor.tsv")]
    words = flags(pheno=tmp_path / "pheno.tsv", trait="status", output=tmp_path / "out.tsv")
    result = CliRunner().invoke(main, ["evaluate", *files, *words])
    table = read_result(tmp_path / "out.tsv")
    assert table["model"].to_list() == ["good", "poor"]
    for row in table.to_dicts():
        assert row["auc"] == pytest.approx(roc_auc_score(people["status"], people[row["model"]]))
        assert row["accuracy"] == pytest.approx(accuracy_score(people["status"], people[row["model"]] > 0))
        assert f"{row['auc']:.4f} ({row['auc_low']:.3f}" in result.stdout
    test = read_result(tmp_path / "out.pairs.tsv").row(named=True)
    assert test["auc_difference"] == pytest.approx(table["auc"][0] - table["auc"][1])
    assert test["p"] < 1e-4
    assert read_result(tmp_path / "out.calibration.tsv")["n"].to_list() == [30] * 20
    assert len(read_result(tmp_path / "out.percentiles.tsv")) == 18
    assert "exists" in CliRunner().invoke(main, ["evaluate", *files, *words]).stderr


def test_each_group_is_measured_as_if_alone(people, tmp_path):
    table = evaluate(tmp_path, "good.tsv", "poor.tsv", by=["sex"]).filter(model="good")
    assert table["group"].to_list() == ["all", "sex=F", "sex=M", "sex=NA"]
    assert read_result(tmp_path / "out.pairs.tsv")["n"].equals(table["n"])
    save(predicted(people.filter(sex="M"), "good"), tmp_path / "good.tsv")
    assert_frame_equal(evaluate(tmp_path, "good.tsv").drop("group"), table[2].drop("group"))
    with pytest.raises(UserError, match="'IID' has 300 values"):
        evaluate(tmp_path, "poor.tsv", by=["IID"])


@pytest.mark.slow
def test_training_people_are_refused_and_each_cure_works(people, tmp_path, caplog):
    marks = people["fold"].replace("test", None)
    save(predicted(people, "good").with_columns(split=marks), tmp_path / "good.tsv")
    with pytest.raises(UserError, match=r"good.tsv: marks 100 .* training people .*--split-column"):
        evaluate(tmp_path, "poor.tsv", "good.tsv")
    assert not list(tmp_path.glob("*out*"))
    cures = [("test", {"split_column": "fold"}), ("test", {"people": "test"})]
    for part, cure in [*cures, ("validation", {"people": "validation"})]:
        assert "too high" not in caplog.text
        kept = people.filter(fold=part)
        expected = [roc_auc_score(kept["status"], kept[name]) for name in ("poor", "good")]
        assert evaluate(tmp_path, "poor.tsv", "good.tsv", **cure)["auc"].to_list() == pytest.approx(expected)
    assert "100 validation people are evaluated, so the measures are too high" in caplog.text
    assert evaluate(tmp_path, "good.tsv", allow_training=True)["n"].item() == 300


def test_the_phenotypes_own_split_guards_a_plain_file(people, tmp_path):
    with pytest.raises(UserError, match="says who the test people are"):
        evaluate(tmp_path, "good.tsv", people="test")
    marked = people.rename({"fold": "split"})
    pheno, test = save(marked, tmp_path / "marked.tsv"), marked.filter(split="test")
    with pytest.raises(UserError, match=r"marked.tsv: marks 100 .*--people test"):
        evaluate(tmp_path, "good.tsv", pheno=pheno)
    table = evaluate(tmp_path, "good.tsv", pheno=pheno, people="test")
    assert table["auc"].item() == pytest.approx(roc_auc_score(test["status"], test["good"]))
    assert_frame_equal(evaluate(tmp_path, "good.tsv", pheno=save(test, tmp_path / "cut.tsv")), table)
    save(predicted(test, "good"), tmp_path / "good.tsv")
    assert_frame_equal(evaluate(tmp_path, "good.tsv", pheno=pheno), table)


def test_a_model_that_was_trained_on_another_split_has_its_own_validation_people(people, tmp_path):
    own = people["fold"].reverse().replace("test", "train").shift(1, fill_value="train")
    save(predicted(people, "good").with_columns(split=own), tmp_path / "good.tsv")
    pheno = save(people.rename({"fold": "split"}), tmp_path / "marked.tsv")
    with pytest.raises(UserError, match="another split: train it again"):
        evaluate(tmp_path, "good.tsv", pheno=pheno, split_column="split", people="validation")
    kept = people.filter(own == "validation")
    found = evaluate(tmp_path, "good.tsv", pheno=pheno, people="validation")["auc"].item()
    assert found == pytest.approx(roc_auc_score(kept["status"], kept["good"]))


def test_only_the_status_of_those_evaluated_is_parsed(people, tmp_path):
    status = pl.when(fold="test").then(pl.lit("blinded")).otherwise(pl.col("status").cast(pl.String))
    save(people.with_columns(status=status), tmp_path / "pheno.tsv")
    assert evaluate(tmp_path, "good.tsv", split_column="fold", people="validation")["n"].item() == 100


def test_a_split_without_validation_people_warns_of_the_gwas(people, tmp_path, caplog):
    pheno = save(people.with_columns(pl.col("fold").replace("validation", "train")), tmp_path / "two.tsv")
    read_split(Phenotypes(pheno, trait="status", split_column="fold"), people["IID"].to_list())
    assert any(r.levelname == "WARNING" and "GWAS" in r.message for r in caplog.records)
    assert "genoprep split" in caplog.text


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "options"),
    [("SUM", {}), ("PGS1_AVG", {}), ("PGS1_SUM", {}), ("pred", {"score_columns": ["pred"]})],
)
def test_another_programs_columns_are_read(people, tmp_path, name, options):
    table = people.select("IID", pl.col("good").alias(name), NAMED_ALLELE_DOSAGE_SUM="poor")
    save(table.with_columns(split=pl.lit("holdout")), tmp_path / "other.tsv")
    assert evaluate(tmp_path, "good.tsv", "other.tsv", **options)["auc"].n_unique() == 1
    with pytest.raises(UserError, match="no column 'perd'"):
        evaluate(tmp_path, "good.tsv", score_columns=["perd"])


def test_the_id_column_reaches_each_table_that_has_it(people, tmp_path):
    expected, good = evaluate(tmp_path, "good.tsv")["auc"], predicted(people, "good")
    save(good.with_columns(IID=pl.int_range(300), barcode="IID"), tmp_path / "named.tsv")
    assert evaluate(tmp_path, "named.tsv", id_column="barcode")["auc"].equals(expected)
    save(people.with_columns(FID=pl.lit("F")), tmp_path / "pheno.tsv")
    save(good.with_columns(FID=pl.lit("F")), tmp_path / "apart.tsv")
    save(good.with_columns(FID=0, IID="F_" + pl.col("IID")), tmp_path / "joined.tsv")
    assert evaluate(tmp_path, "apart.tsv", "joined.tsv", id_column="FID_IID")["n"].to_list() == [300, 300]


def test_by_takes_commas_and_ignores_letter_case(people, tmp_path):
    pheno = save(people.with_columns(site=np.resize(["north", "NORTH", "north"], 300)), tmp_path / "site.tsv")
    words = flags(pheno=pheno, trait="status", by="site,sex", output=tmp_path / "out.parquet")
    CliRunner().invoke(main, ["evaluate", str(tmp_path / "good.tsv"), *words])
    table = pl.read_parquet(tmp_path / "out.parquet")
    assert table["group"].to_list() == ["all", "sex=F", "sex=M", "sex=NA", "site=north"]
    assert (tmp_path / "out.pairs.tsv").exists()


def test_a_table_without_rows_has_its_columns(people, tmp_path):
    def headers():
        return [read_result(tmp_path / f"out.{name}.tsv").columns for name in ("pairs", "calibration")]

    evaluate(tmp_path, "good.tsv", "poor.tsv")
    full = headers()
    evaluate(tmp_path, save(people.select("IID", score="good"), tmp_path / "bare.tsv"))
    assert headers() == full
    with pytest.raises(UserError, match="--threshold is nan"):
        evaluate(tmp_path, "good.tsv", threshold=np.nan)


def test_a_model_trained_on_another_split_is_refused(people, tmp_path):
    save(predicted(people, "good").with_columns(split=people["fold"].reverse()), tmp_path / "good.tsv")
    with pytest.raises(UserError, match="training people"):
        evaluate(tmp_path, "good.tsv", split_column="fold")


def test_predict_marks_the_people_that_evaluate_refuses(tiny_cohort, tiny_run, tmp_path):
    vader_core.predict(tiny_run, tiny_cohort.patches, output=tmp_path / "run.parquet", device="cpu")
    pheno = tiny_cohort.labels["pheno"]
    with pytest.raises(UserError, match=f"marks {(tiny_cohort.split == 'train').sum()} of"):
        evaluate(tmp_path, "run.parquet", pheno=pheno)
    table = evaluate(tmp_path, "run.parquet", pheno=pheno, people="test")
    assert table["model", "n"].row() == ("run", (tiny_cohort.split == "test").sum())


def test_another_order_separator_and_spelling_change_nothing(people, tmp_path):
    table = predicted(people, "good").sample(fraction=1, shuffle=True, seed=0)
    save(table.select(Probability="probability", ID="IID", SCORE="score"), tmp_path / "good.csv", ";")
    assert_frame_equal(evaluate(tmp_path, "good.csv"), evaluate(tmp_path, "good.tsv"), check_exact=True)


def test_a_plink_score_without_probabilities_gets_the_measures_of_rank(people, tmp_path):
    table = people.select(pl.lit(0).alias("#FID"), "IID", SCORE1_AVG=pl.col("good").round() - 9)
    save(table, tmp_path / "plink.sscore")
    row = evaluate(tmp_path, "plink.sscore").row(named=True)
    assert row["auc"] == pytest.approx(roc_auc_score(people["status"], table["SCORE1_AVG"]))
    assert (row["model"], row["n"], row["accuracy"], row["brier"]) == ("plink", 300, None, None)


def test_files_of_different_people_are_tested_on_those_they_share(people, tmp_path, caplog):
    gaps = pl.when(pl.int_range(pl.len()) >= 50).then("score")
    save(predicted(people, "poor").with_columns(gaps), tmp_path / "poor.tsv")
    assert evaluate(tmp_path, "good.tsv", "poor.tsv")["n"].to_list() == [300, 250]
    assert "lacks 50 of the 300 people" in caplog.text
    good, poor = (roc_auc_score(people["status"][50:], people[name][50:]) for name in ("good", "poor"))
    assert read_result(tmp_path / "out.pairs.tsv")["auc_difference"].item() == pytest.approx(good - poor)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("IID,risk\nP0,1\nP1,2\n", "has no column 'score'.*--score-column"),
        ("IID,A_SUM,B_SUM\nP0,1,2\n", "several scores .*--score-column"),
        ("IID,score\n", "lists nobody"),
        ("IID,weights,score,coverage\nP0,a,1,1\nTotal,,1,\n", "line 3: names no score"),
        ("IID,score\nP0,NA\nP1,NA\n", "gives nobody a prediction"),
        ("IID,score\nP0,1\nP0,2\n", "more than once"),
        ("IID,score\nP0,1\nP1,high\n", "line 3: 'high' in column 'score' is not a number"),
        ("IID,probability\nP0,0.5\nP1,61\n", "line 3: 61 .* not between 0 and 1"),
        ("IID,score\nQ0,1\nQ1,2\n", "has none of the people to evaluate"),
    ],
)
def test_a_bad_table_stops_with_its_cause(people, tmp_path, text, message):
    (tmp_path / "bad.csv").write_text(text)
    with pytest.raises(UserError, match=f"bad.csv.*{message}"):
        evaluate(tmp_path, "good.tsv", "bad.csv")
