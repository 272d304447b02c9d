"""From a table's header and first rows to its `Layout`."""

import logging
import re
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import polars as pl

from ..base.errors import InputError, examples
from ..base.tables.reader import TableReader
from ..genome.outcomes import KEPT
from . import notes
from .alleles import is_by_custom, with_unread_alleles
from .cells import Cells
from .checks import check_results, check_sizes
from .columns import choose_columns
from .dialects import (
    GWAS_VCF,
    HEADERLESS,
    OWN_TABLE,
    PGS_CATALOG,
    PLAIN_TABLE,
    REGENIE_HTP,
    Dialect,
    find_dialect,
)
from .fields import (
    ALLELES,
    DOSAGE_WEIGHTS,
    EFFECTS,
    ERRORS,
    FREQUENCIES,
    IDS,
    PLACE,
    SIGNED,
    SIZES,
    TESTS,
    TRAIT,
    Columns,
    named,
    without,
)
from .layout import Layout
from .packed import Packed, find_packed
from .preview import RSID, SITE, Preview, unique_names, written_names
from .reasons import is_additive
from .values import convert

log = logging.getLogger(__name__)

_PREVIEW_ROWS = 1000
# A column `test` with none of these names the statistic, such as Wald, and not the model.
_MODELS = r"(?i)^(ADD|DOM|REC|GENO|HET|HOM|ALLELIC|TREND)"
# A column `status` with one of these is that of `qc` or `read_effects`.
_OUTCOMES = (
    f"(?i)^({KEPT}|low_(maf|info|call_rate)|hwe_(excess|deficit)|no_calls|dosage_weights|[a-z]+_term)$"
)


def find_layout(
    reader: TableReader, requested: Mapping[str, str], trait: str | None, *, any_model: bool = False
) -> Layout:
    """`requested` names the columns of some fields."""
    form, names, header = reader.format, unique_names(reader.format), written_names(reader.format)
    if not names:
        raise InputError(form.path, "is empty.")
    dialect = find_dialect(header)
    packed = find_packed(form, dialect, trait)
    if not (first := reader.preview(_PREVIEW_ROWS)).n_rows:
        raise InputError(form.path, "has a header and no rows.")
    cells: Cells = dict(zip(names, first.cells.cast(pl.String), strict=True))
    cells = packed.opened(cells) if packed else cells
    if dialect is GWAS_VCF:
        cells = {name: column for name, column in cells.items() if name not in names[5:]}
    preview = Preview(form, cells)
    dialect = dialect if header else _dialect_by_shape(preview, requested)
    layout = _with_sound_sizes(_choose_layout(preview, dialect, packed, requested, trait), preview)
    layout = replace(_with_scale(layout, preview), any_model=any_model, model=notes.model_in_name(form.path))
    if not any_model:
        _refuse_other_models(layout)
    _log_layout(layout, preview)
    return layout


def _refuse_other_models(layout: Layout) -> None:
    cure = "Only `genoprep score` takes a score that is not additive."
    if layout.model:
        raise InputError(layout.path, f"holds {layout.model} weights, by its name. {cure}")
    if layout.from_catalog and layout.columns.keys().isdisjoint(EFFECTS):
        raise InputError(layout.path, f"gives a weight per dosage and no effect_weight. {cure}")


def _choose_layout(
    preview: Preview, dialect: Dialect, packed: Packed | None, requested: Mapping[str, str], trait: str | None
) -> Layout:
    remarks = notes.read_notes(preview.format, dialect)
    columns, chosen = choose_columns(preview, dialect, requested)
    columns = _adapted_to_dialect(preview, dialect, columns, chosen, remarks)
    if trait and dialect is not GWAS_VCF and "study" not in columns:
        raise preview.error(f"holds one trait, so --column {TRAIT} does not apply.")
    if "test" in columns:  # the rows of other models have other statistics
        additive = pl.select(is_additive(pl.lit(preview.cells[columns["test"]]))).to_series()
        preview = preview.only(additive) if additive.any() else preview
    is_signed = any(not preview.is_empty(columns[field]) for field in SIGNED if field in columns)
    may_be_score = requested.get("beta") != "" and columns.keys().isdisjoint(TESTS)
    if is_signed or (may_be_score and any(map(preview.has_fractions, preview.unread(columns)))):
        columns = with_unread_alleles(preview, dialect, columns, chosen)
    if dialect is not OWN_TABLE:
        columns = check_results(preview, dialect, columns, chosen)
    filled = {field: name for field, name in columns.items() if not preview.is_empty(name, field)}
    is_list = _is_list(preview, dialect, filled, chosen)
    if is_list and not is_signed:
        columns = without(columns, FREQUENCIES)
    ids = (preview.values(filled[field]) for field in IDS if field in filled)
    counts = notes.stated_counts(preview.format, packed.sources[-1] if packed else "")
    layout = Layout(
        path=preview.path,
        dialect=dialect,
        packed=packed,
        columns=columns,
        chosen=frozenset(chosen),
        filled=frozenset(filled),
        study=trait if "study" in columns else None,
        decimal_comma=preview.decimal_comma,
        first_position=0 if notes.counts_from_zero(remarks) else 1,
        numbered_bases=dialect is not OWN_TABLE and _has_numbered_bases(preview, filled),
        has_accessions=any(column.str.contains(f"{RSID}[:_]").any() for column in ids),
        is_list=is_list,
        by_custom=is_signed
        and (is_by_custom(preview, dialect, columns, chosen) or notes.is_assumed(preview, chosen)),
        build=notes.build_in_column(preview) or notes.stated_build(remarks, dialect, columns),
        counts=None if chosen.keys() & SIZES else counts,
    )
    return _with_catalog_columns(layout, preview, remarks) if layout.from_catalog else layout


def _with_catalog_columns(layout: Layout, preview: Preview, remarks: str) -> Layout:
    def filled(names: str) -> list[str]:
        return [name for name in named(names, preview.unread(layout.columns)) if not preview.is_empty(name)]

    groups = tuple(filled("allelefrequencyeffect.+"))
    for name in groups:
        if len(odd := preview.unreadable(name)):
            preview.warn(
                f"column {name!r} holds {examples(odd)}, not frequencies. There it counts as missing."
            )
    layout = replace(layout, group_frequencies=groups, current_ids=next(iter(filled("hmrsid")), None))
    is_chosen = not layout.chosen.isdisjoint(PLACE)
    if is_chosen or not (notes.uses_harmonised_positions(layout.columns) and (own := filled("chrposition"))):
        return layout
    build = notes.stated_build(remarks, layout.dialect, {"base_pair_location": own[0]})
    return replace(layout, authors_positions=own[0], authors_build=build)


def _with_sound_sizes(layout: Layout, preview: Preview) -> Layout:
    if not layout.has(*SIZES) or layout.dialect is OWN_TABLE:
        return layout
    return replace(layout, columns=check_sizes(layout, preview, _rows_of(preview, layout)))


def _with_scale(layout: Layout, preview: Preview) -> Layout:
    """Effects that come from z have one scale, even if a stretch of the file lacks frequencies or sizes."""
    if not layout.effects_come_from_z:
        return layout
    rows = _rows_of(preview, layout)
    return replace(layout, scaled_by=frozenset(name for name in ("af", "n") if rows[name].count()))


def _rows_of(preview: Preview, layout: Layout) -> pl.DataFrame:
    return convert(layout, np.arange(len(preview.cells[preview.names[0]])), preview.cells)


def _dialect_by_shape(preview: Preview, requested: Mapping[str, str]) -> Dialect:
    def kind(name: str) -> str:
        kinds = {"n": "base_pair_location", "a": "effect_allele"}
        return next((letter for letter, field in kinds.items() if preview.suits(name, field)), "t")

    shape = "".join(map(kind, preview.numbered))
    dialect = next((d for pattern, d in HEADERLESS.items() if re.fullmatch(pattern, shape)), None)
    if dialect is None and len(shape) == 2 and preview.mostly("1", r"^\d+$"):  # R's row names and a list
        dialect = PLAIN_TABLE if any(preview.mostly("2", pattern) for pattern in (RSID, SITE)) else None
    if dialect is None and not requested:
        raise preview.error(
            f"is neither a list of variants nor a score file of PLINK or PRS-CS. {preview.describe()} "
            "Add a header line, or say what they hold, as in --column variant_id=1.",
        )
    return dialect or PLAIN_TABLE


def _adapted_to_dialect(
    preview: Preview, dialect: Dialect, columns: Columns, chosen: Columns, remarks: str
) -> Columns:
    """`columns` after what is particular to some dialects."""
    columns = dict(columns)
    if dialect is PGS_CATALOG:
        if chosen.keys().isdisjoint(EFFECTS) and notes.weights_are_ratios(remarks, preview):
            if "beta" not in columns:
                raise preview.error("gives ratios per dosage, by its weight_type. Log them, and mend that.")
            columns["odds_ratio"] = columns.pop("beta")
        if "chromosome" not in chosen and not notes.uses_harmonised_positions(columns):
            columns.update(("chromosome", name) for name in named("chrname", preview.names))
    if (
        dialect is REGENIE_HTP
        and "n_cases" in columns
        and ("n_controls" not in columns or preview.is_empty(columns["n_controls"]))
    ):
        columns.setdefault("n", columns.pop("n_cases"))  # of a quantitative trait
    if re.fullmatch(r"(?i)n[_.]miss", columns.get("n", "")) and "n" not in chosen:
        del columns["n"]  # people who are missing, where PLINK's NMISS counts those who are not
    for field, sign in [("test", "." if dialect.raw else _MODELS), ("status", _OUTCOMES)]:
        if field in columns and not preview.values(columns[field]).str.contains(sign).any():
            del columns[field]
    return columns


def _is_list(preview: Preview, dialect: Dialect, filled: Columns, chosen: Columns) -> bool:
    is_named = bool(named("variants?", [filled.get("variant_id", "")]))
    if is_named and named("neglog10pvalue", preview.names):  # as genoprep's own tables are
        if "effect_allele" not in filled:
            return True
        pair = preview.id_alleles(filled)
        return dialect is OWN_TABLE or bool(pair and pair[1].equals(preview.alleles(filled["effect_allele"])))
    if "effect_allele" in chosen or dialect.effect_in_id:
        return False
    if is_named and filled.keys().isdisjoint(ALLELES):
        return True
    states_effect_allele = filled.get("effect_allele") != filled.get("alternate_allele")
    return not states_effect_allele and filled.keys().isdisjoint([*TESTS, *ERRORS])


def _has_numbered_bases(preview: Preview, filled: Columns) -> bool:
    """1 and 2 alone are PLINK's labels for any two alleles."""
    codes = {code for field in ALLELES if field in filled for code in preview.alleles(filled[field]).unique()}
    return not codes.isdisjoint("34") and codes.isdisjoint("ACGT")


def _log_layout(layout: Layout, preview: Preview) -> None:
    """Tell the user how the table is read, and what it lacks."""
    columns = layout.columns
    if len(preview.content) > 1:
        mapping = ", ".join(name if name == field else f"{field}={name}" for field, name in columns.items())
        build = f" Its positions are on {layout.build}." if layout.build else ""
        log.info("%s is read as %s: %s.%s", preview.path, layout.dialect.title, mapping, build)
    if layout.numbered_bases:
        log.info("Its alleles 1, 2, 3 and 4 are read as A, C, G and T.")
    is_harmonised = layout.from_catalog and notes.uses_harmonised_positions(columns)
    if is_harmonised and named("chrposition", preview.names):
        log.info("For the authors' own positions, pass --column base_pair_location=chr_position.")
    _warn_of_unused_effects(layout, preview)
    _warn_of_other_alleles_in_ids(layout, preview)


def _warn_of_unused_effects(layout: Layout, preview: Preview) -> None:
    if not layout.has(*SIGNED, *DOSAGE_WEIGHTS):
        unread = preview.unread(layout.columns)
        may_have_effects = not layout.is_list or any((preview.numbers(name) < 0).any() for name in unread)
        if may_have_effects and layout.dialect is not OWN_TABLE:
            cure = "If it has one, pass --column beta=NAME."
            log.warning("%s has no known column of effects. %s", preview.path, cure)
    elif not (layout.has("effect_allele") or (layout.effect_in_id and preview.id_alleles(layout.columns))):
        log.warning(
            "%s names no effect allele, so its effects have no direction and are not used. "
            "If it has such a column, pass --column effect_allele=NAME.",
            preview.path,
        )


def _warn_of_other_alleles_in_ids(layout: Layout, preview: Preview) -> None:
    if layout.has("effect_allele") and (pair := preview.id_alleles(layout.columns)):
        effect = preview.alleles(name := layout.columns["effect_allele"])
        if n_odd := (effect.str.contains("^[ACGT]+$") & (effect != pair[0]) & (effect != pair[1])).sum():
            finding = f"in {n_odd:,} of the first rows, the ID has other alleles than column {name!r}."
            preview.warn(f"{finding} The column counts.")
