"""`vader-core compare`."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

from ..base.arguments import Coding, Count, Probability
from ..base.errors import UserError
from ..base.figures import house_style, save
from ..base.outputs import kinds
from ..base.outputs.scratch import scratch_folder
from ..base.outputs.staging import claim
from ..base.outputs.step import step
from ..base.sources import StrPath, TableLike
from ..base.tables.text import write_tsv
from ..data.dataset import DatasetLike, as_dataset
from ..data.results import Result, write_all
from ..data.split import Phenotypes, read_split
from ..evaluation.comparison.holdout import Holdout, SeparateCohort, predict_holdout, read_holdout
from ..evaluation.comparison.plan import TITLES, Entry, Source, earlier_entries, plan
from ..evaluation.comparison.results import MethodFits, RunFit, table2, validation_table
from ..evaluation.comparison.screening import Screening
from ..evaluation.comparison.workspace import (
    PREDICTIONS,
    RUNS,
    TABLE,
    VALIDATION,
    as_fitted,
    failed_fit,
    identities,
    new_results,
    workspace,
)
from ..evaluation.outcomes import Grouping
from ..evaluation.predictions import only_scored
from ..evaluation.tables import check_prevalence, evaluate_models
from ..models.baseline import Baseline
from ..models.baselines import COMPARED, TRIALS
from ..models.baselines.score_settings import TAKEN_BY, THRESHOLDS, ScoreSettings
from ..models.baselines.search import check_installed
from ..models.destination import Destination
from ..models.fitting import fit_run
from ..models.leakage.gwas import screen_gwas
from ..models.method import Job, Method
from ..models.model import open_run
from ..models.vader import VaderMethod
from ..network.devices import choose_device
from ..network.world import World, joined
from ..report.figures.comparison import comparison_figures
from .workers import launch

log = logging.getLogger(__name__)


@step(writes=kinds.COMPARISON)
def compare(
    patches: Sequence[DatasetLike],
    *,
    pheno: TableLike,
    trait: str,
    output: StrPath | None = None,
    split_column: str | None = None,
    coding: Coding | None = None,
    missing: Sequence[float | str] = (),
    id_column: str | None = None,
    covariates: Sequence[str] = (),
    covariate_files: Sequence[TableLike] = (),
    categorical: Sequence[str] = (),
    allow_gwas_overlap: bool = False,
    test_patches: Sequence[DatasetLike] = (),
    test_pheno: TableLike | None = None,
    test_coding: Coding | None = None,
    test_covariate_files: Sequence[TableLike] = (),
    methods: Sequence[str] = COMPARED,
    trials: Count = TRIALS,
    sumstats: Sequence[TableLike] = (),
    store: DatasetLike | None = None,
    pgs: DatasetLike | None = None,
    by: Sequence[str] = (),
    by_files: Sequence[TableLike] = (),
    threshold: Probability = 0.5,
    prevalence: Probability | None = None,
    preset: str = "auto",
    config: StrPath | None = None,
    device: str = "auto",
    nproc: Count = 1,
    resume: bool = False,
    force: bool = False,
    **settings: Any,
) -> Result:
    """Fit `methods` on each patch set, test the best run of each, and return the paper's Table 2.

    An interrupted comparison goes on when the call is repeated. `resume` also adds to a finished one.

    Args:
        patches: A cohort's folder from `genoprep prepare`, or its patch sets. The learned baselines and the
            paper's transformer get a large `genome` only if it is named itself.
        covariates: With `covariate_files` and `categorical`, as for `fit`. Every method gets them.
        allow_gwas_overlap: As for `fit`.
        test_patches: The same of a separate test cohort, with its counterparts of `store` and `pgs`.
        test_pheno: That cohort's phenotypes, if they are not in `pheno`.
        test_coding: Their coding. `coding` holds only for `pheno`.
        test_covariate_files: Their covariates, if they are not with their phenotypes.
        sumstats: Effects for `ct` and `ldpred2`, in place of the patch sets' own. Each file gets its rows.
        store: Genome-wide genotypes for those two, in place of `genome` and the largest other set.
        pgs: A patch set made from a scoring file.
        by: With `by_files`, `threshold` and `prevalence`, as for `evaluate`.
        settings: Those of `train` and of `baseline`. The seed is that of every method.
    """
    if output is None:
        arguments = dict(locals())
        with scratch_folder(None) as scratch:
            arguments["output"] = scratch / "comparison"
            return compare(**arguments.pop("settings"), **arguments)
    phenotypes = Phenotypes.among(locals())
    separate = SeparateCohort(test_patches, test_pheno, test_coding, test_covariate_files)
    separate.check(phenotypes)
    world = World(choose_device(device))
    for_scores = {f.name: settings.pop(f.name) for f in fields(ScoreSettings) if f.name in settings}
    for_scores = {name: value for name, value in for_scores.items() if value is not None}
    vader = VaderMethod(preset, config, **settings)
    transformer = not vader.settings.regression
    entries = plan(
        methods, patches, store=store, pgs=pgs, sumstats=sumstats, test=test_patches, transformer=transformer
    )
    chosen = {entry.name: _method(entry, vader, trials, for_scores) for entry in entries}
    first = next(source for entry in entries for source in entry.sources)
    widest = max(
        (source for entry in entries for source in entry.sources), key=lambda s: len(s.data.variants)
    )
    if nproc > 1 and any(source.data.folder is None for source in [*entries[0].sources, widest]):
        raise UserError("Other processes cannot see a dataset that is only in memory. Leave out nproc.")
    split = read_split(phenotypes, first.data.ids, seed=vader.seed, data=widest.data)
    if split.trait.quantitative:
        entries = [replace(e, title="Linear regression") if e.method == "logistic" else e for e in entries]
    # Read now, so that a fault shows before hours go by. No fit is handed these.
    holdout = read_holdout(first, split, phenotypes, separate, Grouping(by, by_files))
    check_prevalence(prevalence, holdout.quantitative)
    screening = Screening(widest, split, holdout, allow_gwas_overlap=allow_gwas_overlap)
    traces = {(e.name, source.name): screening.gwas(e, source) for e in entries for source in e.sources}

    def fit(entry: Entry, source: Source, run: Path) -> None:
        with claim(kinds.RUN, {"output": run, "resume": True}, []):
            (destination := Destination(run, resume=True, force=False)).check(entry.method)
            if entry.method == "vader" and nproc > 1:
                own = {"patches": source.data, "widest": widest.data, "run": run, "given": vars(phenotypes)}
                options = {"preset": preset, "config": config, "device": device, **settings}
                launch(nproc, f"{__name__}:_fit_in_worker", own | options)
            else:
                job = Job(source.data, split, world, gwas=traces[entry.name, source.name])
                fit_run(chosen[entry.name], [job], [phenotypes], destination)

    inputs = {"patches": patches, **phenotypes.inputs(), "sumstats": sumstats, "store": store, "pgs": pgs}
    inputs |= {f"test_{name}": value for name, value in vars(separate).items()}
    with workspace(
        Path(output), identities(entries, chosen, split), inputs, resume=resume, force=force
    ) as folder:
        earlier = earlier_entries(folder / VALIDATION, entries, folders=patches, test=test_patches)
        kept = [as_fitted(entry, split, folder / RUNS) for entry in earlier]
        results = [*kept, *_fit_all(entries, fit, folder / RUNS)]
        results.sort(key=lambda c: (list(TITLES).index(c.entry.method), len(c.entry.name), c.entry.name))
        checks = {
            c.entry.title: screening.checks(c.entry, c.best, was_kept=c.entry.name not in chosen)
            for c in results
            if c.best
        }
        measuring = {"checks": checks, "threshold": threshold, "prevalence": prevalence}
        table = _test_best(results, replace(holdout, outcomes=screening.outcomes), folder, world, **measuring)
    log.info("Wrote %s, with the plots, the predictions and the runs beside it.", Path(output, TABLE))
    return table


def _fit_in_worker(
    patches: str, widest: str, run: str, given: Mapping[str, Any], device: str, **options: Any
) -> None:
    """VADEr, on the people of the other methods: the `widest` set shows their kin, as it did for those."""
    with joined(device) as world:
        data, phenotypes, vader = as_dataset(patches), Phenotypes(**given), VaderMethod(**options)
        split = read_split(phenotypes, data.ids, seed=vader.seed, data=as_dataset(widest, stores=True))
        job = Job(data, split, world, gwas=screen_gwas(data, split, None, allow=True))  # screened already
        fit_run(vader, [job], [phenotypes], Destination(Path(run), resume=True, force=False))


def _test_best(
    results: Sequence[MethodFits], holdout: Holdout, folder: Path, world: World, **measuring: Any
) -> Result:
    """Test each method's best run, write the results into `folder`, and return Table 2."""
    if not any(result.best for result in results):
        reasons = " ".join(f"{c.entry.title}: {c.note}" for c in results)
        raise UserError(f"No method could be fitted. {reasons}")
    log.info("Every choice is made. Turning to the test people.")
    predictions = {
        c.entry.title: predict_holdout(best.run, best.source, holdout, world)
        for c in results
        if (best := c.best) and best.run
    }
    quantitative = holdout.quantitative
    scored = {title: only_scored(title, table) for title, table in predictions.items()}
    evaluation = evaluate_models(scored, holdout.outcomes, quantitative=quantitative, **measuring)
    result = Result.of(
        "table2", table2=table2(results, evaluation), groups=evaluation.measures, **evaluation.details()
    )
    with new_results(folder) as built, house_style():
        for entry in (c.entry for c in results if c.best):
            write_tsv(predictions[entry.title], built / PREDICTIONS / f"{entry.name}.tsv")
        write_tsv(validation_table(results, quantitative), built / VALIDATION)
        write_all(built / TABLE, result)
        for name, figure in comparison_figures(scored, holdout.outcomes, evaluation).items():
            save(figure, built / name)
    return result


def _method(entry: Entry, vader: VaderMethod, trials: int, for_scores: Mapping[str, Any]) -> Method:
    if entry.method == "vader":
        return vader
    given = {"p": list({*THRESHOLDS, *entry.thresholds}), **for_scores}
    checked = vars(ScoreSettings(**given))
    own = {name: checked[name] for name in TAKEN_BY.get(entry.method, ())}
    return Baseline(entry.method, trials=trials, sumstats=entry.sumstats, seed=vader.seed, **own)


def _fit_all(
    entries: Sequence[Entry], fit: Callable[[Entry, Source, Path], None], runs: Path
) -> list[MethodFits]:
    """Fit each entry on each of its sources. One that fails does not stop the others."""
    for entry in entries:  # said now, so that it can be mended before hours go by
        try:
            check_installed(entry.method)
        except UserError as error:
            log.warning("%s", error)
    results = [MethodFits(entry) for entry in entries]
    work = [(result, source) for result in results for source in result.entry.sources]
    for number, (result, source) in enumerate(work, 1):
        entry = result.entry
        log.info("[%d/%d] %s on %s", number, len(work), entry.title, source.data.name)
        run = runs / entry.name / source.name
        try:
            fit(entry, source, run)
            result.fits.append(RunFit(source, open_run(run)))
        except (UserError, MemoryError) as error:
            reason = str(error) if isinstance(error, UserError) else "Memory ran out."
            result.fits.append(failed := failed_fit(source, run, reason))
            log.warning("%s is %s: %s", entry.title, failed.outcome, failed.failure)
    return results
