"""Polygenic scores from published effects: a weight per ALT allele, and a constant."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from ...base.chromosomes import copies_per_dosage
from ...base.cores import count_cores
from ...base.errors import UserError
from ...base.sources import TableSource
from ...data.columns import fit_standardisation, weighted_sums
from ...data.dataset import Dataset
from ...data.effects import read_effects, share_held
from ...data.regression import rescaled
from ...data.split import Split
from .score_settings import LD_KB, ScoreSettings

log = logging.getLogger(__name__)

KEPT = "kept"

col = pl.col


@dataclass(frozen=True)
class LinearScore:
    """`offset` plus the sum of weight × ALT dosage, where a missing dosage is the training mean."""

    weights: np.ndarray  # one for each variant of the genotypes
    offset: float
    facts: dict[str, Any]  # for the run's manifest
    outcomes: pl.DataFrame  # variant, weight, and status: `kept`, or why the variant has no weight


def fit_score(
    method: str,
    data: Dataset,
    split: Split,
    *,
    sumstats: TableSource | None = None,
    seed: int = 0,
    settings: ScoreSettings | None = None,
    scratch: Path | None = None,
) -> LinearScore:
    """The score of `ct`, `ldpred2` or `pgs`, with effects from `sumstats` or else from the patch set.

    LD is held on disk in the folder `scratch`, by default the system's temporary one.
    """
    settings = settings or ScoreSettings()
    panel = split.train.rows
    if settings.ld_people:
        panel = np.sort(np.random.default_rng(seed).permutation(panel)[: settings.ld_people])
    if method == "pgs":
        effects = read_effects(data, sumstats).with_columns(col("beta") * copies_per_dosage(col("chrom")))
        return _score(data, effects, score_coverage=share_held(data, sumstats))
    if method == "ct":
        effects = _clump(data, read_effects(data, sumstats, "neg_log_10_p_value"), panel, settings, scratch)
        return _best_threshold(data, effects, split, settings.p)
    if method == "ldpred2":
        effects = read_effects(data, sumstats, "standard_error")
        # The GWAS is of the trait's kind. Without a trait its n must serve, as it does for a linear one.
        unknown = not len(split.validation) and not settings.gwas_cases
        if split.trait.quantitative or (unknown and (settings.gwas_n or effects["n"].count())):
            effects = effects.with_columns(col("model").fill_null("linear"))
        return _ldpred2(data, effects, panel, settings, scratch, seed)
    raise UserError(f"{method!r} is not one of ct, ldpred2 and pgs.")


def _score(data: Dataset, effects: pl.DataFrame, **facts: Any) -> LinearScore:
    """The score that weighs each of `effects` without a `status` by its `beta`."""
    kept = effects.filter(col("status").is_null())
    weights = np.zeros(len(data.variants))
    weights[kept["column"]] = kept["beta"]
    if not weights.any():
        raise UserError(f"Every effect is 0 for the variants of {data.name}. Check the `beta` column.")
    # A weight w for REF is w × (2 − ALT dosage), and beta is −w.
    offset = 0.0 - 2 * float(kept.filter("counts_ref")["beta"].sum())
    status = pl.repeat("no_effect", len(weights), eager=True)
    status.scatter(effects["column"], effects["status"].fill_null(KEPT))
    outcomes = data.variants.select("variant", weight=weights, status=status)
    counts = sorted(status.value_counts().iter_rows(), key=lambda row: (row[0] != KEPT, row[0]))
    log.info("Variants: %s.", ", ".join(f"{count:,} {name}" for name, count in counts))
    return LinearScore(weights, offset, {"n_weights": int(np.count_nonzero(weights)), **facts}, outcomes)


def _drop(effects: pl.DataFrame, where: pl.Expr, reason: str) -> pl.DataFrame:
    return effects.with_columns(status=pl.coalesce("status", pl.when(where).then(pl.lit(reason))))


def _above(p: float) -> pl.Expr:
    # The margin allows for the rounding of a logarithm.
    return col("neg_log_10_p_value") < -np.log10(p) - 1e-9


def _clump(
    data: Dataset, effects: pl.DataFrame, panel: np.ndarray, settings: ScoreSettings, scratch: Path | None
) -> pl.DataFrame:
    effects = _drop(effects, _above(max(settings.p)), "above_p_threshold")
    candidates = effects.filter(col("status").is_null())
    if candidates.is_empty():
        raise UserError(f"No variant has an effect with p ≤ {max(settings.p):g}. Choose a larger --p.")
    if (r2 := settings.clump_r2) == 1:
        return effects
    from .ld import clump, correlate

    log.info("Clumping at r² %g within %g kb, in %s people.", r2, settings.clump_kb, f"{len(panel):,}")
    ld = correlate(data, candidates, panel, kb=settings.clump_kb, scratch=scratch)
    leads = clump(ld, np.argsort(-candidates["neg_log_10_p_value"].to_numpy(), kind="stable"), float(r2))
    return _drop(effects, col("column").is_in(candidates["column"].filter(~leads).implode()), "clumped")


def _best_threshold(
    data: Dataset, effects: pl.DataFrame, split: Split, thresholds: Sequence[float]
) -> LinearScore:
    """The score of the variants within the p-value threshold that has the best validation AUC or R²."""
    waiting = effects.filter(col("status").is_null())
    mean = fit_standardisation(data, waiting["column"].to_numpy(), split.train.rows).mean
    train = np.zeros(len(split.train))
    validation = np.zeros(len(split.validation))
    count = 0
    tried = []
    name = split.trait.validation_name.removeprefix("validation_")
    for p in sorted(thresholds):
        added, waiting = waiting.filter(~_above(p)), waiting.filter(_above(p))
        if added.is_empty():
            continue
        weights = np.zeros(len(mean))
        weights[added["column"]] = added["beta"]
        validation += weighted_sums(data, weights, mean, split.validation.rows)
        if split.covariates.terms:
            train += weighted_sums(data, weights, mean, split.train.rows)
        people = split.beside(train, validation).validation
        count += len(added)
        tried.append({"p": p, "n_variants": count, name: people.measure(rescaled(people, validation))})
        log.info(
            "p ≤ %g: %s variants, validation %s %.4f.", p, f"{count:,}", split.trait.title, tried[-1][name]
        )
    best = max(tried, key=lambda trial: trial[name])["p"]
    log.info("The threshold is %g.", best)
    return _score(data, _drop(effects, _above(best), "above_p_threshold"), threshold=best, thresholds=tried)


def _ldpred2(
    data: Dataset,
    effects: pl.DataFrame,
    panel: np.ndarray,
    settings: ScoreSettings,
    scratch: Path | None,
    seed: int,
) -> LinearScore:
    from .ld import correlate, outlasts
    from .ldpred2 import check_statistics, ldpred2_auto

    columns = effects["column"].to_numpy()
    effects = effects.with_columns(sd=fit_standardisation(data, columns, panel).sd[columns])
    effects = check_statistics(effects, gwas_n=settings.effective_n)
    passed = effects.filter(col("status").is_null())
    beta, error, n = (passed[name].to_numpy() for name in ("beta", "standard_error", "n"))
    if np.median(np.abs(beta / error)) > 3:
        log.warning(
            "Most of these variants are significant. LDpred2 assumes that they were not chosen by p-value: "
            "it does better on a store of genome-wide variants."
        )
    kb = settings.ld_kb or LD_KB
    if settings.ld_kb is None and outlasts(data, passed, panel, kb=kb):
        log.info(
            "LD is still strong at %s kb, so it is taken over whole chromosomes. See --ld-kb.", f"{kb:,}"
        )
        kb = passed.select(col("pos").max()).item() // 1000 + 1
    log.info("LD of %s variants within %s kb, in %s people.", f"{len(n):,}", f"{kb:,g}", f"{len(panel):,}")
    ld = correlate(data, passed, panel, kb=kb, scratch=scratch)
    scale = np.sqrt(n * error**2 + beta**2)
    threads = settings.threads or count_cores()
    facts = vars(ldpred2_auto(ld, beta / scale, np.array(n), seed=seed, threads=threads))
    joint = passed.with_columns(beta=facts.pop("effects") * scale, counts_ref=False)
    return _score(data, effects.update(joint, on="column"), ld_kb=kb, gwas_n=round(n.max(), 1), **facts)
