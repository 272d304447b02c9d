"""The copies and close relatives in a dataset, as they bear on a split."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from ..base.burdens import are_burdens
from ..base.kinship.calls import informative, pack, pack_informative
from ..base.kinship.kin import Kin, connect, find_kin
from ..base.kinship.king import FIRST_DEGREE, SECOND_DEGREE
from ..base.threads import default_threads
from .dataset import Dataset, select_variants
from .dosages import VariantMajor

log = logging.getLogger(__name__)

COPY, RELATIVE = "copy", "relative"
_MOST_PAIRS = 1e9  # beyond this, only the first degree is sought, which takes fewer variants


@dataclass(frozen=True)
class Ties:
    """What the genotypes show of a split."""

    labels: np.ndarray  # for each person of the dataset: COPY, RELATIVE or ""
    facts: dict[str, Any]  # for the manifest
    pairs: np.ndarray = field(default_factory=lambda: np.empty((0, 2), int))  # of rows, in both orders

    def family_history(self, rows: np.ndarray, values: np.ndarray) -> np.ndarray:
        """For each person, the sum and the mean of `values` over their relatives at `rows`; 0 with none."""
        known = np.zeros((2, len(self.labels)))
        known[0, rows], known[1, rows] = values, 1
        person, relative = self.pairs.T
        total, count = (np.bincount(person, each[relative], len(self.labels)) for each in known)
        return np.column_stack([total, total / np.maximum(count, 1)])


def search(data: Dataset, training: np.ndarray, *, within: bool) -> Kin:
    """All copies, and the close relatives of `training`: among the others, or also `within`."""
    inside, outside = np.flatnonzero(training), np.flatnonzero(~training)
    people, others = (np.arange(len(training)), None) if within else (outside, inside)
    n_pairs = len(training) ** 2 / 2 if within else len(inside) * len(outside)
    dosages, columns = _autosomes(data)
    calls = pack_informative(dosages, columns=columns, threads=default_threads())
    return _find(calls, people, others, n_pairs)


def between(
    data: Dataset, training: np.ndarray, validation: np.ndarray, other: Dataset, test: np.ndarray
) -> Ties:
    """The ties of the people at rows `test` of an `other` cohort to those of `data`: a label for each."""
    (ours, own), (theirs, columns) = _autosomes(data), _autosomes(select_variants(other, data.variants))
    # The other cohort chooses the variants, since it may lack some.
    chosen = informative(theirs, test, columns[columns >= 0])
    counterpart = np.full(theirs.shape[1] + 1, -1)
    counterpart[columns[columns >= 0]] = own[columns >= 0]
    calls = [pack(ours, np.r_[training, validation], counterpart[chosen]), pack(theirs, test, chosen)]
    parts = np.repeat(["train", "", "test"], [len(training), len(validation), len(test)])
    groups = np.flatnonzero(parts == "test"), np.flatnonzero(parts == "train")
    found = _find(np.concatenate(calls, axis=1), *groups, len(training) * len(test))
    ties = describe(found, parts == "train", parts == "", parts)
    return Ties(ties.labels[parts == "test"], ties.facts)


def _find(calls: np.ndarray, people: np.ndarray, others: np.ndarray | None, n_pairs: float) -> Kin:
    least = FIRST_DEGREE if n_pairs > _MOST_PAIRS else SECOND_DEGREE
    return find_kin(calls, people, others, least=least, threads=default_threads())


def groupings(kin: Kin, used: np.ndarray, test: np.ndarray) -> Iterator[np.ndarray]:
    """Codes of the `used` people to keep together: first with every tie, and last with copies alone.

    If most `test` people have relatives among them, as in breeding, the validation people are to have too.
    """
    leaders, everyone = kin.groups(copies_only=True), np.arange(len(used))
    if 2 * (relatives_of(kin, used) & test).sum() <= test.sum():
        pairs = kin.pairs.filter(used[kin.pairs["first"]] & used[kin.pairs["second"]])
        for bound in 0, FIRST_DEGREE, 0.2, 0.22, 0.25, 0.3:
            close = pairs.filter(pl.col("kinship") > bound)
            yield connect(len(used), np.r_[close["first"], everyone], np.r_[close["second"], leaders])
    yield leaders


def copies_of(kin: Kin, people: np.ndarray) -> np.ndarray:
    """Marks the others who are copies of these `people`."""
    groups = kin.groups(copies_only=True)
    return np.isin(groups, groups[people]) & ~people


def relatives_of(kin: Kin, people: np.ndarray) -> np.ndarray:
    """Marks the others who are paired with one of these `people`."""
    first, second = kin.pairs["first"].to_numpy(), kin.pairs["second"].to_numpy()
    related = np.zeros(len(people), bool)
    related[np.r_[first[people[second]], second[people[first]]]] = True
    return related & ~people


def describe(kin: Kin, training: np.ndarray, validation: np.ndarray, parts: np.ndarray) -> Ties:
    """Label and count the ties to the people whom the fit sees. `parts` is what the user's table says."""
    copies = copies_of(kin, training | validation)
    relatives = relatives_of(kin, training) & ~copies
    facts: dict[str, Any] = {
        "people": len(parts),
        "tells_copies": kin.tells_copies,
        "threshold": kin.threshold and round(kin.threshold, 4),
    }
    for name, people in ("validation", validation | (parts == "validation")), ("test", parts == "test"):
        n_copies, n_relatives = int((copies & people).sum()), int((relatives & people).sum())
        facts[name] = {"people": int(people.sum()), "copies": n_copies, "relatives": n_relatives}
        if n_copies:
            log.warning(
                "%s of the %s %s people are copies of people whom the model is fitted on. They are left out "
                "of the %s results.", f"{n_copies:,}", f"{people.sum():,}", name, name,
            )  # fmt: skip
        if n_relatives:
            log.log(
                logging.WARNING if n_relatives > 0.02 * people.sum() else logging.INFO,
                "%s of the %s %s people have a close relative among the training people, which inflates "
                "their results. `genoprep split --genotypes` keeps relatives together.",
                f"{n_relatives:,}", f"{people.sum():,}", name,
            )  # fmt: skip
    if kin.threshold is None:
        unknown = "relatives" if kin.tells_copies else "copies or relatives"
        log.info("The variants are too few to tell %s of the training people from chance.", unknown)
    pairs = kin.pairs.select("first", "second").to_numpy().astype(np.intp)
    return Ties(np.select([copies, relatives], [COPY, RELATIVE], ""), facts, np.r_[pairs, pairs[:, ::-1]])


def _autosomes(data: Dataset) -> tuple[np.ndarray, np.ndarray]:
    """People × variants as they are stored, and the columns to use, with -1 for an absent variant."""
    autosomal = ~data.variants["variant"].str.contains("^(X|Y|MT):").to_numpy()
    genotyped = ~are_burdens(data.variants)
    choices = (mask for mask in (autosomal & genotyped, genotyped, ~genotyped) if mask.any())
    columns = np.flatnonzero(next(choices))
    dosages: Any = data.dosages
    if isinstance(dosages, VariantMajor):
        return dosages.array.T, dosages.records[columns]
    return dosages, columns
