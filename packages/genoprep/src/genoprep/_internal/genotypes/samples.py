"""The people of a cohort whose files may each list them differently."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from ..base.errors import InputError, examples
from ..base.sources import TableSource
from ..base.tables.formulas import guarded
from ..base.tables.spelling import whole_number
from .readers.base import Reader

log = logging.getLogger(__name__)

_WITHDRAWN = r"^-\d+$"  # UK Biobank keeps the slot of a withdrawn participant under a negative ID


def join_samples(
    readers: Sequence[Reader], *, keep: TableSource | None, id_column: str | None
) -> tuple[pl.DataFrame, list[pl.DataFrame]]:
    """Everyone in any of the files, and each file's own people under the same names.

    The order is that of a file that has everyone, or else that in which the files name them.
    """
    named = _named(readers)
    largest = max(range(len(named)), key=lambda i: len(named[i]))
    samples = named[largest]
    for reader, own in zip(readers, named, strict=True):
        if own.is_empty():
            raise InputError(reader.path, "holds no people. Give a file with genotypes.")
    others = (own["IID"] for own in named if not own["IID"].equals(samples["IID"]))
    if not all(ids.is_in(samples["IID"].implode()).all() for ids in others):
        _check_disjoint_files(readers, named)
        samples = pl.concat(named).unique("IID", keep="first", maintain_order=True)
    if withdrawn := samples["IID"].str.contains(_WITHDRAWN).sum():
        log.info("%s withdrawn people (negative IDs) are left out.", f"{withdrawn:,}")
        samples = samples.filter(~pl.col("IID").str.contains(_WITHDRAWN))
    if samples.is_empty():
        raise InputError(readers[largest].path, "holds only withdrawn people.")
    if keep is not None:
        from ..base.people.joining import read_people

        kept = samples.filter(read_people(keep, samples["IID"].to_list(), id_column=id_column).listed)
        log.info("%s: %s of %s people are kept.", keep, f"{len(kept):,}", f"{len(samples):,}")
        samples = kept
    return samples, named


def read_sexes(path: TableSource, id_column: str | None) -> dict[str, int]:
    """PLINK's code of each person's sex, by IID and by FID_IID."""
    from ..base.people.joining import sex_codes
    from ..base.people.tables import id_columns, read_people_table

    table = read_people_table(path, "sex", "gender")
    if table.header is None and table.width in (2, 3):  # as for PLINK's --update-sex
        table = replace(table, header=["FID", "IID", "sex"][-table.width :])
    column = table.find("sex", "gender")
    words = table.text(table.require("sex") if column is None else column).to_list()
    sexes = sex_codes(words)
    if 0 in map(whole_number, set(words)) and 1 in sexes and 2 not in sexes:
        raise InputError(path, "codes sex as 0 and 1, which could go either way. Use 1 or M, and 2 or F.")
    fid, iid = id_columns(table, id_column)
    names = table.text(iid).to_list()
    if fid is not None:
        names = [*names, *(table.text(fid) + "_" + table.text(iid))]
        sexes = sexes * 2
    # An ID may have come with an apostrophe of its own, which was taken for a formula's guard.
    names = [*guarded(pl.Series(names, dtype=pl.String)), *names]
    known = {name: sex for name, sex in zip(names, sexes * 2, strict=True) if sex is not None}
    if not known:
        raise InputError(path, f"gives nobody a sex ({examples(words)}). Use 1 or M, and 2 or F.")
    return known


def _named(readers: Sequence[Reader]) -> list[pl.DataFrame]:
    """Each file's people, named by IID or, if one IID stands in two families anywhere, by FID_IID."""
    tables = [reader.samples for reader in readers]
    # Programs that have no family to give write 0, or the IID again.
    families = pl.concat(tables).filter(pl.col("FID") != "0", pl.col("FID") != pl.col("IID"))
    shared = families.select("FID", "IID").unique()["IID"].is_duplicated().any()
    if (shared or any(t["IID"].is_duplicated().any() for t in tables)) and any(
        t["FID"].count() for t in tables
    ):
        log.info("%s: IIDs repeat between families, so people are named FID_IID.", readers[0].path)
        tables = [
            t.with_columns(IID=pl.concat_str("FID", "IID", separator="_", ignore_nulls=True)) for t in tables
        ]
    for reader, table in zip(readers, tables, strict=True):
        if table["IID"].is_duplicated().any():
            from ..base.people.joining import unique_ids

            unique_ids(reader.path, table["IID"].to_list())
    return tables


def _check_disjoint_files(readers: Sequence[Reader], named: Sequence[pl.DataFrame]) -> None:
    """Stop if files that share no person seem to hold the same people under other IDs.

    Batches of different people have chromosomes in common, and no IDs like `7` and `7_7`.
    """
    people = pl.concat(own.select("FID", "IID", file=i) for i, own in enumerate(named))
    people = people.filter(~pl.col("IID").str.contains(_WITHDRAWN))
    groups = _groups(len(named), people.group_by("IID").agg("file")["file"].unique())
    if len(set(groups)) == 1:
        return
    people = people.with_columns(group=pl.Series(groups).gather(people["file"]))
    iid = pl.col("IID")
    spellings = [pl.concat_str(first, iid, separator="_") for first in (iid, pl.lit("0"), "FID")]
    spellings += [iid.str.to_lowercase(), iid.str.strip_chars_start("0")]
    respelled = pl.concat(people.select("file", "group", IID=spelling) for spelling in spellings)
    same_people = respelled.join(people, on="IID").filter(pl.col("group") != pl.col("group_right"))
    counts = same_people.group_by("file", "file_right").agg(iid.n_unique()).sort("file", "file_right")
    mismatched = [
        (a, b) for a, b, count in counts.iter_rows() if 2 * count > min(len(named[a]), len(named[b]))
    ]
    if not mismatched:
        files: dict[str, list[int]] = {}
        for i, reader in enumerate(readers):
            for spelling in reader.spellings():
                files.setdefault(reader.chromosome(spelling), []).append(i)
        related = _groups(len(named), [*files.values(), *enumerate(groups)])
        mismatched = [(0, i) for i, group in enumerate(related) if group != related[0]]
    if mismatched:
        first, second = sorted(mismatched[0])
        raise InputError(
            readers[second].path,
            f"shares no person with {readers[first].path}: it has {examples(named[second]['IID'])} against "
            f"{examples(named[first]['IID'])}. The files of one cohort must name people alike.",
        )


def _groups(n_files: int, links: Iterable[Iterable[int]]) -> list[int]:
    """For each file, the first of those that `links` tie it to, directly or not."""
    groups = np.arange(n_files)
    for files in links:
        tied = groups[list(files)]
        groups[np.isin(groups, tied)] = tied.min()
    return groups.tolist()
