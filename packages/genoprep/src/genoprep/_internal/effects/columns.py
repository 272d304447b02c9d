"""Which column holds each field, by its name and by the kind of values in it."""

import re
from collections.abc import Mapping

import numpy as np

from ..base.errors import examples
from .alleles import settle_alleles
from .analyses import choose_analysis
from .choices import SeveralSetsError
from .dialects import Dialect
from .fields import (
    ALLELES,
    COMMON_NAMES,
    EFFECTS,
    ERRORS,
    FREQUENCIES,
    IDS,
    P_VALUES,
    PLACE,
    SIGNED,
    SIZES,
    TESTS,
    Columns,
    named,
    without,
)
from .preview import REPEAT, RSID, SITE, Preview

_WEIGHTS = r"weights? wt?"
_WEIGHTS_IF_UNTESTED = r"(pg|pr)s.* score\d* (post|posterior)(mean|beta|effect).* (effect|beta)\d+"
_NO_WEIGHTS = r"(?i)^(p|se|z|t|cm|q)([\W_]|$)|p.?val|log.*p|stat|chi|maf|freq|frq|info|miss|(^|[\W_])e?af"
_OTHER_ROLES = "(non|other|base|major|minor|anc|ref).*"
# Without these a row is of no use, so a column that is named as one and holds something else stops.
_ESSENTIAL = {*PLACE, *ALLELES[:2], *EFFECTS, *TESTS}
_KINDS = dict.fromkeys(ALLELES, "bases or allele codes") | {"chromosome": "chromosomes"}
# Of each group, the fields that the user names are the only ones read.
_ALTERNATIVES = [EFFECTS, P_VALUES, ["z", "chi_square"], ERRORS[:2], FREQUENCIES, IDS]


def choose_columns(
    preview: Preview, dialect: Dialect, requested: Mapping[str, str]
) -> tuple[Columns, Columns]:
    """The column of each field, and those among them that the user chose.

    `requested` names columns for fields; an empty name leaves the field out.
    """
    chosen = {field: preview.find(name) for field, name in requested.items() if name}
    names = {**COMMON_NAMES, **dialect.names}
    found = {}
    for field in names:
        if column := _best(preview, field, names[field], dialect, settled=_is_settled(field, requested)):
            found[field] = column
    if requested.get("beta") == "":
        found = settle_alleles(preview, found, chosen)
    else:
        found = settle_alleles(preview, choose_analysis(preview, dialect, found, chosen), chosen)
        found = _with_weights(preview, found, chosen)
    found = {
        field: name for field, name in found.items() if not _is_overridden(field, name, requested, chosen)
    }
    columns = _with_identity(preview, found | chosen)
    return _suitable(preview, columns, chosen), chosen


def _best(preview: Preview, field: str, names: str, dialect: Dialect, *, settled: bool) -> str | None:
    """The column with the earliest of `names` that has suitable values, or failing that with any."""
    if not (candidates := named(names, preview.names) if names else []):
        return None
    tiers = [named(name, candidates) for name in names.split()]
    for columns in tiers:
        usable = [c for c in columns if not preview.is_empty(c, field) and preview.suits(c, field)]
        if dialect.raw:  # some programs give two columns one name
            usable = [column for column in usable if not column.endswith(REPEAT)]
        differ = any(not preview.cells[column].equals(preview.cells[usable[0]]) for column in usable[1:])
        if differ and not settled and field not in IDS:
            shown = examples((column.rstrip(REPEAT) for column in usable), 12)
            cure = f"Keep one, or choose with --column {field}=NAME."
            raise preview.error(f"has {len(usable)} columns for {field}: {shown}. {cure}")
        if usable:
            return usable[0]
    in_order = [column for columns in tiers for column in columns]
    return min(in_order, key=lambda column: preview.is_empty(column, field))


def _is_settled(field: str, requested: Mapping[str, str]) -> bool:
    group = next((group for group in _ALTERNATIVES if field in group), [])
    return field in requested or any(requested.get(other) for other in group)


def _is_overridden(field: str, name: str, requested: Mapping[str, str], chosen: Columns) -> bool:
    """Whether what the user asked for leaves no place for a column that was found."""
    if field in ALLELES[2:]:  # REF stays REF where it has the effect
        return field in requested
    if field in IDS:
        return field in requested or name in chosen.values() or "variant_id" in chosen
    if _is_settled(field, requested) or name in chosen.values():
        return True
    if field in SIZES and (sizes := chosen.keys() & SIZES):
        return not (sizes <= {"n_cases", "n_controls"} and field in {"n", "n_cases", "n_controls"})
    return field in ERRORS[:2] and "ci_lower" in chosen


def _with_weights(preview: Preview, columns: Columns, chosen: Columns) -> Columns:
    """A score's weights go by many names. In PLINK's three columns, they and their alleles go by any."""
    known = columns | chosen
    unread = preview.unread(known)
    is_triple = len(preview.content) == 3 and known.keys().isdisjoint([*PLACE, *TESTS])
    if is_triple and known.keys().isdisjoint(ALLELES) and preview.has_bases(allele := preview.content[1]):
        columns = columns if named(_OTHER_ROLES, [allele]) else columns | {"effect_allele": allele}
    if not known.keys().isdisjoint(SIGNED):
        return columns
    unread = [name for name in unread if _could_be_weights(preview, name)]
    weights = named(_WEIGHTS, unread)
    if known.keys().isdisjoint(TESTS):
        weights = weights or named(_WEIGHTS_IF_UNTESTED, unread)
    if is_triple and "effect_allele" in columns | chosen:
        weights = weights or unread
    if len(weights) > 1:
        problem = f"holds several sets of weights: {examples(weights, 12)}."
        raise SeveralSetsError(
            preview.path, f"{problem} Choose one with --column beta=NAME.", "beta", weights
        )
    return columns | {"beta": weights[0]} if weights else columns


def _could_be_weights(preview: Preview, name: str) -> bool:
    if re.search(_NO_WEIGHTS, name) or not preview.has_numbers(name):
        return False
    return bool(np.nanmedian(abs(preview.numbers(name))) < 100)  # METAL's Weight is a sample size


def _with_identity(preview: Preview, columns: Columns) -> Columns:
    """IDs show by their form, whatever their column is called."""
    for field in PLACE:
        if field in columns and preview.mostly(name := columns[field], SITE):  # such as Chr:Position
            earlier = {"rsid": columns["variant_id"]} if "variant_id" in columns else {}
            columns = earlier | columns | {"variant_id": name}
            del columns[field]
    has = {field for field, name in columns.items() if not preview.is_empty(name)}
    if not has.isdisjoint(IDS):
        return columns
    unread = preview.unread(columns)
    if has >= set(PLACE):  # a further column may hold a proxy's ID, but R's row names would not
        unread = [name for name in unread if name.isdecimal()]
    for field, pattern in [("rsid", RSID), ("variant_id", SITE)]:
        if len(fitting := [name for name in unread if preview.mostly(name, pattern)]) == 1:
            columns = columns | {field: fitting[0]}
    if len(preview.content) == 3 and not columns.keys() & {*IDS, *PLACE} and preview.content[0] in unread:
        columns = columns | {"variant_id": preview.content[0]}
    if columns.keys().isdisjoint(IDS) and not columns.keys() >= set(PLACE):
        lacking = [field for field in PLACE if field not in columns]
        field = lacking[0] if len(lacking) == 1 else "variant_id"
        raise preview.error(
            "has no column of variant IDs, nor of both chromosomes and positions. "
            f"{preview.describe()} Name the column, as in --column {field}=NAME.",
        )
    return columns


def _suitable(preview: Preview, columns: Columns, chosen: Columns) -> Columns:
    """Without the columns whose values are of another kind than their field's."""
    unsuitable = {
        field: name
        for field, name in columns.items()
        if not (preview.is_empty(name, field) or preview.suits(name, field))
    }
    for field, name in unsuitable.items():
        held = examples(preview.values(name).unique(maintain_order=True))
        problem = f"column {name!r} holds {held}, not {_KINDS.get(field, 'numbers')}"
        if field in _ESSENTIAL or field in chosen:
            raise preview.error(f"{problem}. Name the right one with --column {field}=NAME.")
        preview.warn(f"{problem}, and is not used.")
    return without(columns, unsuitable)
