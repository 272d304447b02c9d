"""What an analysis must know of a run: whom it has seen, and whether it does better than chance.

It goes with a table of DARTH scores: in a side file, or as an attribute of the frame.
"""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from ..base.errors import InputError
from ..base.sources import TableSource
from .leakage import gwas, signature
from .leakage.kin import FEW_RELATIVES

# The validation people also choose an epoch, a trial or a few weights, which lifts their z. At one-sided 5%,
# this allows for the best of 37 independent tries.
LEAST_Z = 3.0
_FORMAT = "vader-core darth run 1"


class Retest(NamedTuple):
    """Of a genetic score, in people who are new to its run."""

    z: float
    n: int
    adjusted: bool  # for the covariates


@dataclass(frozen=True)
class TrackRecord:
    """The default is a run of which nothing is known."""

    splits: Mapping[str, str] | None = None  # as from `splits_of`
    z: float | None = None  # of its genetic score, beside the covariates, in `n` held-out people
    n: int = 0
    protective: bool = False  # whether the DARTH scores explain the negated score
    trait: str | None = None  # its name, if DARTH scores are parts of the genetic score, as with `auto`
    covariates: bool = False  # whether the run has any
    traits: Mapping[str, tuple[float | None, int]] | None = None  # if several, each one's `z` and `n`
    doubt: str | None = None  # why `z` might be high without any genetic cause

    @classmethod
    def of(
        cls, manifest: Mapping[str, Any], splits: Mapping[str, str] | None, n: int, protective: bool
    ) -> "TrackRecord":
        """`n` counts the validation people."""
        z = manifest["genetic_z"] if "genetic_z" in manifest else _z_of_accuracy(manifest, n)
        trait = manifest.get("parameters", {}).get("trait") if manifest.get("blend") else None
        n = manifest.get("genetic_z_in", {}).get("people", n)
        return cls(splits, z, n, protective, trait, "covariates" in manifest, doubt=_doubt(manifest))

    @classmethod
    def of_traits(cls, records: Mapping[str, "TrackRecord"]) -> "TrackRecord":
        first = next(iter(records.values()))
        return replace(first, z=None, n=0, traits={name: (each.z, each.n) for name, each in records.items()})

    def for_trait(self, name: str | None) -> "TrackRecord":
        z, n = (self.traits or {}).get(name or "", (self.z, self.n))
        return replace(self, z=z, n=n, trait=name if self.traits else self.trait, traits=None)

    @property
    def is_chance(self) -> bool:
        return self.z is not None and self.z < LEAST_Z

    @property
    def is_in_doubt(self) -> bool:
        return self.z is not None and not self.is_chance and self.doubt is not None

    def with_test(self, test: "Retest") -> "TrackRecord":
        """After a test in more people, by Stouffer's method. One that ignores the covariates cannot help."""
        own = 0.0 if self.z is None else self.z * math.sqrt(self.n)
        n = test.n + (0 if self.z is None else self.n)
        pooled = (own + test.z * math.sqrt(test.n)) / math.sqrt(n)
        if self.covariates and not test.adjusted and (self.z is None or pooled > self.z):
            return self
        return replace(self, z=pooled, n=n)

    def save_beside(self, table: Path) -> None:
        side_file(table).write_text(json.dumps({"format": _FORMAT, **asdict(self)}) + "\n", encoding="utf-8")


class Darth(pl.DataFrame):
    """DARTH scores that know their run. A table that is derived from this one, as by `filter`, does not."""

    record = TrackRecord()

    @classmethod
    def of(cls, scores: pl.DataFrame, record: TrackRecord) -> "Darth":
        table = cls(scores)
        table.record = record
        return table


def splits_of(people: pl.DataFrame) -> dict[str, str]:
    """By ID, from the columns `split`, `kin` and `in_gwas` of `predict`, as far as `people` has them.

    It is `train`, `validation`, `copy` or `gwas` for someone who had a hand in the model, `relative` for a
    relative of a training person, and else empty.
    """
    marks = {"split": pl.String, "kin": pl.String, "in_gwas": pl.Boolean}
    people = people.with_columns(
        pl.lit(None, kind).alias(name) for name, kind in marks.items() if name not in people
    )
    split = pl.when(pl.col("split").is_in(["train", "validation"])).then("split")
    in_gwas = pl.when(pl.col("in_gwas") & split.ne_missing("train")).then(pl.lit("gwas"))
    return dict(people.select("IID", pl.coalesce(in_gwas, split, "kin", pl.lit("")).alias("part")).rows())


def side_file(table: Path) -> Path:
    """After the whole name, so that `darth.tsv` and `darth.parquet` each have their own."""
    return table.with_name(f"{table.name}.run.json")


def read_track_record(table: TableSource, ids: Sequence[str]) -> TrackRecord:
    """That which came with a table of DARTH scores. It cannot speak for people who were added or renamed."""
    found = _read(table)
    return found if found.splits and found.splits.keys() >= set(ids) else replace(found, splits=None)


def _read(table: TableSource) -> TrackRecord:
    if not isinstance(table, Path):
        return table.table.record if isinstance(table.table, Darth) else TrackRecord()
    if not (path := side_file(table)).is_file():
        return TrackRecord()
    try:
        saved = json.loads(path.read_bytes())
        splits, z = saved["splits"], saved["z"]
        rest = int(saved["n"]), bool(saved["protective"]), saved["trait"], bool(saved["covariates"])
        traits = {name: (z and float(z), int(n)) for name, (z, n) in (saved.get("traits") or {}).items()}
        return TrackRecord(splits and dict(splits), z and float(z), *rest, traits, saved.get("doubt"))
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(path, f"is damaged ({error!r}). Run `vader-core darth` again.") from error


def _doubt(manifest: Mapping[str, Any]) -> str | None:
    failed = {check["name"] for check in manifest.get("checks", ()) if check["outcome"] == "failed"}
    if failed & {gwas.NAME, signature.NAME}:
        return "But held-out people were in the GWAS, and they would show that for any trait."
    if (tested := manifest.get("genetic_z_in")) and tested["relatives"] > FEW_RELATIVES * tested["people"]:
        return "That allows for their close training relatives, but not for what distant ones share."
    return None


def _z_of_accuracy(manifest: Mapping[str, Any], n: int) -> float | None:
    """For a run that records no test. Covariates share in its accuracy, which then can only show failure."""
    if n and "validation_auc" in manifest:
        share = manifest["calibration"]["case_share"]
        z = (manifest["validation_auc"] - 0.5) * math.sqrt(12 * n * share * (1 - share))
    elif n and "validation_r2" in manifest:
        z = math.sqrt(n * max(manifest["validation_r2"], 0))
    else:
        return None
    return None if "covariates" in manifest and z >= LEAST_Z else z
