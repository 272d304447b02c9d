"""From genotypes to findings on the command line: carriers of a risk haplotype, with the default model."""

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from sklearn.metrics import f1_score, roc_auc_score

from darth_tables import patch, read_output
from patch_sets import write_patch_set, write_pheno
from vader_core._internal.cli import main

PEOPLE, PATCHES, VARIANTS, PLANTED = 4000, 8, 5, 2


@pytest.mark.slow
def test_carriers_of_an_untyped_allele_are_found_and_confirmed(tmp_path, monkeypatch):
    rng = np.random.default_rng(0)
    haplotypes = rng.random((PEOPLE, 2, PATCHES, VARIANTS)) < 0.3
    risky = rng.random((PEOPLE, 2)) < 0.05
    haplotypes[:, :, PLANTED, :2] = rng.random((PEOPLE, 2, 2)) < 0.02
    haplotypes[:, :, PLANTED][risky] = [True, True, False, True, False]
    dosages, carrier = haplotypes.sum(axis=1), risky.any(axis=1)
    status = 1.5 * carrier + dosages[:, 4:, 0] @ [0.2, -0.2, 0.15, 0.1] + rng.normal(size=PEOPLE) > 0.3
    write_patch_set(tmp_path / "patches", dosages.reshape(PEOPLE, -1), [VARIANTS] * PATCHES)
    write_pheno(tmp_path / "pheno.tsv", status=status, carrier=carrier, shuffled=rng.permutation(carrier))

    monkeypatch.chdir(tmp_path)
    for command in [
        "train patches --pheno pheno.tsv --trait status --epochs 1 --pathways 0 --device cpu -o run",
        "darth run patches --device cpu -o darth.tsv",
        "cluster darth.tsv --patches patches --pheno pheno.tsv --trait status --no-umap -o clusters.tsv",
        "perturb run patches --clusters clusters.tsv --only-cluster 1 --device cpu -o perturb.tsv",
        "associate darth.tsv --pheno pheno.tsv --columns carrier,shuffled -o associations.tsv",
    ]:
        done = CliRunner().invoke(main, command.split())
        assert done.exit_code == 0, done.output

    planted = patch(PLANTED)
    assert roc_auc_score(carrier, read_output("darth.tsv")[planted]) > 0.95
    assert f1_score(carrier, read_output("clusters.tsv")["cluster"] == 1) > 0.7
    first = read_output("clusters.summary.tsv").row(1, named=True)
    assert (first["dominant_patches"], first["odds_ratio_low"] > 2) == (planted, True)
    perturbed = read_output("perturb.tsv").filter(group="cluster")
    assert (len(perturbed), perturbed.filter("confirmed")["patch"].to_list()) == (PATCHES, [planted])
    # Chance, and the patches' faint pairs with the planted one, may give an r of 0.1 among 800 people.
    found = read_output("associations.tsv").filter("significant", pl.col("r").abs() > 0.15)
    assert found["label", "patch"].rows() == [("carrier", planted)]
