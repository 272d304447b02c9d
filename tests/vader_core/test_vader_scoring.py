"""predict and darth on a saved run, and the command line."""

import json
import logging
import resource
import shutil
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
import torch
from click.testing import CliRunner
from polars.selectors import numeric
from safetensors.torch import load_file
from scipy.special import expit

import vader_core
from bench.plain_vader import PlainVader, plain_darth
from patch_sets import flags, read_result, write_patch_set
from vader_core import UserError
from vader_core._internal.cli import main
from vader_core._internal.models import scoring

STEPS = [vader_core.predict, vader_core.darth]


def result(step, run, patches, **options):
    output = patches.with_name(f"{patches.name}.{step.__name__}.tsv")
    step(run, patches, output=output, force=True, **options)
    return pl.read_csv(output, separator="\t", null_values="NA", schema_overrides={"IID": pl.String})


def command(*words):
    return CliRunner().invoke(main, [str(word) for word in words], catch_exceptions=False)


def test_outputs_equal_the_plain_model_built_from_the_runs_files(tiny_cohort, tiny_run, caplog):
    caplog.set_level(logging.INFO)
    variants = read_result(tiny_run / "variants.tsv")
    weights = {name: weight.double() for name, weight in load_file(tiny_run / "weights.safetensors").items()}
    plain = PlainVader(weights, tiny_cohort.sizes, variants["mean"].to_list(), variants["sd"].to_list())
    stored = torch.from_numpy(np.load(tiny_cohort.patches / "dosages.npy"))

    scores = result(vader_core.predict, tiny_run, tiny_cohort.patches, micro_batch=7)
    assert scores.columns[:7] == [
        "IID",
        "score",
        "probability",
        "genetic_score",
        "percentile",
        "coverage",
        "split",
    ]
    assert scores["IID"].to_list() == [f"P{i}" for i in range(len(stored))]
    assert np.allclose(scores["score"], plain(stored).detach(), atol=1e-5)
    line = json.loads((tiny_run / "manifest.json").read_text())["calibration"]
    assert np.allclose(scores["probability"], expit(line["intercept"] + line["slope"] * scores["score"]))
    assert "not an absolute risk" in caplog.text

    for sign in 1, -1:
        table = result(vader_core.darth, tiny_run, tiny_cohort.patches, protective=sign < 0)
        assert table.columns == ["IID", *read_result(tiny_run / "patches.tsv")["patch"]]
        assert np.allclose(table.drop("IID"), plain_darth(plain, stored, sign=sign), atol=1e-5)


def test_darth_finds_the_causal_patch_in_cases(tiny_cohort, tiny_run):
    table = result(vader_core.darth, tiny_run, tiny_cohort.patches)
    assert table.drop("IID").to_numpy()[tiny_cohort.status == 1].mean(axis=0).argmax() == 2


@pytest.mark.parametrize("step", STEPS)
def test_a_person_scores_the_same_alone_as_among_ten_thousand(tiny_cohort, tiny_run, tmp_path, step):
    dosages = np.random.default_rng(0).binomial(2, 0.9, (10_000, sum(tiny_cohort.sizes)))
    crowd = result(step, tiny_run, write_patch_set(tmp_path / "crowd", dosages, tiny_cohort.sizes))
    alone = result(step, tiny_run, write_patch_set(tmp_path / "alone", dosages[[777]], tiny_cohort.sizes))
    assert np.allclose(alone.select(numeric()), crowd.select(numeric())[777], atol=1e-5)


def test_missing_dosages_count_as_the_mean_and_ids_stay_text(tiny_cohort, tiny_run, tmp_path):
    dosages = np.tile(read_result(tiny_run / "variants.tsv")["mean"], (4, 1))
    dosages[1, :3] = dosages[2, :4] = dosages[3, 6:] = np.nan
    ids = ["001", "NA", "1e3", 'a "b", c']
    table = vader_core.predict(tiny_run, write_patch_set(tmp_path / "p", dosages, tiny_cohort.sizes, ids=ids))
    assert table["IID"].to_list() == ids
    assert np.allclose(table["score"], table["score"][0], atol=0.1)  # the stored mean is rounded


@pytest.mark.parametrize("name", ["d.tsv", "d.tsv.gz", "d[1].parquet"])
def test_darth_streams_the_same_table_in_each_format(tiny_cohort, tiny_run, tmp_path, monkeypatch, name):
    whole = result(vader_core.darth, tiny_run, tiny_cohort.patches)
    monkeypatch.setattr(scoring, "_SCORES_PER_TABLE", 500)
    vader_core.darth(tiny_run, tiny_cohort.patches, output=tmp_path / name, micro_batch=33)
    content = (tmp_path / name).read_bytes()
    table = pl.read_parquet(content) if name.endswith("parquet") else read_result(content)
    assert content.startswith(b"\x1f\x8b") == name.endswith("gz")
    assert (table.columns, table["IID"].to_list()) == (whole.columns, whole["IID"].to_list())
    assert np.allclose(table.drop("IID"), whole.drop("IID"), atol=1e-5)
    assert sorted(path.name for path in tmp_path.iterdir()) == [name, f"{name}.run.json"]


@pytest.mark.parametrize("step", STEPS)
@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"sizes": [1, 3, 2, 5]}, r"lacks 1 of the model's 12 variants \('1:1000001:A:G'\)"),
        ({"sizes": [1, 3, 2, 5, 2]}, "has 13 variants and the model 12"),
        ({"sizes": [3, 1, 2, 5, 1]}, "lacks 2 of"),
        ({"window": 100_000}, "has patch 1:1-100000 where the model has 1:1-250000"),
        ({"build": "GRCh38"}, "on GRCh38 and the model on GRCh37"),
    ],
)
def test_a_patch_set_not_built_for_the_model_is_refused(
    tiny_cohort, tiny_run, tmp_path, step, changes, message
):
    options = {"sizes": tiny_cohort.sizes} | changes
    patches = write_patch_set(tmp_path / "p", np.ones((2, sum(options["sizes"]))), **options)
    with pytest.raises(UserError, match=f"{message}.*--like"):
        result(step, tiny_run, patches)
    assert list(tmp_path.iterdir()) == [patches]


def edited(**changes):
    return lambda old: json.dumps(json.loads(old) | changes).encode()


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        ("weights.safetensors", lambda old: old[:-4], "cut off"),
        ("weights.safetensors", lambda old: old[:-4] + np.float32("nan").tobytes(), "not finite"),
        ("manifest.json", lambda old: old.replace(b'"width": 8', b'"width": 8000000'), "does not belong"),
        ("manifest.json", edited(parameters={}), "damaged"),
        ("manifest.json", edited(method="oracle"), "'oracle'"),
        ("manifest.json", edited(format_version=3), "newer than version 2"),
        ("variants.tsv", lambda old: old.rpartition(b"\t")[0] + b"\tNA\n", "lacks means or SDs"),
    ],
)
def test_a_damaged_run_is_refused(tiny_cohort, tiny_run, tmp_path, name, damage, message):
    run = shutil.copytree(tiny_run, tmp_path / "run")
    (run / name).write_bytes(damage((run / name).read_bytes()))
    for step in STEPS:
        with pytest.raises(UserError, match=message):
            step(run, tiny_cohort.patches, output=tmp_path / "out.tsv")


@pytest.mark.parametrize(("step", "name"), [("predict", "o.tsv"), ("darth", "o.tsv"), ("darth", "o.parquet")])
def test_a_full_disk_leaves_the_old_output(tiny_cohort, tiny_run, tmp_path, step, name):
    command(step, tiny_run, tiny_cohort.patches, "-o", tmp_path / name)
    old = {path: path.read_bytes() for path in tmp_path.iterdir()}
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (5_000, limits[1]))
    try:
        outcome = command(step, tiny_run, tiny_cohort.patches, "-o", tmp_path / name, "--force")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert outcome.exit_code == 1
    assert f"{name}: could not be written" in outcome.stderr
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == old


@pytest.mark.slow
def test_the_commands_run_with_a_file_and_flags(tiny_cohort, tmp_path):
    (tmp_path / "settings.toml").write_text("width = 8\nepochs = 9\nbatch_size = 5\ncompile = true")
    words = flags(**tiny_cohort.labels, config=tmp_path / "settings.toml", epochs=1, batch_size="auto")
    trained = command("train", tiny_cohort.patches, *words, "--no-compile", "-o", tmp_path / "run")
    assert (trained.exit_code, trained.stdout) == (0, "")
    assert "people/s" in trained.stderr
    used = json.loads((tmp_path / "run" / "manifest.json").read_text())["parameters"]
    assert [used[name] for name in ("width", "epochs", "batch_size", "compile")] == [8, 1, None, False]
    for step in "predict", "darth":
        words = [step, tmp_path / "run", tiny_cohort.patches, "-o", tmp_path / f"{step}.tsv"]
        assert command(*words).exit_code == 0
        assert "--force" in command(*words).stderr
    swapped = command("predict", tiny_cohort.patches, tmp_path / "run", "-o", tmp_path / "x.tsv")
    assert "is a patch set" in swapped.stderr
    assert "many" in command("train", tiny_cohort.patches, "--batch-size", "many").stderr
    assert command("--version").stdout.startswith("vader-core, version ")


def loaded_by(code):
    script = f"{code}\nimport sys; print(*sys.modules)"
    return set(
        subprocess.run(
            [sys.executable, "-c", script], capture_output=True, text=True, check=True
        ).stdout.split()
    )


def test_the_command_line_loads_nothing_heavy():
    assert not loaded_by("import vader_core._internal.cli") & {"torch", "numpy", "polars"}


@pytest.mark.slow
def test_the_model_needs_only_torch_numpy_and_safetensors():
    modules = ", ".join(f"vader_core._internal.network.{name}" for name in ("darth", "trainer", "storage"))
    assert not loaded_by(f"import {modules}") & {"polars", "click", "xopen"}
