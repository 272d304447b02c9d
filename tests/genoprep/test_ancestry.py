import unicodedata
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner

import genoprep
from genoprep._internal.cli import main
from genoprep._internal.genotypes.cohort import Cohort
from genoprep._internal.population.ancestry import assign_ancestry
from genoprep._internal.population.labels import label_cohort
from genoprep._internal.population.likeness import is_foreign, is_placed
from genoprep._internal.population.pca import Components
from genoprep._internal.population.projection import Pca
from plink_clumps import write_bed
from populations import drifted

LABELS = np.array(["_north", "$x$ & <b>", "东部"])


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """The cohort's last person has no genotypes, and the one before is half of each of two populations."""
    folder, rng = tmp_path_factory.mktemp("ancestry"), np.random.default_rng(0)
    variants, calls = drifted(rng, np.arange(242) % 3, 2500, 0.08)
    calls[:, -2], calls[:, -1] = np.where(rng.random(2500) < 0.5, calls[:, -2], calls[:, -1]), np.nan
    write_bed(folder / "reference.bed", variants, calls[:, :180])
    write_bed(folder / "cohort.bed", variants, calls[:, 180:])
    (folder / "labels.tsv").write_text("".join(f"p{i}\t{LABELS[i % 3]}\n" for i in range(175)), "utf-8")
    return folder


@pytest.mark.slow
def test_the_command_assigns_flags_and_draws(study, tmp_path):
    words = ["ancestry", study / "cohort.bed", "--reference", study / "reference.bed"]
    words += ["--labels", study / "labels.tsv", "-o", tmp_path / "out.tsv"]
    result = CliRunner().invoke(main, list(map(str, words)))
    assert result.exit_code == 0, result.output
    table = pl.read_csv(tmp_path / "out.tsv", separator="\t", null_values="NA")
    assert table.columns[:3] == ["IID", "ancestry", "PC1"]
    assert table["ancestry"][:60].to_list() == LABELS.tolist() * 20
    assert table["outlier"].to_list() == [0] * 60 + [1, None]
    assert table["ancestry"][60:].to_list() == ["unassigned"] * 2
    assert table["nearest"][60] in LABELS[[0, 1]]
    texts = {node.text for node in ElementTree.parse(tmp_path / "out.plot.svg").iterfind(".//{*}text")}
    assert {"unassigned (2)", *(f"{label} (20)" for label in LABELS)} <= texts


@pytest.mark.slow
def test_only_the_kept_people_of_the_reference_count(study, tmp_path):
    (tmp_path / "keep.txt").write_text("".join(f"p{i}\n" for i in range(180) if i % 3))
    words = ["ancestry", study / "cohort.bed", "--reference", study / "reference.bed"]
    words += ["--labels", study / "labels.tsv", "--reference-keep", tmp_path / "keep.txt"]
    CliRunner().invoke(main, list(map(str, [*words, "-o", tmp_path / "out.tsv"])))
    table = pl.read_csv(tmp_path / "out.tsv", separator="\t", null_values="NA")
    assert table["ancestry"][:60].to_list() == ["unassigned", *LABELS[1:]] * 20


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("IID\ttown\tregion\np0\ta\tb\n", "--label-column"),
        ("IID\tancestry\np0\ta\np1\tA\n", "gives 1 labels"),
        ("p0\ta\np0\tb\n", "more than once"),
        ("IID\tancestry\nq0\ta\n", "shares no ID"),
        ("q0\ta\nq1\ta\n", "It has 'q0', 'q1'"),
    ],
)
def test_unusable_labels_are_refused(study, tmp_path, text, message):
    (tmp_path / "labels.tsv").write_text(text)
    options = {"reference": study / "reference.bed", "labels": tmp_path / "labels.tsv"}
    with pytest.raises(genoprep.UserError, match=message):
        genoprep.ancestry(study / "cohort.bed", output=tmp_path / "out.tsv", **options)


def test_an_admixed_group_is_not_swallowed_by_its_tight_neighbour():
    rng = np.random.default_rng(1)
    labels = np.tile(["tight", "admixed"], 400)
    points = rng.normal(0, 0.1, (800, 4))
    points[1::2, 0] += rng.uniform(0.8, 10, 400)
    assigned = assign(points[400:], points[:400], labels[:400])
    assert (assigned.labels == labels[400:]).mean() > 0.995
    assert assigned.outliers[points[400:, 0] < 9].mean() < 0.01  # beyond lies the cline's open end


def assign(points, reference, labels):
    """With a noise of 0.1."""
    fitted = Components(reference / 10, np.empty((10_000, 0)), np.full(reference.shape[1], 0.2))
    return assign_ancestry(points / 10, np.ones(len(points)), fitted, labels)


@pytest.mark.parametrize("source_has_a_label", [False, True])
@pytest.mark.parametrize("is_divided", [False, True])
def test_the_source_of_a_cline_does_not_take_its_label(source_has_a_label, is_divided):
    rng = np.random.default_rng(2)
    labels = np.tile(["source", "admixed", "far"], 600)
    points = rng.normal(0, 0.1, (1800, 4))
    points[1::3, 0] += 8 * rng.beta(2, 5, 600)
    points[2::3, :2] += 3, 5
    labels[(labels == "admixed") & (points[:, 0] < rng.uniform(0, 3, 1800)) & is_divided] = "coastal"
    fitted = (np.arange(1800) < 900) & ((labels != "source") | source_has_a_label)
    assigned = assign(points[900:], points[fitted], labels[fitted])
    source, admixed, far = assigned.outliers.reshape(-1, 3).mean(axis=0)
    assert source < 0.01 if source_has_a_label else source > 0.95
    assert admixed < (0.01 if source_has_a_label else 0.08)
    assert far < 0.01


def test_whom_a_reference_covers_needs_no_labels(tmp_path):
    rng = np.random.default_rng(3)
    variants, calls = drifted(rng, np.r_[np.arange(200) % 2, [0] * 40, [1] * 10, [2] * 10], 6000, 0.1)
    plain, inbred, sparse, mixed, other, foreign = np.hsplit(calls[:, 200:], 6)
    # A sixteenth of the genome is homozygous in a child of first cousins.
    inbred[:375] = 2 * (rng.random((375, 10)) < inbred[:375] / 2)
    sparse[600:] = np.nan
    mixed[:] = (rng.random((2, 6000, 10)) < np.stack([mixed, other]) / 2).sum(axis=0)
    write_bed(tmp_path / "reference.bed", variants, calls[:, :200])
    write_bed(tmp_path / "cohort.bed", variants, np.hstack([plain, inbred, mixed, sparse, foreign]))
    cohort, reference = Cohort(tmp_path / "cohort.bed"), Cohort(tmp_path / "reference.bed")
    projection = Pca(4, 0.05, 1, tmp_path, lambda _: None).run(cohort, reference)
    assert is_placed(projection).tolist() == [True] * 30 + [False] * 10 + [True] * 10
    assert is_foreign(projection).tolist() == [False] * 40 + [True] * 10
    assert projection.unexplained[:20].reshape(2, 10).mean(axis=1) == pytest.approx([1, 1.0625], abs=0.02)
    labelled = label_cohort(projection, np.array(["a", "b"] * 100))
    assert labelled["ancestry"].to_list() == ["a"] * 20 + ["unassigned"] * 30


@pytest.mark.slow
@pytest.mark.parametrize(
    ("header", "row", "options"),
    [
        ("", "p{i} p{i} {label}", []),
        ("", "p{i}\t{label}", []),
        ("label\tname", "{label}\tp{i}", []),
        ("Sample name\tSex\tPopulation code\tSuperpopulation code", "p{i}\tmale\tX\t{label}", []),
        ("IID,tube,ancestry", "q{i},p{i},{label}", ["--id-column", "tube"]),
    ],
)
def test_labels_as_users_have_them_for_part_of_one_file(study, tmp_path, header, row, options):
    names = ["Côte\xa0Sud" if " " not in row else "Côte", "north", "Group"]
    other = [unicodedata.normalize("NFKD", name).upper() for name in names]
    rows = [row.format(i=i, label=(names if i < 90 else other)[i % 3]) for i in range(150)]
    if " " in row:
        rows.insert(0, row.format(i=999, label="north"))
    (tmp_path / "labels.txt").write_text("\n".join([header, *rows]), "utf-8")
    words = ["ancestry", study / "reference.bed", "--reference", study / "reference.bed", *options]
    words += ["--labels", tmp_path / "labels.txt", "-o", tmp_path / "out.tsv"]
    result = CliRunner().invoke(main, list(map(str, words)))
    assert result.exit_code == 0, result.output
    table = pl.read_csv(tmp_path / "out.tsv", separator="\t")
    assert table["ancestry"].to_list() == names * 60
    assert table["outlier"].sum() == 0
    assert "150 people are in the reference too" in result.output
