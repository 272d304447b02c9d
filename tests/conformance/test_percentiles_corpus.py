"""Percentiles of real people of the 1000 Genomes Project, from a model of Europeans."""

import numpy as np
import polars as pl
import pytest

import genoprep
import vader_core
from vader_core import Dataset


@pytest.fixture(scope="module")
def people(corpus):
    cohort = genoprep.Genotypes(corpus / "ancestry/1kg_phase1_thinned.bed")
    labels = pl.read_csv(corpus / "ancestry/ancestry-labels-1kg.tsv", separator="\t")
    ancestry = dict(labels["#sample", "superpop"].rows())
    return cohort.read(), cohort.variants()["variant"], np.array([ancestry[each] for each in cohort.samples])


def predictions(people, seed, *, reference):
    dosages, variants, ancestry = people
    rng = np.random.default_rng(seed)
    known, weights = (
        rng.random(len(dosages)) < 0.5,
        variants.to_frame().with_columns(beta=rng.normal(size=len(variants))),
    )

    def dataset(chosen):
        return Dataset.from_arrays(
            dosages[chosen], variants=weights, ids=list(map(str, np.flatnonzero(chosen)))
        )

    model = vader_core.fit(dataset(known & (ancestry == "EUR")), method="pgs")
    table = model.predict(dataset(~known), reference=dataset(known) if reference else None)
    return table.with_columns(ancestry=ancestry[~known])


def test_with_a_reference_a_tenth_of_each_ancestry_pass_the_90th(people):
    table = pl.concat(predictions(people, seed, reference=True) for seed in range(5))
    percentile = pl.col("percentile")
    shares = table.group_by("ancestry").agg(above=(percentile > 90).mean(), na=percentile.is_null().mean())
    assert shares["above"].is_between(0.06, 0.14).all()
    assert shares["na"].max() < 0.05


def test_without_one_other_continents_get_no_percentile(people):
    table = predictions(people, 0, reference=False)
    withheld = dict(table.group_by("ancestry").agg(pl.col("percentile").is_null().mean()).rows())
    assert withheld["EUR"] < 0.02
    assert withheld["AFR"] == withheld["EAS"] == 1
