"""From a model's output to the trait's units, probabilities and intervals, fitted on held-out people."""

import logging
import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from ..data.covariates import Covariates
from ..data.logistic import Line, calibrate
from ..data.onset import Onset
from ..data.regression import fit_scale
from ..data.split import Split
from ..data.traits import Trait
from .hazards import Hazards, fit_slope
from .leakage.kin import fit_to_test
from .percentiles import Percentiles

log = logging.getLogger(__name__)

Interval = tuple[float, float]


@dataclass(frozen=True)
class Calibration:
    """What begins with `genetic_` is for a person whose covariates are unknown."""

    trait: Trait
    covariates: Covariates
    shift: float  # the genetic score is shift + factor × the model's output
    factor: float
    line: Line | None = None  # from a score to log odds, for a binary trait
    case_share: float | None = None  # among the people whom that was fitted on
    genetic_line: Line | None = None
    errors: Interval | None = None  # the 5th and 95th percentile of a quantitative trait less the score
    genetic_errors: Interval | None = None
    hazards: Hazards | None = None  # for age at onset
    people: int = 0  # behind the percentiles; 0 if those are the training people's own
    score_coverage: float = 1.0  # the share of a published score's variance that the model has

    @classmethod
    def from_manifest(cls, manifest: Mapping[str, Any]) -> "Calibration":
        covariates = (
            Covariates.from_json(manifest["covariates"]) if "covariates" in manifest else Covariates()
        )
        scale = float(manifest["scale"]["shift"]), float(manifest["scale"]["factor"])
        parts: dict[str, Any] = {
            "people": int(manifest.get("held_out_people", 0)),
            "score_coverage": float(manifest.get("score_coverage", 1)),
        }
        if "onset" in manifest:
            return cls(Onset(), covariates, *scale, hazards=Hazards.from_json(manifest["onset"]), **parts)
        if units := manifest.get("quantitative"):
            parts |= {name: _interval(units[name]) for name in ("errors", "genetic_errors") if name in units}
            return cls(Trait(True, float(units["mean"]), float(units["sd"])), covariates, *scale, **parts)
        if (saved := manifest["calibration"]) is not None:
            lines = (
                Line(float(x["intercept"]), float(x["slope"])) for x in (saved, saved.get("genetic", saved))
            )
            parts |= dict(
                zip(["line", "genetic_line"], lines, strict=True), case_share=float(saved["case_share"])
            )
        return cls(Trait(), covariates, *scale, **parts)

    @property
    def has_trait(self) -> bool:
        """A polygenic score may be made without phenotypes."""
        return self.trait.quantitative or self.line is not None or self.hazards is not None

    def genetic_score(self, outputs: np.ndarray) -> np.ndarray:
        """The score of people whose covariates are the training average."""
        return self.shift + self.factor * outputs.astype(np.float64)

    def columns(
        self, genetic: np.ndarray, covariates: np.ndarray | None, moderation: np.ndarray | float = 0.0
    ) -> pl.DataFrame:
        """`score`, `probability`, `genetic_score` and, given the `covariates` matrix, `covariate_score`.

        `moderation` is what the covariates change in the effects of genes.
        """
        score, line, alone = genetic, self.genetic_line, {}
        if covariates is not None:
            score = genetic + moderation + self.trait.sd * (covariates @ self.covariates.coefficients)
            line, alone = (
                self.line,
                {"covariate_score": self.trait.in_units(self.covariates.alone(covariates))},
            )
        columns = {"score": score, "probability": _probability(line, score), "genetic_score": genetic}
        return pl.DataFrame(columns | alone).fill_nan(None)

    def probability(self, genetic: np.ndarray) -> np.ndarray:
        """With the covariates at the training average. NaN for a quantitative trait."""
        return _probability(self.line, genetic)


def _interval(ends: Any) -> Interval:
    low, high = map(float, ends)
    return low, high


def _probability(line: Line | None, scores: np.ndarray) -> np.ndarray:
    with np.errstate(invalid="ignore"):
        return line.probability(scores) if line else np.full(len(scores), np.nan)


def fit_calibration(
    split: Split, train: np.ndarray, validation: np.ndarray, *, rescale: bool = False, held_out: bool = False
) -> tuple[dict[str, Any], Percentiles]:
    """The facts for a manifest, and the percentiles, from a model's outputs for the people of `split`.

    Outputs are in the units of the labels and leave out the offset. With `rescale` they may be in any.
    `held_out` says that the training people's do not rest on their own trait.
    """
    people, trait = split.validation, split.trait
    if not len(people):
        facts: dict[str, Any] = {"scale": {"shift": 0.0, "factor": 1.0}, "calibration": None}
        return facts | {"held_out_people": len(train)}, Percentiles.of(genetic_score=train)
    shift, factor = fit_scale(people, validation) if rescale else (0.0, 1.0)
    if isinstance(people.trait, Onset):
        vouched = len(train) / len(people) if held_out and not _fits_closer(split, train, validation) else 0
        split, shift, factor = _as_log_hazard_ratios(split, people.trait, validation, vouched)
        people = split.validation
    train, validation = (shift + factor * each.astype(np.float64) for each in (train, validation))
    facts = {
        trait.validation_name: people.measure(validation),
        **_against_chance(split, validation),
        "scale": {"shift": trait.mean + trait.sd * shift, "factor": trait.sd * factor},
    }
    if np.ptp(validation) and np.cov(validation, people.residuals())[0, 1] < 0:
        log.warning(
            "Among the validation people higher scores go with %s.",
            "lower values" if trait.quantitative else "fewer cases",
        )
    parts = [(people, validation)]
    if held_out and not _fits_closer(split, train, validation):
        parts.append((split.train, train))
    labels, offset, genetic = np.concatenate([[part.labels, part.offset, own] for part, own in parts], axis=1)
    scores = {"genetic_score": trait.in_units(genetic)}
    facts["held_out_people"] = len(genetic)
    if split.covariates.terms:
        facts["covariates"], scores["score"] = split.covariates.as_json(), trait.in_units(genetic + offset)
    if isinstance(trait, Onset) and isinstance(people.trait, Onset):
        hazards = Hazards.fit(people.trait + trait, genetic, genetic + offset)
        return facts | {"onset": hazards.as_json()}, Percentiles.of(**scores)
    if trait.quantitative:
        errors = {"errors": labels - genetic - offset, "genetic_errors": labels - genetic}
        ends = {
            name: (trait.sd * np.percentile(x, [5, 95], method="weibull")).tolist()
            for name, x in errors.items()
        }
        return facts | {"quantitative": {"mean": trait.mean, "sd": trait.sd} | ends}, Percentiles.of(**scores)
    line, alone = (calibrate(people.labels, each) for each in (validation + people.offset, validation))
    facts["case_share"] = round(float(split.train.labels.mean()), 6)
    facts["calibration"] = {
        "intercept": line.intercept,
        "slope": line.slope,
        "case_share": round(float(people.labels.mean(dtype=np.float64)), 6),
        "genetic": {"intercept": alone.intercept, "slope": alone.slope},
    }
    return facts, Percentiles.of(**scores)


def _as_log_hazard_ratios(
    split: Split, onset: Onset, outputs: np.ndarray, vouched: float
) -> tuple[Split, float, float]:
    """The shift and factor that give the validation people's `outputs` a mean of 0 and Cox's slope 1.

    The factor also holds for what the covariates change in the effects of genes, which is in the offsets.
    Training people who are like these have `vouched` for the scale that the fit gave.
    """
    plain = split.with_coefficients(split.covariates.coefficients)
    moderation = split.validation.offset - plain.validation.offset
    factor = fit_slope(onset, outputs.astype(np.float64) + moderation, plain.validation.offset, vouched)
    train, validation = (
        replace(own, offset=base.offset + factor * (own.offset - base.offset))
        for own, base in ((split.train, plain.train), (split.validation, plain.validation))
    )
    return replace(split, train=train, validation=validation), -factor * float(outputs.mean()), factor


def _against_chance(split: Split, genetic: np.ndarray) -> dict[str, Any]:
    """The validation people's z-score. Relatives of training people would raise it by their homes alone.

    So they are left out or, if they are most of the people, tested beside their relatives' trait.
    """
    people = split.validation
    related = split.ties.labels[people.rows] != "" if split.ties else np.zeros(len(people), bool)
    tested = fit_to_test(related)
    trait = people.residuals() if isinstance(people.trait, Onset) else people.labels
    design = np.column_stack([np.ones(len(people)), people.covariates])
    if split.ties and related[tested].any():
        history = split.ties.family_history(split.train.rows, split.train.residuals())
        design = np.column_stack([design, history[people.rows]])
    return {
        "genetic_z": _adjusted_z(np.column_stack([genetic, trait])[tested], design[tested]),
        "genetic_z_in": {"people": int(tested.sum()), "relatives": int(related[tested].sum())},
    }


def _adjusted_z(both: np.ndarray, design: np.ndarray) -> float:
    """How many standard errors the tie between two columns is above none, beside the `design`."""
    score, trait = (both - design @ np.linalg.lstsq(design, both)[0]).T
    if min(score.std(), trait.std()) <= 1e-9 * abs(both).max():
        return 0.0
    return float(np.corrcoef(score, trait)[0, 1] * math.sqrt(max(len(design) - design.shape[1], 0)))


def _fits_closer(split: Split, train: np.ndarray, validation: np.ndarray) -> bool:
    """Whether the training people's scores are told from the validation people's by their error or spread."""
    errors, spreads = [], []
    for part, scores in (split.train, train), (split.validation, validation):
        left = part.labels - part.trait.expected(scores + part.offset)
        # Martingale residuals do not shrink as a fit gets closer, but they follow its scores.
        errors.append(left * (scores if isinstance(part.trait, Onset) else left))
        spreads.append(np.square(scores - validation.mean()))
    return any(
        abs(first.mean() - second.mean())
        > 2 * math.sqrt(first.var() / len(first) + second.var() / len(second))
        for first, second in (errors, spreads)
    )
