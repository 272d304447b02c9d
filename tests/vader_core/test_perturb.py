"""`perturb`, against a score that can be worked by hand."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.special import expit

import vader_core
from darth_tables import patch, read_output
from patch_sets import write_pheno
from vader_core import UserError
from vader_core._internal.analysis.perturbation import Perturbation, confirm, draw_donors
from vader_core._internal.models.scoring import Predictor


@given(size=st.integers(2, 60), rng=st.builds(np.random.default_rng, st.integers(0)))
def test_everyone_gives_once_to_another_person_of_the_right_group(size, rng):
    people = np.arange(2 * size)
    for kind, donors in draw_donors(size, rng).items():
        assert sorted(donors) == people.tolist()
        assert (donors != people).all()
        assert set((donors < size) == (people < size)) == {kind == "within"}


def test_changes_in_a_sum_of_dosages():
    rng, size, weights = np.random.default_rng(0), 40, np.array([0.5, 0.2, -0.1, 0.0])
    dosages = rng.integers(3, size=(2 * size, 4))
    dosages[:, 0] = np.repeat([2, 0], size)
    trial = Perturbation(Predictor(lambda block: block @ weights, expit, 7), dosages, 2.0, rng)
    scores = dosages @ weights

    own, others = trial.compare(slice(0, 1))
    assert (own["within_q05"], own["within_q95"], own["rank_biserial"]) == (0, 0, -1)
    assert own["between_median"] == pytest.approx(np.median((expit(scores - 1) - expit(scores))[:size]))
    assert (own["shift_sd"], others["shift_sd"]) == pytest.approx((-0.5, 0.5))

    part = dosages[:, 1:3] @ weights[1:3]
    changes = {kind: expit(scores - part + part[d]) - expit(scores) for kind, d in trial.donors.items()}
    _, others = trial.compare(slice(1, 3))
    test = stats.mannwhitneyu(changes["between"][size:].round(12), changes["within"][size:].round(12))
    assert others["p"] == pytest.approx(test.pvalue, abs=0.02)

    assert [(row["shift"], row["p"]) for row in trial.compare(slice(3, 4))] == [(0, 1)] * 2


@pytest.mark.parametrize(("protective", "expected"), [(False, "raises"), (True, "lowers")])
def test_a_patch_is_confirmed_only_if_both_groups_move_far_enough_the_right_way(protective, expected):
    cases = {"raises": (-1, 1, 1e-9), "lowers": (1, -1, 1e-9), "one side": (-1, 0, 1e-9)}
    cases |= {"trivial": (-0.01, 0.01, 1e-9), "chance": (-1, 1, 0.3)}
    table = pl.DataFrame(
        {"cluster": 1, "patch": name, "group": group, "shift_sd": float(shift), "p": p}
        for name, (own, others, p) in cases.items()
        for group, shift in (("cluster", own), ("complement", others))
    )
    judged = confirm(table, protective=protective)
    assert judged.filter("confirmed")["patch"].to_list() == [expected] * 2
    assert judged["q"].to_numpy() == pytest.approx(stats.false_discovery_control(table["p"]))


def test_a_users_own_groups_are_tested_at_every_patch(tiny_run, tiny_cohort, tmp_path):
    groups = write_pheno(tmp_path / "groups.tsv", cluster=(tiny_cohort.dosages[:, 4] > 0).astype(int))
    found = vader_core.perturb(
        tiny_run, tiny_cohort.patches, clusters=groups, output=tmp_path / "p.tsv", max_people=25, device="cpu"
    )
    assert (len(found), set(found["people"])) == (10, {25})
    assert read_output(tmp_path / "p.tsv").filter("confirmed")["patch"].to_list() == [patch(2)] * 2


@pytest.mark.parametrize(
    ("labels", "options", "message"),
    [
        ([0] * 40, {}, "everyone in the central cluster"),
        ([1] * 3 + [0] * 37, {}, "no cluster with 5 people"),
        ([0, 1.5] * 20, {}, "whole numbers"),
        ([0, 1] * 20, {"only_clusters": [2]}, "no outlying cluster"),
        ([0, 1] * 20, {"only_patches": ["2:1-250000"]}, "has no patch"),
        ([0, 1] * 20, {"only_patches": [patch(0)], "all_patches": True}, "contradict"),
    ],
)
def test_mistakes_are_named(tiny_run, tiny_cohort, tmp_path, labels, options, message):
    groups = write_pheno(tmp_path / "groups.tsv", cluster=pl.Series(labels, dtype=pl.Float64))
    with pytest.raises(UserError, match=message):
        vader_core.perturb(tiny_run, tiny_cohort.patches, clusters=groups, output=tmp_path / "p", **options)
