"""A model's additive weights, as a scoring file of the PGS Catalog's format."""

import io
import re
from pathlib import Path
from typing import Any

import polars as pl
from xopen import xopen

from ..base.burdens import are_burdens
from ..base.chromosomes import copies_per_dosage
from ..base.errors import InputError
from ..base.loci import BUILDS
from ..base.tables.text import write_tsv
from .model import Model
from .prediction.coverage import shares_of
from .variance import additive_weights

col = pl.col

# plink2 takes the first line for a row, and counts its words.
_TITLE = "###PGS CATALOG SCORING FILE - written by vader-core export, in the format of the PGS Catalog"


def weight_table(model: Model) -> pl.DataFrame:
    """A row per variant with a weight, which is per ALT allele and in the units of the genetic score."""
    weights = additive_weights(model._weights)
    if weights is None:
        raise InputError(
            model.name,
            "holds a model that is no sum of weights. Export the default model, or a run of logistic, svm, "
            "ct, ldpred2 or pgs.",
        )
    parts = col("variant").str.splitn(":", 4).struct
    table = model.variants.select(
        variant_description="variant",  # pgsc_calc refuses a column that the Catalog does not define
        chr_name=parts[0],
        chr_position=parts[1].cast(pl.Int64),
        effect_allele=parts[3],
        other_allele=parts[2],
        effect_weight=pl.lit(pl.Series(weights * model.calibration.factor)) / copies_per_dosage(parts[0]),
        allelefrequency_effect=col("mean") / 2,
        rsID=col("id").str.extract(r"^(rs\d+)$") if "id" in model.variants else pl.lit(None, pl.String),
    ).filter(col("effect_weight") != 0, ~are_burdens(model.variants))
    if table.is_empty():
        raise InputError(model.name, "gives no variant an additive effect, so there is nothing to export.")
    return table if table["rsID"].count() else table.drop("rsID")


def variance_left_out(model: Model) -> float | None:
    """The share of the genetic score's variance that is not additive, or in burdens; None if not recorded."""
    share = model.manifest.get("additive_share", None if model.method == "vader" else 1)
    of_burdens = shares_of(model.variants)[are_burdens(model.variants)].sum()
    return None if share is None else max(1 - share * (1 - float(of_burdens)), 0)


def write_scoring_file(model: Model, table: pl.DataFrame, path: Path, name: str) -> None:
    build, left_out = model.manifest.get("build"), variance_left_out(model)
    header: dict[str, Any] = {
        "format_version": "2.0",
        "pgs_id": re.sub(r"[^A-Za-z0-9]", "", name) or "score",  # pgsc_calc parts names at _
        "pgs_name": name,
        "trait_reported": model.manifest.get("parameters", {}).get("trait") or "NR",
        "genome_build": build if build in BUILDS else "NR",
        "variants_number": len(table),
        "weight_type": "beta",
        "method": model.method,
        "variance_left_out": "NR" if left_out is None else f"{left_out:.4f}",
    }
    values = (re.sub(r"[=\s]+", " ", str(value)) for value in header.values())  # readers part lines at =
    lines = [_TITLE, *(f"#{key}={value}" for key, value in zip(header, values, strict=True))]
    write_tsv(table.with_columns(col("^rsID$").fill_null(".")), rows := io.BytesIO())
    with xopen(path, "wb", threads=0) as file:
        file.write("\n".join([*lines, ""]).encode() + rows.getvalue())
