"""Given nouns and frames, each analysis returns what its command writes from files, and writes nothing."""

import html
import re
import subprocess
import sys
from contextlib import chdir
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import vader_core
from darth_tables import read_output
from patch_sets import TINY_AUTO, write_patch_set, write_pheno
from vader_core import Dataset, UserError

pytestmark = pytest.mark.slow

GENES = {"chrom": ["1", "1"], "start": [100, 500_000], "end": [900, 500_100], "name": ["A", "B"]}
OUTPUTS = {  # each one's tables, with the one that it returns
    "evaluate": (["measures", "pairs", "percentiles", "calibration", "checks"], "measures"),
    "regions": (["regions", "correlations", "classical"], "regions"),
    "deletion": (["curves", "summary"], "summary"),
    "agreement": (["pairs", "patches"], "pairs"),
    "cluster": (["people", "summary", "patches"], "summary"),
}


def as_pandas(table):
    return pd.DataFrame(table.to_dict(as_series=False))


def analyse(given, output=lambda name: None):
    """Every analysis. `perturb` gets the file that `cluster` wrote, if there is one."""
    labels, annotations = {"pheno": given.pheno, "trait": "status"}, vars(given.annotations)

    def call(name, *inputs, **options):
        results[name] = getattr(vader_core, name)(*inputs, **options, output=output(name))

    results = {}
    call("evaluate", {"scores": given.scores, "again": given.scores}, **labels, split_column="split")
    call("regions", given.darth, patches=given.data, **labels, **annotations, keep=given.keep)
    call("deletion", given.model, given.data, keep=given.keep, max_people=30, device="cpu")
    call("agreement", {"darth": given.darth, "other": given.other}, keep=given.keep)
    call("cluster", given.darth, patches=given.data, **labels, predictions=given.scores, umap=False)
    call("perturb", given.model, given.data, clusters=output("cluster") or results["cluster"], device="cpu")
    call("associate", given.darth, pheno=given.pheno, columns=["status"], keep=given.keep, permutations=50)
    return results


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """One study in memory and on disk. Variant 4 decides the trait, and its carriers cluster."""
    folder, rng, n = tmp_path_factory.mktemp("analyses"), np.random.default_rng(0), 400
    dosages = rng.binomial(2, 0.4, (n, 12)).astype(float)
    dosages[:, 4] = rng.random(n) < 0.15
    status = (rng.random(n) < 0.15 + 0.8 * dosages[:, 4]).astype(int)
    patches = write_patch_set(folder / "patches", dosages, [1, 3, 2, 5, 1])
    variants = read_output(patches / "variants.tsv").with_columns(beta=np.eye(12)[4] - 0.1)
    variants.write_csv(patches / "variants.tsv", separator="\t")
    split = np.resize(["test", "train", "train", "validation"], n)
    pheno = read_output(write_pheno(folder / "pheno.tsv", status=status, split=split))
    data = Dataset.from_arrays(
        dosages, variants=variants["variant", "beta"], ids=pheno["IID"], build="GRCh37"
    )
    model = vader_core.fit(data, pheno=pheno, trait="status", split_column="split", **TINY_AUTO, device="cpu")
    annotations = {"sumstats": variants.select("variant", p_value=0.01), "genes": pl.DataFrame(GENES)}
    frames = {
        "pheno": pheno,
        "keep": pheno.select("IID")[:300],
        "scores": model.predict(data),
        "darth": model.darth(data),
        "other": model.darth(data, protective=True),
    }
    paths = {name: folder / f"{name}.tsv" for name in frames | annotations}
    for name, table in (frames | annotations).items():
        table.write_csv(paths[name], separator="\t", null_value="NA")
    model.save(folder / "run")

    def inputs(convert, **nouns):
        known = SimpleNamespace(**{name: convert(name, table) for name, table in annotations.items()})
        tables = {name: convert(name, table) for name, table in frames.items()}
        return SimpleNamespace(**tables, **nouns, annotations=known)

    files = inputs(lambda name, _: paths[name], model=folder / "run", data=patches)
    analyse(files, lambda name: folder / f"{name}.tsv")
    polars = inputs(lambda _, table: table, model=model, data=data)
    pandas = inputs(lambda _, table: as_pandas(table), model=model, data=data)
    return SimpleNamespace(folder=folder, files=files, polars=polars, pandas=pandas, results=analyse(polars))


@pytest.mark.parametrize("library", ["polars", "pandas"])
def test_nouns_and_frames_give_the_tables_of_the_commands(study, tmp_path, library):
    with chdir(tmp_path):
        results = analyse(getattr(study, library))
    assert not list(tmp_path.iterdir())
    assert results["perturb"]["dominant"].any()
    for command, result in results.items():
        tables = {"main": result}
        if command in OUTPUTS:
            tables, (names, returned) = result.tables, OUTPUTS[command]
            assert list(tables) == names
            assert_frame_equal(result, tables[returned])
        for number, (name, table) in enumerate(tables.items()):
            written = study.folder / (f"{command}.{name}.tsv" if number else f"{command}.tsv")
            assert table.write_csv(separator="\t", null_value="NA") == written.read_text(), written.name


def test_a_report_of_nouns_and_results_is_that_of_their_files(study, tmp_path, monkeypatch):
    monkeypatch.setattr(
        "vader_core._internal.report.page.save", lambda _, stem: stem.with_suffix(".png").touch()
    )

    def page(given, results):
        inputs = [given.model, given.data, given.scores, given.darth, *results]
        options = {"pheno": given.pheno, "trait": "status", "person": "P3", **vars(given.annotations)}
        vader_core.report(inputs, **options, output=tmp_path / "report.html", force=True)
        text = html.unescape((tmp_path / "report.html").read_text())
        return re.sub(r"Model: \w+", "Model", text).split('<footer id="sources">')

    body, sources = page(study.pandas, study.results.values())
    assert body == page(study.files, [study.folder / f"{name}.tsv" for name in study.results])[0]
    assert all(words in body for words in ("Leading terms", "Each cluster's patches", "Orders of deletion"))
    assert all(words in sources for words in ("<Model", "<Dataset", "the cluster frame"))


def test_frames_are_named_by_their_place_and_in_messages_too(study):
    given, labels = study.polars, {"pheno": study.polars.pheno, "trait": "status", "split_column": "split"}
    assert vader_core.evaluate(given.scores, **labels)["model"].to_list() == ["predictions"]
    measures = vader_core.evaluate(iter([given.scores, study.files.scores, given.scores]), **labels)
    assert measures["model"].to_list() == ["predictions_1", "scores", "predictions_3"]
    assert vader_core.agreement([given.darth, given.other])["first", "second"].row(0) == (
        "darth_1",
        "darth_2",
    )
    with pytest.raises(UserError, match="the empty frame: lists nobody"):
        vader_core.evaluate({"full": given.scores, "empty": given.scores.clear()}, **labels)
    with pytest.raises(UserError, match="Name each in a dict"):
        vader_core.evaluate([given.scores, Path("predictions_1.tsv")], **labels)
    with pytest.raises(UserError, match="is of type int"):
        vader_core.agreement({"one": given.darth, "two": 2})


def test_people_are_placed_in_the_clusters_that_were_returned(study):
    clusters, some = study.results["cluster"], study.polars.darth[::3]
    for like in clusters, study.folder / "cluster.map.safetensors":
        placed = vader_core.cluster(some, like=like).tables["people"]
        assert_frame_equal(placed, clusters.tables["people"][::3])


def test_a_table_without_its_side_tables_is_used_if_it_can_be_or_the_cure_is_named(study, tmp_path):
    given, clusters = study.polars, study.results["cluster"]
    people = as_pandas(clusters.tables["people"])
    table = vader_core.perturb(given.model, given.data, clusters=people, only_clusters=[1], device="cpu")
    assert (table["patch"].n_unique(), table["dominant"].any()) == (5, False)
    for call in (
        lambda: vader_core.perturb(given.model, given.data, clusters=clusters.head(2)),
        lambda: vader_core.cluster(given.darth, like=people),
        lambda: vader_core.report([clusters.head(2)], output=tmp_path / "r.html"),
        lambda: vader_core.report([people], output=tmp_path / "r.html"),
    ):
        with pytest.raises(UserError, match="returned, unchanged"):
            call()
    assert not list(tmp_path.iterdir())


def test_without_an_output_neither_matplotlib_nor_torch_is_loaded(study):
    darth, other = (repr(str(path)) for path in (study.files.darth, study.files.other))
    code = f"import sys, vader_core as v; v.regions({darth}); v.agreement([{darth}, {other}]); "
    code += "assert not {'matplotlib', 'torch'} & {*sys.modules}"
    subprocess.run([sys.executable, "-c", code], check=True)
