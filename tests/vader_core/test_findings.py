"""No analysis passes off a model's memory of its training people, or its noise, as a finding."""

import json
import shutil
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from scipy import stats
from sklearn.metrics import roc_auc_score

import vader_core
from darth_tables import patch, read_output, write_darth
from patch_sets import TINY_AUTO, write_patch_set, write_pheno
from vader_core import UserError
from vader_core._internal.analysis.scrutiny import Scrutiny
from vader_core._internal.models.track_record import Retest, TrackRecord, splits_of

N = 600
SPLIT = np.resize(["train", "train", "train", "validation", "test"], N)
TEST = SPLIT == "test"


def fitted(folder, *, effect):
    """Carriers of variant 4, in the third patch, cluster. In training they are cases, whatever `effect`."""
    rng = np.random.default_rng(0)
    dosages = rng.binomial(2, 0.4, (N, 12)).astype(float)
    dosages[:, 4] = rng.random(N) < 0.2
    status = (rng.random(N) < 0.2 + dosages[:, 4] * np.where(SPLIT == "train", 0.7, effect)).astype(int)
    patches = write_patch_set(folder / "patches", dosages, [1, 3, 2, 5, 1])
    variants = read_output(patches / "variants.tsv").with_columns(beta=np.eye(12)[4] - 0.1)
    variants.write_csv(patches / "variants.tsv", separator="\t")
    parted = write_pheno(folder / "parted.tsv", status=status, split=SPLIT)
    run, darth = folder / "run", folder / "darth.tsv"
    vader_core.train(
        patches, pheno=parted, trait="status", split_column="split", **TINY_AUTO, output=run, device="cpu"
    )
    frame = vader_core.darth(run, patches, output=darth, device="cpu")
    pheno = write_pheno(folder / "pheno.tsv", status=status)  # which does not say who trained
    return SimpleNamespace(**locals(), labels={"pheno": pheno, "trait": "status"})


@pytest.fixture(scope="module")
def honest(tmp_path_factory):
    return fitted(tmp_path_factory.mktemp("honest"), effect=0.6)


@pytest.fixture(scope="module")
def noise(tmp_path_factory):
    return fitted(tmp_path_factory.mktemp("noise"), effect=0)


@pytest.mark.slow
def test_clusters_are_of_everyone_and_are_tested_in_the_test_people(honest):
    for allowed, tested in (False, TEST), (True, np.ones(N, bool)):
        summary = vader_core.cluster(honest.darth, **honest.labels, umap=False, allow_training=allowed)
        clusters = summary.tables["people"]["cluster"].to_numpy()
        counts = [np.bincount(honest.status[tested & (clusters == k)])[::-1] for k in (1, 0)]
        first = summary.row(1, named=True)
        assert (first["people"], first["tested"]) == ((clusters == 1).sum(), counts[0].sum())
        assert (first["odds_ratio"], first["p"]) == pytest.approx(stats.fisher_exact(counts), rel=1e-5)
        assert first.get("note") == ("training people included" if allowed else None)


@pytest.mark.slow
def test_the_other_tests_use_the_test_people(honest):
    scores, status = honest.frame[patch(2)].to_numpy(), honest.status
    best = vader_core.associate(honest.darth, pheno=honest.pheno, permutations=200).row(0, named=True)
    assert (best["people"], best["significant"]) == (TEST.sum(), True)
    assert best["r"] == pytest.approx(stats.pearsonr(scores[TEST], status[TEST]).statistic, rel=1e-4)

    regions = vader_core.regions(honest.darth, patches=honest.patches, **honest.labels)
    assert regions["people"][0] == N
    assert regions["mean_cases"][2] == pytest.approx(scores[TEST & (status == 1)].mean(), rel=1e-5)
    classical = honest.dosages @ (np.eye(12)[4] - 0.1)
    assert regions.tables["classical"]["auc"][-1] == pytest.approx(
        roc_auc_score(status[TEST], classical[TEST].round(6)), abs=0.01
    )
    assert set(regions.tables["classical"]["n"]) == {TEST.sum()}

    groups = pl.DataFrame({"IID": honest.frame["IID"], "cluster": honest.dosages[:, 4]})
    shuffled = vader_core.perturb(honest.run, honest.patches, clusters=groups, device="cpu")
    assert set(shuffled["people"]) == {honest.dosages[TEST, 4].sum()}
    curves = vader_core.deletion(honest.run, honest.patches, keep=groups[:300], device="cpu").tables["curves"]
    assert set(curves["n"]) == {TEST[:300].sum()}


@pytest.mark.slow
def test_who_trained_is_known_by_any_of_several_ways(honest, tmp_path, caplog):
    def tested(darth, **options):
        return vader_core.cluster(darth, **honest.labels | options, umap=False)["tested"].sum()

    bare = shutil.copy(honest.darth, tmp_path)
    model = vader_core.load(honest.run)
    assert tested(honest.frame) == tested(model.darth(honest.patches)) == TEST.sum()
    assert tested(bare, run=honest.run) == tested(honest.frame.head(N), run=model) == TEST.sum()
    assert (
        tested(bare, pheno=honest.parted)
        == tested(bare, predictions=model.predict(honest.patches))
        == TEST.sum()
    )
    assert "Nothing says who trained" not in caplog.text
    assert tested(bare) == N and "Nothing says who trained" in caplog.text


@pytest.mark.slow
def test_the_side_file_does_not_vouch_for_other_people(honest, tmp_path, caplog):
    side = shutil.copy(honest.folder / "darth.tsv.run.json", tmp_path / "darth.tsv.run.json")
    (darth := tmp_path / "darth.tsv").write_text(honest.darth.read_text().replace("P0\t", "Q0\t"))
    vader_core.associate(darth, pheno=honest.pheno, permutations=5)
    assert "Nothing says who trained" in caplog.text
    side.write_text(side.read_text()[:-5])
    with pytest.raises(UserError, match=r"run\.json: is damaged"):
        vader_core.regions(darth)


@pytest.mark.slow
def test_two_formats_of_one_name_each_keep_their_side_file(honest, tmp_path):
    for name, protective in ("d.tsv", False), ("d.parquet", True), ("d.tsv", False):
        vader_core.darth(
            honest.run, honest.patches, output=tmp_path / name, protective=protective, force=True
        )
    assert {p.name: json.loads(p.read_text())["protective"] for p in tmp_path.glob("*.json")} == {
        "d.tsv.run.json": False,
        "d.parquet.run.json": True,
    }


@pytest.mark.slow
def test_with_training_people_alone_nothing_is_tested(honest, caplog):
    keep = honest.frame.filter(SPLIT == "train").select("IID")
    summary = vader_core.cluster(honest.darth, **honest.labels, keep=keep, umap=False)
    assert len(summary) > 1 and not summary["p"].count() and "Nobody is held out" in caplog.text
    assert (
        "classical"
        not in vader_core.regions(honest.darth, patches=honest.patches, **honest.labels, keep=keep).tables
    )
    for call in (
        lambda: vader_core.associate(honest.darth, pheno=honest.pheno, keep=keep),
        lambda: vader_core.deletion(honest.run, honest.patches, keep=keep),
        lambda: vader_core.perturb(honest.run, honest.patches, clusters=summary),
    ):
        with pytest.raises(UserError, match=r"All 360 people trained the model.*--allow-training"):
            call()


@pytest.mark.slow
def test_copies_of_training_people_under_new_ids_are_not_tested(tmp_path):
    rng = np.random.default_rng(0)
    dosages = rng.binomial(2, 0.4, (N, 300)).astype(float)
    status = (dosages[:, 0] + rng.normal(size=N) > 0.8).astype(int)
    pheno = write_pheno(tmp_path / "pheno.tsv", status=status, split=SPLIT)
    patches = write_patch_set(tmp_path / "patches", dosages, [30] * 10)
    model = vader_core.fit(patches, pheno=pheno, trait="status", split_column="split", additive=True)
    ids = [f"Q{i}" for i in range(N)]
    darth = model.darth(write_patch_set(tmp_path / "renamed", dosages, [30] * 10, ids=ids))
    found = vader_core.associate(darth, pheno=pl.DataFrame({"IID": ids, "status": status}), permutations=5)
    assert set(found["people"]) == {TEST.sum()}


def test_people_of_the_gwas_are_left_out_and_relatives_are_warned_of(caplog):
    marks = [("train", None, True), ("validation", None, True), (None, "copy", False), (None, None, True)]
    marks += [(None, "relative", False), (None, None, False)]
    table = pl.DataFrame(marks, ["split", "kin", "in_gwas"], orient="row").with_columns(
        IID=pl.Series(list("abcdef"))
    )
    chosen = Scrutiny(TrackRecord(splits_of(table))).held_out(list("abcdef"), np.ones(6, bool))
    assert np.flatnonzero(chosen).tolist() == [4, 5]
    assert "1 of the 2 people tested have a training relative" in caplog.text


def test_validation_people_join_only_where_the_unseen_are_very_few():
    for validation, unseen, expected in (30, 20, 20), (30, 19, 49), (200, 50, 50), (200, 49, 249):
        parts = ["train"] * 50 + ["validation"] * validation + [""] * unseen
        splits = dict(enumerate(parts))
        chosen = Scrutiny(TrackRecord(splits)).held_out(list(splits), np.ones(len(parts), bool))
        assert chosen.sum() == expected and not chosen[:50].any()


@pytest.mark.slow
def test_a_run_no_better_than_chance_has_no_findings(noise, tmp_path, caplog):
    forced = {"ignore_chance": True, "allow_training": True}
    assert vader_core.cluster(noise.darth, **noise.labels, umap=False, **forced)["q"].min() < 1e-6
    caplog.clear()
    summary = vader_core.cluster(noise.darth, **noise.labels, output=tmp_path / "c.tsv")
    assert summary["cluster", "people", "dominant_patch", "q"].rows() == [(0, N, None, None)]
    assert "no better than chance in 240 held-out people" in caplog.text

    regions = vader_core.regions(noise.darth, patches=noise.patches, output=tmp_path / "r.tsv")
    assert not regions["rank"].count() and not list(tmp_path.glob("*.png"))
    assert vader_core.regions(noise.darth, ignore_chance=True)["rank"][2] == 1

    groups = pl.DataFrame({"IID": noise.frame["IID"], "cluster": noise.dosages[:, 4]})
    for ignored in True, False:
        linked = vader_core.associate(noise.darth, pheno=groups, permutations=200, ignore_chance=ignored)
        shuffled = vader_core.perturb(noise.run, noise.patches, clusters=groups, ignore_chance=ignored)
        assert linked["significant"].any() == shuffled["confirmed"].any() == ignored
    assert {table["note"][0] for table in (summary, regions, linked, shuffled)} == {
        "run no better than chance"
    }


@pytest.mark.slow
def test_new_people_with_the_run_s_trait_can_overturn_its_validation(honest, noise, tmp_path, text_of):
    for study, z, has_findings in (noise, 3.1, False), (honest, 1.0, True):
        darth = shutil.copy(study.darth, tmp_path / "darth.tsv")
        record = json.loads((study.folder / "darth.tsv.run.json").read_text())
        (tmp_path / "darth.tsv.run.json").write_text(json.dumps(record | {"z": z}))
        assert bool(vader_core.regions(darth)["rank"].count()) != has_findings
        assert bool(vader_core.regions(darth, **study.labels)["rank"].count()) == has_findings
        assert (len(vader_core.cluster(darth, **study.labels, umap=False)) > 1) == has_findings
        assert ("the leading region is" in text_of(darth, **study.labels)) == has_findings


def test_tests_are_pooled_by_their_people_and_only_an_adjusted_one_can_help_beside_covariates():
    weak = TrackRecord(z=2.0, n=100, covariates=True)
    assert weak.with_test(Retest(4.0, 400, adjusted=True)).z == pytest.approx((20 + 80) / 500**0.5)
    assert weak.with_test(Retest(4.0, 400, adjusted=False)) == weak
    assert weak.with_test(Retest(0.0, 300, adjusted=False)).z == pytest.approx(1)


def test_a_run_without_a_recorded_test_is_judged_by_its_accuracy():
    rng = np.random.default_rng(0)
    cases, controls = rng.normal(0.4, 1, 100), rng.normal(0, 1, 300)
    test = stats.mannwhitneyu(cases, controls, alternative="greater", use_continuity=False)
    manifest = {"validation_auc": test.statistic / 30_000, "calibration": {"case_share": 0.25}}

    def z(manifest):
        return TrackRecord.of(manifest, None, 400, False).z

    assert z(manifest) == pytest.approx(stats.norm.isf(test.pvalue), rel=0.01)
    assert z(manifest | {"covariates": {}}) is None  # they may be all there is to it
    assert z({"validation_r2": -0.01, "covariates": {}}) == 0
    assert z(manifest | {"genetic_z": 0.3}) == 0.3


def test_people_with_a_row_of_na_are_counted_and_left_out(tmp_path, caplog):
    scores = np.random.default_rng(0).gamma(2, 0.05, (60, 4))
    whole, pheno = (
        write_darth(tmp_path / "whole.tsv", scores[:57]),
        write_pheno(tmp_path / "p.tsv", y=[0, 1] * 30),
    )
    scores[57:] = np.nan
    (gaps := write_darth(tmp_path / "gaps.tsv", scores)).write_text(gaps.read_text().replace("NaN", "NA"))
    for analyse in (
        vader_core.regions,
        lambda darth: vader_core.cluster(darth, umap=False),
        lambda darth: vader_core.associate(darth, pheno=pheno, permutations=20),
        lambda darth: vader_core.agreement({"a": darth, "b": whole}),
    ):
        caplog.clear()
        assert analyse(gaps).equals(analyse(whole))
        assert "3 of 60 people have no scores" in caplog.text
    with pytest.raises(UserError, match="has scores for nobody"):
        vader_core.regions(read_output(gaps)[57:])
