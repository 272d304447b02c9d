"""Every command replaces its own output, and no other: what `kinds.py` declares is what is written."""

import re
import shlex
import shutil
from contextlib import chdir
from pathlib import Path

import pytest
from click.testing import CliRunner
from matplotlib.figure import Figure

from genoprep._internal.cli import main as genoprep
from vader_core._internal.base.outputs import kinds
from vader_core._internal.cli import main as vader_core
from vader_core._internal.report import sections as reporting

pytestmark = pytest.mark.slow

PROGRAMS = {"genoprep": genoprep, "vader-core": vader_core}
GWAS, PATCHES = "data/sumstats.tsv.gz", "study/cohort/p5e-4"
TRAIT = "--pheno data/phenotypes.tsv --trait trait"
FIT = f"{TRAIT} --split-column split"
QUANTITY = "--pheno data/phenotypes.tsv --trait liability --split-column split"
SCRIPT = f"""
genoprep simulate --n-people 200 --n-patches 12 -o data
genoprep convert data/cohort -o store
genoprep prepare --sumstats {GWAS} --cohort data/cohort --p 5e-8,5e-4 -o study
genoprep patchify store --like {PATCHES} -o patches
genoprep sumstats {GWAS} -o sumstats.tsv.gz
genoprep harmonize --sumstats {GWAS} --cohort store -o harmonized.tsv.zst
genoprep clump --sumstats {GWAS} --ld store -o clumps.tsv
genoprep liftover {GWAS} --chain same.chain -o lifted.tsv
genoprep liftover list.txt --chain same.chain -o moved.txt
genoprep score store --weights {GWAS} -o published.tsv
genoprep burden data/rare/exomes.vcf.gz --sets data/rare/genes.bed -o burden.tsv
genoprep qc store -o qc.tsv
genoprep export store -o dosages.tsv
genoprep gwas store {TRAIT} -o gwas.tsv
genoprep pca store --reference data/panel.vcf.gz -o pca.tsv
genoprep ancestry store --reference data/panel.vcf.gz --labels data/panel_ancestry.tsv -o ancestry.tsv
genoprep kinship store --anyway -o kinship.tsv
genoprep split {TRAIT} -o split.tsv
vader-core train {PATCHES} {FIT} --epochs 1 --device cpu -o run
vader-core baseline ct {PATCHES} {FIT} -o ct
vader-core baseline logistic {PATCHES} {FIT} --trials 1 -o logistic
vader-core compare study {FIT} --methods ct,logistic --trials 1 -o comparison
vader-core predict run patches -o scores.tsv
vader-core export run -o weights.txt.gz
vader-core darth run patches -o darth.tsv
vader-core darth run patches -o again.parquet
vader-core evaluate scores.tsv {FIT} -o results.tsv
vader-core evaluate scores.tsv {QUANTITY} -o quantity.tsv
vader-core compare study {QUANTITY} --methods ct -o quantities
vader-core regions darth.tsv --patches patches {FIT} -o regions.tsv
vader-core deletion run patches --max-people 5 -o deletion.tsv
vader-core agreement darth.tsv again.parquet -o agreement.tsv
vader-core cluster darth.tsv --no-umap -o clusters.tsv
vader-core perturb run patches --clusters groups.tsv --max-people 5 -o perturb.tsv
vader-core associate darth.tsv --pheno data/phenotypes.tsv --columns age --permutations 10 -o labels.tsv
vader-core report run study scores.tsv perturb.tsv -o report.html
"""
LINES = {line.split()[-1]: line for line in SCRIPT.strip().splitlines()}


def run(line):
    program, *words = shlex.split(line)
    return CliRunner().invoke(PROGRAMS[program], words, catch_exceptions=False)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """The outputs of the script, moved since they were written."""
    first = tmp_path_factory.mktemp("first")
    size = 300_000_000
    chains = (
        f"chain 1 chr{c} {size} + 0 {size} chr{c} {size} + 0 {size} {c}\n{size}\n\n" for c in range(1, 23)
    )
    (first / "same.chain").write_text("".join(chains))
    (first / "list.txt").write_text("1:100:A:G\n2:200:C:T\n")
    (first / "groups.tsv").write_text(
        "IID\tcluster\n" + "".join(f"A{i:05}\t{i % 2}\n" for i in range(1, 201))
    )
    with chdir(first):
        for line in LINES.values():
            outcome = run(line)
            assert outcome.exit_code == 0, outcome.stderr
    return shutil.copytree(first, tmp_path_factory.mktemp("second") / "copy")


def test_the_script_has_every_command():
    commands = {(name, command) for name, program in PROGRAMS.items() for command in program.commands}
    assert {tuple(line.split()[:2]) for line in LINES.values()} == commands


@pytest.mark.parametrize("output", LINES)
def test_a_command_replaces_its_own_output(folder, output):
    with chdir(folder):
        assert f"{output} exists" in run(LINES[output]).stderr
        outcome = run(f"{LINES[output]} --force")
    assert outcome.exit_code == 0, outcome.stderr
    assert not list(folder.rglob(".*"))


@pytest.mark.parametrize("output", LINES)
def test_a_command_replaces_no_output_of_another_kind(folder, output):
    def kind(line):
        return line.split()[1].replace("baseline", "train")

    with chdir(folder):
        for other, line in LINES.items():
            if kind(line) != kind(LINES[output]):
                outcome = run(f"{LINES[output].removesuffix(output)} {other} --force")
                assert outcome.exit_code == 1, other
                assert "another name" in outcome.stderr, other


@pytest.mark.parametrize("output", [name for name in LINES if "." in name])
def test_a_file_of_the_users_at_any_side_files_name_stops_the_command_at_once(folder, output):
    stem = output.partition(".")[0]
    for side in {path for path in folder.glob(f"{stem}.*") if path.name not in LINES}:
        mine = side.with_name(side.name.replace(stem, "new", 1))
        mine.write_text("mine")
        with chdir(folder):
            outcome = run(f"{LINES[output].removesuffix(output)} {output.replace(stem, 'new', 1)} --force")
        assert mine.read_text() == "mine"
        mine.unlink()
        assert outcome.stderr.startswith(f"Error: {mine.name} "), side


@pytest.mark.parametrize(
    ("output", "figure"),
    [
        ("regions.tsv", "regions.close_up_9.png"),
        ("regions.tsv", "regions.close_up_9.svg"),
        ("report.html", "report.figures/mine.png"),
    ],
)
def test_a_figure_that_the_user_drew_is_not_replaced(folder, output, figure):
    with chdir(folder):
        Figure().savefig(figure)
        outcome = run(f"{LINES[output]} --force")
        Path(figure).unlink()
    assert outcome.exit_code == 1
    assert Path(figure).name in outcome.stderr


def test_every_figure_that_a_report_can_have_is_declared(folder):
    code = "".join(path.read_text() for path in Path(reporting.__file__).parent.glob("*.py"))
    names = re.findall(r'add_figure\(\s*"(\w+)"', code)
    assert "person_score" in names
    assert [
        name for name in names if not kinds.FIGURES.has_file(folder / "report.figures", f"{name}.png")
    ] == []


def test_the_map_that_cluster_reads_outlasts_the_tables_that_it_replaces(folder):
    with chdir(folder):
        assert run(f"{LINES['clusters.tsv']} --like clusters.map.safetensors --force").exit_code == 0
    assert (folder / "clusters.map.safetensors").exists()
