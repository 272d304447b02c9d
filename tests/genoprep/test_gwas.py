import gzip

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from scipy import integrate, optimize, special, stats

import genoprep
from genoprep._internal.cli import main
from genoprep._internal.population import regression
from genoprep._internal.population.association import associate
from genoprep._internal.population.regression import (
    Design,
    LinearModel,
    LogisticModel,
    neg_log_10_p_of_t,
)
from peers import peer
from plink_clumps import write_bed

N = 600


def read(path):
    return pl.read_csv(path, separator="\t", null_values="NA", infer_schema_length=None)


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """Common, rare and often missing variants; a trait that depends on some, and on covariates."""
    folder, rng = tmp_path_factory.mktemp("gwas"), np.random.default_rng(0)
    calls = rng.binomial(2, rng.choice([0.002, 0.01, 0.3, 0.5, 0.997], (300, 1)), (300, N)).astype(float)
    calls[0], calls[1], calls[2] = rng.binomial(2, 0.4, N), 0, np.nan
    age, site = rng.normal(60, 9, N).round(), rng.choice(["Leeds", "Oslo", "Pune"], N)
    height = 170 + 4 * calls[0] + age / 5 + 3 * (site == "Oslo") + rng.normal(0, 4, N)
    calls[150:][rng.random((150, N)) < 0.1] = np.nan
    variants = pl.DataFrame({"chrom": "1", "pos": np.arange(1, 301), "variant": np.arange(300).astype(str)})
    write_bed(folder / "cohort.bed", variants, calls)
    people = pl.DataFrame({"FID": 0, "IID": [f"p{i}" for i in range(N)], "height": height})
    people = people.with_columns(ill=1 + (height > 190), age=age, site=site)
    people = people.with_columns(split=rng.choice(["train", "validation", "test"], N, p=[0.6, 0.2, 0.2]))
    people.write_csv(folder / "pheno.tsv", separator="\t")
    return folder


def run(study, output, **options):
    options = {"pheno": study / "pheno.tsv", "trait": "ill", "plain": True, **options}
    genoprep.gwas(study / "cohort.bed", output=output, force=True, **options)
    return read(output)


@pytest.mark.slow
@pytest.mark.parametrize("covariates", [[], ["age", "site"]])
@pytest.mark.parametrize("trait", ["height", "ill"])
def test_results_equal_plink2s(study, tmp_path, trait, covariates):
    given = ["--covar", "pheno.tsv", "--covar-name", *covariates, "--covar-variance-standardize"]
    model = ["--glm", "hide-covar", "omit-ref", "cols=+beta", *(given if covariates else ["allow-no-covars"])]
    phenotype = ["--pheno", "pheno.tsv", "--pheno-name", trait]
    peer("plink2", "--bfile", "cohort", *phenotype, *model, "--out", tmp_path / "plink", cwd=study)
    theirs = read(next(tmp_path.glob("plink.*.glm.*"))).drop_nulls("P")
    ours = run(study, tmp_path / "ours.tsv", trait=trait, covariates=covariates)
    assert ours["base_pair_location"].to_list() == theirs["POS"].to_list()
    np.testing.assert_allclose(ours["standard_error"], theirs["SE"], rtol=3e-3)
    np.testing.assert_allclose(ours["beta"] / theirs["SE"], theirs["BETA"] / theirs["SE"], atol=2e-3)
    np.testing.assert_allclose(ours["neg_log_10_p_value"], -theirs["P"].log10(), atol=2e-3, rtol=2e-3)
    if trait == "ill":
        assert (ours["model"] == "firth").to_list() == (theirs["FIRTH?"] == "Y").to_list()
        assert (ours["model"] == "firth").sum() > 20
    else:
        assert ours["n"].to_list() == theirs["OBS_CT"].to_list()


def maximise(columns, status, *, firth):
    def loss(coefficients):
        risk = special.expit(log_odds := columns @ coefficients)
        penalty = np.linalg.slogdet(columns.T * (risk * (1 - risk)) @ columns)[1] / 2
        return (np.logaddexp(0, log_odds) - status * log_odds).sum() - firth * penalty

    return optimize.minimize(loss, np.zeros(columns.shape[1])).x[-1]


@pytest.mark.parametrize("most_products", [2**26, 0])
def test_fits_of_dosages_maximise_the_likelihood(monkeypatch, most_products):
    monkeypatch.setattr(regression, "_MOST_PRODUCTS", most_products)
    rng = np.random.default_rng(1)
    covariates, dosages = rng.normal(size=(200, 3)), 2 * rng.beta(0.3, 0.5, (8, 200)).astype(np.float32)
    status = (rng.random(200) < special.expit(covariates[:, 0] + 3 * dosages[0] - 4)).astype(float)
    dosages[1] *= (1 - status) * (dosages[1] > 0.5)  # no case has ALT
    dosages[2] = 0.5 + status + rng.uniform(-0.3, 0.3, 200)  # a threshold parts cases from controls
    dosages[3:][rng.random((5, 200)) < 0.2] = np.nan
    logistic = associate(LogisticModel(Design(covariates), status), dosages)
    linear = associate(LinearModel(Design(covariates), status), dosages)
    assert logistic["model"].to_list() == ["logistic", "firth", "firth"] + ["logistic"] * 5
    for row, dosage in enumerate(dosages):
        called = ~np.isnan(dosage)
        columns, own = np.column_stack([np.ones(200), covariates, dosage])[called], status[called]
        best = maximise(columns, own, firth=row in (1, 2))
        assert logistic["beta"][row] == pytest.approx(best, abs=0.01 * logistic["standard_error"][row])
        assert logistic["n"][row] == pytest.approx(4 / (1 / own.sum() + 1 / (1 - own).sum()))
        assert linear["beta"][row] == pytest.approx(np.linalg.lstsq(columns, own)[0][-1], abs=1e-5)


def test_a_covariate_that_separates_the_classes_brings_firths_regression():
    rng = np.random.default_rng(2)
    group, dosages = np.arange(150) < 15, rng.binomial(2, 0.4, (1, 150)).astype(np.float32)
    status = ((rng.random(150) < 0.5) & ~group).astype(float)
    result = associate(LogisticModel(Design(1.0 * group[:, None]), status), dosages)
    columns = np.column_stack([np.ones(150), group, dosages[0]])
    assert result["model"][0] == "firth"
    assert result["beta"][0] == pytest.approx(maximise(columns, status, firth=True), abs=1e-3)


@pytest.mark.parametrize(("t", "freedom"), [(2, 10), (36, 1e5), (40, 5e5), (300, 2000), (1e4, 200)])
def test_p_values_too_small_for_a_float_keep_their_logarithm(t, freedom):
    density = stats.t(freedom).logpdf
    tail = integrate.quad(lambda x: np.exp(density(x) - density(t)), t, np.inf)[0]
    expected = -(density(t) + np.log(2 * tail)) / np.log(10)
    assert neg_log_10_p_of_t(np.array([-t]), np.array([freedom]))[0] == pytest.approx(expected, rel=1e-6)


def test_every_variant_has_an_outcome(study, tmp_path):
    results = run(study, tmp_path / "out.tsv", maf=0.05)
    outcomes = read(tmp_path / "out.outcomes.tsv")
    assert len(outcomes) == 300
    assert outcomes["status"][:3].to_list() == ["kept", "monomorphic", "no_calls"]
    assert outcomes.filter(status="kept")["variant"].equals(results["variant"])
    assert results["effect_allele_frequency"].is_between(0.05, 0.95).all()


def test_a_variant_that_the_covariates_explain_has_no_result():
    dosages = np.random.default_rng(3).binomial(2, 0.5, (2, 50)).astype(np.float32)
    model = LinearModel(Design(np.column_stack([dosages[0], 2 * dosages[0], np.ones(50)])), np.arange(50.0))
    assert associate(model, dosages)["status"].to_list() == ["collinear", None]


def test_held_out_people_are_never_looked_at(study, tmp_path):
    people, held_out = read(study / "pheno.tsv"), pl.col("split") != "train"
    people.filter(~held_out).write_csv(tmp_path / "train.csv")
    sealed = people.with_columns(ill=pl.when(held_out).then(pl.lit("sealed")).otherwise("ill"))
    sealed.reverse().write_csv(tmp_path / "all.csv")
    chosen = run(study, tmp_path / "a.tsv", pheno=tmp_path / "all.csv", split_column="split")
    assert chosen.equals(run(study, tmp_path / "b.tsv", pheno=tmp_path / "train.csv"))


def test_the_command_joins_covariates_from_several_tables_and_clump_reads_its_output(study, tmp_path):
    people = read(study / "pheno.tsv")
    site = pl.col("site").rank("dense")
    people.select("IID", PC1="age", PC2=pl.col("age") * 2, centre=site).reverse().write_csv(
        tmp_path / "pcs.csv"
    )
    words = ["gwas", study / "cohort.bed", "--pheno", study / "pheno.tsv", "--trait", "ill"]
    words += ["--covariate-file", tmp_path / "pcs.csv", "--covariates", "PC1-PC2", "--categorical", "centre"]
    result = CliRunner().invoke(main, [*map(str, words), "-o", str(tmp_path / "out.tsv.gz")])
    assert result.exit_code == 0, result.output
    ours = read(gzip.decompress((tmp_path / "out.tsv.gz").read_bytes()))
    np.testing.assert_allclose(
        ours["beta"], run(study, tmp_path / "b.tsv", covariates=["age", "site"])["beta"], atol=1e-3
    )
    genoprep.clump(sumstats=tmp_path / "out.tsv.gz", ld=study / "cohort.bed", output=tmp_path / "leads.tsv")
    assert read(tmp_path / "leads.tsv").select("variant", "beta").row(0) == ("1:1:A:G", ours["beta"][0])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"covariates": ["weight"]}, "no column 'weight'"),
        ({"covariates": ["ill"]}, "is the trait"),
        ({"covariates": ["IID"]}, "too few"),
        ({"split_column": "site"}, "line 2: .* is not a split"),
        ({"trait": "FID", "coding": "quantitative"}, "does not vary"),
        ({"trait": ["ill", "ill"]}, "only once"),
        ({"trait": ["ill", "height"]}, "Name a folder, such as out"),
    ],
)
def test_mistakes_are_named_and_leave_no_output(study, tmp_path, options, message):
    with pytest.raises(genoprep.UserError, match=message):
        run(study, tmp_path / "out.tsv", **options)
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "header", "row"),
    [
        ("pcs.eigenvec", "", "0 {IID} {age}"),
        ("pandas.csv", ",IID,age", "{i},{IID},{age}"),
        ("own.tsv", "age\tpatient", "{age}\t{IID}"),
        ("ancestry.csv", "IID,ancestry,PC1,distance,outlier,coverage", "{IID},EUR,{age},{i},0,1"),
    ],
)
def test_covariate_files_as_users_have_them(study, tmp_path, name, header, row):
    people = read(study / "pheno.tsv").with_row_index("i")
    (tmp_path / name).write_text("\n".join([header, *(row.format(**each) for each in people.to_dicts())]))
    ours = run(study, tmp_path / "a.tsv", covariate_files=[tmp_path / name])
    np.testing.assert_allclose(
        ours["beta"], run(study, tmp_path / "b.tsv", covariates=["age"])["beta"], atol=1e-3
    )


def test_a_covariate_file_that_supplies_nothing_is_refused(study, tmp_path):
    read(study / "pheno.tsv").select("IID", PC1="age").write_csv(tmp_path / "pcs.csv")
    with pytest.raises(genoprep.UserError, match="supplies no covariate"):
        run(study, tmp_path / "a.tsv", covariate_files=[tmp_path / "pcs.csv"], covariates=["site"])


@pytest.mark.slow
@pytest.mark.parametrize("odd", [pl.lit("unknown"), pl.format("({})", "age"), pl.format("{} years", "age")])
def test_numbers_with_odd_cells_do_not_become_categories(study, tmp_path, odd):
    age = pl.when(pl.col("site") != "Oslo").then(odd).otherwise("age")
    read(study / "pheno.tsv").with_columns(age=age).write_csv(tmp_path / "odd.csv")
    with pytest.raises(genoprep.UserError, match=r"line \d.*not a number.*--categorical age"):
        run(study, tmp_path / "a.tsv", pheno=tmp_path / "odd.csv", covariates=["age"])
    assert len(
        run(study, tmp_path / "a.tsv", pheno=tmp_path / "odd.csv", trait="height", categorical=["age"])
    )


def test_counts_codes_for_missing_and_a_split_with_no_validation_are_named(study, tmp_path, caplog):
    people = read(study / "pheno.tsv").with_columns(
        falls=np.r_[-9, -9, np.arange(N - 2) % 3], split=pl.lit("train")
    )
    people.write_csv(tmp_path / "falls.csv")
    options = {"pheno": tmp_path / "falls.csv", "trait": "falls", "split_column": "split"}
    run(study, tmp_path / "a.tsv", split_column="split")
    assert "genoprep split" not in caplog.text
    with pytest.raises(genoprep.UserError, match="--coding quantitative"):
        run(study, tmp_path / "a.tsv", **options)
    run(study, tmp_path / "a.tsv", coding="quantitative", **options)
    assert "2 people are left out for a falls of -9" in caplog.text
    assert "genoprep split" in caplog.text


@pytest.mark.slow
def test_several_traits_make_a_folder_that_is_replaced_whole_and_never_read_as_one(study, tmp_path):
    read(study / "pheno.tsv").rename({"height": "../height (cm)"}).write_csv(tmp_path / "y.csv")
    folder = tmp_path / "out"

    def command(*words, traits=("ill", "../height (cm)")):
        given = ["gwas", study / "cohort.bed", "--pheno", tmp_path / "y.csv", "--plain", "-o", folder, *words]
        return CliRunner().invoke(main, [*map(str, given), *(f"--trait={name}" for name in traits)])

    def tables():
        return {path.name.partition(".")[0] for path in folder.iterdir()} - {"manifest"}

    assert command().exit_code == 0 and tables() == {"ill", "___height__cm_"}
    assert "exists" in command().output
    assert "is a folder" in command("--force", traits=["ill"]).output
    assert command("--force", traits=["age", "site"]).exit_code == 1 and "age" not in tables()
    assert command("--force", traits=["ill", "age"]).exit_code == 0 and tables() == {"ill", "age"}
    genoprep.sumstats(folder / "age.tsv", output=tmp_path / "clean.tsv")
    assert read(tmp_path / "clean.tsv")["beta"].equals(read(folder / "age.tsv")["beta"])
    with pytest.raises(genoprep.UserError, match="folder"):
        genoprep.sumstats(folder)
    (folder / "ill.notes.tsv").write_text("mine")
    assert "holds other files" in command("--force").output
