"""The Snakemake workflow, run on this machine: `nox -s workflow`."""

import json
import subprocess
from pathlib import Path

import genoprep

SNAKEFILE = Path(__file__).parents[2] / "tools/workflow/Snakefile"


def test_the_workflow_equals_prepare_and_trains(tmp_path):
    data = tmp_path / "my data; 1"
    genoprep.simulate(output=data, n_people=600)
    cohorts = {"cohort": data / "cohort/chr{chrom}.vcf.gz", "second_cohort": data / "second_cohort.bed"}
    config = {
        "sumstats": data / "sumstats.tsv.gz",
        "cohorts": cohorts,
        "ld": data / "panel.vcf.gz",
        "chromosomes": [file.name.split(".")[0][3:] for file in data.glob("cohort/*.vcf.gz")],
        "pheno": data / "phenotypes.tsv",
        "trait": "trait",
        "options": {"train": ["--epochs", 2]},
    }
    (tmp_path / "config.json").write_text(json.dumps(config, default=str))
    subprocess.run(
        ["snakemake", "-s", SNAKEFILE, "--configfile", "config.json", "-c2"], cwd=tmp_path, check=True
    )

    written = genoprep.prepare(
        sumstats=config["sumstats"],
        cohorts=[data / "cohort", cohorts["second_cohort"]],
        ld=config["ld"],
        output=tmp_path / "study",
    )
    assert len(written) == 10
    files = [file for folder in written for file in folder.iterdir() if file.name != "manifest.json"]
    for file in [tmp_path / "study/clumps.tsv", *files]:
        assert (tmp_path / "results" / file.relative_to(tmp_path)).read_bytes() == file.read_bytes(), file
    assert len((tmp_path / "results/run/history.tsv").read_text().splitlines()) == 3
