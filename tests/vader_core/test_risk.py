"""Tables of incidence, and the absolute risk that follows from them."""

import numpy as np
import polars as pl
import pytest

from vader_core import UserError
from vader_core._internal.data.incidence import read_incidence
from vader_core._internal.models.risk import absolute_risks, fit_hazards, risk_by_age


def read(tmp_path, text):
    (tmp_path / "rates.csv").write_text(text)
    return read_incidence(tmp_path / "rates.csv")


@pytest.mark.parametrize(
    "text",
    [
        "age\tincidence\tmortality\n40\t0.001\t0.01\n45\t0.002\t0.02\n",
        "Rates\n\nAge group,Incidence per 100 000,Other mortality per 1000\n45+,200,20\n40-44,100,10\n",
        "age_start;age_end;rate;deaths\n40;45;0,001;0,01\n45;50;0,002;0,02\n",
        "age,hazard,competing_hazard\n40,0.001,0.01\n45,0.002,0.02\n",
        "age,incidence,other_cause\n40,0.001,0.01\n45,0.002,0.02\n",
        "AGE,incidence (%),mortality_per_100k\n40 to 44 years,0.1,1000\n45 to 49 years,0.2,2000\n",
    ],
)
def test_a_table_as_people_save_it_gives_a_rate_for_each_year(tmp_path, text):
    expected = [(age, 0.001, 0.01) if age < 45 else (age, 0.002, 0.02) for age in range(40, 50)]
    np.testing.assert_allclose(read(tmp_path, text).to_numpy(), expected)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("age,incidence\n40,120\n45,250\n", "line 2.*name another unit|Name another unit"),
        ("age,incidence\n40,0.3\n50,0.8\n", "100% of people"),
        ("age,incidence\n40,0.001\n45,NA\n", "line 3"),
        ("age,sex,incidence\n40,F,0.001\n40,M,0.002\n", "one sex"),
        ("age,incidence_f,incidence_m\n40,0.001,0.002\n", "several columns"),
        ("age,incidence\n40-44,0.001\n50-54,0.002\n", "ends at 44"),
        ("age,incidence\n05-Sep,0.001\n", "no age in years"),
        ("age,cumulative_incidence\n40,0.001\n45,0.002\n", "cumulative"),
        ("age,cases\n40,3\n", "needs the columns"),
    ],
)
def test_a_table_that_could_be_misread_stops(tmp_path, text, message):
    with pytest.raises(UserError, match=message):
        read(tmp_path, text)


def test_a_column_that_may_be_mortality_is_not_passed_over_in_silence(tmp_path, caplog):
    read(tmp_path, "age,incidence,qx\n40,0.001,0.01\n")
    assert "'qx' is not read" in caplog.text


def test_risks_are_those_of_simulated_lives():
    rng, ages = np.random.default_rng(0), np.arange(40, 80)
    relative = np.exp(rng.normal(0, 0.9, 200_000))
    baseline, mortality = 2e-5 * 1.15 ** (ages - 40), 1e-3 * 1.1 ** (ages - 40)
    alive, onset, incidence = np.ones(len(relative), bool), np.full(len(relative), np.inf), []
    for age, hazard, other in zip(ages, baseline, mortality, strict=True):
        incidence.append(hazard * relative[alive].mean())
        draw = rng.random(len(relative))
        onset[alive & (draw < hazard * relative)] = age
        alive &= draw > hazard * relative + other
    rates = pl.DataFrame({"age": ages, "incidence": incidence, "mortality": mortality})
    hazards = fit_hazards(rates, relative[:5000] * 3, np.ones(5000))
    assert hazards["baseline_hazard"].to_numpy() * 3 == pytest.approx(baseline, rel=0.04)
    risk, average = absolute_risks(hazards, relative * 3, np.full(len(relative), 40), 80)
    for people in relative < 1, relative > 4:
        assert risk[people].mean() == pytest.approx((onset[people] < 80).mean(), rel=0.06)
    assert average[0] == pytest.approx((onset < 80).mean(), rel=0.03)
    assert risk_by_age(hazards, relative[0] * 3, 40).row(-1) == pytest.approx((80, risk[0], average[0]))
