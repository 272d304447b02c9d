"""The dosages of a batch of records: by the kernels where they can, and by cyvcf2 for the rest."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import groupby
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ....base.errors import InputError, UserError
from ....genome.sites import Sites
from ....genome.variants import NO_ALLELE
from ..base import ReadOptions
from .bcf import BcfRecord, Records
from .dosage import (
    FIELDS,
    UNKNOWN,
    Checks,
    Rules,
    UnusableError,
    checks_of,
    count_alleles,
    ds_ploidy,
    failed_calls,
)
from .header import Header
from .lookup import look_up_rows
from .plan import PLAN, Plan, make_plan
from .ploidy import Ploidy
from .records import MalformedError, Record, TextParser, TextRecord
from .table import Row, has_lengths
from .text import Lines

log = logging.getLogger(__name__)

# Genotypes that cyvcf2 reads in about the time that loading the kernels takes, and a record's fixed cost.
SMALL_INPUT = 2**20
RECORD_COST = 400

_KIND = attrgetter("chrom", "format", "allele", "n_alts", "imputed", "length")

Batch = Lines | Records


class Decoded(NamedTuple):
    dosages: np.ndarray
    haploid: np.ndarray
    problems: list[str | None]
    if_split: dict[int, np.ndarray]


class Decoder:
    """`scan` gives the file's rows at some sites, each with its batch."""

    def __init__(
        self,
        path: Path,
        header: Header,
        options: ReadOptions,
        build: str | None,
        scan: Callable[[Sites], Iterator[tuple[Batch, Row]]],
    ) -> None:
        field = options.dosage_field
        if field is not None and field.upper() not in FIELDS:
            raise UserError(f"--dosage-field is {field!r}. Give one of {', '.join(FIELDS)}.")
        usable = tuple(name for name in FIELDS if name != "GP" or not header.phred_gp)
        self._fields = usable if field is None else (field.upper(),)
        self._path, self._header, self._scan = path, header, scan
        self._parser = TextParser(header)
        self._ploidy = Ploidy(path, header.samples, options.sex, options.build or build, self._haploid_values)
        self._work = 0
        self._record_work = len(header.samples) + RECORD_COST
        self._reported, self._phred_gp = options.reported, header.phred_gp

    def expect(self, sites: Sites | None) -> None:
        """Estimate the genotypes to come, so that a large job uses the kernels from its start."""
        self._work += self._path.stat().st_size if sites is None else len(sites) * self._record_work

    def decode(self, batch: Batch, rows: list[Row], people: np.ndarray | None) -> Decoded:
        n_samples = len(self._header.samples)
        if isinstance(batch, Lines):
            self._refuse_short(batch, rows)
        people = np.arange(n_samples) if people is None else np.array(people, np.int64)
        dosages = np.empty((len(rows), len(people)), np.float32)
        out = Decoded(dosages, np.zeros(len(rows)), [None] * len(rows), {})
        done = np.full(len(rows), not n_samples)
        self._work += len(rows) * self._record_work
        if isinstance(batch, Lines) and not done.all():
            self._decode_fast(batch, rows, people, out, done)
        for _, group in groupby(np.flatnonzero(~done).tolist(), lambda i: rows[i].record):
            self._decode_plain(batch, {i: rows[i] for i in group}, people, out)
        dosages[[i for i, row in enumerate(rows) if row.unread]] = np.nan
        return out

    def with_blocks(self, batch: Batch, rows: list[Row]) -> Iterator[Row]:
        """`rows`, with a reference block for each LEN that somebody has at a record."""
        for _, group in groupby(rows, lambda row: row.record):
            first, *others = group
            if not has_lengths(first.format):
                yield from (first, *others)
                continue
            with self._record(batch, first) as record:
                lengths = np.unique(_lengths(record)).tolist()
            if first.allele:
                yield from (first, *others)
            block = first._replace(alt=NO_ALLELE, allele=0, multiallelic=False)
            for length in lengths:
                if length or not first.allele:
                    yield block._replace(length=length, end=first.pos + length - 1 if length else first.end)

    def _report_field(self, field: str) -> None:
        if self._reported.setdefault(field, mine := object()) is mine:  # only one thread can succeed
            log.info("Dosages come from %s, first in %s.", field, self._path)

    def _refuse_short(self, lines: Lines, rows: list[Row]) -> None:
        """Stop at a line too short for its samples' tabs, before memory is taken for many such lines."""
        least = len(self._header.samples) - 1
        for row in rows if least > 0 else ():
            if lines.stops[row.record] - lines.starts[row.record] < least:
                with self._record(lines, row):
                    pass

    def _decode_fast(
        self, lines: Lines, rows: list[Row], people: np.ndarray, out: Decoded, done: np.ndarray
    ) -> None:
        plans, n_samples = self._plans(lines, rows), len(self._header.samples)
        if self._work > SMALL_INPUT:
            from .kernels import decode_rows

            decode_rows(
                np.frombuffer(lines.text, np.uint8), plans, n_samples, people, out.dosages, out.haploid, done
            )
        else:
            look_up_rows(lines.text, plans, n_samples, people, out.dosages, done)
        for field in dict.fromkeys(plans["field"][done].tolist()):
            self._report_field(FIELDS[field])

    def _plans(self, lines: Lines, rows: list[Row]) -> np.ndarray:
        kinds: dict[object, int] = {}
        firsts = [kinds.setdefault(kind, i) for i, kind in enumerate(map(_KIND, rows))]
        distinct = np.array([self._plan(rows[i]) for i in kinds.values()], PLAN)
        plans = distinct.take(np.searchsorted(list(kinds.values()), firsts))
        records = np.array([row.record for row in rows])
        plans["start"], plans["stop"] = np.take(lines.starts, records), np.take(lines.stops, records)
        # Another record of the position may lie beside a row, or beyond either end of the batch.
        alone = np.r_[False, np.diff([row.pos for row in rows]) != 0, False]
        plans["may_be_split"][alone[:-1] & alone[1:]] = False
        return plans

    def _plan(self, row: Row) -> Plan:
        """The plan of every row of this kind, but for where it lies."""
        scale, by_plink = self._ploidy.scales.get(row.chrom, 0), self._header.by_plink
        return make_plan(row, self._fields, self._checks(row), scale=scale, calls_fill_in=by_plink)

    def _checks(self, row: Row) -> Checks:
        return checks_of(row.format, imputed=row.imputed, has_alt=row.allele > 0, phred_gp=self._phred_gp)

    def _decode_plain(self, batch: Batch, rows: dict[int, Row], people: np.ndarray, out: Decoded) -> None:
        """Fill in the `rows` of one record."""
        first = next(iter(rows.values()))
        rules = Rules(
            fields=self._fields if first.allele else ("GT", *self._fields),
            samples=self._header.samples,
            calls_fill_in=self._header.by_plink,
            haploid_scale=partial(self._ploidy.haploid_scale, first.chrom),
            assumed_ploidy=partial(self._ploidy.assumed, first),
        )
        try:
            with self._record(batch, first) as record:
                counts = count_alleles(record, first.n_alts, rules)
                failed = failed_calls(record, self._checks(first), len(rules.samples))[people]
                lengths = _lengths(record)[people] if has_lengths(first.format) else None
        except UnusableError as reason:
            for i in rows:
                out.dosages[i], out.problems[i] = np.nan, str(reason)
            return
        self._report_field(counts.field)
        haploid = counts.ploidy[people] == 1
        for i, row in rows.items():
            if row.allele:
                out.dosages[i] = np.where(failed, np.nan, counts.dosages[row.allele - 1, people])
                if counts.if_split is not None:
                    out.if_split[i] = np.where(failed, np.nan, counts.if_split[row.allele - 1, people])
            else:
                reference = ~failed & (counts.dosages[:, people].sum(axis=0) < 0.5)
                out.dosages[i] = np.where(reference & (lengths == row.length), 0, np.nan)
            if haploid.any() and (called := ~np.isnan(out.dosages[i])).any():
                out.haploid[i] = haploid[called].mean()

    def _haploid_values(self, sites: Sites) -> Iterator[np.ndarray]:
        for batch, row in self._scan(sites):
            with self._record(batch, row) as record:
                if row.allele != 1 or "DS" not in record.keys:
                    continue
                values = record.values("DS")
                ploidy = ds_ploidy(record, row.n_alts, values.counts > 0)
            if not ploidy[values.counts > 0].all():
                ploidy = np.where(ploidy == UNKNOWN, self._ploidy.assumed(row), ploidy)
            yield values.numbers[ploidy == 1]

    @contextmanager
    def _record(self, batch: Batch, row: Row) -> Iterator[Record]:
        """The record of `row`. A fault found in it stops, with its place."""
        try:
            if isinstance(batch, Records):
                yield BcfRecord(batch.variants[row.record], self._header, self._parser)
            else:
                samples = bytes(batch.text[batch.starts[row.record] : batch.stops[row.record]])
                yield TextRecord(self._parser, row.format.split(":"), samples)
        except MalformedError as error:
            raise InputError(self._path, str(error), place=row.place) from None


def _lengths(record: Record) -> np.ndarray:
    """Each person's LEN, or 0."""
    return np.nan_to_num(record.values("LEN").numbers[:, 0]).clip(0, 2**31).astype(np.int64)
