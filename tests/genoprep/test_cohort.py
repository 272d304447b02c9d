"""Several files read as one cohort, through convert, export and qc."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import genoprep
from cohorts import Sample, assert_same, column, random_sample, read, read_export
from genoprep import Genotypes, UserError
from genoprep._internal.genotypes import cohort, dosages
from genoprep._internal.genotypes.readers import base

SAMPLE = random_sample(variants=30, people=12, chromosomes=("2", "10", "X"), missing=0.1)


@pytest.fixture
def export(tmp_path):
    def run(genotypes, **options):
        if isinstance(genotypes, Sample):
            genotypes = genotypes.write(tmp_path / "in.vcf")
        genoprep.export(genotypes, output=tmp_path / "out.tsv", force=True, **options)
        return read_export(tmp_path / "out.tsv")

    return run


@pytest.fixture
def qc(tmp_path):
    def run(genotypes, **options):
        if isinstance(genotypes, Sample):
            genotypes = genotypes.write(tmp_path / "in.vcf")
        genoprep.qc(genotypes, output=tmp_path / "qc.tsv", force=True, **options)
        return read(tmp_path / "qc.tsv")

    return run


@pytest.mark.parametrize("threads", [1, 3])
def test_a_store_holds_the_dosages_to_a_byte_and_the_exact_frequency(
    export, qc, tmp_path, threads, monkeypatch
):
    monkeypatch.setattr(base, "BLOCK_GENOTYPES", 40)
    monkeypatch.setattr(cohort, "_BATCH_VARIANTS", 7)
    noise = np.random.default_rng(1).uniform(0, 2, SAMPLE.dosages.shape).round(3)
    imputed = Sample(SAMPLE.variants, noise + 0 * SAMPLE.dosages)
    genoprep.convert(
        Genotypes(imputed.write(tmp_path / "in.vcf"), threads=threads), output=tmp_path / "store"
    )
    assert_same(export(imputed), imputed, 1e-9)
    assert_same(export(tmp_path / "store"), imputed, 0.5 / 127 + 1e-4)
    np.testing.assert_allclose(
        qc(tmp_path / "store")["af"], np.nanmean(imputed.dosages, axis=1) / 2, atol=1e-7
    )
    assert np.load(tmp_path / "store/dosages.npy", mmap_mode="r").shape == (30, 12)


def test_files_are_aligned_by_id_and_taken_in_natural_order(export, tmp_path, caplog):
    SAMPLE.take(range(10)).write(tmp_path / "chr2.vcf")
    SAMPLE.take(range(10, 20)).take_people(range(11, -1, -1)).write(tmp_path / "chr10.bed")
    SAMPLE.take(range(20, 30)).take_people([5, 2, 9]).write(tmp_path / "chrX.bgen")
    expected = SAMPLE.dosages.copy()
    expected[20:, [i for i in range(12) if i not in (5, 2, 9)]] = np.nan
    for files in (tmp_path, str(tmp_path / "chr*"), sorted(tmp_path.glob("chr*"))):
        assert_same(export(files), Sample(SAMPLE.variants, expected))
    assert "lacks 9 of the cohort's 12 people" in caplog.text


def test_files_of_different_people_stop(export, tmp_path):
    strangers = Sample(["1:5:A:G"], [[0, 1]], ["0_P0", "0_P1"]).write(tmp_path / "b.vcf")
    with pytest.raises(UserError, match=r"shares no person.*'0_P0'.*'P0'"):
        export([SAMPLE.write(tmp_path / "a.vcf"), strangers])


def test_withdrawn_people_are_dropped_after_decoding(export, tmp_path):
    sample = Sample(["1:5:A:G"], [[0, 1, 2, 1]], ["7", "-1", "8", "-2"])
    assert_same(export(sample.write(tmp_path / "ukb.bgen")), sample.take_people([0, 2]))


def test_ids_stay_text(export, tmp_path):
    sample = Sample(["1:5:A:G"], [[0, 1, 2, 1]], ["001", "1e3", "NA", 'a"b'])
    genoprep.convert(sample.write(tmp_path / "in.vcf"), output=tmp_path / "store")
    genoprep.export(tmp_path / "store", output=tmp_path / "out.tsv")
    assert (tmp_path / "out.tsv").read_text() == 'IID\t1:5:A:G\n001\t0.0\n1e3\t1.0\nNA\t2.0\n"a""b"\t1.0\n'


def test_chosen_people_and_variants(export, tmp_path):
    (tmp_path / "keep.txt").write_text("0 P7\n0 P2\n0 stranger\n")
    chosen = SAMPLE.take([3, 17, 25])
    listed = chosen.swapped([True, False, False]).write_list(tmp_path / "list.txt")
    genotypes = Genotypes(SAMPLE.write(tmp_path / "in.bed"), keep=tmp_path / "keep.txt")
    genoprep.convert(genotypes, output=tmp_path / "store", variants=listed)
    assert_same(export(tmp_path / "store"), chosen.take_people([2, 7]))
    assert_same(export(tmp_path / "in.bed", variants=listed), chosen)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("info", "winner"),
    [
        (["IMPUTED;R2=0.99", "TYPED;R2=0.9", "R2=0.5"], 1),
        (["R2=0.7", "R2=0.6", "R2=0.95"], 2),
        (["."] * 3, None),
    ],
)
def test_one_duplicate_record_wins_in_any_order(export, qc, info, winner, monkeypatch):
    monkeypatch.setattr(base, "BLOCK_GENOTYPES", 3)
    copies = Sample(["1:5:A:G"] * 3, [[0, 1, 2], [1, 2, 0], [2, 0, 1]], info=info)
    results = {
        tuple(export(copies.take(order)).dosages.ravel()) for order in itertools.permutations(range(3))
    }
    assert len(results) == 1
    assert winner is None or results == {tuple(copies.dosages[winner])}
    assert qc(copies)["status"].to_list().count("duplicate") == 2


def test_unplaced_records_are_counted(export, tmp_path):
    sample = Sample(["1:-9:A:G", "0:5:A:G", "1:5:A:G"], np.eye(3))
    assert_same(export(sample.write(tmp_path / "in.bed")), sample.take([2]))
    assert read(tmp_path / "out.outcomes.tsv")["status"].to_list() == ["unplaced", "unplaced", "kept"]


def test_chromosome_codes_are_decided_by_all_files_or_by_the_user(export, tmp_path):
    files = [Sample([f"{c}:5:A:G"], [[0, 1]]).write(tmp_path / f"chr{c}.bed") for c in (23, 29)]
    assert export(files).variants == ["23:5:A:G", "29:5:A:G"]
    assert export(files[0]).variants == ["X:5:A:G"]
    assert export(Genotypes(files[0], human=False)).variants == ["23:5:A:G"]


def test_male_heterozygotes_are_reported_outside_the_pseudoautosomal_regions(export, tmp_path, caplog):
    (tmp_path / "sex.csv").write_text("IID,Sex\nP0,M\nP1,female\nP2,1\n")
    sample = Sample(
        ["1:5:A:G", "X:100000:A:G", "X:9000000:A:G", "MT:5:A:G"], [[1, 1, 1]] * 2 + [[1, 1, 2]] * 2
    )
    export(Genotypes(sample.write(tmp_path / "in.vcf"), sex=tmp_path / "sex.csv"))
    assert "males have 1 heterozygous" in caplog.text


def test_thresholds_are_strict_at_the_written_precision(qc, tmp_path):
    common, at_edge, above = np.arange(200) % 3, np.arange(200) < 4, np.arange(200) < 5
    rows = [common, common, common, at_edge, 2 - at_edge, above, np.full(200, 0.02), np.full(200, np.nan)]
    info = ["R2=0.8", "R2=0.80001", "R2=nan", *["R2=1"] * 5]
    sample = Sample([f"1:{i}:A:G" for i in range(1, 9)], rows, info=info)
    expected = ["low_info", "kept", "low_info", "low_maf", "low_maf", "kept", "low_maf", "no_calls"]
    genoprep.convert(sample.write(tmp_path / "in.vcf"), output=tmp_path / "store")
    for genotypes in (sample, tmp_path / "store"):
        assert qc(genotypes)["status"].to_list() == expected
    assert qc(sample, maf=0.005, info=0.5)["status"].to_list().count("kept") == 6


def test_info_is_estimated_only_where_it_can_be(qc, caplog):
    caplog.set_level("INFO")
    calls = np.random.default_rng(0).binomial(2, 0.3, 4000)
    shrunk = (0.6 + 0.7 * (calls - 0.6)).round(3)
    table = qc(
        Sample(["1:1:A:G", "1:2:A:G", "1:3:A:G"], [calls, shrunk, shrunk], info=[".", ".", "TYPED_ONLY"])
    )
    p = shrunk.mean() / 2
    assert table["info"].to_list() == [None, pytest.approx(shrunk.var() / (2 * p * (1 - p)), abs=1e-6), None]
    assert table["status"].to_list() == ["kept", "low_info", "kept"]
    assert "INFO not checked for 1" in caplog.text
    assert "INFO estimated" in caplog.text


def test_estimated_info_allows_for_haploid_males(qc, tmp_path):
    alleles = np.random.default_rng(0).random(4000) < 0.3
    cells = "\t".join(f"{int(a)}:{0.3 + 0.7 * (a - 0.3):.3f}" for a in alleles)
    header = "#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\t" + "\t".join(
        f"P{i}" for i in range(4000)
    )
    (tmp_path / "x.vcf").write_text(
        f"##fileformat=VCFv4.2\n{header}\nX\t9000000\t.\tA\tG\t.\t.\t.\tGT:DS\t{cells}\n"
    )
    assert qc(tmp_path / "x.vcf")["info"][0] == pytest.approx(0.49, abs=0.02)


def test_a_fasta_puts_the_reference_allele_first(export, qc, tmp_path):
    (tmp_path / "ref.fa").write_text(">1\nACGTACGT\n")
    truth = Sample(["1:1:A:G", "1:2:C:T", "1:3:A:C"], [[0, 0, 1], [0, 1, 0], [1, 1, 1]])
    genotypes = Genotypes(
        truth.swapped([False, True, False]).write(tmp_path / "in.bed"), fasta=tmp_path / "ref.fa"
    )
    assert_same(export(genotypes), truth.take([0, 1]))
    assert qc(genotypes)["af"][1] == pytest.approx(1 / 6)
    assert column(tmp_path / "out.outcomes.tsv", "variant", "status")["1:3:A:C"] == "ref_mismatch"


DOSAGES = st.sampled_from([0, 0.5, 1, 1.5, 2, np.nan]) | st.floats(0, 2, width=32)


@pytest.mark.slow
@settings(max_examples=20)
@given(
    pattern=st.lists(DOSAGES, min_size=7, max_size=60),
    shape=st.tuples(st.integers(1, 400), st.integers(4, 400)),
    chosen=st.lists(st.tuples(st.integers(0, 400), st.booleans()), min_size=1, max_size=20),
    n_chosen=st.sampled_from([150, 64, 1]),
)
def test_kernels_equal_their_plain_forms(monkeypatch, pattern, shape, chosen, n_chosen):
    monkeypatch.setattr(dosages, "_SMALL", 0)
    values = np.resize(np.array(pattern, np.float32), shape)
    packed, sums = dosages.pack(values)
    for fast, plain in zip((packed, sums), dosages.pack_plain(values), strict=True):
        np.testing.assert_array_equal(fast, plain)
    np.testing.assert_array_equal(dosages.pack(2 - values)[0], dosages.swap_alleles(packed))
    rows, swap = (np.resize(own, n_chosen) for own in zip(*chosen, strict=True))
    rows, people = rows % (shape[0] + 1) - 1, slice(3, 500)
    np.testing.assert_array_equal(
        dosages.gather(packed, rows, swap, people), dosages.gather_plain(packed, rows, swap, people)
    )


@pytest.mark.slow
def test_sums_of_many_people_do_not_overflow():
    values = np.repeat(np.float32([[2], [1.9999], [0.0255]]), 200_000, axis=1)
    np.testing.assert_array_equal(dosages.pack(values)[1], dosages.pack_plain(values)[1])


def test_a_fasta_that_fits_few_variants_stops(export, tmp_path):
    (tmp_path / "ref.fa").write_text(">1\n" + "A" * 40 + "\n")
    sample = Sample([f"1:{pos}:{'A:G' if pos % 2 else 'C:T'}" for pos in range(1, 41)], np.ones((40, 2)))
    with pytest.raises(UserError, match="20 of 40 variants have neither allele"):
        export(Genotypes(sample.write(tmp_path / "in.vcf"), fasta=tmp_path / "ref.fa"))


def test_people_are_named_alike_in_all_files(export, tmp_path):
    Sample(["1:5:A:G"], [[0, 1]]).write(tmp_path / "chr1.bed")
    Sample(["X:5:A:G"], [[2]]).write(tmp_path / "chrX.bed")
    (tmp_path / "chr1.fam").write_text("a 1 0 0 0 -9\nb 1 0 0 0 -9\n")
    (tmp_path / "chrX.fam").write_text("b 1 0 0 0 -9\n")
    expected = Sample(["1:5:A:G", "X:5:A:G"], [[0, 1], [np.nan, 2]], ["a_1", "b_1"])
    assert_same(export([tmp_path / "chr1.bed", tmp_path / "chrX.bim"]), expected)
