"""Results as text, for standard output."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from ..data.results import Result
from ..data.trait_rows import TRAIT, foreign_columns
from ..evaluation.checks import NAME as BETTER_THAN_CHANCE
from ..report.formatting import cell

_HEADINGS = {"auc": "AUC (95% CI)", "accuracy": "Accuracy", "ap": "AP", "precision": "Precision"}
_HEADINGS |= {"recall": "Recall", "f1": "F1", "mcc": "MCC", "brier": "Brier"}
_HEADINGS |= {"r2": "R² (95% CI)", "r": "r (95% CI)", "spearman": "Spearman", "rmse": "RMSE", "mae": "MAE"}
_HEADINGS |= {"covariate_auc": "Covariates", "auc_gain": "Gain (95% CI)", "genetic_auc": "Genetic AUC"}
_HEADINGS |= {"covariate_r2": "Covariates", "r2_gain": "Gain (95% CI)", "genetic_r": "Genetic r"}
_HEADINGS |= {
    "c_index": "C-index (95% CI)",
    "covariate_c_index": "Covariates",
    "c_index_gain": "Gain (95% CI)",
}
_HEADINGS |= {"genetic_c_index": "Genetic C-index"}
_GENETIC = {"adjusted_auc": "AUC (95% CI)", "or_per_sd": "OR per SD (95% CI)"}
_GENETIC |= {"adjusted_c_index": "C-index (95% CI)", "hr_per_sd": "HR per SD (95% CI)"}
_GENETIC |= {f"hr_top_{share}": f"HR top {share}%" for share in (10, 5, 1)}
_GENETIC |= {"incremental_r2": "Added R² (95% CI)", "effect_per_sd": "Effect per SD (95% CI)"}
_GENETIC |= {f"or_top_{share}": f"OR top {share}%" for share in (10, 5, 1)}
_GENETIC |= {f"difference_top_{share}": f"Top {share}%" for share in (10, 5, 1)}
_GENETIC |= {"nagelkerke_r2": "Nagelkerke R²", "liability_r2": "Liability R²"}


def columns_as_text(table: pl.DataFrame, *columns: str) -> str:
    """Those of `columns` that the table has."""
    shown = table.select(name for name in columns if name in table.columns)
    return _aligned(shown, [shown.columns, *([cell(value) for value in row] for row in shown.rows())])


def of_each_trait(result: Result) -> dict[str, Result]:
    """The measures and checks of `evaluate`. Without a column `trait`, they are under an empty name."""
    if TRAIT not in result:
        return {"": result}
    tables = {name: result.filter(trait=name) for name in result[TRAIT].unique(maintain_order=True)}
    checks = result.tables["checks"]
    return {
        name: Result.of("measures", measures=tables[name].drop(foreign), checks=checks.filter(trait=name))
        for name, foreign in foreign_columns(tables).items()
    }


def measures_as_text(result: Result, before: Mapping[str, str], after: Mapping[str, str]) -> str:
    """The main measures in aligned columns, between other columns that are given with their headings.

    Those of the genetic score come first. Each model's `note` and failed checks follow.
    """
    whole = _measures(result, {**before, **_HEADINGS, **after})
    keys = {name: heading for name, heading in before.items() if name in ("model", "group", "n")}
    if held := result["adjusted_for"].drop_nulls().unique(maintain_order=True).to_list():
        alike = len(held) == 1 and not len(result.filter(pl.col("n") > 0, pl.col("adjusted_for").is_null()))
        genetic = _measures(result, keys | _GENETIC | ({} if alike else {"adjusted_for": "Adjusted for"}))
        blocks = [f"The genetic score{f', adjusted for {held[0]}' if alike else ''}:\n{genetic}"]
        blocks.append(f"The whole prediction, with any covariates that it holds, and not adjusted:\n{whole}")
    else:
        blocks = [
            whole,
            _measures(result.drop("adjusted_auc", "adjusted_c_index", strict=False), keys | _GENETIC),
        ]
    notes = result["model", "note"].drop_nulls().unique(maintain_order=True).rows()
    doubted = (pl.col("name") == BETTER_THAN_CHANCE) & (pl.col("outcome") != "passed")
    failed = result.tables["checks"].filter(doubted | (pl.col("outcome") == "failed"))
    failed = failed.group_by("sentence", maintain_order=True).all()
    notes += [(", ".join(models), sentence) for models, sentence in failed["model", "sentence"].rows()]
    return "\n\n".join(filter(None, [*blocks, "\n".join(f"{title}. {note}" for title, note in notes)]))


def _measures(table: pl.DataFrame, headings: Mapping[str, str]) -> str:
    """Those columns of `headings` that the table has."""

    def written(row: dict[str, Any], name: str) -> str:
        if (value := row[name]) is None:
            return "NA"
        if headings[name].endswith("CI)") and (low := row[f"{name}_low"]) is not None:
            high = row[f"{name}_high"]
            if name.endswith("_per_sd"):
                return f"{value:.3g} ({low:.3g}{' to ' if low < 0 else '–'}{high:.3g})"
            return f"{value:.4f} ({low:.3f}{' to ' if low < 0 else '–'}{high:.3f})"
        if name in ("rmse", "mae"):
            return f"{value:.4g}"
        if "_top_" in name:
            return f"{value:.3g}"
        if isinstance(value, float):
            return f"{value:.2g}" if name == "p" or name.endswith("_p") else f"{value:.4f}"
        return f"{value:,}" if isinstance(value, int) else str(value)

    names = [name for name in headings if name in table]
    lines = [[written(row, name) for name in names] for row in table.to_dicts()]
    return _aligned(table.select(names), [[headings[name] for name in names], *lines])


def _aligned(table: pl.DataFrame, lines: list[list[str]]) -> str:
    """`lines` have a cell for each column of `table`. Text stands to the left, and numbers to the right."""
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    formats = [f"{'<' if t == pl.String else '>'}{n}" for t, n in zip(table.dtypes, widths, strict=True)]
    return "\n".join("  ".join(map(format, line, formats)).rstrip() for line in lines)
