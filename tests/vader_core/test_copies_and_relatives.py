"""What a fit does about copies and relatives of its training people."""

import numpy as np
import polars as pl
import pytest

import vader_core
from families import child, draw_people, in_ld, retyped, variant_names
from vader_core._internal.data.split import Phenotypes, random_split, read_split


def dataset(dosages, prefix="P"):
    ids = [f"{prefix}{i}" for i in range(len(dosages))]
    return vader_core.Dataset.from_arrays(dosages, variants=variant_names(dosages.shape[1]), ids=ids)


def phenotypes(data, **columns):
    coin = np.random.default_rng(0).integers(2, size=len(data.ids))
    return pl.DataFrame({"IID": data.ids, "coin": coin, **columns})


def fit(data, parts):
    pheno = phenotypes(data, split=parts)
    return vader_core.fit(data, pheno=pheno, trait="coin", split_column="split", method="logistic", trials=1)


def rows(table, **values):
    return table.with_row_index().filter(**values)["index"].to_list()


@pytest.mark.slow
def test_copies_are_counted_kept_out_of_validation_and_marked_by_predict(tmp_path, caplog):
    rng = np.random.default_rng(1)
    people = in_ld(rng, 600, 48)
    copied = [*range(20), *range(20, 50), *range(400, 405)]
    data = dataset(np.r_[people, retyped(rng, people[copied], errors=0.005, missing=0.01)])
    parts = np.repeat(["train", "validation", "test", "validation", "test"], [400, 100, 100, 20, 35])
    fit(data, parts).save(tmp_path / "run")
    assert "20 of the 120 validation people are copies" in caplog.text
    assert "35 of the 135 test people are copies" in caplog.text

    model = vader_core.load(tmp_path / "run")
    assert model.manifest["kin"]["test"] == {"people": 135, "copies": 35, "relatives": 0}
    table = model.predict(data)
    assert rows(table, kin="copy") == list(range(600, 655)) and table["kin"].count() == 55
    assert rows(table, split="validation") == list(range(400, 500))

    later = model.predict(dataset(np.r_[people[[7, 450, 550]], in_ld(rng, 3, 48)], prefix="Q"))
    assert later["kin"].to_list() == ["copy", "copy", None, None, None, None]


@pytest.mark.slow
def test_few_variants_make_nobody_a_copy_and_leave_no_digest():
    data = dataset(in_ld(np.random.default_rng(2), 600, 3))
    model = fit(data, np.repeat(["train", "validation", "test"], 200))
    assert not model.manifest["kin"]["tells_copies"]
    assert model.people["digest"].count() == model.predict(data)["kin"].count() == 0


@pytest.fixture(scope="module")
def families():
    """260 founders, 40 children of the first 80, and a copy of each of the next 40."""
    rng = np.random.default_rng(3)
    founders = draw_people(rng, 260, rng.uniform(0.1, 0.9, 2000))
    return dataset(np.r_[founders, child(rng, founders[:40], founders[40:80]), founders[80:120]].sum(axis=1))


@pytest.mark.slow
def test_relatives_of_training_people_are_marked_and_still_validate(families):
    parts = np.repeat(["train", "validation", "test", "train"], [200, 70, 30, 40])
    table = fit(families, parts).predict(families)
    assert rows(table, kin="relative") == list(range(260, 300)) and table["kin"].count() == 40
    assert rows(table, split="validation") == list(range(200, 270))


@pytest.mark.parametrize("seed", range(2))
def test_a_drawn_validation_set_parts_no_family_and_no_copies(families, seed):
    pheno = phenotypes(families)
    first, second = np.r_[260:300, 260:300, 300:340], np.arange(120)
    for split in (
        read_split(Phenotypes(pheno, "coin"), families.ids, seed=seed, data=families),
        random_split(pheno["coin"].to_numpy().astype(float), False, seed, families),
    ):
        held = np.isin(np.arange(340), split.validation.rows)
        assert (held[first] == held[second]).all() and held[first].any()
        assert (len(split.train), len(split.validation)) == (272, 68)
        assert split.validation.labels.sum() == round(pheno["coin"].sum() / 5)


def test_drawn_validation_people_have_training_relatives_if_the_test_people_do(families):
    pheno = phenotypes(families, split=np.repeat(["train", "test", "train"], [260, 10, 70]))
    split = read_split(Phenotypes(pheno, "coin", "split"), families.ids, data=families)
    assert split.ties.facts["validation"]["relatives"] > 5 and not split.ties.facts["validation"]["copies"]


def test_a_validation_set_of_nothing_but_copies_is_refused(families):
    pheno = phenotypes(families, split=np.repeat(["train", "validation"], [300, 40]))
    with pytest.raises(vader_core.UserError, match="every validation person is a copy"):
        read_split(Phenotypes(pheno, "coin", "split"), families.ids, data=families)
