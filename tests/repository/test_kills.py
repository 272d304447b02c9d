"""A command that is killed, or cannot write, leaves its output whole or absent, and can be run again."""

import json
import os
import resource
import shutil
import signal
import subprocess
import sys
from contextlib import chdir, contextmanager
from functools import partial
from pathlib import Path

import pytest
from click.testing import CliRunner

from genoprep._internal.cli import main as genoprep
from interrupting import interrupted
from vader_core._internal.cli import main as vader_core

pytestmark = pytest.mark.slow

TRAITS, ONSET = "../data/traits/phenotypes.tsv", "../data/onset/phenotypes.tsv"
FIT = "vader-core train ../study/store/genome --epochs 1 --rounds 1 --pathways 0 --device cpu --resume"
INPUTS = f"""
genoprep simulate --n-people 200 --n-patches 12 -o ../data
genoprep convert ../data/cohort -o ../store
genoprep prepare --cohort ../store --genome-variants 40 -o ../study
{FIT} --pheno ../data/phenotypes.tsv --trait trait -o ../run
"""
TABLES = {
    "score": "genoprep score ../store --weights ../data/sumstats.tsv.gz -o scores.tsv.gz",
    "kinship": "genoprep kinship ../store --anyway -o kinship.parquet",
    "burden": "genoprep burden ../data/rare/exomes.vcf.gz --sets ../data/rare/genes.bed -o burden.tsv",
    "qc": "genoprep qc ../store --samples people.tsv -o qc.tsv",
    "split": f"genoprep split --pheno {TRAITS} --trait disease --genotypes ../store -o split.tsv",
    "gwas": f"genoprep gwas ../store --pheno {TRAITS} --trait plentiful --plain -o gwas.tsv",
    "several": f"genoprep gwas ../store --pheno {TRAITS} --trait scarce --trait disease --plain -o gwas",
    "export": "vader-core export ../run -o weights.txt.gz",
    "predict": "vader-core predict ../run ../study/store/genome --incidence ../incidence.tsv -o risk.parquet",
}
FITS = {
    "traits": f"{FIT} --pheno {TRAITS} --trait plentiful --trait disease -o run",
    "onset": f"{FIT} --pheno {ONSET} --trait status --age-column age --entry-column entry_age -o run",
}
LINES = TABLES | FITS


def run(line, folder, *, fails=False):
    program, *words = line.split()
    folder.mkdir(exist_ok=True)
    with chdir(folder):
        main = {"genoprep": genoprep, "vader-core": vader_core}[program]
        outcome = CliRunner().invoke(main, words, catch_exceptions=False)
    assert outcome.exit_code == fails, outcome.stderr
    return outcome.stderr


def files(folder):
    """What a user sees, without the times and speeds."""

    def content(path):
        if path.name == "manifest.json":
            return json.loads(path.read_text()) | {"created": None}
        if path.name == "history.tsv":
            return [line.rpartition("\t")[0] for line in path.read_text().splitlines()]
        return path.read_bytes()

    names = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    return {str(name): content(folder / name) for name in names if not str(name).startswith(".")}


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    for line in INPUTS.strip().splitlines():
        run(line, folder / "work")
    (folder / "incidence.tsv").write_text("age\tincidence\n40\t0.001\n60\t0.004\n80\t0.008\n")
    return folder


@pytest.fixture
def new_folder(inputs, request):
    """The path of a folder beside the inputs."""
    return lambda name: inputs / f"{request.node.name} {name}"


@contextmanager
def copied_at_each_change(folder, new_folder):
    """Copies of `folder` before each renaming or removal, which are what SIGKILL would leave there."""
    copies = {}

    def change(original, *args, **keywords):
        if (state := repr(files(folder))) not in copies:
            copies[state] = shutil.copytree(folder, new_folder(f"killed {len(copies)}"))
        return original(*args, **keywords)

    with pytest.MonkeyPatch.context() as patch:
        for name in "rename", "replace", "unlink":
            patch.setattr(os, name, partial(change, getattr(os, name)))
        yield copies.values()


def assert_whole_or_absent(line, left, whole):
    """The output comes last, so that with it all of its side files are there."""
    output = line.split()[-1]
    left = {name: content for name, content in left.items() if ".partial" not in name}
    if any(Path(name).parts[0] == output for name in left):
        assert whole == {name: left.get(name) for name in whole}
    else:
        assert left == {name: whole.get(name) for name in left}


@pytest.mark.parametrize("name", LINES)
def test_a_kill_at_any_moment_and_a_rerun(new_folder, name):
    line = LINES[name]
    with copied_at_each_change(new_folder("whole"), new_folder) as copies:
        run(line, new_folder("whole"))
    whole = files(new_folder("whole"))
    assert copies
    for folder in copies:
        assert_whole_or_absent(line, files(folder), whole)
        has_landed = name in TABLES and any(
            (folder / word).exists() for word in (line.split()[-1], "people.tsv")
        )
        run(line + " --force" * has_landed, folder)
        assert files(folder) == whole
        assert not list(folder.rglob(".*"))


def test_a_kill_while_replacing_never_leaves_the_old_table_with_new_side_files(new_folder):
    line, folder = TABLES["gwas"], new_folder("replaced")
    run(line.replace("plentiful", "disease"), folder)
    old = files(folder)
    with copied_at_each_change(folder, new_folder) as copies:
        run(f"{line} --force", folder)
    for copy in copies:
        assert "gwas.tsv" not in files(copy) or files(copy) in (old, files(folder))
        run(f"{line} --force", copy)
        assert files(copy) == files(folder)


@pytest.mark.parametrize("name", LINES)
def test_a_file_that_cannot_be_finished_stops_the_command_clearly(new_folder, name):
    line, limits = LINES[name], resource.getrlimit(resource.RLIMIT_FSIZE)
    run(line, new_folder("whole"))
    whole = files(new_folder("whole"))
    sizes = sorted((new_folder("whole") / file).stat().st_size for file in whole)
    for size in [sizes[-1] - 1] if name in TABLES else [sizes[-1] // 2]:
        folder = new_folder(size)
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
        try:
            message = run(line, folder, fails=True)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        assert "File too large" in message.splitlines()[-1]
        assert all(".partial" in path.name for path in folder.iterdir())
        run(line, folder)
        assert files(folder) == whole


@pytest.mark.parametrize("sign", [signal.SIGTERM, signal.SIGKILL])
def test_a_real_signal_before_the_files_land(new_folder, sign):
    line, folder = TABLES["burden"], new_folder("signalled")
    run(line, new_folder("whole"))
    folder.mkdir()
    command = [sys.executable, *interrupted("os.fsync", 3, line.split(), sign)]
    assert subprocess.run(command, cwd=folder).returncode in (-sign, 128 + sign)
    assert not files(folder)
    assert bool(list(folder.iterdir())) == (sign == signal.SIGKILL)
    run(line, folder)
    assert files(folder) == files(new_folder("whole"))
