"""How each command's CPU time grows with ten times the people, and with ten times the variants.

A command runs on every size in one process, so that start-up is paid once and not counted. What it still
costs on a tiny study, such as its figures, is subtracted. Of a size's times the least counts, since other
work on the machine only adds to them.
"""

import json
import re
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from .harness import Cost, Result, measure, program
from .studies import Study

TINY, SLACK = (200, 240), 1.2
# People and variants. Cases share them, to spare inputs.
READ, FIT, PAIRS, SLOW, LIST = (8000, 8800), (4000, 2200), (1200, 4400), (1000, 660), (200, 66_000)
EXPLAIN = 12_000, 6600
MOST_TRAINED = 4000  # people, of the run that the analyses explain
BY_PAIRS = 2, 1  # the orders of whatever looks for relatives, as every fit does


@dataclass(frozen=True)
class Case:
    name: str
    line: str  # with the files of a `Study`, its sizes and `PRODUCTS` in braces
    size: tuple[int, int]
    orders: tuple[int, int] = (1, 1)  # of the method, in people and in variants; 0 if it takes none


TRAIT = "--pheno {pheno.tsv} --trait trait"
SPLIT = f"{TRAIT} --split-column split"
LEARN = f"{{patches}} {SPLIT} --device cpu"
SEEN = "--ignore-chance"  # or the tiny study would skip the figures
FIRST_PATCH = "--only-patch 1:1-250000 --device cpu"
PRODUCTS = {
    "patches": "genoprep patchify {cohort.bed} --variants {gwas.tsv}",
    "run": f"vader-core train {LEARN} --additive",
    "pgs": "vader-core baseline pgs {patches} --device cpu",
    "darth.tsv": "vader-core darth {run} {patches} --device cpu",
    "protective.tsv": "vader-core darth {run} {patches} --protective --device cpu",
}


def _genoprep(name: str, words: str, size: tuple[int, int], orders: tuple[int, int] = (1, 1)) -> Case:
    return Case(name, f"genoprep {name} {words}", size, orders)


def _vader(name: str, words: str, size: tuple[int, int], orders: tuple[int, int] = (1, 1)) -> Case:
    return Case(name, f"vader-core {name} {words}", size, orders)


CASES = [
    _genoprep("simulate", "--n-people {people} --n-patches {windows}", SLOW, (1, 2)),
    _genoprep("prepare", "--sumstats {gwas.tsv} --cohort {cohort.bed}", READ),
    Case("convert .bed", "genoprep convert {cohort.bed}", READ),
    Case("convert .vcf.gz", "genoprep convert {cohort.vcf.gz}", FIT),
    Case("convert .bgen", "genoprep convert {cohort.bgen}", READ),
    _genoprep("export", "{cohort.bed}", PAIRS),
    _genoprep("qc", "{cohort.bed}", READ),
    _genoprep("sumstats", "{long.tsv}", (200, 200_000), (0, 1)),
    _genoprep("liftover", "{long.tsv} --chain {a.chain}", (200, 200_000), (0, 1)),
    _genoprep("harmonize", "--sumstats {gwas.tsv} --cohort {cohort.bed}", LIST, (0, 1)),
    _genoprep("clump", "--sumstats {gwas.tsv} --ld {cohort.bed} --p 1", READ),
    Case("patchify", PRODUCTS["patches"], READ),
    _genoprep("burden", "{cohort.bed} --sets {genes.bed} --max-maf 0.2", READ),
    _genoprep("score", "{cohort.bgen} --weights {gwas.tsv}", READ),
    _genoprep("pca", "{cohort.bed}", FIT),
    _genoprep("ancestry", "{cohort.bed} --reference {panel.bed} --labels {labels.tsv}", READ),
    _genoprep("kinship", "{cohort.bed} --anyway", PAIRS, BY_PAIRS),
    _genoprep("split", TRAIT, (100_000, 240), (1, 0)),
    Case("split --genotypes", f"genoprep split {TRAIT} --genotypes {{cohort.bed}}", PAIRS, BY_PAIRS),
    _genoprep("gwas --plain", f"{{cohort.bgen}} {TRAIT} --covariates age", READ),
    _genoprep("gwas", f"{{cohort.bed}} {TRAIT} --covariates age", FIT, BY_PAIRS),
    _vader("train", LEARN, FIT, BY_PAIRS),
    _vader("train --preset small", f"{LEARN} --epochs 1", SLOW, (2, 2)),
    _vader("predict", "{run} {patches} --device cpu", EXPLAIN),
    Case("darth", PRODUCTS["darth.tsv"], EXPLAIN),
    Case("export of weights", "vader-core export {pgs}", LIST, (0, 1)),
    *(_vader(f"baseline {name}", f"{LEARN} --trials 1", FIT, BY_PAIRS) for name in ("logistic", "svm")),
    *(
        _vader(f"baseline {name}", f"{LEARN} --trials 1", SLOW, BY_PAIRS)
        for name in ("forest", "xgboost", "ffn")
    ),
    *(_vader(f"baseline {name}", LEARN, FIT, BY_PAIRS) for name in ("ct", "ldpred2", "pgs")),
    _vader("evaluate", f"{{scores.tsv}} {SPLIT} --covariates age", (20_000, 240), (1, 0)),
    _vader("compare", f"{LEARN} --methods ct,logistic --trials 1", FIT, BY_PAIRS),
    _vader("regions", f"{{darth.tsv}} --patches {{patches}} {SPLIT} --genes {{genes.bed}} {SEEN}", EXPLAIN),
    _vader("cluster --no-umap", f"{{darth.tsv}} --patches {{patches}} {TRAIT} {SEEN}", EXPLAIN),
    _vader("perturb", f"{{run}} {{patches}} --clusters {{pheno.tsv}} {FIRST_PATCH} {SEEN}", EXPLAIN),
    _vader("associate", f"{{darth.tsv}} --pheno {{pheno.tsv}} --columns trait,age {SEEN}", EXPLAIN),
    _vader("deletion", "{run} {patches} --device cpu", EXPLAIN),
    _vader("agreement", "{darth.tsv} {protective.tsv}", EXPLAIN),
    _vader("report", f"{{run}} {{patches}} {{darth.tsv}} {SPLIT} {SEEN}", EXPLAIN),
]


def run(folder: Path, repeats: int, commands: Sequence[str] = ()) -> Iterator[Result]:
    """`commands` chooses cases by name, and `baseline` stands for every `baseline METHOD`."""
    names = [{case.name, re.sub("^baseline .*", "baseline", case.name)} for case in CASES]
    if unknown := set(commands).difference(*names):
        raise SystemExit(f"No such command: {', '.join(sorted(unknown))}")
    for case, own in zip(CASES, names, strict=True):
        if not commands or own.intersection(commands):
            # Some kernels serve only large inputs, so a miss may have paid for compiling them.
            yield first if (first := _grow(case, folder, repeats)).holds else _grow(case, folder, 2 * repeats)


def _grow(case: Case, folder: Path, repeats: int) -> Result:
    people, variants = case.size
    axes = zip(
        ("people", "variants"), [(10 * people, variants), (people, 10 * variants)], case.orders, strict=True
    )
    grown = {axis: (size, SLACK * 10**order) for axis, size, order in axes if order}
    sizes = [TINY, *repeats * [step for size, _ in grown.values() for step in (TINY, case.size, size)]]
    sizes.append(case.size)
    with TemporaryDirectory(dir=folder) as scratch:
        seconds, megabytes = _time(case, [Study(folder, *size) for size in sizes], Path(scratch))
    least = {size: min(t for own, t in zip(sizes, seconds, strict=True) if own == size) for size in sizes}
    fixed = least[TINY]
    work = max(least[case.size] - fixed, fixed / 2)  # any less is lost in the noise of the fixed cost
    rows = [(axis, least[size] - fixed, most) for axis, (size, most) in grown.items()]
    _, worst, most = max(rows, key=lambda row: row[1] / row[2])
    growth = ", ".join(f"{axis} {t / work:.1f}× of {most:.0f}×" for axis, t, most in rows)
    return Result(
        f"`{case.name}`, {people:,} × {variants:,} grown tenfold",
        Cost(worst, megabytes),
        most_seconds=most * work,
        note=f"CPU: {fixed:.2f} s when tiny, {least[case.size]:.2f} s at this size; {growth}",
    )


def _time(case: Case, studies: list[Study], scratch: Path) -> tuple[list[float], float]:
    """The CPU seconds on each study in turn, and the peak memory."""
    name = "out.html" if case.name == "report" else "out"
    commands = [[*_words(case.line, study), "-o", f"{scratch}/{i}{name}"] for i, study in enumerate(studies)]
    (file := scratch / "commands.json").write_text(json.dumps(commands))
    cost = measure([sys.executable, "-m", "bench.warm", file])
    return json.loads(file.read_text()), cost.megabytes


def _words(line: str, study: Study) -> list[str]:
    def find(name: str) -> object:
        if name == "run" and study.people > MOST_TRAINED:
            return _words("{run}", Study(study.folder.parent, MOST_TRAINED, study.variants))[0]
        if name in PRODUCTS:
            if not (path := study.folder / name).exists():
                first, *rest = _words(PRODUCTS[name], study)
                measure([program(first), *rest, "-o", path])
            return path
        return {"people": study.people, "windows": study.variants // 20}.get(name) or study.file(name)

    return [re.sub("{(.*)}", lambda match: str(find(match[1])), word) for word in line.split()]
