"""The posterior of all variants: its parts against plain versions, and the whole on every kind of GWAS."""

from copy import copy
from functools import cache
from itertools import product
from unittest import mock

import numpy as np
import polars as pl
import pytest
import scipy.stats
import torch
from scipy.stats import multivariate_normal, norm

from patch_sets import linked_dosages
from vader_core import UserError
from vader_core._internal.base.stored import MISSING
from vader_core._internal.data.dosages import Labelled, Standardisation
from vader_core._internal.data.traits import Trait
from vader_core._internal.models import scratch
from vader_core._internal.models.posterior import draws, gibbs
from vader_core._internal.models.posterior.blocks import Blocks, make_design
from vader_core._internal.models.posterior.fit import fit_posteriors
from vader_core._internal.models.posterior.gwas import Evidence, Gwas, weigh
from vader_core._internal.models.posterior.mixture import COMPONENTS, Mixture
from vader_core._internal.models.posterior.packed import STEPS, dot, pack
from vader_core._internal.network.world import World

pytestmark = pytest.mark.slow  # for compiling

TRAIN, TEST, OTHERS, VARIANTS = 1000, 2000, 4000, 1500


def design_of(dosages, covariates=None, widest=512):
    rows = np.arange(len(dosages))
    standardisation = Standardisation.fit(dosages, rows)
    covariates = np.empty((len(rows), 0)) if covariates is None else covariates
    packed = pack(dosages, rows, standardisation.mean, None, 2)
    return make_design(packed, standardisation, covariates, widest=widest, scratch=None, show=False)


def columns_of(design, dosages):
    return np.array([design.adjusted(x) for x in (dosages * (STEPS / 127) * design.scale).T]).T


@pytest.mark.parametrize("people", [1, 70, 4100])
@pytest.mark.parametrize("in_memory", [0, 1 << 30])
def test_packed_dosages_are_within_a_step_and_multiply_as_a_matrix(people, in_memory, monkeypatch, tmp_path):
    monkeypatch.setattr(scratch, "_IN_MEMORY", in_memory)
    rng = np.random.default_rng(people)
    dosages, mean = rng.integers(0, 256, (2 * people, 9), np.uint8), rng.uniform(0, 2, 9)
    rows, vector, sums = np.arange(people) * 2, rng.normal(size=people), np.zeros(7)
    packed = pack(dosages, rows, mean, tmp_path, 2)
    codes = np.column_stack([packed.times(weights) for weights in np.eye(9)])
    assert abs(codes - STEPS * np.where(dosages == MISSING, mean, dosages / 127)[rows]).max() < 0.505
    dot(packed.codes, 2, packed.spread(vector), sums)
    assert np.allclose(sums, vector @ codes[:, 2:], atol=0.05)
    weights = rng.normal(size=9) * (np.arange(9) % 4 > 0)
    assert np.allclose(packed.times(weights), codes @ weights, atol=1e-4)
    assert not list(tmp_path.iterdir())


def test_the_rounding_of_many_equal_residuals_does_not_add_up():
    people, sums = 100_000, np.zeros(1)
    packed = pack(np.full((people, 1), 254, np.uint8), np.arange(people), np.zeros(1), None, 1)
    for prevalence in 0.011, 0.013, 0.017:
        residuals = (np.random.default_rng(0).random(people) < prevalence) - prevalence
        dot(packed.codes, 0, packed.spread(residuals), sums)
        assert sums[0] == pytest.approx(2 * STEPS * residuals.sum(), abs=0.5)


def test_blocks_are_cut_where_ld_ends_and_hold_the_products_that_covariates_leave():
    copying = np.where(np.arange(1, 1300) % 350, 0.97, 0)
    dosages = linked_dosages(2100, 1300, copying=copying)
    dosages[:, 5] = 127
    covariates = np.c_[dosages[:, 8], dosages[:, 8], np.random.default_rng(0).normal(size=2100)]
    design = design_of(dosages, covariates, widest=2048)
    assert design.gram.cuts.tolist() == [0, 350, 700, 1050, 1300]
    assert np.flatnonzero(design.scale == 0).tolist() == [5, 8]
    plain = dosages * (STEPS / 127) * design.scale
    others = np.c_[np.ones(2100), covariates]
    plain -= others @ np.linalg.lstsq(others, plain)[0]
    for variants, gram in design.gram.each():
        assert np.allclose(gram, plain[:, variants].T @ plain[:, variants], atol=0.01)


def test_the_quick_exponential_is_close():
    for x in np.linspace(-29, 0, 50, dtype=np.float32):
        assert gibbs._exp(x) == pytest.approx(np.exp(x), rel=3e-3)
    assert gibbs._exp(np.float32(-1e30)) == 0


@pytest.mark.parametrize("cuts", [[0, 4], [0, 1, 4]])
def test_the_sampler_finds_the_joint_posterior_mean_that_enumeration_does(cuts, monkeypatch):
    """Also where a cut runs through LD, since the residuals carry that."""
    monkeypatch.setattr("vader_core._internal.models.posterior.blocks._cuts", lambda *_: np.array(cuts))
    monkeypatch.setattr(Mixture, "learn", lambda *_: None)
    rng, dosages = np.random.default_rng(0), linked_dosages(60, 4, copying=0.7)
    design = design_of(dosages, rng.normal(size=(60, 1)))
    x = columns_of(design, dosages)
    y = design.adjusted(x @ [0.5, 0, 0.15, 0] + rng.normal(size=60))
    information, z = Blocks.zeros(design.gram.cuts, None), np.array([2.5, 1.0, -0.5, 3.0])
    for _, block in information.each():
        np.fill_diagonal(block, 1)
    used = [0, 1, 11, 21]
    shares, loadings = np.zeros(COMPONENTS), np.zeros((2, COMPONENTS))
    shares[used], loadings[:, used] = [0.5, 0.2, 0.2, 0.1], [[0, 0.2, 0.5, 0], [0, 0, 3, 2]]

    odds, means = [], []
    for components in map(list, product(used, repeat=4)):
        both = np.r_[x * loadings[0, components], np.diag(loadings[1, components])]
        covariance = both @ both.T + np.eye(64)
        odds.append(shares[components].prod() * multivariate_normal(cov=covariance).pdf(np.r_[y, z]))
        means.append(loadings[0, components] * (both.T @ np.linalg.solve(covariance, np.r_[y, z])))
    chain = gibbs.Chain(design, y, Evidence(information, z, z, 0, 0, {}), Mixture(shares, loadings), rng)
    found = []
    for _ in range(6000):
        chain.noise = 1.0
        found.append(chain.advance()[0])
    assert np.allclose(np.mean(found, axis=0), np.average(means, axis=0, weights=odds), atol=0.01)
    assert np.allclose(chain.residuals, y - x @ chain.effects[0], atol=0.01)


def test_a_gwas_that_lacks_a_variant_speaks_of_it_through_its_neighbours():
    dosages = linked_dosages(3000, 5)
    design, z = design_of(dosages), np.array([1.0, 2.0, np.nan, 2.0, 1.0])
    evidence = weigh(Gwas(z, np.ones(5), None), design, np.array([2.0, -1.0, 1.0, 0.0, 2.0]), None)
    ld, seen = np.corrcoef(dosages.T), [0, 1, 3, 4]
    expected = ld[:, seen] @ np.linalg.solve(ld[np.ix_(seen, seen)], z[seen])
    assert np.allclose(evidence.score, expected, rtol=0.03)


@pytest.mark.parametrize("absent", [["standard_error"], ["neg_log_10_p_value", "n"], []])
def test_z_scores_come_from_errors_or_from_p_values(absent):
    beta, error = np.array([0.5, -0.1, 0.3, np.nan]), np.array([0.01, 0.02, 0.1, 0.1])
    log_p = -(norm.logsf(abs(beta / error)) + np.log(2)) / np.log(10)
    table = pl.DataFrame({"beta": beta, "standard_error": error, "neg_log_10_p_value": log_p, "n": 900.0})
    gwas = Gwas.read(table.fill_nan(None).drop(absent), np.full(4, 0.5))
    assert np.allclose(gwas.z, [50, -5, 3, np.nan], equal_nan=True)
    assert np.allclose(gwas.precision[:3], [2, 1, 0.2])
    assert Gwas.read(table.drop("beta"), np.full(4, 0.5)) is None


class Study:
    """Training, test and GWAS people, and two traits with a heritability of a half."""

    def __init__(self, kind):
        rng, people = np.random.default_rng(5), TRAIN + TEST + OTHERS
        if kind == "families":  # LD along whole chromosomes, and 40 sibships
            copying = np.where(np.arange(1, VARIANTS) % 300, 0.995, 0)
            self.dosages = linked_dosages(people, VARIANTS, copying=copying)
            founders = linked_dosages(40, VARIANTS, 1, copying)
            own = np.repeat(rng.random((people, 5)) < 0.5, 300, axis=1)
            self.dosages = np.where(own, founders[np.arange(people) % 40], self.dosages)
        else:
            self.dosages = linked_dosages(people, VARIANTS, copying=0.9 if kind == "linked" else 0)
        self.x = (self.dosages - self.dosages.mean(axis=0)) / self.dosages.std(axis=0)
        effects = rng.normal(size=(VARIANTS, 2)) * (rng.random((VARIANTS, 2)) < 0.15)
        values = self.x @ effects
        self.effects = effects[:, 0] / values[:, 0].std()
        self.value, self.other = (values / values.std(axis=0)).T
        self.noise = rng.normal(size=people)
        self.alone = self.fit(None)

    def gwas(self, value=None, people=slice(TRAIN + TEST, None)):
        y, x = ((self.value if value is None else value) + self.noise)[people], self.x[people]
        error = y.std() / (x.std(axis=0) * len(y) ** 0.5)
        beta = (y - y.mean()) @ x / len(y) / x.var(axis=0)
        return pl.DataFrame({"beta": beta / 0.7, "standard_error": error / 0.7, "n": len(y)})

    def fit(self, table):
        """r² with the true value in the test people, and the posterior."""
        rows = np.arange(TRAIN)
        people = Labelled(rows, (self.value + self.noise)[rows], Trait(quantitative=True))
        standardisation = Standardisation.fit(self.dosages, rows)
        gwas = None if table is None else Gwas.read(table, standardisation.sd)
        world = World(torch.device("cpu"))
        with mock.patch("vader_core._internal.models.posterior.fit._PASSES", (60, 60)):
            [found] = fit_posteriors(
                self.dosages, [(people, gwas)], standardisation, seed=0, world=world, scratch=None
            )
        test = slice(TRAIN, TRAIN + TEST)
        return np.corrcoef(self.dosages[test] @ found.effects, self.value[test])[0, 1] ** 2, found


study = cache(Study)
kinds = pytest.mark.parametrize("kind", ["linked", "families", "clumped"])


@kinds
def test_a_gwas_of_the_same_trait_is_trusted_and_helps(kind):
    own = study(kind)
    reached, posterior = own.fit(own.gwas())
    # Families are so few that the training people alone know them.
    assert reached > 0.95 if kind == "families" else 1 - reached < 0.6 * (1 - own.alone[0])
    assert posterior.gwas["trust"] > 0.6 and posterior.gwas["overlap"] == 0


@kinds
def test_held_out_scores_are_as_good_as_a_new_persons(kind):
    own = study(kind)
    reached, posterior = own.alone
    labels = own.value + own.noise
    in_sample = np.corrcoef(own.dosages[:TRAIN] @ posterior.effects, own.noise[:TRAIN])[0, 1]
    assert abs(np.corrcoef(posterior.held_out, own.noise[:TRAIN])[0, 1]) < min(0.08, in_sample / 2)
    assert np.corrcoef(posterior.held_out, labels[:TRAIN])[0, 1] ** 2 == pytest.approx(reached / 2, abs=0.07)


@kinds
@pytest.mark.parametrize("what", ["another trait", "shuffled"])
def test_a_useless_gwas_does_no_harm(kind, what):
    own = study(kind)
    table = (
        own.gwas(own.other)
        if what == "another trait"
        else own.gwas().sample(fraction=1, shuffle=True, seed=0)
    )
    # Between seeds of the sampler the difference has an SD of 0.007, around a loss of up to 0.012.
    assert own.fit(table)[0] > own.alone[0] - 0.035


@pytest.mark.parametrize("what", ["related trait", "half absent", "no n", "n varies"])
def test_an_imperfect_gwas_still_helps(what):
    own, every_other = study("linked"), pl.int_range(VARIANTS) % 2 == 0
    whole, small = own.gwas(), own.gwas(people=slice(-OTHERS // 4, None))
    table = {
        "related trait": own.gwas(0.8 * own.value + 0.6 * own.other),
        "half absent": whole.select(pl.when(every_other).then(pl.all())),
        "no n": whole.drop("n"),
        "n varies": whole.select(
            pl.when(every_other).then(pl.col(c)).otherwise(small[c]) for c in whole.columns
        ),
    }[what]
    assert own.fit(table)[0] > own.alone[0] + (0.02 if what == "related trait" else 0.1)


def test_a_gwas_of_another_ancestry_still_helps():
    own, abroad = study("linked"), copy(study("linked"))
    dosages = linked_dosages(len(own.x), VARIANTS, 9, np.random.default_rng(0).uniform(0.5, 1, VARIANTS - 1))
    abroad.x = (dosages - dosages.mean(axis=0)) / dosages.std(axis=0)
    reached, posterior = own.fit(abroad.gwas(abroad.x @ own.effects))
    assert reached > own.alone[0] + 0.05 and posterior.gwas["mismatch"] > 0.1


@kinds
@pytest.mark.parametrize("people", [slice(TRAIN + TEST, None), slice(TRAIN)], ids=["others", "own"])
def test_reversed_signs_stop_the_fit(kind, people):
    own = study(kind)
    with pytest.raises(UserError, match="signs are reversed"):
        own.fit(own.gwas(people=people).with_columns(-pl.col("beta")))


@kinds
def test_a_gwas_of_the_training_people_changes_nothing(kind):
    own = study(kind)
    posterior = own.fit(own.gwas(people=slice(TRAIN)).drop("n"))[1]
    assert not posterior.gwas and np.corrcoef(posterior.held_out, own.alone[1].held_out)[0, 1] > 0.98


@pytest.mark.parametrize("kind", ["linked", "families"])
def test_training_people_within_a_larger_gwas_count_once(kind):
    own = study(kind)
    reached, posterior = own.fit(own.gwas(people=np.r_[:TRAIN, -2 * TRAIN : 0]))
    assert posterior.gwas["overlap"] == pytest.approx(3**-0.5, abs=0.15)
    assert reached > own.fit(own.gwas(people=slice(-2 * TRAIN, None)))[0] - 0.03
    assert abs(np.corrcoef(posterior.held_out, own.noise[:TRAIN])[0, 1]) < 0.1


def test_a_gwas_of_an_opposed_trait_in_the_training_people_is_left_out_and_does_not_stop():
    own, other = study("linked"), copy(study("linked"))
    other.noise = -0.4 * own.noise + 0.9 * np.random.default_rng(0).normal(size=len(own.noise))
    assert not own.fit(other.gwas(-0.4 * own.value + 0.9 * own.other, slice(TRAIN)))[1].gwas


def test_ancestries_that_differ_the_other_way_in_the_gwas_are_not_reversed_signs():
    own, rng = copy(study("clumped")), np.random.default_rng(0)
    side = np.resize([-1, 1], len(own.x))
    frequencies = 0.5 + np.outer(side, rng.uniform(-0.25, 0.25, VARIANTS))
    own.dosages = (127 * rng.binomial(2, frequencies)).astype(np.uint8)
    own.x = (own.dosages - own.dosages.mean(axis=0)) / own.dosages.std(axis=0)
    genetic = own.x @ own.effects
    genetic -= side * np.mean(side * genetic)
    own.value = genetic + side
    table = own.gwas(genetic - side)
    assert own.fit(table)[1].gwas["agreement"] > 0
    with pytest.raises(UserError, match="reversed"):
        own.fit(own.gwas(-genetic - side))


def test_impossible_errors_leave_their_variants_to_the_training_people(caplog):
    table = pl.DataFrame({"beta": [0.1, 0.1, 0.1, 0.1], "standard_error": [np.inf, np.inf, 1e-30, 0.05]})
    gwas = Gwas.read(table, np.full(4, 0.5))
    assert np.allclose(gwas.z, [np.nan, np.nan, np.nan, 2], equal_nan=True)
    assert np.isfinite(gwas.precision).all() and "above 1,000" in caplog.text


def test_a_kernel_draws_the_generators_own_uniform_numbers_and_normal_ones():
    rng, twin = np.random.default_rng(0), np.random.default_rng(0)
    source = draws.Source.of(rng)
    assert [draws.uniform(source) for _ in range(5)] == twin.random(5).tolist()
    assert scipy.stats.kstest([draws.normal(source) for _ in range(20_000)], "norm").pvalue > 0.01
