"""Development tasks. `tools/run SESSION` runs one without installing nox first."""

from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory

import nox

nox.options.default_venv_backend = "venv"
nox.options.reuse_venv = "yes"
nox.options.sessions = ["test"]

PACKAGES = ["packages/genoprep", "packages/vader-core"]
EDITABLE = ["-e", PACKAGES[0], "-e", f"{PACKAGES[1]}[baselines,umap]"]
ALL_TESTS = ["-q", "-n", "2", "--dist", "worksteal"]
TEST_TOOLS = ["pytest", "pytest-xdist", "hypothesis", "scikit-learn", "bgen", "pandas"]


def install(session: nox.Session, *tools: str, packages: bool = True) -> None:
    """Install the pinned versions of `tools` and, in place, both packages with their extras."""
    session.install("--quiet", "-c", "tools/constraints.txt", *tools, *(EDITABLE if packages else []))


def given_path(session: nox.Session, text: str) -> str:
    return str(Path(session.invoked_from, text).resolve())


@nox.session
def test(session: nox.Session) -> None:
    """Lint, types and tests, in one environment."""
    for check in (lint, types, tests):
        check(session)


@nox.session
def lint(session: nox.Session) -> None:
    """Style, and the layers of each package."""
    install(session, "ruff", "import-linter")
    session.run("ruff", "check")
    session.run("ruff", "format", "--check")
    session.run("lint-imports", "--no-logo")


@nox.session
def types(session: nox.Session) -> None:
    """mypy on the source of both packages."""
    install(session, "mypy", "types-tqdm")
    session.run("mypy")


@nox.session
def tests(session: nox.Session) -> None:
    """The tests. Arguments go to pytest."""
    install(session, *TEST_TOOLS)
    session.run("pytest", *(session.posargs or ALL_TESTS))


@nox.session
def quick(session: nox.Session) -> None:
    """The tests that are not marked slow, for daily work."""
    install(session, *TEST_TOOLS)
    session.run("pytest", *ALL_TESTS, "-m", "not slow", *session.posargs)


@nox.session(reuse_venv=False)
def lowest(session: nox.Session) -> None:
    """The tests, on the lowest version of each dependency that the packages declare."""
    pins = []
    for package in PACKAGES:
        project = nox.project.load_toml(f"{package}/pyproject.toml")["project"]
        needs = chain(project["dependencies"], *project.get("optional-dependencies", {}).values())
        pins += [need.replace(">=", "==") for need in needs]
    session.install("--quiet", *pins, *TEST_TOOLS, *EDITABLE)
    session.run("pytest", *(session.posargs or ALL_TESTS))


@nox.session
def conformance(session: nox.Session) -> None:
    """The checks on a corpus of public files: `nox -s conformance -- DIR`."""
    if not session.posargs:
        session.error("Name the corpus folder: nox -s conformance -- DIR")
    folder, *arguments = session.posargs
    install(session, *TEST_TOOLS)
    session.run("pytest", "-q", "tests/conformance", *arguments, env={"CORPUS": given_path(session, folder)})


@nox.session
def demo(session: nox.Session) -> None:
    """A whole study on simulated data, in build/demo."""
    session.install("--quiet", "-c", "tools/constraints.txt", "-e", PACKAGES[0], "-e", PACKAGES[1])
    session.run("python", "tools/demo.py", *session.posargs)


@nox.session
def bench(session: nox.Session) -> None:
    """Race the peers. Needs plink1.9, plink2, bcftools and tabix."""
    install(session, "bgen", "msprime")
    session.run("python", "-m", "bench", *session.posargs, env={"PYTHONPATH": "tools"})


@nox.session
def accuracy(session: nox.Session) -> None:
    """The tables of docs/benchmarks.md: the default model beside its rivals."""
    install(session, "msprime")
    session.run("python", "-m", "accuracy", *session.posargs, env={"PYTHONPATH": "tools"})


@nox.session
def genome(session: nox.Session) -> None:
    """The default model beside outside programs on a whole genome. Needs plink2, bolt, micromamba."""
    install(session, "msprime", "scikit-learn")
    session.run("python", "-m", "genome_accuracy", *session.posargs, env={"PYTHONPATH": "tools"})


@nox.session
def workflow(session: nox.Session) -> None:
    """Compare the Snakemake workflow with one process, and its Slurm profile with what it should ask for."""
    install(session, "pytest", "hypothesis", "snakemake", "snakemake-executor-plugin-slurm")
    session.run("pytest", "-q", "tests/workflow")


@nox.session
def build(session: nox.Session) -> None:
    """Wheels and source archives, in dist/."""
    install(session, "build", packages=False)
    for package in PACKAGES:
        session.run("python", "-m", "build", "--outdir", "dist", package)


@nox.session
@nox.parametrize("source", ["wheel", "git"])
def installed(session: nox.Session, source: str) -> None:
    """The tutorial, on both packages in one environment and each in its own. git takes the last commit."""
    install(session, "build", "pytest", "hypothesis", packages=False)
    with TemporaryDirectory() as scratch:
        if source == "wheel":
            for package in PACKAGES:
                session.run("python", "-m", "build", "--outdir", scratch, package, silent=True)
            places = [wheel.as_uri() for wheel in sorted(Path(scratch).glob("*.whl"))]
        else:
            here = Path.cwd().as_uri().replace("://", "://localhost")  # pip 23 wants a host
            places = [f"git+{here}#subdirectory={package}" for package in PACKAGES]
        wanted = [f"genoprep @ {places[0]}", f"vader-core[baselines] @ {places[1]}"]
        for name, packages in {"genoprep": wanted[:1], "vader-core": wanted[1:], "both": wanted}.items():
            session.run("python", "-m", "venv", home := Path(scratch, name))
            pip = [home / "bin/python", "-m", "pip", "install", "--quiet"]
            session.run(*pip, "-c", "tools/constraints.txt", *packages, external=True)
        session.run("pytest", "-q", "tests/installed", env={"ENVIRONMENTS": scratch})


@nox.session
def reference(session: nox.Session) -> None:
    """Write docs/commands.md from the commands' help."""
    install(session)
    session.run("python", "tools/reference.py")
