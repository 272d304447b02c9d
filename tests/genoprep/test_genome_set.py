"""The patch set `genome`, which `prepare` writes. The thinning itself is tested in test_thinning.py."""

import json
from collections import Counter
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner

import genoprep
from cohorts import Sample, assert_same, column, random_sample, read, read_patches, write_in_any_format
from genoprep import UserError
from genoprep._internal.cli import main
from genoprep._internal.selection import candidates, survey

FIRST = random_sample(people=200)
SECOND = replace(FIRST, dosages=FIRST.dosages[:, ::-1], people=[f"Q{i}" for i in range(200)])
CALLS = FIRST.dosages
BETAS = np.linspace(-0.2, 0.19, 40) + 0.001
P = [1e-9, *[0.5] * 39]


@pytest.fixture
def prepare(tmp_path):
    """Prepares samples, or files, as the cohorts `a`, `b`, …, and returns the study."""

    def run(*cohorts, gwas=None, p=P, beta=0.1, **options):
        files = [
            each.write(tmp_path / f"{name}.vcf") if isinstance(each, Sample) else each
            for name, each in zip("abc", cohorts, strict=False)
        ]
        sumstats = gwas and gwas.write_sumstats(tmp_path / "gwas.tsv", p=p, beta=beta, frequencies=False)
        genoprep.prepare(sumstats=sumstats, cohorts=files, output=tmp_path / "study", force=True, **options)
        return tmp_path / "study"

    return run


def statuses(folder):
    return column(folder / "outcomes.tsv", "variant", "status")


@pytest.mark.parametrize(
    "kind", ["vcf", *(pytest.param(kind, marks=pytest.mark.slow) for kind in ("bed", "bgen", "store"))]
)
def test_every_variant_is_there_with_its_effect_for_alt(prepare, tmp_path, kind):
    turned, other = np.arange(40) % 3 == 0, np.arange(40) % 2 == 0
    second = write_in_any_format(SECOND.swapped(other).flipped(turned), tmp_path / "b", kind)
    study = prepare(FIRST, second, gwas=FIRST.swapped(turned), beta=np.where(turned, -BETAS, BETAS))
    for name, sample in (("a", FIRST), ("b", SECOND)):
        assert_same(read_patches(study / name / "genome"), sample)
        variants = read(study / name / "genome/variants.tsv")
        np.testing.assert_allclose(variants["beta"], BETAS)
        np.testing.assert_allclose(variants["neg_log_10_p_value"], -np.log10(P))
        np.testing.assert_allclose(variants["standard_error"][1:], abs(BETAS[1:]) / 0.67448975)
        np.testing.assert_allclose(variants["af"], sample.dosages.mean(axis=1) / 2, atol=1e-4)


@pytest.mark.slow
def test_the_thresholded_sets_are_the_same_with_and_without_it(prepare):
    def files(**options):
        study = prepare(FIRST, SECOND, gwas=FIRST, p=np.geomspace(1e-9, 0.9, 40), **options)
        return {path: path.read_bytes() for path in study.rglob("*.*") if path != study / "manifest.json"}

    without, both = files(genome_variants=0), files()
    assert without == {path: content for path, content in both.items() if path.parent.name != "genome"}
    assert len(both) == len(without) + 12


def test_variants_that_the_gwas_lacks_have_no_effect(prepare):
    gwas = FIRST.take([3, 25]).plus("1:7:A:G", CALLS[0])
    study = prepare(FIRST, gwas=gwas, p=1e-9)
    variants = read(study / "a/genome/variants.tsv")
    assert variants["variant"].to_list() == FIRST.variants
    assert variants["beta"].is_not_null().arg_true().to_list() == [3, 25]
    assert Counter(read(study / "a/genome/outcomes.tsv")["no_effect"]) == {"absent": 38, None: 2}
    assert json.loads((study / "manifest.json").read_text())["effects_in_genome"] == {"kept": 2, "absent": 1}


def test_without_a_gwas_it_is_the_only_set_and_is_returned(tmp_path):
    cohorts = [FIRST.write(tmp_path / "a.bed"), SECOND.swapped().write(tmp_path / "b.bed")]
    written = genoprep.prepare(cohorts=cohorts, output=tmp_path / "study")
    assert written == sorted(tmp_path.glob("study/*/*")) == [tmp_path / f"study/{c}/genome" for c in "ab"]
    assert_same(read_patches(written[1]), SECOND)
    assert "beta" not in read(written[0] / "variants.tsv")
    done = CliRunner().invoke(main, ["prepare", "--cohort", cohorts[0].as_posix(), "-o", f"{tmp_path}/again"])
    assert done.exit_code == 0
    assert_same(read_patches(tmp_path / "again/a/genome"), FIRST)


@pytest.mark.parametrize("hit", ["none", "rare"])
def test_a_gwas_without_a_usable_hit_still_gives_its_effects(prepare, caplog, hit):
    sample = FIRST.plus("3:5:A:G", np.arange(200) == 0)
    p = [0.5] * 40 + [1e-9 if hit == "rare" else 0.5]
    study = prepare(sample, gwas=sample, p=p)
    assert [path.name for path in study.glob("a/*")] == ["genome"]
    assert read(study / "a/genome/variants.tsv")["beta"].to_list() == [0.1] * 40
    assert "only the set genome" in caplog.text
    with pytest.raises(UserError, match=r"larger --p|left to clump"):
        prepare(sample, gwas=sample, p=p, genome_variants=0)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"genome_variants": 0}, "nothing to write"),
        ({"genome_variants": -1}, "at least 0"),
        ({"columns": {"beta": "B"}}, "Add --sumstats"),
        ({"maf": 0.45}, "No variant passes QC"),
    ],
)
def test_options_that_leave_nothing_to_do_are_refused(prepare, options, message):
    with pytest.raises(UserError, match=message):
        prepare(FIRST, **options)


def test_files_on_other_builds_stop_without_any_hit(prepare):
    with pytest.raises(UserError, match="builds probably differ"):
        prepare(FIRST, SECOND.shifted(17))
    with pytest.raises(UserError, match="builds probably differ"):
        prepare(FIRST, gwas=FIRST.shifted(17), p=0.5)


def test_a_cohort_with_mirrored_frequencies_stops(prepare):
    with pytest.raises(UserError, match="mirrored"):
        prepare(FIRST, replace(SECOND, dosages=2 - SECOND.dosages))


@pytest.mark.slow
def test_a_cohort_that_lacks_a_chromosome_without_hits_only_warns(prepare, tmp_path, caplog):
    files = [
        SECOND.take(range(20)).write(tmp_path / "b1.vcf"),
        SECOND.take(range(20, 40)).write(tmp_path / "b2.vcf"),
    ]
    study = prepare(FIRST.plus("X:5000000:A:G", CALLS[0]), files, gwas=FIRST)
    assert read_patches(study / "b/genome").variants == FIRST.variants
    assert "all on chromosome X" in caplog.text


def test_each_record_of_each_cohort_has_an_outcome(prepare):
    names = [f"1:{pos}:A:G" for pos in (10, 20, 30, 40, 50, 60, 10, 70)]
    rare = np.arange(200) == 0
    first = Sample(names[:7], [*CALLS[:3], rare, *CALLS[4:7]], info=["R2=0.9"] * 6 + ["R2=0.85"])
    second = Sample([names[i] for i in (0, 1, 2, 3, 5, 7)], SECOND.dosages[:6], SECOND.people)
    study = prepare(first, replace(second, info=["R2=0.9", "R2=0.3", *["R2=0.9"] * 4]))
    outcomes = read(study / "a/genome/outcomes.tsv")
    assert outcomes["variant"].to_list() == first.variants
    assert outcomes["status"].to_list() == [
        "kept",
        "low_info",
        "kept",
        "low_maf",
        "absent",
        "kept",
        "duplicate",
    ]
    assert outcomes["dropped_in"][4].endswith("b.vcf")
    assert list(statuses(study / "b/genome").values()) == [
        "kept",
        "low_info",
        "kept",
        "not_shared",
        "kept",
        "not_shared",
    ]
    assert_same(read_patches(study / "a/genome"), first.take([0, 2, 5]))
    assert_same(read_patches(study / "b/genome"), second.take([0, 2, 4]))


def test_a_row_that_fits_two_ways_gives_no_effect(prepare):
    sample = FIRST.plus("3:5:A:T", CALLS[0])
    study = prepare(sample, gwas=sample.flipped(np.arange(41) % 2 == 1), p=1e-9)
    variants = read(study / "a/genome/variants.tsv")
    assert variants["beta"].to_list() == [0.1] * 40 + [None]
    assert variants.row(-1, named=True)["neg_log_10_p_value"] is None
    assert read(study / "a/genome/outcomes.tsv")["no_effect"][-1] == "ambiguous_palindrome"


def test_a_palindrome_that_another_cohort_leaves_open_is_in_no_set(prepare):
    first, second = (sample.plus("3:5:A:T", np.arange(200) % 3) for sample in (FIRST, SECOND))
    study = prepare(first, replace(second.flipped(np.arange(41) % 2 == 1), people=SECOND.people))
    assert statuses(study / "a/genome")["3:5:A:T"] == "ambiguous_palindrome"
    assert_same(read_patches(study / "b/genome"), SECOND)


def test_the_strand_of_the_whole_file_settles_a_chromosome_of_palindromes(prepare, monkeypatch):
    monkeypatch.setattr(survey, "_PART_RECORDS", 1)
    monkeypatch.setattr(candidates, "_SAMPLE", 10)
    first, second = (sample.plus("3:5:A:T", np.arange(200) % 4 % 3) for sample in (FIRST, SECOND))
    study = prepare(first, second.flipped(), gwas=first.flipped(), p=[*P, 0.5])
    assert read(study / "a/genome/variants.tsv")["beta"].to_list() == [0.1] * 41
    assert_same(read_patches(study / "b/genome"), second)


def test_a_gwas_of_ids_alone_is_found(tmp_path):
    sample = replace(FIRST, ids=[f"rs{i}" for i in range(40)])
    gwas = read(sample.write_sumstats(tmp_path / "gwas.tsv", p=P, beta=BETAS))
    genoprep.prepare(
        sumstats=gwas.drop("chromosome", "base_pair_location"),
        cohorts=sample.write(tmp_path / "a.bed"),
        output=tmp_path / "study",
    )
    np.testing.assert_allclose(read(tmp_path / "study/a/genome/variants.tsv")["beta"], BETAS)


@pytest.mark.slow
def test_of_twins_the_stronger_hit_stays_else_the_tested_else_the_better_imputed(prepare):
    """The twins lie on either side of a border between patches."""
    names = [f"{chrom}:{pos}:A:G" for chrom in range(1, 5) for pos in (250_000, 250_001)]
    qualities = [0.99, 0.9, 0.99, 0.9, 0.9, 0.99, 0.99, 0.9]
    sample = Sample(names, CALLS[np.arange(8) // 2], info=[f"R2={r2}" for r2 in qualities])
    p = [1e-5, 1e-6, 0.9, 1e-3, 0.9, 0.9, 1e-3]
    study = prepare(sample, gwas=sample.take([0, 1, 3, 4, 5, 6, 7]), p=p, genome_variants=4)
    assert_same(read_patches(study / "a/genome"), sample.take([1, 3, 5, 6]))
    assert Counter(statuses(study / "a/genome").values()) == {"kept": 4, "in_ld": 4}


@pytest.mark.slow
def test_weak_p_values_play_no_part_in_the_choice(prepare):
    rng = np.random.default_rng(0)
    noisy = np.where(rng.random((40, 200)) < 0.2, CALLS, CALLS[np.arange(40) // 4])
    first = replace(FIRST, dosages=noisy)
    second = replace(first, people=SECOND.people).swapped()
    sets = []
    for budget in (25, 25, 5, 5):
        study = prepare(first, second, gwas=first, p=rng.uniform(1e-3, 1, 40), genome_variants=budget)
        sets.append(read_patches(study / "a/genome"))
        np.testing.assert_array_equal(read_patches(study / "b/genome").dosages, sets[-1].dosages)
        assert len(sets[-1].variants) == budget
    assert sets[0].variants == sets[1].variants
    assert sets[2].variants == sets[3].variants
    assert (read(study / "a/genome/outcomes.tsv")["status"] == "over_budget").any()


def test_a_set_of_the_users_at_its_name_is_not_replaced(prepare, tmp_path):
    study = prepare(FIRST, gwas=FIRST, genome_variants=0)
    genoprep.patchify(tmp_path / "a.vcf", like=study / "a/p5e-8", output=study / "a/genome")
    with pytest.raises(UserError, match="holds other files"):
        prepare(FIRST, gwas=FIRST)


def test_a_new_cohort_is_made_like_it(prepare, tmp_path):
    study = prepare(FIRST, gwas=FIRST.take([0, 7]), p=1e-9)
    genoprep.patchify(
        SECOND.swapped().write(tmp_path / "new.bed"), like=study / "a/genome", output=tmp_path / "new"
    )
    assert_same(read_patches(tmp_path / "new"), SECOND)
    assert read(tmp_path / "new/variants.tsv").select(pl.col("beta").count()).item() == 2


def test_a_store_that_was_cut_to_the_hits_is_warned_of(prepare, tmp_path, caplog):
    gwas = FIRST.write_sumstats(tmp_path / "gwas.tsv", p=P)
    genoprep.convert(FIRST.write(tmp_path / "a.bed"), sumstats=gwas, p=5e-4, output=tmp_path / "cut")
    prepare(tmp_path / "cut", gwas=FIRST)
    assert "was cut to p ≤ 0.0005" in caplog.text


def test_each_set_has_the_rsid_of_the_genotypes_or_else_of_the_gwas(prepare):
    cohort = replace(FIRST, ids=["chip-1", "RS7_G", "1:5:A:G;rs8", *["."] * 37])
    gwas = replace(FIRST, ids=["rs1", "rs2", "rs3", "markers4", *(f"rs{i}" for i in range(5, 41))])
    study = prepare(cohort, gwas=gwas)
    assert read(study / "a/genome/variants.tsv")["id"][:5].fill_null("NA").to_list() == [
        "rs1",
        "rs7",
        "rs8",
        "NA",
        "rs5",
    ]
    assert read(study / "a/p5e-4/variants.tsv")["id"].to_list() == ["rs1"]
    assert "id" not in read(prepare(FIRST) / "a/genome/variants.tsv")
