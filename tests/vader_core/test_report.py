"""`report`: what the page says, as headless Chromium shows it with no network."""

import html
import json
import re
import shutil
from pathlib import Path
from types import SimpleNamespace
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from matplotlib.image import imread

import genoprep
import vader_core
from browser import chromium
from patch_sets import TINY, read_result, write_patch_set, write_pheno
from vader_core import UserError
from vader_core._internal.cli import main
from vader_core._internal.report.figures.pairs import pairs_along_genome
from vader_core._internal.report.formatting import cell, p_text

pytestmark = pytest.mark.slow

PERSON = "<img src=x onerror=window.hit=1>{{7*7}}&amp;"
GENE = "</td><script>window.hit=1</script>"
MATHS = "=$\\frac{$\x07_基"
LABEL = "</title><svg onload=window.hit=1>"


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """Every command's output. Variant 4, in the third patch, decides the trait, and its carriers cluster."""
    folder, rng, sizes, n = tmp_path_factory.mktemp("report"), np.random.default_rng(0), [1, 3, 2, 5, 1], 400
    dosages = rng.binomial(2, 0.4, (n, 12)).astype(float)
    dosages[:, 4] = rng.random(n) < 0.15
    dosages[0, 4], dosages[0, 11] = 1, np.nan
    status = (rng.random(n) < 0.15 + 0.8 * dosages[:, 4]).astype(int)
    ids = [PERSON, *(f"P{i}" for i in range(1, n))]
    patches = write_patch_set(folder / "patches", dosages, sizes, ids=ids)
    variants = pl.read_csv(patches / "variants.tsv", separator="\t")
    variants = variants.with_columns(beta=np.eye(12)[4] - 0.1, neg_log_10_p_value=20 * np.eye(12)[4] + 1)
    variants = variants.with_columns(id=pl.format("rs{}", pl.int_range(12)))
    variants.write_csv(patches / "variants.tsv", separator="\t")
    columns = {"IID": ids, "status": status, "split": np.resize(["test", "train", "train", "validation"], n)}
    pheno = write_pheno(folder / "pheno.tsv", **columns, **{LABEL: dosages[:, 4].astype(int)})
    (folder / "genes.bed").write_text(f"1\t500000\t500100\t{GENE}\n1\t500200\t500300\t{MATHS}\n")
    labels, run = {"pheno": pheno, "trait": "status"}, folder / "run"
    settings = TINY | {"regression": True, "pathways": 0, "epochs": 2}
    vader_core.train(patches, **labels, split_column="split", output=run, **settings, device="cpu")
    names = ["scores", "darth", "results", "deletion", "agreement", "clusters", "perturb", "associations"]
    out = SimpleNamespace(**{name: folder / f"{name}.tsv" for name in names})
    vader_core.predict(run, patches, output=out.scores, device="cpu")
    vader_core.darth(run, patches, output=out.darth, device="cpu")
    vader_core.darth(run, patches, output=folder / "other.parquet", protective=True, device="cpu")
    vader_core.evaluate([out.scores], **labels, split_column="split", output=out.results)
    vader_core.deletion(run, patches, output=out.deletion, device="cpu")
    vader_core.agreement([out.darth, folder / "other.parquet"], output=out.agreement)
    vader_core.cluster(out.darth, patches=patches, **labels, umap=False, output=out.clusters)
    clusters = read_result(out.clusters).with_columns(
        umap_1=rng.random(n) + 2 * dosages[:, 4], umap_2=rng.random(n)
    )
    clusters.write_csv(out.clusters, separator="\t")  # in place of UMAP, which takes a minute to compile
    vader_core.perturb(run, patches, clusters=out.clusters, output=out.perturb, device="cpu")
    vader_core.associate(out.darth, pheno=pheno, columns=[LABEL], output=out.associations)
    return SimpleNamespace(
        **vars(out), folder=folder, run=run, patches=patches, labels=labels, tables=[*vars(out).values()]
    )


@pytest.fixture(scope="module")
def whole(study):
    words = [
        *study.tables,
        study.run,
        study.folder / "clusters.summary.tsv",
        "--person",
        PERSON,
        "--title",
        LABEL,
    ]
    words += ["--genes", study.folder / "genes.bed", "--pheno", study.labels["pheno"], "--trait", "status"]
    done = CliRunner().invoke(main, ["report", *map(str, words), "-o", str(study.folder / "whole.html")])
    assert done.exit_code == 0, (done.output, done.exception)
    return study.folder / "whole.html"


@pytest.fixture(scope="module")
def page():
    with chromium() as opened:
        yield opened


def test_the_page_needs_nothing_but_itself(page, whole, tmp_path):
    page.open(shutil.copy(whole, alone := tmp_path / "alone.html") and alone)
    fetched = {request["request"]["url"] for request in page.seen("Network.requestWillBeSent")}
    assert {url for url in fetched if not url.startswith("data:")} == {alone.as_uri()}
    assert not page.seen("Log.entryAdded")
    titles = [
        f"Person {PERSON}",
        "Checks",
        "Model: run",
        "Scores",
        "Accuracy",
        "Regions",
        "Can the attribution be trusted?",
    ]
    assert page.each("section h2") == [*titles, "Clusters", "Perturbation", "Associations"]
    assert page.each("header .notice strong") == ["For research, not diagnosis."]
    assert all(page.each("img", "e.complete && e.naturalWidth > 1000 && e.alt"))
    assert all(len(reading.split()) > 4 for reading in page.each("figcaption p"))
    assert all(page.each("a", "!!document.querySelector(e.hash)"))


@pytest.mark.parametrize("width", [390, 1400])
def test_the_page_fits_a_phone_and_a_desk(page, whole, width):
    page.open(whole, width=width)
    assert page.value("document.documentElement.scrollWidth") == width
    assert min(page.each("img", "e.clientWidth")) > 300


def test_users_words_stay_text(page, whole, tmp_path):
    page.open(whole, policy=False)
    assert page.value("window.hit") is None
    assert page.each("script, svg, [onerror], [onload]") == []
    assert page.value("document.title") == LABEL
    shown = page.value("document.body.innerText")
    assert all(word in shown for word in (PERSON, GENE, MATHS, LABEL))

    unescaped = tmp_path / "unescaped.html"  # the same words do run where they are not escaped
    unescaped.write_text(html.unescape(whole.read_text()))
    page.open(unescaped, policy=False)
    assert page.value("window.hit") == 1


def test_each_figure_is_saved_for_a_paper(whole):
    folder = whole.with_suffix(".figures")
    names = re.findall(r"<code>(\w+)</code></h3>", whole.read_text())
    expected = {"manhattan", "close_up_1", "classical", "deletion", "agreement", "map", "cluster_patches"}
    assert {*names} >= expected | {
        "cluster_effects",
        "perturb_1",
        "associations",
        "person_regions",
    }
    texts = set()
    for name in names:
        assert imread(folder / f"{name}.png")[::4, ::4].std() > 0.03
        drawing = ElementTree.parse(folder / f"{name}.svg").getroot()
        assert not [
            element for element in drawing.iter() if "script" in element.tag or "onload" in element.attrib
        ]
        texts |= set(drawing.itertext())
    assert {GENE[:23] + "…", MATHS.replace("\x07", " "), LABEL} <= texts


def test_the_page_starts_with_the_person_and_names_nobody_else(page, whole, study):
    page.open(whole)
    facts = dict(zip(page.each("#section-1 .facts dt"), page.each("#section-1 .facts dd"), strict=True))
    assert float(facts["Percentile of the genetic score"]) == read_result(study.scores)["percentile"][0] > 80
    place, effect, variant, coverage = page.each("#section-1 tbody tr:first-child td")
    assert (place, effect[:9], variant, coverage) == (
        f"chr1:0.50–0.75 Mb ({GENE})",
        "Raises by",
        "rs4",
        "100%",
    )
    assert "This person is in cluster 1" in page.value("document.body.innerText")
    assert not re.search(r"\bP\d+\b", page.value("document.body.innerText"))


def test_variants_go_by_their_rsids(study, text_of):
    assert "additive rs4 A>G chr1:0.50–0.75 Mb" in text_of(study.run)
    assert "1 chr1:0.50–0.75 Mb rs4 " in text_of(study.darth, study.patches)


def test_each_input_alone_gives_its_section(study, text_of):
    expected = {
        study.run: "Leading terms",
        study.scores: "400 people were scored",
        study.folder / "other.parquet": "the leading region is chr1:0.50–0.75 Mb",
        study.results: f"an AUC of {read_result(study.results)['auc'][0]:.3f}",
        study.deletion: "lowers their score by",
        study.agreement: "The runs disagree on whom",
        study.clusters: "set apart by chr1:0.50–0.75 Mb",
        study.perturb: "Cluster 1 chr1:0.50–0.75 Mb yes −0.",
        study.associations: "DARTH goes with 1 of 1 label",
    }
    for path, words in expected.items():
        text = text_of(path)
        assert words in text
        assert ("vader-core perturb RUN" in text) == (path != study.perturb)


def test_tables_that_a_spreadsheet_saved_give_the_same_page(study, text_of, tmp_path):
    for path in study.folder.glob("*.tsv"):
        cells = pl.read_csv(path, separator="\t", infer_schema=False)
        cells = cells.with_columns(pl.all().str.replace(r"^(-?\d+)\.(\d)", "$1,$2").replace({"true": "TRUE"}))
        (tmp_path / path.name).write_text("\ufeffOur results\r\n\r\n" + cells.write_csv(separator=";"))
    tables = [study.scores, study.results, study.deletion, study.perturb]
    again = text_of(*(tmp_path / path.name for path in tables))
    assert again == text_of(*tables)


def test_the_table_of_regions_stands_for_the_scores(study, text_of, tmp_path):
    options = {"genes": study.folder / "genes.bed", **study.labels}
    vader_core.regions(study.darth, patches=study.patches, **options, output=tmp_path / "regions.tsv")
    direct = text_of(study.darth, study.patches, **options, title="A")
    saved = text_of(tmp_path / "regions.tsv", study.patches, title="A")
    assert len({re.split("Summary of the study|Sources", text)[1] for text in (saved, direct)}) == 1


def test_a_baseline_for_a_quantitative_trait_with_covariates(tiny_study, text_of, tmp_path):
    labels, run = tiny_study.labels | {"trait": "height"}, tmp_path / "run"
    vader_core.baseline(
        "logistic", tiny_study.patches, **labels, covariates=["age", "sex"], trials=2, output=run
    )
    vader_core.predict(run, tiny_study.patches, covariate_files=[labels["pheno"]], output=tmp_path / "s.tsv")
    measures = vader_core.evaluate([tmp_path / "s.tsv"], **labels, output=tmp_path / "e.tsv")
    text = text_of(run, tmp_path / "s.tsv", tmp_path / "e.tsv", person="P1", **labels)
    assert "with age and sex beside the genotypes. The genetic score is better than chance" in text
    assert f"adjusted for the model's covariates, has an R² of {measures['incremental_r2'][0]:.3f}" in text
    assert re.search(rf"Gain from genotypes .* {measures['r2_gain'][0]:.3f} \(", text)
    assert all(
        words in text for words in ("Trials", "of whom 180 are shown", "This person trained the model")
    )


def test_a_model_that_ignores_genotypes(study, text_of, tmp_path):
    read_result(study.darth).with_columns(pl.exclude("IID") * 0).write_csv(
        tmp_path / "none.tsv", separator="\t"
    )
    text = text_of(tmp_path / "none.tsv", study.patches, person="P1", **study.labels)
    assert "No region raises this person's score" in text
    assert "No patch has any DARTH in these 400 people" in text


def test_the_funnel_accounts_for_every_row_of_the_summary_statistics(text_of, tmp_path):
    data, made = tmp_path / "data", tmp_path / "study"
    genoprep.simulate(output=data, n_people=120, n_patches=12)
    sumstats = pl.read_csv(data / "sumstats.tsv.gz", separator="\t")
    strict, loose = genoprep.prepare(
        sumstats=data / "sumstats.tsv.gz", cohorts=[data / "second_cohort.bed"], p=[5e-30, 5e-4], output=made
    )
    kept = len(read_result(strict / "variants.tsv"))
    assert f"Of {len(sumstats)} variants read, {kept} were kept" in text_of(strict)
    reasons = dict(read_result(tmp_path / "report.figures/funnel.tsv")["reason", "dropped"].rows())
    leads = len(read_result(loose / "variants.tsv"))
    assert reasons["above_p_threshold"] == (sumstats["neg_log_10_p_value"] < -np.log10(5e-4)).sum()
    assert reasons["above_set_threshold"] == leads - kept
    assert f"Of {len(sumstats)} variants read, {leads} lead a clump" in (text := text_of(made))
    tested = (read_result(loose.parent / "genome/variants.tsv")["beta"].cast(pl.String) != "NA").sum()
    assert f"{tested} of them with an effect from the GWAS" in text


def with_pairs(run, folder, rows, **facts):
    """A copy of `run` that records these pairs, and these `facts` in its manifest."""
    folder = shutil.copytree(run, folder)
    lines = [("first", "second", "effect", "through"), *rows]
    (folder / "pairs.tsv").write_text("".join("\t".join(map(str, line)) + "\n" for line in lines))
    manifest = json.loads((folder / "manifest.json").read_text())
    manifest.pop("gwas", None)
    (folder / "manifest.json").write_text(json.dumps(manifest | {"best_epoch": 1} | facts))
    return folder


FIRST, THIRD, FIFTH = "1:1-250000", "1:500001-750000", "1:1000001-1250000"
PAIRS = [
    (THIRD, FIRST, -0.5, "attention"),
    ("age", "genome", 0.4, "attention"),
    ("sex=F", FIFTH, -0.3, "attention"),
    (FIRST, THIRD, 0.2, "terms"),
    (FIFTH, FIRST, 0.15, "attention"),
    ("genome", "genome", 0.1, "attention"),
    (FIFTH, THIRD, 0.0, "attention"),
]


def test_the_pairs_and_the_trust_in_the_gwas_are_named(study, text_of, tmp_path):
    gwas = {"variants": 12, "agreement": -4.26, "overlap": 0.3, "mismatch": 0.002, "trust": 0.614}
    run = with_pairs(study.run, tmp_path / "run", PAIRS, gwas=gwas)
    (genes := tmp_path / "genes.bed").write_text("1\t600000\t601000\tMYC\n")
    text = text_of(run, genes=genes)
    assert "uses 2 pairs of regions that act together. Some genetic effects change with age, sex=F." in text
    assert "chr1:0.50–0.75 Mb (MYC) chr1:0.00–0.25 Mb (near MYC) −0.500 attention" in text
    assert "age the whole genome 0.400 attention" in text and "0.000 attention" not in text
    assert "trusts for 61% of the genetic variance" in text and "12 61% −4.3 0.30 0.002" in text
    assert "effects go against the trait" in text
    assert "Training curves" in text and "transformer" not in text


def test_each_pair_is_drawn_between_its_places():
    table = pl.DataFrame(PAIRS[:-1], ["first", "second", "effect", "through"], orient="row")
    arcs, names, rows = pairs_along_genome(table, pl.Series([FIRST, THIRD, FIFTH]), {THIRD: "MYC"}).axes
    assert [text.get_text() for text in names.texts] == ["chr1:0.00 Mb", "MYC", "chr1:1.00 Mb"]
    first, third, fifth = arcs.lines[0].get_xdata()[-1] + np.array([0, 500_000, 1_000_000])
    drawn = [(*line.get_xdata()[[0, -1]], line.get_ydata().max()) for line in arcs.lines]
    assert np.allclose(drawn, [(third, first, 0.5), (first, third, 0.2), (fifth, first, 0.15)])
    assert [text.get_position()[0] for text in names.texts] == pytest.approx([first, third, fifth], abs=1e4)
    assert len({line.get_color() for line in arcs.lines}) == 3
    assert [label.get_text() for label in rows.get_yticklabels()][:2] == ["With age", "With sex=F"]
    assert rows.lines[1].get_xydata().tolist() == [[pytest.approx(fifth), 1]]


def test_a_model_with_no_pairs_or_gwas_says_so(study, text_of, tmp_path):
    text = text_of(with_pairs(study.run, tmp_path / "run", []))
    assert "alone, with no GWAS. It uses no pair of regions" in text
    assert "Pairs" not in text and "Training curves" not in text
    additive = vader_core.fit(study.patches, **study.labels, additive=True, device="cpu")
    assert "fitted with --additive, so it uses no pair" in text_of(additive)


def test_a_released_run_is_described_as_it_was_fitted(text_of):
    runs = Path(__file__).parents[1] / "archive/v1/runs"
    text = text_of(runs / "auto-transformer", runs / "auto-regression")
    assert "Its transformer has a weight of 1.00" in text and "the transformer added nothing" in text
    assert "Training curves" not in text_of(runs / "auto-regression")
    assert "attention" not in text and "no GWAS" not in text


def test_the_funnel_of_genome_accounts_for_every_record(text_of, tmp_path):
    data, made = tmp_path / "data", tmp_path / "study"
    genoprep.simulate(output=data, n_people=120, n_patches=12)
    cohorts = [data / "cohort", data / "second_cohort.bed"]
    first, second = genoprep.prepare(cohorts=cohorts, genome_variants=15, output=made)
    stages = {}
    for given, cohort in (made, cohorts[0]), (second, cohorts[1]):
        records, text = len(genoprep.Genotypes(cohort).variants()), text_of(given)
        assert f"keeps 15 of the cohort's {records} variants" in text and "no effects from a GWAS" in text
        funnel = read_result(tmp_path / "report.figures/funnel.tsv")
        assert funnel["dropped"].sum() == records - 15
        assert not re.search(rf"({'|'.join(funnel['reason'])}) –", text), "each reason has a meaning"
        stages |= dict(funnel["reason", "stage"].rows())
    assert [stages[reason] for reason in ("low_maf", "absent", "not_shared", "in_ld", "over_budget")] == [
        "Through quality control",
        "In every cohort",
        "In every cohort",
        "After thinning by LD",
        "Within the budget",
    ]
    assert text_of(first).partition("Sources")[0] == text_of(made).partition("Sources")[0]


def test_a_fault_is_named_and_leaves_the_last_report(study, tmp_path):
    output = tmp_path / "report.html"
    vader_core.report([study.run], output=output)
    before = {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
    (inputs := tmp_path / "in").mkdir()
    other = write_patch_set(inputs / "other", np.ones((3, 2)), [1, 1])
    scores = study.scores.read_text()
    (inputs / "twice.tsv").write_text(scores + scores.splitlines()[-1])
    (inputs / "total.tsv").write_text("IID\tscore\tpercentile\nA\t1\t70\nB\t2\t90\nTotal\t3\t160\n")
    faults = {
        "'P399' more than once": ([inputs / "twice.tsv"], {}),
        "line 4.*no possible percentile": ([inputs / "total.tsv"], {}),
        "exists": ([study.run], {"force": False}),
        "end its name in .html": ([study.run], {"output": tmp_path / "report"}),
        "closest are .*'P12'": ([study.scores], {"person": "p12"}),
        "vader-core predict": ([study.run], {"person": "P1"}),
        "--pheno": ([study.labels["pheno"]], {}),
        "both from `darth`": ([study.darth, study.folder / "other.parquet"], {}),
        "from another study": ([other, study.associations], {}),
        "does not belong with": ([study.darth, other], {}),
        "needs clusters.summary.tsv beside it": ([shutil.copy(study.clusters, inputs)], {}),
        "has no manifest": ([inputs], {}),
    }
    for message, (paths, options) in faults.items():
        with pytest.raises(UserError, match=message):
            vader_core.report(paths, **{"output": output, "force": True} | options)
    shutil.rmtree(inputs)
    assert {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()} == before


def test_numbers_are_written_for_readers():
    assert [cell(v) for v in (1234, 1234.6, 0.5, -0.012345, None, np.inf)] == [
        "1,234",
        "1,235",
        "0.500",
        "−0.0123",
        "–",
        "∞",
    ]
    assert [p_text(p) for p in (0.04, 9.99e-8, 0)] == ["0.040", "1.0 × 10⁻⁷", "< 10⁻³⁰⁰"]
