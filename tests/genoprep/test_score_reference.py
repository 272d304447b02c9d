"""`score --reference`: z and percentile among people of like ancestry."""

import numpy as np
import polars as pl
import pytest

import genoprep
from cohorts import Sample
from genoprep import Genotypes
from populations import drifted
from scoring_files import catalog_table

pytestmark = pytest.mark.slow

N_VARIANTS, EACH = 2000, 200
# Three populations are in the reference, and in the cohort with a fourth.
GROUPS = np.r_[np.repeat([0, 1, 2], EACH), np.repeat([0, 1, 2], EACH), [3] * 20]
_, CALLS = drifted(np.random.default_rng(0), GROUPS, N_VARIANTS, 0.1)
NAMES = [f"{1 + i // 100}:{1 + 100_000 * (i % 100)}:A:G" for i in range(N_VARIANTS)]
EVERYONE = Sample(NAMES, CALLS)
REFERENCE, COHORT = EVERYONE.take_people(range(600)), EVERYONE.take_people(range(600, 1220))
# A score that sets the first population far from the second.
WEIGHTS = CALLS[:, GROUPS == 0].mean(axis=1) - CALLS[:, GROUPS == 1].mean(axis=1)
WEIGHTS += np.random.default_rng(1).normal(0.3, 0.5, N_VARIANTS)
TABLE = catalog_table(EVERYONE, WEIGHTS)


@pytest.fixture(scope="module")
def score(tmp_path_factory):
    def run(cohort, *weights, reference=REFERENCE, **options):
        folder = tmp_path_factory.mktemp("scores")
        cohort = cohort.write(folder / "c.bed") if isinstance(cohort, Sample) else cohort
        panel = reference.write(folder / "r.bed")
        return genoprep.score(cohort, weights=weights or [TABLE], reference=panel, **options)

    return run


@pytest.fixture(scope="module")
def whole(score):
    return score(COHORT)


def assert_standard(z):
    by_group = z.to_numpy()[:600].reshape(3, EACH)
    np.testing.assert_allclose(by_group.mean(axis=1), 0, atol=0.3)
    np.testing.assert_allclose(by_group.std(axis=1), 1, atol=0.2)


def test_every_covered_ancestry_gets_standard_scores_and_another_none(whole):
    np.testing.assert_allclose(whole["score"], WEIGHTS @ COHORT.dosages, atol=1e-6)
    assert (
        whole["score"][:EACH].mean() - whole["score"][EACH : 2 * EACH].mean()
        > 5 * whole["score"][:EACH].std()
    )
    assert_standard(whole["z"])
    assert 0.06 < (whole["percentile"][:600] > 90).mean() < 0.14
    assert whole[600:].select("z", "percentile", "note").unique().rows() == [
        (None, None, "The reference has nobody of a like ancestry.")
    ]


def test_a_person_alone_stands_where_they_do_in_a_crowd(score, whole):
    alone = score(COHORT.take_people([207]))
    assert alone["z"][0] == pytest.approx(whole["z"][207], abs=2e-4)


def test_missing_calls_pull_nobody_towards_another_ancestry(score, whole):
    missing = np.random.default_rng(2).random(COHORT.dosages.shape) < 0.2
    got = score(Sample(NAMES, np.where(missing, np.nan, COHORT.dosages)), min_coverage=0.7)
    assert_standard(got["z"])
    shifts = (got["z"] - whole["z"]).to_numpy()[:600].reshape(3, EACH)
    np.testing.assert_allclose(shifts.mean(axis=1), 0, atol=0.12)


def test_both_sides_are_scored_on_the_variants_that_they_share(score):
    rows = np.arange(N_VARIANTS)
    reference = REFERENCE.swapped(rows % 3 == 0).flipped().take(rows[rows % 10 != 1])
    dominant = TABLE.with_columns(is_dominant=True)
    got = score(COHORT.take(rows[rows % 10 != 0]), TABLE, dominant, TABLE[1::10], reference=reference)
    additive, dominant, unshared = got.partition_by("weights")
    np.testing.assert_allclose(additive["score"], (WEIGHTS * (rows % 10 != 0)) @ COHORT.dosages, atol=1e-6)
    assert_standard(additive["z"])
    assert_standard(dominant["z"])
    assert unshared.select(pl.col("score", "z").count()).row(0) == (620, 0)
    assert "r.bed" in unshared["note"][0]


def test_copies_in_the_reference_count_once(score):
    copies = np.hstack([REFERENCE.dosages, np.tile(REFERENCE.dosages[:, :2], 30)])
    got = score(COHORT, reference=Sample(NAMES, copies))
    assert_standard(got["z"])
    ranks = got["percentile"].drop_nulls().to_numpy() * 6  # among 600, and not 660
    np.testing.assert_allclose(ranks, ranks.round(), atol=0.04)


def test_a_variant_only_vcf_is_placed_as_the_whole_genotypes_are(score, whole, tmp_path):
    person = COHORT.take_people([5])
    listed = person.take(np.flatnonzero(person.dosages[:, 0])).write(tmp_path / "p.vcf")
    got = score(Genotypes(listed), absent_as_ref=True)
    assert got.select("score", "z").row(0) == pytest.approx(whole.select("score", "z").row(5), abs=2e-4)
