"""Raw data of 23andMe and the like gives what a VCF of the same people does."""

import csv
import gzip
import io
import zipfile
from dataclasses import replace

import numpy as np
import pytest
from polars.testing import assert_frame_equal

import genoprep
from cohorts import PLAIN_PAIRS, Sample, assert_same, random_sample, read_patches
from genoprep import Genotypes, UserError
from plink_clumps import write_bed
from populations import drifted
from raw_data import HEADERS, rows_of, write_raw

NAN = float("nan")
PAIRS = [*PLAIN_PAIRS, "AT", "GC", ["A", "AT"], ["CTT", "C"]]
SAMPLE = random_sample(1, 120, 3, ("1", "2", "X"), np.array(PAIRS, object), missing=0.05)
SAMPLE = replace(SAMPLE, dosages=np.where(np.arange(120)[:, None] % 3, SAMPLE.dosages, 2 - SAMPLE.dosages))
ROWS = [("rs1", "1", 100, "AA"), ("rs2", "1", 200, "CT"), ("i3", "2", 300, "--"), ("rs4", "X", 400, "G")]
NAMES = ["1:100:G:A", "1:200:T:C", "2:300:A:C", "X:400:A:G"]


def write_people(folder, sample):
    companies = zip(sample.people, HEADERS, strict=False)
    return [write_raw(folder / f"{p}.txt", rows_of(sample, i), c) for i, (p, c) in enumerate(companies)]


def read(path, names, **options):
    return Genotypes(path, **options).read(names)


@pytest.mark.parametrize("people", [[0], [1], [0, 1, 2]])
def test_every_way_to_a_patch_set_gives_the_dosages_of_a_vcf(tmp_path, people):
    listed = SAMPLE.write_list(tmp_path / "list.txt")
    genoprep.patchify(SAMPLE.write(tmp_path / "all.vcf"), variants=listed, output=tmp_path / "run")
    files = write_people(tmp_path, sample := SAMPLE.take_people(people))
    genoprep.convert(files, output=tmp_path / "store")
    for source in files, tmp_path / "store":
        genoprep.patchify(source, like=tmp_path / "run", output=tmp_path / "like", force=True)
        assert_same(read_patches(tmp_path / "like"), sample)
    exported = genoprep.export(sample.write(tmp_path / "own.vcf"), variants=listed)
    assert_frame_equal(genoprep.export(files, variants=listed), exported)


@pytest.mark.parametrize("flipped", [False, True])
def test_weights_count_their_allele_in_either_order_and_on_either_strand(tmp_path, flipped):
    snps = SAMPLE.take([i for i, (*_, ref, alt) in enumerate(SAMPLE.records) if len(ref) == len(alt)])
    wanted = snps.swapped(np.arange(len(snps.variants)) % 2 == 0)
    weights = wanted.flipped(flipped).write_sumstats(tmp_path / "weights.tsv", frequencies=False)
    np.testing.assert_array_equal(read(write_people(tmp_path, snps)[0], weights)[0], wanted.dosages[:, 0])


def test_a_letter_that_fits_neither_allele_gives_no_dosage(tmp_path):
    rows = [*ROWS, ("rs5", "3", 500, "TT"), ("rs6", "3", 600, "CC"), ("rs7", "3", 700, "AC")]
    names = [*NAMES, "3:500:A:G", "3:600:CT:C", "3:700:A:G"]
    got = read(write_raw(tmp_path / "me.txt", rows), names)
    np.testing.assert_array_equal(got, [[2, 1, NAN, 2, NAN, NAN, NAN]])


def test_people_of_different_chips_are_one_cohort(tmp_path):
    other = [("rs1", "1", 100, "GG"), ("rs2", "1", 200, "AA"), ("rs9", "1", 900, "CC")]
    files = [write_raw(tmp_path / "ann.txt", ROWS), write_raw(tmp_path / "bob.txt", other, "ancestry")]
    Sample(["1:100:G:A", "1:900:T:C"], [[1], [0]], ["cy"]).write(tmp_path / "cy.vcf")
    (tmp_path / "list.txt").write_text("rsid\tchromosome\tposition\tallele1\tallele2\nrs1\t1\t100\tA\tG\n")
    expected = [[1, NAN, 0], [2, 1, NAN], [0, NAN, 2]]
    names = [*NAMES[:2], "1:900:T:C"]
    np.testing.assert_array_equal(read(files, names), expected[1:])
    assert Genotypes(tmp_path).samples == ["cy", "ann", "bob"]
    np.testing.assert_array_equal(read(tmp_path, names), expected)
    assert Genotypes(files).variants()["variant"][:3].to_list() == ["1:100:A:G", "1:200:C:T", "1:900:C:."]


def test_sex_chromosomes_and_repeated_positions(tmp_path):
    rows = [("rs1", "XY", 70_000, "AG"), ("rs2", "X", 5 * 10**6, "T"), ("rs3", "Y", 9, "C")]
    rows += [("rs4", "MT", 9, "A"), ("i5", "1", 5, "--"), ("rs5", "1", 5, "GG"), ("rs8", "1", 5, "DI")]
    rows += [("rs6", "1", 6, "GG"), ("i6", "1", 6, "AG"), ("rs7", "1", 7, "A-")]
    names = ["X:70000:A:G", "X:5000000:C:T", "Y:9:C:T", "MT:9:G:A", "1:5:A:G", "1:6:A:G", "1:7:A:G"]
    for company in HEADERS:
        path = write_raw(tmp_path / "me.txt", rows, company)
        np.testing.assert_array_equal(read(path, names), [[1, 2, 0, 2, 2, NAN, NAN]])
        assert Genotypes(path).variants()["id"][:3].to_list() == ["rs5", "rs8", "rs6"]


def test_an_indel_is_found_by_its_rsid_or_place_if_nothing_speaks_against_it(tmp_path):
    rows = [("rs1", "1", 104, "II"), ("rs2", "1", 201, "DD"), ("i3", "1", 301, "II"), ("i4", "1", 400, "II")]
    names = ["1:100:ATTTT:A", "1:200:A:AT", "1:300:A:AT", "1:300:A:ATT", "1:400:C:CA"]
    rows.append(("rs5", "1", 500, "DI"))
    ids = ["rs1", "rs20", "rs30", "rs31", "rs4", "rs5"]
    wanted = Sample([*names, "1:500:GA:G"], np.ones((6, 1)), ids=ids)
    got = read(write_raw(tmp_path / "me.txt", rows), wanted.write_sumstats(tmp_path / "weights.tsv"))
    np.testing.assert_array_equal(got, [[0, NAN, NAN, NAN, 2, 1]])


def resaved(text, delimiter):
    """As a spreadsheet saves it, with every row padded and the comments in quotes where they need them."""
    rows = [[*line.split("\t"), "", "", ""][:4] for line in text.splitlines()]
    csv.writer(out := io.StringIO(), delimiter=delimiter).writerows(rows)
    return out.getvalue().encode("utf-8-sig")


def zipped(text):
    with zipfile.ZipFile(out := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("README.txt", "Your data")
        archive.writestr("genome_v5_Full.txt", text)
    return out.getvalue()


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("me.txt.gz", lambda text: gzip.compress(text.encode())),
        ("me.zip", zipped),
        ("me.csv", lambda text: resaved(text, ",")),
        ("me.CSV", lambda text: resaved(text, ";")),
        ("me", lambda text: resaved(text, "\t")),
        ("me.txt", lambda text: text.replace("# rsid\tchromosome\tposition\tgenotype\n", "").encode()),
    ],
)
def test_files_as_users_have_them(tmp_path, name, save):
    (tmp_path / name).write_bytes(save(write_raw(tmp_path / "clean.txt", ROWS).read_text()))
    assert repr(Genotypes(tmp_path / name)).startswith("<Genotypes of 1 people on GRCh37")
    assert Genotypes(tmp_path / name).samples == ["me"]
    np.testing.assert_array_equal(read(tmp_path / name, NAMES), [[2, 1, NAN, 2]])


@pytest.mark.parametrize(
    ("name", "spoil", "message"),
    [
        ("me.txt", lambda text: text.replace("CT", "CX").encode(), "me.txt, line 7: 'CX' is no genotype"),
        ("me.zip", lambda text: zipped(text.replace("200", "2E+08")), r"me.zip \(genome.*line 7: '2E\+08'"),
        ("me.txt", lambda text: text[:-4].encode(), "cut off"),
        ("me.txt", lambda text: text.encode("utf-16"), "not UTF-8"),
        ("me.txt", lambda text: text.replace("build 37", "build 36").encode(), "on NCBI36 and .* on GRCh37"),
        ("clean.zip", zipped, "would both be the person 'clean'"),
    ],
)
def test_faults_are_named(tmp_path, name, spoil, message):
    (tmp_path / name).write_bytes(spoil(write_raw(tmp_path / "clean.txt", ROWS).read_text()))
    with pytest.raises(UserError, match=message):
        Genotypes(tmp_path).variants()


def test_sites_that_a_chip_lacks_are_never_taken_for_the_reference(tmp_path):
    (tmp_path / "list.txt").write_text("\n".join([*NAMES, "1:999:A:G"]))
    options = {"variants": tmp_path / "list.txt", "absent_as_ref": True, "min_coverage": 0}
    genoprep.patchify(write_raw(tmp_path / "me.txt", ROWS), output=tmp_path / "out", **options)
    assert read_patches(tmp_path / "out").variants == NAMES


@pytest.mark.parametrize("strand", "+-")
def test_lifting_turns_a_homozygote_with_its_strand(tmp_path, strand):
    chain = f"chain 1 1 1000 + 0 1000 1 2000 {strand} 500 1500 1\n1000\n\n"
    (tmp_path / "lift.chain").write_text(chain)
    path = write_raw(tmp_path / "me.txt", [*ROWS[:2], ("rs3", "1", 300, "TT")], "myheritage")
    path.write_text(path.read_text().replace("build37", ""))
    names = {"+": ["1:600:G:A", "1:700:T:C", "1:800:T:A"], "-": ["1:1401:C:T", "1:1301:A:G", "1:1201:A:T"]}
    np.testing.assert_array_equal(read(path, names[strand], chain=tmp_path / "lift.chain"), [[2, 1, 0]])


def test_one_person_is_projected_as_from_a_vcf(tmp_path):
    variants, calls = drifted(np.random.default_rng(0), np.arange(61) % 2, 300, 0.1)
    calls[::20, -1] = np.nan
    write_bed(tmp_path / "panel.bed", variants, calls[:, :-1])
    person = Sample([f"1:{pos}:A:G" for pos in variants["pos"]], calls[:, -1:])
    files = write_people(tmp_path, person), person.write(tmp_path / "own.vcf")
    tables = [genoprep.pca(own, reference=tmp_path / "panel.bed", components=3) for own in files]
    assert_frame_equal(*tables, abs_tol=1e-5)


@pytest.mark.parametrize("people", [[0], [0, 1, 2]])
def test_a_published_score_is_that_from_a_vcf(tmp_path, people):
    weights = SAMPLE.swapped(np.arange(120) % 2 == 0)
    weights = [weights.write_sumstats(tmp_path / "weights.tsv", beta=np.linspace(0.1, 2, 120))]
    files = write_people(tmp_path, sample := SAMPLE.take_people(people))
    expected = genoprep.score(sample.write(tmp_path / "own.vcf"), weights=weights)
    assert expected["score"].null_count() == 0
    assert_frame_equal(genoprep.score(files, weights=weights), expected)
