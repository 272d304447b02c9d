"""`sumstats` and `liftover` work part by part. The size of the parts must change nothing."""

import gzip
import io
import logging
from itertools import chain, pairwise
from logging.handlers import BufferingHandler
from pathlib import Path
from statistics import NormalDist
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import genoprep
from genoprep._internal.base.errors import InputError
from genoprep._internal.base.tables import reader, spools

pytestmark = pytest.mark.slow

N_ROWS, LENGTH = 150, 200
# Counting from 1: 1-60 go to 11-70, 61-100 backwards to 120-81, and 101-130 onto 51-80, where they collide.
CHAIN = "".join(
    f"chain 9 {name} {LENGTH} + {start} {end} {name} {LENGTH + 50} {strand} {to} {to + end - start} 1\n"
    f"{end - start}\n\n"
    for name in ("1", "2", "10", "X")
    for start, end, strand, to in [(0, 60, "+", 10), (60, 100, "-", 130), (100, 130, "+", 50)]
)
GENOME = "C" + "A" * (LENGTH + 49)  # so that an indel is left-aligned to the start, out of its part
TABLES = [
    ["SNP", "CHR", "BP", "EA", "NEA", "EAF", "BETA", "P", "INFO"],
    ["SNP", "CHR", "BP", "A1", "A2", "EAF", "Z", "N"],
    ["SNP", "CHR", "BP", "EA", "NEA", "REF", "BETA", "P"],
    ["SNP", "CHR", "BP", "EA", "NEA", "Z", "P", "gwas_people"],
    ["variant", "BETA", "N"],
    ["variant"],
]
# What only the last rows hold, by column.
LATE = [
    ("P", "0"),
    ("CHR", "29"),
    ("CHR", "X"),
    ("EAF", "0.9"),
    ("P", "1e-500"),
    ("BP", "240"),
    ("INFO", "high"),
    None,
]


def make_rows(seed, names, late, in_order):
    rng = np.random.default_rng(seed)

    def among(*values):
        return rng.choice(values, N_ROWS).astype(object)

    def at_times(values, *others):
        return np.where(rng.random(N_ROWS) < 0.06, among(*others), values.astype(str).astype(object))

    chrom, pos = among("1", "2", "10", "23"), rng.integers(1, 140, N_ROWS)
    first, second = np.array([("A", "T"), ("T", "A"), ("G", "A"), ("A", "AA"), ("T", "TT")], object)[
        rng.choice(5, N_ROWS, p=[0.35, 0.35, 0.1, 0.15, 0.05])
    ].T
    order = np.lexsort([pos, chrom.astype(int)]) if in_order else np.arange(N_ROWS)
    order[-6:-3] = order[:3]  # duplicates, far apart
    z = rng.normal(0, 2, N_ROWS).round(3)
    p = np.array([f"{2 * NormalDist().cdf(-abs(each)):.4g}" for each in z])
    columns = {
        "SNP": at_times(np.char.add("rs", pos.astype(str)), "NA"),
        "CHR": chrom,
        "BP": at_times(pos, "0", "NA"),
        "EA": first,
        "A1": first,
        "NEA": at_times(second, "NA", "A,T"),
        "A2": second,
        "REF": second,
        "EAF": rng.uniform(0.01, 0.5, N_ROWS).round(3),
        "BETA": at_times((z / 50).round(4), "NA"),
        "Z": at_times(z, "NA", "?"),
        "P": at_times(p, "0", "NA"),
        "N": rng.integers(5000, 5100, N_ROWS),
        "INFO": at_times(rng.random(N_ROWS).round(2), "x"),
        "variant": chrom + ":" + pos.astype(str) + ":" + first + ":" + second,
        "gwas_people": at_times(among("."), *(f"{'a' * 16}:{i:020x}{i + 50:020x}" for i in range(9))),
    }
    columns = {name: columns[name].astype(str).astype(object)[order] for name in names}
    for name in {"EAF", "N", "REF"} & set(names):
        columns[name][70:120] = "NA"  # whole parts lack it
    if seed % 2 and "P" in names:  # the first parts need not wait for the rest
        columns["P"][:100][columns["P"][:100] == "0"] = "NA"
        columns.get("EAF", [None])[0] = "0.7"
    if late and late[0] in names:
        columns[late[0]][-2:] = late[1]
    return [names, *zip(*columns.values(), strict=True)]


def write(folder, rows, *, packed=False):
    text = "".join("\t".join(row) + "\n" for row in rows).encode()
    (folder / "in.txt").write_bytes(gzip.compress(text) if packed else text)
    (folder / "a.chain").write_text(CHAIN)
    (folder / "a.fa").write_text("".join(f">{name}\n{GENOME}\n" for name in ("1", "2", "10", "X")))


def run(folder, command, name="out.tsv", *, part_bytes=2**24, part_rows=2**18):
    """All that a user gets: the table returned or the error, the files and the messages."""
    options = {} if command == "sumstats" else {"chain": folder / "a.chain"}
    options |= {"fasta": folder / "a.fa"} if command == "liftover --fasta" else {}
    log, handler = logging.getLogger("genoprep"), BufferingHandler(100)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(reader, "BLOCK_BYTES", 200)
        patch.setattr(reader, "_HEAD_LINES", 40)
        patch.setattr(reader, "PART_BYTES", part_bytes)
        patch.setattr(spools, "PART_ROWS", part_rows)
        patch.setattr(spools, "PIECE_ROWS", part_rows // 3)
        patch.setattr(log, "handlers", [handler])
        level = log.level
        log.setLevel(logging.INFO)
        try:
            output = name and folder / name
            result = getattr(genoprep, command.split()[0])(folder / "in.txt", output=output, **options)
            result = result.columns, result.rows()
        except InputError as error:
            result = str(error)
        finally:
            log.setLevel(level)
    files = {}
    for path in folder.glob("*out*"):
        content = pl.read_parquet(path) if path.suffix == ".parquet" else None
        files[path.name] = path.read_bytes() if content is None else (content.columns, content.rows())
        path.unlink()
    return result, files, [record.getMessage() for record in handler.buffer]


COMMANDS = ["sumstats", "liftover", "liftover --fasta"]


@pytest.mark.parametrize("command", COMMANDS)
@settings(max_examples=8)
@example(1, TABLES[0], ("CHR", "X"), True, True, "out.tsv", 300, 20)
@given(
    st.integers(0, 999),
    st.sampled_from(TABLES),
    st.sampled_from(LATE),
    st.booleans(),
    st.booleans(),
    st.sampled_from(["out.tsv", "out.parquet", None]),
    st.integers(100, 1500),
    st.integers(5, 60),
)
def test_small_parts_give_what_one_part_gives(
    command, seed, names, late, in_order, packed, name, part_bytes, part_rows
):
    with TemporaryDirectory() as temporary:
        write(folder := Path(temporary), make_rows(seed, names, late, in_order), packed=packed)
        whole = run(folder, command, name)
        assert run(folder, command, name, part_bytes=part_bytes, part_rows=part_rows) == whole


def test_rows_that_are_parts_apart_collide_and_are_sorted(tmp_path):
    write(tmp_path, make_rows(0, TABLES[0], None, in_order=False))
    (_, rows), files, _ = run(tmp_path, "liftover --fasta", part_bytes=200, part_rows=8)
    outcomes = pl.read_csv(files["out.outcomes.tsv"], separator="\t")
    assert outcomes["line"].to_list() == list(range(2, N_ROWS + 2))
    assert {"collision", "unmapped", "bad_position"} <= set(outcomes["status"])
    sites = [(int(chrom), pos) for chrom, pos, *_ in rows]
    assert sites == sorted(sites)
    assert (len(sites), sites[0]) == ((outcomes["status"] == "kept").sum(), (1, 1))


def test_effects_from_z_keep_their_scale_where_a_part_has_no_frequencies(tmp_path):
    write(tmp_path, make_rows(0, TABLES[1], None, in_order=False))
    (names, rows), _, _ = run(tmp_path, "sumstats", part_bytes=200)
    errors = [row[names.index("standard_error")] for row in rows]
    assert None in errors
    assert max(filter(None, errors)) < 0.2


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize("cut_off", [False, True])
def test_a_fault_in_the_last_row_leaves_nothing(tmp_path, command, cut_off):
    rows = make_rows(0, TABLES[0], None, in_order=True)
    write(tmp_path, rows if cut_off else [*rows, rows[-1][:3]], packed=True)
    if cut_off:
        (tmp_path / "in.txt").write_bytes((tmp_path / "in.txt").read_bytes()[:-12])
    error, files, _ = run(tmp_path, command, part_bytes=200, part_rows=8)
    assert ("is cut off or corrupt" if cut_off else f"line {N_ROWS + 2}: has 3 cells") in error
    assert not files


@pytest.mark.parametrize("part_rows", [50, 64])
def test_a_parquet_file_is_read_in_parts(tmp_path, monkeypatch, part_rows):
    names, *rows = make_rows(0, TABLES[0], ("CHR", "X"), in_order=False)
    rows[80] = [None] * len(names)
    pl.DataFrame(rows, names, orient="row").write_parquet(path := tmp_path / "in.parquet", row_group_size=40)
    whole = genoprep.sumstats(path, output=tmp_path / "whole.tsv")
    monkeypatch.setattr(reader, "_PART_ROWS", part_rows)
    assert genoprep.sumstats(path, output=tmp_path / "parts.tsv").equals(whole)
    assert (tmp_path / "parts.outcomes.tsv").read_text() == (tmp_path / "whole.outcomes.tsv").read_text()


@settings(max_examples=30)
@given(st.lists(st.lists(st.integers(-3, 20), max_size=15), max_size=6), st.integers(1, 5), st.integers(1, 9))
def test_a_spool_sorts_and_keeps_equal_keys_together(runs, piece_rows, part_rows):
    spool = spools.Spool(io.BytesIO(), "key")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(spools, "PIECE_ROWS", piece_rows)
        patch.setattr(spools, "PART_ROWS", part_rows)
        for keys in runs:
            spool.add(pl.DataFrame({"key": keys}, {"key": pl.Int64}))
        parts = [part["key"].to_list() for part in spool.drain()]
    assert list(chain(*parts)) == sorted(chain(*runs))
    assert all(first[-1] < second[0] for first, second in pairwise(parts))
