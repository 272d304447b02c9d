"""Find the header of a file of summary statistics, and work out which column holds what."""

import logging
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..common.errors import InputError, UserError, examples
from ..common.tables import SEPARATORS, plain_name, split_line
from ..genome import BUILDS, build_from_lengths, build_name
from ..variants import chromosome_name
from .dialects import (
    BARE_EFFECT_ALLELE,
    COMMON_NAMES,
    DIALECTS,
    GWAS_VCF,
    PGS_CATALOG,
    PLAIN_TABLE,
    Dialect,
)

log = logging.getLogger(__name__)

VCF_KEYS = ["ES", "SE", "LP", "AF", "EZ", "SI", "SS", "NC"]
TRAIT = "trait"  # the field that chooses among the sample columns of a GWAS-VCF
_EFFECTS = ["beta", "odds_ratio", "hazard_ratio"]
_P_VALUES = ["p_value", "neg_log_10_p_value", "log_10_p_value"]
_KNOWN_NAME = re.compile(
    "|".join([*COMMON_NAMES.values(), *(dialect.signature for dialect in DIALECTS)]).replace(" ", "|")
)


@dataclass(frozen=True)
class Layout:
    path: Path
    line: int  # of the header
    separator: str | None  # None stands for runs of spaces and tabs
    header: list[str]
    dialect: Dialect
    columns: dict[str, str]  # the column of each field that the file has
    chosen: frozenset[str]  # the fields whose column the user named
    build: str | None
    counts: tuple[float, float] | None  # cases and controls, where the header gives them

    @property
    def is_score(self) -> bool:
        return self.dialect is PGS_CATALOG


def find_layout(path: Path, lines: Sequence[str], chosen: Mapping[str, str]) -> Layout:
    """The layout of a file that begins with `lines`. `chosen` overrides the recognised columns."""
    if unknown := sorted(set(chosen) - {*COMMON_NAMES, TRAIT}):
        raise UserError(f"--column has no field {examples(unknown)}. The fields: {', '.join(COMMON_NAMES)}.")
    if (found := _find_header(lines, {plain_name(name) for name in chosen.values()})) is None:
        first = next((line.strip() for line in lines if line.strip()), None)
        if first is None:
            raise InputError(path, "is empty.")
        raise InputError(
            path,
            f"has no header that names columns of summary statistics. It begins {first[:80]!r}. "
            "Add a header line, or name the columns with --column FIELD=NAME.",
        )
    top, separator = found
    header = split_line(lines[top], separator)
    while not header[-1]:
        header.pop()
    notes = "\n".join(lines[:top])
    dialect = _dialect(header)
    if dialect is GWAS_VCF:
        columns = _map_columns(path, [*header[:5], *VCF_KEYS], dialect, _without(chosen, TRAIT))
        columns[TRAIT] = _find_trait(path, header[9:], notes, chosen.get(TRAIT))
    else:
        columns = _map_columns(path, header, dialect, chosen)
    if dialect is PGS_CATALOG:
        _adapt_to_score(path, header, notes, columns, chosen)
    _check_enough(path, header, dialect, columns)
    build = _stated_build(notes, dialect, columns)
    counts = _stated_counts(notes, header, columns.get(TRAIT))
    layout = Layout(path, top + 1, separator, header, dialect, columns, frozenset(chosen), build, counts)
    _announce(layout)
    return layout


def is_variant_list(lines: Sequence[str]) -> bool:
    """Whether a file that begins with `lines` is a list: it has no tests, or no alleles beside its names."""
    if (found := _find_header(lines, set())) is None:
        return True
    header = split_line(lines[found[0]], found[1])
    dialect = _dialect(header)
    tests = "|".join(COMMON_NAMES[field] for field in [*_P_VALUES, "z", "chi_square", "standard_error"])
    if not dialect.raw and not _named(f"({tests})(outcome|exposure)?".replace(" ", "|"), header):
        return True
    alleles = COMMON_NAMES["effect_allele"].replace(" ", "|") + "|minorallele|alt"
    return bool(_named("variants?", header)) and not _named(alleles, header)


def is_own_table(lines: Sequence[str]) -> bool:
    """Whether genoprep wrote the table, so that its `variant` column gives REF and ALT."""
    return bool(lines) and {"variant", "neg_log_10_p_value"} <= set(lines[0].split())


def _dialect(header: Sequence[str]) -> Dialect:
    return next((d for d in DIALECTS if all(_named(n, header) for n in d.signature.split())), PLAIN_TABLE)


def _find_header(lines: Sequence[str], chosen: set[str]) -> tuple[int, str | None] | None:
    """The line with the most known column names, since a title may hold a few too; and its separator."""

    def known(line: str, separator: str | None) -> int:
        names = map(plain_name, split_line(line[:20_000], separator))
        return sum(name in chosen or bool(_KNOWN_NAME.fullmatch(name)) for name in names)

    filled = [i for i, line in enumerate(lines) if line.strip('\t;,|" \r') and not line.startswith("##")]
    best, found = (0, False), None
    for place, i in enumerate(filled[:100]):
        separator = next((s for s in SEPARATORS if known(lines[i], s) > 1), "")
        if separator == "":
            continue
        below = [lines[j] for j in filled[place + 1 : place + 6]]
        # Some files part the header with tabs and the rows with spaces, or mix the two.
        if separator == "\t" and not _fits(lines[i], below, "\t") and _fits(lines[i], below, None):
            separator = None
        merit = (known(lines[i], separator) + 2 * _fits(lines[i], below, separator), lines[i][0] != "#")
        if merit > best:
            best, found = merit, (i, separator)
    return found


def _fits(header: str, rows: Sequence[str], separator: str | None) -> bool:
    return len(split_line(header, separator)) in {len(split_line(row, separator)) for row in rows}


def _named(pattern: str, header: Sequence[str]) -> list[str]:
    return [cell for cell in header if re.fullmatch(pattern, plain_name(cell))]


def _without(columns: Mapping[str, str], *fields: str) -> dict[str, str]:
    return {field: name for field, name in columns.items() if field not in fields}


def _map_columns(
    path: Path, header: Sequence[str], dialect: Dialect, chosen: Mapping[str, str]
) -> dict[str, str]:
    chosen = {field: _find_column(path, header, name) for field, name in chosen.items()}
    found = {}
    for field, names in {**COMMON_NAMES, **dialect.names}.items():
        hits = next(filter(None, (_named(name, header) for name in names.split())), [])
        if len(hits) > 1 and field not in {*chosen, "rsid", "variant_id"}:
            cure = f"Keep one, or choose with --column {field}=NAME."
            raise InputError(path, f"has {len(hits)} columns for {field}: {examples(hits)}. {cure}")
        if hits:
            found[field] = hits[0]
    for group in (_EFFECTS, _P_VALUES):
        if not chosen.keys().isdisjoint(group):
            found = _without(found, *group)
    if "rsid" not in chosen and "variant_id" in chosen:
        found = _without(found, "rsid")
    effect, other = found.get("effect_allele"), found.get("other_allele")
    if effect and other and (chosen.get("effect_allele") == other or chosen.get("other_allele") == effect):
        found |= {"effect_allele": other, "other_allele": effect}
        # A frequency such as A1FREQ stays with the allele that it is named after.
        if re.search(r"\d", found.get("effect_allele_frequency", "")):
            del found["effect_allele_frequency"]
    pair = {"reference_allele", "alternate_allele"}
    found = {f: name for f, name in found.items() if f in pair or name not in chosen.values()} | chosen
    if "effect_allele" not in found and "alternate_allele" in found:
        alt_is_other = found.get("other_allele") == found["alternate_allele"] and "reference_allele" in found
        found["effect_allele"] = found["reference_allele" if alt_is_other else "alternate_allele"]
    return found


def _find_column(path: Path, header: Sequence[str], name: str) -> str:
    for spell in (str, str.casefold, plain_name):
        hits = [cell for cell in header if spell(cell) == spell(name)]
        if len(hits) > 1:
            raise InputError(path, f"has {len(hits)} columns named {name!r}. Keep one.")
        if hits:
            return hits[0]
    raise InputError(path, f"has no column {name!r}. Its columns: {examples(header, 30)}.")


def _find_trait(path: Path, traits: Sequence[str], notes: str, chosen: str | None) -> str:
    if not traits or not re.search(r"^##FORMAT=<ID=(ES|LP|EZ),", notes, re.MULTILINE):
        raise InputError(path, "is a VCF without the fields ES and LP, so it holds no summary statistics.")
    if chosen is None and len(traits) > 1:
        raise InputError(path, f"holds the traits {examples(traits)}. Choose with --column {TRAIT}=NAME.")
    return _find_column(path, traits, chosen or traits[0])


def _adapt_to_score(
    path: Path, header: Sequence[str], notes: str, columns: dict[str, str], chosen: Mapping[str, str]
) -> None:
    if columns.keys().isdisjoint(_EFFECTS):
        raise InputError(
            path, "gives a weight per dosage and no effect_weight. Only additive scores can be used."
        )
    if chosen.keys().isdisjoint(_EFFECTS) and re.search(
        r"^#weight_type=(OR|HR|odds.ratio|hazard.ratio)\s*$", notes, re.MULTILINE | re.IGNORECASE
    ):
        columns["odds_ratio"] = columns.pop("beta")
    if "chromosome" not in chosen and not _uses_harmonised_positions(columns):
        columns.update(("chromosome", name) for name in _named("chrname", header))


def _uses_harmonised_positions(columns: Mapping[str, str]) -> bool:
    return plain_name(columns.get("base_pair_location", "")) == "hmpos"


def _check_enough(path: Path, header: Sequence[str], dialect: Dialect, columns: Mapping[str, str]) -> None:
    has = columns.keys()
    if has.isdisjoint({"rsid", "variant_id"}) and not has >= {"chromosome", "base_pair_location"}:
        missing = "variant IDs, nor of both chromosomes and positions"
        field = "base_pair_location" if "chromosome" in has else "chromosome"
    elif (
        dialect is not PGS_CATALOG
        and has.isdisjoint({*_P_VALUES, "z", "chi_square"})
        and (has.isdisjoint(_EFFECTS) or has.isdisjoint({"standard_error", "ci_lower"}))
    ):
        missing, field = "p-values, nor of statistics to derive them from", "p_value"
    else:
        return
    raise InputError(
        path,
        f"has no column of {missing}. Its columns: {examples(header, 30)}. "
        f"Name the column, as in --column {field}=NAME.",
    )


def _stated_build(notes: str, dialect: Dialect, columns: Mapping[str, str]) -> str | None:
    if in_name := re.search(
        r"(b|grch|build|hg)(3[78]|19)$", plain_name(columns.get("base_pair_location", ""))
    ):
        return BUILDS[in_name[2] == "38"]
    key = "HmPOS_build" if _uses_harmonised_positions(columns) else "genome_?(?:build|assembly|reference)"
    if stated := re.search(rf'^#+ ?{key} ?[=:] ?"?(\w+)', notes, re.MULTILINE | re.IGNORECASE):
        return None if stated[1] in {"NR", "NA"} else build_name(stated[1])
    contigs = re.findall(r"^##contig=<ID=([^,>]+),.*?length=(\d+)", notes, re.MULTILINE)
    return build_from_lengths({chromosome_name(name): int(size) for name, size in contigs}) or dialect.build


def _stated_counts(notes: str, header: Sequence[str], trait: str | None) -> tuple[float, float] | None:
    """From a GWAS-VCF's description of the trait, or from daner's `FRQ_A_<cases>` and `FRQ_U_<controls>`."""
    described = re.search(rf"^##SAMPLE=<ID={re.escape(trait or '')},.*", notes, re.MULTILINE)
    text = described[0] if described else " ".join(header)
    cases = re.search(r"(?:TotalCases=|FRQ_A_)([1-9]\d*)", text, re.IGNORECASE)
    controls = re.search(r"(?:TotalControls=|FRQ_U_)([1-9]\d*)", text, re.IGNORECASE)
    return (float(cases[1]), float(controls[1])) if cases and controls else None


def _announce(layout: Layout) -> None:
    mapping = ", ".join(
        name if name == field else f"{field}={name}" for field, name in layout.columns.items()
    )
    build = f" Its positions are on {layout.build}." if layout.build else ""
    log.info("%s is read as %s: %s.%s", layout.path, layout.dialect.title, mapping, build)
    effect, other = layout.columns.get("effect_allele"), layout.columns.get("other_allele")
    if (
        layout.is_score
        and _uses_harmonised_positions(layout.columns)
        and _named("chrposition", layout.header)
    ):
        log.info("For the authors' own positions, pass --column base_pair_location=chr_position.")
    if effect is None and not layout.dialect.effect_in_id:
        log.warning(
            "%s names no effect allele, so its effects have no direction and are not used. "
            "If it has such a column, pass --column effect_allele=NAME.",
            layout.path,
        )
    elif (
        layout.dialect is PLAIN_TABLE
        and layout.chosen.isdisjoint({"effect_allele", "other_allele"})
        and re.fullmatch(BARE_EFFECT_ALLELE, plain_name(effect or ""))
        and other
    ):
        log.warning(
            "%s does not say which allele has the effect, so %s is taken. If it is %s, as in the output of "
            "MungeSumstats, pass --column effect_allele=%s.",
            *(layout.path, effect, other, other),
        )
