"""What a report's inputs say of its runs: whom they have seen, and whether they do better than chance."""

from dataclasses import replace

from scipy.stats import norm

from ..analysis.scrutiny import CHANCE, Scrutiny, chance_verdict
from ..analysis.subsets import PeopleFilter
from ..data.checks import Check
from ..evaluation.checks import NAME, rises
from ..evaluation.outcomes import EVERYONE, UNRELATED
from ..models.model import track_record
from ..models.track_record import Retest, TrackRecord
from .sections.accuracy import read_measures
from .sections.checks import of_evaluations
from .sections.contents import Contents

ANALYSES = "regions", "deletion", "cluster", "perturb", "associate"
_SMALLEST_P = 1e-300


class Records:
    """`options` has what the user allows, and no record."""

    def __init__(self, given: Contents, people: PeopleFilter, options: Scrutiny) -> None:
        darth, self._subjects = given.darth, [given.subject(run) for run in given.runs]
        self.notes = {kind: given.notes(kind) for kind in ANALYSES}
        records = [track_record(run, darth.ids if darth else []) for run in given.runs]
        alike = [
            record
            for run, record in zip(given.runs, records, strict=True)
            if not darth or set(run.variants["patch"]) == set(darth.patches)
        ]
        own = darth.record if darth else TrackRecord()
        own = alike[0] if alike and own.splits is None else own
        scrutiny = replace(options, record=own)
        if given.scores is not None and "split" in given.scores:
            scrutiny = scrutiny.with_splits(given.scores)
        test = _test_of(given) if len(records) <= 1 else None
        self.subset = None  # of the people with DARTH scores
        if darth and darth.ids and not given.one("regions"):
            self.subset = people.apply(darth.ids, scrutiny)
            test = test or scrutiny.test_of(darth.take(self.subset.rows), people.trait, self.subset.values)
        self.of_analyses = scrutiny.after(test)
        self.of_runs = [
            replace(options, record=each).after(test if len(records) == 1 else None) for each in records
        ]
        self._noted_as_chance = own.z is None and any(CHANCE in notes for notes in self.notes.values())
        self._explains = bool(darth) or any(map(given.all, ANALYSES))

    @property
    def withhold_analyses(self) -> bool:
        return self.of_analyses.withholds or (self._noted_as_chance and not self.of_analyses.ignore_chance)

    def signals(self) -> list[tuple[str, Check]]:
        """Whether each run is better than chance, and that behind the analyses if it is none of them."""
        found = [(name, _signal(own.record)) for name, own in zip(self._subjects, self.of_runs, strict=True)]
        if self._noted_as_chance:
            own = Check("signal", "failed", "The analyses found their run no better than chance.")
        else:
            own = _signal(self.of_analyses.record)
        is_new = self._explains and own not in [check for _, check in found]
        return found + [("The DARTH scores", own)] * is_new


def _signal(record: TrackRecord) -> Check:
    if record.z is None:
        return Check("signal", "not checked", "No test of the genetic score in held-out people is recorded.")
    if record.is_in_doubt:
        return Check("signal", "not checked", chance_verdict(record))
    return Check("signal", "failed" if record.is_chance else "passed", chance_verdict(record))


def _test_of(given: Contents) -> Retest | None:
    """That of the one model evaluated, unless it is in doubt. Of several, none is known to be the run."""
    if len(given.all("evaluate")) != 1:
        return None
    table, _ = read_measures(given.one("evaluate"))
    rows = table.filter(group=UNRELATED).to_dicts() or table.filter(group=EVERYONE).to_dicts()
    if any(check[:2] == (NAME, "not checked") for _, check in of_evaluations(given)):
        return None
    if len(rows) != 1 or (row := rows[0])["effect_p"] is None:
        return None
    z = float(norm.isf(max(row["effect_p"], _SMALLEST_P) / 2))
    return Retest(z if rises(row) else -z, int(row["n"]), adjusted=row["adjusted_for"] is not None)
