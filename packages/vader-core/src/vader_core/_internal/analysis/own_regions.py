"""What each patch adds to one person's score, or takes from it."""

from contextlib import suppress

import numpy as np
import polars as pl
import torch

from ..base.burdens import SET_NAME
from ..base.errors import UserError
from ..base.stored import MISSING
from ..data.dataset import Dataset
from ..models.model import Model, align
from ..models.prediction.coverage import shares_of
from ..models.variance import additive_weights, contributions

_SAME_SCORE = 0.01  # in SDs

col = pl.col


def own_regions(run: Model, data: Dataset, person: str, genetic_score: float) -> pl.DataFrame | None:
    """A row per `patch`: its `effect` in SDs of the score, `coverage`, and the `variant` that does most.

    None unless the run's score is a sum over patches, and is the `genetic_score` for these genotypes.
    """
    with suppress(UserError):  # they are of other variants
        dosages = align(run, data).dosages[[data.ids.index(person)]]
        device, sd = torch.device("cpu"), run._percentiles.people().std()
        gap = abs(run.predictor(device).score(dosages)[0] - genetic_score)
        if gap < _SAME_SCORE * sd and additive_weights(run._weights) is not None:
            [parts] = contributions(run._weights, dosages, run._standardisation, device)
            return _by_patch(run.variants, parts * run.calibration.factor / sd, dosages[0] != MISSING)
    return None


def _by_patch(variants: pl.DataFrame, effects: np.ndarray, called: np.ndarray) -> pl.DataFrame:
    table = variants.with_columns(
        name=pl.coalesce("rare alleles of " + SET_NAME, col("^id$"), "variant"),
        effect=effects,
        called=called,
        share=shares_of(variants),
    )
    return table.group_by("patch", maintain_order=True).agg(
        col("effect").sum().cast(pl.Float64),
        coverage=((col("share") * col("called")).sum() / col("share").sum()).fill_nan(None),
        variant=col("name").get((col("effect") * col("effect").sum().sign()).arg_max()),
    )
