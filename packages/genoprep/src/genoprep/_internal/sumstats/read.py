"""Read a file of summary statistics or a scoring file."""

import logging
import math
from collections.abc import Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np
import polars as pl

from ..common.errors import InputError
from ..common.outputs import StrPath
from ..common.progress import progress
from ..variants import is_human
from .dialects import GWAS_VCF
from .layout import Layout, find_layout, is_own_table, is_variant_list
from .text import decode, read_blocks, split_cells
from .values import convert, effects_come_from_z

log = logging.getLogger(__name__)

BATCH_BYTES = 2**24
_HEAD_LINES = 300
_SOME_ROWS = 100
_ROUNDING = 1e-12  # lets a p-value equal to the threshold pass, whichever way its logarithm was rounded
_BELOW_ANY_FLOAT = 324.0
_SIEVE_FIELDS = ["p_value", "neg_log_10_p_value", "log_10_p_value", "z"]


@dataclass(frozen=True)
class Sumstats:
    """The rows of a file, in its order.

    `variants` has `line`, `id`, `chrom`, `pos`, `ref` (the other allele), `alt` (the effect allele), `beta`,
    `standard_error`, `neg_log_10_p_value`, `af` (of `alt`), `info` and `n` (effective, for a binary trait),
    each null where the file lacks it; `effect_is_ref`, if the file says so; and `status`, null for a usable
    row and otherwise the reason.
    """

    path: Path
    variants: pl.DataFrame
    n_above_p: int  # rows passed over for a p-value above `max_p`
    human: bool  # whether chromosomes 23 to 26 are PLINK's codes, judged by all rows
    build: str | None
    some_above_p: pl.DataFrame  # usable rows from the start of the file, which show its strand and order
    is_score: bool  # a PGS Catalog scoring file: `beta` is the weight, and there is no p-value


def read_sumstats(
    path: StrPath, *, max_p: float | None = None, columns: Mapping[str, str] | None = None
) -> Sumstats:
    """Read the rows with p ≤ `max_p`, and those without a p-value.

    `columns` maps fields such as `effect_allele` to column names, and overrides the recognised mapping.
    """
    path = Path(path)
    least = -math.log10(max_p or 1) - _ROUNDING
    parts, survey, n_above_p = [], _Survey(), 0
    with closing(read_blocks(path)) as blocks:
        lines, head = _read_head(path, blocks)
        layout = find_layout(path, lines, columns or {})
        body = head.split(b"\n", layout.line)[-1]
        for batch, numbers, n_sifted in _batches(layout, chain([body], blocks), max_p):
            rows = convert(layout, split_cells(layout, batch, numbers))
            survey.add(rows)
            parts.append(rows.filter((pl.col("neg_log_10_p_value") >= least).fill_null(True)))
            if len(parts) == 1:
                above = rows.filter(pl.col("neg_log_10_p_value") < least, pl.col("status").is_null())
                above = above.gather_every(len(above) // _SOME_ROWS + 1)
            n_above_p += n_sifted + len(rows) - len(parts[-1])
    variants = _settle_zeros(path, pl.concat(parts))
    _check_rows(layout, variants, survey)
    variants = variants.drop("unreadable")
    survey.check_effects(layout)
    variants, above = (rows.drop("unreadable", strict=False) for rows in (variants, above))
    if survey.frequency_looks_minor(layout):
        variants, above = (rows.with_columns(af=pl.lit(None, pl.Float64)) for rows in (variants, above))
    human = is_human(survey.chromosomes)
    return Sumstats(path, variants, n_above_p, human, layout.build, above, layout.is_score)


def holds_sumstats(path: Path) -> bool:
    """Whether the file is summary statistics or a scoring file, rather than a list of variants."""
    with closing(read_blocks(path)) as blocks:
        return not is_variant_list(_read_head(path, blocks)[0])


def holds_effects(path: Path) -> bool:
    """As `holds_sumstats`, but for genoprep's own tables, whose `variant` column makes them lists too."""
    with closing(read_blocks(path)) as blocks:
        lines = _read_head(path, blocks)[0]
    return not (is_variant_list(lines) or is_own_table(lines))


def _read_head(path: Path, blocks: Iterator[bytes]) -> tuple[list[str], bytes]:
    """Enough of the first lines to hold the header, and all that was read to get them."""
    head = b""
    for block in blocks:
        head += block
        if head.count(b"\n") >= head.count(b"\n##") + _HEAD_LINES:
            break
    lines = head.split(b"\n", head.count(b"\n##") + _HEAD_LINES)[:-1]
    return decode(path, b"\n".join(lines)).split("\n"), head


def _batches(
    layout: Layout, blocks: Iterator[bytes], max_p: float | None
) -> Iterator[tuple[bytes, np.ndarray, int]]:
    """Lines to convert, their numbers, and how many rows among them the sieve dropped.

    The first block is never sifted, so the file's habits are judged on rows of every p-value.
    """
    field = next((field for field in _SIEVE_FIELDS if field in layout.columns), None)
    sieve = None
    texts, numbers, n_sifted, line = [], [], 0, layout.line + 1
    with progress(f"Reading {layout.path.name}", unit="rows") as bar:
        for index, block in enumerate(blocks):
            if index == 1 and max_p and field and layout.dialect is not GWAS_VCF:
                from .sieve import Sieve  # small files are spared the start of numba

                sieve = Sieve(layout, field, max_p)
            if sieve and b'"' not in block:
                block, indices, n_lines = sieve(block)
            else:
                n_lines = block.count(b"\n")
                indices = np.arange(n_lines)
            texts.append(block)
            numbers.append(line + indices)
            n_sifted += n_lines - len(indices)
            line += n_lines
            bar.update(n_lines)
            if sum(map(len, texts)) >= BATCH_BYTES:
                yield b"".join(texts), np.concatenate(numbers), n_sifted
                texts, numbers, n_sifted = [], [], 0
    if texts:
        yield b"".join(texts), np.concatenate(numbers), n_sifted


class _Survey:
    """What the rows show about the file as a whole, whatever their p-values."""

    def __init__(self) -> None:
        self.chromosomes: set[str] = set()
        self.n_rows = self.n_usable = self.n_frequencies = 0
        self.highest_frequency = 0.0
        self.effects = pl.Series(dtype=pl.Float64)  # the first few thousand

    def add(self, rows: pl.DataFrame) -> None:
        usable = rows.filter(pl.col("status").is_null())
        self.chromosomes.update(rows["chrom"].unique().drop_nulls())
        self.n_rows += len(rows)
        self.n_usable += len(usable)
        self.n_frequencies += usable["af"].count()
        self.highest_frequency = usable["af"].fill_null(0).to_numpy().max(initial=self.highest_frequency)
        self.effects = pl.concat([self.effects, usable["beta"].drop_nulls().head(5000)]).head(5000)

    def check_effects(self, layout: Layout) -> None:
        name = layout.columns.get("beta")
        if effects_come_from_z(layout) and "standard_error" not in layout.columns:
            log.warning(
                "%s has Z scores and no effect sizes. beta and its standard error are approximated from Z, "
                "N and the frequency: their ratio is exact, but their scale is not the trait's.",
                layout.path,
            )
        if name is None or "beta" in layout.chosen or layout.is_score or len(self.effects) < 3:
            return
        effects = self.effects.to_numpy()
        if effects.min() >= 0 and 0.8 < np.median(effects) < 1.25:
            raise InputError(
                layout.path,
                f"column {name!r} looks like odds ratios: no value is negative and the median is "
                f"{np.median(effects):.3g}. Pass --column odds_ratio={name}, or --column beta={name} if they "
                "are betas after all.",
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


def _settle_zeros(path: Path, variants: pl.DataFrame) -> pl.DataFrame:
    """Rank first the p-values of 0 that no statistic explains."""
    log_p = pl.col("neg_log_10_p_value")
    n_zeros = variants["neg_log_10_p_value"].is_infinite().sum()
    if not n_zeros:
        return variants
    top = max(variants.select(log_p.filter(log_p.is_finite()).max()).item() or 0, _BELOW_ANY_FLOAT)
    log.warning(
        "%s: %s rows have p = 0 and no statistic to derive p from. They get −log10 p = %g.",
        *(path, f"{n_zeros:,}", top),
    )
    return variants.with_columns(log_p.clip(upper_bound=top))


def _check_rows(layout: Layout, variants: pl.DataFrame, survey: _Survey) -> None:
    """Stop if nothing is usable or a whole column is misread; otherwise point at malformed values."""
    if not survey.n_rows:
        raise InputError(layout.path, "has a header and no rows.")
    faults = variants.drop_nulls("status").group_by("status").agg(pl.len(), pl.col("line").min()).sort("line")
    fields = {
        "bad_chromosome": ["chromosome"],
        "bad_position": ["base_pair_location"],
        "bad_p_value": _SIEVE_FIELDS,
        "bad_effect": ["beta", "odds_ratio", "hazard_ratio", "z"],
    }
    for reason, count, line in faults.filter(pl.col("status").is_in(fields)).iter_rows():
        name = next((layout.columns[field] for field in fields[reason] if field in layout.columns), "ID")
        problem = f"column {name!r} is unreadable or out of range in {count:,} rows ({reason})"
        if reason == "bad_effect" and count > max(survey.n_rows / 5, 1) and "odds_ratio" in layout.columns:
            cure = f"If it holds logarithms of odds ratios, pass --column beta={name}."
            raise InputError(layout.path, f"{problem}. {cure}", place=f"line {line}")
        log.warning("%s: %s, first on line %s.", layout.path, problem, line)
    for (name,), rows in variants.drop_nulls("unreadable").group_by("unreadable", maintain_order=True):
        log.warning(
            "%s: column %r is no number in %s rows, first on line %s. There it counts as missing.",
            *(layout.path, name, f"{len(rows):,}", rows["line"][0]),
        )
    if not survey.n_usable and len(faults):
        found = ", ".join(
            f"{reason} ({count:,}, first on line {line})" for reason, count, line in faults.rows()
        )
        raise InputError(
            layout.path,
            f"has no usable row: {found}. Check the columns, or name them with --column FIELD=NAME.",
        )
