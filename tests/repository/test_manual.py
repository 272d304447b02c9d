"""The manual keeps up with the product."""

import inspect
import re
import sys
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from polars.testing import assert_frame_equal

import reference
from tutorial import follow_tutorial

ROOT = Path(__file__).parents[2]
DOCS = sorted((ROOT / "docs").glob("*.md"))
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *DOCS]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize(("name", "page"), reference.PAGES.items(), ids=reference.PAGES)
def test_the_references_are_current(name, page):
    assert (reference.DOCS / name).read_text(encoding="utf-8") == page(), "run `nox -s reference`"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / (name or page.name)
        assert target.exists() and (not anchor or anchor in anchors(target)), f"{name}#{anchor}"


def test_the_api_reference_has_every_public_name_and_keyword():
    page = reference.api_page()
    for module in map(import_module, reference.MODULES):
        own = page.partition(f"\n## {module.__name__}\n")[2]  # both packages have an `export`
        for name in module.__all__:
            entry = own.partition(f"\n### {name}\n")[2].partition("\n#")[0]
            assert entry.rpartition("```")[2].strip(), f"{name} lacks a docstring"
            if inspect.isfunction(public := getattr(module, name)):
                assert all(re.search(rf"\b{word}:", entry) for word in inspect.signature(public).parameters)
    for member in ("Genotypes.samples", "Dataset.from_arrays", "Model.module", "VaderClassifier.darth"):
        assert f"#### {member}\n" in page
    assert "_internal" not in page and "set_score_request" not in page


def test_the_pages_that_the_code_names_exist():
    files = [*ROOT.glob("packages/*/src/**/*.py"), *ROOT.glob("tools/**/*.py"), *ROOT.glob("*.py")]
    files.append(ROOT / "tools/workflow/Snakefile")
    named = {name for file in files for name in re.findall(r"docs/[\w-]+\.md", file.read_text("utf-8"))}
    assert [name for name in named if not (ROOT / name).exists()] == []


def test_the_readme_leads_to_every_page():
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    assert [page.name for page in DOCS if f"(docs/{page.name})" not in readme] == []


@pytest.mark.slow
def test_the_tutorial_works(tmp_path):
    follow_tutorial(tmp_path, Path(sys.executable).parent)


def command(line):
    program, *words = line.split()
    done = CliRunner().invoke(reference.PROGRAMS[program], words, catch_exceptions=False)
    assert done.exit_code == 0, done.output


def written(name):
    return pl.read_csv(name, separator="\t", null_values="NA")


def assert_close(table, name):
    assert_frame_equal(table, written(name), check_dtypes=False)


@pytest.mark.slow
def test_the_notebook_runs_and_agrees_with_the_commands(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    made = SimpleNamespace()
    for cell in re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text("utf-8"), re.DOTALL):
        exec(cell, vars(made))

    patches, trait = "again/cohort/p5e-4", "--pheno data/phenotypes.tsv --trait trait --split-column split"
    command("genoprep prepare --sumstats data/sumstats.tsv.gz --cohort data/cohort --p 5e-4 -o again")
    command("genoprep export data/cohort -o dosages.tsv")
    command(f"vader-core train {patches} {trait} --epochs 2 --seed 1 -o vader")
    command(f"vader-core baseline logistic {patches} {trait} --trials 3 -o logistic")
    for run in ("vader", "logistic", "run"):
        command(f"vader-core predict {run} {patches} -o {run}.tsv")
    command(f"vader-core darth vader {patches} -o darth.tsv")
    command(f"vader-core evaluate vader.tsv logistic.tsv {trait} -o results.tsv")

    exported = written("dosages.tsv")
    assert made.cohort.samples == exported["IID"].to_list()
    assert made.dosages == pytest.approx(exported.select(made.variants).to_numpy(), abs=1e-4)
    assert np.array_equal(made.in_memory.dosages, np.load(f"{patches}/dosages.npy"))
    assert made.copies.shape == (600, 5) and not np.isnan(made.copies).any()
    assert_close(made.scores, "vader.tsv")
    assert_close(made.scores, "run.tsv")
    assert_close(made.loaded.predict(made.data), "vader.tsv")
    assert_close(made.darth, "darth.tsv")
    assert made.logits.numpy() == pytest.approx(written("vader.tsv")["genetic_score"].to_numpy(), abs=1e-4)
    columns = ["model", "n", "auc", "brier"]
    assert_frame_equal(made.results[columns], written("results.tsv")[columns], check_dtypes=False)
    assert made.aucs.min() > 0.6


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_flags_in_the_examples_exist(page):
    text = page.read_text(encoding="utf-8").replace("\\\n", "")
    for program, name, rest in re.findall(
        r"(?:^|`)(genoprep|vader-core) ([a-z]+)([^`\n]*)", text, re.MULTILINE
    ):
        if command := reference.PROGRAMS[program].commands.get(name):
            flags = {flag for option in command.params for flag in option.opts + option.secondary_opts}
            assert set(re.findall(r" (--[\w-]+)", rest)) <= flags | {"--help"}, f"{program} {name}"
