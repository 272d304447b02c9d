"""Training in one process: the recipe, the saved run, resuming and failures."""

import json
import resource
import shutil
from contextlib import contextmanager

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from sklearn.metrics import roc_auc_score
from torch.nn.functional import binary_cross_entropy_with_logits
from torch.testing import assert_close

import vader_core
from bench.plain_vader import PlainVader
from patch_sets import TINY, read_result, write_patch_set, write_pheno
from vader_core import UserError
from vader_core._internal.data.dosages import Labelled, Standardisation
from vader_core._internal.network.devices import choose_device, people_that_fit
from vader_core._internal.network.settings import Settings
from vader_core._internal.network.trainer import Trainer, TransformerTrainer, learning_rate
from vader_core._internal.network.vader import Vader
from vader_core._internal.network.world import World

RUN_FILES = [
    "history.tsv",
    "manifest.json",
    "patches.tsv",
    "people.tsv",
    "percentiles.tsv",
    "variants.tsv",
    "weights.safetensors",
]


@pytest.fixture
def fit(tiny_cohort, tmp_path):
    """Trains `tmp_path/run` as `tiny_run` was trained, but for the changes given."""

    def train(patches=tiny_cohort.patches, **options):
        defaults = tiny_cohort.labels | {"output": tmp_path / "run", "device": "cpu"}
        vader_core.train(patches, **TINY | defaults | options)
        return tmp_path / "run"

    return train


@contextmanager
def before_epoch(number, action):
    original = Trainer.run_epoch

    def run_epoch(trainer, advance):
        if len(trainer.history) + 1 == number:
            action(trainer)
        return original(trainer, advance)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Trainer, "run_epoch", run_epoch)
        yield


def interrupt(fit, epoch=3):
    def press_ctrl_c(_):
        raise KeyboardInterrupt

    with before_epoch(epoch, press_ctrl_c), pytest.raises(KeyboardInterrupt):
        fit()


def history(run):
    return read_result(run / "history.tsv").drop("people_per_second")


def assert_same_run(found, expected):
    assert sorted(file.name for file in found.iterdir()) == RUN_FILES
    assert history(found).equals(history(expected))
    assert_close(*(load_file(run / "weights.safetensors") for run in (found, expected)), atol=0, rtol=0)


def test_steps_with_accumulation_equal_the_recipe_written_plainly():
    rng, sizes = np.random.default_rng(0), [2, 1, 3]
    dosages, labels = rng.integers(0, 256, (11, 6), dtype=np.uint8), rng.integers(2, size=11).astype("f")
    scale, people = Standardisation.fit(dosages, np.arange(11)), Labelled(np.arange(11), labels)
    shape = {"width": 8, "layers": 2, "heads": 2, "mlp_width": 8, "dropout": 0, "patch_dropout": 0}
    # A large ε makes the step depend on the gradient's scale, and so on averaging and clipping.
    settings = Settings(**shape, micro_batch=3, clip_norm=0.1, epsilon=0.1)
    torch.manual_seed(0)
    model = Vader(settings, sizes, scale)
    plain = PlainVader({n: w.double() for n, w in model.state_dict().items()}, sizes, scale.mean, scale.sd)
    decayed = [
        *plain.patch_weights,
        *(w for n, w in plain.others.items() if "weight" in n and "norm" not in n),
    ]
    spared = [w for w in plain.parameters() if all(w is not other for other in decayed)]
    groups = [{"params": decayed, "weight_decay": 0.1}, {"params": spared, "weight_decay": 0}]
    optimiser = torch.optim.AdamW(groups, 0.05, betas=(0.9, 0.99), eps=0.1)
    trainer, norms = (
        TransformerTrainer(model, settings, dosages, people, people, World(torch.device("cpu"))),
        [],
    )
    for _ in range(8):
        total = trainer.step(np.arange(11), 0.05)
        loss = binary_cross_entropy_with_logits(plain(torch.tensor(dosages)), torch.tensor(labels).double())
        assert total / 11 == pytest.approx(loss.item(), abs=1e-5)
        loss.backward()
        norms.append(torch.nn.utils.clip_grad_norm_(plain.parameters(), 0.1))
        optimiser.step()
        optimiser.zero_grad()
    assert min(norms) < 0.1 < max(norms)
    assert_close(model.projection.weight.double(), torch.cat(list(plain.patch_weights)), atol=1e-5, rtol=0)


def test_the_learning_rate_warms_up_then_follows_a_cosine():
    rates = [learning_rate(step, 295, Settings()) for step in (0, 94, 95, 195, 294)]
    assert rates == pytest.approx([8e-5 / 95, 8e-5, 8e-5, 4e-5, 0], abs=1e-8)
    assert learning_rate(0, 1, Settings()) == learning_rate(4, 10, Settings()) == pytest.approx(8e-5)


def test_the_run_holds_the_best_epoch_and_the_training_peoples_scale(tiny_cohort, fit, tmp_path):
    def forget(trainer):
        trainer.model.head.weight.data *= -1

    with before_epoch(6, forget):
        run = fit()
    vader_core.predict(run, tiny_cohort.patches, output=tmp_path / "scores.tsv", device="cpu")
    scores, chosen = (
        read_result(tmp_path / "scores.tsv")["score"].to_numpy(),
        tiny_cohort.split == "validation",
    )
    aucs = history(run)["validation_auc"]
    assert roc_auc_score(tiny_cohort.status[chosen], scores[chosen]) == pytest.approx(aucs.max())
    assert aucs.max() > 0.9 > aucs[-1]
    variants, training = read_result(run / "variants.tsv"), tiny_cohort.dosages[tiny_cohort.split == "train"]
    assert np.allclose(variants["mean"], np.nanmean(training, axis=0))
    assert np.allclose(variants["sd"], np.nanstd(training, axis=0))
    expected = {f"P{i}": part for i, part in enumerate(tiny_cohort.split) if part != "test"}
    assert (
        dict(vader_core.load(run).recognise([*expected, "P4"]).drop_nulls("split")["IID", "split"].rows())
        == expected
    )
    manifest = json.loads((run / "manifest.json").read_text())
    assert (manifest["method"], manifest["build"], manifest["window_bp"]) == ("vader", "GRCh37", 250_000)


@pytest.mark.slow
def test_test_people_have_no_effect(tiny_cohort, tiny_run, fit, tmp_path):
    test = tiny_cohort.split == "test"
    patches = write_patch_set(
        tmp_path / "p", np.where(test[:, None], 2, tiny_cohort.dosages), tiny_cohort.sizes
    )
    pheno = write_pheno(
        tmp_path / "y.tsv", status=np.where(test, 7, tiny_cohort.status), split=tiny_cohort.split
    )
    assert_same_run(fit(patches, pheno=pheno), tiny_run)


@pytest.mark.slow
def test_sparsity_silences_variants_without_an_effect(fit):
    lengths = {}
    for sparsity in 0, 1.5:
        run = fit(sparsity=sparsity, epochs=12, force=True)
        lengths[sparsity] = load_file(run / "weights.safetensors")["projection.weight"].norm(dim=1)
    assert lengths[1.5].argmax() == 4
    assert lengths[1.5].median() < lengths[0].median() / 3


@pytest.mark.slow
@pytest.mark.parametrize(("name", "value"), [("seed", np.int64(1)), ("beta1", 0.5), ("beta2", 0.5)])
def test_another_seed_or_momentum_gives_another_run(tiny_run, fit, name, value):
    assert not history(fit(**{name: value})).equals(history(tiny_run))


def test_bf16_learns(fit):
    assert history(fit(precision="bf16"))["validation_auc"].max() > 0.9


def test_constant_and_absent_variants_never_reach_the_model(tiny_cohort, fit, tmp_path):
    dosages = tiny_cohort.dosages.copy()
    dosages[:, 0], dosages[:, 1] = 1, np.nan
    run = fit(write_patch_set(tmp_path / "constant", dosages, tiny_cohort.sizes), epochs=1)
    assert read_result(run / "variants.tsv")["sd"][:2].to_list() == [0, 0]
    write_patch_set(tmp_path / "varying", tiny_cohort.dosages, tiny_cohort.sizes)
    for name in "constant", "varying":
        vader_core.predict(run, tmp_path / name, output=tmp_path / f"{name}.tsv")
    assert read_result(tmp_path / "constant.tsv").equals(read_result(tmp_path / "varying.tsv"))
    with pytest.raises(UserError, match="no variant that varies"):
        fit(write_patch_set(tmp_path / "flat", np.ones_like(dosages), tiny_cohort.sizes), force=True)


@pytest.mark.slow
@pytest.mark.parametrize("epoch", [1, 3, 6])
def test_a_resumed_run_equals_an_unbroken_one(tiny_run, fit, tmp_path, epoch):
    interrupt(fit, epoch)
    assert not (tmp_path / "run").exists()
    with before_epoch(epoch - 1, lambda _: pytest.fail("a finished epoch was repeated")):
        assert_same_run(fit(resume=True), tiny_run)
    assert [path.name for path in tmp_path.iterdir()] == ["run"]


@pytest.mark.slow
def test_resume_refuses_other_settings_and_data(tiny_cohort, tiny_run, fit, tmp_path):
    interrupt(fit)
    with pytest.raises(UserError, match="epochs was 6 and is now 7"):
        fit(epochs=7, resume=True)
    with pytest.raises(UserError, match="dosages_checksum was"):
        fit(write_patch_set(tmp_path / "p", tiny_cohort.dosages[::-1], tiny_cohort.sizes), resume=True)
    pheno = write_pheno(tmp_path / "y.tsv", status=1 - tiny_cohort.status, split=tiny_cohort.split)
    with pytest.raises(UserError, match="people_and_labels_checksum was"):
        fit(pheno=pheno, resume=True)
    with pytest.raises(UserError, match=r"unfinished training\. Pass --resume"):
        fit()
    with pytest.raises(UserError, match="has not finished training"):
        vader_core.predict(tmp_path / "run", tiny_cohort.patches, output=tmp_path / "scores.tsv")
    assert_same_run(fit(activation_checkpointing=True, resume=True), tiny_run)


def test_a_finished_run_is_replaced_only_by_force(tiny_run, fit, tmp_path):
    shutil.copytree(tiny_run, tmp_path / "run")
    with before_epoch(1, lambda _: pytest.fail("a finished run was trained again")):
        fit(resume=True)
    with pytest.raises(UserError, match="seed was 0 and is now 1"):
        fit(seed=1, resume=True)
    with pytest.raises(UserError, match="--force"):
        fit()
    interrupt(lambda: fit(force=True))
    assert_same_run(tmp_path / "run", tiny_run)
    assert len(history(fit(epochs=1, force=True))) == 1


def test_a_users_own_folder_is_never_used_for_work(fit, tmp_path):
    (tmp_path / "run.partial").mkdir()
    (tmp_path / "run.partial" / "notes.txt").write_text("mine")
    with pytest.raises(UserError, match="holds other files"):
        fit(force=True)
    assert (tmp_path / "run.partial" / "notes.txt").exists()


@pytest.mark.slow
def test_a_full_disk_leaves_a_checkpoint_that_resumes(tiny_run, fit):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    try:
        with (
            before_epoch(3, lambda _: resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, limits[1]))),
            pytest.raises(OSError, match=r"checkpoint\.safetensors"),
        ):
            fit()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    with before_epoch(2, lambda _: pytest.fail("the checkpoint was lost")):
        assert_same_run(fit(resume=True), tiny_run)


def test_a_loss_that_is_not_finite_stops_and_keeps_the_best_weights(tiny_cohort, tiny_run, fit, tmp_path):
    with (
        before_epoch(4, lambda trainer: trainer.model.cls.data.fill_(torch.inf)),
        pytest.raises(UserError, match=r"finite in epoch 4; .*run has the best weights"),
    ):
        fit()
    assert history(tmp_path / "run").equals(history(tiny_run)[:3])
    vader_core.predict(tmp_path / "run", tiny_cohort.patches, output=tmp_path / "scores.tsv")
    assert read_result(tmp_path / "scores.tsv")["score"].is_finite().all()
    with pytest.raises(UserError, match="finite in epoch 4"):
        fit(resume=True)


def test_diverging_at_once_leaves_nothing(fit, tmp_path):
    with pytest.raises(UserError, match="epoch 1; there are no weights to keep"):
        fit(learning_rate=1e30)
    assert not list(tmp_path.iterdir())


def test_the_best_device_present_is_chosen(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    assert choose_device().type == "mps"
    with pytest.raises(UserError, match="'cuda' is not available"):
        choose_device("cuda")
    monkeypatch.setenv("WORLD_SIZE", "2")  # MPS has no collectives
    assert choose_device().type == "cpu"


@pytest.mark.parametrize(
    ("fixed", "each", "most"), [(4000, 100, 4096), (0, 100, 4096), (0, 1, 50), (0, 40_000, 9)]
)
def test_the_gpu_batch_search_is_not_misled_by_a_fixed_peak(monkeypatch, fixed, each, most):
    """On a pretend GPU of 100,000 bytes, where a small batch peaks at another moment than a large one."""
    peaks = []
    monkeypatch.setattr(torch.cuda, "reset_peak_memory_stats", lambda: None)
    monkeypatch.setattr(torch.cuda, "max_memory_allocated", lambda: peaks[-1])
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda: (100_000, 100_000))
    monkeypatch.setattr(torch.cuda, "memory_reserved", lambda: 0)
    people = people_that_fit(torch.nn.Identity(), lambda n: peaks.append(max(fixed + n, each * n)), most=most)
    assert people == pytest.approx(min(70_000 // each, most), abs=1)
    assert max(peaks) <= 100_000
