"""Scores without phenotypes, and a model's weights as a file for other programs."""

import gzip
from contextlib import nullcontext
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner

import genoprep
import vader_core
from cohorts import random_sample
from patch_sets import TINY_AUTO
from peers import peer
from scoring_files import catalog_table
from stores import write_study
from vader_core import UserError
from vader_core._internal.cli import main


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    """`y` has an additive part, and a product that makes about a third of its genetic variance."""
    folder, sample = tmp_path_factory.mktemp("export"), random_sample(variants=20, people=2000)
    sample = type(sample)(sample.variants, sample.dosages, ids=[f"rs{i}" for i in range(1, 21)])
    standard = (sample.dosages.T - sample.dosages.mean(axis=1)) / sample.dosages.std(axis=1)
    y = standard[:, 0] - standard[:, 12] + standard[:, 0] * standard[:, 12]
    pheno = pl.DataFrame({"IID": sample.people, "a=b": 9 * y + np.random.default_rng(0).normal(170, 5, 2000)})
    vcf = sample.write(folder / "c.vcf")
    listed = sample.write_list(folder / "list.txt")
    genoprep.patchify(genoprep.Genotypes(vcf, build="hg19"), variants=listed, output=folder / "p")
    return SimpleNamespace(
        sample=sample, vcf=vcf, patches=folder / "p", labels={"pheno": pheno, "trait": "a=b"}
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "left_out"),
    [({"method": "svm", "trials": 1}, 0), (TINY_AUTO | {"additive": True}, 0), (TINY_AUTO, 1 / 3)],
)
def test_plink_gives_the_genetic_score_but_for_what_the_file_leaves_out(cohort, tmp_path, options, left_out):
    model = vader_core.fit(cohort.patches, **cohort.labels, **options)
    vader_core.export(model, output=tmp_path / "my_score.txt.gz")
    lines = gzip.decompress((tmp_path / "my_score.txt.gz").read_bytes()).decode().splitlines()
    header = dict(line[1:].split("=") for line in lines[1:] if line.startswith("#"))
    assert (header["pgs_id"], header["genome_build"], header["trait_reported"]) == (
        "myscore",
        "GRCh37",
        "a b",
    )
    peer("plink2", "--vcf", cohort.vcf, "--set-all-var-ids", "@:#:$r:$a", "--score", "my_score.txt.gz",
         1, 4, 6, "cols=scoresums", cwd=tmp_path)  # fmt: skip
    sums = pl.read_csv(tmp_path / "plink2.sscore", separator="\t")["SCORE1_SUM"].to_numpy()
    genetic = model.predict(cohort.patches)["genetic_score"].to_numpy()
    missed = (genetic - sums).var() / genetic.var()
    assert missed == pytest.approx(left_out, abs=0.07 if left_out else 1e-6)
    assert float(header["variance_left_out"]) == pytest.approx(missed, abs=0.01)


def test_a_model_with_no_weights_is_refused(tiny_run):
    with pytest.raises(UserError, match="no sum of weights"):
        vader_core.export(tiny_run)


def test_a_published_score_needs_no_phenotypes_and_comes_back_as_it_went_in(cohort, tmp_path):
    beta = np.linspace(-1, 1, 20)
    weights = cohort.sample.write_sumstats(tmp_path / "weights.tsv", beta=beta)
    genoprep.patchify(cohort.vcf, variants=weights, output=tmp_path / "p")
    result = CliRunner().invoke(main, ["baseline", "pgs", str(tmp_path / "p"), "-o", str(tmp_path / "run")])
    assert result.exit_code == 0, result.output
    table = vader_core.predict(tmp_path / "run", tmp_path / "p")
    assert table["score"].to_numpy() == pytest.approx(beta @ cohort.sample.dosages)
    assert table["percentile"].to_numpy() == pytest.approx(
        table["score"].round(6).rank().to_numpy() / 20, abs=0.3
    )
    assert table["probability", "split"].null_count().row() == (2000, 2000)
    assert vader_core.export(tmp_path / "run")["effect_weight"].to_numpy() == pytest.approx(beta)
    with pytest.raises(UserError, match="had no phenotypes"):
        vader_core.predict(tmp_path / "run", tmp_path / "p", prevalence=0.1)

    genoprep.patchify(
        cohort.sample.take_people([3]).write(tmp_path / "1.vcf"), variants=weights, output=tmp_path / "1"
    )
    alone = vader_core.fit(tmp_path / "1", method="pgs").predict(tmp_path / "1").row(0, named=True)
    assert (alone["score"], alone["coverage"], alone["percentile"]) == (
        pytest.approx(table["score"][3]),
        1,
        None,
    )
    assert "--reference" in alone["note"]


def test_weights_that_the_genotypes_lack_count_against_the_coverage(cohort, tmp_path):
    beta = np.r_[np.ones(16), np.full(4, 2.0)]
    weights = cohort.sample.write_sumstats(tmp_path / "weights.tsv", beta=beta)
    genoprep.harmonize(sumstats=weights, cohorts=[cohort.vcf], output=tmp_path / "all.tsv")
    genoprep.convert(cohort.sample.take(range(16)).write(tmp_path / "part.vcf"), output=tmp_path / "store")
    model = vader_core.fit(tmp_path / "store", method="pgs", sumstats=tmp_path / "all.tsv")
    table = model.predict(tmp_path / "store")
    assert table["coverage"][0] == 16 / (16 + 4 * 2**2)
    assert table["score"].is_null().all()


@pytest.mark.slow
def test_ldpred2_without_phenotypes_takes_its_ld_from_everyone(tmp_path, caplog):
    study = write_study(tmp_path)
    caplog.set_level("INFO")
    model = vader_core.fit(study.store, method="ldpred2", sumstats=study.sumstats, gwas_n=6000, ld_kb=20)
    assert f"in {len(study.dosages):,} people" in caplog.text
    assert np.corrcoef(model.predict(study.store, min_coverage=0)["score"], study.genetic)[0, 1] > 0.95


def test_other_methods_and_half_a_trait_are_refused(cohort):
    with pytest.raises(UserError, match="ct needs --pheno and --trait"):
        vader_core.fit(cohort.patches, method="ct")
    with pytest.raises(UserError, match="--trait is of use only with both"):
        vader_core.fit(cohort.patches, method="pgs", trait="y")


def published_run(sample, folder, beta):
    """The file of `sample`, a table of weights, and a run of them."""
    vcf, weights = sample.write(folder / "c.vcf"), catalog_table(sample, beta)
    genoprep.patchify(vcf, variants=weights, output=folder / "p")
    return vcf, weights, vader_core.fit(folder / "p", method="pgs")


def test_both_packages_count_one_copy_on_y_and_mt(tmp_path):
    sample = random_sample(variants=12, people=30, chromosomes=("1", "X", "Y", "MT"))
    sample = replace(sample, dosages=2.0 * (sample.dosages > 0))
    vcf, weights, model = published_run(sample, tmp_path, beta := np.arange(1.0, 13))
    expected = (beta * np.repeat([1, 0.5], 6)) @ sample.dosages
    np.testing.assert_allclose(model.predict(tmp_path / "p")["score"], expected)
    for table in weights, vader_core.export(model):
        np.testing.assert_allclose(genoprep.score(vcf, weights=[table])["score"], expected)


@pytest.mark.slow
@pytest.mark.parametrize(("chromosome", "weight", "matters"), [
    ("2", 0.2, True), ("2", 0.02, False), ("X", 0.2, True), ("X", 0.07, False), ("MT", 0.5, False),
])  # fmt: skip
def test_both_packages_have_one_rule_for_a_chromosome_without_calls(tmp_path, chromosome, weight, matters):
    whole = random_sample(variants=20, people=200, chromosomes=("1", chromosome))
    _, weights, model = published_run(whole, tmp_path, [1.0] * 10 + [weight] * 10)
    model.save(tmp_path / "run")
    people = whole.take_people(range(3))
    people.dosages[10:, 1:] = np.nan

    def by_score(sample, **options):
        return genoprep.score(sample.write(tmp_path / "new.vcf"), weights=[weights], **options)

    def by_predict(sample, **options):
        vcf, patches = sample.write(tmp_path / "new.vcf"), tmp_path / "new"
        genoprep.patchify(vcf, like=tmp_path / "run", output=patches, force=True, **options)
        return model.predict(patches)

    stop = pytest.raises((UserError, genoprep.UserError), match=f"Chromosome {chromosome} is absent")
    for run in by_score, by_predict:
        assert run(people)["score"].is_null().to_list() == [False, matters, matters]
        for lacking in people.take_people([1]), people.take(range(10)):
            with stop if matters else nullcontext():
                assert not run(lacking)["score"].null_count()
            assert not run(lacking, allow_absent_chromosomes=True)["score"].null_count()
