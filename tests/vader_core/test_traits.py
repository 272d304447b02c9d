"""Telling the kind of a trait, and reading covariates."""

import numpy as np
import pytest
import torch
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import r2_score

from patch_sets import write_pheno
from vader_core import UserError
from vader_core._internal.data.split import Phenotypes, read_split
from vader_core._internal.data.traits import Trait

N = 300
IDS = [f"P{i}" for i in range(N)]
PARTS = np.resize(["train", "train", "train", "validation", "test"], N)
TRAIN, TEST = PARTS == "train", PARTS == "test"
RNG = np.random.default_rng(0)
AGE, SEX, SITE = RNG.normal(50, 10, N).round(2), RNG.integers(1, 3, N), RNG.choice(["a", "b", "c"], N)
VALUES = (100 + 0.5 * AGE + 4 * SEX - 6 * (SITE == "c") + RNG.normal(0, 5, N)).round(3)
STATUS = (np.median(VALUES) < VALUES).astype(int)
COLUMNS = {"age": AGE, "sex": SEX, "site": SITE}


@pytest.fixture
def split_of(tmp_path):
    def read(y=VALUES, columns=(), **options):
        pheno = write_pheno(tmp_path / "pheno.tsv", y=y, part=PARTS, **dict(columns))
        options = {"covariates": list(columns), "split_column": "part"} | options
        return read_split(Phenotypes(pheno, trait="y", **options), IDS)

    return read


def with_values(column, *values):
    return [*map(str, values), *column[len(values) :].astype(str).tolist()]


def test_quantities_are_standardised_by_the_training_people_alone(split_of):
    split = split_of(np.where(TEST, "sealed", VALUES.astype(str)))
    mean, sd = VALUES[TRAIN].mean(), VALUES[TRAIN].std()
    assert split.trait == Trait(True, pytest.approx(mean), pytest.approx(sd))
    assert np.allclose(split.validation.labels, (VALUES[PARTS == "validation"] - mean) / sd, atol=1e-6)
    assert split.train.covariates.shape == (180, 0)
    assert not split.train.offset.any()


@pytest.mark.parametrize(
    "values",
    [
        np.resize([0, 1, 2], N),
        np.resize([1, 2, 3, 4, 5, 6, 7], N),
        with_values(STATUS, 9),
        with_values(STATUS + 1, 99, -1),
        with_values(STATUS, 3, 4, 5, 6, 7, 8, 77, 88, 98, -1, -3),
        with_values(VALUES, -999, -999),
        with_values(VALUES, 9999, -999),
    ],
)
def test_what_could_be_codes_is_read_as_quantities_only_on_request(split_of, values):
    with pytest.raises(UserError, match="--coding quantitative"):
        split_of(values)
    assert split_of(values, coding="quantitative").trait.mean == pytest.approx(
        np.array(values, float)[TRAIN].mean()
    )


def test_odd_quantities_are_told_or_refused(split_of, caplog):
    assert len(split_of(with_values(VALUES, -9, 1234.5)).train) == 179
    assert "1 people are left out for a y of -9" in caplog.text
    assert "holds 1234.5, far from its other values" in caplog.text
    with pytest.raises(UserError, match="line 2: '<5' in column 'y' is not a number"):
        split_of(with_values(VALUES, "<5"))
    with pytest.raises(UserError, match="not a case-control coding"):
        split_of(coding="0/1")
    with pytest.raises(UserError, match="training people have 180 values of 'y', 1 distinct"):
        split_of([7] * N, coding="quantitative")


def test_without_a_split_a_fifth_of_those_with_a_value_validate(split_of):
    split = split_of(with_values(VALUES, *["NA"] * 50), split_column=None)
    assert (len(split.train), len(split.validation)) == (200, 50)


@pytest.mark.parametrize("trait", [Trait(), Trait(quantitative=True)])
def test_the_loss_is_the_same_in_torch_and_has_the_stated_slope(trait):
    labels, predictions = STATUS.astype(float), torch.tensor((AGE - 50) / 10, requires_grad=True)
    loss, plain = trait.summed_loss(torch.tensor(labels), predictions), predictions.detach().numpy()
    loss.backward()
    assert loss.item() / N == pytest.approx(trait.loss(labels, plain))
    assert np.allclose(predictions.grad, trait.expected(plain) - labels)
    assert Trait(quantitative=True).measure(labels, plain) == pytest.approx(r2_score(labels, plain))


def test_offsets_are_scikit_learns_regressions_on_the_training_people(split_of):
    design = np.column_stack([AGE, SEX, SITE == "b", SITE == "c"])
    design -= design[TRAIN].mean(axis=0)
    for y, model in (VALUES, LinearRegression()), (STATUS, LogisticRegression(C=1e9, tol=1e-8)):
        split = split_of(y, COLUMNS | {"age": np.where(TEST, "sealed", AGE.astype(str))})
        expected = design[split.validation.rows] @ model.fit(design[TRAIN], y[TRAIN]).coef_.ravel()
        assert np.allclose(
            split.validation.offset,
            expected / split.trait.sd,
            atol=0.05 * expected.std() / split.trait.sd,
            rtol=0.05,
        )
        assert split.train.covariates.shape == (180, 4)
        assert np.allclose(split.train.covariates.mean(axis=0), 0, atol=1e-6)
        assert np.allclose(split.train.covariates.std(axis=0), 1)


def test_covariates_from_another_file_in_another_dialect_give_the_same(split_of, tmp_path):
    rows = [
        f"{IDS[i]};{str(AGE[i]).replace('.', ',')};{SEX[i]},0;{SITE[i].upper()}" for i in reversed(range(N))
    ]
    (tmp_path / "more.csv").write_text("\n".join(["Exported covariates", "Sample ID;Age;Sex;Site", *rows]))
    other = split_of(covariate_files=[tmp_path / "more.csv"])
    assert np.allclose(other.train.offset, split_of(columns=COLUMNS).train.offset)


def test_constant_and_collinear_covariates_are_left_out_and_named(split_of, caplog):
    extra = {"array": [3.3] * N, "born": 2020 - AGE, "region": np.where(SITE == "a", "x", "y")}
    split = split_of(columns=COLUMNS | extra)
    assert split.covariates.names == list(COLUMNS)
    assert np.array_equal(split.train.offset, split_of(columns=COLUMNS).train.offset)
    for told in "array is constant", "born follows from", "region follows from":
        assert told in caplog.text


def test_missing_values_and_unseen_categories_are_the_training_average(split_of, caplog):
    split = split_of(
        columns={"age": with_values(AGE, "NA", 50, 50, -9), "site": with_values(SITE, "", "a", "a", "z")}
    )
    assert not split.train.covariates[0].any()
    assert not split.validation.covariates[0].any()
    assert split.train.covariates[1].all()
    assert "2 people have no age" in caplog.text
    assert "2 people have no site, or one that no training person has" in caplog.text


def test_a_category_of_one_person_is_named_as_a_possible_slip(split_of, caplog):
    split_of(columns={"site": SITE})
    assert "Only one" not in caplog.text
    split_of(columns={"site": with_values(SITE, "aa")})
    assert "Only one training person has site 'aa'" in caplog.text


def test_a_category_of_one_case_gets_a_modest_effect(split_of):
    split = split_of(with_values(STATUS, 1), {"site": with_values(SITE, "lonely")})
    assert 0 < split.train.offset[0] < 2


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({"inches": VALUES / 2.54}, {}, "determine the trait"),
        ({}, {"covariates": ["Y"]}, "is the trait"),
        ({}, {"covariates": ["bmi"]}, "no column 'bmi'"),
        ({"age": with_values(AGE, "90+")}, {}, r"'90\+' in column 'age' is not a number"),
        ({"age": ["NA"] * N}, {}, "gives no training person"),
        ({"age": AGE}, {"categorical": ["age"]}, "too many for 180 training people"),
    ],
)
def test_bad_covariates_are_refused(split_of, columns, options, message):
    with pytest.raises(UserError, match=message):
        split_of(columns=columns, **options)
