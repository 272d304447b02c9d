"""Ancestry of held-out people of the 1000 Genomes Project."""

import numpy as np
import polars as pl
import pytest

import genoprep
from genoprep import Genotypes


@pytest.fixture(scope="module")
def people(corpus):
    labels = pl.read_csv(corpus / "ancestry/ancestry-labels-1kg.tsv", separator="\t")
    ids = [line.split()[1] for line in (corpus / "ancestry/1kg_phase1_thinned.fam").read_text().splitlines()]
    return labels.select("superpop", IID="#sample").filter(pl.col("IID").is_in(ids)).sort("IID")


def assign(corpus, folder, people, held_out):
    people.filter(held_out).select("IID").write_csv(folder / "cohort.txt")
    people.filter(~held_out).select("IID").write_csv(folder / "reference.txt")
    bed = corpus / "ancestry/1kg_phase1_thinned.bed"
    assigned = genoprep.ancestry(
        Genotypes(bed, keep=folder / "cohort.txt"),
        reference=Genotypes(bed, keep=folder / "reference.txt"),
        labels=corpus / "ancestry/ancestry-labels-1kg.tsv",
        output=folder / "ancestry.tsv",
        force=True,
    )
    return assigned.join(people, on="IID")


def test_held_out_people_get_their_super_population(corpus, people, tmp_path):
    """Two rounds of five-fold cross-validation."""
    rows = np.arange(len(people))
    for folds in rows % 5, rows // 5 % 5:
        results = pl.concat(assign(corpus, tmp_path, people, folds == fold) for fold in range(5))
        right, flagged = (results["ancestry"] == results["superpop"]).mean(), results["outlier"].mean()
        print(f"{right:.2%} right, {flagged:.2%} flagged")
        assert right >= 0.985
        assert flagged < 0.01


@pytest.mark.parametrize(("absent", "least"), [("AFR", 0.95), ("EAS", 0.95), ("AMR", 0.8), ("EUR", 0.93)])
def test_an_ancestry_that_the_reference_lacks_is_unassigned(corpus, people, tmp_path, absent, least):
    labels = assign(corpus, tmp_path, people, people["superpop"] == absent)["ancestry"]
    print(f"{(labels == 'unassigned').mean():.0%} unassigned")
    assert (labels == "unassigned").mean() > least


def test_people_of_the_reference_and_those_whose_label_is_withheld(corpus, people, tmp_path):
    bed = corpus / "ancestry/1kg_phase1_thinned.bed"
    withheld = np.arange(len(people)) % 5 == 0
    people.filter(~withheld).write_csv(tmp_path / "labels.csv")
    assigned = genoprep.ancestry(
        bed, reference=bed, labels=tmp_path / "labels.csv", output=tmp_path / "a.tsv"
    )
    results = people.join(assigned, on="IID", maintain_order="left")
    for part in (results.filter(withheld), results.filter(~withheld)):
        right, flagged = (part["ancestry"] == part["superpop"]).mean(), part["outlier"].mean()
        print(f"{right:.2%} right, {flagged:.2%} flagged")
        assert right >= 0.99
        assert flagged < 0.03
