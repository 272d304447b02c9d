"""A whole study on simulated data: the commands as you would type them, then found against planted."""

import re
import shlex
import subprocess
import sys
import time
from pathlib import Path

import polars as pl

TRUTH = "data/polygenic"
TRAINING = f"--pheno {TRUTH}/phenotypes.tsv --trait trait --split-column split --covariates age,sex"
PEOPLE = f"{TRUTH}/second_phenotypes.tsv"
SECOND = f"--pheno {PEOPLE} --trait trait"
STUDY = f"""
genoprep simulate -o data
genoprep prepare --sumstats {TRUTH}/sumstats.tsv.gz --cohort data/cohort -o study
vader-core train study/cohort/genome {TRAINING} -o run
vader-core train study/cohort/genome {TRAINING} --additive -o additive
genoprep patchify data/second_cohort.bed --like run -o second
vader-core predict run second --covariate-file {PEOPLE} --incidence rates.tsv -o scores.tsv
vader-core predict additive second --covariate-file {PEOPLE} -o additive.tsv
vader-core darth run second --covariate-file {PEOPLE} -o darth.tsv
vader-core evaluate scores.tsv additive.tsv {SECOND} -o results.tsv
vader-core deletion run second -o deletion.tsv
vader-core associate darth.tsv --pheno {PEOPLE} --columns trait,age,sex -o associations.tsv
"""
REPORT = f"""
vader-core report run second scores.tsv results.tsv darth.tsv deletion.tsv associations.tsv \
--sumstats {TRUTH}/sumstats.tsv.gz --genes planted.bed {SECOND} --title 'A simulated study' -o report.html
vader-core report scores.tsv run second --person {{person}} --genes planted.bed -o person.html
"""
INCIDENCE = pl.DataFrame(
    {
        "age": [40, 50, 60, 70],
        "incidence": [0.0005, 0.0015, 0.003, 0.005],
        "mortality": [0.002, 0.004, 0.01, 0.025],
    }
)


def run(steps: str, folder: Path) -> None:
    for step in steps.strip().splitlines():
        print(f"\n$ {step}", flush=True)
        program, *arguments = shlex.split(step)
        if code := subprocess.call(
            [Path(sys.executable).with_name(program), *arguments, "--force"], cwd=folder
        ):
            sys.exit(code)


def write_planted(planted: pl.DataFrame, truth: pl.DataFrame, path: Path) -> None:
    """The simulated genome has no genes, so a BED file names each planted interaction in their place.

    It also names the patch with each chromosome's largest effect.
    """
    largest = truth.sort(pl.col("effect").abs()).select("patch", chrom=pl.col("patch").str.split(":").list[0])
    names = {patch: f"largest_on_{chrom}" for patch, chrom in largest.unique("chrom", keep="last").rows()}
    for number, (patch, partner) in enumerate(planted["patch", "partner"].rows(), 1):
        names |= (
            {patch: "with_age"}
            if partner == "age"
            else {patch: f"pair_{number}a", partner: f"pair_{number}b"}
        )
    with path.open("w") as file:
        for place, name in sorted(names.items()):
            chrom, start, end = re.split("[:-]", place)
            print(chrom, int(start) - 1, end, name, sep="\t", file=file)


def print_pairs(planted: pl.DataFrame, used: pl.DataFrame) -> None:
    """Each planted pair with its effect in the model, and then any other that the model uses."""
    effects: dict[tuple[str, ...], float] = {}
    for *pair, effect in used["first", "second", "effect"].rows():  # the largest first
        effects.setdefault(tuple(sorted(pair)), effect)
    real = [tuple(sorted(pair)) for pair in planted["patch", "partner"].rows()]
    print(f"\n{'Pair':<48}{'Planted':<9}Effect in the model")
    for key in dict.fromkeys([*real, *effects]):
        found = f"{effects[key]:.3f}" if key in effects else "not found"
        print(f"{' × '.join(key):<48}{'yes' if key in real else 'no':<9}{found}")


def main() -> None:
    folder = Path(sys.argv[1] if len(sys.argv) > 1 else "build/demo")
    folder.mkdir(parents=True, exist_ok=True)
    start = time.perf_counter()

    def read(name: str) -> pl.DataFrame:
        return pl.read_csv(folder / name, separator="\t", null_values="NA")

    INCIDENCE.write_csv(folder / "rates.tsv", separator="\t")
    run(STUDY, folder)
    planted = read(f"{TRUTH}/interactions.tsv")
    write_planted(planted, read(f"{TRUTH}/truth.tsv"), folder / "planted.bed")
    person = read("scores.tsv").filter(pl.col("percentile").is_between(85, 95))["IID"][0]
    run(REPORT.format(person=person), folder)

    aucs = dict(read("results.tsv")["model", "adjusted_auc"].rows())
    both = f"{aucs['scores']:.3f}, and {aucs['additive']:.3f} with --additive"
    print(f"\nAUC of the genetic score in the second cohort: {both}.")
    print_pairs(planted, read("run/pairs.tsv"))
    print(f"\nDone in {time.perf_counter() - start:.0f} s; the files are in {folder}.")
    print(f"One person's page: {(folder / 'person.html').resolve().as_uri()}")
    print(f"Open the report: {(folder / 'report.html').resolve().as_uri()}")


if __name__ == "__main__":
    main()
