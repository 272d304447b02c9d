"""Held-out people who were in the GWAS, or who are copies or relatives of training people."""

from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from polars.testing import assert_frame_equal
from sklearn.metrics import roc_auc_score

import genoprep
import vader_core
from families import child, draw_people, variant_names
from patch_sets import TINY, flags, read_result, write_patch_set
from vader_core import UserError
from vader_core._internal.cli import main
from vader_core._internal.data.split import Phenotypes, read_split
from vader_core._internal.models.leakage.gwas import screen_gwas

pytestmark = pytest.mark.slow

PARTS = np.repeat(["train", "validation", "test"], [600, 200, 200])
QUICK = {"method": "logistic", "trials": 1}


def people_of(dosages, prefix="P", **columns):
    return pl.DataFrame({"IID": [f"{prefix}{i}" for i in range(len(dosages))], **columns})


def dataset(dosages, people, variants=None):
    variants = variant_names(dosages.shape[1]) if variants is None else variants
    return vader_core.Dataset.from_arrays(dosages, variants=variants, ids=people["IID"].to_list())


def outside_gwas(dosages, values):
    """Linear regressions, with no record of their people."""
    centred, n = dosages - dosages.mean(axis=0), len(values)
    squares = (centred**2).sum(axis=0)
    beta = values @ centred / squares
    error = np.sqrt((n * values.var() - beta**2 * squares) / (n - 2) / squares)
    return pl.DataFrame({"variant": variant_names(len(beta)), "beta": beta, "standard_error": error, "n": n})


def outcomes(checks):
    return {check["name"]: check["outcome"] for check in checks}


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """A coin flip. `genoprep gwas` of everyone and of the training people each give a patch set."""
    folder, rng = tmp_path_factory.mktemp("overlap"), np.random.default_rng(0)
    dosages = rng.binomial(2, rng.uniform(0.2, 0.8, 2000), (1000, 2000))
    people = people_of(dosages, coin=rng.integers(2, size=1000), fold=PARTS)
    people.write_csv(pheno := folder / "people.csv")
    lines = ["##fileformat=VCFv4.2", '##FORMAT=<ID=GT,Number=1,Type=String,Description="">']
    lines.append("\t".join(["#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT", *people["IID"]]))
    calls = np.array(["0/0", "0/1", "1/1"])[dosages.T]
    lines += [
        "\t".join([f"{j // 100 + 1}\t{j * 9001 + 1}\t.\tA\tG\t.\t.\t.\tGT", *x]) for j, x in enumerate(calls)
    ]
    (folder / "cohort.vcf").write_text("\n".join(lines) + "\n")
    genoprep.convert([folder / "cohort.vcf"], output=(store := folder / "store"))
    for name, options in {"everyone": {}, "honest": {"split_column": "fold"}}.items():
        genoprep.gwas([store], pheno=pheno, trait="coin", output=folder / f"{name}.tsv", **options)
        hits = genoprep.harmonize(sumstats=folder / f"{name}.tsv", cohorts=[store], p=0.05)
        genoprep.patchify([store], variants=hits, output=folder / name)
    labels = {"pheno": pheno, "trait": "coin", "split_column": "fold"}
    return SimpleNamespace(folder=folder, store=store, people=people, labels=labels)


def test_a_gwas_of_everyone_stops_each_fit_before_it_writes(study, tmp_path):
    patches, output = study.folder / "everyone", tmp_path / "run"
    result = CliRunner().invoke(main, ["train", str(patches), *flags(**study.labels, output=output)])
    assert result.exit_code == 1
    for words in "200 of the 200 validation people and 200 of", "gwas --split-column", "--allow-gwas-overlap":
        assert words in " ".join(result.stderr.split())
    sumstats = {"sumstats": study.folder / "everyone.tsv"}
    calls = [
        lambda: vader_core.fit(patches, **study.labels | {"split_column": None}),
        lambda: vader_core.baseline("logistic", patches, **study.labels, output=output),
        lambda: vader_core.baseline("ct", study.store, **study.labels, **sumstats, output=output),
        lambda: vader_core.baseline("ct", study.folder / "honest", **study.labels, **sumstats, output=output),
        lambda: vader_core.compare([patches], **study.labels, output=output),
    ]
    for call in calls:
        with pytest.raises(UserError, match="By their IDs, the GWAS tested"):
            call()
    assert not list(tmp_path.iterdir())


def test_the_record_stays_with_a_frame(study):
    effects = read_result(study.folder / "everyone.tsv").select("variant", "gwas_people")
    with pytest.raises(UserError, match="By their IDs"):
        vader_core.fit(dataset(np.ones((1000, len(effects))), study.people, effects), **study.labels)


def test_a_run_that_was_allowed_says_so_and_evaluate_stops_again(study, tmp_path):
    run, scores = tmp_path / "run", tmp_path / "scores.tsv"
    vader_core.fit(study.folder / "everyone", **study.labels, **QUICK, allow_gwas_overlap=True).save(run)
    assert outcomes(vader_core.load(run).manifest["checks"])["gwas_overlap"] == "failed"
    assert not any(b"P999" in file.read_bytes() for file in run.iterdir())
    vader_core.predict(run, study.folder / "everyone", output=scores)
    with pytest.raises(UserError, match="scores: By their IDs, the GWAS tested 200 of the 200 test people"):
        vader_core.evaluate(scores, **study.labels)
    result = vader_core.evaluate(scores, **study.labels, allow_gwas_overlap=True)
    found = outcomes(result.tables["checks"].to_dicts())
    assert result["auc"].item() > 0.65
    assert [found[name] for name in ("gwas_overlap", "gwas_signature")] == ["failed"] * 2
    assert found["better_than_chance"] == "not checked"


def test_a_gwas_of_the_training_people_raises_no_alarm(study, tmp_path):
    table = vader_core.compare(
        [study.folder / "honest"], **study.labels, methods=["ct"], output=tmp_path / "out"
    )
    found = outcomes(table.tables["checks"].to_dicts())
    assert [name for name in found if found[name] == "failed"] == ["better_than_chance"]
    assert found["gwas_overlap"] == found["gwas_signature"] == "passed"
    scores = vader_core.predict(tmp_path / "out/runs/ct/honest", study.folder / "honest")
    assert scores["in_gwas"].to_list() == (PARTS == "train").tolist()
    assert vader_core.evaluate(scores, **study.labels)["auc"].equals(table["auc"])


def test_a_score_without_phenotypes_marks_the_gwass_people_in_a_later_cohort(study):
    model = vader_core.fit(study.folder / "honest", method="pgs")
    with pytest.raises(UserError, match="tested 600 of the 1,000 evaluated people"):
        vader_core.evaluate(model.predict(study.folder / "honest"), pheno=study.people, trait="coin")


def test_score_marks_them_too_for_the_weights_that_have_a_record(study):
    effects = read_result(study.folder / "honest.tsv")
    scores = genoprep.score([study.store], weights=[effects, effects.drop("gwas_people")])
    with pytest.raises(UserError, match="frame 1: By their IDs, the GWAS tested 600 of the 1,000"):
        vader_core.evaluate(scores, pheno=study.people, trait="coin")
    checks = vader_core.evaluate(scores, **study.labels).tables["checks"].filter(name="gwas_overlap")
    assert checks["outcome"].to_list() == ["passed", "not checked"]


@pytest.fixture(scope="module")
def world():
    """3,000 people, of whom the first 1,000 are the cohort, with a trait of each kind."""
    rng = np.random.default_rng(1)
    dosages, noise = rng.binomial(2, rng.uniform(0.2, 0.8, 2000), (3000, 2000)), rng.normal(size=3000)
    polygenic, large = (dosages[:, :count] @ rng.normal(size=count) for count in (2000, 8))
    polygenic, large = ((x - x.mean()) / x.std() for x in (polygenic, large))
    traits = {"coin": 1 * (noise > 0), "height": polygenic + noise, "disease": 1 * (2 * large + noise > 1)}
    return dosages, traits


def signature(world, trait, rows, least_z, change=()):
    dosages, traits = world
    gwas = outside_gwas(dosages[rows], traits[trait][rows]).with_columns(change)
    hits = abs(gwas["beta"] / gwas["standard_error"]).to_numpy() >= least_z
    people = people_of(PARTS, y=traits[trait][:1000], fold=PARTS)
    data = dataset(dosages[:1000, hits], people, gwas.filter(hits))
    split = read_split(Phenotypes(people, "y", "fold"), data.ids)
    return screen_gwas(data, split, None, allow=True).checks[1].outcome


@pytest.mark.parametrize("trait", ["coin", "height", "disease"])
@pytest.mark.parametrize("least_z", [0, 1.8])
def test_the_signature_tells_a_gwas_of_everyone_from_honest_ones(world, trait, least_z):
    assert signature(world, trait, np.r_[:1000], least_z) == "failed"
    assert signature(world, trait, np.r_[:600], least_z) == "passed"
    overstated, deflated = 10 * pl.col("n"), 1.3 * pl.col("standard_error")
    for rows in np.r_[1000:3000], np.r_[:600, 1000:3000]:
        for change in (), overstated, deflated:
            assert signature(world, trait, rows, least_z, change) != "failed"


def test_the_signature_needs_no_sample_size_and_says_when_the_variants_are_too_few(world):
    assert signature(world, "height", np.r_[:1000], 0, pl.lit(None).alias("n")) == "failed"
    assert signature(world, "coin", np.r_[:1000], 3.3) == "not checked"


def test_a_trait_that_runs_against_the_models_is_not_taken_for_overlap(world):
    dosages, rng = world[0][:, :300], np.random.default_rng(3)
    values = dosages @ rng.normal(0, 0.1, 300) + rng.normal(size=3000)
    people = people_of(PARTS, y=values[:1000], fold=PARTS)
    data = dataset(dosages[:1000], people, outside_gwas(dosages[1000:2000], values[1000:2000]))
    model = vader_core.fit(data, pheno=people, trait="y", split_column="fold", method="pgs")
    others = people_of(dosages[2000:], "Q", y=-values[2000:])
    result = vader_core.evaluate(model.predict(dataset(dosages[2000:], others)), pheno=others, trait="y")
    assert "runs backwards" in result.tables["checks"]["sentence"][-1]


def test_few_hits_of_a_study_are_judged_by_its_genome(study, tmp_path):
    bare = read_result(study.folder / "everyone.tsv").drop("gwas_people")
    genoprep.prepare(sumstats=bare, cohorts=[study.store], p=[0.003], output=tmp_path / "study")
    [hits] = tmp_path.glob("study/*/p*")
    assert len(vader_core.Dataset.open(hits).variants) < 15
    with pytest.raises(UserError, match="200 validation people agree with the GWAS"):
        vader_core.fit(hits, **study.labels)


def test_a_gwas_of_the_test_people_passes_the_fit_and_stops_evaluate_and_compare(world, tmp_path):
    dosages, traits = world
    people = people_of(PARTS, y=traits["coin"][:1000], fold=PARTS)
    data = dataset(dosages[:1000], people, outside_gwas(dosages[800:2000], traits["coin"][800:2000]))
    labels = {"pheno": people, "trait": "y", "split_column": "fold"}
    vader_core.fit(data, **labels, method="pgs").save(tmp_path / "run")
    scores = vader_core.predict(tmp_path / "run", data, output=tmp_path / "scores.tsv")
    for call, given in (
        (vader_core.evaluate, scores),
        (vader_core.evaluate, tmp_path / "scores.tsv"),
        (vader_core.compare, [data]),
    ):
        with pytest.raises(UserError, match=r"200 test people agree with the GWAS.*--allow-gwas-overlap"):
            call(given, **labels)
    unseen = people_of(dosages[2000:], "Q", y=traits["coin"][2000:])
    scores = vader_core.predict(tmp_path / "run", dataset(dosages[2000:], unseen))
    checks = vader_core.evaluate(scores, pheno=unseen, trait="y").tables["checks"]
    assert outcomes(checks.to_dicts())["gwas_signature"] == "passed"


@pytest.fixture(scope="module")
def tied():
    """A coin flip. Of 300 test people, 100 are copies of training people and 50 are their children."""
    rng = np.random.default_rng(2)
    dosages, coin = draw_people(rng, 650, rng.uniform(0.2, 0.8, 3000)), rng.integers(2, size=650)
    dosages = np.r_[dosages, dosages[:100], child(rng, dosages[100:150], dosages[150:200])].sum(axis=1)
    fold = np.repeat(["train", "validation", "test"], [400, 100, 300])
    return dosages, people_of(dosages, coin=np.r_[coin, coin[:150]], fold=fold)


def test_copies_are_left_out_and_accuracy_is_also_given_without_relatives(tied):
    dosages, people = tied
    data, labels = dataset(dosages, people), {"pheno": people, "trait": "coin", "split_column": "fold"}
    model = vader_core.fit(data, **labels, **QUICK)
    assert outcomes(model.manifest["checks"]).items() >= {"copies": "failed", "relatives": "failed"}.items()
    scores = model.predict(data)
    result = vader_core.evaluate({"run": scores, "other": scores["IID", "score"]}, **labels)
    for group, rows in {"all": np.r_[500:650, 750:800], "unrelated": np.r_[500:650]}.items():
        expected = len(rows), pytest.approx(roc_auc_score(people["coin"][rows], scores["score"][rows]))
        assert result.filter(group=group)["n", "auc"].rows() == [expected] * 2
    said = dict(result.tables["checks"].filter(model="run")["name", "sentence"].rows())
    assert said["copies"].startswith("100 of the 300 test people")
    assert f"In the 150 with none, the genetic score's AUC is {result['auc'][2]:.3f}" in said["relatives"]
    honest = vader_core.evaluate(scores, **labels | {"pheno": people[:650]})
    assert honest["group"].to_list() == ["all"]
    found = outcomes(honest.tables["checks"].to_dicts())
    assert found["copies"] == found["relatives"] == "passed"
    with pytest.raises(UserError, match="100 of the 100 people to evaluate are copies"):
        vader_core.evaluate(scores, **labels | {"pheno": people[650:750]})


def test_training_people_who_are_evaluated_fail_a_check(tied):
    dosages, people = (each[:650] for each in tied)
    data, labels = dataset(dosages, people), {"pheno": people, "trait": "coin"}
    scores = vader_core.fit(data, **labels, split_column="fold", method="forest", trials=1).predict(data)
    result = vader_core.evaluate(scores, **labels, allow_training=True)
    found = outcomes(result.tables["checks"].to_dicts())
    assert result["auc"][0] > 0.7
    assert (found["held_out"], found["better_than_chance"]) == ("failed", "not checked")


def test_a_later_cohort_is_not_said_to_be_free_of_copies_that_could_not_show(tied):
    dosages, people = tied
    labels = {"trait": "coin", "pheno": people}
    model = vader_core.fit(dataset(dosages[:500], people[:500]), **labels, **QUICK)

    def check(calls):
        scores = model.predict(dataset(calls, people[500:750]))
        return vader_core.evaluate(scores, **labels).tables["checks"].filter(name="copies").row(0)[2:]

    later = dosages[500:750].astype(float)
    assert check(later)[0] == "failed"
    later[:, 0] = (later[:, 0] + 1) % 3
    assert "A copy with other errors would not show" in check(later)[1]
    later[:, 0] = np.nan  # another chip
    assert check(later)[0] == "not checked"


@pytest.mark.parametrize("related", [100, 200])
def test_a_shared_home_is_not_passed_off_as_genes(related, text_of):
    """Of 200 validation and 200 test people, so many have the trait of their two parents, who train."""
    rng = np.random.default_rng(5)
    founders, home = draw_people(rng, 800, rng.uniform(0.2, 0.8, 3000)), rng.normal(size=800)
    home[200:400] = home[:200]
    for start in 400, 600:
        founders[start : start + related] = child(rng, founders[:related], founders[200 : 200 + related])
        home[start : start + related] = home[:related]
    people = people_of(founders, y=home, fold=np.repeat(["train", "validation", "test"], [400, 200, 200]))
    data, labels = dataset(founders.sum(axis=1), people), {"pheno": people, "trait": "y"}
    model = vader_core.fit(data, **labels, split_column="fold", additive=True)
    held = model.predict(data)["score"][400:600]
    assert np.corrcoef(held, home[400:600])[0, 1] * 200**0.5 > 5
    darth = model.darth(data)
    regions = vader_core.regions(darth, **labels)
    tested = vader_core.associate(darth, pheno=people, columns=["y"], permutations=5)["people"][0]
    assert (tested, regions["rank"].count(), regions["note"][0]) == (related, 0, "run no better than chance")
    evaluation = vader_core.evaluate(model.predict(data), **labels, split_column="fold")
    assert "is no better than chance" in text_of(model, evaluation).replace("not clearly", "no")


def test_genes_show_beside_the_trait_of_relatives(text_of):
    rng = np.random.default_rng(6)
    founders = draw_people(rng, 600, rng.uniform(0.2, 0.8, 3000))
    founders[400:] = child(rng, founders[:200], founders[200:400])
    dosages = founders.sum(axis=1)
    trait = dosages[:, :3].sum(axis=1) + rng.normal(size=600)
    people = people_of(founders, y=trait, fold=np.repeat(["train", "validation"], [400, 200]))
    data, labels = dataset(dosages, people), {"pheno": people, "trait": "y"}
    model = vader_core.fit(data, **labels, split_column="fold", additive=True)
    regions = vader_core.regions(model.darth(data), **labels)
    assert regions["rank"].count()
    assert regions["note"][0] == "run tested on relatives or people of its GWAS"
    assert "allows for their close training relatives" in text_of(model)


def test_several_processes_compare_on_the_same_people_and_keep_the_side_tables(tied, tmp_path):
    """The narrow set cannot show the copies, which the drawn validation people must avoid there too."""
    dosages, people = tied
    people = people.with_columns(fold=np.repeat(["train", "test", "train"], [500, 100, 200]))
    narrow, wide = (write_patch_set(tmp_path / f"s{n}", dosages[:, : 2 * n], [n, n]) for n in (4, 150))
    labels = {"pheno": people, "trait": "coin", "split_column": "fold", "device": "cpu"}
    options = TINY | {"epochs": 1, "methods": ["vader", "logistic"], "trials": 1}
    vader_core.compare([narrow, wide], **labels, **options, nproc=2, output=tmp_path / "out")
    runs = sorted((tmp_path / "out").glob("runs/*/*"))
    seen = [vader_core.load(run).recognise(people["IID"].to_list())["split"] for run in runs]
    assert len(seen) == 4 and all(each.equals(seen[0]) for each in seen)
    one, two = (vader_core.predict(runs[0], wide, device="cpu", nproc=n) for n in (1, 2))
    assert_frame_equal(two.tables["leakage"], one.tables["leakage"])


def test_compare_finds_them_in_a_separate_cohort_too(tied):
    dosages, people = tied
    options = {"pheno": people, "trait": "coin", "split_column": "fold", "methods": ["logistic"], "trials": 1}
    within = vader_core.compare([dataset(dosages, people)], **options)
    assert within.tables["groups"]["group", "n"].rows() == [("all", 200), ("unrelated", 150)]
    cohorts = dataset(dosages[:500], people[:500]), dataset(dosages[500:], people[500:])
    apart = vader_core.compare([cohorts[0]], test_patches=[cohorts[1]], **options)
    for name in "groups", "checks":
        assert_frame_equal(apart.tables[name], within.tables[name])
