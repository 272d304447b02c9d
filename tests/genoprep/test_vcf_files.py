"""Compression, damage, headers and indexes."""

import gzip
import shutil

import numpy as np
import polars as pl
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from genoprep._internal.base.errors import InputError
from genoprep._internal.genome.sites import Sites
from genoprep._internal.genotypes.readers.vcf import index, text
from genoprep._internal.genotypes.readers.vcf.bgzf import END_MARKER, Bgzf
from genoprep._internal.genotypes.readers.vcf.reader import VcfReader
from peers import peer
from vcf_files import DECLARED, at, bgzf, read, record, vcf_text

RECORDS = [record("GT:DS", f"0/0:0.{i} 0/1:1.{i} 1/1:2", pos=100 + i) for i in range(10)]
TEXT = vcf_text(*RECORDS, meta=DECLARED)


def saved(tmp_path, content, name=None):
    name = name or ("a.vcf.gz" if content.startswith(b"\x1f\x8b") else "a.vcf")
    (tmp_path / name).write_bytes(content)
    return tmp_path / name


def assert_same(actual, expected):
    assert actual[0].equals(expected[0])
    np.testing.assert_array_equal(actual[1], expected[1])


@pytest.mark.parametrize(
    "content",
    [
        TEXT.replace(b"\n", b"\r\n"),
        b"\xef\xbb\xbf" + TEXT,
        TEXT.replace(b"\n", b"\n\n"),
        TEXT.replace(b"\n", b"\t\n"),
        TEXT.rstrip(),
        TEXT.replace(b"\n1\t", b"\nchr01\t"),
        TEXT.replace(b"\t.\tGT", b"\tNOTE=\xe9\tGT"),
    ],
    ids=["crlf", "bom", "empty lines", "trailing tabs", "no last newline", "spelling", "latin-1"],
)
@pytest.mark.parametrize("compress", [bytes, gzip.compress, bgzf])
def test_ways_of_saving(tmp_path, content, compress):
    assert_same(read(saved(tmp_path, compress(content))), read(saved(tmp_path, TEXT)))


@pytest.fixture(params=["plain", pytest.param("kernel", marks=pytest.mark.slow)])
def inflation(request, monkeypatch):
    if request.param == "kernel":
        monkeypatch.setattr(text, "_LARGE_FILE", 0)
        monkeypatch.setattr(text, "_MANY_MEMBERS", 0)


@pytest.mark.parametrize(("block", "batch"), [(1, 50), (7, 1), (len(RECORDS[0]) + 1, 1), (64, 100), (300, 1)])
def test_each_line_comes_once_wherever_blocks_and_batches_end(tmp_path, monkeypatch, block, batch, inflation):
    expected = read(saved(tmp_path, TEXT))
    monkeypatch.setattr(text, "BATCH_BYTES", batch)
    joined = bgzf(TEXT[:-100], block) + bgzf(TEXT[-100:], block)  # with an empty block inside
    for content in (bgzf(TEXT, block), joined, TEXT):
        assert_same(read(saved(tmp_path, content)), expected)


def flipped(content, place):
    return content[:place] + bytes([content[place] ^ 1]) + content[place + 1 :]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (bgzf(TEXT)[: -len(END_MARKER)], "lacks the BGZF end marker"),
        (flipped(bgzf(TEXT, 100), -len(END_MARKER) - 6), "(damaged|corrupt)"),
        (bgzf(TEXT, 100)[:-60] + END_MARKER, "(damaged|corrupt)"),
        (gzip.compress(TEXT)[:-12], "cut off"),
        (TEXT[:-12], "cut off in its last line"),
        (TEXT[:100], "header is cut off"),
        (b"", "not a VCF"),
        (TEXT.replace(b"\t", b" "), "separated by tabs"),
        (TEXT + TEXT, "a header line follows records"),
        (TEXT.replace(b"\t103\t", b"\t1e2\t"), "the position '1e2'"),
        (TEXT.replace(b"\t0/1:1.3", b""), "record 1:103: has 2 samples where the header names 3"),
        (TEXT.replace(b"1.3", b"1.3\t0/0"), "record 1:103: has 4 samples"),
        (TEXT.replace(b"1.3", b"1.3x"), "record 1:103: sample s1 has '0/1:1.3x'"),
        (TEXT.replace(b"1.3", b"1.3:7"), "more fields than FORMAT"),
        (TEXT.replace(b"0/1:1.3", b"A/G:1.3"), "GT is not a genotype"),
        (TEXT.replace(b"\n1\t", b"\n\t"), "--chromosome"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_damage_stops(tmp_path, content, message):
    with pytest.raises(InputError, match=f"a.vcf.*{message}"):
        read(saved(tmp_path, content))


def test_a_call_may_start_with_its_phase_since_version_4_4(tmp_path):
    content = vcf_text(record("GT", "|0|1 /1"))
    assert read(saved(tmp_path, content.replace(b"v4.2", b"v4.4")))[1].tolist() == [[1, 2]]
    with pytest.raises(InputError, match="GT is not a genotype"):
        read(saved(tmp_path, content))


@pytest.mark.slow
def test_a_line_without_end_is_not_held(tmp_path):
    for compress in (bytes, bgzf):
        with pytest.raises(InputError, match="a line is longer"):
            list(VcfReader(saved(tmp_path, compress(TEXT + bytes(2**26 + 2**23)))).variants())


@pytest.mark.slow
def test_short_lines_take_no_memory_for_the_people_of_the_header(tmp_path):
    content = vcf_text(*[record("GT", "0/0")] * 100_000, samples=list(map(str, range(500_000))))
    with pytest.raises(InputError, match="has 1 samples where the header names 500,000"):
        read(saved(tmp_path, content))


def test_a_damaged_bcf_stops_without_htslibs_own_words(tmp_path, capfd):
    peer("bcftools", "view", "-Ob", "-o", tmp_path / "a.bcf", saved(tmp_path, TEXT, "a.vcf"))
    raw = gzip.decompress((tmp_path / "a.bcf").read_bytes())
    assert_same(read(saved(tmp_path, raw, "a.bcf")), read(tmp_path / "a.vcf"))
    for content in (raw[:-5], bgzf(raw)[: -len(END_MARKER)], flipped(bgzf(raw, 100), -len(END_MARKER) - 6)):
        with pytest.raises(InputError, match=r"cut off|damaged"):
            read(saved(tmp_path, content, "a.bcf"))
    assert not capfd.readouterr().err


def test_a_name_like_a_url_is_a_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    peer("bcftools", "view", "-Ob", "-o", "a.bcf", saved(tmp_path, TEXT, "a.vcf"))
    path = shutil.copy("a.bcf", (tmp_path / "data:,a.bcf").relative_to(tmp_path))
    assert_same(read(path), read(tmp_path / "a.vcf"))
    with pytest.raises(InputError, match="Rename it"):
        read(shutil.copy("a.bcf", tmp_path / "a##idx##b.bcf"))


def test_sample_ids_stay_text_and_may_repeat(tmp_path):
    path = saved(tmp_path, vcf_text(record("GT", "0/0 0/1 1/1 0/0"), samples=["001", "1e3", "NA", "001"]))
    assert VcfReader(path).samples.rows() == [(None, name, None) for name in ("001", "1e3", "NA", "001")]
    assert read(path)[1].tolist() == [[0, 1, 2, 0]]


def test_no_records_and_no_samples(tmp_path):
    for compress in (bytes, bgzf):
        reader = VcfReader(saved(tmp_path, compress(vcf_text(samples=["a"]))))
        assert not reader.spellings() and not list(reader.variants())
        assert all(task().dosages.shape == (0, 1) for task in reader.tasks())
    variants, dosages = read(saved(tmp_path, vcf_text("1\t5\t.\tA\tG,T\t.\t.\t.", samples=[])))
    assert variants["alt"].to_list() == ["G", "T"]
    assert dosages.shape == (2, 0)


def cohort_text(seed, n_people=30, n_records=500, spacing=400):
    """Three chromosomes with repeated positions, deletions and long gaps."""
    rng = np.random.default_rng(seed)
    cells = np.array([f"0/1:{value / 1000}" for value in range(2000)])
    records = [
        record(
            "GT:DS",
            " ".join(rng.choice(cells, n_people)),
            chrom=chrom,
            pos=pos,
            ref=rng.choice(["A", "A" * 40]),
        )
        for chrom in ("chr2", "01", "23")
        for pos in 1
        + (rng.choice([0, 1, spacing, 100 * spacing], n_records, p=[0.1, 0.2, 0.69, 0.01])).cumsum()
    ]
    return vcf_text(
        *records, meta=[*(f"##contig=<ID={name}>" for name in ("01", "23", "chr2")), *DECLARED[4:]]
    )


def indexed(tmp_path, content, kind, block=2000):
    path = saved(tmp_path, bgzf(content, block))
    if kind == "bcf":
        peer("bcftools", "view", "-Ob", "-o", tmp_path / "a.bcf", path)
        path = tmp_path / "a.bcf"
    peer("bcftools", "index", "-f", "-t" if kind == "tbi" else "-c", path)
    return path


@pytest.mark.slow
@pytest.mark.parametrize(("kind", "block"), [("tbi", 97), ("tbi", 65280), ("csi", 2000), ("bcf", 2000)])
def test_an_index_finds_what_a_scan_finds(tmp_path, monkeypatch, kind, block):
    monkeypatch.setattr(index, "SMALLEST_SPLIT", 1)
    path = indexed(tmp_path, cohort_text(0), kind, block)
    reader = VcfReader(path)
    assert (reader.n_records, reader.spellings()) == (1500, ["chr2", "01", "23"])
    variants, dosages = read(path)
    assert variants["chrom"].unique(maintain_order=True).to_list() == ["2", "1", "X"]
    near_records = st.tuples(st.integers(0, 1499), st.sampled_from([0, 0, 39, -5]))

    @settings(max_examples=10)
    @given(st.lists(near_records, min_size=1, max_size=60), st.sampled_from([1, 30, 30_000]))
    @example([(25 * i, 0) for i in range(60)], 30)
    def check(places, width):
        rows, shifts = zip((0, 0), (-1, 0), *places, strict=True)
        chosen = variants[list(rows)]
        start = chosen["pos"] + np.array(shifts)
        sites = Sites.from_intervals(chosen.select("chrom", start=start, end=start + width - 1))
        wanted = sites.wants(variants)
        assert_same(read(path, sites), (variants.filter(wanted), dosages[wanted]))
        assert pl.concat(reader.variants(sites)).equals(variants.filter(wanted).drop("haploid", "problem"))

    check()
    assert not list(reader.variants(at("7", 100))) and not list(reader.variants(at("1", 2**40)))


def test_a_window_is_bisected(tmp_path, monkeypatch):
    records = [record("GT", " ".join(["0/1"] * 5000), pos=100 + 50 * i) for i in range(300)]
    path = saved(tmp_path, bgzf(vcf_text(*records), 8000, level=0))
    peer("tabix", path)
    reader, inflated, inflate = VcfReader(path), [], Bgzf.inflate
    assert reader.n_records == 300 and not reader.states_reference
    monkeypatch.setattr(Bgzf, "inflate", lambda self, member: inflated.append(1) or inflate(self, member))
    assert pl.concat(reader.variants(at("1", 7100)))["pos"].to_list() == [7100]
    assert len(inflated) < 50  # of 750


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["tbi", "bcf"])
@pytest.mark.parametrize("fault", ["another file's", "records were added", "cut off"])
def test_an_index_that_does_not_fit_is_passed_over(tmp_path, caplog, kind, fault):
    content = cohort_text(0)
    older = {
        "another file's": cohort_text(1),
        "records were added": content[: content.rindex(b"\n23")] + b"\n",
    }
    index = indexed(tmp_path, older.get(fault, content), kind).name + (".tbi" if kind == "tbi" else ".csi")
    stale = (tmp_path / index).read_bytes()
    path = indexed(tmp_path, content, kind)
    sites = Sites.at(pl.concat(VcfReader(path).variants())[[3, 700, -1]])
    expected = read(path, sites)
    assert not caplog.text
    saved(tmp_path, stale[:100] if fault == "cut off" else stale, index)
    assert_same(read(path, sites), expected)
    assert "does not fit" in caplog.text
