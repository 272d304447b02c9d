"""Call rates, Hardy-Weinberg equilibrium, and the QC of people."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from polars.testing import assert_frame_equal

import genoprep
from cohorts import Sample, random_sample, read, read_patches
from genoprep import Genotypes
from genoprep._internal.base.jit import kernel
from genoprep._internal.cli import main
from genoprep._internal.selection.hardy_weinberg import exact_p
from peers import peer
from populations import drifted


def named(dosages, chrom="1"):
    return Sample([f"{chrom}:{3_000_000 + 1000 * i}:A:G" for i in range(len(dosages))], dosages)


def joined(*samples):
    return Sample([name for s in samples for name in s.variants], np.vstack([s.dosages for s in samples]))


def statuses(sample, folder, suffix=".bed", **options):
    return genoprep.qc(sample.write(folder / f"a{suffix}"), **options)["status"].to_list()


def sexes(male):
    return pl.DataFrame({"IID": [f"P{i}" for i in range(len(male))], "sex": np.where(male, "M", "F")})


def plink_table(path):
    header, *rows = (line.split() for line in path.read_text().splitlines())
    return pl.DataFrame(rows, header, orient="row")


@pytest.fixture
def faulty():
    sample = random_sample(people=200)
    sparse = np.where(np.arange(200) % 10, np.nan, sample.dosages[0])
    return sample.plus("2:9000000:A:G", np.ones(200)).plus("2:9100000:A:G", sparse)


@pytest.mark.parametrize("suffix", [".bed", ".vcf", ".bgen"])
def test_a_variant_that_is_all_heterozygous_or_mostly_missing_is_dropped(faulty, tmp_path, suffix):
    assert statuses(faulty, tmp_path, suffix) == ["kept"] * 40 + ["hwe_excess", "low_call_rate"]
    assert statuses(faulty.take([40, 41]), tmp_path, suffix) == ["hwe_excess", "low_call_rate"]
    assert set(statuses(faulty, tmp_path, suffix, hwe=0, call_rate=0)) == {"kept"}


def test_the_table_selects_the_kept_variants(faulty, tmp_path):
    genoprep.qc(bed := faulty.write(tmp_path / "a.bed"), output=tmp_path / "qc.tsv")
    assert genoprep.export(bed, variants=tmp_path / "qc.tsv").columns[1:] == faulty.variants[:40]


@pytest.mark.slow
def test_prepare_applies_both_filters_in_every_cohort(faulty, tmp_path):
    clean = replace(faulty, dosages=faulty.dosages[[*range(40), 3, 4]])
    cohorts = [clean.write(tmp_path / "a.bed"), faulty.write(tmp_path / "b.bed")]
    sumstats = clean.write_sumstats(tmp_path / "gwas.tsv")
    genoprep.prepare(sumstats=sumstats, cohorts=cohorts, p=[5e-8], output=tmp_path / "study")
    for name in "genome", "p5e-8":
        assert read_patches(tmp_path / "study/a" / name).variants == faulty.variants[:40]
    assert read(tmp_path / "study/outcomes.tsv")["status"][40:].to_list() == ["hwe_excess", "low_call_rate"]


def test_p_is_that_of_plink2(tmp_path):
    rng = np.random.default_rng(0)
    calls = [rng.choice(3, 301, p=rng.dirichlet([4, 2, 0.5])) for _ in range(150)]
    sample = named(np.where(rng.random((150, 301)) < 0.05, np.nan, calls))
    peer(
        "plink2",
        "--bfile",
        sample.write(tmp_path / "a.bed").with_suffix(""),
        "--hardy",
        "--out",
        tmp_path / "a",
    )
    expected = read(tmp_path / "a.hardy")["P"].to_numpy()
    assert expected.min() < 1e-20
    np.testing.assert_allclose(genoprep.qc(tmp_path / "a.bed")["hwe_p"], expected, rtol=2e-5)


@pytest.mark.slow
def test_the_compiled_test_agrees_and_survives_a_biobank():
    counts = np.array(
        [[100, 11, 21], [1, 1, 1], [9, 0, 0], [500_000, 250_900, 500_000], [10**6] * 3]
    ).T.copy()
    p = kernel(exact_p)(*counts)
    np.testing.assert_allclose(p, exact_p(*counts))
    assert p == pytest.approx([0.000919, 1, 1, 0.011, 0], rel=0.02)  # the first is from Wigginton


def test_mixed_ancestries_and_inbred_lines_lose_nothing_unless_asked(tmp_path):
    rng = np.random.default_rng(1)
    mixed = drifted(rng, np.arange(600) % 2, 200, 0.3)[1]
    for calls in mixed, 2 * rng.integers(2, size=(200, 600)):
        assert set(statuses(named(calls), tmp_path, maf=0)) <= {"kept", "low_maf"}
        assert statuses(named(calls), tmp_path, hwe_deficit=True).count("hwe_deficit") > 20


def test_crosses_lose_only_what_their_design_cannot_give(tmp_path):
    rng = np.random.default_rng(2)
    backcross = np.vstack([rng.integers(2, size=(100, 400)), np.ones(400)])
    assert statuses(named(backcross), tmp_path) == ["kept"] * 100 + ["hwe_excess"]
    hybrids = rng.random((100, 400)) < rng.uniform(0.3, 1, (100, 1))
    assert set(statuses(named(hybrids), tmp_path)) == {"kept"}


def test_uncertain_dosages_and_a_few_people_lose_nothing(tmp_path):
    blurred = replace(named(np.random.default_rng(3).uniform(0.6, 1.4, (1, 200))), info=["R2=0.9"])
    assert statuses(blurred, tmp_path, ".vcf") == ["kept"]
    assert statuses(named([[1, 1, 1, np.nan], [1, np.nan, 1, np.nan]]), tmp_path) == ["kept", "low_call_rate"]


def test_x_is_tested_in_females_and_y_is_asked_of_males(tmp_path):
    rng, male = np.random.default_rng(4), np.arange(400) % 2 == 0
    single = 2 * rng.integers(2, size=400)
    x = named(np.where(male, single, [rng.binomial(2, 0.5, 400), np.ones(400)]), "X")
    y = named([np.where(male, single, np.nan), np.where(np.arange(400) % 4, np.nan, single)], "Y")
    bed = joined(x, y, named([single], "MT")).write(tmp_path / "a.bed")
    table = genoprep.qc(Genotypes(bed, sex=sexes(male)), hwe_deficit=True)
    assert table["status"].to_list() == ["kept", "hwe_excess", "kept", "low_call_rate", "kept"]
    females = genoprep.qc(named(x.dosages[:, ~male]).write(tmp_path / "b.bed"))
    assert table["hwe_p"].to_list() == [*females["hwe_p"], None, None, None]
    assert set(genoprep.qc(bed, hwe_deficit=True)["status"]) == {"kept"}


@pytest.fixture
def people(tmp_path):
    """P0 is poorly called, P1 a mixture, P2 half homozygous, and P3 and P4 have each other's sex."""
    rng, male = np.random.default_rng(5), np.arange(80) % 2 == 0
    calls = random_sample(5, 1500, 81, missing=0.01).dosages
    calls[:600, 0], calls[:, 1] = np.nan, np.where(calls[:, 1] == calls[:, 80], calls[:, 1], 1)
    calls[:750, 2] = 2 * (calls[:750, 2] == 2)
    haplotypes = rng.random((2, 200, 80)) < 0.3
    x = haplotypes[0] * 1 + np.where(male, *haplotypes)
    bed = joined(named(calls[:, :80]), named(x, "X")).write(tmp_path / "a.bed")
    male[3:5] = male[4:2:-1].copy()
    fam = "".join(f"0 P{i} 0 0 {1 if is_male else 2} -9\n" for i, is_male in enumerate(male))
    bed.with_suffix(".fam").write_text(fam)
    return bed


def test_people_are_flagged_and_keep_takes_the_rest(people, tmp_path):
    words = ["qc", people, "-o", tmp_path / "qc.tsv", "--samples", tmp_path / "people.tsv"]
    for again in [], ["--force"]:
        result = CliRunner().invoke(main, list(map(str, words + again)))
        assert result.exit_code == 0, result.output
    table = read(tmp_path / "people.tsv")
    assert table.columns[:5] == ["IID", "call_rate", "heterozygosity", "sex", "status"]
    flagged = ["low_call_rate", "high_heterozygosity", "low_heterozygosity", "sex_mismatch", "sex_mismatch"]
    assert table["status"].to_list() == flagged + ["kept"] * 75
    assert table["sex"].to_list() == ["male", "female"] * 40
    assert_frame_equal(genoprep.qc_samples(people), table)
    for keep in tmp_path / "people.tsv", table:
        assert Genotypes(people, keep=keep).samples == table["IID"][5:].to_list()
    assert len(Genotypes(people, keep=table.select("IID", "status")).samples) == 80


def test_the_table_of_people_replaces_nothing_else(people, tmp_path):
    (tmp_path / "mine.tsv").write_text("IID\tage\nP0\t40\n")
    genoprep.qc(people, samples=(own := tmp_path / "people.tsv"))
    cases = [(people, tmp_path / "mine.tsv", "is not an output"), (people, tmp_path / "qc.tsv", "both name")]
    for genotypes, samples, message in [*cases, (Genotypes(people, keep=own), own, "is an input")]:
        with pytest.raises(genoprep.UserError, match=message):
            genoprep.qc(genotypes, output=tmp_path / "qc.tsv", samples=samples, force=True)
    assert not (tmp_path / "qc.tsv").exists()


def test_people_have_the_numbers_of_plink(people, tmp_path):
    for task in ["--missing", "--het"], ["--check-sex"]:
        peer("plink1.9", "--bfile", people.with_suffix(""), *task, "--out", tmp_path / "a")
    missing, het, sex = (plink_table(tmp_path / f"a.{name}") for name in ("imiss", "het", "sexcheck"))
    table = genoprep.qc_samples(people)
    np.testing.assert_allclose(table["call_rate"], 1 - missing["F_MISS"].cast(float), atol=1e-4)
    homozygous = het["O(HOM)"].cast(float) / het["N(NM)"].cast(float)
    np.testing.assert_allclose(table["heterozygosity"], 1 - homozygous, atol=1e-6)
    np.testing.assert_allclose(table["x_inbreeding"], sex["F"].cast(float), atol=0.02)


def test_a_rare_ancestry_and_inbred_lines_are_not_flagged(tmp_path):
    rng = np.random.default_rng(6)
    ancestral, majority = rng.uniform(0.1, 0.9, (2, 3000, 1))
    majority = rng.beta(3 * ancestral, 3 * (1 - ancestral))
    calls = rng.binomial(2, np.where(np.arange(100) < 2, ancestral, majority))
    for rare in calls, rng.binomial(2, np.where(np.arange(100) < 2, majority, ancestral)):
        table = genoprep.qc_samples(named(rare).write(tmp_path / "a.bed"))
        assert abs(np.log(table["heterozygosity"][0] / table["heterozygosity"][-1])) > 0.2
        assert set(table["status"]) == {"kept"}
    lines = np.where(
        rng.random((600, 100)) < rng.exponential(0.02, 100), 1, 2 * rng.integers(2, size=(600, 100))
    )
    bed = joined(named(lines[:500]), named(lines[500:], "X")).write(tmp_path / "b.bed")
    table = genoprep.qc_samples(Genotypes(bed, sex=sexes(np.zeros(100, bool))))
    assert set(table["status"]) == {"kept"}


@pytest.mark.parametrize(("person", "sex"), [("P6", "male"), ("P7", "female")])
def test_one_person_alone_has_a_sex(people, person, sex):
    row = genoprep.qc_samples(Genotypes(people, keep=[person])).row(0, named=True)
    assert (row["sex"], row["status"]) == (sex, "kept")
