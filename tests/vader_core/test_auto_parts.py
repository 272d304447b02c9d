"""The parts of the default model's regression, each against a plain version."""

from itertools import combinations, product
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from scipy.stats import multivariate_normal
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.preprocessing import scale

from patch_sets import linked_dosages
from vader_core._internal.base.stored import MISSING
from vader_core._internal.data.dosages import Labelled, Standardisation, VariantMajor, blocks
from vader_core._internal.data.onset import Onset
from vader_core._internal.data.traits import Trait, sigmoid
from vader_core._internal.models import scoring
from vader_core._internal.models.auto import blend
from vader_core._internal.models.auto import pathways as search
from vader_core._internal.models.auto.background import BackgroundFit, leading_components
from vader_core._internal.models.auto.cohort import Cohort
from vader_core._internal.models.auto.families import Family, KnownEffects
from vader_core._internal.models.auto.sampler import Prior, sample
from vader_core._internal.models.auto.screen import Screen
from vader_core._internal.models.auto.start import scale_features, start_network
from vader_core._internal.models.posterior.blocks import make_design
from vader_core._internal.models.posterior.fit import Posterior
from vader_core._internal.models.posterior.packed import pack
from vader_core._internal.models.posterior.tags import Tags, find_tags
from vader_core._internal.models.prediction.likeness import distances
from vader_core._internal.network.auto.pathways import Pathways, rise
from vader_core._internal.network.auto.terms import ONE
from vader_core._internal.network.world import World

CPU, QUANTITY = World(torch.device("cpu")), Trait(quantitative=True)


def started(dosages, labels=None):
    """The network with every variant leading and no effect, and its cohort."""
    count = dosages.shape[1]
    people = Labelled(np.arange(len(dosages)), np.zeros(len(dosages)) if labels is None else labels, QUANTITY)
    standardisation = Standardisation.fit(dosages, people.rows)
    packed = pack(dosages, people.rows, standardisation.mean, None, 1)
    gram = make_design(packed, standardisation, people.covariates, widest=512, scratch=None, show=False).gram
    tags, none = find_tags(gram, np.arange(count), len(dosages)), np.zeros(count)
    posterior = Posterior(none, none, none, none, np.arange(count), tags, {})
    model = start_network(posterior, none, [count], standardisation, 0)
    cohort = Cohort(dosages, people, model, CPU)
    scale_features(cohort.features, cohort, standardisation)
    return model, cohort


def prepared(dosages, labels=None):
    """The fill, a cohort, and everyone's features."""
    model, cohort = started(dosages, labels)
    return model.fill, cohort, np.hstack([block for _, block in cohort]).astype(float)


def test_a_filled_dosage_is_its_regression_on_the_variants_that_are_there():
    dosages = linked_dosages(3000, 6)
    holed = dosages.copy()
    holed[:, [2, 3]] = MISSING
    filled, rest = prepared(dosages)[0](torch.from_numpy(holed)).numpy(), dosages[:, [0, 1, 4, 5]] * 1.0
    expected = Ridge(0.02 * 3000).fit(scale(rest), dosages[:, [2, 3]] * 1.0).predict(scale(rest)).clip(0, 254)
    assert np.allclose(filled[:, [2, 3]], expected, atol=0.51)
    assert (filled[:, [0, 1, 4, 5]] == rest).all()


def test_filling_beats_the_mean_all_along_a_long_genome_and_falls_back_on_it():
    dosages = linked_dosages(1000, 300)
    fill, holed = prepared(dosages)[0], dosages.copy()
    holed[1:, ::7], holed[0] = MISSING, MISSING
    filled = fill(torch.from_numpy(holed)).numpy().astype(float)
    assert ((filled - dosages)[1:, ::7].var(axis=0) < 0.3 * dosages[:, ::7].var(axis=0)).all()
    assert np.allclose(filled[0], dosages.mean(axis=0), atol=0.51)


def test_a_cohort_too_large_to_keep_shows_the_same_features(monkeypatch):
    dosages = linked_dosages(2500, 6)
    dosages[np.random.default_rng(1).random(dosages.shape) < 0.05] = MISSING
    monkeypatch.setattr("vader_core._internal.models.auto.cohort._CACHED_VALUES", 0)
    fill, cohort, features = prepared(dosages)
    stored = torch.from_numpy(dosages)
    assert np.allclose(features[:12], cohort.features(stored, fill(stored))[:12], atol=1e-6)
    assert (features[ONE] == 1).all()


def test_a_cohorts_tokens_are_the_networks():
    dosages, rng = linked_dosages(300, 70), np.random.default_rng(1)
    model, cohort = started(dosages)
    tags = Tags(*(getattr(model.fill, name).numpy()[::2] for name in Tags._fields))  # the rest stay missing
    effects, sizes = rng.normal(size=70), [1, 40, 9, 20]
    posterior = Posterior(
        effects, effects, effects, np.repeat([3, 0, 1, 2.0], sizes), np.arange(70), tags, {}
    )
    model = start_network(posterior, effects, sizes, Standardisation.fit(dosages, cohort.people.rows), 0)
    for missing in 0, 0.1:
        dosages[rng.random(dosages.shape) < missing] = MISSING
        filled = model.fill(torch.from_numpy(dosages))
        tokens = Cohort(dosages, cohort.people, model, CPU).tokens
        assert tokens.shape == (300, 4) and np.allclose(tokens, model.tokens(filled, None), atol=1e-4)
        assert np.allclose(tokens[:, 0], model.standardise(filled).numpy() @ effects, atol=1e-4)


@pytest.mark.parametrize("least", [0, 2**30], ids=["compiled", "plain"])
def test_the_passes_over_dosages_give_what_numpy_does(monkeypatch, least):
    rng = np.random.default_rng(0)
    dosages, rows = rng.integers(0, 256, (1400, 2100), np.uint8), rng.permutation(1400)[:1200]
    dosages[:, :2] = 254, MISSING
    columns, records = rng.integers(2100, size=300), rng.integers(-1, 2100, 300)
    plain = Standardisation.fit(dosages, rows)
    monkeypatch.setattr("vader_core._internal.data.dosages._SMALL", least)
    found, values = Standardisation.fit(dosages, rows), np.ma.masked_equal(dosages[rows], MISSING) / 127
    assert (found.mean == plain.mean).all() and (found.sd == plain.sd).all()
    assert np.allclose(found.mean, values.mean(axis=0).filled(0))
    assert np.allclose(found.sd, values.std(axis=0).filled(0)) and not found.sd[:2].any()
    assert (np.vstack([*blocks(dosages, rows, columns)]) == dosages[rows][:, columns]).all()
    for by_variant in dosages.T, dosages.T.copy():
        expected = np.where(records < 0, MISSING, dosages[rows][:, records])
        assert (VariantMajor(by_variant, records)[rows] == expected).all()


def test_a_dominance_deviation_is_what_the_dosage_leaves_of_heterozygosity():
    dosages = linked_dosages(500, 3)
    dosages[:, 2] = 254 * (dosages[:, 2] > 0)  # inbred
    features = prepared(dosages)[2]
    x, heterozygous = dosages[:, :1] * 1.0, dosages[:, 0] == 127
    residuals = heterozygous - LinearRegression().fit(x, heterozygous).predict(x)
    assert np.allclose(features[3], residuals / np.sqrt(residuals.var() + 0.02), atol=1e-4)
    assert not features[5].any()


def test_the_sampler_finds_the_posterior_mean_that_enumeration_does():
    rng, variances, weights = np.random.default_rng(0), np.array([0, 0.01, 0.5]), np.array([0.6, 0.3, 0.1])
    x = rng.normal(size=(60, 4)) + rng.normal(size=(60, 1))
    y = x @ [0.6, 0, 0.15, 0] + rng.normal(size=60)
    odds, means = [], []
    for components in map(list, product(range(3), repeat=4)):
        covariance = x * variances[components] @ x.T + np.eye(60)
        odds.append(weights[components].prod() * multivariate_normal(cov=covariance).pdf(y))
        means.append(variances[components] * (x.T @ np.linalg.solve(covariance, y)))
    prior = Prior(np.zeros(4, int), variances, 1e9 * weights[None], np.zeros((1, 3)))
    found = sample((x.T @ x).astype(np.float32), x.T @ y, np.zeros(4), prior, rng, sweeps=8000, precision=1.0)
    assert np.allclose(found.mean, np.average(means, axis=0, weights=odds), atol=0.01)


@pytest.mark.parametrize("at_once", [1, 3, 6])
def test_the_screen_tests_every_pair_and_triple_once(monkeypatch, at_once):
    for name in "_STRIP", "_MIDDLES":
        monkeypatch.setattr(f"vader_core._internal.models.auto.screen.{name}", at_once)
    dosages, residuals = linked_dosages(2500, 6), np.random.default_rng(1).normal(size=2500)
    _, cohort, features = prepared(dosages)
    known = KnownEffects(np.arange(6), np.zeros(6, bool), np.empty((0, 2), int))
    screen, ranked = Screen(cohort, residuals, known, np.ones(12, bool)), np.array([3, 0, 5, 1, 4, 2])
    found = []
    for tested in [screen.pairs(ranked), *screen.triples(ranked)]:
        rows = zip(*(x.ravel() for x in np.broadcast_arrays(*tested)), strict=True)
        found += [(tuple(sorted(f for f in factors if f != ONE)), z) for *factors, z in rows if z]
    terms = [*combinations(range(6), 2), *combinations(range(6), 3)]
    assert sorted(term for term, _ in found) == sorted(terms)
    for term, z in found:
        scores = features[list(term)].prod(axis=0) * residuals
        assert z == pytest.approx(abs(scores.sum()) / np.linalg.norm(scores), abs=1e-3)


def test_a_term_gets_the_family_that_the_known_effects_give_it():
    known = KnownEffects(
        np.array([0, 0, 1, 2, 3, 4, 5, 6]), np.arange(8) > 5, np.array([[2, 3]]), n_covariates=1
    )
    families = {
        (0, ONE, ONE): Family.ADDITIVE,
        (8, ONE, ONE): Family.DOMINANCE,
        (11, 2, ONE): Family.REFINED,
        (1, 0, ONE): Family.LOCAL,
        (4, 2, ONE): Family.HUB,
        (7, 6, ONE): Family.BOTH_STRONG,
        (7, 4, ONE): Family.ONE_STRONG,
        (5, 4, ONE): Family.PAIR,
        (3, 2, 0): Family.EXTENDED,
        (5, 4, 2): Family.TRIPLE,
        (17, 16, ONE): Family.MODERATED,
        (19, 18, ONE): Family.STRONG_TOKENS,
        (90, 17, ONE): Family.TOKENS,
    }
    assert known.family(*np.array(list(families)).T).tolist() == list(families.values())


def test_the_background_is_kernel_ridge_regression_with_its_leave_one_out_scores():
    dosages, rng = linked_dosages(300, 12), np.random.default_rng(0)
    labels = (dosages[:, 0] > 0) * (dosages[:, 9] > 0) + rng.normal(size=300)
    _, cohort, features = prepared(dosages, labels)
    fit = BackgroundFit(cohort, leading_components(cohort, np.ones(12), 256, rng), np.zeros(300))
    related = features[:12].T @ features[:12]
    related /= related.diagonal().mean()
    kernel = 1 + related + 3 * related**2
    expected = KernelRidge(alpha=3, kernel="precomputed").fit(kernel, labels).predict(kernel)
    assert np.allclose(fit.scores(cohort), expected, atol=0.01)
    inverse = np.linalg.inv(kernel + 3 * np.eye(300))
    left_out = labels - inverse @ labels / inverse.diagonal()
    correlations = [np.corrcoef(labels, scores)[0, 1] for scores in (fit.held_out(rng), left_out, expected)]
    assert abs(correlations[0] - correlations[1]) < 0.25 * (correlations[2] - correlations[1])


def test_a_pathway_is_shared_among_its_variants_as_they_make_up_its_burden():
    pathways = Pathways(1, 2)
    pathways.variants[:], pathways.weight[:] = torch.tensor([0, 2]), torch.tensor([1.0, 2.0])
    pathways.bias[:], pathways.height[:] = -1, 3
    features = torch.tensor([[1.0, 2.0], [9.0, 9.0], [1.0, -1.0]])  # burdens of 3 and 0
    risen, slope = 3 * (sigmoid(2.0) - sigmoid(-1.0)), 3 * sigmoid(1.0) * sigmoid(-1.0)
    assert np.allclose(pathways(features), [risen, 0], atol=1e-6)
    expected = [[risen / 3, 2 * slope], [2 * risen / 3, -2 * slope]]
    assert np.allclose(pathways.contributions(features), expected, atol=1e-3)


@pytest.mark.parametrize("trait", [Trait(), QUANTITY, Onset()])
def test_the_search_for_pathways_has_the_slopes_that_autograd_finds(trait):
    rng = np.random.default_rng(0)
    point, batch = rng.normal(0, 0.3, (4, 7)), np.vstack([rng.normal(size=(7, 50)), rng.random(50) < 0.4])
    batch[5] = 1
    given, (inputs, _, offset, labels) = (
        torch.tensor(point, requires_grad=True),
        torch.tensor(batch).split([5, 1, 1, 1]),
    )
    weight, bias, height, linear, level = search._parts(given)
    loss = trait.summed_loss(labels, offset + level + linear @ inputs + height @ rise(weight @ inputs, bias))
    assert np.allclose(search._loss_slopes(point, trait, batch), torch.autograd.grad(loss, given)[0])
    penalty = 0.7 * search._LASSO * weight.abs().sum() + search._HEIGHT * height.abs().sum()
    penalty += 0.3 * search._LOG * (weight.abs() / search._KNEE).log1p().sum()
    penalty += search._LINEAR * (linear.abs() / 0.02).log1p().sum()
    assert np.allclose(search._penalty_slopes(point, 0.3, 0.02), torch.autograd.grad(penalty, given)[0])


@pytest.mark.parametrize("own_frequencies", [False, True])
def test_a_distance_is_that_of_the_called_genotypes_over_what_chance_gives(own_frequencies):
    rng = np.random.default_rng(0)
    expected = rng.uniform(0.05, 1.95, (90, 4000) if own_frequencies else 4000)
    calls, called = rng.binomial(2, expected / 2, (90, 4000)), np.ones((90, 4000), bool)
    called[50:] = rng.random((40, 4000)) < 0.7
    variance = expected * (1 - expected / 2)
    weights = called / (variance + 0.1)
    plain = (weights * (calls - expected) ** 2).sum(axis=1) / (weights * variance).sum(axis=1)
    found = distances(np.where(called, 127 * calls, MISSING).astype(np.uint8), expected)
    assert np.allclose(found, np.c_[plain, called.mean(axis=1)], atol=1e-4)


def test_many_validation_people_overrule_the_blends_beliefs_and_few_do_not():
    rng = np.random.default_rng(0)
    columns = rng.normal(size=(2, 20_000))
    labels = 1.0 * (rng.random(20_000) < sigmoid(0.9 * columns[0] - columns[1]))

    def weights(count):
        people = Labelled(np.arange(count), labels[:count])
        return blend.blend(people, np.zeros(count), columns[:, :count], [blend.UNPROVEN, blend.UNPROVEN])[0]

    assert weights(20_000)[1] == 0 and 0.65 < weights(20_000)[0] < 0.85  # less, without the second column
    assert np.allclose(weights(1), [0.5, 0.5], atol=0.25)


def test_threads_keep_the_order_of_batches_and_leave_torch_as_it_was():
    data, rows = SimpleNamespace(ids=[], dosages=np.empty((0, 0))), np.arange(1000)
    torch.set_num_threads(2)
    batches = scoring._batches(np.square, data, rows, World(torch.device("cpu")), 7, 3)
    first = next(batches)
    assert torch.get_num_threads() == 2
    assert (np.concatenate([first, *batches]) == rows**2).all()
