"""Files that hold several analyses side by side, such as `beta_EUR` and `se_EUR` beside `beta_meta`."""

import logging
import re
from collections.abc import Mapping

from ..base.errors import examples
from .choices import SeveralSetsError
from .dialects import Dialect
from .fields import (
    COMMON_NAMES,
    EFFECTS,
    ERRORS,
    FREQUENCIES,
    P_VALUES,
    RESULTS,
    SIZES,
    TESTS,
    Columns,
    first_of,
    named,
    without,
)
from .preview import Preview

log = logging.getLogger(__name__)

_STATISTICS = {field: COMMON_NAMES[field] for field in [*RESULTS, *FREQUENCIES, *SIZES]}
_ALLELES = {
    "effect_allele": f"{COMMON_NAMES['effect_allele']} effect",
    "other_allele": f"{COMMON_NAMES['other_allele']} baseline",
}
# With one of these words, a name is that of another quantity and not of another analysis.
_OTHER_QUANTITIES = r"het.* hwe q se sd [lu]?ci \d*[lu] lower upper fre?q.* direction sign type liability "
_OTHER_QUANTITIES += r"allele.* a\d ref alt"


def choose_analysis(preview: Preview, dialect: Dialect, found: Columns, chosen: Columns) -> Columns:
    """`found`, the columns with plain names, with those of one analysis in their place if one is called for.

    A column that the user has `chosen` brings the others of its analysis with it.
    """
    picked = [chosen[field] for field in RESULTS if field in chosen]
    has_effect, has_test = first_of(EFFECTS, found), first_of([*ERRORS, *TESTS], found)
    if has_effect and has_test and not (picked or dialect.main):
        return found
    analyses = _find_analyses(preview, dialect, found)
    with_effects = {name: columns for name, columns in analyses.items() if first_of(EFFECTS, columns)}
    owners = [columns for name in picked for columns in analyses.values() if name in columns.values()]
    if owners or first_of(EFFECTS, chosen) or (dialect.main and set(picked) & set(found.values())):
        return _adopt(found, owners[0]) if owners else found
    if main := [with_effects[name] for name in dialect.main.split() if name in with_effects]:
        if others := [_effect(columns) for columns in with_effects.values() if columns is not main[0]]:
            log.info(
                "%s has other analyses too (%s). --column beta=NAME chooses one.",
                preview.path,
                examples(others),
            )
        return _adopt(found, main[0])
    if has_effect:
        tests = [c for c in analyses.values() if "standard_error" in c and first_of(P_VALUES, c)]
        fitting = [columns for columns in tests if not first_of(EFFECTS, columns)]
        return _adopt(found, fitting[0]) if len(fitting) == 1 and not has_test else found
    if len(with_effects) == 1:
        return _adopt(found, *with_effects.values())
    if with_effects and not first_of(TESTS, found):
        field = first_of(EFFECTS, next(iter(with_effects.values()))) or ""
        problem = f"holds several sets of effects: {examples(map(_effect, with_effects.values()), 12)}."
        cure = f"Choose one with --column {field}=NAME; its errors and p-values come with it."
        alike = [columns[field] for columns in with_effects.values() if field in columns]
        raise SeveralSetsError(preview.path, f"{problem} {cure}", field, alike)
    return found


def _effect(columns: Columns) -> str:
    return columns[first_of(EFFECTS, columns) or ""]


def _adopt(found: Columns, analysis: Columns) -> Columns:
    """The results of two analyses are never mixed, but they may share sizes and frequencies."""
    replaced = [*EFFECTS] if first_of(EFFECTS, analysis) else []
    if replaced and first_of([*ERRORS, *TESTS], analysis):
        replaced = [*RESULTS]
    for group in (P_VALUES, FREQUENCIES):
        replaced += group if first_of(group, analysis) else []
    return without(found, replaced) | analysis


def _find_analyses(preview: Preview, dialect: Dialect, found: Columns) -> dict[str, Columns]:
    """Columns that are named as a statistic with words before or after, by those words."""
    analyses: dict[str, Columns] = {}
    for name in preview.names:
        if name in found.values():
            continue
        if ((split := _split(name, _STATISTICS)) and preview.has_numbers(name)) or (
            (split := _split(name, _ALLELES)) and preview.has_bases(name)
        ):
            analyses.setdefault(split[1], {}).setdefault(split[0], name)
    for analysis, names in dialect.analyses.items():
        hits = {field: named(name, preview.names) for field, name in names.items()}
        analyses[analysis] = {field: columns[0] for field, columns in hits.items() if columns}
    return analyses


def _split(name: str, names: Mapping[str, str]) -> tuple[str, str] | None:
    """`neglog10_pval_EUR` as the field `neg_log_10_p_value` of the analysis `eur`."""
    words = re.findall(r"[^\W_]+", name.casefold())
    if _field(words, names):
        return None
    for size in range(min(len(words) - 1, 4), 0, -1):
        for core, rest in [(words[:size], words[size:]), (words[-size:], words[:-size])]:
            if field := _field(core, names):
                return None if named(_OTHER_QUANTITIES, rest) else (field, "".join(rest))
    return None


def _field(words: list[str], names: Mapping[str, str]) -> str | None:
    return next((field for field in names if named(names[field], ["".join(words)])), None)
