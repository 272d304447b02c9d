"""The manual keeps up with the product."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

import reference
from tutorial import follow_tutorial

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_the_command_reference_is_current():
    assert reference.PAGE.read_text(encoding="utf-8") == reference.page(), "run `nox -s reference`"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / (name or page.name)
        assert target.exists() and (not anchor or anchor in anchors(target)), f"{name}#{anchor}"


def test_the_readme_leads_to_every_page():
    readme = PAGES[0].read_text(encoding="utf-8")
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []


def test_the_tutorial_works(tmp_path):
    follow_tutorial(tmp_path, Path(sys.executable).parent)


def test_the_python_example_works(tmp_path):
    (script,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text("utf-8"), re.DOTALL)
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "auc" in done.stdout


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_flags_in_the_examples_exist(page):
    text = page.read_text(encoding="utf-8").replace("\\\n", "")
    for program, name, rest in re.findall(
        r"(?:^|`)(genoprep|vader-core) ([a-z]+)([^`\n]*)", text, re.MULTILINE
    ):
        if command := reference.PROGRAMS[program].commands.get(name):
            flags = {flag for option in command.params for flag in option.opts + option.secondary_opts}
            assert set(re.findall(r" (--[\w-]+)", rest)) <= flags | {"--help"}, f"{program} {name}"
