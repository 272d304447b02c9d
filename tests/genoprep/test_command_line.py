"""genoprep as a user runs it: exit codes, messages, and outputs that are whole or absent."""

import os
import resource
import signal
import subprocess
import sys

import numpy as np
import pytest
from click.testing import CliRunner

from cohorts import Sample, assert_same, random_sample, read, read_export, read_patches
from genoprep._internal.cli import main

SAMPLE = random_sample(variants=20, people=60)
GENOPREP = [sys.executable, "-m", "genoprep"]
# Runs the program, and waits for a signal once `export` has written its table.
PAUSED = """
import time
from genoprep.__main__ import run
from genoprep._internal.selection.dosages import DosageTable
write = DosageTable.write
def paused(*arguments):
    write(*arguments)
    print(flush=True)
    while True:
        time.sleep(0.05)
DosageTable.write = paused
run()
"""


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    SAMPLE.take(range(10)).write(tmp_path / "chr1.vcf")
    SAMPLE.take(range(10, 20)).write(tmp_path / "chr2.vcf")
    SAMPLE.swapped().write(tmp_path / "second.bed")
    SAMPLE.write_sumstats(tmp_path / "gwas.tsv", p=np.logspace(-12, -3.5, 20))

    def run(line, *, fails=False):
        result = CliRunner().invoke(main, line.split(), catch_exceptions=False)
        assert bool(result.exit_code) == fails, result.output
        assert not result.stdout
        return result.stderr

    return run


def test_the_steps_one_by_one(run, tmp_path):
    assert "20 read, 20 kept" in run("convert chr1.vcf chr2.vcf -o store --threads 2")
    run("qc store -o qc.tsv --maf 0.2")
    assert set(read(tmp_path / "qc.tsv")["status"]) == {"kept", "low_maf"}
    run(
        "sumstats gwas.tsv -o ssf.tsv --column effect_allele=other_allele --column other_allele=effect_allele"
    )
    run("harmonize --sumstats ssf.tsv --cohort chr1.vcf chr2.vcf --cohort second -o shared.tsv")
    assert read(tmp_path / "shared.tsv")["beta"].to_list() == [-0.5] * 20
    run("clump --sumstats shared.tsv --ld store -o leads.tsv --r2 0.9 --kb 50")
    run("patchify chr*.vcf --variants leads.tsv -o patches")
    run("patchify second.bed --like patches -o second_patches")
    run("export second_patches -o second.tsv")
    assert_same(read_export(tmp_path / "second.tsv"), SAMPLE)


def test_prepare(run, tmp_path):
    (tmp_path / "keep.txt").write_text("\n".join(SAMPLE.people[:40]))
    message = run(
        "prepare --sumstats gwas.tsv --cohort chr1.vcf chr2.vcf --cohort second.bed --ld second.bed "
        "--ld-keep keep.txt -o study"
    )
    assert "only 40 people" in message
    assert "60 people ('P0', 'P1', 'P10', …) are in both" in message
    names = sorted(folder.name for folder in (tmp_path / "study/second").iterdir())
    assert names == ["genome", "p5e-4", "p5e-5", "p5e-6", "p5e-7", "p5e-8"]
    assert_same(read_patches(tmp_path / "study/second/p5e-4"), SAMPLE)


def test_the_ld_panel_has_a_chain_of_its_own(run, tmp_path):
    places = [name.split(":", 2) for name in SAMPLE.variants]
    moved = [f"{chrom}:{int(pos) + 7}:{alleles}" for chrom, pos, alleles in places]
    Sample(moved, SAMPLE.dosages).write(tmp_path / "panel.vcf")
    size = 10**8
    chains = [f"chain 1 {c} {size} + 7 {size} {c} {size} + 0 {size - 7} {c}\n{size - 7}\n\n" for c in "12"]
    (tmp_path / "back.chain").write_text("".join(chains))
    line = "prepare --sumstats gwas.tsv --cohort second.bed --ld panel.vcf -o study"
    assert "builds probably differ" in run(line, fails=True)
    run(f"{line} --ld-chain back.chain")
    assert_same(read_patches(tmp_path / "study/second/p5e-4"), SAMPLE.swapped())


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("convert nothing.vcf -o out", "nothing.vcf: does not exist"),
        ("convert gwas.tsv -o out", "gwas.tsv: is not genotypes"),
        ("convert chr1.vcf -o gwas.tsv", "where a folder is to go"),
        ("convert chr1.vcf -o . --force", "is an input"),
        ("convert chr1.vcf --p 0.1 -o out", "--sumstats"),
        ("export second -o second.fam --force", "never replaced"),
        ("sumstats gwas.tsv -o gwas.tsv --force", "is an input"),
        ("clump --sumstats gwas.tsv --ld chr1.vcf --r2 nan -o out", "must be a number"),
        ("patchify chr1.vcf -o out", "either --variants"),
        ("patchify chr1.vcf --like gwas.tsv -o out", "Expected a patch set"),
        ("qc chr1.vcf --keep gwas.tsv -o out", "gwas.tsv"),
        ("clump --sumstats gwas.tsv --ld chr1.vcf --column beta -o out", "FIELD=NAME"),
    ],
)
def test_a_mistake_is_named_and_writes_nothing(run, tmp_path, line, message):
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    assert message in run(line, fails=True)
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before


def test_a_failed_command_keeps_the_output_it_would_replace(run, tmp_path):
    run("convert chr1.vcf -o store")
    (tmp_path / "cut.vcf").write_bytes((tmp_path / "chr2.vcf").read_bytes()[:-100])
    run("convert cut.vcf -o store --force", fails=True)
    assert read(tmp_path / "store/variants.tsv")["variant"].to_list() == SAMPLE.variants[:10]
    run("convert chr2.vcf -o store --force")
    assert read(tmp_path / "store/variants.tsv")["variant"].to_list() == SAMPLE.variants[10:]


def test_help_imports_nothing_heavy():
    code = (
        "import sys, genoprep._internal.cli; print(*{'numpy', 'polars', 'numba', 'scipy'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""


@pytest.mark.slow
def test_polars_and_numpy_are_whole_though_their_imports_wait():
    code = """
import sys
from genoprep._internal.cli.deferring import defer_imports
defer_imports()
import numpy as np, polars as pl
assert pl.read_csv(b"a\\n1")["a"].to_list() == [1]
assert not {"polars.io.iceberg", "numpy.linalg"} & set(sys.modules) and not hasattr(pl, "nothing")
assert pl.Series(np.unique([2, 1, 2])).to_list() == [1, 2] and "numpy.ma" not in sys.modules
early, masked = np.ma, np.ma.array([1, 2], mask=[0, 1])
assert early.getmask(masked).any() and early.is_masked(masked) and early.nomask is np.ma.nomask
import gzip, io, xopen
assert "multiprocessing" not in sys.modules
assert xopen.xopen(io.BytesIO(gzip.compress(b"a")), "rb", threads=0).read() == b"a"
assert np.roots([1, -2]) == 2
import numba, scipy.stats, matplotlib.figure
assert all(callable(getattr(pl.io, name)) for name in pl.io.__all__)
assert all(type(getattr(pl, name)).__name__ != "_Waiting" for name in pl.__all__)
"""
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    calls = np.random.default_rng(0).integers(0, 3, (4000, 3000), np.int8)
    sample = Sample([f"1:{i + 1}:A:G" for i in range(4000)], calls)
    return sample.write(tmp_path_factory.mktemp("large") / "large.bed")


@pytest.mark.slow
def test_a_full_disk_leaves_nothing(large, tmp_path):
    done = subprocess.run(
        [*GENOPREP, "convert", large, "-o", tmp_path / "store"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (2**22, 2**22)),
        capture_output=True,
        text=True,
    )
    assert done.returncode == 1
    assert "File too large" in done.stderr
    assert "Traceback" not in done.stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
@pytest.mark.parametrize("sign", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_an_interrupted_command_leaves_no_output(tmp_path_factory, tmp_path, sign):
    file = SAMPLE.write(tmp_path_factory.mktemp("input") / "a.bed")
    process = subprocess.Popen(
        [sys.executable, "-c", PAUSED, "export", file, "-o", tmp_path / "out.tsv"],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    assert process.stdout.readline()
    assert any(tmp_path.glob(".*/out.tsv"))
    process.send_signal(sign)
    assert b"Traceback" not in process.communicate()[1]
    assert process.returncode
    left = [file.name for file in tmp_path.iterdir()]
    assert all(name.startswith(".") for name in left) if sign == signal.SIGKILL else not left


@pytest.mark.slow
def test_kernels_run_where_no_cache_can_be_written(large, tmp_path):
    nowhere = {"NUMBA_CACHE_DIR": large / "under a file"}
    subprocess.run([*GENOPREP, "qc", large, "-o", tmp_path / "qc.tsv"], env=os.environ | nowhere, check=True)
    assert len(read(tmp_path / "qc.tsv")) == 4000


@pytest.mark.slow
def test_kernels_from_the_cache_give_what_fresh_ones_gave(large, tmp_path):
    cache = os.environ | {"NUMBA_CACHE_DIR": tmp_path / "cache", "PYTHONPROFILEIMPORTTIME": "1"}
    logs = [
        subprocess.check_output(
            [*GENOPREP, "qc", large, "-o", tmp_path / name], env=cache, stderr=subprocess.STDOUT
        )
        for name in ("fresh", "cached")
    ]
    assert [b"numba.core" in log for log in logs] == [True, False]
    assert (tmp_path / "fresh").read_bytes() == (tmp_path / "cached").read_bytes()
