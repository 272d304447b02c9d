"""Several traits in one run."""

import re
import shlex
import sys
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from polars.testing import assert_frame_equal

import reference
import vader_core
from patch_sets import TINY_AUTO, flags, write_patch_set, write_pheno
from vader_core import Dataset, UserError
from vader_core._internal.analysis.darth_table import read_darth
from vader_core._internal.analysis.origins import record_behind
from vader_core._internal.base.sources import as_source
from vader_core._internal.cli import main
from vader_core._internal.data.split import Phenotypes, read_splits
from vader_core._internal.data.trait_rows import split_by_trait
from vader_core._internal.evaluation.predictions import read_cells

pytestmark = pytest.mark.slow

PEOPLE, VARIANTS = 4000, 150
TRAITS = ["plenty", "scarce", "ill/well", "other"]


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """`scarce` and the disease have a genetic correlation of 0.9 with `plenty`, and `other` has none."""
    folder, rng = tmp_path_factory.mktemp("traits"), np.random.default_rng(0)
    dosages = rng.binomial(2, 0.5, (PEOPLE, VARIANTS)).astype(float)
    common, *own = (dosages - 1).dot(rng.normal(0, (2 / VARIANTS) ** 0.5, (VARIANTS, 4))).T
    genetic = {"plenty": common, "scarce": -0.9 * common + 0.44 * own[0], "other": own[2]}
    genetic["ill/well"] = 0.9 * common + 0.44 * own[1]
    traits = {name: values + rng.normal(size=PEOPLE) for name, values in genetic.items()}
    split = np.resize(["train", "train", "train", "validation", "test"], PEOPLE)
    traits["scarce"][(split == "train") & (np.arange(PEOPLE) >= 300)] = np.nan
    traits["ill/well"] = np.where(rng.random(PEOPLE) < 0.2, np.nan, traits["ill/well"] > 1.5)
    columns = {name: pl.Series(values).fill_nan(None) for name, values in traits.items()}
    pheno = write_pheno(
        folder / "pheno.tsv", **columns, split=split, age=rng.uniform(40, 70, PEOPLE).round(1)
    )
    patches = write_patch_set(folder / "patches", dosages, [10] * 15)
    return SimpleNamespace(patches=patches, pheno=pheno, genetic=genetic, test=split == "test", folder=folder)


def fit(study, trait, **options):
    labels = {"pheno": study.pheno, "trait": trait, "split_column": "split"}
    return vader_core.fit(study.patches, **labels, **TINY_AUTO | options)


def accuracy(study, model, trait):
    scores = model.traits.get(trait, model).predict(study.patches)["genetic_score"].to_numpy()
    return np.corrcoef(scores[study.test], study.genetic[trait][study.test])[0, 1] ** 2


@pytest.fixture(scope="module")
def run(study):
    words = [word for trait in TRAITS for word in ("--trait", trait)]
    words += flags(pheno=study.pheno, split_column="split", output=study.folder / "run", **TINY_AUTO)
    result = CliRunner().invoke(main, ["train", str(study.patches), *words], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return study.folder / "run"


def test_traits_borrow_from_related_ones_and_not_from_others(study, run):
    model = vader_core.load(run)
    gains = {
        trait: accuracy(study, model, trait) - accuracy(study, fit(study, trait), trait) for trait in TRAITS
    }
    assert gains["scarce"] > 0.25
    assert gains["ill/well"] > 0.05
    assert min(gains["plenty"], gains["other"]) > -0.01
    correlations = {(first, second): r for first, second, r in model.tables["sharing"].rows()}
    assert correlations["plenty", "scarce"] < -0.8
    assert abs(correlations["plenty", "other"]) < 0.25
    assert (
        model.traits["other"].manifest["borrowed"] < 0.05 < 0.5 < model.traits["scarce"].manifest["borrowed"]
    )


def test_predict_and_darth_have_a_row_for_each_person_and_trait(study, run, tmp_path):
    for step in vader_core.predict, vader_core.darth:
        output = tmp_path / f"{step.__name__}.tsv"
        step(run, study.patches, output=output)
        table = step(run, study.patches, output=output, force=True)
        assert table.columns[:2] == ["IID", "trait"]
        assert len(table) == len(TRAITS) * PEOPLE == output.read_text().count("\n") - 1
        for trait, folder in zip(TRAITS, ["plenty", "scarce", "ill_well", "other"], strict=True):
            own = step(run / "traits" / folder, study.patches)
            assert_frame_equal(table.filter(trait=trait).select(own.columns), pl.DataFrame(own))
    scores = vader_core.predict(run, study.patches).group_by("trait", maintain_order=True).first()
    assert scores["probability"].is_not_null().to_list() == [False, False, True, False]
    assert scores["lower"].is_not_null().to_list() == [True, True, False, True]


def test_what_needs_one_trait_asks_for_it(study, run):
    for call in (
        lambda: vader_core.export(run),
        lambda: vader_core.predict(run, study.patches, prevalence=0.1),
    ):
        with pytest.raises(UserError, match=r"several traits.*plenty.*--trait"):
            call()
    with pytest.raises(UserError, match="Only the default model"):
        fit(study, TRAITS, regression=False)
    with pytest.raises(UserError, match="each once"):
        fit(study, ["other", "Other"])
    with pytest.raises(UserError, match="TRAIT=COLUMN"):
        fit(study, TRAITS, age_column="age")


def test_nobody_trains_one_trait_and_validates_another(study):
    data = Dataset.open(study.patches)
    splits = read_splits([Phenotypes(study.pheno, trait) for trait in TRAITS], data.ids, seed=3, data=data)
    training, validation = (
        np.concatenate([getattr(s, part).rows for s in splits]) for part in ("train", "validation")
    )
    assert not np.isin(validation, training).any()
    for split in splits:
        assert len(split.validation) / len(split.train) == pytest.approx(0.25, abs=0.05)


def test_an_interrupted_fit_resumes_to_the_same_model_and_one_trait_may_be_an_onset(
    study, tmp_path, monkeypatch
):
    options = {
        "pheno": study.pheno,
        "trait": TRAITS[::2],
        "age_column": "ill/well=age",
        "split_column": "split",
    }
    whole = vader_core.fit(study.patches, **options, **TINY_AUTO)
    whole.save(tmp_path / "saved")
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr("vader_core._internal.models.auto.method.fit_regression", lambda *_: sys.exit())
        vader_core.train(study.patches, **options, **TINY_AUTO, output=tmp_path / "run")
    with monkeypatch.context() as patch:
        patch.delattr("vader_core._internal.models.several.Traits")
        for _ in range(2):
            vader_core.train(study.patches, **options, **TINY_AUTO, output=tmp_path / "run", resume=True)
    table = whole.predict(study.patches, by_age=60)
    assert table.group_by("trait", maintain_order=True).first()["by_age"].to_list() == [None, 60]
    for name in "saved", "run":
        assert vader_core.predict(tmp_path / name, study.patches, by_age=60).equals(table)
    whole.save(tmp_path / "run", force=True)


@pytest.fixture(scope="module")
def tables(study, run):
    paths = SimpleNamespace(scores=study.folder / "scores.tsv", darth=study.folder / "darth.tsv")
    vader_core.predict(run, study.patches, output=paths.scores)
    vader_core.darth(run, study.patches, output=paths.darth)
    return paths


def test_trait_picks_the_model_of_a_run(study, run):
    own = run / "traits/ill_well"
    risks = vader_core.predict(run, study.patches, trait="ill/well", prevalence=0.1)
    assert_frame_equal(risks.drop("trait"), vader_core.predict(own, study.patches, prevalence=0.1))
    assert vader_core.export(run, trait="Ill/Well").equals(vader_core.export(own))
    for model in run, own:
        with pytest.raises(UserError, match=r"no trait 'height', only .*'ill/well'"):
            vader_core.darth(model, study.patches, trait="height")
    with pytest.raises(UserError, match="Choose one with --trait"):
        vader_core.deletion(run, study.patches)


def test_a_trait_is_read_from_darth_scores_with_its_own_record(study, run, tables):
    alone = read_darth(vader_core.darth(run / "traits/scarce", study.patches))
    picked = read_darth(tables.darth, trait="scarce")
    assert picked.record == alone.record != read_darth(tables.darth, trait="plenty").record
    assert picked.ids == alone.ids and picked.scores == pytest.approx(alone.scores, abs=1e-5)
    frame = pl.read_csv(tables.darth, separator="\t").filter(trait="scarce")
    assert record_behind(read_darth(frame), run, None).z == alone.record.z
    for step in vader_core.regions, partial(vader_core.associate, pheno=study.pheno):
        with pytest.raises(UserError, match="Choose one with --trait"):
            step(tables.darth)
    ranks = vader_core.regions(tables.darth, trait="scarce")["mean"]
    assert ranks.to_numpy() == pytest.approx(alone.scores.mean(axis=0), rel=1e-3)


def test_a_phenotype_named_trait_is_no_list_of_traits():
    def traits(**columns):
        return list(split_by_trait(read_cells(as_source(pl.DataFrame(columns)))))

    assert traits(IID=[*"abab"], trait=[50, 50, 21001, 21001]) == ["50", "21001"]
    assert traits(IID=[*"abcd"], trait=[0, 1, 1, 0]) == []
    assert traits(IID=[*"abab"], weights=[*"xxyy"], trait=[0, 1, 0, 1]) == []
    assert traits(FID=[*"ffgg"], IID=[*"abab"], trait=[0, 1, 1, 0]) == []


def test_each_trait_is_evaluated_as_if_alone(study, run, tables, tmp_path):
    options = {"pheno": study.pheno, "split_column": "split"}
    for _ in range(2):
        whole = vader_core.evaluate(tables.scores, **options, output=tmp_path / "results.tsv", force=True)
    assert whole["trait"].to_list() == TRAITS
    for trait, folder in ("scarce", "scarce"), ("ill/well", "ill_well"):
        vader_core.predict(run / "traits" / folder, study.patches, output=tmp_path / folder / "scores.tsv")
        alone = vader_core.evaluate(tmp_path / folder / "scores.tsv", trait=trait, **options)
        picked = vader_core.evaluate(tables.scores, trait=trait, **options)
        for name, table in alone.tables.items():
            assert_frame_equal(picked.tables[name].drop("trait"), table)
            own = whole.tables[name].filter(trait=trait).select(table.columns)
            assert_frame_equal(own, table, check_dtypes=False)
    with pytest.raises(UserError, match="no trait 'age'"):
        vader_core.evaluate(tables.scores, trait="age", **options)
    with pytest.raises(UserError, match="one disease"):
        vader_core.evaluate(tables.scores, prevalence=0.1, **options)


def test_a_page_gives_each_trait_its_own_score(study, run, tables, tmp_path):
    def page(*inputs, **options):
        vader_core.report([*inputs], output=tmp_path / "report.html", force=True, **options)
        return (tmp_path / "report.html").read_text("utf-8")

    scores = pl.read_csv(tables.scores, separator="\t", null_values="NA", infer_schema_length=None)
    own = scores.filter(IID=scores["IID"][4])
    said = [f"“{name}” is at percentile {at:.1f}" for name, at in own["trait", "percentile"].rows()]
    text = page(own, person=own["IID"][0])
    assert all(each in text for each in said) and "can be given" not in text
    text = page(run, own, person=own["IID"][0], trait="scarce")
    assert [each in text for each in said] == [False, True, False, False]
    assert re.search(r">scarce</td><td[^>]*>quantity</td><td[^>]*>180<", text)
    with pytest.raises(UserError, match="does not say which of the traits"):
        page(run, own.drop("trait").head(1))


def test_the_worked_example(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page = (Path(__file__).parents[2] / "docs/several-traits.md").read_text("utf-8")
    for line in "".join(re.findall(r"```sh\n(.*?)```", page, re.DOTALL)).replace("\\\n", "").splitlines():
        program, *words = shlex.split(line)
        done = CliRunner().invoke(reference.PROGRAMS[program], words, catch_exceptions=False)
        assert done.exit_code == 0, done.output
    results = pl.read_csv("results.tsv", separator="\t", null_values="NA").filter(group="all")
    assert results["trait"].to_list() == ["plentiful", "scarce", "disease"]
    assert results["r2"][1] > 0.3 and results["auc"][2] > 0.8
    assert "“scarce” borrows the most" in Path("report.html").read_text("utf-8")
