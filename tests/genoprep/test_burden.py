import subprocess
from shutil import which

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner

import genoprep
from genoprep import Genotypes, UserError
from genoprep._internal.base.tables.text import tsv_bytes
from genoprep._internal.burdens import counting
from genoprep._internal.burdens.counts import UNKNOWN, Counts
from genoprep._internal.cli import main

PEOPLE = [f"P{i}" for i in range(120)]
HEADER = """##fileformat=VCFv4.2
##contig=<ID=1>
##contig=<ID=2>
##INFO=<ID=END,Number=1,Type=Integer,Description="">
##FORMAT=<ID=GT,Number=1,Type=String,Description="">
#CHROM POS ID REF ALT QUAL FILTER INFO FORMAT"""
BED = "chr1 100 200 A\nchr1 300 400 A\nchr1 350 500 B\nchr2 100 200 C9orf\nchr3 100 200 D\n"
UNCALLED = {9: "./."}
# Each record has everybody's call, and those of the exceptions. P9 has no call in A.
TRAINING = [
    ("1 100 . A G", "0/0", {0: "0/1"} | UNCALLED),  # a base before the interval
    ("1 101 rs1 A G", "0/0", {1: "0/1"} | UNCALLED),
    ("1 120 rs2 C T,G", "0/0", dict.fromkeys(range(20, 50), "0/1") | {2: "0/2"} | UNCALLED),  # T is common
    ("1 150 . G A,C", "1/1", {3: "0/1", 4: "1/2"} | UNCALLED),  # REF is rare
    ("1 200 . T C", "0/0", {5: "1/1", 6: "./."} | UNCALLED),
    ("1 250 . T C", "0/0", {0: "0/1"} | UNCALLED),  # between the exons
    ("1 299 . TAA T", "0/0", {7: "0/1"} | UNCALLED),  # it reaches into one
    ("1 360 . G C", "0/0", {1: "0/1"} | UNCALLED),  # in both genes
    ("1 450 . G C", "0/0", {9: "0/1"}),
    ("2 150 . A C", "0/0", {8: "0/1"}),
]
EXPECTED = {
    "A": [0, 2, 1, 1, 1, 2, 0, 1, 0, None] + [0] * 110,
    "B": [0, 1, 0, 0, 0, 0, 0, 0, 0, 1] + [0] * 110,
    "C9orf": [0] * 8 + [1] + [0] * 111,
    "D": [None] * 120,
}


def write(path, text):
    path.write_text(text)
    return path


def vcf(path, records, people=PEOPLE):
    """A record's site may end in its FILTER and INFO."""
    lines = [" ".join([HEADER, *people])]
    for site, usual, others in records:
        fixed = [*site.split(), "PASS", "."][:7] if site.count(" ") == 4 else site.split()
        calls = [others.get(i, usual) for i in range(len(people))]
        lines.append(" ".join([*fixed[:5], ".", *fixed[5:], "GT", *calls]))
    return write(path, "\n".join([*lines, ""]).replace(" ", "\t"))


def alone(path, *records):
    return vcf(path, [(site, call, {}) for site, call in records], [path.name.split(".")[0]])


def variants_of(person, folder):
    """A one-person VCF with the records of `TRAINING` at which they are not 0/0."""
    calls = [(site, others.get(person, usual)) for site, usual, others in TRAINING]
    return alone(
        folder / f"P{person}.vcf", *(each for each in calls if each[1] != "0/0"), ("2 9 . A C", "0/1")
    )


def columns(table):
    return table.drop("IID").to_dict(as_series=False)


@pytest.fixture(scope="module")
def training(tmp_path_factory):
    folder = tmp_path_factory.mktemp("training")
    sets = write(folder / "genes.bed", BED.replace(" ", "\t"))
    genoprep.burden(vcf(folder / "all.vcf", TRAINING), sets=sets, output=folder / "burden.tsv")
    return folder


@pytest.fixture
def like(training):
    def like(genotypes, **options):
        return genoprep.burden(genotypes, like=training / "burden.tsv", **options)

    return like


def test_rare_alleles_are_counted_as_by_hand(training):
    table = pl.read_csv(training / "burden.tsv", separator="\t", null_values="NA")
    assert table["IID"].to_list() == PEOPLE
    assert columns(table) == EXPECTED
    outcomes = pl.read_csv(training / "burden.outcomes.tsv", separator="\t", null_values="NA")
    assert outcomes.filter(variant="1:150:G:A").row(0) == ("A", "1:150:G:A", "G", 2, "kept")
    assert outcomes.filter(status="common")["variant"].to_list() == ["1:120:C:T"]


def test_the_result_is_the_same_a_set_and_a_few_people_at_a_time(training, like, monkeypatch):
    monkeypatch.setattr(counting, "_PASS_CELLS", 120)
    monkeypatch.setattr(counting, "_PART_CELLS", 30)
    assert columns(like(training / "all.vcf")) == EXPECTED


@pytest.mark.parametrize("most", [0, 9, 999, 20_000])
def test_counts_are_written_as_their_frame_would_be(most):
    copies = np.random.default_rng(0).choice([0, most // 2, most, UNKNOWN], (3, 4)).astype(np.uint16)
    counts = Counts(pl.Series("IID", ["a", "=1+1", 'b "c"', "NA"]), pl.Series(["A", "@B", "C d"]), copies)
    assert tsv_bytes(counts.header()) + counts.lines() == tsv_bytes(counts.frame())


def test_the_command_writes_the_file_that_the_function_does(training, like, tmp_path, monkeypatch):
    monkeypatch.setattr(counting, "_PART_CELLS", 30)
    like(training / "all.vcf", output=tmp_path / "function.tsv")
    words = [training / "all.vcf", "--like", tmp_path / "function.tsv", "-o", tmp_path / "command.tsv"]
    assert CliRunner().invoke(main, ["burden", *map(str, words)]).exit_code == 0
    assert (tmp_path / "command.tsv").read_bytes() == (tmp_path / "function.tsv").read_bytes()


@pytest.mark.parametrize("person", [1, 2, 3, 4, 5, 9, 20])
def test_one_person_alone_has_the_burden_they_have_among_all(like, tmp_path, person):
    own = like(variants_of(person, tmp_path), absent_as_ref=True)
    assert columns(own) == {name: [values[person]] for name, values in EXPECTED.items()}


def test_a_gene_without_a_record_is_unknown_unless_the_user_vouches_for_it(like, tmp_path, caplog):
    assert columns(like(variants_of(2, tmp_path))) == {"A": [1], "B": [None], "C9orf": [None], "D": [None]}
    assert "--absent-as-ref" in caplog.text


def test_the_frequencies_are_those_of_training(like, tmp_path, caplog):
    records = [
        ("1 110 . A T", "0/1", {0: "0/0"}),  # never seen, and in nearly everyone here
        ("1 120 . C T", "0/0", {0: "0/1"}),  # common in training, and in one person here
        ("1 130 . C T LowQual .", "0/1", {}),
    ]
    assert like(vcf(tmp_path / "new.vcf", records))["A"].to_list() == [0] + [1] * 119
    assert "1:110:A:T" in caplog.text


def test_a_gvcf_shows_what_was_sequenced_and_a_rare_reference(like, tmp_path):
    blocks = [
        ("1 1 . A <NON_REF> . END=400", "0/0"),
        ("1 401 . A <NON_REF> . END=999", "./."),
        ("2 1 . A <NON_REF> . END=110", "0/0"),
    ]
    assert columns(like(alone(tmp_path / "G.g.vcf", *blocks))) == {
        "A": [2],
        "B": [None],
        "C9orf": [None],
        "D": [None],
    }
    blocks[0] = "1 1 . A <NON_REF> . END=149", "0/0"
    blocks[1:2] = [("1 150 . G A,<NON_REF>", "1/1"), ("1 151 . A <NON_REF> . END=999", "0/0")]
    path = alone(tmp_path / "G.g.vcf", *blocks)
    genoprep.convert(path, output=tmp_path / "store")
    for genotypes in path, tmp_path / "store":
        assert columns(like(genotypes)) == {"A": [0], "B": [0], "C9orf": [None], "D": [None]}


@pytest.mark.slow
def test_a_file_for_each_person_gives_what_one_for_all_does(training, tmp_path):
    people = [*range(10), *range(20, 30)]
    files = [variants_of(person, tmp_path) for person in people]
    table = genoprep.burden(files, sets=training / "genes.bed", max_maf=0.06, absent_as_ref=True)
    assert columns(table) == {name: [values[i] for i in people] for name, values in EXPECTED.items()}


@pytest.mark.skipif(not which("plink1.9"), reason="needs plink1.9")
def test_the_order_of_a_bim_does_not_matter(training, tmp_path):
    """PLINK 1.9 puts the minor allele first, so at 1:150 it turns them."""
    records = [each for each in TRAINING if "," not in each[0]]
    records.insert(2, ("1 150 . G A", "1/1", {3: "0/1"} | UNCALLED))
    path, sets = vcf(tmp_path / "all.vcf", records), training / "genes.bed"
    command = ["plink1.9", "--vcf", path, "--const-fid", "--make-bed", "--out", tmp_path / "all"]
    subprocess.run(command, check=True, capture_output=True)
    from_vcf, from_bed = (genoprep.burden(each, sets=sets) for each in (path, tmp_path / "all.bed"))
    assert from_vcf["A"][:5].to_list() == [0, 2, 0, 1, 0]
    assert from_bed.equals(from_vcf)
    assert genoprep.burden(path, like=from_bed).equals(from_vcf)
    assert genoprep.burden(tmp_path / "all.bed", like=from_vcf).equals(from_vcf)
    one = Genotypes(tmp_path / "all.bed", keep=pl.DataFrame({"IID": ["P5"]}))
    assert genoprep.burden(one, like=from_bed).equals(from_vcf[5])


def test_force_replaces_the_burdens_of_a_new_cohort(like, tmp_path):
    like(variants_of(1, tmp_path), output=tmp_path / "new.tsv")
    like(variants_of(2, tmp_path), output=tmp_path / "new.tsv", force=True)
    assert "P2" in (tmp_path / "new.tsv").read_text()


def test_masks_of_regenie(training, tmp_path):
    files = {
        "sets": "A 1 101 rs1,chr1:120:C:G,1:200:T:C,1:360:G:C,rs77\nC 2 150 2:150:A:C\n",
        "anno_file": "rs1 A d1 LoF\nchr1:120:C:G A d1 missense\n1:200:T:C A d2 LoF\nrs77 A d2 LoF\n",
        "mask_def": "M1 LoF\nM2 LoF,missense\nM3 NULL\n",
    }
    given = {name: write(tmp_path / name, text) for name, text in files.items()}
    table = genoprep.burden(training / "all.vcf", **given, output=tmp_path / "masks.tsv")
    assert columns(table[:6]) == {
        "A.M1": [0, 1, 0, 0, 0, 2],
        "A.M2": [0, 1, 1, 0, 0, 2],
        "A.M3": [0, 1, 0, 0, 0, 0],
        "C.M3": [0] * 6,
    }
    assert "A.M1\trs77\tNA\tNA\tabsent" in (tmp_path / "masks.outcomes.tsv").read_text()

    new = alone(tmp_path / "N.vcf", ("1 101 . A G", "0/1"), ("1 105 rs77 A G", "0/1"), ("1 107 . A T", "0/1"))
    assert genoprep.burden(new, like=table)["A.M1"].item() == 2
    write(given["sets"], "A 1 107 1:107:A:T\n")
    write(given["anno_file"], "1:107:A:T A LoF\n")
    assert genoprep.burden(new, like=table, **given)["A.M1"].item() == 3


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1\t100\t200\n", "BED record with a name"),
        ("1\t200\t100\tA\n", "line 1"),
        ("7\t100\t200\tA\n", "no variant of any set"),
        ("A 1 101 rs1\nB 1 rs2\nC 1 5 rs3\n", "line 2"),
        ("A 1 101 rs1\nA 1 120 rs2\n", "two columns named A"),
    ],
)
def test_bad_sets_are_refused(training, tmp_path, text, message):
    with pytest.raises(UserError, match=message):
        genoprep.burden(training / "all.vcf", sets=write(tmp_path / "sets.txt", text))


def test_one_person_cannot_set_the_frequencies(training, tmp_path):
    with pytest.raises(UserError, match="--like"):
        genoprep.burden(variants_of(1, tmp_path), sets=training / "genes.bed")


@pytest.fixture
def patches(training, tmp_path):
    """Of a chip, on other people than the exomes in part, and in another order."""
    people = ["X", *PEOPLE[9::-1]]
    chip = vcf(tmp_path / "chip.vcf", [("1 50 . A G", "0/1", {}), ("1 900 . A G", "1/1", {})], people)
    wanted = pl.DataFrame({"variant": ["1:50:A:G", "1:900:A:G"]})
    genoprep.patchify(chip, variants=wanted, burden=training / "burden.tsv", output=tmp_path / "patches")
    return tmp_path / "patches"


def test_a_burden_joins_the_patch_of_its_gene(patches):
    assert pl.read_csv(patches / "variants.tsv", separator="\t")["variant", "patch"].rows() == [
        ("1:50:A:G", "1:1-250000"),
        ("1:250:BURDEN:<A>", "1:1-250000"),
        ("1:425:BURDEN:<B>", "1:1-250000"),
        ("1:900:A:G", "1:1-250000"),
        ("2:150:BURDEN:<C9orf>", "2:1-250000"),
        ("3:150:BURDEN:<D>", "3:1-250000"),
    ]
    stored = np.load(patches / "dosages.npy")
    assert stored[:, 1].tolist() == [255, 255, 0, 127, 0, 254, 127, 127, 127, 254, 0]
    assert stored[2].tolist() == [127, 0, 0, 254, 127, 255]


def test_a_new_cohort_needs_burdens_with_the_frequencies_of_training(training, patches, tmp_path):
    def patchify(**options):
        genoprep.patchify(tmp_path / "chip.vcf", like=patches, output=tmp_path / "new", force=True, **options)
        return np.load(tmp_path / "new/dosages.npy")

    with pytest.raises(UserError, match="genoprep burden EXOMES --like"):
        patchify()
    with pytest.raises(UserError, match="other frequencies"):
        patchify(burden=genoprep.burden(training / "all.vcf", sets=training / "genes.bed", max_maf=0.2))
    same = patchify(burden=genoprep.burden(training / "all.vcf", like=patches))
    np.testing.assert_array_equal(same, np.load(patches / "dosages.npy"))
    assert (patchify(no_burden=True) == [127, 255, 255, 254, 255, 255]).all()
