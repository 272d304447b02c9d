"""Which sections a report has, and in what order."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace

import polars as pl

from ..analysis.global_view import Annotations, GlobalView, annotate, global_view
from ..analysis.loci import patch_spans
from ..analysis.origins import check_patches, with_effects
from ..analysis.scrutiny import CHANCE, TRAINING, Scrutiny
from ..analysis.subsets import PeopleFilter
from ..base.errors import InputError, examples
from ..base.sources import Frame, as_source
from ..data.dataset import Dataset
from ..models.model import Model
from ..models.track_record import TrackRecord, splits_of
from .blocks import Section
from .records import ANALYSES, Records
from .sections import accuracy, faithfulness, models, regions, subgroups
from .sections.burdens import named_after_sets
from .sections.checks import checks_section
from .sections.contents import Contents, read_side
from .sections.inputs import read_result
from .sections.person import person_section
from .sections.variants import variants_section

log = logging.getLogger(__name__)

# What a report can show, with the kinds of input that give it and a command that makes one.
_POSSIBLE = {
    "Model": ("run comparison", "train PATCHES --pheno FILE --trait COLUMN -o run"),
    "Scores": ("predict", "predict RUN PATCHES -o scores.tsv"),
    "Accuracy": ("evaluate comparison", "evaluate scores.tsv --pheno FILE --trait COLUMN -o results.tsv"),
    "Regions": ("darth regions", "darth RUN PATCHES -o darth.tsv"),
    "Deletion curves": ("deletion", "deletion RUN PATCHES -o deletion.tsv"),
    "Agreement": ("agreement", "agreement darth.tsv darth_of_another_seed.tsv -o agreement.tsv"),
    "Clusters": ("cluster", "cluster darth.tsv -o clusters.tsv"),
    "Perturbation": ("perturb", "perturb RUN PATCHES --clusters clusters.tsv -o perturb.tsv"),
    "Associations": ("associate", "associate darth.tsv --pheno FILE -o associations.tsv"),
}
_WITHHELD = (
    "None is shown. The genetic score does not clearly do better than chance, and a model that has learnt "
    "only noise has leading regions and clusters too. To look at them all the same, pass --ignore-chance."
)
_NOTES = {
    CHANCE: "The command found the run not clearly better than chance. So it held back "
    "its findings or, with --ignore-chance, gave what may be noise.",
    TRAINING: "These tests include people who trained the model, in whom even noise gives findings.",
}


def absent_sections(given: Contents) -> dict[str, str]:
    """Each with a command that would give it."""
    lacking = (name for name, (kinds, _) in _POSSIBLE.items() if not any(map(given.all, kinds.split())))
    return {name: f"vader-core {_POSSIBLE[name][1]}" for name in lacking}


def default_title(runs: Sequence[Model], trait: str | None, person: str | None) -> str:
    trait = _trait(runs, trait)
    return "Polygenic prediction" + (f" of “{trait}”" if trait else "") + (f" for {person}" if person else "")


def _trait(runs: Sequence[Model], given: str | None) -> str | None:
    return (models.trait_name(runs[0]) if runs else None) or given


def sections(
    given: Contents,
    people: PeopleFilter,
    known: Annotations,
    options: Scrutiny,
    person: str | None,
    close_ups: Sequence[str],
) -> Iterator[Section | None]:
    """One at a time, so that only one section's figures are in memory."""
    records = Records(given, people, options)
    scrutiny, withheld = records.of_analyses, records.withhold_analyses
    view = _global_view(given, records, known)
    _check_together(given, view)
    of_sets = named_after_sets(given.runs)
    view = view.renamed(of_sets) if view and of_sets else view
    if view is None and (known.sumstats or close_ups):
        log.warning("--sumstats and --close-up have no effect without a table of DARTH scores.")
    if view is None and known.genes and not given.runs:
        log.warning("--genes has no effect without a run or a table of DARTH scores.")
    genes, windows = (view.gene_names(), view.windows(close_ups)) if view else (_genes(given.runs, known), [])
    genes |= of_sets
    checks = checks_section(given, records.signals(), known.sumstats and as_source(known.sumstats))
    if person is not None:
        failed = sum(row.outcome == "failed" for row in checks.checks) if checks else 0
        yield person_section(
            person, given, _trait(given.runs, people.trait), genes, failed=failed, withhold=withheld
        )
    yield checks
    yield variants_section(given.one("study"), given.datasets)
    for run, own in zip(given.runs, records.of_runs, strict=True):
        yield models.model_section(run, own, genes)
    if given.scores is not None and (person is None or len(given.scores) > 1):
        yield _scores_section(given.scores, people, options)
    for number, table in enumerate(tables := given.all("comparison") + given.all("evaluate"), 1):
        name = f"table {number}" if isinstance(table, Frame) else table.resolve().name
        yield accuracy.accuracy_section(table, f"Accuracy: {name}" if len(tables) > 1 else "Accuracy")
    if withheld:
        if any(map(given.all, ["darth", "agreement", *ANALYSES])):
            scrutiny.warn_of_chance("the report names no region and no cluster")
            yield Section("Regions and clusters", _WITHHELD)
        return
    if view and (person is None or view.regions["people"][0] > 1):
        yield _noted(regions.regions_section(view, windows), records.notes["regions"])
    trust = faithfulness.faithfulness_section(given.one("deletion"), given.one("agreement"), genes)
    yield trust and _noted(trust, records.notes["deletion"])
    if source := given.one("cluster"):
        yield _noted(subgroups.clusters_section(source, given.scores, genes), records.notes["cluster"])
    if source := given.one("perturb"):
        yield _noted(subgroups.perturbation_section(source, genes), records.notes["perturb"])
    if source := given.one("associate"):
        yield _noted(subgroups.associations_section(source, genes), records.notes["associate"])


def _noted(section: Section, notes: set[str]) -> Section:
    for note, text in _NOTES.items():
        if note in notes:
            section.warn(text)
    return section


def _scores_section(scores: pl.DataFrame, people: PeopleFilter, options: Scrutiny) -> Section:
    scored = scores.drop_nulls("genetic_score")
    if scored.is_empty():
        return Section("Scores", "Nobody has genotypes enough for a score.")
    splits = splits_of(scored) if "split" in scored else None
    shown = people.apply(scored["IID"].to_list(), replace(options, record=TrackRecord(splits)))
    return models.scores_section(scored, len(scores) - len(scored), shown, people.trait)


def _genes(runs: Sequence[Model], known: Annotations) -> dict[str, str]:
    """By patch, where there is no global view to name them."""
    names: dict[str, str] = {}
    for run in runs if known.genes else ():
        if len(spans := patch_spans(run.variants["patch"].unique(maintain_order=True)).drop_nulls()):
            names |= annotate(spans, None, Annotations(run, None, None, known.genes)).gene_names()
    return names


def _global_view(given: Contents, records: Records, known: Annotations) -> GlobalView | None:
    """From the table of `regions` or else from DARTH scores, with the nouns that have the same patches."""

    def matching(table: object, patches: set[str]) -> tuple[list[Dataset], Annotations]:
        nouns: list[Dataset | Model] = [*given.datasets, *given.runs]
        alike = [noun for noun in nouns if set(noun.variants["patch"]) == patches]
        if nouns and not alike:
            check_patches(table, patches, nouns[0])
        datasets = [noun for noun in alike if isinstance(noun, Dataset)]
        source = with_effects(datasets) if datasets else next(iter(alike), None)
        return datasets, known._replace(source=source)

    if saved := given.one("regions"):
        table, classical = regions.read_regions(saved)
        return annotate(table, classical, matching(saved, set(table["patch"]))[1])
    if not ((darth := given.darth) and records.subset):
        return None
    datasets, known = matching(darth.path, set(darth.patches))
    if not (theirs := next((data for data in datasets if set(data.ids).issuperset(darth.ids)), None)):
        log.info("To compare with a classical score, add the patch set that %s was made from.", darth.path)
    return global_view(darth, records.subset, theirs, known, withhold=records.withhold_analyses)


def _check_together(given: Contents, view: GlobalView | None) -> None:
    """Stop at a table with patches that neither the DARTH scores nor any run or patch set has."""
    nouns: list[Dataset | Model] = [*given.datasets, *given.runs]
    tables = [view.regions] if view else [noun.variants for noun in nouns]
    known = {patch for table in tables for patch in table["patch"]}
    for kind in "agreement", "cluster", "perturb", "associate":
        if known and (source := given.one(kind)):
            in_side = kind in ("agreement", "cluster")
            table = read_side(source, "patches", ["patch"]) if in_side else read_result(source, ["patch"])
            if odd := examples(sorted({*table["patch"]} - known)):
                problem = f"is from another study: no other input has its patches {odd}."
                raise InputError(source, f"{problem} Leave it out.")
