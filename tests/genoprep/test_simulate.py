import cyvcf2
import numpy as np
import polars as pl
import pytest
from bed_reader import open_bed
from sklearn.linear_model import LinearRegression
from sklearn.metrics import roc_auc_score

from genoprep._internal.base.errors import UserError
from genoprep._internal.base.outputs.manifest import read_manifest
from genoprep._internal.commands.simulate import simulate


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("simulation") / "study"
    simulate(output=folder, n_people=2400, n_patches=20, seed=3)
    return folder


@pytest.fixture(scope="module")
def cohort(study):
    """The variants of the imputed files, read through their indexes, and their dosages by name."""
    rows, dosages = [], {}
    for path in study.glob("cohort/*.vcf.gz"):
        for r in cyvcf2.VCF(path)(path.name.removeprefix("chr").removesuffix(".vcf.gz")):
            rows.append(
                {"variant": r.ID, "alleles": r.REF + r.ALT[0], "af": r.INFO["AF"], "r2": r.INFO["R2"]}
            )
            dosages[r.ID] = r.format("DS")[:, 0].copy()
    return pl.DataFrame(rows), dosages


def read(path):
    return pl.read_csv(path, separator="\t")


@pytest.mark.slow
def test_the_cohort_has_the_awkward_variants_of_a_real_one(study, cohort):
    variants, dosages = cohort
    assert read_manifest(study, "simulation")["build"] == "GRCh37"
    assert (variants["af"] < 0.01).any()
    assert 0.03 < (variants["r2"] < 0.8).mean() < 0.3
    assert variants["alleles"].is_in(["AT", "TA", "CG", "GC"]).any()
    assert (variants["alleles"].str.len_bytes() > 2).any()
    common = variants.filter(pl.col("af").is_between(0.1, 0.9))
    matrix = np.array([dosages[name] for name in common["variant"]])
    np.testing.assert_allclose(matrix.mean(axis=1) / 2, common["af"], atol=0.002)
    r2 = np.corrcoef(matrix) ** 2
    assert np.diagonal(r2, 1).mean() > 0.15
    assert np.diagonal(r2, 40).mean() < 0.02


@pytest.mark.slow
def test_planted_variants_pass_qc_and_the_strictest_p_threshold(study, cohort):
    names = pl.concat_str("chromosome", "base_pair_location", "other_allele", "effect_allele", separator=":")
    major = read(study / "truth.tsv").filter(pl.col("kind") != "background")
    found = major.join(read(study / "sumstats.tsv.gz").with_columns(variant=names), on="variant")
    found = found.join(cohort[0], on="variant")
    assert set(found["kind"]) == {"additive", "dominant", "recessive", "interaction"}
    assert len(found) == major["patch"].n_unique() == 7
    assert found["neg_log_10_p_value"].min() > 20
    assert found["r2"].min() > 0.8
    assert ((found["beta"] > 0) == (found["risk_allele"] == found["effect_allele"])).all()


def test_the_truth_explains_the_second_cohort_whatever_its_allele_order(study):
    bed, truth = open_bed(study / "second_cohort.bed"), read(study / "truth.tsv")
    column = {f"{c}:{p}": i for i, (c, p) in enumerate(zip(bed.chromosome, bed.bp_position, strict=True))}
    calls, terms, swaps = bed.read(), {}, 0
    for _, kind, variant, risk_allele, effect, _ in truth.iter_rows():
        i = column[variant.rsplit(":", 2)[0]]
        swaps += bed.allele_1[i] != variant.split(":")[3]
        count = calls[:, i] if bed.allele_1[i] == risk_allele else 2 - calls[:, i]
        coded = {"recessive": count // 2, "dominant": count.clip(0, 1), "interaction": count.clip(0, 1)}
        terms[effect] = terms.get(effect, 1) * coded.get(kind, count)
    people = read(study / "second_phenotypes.tsv").join(read(study / "genetic_values.tsv"), on="IID")
    people = people.sort("IID")
    design = np.column_stack([*terms.values(), np.ones(len(calls))])
    called = ~np.isnan(design).any(axis=1)
    weights, residual, *_ = np.linalg.lstsq(design[called], people["genetic_value"].to_numpy()[called])
    assert 0 < swaps < len(truth)
    assert residual < 1e-4
    assert (weights[:-1] > 0).all()
    assert people["genetic_value"].var() == pytest.approx(0.6, abs=0.1)
    assert roc_auc_score(people["trait"], people["genetic_value"]) > 0.82


def test_siblings_are_alike_and_share_a_set(study, cohort):
    people = read(study / "phenotypes.tsv")
    assert set(people["split"]) == {"train", "validation", "test"}
    assert people.group_by("FID").agg(pl.col("split").n_unique())["split"].max() == 1
    siblings = np.array(list(cohort[1].values()))[:, people["FID"].is_duplicated().to_numpy()]
    siblings -= siblings.mean(axis=1, keepdims=True)
    assert np.corrcoef(siblings[:, ::2].ravel(), siblings[:, 1::2].ravel())[0, 1] == pytest.approx(
        0.5, abs=0.1
    )


@pytest.mark.slow
def test_a_seed_gives_the_same_files(tmp_path):
    def files(name, seed):
        simulate(output=tmp_path / name, n_people=30, n_patches=12, seed=seed)
        return {path.name: path.read_bytes() for path in (tmp_path / name).rglob("*.*")}

    assert files("a", 1) == files("b", 1) != files("c", 2)


@pytest.mark.slow
@pytest.mark.parametrize("heritability", [0.2, 0.8])
def test_genotypes_explain_the_heritability_of_the_liability(tmp_path, heritability):
    truth = simulate(output=tmp_path / "study", n_people=1500, n_patches=12, heritability=heritability)
    records = (record for path in tmp_path.glob("study/cohort/*.vcf.gz") for record in cyvcf2.VCF(path))
    causal = np.hstack([r.format("DS").copy() for r in records if r.ID in truth["variant"]])
    terms, liability = np.hstack([causal, causal**2]), read(tmp_path / "study/phenotypes.tsv")["liability"]
    explained = LinearRegression().fit(terms, liability).score(terms, liability)
    assert explained == pytest.approx(heritability, abs=0.12)


def test_too_few_people_are_refused(tmp_path):
    with pytest.raises(UserError, match="at least 30"):
        simulate(output=tmp_path / "study", n_people=3)


def test_the_polygenic_truth_explains_the_second_cohort(study):
    bed, folder = open_bed(study / "second_cohort.bed"), study / "polygenic"
    column = {f"{c}:{p}": i for i, (c, p) in enumerate(zip(bed.chromosome, bed.bp_position, strict=True))}
    calls, burdens = bed.read(), {}
    for patch, variant, effect in read(folder / "truth.tsv").iter_rows():
        if (i := column.get(variant.rsplit(":", 2)[0])) is not None:
            count = calls[:, i] if bed.allele_1[i] == variant.split(":")[3] else 2 - calls[:, i]
            burdens[patch] = burdens.get(patch, 0) + effect * np.nan_to_num(count - np.nanmean(count))
    people = read(folder / "second_phenotypes.tsv").join(read(folder / "genetic_values.tsv"), on="IID")
    people = people.sort("IID")
    assert len(burdens) == 20
    assert np.corrcoef(sum(burdens.values()), people["additive"])[0, 1] > 0.95

    factors = {patch: np.tanh(burden / burden.std()) for patch, burden in burdens.items()}
    factors["age"] = (people["age"].to_numpy() - 60) / 8
    interactions, joint = read(folder / "interactions.tsv"), people["genetic_value"] - people["additive"]
    products = np.column_stack([factors[one] * factors[other] for one, other, _ in interactions.rows()])
    fit = LinearRegression().fit(products, joint)
    assert fit.score(products, joint) > 0.9
    np.testing.assert_allclose(fit.coef_**2 * products.var(axis=0), interactions["variance"], rtol=0.3)
    assert people["genetic_value"].var() == pytest.approx(0.6, abs=0.1)
    assert people["liability"].var() == pytest.approx(1, abs=0.15)


def test_the_polygenic_gwas_points_the_right_way_and_misses_most_effects(study):
    names = pl.concat_str("chromosome", "base_pair_location", "other_allele", "effect_allele", separator=":")
    gwas = read(study / "polygenic/sumstats.tsv.gz").with_columns(variant=names)
    found = read(study / "polygenic/truth.tsv").join(gwas, on="variant")
    assert np.corrcoef(found["effect"], found["beta"])[0, 1] > 0.3
    assert (found["neg_log_10_p_value"] > -np.log10(5e-4)).mean() < 0.3
    first, second = (
        read(study / name).drop("trait", "liability")
        for name in ("phenotypes.tsv", "polygenic/phenotypes.tsv")
    )
    assert first.drop("family_history").equals(second)


@pytest.mark.slow
@pytest.mark.parametrize("heritability", [0, 1])
def test_the_polygenic_disease_takes_any_heritability(tmp_path, heritability):
    simulate(output=tmp_path / "study", n_people=300, n_patches=12, heritability=heritability)
    folder = tmp_path / "study/polygenic"
    people = read(folder / "phenotypes.tsv").join(read(folder / "genetic_values.tsv"), on="IID")
    assert (people["liability"] - people["genetic_value"]).var() == pytest.approx(1 - heritability, abs=0.25)
    assert people["genetic_value"].var() == pytest.approx(heritability, abs=0.25)


def both_cohorts(folder):
    people = pl.concat(
        [pl.read_csv(path, separator="\t", null_values="NA") for path in folder.glob("*phenotypes.tsv")],
        how="diagonal",
    )
    return people.join(read(folder / "genetic_values.tsv"), on="IID", suffix="_value")


def test_traits_share_effects_as_stated(study, cohort):
    people, truth = both_cohorts(study / "traits"), read(study / "traits/truth.tsv")
    for first, second, correlation in read(study / "traits/correlations.tsv").rows():
        found = people.select(pl.corr(f"{first}_value", f"{second}_value")).item()
        assert found == pytest.approx(correlation, abs=0.06)
    assert people["scarce"].count() == pytest.approx(0.08 * len(people), rel=0.2)
    assert people["disease"].mean() == pytest.approx(0.3, abs=0.04)
    assert people.select(pl.corr("plentiful", "plentiful_value")).item() ** 2 == pytest.approx(0.6, abs=0.05)
    summed = truth["scarce"].to_numpy() @ np.array([cohort[1][name] for name in truth["variant"]])
    assert np.corrcoef(summed, people.sort("IID")["scarce_value"][: len(summed)])[0, 1] > 0.95


def test_onsets_follow_the_stated_hazard(study):
    people = both_cohorts(study / "onset")
    assert (people["age"] > people["entry_age"]).all()
    ratio = (pl.col("genetic_value") + 0.3 * (pl.col("sex") == 1)).exp()
    expected = ratio * ((pl.col("age") / 80) ** 5 - (pl.col("entry_age") / 80) ** 5)
    sums = people.group_by(pl.col("genetic_value") > 0).agg(pl.sum("status"), expected=expected.sum())
    np.testing.assert_allclose(sums["status"], sums["expected"], rtol=0.15)


def test_the_exomes_hold_the_true_burden(study):
    folder = study / "rare"
    gene = read(folder / "truth.tsv").filter(pl.col("odds_ratio") == 5)["gene"].item()
    exons = [line.split() for line in (folder / "genes.bed").read_text().splitlines() if gene in line]
    exomes = cyvcf2.VCF(folder / "exomes.vcf.gz", gts012=True)
    counts = np.array(
        [
            r.gt_types.copy()
            for chrom, start, end, _ in exons
            for r in exomes(f"{chrom}:{int(start) + 1}-{end}")
        ]
    )
    counts = np.where(counts == 3, np.nan, counts)
    minor = np.where(np.nanmean(counts, axis=1, keepdims=True) > 1, 2 - counts, counts)
    burden = minor[np.nanmean(minor, axis=1) < 0.02].sum(axis=0)
    truth = read(folder / "genetic_values.tsv").filter(pl.col("IID").is_in(exomes.samples))["burden"]
    called = ~np.isnan(burden)
    assert 0.9 * 2400 < called.sum() < len(burden) < 2400
    assert truth.sum() > 3
    np.testing.assert_array_equal(burden[called], truth.to_numpy()[called])
