"""The Snakemake workflow, run on this machine: `nox -s workflow`."""

import json
import subprocess
from pathlib import Path

import pytest

import genoprep
import vader_core

SNAKEFILE = Path(__file__).parents[2] / "tools/workflow/Snakefile"


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("workflow") / "my data; 1"
    genoprep.simulate(output=folder, n_people=600)
    return folder


def run_workflow(data, folder, *targets, **config):
    config = {
        "sumstats": data / "sumstats.tsv.gz",
        "chromosomes": sorted(file.name.split(".")[0][3:] for file in data.glob("cohort/*.vcf.gz")),
        "pheno": data / "phenotypes.tsv",
        "trait": "trait",
        **config,
    }
    config = {name: value for name, value in config.items() if value is not None}
    (folder / "config.json").write_text(json.dumps(config, default=str))
    command = ["snakemake", *targets, "-s", SNAKEFILE, "--configfile", "config.json", "-c2"]
    subprocess.run(command, cwd=folder, check=True)


def assert_same_files(folder, name):
    """But for manifests and outcomes, which name the inputs."""
    files = [file for file in (folder / name).rglob("*.*") if file.stem not in ("manifest", "outcomes")]
    assert files
    for file in files:
        assert (folder / "results" / file.relative_to(folder)).read_bytes() == file.read_bytes(), file


def test_the_workflow_equals_one_process(data, tmp_path):
    by_chromosome, second = data / "cohort/chr{chrom}.vcf.gz", data / "second_cohort.bed"
    run_workflow(
        data,
        tmp_path,
        cohorts={"cohort": by_chromosome, "second_cohort": second},
        targets={"later": by_chromosome},
        ld=data / "panel.vcf.gz",
        genome_variants=500,
        options={"train": ["--epochs", 2]},
    )
    genoprep.prepare(
        sumstats=data / "sumstats.tsv.gz",
        cohorts=[data / "cohort", second],
        ld=data / "panel.vcf.gz",
        genome_variants=500,
        output=tmp_path / "study",
    )
    assert_same_files(tmp_path, "study")
    run = tmp_path / "results/run"
    assert len(vader_core.load(run).variants) == 500
    genoprep.patchify(data / "cohort", like=run, output=tmp_path / "patches/later")
    assert_same_files(tmp_path, "patches")
    vader_core.predict(run, tmp_path / "patches/later", output=tmp_path / "predictions/later.tsv")
    assert_same_files(tmp_path, "predictions")


def test_without_the_set_genome_only_the_hits_are_decoded(data, tmp_path):
    cohorts = {"cohort": data / "cohort/chr{chrom}.vcf.gz"}
    run_workflow(data, tmp_path, "results/study", cohorts=cohorts, genome_variants=0)
    sumstats = data / "sumstats.tsv.gz"
    genoprep.prepare(
        sumstats=sumstats, cohorts=[data / "cohort"], genome_variants=0, output=tmp_path / "study"
    )
    assert_same_files(tmp_path, "study")
    assert (
        json.loads((tmp_path / "results/parts/cohort/1/manifest.json").read_text())["parameters"]["p"] == 5e-4
    )


def test_published_weights_need_no_study(data, tmp_path):
    weights = data / "sumstats.tsv.gz"
    targets = {"later": data / "cohort/chr{chrom}.vcf.gz"}
    run_workflow(data, tmp_path, targets=targets, weights=[weights], trait=None)
    genoprep.score(data / "cohort", weights=[weights], output=tmp_path / "published/later.tsv")
    assert_same_files(tmp_path, "published")
