"""The section that opens a report: the study's checks, passed, failed or not checked."""

from collections import Counter
from collections.abc import Iterator, Sequence

from ...data.checks import Check
from ...data.results import side_table
from ...models.model import Model
from ..blocks import CheckRow, Section
from ..formatting import abridged, in_words
from ..paths import without_paths
from .contents import Contents, inputs_of
from .inputs import read_result

_TITLES = {
    "signal": "Better than chance",
    "better_than_chance": "Better than chance in the evaluation",
    "held_out": "No training person in the evaluation",
    "gwas_overlap": "No held-out person in the GWAS",
    "gwas_signature": "No sign of overlap with the GWAS",
    "copies": "No copies of training people",
    "relatives": "No relatives of training people",
    "gwas_inflation": "No inflation in the GWAS",
}
_OF_A_FIT = "gwas_overlap", "gwas_signature", "copies", "relatives"
_OUTCOMES = {"failed": "failed", "passed": "passed", "not checked": "could not be made"}
_MOST_FINDINGS = 4  # of a check that did not fail

Found = tuple[str, Check]  # with the run or the model that it is of


def recorded_checks(given: Contents, signals: Sequence[Found]) -> list[Found]:
    """`signals` say of each run whether it is better than chance."""
    found = list(signals)
    found += [each for run in given.runs for each in _of_run(run, given.subject(run))]
    return [*found, *of_evaluations(given)]


def checks_section(recorded: Sequence[Found], of_gwas: Check | None) -> Section | None:
    if not recorded:
        return None
    found = [*recorded, *([("", of_gwas)] if of_gwas else [])]
    named = {check.name for _, check in found}
    unknown = "No input records this check. A new run or evaluation would."
    found += [("", Check(name, "not checked", unknown)) for name in _OF_A_FIT if name not in named]
    rows = list(_rows(found))
    counts = Counter(row.outcome for row in rows)
    tally = in_words(
        [f"{counts[outcome]} {words}" for outcome, words in _OUTCOMES.items() if counts[outcome]]
    )
    advice = " Read what follows with that in mind." if counts["failed"] else ""
    return Section("Checks", f"Of {len(rows)} checks, {tally}.{advice}", checks=rows, opens=True)


def _of_run(run: Model, subject: str) -> Iterator[Found]:
    for each in run.manifest.get("checks", ()):
        yield (
            subject,
            Check(each["name"], each["outcome"], without_paths(each["sentence"], inputs_of(run.manifest))),
        )


def of_evaluations(given: Contents) -> Iterator[Found]:
    for table in [*(folder / "table2.tsv" for folder in given.all("comparison")), *given.all("evaluate")]:
        if side := side_table(table, "checks"):
            for model, *check in read_result(side, ["model", *Check._fields]).iter_rows():
                yield f"“{model}”", Check(*check)


def _rows(found: list[Found]) -> Iterator[CheckRow]:
    """One for each check and outcome, failures first. Subjects are named where findings differ among them."""
    names = dict.fromkeys([*_TITLES, *(check.name for _, check in found)])
    for outcome in _OUTCOMES:
        for name in names:
            every = [(subject, check) for subject, check in found if check.name == name]
            subjects: dict[str, list[str]] = {}
            for subject, check in every:
                if check.outcome == outcome:
                    subjects.setdefault(check.sentence, []).append(subject)
            differ = len({check for _, check in every}) > 1
            lines = [
                f"{', '.join(dict.fromkeys(whose))}: {text}" if differ else text
                for text, whose in subjects.items()
            ]
            if lines:
                shown = lines if outcome == "failed" else abridged(lines, _MOST_FINDINGS)
                yield CheckRow(outcome, _TITLES.get(name, name.replace("_", " ").capitalize()), shown)
