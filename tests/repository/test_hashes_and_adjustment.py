import numpy as np
import polars as pl
import pytest
from scipy.optimize import minimize
from scipy.stats import norm

from genoprep._internal.base.adjustment import Adjustment
from genoprep._internal.base.people.hashes import hash_people, recognise


def test_hashes_recognise_people_and_name_nobody():
    people = pl.DataFrame({"IID": ["anna", "001", "bo"], "split": ["train", "train", "validation"]})
    hashed = hash_people(people)
    assert hashed.equals(hash_people(people.reverse()))
    assert not any(name in hashed.write_csv() for name in ["anna", "bo"])
    assert recognise(hashed, ["bo", "1", "anna"]).rows() == [("bo", "validation"), ("anna", "train")]
    other = hash_people(people[1:].with_columns(IID=pl.Series(["001", "cy"])))
    assert not set(other["hash"]) & set(hashed["hash"])
    assert recognise(pl.concat([hashed, other]), ["cy", "001"])["IID"].to_list() == ["cy", "001"]
    assert recognise(hashed.clear(), ["anna"]).columns == ["IID", "split"]


def test_the_adjustment_is_the_maximum_of_the_likelihood():
    rng = np.random.default_rng(1)
    components = rng.normal(size=(3000, 2)) * [30, 0.1]
    design = np.column_stack([np.ones(3000), components / [30, 0.1]])
    scores = design @ [5, 2, -1] + rng.normal(size=3000) * np.exp(design @ [1, 0.6, 0] / 2)
    best = minimize(
        lambda x: -norm.logpdf(scores, design @ x[:3], np.exp(design @ x[3:] / 2)).mean(), np.zeros(6)
    ).x
    adjustment = Adjustment.fit(scores, components)
    z = adjustment.z(scores, components)
    assert z == pytest.approx((scores - design @ best[:3]) / np.exp(design @ best[3:] / 2), abs=0.02)
    assert adjustment.percentile(z) == pytest.approx(100 * (z.argsort().argsort() + 0.5) / 3000, abs=0.04)


def test_a_score_that_never_varies_has_no_percentile():
    components = np.random.default_rng(2).normal(size=(60, 4))
    adjustment = Adjustment.fit(np.full(60, 0.3), components)
    assert np.isnan(adjustment.percentile(adjustment.z(np.ones(60), components))).all()
