"""Read all rows of a table, at once or part by part."""

import logging
import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import cached_property

import numpy as np
import polars as pl

from ..base.errors import InputError, UserError, examples
from ..base.people.gwas_people import COLUMN, filled_cells, from_cells, of_own_folder
from ..base.progress import progress
from ..base.records import record
from ..base.sources import TableLike, TableSource, as_source
from ..base.tables.formats import TableFormat
from ..base.tables.reader import LineFilter, TableReader, all_lines, open_table
from ..base.threads import ahead
from ..genome.variants import HUMAN_CODES, is_human, name_chromosomes
from .fields import COMMON_NAMES, P_VALUES, TRAIT, first_of
from .findings import Findings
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
_MT_LENGTH = 16_571
_TESTS = [*P_VALUES, "z"]
_FOR_FINDINGS = ["study", "unreadable"]

col = pl.col


@record(kw_only=True)
class EffectsFile:
    """What holds for all rows of a file."""

    layout: Layout
    human: bool  # whether chromosomes 23 to 26 are codes, judged by all rows
    gwas_people: pl.DataFrame | None  # hashes of the people tested, if the file records them

    @property
    def path(self) -> TableSource:
        return self.layout.path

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


@record(kw_only=True)
class Effects(EffectsFile):
    """The rows of a file, in its order.

    `variants` has `line`, `id`, `chrom`, `pos`, `ref` (the other allele), `alt` (the effect allele), `beta`,
    `standard_error`, `neg_log_10_p_value`, `af` (of `alt`), `info`, `n` (effective, for a binary trait) and
    `effect_is_ref`, each null where the file lacks it; and `status`, null for a usable row and otherwise the
    reason. Chromosomes 23 to 26 keep their numbers until the species is known. Where the layout is
    `by_custom`, `stated_af` has the file's frequency even if it is not trusted as `af`. A scoring file
    may add `term_columns`.
    """

    variants: pl.DataFrame
    n_above_p: int  # rows passed over for a p-value above `max_p`
    some_above_p: pl.DataFrame  # usable rows from the start of the file, which show its strand and order
    above_p: pl.DataFrame | None  # with `keep_above`, all the rows that were passed over

    def split(self) -> tuple["Effects", "Effects"]:
        """Of a file read with `keep_above`: as if read without, and with all its rows, those above last."""
        assert self.above_p is not None
        within, rows = replace(self, above_p=None), pl.concat([self.variants, self.above_p], rechunk=False)
        return within, replace(within, variants=rows, n_above_p=0, some_above_p=rows.clear())


class EffectsStream:
    """A table of any length. Go through its `parts`, then `conclude`."""

    def __init__(self, table: "_EffectsTable", rows: Iterator[pl.DataFrame]) -> None:
        self._table, self._rows, self.layout = table, rows, table.layout
        self._findings = Findings(table.layout)

    def parts(self) -> Iterator[pl.DataFrame]:
        """`Effects.variants`, but for the changes that `conclude` calls for. There is at least one."""
        for rows in self._rows:
            self._findings.add(rows, rows)
            yield rows.drop(_FOR_FINDINGS)

    @property
    def is_final(self) -> bool:
        """Whether the parts so far stand, whatever follows: no changes, no species and no people to go by."""
        has_codes = not self._findings.chromosomes.isdisjoint([*HUMAN_CODES, *HUMAN_CODES.values()])
        return not (self._findings.may_change_rows or has_codes or self._table.may_record_people)

    def conclude(self) -> tuple[EffectsFile, dict[str, pl.Expr]]:
        """Stop or warn as `load_effects` does. Returns the facts of the file, and the changes to its rows."""
        changes, human = self._findings.conclude(), is_human(self._findings.chromosomes)
        return EffectsFile(layout=self.layout, human=human, gwas_people=self._table.gwas_people()), changes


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
    with _opened(source, columns, any_model=any_model) as table:
        path, layout = table.layout.path, table.layout
        if max_p is not None and not layout.has_tests:
            raise InputError(
                path,
                "has no p-values, nor statistics to derive them from, so variants cannot be chosen by p. "
                "If it has, pass --column p_value=NAME. Weights and lists go to `patchify --variants` whole.",
            )
        return _read_rows(table, None if whole_lists and layout.is_list else max_p, keep_above)


@contextmanager
def stream_effects(source: TableLike, *, columns: Mapping[str, str] | None) -> Iterator[EffectsStream]:
    with _opened(source, columns, any_model=False) as table, closing(ahead(table.rows(None))) as rows:
        yield EffectsStream(table, rows)


def within_p(p: float) -> pl.Expr:
    """Whether a variant's p-value is at most `p`, allowing for the rounding of a logarithm."""
    return (col("neg_log_10_p_value") >= -math.log10(p) - 1e-9).fill_null(False)


class _EffectsTable:
    """An open table whose layout is known."""

    def __init__(self, reader: TableReader, layout: Layout) -> None:
        self._reader, self.layout = reader, layout
        self._recorded: list[pl.Series] = []
        self.n_dropped = 0
        self._record = reader.without_rows().find(COLUMN)
        self._of_folder = of_own_folder(layout.path) if self._record is None else None
        self.may_record_people = self._record is not None or self._of_folder is not None

    def rows(self, max_p: float | None) -> Iterator[pl.DataFrame]:
        """From `convert`, part by part. Some above `max_p` may be passed over, and count as `n_dropped`."""
        reader, layout, packed = self._reader, self.layout, self.layout.packed
        used = {*layout.columns.values(), *(packed.sources if packed else [])}
        used.update(layout.group_frequencies, filter(None, [layout.current_ids]))
        wanted = {name: i for i, name in enumerate(unique_names(reader.format)) if name in used}
        if self._record is not None:
            wanted[COLUMN], max_p = self._record, None
        with progress(f"Reading {layout.path.name}", unit="rows") as bar:
            reader.line_filter = chooser = _LineChooser(reader.format, layout, max_p, bar.update)
            for part in reader.parts(list(wanted.values())):
                cells = dict(zip(wanted, part.cells.cast(pl.String), strict=True))
                if COLUMN in wanted:
                    self._recorded.append(filled_cells(part, list(wanted).index(COLUMN)))
                yield convert(layout, part.lines, packed.opened(cells) if packed else cells)
        self.n_dropped = chooser.n_dropped

    def gwas_people(self) -> pl.DataFrame | None:
        """Once the rows are read."""
        return from_cells(self._recorded) if self._recorded else self._of_folder


@contextmanager
def _opened(
    source: TableLike, columns: Mapping[str, str] | None, *, any_model: bool
) -> Iterator[_EffectsTable]:
    path, columns = as_source(source), dict(columns or {})
    if unknown := sorted(set(columns) - {*COMMON_NAMES, TRAIT}):
        raise UserError(f"--column has no field {examples(unknown)}. The fields: {', '.join(COMMON_NAMES)}.")
    trait = columns.pop(TRAIT, None)
    with open_table(path, vocabulary(columns.values()), blocks_ahead=_BLOCKS_AHEAD) as reader:
        yield _EffectsTable(reader, find_layout(reader, columns, trait, any_model=any_model))


def _read_rows(table: _EffectsTable, max_p: float | None, keep_above: bool) -> Effects:
    log_p, least = col("neg_log_10_p_value"), -math.log10(max_p or 1) - _ROUNDING
    parts, passed_over, findings, n_above_p = [], [], Findings(table.layout), 0
    for rows in table.rows(None if keep_above else max_p):
        parts.append(rows.filter((log_p >= least).fill_null(True)) if max_p else rows)
        findings.add(rows, parts[-1])
        if keep_above:
            passed_over.append(rows.filter(log_p < least))
        if len(parts) == 1:
            above = rows.filter(log_p < least, col("status").is_null())
            above = above.gather_every(len(above) // _SOME_ROWS + 1)
        n_above_p += len(rows) - len(parts[-1])
    changes = findings.conclude()

    def final(some: list[pl.DataFrame]) -> pl.DataFrame:
        return pl.concat(rows.drop(_FOR_FINDINGS) for rows in some).with_columns(**changes)

    return Effects(
        layout=table.layout,
        human=is_human(findings.chromosomes),
        gwas_people=table.gwas_people(),
        variants=final(parts),
        n_above_p=n_above_p + table.n_dropped,
        some_above_p=final([above]),
        above_p=final(passed_over) if keep_above else None,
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
