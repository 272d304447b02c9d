"""Published weights in `patchify`: which of them count, and how much of the score that is."""

import json
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import genoprep
from cohorts import Sample, column, random_sample, read, read_patches
from genoprep import Genotypes, UserError
from scoring_files import catalog_table, write_catalog

COHORT = random_sample(variants=40, people=10)
EVERY_OTHER = np.arange(40) % 2 == 0


@pytest.fixture
def patchify(tmp_path):
    def run(cohort, weights=None, name="patches", notes="", **options):
        if isinstance(cohort, Sample):
            cohort = cohort.write(tmp_path / f"{name}.vcf")
        file = None if weights is None else write_catalog(tmp_path / "pgs.txt", weights, notes)
        genoprep.patchify(cohort, variants=file, output=tmp_path / name, force=True, **options)
        return tmp_path / name

    return run


def score_coverage(folder):
    return json.loads((folder / "manifest.json").read_text()).get("score_coverage")


def test_coverage_is_that_of_the_whole_scores_variance(patchify, caplog):
    weights, af = np.linspace(-1, 2, 40), np.linspace(0.05, 0.6, 40)
    variance = weights**2 * af * (1 - af)
    cohort = COHORT.take(range(0, 40, 5))
    cohort.dosages[7, 0] = np.nan
    with caplog.at_level("INFO"):
        folder = patchify(cohort, catalog_table(COHORT, weights, allelefrequency_effect=af))
    held = variance[::5].sum() / variance.sum()
    assert score_coverage(folder) == pytest.approx(held, abs=1e-6)
    expected = [held - variance[35] / variance.sum(), *[held] * 9]
    np.testing.assert_allclose(read(folder / "samples.tsv")["coverage"], expected, atol=1e-6)
    assert f"coverage {np.mean(expected):.1%} of the whole score" in caplog.text
    with pytest.raises(UserError, match=r"Coverage is 1\d"):
        patchify(cohort, catalog_table(COHORT, weights), min_coverage=0.5)


def test_terms_that_are_not_additive_count_as_lost(patchify):
    # At a frequency of one half, the variances are 1/2, 3/16 and 27/16.
    weights = catalog_table(COHORT.take(range(3)), 1.0, is_dominant=[False, True, False])
    by_dosage = {f"dosage_{n}_weight": pl.Series([None, None, w]) for n, w in enumerate([0, 0, 3])}
    assert score_coverage(patchify(COHORT, weights.with_columns(**by_dosage))) == pytest.approx(8 / 38, 1e-5)
    assert score_coverage(patchify(COHORT, pl.concat([weights[:1]] * 2))) == 1


def test_frequencies_by_ancestry_keep_a_rare_variant_in_proportion(patchify):
    groups = {"allelefrequency_effect_European": [0.01, 0.4], "allelefrequency_effect_African": [0.03, 0.6]}
    folder = patchify(COHORT.take([1]), catalog_table(COHORT.take([0, 1]), [2.0, 1.0], **groups))
    assert score_coverage(folder) == pytest.approx(0.25 / (0.25 + 4 * 0.02 * 0.98), 1e-5)


def test_like_weighs_what_is_absent_by_its_share(patchify):
    template = patchify(COHORT, catalog_table(COHORT, [10.0, *[0.1] * 39]), "template")
    with pytest.raises(UserError, match=r"Coverage is 0\.4%"):
        patchify(COHORT.take(range(1, 40)), like=template)
    folder = patchify(COHORT.take([0, 39]), like=template)
    np.testing.assert_allclose(read(folder / "samples.tsv")["coverage"], 100.01 / 100.39, atol=1e-6)
    partial = patchify(COHORT.take(range(1, 40)), catalog_table(COHORT, [10.0, *[0.1] * 39]), "partial")
    with pytest.raises(UserError, match=r"hold only 0\.4% of the whole score"):
        patchify(COHORT, like=partial)


def test_like_stops_at_a_single_file_without_a_chromosome(patchify, tmp_path):
    cohort = random_sample(variants=40, people=10, chromosomes=("1", "2", "3", "4", "5", "6", "7", "X"))
    listed = cohort.write_list(tmp_path / "list.txt")
    genoprep.patchify(cohort.write(tmp_path / "c.vcf"), variants=listed, output=tmp_path / "template")
    assert score_coverage(tmp_path / "template") is None
    with pytest.raises(UserError, match=r"Chromosome 1 is absent.*12\.5%.*--allow-absent-chromosomes"):
        patchify(cohort.take(range(5, 40)), like=tmp_path / "template")
    patchify(cohort.take(range(5, 40)), like=tmp_path / "template", allow_absent_chromosomes=True)
    little_on_x = patchify(cohort, catalog_table(cohort, [*[1.0] * 35, *[0.2] * 5]), "little")
    patchify(cohort.take(range(35)), like=little_on_x)


@pytest.mark.parametrize(
    ("mixed", "ids", "rival", "kept"),
    [
        (True, (None, "."), False, True),
        (True, ("rs1", "rs2"), False, False),
        (True, ("rs1", "rs1"), True, False),
        (False, (None, "."), False, False),
        (False, ("rs1", "rs1"), False, True),
    ],
)
def test_a_weight_on_the_ref_of_an_indel_counts_on_evidence(patchify, mixed, ids, rival, kept):
    cohort = COHORT.plus("1:7:AT:A", COHORT.dosages[0])
    weights = catalog_table(cohort.swapped([*(EVERY_OTHER & mixed), True]), 0.5, rsID=[None] * 40 + [ids[0]])
    cohort = cohort.plus("1:7:A:AT", COHORT.dosages[1]) if rival else cohort
    cohort = replace(cohort, ids=["."] * 40 + [ids[1]] * (1 + rival))
    for people in (cohort, cohort.take_people([0])):
        betas = column(patchify(people, weights) / "variants.tsv", "variant", "beta")
        assert {name: beta for name, beta in betas.items() if name.startswith("1:7:")} == (
            {"1:7:AT:A": -0.5} if kept else {}
        )


def test_like_finds_an_indel_in_a_file_whose_allele_order_is_arbitrary(patchify):
    cohort = COHORT.plus("1:7:AT:A", COHORT.dosages[0])
    template = patchify(cohort, catalog_table(cohort, 0.5), "template")
    got = read_patches(patchify(cohort.swapped([*EVERY_OTHER, True]), like=template))
    np.testing.assert_allclose(got.dosages[0], COHORT.dosages[0])
    another_event = read_patches(patchify(cohort.swapped([False] * 40 + [True]), like=template))
    assert np.isnan(another_event.dosages[0]).all()


def test_an_indel_one_base_on_is_found_by_its_alleles_or_the_fasta(patchify, tmp_path):
    weights = catalog_table(Sample(["1:2:G:A", "1:4:C:CTT"], np.eye(2)), 0.5)
    cohort = Sample(["1:2:G:A", "1:3:C:CTT", "1:4:AG:A"], np.eye(3))
    assert read_patches(patchify(cohort, weights)).variants == ["1:2:G:A", "1:3:C:CTT"]
    (tmp_path / "ref.fa").write_text(">1\nGGCAGATCG\n")
    sequenced = Genotypes(cohort.take([0]).write(tmp_path / "s.vcf"), fasta=tmp_path / "ref.fa")
    assert read_patches(patchify(sequenced, weights, absent_as_ref=True)).variants == ["1:2:G:A", "1:3:C:CTT"]


@pytest.mark.parametrize("build", [None, "GRCh37"])
def test_the_authors_positions_serve_a_cohort_on_their_build(patchify, tmp_path, build):
    weights = catalog_table(COHORT, 0.5).with_columns(hm_chr="chr_name", hm_pos=pl.col("chr_position") + 77)
    notes = "#genome_build=GRCh37\n#HmPOS_build=GRCh38\n"
    cohort = Genotypes(COHORT.write(tmp_path / "c.bed"), build=build)
    assert read_patches(patchify(cohort, weights, notes=notes)).variants == COHORT.variants
    assert (
        read_patches(patchify(COHORT.shifted(77), weights, notes=notes)).variants
        == COHORT.shifted(77).variants
    )
