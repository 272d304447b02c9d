"""What keeps a report from misleading: its checks, its headline, the fits' warnings, and no paths."""

import json
import re
import shutil
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from scipy.stats import chi2

import vader_core
from patch_sets import TINY_AUTO, write_patch_set, write_pheno
from vader_core._internal.report.figures import study as figures
from vader_core._internal.report.paths import short_paths, without_paths


@pytest.fixture(scope="module")
def heavy(tmp_path_factory):
    """Sex decides who is heavy, and no gene does."""
    folder, rng, n = tmp_path_factory.mktemp("heavy") / "a study", np.random.default_rng(0), 900
    patches = write_patch_set(folder / "patches", rng.binomial(2, 0.4, (n, 40)).astype(float), [8] * 5)
    male = rng.random(n) < 0.5
    columns = {
        "heavy": (rng.random(n) < np.where(male, 0.8, 0.15)).astype(int),
        "sex": np.where(male, "M", "F"),
    }
    pheno = write_pheno(
        folder / "pheno.tsv", **columns, split=np.resize(["train", "train", "validation", "test"], n)
    )
    labels = {"pheno": pheno, "trait": "heavy", "split_column": "split"}
    run, scores, results, darth = (
        folder / name for name in ("run", "scores.tsv", "results.tsv", "darth.tsv")
    )
    vader_core.train(patches, **labels, covariates=["sex"], **TINY_AUTO, output=run, device="cpu")
    vader_core.predict(run, patches, covariate_files=[pheno], output=scores)
    vader_core.darth(run, patches, output=darth)
    measures = vader_core.evaluate(scores, **labels, output=results)
    return SimpleNamespace(**locals())


def edited(run, folder, **facts):
    folder = shutil.copytree(run, folder, dirs_exist_ok=True) if run != folder else run
    manifest = json.loads((folder / "manifest.json").read_text())
    (folder / "manifest.json").write_text(json.dumps(manifest | facts))
    return folder


@pytest.mark.slow
def test_what_covariates_predict_is_not_credited_to_genes(heavy, text_of, monkeypatch):
    drawn, draw = [], figures.stratification
    monkeypatch.setattr(
        figures, "stratification", lambda bands, *a, **k: drawn.append(bands) or draw(bands, *a, **k)
    )
    text, row = text_of(heavy.run, heavy.results), heavy.measures.row(0, named=True)
    opening = text.partition("Table 1")[0]
    assert row["auc"] > 0.75 > 0.6 > row["adjusted_auc"]
    assert (
        f"an AUC of {row['adjusted_auc']:.3f}" in opening and f"per SD is {row['or_per_sd']:.2f}" in opening
    )
    validation = vader_core.load(heavy.run).manifest["validation_auc"]
    assert f"{row['auc']:.3f}" not in opening and f"{validation:.3f}" not in opening
    assert drawn[0].filter(drawn[0]["to_percentile"] <= 90)["y"].is_between(0.2, 5).all()


@pytest.mark.slow
def test_a_run_no_better_than_chance_fails_its_check_and_names_no_region(heavy, text_of):
    forced = vader_core.regions(heavy.darth, ignore_chance=True)
    for inputs in [heavy.run, heavy.darth], [heavy.darth], [forced], [heavy.run, heavy.scores, heavy.darth]:
        text = text_of(*inputs, person="P3" if len(inputs) == 3 else None)
        assert "Failed Better than chance" in text and "Regions and clusters None is shown" in text
        assert "chr1:" not in text
    assert "The study behind this score failed 1 check" in text
    text = text_of(heavy.run, heavy.darth, ignore_chance=True)
    assert text.index("Failed Better than chance") < text.index("the leading region is chr1:")


@pytest.mark.slow
def test_the_evaluation_of_one_model_counts_towards_beating_chance(heavy, text_of, tmp_path):
    lucky = edited(heavy.run, tmp_path / "run", genetic_z=3.1)
    assert "Passed Better than chance" in text_of(lucky)
    assert re.search("Failed Better than chance [^.]+ in 450 held-out people", text_of(lucky, heavy.results))


@pytest.mark.slow
def test_the_page_opens_with_the_checks_and_failures_come_first(heavy, text_of, tmp_path):
    checks = [
        ("copies", "passed", "None."),
        ("relatives", "failed", "12 are kin."),
        ("gwas_overlap", "not checked", "No GWAS."),
    ]
    facts = {"checks": [dict(zip(["name", "outcome", "sentence"], each, strict=True)) for each in checks]}
    text = text_of(edited(heavy.run, tmp_path / "run", **facts, genetic_z=5.04))
    order = [
        "Checks Of 5 checks, 1 failed, 2 passed and 2 could not be made.",
        "Failed No relatives of training people 12 are kin.",
        "Passed Better than chance The genetic score is better than chance in 225 held-out people (z = 5.0",
        "Passed No copies of training people None.",
        "Not checked No held-out person in the GWAS No GWAS.",
        "Not checked No sign of overlap",
        "Summary of the study",
    ]
    assert sorted(order, key=text.index) == order
    assert "Failed Better than chance in the evaluation" in text_of(heavy.results)


@pytest.mark.slow
def test_the_fits_warnings_are_kept_and_no_absolute_path(heavy, text_of, tmp_path):
    warnings = [f"h² is 3.46 in {heavy.patches}, and {heavy.folder / 'gwas.tsv'} may be at fault."]
    comparison, twin = tmp_path / "comparison", shutil.copy(heavy.scores, tmp_path)
    vader_core.compare([heavy.patches], **heavy.labels, methods=["logistic"], trials=1, output=comparison)
    edited(*[comparison / "runs/logistic/patches"] * 2, warnings=warnings)
    twins = vader_core.evaluate([heavy.scores, twin], **heavy.labels)
    assert twins["model"][0] == str(heavy.scores)
    text = text_of(
        edited(heavy.run, tmp_path / "run", warnings=warnings),
        comparison,
        twins,
        heavy.scores,
        **heavy.labels,
    )
    assert "The fit warned: h² is 3.46 in patches, and gwas.tsv may be at fault." in text
    assert text.count("warned: h² is 3.46 in patches") == 4  # in both sections, and in their summaries
    assert "a study/scores.tsv" in text

    vader_core.report([twins], output=tmp_path / "drawn.html")
    pages = [*tmp_path.glob("*.html"), *tmp_path.glob("*.figures/*.svg"), *tmp_path.glob("*.figures/*.json")]
    assert not [path for path in pages if str(tmp_path.parent)[:20] in path.read_text()]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "/home/jo/gwas.tsv, line 3: see '/data/x/y' (or `~/z/a.txt`).",
            "gwas.tsv, line 3: see 'y' (or `a.txt`).",
        ),
        (r"Pass --ld=/mnt/Jo Doe/ld and C:\Users\jo\ld.", "Pass --ld=ld and ld."),
        ("A/T or 0/1, 3 / 4, study/cohort and https://a.org/b/c", None),
    ],
)
def test_only_absolute_paths_are_cut(text, expected):
    assert without_paths(text) == (expected or text)


def test_paths_keep_what_tells_them_apart():
    names = ["/h/jo/a/s.tsv", "/h/jo/b/s.tsv", "/h/jo/run", "t.tsv", "/h/t.tsv"]
    assert short_paths(names) == dict(
        zip(names[:3] + names[4:], ["a/s.tsv", "b/s.tsv", "run", "h/t.tsv"], strict=True)
    )


@pytest.mark.slow
def test_the_gwas_s_inflation_is_given_where_it_is_known(heavy, text_of, tmp_path):
    assert "λ" not in text_of(heavy.run)
    for share, outcome in ("NA", "Failed"), ("0.3", "Not checked"):
        (tmp_path / "gwas.summary.tsv").write_text(f"variants\tlambda\tgenome_share\n10000\t8.8\t{share}\n")
        text = text_of(heavy.run, sumstats=tmp_path / "gwas.tsv")
        assert f"{outcome} No inflation in the GWAS λ = 8.80 over 10,000 variants" in text

    genome = edited(
        *[write_patch_set(tmp_path / "genome", np.ones((2, 999)), [999])] * 2,
        parameters={"genome_variants": 999},
    )
    squares = 1.05 * chi2.ppf(np.arange(1, 1000) / 1000, 1)
    variants = pl.read_csv(genome / "variants.tsv", separator="\t")
    variants.with_columns(neg_log_10_p_value=-np.log10(chi2.sf(squares, 1))).write_csv(
        genome / "variants.tsv", separator="\t"
    )
    assert "Passed No inflation in the GWAS λ = 1.05 over 999 variants" in text_of(heavy.run, genome)
