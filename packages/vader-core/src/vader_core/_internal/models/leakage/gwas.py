"""Whether the GWAS behind a fit held its validation or test people: by its record, or by its signature."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from ...base.errors import InputError, UserError
from ...base.outputs import kinds
from ...base.outputs.manifest import MANIFEST
from ...base.people import gwas_people
from ...base.people.gwas_people import IN_GWAS, were_tested
from ...base.people.hashes import recognise
from ...base.sources import Frame, TableSource
from ...base.tables.text import read_tsv, write_tsv
from ...data.checks import Check, worst
from ...data.dataset import Dataset
from ...data.effects import given_effects
from ...data.nuisance import basis
from ...data.split import Split
from . import signature
from .probes import PROBES, Allowance, Probes, make_probes

log = logging.getLogger(__name__)

NAME = "gwas_overlap"

_PROBES = "probes.tsv"
_COST = "A model looks better in the people of its GWAS than it is, even for a trait with no genetic cause."
_CURE = (
    "Use a GWAS without them: `genoprep split` sets validation and test people aside, and `genoprep gwas "
    "--split-column` tests only the training people. Pass that --split-column here too."
)
_SAME_IDS = (
    f" If they are other people with the same IDs, delete the record: {gwas_people.FILE} in the patch set "
    f"or the run, or the column {gwas_people.COLUMN} of the GWAS."
)


@dataclass(frozen=True)
class GwasTrace:
    """What a model keeps of its GWAS, to know that study's people in any cohort."""

    people: pl.DataFrame | None = None  # hashes, if the GWAS recorded them
    probes: Probes | None = None
    checks: Sequence[Check] = ()  # of the fit's own held-out people

    def tested(self, ids: Sequence[str]) -> pl.DataFrame:
        """`IID` and, if there is a record, `IN_GWAS`."""
        table = pl.DataFrame({"IID": ids}, {"IID": pl.String})
        return table if self.people is None else table.with_columns(were_tested(self.people, table["IID"]))

    def facts(self) -> dict[str, Any]:
        """For the manifest."""
        return {"probes": self.probes.allowance._asdict()} if self.probes else {}

    def write(self, run: Path) -> None:
        if self.people is not None:
            write_tsv(self.people, run / gwas_people.FILE)
        if self.probes:
            write_tsv(self.probes.weights, run / _PROBES)

    @classmethod
    def read(cls, run: Path, manifest: Mapping[str, Any]) -> "GwasTrace":
        """A run may be shared without either file."""
        people = gwas_people.read_gwas_people(run)
        if not (run / _PROBES).exists():
            return cls(people)
        weights = read_tsv(
            run / _PROBES, {"variant": pl.String} | dict.fromkeys(["mean", *PROBES], pl.Float64)
        )
        try:
            return cls(people, Probes(weights, Allowance(**manifest["probes"])))
        except (KeyError, TypeError) as error:
            raise InputError(run / MANIFEST, f"is damaged ({error!r}). Copy the run again.") from error


def screen_gwas(data: Dataset, split: Split, sumstats: TableSource | None, *, allow: bool) -> GwasTrace:
    """Stop if the GWAS that chose the variants of `data`, or that of `sumstats`, held the held-out people.

    Of the test people it takes only the IDs.
    """
    sources = [*([sumstats] if sumstats else []), None]
    records = [_record(data, source) for source in sources]
    known = [record for record in records if record is not None]
    people = pl.concat(known).unique(maintain_order=True) if known else None
    if not len(split.validation):  # a score without phenotypes
        return GwasTrace(people)
    tested = GwasTrace(people).tested(data.ids)
    by_record = check_record({"validation": tested[split.validation.rows], "test": tested[split.test]})
    if not allow:
        stop_at_overlap([by_record])

    training = [data.ids[row] for row in split.train.rows]
    found: list[tuple[Probes | None, Check]] = []
    for source, record in zip(sources, records, strict=True):
        if record is not None and len(recognise(record, training)) == len(record):
            found.append((None, Check(signature.NAME, "passed", "The GWAS tested training people alone.")))
        elif (effects := given_effects(data, source)) is not None:
            probes, check = _probe(data, effects, split)
            if check.outcome == "not checked" and not source and (genome := _genome_beside(data)):
                check = _probe(*genome, split)[1]
            found.append((probes, check))
    no_gwas = Check(signature.NAME, "not checked", "The variants came with no effects from a GWAS.")
    checks = [by_record, worst([check for _, check in found] or [no_gwas])]
    stop_at_overlap(checks, allow=allow)
    return GwasTrace(people, next((probes for probes, _ in found if probes), None), checks)


def check_record(parts: Mapping[str, pl.DataFrame]) -> Check:
    """`parts` are tables from `GwasTrace.tested`, under names such as `test`."""
    parts = {name: table for name, table in parts.items() if len(table)}
    if not (parts and all(IN_GWAS in table and table[IN_GWAS].count() for table in parts.values())):
        return Check(NAME, "not checked", "No GWAS came with a record of whom it tested.")
    counts = [
        f"{count:,} of the {len(table):,} {name} people"
        for name, table in parts.items()
        if (count := table[IN_GWAS].sum())
    ]
    if counts:
        return Check(NAME, "failed", f"By their IDs, the GWAS tested {' and '.join(counts)}.")
    return Check(NAME, "passed", f"By their IDs, the GWAS tested none of the {' or '.join(parts)} people.")


def stop_at_overlap(checks: Sequence[Check], *, allow: bool = False, about: str = "") -> None:
    """At the first of these checks of a GWAS that failed. With `allow`, only warn."""
    for name, outcome, sentence in checks:
        if outcome == "failed" and name in (NAME, signature.NAME):
            if not allow:
                cure = (
                    f"{_CURE}{_SAME_IDS * (name == NAME)} To go on all the same, pass --allow-gwas-overlap."
                )
                raise UserError(f"{about}{sentence} {_COST} {cure}")
            log.warning("%s%s %s", about, sentence, _COST)


def _record(data: Dataset, sumstats: TableSource | None) -> pl.DataFrame | None:
    source = sumstats or data.folder
    if not source and gwas_people.COLUMN in data.variants:
        source = Frame(data.variants["variant", gwas_people.COLUMN], "variants")
    return gwas_people.read_gwas_people(source) if source else None


def _probe(data: Dataset, effects: pl.DataFrame, split: Split) -> tuple[Probes | None, Check]:
    if (probes := make_probes(data, effects, split.train)) is None:
        problem = "The GWAS gives too few z-scores, or the people are too few, to show whom it held."
        return None, Check(signature.NAME, "not checked", problem)
    held = split.validation
    given = probes.score(data, held.rows), held.labels, basis(held.covariates.astype(np.float64))
    return probes, signature.check_signature(
        *given, quantitative=held.trait.quantitative, people="validation"
    )


def _genome_beside(data: Dataset) -> tuple[Dataset, pl.DataFrame] | None:
    """The set that `prepare` made of the same people and GWAS, which shows more than a few hits."""
    folder = data.folder and data.folder.resolve().with_name("genome")
    if not (folder and data.folder and folder != data.folder.resolve() and kinds.PATCHES(folder)):
        return None
    genome = Dataset.open(folder)
    if genome.ids != data.ids or (effects := given_effects(genome, None)) is None:
        return None
    shared = data.variants.join(effects, on="variant")["beta", "beta_right"].drop_nulls().to_numpy().T
    return (genome, effects) if shared.size and np.allclose(shared[0], shared[1], rtol=1e-3) else None
