"""The default model's attention, on a trait in which two regions multiply and a third weakens with age."""

from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
import torch
from sklearn.metrics import r2_score

import vader_core
from patch_sets import write_patch_set

pytestmark = pytest.mark.slow

PEOPLE, SIZE, PATCHES = 5000, 20, 6
SPLIT = np.resize(["train", "train", "train", "validation", "test"], PEOPLE)
TEST = SPLIT == "test"


def patch(number):
    return f"1:{number * 250_000 + 1}-{(number + 1) * 250_000}"


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    rng, folder = np.random.default_rng(0), tmp_path_factory.mktemp("regions")
    dosages, age = rng.binomial(2, 0.5, (PEOPLE, PATCHES * SIZE)), rng.normal(60, 10, PEOPLE)
    burdens = ((dosages - 1) * rng.normal(size=PATCHES * SIZE)).reshape(PEOPLE, PATCHES, SIZE).sum(axis=2)
    a, b, c, d, *_ = (burdens / burdens.std(axis=0)).T
    genetic = 0.2 * (a + b) + 0.4 * (c + d) + 0.6 * a * b
    value = genetic + (age - 60) / 10 * (0.3 - 0.4 * c)
    trait = value + rng.normal(size=PEOPLE)
    people = pl.DataFrame(
        {"IID": [f"P{i}" for i in range(PEOPLE)], "age": age, "trait": trait, "split": SPLIT}
    )
    patches = write_patch_set(folder / "patches", dosages, [SIZE] * PATCHES)

    def train(name, **settings):
        labels = {"pheno": people, "trait": "trait", "split_column": "split", "covariates": ["age"]}
        settings = {"pathways": 0, "rounds": 1, "device": "cpu"} | settings
        return vader_core.train(patches, **labels, output=folder / name, **settings)

    def accuracy(model):
        return r2_score(value[TEST], model.predict(patches, covariate_files=[people])["score"].filter(TEST))

    return SimpleNamespace(model=train("run"), **{k: v for k, v in locals().items() if k != "model"})


def test_the_pairs_are_found_named_and_sized(study):
    pairs = study.model.tables["pairs"].filter(through="attention")
    found = {frozenset([first, second]): effect for first, second, effect, _ in pairs.rows()}
    assert found.keys() == {frozenset([patch(0), patch(1)]), frozenset(["age", patch(2)])}
    assert found[frozenset(["age", patch(2)])] == pytest.approx(-0.4, abs=0.1)


def test_attention_finds_what_the_additive_part_and_the_terms_cannot(study):
    additive = study.train("additive", additive=True)
    assert additive.tables["pairs"].is_empty() and set(additive.tables["terms"]["kind"]) == {"additive"}
    assert study.accuracy(additive) < 0.5
    assert study.accuracy(study.train("terms", attention=False)) < 0.7
    assert study.accuracy(study.model) > 0.88


def test_the_epochs_sharpen_the_tokens_beyond_the_posterior(study):
    assert (
        study.accuracy(study.model)
        > study.accuracy(study.train("start", epochs=1, learning_rate=1e-9)) + 0.03
    )


def test_the_genetic_score_is_that_at_the_average_age(study):
    model, people = study.model, study.people
    average = people.with_columns(age=people["age"].filter(SPLIT == "train").mean())
    own, usual = (model.predict(study.patches, covariate_files=[table]) for table in (people, average))
    assert np.allclose(own["genetic_score"], usual["score"], atol=1e-4)
    assert np.allclose(own["genetic_score"], model.predict(study.patches)["score"], atol=1e-4)
    outputs = model.module(torch.tensor(study.dosages)).numpy()
    assert np.allclose(model.calibration.genetic_score(outputs), own["genetic_score"], atol=1e-4)
    validation = SPLIT == "validation"
    reached = r2_score(study.trait[validation], own["score"].filter(validation))
    assert model.manifest["validation_r2"] == pytest.approx(reached, abs=1e-4)


def test_darth_with_covariates_explains_the_score_at_each_age(study):
    model, given = study.model, {"covariate_files": [study.people]}
    up, down = (
        model.darth(study.patches, protective=p, **given).drop("IID").to_numpy() for p in (False, True)
    )
    signed, age = (up - down) * model.calibration.trait.sd, (study.age - 60) / 10
    rest = model.predict(study.patches, **given)["score"].to_numpy() - signed.sum(axis=1)
    assert abs(np.corrcoef(rest, age)[0, 1]) > 0.9999  # all that is left is age's own effect
    assert np.corrcoef(signed[:, 2], study.c * (1 - age))[0, 1] > 0.9
    assert np.corrcoef(signed[:, 0], study.a * (0.2 + 0.3 * study.b))[0, 1] > 0.9


def test_two_processes_tune_the_attention_as_one_does(study):
    assert study.accuracy(study.train("two", nproc=2)) == pytest.approx(study.accuracy(study.model), abs=0.02)


def test_a_setting_of_the_transformer_is_said_to_change_nothing(study, caplog):
    study.train("wide", additive=True, width=64)
    assert "change nothing here: width" in caplog.text
