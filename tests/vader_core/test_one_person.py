"""What `predict` says of one person is right, or is NA with the reason."""

import shutil
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from scipy.stats import norm

import vader_core
from patch_sets import TINY, TINY_AUTO, write_patch_set
from vader_core import Dataset, UserError

col = pl.col


def names(count, chromosomes=4):
    """A patch each."""
    return [f"{1 + i * chromosomes // count}:{1 + 250_000 * i}:A:G" for i in range(count)]


def dataset(dosages, prefix="P", beta=None):
    variants = pl.DataFrame({"variant": names(dosages.shape[1])} | ({} if beta is None else {"beta": beta}))
    return Dataset.from_arrays(dosages, variants=variants, ids=[f"{prefix}{i}" for i in range(len(dosages))])


def fit(dosages, trait, method, *, beta=None, validation=0.25, covariates=None, **options):
    data = dataset(dosages, beta=beta)
    split = np.where(np.arange(len(trait)) % 100 < 100 * validation, "validation", "train")
    pheno = pl.DataFrame({"IID": data.ids, "y": trait, "split": split} | (covariates or {}))
    labels = {"pheno": pheno, "trait": "y", "split_column": "split", "covariates": list(covariates or [])}
    return vader_core.fit(data, **labels, method=method, device="cpu", **options)


@pytest.fixture(scope="module")
def world():
    """Three ancestries, and a quantity that a study of the first has measured."""
    rng, count = np.random.default_rng(3), 1200
    ancestral = rng.uniform(0.15, 0.85, count)
    frequencies = {name: rng.beta(7 * ancestral, 7 * (1 - ancestral)) for name in "ABC"}
    beta = rng.normal(size=count) + 0.6 * np.sign(frequencies["B"] - frequencies["A"])

    def draw(name, people):
        share = rng.uniform(0.3, 0.7, (people, 1))
        mixed = share * frequencies["A"] + (1 - share) * frequencies["B"]
        return rng.binomial(2, frequencies.get(name, mixed), (people, count)).astype(float)

    study = draw("A", 1200)
    model = fit(study, study @ beta + rng.normal(0, 20, 1200), "pgs", beta=beta)
    new = {name: draw(name, 600) for name in ["A", "B", "C", "admixed"]}
    return SimpleNamespace(model=model, new=new, panel={name: draw(name, 400) for name in "ABC"}, beta=beta)


def panel(world, ancestries="ABC"):
    return dataset(np.concatenate([world.panel[name] for name in ancestries]), "R")


def above_90(table):
    return (table["percentile"] > 90).mean()


@pytest.mark.parametrize("missing", [0, 0.18])
def test_with_a_reference_a_tenth_of_each_ancestry_pass_the_90th_percentile(world, missing):
    absent = np.random.default_rng(0).random(len(world.beta)) < missing
    cohort = np.where(absent, np.nan, np.concatenate(list(world.new.values())))
    table = world.model.predict(dataset(cohort), reference=panel(world))
    for group in table.iter_slices(600):
        assert group["percentile"].null_count() <= 6
        assert 0.06 <= above_90(group) <= 0.14
        assert (group["z"].mean(), group["z"].std()) == pytest.approx((0, 1), abs=0.17)
    alone = world.model.predict(dataset(cohort[[700]]), reference=panel(world))
    assert alone["z"][0] == pytest.approx(table["z"][700], abs=1e-3)


def test_a_person_of_another_ancestry_gets_no_percentile_and_is_told_why(world):
    own, other = (world.model.predict(dataset(world.new[name])) for name in "AB")
    assert own["percentile"].null_count() <= 3
    assert other["percentile", "lower"].null_count().row() == (600, 600)
    assert other["note"].str.contains("unlike the training people").all()
    assert other["score"].null_count() == 0
    lacking = world.model.predict(dataset(world.new["C"]), reference=panel(world, "AB"))
    assert lacking["percentile"].null_count() == 600
    assert "nobody of like ancestry" in lacking["note"][0]


def test_a_run_of_few_variants_says_that_it_cannot_tell_ancestry(world, major, caplog):
    world.model.predict(dataset(world.new["A"], "N"))
    assert "does not tell every other ancestry" not in caplog.text
    fit(major.dosages, major.trait, "pgs", beta=np.ones(40)).predict(dataset(major.dosages[:1], "N"))
    assert "does not tell every other ancestry" in caplog.text


def test_a_sequenced_person_is_not_unlike_imputed_training_people(world):
    calls, rng = world.new["A"], np.random.default_rng(1)
    first = np.where(calls == 1, rng.integers(2, size=calls.shape), calls / 2)
    blurred = calls - first + np.where(rng.random(calls.shape) < 0.4, calls.mean(axis=0) / 2, first)
    model = fit(blurred[:500], calls[:500] @ world.beta, "pgs", beta=world.beta)
    assert model.predict(dataset(calls[500:]))["percentile"].null_count() <= 10


def test_a_reference_must_be_large_enough_and_may_lack_variants(world, caplog):
    world.model.predict(dataset(world.new["B"][:1]), reference=dataset(world.panel["B"][:60]))
    assert "has only 60 unrelated people" in caplog.text
    with pytest.raises(UserError, match="has 30 unrelated people"):
        world.model.predict(dataset(world.new["B"]), reference=dataset(world.panel["B"][:30]))
    people = np.concatenate(list(world.panel.values()))
    people[:, ::8] = np.nan
    table = world.model.predict(dataset(world.new["B"]), reference=dataset(people))
    assert table["z"].mean() == pytest.approx(0, abs=0.2)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("method", "options"), [("forest", {"trials": 1}), ("ffn", {"trials": 1}), ("vader", TINY_AUTO)]
)
def test_percentiles_and_intervals_hold_for_new_people(method, options):
    rng = np.random.default_rng(4)
    dosages = rng.binomial(2, 0.4, (6000, 60)).astype(float)
    trait = 50 + dosages[:, :20].sum(axis=1) + rng.exponential(5, 6000)
    model = fit(dosages[:2000], trait[:2000], method, validation=0.7, **options)
    table = model.predict(dataset(dosages[2000:], "N")).with_columns(y=trait[2000:])
    assert above_90(table) == pytest.approx(0.1, abs=0.025)
    assert table.select(col("y").is_between("lower", "upper").mean()).item() == pytest.approx(0.9, abs=0.02)


@pytest.fixture(scope="module")
def major():
    """Variants 0, 10 and 20 make a half, a third and a sixth of the genetic variance."""
    rng = np.random.default_rng(5)
    dosages, beta = rng.binomial(2, 0.5, (3000, 40)).astype(float), np.zeros(40)
    beta[[0, 10, 20]] = np.sqrt([3, 2, 1])
    return SimpleNamespace(dosages=dosages, beta=beta, trait=dosages @ beta + rng.normal(0, 0.3, 3000))


@pytest.mark.parametrize(
    ("method", "options"),
    [
        ("pgs", {}),
        ("logistic", {"trials": 1}),
        *(
            pytest.param(*each, marks=pytest.mark.slow)
            for each in [
                ("xgboost", {"trials": 1}),
                ("ffn", {"trials": 2}),
                ("vader", TINY),
                ("vader", TINY_AUTO),
            ]
        ),
    ],
)
def test_coverage_is_the_share_of_the_variance_and_too_little_gives_na(major, method, options, caplog):
    model = fit(major.dosages, major.trait, method, beta=major.beta, **options)
    people = major.dosages[:5].copy()
    people[1, 20] = people[2, 0] = people[3] = people[4, 1::2] = np.nan
    table = model.predict(dataset(people))
    assert table["coverage"].to_list() == pytest.approx([1, 5 / 6, 1 / 2, 0, 1], abs=0.08)
    assert table["note"].to_list() == [None, None, "coverage is below 75%", "no genotypes", None]
    darth = model.darth(dataset(people)).drop("IID") if method == "vader" else []
    for column in *table["score", "genetic_score", "percentile", "lower"], *darth:
        assert column.is_null().to_list() == [False, False, True, True, False]
    assert "2 of 5 people get NA ('P2', 'P3')" in caplog.text
    widths = table["upper"] - table["lower"]
    assert widths[1] > 1.1 * widths[0]
    assert model.predict(dataset(people), min_coverage=0)["score"].null_count() == 1


def test_an_effect_spread_over_variants_in_ld_counts_whole(major, tmp_path):
    dosages = np.column_stack([major.dosages[:, [0] * 10], major.dosages[:, 10]])
    data = Dataset.open(write_patch_set(tmp_path / "p", dosages, [10, 1]))
    pheno = pl.DataFrame({"IID": data.ids, "y": dosages[:, 0] + dosages[:, 10]})
    options = {"trait": "y", "coding": "quantitative", "method": "logistic", "l1_ratio": 0, "trials": 2}
    shares = vader_core.fit(data, pheno=pheno, **options).variants["share"]
    assert shares.to_list() == pytest.approx([0.05] * 10 + [0.5], rel=0.15)


def test_a_cohort_without_a_chromosome_stops_unless_that_is_allowed(major):
    model = fit(major.dosages, major.trait, "pgs", beta=np.r_[np.full(10, 0.5), np.ones(30)])
    people = major.dosages[:3].copy()
    people[1:, :10] = np.nan
    assert model.predict(dataset(people))["note"].to_list() == [None, *["no genotypes on chromosome 1"] * 2]
    with pytest.raises(UserError, match=r"Chromosome 1 is absent.* 7\.\d%"):
        model.predict(dataset(people[1:]))
    assert model.predict(dataset(people[1:]), allow_absent_chromosomes=True)["score"].null_count() == 0


def test_a_missing_or_absurd_covariate_gives_na_where_it_matters(major):
    age = np.random.default_rng(6).uniform(40, 70, 3000).round(1)
    status = (major.trait + age / 10 > 9.6).astype(int)
    model = fit(major.dosages, status, "logistic", covariates={"age": age}, trials=1)
    data = dataset(major.dosages[:6])
    ages = pl.DataFrame({"IID": data.ids[:5], "age": [50, 75, 60, None, 12 * 55]})
    table = model.predict(data, covariate_files=[ages], missing=["age=none"])
    for name in "score", "probability", "covariate_score":
        assert table[name].is_null().to_list() == [False] * 3 + [True] * 3
    assert table["genetic_score", "percentile"].equals(model.predict(data)["genetic_score", "percentile"])
    assert table["note"][3:].to_list() == [
        "age is missing",
        "age is far from the training people's",
        "age is missing",
    ]
    for wrong in 999, 660:
        with pytest.raises(UserError, match="age"):
            model.predict(dataset(major.dosages[:1]), covariate_files=[ages[:1].with_columns(age=wrong)])


def test_sex_in_another_coding_stops_but_a_few_of_unknown_sex_get_na(major):
    sex = np.arange(3000) % 2 + 1
    model = fit(major.dosages, major.trait + sex, "pgs", beta=np.ones(40), covariates={"sex": sex})
    data = dataset(major.dosages[:20])

    def predict(codes):
        return model.predict(data, covariate_files=[pl.DataFrame({"IID": data.ids, "sex": codes})])

    with pytest.raises(UserError, match="coded '0', '1', but was '1', '2'"):
        predict(sex[:20] - 1)
    assert predict([0] + [1] * 19)["score"].null_count() == 1
    assert predict([0, 0, 1, 2] * 5)["score"].null_count() == 10


def test_a_run_made_on_one_person_does_not_hold_their_genotypes(major):
    person = dataset(major.dosages[:1], beta=np.ones(40))
    model = vader_core.fit(person, method="pgs")
    assert model.variants["mean"].n_unique() == 1
    assert model.predict(person)["score"][0] == pytest.approx(major.dosages[0].sum())


@pytest.fixture(scope="module")
def disease():
    """5% are ill, and a study has a third cases. Genes make 40% of the liability."""
    rng, beta = np.random.default_rng(7), np.full(32, np.sqrt(0.4 / 16))
    dosages = rng.binomial(2, 0.5, (150_000, 32)).astype(float)
    risk = norm.cdf(((dosages - 1) @ beta - norm.isf(0.05)) / 0.6**0.5)
    ill = rng.random(len(risk)) < risk
    study = rng.permutation(np.r_[np.flatnonzero(ill), np.flatnonzero(~ill)[: 2 * ill.sum()]])
    jitter = beta * rng.uniform(0.95, 1.05, 32)
    model = fit(dosages[study], ill[study].astype(int), "pgs", beta=jitter, validation=0.7)
    return SimpleNamespace(model=model, people=dataset(dosages[:20_000], "N"), risk=risk[:20_000])


def test_with_a_prevalence_the_tail_and_the_percentiles_are_the_populations(disease):
    table = disease.model.predict(disease.people, prevalence=0.05).with_columns(truth=disease.risk)
    top = table.top_k(200, by="score")
    assert top["probability"].mean() == pytest.approx(top["truth"].mean(), abs=0.025)
    assert table["probability"].mean() == pytest.approx(0.05, abs=0.004)
    assert above_90(table) == pytest.approx(0.1, abs=0.012)
    assert table["relative_to"][0] == table["compared_with"][0] == "a population with 5% cases"


def test_without_a_prevalence_the_table_says_what_a_probability_is_relative_to(disease):
    share = disease.model.calibration.case_share
    assert share == pytest.approx(1 / 3, abs=0.02)
    assert disease.model.predict(disease.people)["relative_to"][0] == f"a study with {100 * share:.1f}% cases"


def test_the_absolute_risk_averages_to_the_populations(disease, tmp_path):
    rates = pl.DataFrame({"age": ["40-59", "60-79"], "incidence": [0.0006, 0.002]})
    options = {"incidence": rates, "prevalence": 0.05}
    table = vader_core.predict(disease.model, disease.people, **options, output=tmp_path / "s.tsv")
    assert table["average_risk", "from_age", "by_age"].row(0) == pytest.approx(
        (1 - np.exp(-0.052), 40, 80), rel=2e-3
    )
    assert table["risk"].mean() == pytest.approx(table["average_risk"][0], rel=0.06)
    assert table["relative_risk"].mean() == pytest.approx(1, rel=0.06)
    assert np.abs(table["risk"] - disease.risk).mean() < 0.005
    unstated = disease.model.predict(disease.people, incidence=rates)["risk"]
    assert np.abs(unstated - table["risk"]).max() < 0.01
    assert (tmp_path / "s.incidence.tsv").read_text().count("\n") == 41

    few = Dataset.from_arrays(disease.people.read()[:4], variants=names(32), ids=list("abcd"))
    ages = pl.DataFrame({"IID": list("abcd"), "now": [40.5, 70, None, 85]})
    own = disease.model.predict(few, **options, covariate_files=[ages], age_column="now")
    later = disease.model.predict(few, **options, from_age=70)
    assert own["risk"].to_list() == pytest.approx([table["risk"][0], later["risk"][1], None, None])
    assert own["note"][3] == "no risk: already 80 or older"
    with pytest.raises(UserError, match="runs from 40 to 80"):
        disease.model.predict(few, **options, by_age=90)


def test_a_run_names_nobody_and_works_without_its_people(tiny_cohort, tiny_run, tmp_path):
    run = shutil.copytree(tiny_run, tmp_path / "run")
    assert not any(b"P123" in file.read_bytes() for file in run.iterdir())
    table = vader_core.predict(run, tiny_cohort.patches)
    assert table["split"].fill_null("test").to_list() == tiny_cohort.split.tolist()
    (run / "people.tsv").unlink()
    bare = vader_core.load(run).predict(tiny_cohort.patches)
    assert bare["split"].is_null().all()
    assert bare["IID", "score", "percentile"].equals(table["IID", "score", "percentile"])
