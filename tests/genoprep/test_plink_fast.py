"""The fast paths through long variant tables and .bed files, against the plain ones."""

import gzip
from codecs import BOM_UTF8
from itertools import cycle, islice
from operator import mul

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cohorts import random_sample
from genoprep import UserError
from genoprep._internal.genome.sites import Sites
from genoprep._internal.genome.variants import chromosome_name
from genoprep._internal.genotypes import dosages
from genoprep._internal.genotypes.cohort import Cohort
from genoprep._internal.genotypes.readers import companions
from genoprep._internal.genotypes.readers.base import ReadOptions
from genoprep._internal.genotypes.readers.plink import bed, fast, table
from genoprep._internal.genotypes.readers.plink.fast import index_lines
from whole_files import run_with_bounds_checks

pytestmark = pytest.mark.slow

COLUMNS = {"pos": 3, "alt": 4, "ref": 5}


CHROMOSOMES = ["1", "chr2", "chrUn_gl000220_a", "chrUn_gl000220_b", "1"]
LENGTHS = st.sampled_from([1, 1, 1, 5, 40, 150])
POSITIONS = st.integers(1, 11).flatmap(lambda digits: st.integers(1, 10**digits))
NOISE = st.sampled_from(["\t", "\n", "\n\n", ",", " ", "-", "9", "é", "", "\r", "\r\n", '"'])


@st.composite
def bims(draw):
    """The text of 300 lines, and sites near some of them."""
    records = draw(st.lists(st.tuples(POSITIONS, LENGTHS, LENGTHS, LENGTHS), min_size=7, max_size=15))
    rows = list(zip(np.repeat(CHROMOSOMES, 60).tolist(), cycle(records)))
    lines = [f"{chrom}\t{'x' * a},\t0\t{pos}\t{'A' * b}\t{'C' * c}\n" for chrom, (pos, a, b, c) in rows]
    chosen = draw(
        st.lists(st.tuples(st.integers(0, 299).map(lambda i: rows[i]), st.sampled_from([3, 0])), max_size=20)
    )
    places = [(chromosome_name(chrom), pos + shift) for (chrom, (pos, *_)), shift in [(rows[0], 0), *chosen]]
    return "".join(lines).encode(), Sites.at(pl.DataFrame(places, ["chrom", "pos"], orient="row"))


def listing(path, sites):
    try:
        variants = table.VariantTable(path)
        rows = [row for chunk in variants.chunks(sites, chromosome_name) for row in chunk.rows()]
        return variants.n_records, variants.spellings, variants.multiallelic.tolist(), rows
    except UserError as error:
        return str(error)


@settings(max_examples=20)
@given(bims())
def test_a_sound_table_is_indexed_whole(bim):
    text, _ = bim
    indexed = index_lines(text, 6, COLUMNS)
    rows = [line.split(b"\t") for line in text.splitlines()]
    assert indexed.lines[1].tolist() == [int(row[3]) for row in rows]
    assert indexed.lines[2].tolist() == [int(row[3]) + len(row[5]) - 1 for row in rows]
    assert [run.start for _, run in indexed.runs()] == [0, 60, 120, 180, 240]


@settings(max_examples=60)
@given(
    bim=bims(),
    damage=st.lists(st.tuples(st.integers(0, 10**6), st.integers(0, 1), NOISE), max_size=3),
    chunk_bytes=st.sampled_from([9000, 4096, 2500, 1311, 500]),
    group_lines=st.sampled_from([1, 3, 256]),
)
def test_the_fast_path_changes_nothing_even_in_damaged_tables(
    tmp_path, bim, damage, chunk_bytes, group_lines
):
    text, sites = bim
    damaged = bytearray(text)
    for place, length, noise in damage:
        at = 200 + place % (len(text) - 200)
        damaged[at : at + length] = noise.encode()
    (tmp_path / "a.bim").write_bytes(damaged)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(companions, "CHUNK_BYTES", chunk_bytes)
        plain = listing(tmp_path / "a.bim", sites)
        patch.setattr(table, "_LARGE_BYTES", 0)
        patch.setattr(fast, "_GROUP_LINES", group_lines)
        assert listing(tmp_path / "a.bim", sites) == plain
    assert damage or plain[-1]


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text,
        lambda text: BOM_UTF8 + text,
        lambda text: text.replace(b"\t", b" "),
        lambda text: text.replace(b"\n", b"\r\n"),
        lambda text: text.replace(b"7\tA\tC\n", b"7\tA\tC\r"),
        lambda text: text.replace(b"v150", b'"v150')[:-1],
        lambda text: text.replace(b"v150", b'"v150"'),
        gzip.compress,
    ],
)
def test_a_second_pass_finds_its_lines_however_the_table_was_saved(tmp_path, monkeypatch, save):
    text = "".join(f"1\tv{pos}\t0\t{pos}\tA\tC\n" for pos in range(1, 301)).encode()
    (tmp_path / "a.bim").write_bytes(save(text))
    monkeypatch.setattr(companions, "CHUNK_BYTES", 500)
    monkeypatch.setattr(table, "_LARGE_BYTES", 0)
    monkeypatch.setattr(fast, "_GROUP_LINES", 3)
    wanted = [*range(1, 300, 11), 300]
    rows = listing(tmp_path / "a.bim", Sites.at(pl.DataFrame({"chrom": "1", "pos": wanted})))[-1]
    assert [row[1:3] for row in rows] == [(pos, f"v{pos}") for pos in wanted]


def index_any_lines():
    cells = st.builds(
        mul, st.text("19A,", min_size=1, max_size=2), st.sampled_from([1, 1, 1, 1, 1, 0, 5, 70])
    )
    accepted = []

    @settings(max_examples=600)
    @given(
        st.lists(cells, min_size=6, max_size=6), st.sampled_from([6, 6, 7, 99]), st.sampled_from(["\n", ""])
    )
    def check(pattern, width, end):
        text = "\t".join(islice(cycle(pattern), width)) + end
        accepted.append(index_lines(text.encode(), 6, COLUMNS) is not None)

    check()
    assert any(accepted)


def test_any_bytes_are_never_read_out_of_bounds(tmp_path):
    run_with_bounds_checks(__file__, tmp_path)


@pytest.mark.parametrize("people", [1, 6, 8, 11])
@pytest.mark.parametrize(("gap", "longest"), [(0, 1000), (12, 1000), (1000, 16)])
def test_the_fast_bed_path_equals_bed_reader(tmp_path, monkeypatch, people, gap, longest):
    monkeypatch.setattr(bed, "_LONGEST_GAP", gap)
    monkeypatch.setattr(bed, "_LONGEST_READ", longest)
    sample = random_sample(people, variants=50, people=people, missing=0.2)
    reader = bed.BedReader(sample.write(tmp_path / "a.bed"), ReadOptions())
    sites = Sites.at(pl.concat(reader.variants())[[0, 1, 2, 7, 30, 31, 49]])
    plain = [task().dosages for task in reader.tasks(sites)]
    monkeypatch.setattr(bed, "_LARGE", 0)
    np.testing.assert_array_equal([task().dosages for task in reader.tasks(sites)], plain)


def test_packed_calls_are_extracted_as_dosages_are(tmp_path, monkeypatch):
    path = random_sample(3, variants=50, people=37, missing=0.2).write(tmp_path / "a.bed")
    plain = Cohort(path).extract(None, tmp_path)
    monkeypatch.setattr(bed, "_LARGE", 0)
    monkeypatch.setattr(dosages, "_SMALL", 200)
    packed = Cohort(path).extract(None, tmp_path)
    assert packed.variants.equals(plain.variants)
    np.testing.assert_array_equal(packed.dosages.mapped(), plain.dosages.mapped())


if __name__ == "__main__":
    index_any_lines()
