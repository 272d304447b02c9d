"""Sets of variants, from a BED file or from REGENIE's set list, annotations and masks."""

import logging
import re
from collections.abc import Iterator

import polars as pl

from ..base.burdens import SET_NAME, burden_name
from ..base.errors import InputError, UserError, examples
from ..base.loci import genome_order
from ..base.sources import TableSource
from ..base.tables.bed import check_build, read_bed, records
from ..base.tables.formats import are_numbered
from ..base.tables.inputs import open_input
from ..base.tables.spelling import whole_number
from ..genome.variants import chromosome_name, name_chromosomes
from ..genotypes.cohort import Cohort

log = logging.getLogger(__name__)

_CHROMOSOME = re.compile(r"\d\d?|X|Y|MT")
_CELL = re.compile(r'[^\s,;"]+')  # REGENIE's names hold none of these, so any separator will do
_UNANNOTATED = "NULL"

col = pl.col


def read_sets(
    sets: TableSource, annotations: TableSource | None, masks: TableSource | None, cohort: Cohort
) -> pl.DataFrame:
    """Each set's name as a `variant`, and its `members`: intervals `CHROM:FIRST-LAST`, or IDs of variants."""
    if (annotations is None) != (masks is None):
        raise UserError("--anno-file and --mask-def go together. Give both, or neither.")
    if _is_set_list(sets, cohort):
        table = _read_set_list(sets, cohort)
        table = _masked(table, annotations, masks) if annotations and masks else table
    elif annotations:
        raise InputError(sets, "is a BED file. --anno-file and --mask-def go with REGENIE's set list.")
    else:
        table = _read_intervals(sets, cohort)
    table = table.sort(genome_order("set")).select(burden_name(col("set")), col("members").list.join(","))
    if len(repeated := table.select(SET_NAME).filter(col("set").is_duplicated() | (col("set") == "IID"))):
        raise InputError(sets, f"would give two columns named {repeated['set'][0]}. Rename one set.")
    return table


def _rows(path: TableSource) -> Iterator[tuple[int, list[str]]]:
    """Each line's number and cells, but for the header that R or pandas makes up."""
    with open_input(path) as handle:
        for index, (number, line) in enumerate(records(handle, [])):
            if (cells := _CELL.findall(line)) and (index or not are_numbered(cells)):
                yield number, cells


def _is_set_list(path: TableSource, cohort: Cohort) -> bool:
    """Whether its chromosomes stand in the second column."""
    rows = [cells for _, (_, cells) in zip(range(50), _rows(path), strict=False) if len(cells) > 3]

    def count(column: int) -> int:
        names = (chromosome_name(cells[column]) for cells in rows)
        return sum(bool(_CHROMOSOME.fullmatch(name)) or name in cohort.chromosomes for name in names)

    return count(1) > count(0)


def _is_chromosome(cell: str, cohort: Cohort) -> bool:
    """A scaffold's name has a number, even where the genotypes lack it."""
    name = chromosome_name(cell)
    return bool(re.fullmatch(r"X|Y|MT|[\w.]*\d[\w.]*", name)) or name in cohort.chromosomes


def _read_intervals(path: TableSource, cohort: Cohort) -> pl.DataFrame:
    """A set lies midway along its first chromosome's intervals."""
    comments: list[str] = []
    with open_input(path) as handle:
        table = read_bed(path, records(handle, comments))
    check_build(path, comments, cohort.build, "genotypes")
    table = cohort.adopt_chromosomes(table.with_columns(name_chromosomes(table["chrom"])))
    table = table.with_columns(pos="start", end=pl.max_horizontal("start", "end")).sort(genome_order())
    first = col("chrom") == col("chrom").first()
    return table.group_by(set="gene").agg(
        col("chrom").first(),
        pos=(col("start").first() + col("end").filter(first).max()) // 2,
        members=pl.format("{}:{}-{}", "chrom", "start", "end").unique(maintain_order=True),
    )


def _read_set_list(path: TableSource, cohort: Cohort) -> pl.DataFrame:
    rows = []
    for index, (number, cells) in enumerate(_rows(path)):
        if (
            len(cells) > 3
            and _is_chromosome(cells[1], cohort)
            and (pos := whole_number(cells[2])) is not None
        ):
            rows.append((cells[0], chromosome_name(cells[1]), max(pos, 1), list(dict.fromkeys(cells[3:]))))
        elif index or any(character.isdigit() for character in "".join(cells[1:])):  # no header, then
            problem = f"{examples(cells, 4)} is not a set's name, chromosome, position and variants."
            raise InputError(path, f"{problem} Mend or remove the line.", place=f"line {number}")
    return cohort.adopt_chromosomes(pl.DataFrame(rows, ["set", "chrom", "pos", "members"], orient="row"))


def _masked(sets: pl.DataFrame, annotations: TableSource, masks: TableSource) -> pl.DataFrame:
    """A set SET.MASK for each mask that holds any of the set's variants."""
    known = _read_annotations(annotations)
    listed = sets.explode("members").join(known, on=["set", "members"], how="left", maintain_order="left")
    if not listed["category"].count():
        problem = f"has no variant of the set list under its set's name ({examples(known['members'])})."
        raise InputError(annotations, f"{problem} Each line needs a variant, its set and its category.")
    if lacking := listed["category"].null_count():
        which = (
            f"{lacking:,} listed variants ({examples(listed.filter(col('category').is_null())['members'])})"
        )
        log.warning("%s has no line for %s under their set, so their category is NULL.", annotations, which)
    wanted = _read_masks(masks)
    if unknown := sorted(set(wanted["category"]) - {*known["category"], _UNANNOTATED}):
        log.warning("%s: no variant of %s has the category %s.", masks, annotations, examples(unknown))
    listed = listed.with_columns(col("category").fill_null(_UNANNOTATED))
    listed = listed.join(wanted, on="category", maintain_order="left")
    if listed.is_empty():
        raise InputError(
            masks, f"selects no variant. The categories are {examples(known['category'].unique())}."
        )
    name = pl.format("{}.{}", "set", "mask").alias("set")
    return listed.group_by(name, "chrom", "pos").agg(col("members").unique(maintain_order=True))


def _read_annotations(path: TableSource) -> pl.DataFrame:
    """A domain, in the third of four columns, is passed over."""
    members, names, categories = [], [], []
    for number, cells in _rows(path):
        if len(cells) not in (3, 4):
            problem = f"{examples(cells, 5)} is not a variant, its set, perhaps a domain, and one category."
            raise InputError(path, f"{problem} Mend or remove the line.", place=f"line {number}")
        members.append(cells[0])
        names.append(cells[1])
        categories.append(cells[-1])
    columns = {"members": members, "set": names, "category": categories}
    return pl.DataFrame(columns, dict.fromkeys(columns, pl.String))


def _read_masks(path: TableSource) -> pl.DataFrame:
    rows = []
    for number, (name, *categories) in _rows(path):
        if not categories:
            problem = f"gives the mask {name} no category. Write a line such as: Mask2 LoF,missense"
            raise InputError(path, problem, place=f"line {number}")
        rows += [(name, category) for category in categories]
    return pl.DataFrame(rows, {"mask": pl.String, "category": pl.String}, orient="row")
