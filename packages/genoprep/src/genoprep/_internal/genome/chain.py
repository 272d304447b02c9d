"""Lift variants from one genome build to another, through a chain file."""

import logging
from collections.abc import Iterable, Mapping
from copy import copy
from pathlib import Path

import numpy as np
import polars as pl
from pyliftover.chainfile import LiftOverChain

from ..base.errors import InputError
from ..base.loci import build_name, genome_order
from ..base.sources import StrPath
from ..base.tables.inputs import open_input
from .builds import build_from_lengths
from .reference import Reference
from .sites import Sites
from .tables import IS_USABLE, first_true, set_rows, with_problem
from .variants import (
    ALT_LENGTH,
    HUMAN_CODES,
    IDENTITY,
    IS_INDEL,
    NO_ALLELE,
    REF_LENGTH,
    chromosome_name,
    flipped_where,
    is_bases,
)

log = logging.getLogger(__name__)

_MAIN_CHROMOSOME = r"^(\d+[A-Za-z]?|[IVX]+|[WYZ]|MT)$"
_HG19_MT, _REVISED_MT = 16_571, 16_569  # only hg19 has the first, which it calls chrM
_SPAN = 2**40  # more than any chromosome's length
_REPEAT_REACH = 1000  # on a minus strand, left-aligning moves an indel to the other end of its repeat

col = pl.col


class Chain:
    """The aligned blocks of a chain file, as pyliftover parses them, searched for many positions at once."""

    def __init__(self, path: StrPath) -> None:
        self.path = Path(path)
        chains = _read_chains(self.path)
        self._source_lengths = {chromosome_name(c.source_name): c.source_size for c in chains}
        self._target_lengths = {chromosome_name(c.target_name): c.target_size for c in chains}
        self.source_build = build_from_lengths(self._source_lengths)
        self.target_build = build_from_lengths(self._target_lengths)
        self._other_sequences: list[str] = []
        blocks = _block_table(chains)
        # A patch or alternate contig copies a stretch of a chromosome, so a hit there is no second hit.
        is_main = (col("target") == col("source")) | col("target").str.contains(_MAIN_CHROMOSOME)
        self._blocks, self._alt_blocks = blocks.filter(is_main), blocks.filter(~is_main)

    def adopt_lengths(self, path: object, contigs: Iterable[tuple[str, int | None]]) -> None:
        """Lift no chromosome whose length in the file at `path` shows another sequence than the source's.

        One that is already as long as the target's stays where it is, as GRCh37's MT does with hg19's chain.
        """
        lengths: dict[str, set[int]] = {}
        for spelling, stated in contigs:
            name = self._known_as(spelling, self._source_lengths)
            is_hg19 = name == "MT" and self._source_lengths.get(name) == _HG19_MT
            length = stated or (_REVISED_MT if is_hg19 and spelling in ("MT", "26") else None)
            if length and name in self._source_lengths:
                lengths.setdefault(name, set()).add(length)
        others = {name for name, own in lengths.items() if own != {self._source_lengths[name]}}
        on_target = [name for name in sorted(others) if lengths[name] == {self._target_lengths.get(name)}]
        if set(on_target) - {"MT"} and others == set(lengths):
            evidence = f"has chromosomes as long as the target's, such as {on_target[0]}"
            raise self._wrong_direction(path, evidence)
        self._other_sequences = sorted(others - set(on_target))
        self._blocks, self._alt_blocks = (
            blocks.filter(~col("source").is_in(list(others))) for blocks in (self._blocks, self._alt_blocks)
        )
        for name in on_target:
            log.info("%s: chromosome %s is already the target's sequence, and is not lifted.", path, name)
            length = self._source_lengths[name] = self._target_lengths[name]
            starts = dict.fromkeys(["start", "mapped_start", "target_start"], 1)
            same = dict(starts, source=name, target=name, minus=False, end=length, target_end=length)
            self._blocks = self._blocks.vstack(pl.DataFrame([same], self._blocks.schema))

    def lift_back(
        self, variants: pl.DataFrame, source: Reference | None, target: Reference | None
    ) -> pl.DataFrame:
        """The rows on the source build, with a `problem` unless a record there would be lifted to them."""
        back = copy(self)
        back.source_build, back.target_build = self.target_build, self.source_build
        back._source_lengths, back._target_lengths = self._target_lengths, self._source_lengths
        back._alt_blocks = self._alt_blocks.clear()
        back._blocks = self._blocks.with_columns(
            source="target",
            target="source",
            start="target_start",
            end="target_end",
            mapped_start=pl.when("minus").then("end").otherwise("start"),
        )
        lifted = back.lift(variants, source)
        return lifted.with_columns(self.lift(lifted, target)["problem"])

    def lift(self, variants: pl.DataFrame, reference: Reference | None = None) -> pl.DataFrame:
        """The same rows with `chrom`, `pos`, `ref` and `alt` on the target build.

        A row without a clean target stays as it was and gets a `problem`. REF and ALT keep their roles, so
        dosages and effects need no flip. `reference`, the target's genome, places minus-strand indels.
        """
        if reference and reference.build and self.target_build not in (None, reference.build):
            raise InputError(
                reference.path,
                f"is {reference.build}, but {self.path} lifts to {self.target_build}. "
                "Give the FASTA file of the chain's target build.",
            )
        variants = with_problem(variants)
        sites = variants.select(self._source_names(variants["chrom"]), "pos")
        # Nearly all rows lie inside a block that only shifts them.
        shift = pl.when(~col("minus"), col("target") == col("source")).then(
            col("mapped_start") - col("start")
        )
        _, found = _find_blocks(self._blocks, sites)
        shifts, ends = (column.gather(found) for column in self._blocks.select(shift, "end"))
        last = col("pos") + pl.max_horizontal(REF_LENGTH, ALT_LENGTH, 1) - 1
        is_shifted = (IS_USABLE & (last <= ends) & shifts.is_not_null()).fill_null(False)
        others = variants.select((~is_shifted).arg_true()).to_series()
        shifted = sites.select(chrom="source", pos=col("pos") + shifts).cast(variants["chrom", "pos"].schema)
        if others.is_empty():
            return variants.with_columns(shifted)
        rest = self._lift_any(variants.select(*IDENTITY, "problem")[others], reference)
        return set_rows(variants.with_columns(shifted), others, **rest.to_dict())

    def _lift_any(self, variants: pl.DataFrame, reference: Reference | None) -> pl.DataFrame:
        rows = variants.with_columns(self._source_names(variants["chrom"]))
        alt_hits, _ = _find_blocks(self._alt_blocks, rows)
        hits, found = _find_blocks(self._blocks, rows)
        rows = rows.hstack(self._blocks.drop("source").select(pl.all().gather(found)))
        ref, alt, minus = col("ref"), col("alt"), col("minus")
        lengths = [
            pl.when(is_bases(allele)).then(allele.str.len_bytes()).otherwise(1) for allele in (ref, alt)
        ]
        reach = pl.max_horizontal(lengths).cast(pl.Int64) - 1
        absent = [allele.is_null() | (allele == NO_ALLELE) for allele in (ref, alt)]
        faults = {
            "no_position": col("chrom").is_null() | col("pos").is_null(),
            "other_sequence": col("source").is_in(self._other_sequences),
            "unmapped": pl.lit(hits + alt_hits == 0),
            "alt_contig": pl.lit(hits == 0),
            "several_hits": pl.lit(hits > 1),
            "other_chromosome": col("target") != col("source"),
            "spans_gap": col("pos") + reach > col("end"),
            "minus_strand_symbolic": minus & ~((absent[0] | is_bases(ref)) & (absent[1] | is_bases(alt))),
            "minus_strand_indel": minus & (lengths[0] != lengths[1]),
        }
        offset = col("pos") - col("start")
        lifted = rows.select(
            chrom="target",
            pos=pl.when(minus)
            .then(col("mapped_start") - offset - reach)
            .otherwise(col("mapped_start") + offset),
            ref=flipped_where(minus, ref),
            alt=flipped_where(minus, alt),
            problem=pl.coalesce("problem", first_true(faults)),
        )
        if reference:
            pending = variants["problem"].is_null() & (lifted["problem"] == "minus_strand_indel")
            lifted = _place_indels(lifted, pending, reference)
        clean = lifted["problem"].is_null()
        return variants.with_columns(
            *(lifted[name].cast(variants[name].dtype).zip_with(clean, variants[name]) for name in IDENTITY),
            lifted["problem"],
        )

    @property
    def target_place(self) -> pl.Expr:
        """A number for each lifted site, which rises in genome order."""
        names = pl.DataFrame({"chrom": list(self._target_lengths), "pos": 0}).sort(genome_order())
        return _place("chrom", "pos", names["chrom"])

    def has_source(self, chrom: str) -> bool:
        return chrom in self._source_lengths

    def sources(self, sites: Sites) -> Sites:
        """The stretches of the source build whose variants can land on `sites` of the target build."""
        pieces = [pl.DataFrame(schema={"chrom": pl.String, "start": pl.Int64, "end": pl.Int64})]
        for chrom, (starts, ends) in sites.intervals.items():
            name = self._known_as(chrom, self._target_lengths)
            blocks = self._blocks.filter(col("source") == name, col("target") == name)
            slack = blocks["minus"].to_numpy() * _REPEAT_REACH
            first = np.searchsorted(ends, blocks["target_start"].to_numpy() - slack)
            after = np.searchsorted(starts, blocks["target_end"].to_numpy() + slack, side="right")
            pairs = blocks.with_columns(site=pl.int_ranges(pl.Series(first), pl.Series(after)))
            pairs = pairs.filter(after > first).explode("site")
            low, high = (pl.Series(edges[pairs["site"].to_numpy()]) for edges in (starts, ends))
            minus, start, mapped_start = col("minus"), col("start"), col("mapped_start")
            begin = (
                pl.when(minus)
                .then(start + mapped_start - high - _REPEAT_REACH)
                .otherwise(start - mapped_start + low)
            )
            end = (
                pl.when(minus)
                .then(start + mapped_start - low + _REPEAT_REACH)
                .otherwise(start - mapped_start + high)
            )
            pieces.append(
                pairs.select(chrom="source", start=begin.clip(start, "end"), end=end.clip(start, "end"))
            )
        return Sites.from_intervals(pl.concat(pieces))

    def survey(self, variants: pl.DataFrame) -> pl.DataFrame:
        """The sites that fit only one build, by a `sign`, counted by megabase. Surveys may be joined."""
        sites = variants.select(self._source_names(variants["chrom"]), "pos").drop_nulls()
        sites = sites.filter(col("source").is_in(list(self._source_lengths)))
        fits = {"length": [_lie_within(sites, own) for own in (self._source_lengths, self._target_lengths)]}
        if self.source_build and self.target_build:
            targets = self._blocks.select(source="target", start="target_start", end="target_end")
            fits["gaps"] = [_find_blocks(blocks, sites)[0] > 0 for blocks in (self._blocks, targets)]
        odd = pl.concat(
            sites.with_columns(sign=pl.lit(sign), against=target).filter(source != target)
            for sign, (source, target) in fits.items()
        )
        regions = odd.group_by("sign", "against", "source", megabase=col("pos") // 10**6, maintain_order=True)
        return regions.agg(col("pos").first(), n=pl.len().cast(pl.Int64))

    def check(self, path: object, *, build: str | None = None, survey: pl.DataFrame | None = None) -> None:
        """Stop if `build` or a `survey` shows that the file at `path` is not on the source build."""
        if build is not None:
            build = build_name(build)
            if build != self.source_build and (self.source_build or build == self.target_build):
                raise self._wrong_direction(path, f"is on {build}")
        if survey is None or (build is not None and build == self.source_build):
            return
        misplaced, placed = (survey.filter(sign="length", against=side) for side in (True, False))
        if misplaced["n"].sum() > placed["n"].sum():
            chrom, pos = misplaced.select("source", "pos").row(0)
            raise self._wrong_direction(
                path,
                f"has {misplaced['n'].sum():,} positions that fit only the target build, such as "
                f"{chrom}:{pos} where the source's chromosome ends at {self._source_lengths[chrom]}",
            )
        self._check_gaps(path, [survey.filter(sign="gaps", against=side) for side in (True, False)])

    def _check_gaps(self, path: object, sides: list[pl.DataFrame]) -> None:
        """Variants avoid the gaps of their own build, and fall into those of another by chance."""
        against, in_favour = (int(side["n"].sum()) for side in sides)
        evidence = (
            f"has {against:,} positions in stretches that the chain covers only in the target build, "
            f"and {in_favour:,} the other way round"
        )
        # Chains lack a few stretches of real sequence too, so only scattered positions are proof.
        regions = [side.n_unique(["source", "megabase"]) for side in sides]
        if against > 20 * (in_favour + 1) and regions[0] > 5 + regions[1] * 2:
            raise self._wrong_direction(path, evidence)
        if against > 5 * (in_favour + 1):
            log.warning("%s %s. Check that it is on %s.", path, evidence, self.source_build)

    def _wrong_direction(self, path: object, evidence: str) -> InputError:
        source, target = self.source_build or "another build", self.target_build or "its target"
        return InputError(
            path,
            f"{evidence}, but {self.path} lifts from {source} to {target}. The chain runs in the wrong "
            "direction: give one that starts from this file's build, or none if the builds already agree.",
        )

    @staticmethod
    def _known_as(chrom: str, lengths: Mapping[str, int]) -> str:
        """23 is X unless the chain has a chromosome 23."""
        name = chromosome_name(chrom)
        return name if name in lengths else HUMAN_CODES.get(name, name)

    def _source_names(self, chroms: pl.Series) -> pl.Series:
        names = {chrom: self._known_as(chrom, self._source_lengths) for chrom in chroms.unique().drop_nulls()}
        if all(chrom == name for chrom, name in names.items()):
            return chroms.cast(pl.String).rename("source")
        return chroms.replace_strict(names, default=None, return_dtype=pl.String).rename("source")


def mark_collisions(lifted: pl.DataFrame, original: pl.DataFrame) -> pl.DataFrame:
    """Give the problem `collision` to variants of different sites that have landed on one position.

    An indel collides only with the same indel, since a minus strand moves its position to a neighbour's.
    """
    ref, alt = col("ref"), col("alt")
    indel = pl.when(IS_INDEL)
    alleles = [indel.then(pl.min_horizontal(ref, alt)).alias("a"), indel.then(pl.max_horizontal(ref, alt))]
    lifted = with_problem(lifted)
    shared = (
        lifted.select(*IDENTITY, "problem", source=original["pos"], row=pl.int_range(pl.len()))
        .filter(IS_USABLE)
        .filter(col("pos").is_duplicated())  # a cheap first cut
        .select("row", "source", "chrom", "pos", *alleles)
    )
    collided = shared.filter((col("source").min() != col("source").max()).over(shared.columns[2:]))
    return set_rows(lifted, collided["row"], problem="collision")


def _lie_within(sites: pl.DataFrame, lengths: Mapping[str, int]) -> pl.Series:
    """Whether each site (`source`, `pos`) is within its chromosome; null if that has no length."""
    numbers = sites["source"].cast(pl.Enum(list(lengths)), strict=False).to_physical()
    return sites["pos"] <= pl.Series(list(lengths.values())).gather(numbers)


def _place(chrom: str, pos: str, names: pl.Series) -> pl.Expr:
    """A site as one number, in the order of the chromosomes' `names`. Others come before all."""
    ranks = col(chrom).cast(pl.Enum(names), strict=False).to_physical().cast(pl.Int64).fill_null(-1)
    return (ranks * _SPAN + col(pos).fill_null(0).clip(0, _SPAN - 1)).alias(pos)


def _find_blocks(blocks: pl.DataFrame, sites: pl.DataFrame) -> tuple[pl.Series, pl.Series]:
    """How many blocks hold each site (`source`, `pos`) and, where that is one, the block's row."""
    names = blocks["source"].unique()
    starts, ends = blocks.select(_place("source", "start", names), _place("source", "end", names))
    edges = np.r_[starts.to_numpy(), ends.to_numpy() + 1]
    order = edges.argsort(kind="stable")
    places = sites.select(_place("source", "pos", names)).to_series().to_numpy()
    passed = np.searchsorted(edges[order], places, side="right")
    # The blocks that have begun, less those that have ended. The same holds for the sums of their rows.
    signs, rows = np.repeat([1, -1], len(blocks))[order], np.tile(np.arange(len(blocks)), 2)[order]
    hits, found = (pl.Series(np.r_[0, steps.cumsum()][passed]) for steps in (signs, signs * rows))
    return hits, found.set(hits != 1, None)


def _place_indels(lifted: pl.DataFrame, pending: pl.Series, reference: Reference) -> pl.DataFrame:
    """Anchor the pending rows on the base before them. Until now their shared base is the last."""
    rows = lifted.with_row_index("row").filter(pending, is_bases(col("ref")), is_bases(col("alt")))
    placed: list[tuple[int, int, str, str, str | None]] = []
    for row, chrom, pos, ref, alt, _ in rows.iter_rows():
        after = pos + max(len(ref), len(alt))
        if reference.has(chrom, after - len(ref), ref):
            placed.append((row, *reference.left_align(chrom, after - len(ref), ref, alt), None))
        elif reference.has(chrom, after - len(alt), alt):
            pos, alt, ref = reference.left_align(chrom, after - len(alt), alt, ref)
            placed.append((row, pos, ref, alt, None))
        else:
            problem = "ref_mismatch" if reference.sequence(chrom, pos, 1) else "not_in_reference"
            placed.append((row, pos, ref, alt, problem))
    schema = {"row": int, "pos": int, "ref": str, "alt": str, "problem": str}
    done = pl.DataFrame(placed, schema, orient="row")
    return set_rows(lifted, done["row"], **done.drop("row").to_dict())


def _read_chains(path: Path) -> list[LiftOverChain]:
    chains = []
    with open_input(path, binary=True) as handle:
        while line := handle.readline():
            if not line.strip() or line.startswith(b"#"):
                continue
            header = line.decode(errors="replace").strip()[:100]
            if not header.startswith("chain"):
                raise InputError(path, f"is not a chain file: expected 'chain' and found {header[:40]!r}.")
            try:
                chains.append(LiftOverChain(line, handle))
            except Exception as error:  # pyliftover raises nothing narrower
                problem = "is cut off or corrupt. Copy or download it again."
                raise InputError(path, problem, place=repr(header)) from error
    if not chains:
        raise InputError(path, "holds no chain. Copy or download it again.")
    return chains


def _block_table(chains: list[LiftOverChain]) -> pl.DataFrame:
    """A row per block, with 1-based first and last positions. Position `start` maps to `mapped_start`."""
    ends = pl.DataFrame(
        {
            "source": [chromosome_name(chain.source_name) for chain in chains],
            "target": [chromosome_name(chain.target_name) for chain in chains],
            "minus": [chain.target_strand == "-" for chain in chains],
            "size": [chain.target_size for chain in chains],
        }
    )
    owners = np.repeat(np.arange(len(chains)), [len(chain.blocks) for chain in chains])
    start, end, offset = np.array([block for chain in chains for block in chain.blocks], np.int64).T
    minus, mapped_start, length = col("minus"), col("mapped_start"), col("end") - col("start")
    return (
        ends[owners]
        .with_columns(start=start + 1, end=end, offset=offset)
        # A chain counts from 0, and on the minus strand from the far end of the chromosome.
        .with_columns(
            mapped_start=pl.when(minus).then(col("size") - col("offset")).otherwise(col("offset") + 1)
        )
        .with_columns(target_start=pl.when(minus).then(mapped_start - length).otherwise(mapped_start))
        .with_columns(target_end=col("target_start") + length)
        .drop("size", "offset")
        .unique(maintain_order=True)  # some files list each chain for both `1` and `chr1`
    )
