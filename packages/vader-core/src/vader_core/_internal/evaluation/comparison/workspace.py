"""The folder that a comparison works in, and what its earlier runs must share with further ones."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ...base.errors import InputError, UserError
from ...base.outputs import kinds
from ...base.outputs.manifest import MANIFEST, read_manifest, write_manifest
from ...base.outputs.scratch import publish, scratch_folder, sole_use, sweep_inside
from ...base.outputs.staging import check_folder, check_output
from ...data.split import Split
from ...models.checkpoints import check_identity, checksums
from ...models.method import Method
from ...models.model import open_run, unfinished
from .plan import Entry, Source
from .results import MethodFits, RunFit

log = logging.getLogger(__name__)

TABLE, VALIDATION, RUNS, PREDICTIONS = "table2.tsv", "validation.tsv", "runs", "predictions"


def identities(entries: Sequence[Entry], methods: Mapping[str, Method], split: Split) -> dict[str, Any]:
    """For each entry, the settings and data that further runs must share with those it has."""
    identity, digests = {}, {}
    for entry in entries:
        identity[entry.name] = dict(methods[entry.name].identity)
        for source in entry.sources:
            if (key := (source.name, entry.sumstats)) not in digests:
                digests[key] = "".join(checksums(source.data, [split], entry.sumstats).values())
            identity[entry.name][f"checksum of {source.name} and its people"] = digests[key]
    return identity


@contextmanager
def workspace(
    output: Path, identity: dict[str, Any], inputs: dict[str, Any], *, resume: bool, force: bool
) -> Iterator[Path]:
    """The folder to work in: a finished comparison that is added to, or one that then becomes `output`."""
    with sole_use(unfinished(output)):
        folder = _begin(output, identity, inputs, resume=resume, force=force)
        yield folder
        if folder != output:
            check_output(output, force=force or resume)
            publish(folder, output)


def _begin(
    output: Path, identity: dict[str, Any], inputs: dict[str, Any], *, resume: bool, force: bool
) -> Path:
    folder = unfinished(output)
    if resume and force:
        raise UserError("--resume keeps the runs and --force discards them. Pass one of the two.")
    if resume and not folder.exists() and (output / MANIFEST).exists():
        folder = output
    else:
        check_output(output, force=force or (resume and folder.exists()))
    if force or not folder.exists():
        check_folder(folder, kinds.COMPARISON)
        with scratch_folder(folder) as scratch:
            (built := scratch / "new").mkdir()
            write_manifest(built, "comparison", parameters=identity, inputs=inputs)
            publish(built, folder)
        return folder
    saved = read_manifest(folder, "comparison").get("parameters", {})
    for name, given in identity.items():
        runs, before = folder / RUNS / name, saved.get(name, {})
        if any(runs.glob("[!.]*")):
            try:
                check_identity(runs, before, {key: value for key, value in given.items() if key in before})
            except UserError as error:
                raise UserError(f"{error} To fit this method alone again, delete that folder.") from error
            given = before | given
        saved[name] = given
    log.info("Going on with %s.", folder)
    sweep_inside(folder)
    with scratch_folder(folder / MANIFEST) as scratch:
        write_manifest(scratch, "comparison", parameters=saved, inputs=inputs)
        publish(scratch / MANIFEST, folder / MANIFEST)
    return folder


@contextmanager
def new_results(folder: Path) -> Iterator[Path]:
    """A folder to write results in. They replace a comparison's file by file, so that a user's files stay."""
    with scratch_folder(folder / TABLE) as scratch:
        built = scratch / "output"
        (built / PREDICTIONS).mkdir(parents=True)
        yield built
        (folder / PREDICTIONS).mkdir(exist_ok=True)
        for method in read_manifest(folder, "comparison")["parameters"]:  # some may have been dropped
            (folder / PREDICTIONS / f"{method}.tsv").unlink(missing_ok=True)
        for file in list(filter(Path.is_file, built.rglob("*"))):
            publish(file, folder / file.relative_to(built))


def failed_fit(source: Source, folder: Path, reason: str) -> RunFit:
    """A training that diverged still leaves a run to test."""
    if kinds.RUN(folder) and (run := open_run(folder)).diverged:
        epoch = run.manifest["epochs_finished"] + 1
        return RunFit(source, run, f"The loss stopped being finite in epoch {epoch}. Lower --learning-rate.")
    return RunFit(source, failure=reason)


def as_fitted(entry: Entry, split: Split, runs: Path) -> MethodFits:
    """An entry that this call does not name. It keeps its settings, but must share the people."""
    fits = []
    for source in entry.sources:
        run = open_run(runs / entry.name / source.name)
        digests = checksums(source.data, [split])
        del digests["variants_checksum"]  # it covers --sumstats too, and scoring checks the variants
        if not digests.items() <= run.manifest["checksums"].items():
            raise InputError(
                run.name,
                "was fitted on other people, phenotypes, covariates or genotypes. Resume with the same data "
                f"and --seed, or delete {runs / entry.name} to leave the method out.",
            )
        fits.append(RunFit(source, run))
    log.info("Keeping %s as it was fitted.", entry.title)
    return MethodFits(entry, fits)
