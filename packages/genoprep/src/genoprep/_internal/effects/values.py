"""From the text of each field to variants, effects and p-values."""

import math
from collections.abc import Callable

import numpy as np
import polars as pl

from .cells import Cells, as_alleles, as_labels, as_numbers, plain_number
from .dialects import OWN_TABLE
from .fields import ALLELES, EFFECTS, ERRORS, FREQUENCIES, LABELS, NUMBERS, P_VALUES, SIZES
from .identity import with_identity
from .layout import Layout
from .reasons import reason_to_leave_out
from .terms import term_columns
from .zscores import Z_95, neg_log_10_p, z_of

_NO_NUMBER, _NO_TEXT = pl.lit(None, pl.Float64), pl.lit(None, pl.String)
_ABSENT = dict.fromkeys(NUMBERS, _NO_NUMBER) | dict.fromkeys([*ALLELES, *LABELS], _NO_TEXT)
_DISPENSABLE = [*ERRORS[:2], *FREQUENCIES, "info", *SIZES]
_TINY = 1e-300  # below this, a float loses digits and programs clamp their p-values

col = pl.col


def convert(layout: Layout, lines: np.ndarray, cells: Cells) -> pl.DataFrame:
    """The columns of `Effects.variants`, with `study` and `unreadable`: a column that the row does without.

    A p-value of 0 that nothing else explains is infinite here.
    """
    parsed = {field: _parse(layout, field, cells[name]) for field, name in layout.columns.items()}
    rows = pl.DataFrame({"line": lines}).with_columns(**(_ABSENT | parsed))
    dispensable = {field: name for field, name in layout.columns.items() if field in _DISPENSABLE}
    unreadable = (pl.when(col(field).is_nan()).then(pl.lit(name)) for field, name in dispensable.items())
    rows = rows.with_columns(unreadable=pl.coalesce(*unreadable, _NO_TEXT))
    rows = _with_effects(layout, with_identity(layout, rows))
    rows = _with_implied(layout, rows.with_columns(neg_log_10_p_value=_neg_log_10_p(layout, rows, cells)))
    terms = term_columns(layout, cells)
    rows = rows.with_columns(pos=col("base_pair_location") + (1 - layout.first_position), **terms)
    return rows.select(
        "line",
        "id",
        "chrom",
        col("pos").cast(pl.Int64, strict=False),
        "ref",
        "alt",
        pl.when("directed", col("beta").is_finite()).then("beta").alias("beta"),
        "standard_error",
        col("neg_log_10_p_value").fill_nan(None),
        pl.when("directed").then("af").alias("af"),
        col("info").fill_nan(None),
        "n",
        "effect_is_ref",
        *terms,
        reason_to_leave_out(layout, rows).alias("status"),
        "study",
        "unreadable",
    )


def _parse(layout: Layout, field: str, cells: pl.Series) -> pl.Series:
    if field in NUMBERS:
        return as_numbers(cells, field, decimal_comma=layout.decimal_comma)
    if field == "chromosome" and layout.decimal_comma:
        cells = cells.str.strip_suffix(",0")
    return as_alleles(cells) if field in ALLELES else as_labels(cells)


def _with_effects(layout: Layout, rows: pl.DataFrame) -> pl.DataFrame:
    """Add `af`, and put `beta`, `standard_error`, `z` and `n` in their final form, where they are given."""
    of_alt = col("alternate_allele_frequency")
    af = pl.coalesce(
        "effect_allele_frequency",
        1 - col("other_allele_frequency"),
        pl.when(col("alt") == col("alternate_allele")).then(of_alt),
        pl.when(col("alt") == col("reference_allele")).then(1 - of_alt),
    )
    ratio = pl.coalesce("odds_ratio", "hazard_ratio")
    lower, upper = col("ci_lower"), col("ci_upper")
    interval = pl.coalesce(
        pl.when(ratio.is_between(lower, upper)).then((upper / lower).log()),
        pl.when(ratio.is_null(), col("beta").is_between(lower, upper)).then(upper - lower),
    )
    errors = {
        "standard_error": col("standard_error"),
        "ratio_standard_error": col("ratio_standard_error") / ratio,
        "ci_lower": interval / (2 * Z_95),
    }
    errors = {field: _positive(error) for field, error in errors.items() if field in layout.columns}
    rows = rows.with_columns(
        af=pl.when(af.is_between(0, 1)).then(af),
        n=_sample_size(layout.counts),
        beta=pl.coalesce("beta", ratio.log()),
        standard_error=pl.coalesce(*errors.values(), _NO_NUMBER),
    )
    sign = col("direction").sign() if "direction" in layout.columns else col("beta").sign().fill_null(1)
    return rows.with_columns(
        z=pl.coalesce("z", sign * col("chi_square").sqrt(), col("beta") / col("standard_error"))
    )


def _sample_size(counts: tuple[float, float] | None) -> pl.Expr:
    """The effective size where there are cases and controls, in columns or as `counts` for the whole file."""

    def effective(cases: pl.Expr, controls: pl.Expr) -> pl.Expr:
        return 4 / (1 / _positive(cases) + 1 / _positive(controls))

    cases, controls, total = col("n_cases"), col("n_controls"), col("n")
    return pl.coalesce(
        effective(cases.fill_null(total - controls), controls.fill_null(total - cases)),
        _positive(col("n_effective")),
        _positive(col("n_effective_half")) * 2,
        *([effective(*map(pl.lit, counts))] if counts else []),
        _positive(total),
    )


def _positive(value: pl.Expr) -> pl.Expr:
    return pl.when(value.is_finite(), value > 0).then(value)


def _with_implied(layout: Layout, rows: pl.DataFrame) -> pl.DataFrame:
    """With the effect, or its standard error, from the test where the file has no column for it."""
    from_z = layout.effects_come_from_z
    lacks_errors = layout.has(*EFFECTS) and layout.has_tests and not (layout.has(*ERRORS) or layout.is_score)
    if not (from_z or lacks_errors):
        return rows
    z = col("z").fill_nan(None)
    if rows["z"].fill_nan(None).has_nulls():
        logs = rows["neg_log_10_p_value"].to_numpy()
        of_p = pl.Series(np.where(np.isfinite(logs), z_of(logs), np.nan)).fill_nan(None)
        z = pl.coalesce(
            z, of_p * col("direction").sign() if from_z else pl.when(col("p_value").ne_missing(0)).then(of_p)
        )
    if not from_z:
        return rows.with_columns(col("standard_error").fill_null(_positive((col("beta") / z).abs())))
    variance = _positive(2 * col("af") * (1 - col("af"))) if "af" in layout.scaled_by else pl.lit(1.0)
    error = (variance * (col("n") + z**2)).pow(-0.5) if "n" in layout.scaled_by else pl.lit(1.0)
    error = col("standard_error") if layout.has("standard_error") else error
    return rows.with_columns(beta=pl.coalesce("beta", z * error), standard_error=error.fill_nan(None))


def _logged(of: Callable[[str], pl.Expr]) -> pl.Expr:
    """−log10 p from the first field that has a logarithm."""
    return pl.coalesce(
        of("neg_log_10_p_value"), of("log_10_p_value").abs(), of("ln_p_value").abs() / math.log(10)
    )


def _neg_log_10_p(layout: Layout, rows: pl.DataFrame, cells: Cells) -> pl.Series:
    """From the p-value; where that is tiny or absent, from its logarithm, its text or the test statistic.

    NaN where the file's value is not a probability.
    """
    if layout.columns.keys().isdisjoint(P_VALUES) and not rows["z"].count():
        return rows["p_value"]
    p = rows["p_value"].to_numpy()
    with np.errstate(all="ignore"):
        from_p = pl.Series(np.where(p <= 1, 0.0 - np.log10(p), np.nan))
    from_p = from_p.set(rows["p_value"].is_null(), None)
    if layout.dialect is OWN_TABLE:  # a p-value that was computed from its logarithm has lost a digit
        stated = col("neg_log_10_p_value")
        from_p = rows.select(
            pl.when(col("p_value") == 10**-stated).then(stated).otherwise(from_p)
        ).to_series()
    weak = rows.select(col("p_value").is_between(0, _TINY).fill_null(True).arg_true()).to_series()
    if weak.is_empty():
        return from_p
    rows = rows.select("p_value", logged=_logged(col), z=col("z").fill_nan(None))[weak]
    texts = dict.fromkeys(P_VALUES, _NO_TEXT)
    texts |= {
        field: pl.lit(plain_number(cells[name].gather(weak)))
        for field, name in layout.columns.items()
        if field in texts
    }
    parts = texts["p_value"].str.extract_groups(r"^([<≤>≥])?[=+\s]*([\d.]+)(?:[eE]([-+]?\d+))?$").struct
    digits, exponent = (parts[i].cast(pl.Float64, strict=False) for i in (1, 2))
    written, logged = -_positive(digits).log10() - exponent.fill_null(0), col("logged")
    beyond = _logged(
        lambda field: texts[field].str.extract(r"^[<≤>≥].*?([\d.]+)$").cast(pl.Float64, strict=False)
    )
    rows = rows.select(
        "z",
        stated=pl.coalesce(
            pl.when(logged < 0).then(math.nan).when(~logged.is_infinite()).then(logged.abs()),
            pl.when(parts[0].is_null()).then(written),
        ),
        bound=pl.coalesce(pl.when(parts[0].is_in(["<", "≤"])).then(written), beyond),
        zero=(col("p_value") == 0) | logged.is_infinite(),
        inexact=parts[0].is_not_null(),
    )
    # A program leaves p out where the test failed, though it may still print an effect.
    if layout.has(*P_VALUES):
        rows = rows.with_columns(z=pl.when(col("zero") | col("inexact")).then("z"))
    derived = _NO_NUMBER
    if rows.filter(col("stated").is_null())["z"].count():
        derived = pl.lit(pl.Series(neg_log_10_p(rows["z"].to_numpy()))).fill_nan(None)
    best = pl.coalesce("stated", pl.max_horizontal(derived, "bound"), pl.when("zero").then(math.inf))
    return from_p.scatter(weak, rows.select(best).to_series())
