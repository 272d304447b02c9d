"""Sections on a model: how it was fitted, and its scores."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from ...analysis.scrutiny import Scrutiny, chance_verdict
from ...analysis.subsets import Subset
from ...models.model import Model, count_people, trait_name
from ..blocks import Section
from ..figures import study
from ..formatting import Genes, cell, counted, in_words
from ..paths import without_paths
from .burdens import add_burdens
from .contents import inputs_of, run_name
from .default_model import add_terms, describe_default_model
from .inputs import read_record


def warnings_of(manifest: Mapping[str, Any]) -> list[str]:
    """Those that a run's fit gave."""
    return [without_paths(text, inputs_of(manifest)) for text in manifest.get("warnings", ())]


def model_section(run: Model, scrutiny: Scrutiny, genes: Genes) -> Section:
    manifest, kind = run.manifest, run.calibration.trait
    section = Section(f"Model: {run_name(run)}", _headline(run, scrutiny), facts=_facts(run))
    for text in warnings_of(manifest):
        section.warn(f"The fit warned: {text}")
    followed: str | None = "A validation loss that rises while the training loss falls is overfitting."
    if manifest.get("blend"):
        followed = describe_default_model(section, run, genes, withhold=scrutiny.withholds)
    flattered = "The validation people chose what was kept, so they flatter it a little."
    flattered += f" The {kind.title} includes the covariates." if run.calibration.covariates.names else ""
    if followed and "history" in run.tables:
        columns = ["epoch", "train_loss", "validation_loss", kind.validation_name]
        if len(history := read_record(run, "history", columns)) > 1:
            curves = study.training(history, kind.validation_name, kind.title, manifest.get("best_epoch"))
            section.add_figure("training", "Training curves", f"{followed} {flattered}", curves)
    if "trials" in run.tables:
        values = read_record(run, "trials", [kind.validation_name]).to_series().to_numpy()
        caption = f"Each dot is one choice of settings. If the line still climbs, try more. {flattered}"
        section.add_figure("trials", "Trials", caption, study.search(values, kind.title))
    if len(run.tables.get("terms", ())) and not scrutiny.withholds:
        add_terms(section, run, genes)
    if "burdens" in run.tables and not scrutiny.withholds:
        add_burdens(section, run)
    return section


def _headline(run: Model, scrutiny: Scrutiny) -> str:
    """An accuracy that covariates share in says nothing of the genetic score, so it does not lead."""
    kind, preset = run.calibration.trait, run.manifest.get("parameters", {}).get("preset")
    method = f"VADEr (preset {preset})" if run.method == "vader" else f"The {run.method} baseline"
    if (reached := run.manifest.get(kind.validation_name)) is None:
        return f"{method} was made without phenotypes, so nothing here says how well it predicts."
    method += f" for “{trait}”" if (trait := trait_name(run)) else ""
    verdict = "" if scrutiny.record.z is None else f" {chance_verdict(scrutiny.record)}"
    if covariates := run.calibration.covariates.names:
        return f"{method} was fitted with {in_words(covariates)} beside the genotypes.{verdict}"
    return f"{method} reaches a validation {kind.title} of {cell(reached, 3)}.{verdict}"


def _facts(run: Model) -> dict[str, str]:
    kind, facts = run.calibration.trait, {}
    if (
        reached := run.manifest.get(kind.validation_name)
    ) is not None and not run.calibration.covariates.names:
        facts[f"Validation {kind.title}"] = cell(reached, 3)
    for split, title in {"train": "Training people", "validation": "Validation people"}.items():
        if count := count_people(run, split):
            facts[title] = cell(count)
    return facts | {"Variants": cell(len(run.variants)), "Patches": cell(run.variants["patch"].n_unique())}


def scores_section(scores: pl.DataFrame, unscored: int, shown: Subset, trait: str | None) -> Section:
    """`scores` has the people with a genetic score."""
    section = Section("Scores", f"{counted(len(scores), 'person was', 'people were')} scored")
    section.summary += f", of whom {len(shown.rows):,} are shown." if len(shown.rows) < len(scores) else "."
    scores = scores[shown.rows]
    if "coverage" in scores and (coverage := scores["coverage"].drop_nulls().to_numpy()).size:
        section.summary += f" Their genotypes show {coverage.mean():.1%} of the score's variance."
    if unscored:
        section.warn(
            f"{counted(unscored, 'other person has', 'other people have')} too few genotypes for a score."
        )
    caption = "How the genetic scores are spread. With --pheno and --trait they are shown against the trait."
    if shown.values is not None:
        caption = (
            f"The genetic score, without any covariates, in {(~np.isnan(shown.values)).sum():,} people. "
            + (
                "A dot is a person. The narrower the rising cloud, the better the score predicts."
                if shown.quantitative
                else "The less the two shapes overlap, the better the score tells cases from controls."
            )
        )
        if "split" in scores and (trained := len(scores.filter(~np.isnan(shown.values), split="train"))):
            section.warn(
                f"{trained:,} of the people in the figure trained the model, which flatters it here."
            )
    if len(scores) > 1:
        figure = study.scores(scores["genetic_score"].to_numpy(), shown, trait or "")
        section.add_figure("scores", "Distribution of genetic scores", caption, figure)
    return section
