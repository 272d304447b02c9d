"""The default model, from `train` to `darth`, on traits whose causes are known."""

import json
import shutil
import sys
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
import torch
from safetensors.torch import load_file, save_file
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import r2_score, roc_auc_score

import vader_core
from patch_sets import TINY_AUTO, read_result, write_patch_set, write_pheno
from vader_core import UserError
from vader_core._internal.models.model import load, network
from vader_core._internal.network.auto.attention import PairAttention
from vader_core._internal.network.trainer import Trainer

PEOPLE, SIZES = 3000, [3] * 8
SPLIT = np.resize(["train", "train", "train", "validation", "test"], PEOPLE)
TEST = SPLIT == "test"


def genotypes(people=PEOPLE, variants=24):
    return np.random.default_rng(0).binomial(2, 0.5, (people, variants)).astype(float)


def noise(people=PEOPLE):
    return np.random.default_rng(1).normal(size=people)


def fit(folder, dosages, trait, *, sizes=SIZES, split=SPLIT, columns=None, options=None, **settings):
    patches, run = folder / "patches", folder / "run"
    if not patches.exists():
        write_patch_set(patches, dosages, sizes)
    pheno = write_pheno(folder / "pheno.tsv", trait=trait, split=split, **columns or {})
    labels = {"pheno": pheno, "trait": "trait", "split_column": "split"} | (options or {})
    vader_core.train(patches, **labels, output=run, **TINY_AUTO | settings, device="cpu")
    vader_core.predict(run, patches, output=folder / "scores.tsv", device="cpu", force=True)
    return SimpleNamespace(
        run=run,
        patches=patches,
        scores=read_result(folder / "scores.tsv")["genetic_score"].to_numpy(),
        terms=pl.read_csv(run / "terms.tsv", separator="\t"),
        manifest=json.loads((run / "manifest.json").read_text()),
    )


def name(variant):
    return f"1:{variant // 3 * 250_000 + variant % 3 + 1}:A:G"


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    """A quantity with an additive, a dominant, a paired and a three-way cause. Variant 1 tags variant 0."""
    dosages = genotypes()
    dosages[:, 1] = np.where(np.arange(PEOPLE) % 21 == 0, dosages[:, 1], dosages[:, 0])
    x = dosages - 1
    value = x[:, 0] + (x[:, 3] == 0) + x[:, 6] * x[:, 9] + x[:, 12] * x[:, 15] * x[:, 18]
    found = fit(tmp_path_factory.mktemp("planted"), dosages, 50 + 10 * (value + noise() / 2), rounds=2)
    return SimpleNamespace(**vars(found), dosages=dosages, value=50 + 10 * value)


@pytest.mark.slow
def test_planted_terms_are_found_named_and_sized(planted):
    expected = {
        ("additive", name(0)): 10 * 0.5**0.5,
        ("dominance", f"het({name(3)})"): 5,
        ("pair", f"{name(6)} {name(9)}"): 5,
        ("triple", f"{name(12)} {name(15)} {name(18)}"): 10 * 0.5**1.5,
    }
    found = {(kind, variants): effect for kind, variants, _, effect in planted.terms.head(4).rows()}
    assert found == pytest.approx(expected, rel=0.12)
    assert r2_score(planted.value[TEST], planted.scores[TEST]) > 0.98


def test_darth_less_protective_darth_is_the_score_patch_by_patch(planted, tmp_path):
    tables = []
    for protective in False, True:
        output = tmp_path / f"{protective}.tsv"
        vader_core.darth(planted.run, planted.patches, output=output, protective=protective)
        tables.append(read_result(output).drop("IID").to_numpy())
    assert min(table.min() for table in tables) == 0
    signed, x = (tables[0] - tables[1]) * planted.manifest["quantitative"]["sd"], planted.dosages - 1
    assert np.ptp(planted.scores - signed.sum(axis=1)) < 0.01
    for patch, share in (0, x[:, 0]), (2, x[:, 6] * x[:, 9] / 2), (7, 0):
        assert np.std(signed[:, patch] - 10 * share) < 0.5


def test_every_path_adds_its_part_to_the_contributions(planted):
    model, dosages = (
        network(load(planted.run), torch.device("cpu")),
        np.load(planted.patches / "dosages.npy"),
    )
    generator, epistasis = torch.Generator().manual_seed(0), model.epistasis
    epistasis.pathways, epistasis.background = (
        type(epistasis.pathways)(2, 3),
        type(epistasis.background)(24, 4),
    )
    model.attention = attention = PairAttention(1, 2, 6, 5)
    for values in [
        *epistasis.pathways.buffers(),
        *epistasis.background.buffers(),
        attention.key,
        attention.weight,
    ]:
        values.copy_(
            torch.rand(values.shape, generator=generator) * (1 if values.is_floating_point() else 24)
        )
    attention.variants[:], attention.token[3:], attention.patches[1] = torch.arange(6), 1, 1
    attention.pairs[:] = torch.tensor([[0, 0], [1, 0], [1, 3], [0, 2], [2, 3]])
    dosages, age = torch.from_numpy(dosages[:50]), torch.randn(50, 1, generator=generator)
    dosages[::3, ::5] = 255
    assert (model(dosages, age) - model(dosages)).std() > 0.1
    for covariates in None, age:
        parts = model.contributions(dosages, covariates)
        assert torch.allclose(parts.sum(1) + epistasis.terms.intercept, model(dosages, covariates), atol=1e-3)


def test_an_absent_variant_is_made_up_for_by_its_tag(planted, tmp_path):
    dosages = planted.dosages.copy()
    dosages[:, 0] = np.nan
    scores = vader_core.predict(
        planted.run, write_patch_set(tmp_path / "new", dosages, SIZES), min_coverage=0
    )
    assert r2_score(planted.value, scores["score"]) > 0.92  # its mean would leave 0.56


def test_one_person_scores_as_among_all(planted, tmp_path):
    alone = write_patch_set(tmp_path / "new", planted.dosages[7:8], SIZES)
    vader_core.predict(planted.run, alone, output=tmp_path / "o")
    assert read_result(tmp_path / "o")["score"].item() == pytest.approx(planted.scores[7], abs=1e-3)


@pytest.mark.parametrize(
    "tensor", ["epistasis.terms.factors", "epistasis.variants", "fill.tags", "fill.variants"]
)
def test_weights_that_name_no_variant_are_refused(planted, tmp_path, tensor):
    run = shutil.copytree(planted.run, tmp_path / "run")
    tensors = load_file(planted.run / "weights.safetensors")
    save_file(tensors | {tensor: tensors[tensor] + 100}, run / "weights.safetensors")
    with pytest.raises(UserError, match="does not belong"):
        vader_core.predict(run, planted.patches, output=tmp_path / "o")


@pytest.mark.slow
def test_a_threshold_on_many_variants_is_found_as_a_pathway(tmp_path):
    dosages = genotypes()
    value = 1.0 * (dosages[:, 0:24:3].sum(axis=1) > 9)
    found = fit(tmp_path, dosages, value + noise() / 3, rounds=0, pathways=8)
    kind, variants = found.terms.row(0)[:2]
    assert (kind, variants.split()) == ("pathway", [f"ALT({name(j)})" for j in range(0, 24, 3)])
    assert r2_score(value[TEST], found.scores[TEST]) > 0.9  # a sum of dosages reaches 0.45


@pytest.mark.slow
def test_many_weak_pairs_are_left_to_the_background(tmp_path):
    x = genotypes() - 1
    value = (x @ np.triu(np.random.default_rng(2).normal(size=(24, 24)), 1) * x).sum(axis=1)
    found = fit(tmp_path, x + 1, value + value.std() * noise(), rounds=0)
    assert found.manifest["blend"]["background"] > 0.6
    assert r2_score(value[TEST], found.scores[TEST]) > 0.7


@pytest.mark.slow
def test_a_trait_that_is_not_genetic_gets_flat_scores(tmp_path):
    found = fit(tmp_path, genotypes(), 1 * (noise() > 0))
    assert found.scores.std() < 0.1 and read_result(found.run / "pairs.tsv").is_empty()


@pytest.mark.slow
def test_a_variant_gets_no_credit_for_a_covariate_that_it_follows(tmp_path):
    dosages, rng = genotypes(), np.random.default_rng(2)
    ancestry = dosages[:, 5] + rng.normal(size=PEOPLE)
    status = 1 * (ancestry + dosages[:, 0] + rng.logistic(size=PEOPLE) > 2)
    found = fit(tmp_path, dosages, status, columns={"pc": ancestry}, options={"covariates": ["pc"]})
    slopes = np.linalg.lstsq(dosages - 1, found.scores - found.scores.mean())[0]
    assert slopes[[0, 5]] == pytest.approx([1, 0], abs=0.2)
    (term,) = found.manifest["covariates"]["terms"]
    assert term["coefficient"] / term["sd"] == pytest.approx(1, abs=0.15)


@pytest.mark.slow
def test_covariates_that_nearly_repeat_each_other_are_fitted_in_full(tmp_path, monkeypatch):
    monkeypatch.setattr(
        "vader_core._internal.models.auto.fit._SWEEP_WORK", 0
    )  # as few sweeps as a large study gets
    dosages, age = genotypes(), np.random.default_rng(2).uniform(50, 70, PEOPLE)
    trait, columns = dosages[:, 0] + (age - 60) ** 2 / 30 + noise(), {"age": age, "age2": age**2}
    found = fit(tmp_path, dosages, trait, columns=columns, options={"covariates": list(columns)}, rounds=0)
    train, sd = SPLIT == "train", found.manifest["quantitative"]["sd"]
    expected = LinearRegression().fit(np.c_[age, age**2, dosages[:, 0]][train], trait[train]).coef_[:2]
    effects = [sd * term["coefficient"] / term["sd"] for term in found.manifest["covariates"]["terms"]]
    assert effects == pytest.approx(expected, rel=0.08)


@pytest.mark.slow
def test_a_category_of_two_cases_is_not_taken_for_certain(tmp_path):
    site, status = np.where(np.arange(PEOPLE) < 2, "small", "large"), 1 * (noise() > 0)
    status[:2] = 1
    found = fit(tmp_path, genotypes(), status, columns={"site": site}, options={"covariates": ["site"]})
    term = next(term for term in found.manifest["covariates"]["terms"] if term["sd"])
    assert 0.5 < term["coefficient"] / term["sd"] < 3


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_a_rare_variant_of_high_risk_for_a_rare_disease_gets_its_odds_ratio(tmp_path, seed):
    people, rng = 12_000, np.random.default_rng(seed)
    dosages, split = genotypes(people), np.resize(SPLIT, people)
    dosages[:, 0] = rng.binomial(2, 0.004, people)
    status = 1 * (5 * dosages[:, 0] + dosages[:, 3] / 2 + rng.logistic(size=people) > 5.2)
    found = fit(tmp_path, dosages, status, split=split, rounds=0, background_rank=0, epochs=1)
    causes, train = dosages[:, [0, 3]], split == "train"
    expected = LogisticRegression(C=1e6).fit(causes[train], status[train]).coef_[0, 0]
    assert LinearRegression().fit(causes, found.scores).coef_[0] == pytest.approx(expected, rel=0.2)


@pytest.mark.slow
def test_effects_without_errors_help_few_training_people_and_reversed_ones_stop(tmp_path):
    dosages, betas = genotypes(1000, 200), np.random.default_rng(2).normal(size=200)
    value, split = dosages @ betas, np.resize(["train", "validation", "test", "test", "test"], 1000)
    table = write_patch_set(tmp_path / "patches", dosages, [10] * 20) / "variants.tsv"

    def accuracy(sign, **settings):
        pl.read_csv(table, separator="\t").with_columns(beta=sign * betas).write_csv(table, separator="\t")
        shutil.rmtree(tmp_path / "run", ignore_errors=True)
        found = fit(
            tmp_path, dosages, value + value.std() * noise(1000), split=split, additive=True, **settings
        )
        return np.corrcoef(value[split == "test"], found.scores[split == "test"])[0, 1]

    assert accuracy(1) > 0.9
    with pytest.raises(UserError, match=r"signs are reversed.*--no-gwas"):
        accuracy(-1)
    assert 0.4 < accuracy(-1, gwas=False) < 0.75


@pytest.mark.slow
@pytest.mark.parametrize(("people", "variants"), [(12, 1), (12, 30), (200, 2)])
def test_the_smallest_studies_train_with_constant_and_missing_variants(tmp_path, people, variants):
    status, split = np.resize([0, 1], people), np.resize(["train", "train", "validation"], people)
    dosages = np.c_[2 * status, genotypes(people, variants - 1), np.ones(people), np.full(people, np.nan)]
    found = fit(
        tmp_path, dosages, status, sizes=[variants, 1, 1], split=split, rounds=3, pathways=people // 200
    )
    assert np.isfinite(found.scores).all() and roc_auc_score(status, found.scores) == 1


@pytest.mark.slow
def test_a_resumed_training_keeps_each_step_and_equals_an_unbroken_one(tiny_cohort, tmp_path, monkeypatch):
    def train(run, **settings):
        options = {"output": tmp_path / run, "resume": True} | TINY_AUTO | settings
        vader_core.train(tiny_cohort.patches, **tiny_cohort.labels, **options, device="cpu")
        return (tmp_path / run / "weights.safetensors").read_bytes()

    unbroken = train("unbroken")
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr("vader_core._internal.models.auto.method.fit_regression", lambda *_: sys.exit())
        train("run")
    monkeypatch.delattr("vader_core._internal.models.auto.method.fit_posteriors")
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(Trainer, "run_epoch", lambda *_: sys.exit())
        train("run")
    monkeypatch.delattr("vader_core._internal.models.auto.regression.Stages")
    with pytest.raises(UserError, match="rounds"):
        train("run", rounds=2)
    assert train("run") == unbroken


@pytest.mark.slow
def test_two_processes_fit_what_one_does(planted, tmp_path):
    trait = planted.value + 5 * noise()
    found = fit(tmp_path, planted.dosages, trait, options={"nproc": 2}, rounds=2)
    assert found.terms["variants"].head(4).sort().equals(planted.terms["variants"].head(4).sort())
    assert r2_score(planted.scores, found.scores) > 0.995
