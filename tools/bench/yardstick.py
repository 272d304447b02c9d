"""A simulated genome, from `.bed` and GWAS to test scores, against bigsnpr's LDpred2-auto and VIPRS.

The study is made by `make_genome.py` in the folder that the variable YARDSTICK names, unless it is there
already. `genome_accuracy` installs and drives the peers, which needs `plink2` and `micromamba`.
"""

import os
import shutil
import statistics
import sys
from collections.abc import Iterator
from pathlib import Path

from genome_accuracy import job, ours, peers
from genome_accuracy.study import Study, simulate

from .harness import FEWEST_ROUNDS, THREADS, Cost, Result

SEED, TRAIT = 101, "disease"
# With their marks. They get a meta-analysis of the GWAS and the training people, which is their best.
PEERS = {"bigsnpr": ("bigsnpr's LDpred2-auto", 5), "viprs": ("VIPRS", 1)}


def run(folder: Path, repeats: int) -> Iterator[Result]:
    study = Study(folder / f"seed{SEED}", TRAIT)
    if simulator := os.environ.get("YARDSTICK"):
        simulate(Path(simulator), study.cohort, SEED)
    elif not study.sumstats.exists():
        print("yardstick: passed over, since YARDSTICK names no folder with make_genome.py.", file=sys.stderr)
        return
    _rounds(study, "default", 1)  # to cache our kernels
    own, own_cpu, own_auc = _rounds(study, "default", max(repeats, FEWEST_ROUNDS))
    for peer, (name, mark) in PEERS.items():
        cost, cpu, auc = _rounds(study, f"{peer}-meta", repeats)
        note = f"test AUC {own_auc:.4f} against {auc:.4f}; {own_cpu:.0f} s of CPU against {cpu:.0f} s"
        if not own_auc > auc:
            raise RuntimeError(f"We are no more accurate than {name}: {note}.")
        size = f"{len(study.people):,} people × {len(study.variants):,} variants"
        yield Result(f"`prepare`, `train` and `predict`, {size}", own, name, cost, must_reach=mark, note=note)


def _rounds(study: Study, method: str, repeats: int) -> tuple[Cost, float, float]:
    """The median cost of all of a method's steps, their CPU seconds, and the AUC of its genetic score."""
    totals = []
    for _ in range(repeats):
        work = job.Job(study, study.cohort / TRAIT / method, study.cohort.with_name("environments"), THREADS)
        _forget(study)
        work.folder.mkdir(parents=True)
        auc = study.accuracy((ours.METHODS | peers.METHODS)[method](work), "genetic_score")
        totals.append(job.Cost.total(work.costs.values()))
    _forget(study)
    cost = Cost(statistics.median(each.wall for each in totals), max(each.megabytes for each in totals))
    return cost, statistics.median(each.cpu for each in totals), auc


def _forget(study: Study) -> None:
    """A step that is on record would not run again. A peer's LD lies under its name."""
    for name in TRAIT, *PEERS:
        shutil.rmtree(study.cohort / name, ignore_errors=True)
