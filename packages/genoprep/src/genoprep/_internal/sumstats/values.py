"""From the text of each field to variants, effects and p-values, with a reason for each unusable row."""

import math

import numpy as np
import polars as pl

from ..common.tables import MISSING_TEXT
from ..variants import is_bases, name_chromosomes, parse_variant, upper_allele
from .dialects import COMMON_NAMES, SCORE_TERMS
from .layout import Layout

_ALLELES = ["effect_allele", "other_allele", "reference_allele", "alternate_allele"]
_LABELS = ["rsid", "variant_id", "chromosome", "test"]
_SIZES = ["n", "n_cases", "n_controls", "n_effective", "n_effective_half"]
_COUNTS = ["base_pair_location", *_SIZES]
_NUMBERS = [field for field in COMMON_NAMES if field not in {*_ALLELES, *_LABELS}]
_DISPENSABLE = {"standard_error", "effect_allele_frequency", "alternate_allele_frequency", "info", *_SIZES}
_ADDITIVE_TEST = r"(?i)^(ADD|ADDITIVE|ADD-CONDTL|ADD-WGR-\w+)$"
_LAST_POSITION = 2**32
_Z_95 = 1.959963984540054
_TINY = 1e-300  # below this, a float loses digits and programs clamp their p-values

col = pl.col


def convert(layout: Layout, cells: pl.DataFrame) -> pl.DataFrame:
    """The columns of `Sumstats.variants`, and `unreadable`: a column whose text the row does without.

    A p-value of 0 that nothing else explains is infinite here.
    """
    texts = [name for name in cells.columns if name not in {"line", *_NUMBERS}]
    if layout.separator == ";":  # saved where 12.345 is a whole number
        cells = cells.with_columns(
            col(name).str.replace(r"^(\d{1,3})\.(\d{3})$", "${1}${2}") for name in _COUNTS if name in cells
        )
    rows = cells.with_columns(
        *(_text(cells[name]) for name in texts),
        *(_number(cells[name]) for name in _NUMBERS if name in cells.columns),
        *(pl.lit(None, pl.Float64).alias(name) for name in _NUMBERS if name not in cells.columns),
        *(pl.lit(None, pl.String).alias(name) for name in [*_ALLELES, *_LABELS] if name not in texts),
    )
    dispensable = {field: name for field, name in layout.columns.items() if field in _DISPENSABLE}
    unreadable = (pl.when(col(field).is_nan()).then(pl.lit(name)) for field, name in dispensable.items())
    rows = rows.with_columns(unreadable=pl.coalesce(*unreadable, pl.lit(None, pl.String)))
    rows = _with_effects(layout, _with_identity(layout, rows))
    rows = rows.with_columns(neg_log_10_p_value=_neg_log_10_p(rows, cells))
    return rows.select(
        "line",
        "id",
        "chrom",
        col("base_pair_location").cast(pl.Int64, strict=False).alias("pos"),
        "ref",
        "alt",
        pl.when("directed", col("beta").is_finite()).then("beta").alias("beta"),
        "standard_error",
        col("neg_log_10_p_value").fill_nan(None),
        pl.when("directed").then("af").alias("af"),
        col("info").fill_nan(None),
        "n",
        (col("alt") == col("reference_allele")).fill_null(False).alias("effect_is_ref"),
        _status(layout).alias("status"),
        "unreadable",
    )


def _text(cells: pl.Series) -> pl.Series:
    """Null where missing. As an allele, `-` is a deletion, PLINK's `0` is missing, and R's `TRUE` is T."""
    if cells.name not in _ALLELES:
        return cells.set(_is_missing(cells), None)
    alleles = cells.to_frame().select(upper_allele(col(cells.name))).to_series()
    missing = [text.upper() for text in MISSING_TEXT if text != "-"] + ["0", "?"]
    return alleles.set(alleles.is_in(missing).fill_null(False), None).replace("TRUE", "T")


def _is_missing(cells: pl.Series) -> pl.Series:
    return cells.str.to_lowercase().is_in(MISSING_TEXT).fill_null(True)


def _number(cells: pl.Series) -> pl.Series:
    """Null where missing and NaN where the text is no number."""
    numbers = cells.cast(pl.Float64, strict=False)
    odd = (~numbers.is_finite()).fill_null(True).arg_true()
    if odd.is_empty():
        return numbers
    text = cells.gather(odd)
    mended = text.str.replace_all("−", "-", literal=True)
    # Only a count runs into the thousands, so in any other column a comma marks decimals.
    if cells.name in _COUNTS:
        grouped = mended.str.contains(r"^\d{1,3}([,.'\s]\d{3})+$").fill_null(False)
        mended = mended.str.replace_all(r"\D", "").zip_with(grouped, mended)
    again = mended.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False).fill_null(math.nan)
    return numbers.scatter(odd, again.set(_is_missing(text), None))


def _with_identity(layout: Layout, rows: pl.DataFrame) -> pl.DataFrame:
    """Add `id`, `chrom`, `ref`, `alt`, and `directed`: whether `alt` is known to have the effect."""
    has = layout.columns.keys()
    label = pl.coalesce("variant_id", "rsid")
    if not has >= {"chromosome", "base_pair_location"}:
        chrom, pos, *_ = parse_variant(label)
        site = label.str.extract_groups(r"^(?i)((?:chr)?(?:\d+|XY?|Y|MT?)):(\d+)(?:$|[:_])")
        from_id = {
            "chromosome": pl.coalesce(site.struct[0], chrom),
            "base_pair_location": pl.coalesce(site.struct[1].cast(pl.Float64), pos),
        }
        rows = rows.with_columns(**{field: value for field, value in from_id.items() if field not in has})
    effect, other, first, second = map(col, _ALLELES)
    if has.isdisjoint(_ALLELES[1:]):
        rows = rows.with_columns(parse_variant(label)[2:]).with_columns(
            pl.when(is_bases(col("ref")), is_bases(col("alt"))).then(part).alias(name)
            for part, name in [("ref", "reference_allele"), ("alt", "alternate_allele")]
        )
        if "effect_allele" not in has:
            return _named(rows, ref=first, alt=second, directed=pl.lit(layout.dialect.effect_in_id))
        rest = pl.when(effect == first).then(second).when(effect == second).then(first)
    else:
        # The PGS Catalog lists the candidates, as in A/G, where it cannot infer the other allele.
        rest = pl.when(effect == first).then(second).when(~first.str.contains("/", literal=True)).then(first)
    return _named(rows, ref=pl.coalesce(other, rest), alt=effect, directed=effect.is_not_null())


def _named(rows: pl.DataFrame, **alleles: pl.Expr) -> pl.DataFrame:
    chrom = name_chromosomes(rows["chromosome"])
    return rows.with_columns(id=pl.coalesce("rsid", "variant_id"), chrom=chrom, **alleles)


def _positive(value: pl.Expr) -> pl.Expr:
    return pl.when(value.is_finite(), value > 0).then(value)


def _sample_size(layout: Layout) -> pl.Expr:
    def effective(cases: pl.Expr, controls: pl.Expr) -> pl.Expr:
        return 4 / (1 / _positive(cases) + 1 / _positive(controls))

    cases, controls, total = col("n_cases"), col("n_controls"), col("n")
    if layout.chosen.intersection(_SIZES) == {"n"}:
        return _positive(total)
    return pl.coalesce(
        effective(cases.fill_null(total - controls), controls.fill_null(total - cases)),
        _positive(col("n_effective")),
        _positive(col("n_effective_half")) * 2,
        *([effective(*map(pl.lit, layout.counts))] if layout.counts else []),
        _positive(total),
    )


def _with_effects(layout: Layout, rows: pl.DataFrame) -> pl.DataFrame:
    """Add `af`, and put `beta`, `standard_error`, `z` and `n` in their final form."""
    of_alt = col("alternate_allele_frequency")
    af = pl.coalesce(
        "effect_allele_frequency",
        pl.when(col("alt") == col("alternate_allele")).then(of_alt),
        pl.when(col("alt") == col("reference_allele")).then(1 - of_alt),
    )
    ratio = pl.coalesce("odds_ratio", "hazard_ratio")
    lower, upper = col("ci_lower"), col("ci_upper")
    interval = pl.coalesce(
        pl.when(ratio.is_between(lower, upper)).then((upper / lower).log()),
        pl.when(ratio.is_null(), col("beta").is_between(lower, upper)).then(upper - lower),
    )
    rows = rows.with_columns(
        af=pl.when(af.is_between(0, 1)).then(af),
        n=_sample_size(layout),
        beta=pl.coalesce("beta", ratio.log()),
        standard_error=pl.coalesce(_positive(col("standard_error")), _positive(interval / (2 * _Z_95))),
    )
    beta, error, z = col("beta"), col("standard_error"), col("z")
    if effects_come_from_z(layout):
        variance = _positive(2 * col("af") * (1 - col("af"))) if rows["af"].count() else pl.lit(1.0)
        implied = (variance * (col("n") + z**2)).pow(-0.5) if rows["n"].count() else pl.lit(1.0)
        error = error if "standard_error" in layout.columns else implied
        return rows.with_columns(beta=z * error, standard_error=error.fill_nan(None))
    return rows.with_columns(z=pl.coalesce(z, beta / error))


def effects_come_from_z(layout: Layout) -> bool:
    return "z" in layout.columns and layout.columns.keys().isdisjoint({"beta", "odds_ratio", "hazard_ratio"})


def _neg_log_10_p(rows: pl.DataFrame, cells: pl.DataFrame) -> pl.Series:
    """From the p-value; where that is tiny or absent, from its logarithm, its text or the test statistic.

    NaN where the file's value is not a probability.
    """
    p = rows["p_value"].to_numpy()
    with np.errstate(all="ignore"):
        from_p = pl.Series(np.where(p <= 1, 0.0 - np.log10(p), np.nan))
    from_p = from_p.set(rows["p_value"].is_null(), None)
    weak = rows.select(col("p_value").is_between(0, _TINY).fill_null(True).arg_true()).to_series()
    if weak.is_empty():
        return from_p
    rows = rows[weak]
    text = cells["p_value"].gather(weak) if "p_value" in cells.columns else pl.lit(None, pl.String)
    parts = col("text").str.replace(",", ".").str.extract_groups(r"^\+?([\d.]+)(?:[eE]([-+]?\d+))?$")
    digits, exponent = (parts.struct[i].cast(pl.Float64, strict=False) for i in range(2))
    logged = pl.coalesce("neg_log_10_p_value", col("log_10_p_value").abs())
    rows = rows.with_columns(text=text).select(
        stated=pl.coalesce(
            pl.when(logged < 0).then(math.nan).when(~logged.is_infinite()).then(logged.abs()),
            -_positive(digits).log10() - exponent.fill_null(0),
        ),
        z=pl.coalesce(col("z").abs(), col("chi_square").sqrt()).fill_nan(None),
        zero=(col("p_value") == 0) | logged.is_infinite(),
    )
    # A program leaves p out where the test failed, though it may still print an effect.
    if not {"p_value", "neg_log_10_p_value", "log_10_p_value"}.isdisjoint(cells.columns):
        rows = rows.with_columns(z=pl.when("zero").then("z"))
    derived = pl.lit(None, pl.Float64)
    if rows.filter(col("stated").is_null())["z"].count():
        from scipy.special import log_ndtr

        tails = -(log_ndtr(-rows["z"].to_numpy()) + math.log(2)) / math.log(10)
        derived = pl.lit(pl.Series(np.abs(tails))).fill_nan(None)
    best = pl.coalesce("stated", derived, pl.when("zero").then(math.inf))
    return from_p.scatter(weak, rows.select(best).to_series())


def _status(layout: Layout) -> pl.Expr:
    chrom, pos, log_p = col("chrom"), col("base_pair_location"), col("neg_log_10_p_value")
    terms = [term for term in SCORE_TERMS if term in layout.columns]
    no_weight = ~(col("directed") & col("beta").is_finite().fill_null(False))
    faults = [
        *((SCORE_TERMS[term], col(term).str.contains("(?i)^(true|t|1|yes)$")) for term in terms),
        ("not_additive_test", ~col("test").str.contains(_ADDITIVE_TEST)),
        ("several_alleles", pl.any_horizontal(col("ref", "alt").str.contains(",", literal=True))),
        ("bad_chromosome", chrom.str.contains(r"^(0|-\d+|\d*[.,]\d+)$")),
        ("bad_position", ~pos.is_between(1, _LAST_POSITION) | (pos != pos.floor())),
        ("no_position", col("id").is_null() & (chrom.is_null() | pos.is_null())),
        ("same_alleles", col("ref") == col("alt")),
        ("bad_p_value", log_p.is_nan()),
        # An odds ratio of 0 or infinity comes from an empty cell of the table: the p-value still holds.
        ("bad_effect", col("beta").is_nan()),
        ("no_weight", no_weight) if layout.is_score else ("no_p_value", log_p.is_null()),
    ]
    return pl.coalesce(pl.when(fault).then(pl.lit(reason)) for reason, fault in faults)
