"""Read all rows of a table."""

import logging
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from ..base.errors import InputError, UserError, examples
from ..base.people.gwas_people import COLUMN, filled_cells, from_cells, of_own_folder
from ..base.progress import progress
from ..base.sources import TableLike, TableSource, as_source
from ..base.tables.formats import TableFormat
from ..base.tables.frames import place_of
from ..base.tables.reader import LineFilter, TableReader, all_lines, open_table
from ..genome.variants import is_human, name_chromosomes
from .choices import SeveralSetsError
from .fields import COMMON_NAMES, EFFECTS, P_VALUES, TRAIT, first_of
from .layout import Layout
from .preview import unique_names, vocabulary
from .recognition import find_layout
from .values import convert

log = logging.getLogger(__name__)

# Columns that travel with a variant into a patch set.
STATISTICS = ["beta", "standard_error", "neg_log_10_p_value", "n"]
_BLOCKS_AHEAD = 32
_SOME_ROWS = 100
_ROUNDING = 1e-12  # lets a p-value equal to the threshold pass, whichever way its logarithm was rounded
_BELOW_ANY_FLOAT = 324.0
_MT_LENGTH = 16_571
_TESTS = [*P_VALUES, "z"]

col = pl.col


@dataclass(frozen=True)
class Effects:
    """The rows of a file, in its order.

    `variants` has `line`, `id`, `chrom`, `pos`, `ref` (the other allele), `alt` (the effect allele), `beta`,
    `standard_error`, `neg_log_10_p_value`, `af` (of `alt`), `info`, `n` (effective, for a binary trait) and
    `effect_is_ref`, each null where the file lacks it; and `status`, null for a usable row and otherwise the
    reason. Chromosomes 23 to 26 keep their numbers until the species is known. Where the layout is
    `by_custom`, `stated_af` has the file's frequency even if it is not trusted as `af`. A scoring file
    may add `term_columns`.
    """

    layout: Layout
    variants: pl.DataFrame
    n_above_p: int  # rows passed over for a p-value above `max_p`
    some_above_p: pl.DataFrame  # usable rows from the start of the file, which show its strand and order
    human: bool  # whether chromosomes 23 to 26 are codes, judged by all rows
    above_p: pl.DataFrame | None = None  # with `keep_above`, all the rows that were passed over
    gwas_people: pl.DataFrame | None = None  # hashes of the people tested, if the file records them

    @property
    def path(self) -> TableSource:
        return self.layout.path

    def split(self) -> tuple["Effects", "Effects"]:
        """Of a file read with `keep_above`: as if read without, and with all its rows, those above last."""
        assert self.above_p is not None
        within, rows = replace(self, above_p=None), pl.concat([self.variants, self.above_p], rechunk=False)
        return within, replace(within, variants=rows, n_above_p=0, some_above_p=rows.clear())

    def warn_if_by_custom(self) -> None:
        """For when nothing has borne out that A1 has the effect."""
        if self.layout.by_custom:
            first, second = (self.layout.columns[field] for field in ("effect_allele", "other_allele"))
            log.warning(
                "%s does not say which allele has the effect, so %s is taken. If it is %s, as in the output "
                "of MungeSumstats, pass --column effect_allele=%s.",
                *(self.path, first, second, second),
            )

    def as_human(self, variants: pl.DataFrame) -> pl.DataFrame:
        """`variants` with X, Y and MT for their numbers. GWAS-SSF's 25 is MT, and PLINK's a part of X."""
        is_mt = (col("chrom") == "25") & (col("pos") <= _MT_LENGTH) & self.layout.dialect.ssf
        human = name_chromosomes(variants["chrom"], human=True)
        return variants.with_columns(chrom=pl.when(is_mt).then(pl.lit("MT")).otherwise(human))


def load_effects(
    source: TableLike,
    *,
    max_p: float | None = None,
    columns: Mapping[str, str] | None = None,
    whole_lists: bool = False,
    keep_above: bool = False,
    any_model: bool = False,
) -> Effects:
    """Read the rows with p ≤ `max_p`, and those without a p-value; with `whole_lists`, all rows of a list.

    `columns` maps fields such as `effect_allele` to column names, and overrides the recognised mapping.
    Dominant, recessive and per-dosage terms get a `status`, unless the caller takes `any_model`.
    """
    path, columns = as_source(source), dict(columns or {})
    if unknown := sorted(set(columns) - {*COMMON_NAMES, TRAIT}):
        raise UserError(f"--column has no field {examples(unknown)}. The fields: {', '.join(COMMON_NAMES)}.")
    trait = columns.pop(TRAIT, None)
    with open_table(path, vocabulary(columns.values()), blocks_ahead=_BLOCKS_AHEAD) as reader:
        layout = find_layout(reader, columns, trait, any_model=any_model)
        if max_p is not None and not layout.has_tests:
            raise InputError(
                path,
                "has no p-values, nor statistics to derive them from, so variants cannot be chosen by p. "
                "If it has, pass --column p_value=NAME. Weights and lists go to `patchify --variants` whole.",
            )
        return _read_rows(reader, layout, None if whole_lists and layout.is_list else max_p, keep_above)


def within_p(p: float) -> pl.Expr:
    """Whether a variant's p-value is at most `p`, allowing for the rounding of a logarithm."""
    return (col("neg_log_10_p_value") >= -math.log10(p) - 1e-9).fill_null(False)


def _read_rows(reader: TableReader, layout: Layout, max_p: float | None, keep_above: bool) -> Effects:
    names, packed = unique_names(reader.format), layout.packed
    used = {*layout.columns.values(), *(packed.sources if packed else [])}
    used.update(layout.group_frequencies, filter(None, [layout.current_ids]))
    wanted = {name: i for i, name in enumerate(names) if name in used}
    log_p, least = col("neg_log_10_p_value"), -math.log10(max_p or 1) - _ROUNDING
    parts, passed_over, summary, n_above_p = [], [], _Summary(), 0
    record, recorded = reader.without_rows().find(COLUMN), []
    if record is not None:
        wanted[COLUMN] = record
    with progress(f"Reading {layout.path.name}", unit="rows") as bar:
        reader.line_filter = chooser = _LineChooser(
            reader.format, layout, None if keep_above or COLUMN in wanted else max_p, bar.update
        )
        for part in reader.parts(list(wanted.values())):
            cells = dict(zip(wanted, part.cells.cast(pl.String), strict=True))
            if COLUMN in wanted:
                recorded.append(filled_cells(part, list(wanted).index(COLUMN)))
            rows = convert(layout, part.lines, packed.opened(cells) if packed else cells)
            summary.add(rows)
            rows = rows.drop("study")
            parts.append(rows.filter((log_p >= least).fill_null(True)) if max_p else rows)
            if keep_above:
                passed_over.append(rows.filter(log_p < least))
            if len(parts) == 1:
                above = rows.filter(log_p < least, col("status").is_null())
                above = above.gather_every(len(above) // _SOME_ROWS + 1)
            n_above_p += len(rows) - len(parts[-1])
    variants = _settle_zeros(layout.path, pl.concat(parts))
    summary.check(layout)
    _check_rows(layout, variants, summary)
    # Even a frequency that is not used may show which allele the file is about.
    changes = {"stated_af": col("af")} if layout.by_custom else {}
    if summary.frequency_looks_minor(layout):
        changes["af"] = pl.lit(None, pl.Float64)
    variants, above = (rows.drop("unreadable").with_columns(**changes) for rows in (variants, above))
    rest = (
        pl.concat(passed_over, rechunk=False).drop("unreadable").with_columns(**changes)
        if keep_above
        else None
    )
    people = from_cells(recorded) if recorded else of_own_folder(layout.path)
    return Effects(
        layout, variants, n_above_p + chooser.n_dropped, above, is_human(summary.chromosomes), rest, people
    )


class _LineChooser:
    """Drops most lines above `max_p` unsplit, but none of the first block, on which the file is judged."""

    def __init__(
        self, form: TableFormat, layout: Layout, max_p: float | None, on_lines: Callable[[int], object]
    ) -> None:
        self._form, self._layout, self._max_p, self._on_lines = form, layout, max_p, on_lines
        self._n_blocks = self.n_dropped = 0

    def __call__(self, block: bytes) -> tuple[bytes, np.ndarray, int]:
        block, indices, n_lines = (self._filter if self._n_blocks and b'"' not in block else all_lines)(block)
        self._n_blocks += 1
        self.n_dropped += n_lines - len(indices)
        self._on_lines(n_lines)
        return block, indices, n_lines

    @cached_property
    def _filter(self) -> LineFilter:
        columns, field = self._layout.columns, first_of(_TESTS, self._layout.filled)
        is_a_cell = field and columns.get(field) in unique_names(self._form)  # and not packed into one
        if not (self._max_p and field and is_a_cell) or "study" in columns:
            return all_lines
        from .prefilter import PValueFilter

        return PValueFilter(self._form, self._layout, field, self._max_p)


class _Summary:
    """What the rows show about the file as a whole, whatever their p-values."""

    def __init__(self) -> None:
        self.chromosomes: set[str] = set()
        self.studies: set[str] = set()
        self.n_usable = self.n_frequencies = 0
        self.highest_frequency = 0.0

    def add(self, rows: pl.DataFrame) -> None:
        frequencies = rows["af"].filter(rows["status"].is_null())
        self.chromosomes.update(rows["chrom"].unique().drop_nulls())
        self.studies.update(rows["study"].drop_nulls().unique())
        self.n_usable += len(frequencies)
        self.n_frequencies += frequencies.count()
        self.highest_frequency = frequencies.fill_null(0).to_numpy().max(initial=self.highest_frequency)

    def check(self, layout: Layout) -> None:
        path = layout.path
        if layout.study not in self.studies and (layout.study or len(self.studies) > 1):
            held = f"holds {examples(sorted(self.studies), 12)} in column {layout.columns['study']!r}"
            cure = f"Choose one with --column {TRAIT}=NAME."
            raise SeveralSetsError(path, f"{held}. {cure}", TRAIT, sorted(self.studies))
        if layout.effects_come_from_z and not layout.has("standard_error"):
            log.warning(
                "%s has Z scores and no effect sizes. beta and its standard error are approximated from Z, "
                "N and the frequency: their ratio is exact, but their scale is not the trait's.",
                path,
            )

    def frequency_looks_minor(self, layout: Layout) -> bool:
        field = "effect_allele_frequency"
        doubted = field in layout.columns and field not in layout.chosen and not layout.dialect.raw
        if not doubted or self.n_frequencies < 10 or self.highest_frequency > 0.5:
            return False
        log.warning(
            "%s: column %r never exceeds 0.5, so it may be the minor allele's frequency and is not used. "
            "If it is the effect allele's, pass --column %s=%s.",
            *(layout.path, layout.columns[field], field, layout.columns[field]),
        )
        return True


def _settle_zeros(path: TableSource, variants: pl.DataFrame) -> pl.DataFrame:
    """Rank first the p-values of 0 that no statistic explains."""
    log_p = col("neg_log_10_p_value")
    n_zeros = variants["neg_log_10_p_value"].is_infinite().sum()
    if not n_zeros:
        return variants
    top = max(variants.select(log_p.filter(log_p.is_finite()).max()).item() or 0, _BELOW_ANY_FLOAT)
    log.warning(
        "%s: %s rows have p = 0 and no statistic to derive p from. They get −log10 p = %g.",
        *(path, f"{n_zeros:,}", top),
    )
    return variants.with_columns(log_p.clip(upper_bound=top))


def _check_rows(layout: Layout, variants: pl.DataFrame, summary: _Summary) -> None:
    """Stop if nothing is usable; otherwise point at malformed values."""
    if not (variants["status"].count() or variants["unreadable"].count()):
        return
    faults = variants.drop_nulls("status").group_by("status").agg(pl.len(), col("line").min()).sort("line")
    fields = {
        "bad_chromosome": ["chromosome"],
        "bad_position": ["base_pair_location"],
        "bad_p_value": _TESTS,
        "bad_effect": [*EFFECTS, "z"],
        "bad_allele": ["effect_allele"],
    }
    for reason, count, line in faults.filter(col("status").is_in(fields)).iter_rows():
        name = layout.columns.get(first_of(fields[reason], layout.columns) or "", "ID")
        problem = f"column {name!r} is unreadable or out of range in {count:,} rows ({reason})"
        log.warning("%s: %s, first on %s.", layout.path, problem, place_of(layout.path, line))
    for (name,), rows in variants.drop_nulls("unreadable").group_by("unreadable", maintain_order=True):
        log.warning(
            "%s: column %r is no number in %s rows, first on %s. There it counts as missing.",
            *(layout.path, name, f"{len(rows):,}", place_of(layout.path, rows["line"][0])),
        )
    if not summary.n_usable and len(faults) and "status" not in layout.columns:
        found = ", ".join(
            f"{reason} ({count:,}, first on {place_of(layout.path, line)})"
            for reason, count, line in faults.rows()
        )
        raise InputError(
            layout.path,
            f"has no usable row: {found}. Check the columns, or name them with --column FIELD=NAME.",
        )
