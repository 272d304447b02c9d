"""Which sections a report has, and in what order."""

import logging
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

import polars as pl

from ..analysis.global_view import Annotations, GlobalView, annotate, global_view
from ..analysis.loci import patch_spans
from ..analysis.origins import check_patches, with_effects
from ..analysis.scrutiny import CHANCE, DOUBT, TRAINING, Scrutiny
from ..analysis.subsets import PeopleFilter
from ..base.errors import InputError, examples
from ..base.sources import Frame, TableLike, as_source
from ..data.checks import Check
from ..data.dataset import Dataset
from ..models.model import Model, trait_name
from ..models.track_record import TrackRecord, splits_of
from .blocks import Section
from .records import ANALYSES, Records
from .sections import accuracy, faithfulness, models, regions, subgroups
from .sections.burdens import named_after_sets
from .sections.checks import checks_section, recorded_checks
from .sections.contents import Contents, read_side, run_name
from .sections.inflation import inflation_check
from .sections.inputs import read_result
from .sections.person import overview_section, person_section
from .sections.sharing import sharing_section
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
    DOUBT: "The run beat chance in relatives of its training people, or in people of its GWAS. So these "
    "results may have no genetic cause.",
    TRAINING: "These tests include people who trained the model, in whom even noise gives findings.",
}


def absent_sections(given: Collection[str]) -> dict[str, str]:
    """Each with a command that would give it. `given` are the kinds of the inputs."""
    lacking = (name for name, (kinds, _) in _POSSIBLE.items() if set(kinds.split()).isdisjoint(given))
    return {name: f"vader-core {_POSSIBLE[name][1]}" for name in lacking}


class Chapter:
    """What a report says of one trait."""

    def __init__(
        self,
        given: Contents,
        people: PeopleFilter,
        known: Annotations,
        options: Scrutiny,
        close_ups: Sequence[str],
    ) -> None:
        records = Records(given, people, options)
        view = _global_view(given, records, known)
        _check_together(given, view)
        of_sets = named_after_sets(given.runs)
        view = view.renamed(of_sets) if view and of_sets else view
        if view is None and (known.sumstats or close_ups):
            log.warning("--sumstats and --close-up have no effect without a table of DARTH scores.")
        if view is None and known.genes and not given.runs:
            log.warning("--genes has no effect without a run or a table of DARTH scores.")
        genes, windows = (
            (view.gene_names(), view.windows(close_ups)) if view else (_genes(given.runs, known), [])
        )
        genes |= of_sets
        self.given, self.checks = given, recorded_checks(given, records.signals())
        self.trait = given.trait or (trait_name(given.runs[0]) if given.runs else None) or people.trait
        self._people, self._options, self._records = people, options, records
        self._view, self._genes, self._windows = view, genes, windows

    def person_section(self, person: str, of_gwas: Check | None) -> Section:
        checks, withhold = checks_section(self.checks, of_gwas), self._records.withhold_analyses
        failed = sum(row.outcome == "failed" for row in checks.checks) if checks else 0
        return person_section(person, self.given, self.trait, self._genes, failed=failed, withhold=withhold)

    def sections(self, person: str | None) -> Iterator[Section | None]:
        given, records, view, genes = self.given, self._records, self._view, self._genes
        for run, own in zip(given.runs, records.of_runs, strict=True):
            yield models.model_section(run, own, genes)
        if given.scores is not None and (person is None or len(given.scores) > 1):
            yield _scores_section(given.scores, self._people, self._options)
        for number, table in enumerate(tables := given.all("comparison") + given.all("evaluate"), 1):
            name = f"table {number}" if isinstance(table, Frame) else table.resolve().name
            yield accuracy.accuracy_section(table, f"Accuracy: {name}" if len(tables) > 1 else "Accuracy")
        if records.withhold_analyses:
            if any(map(given.all, ["darth", "agreement", *ANALYSES])):
                records.of_analyses.warn_of_chance("the report names no region and no cluster")
                yield Section("Regions and clusters", _WITHHELD)
            return
        if view and (person is None or view.regions["people"][0] > 1):
            yield _noted(regions.regions_section(view, self._windows), records.notes["regions"])
        trust = faithfulness.faithfulness_section(given.one("deletion"), given.one("agreement"), genes)
        yield trust and _noted(trust, records.notes["deletion"])
        if source := given.one("cluster"):
            yield _noted(subgroups.clusters_section(source, given.scores, genes), records.notes["cluster"])
        if source := given.one("perturb"):
            yield _noted(subgroups.perturbation_section(source, genes), records.notes["perturb"])
        if source := given.one("associate"):
            yield _noted(subgroups.associations_section(source, genes), records.notes["associate"])


def default_title(chapters: Sequence[Chapter], person: str | None) -> str:
    trait = chapters[0].trait
    subject = f" of {len(chapters)} traits" if len(chapters) > 1 else f" of “{trait}”" if trait else ""
    return f"Polygenic prediction{subject}" + (f" for {person}" if person else "")


def sections(
    chapters: Sequence[Chapter], joint: Sequence[Model], person: str | None, sumstats: TableLike | None
) -> Iterator[Section | None]:
    """One at a time, so that only one section's figures are in memory. `joint` are runs of several traits."""
    common, several = chapters[0].given, len(chapters) > 1

    def titled(section: Section | None, chapter: Chapter) -> Section | None:
        if section and several:
            section.trait, section.title = chapter.trait or "", f"{chapter.trait} · {section.title}"
        return section

    of_gwas = inflation_check(sumstats and as_source(sumstats), common.datasets)
    if person is not None:
        scored = [each for each in chapters if each.given.one("predict") or each.given.darth]
        own = [titled(each.person_section(person, of_gwas), each) for each in scored or chapters]
        if len(own) > 1:
            yield overview_section(person, [each for each in own if each])
        yield from own
    checks = [
        (f"{each.trait} ({subject})".removesuffix(" (The run)") if several else subject, check)
        for each in chapters
        for subject, check in each.checks
    ]
    yield checks_section(checks, of_gwas)
    yield variants_section(common.one("study"), common.datasets)
    for run in joint:
        yield sharing_section(run, f"Traits: {run_name(run)}" if len(joint) > 1 else "Traits")
    for chapter in chapters:
        yield from (titled(section, chapter) for section in chapter.sections(person))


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
