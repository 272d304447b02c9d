"""The mixed model of `gwas`: against dense algebra, on null traits, and on cohorts that barely allow it."""

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from polars.testing import assert_frame_equal
from scipy import optimize, stats

import genoprep
from genoprep._internal.base.people.gwas_people import read_gwas_people
from genoprep._internal.cli import main
from genoprep._internal.genotypes.cohort import Cohort
from genoprep._internal.genotypes.readers import base as readers
from genoprep._internal.genotypes.readers.base import Block
from genoprep._internal.population.inflation import PValues
from genoprep._internal.population.mixed import panel as panels
from genoprep._internal.population.mixed import saddlepoint
from genoprep._internal.population.mixed.model import MixedModel
from genoprep._internal.population.mixed.structure import Structure
from genoprep._internal.population.regression import Design, LinearModel
from plink_clumps import stored, write_bed

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def siblings(rng, families, size, n_variants, af=(0.1, 0.5)):
    """Calls, variants × people, of unlinked variants."""
    af = rng.uniform(*af, (n_variants, 1))
    parents = (rng.random((2, 2, n_variants, families), np.float32) < af).repeat(size, axis=3)
    return np.where(rng.random(parents.shape[1:], np.float32) < 0.5, *parents).sum(axis=0).astype(np.float32)


def places(n_variants, chromosomes="12345678"):
    rows = np.arange(n_variants)
    names = np.array(list(chromosomes))[rows * len(chromosomes) // n_variants]
    return pl.DataFrame({"chrom": names, "pos": 1 + 50_000 * rows, "variant": rows.astype(str)})


def polygenic(rng, calls):
    values = rng.normal(size=len(calls)) @ calls
    return (values - values.mean()) / values.std()


def pheno(values):
    return pl.DataFrame({"IID": [f"p{i}" for i in range(len(values))], "y": values})


def gwas(bed, values, **options):
    return genoprep.gwas(bed, pheno=pheno(values), trait="y", **options)


def z(results):
    return (results["beta"] / results["standard_error"]).to_numpy()


def inflation(results):
    return np.median(stats.chi2.isf(results["p_value"], 1)) / stats.chi2.median(1)


def draw(variants, calls):
    variants = variants.with_columns(problem=pl.lit(None, pl.String))
    blocks = [Block(variants, stored(calls)).slice(i, i + 100) for i in range(0, len(calls), 100)]
    return panels.draw_panels(blocks, [np.arange(calls.shape[1])], 1)[0]


@pytest.fixture(scope="module")
def families(tmp_path_factory):
    """A trait of 100 families of six: their homes, and the genes of the first two chromosomes."""
    rng = np.random.default_rng(0)
    calls = siblings(rng, 100, 6, 6400)
    trait = 0.5 * polygenic(rng, calls[:1600]) + 0.6 * rng.normal(size=100).repeat(6)
    bed = write_bed(tmp_path_factory.mktemp("families") / "a.bed", places(6400), calls)
    return bed, calls, trait + 0.6 * rng.normal(size=600)


@pytest.mark.slow
def test_variances_and_tests_are_those_of_dense_algebra(families):
    _, calls, trait = families
    calls, trait, variants, people = calls[::4, :360], trait[:360], places(6400)[::4], np.arange(360)
    null, panel = LinearModel(Design(people[:, None] % 2.0), trait), draw(variants, calls)
    structure = Structure.find(panel, people)
    model = MixedModel(null, panel, structure, people)
    scores = stats.zscore(calls, axis=1).astype(np.float64)
    free = np.linalg.svd(null.design.exact)[2][2:]  # contrasts, which the covariates do not move
    groups, relatives = free @ structure.groups, free @ structure.relatives.toarray()
    parts, y = [groups @ groups.T, relatives @ relatives.T, np.eye(358)], free @ null.trait

    def covariances(rows):
        own = scores[rows] @ free.T
        return np.array([own.T @ own / len(own), *parts])

    def deviance(variances, whole=covariances(slice(None))):  # noqa: B008
        matrix = np.tensordot(variances, whole, 1)
        return np.linalg.slogdet(matrix)[1] + y @ np.linalg.solve(matrix, y)

    best = optimize.minimize(deviance, np.full(4, 0.25), bounds=[(0, 2)] * 3 + [(0.03, 2)], tol=1e-4)
    assert deviance(model.variances) < best.fun + 1

    inverse, g = (
        np.linalg.inv(np.tensordot(model.variances, covariances(slice(200, None)), 1)),
        calls[:200] @ free.T,
    )
    information = np.vecdot(g @ inverse, g)
    beta = g @ inverse @ y / information
    error = np.sqrt((y @ inverse @ y / information - beta**2) / 357)
    ours = model.associate(variants[:200], calls[:200], maf=0)
    np.testing.assert_allclose(ours["standard_error"], error * null.scale, rtol=0.02)
    np.testing.assert_allclose(z(ours), beta / error, atol=0.05)


@pytest.mark.slow
@pytest.mark.parametrize("binary", [False, True])
def test_families_inflate_the_plain_test_and_not_the_default(families, binary, caplog):
    bed, _, trait = families
    trait = (trait > 0.4).astype(int) if binary else trait
    null = pl.col("chromosome").cast(int) > 2
    assert 0.9 < inflation(gwas(bed, trait).filter(null)) < 1.1
    assert "inflated" not in caplog.text
    assert inflation(gwas(bed, trait, plain=True).filter(null)) > 1.5
    assert "inflated" in caplog.text


@pytest.mark.slow
@pytest.mark.parametrize("binary", [False, True])
def test_ancestry_does_not_inflate_it(tmp_path, binary):
    rng, ancestry = np.random.default_rng(1), np.arange(600) % 3
    af = rng.uniform(0.2, 0.8, (6000, 1))
    bed = write_bed(
        tmp_path / "a.bed",
        places(6000),
        rng.binomial(2, rng.beta(9 * af, 9 - 9 * af, (6000, 3))[:, ancestry]),
    )
    trait = 0.8 * ancestry + rng.normal(size=600)
    trait = (trait > 1.3).astype(int) if binary else trait
    assert 0.9 < inflation(gwas(bed, trait)) < 1.1
    assert inflation(gwas(bed, trait, plain=True)) > 3


@pytest.mark.slow
@pytest.mark.parametrize("binary", [False, True])
def test_unrelated_people_lose_no_power_and_effects_keep_their_scale(tmp_path, binary):
    rng = np.random.default_rng(2)
    calls = siblings(rng, 2000, 1, 1000)
    trait = 0.7 * polygenic(rng, calls[::25]) + 0.7 * rng.normal(size=2000)
    calls[::2][rng.random((500, 2000)) < 0.05] = np.nan
    bed, trait = (
        write_bed(tmp_path / "a.bed", places(1000), calls),
        (trait > 0.7).astype(int) if binary else trait,
    )
    mixed, plain = gwas(bed, trait)[::25], gwas(bed, trait, plain=True)[::25]
    assert np.mean(z(mixed) ** 2) > np.mean(z(plain) ** 2) > 5
    assert np.polyfit(plain["beta"], mixed["beta"], 1)[0] == pytest.approx(1, abs=0.07)
    assert mixed["n"].equals(plain["n"])


@pytest.mark.parametrize(("carriers", "cases"), [(1, 1), (3, 3), (20, 3), (300, 12)])
def test_the_saddlepoint_gives_the_binomial_tail(carriers, cases):
    genotypes = (np.arange(50_000) < carriers) - np.float32(carriers / 50_000)
    risks, score = np.full(50_000, 0.01, np.float32), cases - 0.01 * carriers
    effect, log_p = saddlepoint.two_sided(genotypes[None], risks, np.array([score]))
    tail = stats.binom(carriers, 0.01).sf
    mid_p = (tail(cases) + tail(cases - 1)) / 2
    assert 0.8 * mid_p < np.exp(log_p[0]) < (4 if cases == carriers else 1) * tail(cases - 1)
    share = min(cases, carriers - 0.5) / carriers
    assert effect[0] == pytest.approx(np.log(99 * share / (1 - share)), abs=0.15)


@pytest.mark.slow
def test_rare_alleles_of_a_rare_disease_give_no_false_hits(tmp_path):
    rng = np.random.default_rng(3)
    calls = np.vstack([siblings(rng, 750, 2, 800), siblings(rng, 750, 2, 5000, af=(0.001, 0.01))])
    bed = write_bed(tmp_path / "a.bed", places(5800), calls[rng.permutation(5800)])
    liability = 0.5 * rng.normal(size=750).repeat(2) + rng.normal(size=1500)
    results = gwas(bed, (liability > 2.2).astype(int))
    assert (results["p_value"] < 0.01).mean() == pytest.approx(0.01, abs=0.005)
    assert results["p_value"].min() > 1e-5
    np.testing.assert_allclose(2 * stats.norm.sf(abs(z(results))), results["p_value"], rtol=1e-3)


@pytest.mark.slow
def test_parts_in_any_order_give_the_results_of_the_whole(families, tmp_path):
    _, calls, trait = families
    calls, variants, trait = calls[::4, :300], places(6400, "1234567X")[::4], trait[:300]
    whole = write_bed(tmp_path / "whole.bed", variants, calls)
    expected = gwas(whole, trait)
    parts = [
        write_bed(tmp_path / f"{i}.bed", variants[i : i + 200], calls[i : i + 200])
        for i in range(0, 1600, 200)
    ]
    joined = gwas(genoprep.Genotypes(parts[::-1], threads=2), trait).sort("base_pair_location")
    np.testing.assert_allclose(z(joined), z(expected), atol=1e-3)
    for part, rows in (parts[0], slice(200)), (parts[-1], slice(1400, None)):
        np.testing.assert_allclose(z(gwas(part, trait, relatedness=whole)), z(expected[rows]), atol=1e-3)
    with pytest.raises(genoprep.UserError, match=r"lacks 100 of the people.*--keep"):
        gwas(whole, trait, relatedness=write_bed(tmp_path / "few.bed", variants, calls[:, :200]))


@pytest.mark.slow
def test_a_lone_chromosome_is_left_out_in_segments(families, tmp_path, caplog):
    _, calls, trait = families
    bed = write_bed(tmp_path / "a.bed", places(4800, "7"), calls[1600:])
    results = gwas(bed, trait + 0.8 * calls[4000])
    assert "segments" in caplog.text
    assert 0.9 < inflation(results) < 1.1
    assert results["beta"][2400] == pytest.approx(0.8, abs=0.15)


@pytest.mark.parametrize(
    ("n_people", "variants", "message"),
    [
        (30, places(400), "too few"),
        (120, places(100), "needs 200"),
        (120, places(400, "X"), "needs 200"),
        (120, places(300, "1"), "across the genome"),
    ],
)
def test_where_no_mixed_model_can_be_fitted_the_test_is_plain(
    families, tmp_path, caplog, n_people, variants, message
):
    _, calls, trait = families
    bed = write_bed(tmp_path / "a.bed", variants, calls[: len(variants), :n_people])
    with caplog.at_level("INFO"):
        assert gwas(bed, trait[:n_people]).equals(gwas(bed, trait[:n_people], plain=True))
    assert message in caplog.text and "plain regression" in caplog.text


@pytest.mark.slow
@pytest.mark.parametrize("binary", [False, True])
def test_copies_of_people_and_a_trait_without_noise_are_fitted(families, tmp_path, binary):
    calls = families[1][:800, :300:3].repeat(3, axis=1)
    trait = (
        np.sign(calls[0] - 0.5).clip(0)
        if binary
        else calls[0] + polygenic(np.random.default_rng(4), calls[:100]) / 2
    )
    results = gwas(write_bed(tmp_path / "a.bed", places(800), calls), trait)
    assert len(results) == 800
    assert results["p_value"].arg_min() < 100
    assert results[100:]["p_value"].min() > 1e-6


def test_a_panel_is_bounded_and_does_not_depend_on_the_order(monkeypatch):
    monkeypatch.setattr(panels, "_VARIANTS", (250, 250))
    calls, variants = siblings(np.random.default_rng(5), 101, 1, 2000, af=(0.2, 0.4)), places(2000)
    panel, turned = draw(variants, calls), draw(variants.reverse(), 2 - calls[::-1])
    assert len(panel) == 250 and np.bincount(panel.region).min() > 15
    np.testing.assert_array_equal(panel.calls, turned.calls)
    assert {row.tobytes() for row in np.asarray(panel.calls)} <= {row.tobytes() for row in calls}


def test_lambda_is_the_median_chi_square_over_that_of_chance():
    squares, p_values = 1.3 * np.random.default_rng(6).chisquare(1, 10_000), PValues()
    for part in np.split(squares, 4):
        p_values.add(pl.Series(-np.log10(stats.chi2.sf(part, 1))))
    assert p_values.inflation == pytest.approx(np.median(squares) / stats.chi2.median(1), rel=1e-3)


@pytest.mark.slow
def test_the_command_keeps_lambda_and_a_qq_plot_beside_the_results(families, tmp_path):
    bed, _, trait = families
    pheno(trait).write_csv(tmp_path / "y.csv")
    words = [
        "gwas",
        bed,
        "--pheno",
        tmp_path / "y.csv",
        "--trait",
        "y",
        "-o",
        tmp_path / "out.tsv",
        "--force",
    ]
    for flags, method in (["--plain"], "linear_regression"), (["--relatedness", bed], "linear_mixed_model"):
        result = CliRunner().invoke(main, list(map(str, words + flags)))
        assert result.exit_code == 0, result.output
        summary, results = (
            pl.read_csv(tmp_path / f"out{side}.tsv", separator="\t") for side in (".summary", "")
        )
        assert summary["method"][0] == method
        assert summary["lambda"][0] == pytest.approx(inflation(results), abs=2e-3)
        assert f"λ = {inflation(results):.2f}" in (tmp_path / "out.qq.svg").read_text()


@pytest.mark.slow
@pytest.mark.parametrize("plain", [False, True])
def test_several_traits_share_one_pass_and_get_the_results_of_each_alone(
    families, tmp_path, monkeypatch, plain
):
    _, calls, trait = families
    bed, rng = write_bed(tmp_path / "a.bed", places(800), calls[::8]), np.random.default_rng(7)
    people = pheno(trait).with_columns(
        ill=np.where(rng.random(600) < 0.2, np.nan, trait > 0.4),
        twin=trait + rng.normal(size=600),
        few=np.where(np.arange(600) < 40, trait, np.nan),
        age=rng.normal(size=600),
    )
    options = {"pheno": people, "covariates": ["age"], "plain": plain}
    traits, passes, blocks = ["y", "ill", "twin", "few"], [], Cohort.blocks
    monkeypatch.setattr(Cohort, "blocks", lambda *given, **how: passes.append(1) or blocks(*given, **how))
    monkeypatch.setattr(readers, "BLOCK_GENOTYPES", 600 * 50)
    monkeypatch.setattr(readers, "_CHUNK_VARIANTS", 100)
    together = genoprep.gwas(bed, trait=traits, output=tmp_path / "all", **options)
    assert list(together) == traits and len(passes) == (1 if plain else 2)  # one is for the panels
    for name in traits:
        assert together[name].equals(
            genoprep.gwas(bed, trait=name, output=tmp_path / f"{name}.tsv", **options)
        )
        for ending in ("tsv", "outcomes.tsv", "summary.tsv", "qq.png"):
            assert (tmp_path / f"all/{name}.{ending}").read_bytes() == (
                tmp_path / f"{name}.{ending}"
            ).read_bytes()
    recorded = [len(read_gwas_people(tmp_path / f"all/{name}.tsv")) for name in traits]
    assert recorded == [people[name].is_not_nan().sum() for name in traits]


@pytest.mark.slow
@pytest.mark.parametrize("binary", [False, True])
def test_packed_calls_give_the_results_of_dosages(families, tmp_path, monkeypatch, binary):
    rng, calls = np.random.default_rng(8), families[1][::8].copy()
    calls[::3] = 2 - calls[::3]
    calls[::2][rng.random((400, 600)) < 0.05] = np.nan
    trait = np.where(rng.random(600) < 0.1, np.nan, families[2] > 0.4 if binary else families[2])
    bed = write_bed(tmp_path / "a.bed", places(800), calls)
    options = {
        "pheno": pheno(trait).with_columns(age=rng.normal(size=600)),
        "trait": "y",
        "covariates": "age",
    }
    expected = genoprep.gwas(bed, **options)
    monkeypatch.setattr("genoprep._internal.genotypes.readers.plink.bed._LARGE", 0)
    assert_frame_equal(genoprep.gwas(bed, **options), expected, rel_tol=1e-4, abs_tol=1e-4)
