"""`vader-core compare`."""

import logging
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from ..baselines import COMPARED, LEARNED, TRIALS
from ..baselines.score_settings import THRESHOLDS, ScoreSettings
from ..baselines.search import check_installed
from ..common.errors import InputError, UserError
from ..common.outputs import (
    MANIFEST,
    StrPath,
    check_target,
    publish,
    read_manifest,
    scratch_folder,
    staged_folder,
    write_manifest,
)
from ..common.tables import write_tsv
from ..config import load_settings
from ..evaluation.entries import TITLES, Entry, Source, earlier_entries, plan
from ..evaluation.holdout import find_holdout, predict_holdout, read_covariates
from ..evaluation.plots import draw_plots
from ..evaluation.standings import Attempt, Contender, table2, validation_table
from ..evaluation.tables import check_threshold, evaluate_models, read_outcomes
from ..run import open_run, unfinished
from ..split import Split, read_split
from ..training.checkpoint import check_identity
from ..training.devices import choose_device
from .baseline import baseline
from .checksums import checksums
from .train import train

log = logging.getLogger(__name__)

TABLE, VALIDATION = "table2.tsv", "validation.tsv"


def compare(
    patches: Sequence[StrPath],
    *,
    pheno: StrPath,
    trait: str,
    output: StrPath,
    split_column: str | None = None,
    coding: str | None = None,
    id_column: str | None = None,
    covariates: Sequence[str] = (),
    covariate_files: Sequence[StrPath] = (),
    categorical: Sequence[str] = (),
    test: Sequence[StrPath] = (),
    test_pheno: StrPath | None = None,
    test_coding: str | None = None,
    test_covariate_files: Sequence[StrPath] = (),
    methods: Sequence[str] = COMPARED,
    trials: int = TRIALS,
    sumstats: Sequence[StrPath] = (),
    store: StrPath | None = None,
    pgs: StrPath | None = None,
    by: Sequence[str] = (),
    threshold: float = 0.5,
    preset: str = "auto",
    config: StrPath | None = None,
    settings: Mapping[str, Any] | None = None,
    device: str = "auto",
    nproc: int = 1,
    resume: bool = False,
    force: bool = False,
    **score_options: Any,
) -> pl.DataFrame:
    """Fit `methods` at each p-value threshold, test the best run of each, and return the paper's Table 2.

    An interrupted comparison goes on when the call is repeated. `resume` also adds to a finished one.

    Args:
        patches: A cohort's folder from `genoprep prepare`, or its patch sets.
        covariates: With `covariate_files` and `categorical`, as for `train`. Every method gets them.
        test: The same of a separate test cohort, with its counterparts of `store` and `pgs`.
        test_pheno: That cohort's phenotypes, if they are not in `pheno`.
        test_coding: Their coding. `coding` holds only for `pheno`.
        test_covariate_files: Their covariates, if they are not with their phenotypes.
        sumstats: Effects for `ct` and `ldpred2`, in place of the patch sets' own. Each file gets its rows.
        store: Genome-wide genotypes for those two, in place of the largest patch set.
        pgs: A patch set made from a scoring file.
        settings: As for `train`. The seed is that of every method.
        score_options: As for `baseline`.
    """
    if test_pheno and not test:
        raise UserError("--test-pheno describes a separate test cohort. Name its patch sets with --test.")
    if test_coding and not test_pheno:
        raise UserError("--test-coding describes --test-pheno. For --pheno, pass --coding.")
    if test_covariate_files and not (test and (covariates or covariate_files or categorical)):
        raise UserError(
            "--test-covariate-file needs a separate cohort, from --test, and --covariates to read."
        )
    check_threshold(threshold)
    output, chosen_device = Path(output), choose_device(device)
    recipe = load_settings(preset, file=Path(config) if config else None, changes=settings).recipe()
    entries = plan(methods, patches, store=store, pgs=pgs, sumstats=sumstats, test=test)
    if not entries:
        raise UserError("Name at least one method.")
    first, seed = entries[0].sources[0], recipe["seed"]
    labels: dict[str, Any] = {"split_column": split_column, "id_column": id_column}
    adjusting: dict[str, Any] = {
        "covariates": covariates,
        "covariate_files": covariate_files,
        "categorical": categorical,
    }
    split = read_split(pheno, first.data.ids, trait=trait, coding=coding, **labels, **adjusting, seed=seed)
    if split.trait.quantitative:
        entries = [replace(e, title="Linear regression") if e.method == "logistic" else e for e in entries]
    holdout = find_holdout(first, split, Path(test_pheno or pheno), [trait, *by], **labels)
    try:  # read now, so that a fault shows before hours go by; no fit is handed these
        theirs = test_coding if test_pheno else coding
        outcomes, quantitative = read_outcomes(
            holdout.people, holdout.ids, holdout.chosen, trait=trait, coding=theirs, by=by
        )
    except InputError as error:
        if not test_pheno:
            raise
        raise UserError(str(error).replace("--coding", "--test-coding")) from error
    if quantitative != split.trait.quantitative:
        kinds = ["cases and controls", "quantities"]
        raise InputError(
            holdout.people.table.path,
            f"column {trait!r} holds {kinds[quantitative]} for the test people, but the training people have "
            f"{kinds[not quantitative]}. Give both the same trait.",
        )
    matrix = None
    if split.covariates.terms:
        files = test_covariate_files or (() if test_pheno else covariate_files)
        try:
            matrix = read_covariates(holdout, split.covariates, files, id_column)
        except UserError as error:
            if files or not test:
                raise
            raise UserError(f"{error} --test-covariate-file names a table of their covariates.") from error
    options = {entry.name: _options(entry, trials, score_options) for entry in entries}
    identity = _identity(entries, split, recipe, options)
    inputs = {
        "patches": patches,
        "pheno": pheno,
        "covariate_files": covariate_files,
        "test": test,
        "test_pheno": test_pheno,
        "test_covariate_files": test_covariate_files,
        "sumstats": sumstats,
    }
    folder = _begin(output, identity, inputs | {"store": store, "pgs": pgs}, resume=resume, force=force)
    earlier = earlier_entries(folder / VALIDATION, entries, folders=patches, test=test)
    kept = [_as_fitted(entry, split, folder / "runs") for entry in earlier]

    def fit(entry: Entry, source: Source, run: Path) -> None:
        shared: dict[str, Any] = labels | {
            "pheno": pheno,
            "trait": trait,
            "coding": coding,
            "device": device,
            "resume": True,
        }
        shared |= adjusting | {"output": run}
        if entry.method == "vader":
            train(source.data.folder, **shared, preset=preset, config=config, settings=settings, nproc=nproc)
        else:
            own: dict[str, Any] = options[entry.name] | {"sumstats": entry.sumstats, "seed": seed}
            baseline(entry.method, source.data.folder, **shared, **own)

    contenders = [*kept, *_fit_all(entries, fit, folder / "runs")]
    contenders.sort(key=lambda c: (list(TITLES).index(c.entry.method), len(c.entry.name), c.entry.name))
    tested = {c.entry.title: best for c in contenders if (best := c.best)}
    if not tested:
        raise UserError(
            "No method could be fitted. " + " ".join(f"{c.entry.title}: {c.note}" for c in contenders)
        )

    log.info("Every choice is made. Turning to the test people.")
    predictions = {
        title: predict_holdout(best.run, best.source, holdout, matrix, chosen_device)
        for title, best in tested.items()
        if best.run
    }
    evaluation = evaluate_models(predictions, outcomes, quantitative=quantitative, threshold=threshold)
    table = table2(contenders, evaluation)
    with scratch_folder(folder / TABLE) as scratch:
        (scratch / "predictions").mkdir()
        for entry in [*earlier, *entries]:
            if entry.title in predictions:
                write_tsv(predictions[entry.title], scratch / "predictions" / f"{entry.name}.tsv")
        write_tsv(validation_table(contenders, quantitative), scratch / VALIDATION)
        write_tsv(evaluation.measures, scratch / "table2.groups.tsv")
        write_tsv(table, scratch / TABLE)
        evaluation.write_details(scratch / TABLE)
        draw_plots(scratch, predictions, outcomes, evaluation)
        for path in list(scratch.iterdir()):
            publish(path, folder / path.name)
    if folder != output:
        check_target(output, force=force or resume)
        publish(folder, output)
    log.info("Wrote %s, with the plots, the predictions and the runs beside it.", output / TABLE)
    return table


def _options(entry: Entry, trials: int, score_options: Mapping[str, Any]) -> dict[str, Any]:
    """What `baseline` is told beyond the data."""
    if entry.method in LEARNED:
        return {"trials": trials}
    given = {name: value for name, value in score_options.items() if value is not None and value != ()}
    settings = ScoreSettings(**{"p": list({*THRESHOLDS, *entry.thresholds}), **given})
    return settings.parameters(entry.method) | (
        {"threads": settings.threads} if entry.method == "ldpred2" else {}
    )


def _identity(
    entries: Sequence[Entry], split: Split, recipe: dict[str, Any], options: Mapping[str, dict[str, Any]]
) -> dict[str, Any]:
    """For each entry, the settings and data that further runs must share with those it has."""
    identity, digests = {}, {}
    for entry in entries:
        own = recipe if entry.method == "vader" else options[entry.name] | {"seed": recipe["seed"]}
        identity[entry.name] = {name: value for name, value in own.items() if name != "threads"}
        for source in entry.sources:
            if (key := (source.name, entry.sumstats)) not in digests:
                digests[key] = "".join(checksums(source.data, split, entry.sumstats).values())
            identity[entry.name][f"checksum of {source.name} and its people"] = digests[key]
    return identity


def _begin(
    output: Path, identity: dict[str, Any], inputs: dict[str, Any], *, resume: bool, force: bool
) -> Path:
    """The folder to work in: beside `output`, or a finished comparison that is added to."""
    folder = unfinished(output)
    if resume and force:
        raise UserError("--resume keeps the runs and --force discards them. Pass one of the two.")
    if (output / TABLE).exists() and not (resume or force):
        raise UserError(f"{output} exists. Pass --resume to build on its runs, or --force to replace it.")
    if resume and not folder.exists() and (output / MANIFEST).exists():
        folder = output
    else:
        check_target(output, force=force or (resume and folder.exists()))
        if Path.cwd().is_relative_to(output.resolve()):
            raise UserError(f"{output} is or holds the current folder. Name a new folder to write.")
    if force or not folder.exists():
        with staged_folder(folder, force=force) as built:
            write_manifest(built, "comparison", parameters=identity, inputs=inputs)
        return folder
    saved = read_manifest(folder, "comparison").get("parameters", {})
    for name, given in identity.items():
        runs, before = folder / "runs" / name, saved.get(name, {})
        if any(runs.glob("[!.]*")):
            try:
                check_identity(runs, before, {key: value for key, value in given.items() if key in before})
            except UserError as error:
                raise UserError(f"{error} To fit this method alone again, delete that folder.") from error
            given = before | given
        saved[name] = given
    log.info("Going on with %s.", folder)
    for leftover in [*folder.glob(".*.tmp"), *folder.glob("runs/*/.*.tmp")]:  # of a process that was killed
        shutil.rmtree(leftover, ignore_errors=True)
    with scratch_folder(folder / MANIFEST) as scratch:
        write_manifest(scratch, "comparison", parameters=saved, inputs=inputs)
        publish(scratch / MANIFEST, folder / MANIFEST)
    return folder


def _as_fitted(entry: Entry, split: Split, runs: Path) -> Contender:
    """An entry that this call does not name. It keeps its settings, but must share the people."""
    attempts = []
    for source in entry.sources:
        run, digests = open_run(runs / entry.name / source.name), checksums(source.data, split)
        del digests["variants_checksum"]  # it covers --sumstats too, and scoring checks the variants
        if not digests.items() <= run.manifest["checksums"].items():
            raise InputError(
                run.folder,
                "was fitted on other people, phenotypes, covariates or genotypes. Resume with the same data "
                f"and --seed, or delete {runs / entry.name} to leave the method out.",
            )
        attempts.append(Attempt(source, run))
    log.info("Keeping %s as it was fitted.", entry.title)
    return Contender(entry, attempts)


def _fit_all(
    entries: Sequence[Entry], fit: Callable[[Entry, Source, Path], None], runs: Path
) -> list[Contender]:
    """Fit each entry on each of its sources. One that fails does not stop the others."""
    for entry in entries:  # said now, so that it can be mended before hours go by
        try:
            check_installed(entry.method)
        except UserError as error:
            log.warning("%s", error)
    contenders = [Contender(entry) for entry in entries]
    work = [(contender, source) for contender in contenders for source in contender.entry.sources]
    for number, (contender, source) in enumerate(work, 1):
        entry = contender.entry
        log.info("[%d/%d] %s on %s", number, len(work), entry.title, source.data.folder)
        try:
            with _split_already_reported():
                fit(entry, source, run := runs / entry.name / source.name)
            contender.attempts.append(Attempt(source, open_run(run)))
        except (UserError, MemoryError) as error:
            reason = str(error) if isinstance(error, UserError) else "Memory ran out."
            log.warning("%s is not fitted: %s", entry.title, reason)
            contender.attempts.append(Attempt(source, failure=reason))
    return contenders


@contextmanager
def _split_already_reported() -> Iterator[None]:
    def silence(record: logging.LogRecord) -> bool:
        return False

    loggers = [
        logging.getLogger(f"vader_core._internal.{name}")
        for name in ("split", "traits", "covariates", "common.people")
    ]
    for logger in loggers:
        logger.addFilter(silence)
    try:
        yield
    finally:
        for logger in loggers:
            logger.removeFilter(silence)
