import re
import shlex
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

import genoprep
import reference
import vader_core
from vader_core import Dataset, UserError

pytestmark = pytest.mark.slow

PAGE = Path(__file__).parents[2] / "docs/rare-variants.md"
PEOPLE, COMMON, GENES = 8000, 40, 60
CAUSAL, WIDER = "2:5000:BURDEN:<C2orf.M1>", "2:5000:BURDEN:<C2orf.M2>"
COLUMN = COMMON + GENES  # that of `CAUSAL`


@pytest.fixture(scope="module")
def study():
    """1% carry an allele of one mask, which lies within a second. The last tenth were not sequenced."""
    rng = np.random.default_rng(1)
    common = rng.binomial(2, 0.3, (PEOPLE, COMMON))
    burdens = rng.binomial(1, 0.01, (PEOPLE, GENES + 2))
    burdens[:, -1] |= burdens[:, -2]
    background = (common - 0.6) @ rng.normal(0, 0.2, COMMON)
    liability = background + np.log(5) * burdens[:, -2]
    people = pl.DataFrame(
        {
            "IID": [f"P{i}" for i in range(PEOPLE)],
            "status": (rng.random(PEOPLE) < expit(liability - 1)).astype(int),
            "quantity": 10 * (liability + rng.normal(size=PEOPLE)),
            "split": np.resize(["train"] * 4 + ["validation"], PEOPLE),
            "background": background,
        }
    )
    onset = 60 * (rng.exponential(size=PEOPLE) / np.exp(liability)) ** 0.2
    people = people.with_columns(event=(onset < 55).astype(int), age=np.minimum(onset, 55))
    dosages = np.hstack([common, burdens]).astype(float)
    dosages[-PEOPLE // 10 :, COMMON:] = np.nan
    names = [f"1:{100_000 * i + 1}:A:G" for i in range(COMMON)]
    names += [f"1:{100_000 * i + 5}:BURDEN:<G{i}>" for i in range(GENES)] + [CAUSAL, WIDER]
    return people, dosages, names


def dataset(study, dosages=None):
    people, own, names = study
    dosages = own if dosages is None else dosages
    return Dataset.from_arrays(dosages, variants=names, ids=people["IID"][: len(dosages)].to_list())


def fit(study, trait, **options):
    return vader_core.fit(dataset(study), pheno=study[0], trait=trait, split_column="split", **options)


@pytest.fixture(scope="module")
def model(study):
    return fit(study, "status", epochs=1, rounds=1)


@pytest.fixture(scope="module")
def trio(study):
    """One person as a non-carrier, as a carrier, and not sequenced."""
    dosages = np.tile(study[1][0], (3, 1))
    dosages[:, COMMON:] = 0
    dosages[1, COLUMN:], dosages[2, COMMON:] = 1, np.nan
    return dataset(study, dosages)


def test_a_carrier_gets_the_odds_ratio_that_a_regression_on_the_true_gene_finds(study, model, trio):
    people, dosages, _ = study
    known = (people["split"] == "train").to_numpy() & ~np.isnan(dosages[:, COLUMN])
    columns = np.column_stack([dosages[:, COLUMN], people["background"]])[known]
    expected = LogisticRegression(C=np.inf).fit(columns, people["status"].to_numpy()[known]).coef_[0, 0]
    other, carrier, _ = model.predict(trio)["score"]
    assert carrier - other == pytest.approx(expected, rel=0.15)
    leading, *others = model.tables["burdens"]["set", "effect"].rows()
    assert leading[0] == "C2orf.M1"
    assert all(abs(effect) < 0.5 for _, effect in others)


@pytest.mark.parametrize(
    ("options", "effect"), [({"trait": "quantity"}, 16.1), ({"trait": "event", "age_column": "age"}, 1.61)]
)
def test_other_kinds_of_trait(study, trio, options, effect):
    other, carrier, _ = fit(study, **options, additive=True).predict(trio)["score"]
    assert carrier - other == pytest.approx(effect, rel=0.2)


def test_each_of_several_traits_has_its_own_effect(study, trio):
    scores = fit(study, ["status", "quantity"], additive=True).predict(trio)
    for trait, effect in ("status", 1.61), ("quantity", 16.1):
        other, carrier, _ = scores.filter(trait=trait)["score"]
        assert carrier - other == pytest.approx(effect, rel=0.3)


def test_whoever_was_not_sequenced_is_no_non_carrier(model, trio):
    scores = model.predict(trio)
    assert scores["score"][0] < scores["score"][2] < scores["score"][1]
    assert scores["coverage"][2] < scores["coverage"][0] == 1
    assert scores["note"][:2].is_null().all()
    assert re.match("not sequenced.*C2orf.M1", scores["note"][2])


def test_a_carrier_stands_out_in_a_reference_without_exomes(study, model, trio):
    other, carrier, _ = model.predict(trio, reference=dataset(study, study[1][-300:]))["z"]
    assert carrier > other + 1


def test_darth_credits_the_patch_of_the_gene_also_once_saved(model, trio, tmp_path):
    model.save(tmp_path / "run")
    loaded = vader_core.load(tmp_path / "run")
    assert loaded.predict(trio).equals(model.predict(trio))
    darth = loaded.darth(trio).drop("IID")
    assert darth.columns[np.argmax(darth.row(1))] == "2:1-250000"
    assert darth["2:1-250000"][0] == darth["2:1-250000"][2] == 0


def test_a_scoring_file_leaves_burdens_out_and_says_so(model, tmp_path):
    table = vader_core.export(model, output=tmp_path / "weights.txt")
    assert set(table["effect_allele"]) == {"G"}
    share = model.variants.filter(variant=CAUSAL)["share"].item()
    assert 0.01 < share < 0.06
    assert float(re.search("left_out=(.*)", (tmp_path / "weights.txt").read_text())[1]) >= share


def test_a_forgotten_burden_stops_predict(study, model):
    data = Dataset.from_arrays(study[1][:1, :COMMON], variants=study[2][:COMMON], ids=["P0"])
    with pytest.raises(UserError, match="genoprep burden"):
        model.predict(data)


def test_the_worked_example(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    example = PAGE.read_text("utf-8").partition("## A worked example")[2].partition("\n## ")[0]
    for line in "".join(re.findall(r"```sh\n(.*?)```", example, re.DOTALL)).replace("\\\n", "").splitlines():
        program, *words = shlex.split(line, comments=True)
        if program in reference.PROGRAMS:
            done = CliRunner().invoke(reference.PROGRAMS[program], words, catch_exceptions=False)
            assert done.exit_code == 0, done.output

    def read(name):
        return pl.read_csv(name, separator="\t", null_values="NA")

    gene, patch = read("data/rare/truth.tsv").filter(odds_ratio=5)["gene", "patch"].row(0)
    assert read("run/burdens.tsv")["set", "patch"].row(0) == (gene, patch)
    assert "Burdens of rare variants" in (page := Path("report.html").read_text("utf-8")) and gene in page
    second = read("second_scores.tsv").join(read("data/rare/genetic_values.tsv"), "IID")
    second = second.join(read("second_burden.tsv"), "IID").drop_nulls([gene, "score"])
    assert second[gene].equals(second["burden"], check_names=False)
    columns = second.select("burden", pl.col("genetic_value") - np.log(5) * pl.col("burden"), pl.lit(1))
    effect = np.linalg.lstsq(columns.to_numpy(), second["score"].to_numpy())[0][0]
    assert effect == pytest.approx(np.log(5), abs=0.55)  # two standard errors, with 70 carriers

    patches = Dataset.open("second")
    common = ~patches.variants["variant"].str.contains("BURDEN").to_numpy()
    in_memory = Dataset.from_arrays(
        patches.read()[:, common],
        variants=patches.variants.filter(common),
        ids=patches.ids,
        burden=genoprep.burden("data/rare/second_exomes.vcf.gz", like="run"),
    )
    assert in_memory.variants["variant"].equals(patches.variants["variant"])
    np.testing.assert_array_equal(in_memory.dosages, patches.dosages)
