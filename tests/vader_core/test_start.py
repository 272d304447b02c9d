"""The transformer's additive start: its lasso, the weights that it gives, and DARTH after training."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
import torch
from safetensors.torch import load_file
from sklearn.linear_model import Lasso
from torch.testing import assert_close

import vader_core
from patch_sets import TINY
from vader_core._internal.data import dosages as stored
from vader_core._internal.data.split import Phenotypes, read_split
from vader_core._internal.models import start
from vader_core._internal.models.method import Job
from vader_core._internal.network.darth import darth_scores
from vader_core._internal.network.settings import load_settings
from vader_core._internal.network.trainer import Trainer
from vader_core._internal.network.vader import Vader
from vader_core._internal.network.world import World

PEOPLE, PATCHES, SIZE = 2000, 12, 3
SPLIT = np.resize(["train", "train", "train", "validation"], PEOPLE)
ADDITIVE = TINY | {"start": "additive", "device": "cpu"}


class Cohort:
    """The first variant of each patch has an effect, and the second is in LD with it."""

    def __init__(self):
        self.rng = rng = np.random.default_rng(0)
        dosages = rng.binomial(2, 0.4, (PEOPLE, PATCHES, SIZE)).astype(float)
        dosages[..., 1] = np.where(rng.random((PEOPLE, PATCHES)) < 0.7, dosages[..., 0], dosages[..., 1])
        self.parts = (dosages[..., 0] - 0.8) * np.linspace(-0.8, 1, PATCHES)
        self.dosages = dosages.reshape(PEOPLE, -1)
        self.dosages[rng.random(self.dosages.shape) < 0.01] = np.nan
        self.dosages[:, 2], self.dosages[:, 5] = 1, np.nan
        names = [f"1:{patch * 250_000 + i + 1}:A:G" for patch in range(PATCHES) for i in range(SIZE)]
        self.data = vader_core.Dataset.from_arrays(
            self.dosages, variants=names, ids=[f"P{i}" for i in range(PEOPLE)]
        )
        self.status = (self.parts.sum(1) + rng.logistic(size=PEOPLE) > 1).astype(int)
        self.height = self.parts.sum(1) + rng.normal(size=PEOPLE)

    def table(self, trait):
        return pl.DataFrame({"IID": self.data.ids, "split": SPLIT, "trait": trait})

    def job(self, folder, trait):
        self.table(trait).write_csv(folder / "pheno.tsv", separator="\t")
        given = Phenotypes(pheno=folder / "pheno.tsv", trait="trait", split_column="split")
        return Job(self.data, read_split(given, self.data.ids), World(torch.device("cpu")))

    def fit(self, trait, **settings):
        labels = {"pheno": self.table(trait), "trait": "trait", "split_column": "split"}
        return vader_core.fit(self.data, **labels, preset="small", batch_size=50, device="cpu", **settings)


@pytest.fixture
def cohort():
    return Cohort()


def r(first, second):
    return np.corrcoef(np.ravel(first), np.ravel(second))[0, 1]


def started(job, **changes):
    model = Vader(load_settings("small", changes=changes), [SIZE] * PATCHES, job.standardise())
    start.start_additive(model, job, job.standardise())
    return model.eval().requires_grad_(False)


def test_only_small_starts_additive_unasked():
    assert [load_settings(preset).start for preset in ("small", "paper")] == ["additive", "random"]


def test_the_effects_are_the_lasso_that_validates_best(cohort, tmp_path, monkeypatch):
    monkeypatch.setattr(stored, "_BLOCK_BYTES", 700 * PATCHES * SIZE)  # three blocks
    job = cohort.job(tmp_path, cohort.height)
    (x, y), (held, truth) = (
        (job.standardise().apply(cohort.data.dosages[part.rows]), part.labels - part.labels.mean())
        for part in (job.split.train, job.split.validation)
    )
    fits = [Lasso(z * y.std() / len(y) ** 0.5, tol=1e-6).fit(x, y).coef_ for z in start.PENALTIES]
    best = min(fits, key=lambda effects: np.square(held @ effects - truth).sum())
    effects = start.additive_effects(job, job.standardise()).numpy()
    assert np.allclose(effects, best, atol=1e-3)
    assert effects[2] == effects[5] == 0  # constant, and never called


def test_the_lasso_converges_when_all_variants_are_in_ld(cohort, tmp_path):
    first = cohort.rng.binomial(2, 0.4, PEOPLE)
    copies = np.repeat(127 * first[:, None], PATCHES * SIZE, axis=1).astype(np.uint8)
    job = cohort.job(tmp_path, first + cohort.rng.normal(0, first.std(), PEOPLE))
    job = replace(job, data=replace(cohort.data, dosages=copies))
    assert float(start.additive_effects(job, job.standardise()).sum()) == pytest.approx(0.5**0.5, abs=0.06)


def test_the_effects_leave_out_what_the_covariates_explain(cohort, tmp_path):
    job = cohort.job(tmp_path, cohort.height)
    offset = (cohort.parts[:, -1] / job.split.trait.sd).astype(np.float32)
    parts = {name: getattr(job.split, name) for name in ("train", "validation")}
    split = replace(job.split, **{name: replace(x, offset=offset[x.rows]) for name, x in parts.items()})
    plain, adjusted = (start.additive_effects(x, job.standardise()) for x in (job, replace(job, split=split)))
    assert plain[-SIZE] > 0.3
    assert abs(adjusted[-SIZE]) < 0.05
    assert float(adjusted[0]) == pytest.approx(float(plain[0]), abs=0.03)


@pytest.mark.parametrize(
    "shape",
    [{}, {"layers": 1}, {"layers": 12, "width": 48}, {"width": 30, "head_width": 4, "registers": 0}],
    ids=str,
)
@pytest.mark.parametrize("trait", ["status", "height"])
def test_before_training_the_network_predicts_and_explains_the_truth(cohort, tmp_path, shape, trait):
    job = cohort.job(tmp_path, getattr(cohort, trait))
    model, people = started(job, **shape), torch.from_numpy(cohort.data.dosages[:150])
    outputs, truth = model(people).numpy(), cohort.parts[:150].sum(1)
    expected = truth - 1 if trait == "status" else (truth - job.split.trait.mean) / job.split.trait.sd
    assert r(outputs, expected) > 0.9
    assert 0.25 < outputs.std() / expected.std() < 1.1  # shrunk by the penalty and the norms
    assert outputs.mean() == pytest.approx(expected.mean(), abs=0.4)
    assert r(darth_scores(model, people), cohort.parts[:150].clip(min=0)) > 0.8


def test_a_network_too_narrow_for_the_start_says_so(cohort, tmp_path, caplog):
    started(cohort.job(tmp_path, cohort.status), width=2)
    assert "needs a width of at least 4" in caplog.text


@pytest.mark.slow
def test_darth_repeats_between_seeds_and_matches_the_truth(cohort):
    first, second = (
        cohort.fit(cohort.status, seed=seed, epochs=4)
        .darth(cohort.data, min_coverage=0)
        .drop("IID")
        .to_numpy()
        for seed in (1, 2)
    )
    assert r(first.mean(0), second.mean(0)) > 0.9
    assert r(first, second) > 0.9
    assert r(first, cohort.parts.clip(min=0)) > 0.8


@pytest.mark.slow
def test_an_interaction_is_learnt_when_the_lasso_finds_nothing(cohort, monkeypatch):
    monkeypatch.setattr(start, "PENALTIES", (100.0,))
    product = np.nan_to_num((cohort.dosages[:, 0] - 0.8) * (cohort.dosages[:, 9] - 0.8))
    model = cohort.fit(product + cohort.rng.normal(0, 0.2, PEOPLE), epochs=6)
    assert model.manifest["validation_r2"] > 0.6


@pytest.mark.slow
def test_a_null_trait_scores_by_chance(cohort):
    model = cohort.fit(cohort.rng.permutation(cohort.status), epochs=2)
    assert model.manifest["validation_auc"] == pytest.approx(0.5, abs=0.08)
    assert np.isfinite(model.darth(cohort.data).drop("IID").to_numpy()).all()


def weights(cohort, run, **options):
    vader_core.train(cohort.patches, **cohort.labels, output=run, **ADDITIVE | options)
    return load_file(run / "weights.safetensors")


@pytest.mark.slow
def test_a_resumed_training_skips_the_lasso_and_ends_the_same(tiny_cohort, tmp_path, monkeypatch):
    whole = weights(tiny_cohort, tmp_path / "whole")
    run_epoch = Trainer.run_epoch

    def only_once(trainer, advance):
        if trainer.history:
            raise KeyboardInterrupt
        return run_epoch(trainer, advance)

    with monkeypatch.context() as patched, pytest.raises(KeyboardInterrupt):
        patched.setattr(Trainer, "run_epoch", only_once)
        weights(tiny_cohort, tmp_path / "run")
    monkeypatch.delattr(start, "additive_effects")
    assert_close(weights(tiny_cohort, tmp_path / "run", resume=True), whole, atol=0, rtol=0)


@pytest.mark.slow
def test_two_processes_start_as_one_does(tiny_cohort, tmp_path):
    still = {"epochs": 1, "learning_rate": 1e-9}
    one, two = (weights(tiny_cohort, tmp_path / str(n), nproc=n, **still) for n in (1, 2))
    assert_close(two, one, atol=5e-3, rtol=0)
